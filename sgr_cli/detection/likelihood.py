"""The likelihood of the model in `detector.py`, its fit, and tools for rows of logits.

A row of likelihoods holds, for each true class, the probability of what was said about a sample.
It is flat for a blank, and has a single 1 for a verdict.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import minimize

from sgr_cli.detection.constants import EVENING_PENALTY, OFFSET_PENALTY, WEIGHT_PENALTY
from sgr_cli.detection.evidence import Observations

_MOST_ROWS, _MOST_NUMBERS = 5_000, 1_000_000  # more would hardly change so few parameters


@dataclass(frozen=True)
class Fit:
    """The parameters w and b of P(y | x)."""

    weights: np.ndarray  # of each estimator
    offsets: np.ndarray  # of each class

    def logits(self, scores: Sequence[np.ndarray]) -> np.ndarray:
        logits = weighted_sum(self.weights, scores)
        logits += self.offsets.astype(np.float32)
        return logits


@dataclass(frozen=True)
class Odds:
    """Log probabilities (n_samples, n_classes), each up to a term that is the same in a row."""

    by_others: np.ndarray  # what the other samples say
    by_label: np.ndarray  # the likelihood of the sample's own label or votes
    trust: float = 0.0  # in what verdicts taught, from 0 to 1
    is_calibrated: bool = False  # on trusted samples
    before_em: np.ndarray | None = None  # `by_others` before EM, if labels are the only evidence

    @property
    def joint(self) -> np.ndarray:
        return self.by_others + self.by_label

    def changed_by(self, change: Callable[[np.ndarray], np.ndarray]) -> Self:
        """Apply a function to what the other samples say."""
        before_em = None if self.before_em is None else change(self.before_em)
        return replace(self, by_others=change(self.by_others), before_em=before_em)

    def posterior(self, evidence: Observations) -> np.ndarray:
        return posterior_of(self.joint, evidence.settled(np.ones_like(self.by_label)))


def fit_likelihood(
    scores: Sequence[np.ndarray],
    likelihoods: np.ndarray,
    sample_weights: np.ndarray,
    sizes: np.ndarray,
) -> Fit:
    """Maximise the likelihood over w ≥ 0 and b, where b is held near the log of the `sizes`."""
    rows, sample_weights = subsample(sample_weights, len(sizes))
    stack, likelihoods = np.array([each[rows] for each in scores]), likelihoods[rows]
    n_weights, usual_offsets = len(scores), np.log(sizes + 0.5)
    unevenness = np.eye(n_weights) - 1 / n_weights
    weight_penalties = WEIGHT_PENALTY * np.eye(n_weights) + EVENING_PENALTY * unevenness
    total = max(sample_weights.sum(), 1.0)

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        logits = Fit(point[:n_weights], usual_offsets + point[n_weights:]).logits(list(stack))
        misfit, slopes = misfit_of(logits, likelihoods, sample_weights)
        gradient = np.append(np.tensordot(stack, slopes, 2), slopes.sum(axis=0))
        pull = np.append(weight_penalties @ point[:n_weights], OFFSET_PENALTY * point[n_weights:])
        return (misfit + pull @ point / 2) / total, (gradient + pull) / total

    start = np.repeat([1.5 / n_weights, 0.0], [n_weights, len(sizes)])
    bounds = [(0, None)] * n_weights + [(None, None)] * len(sizes)
    best = minimize(loss, start, jac=True, bounds=bounds, options={"ftol": 1e-6, "maxiter": 60}).x
    return Fit(best[:n_weights], usual_offsets + best[n_weights:])


def misfit_of(
    logits: np.ndarray, likelihoods: np.ndarray, sample_weights: np.ndarray
) -> tuple[float, np.ndarray]:
    """The negative log likelihood, and its slope along each logit."""
    probabilities = softmax(logits)
    joint = (probabilities + 1e-30) * likelihoods
    totals = joint.sum(axis=1, keepdims=True)
    slopes = (probabilities - joint / totals) * sample_weights[:, None].astype(logits.dtype)
    return float(-sample_weights @ np.log(totals[:, 0])), slopes


def subsample(sample_weights: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Draw enough rows for a fit, by their weights, and say how much each of them then counts."""
    count = min(_MOST_ROWS, _MOST_NUMBERS // n_classes)
    rows = np.flatnonzero(sample_weights)
    if len(rows) <= count:
        return rows, sample_weights[rows]
    probabilities = np.minimum(count * sample_weights / sample_weights.sum(), 1)
    rows = np.flatnonzero(np.random.default_rng(0).random(len(probabilities)) < probabilities)
    counts = sample_weights[rows] / probabilities[rows]
    return rows, counts * sample_weights[rows].sum() / counts.sum()


def one_hot(labels: np.ndarray, n_classes: int) -> np.ndarray:
    return (labels[:, None] == np.arange(n_classes)).astype(np.float32)


def weighted_sum(weights: np.ndarray, scores: Sequence[np.ndarray]) -> np.ndarray:
    total = np.zeros_like(scores[0])
    for weight, each in zip(weights.tolist(), scores, strict=True):
        total += weight * each
    return total


def softmax(logits: np.ndarray) -> np.ndarray:
    probabilities = logits - logits.max(axis=1, keepdims=True)
    return normalised(np.exp(probabilities, out=probabilities))


def posterior_of(logits: np.ndarray, likelihoods: np.ndarray) -> np.ndarray:
    joint = softmax(logits)
    joint += 1e-30  # a verdict overrules even a probability of 0
    joint *= likelihoods
    return normalised(joint)


def normalised(rows: np.ndarray) -> np.ndarray:
    """Scale each row, in place, to a sum of 1."""
    rows /= np.einsum("ij->i", rows)[:, None]
    return rows


def rival_odds(
    logits: np.ndarray, labels: np.ndarray, is_offered: np.ndarray | bool = True
) -> np.ndarray:
    """The log odds of each offered class against the sample's label, and −∞ for that label."""
    rivals = np.where(is_offered, logits - logits[np.arange(len(labels)), labels, None], -1e30)
    rivals[labels >= 0, labels[labels >= 0]] = -np.inf
    return rivals


def margin_ranks(logits: np.ndarray) -> np.ndarray:
    """Rank each sample's margin, from 0 to 1, among the samples with the same likeliest class.

    Wrong labels blur the scores for their class, so ranks across classes would hide them.
    """
    leaders = logits.argmax(axis=1)
    others = np.exp(logits - logits.max(axis=1, keepdims=True))
    others[np.arange(len(others)), leaders] = 0
    places = np.lexsort((-others.sum(axis=1), leaders)).argsort()
    sizes = np.bincount(leaders)
    return (places - (sizes.cumsum() - sizes)[leaders] + 0.5) / sizes[leaders]
