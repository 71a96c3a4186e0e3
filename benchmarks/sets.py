"""The data sets on which audits are measured. data/README.md says how each was prepared."""

import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist
from sklearn.datasets import make_blobs, make_classification
from sklearn.preprocessing import scale

from sgr_cli import flip_labels, load_dataset
from sgr_cli.common.rows import unit_rows
from sgr_cli.common.seeds import random_stream
from sgr_cli.features.text import tfidf_weights

SEED = 2027
Samples = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class LabelledSet:
    """Samples with given and true labels, numbered from 0. No method is given `truth`."""

    source: str
    labelling: str
    X: np.ndarray | pd.DataFrame
    given: np.ndarray
    truth: np.ndarray

    @property
    def name(self) -> str:
        return f"{self.source} {self.labelling}".strip()

    @property
    def is_table(self) -> bool:
        return isinstance(self.X, pd.DataFrame) and not self.is_text

    @property
    def is_text(self) -> bool:
        return isinstance(self.X, pd.DataFrame) and list(self.X) == ["text"]

    @property
    def wrong(self) -> np.ndarray:
        return self.given != self.truth

    @cached_property
    def matrix(self) -> Any:
        """The features for other tools: a standardised, one-hot table, or our TF-IDF of text."""
        if self.is_text:
            return tfidf_weights(self.X)
        if not isinstance(self.X, pd.DataFrame):
            return self.X
        numbers = self.X.select_dtypes("number")
        others = self.X.drop(columns=numbers.columns)
        parts = [scale(numbers.fillna(numbers.median()))] if numbers.shape[1] else []
        if others.shape[1]:
            parts.append(pd.get_dummies(others, columns=others.columns))
        return np.hstack(parts).astype(float)


def data_file(name: str) -> Path:
    path = Path(os.environ.get("SGR_DATA_DIR", "data"), name)
    if not path.exists():
        sys.exit(f"{path} is missing. data/README.md says how to prepare it.")
    return path


def real_sets() -> Iterator[LabelledSet]:
    """Yield the nine sets with real label noise, from people or from rules that they wrote."""

    def table(name: str) -> pd.DataFrame:
        return pd.read_csv(data_file(f"real-noise/{name}.csv"))

    def embedding(name: str) -> np.ndarray:
        return np.load(data_file(f"real-noise/{name}.npy")).astype(float)

    def labelled(
        source: str, X: np.ndarray | pd.DataFrame, labels: pd.DataFrame, columns: list[str]
    ) -> Iterator[LabelledSet]:
        classes, truth = np.unique(labels["truth"], return_inverse=True)
        for column in columns:
            given = np.searchsorted(classes, labels[column])
            yield LabelledSet(source, column if len(columns) > 1 else "", X, given, truth)

    crowd = ["majority", "single"]
    yield from labelled("cifar", embedding("cifar_dinov2"), table("cifar"), [*crowd, "worst"])
    news = pd.read_csv(data_file("samples10000valMed.csv")).rename(columns={"gt": "truth"})
    yield from labelled("agnews", embedding("agnews_minilm"), news, ["label"])
    yield from labelled("trec", embedding("trec_minilm"), table("trec"), ["rules"])
    for source in ("music", "income"):
        rows = table(source)
        yield from labelled(source, rows.drop(columns=[*crowd, "truth"]), rows, crowd)


def text_sets() -> Iterator[LabelledSet]:
    """Yield four sets of raw text with real noise. `real_sets` has embeddings of the last two."""
    files = {
        "stance": ("text/stance.csv", "label", "truth"),
        "yoruba": ("text/yoruba.csv", "label", "truth"),
        "agnews": ("samples10000valMed.csv", "label", "gt"),
        "trec": ("real-noise/trec.csv", "rules", "truth"),
    }
    for source, (name, *columns) in files.items():
        rows = pd.read_csv(data_file(name))
        codes = np.unique(rows[columns], return_inverse=True)[1].reshape(-1, 2)
        yield LabelledSet(source, "", rows[["text"]], *codes.T)


def eleven_sets() -> Iterator[LabelledSet]:
    """Yield every set with real label noise once."""
    yield from real_sets()
    yield from islice(text_sets(), 2)


def uci_tables() -> Iterator[LabelledSet]:
    """Yield 21 ordinary tables with their true labels."""
    for path in sorted(data_file("uci").glob("*.csv")):
        yield _table(path.stem, pd.read_csv(path))


