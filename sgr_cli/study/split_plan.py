"""How a study splits its data: at random, by files, or as the data itself says."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sgr_cli.common.errors import InputError, listing
from sgr_cli.common.seeds import random_stream
from sgr_cli.features.featurize import FeaturizedData
from sgr_cli.study.config.schema import Config, SplitsSection
from sgr_cli.study.provenance import digest
from sgr_cli.study.splits import Split, compute_train_sizes, group_split, random_split, read_splits

_USUAL_COUNT = 5
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SplitPlan:
    count: int
    seed: int
    labels: np.ndarray  # splits are drawn within these classes
    groups: np.ndarray | None
    test_per_class: int | None
    given: tuple[Split, ...] = ()  # by files; or one, which every draw of noise shares
    training_sizes: tuple[int, ...] = ()  # of each class, where training samples are drawn

    @property
    def numbers(self) -> range:
        return range(1, self.count + 1)

    @property
    def is_fixed(self) -> bool:
        return len(self.given) == 1

    def split(self, number: int) -> Split:
        stream = random_stream(self.seed, "split", 1 if self.is_fixed else number)
        if not self.given:
            split = self._drawn(np.arange(len(self.labels)), stream)
        elif self.training_sizes:
            pool = self.given[0].train
            part = self._drawn(pool, random_stream(self.seed, "subsample", number)).train
            split = replace(self.given[0], train=pool[part])
        else:
            split = self.given[0 if self.is_fixed else number - 1]
        if self.test_per_class:
            return split.testing_at_most(self.test_per_class, self.labels, stream)
        return split

    def _drawn(self, rows: np.ndarray, rng: np.random.Generator) -> Split:
        """A split of the positions in `rows`."""
        sizes = list(self.training_sizes)
        if self.groups is None:
            return random_split(self.labels[rows], sizes, rng)
        groups = np.unique(self.groups[rows], return_inverse=True)[1]
        return group_split(self.labels[rows], groups, sizes, rng)

    @property
    def training_pool(self) -> np.ndarray:
        """The rows that some split may train on."""
        if not self.given:
            return np.arange(len(self.labels))
        return np.unique(np.concatenate([split.train for split in self.given]))

    @property
    def trained_share(self) -> float:
        """The largest share of a class's training pool that the first split trains on."""
        pool, used = (
            np.bincount(self.labels[rows], minlength=self.labels.max() + 1)
            for rows in (self.training_pool, self.split(1).train)
        )
        return float((used / np.maximum(pool, 1)).max())

    def checksum(self, number: int) -> str:
        return digest(*(rows.astype(np.int64) for rows in vars(self.split(number)).values()))

    def check_room_for_folds(self) -> None:
        if self.groups is None:
            return
        for split in map(self.split, self.numbers):
            if len(np.unique(self.groups[split.train])) < 2 and not len(split.validation):
                raise InputError(
                    "A split trains on one group, so cross-validation has none to hold out. "
                    "Train on more, or give each method one setting."
                )


def starting_labels(config: Config, data: FeaturizedData) -> np.ndarray:
    """The labels before any flip. With real noise, the truth has no say in the splits."""
    if data.truth is None:
        return data.labels
    if config.noise.kind == "given":  # a test sample needs no label but the true one
        return np.where(data.labels >= 0, data.labels, data.truth)
    return np.where(data.truth >= 0, data.truth, data.labels)


def plan_splits(
    config: Config, folder: Path, data: FeaturizedData, is_kept: np.ndarray, needs_test: bool
) -> SplitPlan:
    """`is_kept` says which rows of the source `data` holds, since split files count them all."""
    section, dataset, labels = config.splits, data.dataset, starting_labels(config, data)
    plan = SplitPlan(
        section.count or _USUAL_COUNT, config.seed, labels, dataset.groups, section.test_per_class
    )
    has_own_split = dataset.splits is not None and (
        config.data.split or not section.ways or ("test" in dataset.splits and not section.files)
    )
    if has_own_split:
        if section.files:
            log.warning("splits.files is unused, since data.split gives the split.")
        sides = (np.flatnonzero(dataset.splits == name) for name in ("train", "test", "val"))
        plan = replace(plan, given=(Split(*sides),))
        plan = replace(plan, training_sizes=_subsample_sizes(plan, section, data.classes))
    elif section.files:
        files = read_splits(folder, section.files, len(is_kept))
        plan = replace(plan, given=tuple(each.among(is_kept) for each in files), count=len(files))
    elif section.ways and section.train_fraction != 1:
        sizes = compute_train_sizes(
            data.classes, labels, section.train_per_class, section.train_fraction
        )
        _check_classes_span_groups(plan, data.classes)
        plan = replace(plan, training_sizes=tuple(sizes))
    elif needs_test:
        raise InputError(
            "A method that predicts needs test samples. Give splits.train_per_class, a "
            "splits.train_fraction below 1, splits.files, or a column of splits as data.split."
        )
    else:
        plan = replace(plan, given=(Split(np.arange(len(labels)), np.array([], int)),))

    for split in plan.given:
        _check_given(split, plan.groups, needs_test, section.files or config.data.source)
    is_drawn_anew = config.noise.kind != "given" or plan.training_sizes
    if plan.is_fixed and not is_drawn_anew and not section.count:
        return replace(plan, count=1)
    return plan


def _subsample_sizes(
    plan: SplitPlan, section: SplitsSection, classes: np.ndarray
) -> tuple[int, ...]:
    """How many of each class to draw from a fixed split's training rows. Empty for all of them."""
    pool = np.bincount(plan.labels[plan.given[0].train], minlength=len(classes))
    if count := section.train_per_class:
        if small := [
            f"{str(c)!r} has {n}" for c, n in zip(classes, pool, strict=True) if 0 < n < count
        ]:
            raise InputError(
                f"splits.train_per_class is {count}, but among the training samples of the data's "
                f"own split, class {listing(small, 5)}. Train on fewer, or give a train_fraction."
            )
        sizes = np.minimum(pool, count)
    else:
        wanted = np.floor((section.train_fraction or 1) * pool + 0.5 + 1e-9).astype(int)
        sizes = np.minimum(pool, np.maximum(wanted, 1))
    return () if (sizes == pool).all() else tuple(sizes.tolist())


def _check_classes_span_groups(plan: SplitPlan, classes: np.ndarray) -> None:
    if plan.groups is None:
        return
    pairs = np.unique(np.column_stack([plan.labels, plan.groups]), axis=0)
    if len(confined := classes[np.flatnonzero(np.bincount(pairs[:, 0]) == 1)]):
        raise InputError(
            f"The class {listing(map(repr, map(str, confined)), 5)} lies within one group, so it "
            "cannot be both trained on and tested. Remove the class, or data.group."
        )


def _check_given(split: Split, groups: np.ndarray | None, needs_test: bool, origin: str) -> None:
    if not len(split.train) or (needs_test and not len(split.test)):
        side = "test" if len(split.train) else "train"
        raise InputError(f"A split of {origin} has no labelled sample to {side} on.")
    if groups is None:
        return
    sides = [np.unique(groups[rows]) for rows in (split.train, split.validation, split.test)]
    if n_parted := np.count_nonzero(np.bincount(np.concatenate(sides)) > 1):
        raise InputError(
            f"A split of {origin} has {n_parted:,} of the groups on more than one side. Correct "
            "the split, or remove data.group to use it as it is."
        )
