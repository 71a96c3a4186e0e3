"""Data on which an audit can easily do harm, or miss what matters.

Prints a table.
"""

import logging
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from pages import markdown
from sets import SEED, data_file, flipped_faces, real_sets
from sklearn.datasets import load_breast_cancer

from sgr_cli import audit_labels, flip_labels, load_dataset, run_study
from sgr_cli.audit.feedback import Verdict
from sgr_cli.audit.findings import rank_samples
from sgr_cli.common.seeds import random_stream

Row = tuple[str, str, str]


def photos() -> Iterator[Row]:
    images = np.load(data_file("real-noise/cifar_images.npz"))["X"]
    labels = next(data for data in real_sets() if data.name == "cifar single").given
    shares = []
    with TemporaryDirectory() as folder:
        for draw, count in enumerate(np.geomspace(100, 1000, 16).astype(int)):
            rows = random_stream(SEED, "photos", draw).choice(len(images), count, replace=False)
            np.savez(path := Path(folder, f"{draw}.npz"), X=images[rows], y=labels[rows])
            shares.append(audit_labels(load_dataset(path)).flagged.mean())
    yield "Photos by pixels, 16 subsets of 100–1,000", "Most flagged", f"{max(shares):.1%}"


def rare_class() -> Iterator[Row]:
    adult = pd.read_csv(data_file("tables/adult.csv"))
    classes = np.unique(adult.pop("label"), return_inverse=True)[1]
    shares = []
    for draw in range(5):
        rng = random_stream(SEED, "rare", draw)
        parts = [rng.permutation(np.flatnonzero(classes == c))[:n] for c, n in [(0, 2940), (1, 60)]]
        rows = rng.permutation(np.concatenate(parts))
        truth, given = classes[rows], flip_labels(classes[rows], 0.01, random_state=rng)
        audit = audit_labels(adult.iloc[rows], given)
        for count in (5, 10, 20):
            verdicts = [Verdict(row, given[row], truth[row]) for row in rank_samples(audit)[:count]]
            shares.append(audit.with_verdicts(verdicts).flagged[(truth == 1) & (given == 1)].mean())
    yield "Adult at 98:2, after 5–20 verdicts", "Most positives relabelled", f"{max(shares):.1%}"


def patients() -> Iterator[Row]:
    """150 patients of the breast cancer data, each with 8 noisy copies of their measurements."""
    X, classes = load_breast_cancer(return_X_y=True)
    groups, found = np.repeat(np.arange(150), 8), []
    for draw in range(5):
        rng = random_stream(SEED, "patients", draw)
        rows = rng.choice(len(X), 150, replace=False)
        truth, given = classes[rows], flip_labels(classes[rows], 0.1, random_state=rng)
        visits = X[rows][groups] + 0.2 * X.std(axis=0) * rng.normal(size=(len(groups), 30))
        audit = audit_labels(visits, given[groups], groups=groups)
        found.append(audit.doubtful[(given != truth)[groups]].mean())
    yield "150 patients with 8 rows each, 10% wrong", "Wrong rows doubtful", f"{np.mean(found):.0%}"


def swapped_classes() -> Iterator[Row]:
    cifar, (cat, dog) = next(real_sets()), (3, 5)
    X, truth, n_known = cifar.X, cifar.truth, 500
    given = np.select([truth == cat, truth == dog], [dog, cat], truth)
    given[:n_known] = truth[:n_known]
    wrong = (given != truth)[n_known:]
    trusted = audit_labels(X[n_known:], given[n_known:], trusted=(X[:n_known], truth[:n_known]))
    share = trusted.flagged[wrong].mean()
    yield "Cat and dog swapped in 4,500 photos, 500 trusted", "Flagged", f"{share:.0%}"


def faces() -> Iterator[Row]:
    counts = []
    for draw in range(10, 15):
        for data in flipped_faces(draw):
            flagged = audit_labels(data.X, data.given).flagged
            counts.append(
                [data.name, np.sum(flagged & data.wrong), flagged.sum(), data.wrong.sum()]
            )
    totals = pd.DataFrame(counts).groupby(0, sort=False).sum()
    for name, (hits, n_flagged, n_wrong) in totals.iterrows():
        figures = f"{hits / n_flagged:.2f}, {hits / n_wrong:.2f}"
        yield f"Faces of `{name}`, 20% flipped", "Flags' precision, recall", figures


def vote_on_yale() -> Iterator[Row]:
    config = {
        "name": "vote",
        "seed": 2026,
        "data": {"source": str(data_file("Yale_64x64.mat"))},
        "features": {"size": [7, 7]},
        "splits": {"count": 50, "train_per_class": 8},
        "noise": {"levels": [0, 0.2, 0.5]},
        "methods": {"sgrc_repair": {}},
    }
    errors = run_study(config).summary["error_mean"]
    figures = ", ".join(f"{error:.1%}" for error in errors)
    yield "The vote on Yale at 7×7", "Error at 0, 20, 50% noise", figures


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    rows = [("Case", "Measure", "Result")]
    for case in (vote_on_yale, photos, rare_class, patients, swapped_classes, faces):
        for row in case():
            print(*row, sep=": ", flush=True)
            rows.append(row)
    print(markdown(rows, n_text_columns=2))
