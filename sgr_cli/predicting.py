"""Labelling new samples with one method, trained on a whole data set."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from sgr_cli.classifiers.coding import CodingClassifier
from sgr_cli.classifiers.estimators import class_scores
from sgr_cli.classifiers.registry import method_type
from sgr_cli.common import limits
from sgr_cli.common.errors import InputError, first_line
from sgr_cli.inputs import LabelledData
from sgr_cli.solvers.compiling import announce_compiling

log = logging.getLogger(__name__)


def fit_on_all(
    method: str, params: dict[str, Any], data: LabelledData, queries: np.ndarray
) -> tuple[Any, np.ndarray]:
    """The fitted model, and the queries with the same features as its training set."""
    try:
        kind = method_type(method)
        names = {"lam": "lambda"} if kind.is_coding else {}
        setting = {names.get(name, name): value for name, value in params.items()}
        kind.check(setting)
    except InputError as error:
        raise InputError(f"The method {method}: {error}") from error
    if kind.is_coding:
        announce_compiling()
    with threadpool_limits(1):
        train, queries = data.features.adapt(data.rows, queries)
        n_samples, n_features = train.shape
        limits.check_memory("The method", kind.memory_for(n_samples, n_features, len(data.classes)))
        try:
            return kind.build(setting).fit(train, data.labels), queries
        except ValueError as error:
            raise InputError(f"{method} cannot fit this data: {first_line(error)}") from error


def predict(
    method: str, params: dict[str, Any], data: LabelledData, rows: np.ndarray, names: Sequence[str]
) -> pd.DataFrame:
    model, queries = fit_on_all(method, params, data, rows)
    if not getattr(model, "informative_", True):
        log.warning(
            "The training labels could not be checked against similar samples, so treat these "
            "predictions with care. `sgr audit` on the training data says why."
        )
    labels = data.classes.astype(str)
    table = pd.DataFrame({"sample": list(names)})
    with threadpool_limits(1):
        try:
            winners, scores = class_scores(model, queries)
        except ValueError as error:
            raise InputError(f"{method} cannot label this data: {first_line(error)}") from error
        table = table.assign(predicted=labels[winners], runner_up=None, margin=np.nan)
        if scores is not None:
            scored = np.unique(data.labels)  # a class that only data.truth names has no score
            is_winner = scored == winners[:, None]
            rivals = np.where(is_winner, -np.inf, scores)
            table["runner_up"] = labels[scored[rivals.argmax(axis=1)]]
            table["margin"] = scores[is_winner] - rivals.max(axis=1)
        certifiable = isinstance(model, CodingClassifier) and model.is_certifiable
        return table.assign(
            certified_flips=model.certified_flips(queries) if certifiable else np.nan
        )
