"""What is known of the share of wrong labels.

From labels alone, a wrong label cannot be told from a hard sample, and real mistakes fall on hard
samples. So labels give a floor, trusted samples give bounds, and only random draws give a measure.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from sgr_cli.audit.feedback import Measurement, measure_noise
from sgr_cli.audit.findings import Findings
from sgr_cli.common.errors import listing
from sgr_cli.detection import Detection

_CLOSE = 0.75  # of the doubtful share or the upper bound: a floor that reaches it is the rate
MOST_UNJUDGED = 0.05  # of the samples that have a label


@dataclass(frozen=True)
class Noise:
    """Shares of the labels as they were delivered. What is not known is None."""

    basis: Literal["labels", "trusted", "review"]
    rate: float | None
    low: float
    high: float | None
    floor: float  # by the labels or the trusted samples, whatever the draws say
    doubtful: float  # by the audit or by its strict detection
    blind_spot: str | None  # why more may be wrong than is doubtful, as a clause
    measurement: Measurement | None


def noise_of(audit: Findings) -> Noise:
    n_labelled = int(np.sum(audit.labels >= 0))
    strict, is_open = audit.strict_detection, ~audit.outliers & ~audit.reviewed
    is_doubtful = audit.doubtful | (strict.doubtful[: len(audit)] & is_open)
    is_doubtful[[each.row for each in audit.verdicts if each.corrects]] = True
    doubtful = float(is_doubtful.sum() / n_labelled)
    bound, blind_spot = strict.trusted_bound, _blind_spot(audit, strict)
    floor = bound.low if bound else min(audit.detection.noise_floor or 0, doubtful)
    floor = max(float(floor), flagged_share(audit))
    measurement = measure_noise(audit.verdicts, n_labelled)
    grounds = floor, doubtful, blind_spot, measurement

    if measurement and (share := measurement.delivered).estimate is not None:
        return Noise("review", share.estimate, share.low, share.high, *grounds)
    high = max(_ceiling(strict, len(audit)), floor) if bound else None
    is_close = floor >= _CLOSE * (doubtful if high is None else high)
    is_known = is_close and not blind_spot and unjudged_share(audit) <= MOST_UNJUDGED
    return Noise(
        "trusted" if bound else "labels", floor if is_known else None, floor, high, *grounds
    )


def flagged_share(audit: Findings) -> float:
    return float(audit.flagged.sum() / np.sum(audit.labels >= 0))


def unjudged_share(audit: Findings) -> float:
    """Of the samples with a label, those with several and the outliers, unless reviewed."""
    is_unjudged = (audit.dataset.multilabel | audit.outliers) & ~audit.reviewed
    return float(is_unjudged[~audit.dataset.unlabelled].mean())


def classes_without_trusted(audit: Findings) -> np.ndarray:
    return np.setdiff1d(audit.labels, [-1, *audit.detection.labels[len(audit) :]])


def _ceiling(detection: Detection, n_samples: int) -> float:
    """A wrong label disagrees with the likeliest class, or else that class is wrong too.

    The trusted samples bound how often it is, if they are like the others.
    """
    disagrees = detection.probabilities.argmax(axis=1) != detection.labels
    in_batch = disagrees[:n_samples][detection.labels[:n_samples] >= 0].mean()
    n_errors, n_right = np.sum(disagrees[n_samples:]), np.sum(~disagrees[n_samples:])
    error = special.betainccinv(n_errors + 1, n_right, 0.025) if n_right else 1
    return float(min(in_batch + error, 1))


def _blind_spot(audit: Findings, strict: Detection) -> str | None:
    if audit.leakage.group:
        return f"rows with the same {audit.leakage.group!r} may vouch for each other (see --group)"
    if audit.detection.cannot_judge:
        return "the audit cannot judge these labels"
    if strict.cannot_judge and audit.leakage.suspects:
        return f"only {listing(map(repr, audit.leakage.suspects))} can judge these labels"
    if strict.cannot_judge:
        return "only your probabilities can judge these labels, and their model may have seen them"
    if len(whole := audit.detection.doubtful_classes):
        return f"whole classes are doubtful ({listing(map(repr, map(str, audit.classes[whole])))})"
    return None
