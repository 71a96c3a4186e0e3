"""From the odds of the classes to a score for each label, and the two tiers."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import bdtrc, expit, logsumexp

from sgr_cli.detection.constants import (
    FEWEST_TO_JUDGE,
    FLAG_ODDS,
    LARGE_CLASS_DISCOUNT,
    MOST_FLAGS,
    MOST_OF_A_SMALL_CLASS,
    MOST_OVERLAP,
    NEARLY_ALL,
)
from sgr_cli.detection.evidence import Evidence
from sgr_cli.detection.likelihood import Odds, normalised, one_hot, softmax
from sgr_cli.detection.rate import Rates
from sgr_cli.detection.trusted import TrustedBound


@dataclass(frozen=True)
class Tiers:
    posterior: np.ndarray  # of each class, given all that was said (n_samples, n_classes)
    alternative: np.ndarray  # the likeliest class but the given one
    scores: np.ndarray  # how suspect the label is, to 1: doubtful above 0.5, and flagged above 0.9
    doubtful: np.ndarray
    flagged: np.ndarray
    doubtful_classes: np.ndarray  # in which nearly every label is doubtful, and so none is flagged
    noise_floor: float | None  # the least share of wrong labels, and never under the flagged share

    def of_rows(self, rows: np.ndarray) -> Self:
        names = "posterior", "alternative", "scores", "doubtful", "flagged"
        return replace(self, **{name: getattr(self, name)[rows] for name in names})


def tiers_of(
    odds: Odds, evidence: Evidence, rates: Rates | None, bound: TrustedBound | None
) -> Tiers:
    """Rank and flag the labels. Without `rates` they cannot be judged, and only verdicts count."""
    given, truths, is_open = evidence.labels, evidence.truths, evidence.open_labels >= 0
    is_corrected = evidence.is_reviewed & (truths != given)
    posterior = odds.posterior(evidence)
    # A class of one or two samples may be a typing error, so it is passed over where that can be.
    is_offered = (evidence.counts >= FEWEST_TO_JUDGE) | evidence.has_too_few
    is_offered[truths[truths >= 0]] = True
    alternative = _rivals(odds.joint, given, is_offered).argmax(axis=1)
    alternative = np.where((truths >= 0) & (truths != given), truths, alternative)
    rivals = _rivals(_for_ranking(odds, evidence), given, is_offered)
    suspicion = expit(logsumexp(rivals, axis=1).astype(float))
    if rates is None:
        scores = np.where(is_open, suspicion / 2, is_corrected)
        return Tiers(posterior, alternative, scores, is_corrected, is_corrected, given[:0], None)

    doubtful = is_open & (rivals.max(axis=1) > 0)
    classes = _doubtful_classes(doubtful, evidence, odds.is_calibrated)
    is_spared = np.isin(given, classes)
    n_audited, n_corrected = max(evidence.is_audited.sum(), 1), is_corrected.sum()
    # Verdicts and trusted samples reveal mistakes that the labels alone hid.
    n_revealed = 0.0
    if odds.trust or odds.is_calibrated:
        n_revealed = np.sum(1 - posterior[np.arange(len(given)), given], where=is_open)
    strengths = np.where(is_spared, 0, _strengths(odds, evidence, alternative))
    if not odds.is_calibrated:
        share = max(rates.separation**2, 1.5 * rates.for_flags, odds.trust)
        overlaps = _overlaps(odds.by_others)[given, alternative]
        strengths[overlaps > MOST_OVERLAP + max(rates.separation, odds.trust)] = 0
        strengths = _sparing_small_classes(strengths, evidence, share)
    n_wrong = max(rates.for_flags * n_audited - n_corrected, n_revealed)
    flagged = _strongest(strengths, evidence, MOST_FLAGS * n_wrong)

    # What the labels alone suggest gives way to what trusted samples prove.
    n_least = n_audited * (rates.floor if bound is None else bound.low)
    if bound is None:
        n_least *= 1 - np.sum(doubtful & is_spared) / max(doubtful.sum(), 1)
    n_least = max(n_least, n_corrected + max(odds.trust * n_revealed, flagged.sum()))
    n_least += evidence.is_audited[list(evidence.dropped)].sum()
    floor = min(float(n_least / n_audited), 1.0)
    scores = np.select(
        [~is_open, flagged, doubtful],
        [is_corrected, 0.9 + 0.1 * suspicion, 0.5 + 0.4 * suspicion],
        0.5 * suspicion,
    )
    flagged |= is_corrected
    return Tiers(posterior, alternative, scores, doubtful | flagged, flagged, classes, floor)


def _for_ranking(odds: Odds, evidence: Evidence) -> np.ndarray:
    """The logits by which labels are ranked: the other samples', until verdicts or votes say more.

    EM sharpens true and false patterns alike, so the logits from before it count half.
    """
    logits = odds.by_others if odds.before_em is None else (odds.by_others + odds.before_em) / 2
    if not odds.is_calibrated:
        logits = _discounted(logits, evidence.counts)
    weight = 1.0 if evidence.votes else odds.trust
    return (1 - weight) * logits + weight * odds.joint if weight else logits


def _discounted(logits: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Shrink the logits of large classes, to which people and rules send their unsure cases."""
    is_common = counts >= min(FEWEST_TO_JUDGE, counts.max())
    centred = logits - logits.mean(axis=1, keepdims=True, where=is_common)
    excess = np.maximum(counts / max(counts[is_common].mean(), 1), 1).astype(np.float32)
    return centred / excess**LARGE_CLASS_DISCOUNT


