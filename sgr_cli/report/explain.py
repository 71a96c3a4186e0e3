"""The page of one method's test errors in one split."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import euclidean_distances

from sgr_cli.classifiers.coding import CodingClassifier
from sgr_cli.classifiers.estimators import predict_with_scores
from sgr_cli.classifiers.repaired_classifier import RepairedClassifier
from sgr_cli.common.errors import pluralize
from sgr_cli.report import words
from sgr_cli.report.conditions import description
from sgr_cli.report.html import render
from sgr_cli.report.samples import Sample, show, thumbnail
from sgr_cli.report.score_tables import Rows
from sgr_cli.study.results.reading import read_run
from sgr_cli.study.results.replay import Replay

_MOST_IN_FULL = 300
_N_SAMPLES = 5
_N_CLASSES = 5


@dataclass(frozen=True)
class Reasons:
    """What a model has to say of some queries, with a row for each."""

    samples: np.ndarray  # positions in the training set, the most telling first
    sample_values: np.ndarray
    sample_measure: str
    class_values: np.ndarray | None  # in the order of the model's classes
    class_measure: str


def method_label(folder: Path, name: str) -> str:
    """A method can be asked for by the name that tables show for it."""
    names = words.names_in(read_run(folder)) if (folder / "trials.csv").exists() else {}
    return {shown: label for label, shown in names.items()}.get(name, name)


def reasons(replay: Replay, positions: np.ndarray) -> Reasons:
    """The largest weights of the codes. A model without a code gets the nearest samples."""
    model, queries = replay.model, replay.X_test[positions]
    coder, rows = model, np.arange(len(replay.X_train))
    if isinstance(model, RepairedClassifier):
        coder, rows = model.estimator_, rows[model.train_on_]
    _, scores = predict_with_scores(model, queries)
    if isinstance(coder, CodingClassifier) and scores is not None:
        codes = coder.encode(queries)
        order = np.argsort(-np.abs(codes), axis=1, kind="stable")[:, :_N_SAMPLES]
        weights = np.take_along_axis(codes, order, 1)
        return Reasons(rows[order], weights, "weight", -scores, "residual")
    distances = euclidean_distances(queries, replay.X_train)
    order = np.argsort(distances, axis=1, kind="stable")[:, :_N_SAMPLES]
    measure = "probability" if hasattr(model, "predict_proba") else "score"
    return Reasons(order, np.take_along_axis(distances, order, 1), "distance", scores, measure)


def error_positions(replay: Replay) -> np.ndarray:
    """Among the test samples, with the commonest confusions first."""
    wrong = np.flatnonzero(replay.predicted != replay.y_test)
    pairs = list(zip(replay.y_test[wrong], replay.predicted[wrong], strict=True))
    counts = Counter(pairs)
    return wrong[sorted(range(len(wrong)), key=lambda i: (-counts[pairs[i]], pairs[i]))]


def _shown_in_full(replay: Replay, wrong: np.ndarray) -> np.ndarray:
    """Which of these errors get pictures: each confusion's first, then each one's second..."""
    pairs = pd.DataFrame({"truth": replay.y_test[wrong], "predicted": replay.predicted[wrong]})
    turns = pairs.groupby(list(pairs)).cumcount()
    return turns.rank(method="first").to_numpy() <= _MOST_IN_FULL


def headline(replay: Replay) -> str:
    name = words.names_in(replay.run)[replay.method]
    errors = pluralize(len(error_positions(replay)), "error")
    return (
        f"{name} makes {errors} on the {len(replay.y_test):,} test samples of split "
        f"{replay.split_number}, where {(replay.y_train != replay.y_train_true).sum():,} of "
        f"{len(replay.y_train):,} training labels are wrong."
    )


def confusions(replay: Replay) -> Rows:
    classes, wrong = replay.study.data.classes, error_positions(replay)
    counts = Counter(zip(replay.y_test[wrong], replay.predicted[wrong], strict=True))
    sizes = np.bincount(replay.y_test)
    rows = [
        [str(classes[true]), str(classes[taken]), f"{count:,} of {sizes[true]:,}"]
        for (true, taken), count in counts.items()
    ]
    return [["True class", "Taken for", "Test samples"], *rows]


def explain_page(replay: Replay) -> str:
    data, wrong = replay.study.data, error_positions(replay)
    is_shown = _shown_in_full(replay, wrong)
    in_full, rest = wrong[is_shown], wrong[~is_shown]
    trained = replay.y_train
    if isinstance(replay.model, RepairedClassifier):
        trained = replay.model.suggested_labels_
    found = reasons(replay, in_full) if len(wrong) else None

    @cache
    def training_sample(position: int) -> dict[str, Any]:
        given, label, clean = (
            replay.y_train[position],
            trained[position],
            replay.y_train_true[position],
        )
        return {
            "sample": show(data.dataset, replay.split.train[position]),
            "label": data.classes[label],
            "given": None if given == label else data.classes[given],
            "truly": None if label == clean else data.classes[clean],
        }

    def error(index: int, position: int, found: Reasons) -> dict[str, Any]:
        pairs = zip(found.samples[index], found.sample_values[index], strict=True)
        return {
            "query": _query(replay, position),
            "truth": data.classes[replay.y_test[position]],
            "predicted": data.classes[replay.predicted[position]],
            "samples": [
                {**training_sample(sample), "value": value}
                for sample, value in pairs
                if value or found.sample_measure == "distance"
            ],
            "classes": _class_bars(replay, position, found, index),
        }

    others = [
        [
            data.dataset.names[replay.split.test[p]],
            *data.classes[[replay.y_test[p], replay.predicted[p]]],
        ]
        for p in rest
    ]
    return render(
        "explain.html",
        name=replay.run.manifest.name,
        method=words.names_in(replay.run)[replay.method],
        headline=headline(replay),
        description=description(replay.run),
        setting=words.setting(replay.record),
        confusions=confusions(replay),
        reasons=found,
        errors=[error(*each, found) for each in enumerate(in_full)] if found else [],
        others=[["Sample", "True class", "Taken for"], *others],
    )


def _query(replay: Replay, position: int) -> Sample:
    row = replay.split.test[position]
    sample, tested = show(replay.study.data.dataset, row), replay.query_picture(row)
    return replace(sample, picture=thumbnail(tested)) if tested else sample


def _class_bars(replay: Replay, position: int, found: Reasons, index: int) -> list[dict[str, Any]]:
    """The leading classes, and the true one wherever it ranks."""
    if found.class_values is None:
        return []
    values = found.class_values[index]
    ranking = np.argsort(values if found.class_measure == "residual" else -values, kind="stable")
    finite = values[np.isfinite(values)]
    low, high = finite.min(initial=0), finite.max(initial=0)
    roles = {replay.predicted[position]: "predicted", replay.y_test[position]: "true"}
    return [
        {
            "name": replay.study.data.classes[label],
            "rank": rank,
            "role": roles.get(label, ""),
            "value": value,
            "length": np.clip((value - low) / (high - low or 1), 0, 1),
        }
        for rank, (label, value) in enumerate(
            zip(replay.model.classes_[ranking], values[ranking], strict=True), start=1
        )
        if rank <= _N_CLASSES or label in roles
    ]
