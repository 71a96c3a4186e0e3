"""The page of `sgr explain`, which shows the test errors of one trial and what led to them."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import euclidean_distances

from sgr_cli.classifiers.coding import CodingClassifier
from sgr_cli.classifiers.estimators import predict_with_scores
from sgr_cli.classifiers.repaired_classifier import RepairedClassifier
from sgr_cli.common.errors import pluralize
from sgr_cli.report import display
from sgr_cli.report.descriptions import describe_study
from sgr_cli.report.html import render
from sgr_cli.report.result_table import Rows
from sgr_cli.report.samples import SamplePreview, preview_sample, thumbnail
from sgr_cli.study.results.replay import Replay

_MAX_ERRORS_EXPLAINED = 300  # the rest are only listed
_N_NEIGHBOURS = 5
_N_CLASSES = 5


@dataclass(frozen=True)
class _Explanations:
    """The training samples and class scores behind some predictions, with a row for each."""

    neighbours: np.ndarray  # positions in the training set, the most relevant first
    neighbour_values: np.ndarray
    neighbour_measure: str  # what those values are: "weight" or "distance"
    class_values: np.ndarray | None  # in the order of the model's classes
    class_measure: str  # "residual", "probability" or "score"


def describe_errors(trial: Replay) -> str:
    """Say how many test errors the method makes, and how many of its training labels are wrong."""
    name = display.method_names(trial.run)[trial.method]
    errors = pluralize(int(np.sum(trial.predicted != trial.y_test)), "error")
    return (
        f"{name} makes {errors} on the {len(trial.y_test):,} test samples of split "
        f"{trial.split_number}, where {(trial.y_train != trial.y_train_true).sum():,} of "
        f"{len(trial.y_train):,} training labels are wrong."
    )


def confusion_rows(trial: Replay) -> Rows:
    """Tabulate the errors by true and predicted class, the most frequent first."""
    classes, errors = trial.study.data.classes, _find_errors(trial)
    counts = Counter(zip(trial.y_test[errors], trial.predicted[errors], strict=True))
    sizes = np.bincount(trial.y_test)
    rows = [
        [str(classes[true]), str(classes[predicted]), f"{count:,} of {sizes[true]:,}"]
        for (true, predicted), count in counts.items()
    ]
    return [["True class", "Predicted", "Test samples"], *rows]


def explain_page(trial: Replay) -> str:
    """Render the page, with a section for each of the first errors and a table of the others."""
    data, errors = trial.study.data, _find_errors(trial)
    # The confusions take turns, so that a rare one is explained too.
    pairs = pd.DataFrame({"true": trial.y_test[errors], "predicted": trial.predicted[errors]})
    turns = pairs.groupby(["true", "predicted"]).cumcount()
    is_explained = turns.rank(method="first").to_numpy() <= _MAX_ERRORS_EXPLAINED

    explanations = _explain(trial, errors[is_explained]) if len(errors) else None
    others = [["Sample", "True class", "Predicted"]]
    for position in errors[~is_explained]:
        true, predicted = data.classes[[trial.y_test[position], trial.predicted[position]]]
        others.append([data.dataset.names[trial.split.test[position]], true, predicted])
    return render(
        "explain.html",
        name=trial.run.manifest.name,
        method=display.method_names(trial.run)[trial.method],
        headline=describe_errors(trial),
        description=describe_study(trial.run),
        setting=display.format_setting(trial.record),
        confusions=confusion_rows(trial),
        explanations=explanations,
        errors=_error_sections(trial, errors[is_explained], explanations) if explanations else [],
        others=others,
    )


def _find_errors(trial: Replay) -> np.ndarray:
    """Return the positions of the errors in the test set, the most frequent confusions first."""
    errors = np.flatnonzero(trial.predicted != trial.y_test)
    pairs = list(zip(trial.y_test[errors], trial.predicted[errors], strict=True))
    counts = Counter(pairs)
    return errors[sorted(range(len(errors)), key=lambda i: (-counts[pairs[i]], pairs[i]))]


def _explain(trial: Replay, positions: np.ndarray) -> _Explanations:
    """Find the largest weights in the codes of some test samples, or else the nearest samples."""
    model, X = trial.model, trial.X_test[positions]
    estimator, trained_on = model, np.arange(len(trial.X_train))
    if isinstance(model, RepairedClassifier):
        estimator, trained_on = model.estimator_, trained_on[model.train_on_]
    _, scores = predict_with_scores(model, X)
    if isinstance(estimator, CodingClassifier) and scores is not None:
        codes = estimator.encode(X)
        top = np.argsort(-np.abs(codes), axis=1, kind="stable")[:, :_N_NEIGHBOURS]
        weights = np.take_along_axis(codes, top, 1)
        return _Explanations(trained_on[top], weights, "weight", -scores, "residual")
    distances = euclidean_distances(X, trial.X_train)
    top = np.argsort(distances, axis=1, kind="stable")[:, :_N_NEIGHBOURS]
    measure = "probability" if hasattr(model, "predict_proba") else "score"
    return _Explanations(top, np.take_along_axis(distances, top, 1), "distance", scores, measure)


def _error_sections(
    trial: Replay, positions: np.ndarray, explanations: _Explanations
) -> list[dict[str, Any]]:
    """Collect what the template shows of each explained error."""
    data, labels = trial.study.data, trial.y_train
    if isinstance(trial.model, RepairedClassifier):
        labels = trial.model.suggested_labels_

    @cache  # a training sample can stand behind many errors, and its thumbnail is slow to make
    def describe_neighbour(position: int) -> dict[str, Any]:
        label, given, true = labels[position], trial.y_train[position], trial.y_train_true[position]
        return {
            "sample": preview_sample(data.dataset, trial.split.train[position]),
            "label": data.classes[label],
            "repaired_from": None if label == given else data.classes[given],
            "true_class": None if label == true else data.classes[true],
        }

    sections = []
    for row, position in enumerate(positions):
        pairs = zip(explanations.neighbours[row], explanations.neighbour_values[row], strict=True)
        sections.append(
            {
                "sample": _show_test_sample(trial, position),
                "true_class": data.classes[trial.y_test[position]],
                "predicted": data.classes[trial.predicted[position]],
                "neighbours": [
                    {**describe_neighbour(neighbour), "value": value}
                    for neighbour, value in pairs
                    if value or explanations.neighbour_measure == "distance"  # no zero weights
                ],
                "classes": _class_bars(trial, position, explanations, row),
            }
        )
    return sections


def _show_test_sample(trial: Replay, position: int) -> SamplePreview:
    """Show a test sample as the method saw it, with any corruption."""
    row = trial.split.test[position]
    sample, picture = preview_sample(trial.study.data.dataset, row), trial.query_picture(row)
    return replace(sample, picture=thumbnail(picture)) if picture else sample


def _class_bars(
    trial: Replay, position: int, explanations: _Explanations, row: int
) -> list[dict[str, Any]]:
    """Return a bar for each of a test sample's best classes, and for the true one at any rank."""
    if explanations.class_values is None:
        return []
    values = explanations.class_values[row]
    lower_is_better = explanations.class_measure == "residual"
    order = np.argsort(values if lower_is_better else -values, kind="stable")
    finite = values[np.isfinite(values)]
    low, high = finite.min(initial=0), finite.max(initial=0)
    roles = {trial.predicted[position]: "predicted", trial.y_test[position]: "true"}
    ranked = zip(trial.model.classes_[order], values[order], strict=True)
    return [
        {
            "name": trial.study.data.classes[label],
            "rank": rank,
            "role": roles.get(label, ""),
            "value": value,
            "length": np.clip((value - low) / (high - low or 1), 0, 1),
        }
        for rank, (label, value) in enumerate(ranked, start=1)
        if rank <= _N_CLASSES or label in roles
    ]