def _rivals(logits: np.ndarray, labels: np.ndarray, is_offered: np.ndarray | bool) -> np.ndarray:
    """The log odds of each class against the sample's label, and −∞ for that label itself."""
    rivals = np.where(is_offered, logits - logits[np.arange(len(labels)), labels, None], -1e30)
    rivals[labels >= 0, labels[labels >= 0]] = -np.inf
    return rivals


def _doubtful_classes(doubtful: np.ndarray, evidence: Evidence, is_calibrated: bool) -> np.ndarray:
    """Find the classes in which nearly every label is doubtful, and far more than in the others.

    The features do not show such a class, as with a rare outcome or a label that means "skipped".
    That does not make its labels wrong, unless trusted samples or verdicts say so.
    """

    def count(chosen: np.ndarray) -> np.ndarray:
        return np.bincount(evidence.labels[chosen], minlength=evidence.n_classes)

    sizes, hits = count(evidence.open_labels >= 0), count(doubtful)
    elsewhere = (hits.sum() - hits + 0.5) / (sizes.sum() - sizes + 1)
    is_doubtful = (hits >= np.maximum(NEARLY_ALL * sizes, FEWEST_TO_JUDGE)) & (
        bdtrc(hits - 1, sizes, elsewhere) < 0.01
    )
    is_confirmed = evidence.is_reviewed & (evidence.truths == evidence.labels)
    is_shown = count(evidence.is_reviewed) - 2 * count(is_confirmed) >= FEWEST_TO_JUDGE
    if is_calibrated:
        is_shown |= count(evidence.is_trusted) >= FEWEST_TO_JUDGE
    return np.flatnonzero(is_doubtful & ~is_shown)


def _strengths(odds: Odds, evidence: Evidence, alternative: np.ndarray) -> np.ndarray:
    """Above 0 where the label is likely wrong, and the alternative is the better bet."""
    given, counts = evidence.labels, evidence.counts
    rivals = _rivals(odds.joint, given, True)
    against = logsumexp(rivals, axis=1) - np.log(FLAG_ODDS)
    strengths = np.minimum(against, rivals[np.arange(len(given)), alternative])
    if not odds.is_calibrated:  # a small class has more to lose, so leaving it takes longer odds
        strengths -= np.log(np.maximum(counts[alternative] / np.maximum(counts[given], 1), 1)) / 2
    return np.where(counts[given] >= FEWEST_TO_JUDGE, strengths, 0)


def _overlaps(logits: np.ndarray) -> np.ndarray:
    """The expected share of each true class (row) that looks most like each class (column)."""
    leaders = one_hot(logits.argmax(axis=1), logits.shape[1])
    return normalised(softmax(logits).T @ leaders + 1e-30)


def _sparing_small_classes(strengths: np.ndarray, evidence: Evidence, share: float) -> np.ndarray:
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


def _strongest(strengths: np.ndarray, evidence: Evidence, most: float) -> np.ndarray:
    """Flag the strongest cases, up to about `most`, as far as that mends more than it spoils.

    Each trusted sample that would be flagged stands for right labels that would be spoilt.
    """
    is_open = evidence.open_labels >= 0
    rows = np.flatnonzero((strengths > 0) & (is_open | evidence.is_trusted))
    rows = rows[np.argsort(-strengths[rows], kind="stable")]
    n_flags = np.cumsum(is_open[rows])
    n_spoilt = np.cumsum(~is_open[rows]) * is_open.sum() / max(evidence.is_trusted.sum(), 1)
    gains = np.where(n_flags <= np.ceil(most), n_flags - 2 * n_spoilt, 0)
    least = strengths[rows[gains.argmax()]] if (gains > 0).any() else np.inf
    return is_open & (strengths >= least)
