"""How well the audit finds samples of no class, beside cleanlab, and its false alarms.

Writes a table of docs/audit-results.md. CLINC is embedded by a pretrained model, which needs the
extra `embed`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from cleanlab.outlier import OutOfDistribution
from pages import fill, markdown
from peer import out_of_fold_proba
from sets import SEED, LabelledSet, data_file, flipped_faces, real_sets
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, pairwise_distances_argmin

from sgr_cli import audit_labels, flip_labels
from sgr_cli.common.rows import unit_rows
from sgr_cli.common.seeds import random_stream
from sgr_cli.features.embedding import TEXT_ENCODER, Embedding

MOST_VECTORS, MOST_ROWS = 3_000, 1_000
Samples = np.ndarray | pd.DataFrame


@dataclass(frozen=True)
class Contaminated:
    """A set with outliers in it, whose labels were drawn at random."""

    X: Samples
    labels: np.ndarray
    is_outlier: np.ndarray


def mixed(X: np.ndarray, labels: np.ndarray, pool: np.ndarray, count: int) -> Contaminated:
    rng = random_stream(SEED, "mixed")
    kept = rng.permutation(len(X))[:MOST_VECTORS]
    labels = np.unique(labels[kept], return_inverse=True)[1]
    rows = np.vstack([X[kept], pool[rng.choice(len(pool), count, replace=False)]])
    given = np.concatenate([labels, rng.integers(labels.max() + 1, size=count)])
    return Contaminated(rows, given, np.arange(len(rows)) >= len(kept))


def scrambled(table: pd.DataFrame, factor: int) -> Contaminated:
    """2% more rows, each of whose cells comes from another row and is multiplied by `factor`."""
    table = table[:MOST_ROWS]
    rng, count = random_stream(SEED, "scrambled"), max(len(table) // 50, 6)
    junk = pd.DataFrame({key: rng.choice(cells, count) for key, cells in table.items()})
    junk[junk.columns.drop("label")] *= factor
    rows = pd.concat([table, junk], ignore_index=True)
    labels = np.unique(rows.pop("label"), return_inverse=True)[1]
    return Contaminated(rows, labels, np.arange(len(rows)) >= len(table))


@cache
def clinc() -> Contaminated:
    table = pd.read_csv(data_file("real-noise/clinc.csv"))
    vectors = Embedding(TEXT_ENCODER).transform(table["text"])
    labels = np.unique(table["label"], return_inverse=True)[1]
    return Contaminated(vectors, labels, table["truth"].eq("oos").to_numpy())


def tables() -> dict[str, pd.DataFrame]:
    found = {path.stem: pd.read_csv(path) for path in sorted(data_file("uci").glob("*.csv"))}
    for load in (datasets.load_wine, datasets.load_breast_cancer, datasets.load_iris):
        found[load.__name__] = load(as_frame=True).frame.rename(columns={"target": "label"})
    return found


def contaminated_sets() -> Iterator[tuple[str, Contaminated]]:
    """Each with its row of the table. No constant was chosen on the sets that are marked †."""
    real = {each.name: each for each in real_sets()}
    cifar, news, trec = real["cifar majority"], real["agnews"], real["trec"]
    photos = unit_rows(cifar.X)
    yield "CLINC", clinc()
    for name, kinds in {"CIFAR": [6, 7, 8], "CIFAR †": [0, 1, 2, 4, 9]}.items():
        for kind in kinds:
            rest = (cifar.truth != kind) & (cifar.given != kind)
            yield name, mixed(photos[rest], cifar.given[rest], photos[cifar.truth == kind], 40)
    for pair in ([3, 5], [0, 8]):
        kept = np.isin(cifar.truth, pair)
        yield "Broad classes", mixed(photos[kept], cifar.truth[kept], photos[~kept], 30)
    yield "Broad classes", mixed(news.X, news.given, trec.X, 60)
    yield "Broad classes", mixed(trec.X, trec.truth, news.X, 60)
    for name, factor in {"Scrambled rows": 1, "Tenfold rows": 10}.items():
        for table in tables().values():
            if table.drop(columns="label").select_dtypes(exclude="number").columns.empty:
                yield name, scrambled(table, factor)


def measure(data: Contaminated) -> dict[str, float]:
    """cleanlab gets the better of its two scores, by neighbours and by a model's probabilities."""
    X, labels, is_outlier = data.X, data.labels, data.is_outlier
    matrix = LabelledSet("", "", X, labels, labels).matrix
    model = LogisticRegression(C=10 / matrix.var(axis=0).sum(), max_iter=1000)
    proba = out_of_fold_proba(model, matrix, labels)
    peers = [
        OutOfDistribution().fit_score(features=matrix, verbose=False),
        OutOfDistribution().fit_score(pred_probs=proba, labels=labels, verbose=False),
    ]
    # A labeller who must choose a class for junk may choose the nearest one.
    centres = pd.DataFrame(matrix[~is_outlier]).groupby(labels[~is_outlier]).mean()
    nearest = centres.index[pairwise_distances_argmin(matrix, centres.to_numpy())]
    plausible = audit_labels(X, np.where(is_outlier, nearest, labels))
    return {
        "AP": average_precision_score(is_outlier, audit_labels(X, labels).outlier_scores),
        "Nearest label": average_precision_score(is_outlier, plausible.outlier_scores),
        "cleanlab": max(average_precision_score(is_outlier, -scores) for scores in peers),
    }


def outlier_table() -> str:
    results = []
    for name, data in contaminated_sets():
        results.append({"Junk": name, **measure(data)})
        print(results[-1], flush=True)
    rows = [["Junk", "AP", "Nearest label", "cleanlab", "Sets behind"]]
    for name, part in pd.DataFrame(results).groupby("Junk", sort=False):
        n_behind = np.sum(part["AP"].round(2) < part["cleanlab"].round(2))
        means = [f"{part[column].mean():.2f}" for column in rows[0][1:4]]
        rows.append([str(name), *means, f"{n_behind}/{len(part)}"])
    return markdown(rows)


def clean_sets() -> Iterator[tuple[str, Samples, np.ndarray]]:
    """The name, samples and right labels of each set without outliers."""
    for name, table in tables().items():
        yield name, table.drop(columns="label"), table["label"].to_numpy()
    for each in {each.source: each for each in [*real_sets(), *flipped_faces()]}.values():
        yield each.source, each.X, each.truth
    in_scope = ~clinc().is_outlier
    yield "clinc", clinc().X[in_scope], clinc().labels[in_scope]


def false_alarms() -> str:
    shares = []
    for name, X, truth in clean_sets():
        labels = flip_labels(truth, 0.1, random_state=random_stream(SEED, name))
        shares.append(audit_labels(X, labels).outliers.mean())
        print(name, f"{shares[-1]:.2%}", flush=True)
    return (
        f"In {len(shares)} sets without junk and with 10% flipped labels, {np.mean(shares):.1%} "
        f"of the samples are called outliers, and {max(shares):.1%} at worst."
    )


if __name__ == "__main__":
    fill("audit-results.md", "outliers", f"{outlier_table()}\n\n{false_alarms()}")
