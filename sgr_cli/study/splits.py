"""Splits of samples into a training set and a test set."""

import glob
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from natsort import natsorted

from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.variables import read_variables


@dataclass(frozen=True)
class Split:
    train: np.ndarray
    test: np.ndarray

    def among(self, is_kept: np.ndarray) -> "Split":
        """The same split, of the data set that remains when only some of its rows are kept."""
        positions = np.cumsum(is_kept) - 1
        return Split(*(positions[rows[is_kept[rows]]] for rows in (self.train, self.test)))


def training_sizes(
    classes: np.ndarray, codes: np.ndarray, per_class: int | None, fraction: float | None
) -> list[int]:
    """How many of each class to train on. Every class keeps a sample on each side."""
    sizes = np.bincount(codes, minlength=len(classes))  # a class may have no sample
    needed = (per_class or 1) + 1
    small = [f"{str(c)!r} has {n}" for c, n in zip(classes, sizes, strict=True) if 0 < n < needed]
    if small:
        raise InputError(
            f"The split needs {needed} samples in each class, one of them to test on, but class "
            f"{listing(small, 5)}. Train on fewer, or remove the class."
        )
    wanted = [per_class or math.floor((fraction or 0) * size + 0.5 + 1e-9) for size in sizes]
    return np.minimum(np.maximum(wanted, 1), np.maximum(sizes - 1, 0)).tolist()


def random_split(codes: np.ndarray, sizes: list[int], rng: np.random.Generator) -> Split:
    shuffled = rng.permutation(len(codes))
    in_training = np.zeros(len(codes), bool)
    for code, size in enumerate(sizes):
        in_training[shuffled[codes[shuffled] == code][:size]] = True
    return Split(np.flatnonzero(in_training), np.flatnonzero(~in_training))


def folds(n_samples: int, count: int, rng: np.random.Generator) -> list[Split]:
    """Folds drawn without labels, so that every noise level can share their codes."""
    fold_of = rng.permutation(n_samples) % count
    return [
        Split(np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold))
        for fold in range(min(count, n_samples))
    ]


def split_files(folder: Path, pattern: str) -> list[Path]:
    """The files that match, in natural order."""
    names = natsorted(glob.glob(pattern, root_dir=folder))  # noqa: PTH207 (it may be absolute)
    if not names:
        raise InputError(f"No split file matches {folder / pattern}.")
    return [folder / name for name in names]


def read_splits(folder: Path, pattern: str, n_samples: int) -> list[Split]:
    return [_read_split(path, n_samples) for path in split_files(folder, pattern)]


def _read_split(path: Path, n_samples: int) -> Split:
    variables = read_variables(path)
    sides = []
    for name in ("trainIdx", "testIdx"):
        rows = variables.get(name, np.array([])).ravel()
        if not len(rows) or not np.isin(rows, np.arange(1, n_samples + 1)).all():
            raise InputError(f"{path} needs a variable {name} with rows from 1 to {n_samples}.")
        sides.append(rows.astype(np.int64) - 1)
    both = np.concatenate(sides)
    if len(np.unique(both)) < len(both):
        raise InputError(f"{path} lists a sample twice, or in both trainIdx and testIdx.")
    return Split(*sides)
