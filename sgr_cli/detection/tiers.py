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
    NEARLY_ALL,
)
from sgr_cli.detection.evidence import Evidence
from sgr_cli.detection.likelihood import Odds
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
    given, is_open = evidence.labels, evidence.open_labels >= 0
    is_corrected = evidence.is_reviewed & (evidence.truths != given)
    posterior = odds.posterior(evidence)
    # A class of one or two samples may be a typing error, so it is passed over where that can be.
    is_offered = (evidence.counts >= FEWEST_TO_JUDGE) | evidence.has_too_few
    is_offered[evidence.truths[evidence.truths >= 0]] = True
    alternative = _best_other(odds.joint, given, is_offered)
    alternative = np.where(
        (evidence.truths >= 0) & (evidence.truths != given), evidence.truths, alternative
    )
    suspicion = expit(_margins(odds, evidence, is_offered))
    if rates is None:
        scores = np.where(is_open, suspicion / 2, is_corrected)
        return Tiers(posterior, alternative, scores, is_corrected, is_corrected, given[:0], None)

    n_audited, n_corrected = max(evidence.is_audited.sum(), 1), is_corrected.sum()
    # Verdicts and trusted samples reveal mistakes that the labels alone hid.
    expected = np.sum(1 - posterior[np.arange(len(given)), given], where=is_open)
    revealed = expected if odds.trust or odds.is_calibrated else 0
    n_wrong = max(rates.for_flags * n_audited - n_corrected, revealed)
    doubtful = is_open & (suspicion > 0.5)
    classes = _doubtful_classes(doubtful, evidence, odds.is_calibrated)
    is_spared = np.isin(given, classes)
    flagged = _flags(odds, evidence, alternative, is_spared, n_wrong)

    # What the labels alone suggest gives way to what trusted samples prove.
    n_least = n_audited * (rates.floor if bound is None else bound.low)
    n_least *= 1 - np.sum(doubtful & is_spared) / max(doubtful.sum(), 1)
    n_least = max(n_least, n_corrected + max(odds.trust * revealed, flagged.sum()))
    n_least += evidence.is_audited[list(evidence.dropped)].sum()
    scores = np.select(
        [~is_open, flagged, doubtful],
        [is_corrected, 0.9 + 0.1 * suspicion, 0.1 + 0.8 * suspicion],
        suspicion,
    )
    flagged |= is_corrected
    floor = min(float(n_least / n_audited), 1.0)
    return Tiers(posterior, alternative, scores, doubtful | flagged, flagged, classes, floor)


def _margins(odds: Odds, evidence: Evidence, is_offered: np.ndarray) -> np.ndarray:
    """The log odds of each label's strongest rival.

    Single labels are ranked by the other samples, until verdicts show how they go wrong.
    """
    rows, given = np.arange(len(evidence.labels)), evidence.labels
    weight = 1.0 if evidence.votes else odds.trust
    by_others = (
        odds.by_others if odds.is_calibrated else _discounted(odds.by_others, evidence.counts)
    )
    ranking = (1 - weight) * by_others + weight * odds.joint
    rival = _best_other(ranking, given, is_offered)
    return (ranking[rows, rival] - ranking[rows, given]).astype(float)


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


def _flags(
    odds: Odds, evidence: Evidence, alternative: np.ndarray, is_spared: np.ndarray, n_wrong: float
) -> np.ndarray:
    """The labels with long odds against them, but not many more than are known to be wrong."""
    given, counts, is_open = evidence.labels, evidence.counts, evidence.open_labels >= 0
    against = _against(odds.joint, given, alternative)
    # A small class has more to lose, so the move to a larger one takes longer odds.
    against -= np.log(np.maximum(counts[alternative] / np.maximum(counts[given], 1), 1)) / 2
    is_candidate = (against > 0) & (counts[given] >= FEWEST_TO_JUDGE) & ~is_spared
    rows = np.flatnonzero(is_candidate & (is_open | evidence.is_trusted))
    rows = rows[np.argsort(-against[rows], kind="stable")]
    # Each trusted sample that would be flagged stands for right labels that would be spoilt.
    n_flags = np.cumsum(is_open[rows])
    n_spoilt = np.cumsum(~is_open[rows]) * is_open.sum() / max(evidence.is_trusted.sum(), 1)
    gains = np.where(n_flags <= np.ceil(MOST_FLAGS * n_wrong), n_flags - 2 * n_spoilt, 0)
    least = against[rows[gains.argmax()]] if (gains > 0).any() else np.inf
    return is_candidate & is_open & (against >= least)


def _against(logs: np.ndarray, given: np.ndarray, alternative: np.ndarray) -> np.ndarray:
    """Above 0 where the label is likely wrong, and the alternative is the better bet."""
    rows = np.arange(len(logs))
    others = logs - logs[rows, given, None]
    others[rows, given] = -np.inf
    return np.minimum(logsumexp(others, axis=1) - np.log(FLAG_ODDS), others[rows, alternative])


def _discounted(logits: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """People send their unsure cases to the large classes, so scores for those count less."""
    is_common = counts >= min(FEWEST_TO_JUDGE, counts.max())
    centred = logits - logits.mean(axis=1, keepdims=True, where=is_common)
    excess = np.maximum(counts / max(counts[is_common].mean(), 1), 1).astype(np.float32)
    return centred / excess**LARGE_CLASS_DISCOUNT


def _best_other(values: np.ndarray, labels: np.ndarray, is_offered: np.ndarray) -> np.ndarray:
    rivals = np.where(is_offered, values, np.finfo(np.float32).min)
    rivals[labels >= 0, labels[labels >= 0]] = -np.inf
    return rivals.argmax(axis=1)
