"""Does cleaning the labels give a better model? Test accuracy on right labels, beside cleanlab.

    python benchmarks/training.py [accuracy] [calibration] [speed] [--quick]

Set BENCH_CACHE to a folder to keep the baselines between runs.
"""

import argparse
import logging
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from cleanlab.classification import CleanLearning
from peer import cached
from sets import LabelledSet, data_file, other_tables, real_sets, uci_tables, with_flips
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.utils.class_weight import compute_sample_weight
from threadpoolctl import threadpool_limits

from sgr_cli import RepairedClassifier, audit_labels
from sgr_cli.audit.feedback import Verdict
from sgr_cli.classifiers.prediction import predict_in_chunks
from sgr_cli.common.rows import unit_rows
from sgr_cli.datasets import as_dataset
from sgr_cli.features.featurize import check_and_featurize

N_FOLDS, ENOUGH_TESTS, N_VERDICTS, N_TREES, N_TIMED = 3, 900, 100, 100, 5000
LEAST_SOFT_LABEL = 0.05  # each probability above it becomes a training row


@dataclass(frozen=True)
class Fold:
    X: Any
    given: np.ndarray
    truth: np.ndarray  # for the verdicts, and for the model that is trained on right labels
    X_test: Any
    y_test: np.ndarray


def folds(data: LabelledSet) -> Iterator[Fold]:
    """Yield folds that each test a third, until enough samples or all of them have been."""
    order = np.random.default_rng(0).permutation(len(data.truth))
    n_folds = min(int(np.ceil(ENOUGH_TESTS * N_FOLDS / len(order))), N_FOLDS)
    X = data.matrix
    for test in np.array_split(order, N_FOLDS)[:n_folds]:
        train = np.setdiff1d(order, test)
        yield Fold(X[train], data.given[train], data.truth[train], X[test], data.truth[test])


def models(data: LabelledSet) -> dict[str, Any]:
    """Return the two models. On embeddings, extra trees replace the far slower random forest."""
    forest = RandomForestClassifier if data.is_table else ExtraTreesClassifier
    return {
        "logistic": LogisticRegression(max_iter=1000),
        "forest": forest(N_TREES, random_state=0),
    }


