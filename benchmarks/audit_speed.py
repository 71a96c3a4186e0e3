"""Time and memory of the audit. Run it on an idle machine.

Writes the last tables of docs/audit-results.md. Name parts to run only those:
python benchmarks/audit_speed.py against_cleanlab
"""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import peer
from commands import cost
from pages import chosen, fill, markdown
from sets import SEED, Samples, real_sets, round_clusters
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from threadpoolctl import threadpool_limits

from sgr_cli import audit_labels, flip_labels
from sgr_cli.common.seeds import random_stream

PAGE = "audit-results.md"


def like_embeddings(n_samples: int) -> Samples:
    """Gaussians with the means and covariances of the classes in CIFAR's embedding."""
    cifar, rng = next(real_sets()), random_stream(SEED, "embeddings")
    classes = [cifar.X[cifar.truth == label] for label in range(10)]
    size = n_samples // 10
    parts = [
        rng.multivariate_normal(x.mean(axis=0), np.cov(x.T), size, method="eigh") for x in classes
    ]
    return np.vstack(parts), np.repeat(np.arange(10), size)


def by_cleanlab(X: np.ndarray, labels: np.ndarray, is_tuned: bool) -> np.ndarray:
    """The tuned strength is the one that the peer picks on CIFAR. It also converges sooner."""
    model = LogisticRegression(C=1 / X.var(axis=0).sum() if is_tuned else 1, max_iter=1000)
    chances = peer.held_out_chances(model, X, labels)
    peer.find_label_issues(labels, chances, n_jobs=1)
    return peer.cleanlab_suspicions(labels, chances)[1]


def timed(rank: Callable, X: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    labels = flip_labels(truth, 0.2, random_state=SEED)
    with threadpool_limits(1):
        started = time.process_time()
        scores = rank(X, labels)
        return time.process_time() - started, average_precision_score(labels != truth, scores)


def against_cleanlab() -> None:
    methods = [lambda X, y: audit_labels(X, y).scores]
    methods += [partial(by_cleanlab, is_tuned=is_tuned) for is_tuned in (False, True)]
    for method in methods:  # so that imports are not counted
        timed(method, *round_clusters(7_000, 20))
    rows = []
    for name, make in {"Like embeddings": like_embeddings, "Round": round_clusters}.items():
        for size in (5_000, 50_000):
            samples = make(size)
            ours, *theirs = (timed(method, *samples) for method in methods)
            cells = [f"{s:.1f} s ({s / ours[0]:.2f}×), AP {ap:.3f}" for s, ap in theirs]
            rows.append([name, f"{size:,}", f"{ours[0]:.1f} s, AP {ours[1]:.3f}", *cells])
    header = ["Clusters", "Samples", "`audit_labels`", "cleanlab, C = 1", "cleanlab, C tuned"]
    fill(PAGE, "speed", markdown([header, *rows]))


def large() -> None:
    rows = []
    for shape in [(5_000, 384, 10), (50_000, 384, 10), (50_000, 384, 1_000), (1_000_000, 128, 10)]:
        X, truth = round_clusters(*shape)
        labels = flip_labels(truth, 0.2, random_state=SEED)
        with tempfile.TemporaryDirectory() as folder:
            source, out = Path(folder, "data.npz"), Path(folder, "audit.csv")
            np.savez(source, X=X.astype(np.float32), y=labels)
            del X
            spent = cost("audit", source, "--out", out)
            scores = pd.read_csv(out).sort_values("sample")["score"]
        precision = average_precision_score(labels != truth, scores)
        cells = f"{spent.seconds:.0f} s", f"{spent.megabytes:,.0f} MB", f"{precision:.3f}"
        rows.append([*(f"{count:,}" for count in shape), *cells])
    header = ["Samples", "Features", "Classes", "Time", "Memory", "AP"]
    fill(PAGE, "large", markdown([header, *rows], n_text_columns=0))


if __name__ == "__main__":
    for part in chosen({each.__name__: each for each in (against_cleanlab, large)}):
        part()
