"""Damage to test images, after Wright, Yang, Ganesh, Sastry and Ma (TPAMI 2009)."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

from sgr_cli.common.seeds import random_stream
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.images.pictures import as_picture, read_grey

CORRUPTION_KINDS = ("pixels", "block")


def corrupt(
    image: np.ndarray, kind: str, level: float, span: tuple[float, float], rng: np.random.Generator
) -> np.ndarray:
    """A copy in which a share `level` of the pixels holds values drawn evenly from `span`.

    They are scattered ("pixels"), or form one rectangle of the image's own proportions ("block").

    >>> damaged = corrupt(np.zeros((8, 8)), "block", 0.25, (1, 2), np.random.default_rng(0))
    >>> int((damaged > 0).sum()), int(damaged.any(axis=0).sum())
    (16, 4)
    """
    height, width = image.shape[:2]
    values, count = rng.uniform(*span, image.shape), level * height * width
    if kind == "pixels":
        is_hit = rng.permutation(height * width).reshape(height, width) < round(count)
    else:
        n_rows = max(round(math.sqrt(level) * height), 1)
        n_columns = min(round(count / n_rows), width)
        top, left = rng.integers([height - n_rows + 1, width - n_columns + 1])
        is_hit = np.zeros((height, width), bool)
        is_hit[top : top + n_rows, left : left + n_columns] = True
    return np.where(is_hit if image.ndim == 2 else is_hit[..., None], values, image)


@dataclass
class CorruptedImages:
    """A data set's images, each at its own size, with damage that depends on its row and `seed`."""

    dataset: Dataset
    kind: str
    level: float
    seed: int
    in_colour: bool  # as an embedding takes them

    def __post_init__(self) -> None:
        self._span = 0.0, 255.0 if self.in_colour else 1.0
        if not (self.in_colour or self.dataset.files):  # an array states no scale but by its values
            self._span = float(self.dataset.data.min()), float(self.dataset.data.max())

    def image(self, row: int) -> np.ndarray:
        if self.in_colour:
            clean = np.asarray(self.dataset.picture(row), float)
        elif self.dataset.files:
            clean = read_grey(self.dataset.files[row])
        else:
            clean = np.asarray(self.dataset.images)[row]
        stream = random_stream(self.seed, "corruption", row)
        return corrupt(clean, self.kind, self.level, self._span, stream)

    def picture(self, row: int) -> Image.Image:
        return as_picture(self.image(row), *self._span)
