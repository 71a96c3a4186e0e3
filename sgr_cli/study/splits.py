"""Split a study's samples into training and test sets: at random, by files, or as the data says.

Throughout, `y` holds each sample's class as a number from 0.
"""

import glob
import logging
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from natsort import natsorted

from sgr_cli.common.errors import InputError, listing
from sgr_cli.common.seeds import random_stream
from sgr_cli.datasets.arrays.loaders import read_variables
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.features.featurize import FeaturizedData
from sgr_cli.study.config.schema import Config, SplitsSection
from sgr_cli.study.provenance import digest

_DEFAULT_N_SPLITS = 5
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Split:
    """The row indices of one split. Only the data's own split can have validation rows."""

    train: np.ndarray
    test: np.ndarray
    validation: np.ndarray = field(default_factory=lambda: np.array([], int))

    @property
    def parts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.train, self.test, self.validation

    @property
    def checksum(self) -> str:
        return digest(*(rows.astype(np.int64) for rows in self.parts))


def load_predefined_splits(
    config: Config, folder: Path, dataset: Dataset, is_kept: np.ndarray, needs_test: bool
) -> list[Split]:
    """Return the splits that the data or split files define, or none if splits are to be drawn.

    A single one is called a fixed split. `is_kept` marks the rows of the source that `dataset`
    still holds, since split files count all rows.
    """
    section = config.splits
    if _uses_own_split(config, dataset):
        if section.files:
            log.warning("splits.files is unused, since data.split gives the split.")
        parts = [np.flatnonzero(dataset.splits == name) for name in ("train", "test", "val")]
        splits = [Split(*parts)]
    elif section.files:
        new_index = np.cumsum(is_kept) - 1
        splits = [
            Split(*(new_index[rows[is_kept[rows]]] for rows in split.parts))
            for split in read_splits(folder, section.files, len(is_kept))
        ]
    elif section.strategies and section.train_fraction != 1:
        return []
    elif needs_test:
        raise InputError(
            "A method that predicts needs test samples. Give splits.train_per_class, a "
            "splits.train_fraction below 1, splits.files, or a column of splits as data.split."
        )
    else:  # detectors score the whole data
        splits = [Split(train=np.arange(len(dataset)), test=np.array([], int))]
    for split in splits:
        _check_predefined(split, dataset.groups, needs_test, section.files or config.data.source)
    return splits


def _uses_own_split(config: Config, dataset: Dataset) -> bool:
    """Return whether the study follows a split that the data has, such as in a column."""
    if dataset.splits is None:
        return False
    if config.data.split or not config.splits.strategies:
        return True
    return "test" in dataset.splits and not config.splits.files


def _check_predefined(
    split: Split, groups: np.ndarray | None, needs_test: bool, origin: str
) -> None:
    """Raise InputError if a side of the split is empty, or if it divides a group."""
    if not len(split.train) or (needs_test and not len(split.test)):
        side = "test" if len(split.train) else "train"
        raise InputError(f"A split of {origin} has no labelled sample to {side} on.")
    if groups is None:
        return
    n_sides = np.bincount(np.concatenate([np.unique(groups[rows]) for rows in split.parts]))
    if n_divided := np.count_nonzero(n_sides > 1):
        raise InputError(
            f"A split of {origin} has {n_divided:,} of the groups on more than one side. Correct "
            "the split, or remove data.group to use it as it is."
        )


def draw_splits(config: Config, data: FeaturizedData, predefined: list[Split]) -> dict[int, Split]:
    """Return all splits of a study by their numbers, which count from 1.

    A fixed split is repeated, each time with a new subsample of its training rows if the config
    asks for one.
    """
    section, y, groups = config.splits, stratification_labels(config, data), data.dataset.groups
    if predefined:
        sizes = _compute_subsample_sizes(data.classes, y[predefined[0].train], section)
    else:
        sizes = compute_train_sizes(
            data.classes, y, section.train_per_class, section.train_fraction
        )
        _check_classes_span_groups(data.classes, y, groups)

    if section.files and not _uses_own_split(config, data.dataset):
        n_splits = len(predefined)
    elif predefined and not sizes and config.noise.kind == "given":  # nothing is random
        n_splits = section.count or 1
    else:
        n_splits = section.count or _DEFAULT_N_SPLITS

    def draw_from(rows: np.ndarray, rng: np.random.Generator) -> Split:
        if groups is None:
            drawn = random_split(y[rows], sizes, rng)
        else:
            drawn = group_split(y[rows], renumber_groups(groups[rows]), sizes, rng)
        return Split(rows[drawn.train], rows[drawn.test])

    splits = {}
    for number in range(1, n_splits + 1):
        base_number = 1 if len(predefined) == 1 else number  # a fixed split keeps its test set
        rng = random_stream(config.seed, "split", base_number)
        split = predefined[base_number - 1] if predefined else draw_from(np.arange(len(y)), rng)
        if predefined and sizes:
            subsample = draw_from(split.train, random_stream(config.seed, "subsample", number))
            split = replace(split, train=subsample.train)
        if section.test_per_class:
            kept = random_split(y[split.test], [section.test_per_class] * (y.max() + 1), rng).train
            split = replace(split, test=split.test[kept])
        splits[number] = split
    return splits


def stratification_labels(config: Config, data: FeaturizedData) -> np.ndarray:
    """Return the labels by which splits are stratified, which are those before any flip.

    With real noise they are the given labels, so that the true ones cannot affect the splits.
    """
    if data.truth is None:
        return data.labels
    if config.noise.kind == "given":  # a test sample may have only a true label
        return np.where(data.labels >= 0, data.labels, data.truth)
    return np.where(data.truth >= 0, data.truth, data.labels)


