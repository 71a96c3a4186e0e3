"""The small study of the fixtures `study` and `finished`, and estimators for it."""

import json
import textwrap
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from sklearn.preprocessing import normalize

from sgr_cli import flip_labels
from sgr_cli.common.seeds import random_stream
from sgr_cli.study.config.loading import load_config
from sgr_cli.study.plan import plan_study

RUN = Path("results/small")
KNN = "methods.knn={type: sklearn.neighbors.KNeighborsClassifier, n_neighbors: [1, 3, 5]}"


def sets(*changes):
    return [f"--set={change}" for change in changes]


def write(name, code):
    """A file of the user's own."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(textwrap.dedent(code), "utf-8")


def table(name, folder=RUN):
    return pd.read_csv(Path(folder, f"{name}.csv"))


def text(name, folder=RUN):
    return Path(folder, name).read_text("utf-8")


def manifest(folder=RUN):
    return json.loads(text("manifest.json", folder))


def csv_bytes(folder=RUN):
    return {path.name: path.read_bytes() for path in Path(folder).glob("*.csv")}


def plain_bytes(sgr, study, *options):
    """Of a run that reuses nothing, in one process."""
    sgr("run", study, *options, "--jobs", 1, "--out", "plain", "--fresh")
    return csv_bytes("plain")


def noisy_split(study, number, level):
    """Training rows, noisy labels, test rows and true labels, through the public functions."""
    split = plan_study(load_config(study), Path()).splits[number]
    with np.load("digits.npz") as data:
        rows, labels = data["X"].reshape(48, -1), data["y"]
    rows = normalize(rows - rows.mean(axis=1, keepdims=True))
    stream = random_stream(0, "noise", number, float(level))
    noisy = flip_labels(labels[split.train], level, random_state=stream)
    return rows[split.train], noisy, rows[split.test], labels[split.test]


def shown_to_the_spy(sgr, *arguments):
    Spy.seen.clear()
    sgr("run", *arguments, "--jobs", 1, "--fresh")
    return list(Spy.seen)


class Spy(KNeighborsClassifier):
    """Keeps all that it is shown."""

    seen: ClassVar[list] = []

    def fit(self, X, y):
        self.seen.append(("fit", X.tolist(), y.tolist()))
        return super().fit(X, y)

    def predict(self, X):
        self.seen.append(("predict", X.tolist()))
        return super().predict(X)


class FailsOnRequest(ClassifierMixin, BaseEstimator):
    def __init__(self, fail=False):
        self.fail = fail

    def fit(self, X, y):
        if self.fail:
            raise RuntimeError("<b>as asked")
        return self

    def predict(self, X):
        return np.zeros(len(X), int)


class Detector(BaseEstimator):
    """Scores a label by the share of its neighbours that disagree, and predicts nothing."""

    def __init__(self, k=3):
        self.k = k

    def fit(self, X, y):
        neighbours = NearestNeighbors(n_neighbors=self.k).fit(X).kneighbors()[1]
        self.label_scores_ = (y[neighbours] != y[:, None]).mean(axis=1)
        return self


class Doubter(KNeighborsClassifier):
    """A classifier with the scores of `Detector`."""

    def fit(self, X, y):
        self.label_scores_ = Detector(self.n_neighbors).fit(X, y).label_scores_
        return super().fit(X, y)
