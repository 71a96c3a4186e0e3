"""The detector's third stage: bound the noise rate, and test whether the features are informative.

Base estimators err less the wider a sample's margin is, and wrong labels do not. So disagreement
on the samples with wide margins measures the noise. A wrong label on a hard sample cannot be told
from overlap between the classes, so the measure is only a lower bound.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtri

from sgr_cli.detection.em import SHARPNESS, EmResult
from sgr_cli.detection.model import margin_ranks, subsample
from sgr_cli.detection.numeric import softmax
from sgr_cli.detection.observations import MIN_CLASS_SIZE

_PRIOR_DECAY = 5.0  # the rate's prior is exponential with a mean of 1/5: weak features are no proof
_QUANTILES = (0.1, 0.8)  # of the rate's posterior, which give the low and the high end
_N_MARGIN_BINS = 40

# The mean margin over its standard deviation, between which classes go from overlapping to
# separated. Two classes need more, since a single yes-or-no column can split the samples in two.
_SEPARATION_OF_TWO, _SEPARATION_OF_MORE = (2.3, 2.6), (1.95, 2.2)

_MIN_LIFT = 0.3  # from chance (0) to perfect (1), of the precision on each class's top samples
_MIN_Z_SCORE = 3.0  # of that lift
_ENOUGH_TOP_SAMPLES = 200  # on which to see whether a class can be recognised
_FULL_WEIGHT_SIZE = 30  # a smaller class is measured less well, and counts less

# EM has found real classes if every base estimator agrees with this share of its soft labels, and
# those match the given labels so many times as often as chance would.
_MIN_AGREEMENT, _MIN_TIMES_CHANCE = 0.8, 5.0


class NoiseRange(NamedTuple):
    """A range for the noise rate, and how far the overlap of classes could explain it."""

    low: float  # what is reported
    high: float  # what the stacker's fit allows for, so that wrong labels do not blur it
    separation: float  # from 0 where classes may overlap, to 1 where wide gaps lie between them

    @property
    def cautious(self) -> float:
        """The rate by which labels are flagged: `low` for overlapping classes, up to `high`."""
        return self.low + self.separation * (self.high - self.low)


def estimate_noise_range(em: EmResult) -> tuple[NoiseRange, bool]:
    """Return the range of the noise rate, and whether the features can judge the labels at all.

    Both come from the logits before EM, which are free of its feedback, unless EM has found
    classes that no feedback explains.
    """
    labels = em.observed.current_labels
    separation = _measure_separation(em.logits_before + em.logits_after / SHARPNESS)
    if _found_real_classes(em) and _beats_chance(em, labels, separation, min_lift=0):
        return NoiseRange(*_estimate_range(em.logits_after, em), separation), True
    # Where most labels are wrong, the known classes can still show that the features are good.
    known = labels, em.observed.true_labels
    is_informative = any(_beats_chance(em, classes, separation) for classes in known)
    return NoiseRange(*_estimate_range(em.logits_before, em), separation), is_informative


def _estimate_range(logits: np.ndarray, em: EmResult) -> tuple[float, float]:
    """Return a low and a high estimate of the noise rate that overlap cannot explain.

    The likelihood by probabilities is conservative, and gives the low one. That by ranks also sees
    errors that it takes for uncertainty, and some that are not there, so it only raises the high.
    """
    labels, weights = em.observed.labels, em.sample_weight * em.observed.is_audited
    if not weights.any() or logits.shape[1] < 2:
        return 1e-6, 1e-6
    # A grid that is even in the square root of the rate, with further points near 0.
    rates = np.linspace(0.1 / np.sqrt(weights.sum() + 1), 0.995, 120) ** 2
    rates = np.unique(np.append(rates, np.geomspace(rates[0], rates[8], 16)))
    low, high = _posterior_quantiles(_likelihood_by_proba(logits, labels, weights, rates), rates)
    by_rank = _posterior_quantiles(_likelihood_by_rank(logits, labels, weights, rates), rates)
    return low, max(high, by_rank[1])


def _posterior_quantiles(log_likelihoods: np.ndarray, rates: np.ndarray) -> list[float]:
    """Take two quantiles of the rate's posterior, marginalised over the columns' parameters."""
    log_prior = np.log(np.gradient(np.sqrt(rates))) - _PRIOR_DECAY * rates
    log_joint = log_likelihoods + log_prior[:, None]
    masses = np.exp(log_joint - log_joint.max()).sum(axis=1)
    return np.interp(_QUANTILES, (masses.cumsum() - masses / 2) / masses.sum(), rates).tolist()


def _likelihood_by_proba(
    logits: np.ndarray, labels: np.ndarray, sample_weight: np.ndarray, rates: np.ndarray
) -> np.ndarray:
    """Return the log likelihood of each rate (row), at each temperature of the logits (column).

    Among many classes it is sharp, since a flip lands on a class that no estimator favours.
    """
    n_classes = logits.shape[1]
    rows, sample_weight = subsample(sample_weight, n_classes)
    kept, flipped = (1 - rates).astype(np.float32), (rates / (n_classes - 1)).astype(np.float32)
    columns = []
    for scale in np.geomspace(0.3, 8, 30).tolist():
        proba = softmax(scale * logits[rows])[np.arange(len(rows)), labels[rows]]
        columns.append(np.log(np.outer(kept, proba) + np.outer(flipped, 1 - proba)) @ sample_weight)
    return np.transpose(columns)


def _likelihood_by_rank(
    logits: np.ndarray, labels: np.ndarray, sample_weight: np.ndarray, rates: np.ndarray
) -> np.ndarray:
    """Return the log likelihood of each rate (row), under each of many error curves (column).

    A curve says how the estimators' own errors fall with the rank of the margin, as they would
    between Gaussian classes. Ranks still work where all margins are equally wide, and the
    probabilities could take flips for uncertainty.
    """
    n_classes, rows = logits.shape[1], np.flatnonzero(sample_weight)
    rows = rows[margin_ranks(logits)[rows].argsort(kind="stable")]
    bins = _N_MARGIN_BINS * np.arange(len(rows)) // len(rows)
    totals = np.bincount(bins, sample_weight[rows])
    n_against = np.bincount(bins, sample_weight[rows] * (logits.argmax(axis=1) != labels)[rows])
    margins = ndtri((1 + (totals.cumsum() - totals / 2) / totals.sum()) / 2)  # half-normal
    intercepts, slopes = np.linspace(0, np.log(n_classes - 1), 4), np.geomspace(0.1, 100, 40)
    errors = expit(intercepts[:, None, None] - np.outer(slopes, margins)).reshape(-1, len(margins))
    rates = rates[:, None, None]
    disagreement = rates + errors * (1 - rates * n_classes / (n_classes - 1))
    return np.log(disagreement) @ n_against + np.log1p(-disagreement) @ (totals - n_against)


def _measure_separation(logits: np.ndarray) -> float:
    """Compare the margins' mean with their spread: 0 where classes may overlap, and at most 1."""
    predicted = logits.argmax(axis=1)
    sizes = np.bincount(predicted)
    if np.count_nonzero(sizes) < 2:
        return 0.0
    runner_up, best = np.partition(logits, -2, axis=1)[:, -2:].T
    margins = best - runner_up
    class_means = np.bincount(predicted, margins, len(sizes)) / np.maximum(sizes, 1)
    spread = np.std(margins - class_means[predicted]) + 1e-6
    class_means = class_means[sizes > 0]
    if len(class_means) == 2:  # their mean is the same wherever unequal sizes put the boundary
        return float(np.interp(class_means.mean() / spread, _SEPARATION_OF_TWO, (0, 1)))
    return float(np.interp(np.quantile(class_means, 0.25) / spread, _SEPARATION_OF_MORE, (0, 1)))


