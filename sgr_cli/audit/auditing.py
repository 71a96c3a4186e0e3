"""Run an audit: check the arguments, make the features, call the detector, and build the result."""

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

from sgr_cli.audit.alignment import align_probabilities, encode_with_classes
from sgr_cli.audit.copies import confirm_copies, find_identical
from sgr_cli.audit.feedback import Verdict
from sgr_cli.audit.findings import AuditContext
from sgr_cli.audit.result import Audit
from sgr_cli.audit.votes import encode_annotators, keep_single_class_votes, with_votes
from sgr_cli.common import limits
from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets import as_dataset
from sgr_cli.datasets.dataset import Dataset, holds_measurements, without_columns
from sgr_cli.datasets.labels.checks import check_classes
from sgr_cli.datasets.options import DataSection
from sgr_cli.detection import N_STEPS, Detection, Observations, Votes, detect, memory_needed
from sgr_cli.detection.outliers import compute_outlier_scores
from sgr_cli.features.detector_input import detector_input
from sgr_cli.features.featurize import FeaturizedData, featurize
from sgr_cli.features.leakage import find_leakage, without_leakage
from sgr_cli.features.pipeline import FeaturesSection

log = logging.getLogger(__name__)
_MAX_SAMPLES_WITHOUT_PROGRESS = 3_000


