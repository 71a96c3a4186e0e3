"""The small study of the fixtures `study` and `finished`, and overrides and estimators for it."""

import json
import shutil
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
ROWS = np.arange(200)  # of the fixture `patients`, for which the next two overrides are
FIXED_SPLIT = "data={source: patients.csv, split: part, drop: patient}", "splits={count: 3}"
GROUPED = "data={source: patients.csv, group: patient, drop: part}"
DETECTOR_GRID = "{type: support.studies.Detector, k: [1, 5]}"
ONE_SVM = "methods={svm: {C: 1}}"
SMALLER = "--set=methods={src: {}, sgrc: {}}", "--set=splits.count=2"


def sets(*changes):
    return [f"--set={change}" for change in changes]


def write(name, code):
    """Write a module of the user's."""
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


def fresh_csv_bytes(sgr, study, *options):
    """Return the CSV files of a run in one process that reuses nothing."""
    sgr("run", study, *options, "--jobs", 1, "--out", "plain", "--fresh")
    return csv_bytes("plain")


def noisy_split(study, number, level):
    """Return X_train, the noisy y_train, X_test and y_test, as the public functions make them."""
    split = plan_study(load_config(study), Path()).splits[number]
    with np.load("digits.npz") as data:
        rows, labels = data["X"].reshape(48, -1), data["y"]
    rows = normalize(rows - rows.mean(axis=1, keepdims=True))
    stream = random_stream(0, "noise", number, float(level))
    noisy = flip_labels(labels[split.train], level, random_state=stream)
    return rows[split.train], noisy, rows[split.test], labels[split.test]


def record_spy_calls(sgr, *arguments):
    """Run a study afresh, and return the calls that `Spy` got."""
    Spy.seen.clear()
    sgr("run", *arguments, "--jobs", 1, "--fresh")
    return list(Spy.seen)


def file_bytes(folder=RUN):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


def spy_fits(sgr, patients, *changes):
    """Return for each fit of `Spy` its rows of `patients`, their labels, and the predicted rows."""
    calls = record_spy_calls(sgr, "patients.yaml", *sets(*changes))
    by_row = patients.set_index(patients["row"].round(6))
    rows = [by_row.loc[np.round(call[1], 6)[:, 0]] for call in calls]
    return list(zip(rows[::2], [np.array(call[2]) for call in calls[::2]], rows[1::2], strict=True))


def keep_only(*names):
    """Delete everything else in the run's folder."""
    for path in RUN.iterdir():
        if path.name not in names:
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def noise_counts(split, level):
    """Return the counts in noise.csv by their class and label."""
    rows = table("noise").query("split == @split and noise == @level")
    return {(row[2], row[3]): row[4] for row in rows.itertuples(index=False)}


class Spy(KNeighborsClassifier):
    """Records the arguments of each call."""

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


class ScoringKNN(KNeighborsClassifier):
    """A classifier with the scores of `Detector`."""

    def fit(self, X, y):
        self.label_scores_ = Detector(self.n_neighbors).fit(X, y).label_scores_
        return super().fit(X, y)
