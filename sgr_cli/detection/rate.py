"""How many labels are wrong, and whether the features can tell at all."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtri

from sgr_cli.detection.constants import (
    CLEAR_GAP,
    FEWEST_TO_JUDGE,
    LEAST_CONSISTENCY,
    LEAST_LIFT,
    LEAST_SIGNIFICANCE,
    LEAST_TIMES_CHANCE,
    RATE_PRIOR,
    RATE_QUANTILES,
)
from sgr_cli.detection.likelihood import softmax, subsample


class Rates(NamedTuple):
    """Three estimates of the share of wrong labels."""

    floor: float  # what is reported
    for_flags: float  # the floor where classes overlap, and up to the ceiling where they do not
    ceiling: float  # what the fit allows for, so that wrong labels do not blur its chances


def rates_of(logits: np.ndarray, labels: np.ndarray, importance: np.ndarray) -> Rates:
    """The share of wrong labels that overlapping classes cannot explain.

    Witnesses err less the clearer a sample is, and wrong labels do not. The chances measure that
    soberly, but miss mistakes that go to similar classes. The ranks see those, and also some noise
    that is not there, so they raise the floor only halfway.
    """
    importance = importance * (labels >= 0)
    if not importance.any() or logits.shape[1] < 2:
        return Rates(1e-6, 1e-6, 1e-6)
    grid = np.linspace(0.1 / np.sqrt(importance.sum() + 1), 0.995, 120) ** 2
    grid = np.unique(np.append(grid, np.geomspace(grid[0], grid[8], 16)))
    low, high = _quantiles(_fit_by_chances(logits, labels, importance, grid), grid)
    low_by_rank, high_by_rank = _quantiles(_fit_by_rank(logits, labels, importance, grid), grid)
    floor, ceiling = max(low, (low + low_by_rank) / 2), max(high, high_by_rank)
    return Rates(floor, floor + _apartness(logits) * (ceiling - floor), ceiling)


def _quantiles(fits: np.ndarray, rates: np.ndarray) -> list[float]:
    """Of the rate's posterior, from a row of log likelihoods for each rate."""
    fits = fits + (np.log(np.gradient(np.sqrt(rates))) - RATE_PRIOR * rates)[:, None]
    masses = np.exp(fits - fits.max()).sum(axis=1)
    return np.interp(RATE_QUANTILES, (masses.cumsum() - masses / 2) / masses.sum(), rates).tolist()


def _apartness(logits: np.ndarray) -> float:
    """From 0 where classes may overlap, to 1 where each class's samples all lead by a wide gap."""
    runner_up, best = np.partition(logits, -2, axis=1)[:, -2:].T
    leads, leaders = best - runner_up, logits.argmax(axis=1)
    sizes = np.bincount(leaders, minlength=logits.shape[1])
    means = np.bincount(leaders, leads, len(sizes)) / np.maximum(sizes, 1)
    spread = np.std(leads - means[leaders]) + 1e-6
    return float(np.interp(np.quantile(means[sizes > 0], 0.25) / spread, CLEAR_GAP, (0, 1)))


def _fit_by_chances(
    logits: np.ndarray, labels: np.ndarray, importance: np.ndarray, rates: np.ndarray
) -> np.ndarray:
    """The log likelihood of each rate (row), with the logits at each of many scales (column).

    Among many classes it is sharp, since a flip lands on a class that no witness favours.
    """
    n_classes = logits.shape[1]
    rows, importance = subsample(importance, n_classes)
    kept, flipped = (1 - rates).astype(np.float32), (rates / (n_classes - 1)).astype(np.float32)
    fits = []
    for scale in np.geomspace(0.3, 8, 30).tolist():
        own = softmax(scale * logits[rows])[np.arange(len(rows)), labels[rows]]
        fits.append(np.log(np.outer(kept, own) + np.outer(flipped, 1 - own)) @ importance)
    return np.transpose(fits)