def audit_labels(
    X: Any,
    y: ArrayLike | None = None,
    *,
    reviewed: Mapping[int, Hashable] | None = None,
    probabilities: ArrayLike | pd.DataFrame | None = None,
    groups: ArrayLike | None = None,
    splits: ArrayLike | None = None,
    votes: pd.DataFrame | None = None,
    trusted: tuple[Any, ArrayLike] | Dataset | Callable[[Dataset], Dataset] | None = None,
    keep: Sequence[str] | None = None,
    unlabelled: str | int | Sequence[str | int] | None = None,
    features: Mapping[str, Any] | FeaturesSection | None = None,
    verbose: bool = False,
) -> Audit:
    """Find the labels that are likely wrong, as `sgr audit` does.

    Parameters
    ----------
    X : array, sparse matrix or DataFrame of shape (n_samples, n_features), or a data set
        The samples. A DataFrame may mix numbers, categories, dates, text and blanks. A data set
        from `load_dataset` brings its own labels, groups and splits.
    y : array of shape (n_samples,)
        The given labels. None, NaN, an empty text or a marker such as ? means "no label".
    reviewed : dict, optional
        The true labels of samples that a person has checked, by row position. They are final, may
        name new classes, and teach the audit about the other samples.
    probabilities : array or DataFrame of shape (n_samples, n_classes), optional
        From your own model. A DataFrame has a column named after each class, and an array has the
        classes in sorted order. They must be out-of-fold, as from `cross_val_predict`, since a
        model that was trained on a wrong label hides it.
    groups : array of shape (n_samples,), optional
        Samples with the same value belong together. Each is checked without the others' labels.
    splits : array of shape (n_samples,), optional
        "train", "val" or "test" for each sample. The audit then looks for leaks.
    votes : DataFrame, optional
        Several annotators' labels, in the place of `y`: the columns `sample`, `annotator` and
        `label`, or a column for each annotator. `sample` holds X's index, or positions for an
        array.
    trusted : pair (X, y), or a data set, optional
        Further samples whose labels are right. They serve as evidence, and are not listed.
    keep : list of str, optional
        Columns to use even though they look like ids or may leak the labels.
    unlabelled : str, int or list of them, optional
        The labels that mean "none", in place of the usual markers such as ? and -1.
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
    source = _check_samples(
        X, y, votes, groups=groups, splits=splits, keep=keep, unlabelled=unlabelled
    )
    # Votes and probabilities name an array's or a frame's samples by its index.
    index = None if isinstance(X, Dataset) else _first_index([X], len(source))
    if votes is not None:
        markers = DataSection.model_validate({"source": "X", "unlabelled": unlabelled}).unlabelled
        source = with_votes(source, pd.DataFrame(votes), "votes", markers, index)
    if trusted is None or not source.labelled.any():  # a batch may be of one class
        check_classes(source)
    if skipped := source.origin.skipped:
        log.warning("Skipped in %s: %s.", source.source, listing(skipped))

    # A column that agrees with nearly all labels may leak them, or be honest and reveal the few
    # wrong ones. The detector then runs twice: without that column, and with it.
    leakage = find_leakage(source)
    variants = [without_leakage(source, leakage)]
    if leakage.has_exceptions:
        variants.append(without_columns(source, leakage.unused))
    trusted = _check_trusted(trusted, like=variants[-1], unlabelled=unlabelled)
    classes, observed = _encode_observations(variants[0], trusted)
    verdicts = [] if reviewed is None else _check_reviewed(reviewed, variants[0])
    user_proba = None
    if probabilities is not None:
        user_proba = np.full((len(observed.labels), len(classes)), np.nan)  # none for the trusted
        user_proba[: len(source)] = align_probabilities(probabilities, source, index, classes)

    # All arguments are checked by now, and the costly work begins.
    section = FeaturesSection.model_validate(features or {})
    data = featurize(variants[0], section, Path())
    matrix, detection = _run_detector(data, trusted, observed, user_proba, verbose)
    detections = [detection]
    for variant in variants[1:]:
        wider = featurize(variant, section, Path())
        detections.append(_run_detector(wider, trusted, observed, user_proba, verbose)[1])
    without_dominant = None
    if leakage.dominant:  # with default features, since the user's may need all the columns
        others = featurize(
            without_columns(variants[0], leakage.dominant), FeaturesSection(), Path()
        )
        without_dominant = _run_detector(others, trusted, observed, None, verbose)[1]

    dataset = data.dataset
    outlier_scores = compute_outlier_scores(matrix, detection, holds_measurements(dataset))[
        : len(dataset)
    ]
    is_blank, identical = data.blank_images, find_identical(dataset)
    context = AuditContext(
        dataset=dataset,
        trusted=trusted,
        names=pd.Index(dataset.names) if index is None else index,
        index=_first_index([X, y], len(dataset)),
        classes=classes,
        leakage=leakage,
        detections=detections,
        without_dominant=without_dominant,
        outlier_scores=np.where(is_blank, 1, outlier_scores),
        # Features that cannot judge the labels may not show the classes at all.
        outliers=is_blank | ((outlier_scores > 0.5) & (detection.cannot_judge is None)),
        copies=confirm_copies(dataset, detection.copies[: len(dataset)], identical),
        identical=identical,
        advice=data.advice,
    )
    return Audit(context, verdicts)


def _run_detector(
    data: FeaturizedData,
    trusted: Dataset | None,
    observed: Observations,
    user_proba: np.ndarray | None,
    verbose: bool,
) -> tuple[np.ndarray, Detection]:
    """Return the features of the samples and then of the trusted ones, and the detection."""
    step_numbers = count(1)

    def log_step(name: str) -> None:
        if verbose and len(observed.labels) > _MAX_SAMPLES_WITHOUT_PROGRESS:
            log.info("Step %d of %d: %s.", next(step_numbers), N_STEPS + 1, name.lower())

    log_step("Making features")
    X, n_table_columns, tfidf = detector_input(data, trusted)
    limits.check_memory("The audit", memory_needed(len(X), X.shape[1], observed.n_classes))
    groups = data.dataset.groups
    if groups is not None:  # each trusted sample is a group of its own
        groups = np.concatenate([groups, groups.max() + 1 + np.arange(len(X) - len(groups))])
    return X, detect(
        X,
        observed,
        is_table=holds_measurements(data.dataset),
        n_table_columns=n_table_columns,
        tfidf=tfidf,
        groups=groups,
        user_proba=user_proba,
        on_step=log_step,
    )


def _first_index(arguments: list[Any], n_samples: int) -> pd.Index:
    """Return the index of the first pandas object among the arguments, or else a range."""
    indexes = (x.index for x in arguments if isinstance(x, pd.DataFrame | pd.Series))
    return next(indexes, pd.RangeIndex(n_samples))


def _check_samples(X: Any, y: Any, votes: Any, **options: Any) -> Dataset:
    """Check that the labels come from one place, and return X and y as a data set."""
    if y is not None and votes is not None:
        raise InputError("y and votes both give the labels. Pass one of them.")
    if not isinstance(X, Dataset):
        if y is None and votes is None:
            raise InputError("There are no labels to audit. Pass y, or votes.")
        return as_dataset(X, y, **options)
    if any(value is not None for value in [y, *options.values()]):
        raise InputError(
            "A data set has its own labels, groups, splits and columns. Choose them in "
            "load_dataset, or pass its `samples` as X."
        )
    own_votes = None if X.votes is None else keep_single_class_votes(X.votes, markers=[])
    return replace(X, votes=own_votes, truth=None)  # no audit may see the true labels


def _check_trusted(trusted: Any, like: Dataset, unlabelled: Any) -> Dataset | None:
    """Return the trusted samples that have a label, with the columns of `like`.

    The commands pass a function that reads them, since only now are those columns known.
    """
    if trusted is None:
        return None
    if callable(trusted):
        trusted = trusted(like)
    elif isinstance(trusted, tuple | list) and len(trusted) == 2:
        trusted = as_dataset(*trusted, like=like, unlabelled=unlabelled)
    if not isinstance(trusted, Dataset):
        raise InputError("trusted must be a pair (X, y), or a data set from load_dataset.")
    if not trusted.labelled.any():
        raise InputError("No trusted sample has a label. Give them their right labels.")
    return trusted if trusted.labelled.all() else trusted.subset(np.flatnonzero(trusted.labelled))


def _encode_observations(
    dataset: Dataset, trusted: Dataset | None
) -> tuple[np.ndarray, Observations]:
    """Return all classes that the labels, votes or trusted samples name, and those as numbers."""
    classes, labels, votes, is_trusted = dataset.classes, dataset.labels, None, None
    if dataset.votes is not None:
        classes, vote_labels = encode_with_classes(dataset.votes["label"], classes)
        annotators, _ = encode_annotators(dataset.votes)
        votes = Votes(dataset.votes["row"].to_numpy(), annotators, vote_labels)
    if trusted is not None:
        classes, codes = encode_with_classes(trusted.classes, classes)
        if codes.min() >= len(dataset.classes):
            raise InputError(
                f"The trusted samples share no class with the others: they have labels such as "
                f"{str(trusted.classes[0])!r}, and the others such as {str(classes[0])!r}. Spell "
                "the labels alike."
            )
        if len(classes) < 2:
            check_classes(dataset)
        labels = np.concatenate([labels, codes[trusted.labels]])
        is_trusted = np.arange(len(labels)) >= len(dataset)
    return classes, Observations(labels, len(classes), trusted=is_trusted, votes=votes)


def _check_reviewed(reviewed: Any, dataset: Dataset) -> list[Verdict]:
    """Convert the argument `reviewed` to verdicts. A blank label is no verdict."""
    if not hasattr(reviewed, "items"):
        raise InputError("reviewed must map row positions to true labels, as {17: 'cat'} does.")
    classes, labels, verdicts = dataset.classes, dataset.labels, []
    for row, label in reviewed.items():
        if not isinstance(row, Integral) or not 0 <= int(row) < len(labels):
            raise InputError(
                f"reviewed names {row!r}, but its keys must be row positions from 0 to "
                f"{len(labels) - 1}."
            )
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
