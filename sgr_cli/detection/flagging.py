"""The detector's last stage: rank the labels, and mark them as doubtful or flagged.

A label is *doubtful* if the other samples favour another class. It is *flagged* if it is likely
wrong even at a cautious noise rate, so that it is safe to change without a review.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import bdtrc, expit, logsumexp

from sgr_cli.detection.calibration import TrustedBound
from sgr_cli.detection.model import LogPosterior
from sgr_cli.detection.noise_rate import NoiseRange
from sgr_cli.detection.numeric import normalise_rows, one_hot, softmax
from sgr_cli.detection.observations import MIN_CLASS_SIZE, Observations

# A power of a class's size, by which its logits are divided in the ranking. Labels alone cannot
# show that unsure cases went to the large classes, so it is assumed: docs/audit-results.md has
# what it gains on real errors, and what it costs on random ones.
LARGE_CLASS_DISCOUNT = 1.25

_MIN_FLAG_ODDS = 2.5  # that the label is wrong
_MAX_FLAGS_PER_ERROR = 2.0  # that is expected: more flags would surely do net harm
_MAX_OVERLAP = 0.15  # of a class that looks like another: with more, no flag moves a label there
_MAX_SMALL_CLASS_SHARE = 0.1  # that is flagged, unless the noise is heavier or classes separated
_SMALL_CLASS_FLAGS_PER_ERROR = 1.5  # where it is heavier
_DOUBTFUL_CLASS_SHARE = 0.7  # with this share of its labels doubtful, a class is so as a whole
_DOUBTFUL_CLASS_P_VALUE = 0.01


@dataclass(frozen=True)
class LabelRanking:
    """How suspect each label is, and what it should be instead."""

    posterior: np.ndarray  # P(y | x, label), of shape (n_samples, n_classes)
    alternative: np.ndarray  # the likeliest class but the given one
    scores: np.ndarray  # from 0 to 1: doubtful above 0.5, and flagged above 0.9
    doubtful: np.ndarray
    flagged: np.ndarray
    doubtful_classes: np.ndarray  # in which nearly every label is doubtful, and so none is flagged
    min_noise_rate: float | None  # never under the flagged share. None if it cannot be estimated

    def permute(self, order: np.ndarray) -> Self:
        """Return a copy whose sample i is the sample order[i]."""
        names = "posterior", "alternative", "scores", "doubtful", "flagged"
        return replace(self, **{name: getattr(self, name)[order] for name in names})


def rank_labels(
    log_posterior: LogPosterior,
    observed: Observations,
    noise: NoiseRange | None,
    bound: TrustedBound | None,
) -> LabelRanking:
    """Rank and flag the labels. Without `noise` they cannot be judged, and only verdicts flag."""
    labels, true_labels = observed.labels, observed.true_labels
    is_unverified = observed.is_unverified
    is_corrected = observed.is_reviewed & (true_labels != labels)
    posterior = log_posterior.proba(observed)
    # A rare class may be a typing error, so it is not suggested where that can be avoided.
    is_candidate = (observed.class_counts >= MIN_CLASS_SIZE) | observed.is_mostly_rare
    is_candidate[true_labels[true_labels >= 0]] = True
    alternative = _log_odds_against(labels, log_posterior.joint, is_candidate).argmax(axis=1)
    alternative = np.where((true_labels >= 0) & (true_labels != labels), true_labels, alternative)
    log_odds = _log_odds_against(labels, _ranking_logits(log_posterior, observed), is_candidate)
    suspicion = expit(logsumexp(log_odds, axis=1).astype(float))
    if noise is None:
        scores = np.where(is_unverified, suspicion / 2, is_corrected)
        no_classes = labels[:0]
        return LabelRanking(
            posterior, alternative, scores, is_corrected, is_corrected, no_classes, None
        )

    doubtful = is_unverified & (log_odds.max(axis=1) > 0)
    doubtful_classes = _find_doubtful_classes(doubtful, observed, log_posterior.is_calibrated)
    in_doubtful_class = np.isin(labels, doubtful_classes)
    n_audited, n_corrected = max(observed.is_audited.sum(), 1), is_corrected.sum()
    # Verdicts and trusted samples reveal errors that the labels alone hid.
    n_revealed = 0.0
    if log_posterior.verdict_weight or log_posterior.is_calibrated:
        n_revealed = np.sum(1 - posterior[np.arange(len(labels)), labels], where=is_unverified)
    n_expected = max(noise.cautious * n_audited - n_corrected, n_revealed)
    strengths = _flag_strengths(log_posterior, observed, noise, alternative, in_doubtful_class)
    flagged = _select_flags(strengths, log_posterior, observed, _MAX_FLAGS_PER_ERROR * n_expected)

    # The lower bound from the labels alone gives way to what trusted samples prove.
    if bound is None:
        share_in_classes = np.sum(doubtful & in_doubtful_class) / max(doubtful.sum(), 1)
        min_wrong = n_audited * noise.low * (1 - share_in_classes)
    else:
        min_wrong = n_audited * bound.low
    n_found = n_corrected + max(log_posterior.verdict_weight * n_revealed, flagged.sum())
    min_wrong = max(min_wrong, n_found) + observed.is_audited[list(observed.dropped)].sum()
    scores = np.select(
        [~is_unverified, flagged, doubtful],
        [is_corrected, 0.9 + 0.1 * suspicion, 0.5 + 0.4 * suspicion],
        0.5 * suspicion,
    )
    flagged |= is_corrected
    min_rate = min(float(min_wrong / n_audited), 1.0)
    return LabelRanking(
        posterior, alternative, scores, doubtful | flagged, flagged, doubtful_classes, min_rate
    )


def _log_odds_against(
    labels: np.ndarray, logits: np.ndarray, is_candidate: np.ndarray | bool = True
) -> np.ndarray:
    """Return the log odds of each candidate class against the label, and −∞ for the label."""
    log_odds = np.where(is_candidate, logits - logits[np.arange(len(labels)), labels, None], -1e30)
    log_odds[labels >= 0, labels[labels >= 0]] = -np.inf
    return log_odds


def _ranking_logits(log_posterior: LogPosterior, observed: Observations) -> np.ndarray:
    """Return the logits that rank the labels: the prior's, until verdicts or votes say more."""
    logits = log_posterior.prior
    if log_posterior.prior_before_em is not None:  # EM sharpens true and false patterns alike
        logits = (logits + log_posterior.prior_before_em) / 2
    if not log_posterior.is_calibrated:
        logits = _discount_large_classes(logits, observed.class_counts)
    weight = 1.0 if observed.votes else log_posterior.verdict_weight
    return (1 - weight) * logits + weight * log_posterior.joint if weight else logits


