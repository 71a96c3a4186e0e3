"""From the fitted likelihood to a score for each label, and the two tiers."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logsumexp

from sgr_cli.detection.constants import FEWEST_TO_JUDGE, FLAG_ODDS, LARGE_CLASS_DISCOUNT, MOST_FLAGS
from sgr_cli.detection.evidence import Evidence
from sgr_cli.detection.likelihood import posterior_of
from sgr_cli.detection.rate import Rates


@dataclass(frozen=True)
class Odds:
    """Logs for each sample and class, each up to a term that is the same within a row."""

    by_others: np.ndarray  # what the other samples say
    by_label: np.ndarray  # the likelihood of the sample's own label or votes
    trust: float = 0.0  # in what verdicts taught, from 0 to 1

    @property
    def joint(self) -> np.ndarray:
        return self.by_others + self.by_label

    def posterior(self, evidence: Evidence) -> np.ndarray:
        return posterior_of(self.joint, evidence.settled(np.ones_like(self.by_label)))


@dataclass(frozen=True)
class Tiers:
    posterior: np.ndarray  # of each class, given all that was said (n_samples, n_classes)
    alternative: np.ndarray  # the likeliest class but the given one
    scores: np.ndarray  # how suspect the label is, from 0 to 1. Only a flagged one has over ½
    doubtful: np.ndarray
    flagged: np.ndarray
    noise_rate: float | None  # a floor for the share of wrong labels


def tiers_of(odds: Odds, evidence: Evidence, n_wrong: Rates | None) -> Tiers:
    """`n_wrong` has the rates as counts of labels. Without it, only verdicts change a label."""
    given, counts, is_open = evidence.labels, evidence.counts, evidence.open_labels >= 0
    rows, is_corrected = np.arange(len(given)), evidence.is_reviewed & (evidence.truths != given)
    posterior = odds.posterior(evidence)
    # A class of one or two samples may be a typing error, so it is passed over where that can be.
    is_offered = (counts >= FEWEST_TO_JUDGE) | evidence.has_too_few
    is_offered[evidence.truths[evidence.truths >= 0]] = True
    alternative = _best_other(posterior, given, is_offered)

    # Single labels are ranked by the other samples, until verdicts show how they go wrong.
    weight = 1.0 if evidence.votes else odds.trust
    ranking = (1 - weight) * _discounted(odds.by_others, counts) + weight * odds.joint
    rival = _best_other(ranking, given, is_offered)
    margins = (ranking[rows, rival] - ranking[rows, given]).astype(float)
    doubtful, flagged, noise_rate = np.zeros_like(is_open), np.zeros_like(is_open), None
    if n_wrong is not None:
        n_corrected = is_corrected.sum()
        # Verdicts reveal mistakes that the labels alone hid.
        revealed = np.sum(1 - posterior[rows, given], where=is_open) if odds.trust else 0
        n_likely = max(n_wrong.for_flags - n_corrected, revealed)
        flagged = _flags(odds, evidence, alternative, n_likely)
        doubtful = flagged | (is_open & (margins > 0))
        n_least = max(n_wrong.floor, n_corrected + odds.trust * revealed)
        n_least += evidence.is_audited[list(evidence.dropped)].sum()
        noise_rate = min(float(n_least / max(evidence.is_audited.sum(), 1)), 1.0)
    scores = np.where(is_open, (expit(margins) + flagged) / 2, is_corrected)
    return Tiers(
        posterior, alternative, scores, doubtful | is_corrected, flagged | is_corrected, noise_rate
    )


def _flags(odds: Odds, evidence: Evidence, alternative: np.ndarray, n_wrong: float) -> np.ndarray:
    """The labels with long odds against them, but not many more than are known to be wrong."""
    given, counts = evidence.labels, evidence.counts
    rows = np.flatnonzero((evidence.open_labels >= 0) & (counts[given] >= FEWEST_TO_JUDGE))
    given, alternative = given[rows], alternative[rows]
    against = _against(odds.joint[rows], given, alternative)
    # A small class has more to lose, so the move to a larger one takes longer odds.
    against -= np.log(np.maximum(counts[alternative] / counts[given], 1)) / 2
    strongest = np.argsort(-against, kind="stable")[: int(np.ceil(MOST_FLAGS * n_wrong))]
    flagged = np.zeros(len(evidence.labels), bool)
    flagged[rows[strongest]] = against[strongest] > 0
    return flagged


def _against(logs: np.ndarray, given: np.ndarray, alternative: np.ndarray) -> np.ndarray:
    """Above 0 where the label is likely wrong, and the alternative is the better bet."""
    rows = np.arange(len(logs))
    others = logs - logs[rows, given, None]
    others[rows, given] = -np.inf
    return np.minimum(logsumexp(others, axis=1) - np.log(FLAG_ODDS), others[rows, alternative])


def _discounted(logits: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """People send their unsure cases to the large classes, so votes for those count less."""
    is_common = counts >= min(FEWEST_TO_JUDGE, counts.max())
    centred = logits - logits.mean(axis=1, keepdims=True, where=is_common)
    excess = np.maximum(counts / max(counts[is_common].mean(), 1), 1).astype(np.float32)
    return centred / excess**LARGE_CLASS_DISCOUNT


def _best_other(values: np.ndarray, labels: np.ndarray, is_offered: np.ndarray) -> np.ndarray:
    rivals = np.where(is_offered, values, np.finfo(np.float32).min)
    rivals[labels >= 0, labels[labels >= 0]] = -np.inf
    return rivals.argmax(axis=1)
