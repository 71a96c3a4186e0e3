"""The data sets on which audits are measured. data/README.md says how each was prepared."""

import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.preprocessing import scale

from sgr_cli import flip_labels, load_dataset
from sgr_cli.common.rows import unit_rows
from sgr_cli.common.seeds import random_stream

SEED = 2027
Samples = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class LabelledSet:
    """Labels are numbered from 0. `truth` is for scoring, and no method is given it."""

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
        return isinstance(self.X, pd.DataFrame)

    @property
    def wrong(self) -> np.ndarray:
        return self.given != self.truth

    @cached_property
    def matrix(self) -> np.ndarray:
        """For peers: a table is standardised, with medians in its blanks, and one-hot encoded."""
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
    """The nine sets whose labels people, or rules that people wrote, really got wrong."""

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


def uci_tables() -> Iterator[LabelledSet]:
    """21 ordinary tables with their right labels."""
    for path in sorted(data_file("uci").glob("*.csv")):
        yield _table(path.stem, pd.read_csv(path))


def other_tables() -> Iterator[LabelledSet]:
    """Tables with their right labels, on which no constant of the detector was chosen."""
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


def with_flips(data: LabelledSet, level: float, seed: int = 0) -> LabelledSet:
    """Each label goes, with the chance `level`, to any other class alike."""
    rng, count, n_classes = np.random.default_rng(seed), len(data.truth), data.truth.max() + 1
    is_flipped = rng.random(count) < level
    others = (data.truth + rng.integers(1, n_classes, count)) % n_classes
    return replace(data, given=np.where(is_flipped, others, data.truth))


def flipped_faces(draw: int = 0) -> Iterator[LabelledSet]:
    """Faces as 32×32 pixels, centred and at unit norm, with 20% of their labels flipped."""
    files = {"yale": "Yale_32x32.mat", "orl": "ORL.mat", "yaleb": "YaleB_32x32.mat"}
    for source, name in files.items():
        faces = load_dataset(data_file(name))
        rows = unit_rows(faces.data - faces.data.mean(axis=1, keepdims=True))
        yield _flipped(source, rows, faces.target, 0.2, draw)


def round_clusters(n_samples: int, n_features: int = 384, n_classes: int = 10) -> Samples:
    """Gaussians with equal spread in all directions, on which logistic regression is quickest."""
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
