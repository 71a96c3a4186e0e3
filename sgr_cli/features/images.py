"""Transformers from grey images to rows of features. They need no fitting."""

from collections.abc import Iterable

import numpy as np

from sgr_cli.common.errors import InputError
from sgr_cli.datasets.images.pixels import resample
from sgr_cli.features.preprocessing import Transformer

_HOG_CELL = 8


class Pixels(Transformer):
    """Flattens each image, after resizing it to `size` with a Pillow `filter`."""

    def __init__(self, size: tuple[int, int] | None = None, filter: str = "box") -> None:
        self.size = size
        self.filter = filter

    def transform(self, X: Iterable[np.ndarray]) -> np.ndarray:
        resized = (resample(image, self.size or image.shape, self.filter) for image in X)
        return np.array([self._to_row(image) for image in resized])

    def _to_row(self, image: np.ndarray) -> np.ndarray:
        return image.ravel()


class Hog(Pixels):
    """Computes histograms of oriented gradients, in cells of 8×8 pixels and blocks of 2×2 cells."""

    def _to_row(self, image: np.ndarray) -> np.ndarray:
        from skimage.feature import hog

        if min(image.shape) < 2 * _HOG_CELL:
            raise InputError(
                "HOG needs images of at least 16x16, and these are {}x{}. "
                "Set a larger features.size.".format(*image.shape)
            )
        # The square root needs values from 0 up, and HOG's constants assume a top near 1.
        image = image - min(image.min(), 0.0)
        # Whole grey levels can put a gradient at exactly 60°, the edge of a bin, where the
        # processor's arctangent would pick the side. Rounding the root moves it off the edge.
        root = np.sqrt(image / (image.max() or 1.0)).round(9)
        return hog(root, pixels_per_cell=(_HOG_CELL, _HOG_CELL), cells_per_block=(2, 2))


IMAGE_KINDS: dict[str, type[Pixels]] = {"pixels": Pixels, "hog": Hog}
