"""The audit, from samples and what was said of them to its result. The command calls it too."""

import logging
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import count
from numbers import Integral
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sgr_cli.audit.alignment import Samples, aligned, encode_with_classes
from sgr_cli.audit.copies import confirmed_copies
from sgr_cli.audit.feedback import Verdict
from sgr_cli.audit.result import Audit
from sgr_cli.audit.votes import annotator_codes, for_one_class, with_votes
from sgr_cli.common import limits
from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets import as_dataset
from sgr_cli.datasets.dataset import Dataset, without_columns
from sgr_cli.datasets.labels.checks import check_classes
from sgr_cli.datasets.options import DataSection
from sgr_cli.detection import STEPS, Detection, Observations, Votes, detect, memory_needed
from sgr_cli.detection.outliers import outlier_scores
from sgr_cli.features.detector_input import detector_input
from sgr_cli.features.featurize import FeaturizedData, featurize
from sgr_cli.features.leakage import find_leakage, without_leakage
from sgr_cli.features.pipeline import FeaturesSection

log = logging.getLogger(__name__)
_MOST_SAMPLES_WITHOUT_PROGRESS = 3_000


def audit_labels(
    X: Any,
    y: ArrayLike | None = None,
    *,
    reviewed: Mapping[int, Hashable] | None = None,
    probabilities: ArrayLike | pd.DataFrame | None = None,
    groups: ArrayLike | None = None,
    splits: ArrayLike | None = None,
    votes: pd.DataFrame | None = None,
    trusted: tuple[Any, ArrayLike] | Dataset | None = None,
    keep: Sequence[str] | None = None,
    unlabelled: str | int | Sequence[str | int] | None = None,
    features: Mapping[str, Any] | FeaturesSection | None = None,
    verbose: bool = False,
) -> Audit:
    """Judge each label by the other samples, as `sgr audit` does.

    Parameters
    ----------
    X : array, sparse matrix or DataFrame of shape (n_samples, n_features), or a data set
        The samples. A DataFrame may mix numbers, categories, dates, text and blanks. A data set
        from `load_dataset` brings its own labels, groups and splits.
    y : array of shape (n_samples,)
        The given labels. None, NaN, an empty text or a usual mark means that a sample has none.
    reviewed : dict, optional
        The true labels of samples that a person has checked, by row position. They are final, may
        name new classes, and teach the audit about the other samples.
    probabilities : array or DataFrame of shape (n_samples, n_classes), optional
        From your own model. A DataFrame has a column named after each class, and an array has the
        classes in sorted order. They must be out of sample, as from
        `cross_val_predict`: a model that has seen a label vouches for it.
    groups : array of shape (n_samples,), optional
        Samples with the same value belong together, and never vouch for each other.
    splits : array of shape (n_samples,), optional
        "train", "val" or "test" for each sample. The audit then looks for leaks.
    votes : DataFrame, optional
        Several annotators' labels, in the place of `y`: the columns `sample`, `annotator` and
        `label`, or a column for each annotator. `sample` holds X's index, or positions for an
        array.
    trusted : pair (X, y), or a data set, optional
        Further samples whose labels are right. They vouch for others, and are not listed.
    keep : list of str, optional
        Columns to use even though they look like ids or may give the labels away.
    unlabelled : str, int or list of them, optional
        The labels that mean "none", in place of the usual marks such as ? and -1.
    features : dict, optional
        The keys of a config's `features`, such as `{"kind": "embedding"}`.
    verbose : bool, default False
        Log each step of a large audit.

    Returns
    -------
    Audit
        With the findings for each sample, and `summary()`, `to_frame()` and `to_dict()`.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> y[0] = 2  # it is of class 0
    >>> audit = audit_labels(X, y)
    >>> int(audit.scores.argmax()), int(audit.suggested[0])
    (0, 0)
    >>> bool(audit_labels(X, y, reviewed={0: 2}).doubtful[0])
    False
    """
    samples = _samples(X, y, votes, groups=groups, splits=splits, keep=keep, unlabelled=unlabelled)
    if trusted is None or not samples.dataset.labelled.any():  # a batch may be of one class
        check_classes(samples.dataset)
    if skipped := samples.dataset.origin.skipped:
        log.warning("Skipped in %s: %s.", samples.dataset.source, listing(skipped))
    leakage = find_leakage(samples.dataset)
    dataset = without_leakage(samples.dataset, leakage)
    whole = without_columns(samples.dataset, leakage.unused) if leakage.has_exceptions else dataset
    trusted = _trusted(trusted, like=whole, unlabelled=unlabelled)
    classes, evidence = _evidence(dataset, trusted)
    verdicts = [] if reviewed is None else _as_verdicts(reviewed, dataset)
    own = None
    if probabilities is not None:
        own = np.full((len(evidence.labels), len(classes)), np.nan)  # none for the trusted
        own[: len(dataset)] = aligned(probabilities, samples, classes)

    section = FeaturesSection.model_validate(features or {})
    prepared = featurize(dataset, section, Path())
    dataset = prepared.dataset
    rows, detection = _detect(prepared, trusted, evidence, own, verbose)
    detections = [detection]
    if leakage.has_exceptions:
        detections.append(
            _detect(featurize(whole, section, Path()), trusted, evidence, own, verbose)[1]
        )

    scores = outlier_scores(rows, detection, dataset.is_tabular)[: len(dataset)]
    is_blank = prepared.blank_images
    audit = Audit(
        dataset=dataset,
        trusted=trusted,
        names=pd.Index(dataset.names) if samples.index is None else samples.index,
        index=_index([X, y], len(dataset)),
        classes=classes,
        detections=detections,
        leakage=leakage,
        outlier_scores=np.where(is_blank, 1, scores),
        # Features that cannot judge the labels may not show the classes at all.
        outliers=is_blank | ((scores > 0.5) & (detection.cannot_judge is None)),
        copies=confirmed_copies(dataset, detection.copies[: len(dataset)]),
        advice=prepared.advice,
    )
    return audit.with_verdicts(verdicts)


