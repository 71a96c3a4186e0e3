"""How many labels are wrong, and whether the features can tell at all."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtri

from sgr_cli.detection.constants import (
    FEWEST_TO_JUDGE,
    LEAST_CONSISTENCY,
    LEAST_LIFT,
    LEAST_SIGNIFICANCE,
    LEAST_TIMES_CHANCE,
    RATE_PRIOR,
    RATE_QUANTILES,
    SEPARATION_OF_MORE,
    SEPARATION_OF_TWO,
    SHARPNESS,
)
from sgr_cli.detection.em import EmResult
from sgr_cli.detection.evidence import Observations
from sgr_cli.detection.likelihood import margin_ranks, softmax, subsample

_ENOUGH_CLEAREST = 200  # samples, on which to see whether a class can be recognised


class Rates(NamedTuple):
    """The range of the share of wrong labels, and how far overlap could explain them."""

    floor: float  # what is reported
    ceiling: float  # what the fit allows for, so that wrong labels do not blur its probabilities
    separation: float  # from 0 where classes may overlap, to 1 where wide gaps lie between them

    @property
    def for_flags(self) -> float:
        """The floor where classes overlap, and up to the ceiling where they do not."""
        return self.floor + self.separation * (self.ceiling - self.floor)


def noise_rates(
    em: EmResult, evidence: Observations, sample_weights: np.ndarray
) -> tuple[Rates, bool]:
    """Estimate the share of wrong labels, and say whether the labels can be judged at all.

    In EM a label echoes back from its neighbours. So both come from the scores before it, unless
    it has found classes that no echo explains.
    """
    logits, labels = em.first_logits, evidence.best_labels
    separation = _separation(logits + em.last_logits / SHARPNESS)
    is_found = _found_classes(em.scores.values, em.soft_labels, labels)
    if is_found and _can_judge(logits, labels, sample_weights, separation, least_lift=0):
        return Rates(*_range(em.last_logits, evidence, sample_weights), separation), True
    rates = Rates(*_range(logits, evidence, sample_weights), separation)
    # Where most labels are wrong, the known classes can still show that the features are good.
    known = labels, evidence.truths
    return rates, any(_can_judge(logits, each, sample_weights, separation) for each in known)


def _range(
    logits: np.ndarray, evidence: Observations, sample_weights: np.ndarray
) -> tuple[float, float]:
    """A floor and a ceiling for the share of wrong labels that overlap cannot explain.

    Base estimators err less the wider a sample's margin is, and wrong labels do not. A fit by the
    probabilities measures that soberly, and gives the floor. A fit by ranks also sees mistakes
    that those pass off as doubt, and some that are not there, so it only raises the ceiling.
    """
    labels, weights = evidence.labels, sample_weights * evidence.is_audited
    if not weights.any() or logits.shape[1] < 2:
        return 1e-6, 1e-6
    grid = np.linspace(0.1 / np.sqrt(weights.sum() + 1), 0.995, 120) ** 2
    grid = np.unique(np.append(grid, np.geomspace(grid[0], grid[8], 16)))
    low, high = _quantiles(_fit_by_probabilities(logits, labels, weights, grid), grid)
    return low, max(high, _quantiles(_fit_by_rank(logits, labels, weights, grid), grid)[1])


def _quantiles(fits: np.ndarray, rates: np.ndarray) -> list[float]:
    """Take two quantiles of the rate's posterior, given a row of log likelihoods for each rate."""
    fits = fits + (np.log(np.gradient(np.sqrt(rates))) - RATE_PRIOR * rates)[:, None]
    masses = np.exp(fits - fits.max()).sum(axis=1)
    return np.interp(RATE_QUANTILES, (masses.cumsum() - masses / 2) / masses.sum(), rates).tolist()


def _separation(logits: np.ndarray) -> float:
    """Compare the margins' mean with their spread: 0 where classes may overlap, and at most 1."""
    likeliest = logits.argmax(axis=1)
    sizes = np.bincount(likeliest)
    if np.count_nonzero(sizes) < 2:
        return 0.0
    runner_up, best = np.partition(logits, -2, axis=1)[:, -2:].T
    margins = best - runner_up
    means = np.bincount(likeliest, margins, len(sizes)) / np.maximum(sizes, 1)
    spread = np.std(margins - means[likeliest]) + 1e-6
    means = means[sizes > 0]
    if len(means) == 2:  # their mean is the same wherever unequal sizes put the boundary
        return float(np.interp(means.mean() / spread, SEPARATION_OF_TWO, (0, 1)))
    return float(np.interp(np.quantile(means, 0.25) / spread, SEPARATION_OF_MORE, (0, 1)))


