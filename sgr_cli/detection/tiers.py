"""From the odds of the classes to a score for each label, and the two tiers."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import bdtrc, expit, logsumexp

from sgr_cli.detection.constants import FEWEST_TO_JUDGE, LARGE_CLASS_DISCOUNT, NEARLY_ALL
from sgr_cli.detection.evidence import Observations
from sgr_cli.detection.flags import flags_of
from sgr_cli.detection.likelihood import Odds, rival_odds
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
        """Take these samples, in this order."""
        names = "posterior", "alternative", "scores", "doubtful", "flagged"
        return replace(self, **{name: getattr(self, name)[rows] for name in names})


def tiers_of(
    odds: Odds, evidence: Observations, rates: Rates | None, bound: TrustedBound | None
) -> Tiers:
    """Rank and flag the labels. Without `rates` they cannot be judged, and only verdicts count."""
    given, truths, is_open = evidence.labels, evidence.truths, evidence.open_labels >= 0
    is_corrected = evidence.is_reviewed & (truths != given)
    posterior = odds.posterior(evidence)
    # A class of one or two samples may be a typing error, so it is passed over where that can be.
    is_offered = (evidence.counts >= FEWEST_TO_JUDGE) | evidence.has_too_few
    is_offered[truths[truths >= 0]] = True
    alternative = rival_odds(odds.joint, given, is_offered).argmax(axis=1)
    alternative = np.where((truths >= 0) & (truths != given), truths, alternative)
    rivals = rival_odds(_for_ranking(odds, evidence), given, is_offered)
    suspicion = expit(logsumexp(rivals, axis=1).astype(float))
    if rates is None:
        scores = np.where(is_open, suspicion / 2, is_corrected)
        return Tiers(posterior, alternative, scores, is_corrected, is_corrected, given[:0], None)

    doubtful = is_open & (rivals.max(axis=1) > 0)
    classes = _doubtful_classes(doubtful, evidence, odds.is_calibrated)
    n_audited, n_corrected = max(evidence.is_audited.sum(), 1), is_corrected.sum()
    # Verdicts and trusted samples reveal mistakes that the labels alone hid.
    n_revealed = 0.0
    if odds.trust or odds.is_calibrated:
        n_revealed = np.sum(1 - posterior[np.arange(len(given)), given], where=is_open)
    n_wrong = max(rates.for_flags * n_audited - n_corrected, n_revealed)
    flagged = flags_of(odds, evidence, rates, alternative, classes, n_wrong)

    # What the labels alone suggest gives way to what trusted samples prove.
    if bound is None:
        share_of_classes = np.sum(doubtful & np.isin(given, classes)) / max(doubtful.sum(), 1)
        n_least = n_audited * rates.floor * (1 - share_of_classes)
    else:
        n_least = n_audited * bound.low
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


def _for_ranking(odds: Odds, evidence: Observations) -> np.ndarray:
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


def _doubtful_classes(
    doubtful: np.ndarray, evidence: Observations, is_calibrated: bool
) -> np.ndarray:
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