@cached
def predictions(
    model: Any, X: np.ndarray, y: np.ndarray, queries: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    return clone(model).fit(X, y, sample_weight=weights).predict(queries)


@cached
def clean_learning(
    model: Any, X: np.ndarray, y: np.ndarray, queries: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return CleanLearning's predictions, and its ranking of the labels with the worst first."""
    classes, codes = np.unique(y, return_inverse=True)
    peer = CleanLearning(clone(model), seed=0, find_label_issues_kwargs={"n_jobs": 1})
    peer.fit(X, codes)
    return classes[peer.predict(queries)], np.argsort(peer.get_label_issues()["label_quality"])


def groups_of_sets() -> dict[str, list[LabelledSet]]:
    """Return the data sets by group. The rule was chosen without the groups called unseen."""
    real = [x if x.is_table else replace(x, X=unit_rows(x.matrix)) for x in real_sets()]
    groups: dict[str, list[LabelledSet]] = {}
    for name, noisy in {
        "real mistakes": real,
        "UCI, 20% flipped": [with_flips(table, 0.2) for table in uci_tables()],
        "unseen text, real mistakes": list(texts_as_terms()),
        "unseen tables, 20% flipped": [with_flips(table, 0.2) for table in other_tables()],
    }.items():
        right = {x.source: replace(x, labelling="", given=x.truth) for x in noisy}
        groups |= {name: noisy, f"{name}: right labels": list(right.values())}
    return groups


def texts_as_terms() -> Iterator[LabelledSet]:
    for name in ("stance", "yoruba"):
        rows = pd.read_csv(data_file(f"text/{name}.csv"))
        classes, truth = np.unique(rows["truth"], return_inverse=True)
        terms = TfidfVectorizer(sublinear_tf=True).fit_transform(rows["text"])
        yield LabelledSet(name, "", terms, np.searchsorted(classes, rows["label"]), truth)


def our_training_sets(fold: Fold, with_verdicts: bool) -> dict[str, tuple[Any, Any, Any]]:
    """Return the rows, labels and weights of each approach. "Repaired" is RepairedClassifier."""
    audit = audit_labels(fold.X, fold.given)
    found, every = audit.detection, np.arange(len(audit))
    rows, codes = np.nonzero(found.posterior > LEAST_SOFT_LABEL)
    sets = {
        "flags": (every, audit.suggested, None),
        "Repaired": (every[audit.train_on], audit.suggested[audit.train_on], None),
        "weights": (every, audit.suggested, found.probabilities[every, found.suggested]),
        "soft labels": (rows, audit.classes[codes], found.posterior[rows, codes]),
    }
    if with_verdicts:
        first = np.argsort(-audit.scores, kind="stable")[:N_VERDICTS].tolist()
        audit = audit.with_verdicts([Verdict(x, fold.given[x], fold.truth[x]) for x in first])
        sets["Repaired +100"] = (every[audit.train_on], audit.suggested[audit.train_on], None)
    return sets


def baselines(model: Any, fold: Fold, with_verdicts: bool) -> dict[str, np.ndarray]:
    """Return each baseline's predictions. Verdicts correct cleanlab's 100 most suspect labels."""
    X, given, queries = fold.X, fold.given, fold.X_test
    peer, peer_ranking = clean_learning(model, X, given, queries)
    balanced = compute_sample_weight("balanced", given)
    found = {
        "given": predictions(model, X, given, queries),
        "right labels": predictions(model, X, fold.truth, queries),
        "class weights": predictions(model, X, given, queries, balanced),
        "CleanLearning": peer,
    }
    if with_verdicts:
        first, corrected = np.asarray(peer_ranking)[:N_VERDICTS], given.copy()
        corrected[first] = fold.truth[first]
        found["given +100"] = predictions(model, X, corrected, queries)
        found["CleanLearning +100"] = clean_learning(model, X, corrected, queries)[0]
    return found


def accuracy(groups: dict[str, list[LabelledSet]]) -> None:
    records = []
    for group, data, fold in each_fold(groups):
        with_verdicts = group.endswith("real mistakes")
        ours = our_training_sets(fold, with_verdicts)
        for name, model in models(data).items():
            found = baselines(model, fold, with_verdicts)
            for way, (rows, labels, weights) in ours.items():
                found[way] = predictions(model, fold.X[rows], labels, fold.X_test, weights)
            scores = {way: 100 * np.mean(each == fold.y_test) for way, each in found.items()}
            records.append({"group": group, "model": name, "set": data.name, **scores})
    by_set = pd.DataFrame(records).groupby(["group", "model", "set"], sort=False).mean()
    gains = by_set.sub(by_set["given"], axis=0).assign(given=by_set["given"])
    show("Accuracy with the given labels, and the points that each way gains", gains, 1)
    show("Means by model", gains.groupby(["group", "model"], sort=False).mean(), 2)
    means = gains.groupby("group", sort=False).mean()
    ratio = means.eval("Repaired / CleanLearning").where(means["CleanLearning"] > 0)
    show("Means of both models", means.assign(ratio=ratio), 2)


def calibration(groups: dict[str, list[LabelledSet]]) -> None:
    """Print the calibration of `sgr predict`. Junk is noise with ten times the data's spread."""
    records, rng = [], np.random.default_rng(0)
    dense = {name: sets for name, sets in groups.items() if not name.startswith("unseen")}
    for group, data in ((name, data) for name, sets in dense.items() for data in sets):
        fold = next(folds(data))
        junk = 10 * fold.X.std(axis=0) * rng.normal(size=(100, fold.X.shape[1]))
        queries = as_dataset(np.vstack([fold.X_test, junk]))
        train = check_and_featurize(as_dataset(fold.X, fold.given))
        table = pd.concat(predict_in_chunks("sgrc_repair", {}, train, {}, queries))
        confidence, on_junk = np.split(table["confidence"].to_numpy(), [len(fold.y_test)])
        is_right = table["predicted"].to_numpy(int)[: len(confidence)] == fold.y_test
        fifths = np.array_split((confidence - is_right)[np.argsort(confidence)], 5)
        measures = {
            "accuracy": is_right.mean(),
            "confidence": confidence.mean(),
            "calibration error": np.mean([abs(part.mean()) for part in fifths]),
            "right in the surer half": is_right[confidence >= np.median(confidence)].mean(),
            "confidence on junk": on_junk.mean(),
            "a guess": 1 / len(train.classes),
        }
        records.append({"group": group, "set": data.name, **measures})
    by_set = 100 * pd.DataFrame(records).groupby(["group", "set"], sort=False).mean()
    show("The confidence of sgr predict, in percent", by_set, 1)
    show("Means", by_set.groupby("group", sort=False).mean(), 1)


def speed(groups: dict[str, list[LabelledSet]]) -> None:
    """Print the fit times with logistic regression, the best case for CleanLearning."""
    model, records = LogisticRegression(max_iter=1000), {}
    for data in (x for x in groups["real mistakes"] if not x.is_table):
        X, y = data.matrix[:N_TIMED], data.given[:N_TIMED]
        peer = CleanLearning(model, seed=0, find_label_issues_kwargs={"n_jobs": 1})
        records[data.name] = {
            "CleanLearning": seconds_to_fit(peer, X, y),
            "Repaired": seconds_to_fit(RepairedClassifier(model), X, y),
        }
    times = pd.DataFrame(records).T
    show("Seconds to fit", times.assign(ratio=times.eval("CleanLearning / Repaired")), 2)


def seconds_to_fit(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    """Return the best of three fit times, with the rows shuffled so that no audit is reused."""
    times = []
    for seed in range(3):
        order = np.random.default_rng(seed).permutation(len(y))
        rows, labels, start = X[order], y[order], time.perf_counter()
        clone(model).fit(rows, labels)
        times.append(time.perf_counter() - start)
    return min(times)


def each_fold(groups: dict[str, list[LabelledSet]]) -> Iterator[tuple[str, LabelledSet, Fold]]:
    for group, sets in groups.items():
        yield from ((group, data, fold) for data in sets for fold in folds(data))


def show(title: str, table: pd.DataFrame, digits: int) -> None:
    print(f"\n{title}\n{table.round(digits).to_string(na_rep='')}", flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (accuracy, calibration, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--quick", action="store_true", help="only the first set of each group")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")  # cleanlab's, of classes with fewer samples than folds
    groups = {name: sets[: 1 if options.quick else None] for name, sets in groups_of_sets().items()}
    with threadpool_limits(1):
        for name in options.parts:
            parts[name](groups)


if __name__ == "__main__":
    main()