def _detect(
    data: FeaturizedData,
    trusted: Dataset | None,
    evidence: Observations,
    own: np.ndarray | None,
    verbose: bool,
) -> tuple[np.ndarray, Detection]:
    """The features of the samples and then of the trusted ones, and what is found by them."""
    begin = _progress(verbose and len(evidence.labels) > _MOST_SAMPLES_WITHOUT_PROGRESS)
    begin("Making features")
    rows, n_plain, terms = detector_input(data, trusted)
    limits.check_memory("The audit", memory_needed(len(rows), rows.shape[1], evidence.n_classes))
    return rows, detect(
        rows,
        evidence,
        is_table=data.dataset.is_tabular,
        n_plain=n_plain,
        terms=terms,
        groups=_groups(data.dataset, len(rows)),
        probabilities=own,
        begin=begin,
    )


def _samples(X: Any, y: Any, votes: Any, **columns: Any) -> Samples:
    """The caller's arguments as one data set with labels."""
    if y is not None and votes is not None:
        raise InputError("y and votes both give the labels. Pass one of them.")
    if isinstance(X, Dataset):
        if any(value is not None for value in [y, *columns.values()]):
            raise InputError(
                "A data set has its own labels, groups, splits and columns. Choose them in "
                "load_dataset, or pass its `samples` as X."
            )
        own_votes = None if X.votes is None else for_one_class(X.votes, marks=[])
        samples = Samples(replace(X, votes=own_votes, truth=None))  # no audit may see the truth
    elif y is None and votes is None:
        raise InputError("There are no labels to audit. Pass y, or votes.")
    else:
        dataset = as_dataset(X, y, **columns)
        samples = Samples(dataset, _index([X], len(dataset)))
    if votes is None:
        return samples
    marks = DataSection(source="X", unlabelled=columns["unlabelled"]).unlabelled
    voted = with_votes(samples.dataset, pd.DataFrame(votes), marks=marks, index=samples.index)
    return replace(samples, dataset=voted)


