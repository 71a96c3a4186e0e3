"""What verdicts teach about the mistakes in the other labels."""

import numpy as np
from scipy.optimize import minimize

from sgr_cli.detection.constants import (
    KERNEL_PENALTY,
    KERNEL_WIDTH,
    LEAST_PROBABILITY,
    NEARBY_PULL,
    UNSEEN_MISTAKES,
    VERDICT_SLIPS,
    VERDICTS_FOR_HALF_TRUST,
    PriorScale,
)
from sgr_cli.detection.evidence import Observations
from sgr_cli.detection.likelihood import Odds, misfit_of, one_hot, softmax, weighted_sum
from sgr_cli.detection.numeric import stacked

_MOST_VERDICTS = 1500  # that are learnt from, since the cost grows with their cube


def trust_in(evidence: Observations) -> float:
    """From 0 to 1: how much the verdicts count beside what the labels alone showed."""
    n_verdicts = int(evidence.is_reviewed.sum())
    return n_verdicts / (n_verdicts + VERDICTS_FOR_HALF_TRUST)


def revised(samples: np.ndarray, evidence: Observations, odds: Odds) -> Odds:
    """Fit the odds of each sample's classes to the verdicts, by logistic regression.

    The verdicts show how far to trust the estimators and the labels, and which mistakes similar
    samples had. Picking suspects for review does not bias this, since it conditions on the label.
    """
    labels, n_classes, trust = evidence.labels, evidence.n_classes, trust_in(evidence)
    rows = np.flatnonzero(evidence.is_reviewed)
    rows = np.sort(np.random.default_rng(0).permutation(rows)[:_MOST_VERDICTS])
    truths, given = one_hot(evidence.truths[rows], n_classes), one_hot(labels, n_classes)
    probabilities = softmax(odds.by_others)
    # Floors let a verdict overturn any probability, and reveal mistakes that the labels alone hid.
    # One or two verdicts may be slips, so they lower the certainty of the estimators far less.
    by_others = np.log(probabilities + LEAST_PROBABILITY / n_classes * min(len(rows) / 5, 1) ** 2)
    by_label = np.log(softmax(odds.by_label) + trust * UNSEEN_MISTAKES / n_classes)
    nearby, nearby_same_label = _errors_nearby(samples, labels, rows, truths - probabilities[rows])
    terms = [by_others, given, nearby, nearby_same_label]
    by_others = by_others + trust * NEARBY_PULL * nearby
    start = by_others[rows] + by_label[rows]
    broad = np.sqrt(trust)  # these act on every sample, so a few verdicts must not move them far
    spreads = np.array(
        [
            broad * PriorScale.SCORES,
            broad * PriorScale.LABEL,
            PriorScale.NEARBY,
            PriorScale.NEARBY_SAME_LABEL,
        ]
        + [PriorScale.CLASS] * n_classes
    )
    # A mistaken verdict names any class, or keeps a wrong label.
    kept = np.sum(given[rows] * truths, axis=1, keepdims=True)
    likelihoods = (1 - 2 * VERDICT_SLIPS) * truths + VERDICT_SLIPS * (1 / n_classes + kept)
    reviewed = [each[rows] for each in terms]

    def shift(point: np.ndarray, terms: list[np.ndarray]) -> np.ndarray:
        weights, offsets = np.split((spreads * point).astype(np.float32), [len(terms)])
        return weighted_sum(weights, terms) + offsets

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        misfit, slopes = misfit_of(start + shift(point, reviewed), likelihoods, np.ones(len(rows)))
        gradient = np.append(np.tensordot(reviewed, slopes, 2), slopes.sum(axis=0))
        return misfit + point @ point / 2, spreads * gradient + point

    best = minimize(loss, np.zeros(len(spreads)), jac=True, method="L-BFGS-B", tol=1e-6).x
    return Odds(by_others + shift(best, terms), by_label, trust, odds.is_calibrated)


def _errors_nearby(
    samples: np.ndarray, labels: np.ndarray, rows: np.ndarray, errors: np.ndarray
) -> list[np.ndarray]:
    """Kernel ridge fits of the estimators' errors on the reviewed `rows`, each without its own.

    The first is over all of them, and the second over those that have a sample's label.
    """
    lengths = np.einsum("ij,ij->i", samples, samples)
    anchors, width = samples[rows], KERNEL_WIDTH * float(lengths.mean()) or 1.0

    def kernels(which: np.ndarray | slice) -> list[np.ndarray]:
        distances = lengths[which, None] + lengths[rows] - 2 * samples[which] @ anchors.T
        near = np.exp(distances.clip(0) / -width)
        return [near, near * (labels[which, None] == labels[rows])]

    inverses = np.linalg.inv(np.array(kernels(rows)) + KERNEL_PENALTY * np.eye(len(rows)))
    coefficients = (inverses @ errors).astype(np.float32)
    fits = stacked(
        lambda block: np.stack(list(map(np.matmul, kernels(block), coefficients)), axis=1),
        len(samples),
        4 * max(len(rows), errors.shape[1]),
    ).transpose(1, 0, 2)
    fits[:, rows] = errors - coefficients / np.einsum("kii->ki", inverses)[..., None]
    return list(fits)
