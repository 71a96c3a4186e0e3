"""From labels as they are written to classes, with blanks for those that mean none."""

import logging
from dataclasses import replace

import numpy as np

from sgr_cli.datasets import labels as label_rules
from sgr_cli.datasets.dataset import Dataset, with_origin
from sgr_cli.datasets.labels.typos import warn_of_typos
from sgr_cli.datasets.options import DataSection

log = logging.getLogger(__name__)


def settled(dataset: Dataset, options: DataSection) -> Dataset:
    """With the labels that are no classes set apart, and notices of those that may be none."""
    dataset = with_blanks(dataset, options)
    label_rules.tell_of_missing(dataset.origin.written, dataset.unlabelled, dataset.source)
    if dataset.multilabel.any():
        log.warning(
            "Some samples of %s have several labels, such as %r. They are not judged, and vouch "
            "for no class: %d of the %d.",
            dataset.source,
            str(dataset.target[dataset.multilabel.argmax()]),
            dataset.multilabel.sum(),
            len(dataset),
        )
    if _marks(dataset, options) is None:
        label_rules.warn_of_possible_markers(dataset.classes)
    warn_of_typos(dataset.target[dataset.labelled])
    return dataset


def with_blanks(dataset: Dataset, options: DataSection) -> Dataset:
    """With "" for each label that means none, among the given labels and the right ones."""
    if not len(dataset.target):
        return with_origin(dataset, written=np.full(len(dataset), ""))
    marks, written = _marks(dataset, options), label_rules.clean_labels(dataset.target)
    missing = label_rules.is_unlabelled(written, marks)
    target, truth, used = label_rules.blanked(written, missing), dataset.truth, {*written[missing]}
    if truth is not None:
        truth = label_rules.clean_labels(truth)
        missing = label_rules.is_unlabelled(truth, marks)
        truth, used = label_rules.blanked(truth, missing), used | {*truth[missing]}
        if "U" in (target.dtype.kind, truth.dtype.kind):
            target = target.astype(str)
            truth = label_rules.match_number_format(truth.astype(str), target)
    several = label_rules.is_multilabel(target) | dataset.multilabel
    return with_origin(
        replace(dataset, target=target, truth=truth, multilabel=several),
        written=written,
        assumed_marks=label_rules.possible_classes(used) if marks is None else (),
    )


def _marks(dataset: Dataset, options: DataSection) -> list[str] | None:
    """The labels that mean none, or None for the usual marks. A folder named NULL is a class."""
    are_folders = dataset.origin.holds_labels and dataset.origin.table is None
    return (options.unlabelled or []) if are_folders else options.unlabelled
