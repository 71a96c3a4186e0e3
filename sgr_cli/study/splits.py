"""Splits of samples into a training set and a test set."""

import glob
import math
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from natsort import natsorted

from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.arrays.loaders import read_variables


@dataclass(frozen=True)
class Split:
    train: np.ndarray
    test: np.ndarray
    validation: np.ndarray = field(default_factory=lambda: np.array([], int))  # of a fixed split

    def among(self, is_kept: np.ndarray) -> "Split":
        """The same split, of the data set that remains when only some of its rows are kept."""
        positions = np.cumsum(is_kept) - 1
        sides = self.train, self.test, self.validation
        return Split(*(positions[rows[is_kept[rows]]] for rows in sides))

    def testing_at_most(self, count: int, codes: np.ndarray, rng: np.random.Generator) -> "Split":
        """The same split, with no more than `count` test samples of each class."""
        kept = random_split(codes[self.test], [count] * (codes.max() + 1), rng).train
        return replace(self, test=self.test[kept])


def compute_train_sizes(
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


def group_split(
    codes: np.ndarray, groups: np.ndarray, sizes: list[int], rng: np.random.Generator
) -> Split:
    """Whole groups, in random order, join the training set if that brings it nearer to `sizes`.

    First each class gets a group on either side, as far as its groups are still free.
    """
    n_groups = groups.max() + 1
    places = rng.permutation(n_groups)[groups]  # of each sample's group in the random order
    counts = np.zeros((n_groups, len(sizes)), int)
    np.add.at(counts, (places, codes), 1)

    in_training, in_test = np.zeros((2, n_groups), bool)
    for holds_class in sorted((counts > 0).T, key=np.count_nonzero):
        for side in (in_training, in_test):
            free = np.flatnonzero(holds_class & ~in_training & ~in_test)
            if not (side & holds_class).any():
                side[free[:1]] = True

    lacking = np.array(sizes) - counts[in_training].sum(axis=0)
    for group in np.flatnonzero(~in_training & ~in_test):
        if np.abs(lacking - counts[group]).sum() < np.abs(lacking).sum():
            in_training[group] = True
            lacking -= counts[group]
    return Split(np.flatnonzero(in_training[places]), np.flatnonzero(~in_training[places]))


def folds(
    n_samples: int, count: int, rng: np.random.Generator, groups: np.ndarray | None = None
) -> list[Split]:
    """Folds of whole groups, drawn without labels so that all noise levels share their codes."""
    members = np.arange(n_samples) if groups is None else np.unique(groups, return_inverse=True)[1]
    n_groups = members.max() + 1
    fold_of = (rng.permutation(n_groups) % count)[members]
    return [
        Split(np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold))
        for fold in range(min(count, n_groups))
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
