"""How often the paired test errs, and how often it sees a gap, for docs/reproduction.md.

Every simulated study draws a fresh data set of two Gaussian classes. Two learners of one kind each
get their own half of the features, so they are equally good unless one half has the stronger
signal. Give a number to simulate that many studies for each cell.
"""

import sys

import numpy as np
from pages import fill, markdown

from sgr_cli.study.results.comparisons import ALPHA, Design, paired_test

N_FEATURES = 5
# The training set's size, the test set's, the number of splits, and whether the split is fixed.
PROTOCOLS = [
    (20, 400, 10, False),
    (20, 400, 50, False),
    (60, 180, 10, False),
    (120, 44, 5, False),
    (120, 44, 50, False),
    (180, 20, 20, False),
    (100, 200, 10, True),
]


def nearest_centroid(train: np.ndarray, signs: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """A stable learner. The first axis of each array is the split."""
    weights = np.stack([signs < 0, signs > 0], axis=1)
    low, high = (weights @ train / weights.sum(axis=2, keepdims=True)).transpose(1, 0, 2)
    return np.sign(np.einsum("kqd,kd->kq", queries - (low + high)[:, None] / 2, high - low))


def nearest_neighbour(train: np.ndarray, signs: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """An unstable learner."""
    closeness = queries @ train.transpose(0, 2, 1) - np.square(train).sum(axis=2)[:, None] / 2
    return np.take_along_axis(signs, closeness.argmax(axis=2), axis=1)


def p_value(rng, protocol, learner, noise: float, advantage: float = 0.0) -> float:
    n_train, n_test, n_splits, fixed_split = protocol
    half = (n_train + n_test) // 2
    signs = np.repeat([-1.0, 1.0], half)
    orders = np.tile(np.arange(2 * half).reshape(2, half), (n_splits, 1, 1))
    if not fixed_split:
        orders = rng.permuted(orders, axis=2)
    train, test = (side.reshape(n_splits, -1) for side in np.split(orders, [n_train // 2], axis=2))
    flips = np.where(np.arange(n_train) < round(noise * n_train), -1, 1)
    given = signs[train] * rng.permuted(np.tile(flips, (n_splits, 1)), axis=1)
    errors = []
    for signal in (0.4 + advantage, 0.4):
        samples = rng.normal(size=(len(signs), N_FEATURES)) + signal * signs[:, None]
        errors.append((learner(samples[train], given, samples[test]) != signs[test]).mean(axis=1))
    return paired_test(*errors, n_train, n_test, noise, Design(fixed_split=fixed_split)).p_value


def main(n_studies: int = 1000) -> None:
    rng = np.random.default_rng(0)

    def alarms(*arguments) -> str:
        share = np.mean([p_value(rng, *arguments) < ALPHA for _ in range(n_studies)])
        return f"{100 * share:.1f}"

    rows = []
    for protocol in PROTOCOLS:
        n_train, n_test, n_splits, fixed_split = protocol
        repeats = f"{n_splits} draws of noise" if fixed_split else f"{n_splits} splits"
        learners = nearest_centroid, nearest_neighbour
        false_alarms = [alarms(protocol, each, noise) for each in learners for noise in (0, 0.1)]
        power = alarms(protocol, nearest_centroid, 0.1, 0.4)
        rows.append([f"{n_train} + {n_test}, {repeats}", *false_alarms, power])
        print(rows[-1])
    header = ["Train + test", "Centroid", "with noise", "1-NN", "with noise", "Gap seen"]
    #fill("reproduction.md", "significance", markdown([header, *rows]))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
