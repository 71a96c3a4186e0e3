"""What is known of the share of wrong labels, and whether that decides `--fail-above`.

From labels alone, a wrong label cannot be told from a hard sample, and real mistakes fall on hard
samples. So labels give a floor, trusted samples give bounds, and only random draws give a measure.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
from scipy import special

from sgr_cli.audit.classes import badly_hit_classes
from sgr_cli.audit.random_draws import Measurement, Share, measure_noise
from sgr_cli.common.errors import listing
from sgr_cli.detection import Detection, TrustedBound

if TYPE_CHECKING:
    from sgr_cli.audit.result import Audit

_CLOSE = 0.75  # of the doubtful share: a floor that reaches this leaves little room for doubt
_MOST_UNJUDGED = 0.05  # of the samples, where a check allows no more wrong labels than that
_MOST_BEYOND = 0.05  # by which the draws' interval may pass the allowed share, as that of 100 does
# Trusted samples decide nothing if their sampling error is larger, or if more could go unnoticed.
_MOST_MARGIN, _MOST_UNNOTICED = 0.1, 0.5
_BY_CHANCE = 0.01  # their bound is at times this far above 0 for right labels


@dataclass(frozen=True)
class Noise:
    """Shares of the labels as they were delivered. What is not known is None."""

    basis: Literal["labels", "trusted", "review"]
    rate: float | None
    low: float
    high: float | None
    floor: float  # by the labels or the trusted samples, whatever the draws say
    doubtful: float  # with those for which only something unsure vouches
    blind_spot: str | None  # why more may be wrong than is doubtful, as a clause
    trusted_bound: TrustedBound | None
    measurement: Measurement | None


@dataclass(frozen=True)
class Check:
    outcome: Literal["passed", "failed", "undecided"]
    sentence: str


def noise_of(audit: Audit) -> Noise:
    n_labelled = int(np.sum(audit.labels >= 0))
    # A column or a model that has seen the labels vouches for them, and so do a few verdicts.
    strict = (audit.unreviewed or audit).detections[0]
    if strict.own_weight is not None:
        strict = strict.without_probabilities()
    is_doubtful = audit.doubtful | (
        strict.doubtful[: len(audit)] & ~audit.outliers & ~audit.reviewed
    )
    is_doubtful[[each.row for each in audit.verdicts if each.corrects]] = True
    doubtful = float(is_doubtful.sum() / n_labelled)
    bound, blind_spot = strict.trusted_bound, _blind_spot(audit, strict)
    floor = bound.low if bound else min(audit.detection.noise_floor or 0, doubtful)
    floor = max(float(floor), flagged_share(audit))
    measurement = measure_noise(audit.verdicts, n_labelled)
    grounds = floor, doubtful, blind_spot, bound, measurement

    if measurement and (share := measurement.delivered).estimate is not None:
        return Noise("review", share.estimate, share.low, share.high, *grounds)
    is_known = floor >= _CLOSE * doubtful and not blind_spot and not _unjudged(audit)
    rate = floor if is_known else None
    if bound:
        return Noise("trusted", rate, floor, max(_ceiling(strict, len(audit)), floor), *grounds)
    return Noise("labels", rate, floor, None, *grounds)


def flagged_share(audit: Audit) -> float:
    return float(audit.flagged.sum() / np.sum(audit.labels >= 0))


def classes_without_trusted(audit: Audit) -> np.ndarray:
    return np.setdiff1d(audit.labels, [-1, *audit.detection.labels[len(audit) :]])


def check_noise(audit: Audit, most: float) -> Check:
    """Whether at most this share of the labels is wrong. The best evidence that can say decides."""
    noise, allowed = audit.noise, f"the {100 * most:g}% that --fail-above allows"
    draws = noise.measurement.delivered if noise.measurement else Share(None, 0, 1, 0)
    unjudged = _unjudged(audit, most)

    def failed(finding: str) -> Check:
        return Check("failed", f"The check failed: {finding}, which is more than {allowed}.")

    def passed(finding: str) -> Check:
        missed = "a mistake that all similar samples share"
        if noise.high is not None:
            missed = f"wrong labels on up to {noise.high:.1%} of the samples"
        return Check("passed", f"The check passed: {finding}. It could have missed {missed}.")

    def undecided(reason: str, hint: str | None = None) -> Check:
        return Check(
            "undecided", f"The check failed as undecided: {reason}. {hint or _hint(audit)}"
        )

    if draws.low > most:
        return failed(f"the review shows that at least {draws.low:.2%} of the labels are wrong")
    if min(flagged_share(audit), draws.high) > most:
        return failed(f"{flagged_share(audit):.2%} of the labels are flagged")
    is_above = draws.estimate is not None and draws.estimate > most
    if noise.basis == "review" and not (is_above or unjudged or draws.high > most + _MOST_BEYOND):
        return passed(f"the review finds about {draws.estimate:.1%} wrong, within {allowed}")
    if noise.floor > most:
        finding = f"at least {noise.floor:.2%} of the labels seem wrong"
        if noise.trusted_bound:
            finding += " beside the trusted samples (or the samples have drifted from those)"
        return failed(finding)
    if unjudged:
        return undecided(unjudged, "To decide it, give them verdicts or leave them out.")
    if is_above:
        return undecided(f"the review finds about {draws.estimate:.1%} wrong, too near {allowed}")
    if _trusted_clear(audit, most):
        return passed(f"the trusted samples show no more wrong labels than {allowed}")
    if noise.blind_spot:
        return undecided(noise.blind_spot)
    if noise.doubtful > most:
        return undecided(f"{noise.doubtful:.2%} of the labels are doubtful, more than {allowed}")
    if hit := badly_hit_classes(audit, most):
        return undecided(f"the doubts fall heavily on some classes ({listing(map(repr, hit))})")
    return passed(f"even the doubtful labels are only {noise.doubtful:.2%}, within {allowed}")


def _hint(audit: Audit) -> str:
    n_draws = audit.noise.measurement.n_draws if audit.noise.measurement else 0
    hint = (
        f"To decide it, measure the share with `sgr review --random {max(2 * n_draws, 100)}` and "
        "pass its file to --reviewed"
    )
    if not n_draws and audit.trusted is None:
        hint += ", or add a few hundred samples with right labels by --trusted"
    if audit.leakage.suspects and not audit.leakage.group:
        hint += f". If {listing(map(repr, audit.leakage.suspects))} is honest, --keep may decide it"
    return f"{hint}."


def _trusted_clear(audit: Audit, most: float) -> bool:
    """Whether the trusted samples show nothing amiss, and are enough to have shown it."""
    bound = audit.noise.trusted_bound
    if bound is None or audit.leakage.group:
        return False
    is_unchecked = np.isin(audit.labels, classes_without_trusted(audit))
    if is_unchecked.sum() > max(most, _MOST_UNJUDGED) * np.sum(audit.labels >= 0):
        return False
    can_tell = bound.margin <= _MOST_MARGIN and bound.high <= _MOST_UNNOTICED
    return bound.high <= most or (bound.low <= min(most, _BY_CHANCE) and can_tell)


def _ceiling(detection: Detection, n_samples: int) -> float:
    """A wrong label disagrees with the likeliest class, or else that class is wrong too.

    The trusted samples bound how often it is, if they are like the others.
    """
    disagrees = detection.probabilities.argmax(axis=1) != detection.labels
    in_batch = disagrees[:n_samples][detection.labels[:n_samples] >= 0].mean()
    n_errors, n_right = np.sum(disagrees[n_samples:]), np.sum(~disagrees[n_samples:])
    error = special.betainccinv(n_errors + 1, n_right, 0.025) if n_right else 1
    return float(min(in_batch + error, 1))


def _blind_spot(audit: Audit, strict: Detection) -> str | None:
    if audit.leakage.group:
        return f"rows with the same {audit.leakage.group!r} may vouch for each other (see --group)"
    if audit.detection.reason:
        return "the audit cannot judge these labels"
    if strict.reason and audit.leakage.suspects:
        return f"only {listing(map(repr, audit.leakage.suspects))} can judge these labels"
    if strict.reason:
        return "only your probabilities can judge these labels, and their model may have seen them"
    if len(whole := audit.detection.doubtful_classes):
        return f"whole classes are doubtful ({listing(map(repr, map(str, audit.classes[whole])))})"
    return None


def _unjudged(audit: Audit, most: float = 0) -> str | None:
    """A clause on the samples whose labels nothing has judged, if they are many."""
    has_label = ~audit.dataset.unlabelled
    count = np.sum((audit.dataset.several | audit.outliers) & has_label & ~audit.reviewed)
    if count <= max(most, _MOST_UNJUDGED) * has_label.sum():
        return None
    return f"{count:,} of {has_label.sum():,} samples went unjudged (several labels, or outliers)"
