"""What trusted samples prove about the share of wrong labels among the others."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sgr_cli.detection.constants import BOUND_ERRORS, LEAST_GAP, LEAST_PROBABILITY
from sgr_cli.detection.evidence import Observations
from sgr_cli.detection.likelihood import fit_likelihood, one_hot, softmax

_N_FOLDS = 5


class TrustedBound(NamedTuple):
    """Shares of the audited labels. A drift in the features can pass for wrong labels."""

    low: float  # at least so many are wrong
    high: float  # the most random mistakes that could go unnoticed. Others can hide beyond it
    margin: float  # the sampling error that `low` allows for


def trusted_bound(
    scores: Sequence[np.ndarray],
    evidence: Observations,
    sample_weights: np.ndarray,
) -> TrustedBound:
    """Bound the share of wrong labels, given the base estimators' standardised `scores`.

    Take any test f(x, label) between 0 and 1. A wrong label changes it by at most 1, so its means
    over the trusted and the audited samples differ by at most the share of wrong labels. The gap
    is widest for the test "this label is likelier as a true class than as a given one". A second
    test, the label's probability as a true class, shows how much could be missed.
    """
    labels, is_trusted = evidence.labels, evidence.is_trusted
    n_trusted = np.bincount(labels[is_trusted], minlength=evidence.n_classes)
    is_batch = evidence.is_audited & (n_trusted[labels] > 0) & (sample_weights > 0)
    if not is_batch.any():
        return TrustedBound(0.0, 1.0, 1.0)
    n_given = np.bincount(labels[is_batch], minlength=evidence.n_classes)
    targets = one_hot(labels, evidence.n_classes)
    as_given = softmax(_cross_fitted(scores, targets, sample_weights * is_batch))
    logits = _cross_fitted(scores, targets, sample_weights * is_trusted)

    # Trusted samples are often picked class by class. They then get the batch's class sizes.
    def drift(class_weights: np.ndarray) -> float:
        mean = np.average(as_given[is_trusted], axis=0, weights=class_weights[labels[is_trusted]])
        return float(np.linalg.norm(mean - as_given[is_batch].mean(axis=0)))

    class_weights = min(np.ones(len(n_given)), n_given / np.maximum(n_trusted, 1), key=drift)
    as_true = softmax(logits + np.log(class_weights + 1e-3 * class_weights.max(), dtype=np.float32))
    weights = sample_weights * np.where(is_trusted, class_weights[labels], 1)
    rows = np.arange(len(labels))

    def gap(test: np.ndarray) -> tuple[float, float]:
        """Measure a test's gap and its standard error, which its expected value makes smaller."""
        results = test[rows, labels] - np.einsum("ij,ij->i", test, as_true)
        trusted, batch = (_mean(results[each], weights[each]) for each in (is_trusted, is_batch))
        return trusted[0] - batch[0], float(np.hypot(trusted[1], batch[1]))

    log_ratios = np.log((as_true + LEAST_PROBABILITY) / (as_given + LEAST_PROBABILITY))
    agreement = softmax(logits - np.log(n_trusted + 0.5, dtype=np.float32))
    gaps = gap(agreement), gap(np.clip(0.5 + 3 * log_ratios, 0, 1))  # a step, with a soft edge
    proved = [size - BOUND_ERRORS * error for size, error in gaps if size > LEAST_GAP * error]
    low = min(max(proved, default=0.0), 1.0)

    disagreement, margin = max(gaps[0][0], 0), BOUND_ERRORS * gaps[0][1]
    own = np.average(agreement[rows, labels][is_trusted], weights=weights[is_trusted])
    sensitivity = max(own - (1 - own) / (evidence.n_classes - 1), 1e-9)  # to a random mistake
    high = np.clip((disagreement + margin) / sensitivity, low, 1)
    covered = is_batch.sum() / evidence.is_audited.sum()  # the other labels may all be wrong
    return TrustedBound(float(covered * low), float(1 - covered * (1 - high)), margin)


def _cross_fitted(
    scores: Sequence[np.ndarray], targets: np.ndarray, sample_weights: np.ndarray
) -> np.ndarray:
    """Logits for all samples, each from a fit that left out its fold."""
    folds = np.random.default_rng(0).permutation(len(targets)) % _N_FOLDS
    logits = np.empty_like(targets)
    for fold in range(_N_FOLDS):
        weights = sample_weights * (folds != fold)
        fit = fit_likelihood(scores, targets, weights, weights @ targets)
        logits[folds == fold] = fit.logits([each[folds == fold] for each in scores])
    return logits


def _mean(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The mean and its standard error, with one made-up failure, since a few can all pass."""
    shares = weights / weights.sum()
    mean = float(shares @ values)
    return mean, float(np.sqrt(np.square(shares * (values - mean)).sum() + shares @ shares**2))
