"""Train one method on a user's data and label new samples with it, for `sgr predict`."""

import logging
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import threadpool_limits

from sgr_cli.audit.alignment import encode_with_classes
from sgr_cli.audit.feedback import Verdict
from sgr_cli.classifiers import estimators
from sgr_cli.classifiers.base import ScoringClassifier
from sgr_cli.classifiers.coding import CodingClassifier
from sgr_cli.classifiers.out_of_distribution import score_typicality
from sgr_cli.classifiers.registry import method_type
from sgr_cli.classifiers.repaired_sgrc import RepairedSGRC
from sgr_cli.classifiers.trial_fitting import encode_class_weights
from sgr_cli.common import limits
from sgr_cli.common.errors import InputError, first_line
from sgr_cli.datasets.dataset import Dataset, holds_measurements
from sgr_cli.features.alignment import align_features
from sgr_cli.features.featurize import FeaturizedData
from sgr_cli.solvers.compiling import announce_compiling

# Chunks serve the progress bar. They stay large, since a model is faster on many queries at once.
_MIN_CHUNK_SIZE, _MAX_CHUNKS = 1024, 20
log = logging.getLogger(__name__)


def select_training_samples(
    dataset: Dataset, verdicts: Sequence[Verdict]
) -> tuple[Dataset, dict[int, str]]:
    """Return the samples to train on, and the verdicts' labels by row of that subset."""
    reviewed = {verdict.row: verdict.label for verdict in verdicts if verdict.label is not None}
    is_used = dataset.labelled
    is_used[list(reviewed)] = True
    is_used[[verdict.row for verdict in verdicts if verdict.drop]] = False
    if dataset.splits is not None:
        is_used &= dataset.splits == "train"
        if not is_used.any():
            raise InputError(f"No labelled sample of {dataset.source} is in the split train.")
        log.info(
            "Training on the split train alone: %d of %d samples.", is_used.sum(), len(is_used)
        )
    rows = np.flatnonzero(is_used)
    reviewed = {new: reviewed[old] for new, old in enumerate(rows.tolist()) if old in reviewed}
    return dataset if is_used.all() else dataset.subset(rows), reviewed


def predict_in_chunks(
    method: str,
    params: dict[str, Any],
    data: FeaturizedData,
    reviewed: dict[int, str],
    queries: Dataset,
) -> Iterator[pd.DataFrame]:
    """Fit a method to `data`, and yield the table of predictions a chunk of queries at a time."""
    data, X_query = align_features(data, queries)
    with threadpool_limits(1):
        X_train, X_query = data.features.fit_transform_split(data.rows, X_query)
        typicality = score_typicality(data, X_train, queries, X_query)
    model, class_names = _fit_method(method, params, data, X_train, reviewed)

    start = 0
    try:
        with threadpool_limits(1):
            for y_pred, scores, flips in _score_in_chunks(model, X_query):
                chunk = slice(start, start + len(y_pred))
                start = chunk.stop
                columns = {
                    "predicted": class_names[y_pred],
                    "runner_up": None,
                    "margin": np.nan,
                    "certified_flips": flips,
                    "confidence": np.nan,
                }
                if scores is not None:
                    columns |= _confidence_columns(
                        model, class_names, X_query[chunk], y_pred, scores, typicality[chunk]
                    )
                yield pd.DataFrame(columns)
    except ValueError as error:
        raise InputError(f"{method} cannot label this data: {first_line(error)}") from error


def _build_model(method: str, params: dict[str, Any], shape: tuple[int, int, int]) -> Any:
    """Return the unfitted model, if it can handle (n_samples, n_features, n_classes)."""
    try:
        kind = method_type(method)
        if kind.is_coding:  # The estimators call it `lam`, and a config `lambda`.
            params = {"lambda" if name == "lam" else name: value for name, value in params.items()}
        kind.check(params)
        model = kind.build(params)
    except InputError as error:
        raise InputError(f"The method {method}: {error}") from error
    if not hasattr(model, "predict"):
        raise InputError(f"{method} only detects wrong labels. Name a classifier with --method.")
    if kind.is_coding:
        announce_compiling()
    limits.check_memory("The method", kind.estimate_memory(*shape))
    return model


def _fit_method(
    method: str,
    params: dict[str, Any],
    data: FeaturizedData,
    X: np.ndarray,
    reviewed: dict[int, str],
) -> tuple[Any, np.ndarray]:
    """Return the fitted model, which predicts positions among the class names, and those names."""
    classes, y_reviewed = encode_with_classes(list(reviewed.values()), data.classes)
    model = _build_model(method, params, (len(X), X.shape[1], len(classes)))

    # A model that learns from verdicts needs the labels that they correct. Any other gets the
    # corrected labels.
    y, rows = data.labels.copy(), list(reviewed)
    keeps_given = has_fit_parameter(model, "reviewed") & (y[rows] >= 0)
    y[rows] = np.where(keeps_given, y[rows], y_reviewed)
    # Some estimators need classes that count from 0 without a gap.
    present, codes = np.unique(np.concatenate([y, y_reviewed]), return_inverse=True)
    y, y_reviewed = np.split(codes, [len(y)])
    class_names = classes[present].astype(str)

    model = encode_class_weights(model, class_names.tolist(), range(len(class_names)))
    try:
        with threadpool_limits(1):
            model = estimators.fit_clone(
                model,
                X,
                y,
                groups=data.dataset.groups,
                reviewed=dict(zip(rows, y_reviewed.tolist(), strict=True)),
                is_table=holds_measurements(data.dataset),
            )
    except ValueError as error:
        raise InputError(f"{method} cannot fit this data: {first_line(error)}") from error
    if not getattr(model, "informative_", True):
        log.warning(
            "The training labels could not be checked against similar samples, so treat these "
            "predictions with care. `sgr audit` on the training data says why."
        )
    return model, class_names


def _score_in_chunks(model: Any, X: np.ndarray) -> Iterator[tuple[np.ndarray, Any, Any]]:
    """Yield the predictions, the class scores or None, and the certified flips or None."""
    if isinstance(model, CodingClassifier):
        for scores, flips in model.scores_and_flips(X):
            yield model.classes_[scores.argmax(axis=1)], scores, flips
        return
    size = max(_MIN_CHUNK_SIZE, math.ceil(len(X) / _MAX_CHUNKS))
    for start in range(0, len(X), size):
        yield *estimators.predict_with_scores(model, X[start : start + size]), None


def _confidence_columns(
    model: Any,
    class_names: np.ndarray,
    X: np.ndarray,
    y_pred: np.ndarray,
    scores: np.ndarray,
    typicality: np.ndarray,
) -> dict[str, np.ndarray]:
    """Return the runner-up, the margin and, if the model has probabilities, the confidence."""
    classes = getattr(model, "classes_", np.arange(len(class_names)))
    is_predicted = classes == y_pred[:, None]
    other_scores = np.where(is_predicted, -np.inf, scores)
    runner_up = class_names[classes[other_scores.argmax(axis=1)]]
    margin = scores[is_predicted] - other_scores.max(axis=1)
    if not hasattr(model, "predict_proba"):
        return {"runner_up": runner_up, "margin": margin}

    # The scores are the probabilities already, except in classifiers with scores of their own.
    has_own_scores = isinstance(model, ScoringClassifier) and not isinstance(model, RepairedSGRC)
    proba = model.predict_proba(X) if has_own_scores else scores
    # The less typical a query is, the closer its confidence moves to that of a uniform guess.
    confidence = typicality * proba[is_predicted] + (1 - typicality) / len(classes)
    return {"runner_up": runner_up, "margin": typicality * margin, "confidence": confidence}
