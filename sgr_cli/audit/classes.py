"""Findings about whole classes."""

import numpy as np
import pandas as pd
from scipy import sparse, special

from sgr_cli.audit.findings import Findings
from sgr_cli.common.errors import listing

_BADLY = 0.1  # of a class
_RISK = 0.01  # that chance alone makes some class look badly hit
_FEWEST_ON_A_SCALE = 4
_NEAR = 0.65  # of the mean distance between two classes that are drawn at random


def confusions(audit: Findings) -> sparse.csr_array:
    """Entry (a, b) counts the doubtful samples that are labelled a and look like b."""
    rows, size = np.flatnonzero(audit.doubtful), len(audit.classes)
    pairs = audit.labels[rows], audit.detection.alternative[rows]
    return sparse.csr_array((np.ones(len(rows), int), pairs), (size, size))


def class_sizes(audit: Findings) -> np.ndarray:
    return np.bincount(audit.labels[audit.labels >= 0], minlength=len(audit.classes))


def badly_hit_classes(audit: Findings, most: float) -> list[str]:
    """Those of whose labels, or of whose likely members, far more than this share are doubtful."""
    counts, sizes = confusions(audit), class_sizes(audit)
    strangers, lost = counts.sum(axis=1), counts.sum(axis=0)
    hits, totals = np.array([strangers, lost]), np.array([sizes, sizes - strangers + lost])
    by_chance = special.bdtrc(hits - 1, totals, max(most, 0.01))
    is_hit = (hits > max(2 * most, _BADLY) * totals) & (by_chance < _RISK / len(sizes))
    return [str(name) for name in audit.classes[is_hit.any(axis=0)]]


def on_classes(audit: Findings) -> list[str]:
    """A sentence on classes that are doubtful as a whole, and one on labels that form a scale."""
    lines = []
    if len(whole := audit.detection.doubtful_classes):
        doubted, sizes = confusions(audit).sum(axis=1), class_sizes(audit)
        named = (f"{str(audit.classes[c])!r} ({doubted[c]:,} of {sizes[c]:,})" for c in whole)
        lines.append(
            f"Doubtful as a whole class: {listing(named)}. Such a class may be real, and only "
            "hard to tell by these features, so its labels count as wrong only where verdicts or "
            "trusted samples show that. If it means that a sample was skipped or has no label, "
            "name it with `--unlabelled`."
        )
    if _form_a_scale(audit):
        lines.append(
            f"The labels are numbers, and are taken as {len(audit.classes):,} separate classes. If "
            "they are ratings or measurements, a doubtful label may only be slightly off, and "
            "the audit does not know that neighbouring values are alike."
        )
    return lines


def _form_a_scale(audit: Findings) -> bool:
    """Whether the classes are numbers that are no codes, or that look like their neighbours."""
    values = pd.to_numeric(audit.dataset.classes.astype(str), errors="coerce")
    if len(values) < _FEWEST_ON_A_SCALE or np.isnan(values).any():
        return False
    rows = np.flatnonzero(audit.labels >= 0)
    steps = np.abs(audit.labels[rows] - audit.detection.alternative[rows])
    are_codes = audit.dataset.has_images or np.array_equal(values, np.arange(len(values)))
    return bool(not are_codes or steps.mean() < _NEAR * (len(values) + 1) / 3)
