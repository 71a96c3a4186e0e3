"""Labelling new samples with one method, trained on a whole data set."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from sgr_cli import limits
from sgr_cli.classifiers.base import ScoringClassifier
from sgr_cli.classifiers.coding import CodingClassifier
from sgr_cli.errors import InputError, first_line
from sgr_cli.inputs import LabelledData
from sgr_cli.study.method_types import method_type
from sgr_cli.study.methods import build_classifier


def fit_on_all(
    method: str, params: dict[str, Any], data: LabelledData, queries: np.ndarray
) -> tuple[Any, np.ndarray]:
    """The fitted model, and the queries with the same features as its training set."""
    try:
        kind = method_type(method)
        names = {"lam": "lambda"} if kind.is_coding else {}
        model = build_classifier(kind, {names.get(k, k): v for k, v in params.items()}, seed=0)
    except InputError as error:
        raise InputError(f"The method {method}: {error}") from error
    n_samples, n_features = data.rows.shape
    limits.check_memory("The method", kind.memory_for(n_samples, n_features, len(data.classes)))
    with threadpool_limits(1):
        train, queries = data.features.adapt(data.rows, queries)
        try:
            return model.fit(train, data.labels), queries
        except ValueError as error:
            raise InputError(f"{method} cannot fit this data: {first_line(error)}") from error


def predict(
    method: str, params: dict[str, Any], data: LabelledData, rows: np.ndarray, names: Sequence[str]
) -> pd.DataFrame:
    model, queries = fit_on_all(method, params, data, rows)
    labels = data.classes.astype(str)
    table = pd.DataFrame({"sample": list(names)})
    with threadpool_limits(1):
        try:
            winners, scores = _decide(model, queries, len(labels))
        except ValueError as error:
            raise InputError(f"{method} cannot label this data: {first_line(error)}") from error
        table = table.assign(predicted=labels[winners], runner_up=None, margin=np.nan)
        if scores is not None:
            is_winner = np.arange(len(labels)) == winners[:, None]
            rivals = np.where(is_winner, -np.inf, scores)
            table["runner_up"] = labels[rivals.argmax(axis=1)]
            table["margin"] = scores[is_winner] - rivals.max(axis=1)
        certifiable = isinstance(model, CodingClassifier) and not model._penalty().uses_labels
        return table.assign(
            certified_flips=model.certified_flips(queries) if certifiable else np.nan
        )


def _decide(
    model: Any, queries: np.ndarray, n_classes: int
) -> tuple[np.ndarray, np.ndarray | None]:
    """The winning classes, and a score for each query and class where the model has them."""
    if isinstance(model, ScoringClassifier):
        scores = model._scores(queries)
        return scores.argmax(axis=1), scores
    winners = np.ravel(model.predict(queries))
    if hasattr(model, "predict_proba"):
        return winners, model.predict_proba(queries)
    if not hasattr(model, "decision_function"):
        return winners, None
    scores = model.decision_function(queries)
    if scores.ndim == 1:
        scores = np.column_stack([np.zeros(len(scores)), scores])
    return winners, scores if scores.shape[1] == n_classes else None