def _found_real_classes(em: EmResult) -> bool:
    """Test whether all base estimators agree with EM's classes, and the labels do beyond chance.

    With many classes that can hold where half of the labels are wrong, and the first scores poor.
    """
    labels = em.observed.current_labels
    labelled = labels >= 0
    if not labelled.any():
        return False
    predicted, labels = em.soft_labels.argmax(axis=1)[labelled], labels[labelled]
    agrees = np.array([scores.argmax(axis=1)[labelled] == predicted for scores in em.scores.values])
    shares = np.bincount(labels) / len(labels)
    return bool(
        agrees.mean(axis=1).min() >= _MIN_AGREEMENT
        and np.mean(agrees & (predicted == labels)) >= _MIN_TIMES_CHANCE * shares @ shares
    )


def _beats_chance(
    em: EmResult, labels: np.ndarray, separation: float, min_lift: float = _MIN_LIFT
) -> bool:
    """Test whether the samples that look most like each class carry its label far beyond chance.

    For a class of n labels, those are the top n/2 samples, or up to n for separated classes. A
    large class is measured on fewer, since wrong labels may have swollen a small one.
    """
    labelled = labels >= 0
    labels, logits = labels[labelled], em.logits_before[labelled]
    counts = np.bincount(labels, minlength=logits.shape[1])
    if np.count_nonzero(counts) < 2:
        return False
    n_top = np.minimum((1 + separation) / 2 * counts, np.maximum(counts / 4, _ENOUGH_TOP_SAMPLES))
    n_top = np.ceil(n_top).astype(int)
    runner_up, best = np.partition(logits, -2, axis=1)[:, -2:].T
    shares, lifts = counts / len(labels), np.zeros(len(counts))
    for label in np.flatnonzero(counts >= MIN_CLASS_SIZE):
        margins = logits[:, label] - np.where(logits[:, label] == best, runner_up, best)
        threshold = np.partition(margins, -n_top[label])[-n_top[label]]
        lifts[label] = np.mean(labels[margins >= threshold] == label) - shares[label]
    weights = np.minimum(counts, _FULL_WEIGHT_SIZE)
    total_weights = np.bincount(labels, em.sample_weight[labelled], len(counts))
    n_effective = total_weights / np.maximum(counts, 1) * n_top  # a group counts less than its rows
    standard_error = np.sqrt(np.sum(weights**2 * shares * (1 - shares) / (n_effective + 0.5)))
    needed = max(min_lift * weights @ (1 - shares), _MIN_Z_SCORE * standard_error)
    return bool(weights @ lifts > needed)
