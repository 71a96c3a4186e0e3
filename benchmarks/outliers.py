"""How well the audit finds samples of no class, beside cleanlab, and its false alarms.

Writes two tables of docs/audit-results.md. CLINC is embedded by a pretrained model, which needs
the extra `embed`. Name parts to run only those: python benchmarks/outliers.py junk clean
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from cleanlab.outlier import OutOfDistribution
from pages import chosen, fill, markdown
from sets import SEED, LabelledSet, data_file, flipped_faces, real_sets
from sklearn import datasets
from sklearn.metrics import average_precision_score, pairwise_distances_argmin

from sgr_cli import audit_labels, flip_labels, load_dataset
from sgr_cli.common.rows import unit_rows
from sgr_cli.common.seeds import random_stream
from sgr_cli.features.embedding import TEXT_ENCODER, Embedding

PAGE = "audit-results.md"
MOST_SAMPLES = 3_000


@dataclass(frozen=True)
class Spoilt:
    """A set with junk in it, whose labels were drawn at random. † marks a held-out set."""

    name: str
    X: np.ndarray | pd.DataFrame
    labels: np.ndarray
    is_junk: np.ndarray


def spoilt(name: str, X: np.ndarray, labels: np.ndarray, pool: np.ndarray, count: int) -> Spoilt:
    rng = random_stream(SEED, name)
    kept = rng.permutation(len(X))[:MOST_SAMPLES]
    labels = np.unique(np.asarray(labels)[kept], return_inverse=True)[1]
    rows = np.vstack([X[kept], pool[rng.choice(len(pool), count, replace=False)]])
    given = np.concatenate([labels, rng.integers(labels.max() + 1, size=count)])
    return Spoilt(name, rows, given, np.arange(len(rows)) >= len(kept))


def scrambled(name: str, table: pd.DataFrame, factor: int) -> Spoilt:
    """2% more rows, each of whose cells comes from another row and is multiplied by `factor`."""
    rng, count = random_stream(SEED, name), max(len(table) // 50, 6)
    junk = pd.DataFrame({key: rng.choice(cells, count) for key, cells in table.items()})
    junk[junk.columns.drop("label")] *= factor
    rows = pd.concat([table, junk], ignore_index=True)
    labels = np.unique(rows.pop("label"), return_inverse=True)[1]
    return Spoilt(name, rows, labels, np.arange(len(rows)) >= len(table))


@cache
def clinc() -> Spoilt:
    table = pd.read_csv(data_file("real-noise/clinc.csv"))
    vectors = Embedding(TEXT_ENCODER).transform(table["text"])
    labels = np.unique(table["label"], return_inverse=True)[1]
    return Spoilt("CLINC, queries out of scope", vectors, labels, table["truth"].eq("oos").values)


def faces(name: str) -> tuple[np.ndarray, np.ndarray]:
    read = load_dataset(data_file(name))
    return unit_rows(read.data - read.data.mean(axis=1, keepdims=True)), read.target


def own_tables() -> dict[str, pd.DataFrame]:
    """Tables that come with scikit-learn. No constant of the outlier score was chosen on them."""
    loaders = {"wine": datasets.load_wine, "breast cancer": datasets.load_breast_cancer}
    loaders["iris"] = datasets.load_iris
    frames = {name: load(as_frame=True).frame for name, load in loaders.items()}
    return {name: frame.rename(columns={"target": "label"}) for name, frame in frames.items()}


def junk_sets() -> Iterator[Spoilt]:
    real = {each.name: each for each in real_sets()}
    cifar, news, trec = real["cifar majority"], real["agnews"], real["trec"]
    photos = unit_rows(cifar.X)
    yield clinc()
    for name, kind in (("frogs", 6), ("ships", 8), ("horses", 7), ("birds †", 2), ("trucks †", 9)):
        rest = (cifar.truth != kind) & (cifar.given != kind)
        pool = photos[cifar.truth == kind]
        yield spoilt(f"CIFAR, {name}", photos[rest], cifar.given[rest], pool, 40)
    pairs = {"Cats and dogs, other photos": [3, 5], "Ships and planes, other photos †": [0, 8]}
    for name, pair in pairs.items():
        kept = np.isin(cifar.truth, pair)
        yield spoilt(name, photos[kept], cifar.truth[kept], photos[~kept], 30)
    yield spoilt("AG News, questions", news.X, news.given, trec.X, 60)
    yield spoilt("TREC, news", trec.X, trec.truth, news.X, 60)
    yield spoilt("Yale B, ORL's faces †", *faces("YaleB_32x32.mat"), faces("ORL.mat")[0], 40)
    tables = {name: pd.read_csv(data_file(f"uci/{name}.csv")) for name in ("vehicle", "biodeg")}
    tables |= {f"{name} †": table for name, table in own_tables().items()}
    for kind, factor in (("Scrambled rows", 1), ("Tenfold values", 10)):
        for name, table in tables.items():
            yield scrambled(f"{kind} in {name}", table, factor)


def junk() -> None:
    rows = [["Set, and its junk", "Classes", "AP", "AP, plausible labels", "cleanlab"]]
    rows[0] += ["Junk called", "Others called"]
    for each in junk_sets():
        is_junk, found = each.is_junk, audit_labels(each.X, each.labels)
        matrix = LabelledSet("", "", each.X, each.labels, each.labels).matrix
        peer = -OutOfDistribution().fit_score(features=matrix, verbose=False)
        # A labeller who must choose a class for junk may choose the nearest one.
        centres = pd.DataFrame(matrix[~is_junk]).groupby(each.labels[~is_junk]).mean()
        nearest = centres.index[pairwise_distances_argmin(matrix, centres.to_numpy())]
        plausible = audit_labels(each.X, np.where(is_junk, nearest, each.labels))
        scores = found.outlier_scores, plausible.outlier_scores, peer
        rows.append(
            [
                each.name,
                str(len(found.classes)),
                *(f"{average_precision_score(is_junk, x):.2f}" for x in scores),
                f"{found.outliers[is_junk].mean():.0%}",
                f"{found.outliers[~is_junk].mean():.1%}",
            ]
        )
        print(*rows[-1], sep=" | ", flush=True)
    fill(PAGE, "outliers", markdown(rows))


def clean_sets() -> Iterator[tuple[str, str, np.ndarray | pd.DataFrame, np.ndarray]]:
    """The kind, name, samples and right labels of each set without junk."""
    for path in sorted(data_file("uci").glob("*.csv")):
        table = pd.read_csv(path)
        yield "UCI tables", path.stem, table.drop(columns="label"), table["label"].to_numpy()
    for name, table in own_tables().items():
        yield "Other tables †", name, table.drop(columns="label"), table["label"].to_numpy()
    for each in {each.source: each for each in real_sets()}.values():
        if each.is_table:
            yield "Other tables †", each.source, each.X, each.truth
        else:
            yield "Embeddings", each.source, unit_rows(each.X), each.truth
    in_scope = ~clinc().is_junk
    yield "Embeddings", "clinc", clinc().X[in_scope], clinc().labels[in_scope]
    for each in flipped_faces():
        yield "Faces", each.source, each.X, each.truth


def clean() -> None:
    shares = []
    for kind, name, X, truth in clean_sets():
        for labels in (truth, flip_labels(truth, 0.15, random_state=random_stream(SEED, name))):
            shares.append((kind, name, audit_labels(X, labels).outliers.mean()))
            print(*shares[-1], flush=True)
    rows = [["Sets without junk", "Count", "Called outliers, mean", "Worst"]]
    for kind, part in pd.DataFrame(shares, columns=["kind", "name", "share"]).groupby("kind"):
        share = part["share"]
        rows.append(
            [kind, str(part["name"].nunique()), f"{share.mean():.2%}", f"{share.max():.2%}"]
        )
    fill(PAGE, "false outliers", markdown(rows))


if __name__ == "__main__":
    for part in chosen({"junk": junk, "clean": clean}):
        part()
