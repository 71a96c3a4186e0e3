"""The one likelihood: true classes follow softmax(Σ wₖ·votesₖ + b), and labels follow from them.

A row of likelihoods holds, for each true class, the chance of what was said about a sample. It
is flat for a blank, and has a single 1 for a verdict.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from sgr_cli.detection.constants import EVENING_PENALTY, OFFSET_PENALTY, WEIGHT_PENALTY

_MOST_ROWS, _MOST_NUMBERS = 5_000, 1_000_000  # more would hardly change so few parameters


@dataclass(frozen=True)
class Fit:
    weights: np.ndarray  # of each witness
    offsets: np.ndarray  # of each class

    def logits(self, votes: Sequence[np.ndarray]) -> np.ndarray:
        logits = weighted_sum(self.weights, votes)
        logits += self.offsets.astype(np.float32)
        return logits


def fit_likelihood(
    votes: Sequence[np.ndarray], likelihoods: np.ndarray, importance: np.ndarray, sizes: np.ndarray
) -> Fit:
    """Maximise the likelihood over w ≥ 0 and b. Each sample counts as much as its `importance`."""
    rows, importance = subsample(importance, len(sizes))
    stack, likelihoods = np.array([each[rows] for each in votes]), likelihoods[rows]
    n_weights, usual_offsets = len(votes), np.log(sizes + 0.5)
    unevenness = np.eye(n_weights) - 1 / n_weights
    weight_penalties = WEIGHT_PENALTY * np.eye(n_weights) + EVENING_PENALTY * unevenness
    total = max(importance.sum(), 1.0)

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        logits = Fit(point[:n_weights], usual_offsets + point[n_weights:]).logits(list(stack))
        misfit, slopes = misfit_of(logits, likelihoods, importance)
        gradient = np.append(np.tensordot(stack, slopes, 2), slopes.sum(axis=0))
        pull = np.append(weight_penalties @ point[:n_weights], OFFSET_PENALTY * point[n_weights:])
        return (misfit + pull @ point / 2) / total, (gradient + pull) / total

    start = np.repeat([1.5 / n_weights, 0.0], [n_weights, len(sizes)])
    bounds = [(0, None)] * n_weights + [(None, None)] * len(sizes)
    best = minimize(loss, start, jac=True, bounds=bounds, options={"ftol": 1e-6, "maxiter": 60}).x
    return Fit(best[:n_weights], usual_offsets + best[n_weights:])


def misfit_of(
    logits: np.ndarray, likelihoods: np.ndarray, importance: np.ndarray
) -> tuple[float, np.ndarray]:
    """The negative log likelihood, and its slope along each logit."""
    chances = softmax(logits)
    joint = (chances + 1e-30) * likelihoods
    totals = joint.sum(axis=1, keepdims=True)
    slopes = (chances - joint / totals) * importance[:, None].astype(logits.dtype)
    return float(-importance @ np.log(totals[:, 0])), slopes


def subsample(importance: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Enough rows for a fit, drawn by their importance, and how much each of them then counts."""
    count = min(_MOST_ROWS, _MOST_NUMBERS // n_classes)
    rows = np.flatnonzero(importance)
    if len(rows) <= count:
        return rows, importance[rows]
    chances = np.minimum(count * importance / importance.sum(), 1)
    rows = np.flatnonzero(np.random.default_rng(0).random(len(chances)) < chances)
    counts = importance[rows] / chances[rows]
    return rows, counts * importance[rows].sum() / counts.sum()


def one_hot(labels: np.ndarray, n_classes: int) -> np.ndarray:
    return (labels[:, None] == np.arange(n_classes)).astype(np.float32)


def weighted_sum(weights: np.ndarray, votes: Sequence[np.ndarray]) -> np.ndarray:
    total = np.zeros_like(votes[0])
    for weight, each in zip(weights.tolist(), votes, strict=True):
        total += weight * each
    return total


def softmax(logits: np.ndarray) -> np.ndarray:
    chances = logits - logits.max(axis=1, keepdims=True)
    return normalised(np.exp(chances, out=chances))


def posterior_of(logits: np.ndarray, likelihoods: np.ndarray) -> np.ndarray:
    joint = softmax(logits)
    joint += 1e-30  # a verdict overrules any chance
    joint *= likelihoods
    return normalised(joint)


def normalised(rows: np.ndarray) -> np.ndarray:
    """Scale each row, in place, to a sum of 1."""
    rows /= np.einsum("ij->i", rows)[:, None]
    return rows
