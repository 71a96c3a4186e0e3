"""Print the false positive rate and the power of the paired test, by simulation.

Every simulated study draws a fresh data set of two Gaussian classes. Two learners of one kind each
get their own half of the features, so they are equally good unless one half has the stronger
signal. Give a number to simulate that many studies for each cell.
"""

import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from pages import markdown

from sgr_cli.study.results.comparisons import ALPHA, Design, paired_test

N_FEATURES = 5
SIGNAL = 0.4  # the mean of each feature is plus or minus this, by the class
LEVELS = np.array([0, 0.1, 0.2, 0.3, 0.4, 0.5])


class Protocol(NamedTuple):
    """How a simulated study splits its data."""

    n_train: int
    n_test: int
    n_splits: int
    trained_share: float | None = None  # of a fixed split's training samples, in each draw


PROTOCOLS = [
    Protocol(20, 400, 10),
    Protocol(60, 180, 50),
    Protocol(120, 44, 5),
    Protocol(120, 44, 50),
    Protocol(400, 100, 10),
    Protocol(100, 200, 10, trained_share=0.5),
    Protocol(100, 4000, 5, trained_share=0.5),
    Protocol(100, 4000, 5, trained_share=0.8),
]


def nearest_centroid(train: np.ndarray, signs: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Predict by the nearest class mean, which is a stable learner.

    The samples are indexed by split, and the labels (±1) and predictions by level and split.
    """
    members = np.stack([signs < 0, signs > 0], axis=2)
    centroids = members @ train / np.maximum(members.sum(axis=3, keepdims=True), 1)
    return 2 * _closeness(queries, centroids).argmax(axis=3) - 1


def nearest_neighbour(train: np.ndarray, signs: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Predict by the nearest training sample, which is an unstable learner."""
    return np.take_along_axis(signs, _closeness(queries, train).argmax(axis=2)[None], axis=2)


def _closeness(queries: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return a score for each query and point that is highest for the nearest point."""
    return queries @ points.swapaxes(-1, -2) - np.square(points).sum(axis=-1)[..., None, :] / 2


def error_rates(
    rng: np.random.Generator, protocol: Protocol, learner: Callable, advantage: float
) -> list[np.ndarray]:
    """Simulate one study, and return each learner's errors by level (row) and split (column)."""
    n_train, n_test, n_splits, share = protocol
    half = (n_train + n_test) // 2
    signs = np.repeat([-1, 1], half)
    # The samples of each class are shuffled for each split, unless the split is fixed.
    orders = np.tile(np.arange(2 * half).reshape(2, half), (n_splits, 1, 1))
    if share is None:
        orders = rng.permuted(orders, axis=2)
    train, test = np.split(orders, [n_train // 2], axis=2)
    if share is not None:
        train = rng.permuted(train, axis=2)[..., : round(share * n_train / 2)]
    train, test = train.reshape(n_splits, -1), test.reshape(n_splits, -1)
    n_train = train.shape[1]
    flips = np.where(np.arange(n_train) < np.round(LEVELS * n_train)[:, None, None], -1, 1)
    noisy = signs[train] * rng.permuted(np.tile(flips, (1, n_splits, 1)), axis=2)
    errors = []
    for signal in (SIGNAL + advantage, SIGNAL):
        samples = rng.normal(size=(len(signs), N_FEATURES)) + signal * signs[:, None]
        errors.append((learner(samples[train], noisy, samples[test]) != signs[test]).mean(axis=2))
    return errors


def rejection_rates(
    rng: np.random.Generator,
    protocol: Protocol,
    learner: Callable,
    n_studies: int,
    advantage: float = 0.0,
) -> pd.Series:
    """Return how often a study finds a difference: without noise, at 10%, and over the levels."""
    share, outcomes = protocol.trained_share, []
    design = Design() if share is None else Design(fixed_split=True, trained_share=share)
    cases = {"clean": [0], "10%": [1], "mean": [1, 2, 3, 4, 5]}  # by positions in LEVELS
    for _ in range(n_studies):
        errors, significant = error_rates(rng, protocol, learner, advantage), {}
        for case, rows in cases.items():
            a, b = (rates[rows].mean(axis=0) for rates in errors)
            test = paired_test(a, b, protocol.n_train, protocol.n_test, LEVELS[rows].mean(), design)
            significant[case] = test.p_value < ALPHA
        outcomes.append(significant)
    return pd.DataFrame(outcomes).mean()


def main(n_studies: int = 2000) -> None:
    """Print each protocol's worst false positive rate for each learner, and its power."""
    rng = np.random.default_rng(0)
    rows = [["Train/test", "Splits", "Centroid", "1-NN", "Power"]]
    for protocol in PROTOCOLS:
        shares = [
            rejection_rates(rng, protocol, nearest_centroid, n_studies).max(),
            rejection_rates(rng, protocol, nearest_neighbour, n_studies).max(),
            rejection_rates(rng, protocol, nearest_centroid, n_studies, advantage=SIGNAL / 2)[
                "10%"
            ],
        ]
        share = protocol.trained_share
        splits = f"{protocol.n_splits} draws of {share:.0%}" if share else str(protocol.n_splits)
        sizes = f"{protocol.n_train}/{protocol.n_test}"
        rows.append([sizes, splits, *(f"{100 * share:.1f}" for share in shares)])
    print(markdown(rows))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
