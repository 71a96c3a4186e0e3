"""From samples to feature vectors. No step looks at a label."""

from dataclasses import dataclass

import numpy as np

from sgr_cli import limits
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.pictures import resample
from sgr_cli.errors import InputError
from sgr_cli.rows import unit_rows

_HOG_CELL = 8
_WHITENING_DAMPING = 0.3


@dataclass(frozen=True)
class Whitening:
    """Subtracts the mean, rotates by the SVD, and divides by √(s² + 0.3·mean(s²))."""

    mean: np.ndarray
    projection: np.ndarray

    @classmethod
    def fit(cls, rows: np.ndarray) -> "Whitening":
        mean = rows.mean(axis=0)
        _, singular, directions = np.linalg.svd(rows - mean, full_matrices=False)
        variances = singular**2 + _WHITENING_DAMPING * np.mean(singular**2)
        spreads = np.sqrt(np.where(variances > 0, variances, 1.0) / len(rows))
        return cls(mean, directions.T / spreads)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return (rows - self.mean) @ self.projection


@dataclass(frozen=True)
class Features:
    """The steps, in the order in which they apply."""

    size: tuple[int, int] | None = None
    filter: str = "box"
    kind: str = "pixels"
    center: bool = False
    standardize: bool = False
    whiten: bool = False
    normalize: bool = False

    def extract(self, dataset: Dataset) -> np.ndarray:
        """The steps that take each sample alone: resize, HOG and centring."""
        rows = dataset.data if dataset.images is None else self._from_images(dataset.images)
        largest = np.abs(rows).max(axis=1)
        if self.center:
            rows = rows - rows.mean(axis=1, keepdims=True)
        # A table's row of zeros is a fair sample once its columns are standardised.
        if dataset.images is not None or not self.standardize:
            for index in np.flatnonzero(np.abs(rows).max(axis=1) <= 1e-9 * largest).tolist():
                raise InputError(
                    f"Sample {dataset.names[index]} is blank: its features are all zero"
                    f"{' after centring' if largest[index] else ''}. Remove it."
                )
        return rows

    def adapt(self, train: np.ndarray, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The steps that are fitted on the training set, applied to both sets."""
        if self.standardize:
            mean, spread = train.mean(axis=0), train.std(axis=0)
            spread[spread <= 1e-12 * np.abs(mean)] = np.inf  # a constant column says nothing
            train, queries = (train - mean) / spread, (queries - mean) / spread
        if self.whiten:
            if self.normalize:
                train, queries = unit_rows(train), unit_rows(queries)
            whitening = Whitening.fit(train)
            train, queries = whitening(train), whitening(queries)
        return (unit_rows(train), unit_rows(queries)) if self.normalize else (train, queries)

    def _from_images(self, images: np.ndarray) -> np.ndarray:
        height, width = self.size or images.shape[1:]
        limits.check_data_size(len(images), height * width)
        resized = (resample(image, (height, width), self.filter) for image in images)
        if self.kind == "pixels":
            return np.array([image.ravel() for image in resized])
        if min(height, width) < 2 * _HOG_CELL:
            raise InputError(
                f"HOG needs images of at least 16x16, and these are {height}x{width}. "
                "Set a larger features.size."
            )
        return np.array([_hog(image) for image in resized])


def _hog(image: np.ndarray) -> np.ndarray:
    from skimage.feature import hog

    # The square root needs values from 0 up, and HOG's constants assume a top near 1.
    image = image - min(image.min(), 0.0)
    # Whole grey levels can put a gradient at exactly 60°, the edge of a bin, where the processor's
    # arctangent would pick the side. Rounding the root moves it off the edge.
    root = np.sqrt(image / (image.max() or 1.0)).round(9)
    return hog(root, pixels_per_cell=(_HOG_CELL, _HOG_CELL), cells_per_block=(2, 2))
