"""Which labels are safe to change unseen."""

import numpy as np
from scipy.special import logsumexp

from sgr_cli.detection.constants import (
    FEWEST_TO_JUDGE,
    FLAG_ODDS,
    MOST_FLAGS,
    MOST_FLAGS_IN_SMALL_CLASS,
    MOST_OF_A_SMALL_CLASS,
    MOST_OVERLAP,
)
from sgr_cli.detection.evidence import Observations
from sgr_cli.detection.likelihood import Odds, normalised, one_hot, rival_odds, softmax
from sgr_cli.detection.rate import Rates


def flags_of(
    odds: Odds,
    evidence: Observations,
    rates: Rates,
    alternative: np.ndarray,
    spared_classes: np.ndarray,
    n_wrong: float,
) -> np.ndarray:
    """Flag the labels with long odds against them, but not many more than the `n_wrong`.

    Unless trusted samples have calibrated the odds, they can be far off for small classes and for
    overlapping ones. Those are spared, as far as separation or verdicts do not vouch for the odds.
    """
    given, counts = evidence.labels, evidence.counts
    rivals = rival_odds(odds.joint, given)
    # Above 0 where the label is likely wrong, and the alternative is the better bet.
    strengths = np.minimum(
        logsumexp(rivals, axis=1) - np.log(FLAG_ODDS), rivals[np.arange(len(given)), alternative]
    )
    strengths[(counts[given] < FEWEST_TO_JUDGE) | np.isin(given, spared_classes)] = 0
    if not odds.is_calibrated:
        # A small class has more to lose, so the move to a larger one takes longer odds.
        strengths -= np.log(np.maximum(counts[alternative] / np.maximum(counts[given], 1), 1)) / 2
        overlaps = _overlaps(odds.by_others)[given, alternative]
        strengths[overlaps > MOST_OVERLAP + max(rates.separation, odds.trust)] = 0
        share = max(MOST_FLAGS_IN_SMALL_CLASS * rates.for_flags, rates.separation**2, odds.trust)
        strengths = _sparing_small_classes(strengths, evidence, share)
    kept = np.exp(odds.by_label[np.arange(len(given)), given])
    return _strongest(strengths, evidence, kept, MOST_FLAGS * n_wrong)


def _overlaps(logits: np.ndarray) -> np.ndarray:
    """The expected share of each true class (row) that looks most like each class (column)."""
    leaders = one_hot(logits.argmax(axis=1), logits.shape[1])
    return normalised(softmax(logits).T @ leaders + 1e-30)


def _sparing_small_classes(
    strengths: np.ndarray, evidence: Observations, share: float
) -> np.ndarray:
    """Keep the strongest tenth of each class that is smaller than the mean, or this larger share.

    Such a class is learnt least well, so its right labels look wrong most often.
    """
    labels, counts = evidence.open_labels, evidence.counts
    most = np.maximum(MOST_OF_A_SMALL_CLASS * counts, share * counts + 0.5).astype(int)
    n_strong = np.bincount(labels[(strengths > 0) & (labels >= 0)], minlength=len(counts))
    strengths = strengths.copy()
    for label in np.flatnonzero((counts < counts.mean()) & (n_strong > most)):
        first_spared = np.sort(strengths[labels == label])[-most[label] - 1]
        strengths[(evidence.labels == label) & (strengths <= first_spared)] = 0
    return strengths


def _strongest(
    strengths: np.ndarray, evidence: Observations, kept: np.ndarray, most: float
) -> np.ndarray:
    """Flag the strongest cases, up to about `most`, as far as that corrects more than it spoils.

    Each trusted sample that would be flagged stands for right labels that would be spoilt, as far
    as its class has `kept` its label among the others. A swapped class has not.
    """
    is_open = evidence.open_labels >= 0
    is_control = evidence.is_trusted & (evidence.votes is None)  # they have no votes to compare
    rows = np.flatnonzero((strengths > 0) & (is_open | is_control))
    rows = rows[np.argsort(-strengths[rows], kind="stable")]
    n_flags = np.cumsum(is_open[rows])
    n_spoilt = (
        np.cumsum((kept * is_control)[rows]) * is_open.sum() / max(evidence.is_trusted.sum(), 1)
    )
    gains = np.where(n_flags <= np.ceil(most), n_flags - 2 * n_spoilt, 0)
    least = strengths[rows[gains.argmax()]] if (gains > 0).any() else np.inf
    return is_open & (strengths >= least)
