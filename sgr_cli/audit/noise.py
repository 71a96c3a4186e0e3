"""Estimate an audit's noise rate, which is the share of wrong labels, as far as it can be known.

From labels alone, a wrong label cannot be told from a hard sample, and real errors fall on hard
samples. So labels give a lower bound, trusted samples give both bounds, and only random draws in a
review give a measurement.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import special

from sgr_cli.audit.feedback import Measurement, measure_noise
from sgr_cli.audit.findings import Findings
from sgr_cli.common.errors import listing
from sgr_cli.detection import Detection

_TIGHT_BOUND = 0.75  # of the doubtful share or the upper bound: a lower bound so high is the rate
MAX_UNCHECKED_SHARE = 0.05  # of the samples that have a label


@dataclass(frozen=True)
class NoiseEstimate:
    """What is known of the noise rate of the labels as they were delivered. None is unknown."""

    basis: Literal["labels", "trusted", "review"]
    rate: float | None
    low: float
    high: float | None
    detected_share: float  # the lower bound by the labels or trusted samples, whatever draws say
    doubtful_share: float  # by the audit or by its strict detection
    blind_spot: str | None  # why more may be wrong than is doubtful, as a clause
    measurement: Measurement | None


def estimate_noise(audit: Findings) -> NoiseEstimate:
    """Estimate the noise rate from the best basis there is: a review, trusted samples or labels."""
    n_labelled, strict = int(np.sum(audit.labels >= 0)), audit.context.strict_detection
    is_doubtful = strict.doubtful[: len(audit)] & ~audit.outliers & ~audit.reviewed
    is_doubtful |= audit.doubtful
    is_doubtful[[verdict.row for verdict in audit.verdicts if verdict.corrects]] = True
    doubtful_share = float(is_doubtful.sum() / n_labelled)
    bound, blind_spot = strict.trusted_bound, _find_blind_spot(audit)
    detected = bound.low if bound else min(audit.detection.min_noise_rate or 0, doubtful_share)
    detected = max(float(detected), compute_flagged_share(audit))
    high = max(_trusted_upper_bound(strict, len(audit)), detected) if bound else None
    is_known = (
        detected >= _TIGHT_BOUND * (doubtful_share if high is None else high)
        and not blind_spot
        and compute_unchecked_share(audit) <= MAX_UNCHECKED_SHARE
    )
    measurement = measure_noise(audit.verdicts, n_labelled)
    noise = NoiseEstimate(
        basis="trusted" if bound else "labels",
        rate=detected if is_known else None,
        low=detected,
        high=high,
        detected_share=detected,
        doubtful_share=doubtful_share,
        blind_spot=blind_spot,
        measurement=measurement,
    )
    if measurement and (share := measurement.delivered).estimate is not None:
        return replace(noise, basis="review", rate=share.estimate, low=share.low, high=share.high)
    return noise


def compute_flagged_share(audit: Findings) -> float:
    """Return the share of the labels that are flagged."""
    return float(audit.flagged.sum() / np.sum(audit.labels >= 0))


def compute_unchecked_share(audit: Findings) -> float:
    """Return the share of labelled samples that are multi-label or outliers, and not reviewed."""
    is_unchecked = (audit.dataset.multilabel | audit.outliers) & ~audit.reviewed
    return float(is_unchecked[~audit.dataset.unlabelled].mean())


def find_classes_without_trusted(audit: Findings) -> np.ndarray:
    """Return the positions of the given classes that no trusted sample has."""
    return np.setdiff1d(audit.labels, [-1, *audit.detection.labels[len(audit) :]])


def _trusted_upper_bound(detection: Detection, n_samples: int) -> float:
    """Bound the noise rate by the disagreement with the predictions, plus the predictions' error.

    A wrong label disagrees with the predicted class, or else that class is wrong too. The trusted
    samples bound how often it is, by a Clopper–Pearson limit, if they are like the others.
    """
    disagrees = detection.probabilities.argmax(axis=1) != detection.labels
    disagreement = disagrees[:n_samples][detection.labels[:n_samples] >= 0].mean()
    n_errors, n_right = np.sum(disagrees[n_samples:]), np.sum(~disagrees[n_samples:])
    max_error = special.betainccinv(n_errors + 1, n_right, 0.025) if n_right else 1
    return float(min(disagreement + max_error, 1))


def _find_blind_spot(audit: Findings) -> str | None:
    """Say why wrong labels may not even be doubtful, if there is such a reason."""
    leakage, strict = audit.context.leakage, audit.context.strict_detection
    if leakage.group:
        return f"rows with the same {leakage.group!r} may hide each other's errors (see --group)"
    if audit.detection.cannot_judge:
        return "the audit cannot judge these labels"
    if strict.cannot_judge and leakage.suspects:
        columns = listing(map(repr, leakage.suspects))
        return f"the labels can be judged only by {columns}, which may leak them"
    if strict.cannot_judge:
        return "only your probabilities can judge these labels, and their model may have seen them"
    if len(classes := audit.classes[audit.detection.doubtful_classes]):
        return f"whole classes are doubtful ({listing(repr(str(name)) for name in classes)})"
    return None