def _fit_by_probabilities(
    logits: np.ndarray, labels: np.ndarray, sample_weights: np.ndarray, rates: np.ndarray
) -> np.ndarray:
    """The log likelihood of each rate (row), with the logits at each of many scales (column).

    Among many classes it is sharp, since a flip lands on a class that no estimator favours.
    """
    n_classes = logits.shape[1]
    rows, sample_weights = subsample(sample_weights, n_classes)
    kept, flipped = (1 - rates).astype(np.float32), (rates / (n_classes - 1)).astype(np.float32)
    fits = []
    for scale in np.geomspace(0.3, 8, 30).tolist():
        own = softmax(scale * logits[rows])[np.arange(len(rows)), labels[rows]]
        fits.append(np.log(np.outer(kept, own) + np.outer(flipped, 1 - own)) @ sample_weights)
    return np.transpose(fits)


def _fit_by_rank(
    logits: np.ndarray, labels: np.ndarray, sample_weights: np.ndarray, rates: np.ndarray
) -> np.ndarray:
    """The log likelihood of each rate (row), from how disagreement falls as the margin widens.

    The estimators' own errors are taken to fall as between Gaussian classes. Ranks still work
    where all scores are equally clear, and the probabilities could pass flips off as doubt.
    """
    n_classes, known = logits.shape[1], np.flatnonzero(sample_weights)
    order = known[margin_ranks(logits)[known].argsort(kind="stable")]
    bins = 40 * np.arange(len(order)) // len(order)
    totals = np.bincount(bins, sample_weights[order])
    against = np.bincount(bins, sample_weights[order] * (logits.argmax(axis=1) != labels)[order])
    depths = ndtri((1 + (totals.cumsum() - totals / 2) / totals.sum()) / 2)
    starts, slopes = np.linspace(0, np.log(n_classes - 1), 4), np.geomspace(0.1, 100, 40)
    errors = expit(starts[:, None, None] - np.outer(slopes, depths)).reshape(-1, len(depths))
    rates = rates[:, None, None]
    disagreement = rates + errors * (1 - rates * n_classes / (n_classes - 1))
    return np.log(disagreement) @ against + np.log1p(-disagreement) @ (totals - against)


def _found_classes(
    scores: Sequence[np.ndarray], soft_labels: np.ndarray, labels: np.ndarray
) -> bool:
    """Whether all base estimators bear out the soft labels, which match the labels beyond chance.

    With many classes that can hold where half of the labels are wrong, and the first scores poor.
    """
    known = labels >= 0
    if not known.any():
        return False
    believed, shares = soft_labels.argmax(axis=1)[known], np.bincount(labels[known]) / known.sum()
    is_borne_out = np.array([each.argmax(axis=1)[known] == believed for each in scores])
    matches = np.mean(is_borne_out & (believed == labels[known]))
    return bool(
        is_borne_out.mean(axis=1).min() >= LEAST_CONSISTENCY
        and matches >= LEAST_TIMES_CHANCE * shares @ shares
    )


def _can_judge(
    logits: np.ndarray,
    labels: np.ndarray,
    sample_weights: np.ndarray,
    separation: float,
    least_lift: float = LEAST_LIFT,
) -> bool:
    """Whether the samples that look most like each class carry its label far beyond chance.

    For a class of n labels, those are n/2 samples, or up to n where the classes are separated.
    A large class is measured on fewer, since wrong labels may have swollen a small one.
    """
    known = labels >= 0
    labels, logits = labels[known], logits[known]
    counts = np.bincount(labels, minlength=logits.shape[1])
    if np.count_nonzero(counts) < 2:
        return False
    n_clearest = np.minimum((1 + separation) / 2 * counts, np.maximum(counts / 4, _ENOUGH_CLEAREST))
    n_clearest = np.ceil(n_clearest).astype(int)
    runner_up, best = np.partition(logits, -2, axis=1)[:, -2:].T
    shares, lifts = counts / len(labels), np.zeros(len(counts))
    for label in np.flatnonzero(counts >= FEWEST_TO_JUDGE):
        margins = logits[:, label] - np.where(logits[:, label] == best, runner_up, best)
        least = np.partition(margins, -n_clearest[label])[-n_clearest[label]]
        lifts[label] = np.mean(labels[margins >= least] == label) - shares[label]
    weights = np.minimum(counts, 30)  # a small class is measured less well
    independence = np.bincount(labels, sample_weights[known], len(counts)) / np.maximum(counts, 1)
    error = np.sqrt(np.sum(weights**2 * shares * (1 - shares) / (independence * n_clearest + 0.5)))
    return bool(
        weights @ lifts > max(least_lift * weights @ (1 - shares), LEAST_SIGNIFICANCE * error)
    )