def _fit_by_rank(
    logits: np.ndarray, labels: np.ndarray, importance: np.ndarray, rates: np.ndarray
) -> np.ndarray:
    """The same, from how disagreement falls with the rank of a sample's clarity.

    The witnesses' own errors are taken to fall as between Gaussian classes. Ranks still work
    where all votes are equally clear, and the chances could pass flips off as doubt.
    """
    n_classes, known = logits.shape[1], np.flatnonzero(importance)
    order = known[clarity(logits)[known].argsort(kind="stable")]
    bins = 40 * np.arange(len(order)) // len(order)
    totals = np.bincount(bins, importance[order])
    against = np.bincount(bins, importance[order] * (logits.argmax(axis=1) != labels)[order])
    depths = ndtri((1 + (totals.cumsum() - totals / 2) / totals.sum()) / 2)
    starts, slopes = np.linspace(0, np.log(n_classes - 1), 4), np.geomspace(0.1, 100, 40)
    errors = expit(starts[:, None, None] - np.outer(slopes, depths)).reshape(-1, len(depths))
    rates = rates[:, None, None]
    disagreement = rates + errors * (1 - rates * n_classes / (n_classes - 1))
    return np.log(disagreement) @ against + np.log1p(-disagreement) @ (totals - against)


def clarity(logits: np.ndarray) -> np.ndarray:
    """From 0 to 1: the rank of a sample's lead among all that are led by the same class.

    Wrong labels blur the votes for their class, so ranks across classes would hide them.
    """
    leaders = logits.argmax(axis=1)
    others = np.exp(logits - logits.max(axis=1, keepdims=True))
    others[np.arange(len(others)), leaders] = 0
    places = np.lexsort((-others.sum(axis=1), leaders)).argsort()
    sizes = np.bincount(leaders)
    return (places - (sizes.cumsum() - sizes)[leaders] + 0.5) / sizes[leaders]


def found_classes(votes: Sequence[np.ndarray], beliefs: np.ndarray, labels: np.ndarray) -> bool:
    """Whether every witness bears out the beliefs, and they match the labels far beyond chance.

    With many classes that can hold where half of the labels are wrong, and the first votes poor.
    """
    known = labels >= 0
    if not known.any():
        return False
    believed, shares = beliefs.argmax(axis=1)[known], np.bincount(labels[known]) / known.sum()
    is_borne_out = np.array([each.argmax(axis=1)[known] == believed for each in votes])
    matches = np.mean(is_borne_out & (believed == labels[known]))
    return bool(
        is_borne_out.mean(axis=1).min() >= LEAST_CONSISTENCY
        and matches >= LEAST_TIMES_CHANCE * shares @ shares
    )


def can_judge(
    logits: np.ndarray, labels: np.ndarray, importance: np.ndarray, least_lift: float = LEAST_LIFT
) -> bool:
    """Whether the samples that look most like each class carry its label far beyond chance."""
    known = labels >= 0
    labels, logits = labels[known], logits[known]
    counts = np.bincount(labels, minlength=logits.shape[1])
    if np.count_nonzero(counts) < 2:
        return False
    runner_up, best = np.partition(logits, -2, axis=1)[:, -2:].T
    shares, n_clearest, lifts = counts / len(labels), (counts + 1) // 2, np.zeros(len(counts))
    sizes = np.bincount(labels, importance[known], len(counts))
    for label in np.flatnonzero(counts >= FEWEST_TO_JUDGE):
        leads = logits[:, label] - np.where(logits[:, label] == best, runner_up, best)
        least = np.partition(leads, -n_clearest[label])[-n_clearest[label]]
        lifts[label] = np.mean(labels[leads >= least] == label) - shares[label]
    weights = np.minimum(counts, 30)  # a small class is measured less well
    error = np.sqrt(np.sum(weights**2 * shares * (1 - shares) / (sizes / 2 + 0.5)))
    return bool(
        weights @ lifts > max(least_lift * weights @ (1 - shares), LEAST_SIGNIFICANCE * error)
    )
