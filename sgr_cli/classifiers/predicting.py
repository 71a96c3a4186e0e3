"""Labelling new samples with one method, trained on a whole data set."""

import logging
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from sgr_cli.classifiers.coding_base import CodingClassifier
from sgr_cli.classifiers.estimators import class_scores
from sgr_cli.classifiers.registry import method_type
from sgr_cli.common import limits
from sgr_cli.common.errors import InputError, first_line
from sgr_cli.solvers.compiling import announce_compiling

log = logging.getLogger(__name__)


def predict(
    method: str,
    params: dict[str, Any],
    train: np.ndarray,
    labels: np.ndarray,
    classes: np.ndarray,
    queries: np.ndarray,
) -> pd.DataFrame:
    """A row for each query. `labels` are the training samples' positions in `classes`."""
    model = _fitted(method, params, train, labels)
    if not getattr(model, "informative_", True):
        log.warning(
            "The training labels could not be checked against similar samples, so treat these "
            "predictions with care. `sgr audit` on the training data says why."
        )
    names = classes.astype(str)
    with threadpool_limits(1):
        try:
            winners, scores = class_scores(model, queries)
        except ValueError as error:
            raise InputError(f"{method} cannot label this data: {first_line(error)}") from error
        table = pd.DataFrame({"predicted": names[winners], "runner_up": None, "margin": np.nan})
        if scores is not None:
            scored = np.unique(labels)  # a class that only data.truth names has no score
            is_winner = scored == winners[:, None]
            rivals = np.where(is_winner, -np.inf, scores)
            table["runner_up"] = names[scored[rivals.argmax(axis=1)]]
            table["margin"] = scores[is_winner] - rivals.max(axis=1)
        certifiable = isinstance(model, CodingClassifier) and model.is_certifiable
        return table.assign(
            certified_flips=model.certified_flips(queries) if certifiable else np.nan
        )


def _fitted(method: str, params: dict[str, Any], train: np.ndarray, labels: np.ndarray) -> Any:
    try:
        kind = method_type(method)
        names = {"lam": "lambda"} if kind.is_coding else {}
        setting = {names.get(name, name): value for name, value in params.items()}
        kind.check(setting)
        model = kind.build(setting)
    except InputError as error:
        raise InputError(f"The method {method}: {error}") from error
    if not hasattr(model, "predict"):
        raise InputError(f"{method} only detects wrong labels. Name a classifier with --method.")
    if kind.is_coding:
        announce_compiling()
    n_samples, n_features = train.shape
    limits.check_memory("The method", kind.memory_for(n_samples, n_features, labels.max() + 1))
    with threadpool_limits(1):
        try:
            return model.fit(train, labels)
        except ValueError as error:
            raise InputError(f"{method} cannot fit this data: {first_line(error)}") from error
