"""Turning a data set's raw labels into classes, and checking that they can be learnt from."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.conventions import is_number, strip_zero_decimals
from sgr_cli.datasets.dataset import Dataset, with_origin
from sgr_cli.datasets.labels import (
    blank_out,
    clean_labels,
    is_multilabel,
    is_unlabelled,
    match_number_format,
    warn_of_possible_markers,
)
from sgr_cli.datasets.labels.typos import warn_of_typos
from sgr_cli.datasets.options import DataSection

_AMBIGUOUS_MARKERS = ("-1", "?")  # usually "no label", but a class in some data sets
_FEW_CLASSES = 20  # are never taken for measurements
_MANY_CLASSES = 100
log = logging.getLogger(__name__)


def validate_labels(dataset: Dataset, options: DataSection) -> Dataset:
    """Mask the missing labels, and warn of missing, multiple and suspicious ones."""
    dataset = mask_missing_labels(dataset, options)
    if dataset.unlabelled.any():
        _warn_of_missing(dataset)
    if dataset.multilabel.any():
        log.warning(
            "%d of the %d samples of %s have several labels, such as %r. Their labels are neither "
            "checked nor learnt from.",
            dataset.multilabel.sum(),
            len(dataset),
            dataset.source,
            str(dataset.target[dataset.multilabel.argmax()]),
        )
    if _stated_markers(dataset, options) is None:
        warn_of_possible_markers(dataset.classes)
    warn_of_typos(dataset.target[dataset.labelled])
    return dataset


def mask_missing_labels(dataset: Dataset, options: DataSection) -> Dataset:
    """Replace each marker of "no label" with "", and flag the samples with several labels."""
    if not len(dataset.target):
        return with_origin(dataset, raw_target=np.full(len(dataset), ""))
    markers = _stated_markers(dataset, options)
    raw_target = clean_labels(dataset.target)
    is_missing = is_unlabelled(raw_target, markers)
    target, found = blank_out(raw_target, is_missing), set(raw_target[is_missing])

    truth = dataset.truth
    if truth is not None:
        truth = clean_labels(truth)
        is_missing = is_unlabelled(truth, markers)
        found |= set(truth[is_missing])
        truth = blank_out(truth, is_missing)
        if "U" in (target.dtype.kind, truth.dtype.kind):  # the two must be comparable
            target = target.astype(str)
            truth = match_number_format(truth.astype(str), target)

    ambiguous = sorted(x for x in map(str, found) if strip_zero_decimals(x) in _AMBIGUOUS_MARKERS)
    multilabel = is_multilabel(target) | dataset.multilabel
    return with_origin(
        replace(dataset, target=target, truth=truth, multilabel=multilabel),
        raw_target=raw_target,
        assumed_markers=ambiguous if markers is None else (),
    )


def check_classes(dataset: Dataset) -> None:
    """Refuse labels that nothing can be learnt from: a single class, or measurements."""
    source, labels = dataset.source, dataset.labels[dataset.labelled]
    codes, sizes = np.unique(labels, return_counts=True)
    classes = dataset.classes[codes].tolist()
    if len(classes) < 2:
        found = f"one class only, {str(classes[0])!r}" if classes else "no labels"
        if dataset.multilabel.any():
            found += f", apart from {dataset.multilabel.sum():,} samples with several labels"
        raise InputError(f"{source} has {found}. At least two classes are needed.")
    if _are_measurements(classes, sizes):
        if len(classes) == len(labels):
            problem = f"Every sample of {source} has a label of its own"
        else:
            problem = f"Many samples of {source} have a label of their own"
        hint = "name another column with --label"
        if dataset.origin.table is None and dataset.files:
            hint = "put each class in a folder, or give the labels with --labels"
        raise InputError(
            f"{problem} ({listing(classes, 3)}). "
            f"Labels must name classes, not measurements or samples: {hint}."
        )


def assumed_unlabelled(dataset: Dataset) -> np.ndarray:
    """Return a mask of the samples whose label, -1 or ?, was taken for none but may be a class."""
    markers = list(dataset.origin.assumed_markers)
    return np.isin(dataset.origin.raw_labels, markers) if markers else np.zeros(len(dataset), bool)


def check_markers_are_stated(dataset: Dataset) -> None:
    """Refuse to leave out, on an assumption, what might be a whole class."""
    if markers := list(dataset.origin.assumed_markers):
        raise InputError(
            f"In {dataset.source}, the label {listing(map(repr, markers))} could be a class, or "
            f"mean no label. Set data.unlabelled to {markers} if it means none, or else to []."
        )


def _stated_markers(dataset: Dataset, options: DataSection) -> list[str] | None:
    """Return the labels that mean "no label", or None if the usual markers apply."""
    if dataset.origin.holds_labels and dataset.origin.table is None:
        return options.unlabelled or []  # the labels are folders, and one named NULL is a class
    return options.unlabelled


def _warn_of_missing(dataset: Dataset) -> None:
    n_missing = dataset.unlabelled.sum()
    message = f"{n_missing} of the {len(dataset)} samples of {dataset.source} "
    message += "has no label." if n_missing == 1 else "have no label."
    if markers := sorted(set(map(str, dataset.origin.raw_target[dataset.unlabelled])) - {""}):
        message += (
            f" These values count as no label: {listing(map(repr, markers))}. "
            "To choose others, use --unlabelled."
        )
    log.warning("%s", message)


def _are_measurements(classes: Sequence[object], sizes: np.ndarray) -> bool:
    """Whether the labels are too varied to be classes, given how many samples have each."""
    if len(classes) <= _FEW_CLASSES:
        return False
    if len(classes) > 0.9 * sizes.sum():
        return True
    names = [strip_zero_decimals(str(name)) for name in classes]
    if not all(map(is_number, names)):
        return False
    are_many = len(classes) > _MANY_CLASSES
    are_tiny = bool(np.mean(sizes == 1) > 0.2 and sizes.mean() < 5)
    are_integers = all(name.lstrip("+-").isdigit() for name in names)
    return are_many and are_tiny if are_integers else are_many or are_tiny
