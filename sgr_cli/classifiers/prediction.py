"""Labelling new samples with one method, trained on a whole data set."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import threadpool_limits

from sgr_cli.audit.alignment import encode_with_classes
from sgr_cli.audit.feedback import Verdict
from sgr_cli.classifiers import estimators
from sgr_cli.classifiers.coding import CodingClassifier
from sgr_cli.classifiers.out_of_distribution import familiarity_of
from sgr_cli.classifiers.registry import method_type
from sgr_cli.classifiers.trial_fitting import encode_class_weights
from sgr_cli.common import limits
from sgr_cli.common.errors import InputError, first_line
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.features.featurize import FeaturizedData, align_features
from sgr_cli.solvers.compiling import announce_compiling

# Queries are coded together, so the chunks between two signs of progress must stay large.
_LEAST_CHUNK, _MOST_CHUNKS = 1024, 20
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PredictionProblem:
    """What to train on and what to label, as matrices. Labels are positions in `classes`."""

    train: np.ndarray
    labels: np.ndarray  # as they were given
    verified: dict[int, int]  # the true classes that a person found, by row
    classes: np.ndarray
    groups: np.ndarray | None
    is_table: bool
    queries: np.ndarray
    familiarity: np.ndarray  # of each query


def training_part(dataset: Dataset, verdicts: Sequence[Verdict]) -> tuple[Dataset, dict[int, Any]]:
    """The samples to train on, and the labels that a person gave them, by their new rows."""
    verified = {each.row: each.label for each in verdicts if each.label is not None}
    is_used = dataset.labelled
    is_used[list(verified)] = True
    is_used[[each.row for each in verdicts if each.drop]] = False
    if dataset.splits is not None:
        is_used &= dataset.splits == "train"
        if not is_used.any():
            raise InputError(f"No labelled sample of {dataset.source} is in the split train.")
        log.info(
            "Training on the split train alone: %d of %d samples.", is_used.sum(), len(is_used)
        )
    rows = np.flatnonzero(is_used)
    kept = {new: verified[old] for new, old in enumerate(rows.tolist()) if old in verified}
    return dataset if is_used.all() else dataset.subset(rows), kept


def problem_of(
    data: FeaturizedData, verified: dict[int, Any], queries: Dataset
) -> PredictionProblem:
    data, rows = align_features(data, queries)
    classes, truths = encode_with_classes(list(verified.values()), data.classes)
    labels = data.labels.copy()
    checked = np.array(list(verified), int)
    labels[checked] = np.where(labels[checked] < 0, truths, labels[checked])
    with threadpool_limits(1):
        train, asked = data.features.fit_transform_split(data.rows, rows)
        familiarity = familiarity_of(queries, asked, data, train)
    return PredictionProblem(
        train=train,
        labels=labels,
        verified=dict(zip(verified, truths.tolist(), strict=True)),
        classes=classes,
        groups=data.dataset.groups,
        is_table=data.dataset.is_tabular,
        queries=asked,
        familiarity=familiarity,
    )


def predictions(
    method: str, params: dict[str, Any], problem: PredictionProblem
) -> Iterator[pd.DataFrame]:
    """A row for each query, a chunk at a time."""
    model, names = _fitted(method, params, problem)
    done = 0
    try:
        with threadpool_limits(1):
            for winners, scores, flips in _scored(model, problem.queries):
                rows = slice(done, done + len(winners))
                done = rows.stop
                table = pd.DataFrame({"predicted": names[winners], "runner_up": None})
                table = table.assign(margin=np.nan, certified_flips=flips, confidence=np.nan)
                if scores is not None:
                    table = table.assign(**_sureness(model, names, winners, scores, problem, rows))
                yield table
    except ValueError as error:
        raise InputError(f"{method} cannot label this data: {first_line(error)}") from error


def _fitted(
    method: str, params: dict[str, Any], problem: PredictionProblem
) -> tuple[Any, np.ndarray]:
    """The trained model, and the names of its classes.

    A method that can learn from verdicts gets them, and any other gets the corrected labels.
    """
    try:
        kind = method_type(method)
        renamed = {"lam": "lambda"} if kind.is_coding else {}
        setting = {renamed.get(name, name): value for name, value in params.items()}
        kind.check(setting)
        model = kind.build(setting)
    except InputError as error:
        raise InputError(f"The method {method}: {error}") from error
    if not hasattr(model, "predict"):
        raise InputError(f"{method} only detects wrong labels. Name a classifier with --method.")
    if kind.is_coding:
        announce_compiling()
    n_samples, n_features = problem.train.shape
    limits.check_memory(
        "The method", kind.estimate_memory(n_samples, n_features, len(problem.classes))
    )
    labels, truths = problem.labels.copy(), list(problem.verified.values())
    if not has_fit_parameter(model, "reviewed"):
        labels[list(problem.verified)] = truths
    present = np.unique([*labels, *truths])  # some estimators need classes that count from 0
    names = problem.classes[present].astype(str)
    model = encode_class_weights(model, names.tolist(), range(len(names)))
    reviewed = dict(zip(problem.verified, present.searchsorted(truths).tolist(), strict=True))
    known: dict[str, Any] = {
        "groups": problem.groups,
        "reviewed": reviewed,
        "is_table": problem.is_table,
    }
    with threadpool_limits(1):
        try:
            model = estimators.fit_clone(
                model, problem.train, present.searchsorted(labels), **known
            )
        except ValueError as error:
            raise InputError(f"{method} cannot fit this data: {first_line(error)}") from error
    if not getattr(model, "informative_", True):
        log.warning(
            "The training labels could not be checked against similar samples, so treat these "
            "predictions with care. `sgr audit` on the training data says why."
        )
    return model, names


def _scored(model: Any, queries: np.ndarray) -> Iterator[tuple[np.ndarray, Any, Any]]:
    """For each chunk: the best classes, and the scores and certified flips if there are any."""
    if isinstance(model, CodingClassifier):
        for scores, flips in model.scores_and_flips(queries):
            yield model.classes_[scores.argmax(axis=1)], scores, flips
        return
    size = max(_LEAST_CHUNK, -(-len(queries) // _MOST_CHUNKS))
    for start in range(0, len(queries), size):
        yield *estimators.predict_with_scores(model, queries[start : start + size]), None


def _sureness(
    model: Any,
    names: np.ndarray,
    winners: np.ndarray,
    scores: np.ndarray,
    problem: PredictionProblem,
    rows: slice,
) -> dict[str, np.ndarray]:
    """The runner-up, the margin and, from a model that gives probabilities, the confidence."""
    scored = getattr(model, "classes_", np.arange(len(names)))
    is_winner = scored == winners[:, None]
    rivals = np.where(is_winner, -np.inf, scores)
    margin = scores[is_winner] - rivals.max(axis=1)
    columns = {"runner_up": names[scored[rivals.argmax(axis=1)]], "margin": margin}
    if not hasattr(model, "predict_proba"):
        return columns
    # The stranger a query is, the nearer its probabilities move to even ones.
    probability = model.predict_proba(problem.queries[rows])[is_winner]
    familiarity = problem.familiarity[rows]
    confidence = familiarity * probability + (1 - familiarity) / len(scored)
    return columns | {"margin": familiarity * margin, "confidence": confidence}
