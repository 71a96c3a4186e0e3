"""Whether a data set's labels can be learnt from."""

import numpy as np

from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.labels import are_measurements


def check_classes(dataset: Dataset) -> None:
    """Refuse labels that nothing can be learnt from."""
    source, labels = dataset.source, dataset.labels[dataset.labelled]
    positions, sizes = np.unique(labels, return_counts=True)
    given = dataset.classes[positions].tolist()
    if len(given) < 2:
        has = f"one class only, {str(given[0])!r}" if given else "no labels"
        if dataset.multilabel.any():
            has += f", apart from {dataset.multilabel.sum():,} samples with several labels"
        raise InputError(f"{source} has {has}. At least two classes are needed.")
    if are_measurements(given, sizes):
        subject = "Every sample" if len(given) == len(labels) else "Many a sample"
        hint = "name another column with --label"
        if dataset.origin.table is None and dataset.files:
            hint = "put each class in a folder, or give the labels with --labels"
        raise InputError(
            f"{subject} of {source} has a label of its own ({listing(given, 3)}). "
            f"Labels must name classes, not measurements or samples: {hint}."
        )


def assumed_unlabelled(dataset: Dataset) -> np.ndarray:
    """Which samples have the label -1 or ?, which was taken for none and might be a class."""
    marks = list(dataset.origin.assumed_marks)
    return np.isin(dataset.origin.raw_labels, marks) if marks else np.zeros(len(dataset), bool)


def check_markers_are_stated(dataset: Dataset) -> None:
    """Refuse to leave out, on an assumption, what might be a whole class."""
    if marks := list(dataset.origin.assumed_marks):
        raise InputError(
            f"In {dataset.source}, the label {listing(map(repr, marks))} could be a class, or "
            f"mean no label. Set data.unlabelled to {marks} if it means none, or else to []."
        )
