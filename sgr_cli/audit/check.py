"""The check `--fail-above`. It passes only on evidence, or else says what would decide it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from sgr_cli.audit.feedback import Share
from sgr_cli.audit.findings import count_confusions, count_labels
from sgr_cli.audit.noise import (
    MAX_UNCHECKED_SHARE,
    compute_flagged_share,
    compute_unchecked_share,
    find_classes_without_trusted,
)
from sgr_cli.audit.result import Audit
from sgr_cli.common.errors import listing

_MAX_OVERSHOOT = 0.05  # by which the draws' interval may end above the limit. 100 draws need that
# Trusted samples decide nothing if their sampling error is larger, or if more could go unnoticed.
_MAX_SAMPLING_ERROR, _MAX_UNNOTICED = 0.1, 0.5
_CHANCE_BOUND = 0.01  # their lower bound is at times this far above 0 for right labels
_MIN_NOISY_CLASS_SHARE = 0.1  # of a class that is doubtful, to stop a pass
_FAMILYWISE_ERROR = 0.01  # that chance alone makes some class look so noisy


@dataclass(frozen=True)
class Check:
    """The outcome of `--fail-above`, and the sentence that explains it."""

    outcome: Literal["passed", "failed", "undecided"]
    sentence: str


def check_wrong_share(audit: Audit, limit: float) -> Check:
    """Check that the share of wrong labels is at most `limit`.

    The strongest evidence that is conclusive decides: random draws and flags, then trusted samples,
    then the doubtful labels. docs/audit.md lists the rules by their outcome.
    """
    noise, allowed = audit.noise, f"the {100 * limit:g}% that --fail-above allows"
    draws = noise.measurement.delivered if noise.measurement else Share(None, 0, 1, 0)
    flagged_share, unchecked_share = compute_flagged_share(audit), compute_unchecked_share(audit)
    is_covered = unchecked_share <= max(limit, MAX_UNCHECKED_SHARE)
    are_draws_above = draws.estimate is not None and draws.estimate > limit

    def failed(finding: str) -> Check:
        return Check("failed", f"The check failed: {finding}, which is more than {allowed}.")

    def passed(finding: str) -> Check:
        missed = "a mistake that all similar samples share"
        if noise.high is not None:
            missed = f"wrong labels on up to {noise.high:.1%} of the samples"
        return Check("passed", f"The check passed: {finding}. It could have missed {missed}.")

    def undecided(reason: str, hint: str | None = None) -> Check:
        hint = hint or _how_to_decide(audit)
        return Check("undecided", f"The check is undecided, so it fails: {reason}. {hint}")

    if draws.low > limit:
        return failed(f"the review shows that at least {draws.low:.2%} of the labels are wrong")
    if min(flagged_share, draws.high) > limit:
        return failed(f"{flagged_share:.2%} of the labels are flagged")
    is_precise = noise.basis == "review" and draws.high <= limit + _MAX_OVERSHOOT
    if is_precise and is_covered and not are_draws_above:
        return passed(f"the review finds about {draws.estimate:.1%} wrong, within {allowed}")
    if noise.detected_share > limit:
        finding = f"at least {noise.detected_share:.2%} of the labels seem wrong"
        if audit.context.trusted is not None:
            finding += " compared with the trusted samples (unless the data has drifted from those)"
        return failed(finding)
    if not is_covered:
        return undecided(
            f"{unchecked_share:.0%} of the samples could not be checked, since they have several "
            "labels or are outliers",
            "Review or remove them.",
        )
    if are_draws_above:
        return undecided(
            f"the review finds about {draws.estimate:.1%} wrong, more than {allowed}, but has too "
            "few draws to be sure"
        )
    if _trusted_samples_pass(audit, limit):
        return passed(f"the trusted samples show no more wrong labels than {allowed}")
    if noise.blind_spot:
        return undecided(noise.blind_spot)
    doubtful = f"{noise.doubtful_share:.2%} of the labels are doubtful"
    if audit.context.n_hidden:
        doubtful += f" without {listing(map(repr, audit.context.leakage.dominant))}"
    if noise.doubtful_share > limit:
        return undecided(f"{doubtful}, more than {allowed}")
    if classes := listing(map(repr, _find_noisy_classes(audit, limit))):
        return undecided(f"the doubtful labels are concentrated in some classes ({classes})")
    return passed(f"only {doubtful}, within {allowed}")


def _how_to_decide(audit: Audit) -> str:
    """Say which further evidence would decide the check."""
    n_draws = audit.noise.measurement.n_draws if audit.noise.measurement else 0
    hint = (
        f"To decide it, measure the share with `sgr review --random {max(2 * n_draws, 100)}` and "
        "pass its file of verdicts to --reviewed"
    )
    if not n_draws and audit.context.trusted is None:
        hint += ", or give a few hundred samples with right labels to --trusted"
    leakage = audit.context.leakage
    if leakage.suspects and not leakage.group:
        columns = listing(map(repr, leakage.suspects))
        hint += f". If {columns} was not made from the labels, naming it with --keep may decide it"
    return f"{hint}."


def _trusted_samples_pass(audit: Audit, limit: float) -> bool:
    """Test whether the trusted samples show nothing amiss, and are enough to have shown it."""
    bound = audit.context.strict_detection.trusted_bound
    if bound is None or audit.context.leakage.group:
        return False
    n_unchecked = np.isin(audit.labels, find_classes_without_trusted(audit)).sum()
    if n_unchecked > max(limit, MAX_UNCHECKED_SHARE) * np.sum(audit.labels >= 0):
        return False
    has_power = bound.margin <= _MAX_SAMPLING_ERROR and bound.high <= _MAX_UNNOTICED
    return bound.high <= limit or (bound.low <= min(limit, _CHANCE_BOUND) and has_power)


def _find_noisy_classes(audit: Audit, limit: float) -> list[str]:
    """Find the classes of which far more than `limit` is doubtful, by a binomial test.

    Each class is tested twice: on the samples that have its label, and on those that look like it.
    """
    confusions, n_given = count_confusions(audit), count_labels(audit)
    n_leaving, n_joining = confusions.sum(axis=1), confusions.sum(axis=0)
    n_doubtful = np.array([n_leaving, n_joining])
    totals = np.array([n_given, n_given - n_leaving + n_joining])
    p_values = special.bdtrc(n_doubtful - 1, totals, max(limit, 0.01))
    is_noisy = n_doubtful > max(2 * limit, _MIN_NOISY_CLASS_SHARE) * totals
    is_noisy &= p_values < _FAMILYWISE_ERROR / len(n_given)
    return [str(name) for name in audit.classes[is_noisy.any(axis=0)]]
