"""What samples of known class teach about the mistakes in the other labels."""

import numpy as np
from scipy.optimize import minimize

from sgr_cli.detection.blocks import stacked
from sgr_cli.detection.constants import (
    FEWEST_TO_JUDGE,
    GROSS_CONFUSION,
    KERNEL_PENALTY,
    LEAST_CHANCE,
    UNSEEN_MISTAKES,
    VERDICT_SLIPS,
    VERDICTS_FOR_HALF_TRUST,
    Leeway,
)
from sgr_cli.detection.evidence import Evidence
from sgr_cli.detection.likelihood import misfit_of, normalised, one_hot, softmax, weighted_sum
from sgr_cli.detection.panel import Panel

_MOST_VERDICTS = 1500  # that are learnt from, since the cost grows with their cube


def trust_in(evidence: Evidence) -> float:
    """From 0 to 1: how much the verdicts count beside what the labels alone showed."""
    n_verdicts = int(evidence.is_reviewed.sum())
    return n_verdicts / (n_verdicts + VERDICTS_FOR_HALF_TRUST)


def unswapped_labels(panel: Panel, evidence: Evidence) -> np.ndarray:
    """The labels to start from, with gross confusions of whole classes undone.

    Labels that are swapped consistently vouch for each other, and can outnumber the known classes.
    So a ridge code that hears only those votes on all samples. The mean vote for a label lies
    between that on its class and that on another, which tells the share of its samples that are
    strangers. Where that is surely large, those with the least votes start in another class.
    """
    labels, truths, n_classes = evidence.best_labels, evidence.truths, evidence.n_classes
    counts = np.bincount(truths[truths >= 0], minlength=n_classes)
    is_learnt, open_labels = counts >= FEWEST_TO_JUDGE, evidence.open_labels
    if is_learnt.sum() < 2:
        return labels
    known = one_hot(truths, n_classes)
    votes = panel.regress(known, truths >= 0)
    means = known.T @ votes / np.maximum(counts, 1)[:, None]
    for label in np.intersect1d(np.flatnonzero(is_learnt), open_labels):
        rows = np.flatnonzero(open_labels == label)
        drift = np.where(is_learnt, votes[rows].mean(axis=0) - means[label], -np.inf)
        fall, drift[label] = -drift[label], -np.inf
        other = drift.argmax()
        gap = means[label, label] - means[other, label]
        spread = np.std(np.append(votes[truths == label, label], votes[rows, label] + fall))
        error = spread * np.sqrt(1 / len(rows) + 0.25 / counts[label] + 0.25 / counts[other])
        if gap > 2 * error and fall - 2 * error > GROSS_CONFUSION * gap:
            strangers = rows[votes[rows, label].argsort()[: round(len(rows) * fall / gap)]]
            labels[strangers] = np.argmax(votes[strangers] + drift, axis=1)
    return labels


def log_chances(logits: np.ndarray) -> np.ndarray:
    return np.log(softmax(logits) + LEAST_CHANCE / logits.shape[1])


def revised(
    samples: np.ndarray, evidence: Evidence, logits: np.ndarray, likelihoods: np.ndarray
) -> np.ndarray:
    """The log of chances times likelihoods, after fitting it to the verdicts.

    The verdicts show how far to trust the witnesses and the labels, and which mistakes similar
    samples had. Picking suspects for review does not bias this, since it conditions on the label.
    """
    labels, n_classes, trust = evidence.labels, evidence.n_classes, trust_in(evidence)
    rows = np.flatnonzero(evidence.is_reviewed)
    rows = np.sort(np.random.default_rng(0).permutation(rows)[:_MOST_VERDICTS])
    truths, given = one_hot(evidence.truths[rows], n_classes), one_hot(labels, n_classes)
    chances = softmax(logits)
    # Floors let a verdict overturn any chance, and reveal mistakes that the labels alone hid.
    by_others = log_chances(logits)
    start = by_others + np.log(normalised(likelihoods.copy()) + trust * UNSEEN_MISTAKES / n_classes)
    clues = [by_others, given, *_errors_nearby(samples, labels, rows, truths - chances[rows])]
    broad = np.sqrt(trust)  # these act on every sample, so a few verdicts must not move them far
    spreads = np.array(
        [broad * Leeway.WITNESSES, broad * Leeway.LABEL, Leeway.NEARBY, Leeway.NEARBY_SAME_LABEL]
        + [Leeway.CLASS] * n_classes
    )
    # A mistaken verdict names any class, or keeps a wrong label.
    kept = np.sum(given[rows] * truths, axis=1, keepdims=True)
    said = (1 - 2 * VERDICT_SLIPS) * truths + VERDICT_SLIPS * (1 / n_classes + kept)
    reviewed = [each[rows] for each in clues]

    def shift(point: np.ndarray, clues: list[np.ndarray]) -> np.ndarray:
        weights, offsets = np.split((spreads * point).astype(np.float32), [len(clues)])
        return weighted_sum(weights, clues) + offsets

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        misfit, slopes = misfit_of(start[rows] + shift(point, reviewed), said, np.ones(len(rows)))
        gradient = np.append(np.tensordot(reviewed, slopes, 2), slopes.sum(axis=0))
        return misfit + point @ point / 2, spreads * gradient + point

    best = minimize(loss, np.zeros(len(spreads)), jac=True, method="L-BFGS-B", tol=1e-6).x
    return start + shift(best, clues)


def _errors_nearby(
    samples: np.ndarray, labels: np.ndarray, rows: np.ndarray, errors: np.ndarray
) -> list[np.ndarray]:
    """Kernel ridge fits of the witnesses' errors on the reviewed `rows`, each without its own.

    The first is over all of them, and the second over those that have a sample's label.
    """
    lengths = np.einsum("ij,ij->i", samples, samples)
    anchors, width = samples[rows], float(lengths.mean()) or 1.0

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
