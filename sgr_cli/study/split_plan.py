"""How a study splits its data: at random, by files, or as the data itself says."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sgr_cli.common.errors import InputError, listing
from sgr_cli.common.seeds import random_stream
from sgr_cli.features.prepared import LabelledData
from sgr_cli.study.config.schema import Config
from sgr_cli.study.provenance import digest
from sgr_cli.study.splits import Split, group_split, random_split, read_splits, training_sizes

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
    training_sizes: tuple[int, ...] = ()  # of each class, where splits are drawn

    @property
    def numbers(self) -> range:
        return range(1, self.count + 1)

    @property
    def is_fixed(self) -> bool:
        return len(self.given) == 1

    def split(self, number: int) -> Split:
        number = 1 if self.is_fixed else number
        stream, sizes = random_stream(self.seed, "split", number), list(self.training_sizes)
        if self.given:
            split = self.given[number - 1]
        elif self.groups is None:
            split = random_split(self.labels, sizes, stream)
        else:
            split = group_split(self.labels, self.groups, sizes, stream)
        if self.test_per_class:
            return split.testing_at_most(self.test_per_class, self.labels, stream)
        return split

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


def starting_labels(config: Config, data: LabelledData) -> np.ndarray:
    """The labels before any flip. With real noise, the truth has no say in the splits."""
    return data.labels if data.truth is None or config.noise.kind == "given" else data.truth


def plan_splits(
    config: Config, folder: Path, data: LabelledData, is_kept: np.ndarray, needs_test: bool
) -> SplitPlan:
    """`is_kept` says which rows of the source `data` holds, since split files count them all."""
    section, dataset, labels = config.splits, data.dataset, starting_labels(config, data)
    plan = SplitPlan(
        section.count or _USUAL_COUNT, config.seed, labels, dataset.groups, section.test_per_class
    )
    if dataset.splits is not None and (config.data.split or not section.ways):
        if section.ways:
            log.warning("splits.%s is unused, since data.split gives the split.", section.ways[0])
        sides = (np.flatnonzero(dataset.splits == name) for name in ("train", "test", "val"))
        plan = replace(plan, given=(Split(*sides),))
    elif section.files:
        files = read_splits(folder, section.files, len(is_kept))
        plan = replace(plan, given=tuple(each.among(is_kept) for each in files), count=len(files))
    elif section.ways and section.train_fraction != 1:
        sizes = training_sizes(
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
    if plan.is_fixed and config.noise.kind == "given" and not section.count:
        return replace(plan, count=1)  # nothing would be drawn anew
    return plan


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
            f"A split of {origin} has {n_parted:,} of the groups on more than one side. Mend the "
            "split, or remove data.group to use it as it is."
        )
