"""Corrupt samples: the pixels of images, or the features of any data."""

import math
from dataclasses import dataclass
from typing import cast

import numpy as np
from PIL import Image

from sgr_cli.common.rows import unit_rows
from sgr_cli.common.seeds import random_stream
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.images.pixels import ImageStack, read_grey, to_rgb_image

IMAGE_CORRUPTIONS = ("pixels", "block")
CORRUPTION_KINDS = (*IMAGE_CORRUPTIONS, "bounded", "gaussian")


def distort(
    rows: np.ndarray, kind: str, level: float, std: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return the rows with a random vector added to each.

    A "bounded" one has `level` times the row's norm, which is the bounded energy distortion of
    Zhou and Cheng. A "gaussian" one has `level` times each feature's standard deviation.

    >>> moved = distort(np.array([[3.0, 4]]), "bounded", 0.2, np.ones(2), np.random.default_rng(0))
    >>> round(float(np.linalg.norm(moved - [3, 4])), 9)
    1.0
    """
    draws = rng.standard_normal(rows.shape)
    if kind == "gaussian":
        return rows + level * std * draws
    return rows + level * np.linalg.norm(rows, axis=1, keepdims=True) * unit_rows(draws)


def corrupt(
    image: np.ndarray, kind: str, level: float, span: tuple[float, float], rng: np.random.Generator
) -> np.ndarray:
    """Return a copy in which a share `level` of the pixels is drawn uniformly from `span`.

    They are scattered ("pixels"), or form one rectangle of the image's own proportions ("block"),
    after Wright, Yang, Ganesh, Sastry and Ma (TPAMI 2009).

    >>> damaged = corrupt(np.zeros((8, 8)), "block", 0.25, (1, 2), np.random.default_rng(0))
    >>> int((damaged > 0).sum()), int(damaged.any(axis=0).sum())
    (16, 4)
    """
    height, width = image.shape[:2]
    values, count = rng.uniform(*span, image.shape), level * height * width
    if kind == "pixels":
        mask = rng.permutation(height * width).reshape(height, width) < round(count)
    else:
        n_rows = max(round(math.sqrt(level) * height), 1)
        n_columns = min(round(count / n_rows), width)
        top, left = rng.integers([height - n_rows + 1, width - n_columns + 1])
        mask = np.zeros((height, width), bool)
        mask[top : top + n_rows, left : left + n_columns] = True
    return np.where(mask if image.ndim == 2 else mask[..., None], values, image)


@dataclass
class CorruptedImages:
    """A data set's images at full size, each corrupted in a way that its row and `seed` fix."""

    dataset: Dataset
    kind: str
    level: float
    seed: int
    in_colour: bool  # as an embedding takes them

    def __post_init__(self) -> None:
        self._span = (0.0, 255.0) if self.in_colour else (0.0, 1.0)  # of the random pixels
        if not (self.in_colour or self.dataset.files):  # only its values show an array's range
            self._span = float(self.dataset.data.min()), float(self.dataset.data.max())

    def image(self, row: int) -> np.ndarray:
        """Return one corrupted image as an array."""
        if self.in_colour:
            clean = np.asarray(cast(ImageStack, self.dataset.pictures)[row], float)
        elif self.dataset.files:
            clean = read_grey(self.dataset.files[row])
        else:
            clean = np.asarray(self.dataset.images)[row]
        stream = random_stream(self.seed, "corruption", row)
        return corrupt(clean, self.kind, self.level, self._span, stream)

    def picture(self, row: int) -> Image.Image:
        """Return one corrupted image for display."""
        return to_rgb_image(self.image(row), *self._span)
