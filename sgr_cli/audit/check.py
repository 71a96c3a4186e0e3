"""The check `--fail-above`. It passes only as a finding, or else says what would decide it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from sgr_cli.audit.classes import badly_hit_classes
from sgr_cli.audit.feedback import Share
from sgr_cli.audit.findings import Findings
from sgr_cli.audit.noise import (
    MOST_UNJUDGED,
    classes_without_trusted,
    flagged_share,
    noise_of,
    unjudged_share,
)
from sgr_cli.common.errors import listing

_MOST_BEYOND = 0.05  # by which the draws' interval may end above the share. 100 draws need that
# Trusted samples decide nothing if their sampling error is larger, or if more could go unnoticed.
_MOST_MARGIN, _MOST_UNNOTICED = 0.1, 0.5
_BY_CHANCE = 0.01  # their lower bound is at times this far above 0 for right labels


@dataclass(frozen=True)
class Check:
    outcome: Literal["passed", "failed", "undecided"]
    sentence: str


def check_wrong_share(audit: Findings, most: float) -> Check:
    """Whether at most this share of the labels is wrong. The best evidence that can say decides."""
    noise, allowed = noise_of(audit), f"the {100 * most:g}% that --fail-above allows"
    draws = noise.measurement.delivered if noise.measurement else Share(None, 0, 1, 0)
    is_judged = unjudged_share(audit) <= max(most, MOST_UNJUDGED)

    def failed(finding: str) -> Check:
        return Check("failed", f"The check failed: {finding}, which is more than {allowed}.")

    def passed(finding: str) -> Check:
        missed = "a mistake that all similar samples share"
        if noise.high is not None:
            missed = f"wrong labels on up to {noise.high:.1%} of the samples"
        return Check("passed", f"The check passed: {finding}. It could have missed {missed}.")

    def undecided(reason: str, hint: str | None = None) -> Check:
        hint = hint or _hint(audit, noise.measurement.n_draws if noise.measurement else 0)
        return Check("undecided", f"The check failed as undecided: {reason}. {hint}")

    if draws.low > most:
        return failed(f"the review shows that at least {draws.low:.2%} of the labels are wrong")
    if min(flagged_share(audit), draws.high) > most:
        return failed(f"{flagged_share(audit):.2%} of the labels are flagged")
    is_above = draws.estimate is not None and draws.estimate > most
    if noise.basis == "review" and is_judged and not is_above and draws.high <= most + _MOST_BEYOND:
        return passed(f"the review finds about {draws.estimate:.1%} wrong, within {allowed}")
    if noise.floor > most:
        finding = f"at least {noise.floor:.2%} of the labels seem wrong"
        if audit.trusted is not None:
            finding += " beside the trusted samples (or the samples have drifted from those)"
        return failed(finding)
    if not is_judged:
        reason = f"{unjudged_share(audit):.0%} of the samples went unjudged"
        return undecided(
            f"{reason}, having several labels or being outliers", "Review or remove them."
        )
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


def _hint(audit: Findings, n_draws: int) -> str:
    hint = (
        f"To decide it, measure the share with `sgr review --random {max(2 * n_draws, 100)}` and "
        "pass its file to --reviewed"
    )
    if not n_draws and audit.trusted is None:
        hint += ", or add a few hundred samples with right labels by --trusted"
    if audit.leakage.suspects and not audit.leakage.group:
        hint += f". If {listing(map(repr, audit.leakage.suspects))} is honest, --keep may decide it"
    return f"{hint}."


def _trusted_clear(audit: Findings, most: float) -> bool:
    """Whether the trusted samples show nothing amiss, and are enough to have shown it."""
    bound = audit.strict_detection.trusted_bound
    if bound is None or audit.leakage.group:
        return False
    is_unchecked = np.isin(audit.labels, classes_without_trusted(audit))
    if is_unchecked.sum() > max(most, MOST_UNJUDGED) * np.sum(audit.labels >= 0):
        return False
    can_tell = bound.margin <= _MOST_MARGIN and bound.high <= _MOST_UNNOTICED
    return bound.high <= most or (bound.low <= min(most, _BY_CHANCE) and can_tell)