def other_tables() -> Iterator[LabelledSet]:
    """Yield two more real tables and four synthetic ones, with their true labels."""
    for name in ("titanic", "penguins"):
        yield _table(name, pd.read_csv(data_file(f"tables/{name}.csv")))
    for seed, n_classes in enumerate([2, 3, 5, 8]):
        shares = np.geomspace(1, 0.25, n_classes)
        X, truth = make_classification(
            400 + 200 * seed,
            n_informative=8,
            n_classes=n_classes,
            weights=shares / shares.sum(),
            flip_y=0,
            class_sep=1.5,
            random_state=SEED + seed,
        )
        yield _table(f"made {n_classes}", pd.DataFrame(X).add_prefix("x").assign(label=truth))


def adult() -> LabelledSet:
    return _table("adult", pd.read_csv(data_file("tables/adult.csv")))


def separated_clusters(count: int) -> Iterator[LabelledSet]:
    """Yield small Gaussian clusters, 6 or more deviations apart, with 10% of labels flipped."""
    rng = random_stream(SEED, "separated")
    for draw, n_samples in zip(range(count), cycle([30, 30, 40, 60, 100, 200]), strict=False):
        shape = rng.integers(2, 6), rng.choice([2, 4, 8, 20, 50])
        while pdist(centres := rng.uniform(-10, 10, shape)).min() < 6:
            continue
        X, truth = make_blobs(n_samples, centers=centres, random_state=SEED + draw)
        yield _flipped("separated", X, truth, 0.1, draw)


def weak_outcomes(count: int) -> Iterator[LabelledSet]:
    """Yield noise-free tables of an outcome whose risk two of five columns merely raise."""
    rng = random_stream(SEED, "outcomes")
    for draw in range(count):
        X = rng.normal(size=(rng.integers(200, 1000), 5))
        odds = np.exp(
            rng.uniform(1, 2) * scale(np.exp(0.7 * X[:, 0]) + X[:, 1]) - rng.uniform(1, 3)
        )
        least_risk = rng.uniform(0, 0.1)
        label = rng.random(len(X)) < least_risk + (1 - least_risk) * odds / (1 + odds)
        yield _table(f"outcome {draw}", pd.DataFrame(X).add_prefix("x").assign(label=label))


def with_flips(data: LabelledSet, level: float, seed: int = 0) -> LabelledSet:
    """Flip each label, with the probability `level`, to a uniformly chosen other class."""
    rng, count, n_classes = np.random.default_rng(seed), len(data.truth), data.truth.max() + 1
    is_flipped = rng.random(count) < level
    others = (data.truth + rng.integers(1, n_classes, count)) % n_classes
    return replace(data, given=np.where(is_flipped, others, data.truth))


def flipped_faces(draw: int = 0) -> Iterator[LabelledSet]:
    """Yield faces as 32×32 pixels, centred and at unit norm, with 20% of labels flipped."""
    files = {"yale": "Yale_32x32.mat", "orl": "ORL.mat", "yaleb": "YaleB_32x32.mat"}
    for source, name in files.items():
        faces = load_dataset(data_file(name))
        rows = unit_rows(faces.data - faces.data.mean(axis=1, keepdims=True))
        yield _flipped(source, rows, faces.target, 0.2, draw)


def round_clusters(n_samples: int, n_features: int = 384, n_classes: int = 10) -> Samples:
    """Return isotropic Gaussian clusters, on which logistic regression is quickest."""
    rng, truth = random_stream(SEED, "round"), np.arange(n_samples) % n_classes
    centres = rng.normal(size=(n_classes, n_features)) * np.sqrt(4 * np.log(n_classes) / n_features)
    return rng.standard_normal((n_samples, n_features)) + 1.5 * centres[truth], truth


def _table(name: str, rows: pd.DataFrame) -> LabelledSet:
    truth = np.unique(rows["label"], return_inverse=True)[1]
    return LabelledSet(name, "", rows.drop(columns="label"), truth, truth)


def _flipped(
    source: str, X: np.ndarray | pd.DataFrame, labels: np.ndarray, level: float, draw: int
) -> LabelledSet:
    truth = np.unique(labels, return_inverse=True)[1]
    given = flip_labels(truth, level, random_state=random_stream(SEED, source, draw))
    return LabelledSet(source, "", X, given, truth)