def _index(arguments: list[Any], n_samples: int) -> pd.Index:
    indexes = (each.index for each in arguments if isinstance(each, pd.DataFrame | pd.Series))
    return next(indexes, pd.RangeIndex(n_samples))


def _trusted(trusted: Any, like: Dataset, unlabelled: Any) -> Dataset | None:
    if trusted is None:
        return None
    if isinstance(trusted, tuple | list) and len(trusted) == 2:
        trusted = as_dataset(*trusted, like=like, unlabelled=unlabelled)
    if not isinstance(trusted, Dataset):
        raise InputError("trusted must be a pair (X, y), or a data set from load_dataset.")
    if not trusted.labelled.any():
        raise InputError("No trusted sample has a label, so none can vouch for another.")
    return trusted if trusted.labelled.all() else trusted.subset(np.flatnonzero(trusted.labelled))


def _evidence(dataset: Dataset, trusted: Dataset | None) -> tuple[np.ndarray, Observations]:
    """All classes that anyone named, and all that was said of the labels, in numbers."""
    classes, labels, votes, is_trusted = dataset.classes, dataset.labels, None, None
    if dataset.votes is not None:
        classes, voted = encode_with_classes(dataset.votes["label"], classes)
        annotators = annotator_codes(dataset.votes)[0]
        votes = Votes(dataset.votes["row"].to_numpy(), annotators, voted)
    if trusted is not None:
        classes, codes = encode_with_classes(trusted.classes, classes)
        if codes.min() >= len(dataset.classes):
            raise InputError(
                f"The trusted samples have classes such as {str(trusted.classes[0])!r}, and none "
                f"that the others have, such as {str(classes[0])!r}. Spell the labels alike."
            )
        if len(classes) < 2:
            check_classes(dataset)
        labels = np.concatenate([labels, codes[trusted.labels]])
        is_trusted = np.arange(len(labels)) >= len(dataset)
    return classes, Observations(labels, len(classes), trusted=is_trusted, votes=votes)


def _groups(dataset: Dataset, n_rows: int) -> np.ndarray | None:
    """Each trusted sample is a group of its own."""
    if dataset.groups is None:
        return None
    further = dataset.groups.max() + 1 + np.arange(n_rows - len(dataset))
    return np.concatenate([dataset.groups, further])


def _progress(is_shown: bool) -> Callable[[str], None]:
    numbers = count(1)

    def begin(step: str) -> None:
        if is_shown:
            log.info("Step %d of %d: %s.", next(numbers), STEPS + 1, step.lower())

    return begin


def _as_verdicts(reviewed: Any, dataset: Dataset) -> list[Verdict]:
    if not hasattr(reviewed, "items"):
        raise InputError("reviewed must map row positions to true labels, as {17: 'cat'} does.")
    classes, labels, verdicts = dataset.classes, dataset.labels, []
    for row, label in reviewed.items():
        if not isinstance(row, Integral) or not 0 <= int(row) < len(labels):
            raise InputError(f"reviewed names {row!r}, and rows go from 0 to {len(labels) - 1}.")
        if not isinstance(label, Hashable):
            raise InputError(f"reviewed must hold one label for row {row}, not {label!r}.")
        if pd.isna(label) or label == "":
            continue
        if isinstance(label, str) != isinstance(classes[0], str):
            raise InputError(
                f"reviewed has {label!r} for row {row}, which mixes numbers and text with y. "
                "Use one kind of label."
            )
        position, name = int(row), cast(str, label)  # labels are only compared with each other
        given = classes[labels[position]] if labels[position] >= 0 else None
        verdicts.append(Verdict(position, given, name))
    return verdicts