def compute_train_sizes(
    classes: np.ndarray, y: np.ndarray, per_class: int | None, fraction: float | None
) -> list[int]:
    """Return how many samples of each class to train on. Each class keeps one on either side."""
    counts = np.bincount(y, minlength=len(classes))  # a class may have no sample
    needed = (per_class or 1) + 1
    if small := _list_small_classes(classes, counts, needed):
        raise InputError(
            f"The split needs {needed} samples in each class, one of them to test on, but class "
            f"{small}. Train on fewer, or remove the class."
        )
    return np.minimum(
        _wanted_sizes(counts, per_class, fraction), np.maximum(counts - 1, 0)
    ).tolist()


def _compute_subsample_sizes(
    classes: np.ndarray, y_train: np.ndarray, section: SplitsSection
) -> list[int]:
    """Return how many of each class to draw from a fixed split's training rows, or [] for all."""
    counts, per_class = np.bincount(y_train, minlength=len(classes)), section.train_per_class
    if per_class and (small := _list_small_classes(classes, counts, per_class)):
        raise InputError(
            f"splits.train_per_class is {per_class}, but among the training samples of the data's "
            f"own split, class {small}. Train on fewer, or give a train_fraction."
        )
    sizes = np.minimum(_wanted_sizes(counts, per_class, section.train_fraction), counts)
    return [] if (sizes == counts).all() else sizes.tolist()


def _wanted_sizes(counts: np.ndarray, per_class: int | None, fraction: float | None) -> np.ndarray:
    """Return `per_class` for each class, or else its `fraction`, rounded half up and at least 1."""
    if per_class:
        return np.full(len(counts), per_class)
    return np.maximum(np.floor((fraction or 1) * counts + 0.5 + 1e-9).astype(int), 1)


def _list_small_classes(classes: np.ndarray, counts: np.ndarray, needed: int) -> str:
    pairs = zip(classes, counts, strict=True)
    return listing([f"{str(name)!r} has {n}" for name, n in pairs if 0 < n < needed], 5)


def _check_classes_span_groups(
    classes: np.ndarray, y: np.ndarray, groups: np.ndarray | None
) -> None:
    """Raise InputError if a class has all of its samples in one group."""
    if groups is None:
        return
    class_and_group = np.unique(np.column_stack([y, groups]), axis=0)
    n_groups = np.bincount(class_and_group[:, 0])
    if confined := [repr(str(name)) for name in classes[np.flatnonzero(n_groups == 1)]]:
        raise InputError(
            f"The class {listing(confined, 5)} lies within one group, so it "
            "cannot be both trained on and tested. Remove the class, or data.group."
        )


def random_split(y: np.ndarray, sizes: list[int], rng: np.random.Generator) -> Split:
    """Draw `sizes[c]` samples of each class c for training, and test on the rest."""
    shuffled = rng.permutation(len(y))
    in_train = np.zeros(len(y), bool)
    for label, size in enumerate(sizes):
        in_train[shuffled[y[shuffled] == label][:size]] = True
    return Split(np.flatnonzero(in_train), np.flatnonzero(~in_train))


def group_split(
    y: np.ndarray, groups: np.ndarray, sizes: list[int], rng: np.random.Generator
) -> Split:
    """Draw whole groups for training, to get about `sizes[c]` samples of each class c.

    First each class gets a group on either side, as far as its groups are still free. The other
    groups, in random order, join the training set if that brings it nearer to `sizes`.
    """
    n_groups = groups.max() + 1
    groups = rng.permutation(n_groups)[groups]  # numbered in a random order
    counts = np.zeros((n_groups, len(sizes)), int)
    np.add.at(counts, (groups, y), 1)

    in_train, in_test = np.zeros((2, n_groups), bool)
    for has_class in sorted((counts > 0).T, key=np.count_nonzero):
        for side in (in_train, in_test):
            free = np.flatnonzero(has_class & ~in_train & ~in_test)
            if not (side & has_class).any():
                side[free[:1]] = True

    shortfall = np.array(sizes) - counts[in_train].sum(axis=0)
    for group in np.flatnonzero(~in_train & ~in_test):
        if np.abs(shortfall - counts[group]).sum() < np.abs(shortfall).sum():
            in_train[group] = True
            shortfall -= counts[group]
    return Split(np.flatnonzero(in_train[groups]), np.flatnonzero(~in_train[groups]))


def draw_folds(
    n_samples: int, n_folds: int, rng: np.random.Generator, groups: np.ndarray | None = None
) -> list[Split]:
    """Draw folds for cross-validation that keep groups whole.

    They are not stratified, so all noise levels share the folds and their sparse codes.
    """
    groups = np.arange(n_samples) if groups is None else renumber_groups(groups)
    n_groups = groups.max() + 1
    folds = (rng.permutation(n_groups) % n_folds)[groups]
    return [
        Split(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold))
        for fold in range(min(n_folds, n_groups))
    ]


def renumber_groups(groups: np.ndarray) -> np.ndarray:
    """Number the groups of a subset of the samples from 0, without gaps."""
    return np.unique(groups, return_inverse=True)[1]


def find_split_files(folder: Path, pattern: str) -> list[Path]:
    """Return the files that match a glob pattern, in natural order."""
    names = natsorted(glob.glob(pattern, root_dir=folder))  # noqa: PTH207 (it may be absolute)
    if not names:
        raise InputError(f"No split file matches {folder / pattern}.")
    return [folder / name for name in names]


def read_splits(folder: Path, pattern: str, n_samples: int) -> list[Split]:
    """Read one split from each matching file, whose `trainIdx` and `testIdx` count from 1."""
    return [_read_split(path, n_samples) for path in find_split_files(folder, pattern)]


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
