"""Features of grey images: their pixels, or histograms of oriented gradients."""

from collections.abc import Callable, Iterable

import numpy as np

from sgr_cli.common.errors import InputError
from sgr_cli.datasets.images.pixels import resample

_HOG_CELL = 8


def hog_features(image: np.ndarray) -> np.ndarray:
    """Return histograms of oriented gradients, in cells of 8×8 pixels and blocks of 2×2 cells."""
    from skimage.feature import hog

    height, width = image.shape
    if min(height, width) < 2 * _HOG_CELL:
        raise InputError(
            f"HOG needs images of at least 16x16, and these are {height}x{width}. "
            "Set a larger features.size."
        )
    # The square root needs values from 0 up, and HOG's constants assume a maximum near 1.
    image = image - min(image.min(), 0.0)
    # Whole grey levels can put a gradient at exactly 60°, the edge of a bin, where the
    # processor's arctangent would pick the side. Rounding the root moves it off the edge.
    root = np.sqrt(image / (image.max() or 1.0)).round(9)
    return hog(root, pixels_per_cell=(_HOG_CELL, _HOG_CELL), cells_per_block=(2, 2))


# For each kind of features, the function that turns one image into a row.
IMAGE_KINDS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "pixels": np.ravel,
    "hog": hog_features,
}


def image_features(
    images: Iterable[np.ndarray], kind: str, size: tuple[int, int] | None, filter: str
) -> np.ndarray:
    """Resize each image to `size` with a Pillow `filter`, and turn it into a row of this kind."""
    resized = (resample(image, size or image.shape, filter) for image in images)
    return np.array([IMAGE_KINDS[kind](image) for image in resized])
