"""Time and memory of the audit. Run it on an idle machine.

`against_cleanlab` and `large` write tables of docs/audit-results.md, and `table` and `columns`
print their times. Name parts to run only those:
python benchmarks/audit_speed.py against_cleanlab
"""

import logging
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import peer
from commands import measure
from pages import chosen, fill, markdown
from sets import SEED, Samples, adult, real_sets, round_clusters, text_sets
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_limits

from sgr_cli import audit_labels, flip_labels
from sgr_cli.common.rows import unit_rows
from sgr_cli.common.seeds import random_stream

PAGE = "audit-results.md"
N_ANNOTATORS = 5_000


def like_embeddings(n_samples: int) -> Samples:
    """Gaussians with the means and covariances of the classes in CIFAR's embedding."""
    cifar, rng = next(real_sets()), random_stream(SEED, "embeddings")
    classes = [cifar.X[cifar.truth == label] for label in range(10)]
    size = n_samples // 10
    parts = [
        rng.multivariate_normal(x.mean(axis=0), np.cov(x.T), size, method="eigh") for x in classes
    ]
    return np.vstack(parts), np.repeat(np.arange(10), size)


def by_audit(X: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return audit_labels(X, labels).scores


def by_cleanlab(X: np.ndarray, labels: np.ndarray, model: Any = None) -> np.ndarray:
    """By default with the model that the peer picks on CIFAR, which also converges soonest."""
    if model is None:
        model = LogisticRegression(C=1 / X.var(axis=0).sum(), max_iter=1000)
    probabilities = peer.out_of_fold_proba(model, X, labels)
    peer.find_label_issues(labels, probabilities, n_jobs=1)
    return peer.cleanlab_scores(labels, probabilities)[1]


def timed(rank: Callable, X: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    labels = flip_labels(truth, 0.2, random_state=SEED)
    with threadpool_limits(1):
        started = time.process_time()
        scores = rank(X, labels)
        return time.process_time() - started, average_precision_score(labels != truth, scores)


def race(name: str, samples: Samples, theirs: tuple[Callable, Any] | None = None) -> list[str]:
    """`theirs` is cleanlab's way of ranking and its form of the samples, if not the usual ones."""
    X, truth = samples
    our_time, our_ap = timed(by_audit, X, truth)
    their_time, their_ap = timed(*theirs or (by_cleanlab, X), truth)
    return [
        f"{name}, {len(X):,} × {X.shape[1]}",
        f"{our_time:.1f} ({their_time:.1f})",
        f"{their_time / our_time:.1f}",
        f"{our_ap:.3f} ({their_ap:.3f})",
    ]


def against_cleanlab() -> None:
    race("Imports are not counted", round_clusters(500))
    rows = [race("Embedding", like_embeddings(size)) for size in (5_000, 50_000)]
    rows.append(race("Round clusters", round_clusters(50_000)))
    census, boosted = (
        adult(),
        partial(by_cleanlab, model=HistGradientBoostingClassifier(random_state=0)),
    )
    rows.append(race("Adult", (census.X, census.truth), (boosted, census.matrix)))
    fill(PAGE, "speed", markdown([["Samples", "Seconds", "Times as fast", "AP"], *rows]))


def table() -> None:
    """cleanlab's forests take many minutes, so its fits are stopped once it has lost."""
    X, truth = make_classification(100_000, 30, n_informative=12, n_classes=3, random_state=SEED)
    ours, _ = timed(by_audit, X, truth)
    labels, started = flip_labels(truth, 0.2, random_state=SEED), time.process_time()
    with threadpool_limits(1):
        for model in peer.candidate_models(X, is_table=True):
            for training, _ in KFold(peer.N_FOLDS).split(X):
                if time.process_time() - started < 1.5 * ours:
                    model.fit(X[training], labels[training])
    theirs = time.process_time() - started
    print(f"A table of 100,000 × 30 takes {ours:.0f} s.")
    print(f"cleanlab's five models take at least {theirs:.0f} s.")


def columns() -> None:
    """Text beside other columns, and many categorical columns."""
    news, rng = next(x for x in text_sets() if x.name == "agnews"), random_stream(SEED, "columns")
    count = len(news.truth)
    wider = news.X.assign(size=rng.normal(size=count), desk=rng.choice(list("abcde"), count))
    truth = np.arange(1000) % 3
    levels = np.where(
        rng.random((1000, 100)) < 0.15, truth[:, None], rng.integers(30, size=(1000, 100))
    )
    categories = "level " + pd.DataFrame(levels).add_prefix("x").astype(str)
    cases = (categories, truth), (news.X, news.truth), (wider, news.truth)
    of_categories, alone, beside = (timed(by_audit, *case)[0] for case in cases)
    print(
        f"{count:,} news texts take {alone:.1f} s, and {beside / alone:.1f} times as long with two "
        f"more columns. 1,000 rows of 100 categorical columns take {of_categories:.1f} s."
    )


def audited(n_samples: int, n_features: int, n_votes: int = 0) -> list[str]:
    X, truth = round_clusters(n_samples, n_features)
    X, labels = unit_rows(X).astype(np.float32), flip_labels(truth, 0.2, random_state=SEED)
    with tempfile.TemporaryDirectory() as folder:
        source, out, votes = (Path(folder, x) for x in ("data.npz", "audit.csv", "votes.csv"))
        np.savez(source, X=X, y=labels)
        del X
        if n_votes:
            samples = np.arange(n_votes) % n_samples
            annotators = (samples + 997 * (np.arange(n_votes) // n_samples)) % N_ANNOTATORS
            voted = flip_labels(truth[samples], 0.3, random_state=SEED)
            cast = pd.DataFrame({"sample": samples, "annotator": annotators, "label": voted})
            cast.to_csv(votes, index=False)
        spent = measure("audit", source, "--out", out, *(["--votes", votes] if n_votes else []))
    name = f"{n_samples:,} × {n_features}"
    if n_votes:
        name += f", {n_votes:,} votes by {N_ANNOTATORS:,} annotators"
    return [name, f"{spent.seconds:.0f} s", f"{spent.megabytes / 1000:.1f} GB"]


def large() -> None:
    rows = [audited(200_000, 128), audited(200_000, 128, 1_000_000), audited(1_000_000, 128)]
    fill(PAGE, "large", markdown([["Samples", "Time", "Memory"], *rows]))


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for part in chosen({each.__name__: each for each in (against_cleanlab, table, columns, large)}):
        part()