def _discount_large_classes(logits: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Shrink the logits of large classes, to which people and rules send their unsure cases."""
    is_common = counts >= min(MIN_CLASS_SIZE, counts.max())
    centred = logits - logits.mean(axis=1, keepdims=True, where=is_common)
    relative_sizes = np.maximum(counts / max(counts[is_common].mean(), 1), 1).astype(np.float32)
    return centred / relative_sizes**LARGE_CLASS_DISCOUNT


def _find_doubtful_classes(
    doubtful: np.ndarray, observed: Observations, is_calibrated: bool
) -> np.ndarray:
    """Find the classes in which nearly every label is doubtful, and far more than in the others.

    The features do not show such a class, as with a rare outcome or a label that means "skipped".
    That does not make its labels wrong, unless trusted samples or verdicts say so.
    """

    def count(mask: np.ndarray) -> np.ndarray:
        return np.bincount(observed.labels[mask], minlength=observed.n_classes)

    sizes, n_doubtful = count(observed.is_unverified), count(doubtful)
    share_elsewhere = (n_doubtful.sum() - n_doubtful + 0.5) / (sizes.sum() - sizes + 1)
    is_doubtful = n_doubtful >= np.maximum(_DOUBTFUL_CLASS_SHARE * sizes, MIN_CLASS_SIZE)
    is_doubtful &= bdtrc(n_doubtful - 1, sizes, share_elsewhere) < _DOUBTFUL_CLASS_P_VALUE
    n_confirmed = count(observed.is_reviewed & (observed.true_labels == observed.labels))
    n_corrected = count(observed.is_reviewed) - n_confirmed
    is_checked = n_corrected - n_confirmed >= MIN_CLASS_SIZE
    if is_calibrated:
        is_checked |= count(observed.is_trusted) >= MIN_CLASS_SIZE
    return np.flatnonzero(is_doubtful & ~is_checked)


def _flag_strengths(
    log_posterior: LogPosterior,
    observed: Observations,
    noise: NoiseRange,
    alternative: np.ndarray,
    is_exempt: np.ndarray,
) -> np.ndarray:
    """Return a number that is positive where a label is likely wrong and its alternative better.

    Unless trusted samples have calibrated the odds, they can be far off for small classes and for
    overlapping ones. Those are protected, as far as neither separation nor verdicts back the odds.
    """
    labels, counts = observed.labels, observed.class_counts
    log_odds = _log_odds_against(labels, log_posterior.joint)
    strengths = np.minimum(
        logsumexp(log_odds, axis=1) - np.log(_MIN_FLAG_ODDS),
        log_odds[np.arange(len(labels)), alternative],
    )
    strengths[(counts[labels] < MIN_CLASS_SIZE) | is_exempt] = 0
    if log_posterior.is_calibrated:
        return strengths

    # A small class has more to lose, so the move to a larger one takes longer odds.
    strengths -= np.log(np.maximum(counts[alternative] / np.maximum(counts[labels], 1), 1)) / 2
    overlaps = _expected_confusion(log_posterior.prior)[labels, alternative]
    strengths[overlaps > _MAX_OVERLAP + max(noise.separation, log_posterior.verdict_weight)] = 0

    # A class that is smaller than the mean is learnt least well, so its right labels look wrong
    # most often. Only its strongest cases are kept.
    share = max(
        _SMALL_CLASS_FLAGS_PER_ERROR * noise.cautious,
        noise.separation**2,
        log_posterior.verdict_weight,
    )
    limits = np.maximum(_MAX_SMALL_CLASS_SHARE * counts, share * counts + 0.5).astype(int)
    is_unverified = observed.is_unverified
    n_positive = np.bincount(labels[(strengths > 0) & is_unverified], minlength=len(counts))
    for label in np.flatnonzero((counts < counts.mean()) & (n_positive > limits)):
        threshold = np.sort(strengths[is_unverified & (labels == label)])[-limits[label] - 1]
        strengths[(labels == label) & (strengths <= threshold)] = 0
    return strengths


def _expected_confusion(logits: np.ndarray) -> np.ndarray:
    """Return the expected share of each true class (row) that is predicted as each (column)."""
    predicted = one_hot(logits.argmax(axis=1), logits.shape[1])
    return normalise_rows(softmax(logits).T @ predicted + 1e-30)


def _select_flags(
    strengths: np.ndarray, log_posterior: LogPosterior, observed: Observations, max_flags: float
) -> np.ndarray:
    """Flag the strongest cases, up to about `max_flags`, as far as that does more good than harm.

    Trusted samples are the control group: each that would be flagged stands for false flags among
    the audited labels, as far as its class has kept its label there. A swapped class has not.
    """
    labels, is_unverified = observed.labels, observed.is_unverified
    is_control = observed.is_trusted & (observed.votes is None)  # they have no votes to compare
    keep_proba = np.exp(log_posterior.likelihood[np.arange(len(labels)), labels])
    rows = np.flatnonzero((strengths > 0) & (is_unverified | is_control))
    rows = rows[np.argsort(-strengths[rows], kind="stable")]
    n_flags = np.cumsum(is_unverified[rows])
    n_control_flags = np.cumsum((keep_proba * is_control)[rows])
    n_false_flags = n_control_flags * is_unverified.sum() / max(observed.is_trusted.sum(), 1)
    gains = np.where(n_flags <= np.ceil(max_flags), n_flags - 2 * n_false_flags, 0)
    threshold = strengths[rows[gains.argmax()]] if (gains > 0).any() else np.inf
    return is_unverified & (strengths >= threshold)
