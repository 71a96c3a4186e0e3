"""What a model should be trained on. The audit, the fix and the classifier all ask here.

A flag changes data, so it must be nearly sure. For training, leaving a right label out costs far
less than keeping a wrong one, so a label that is probably wrong is left out too.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from sgr_cli.audit import findings

if TYPE_CHECKING:
    from sgr_cli.audit.result import Audit

_LONGEST_ODDS = 4  # against a doubtful label that is still trained on


def choose_training_labels(audit: Audit, accept_flagged: bool = True) -> np.ndarray:
    """The label to train each sample with, as a position in `classes`, or −1 if it has none.

    A verdict is final, and several votes give their consensus. A lone label or vote stands, unless
    its flag is accepted.
    """
    labels, found = audit.labels, audit.detection
    if accept_flagged:
        labels = np.where(audit.flagged, found.alternative[: len(audit)], labels)
    labels = np.where(findings.count_votes(audit) > 1, findings.consensus_labels(audit), labels)
    truths = found.evidence.truths[: len(audit)]
    return np.where(truths >= 0, truths, labels)


def select_for_training(
    probabilities: np.ndarray,
    labels: np.ndarray,
    *,
    flagged: np.ndarray,
    doubtful: np.ndarray,
    reviewed: np.ndarray,
    nearest_labels: np.ndarray,
) -> np.ndarray:
    """Whether to train on each sample, once the flagged labels are replaced.

    `probabilities` are what the other samples say of each one's class. `labels` are their columns,
    after the verdicts and before the flags. A sample that is not for training in any case has −1:
    it is unlabelled, held out or dropped by a verdict. `nearest_labels` are those of each sample's
    nearest neighbour.

    The labels with the longest odds against them go first, while their class keeps half of its
    samples.

    >>> probabilities = np.array([[0.9, 0.1], [0.05, 0.95], [0.4, 0.6], [0.1, 0.9]])
    >>> labels, no = np.array([0, 0, 0, 1]), np.zeros(4, bool)
    >>> doubtful = probabilities.argmax(axis=1) != labels
    >>> findings = dict(flagged=no, doubtful=doubtful, reviewed=no, nearest_labels=1 - labels)
    >>> select_for_training(probabilities, labels, **findings).tolist()
    [True, False, True, True]
    """
    chosen, odds = labels >= 0, _odds_against(probabilities, labels)
    # Two neighbours with one label may be a pocket of that class which the probabilities miss.
    odds[nearest_labels == labels] /= _LONGEST_ODDS
    is_replaced = flagged & ~reviewed
    is_unlikely = chosen & doubtful & ~flagged & ~reviewed & (odds > _LONGEST_ODDS)
    for label in np.unique(labels[is_unlikely]):
        members = labels == label
        n_spare = max(members.sum() // 2 - np.sum(members & is_replaced), 0)
        rows = np.flatnonzero(members & is_unlikely)
        # A threshold treats equal odds alike, so the order of the rows does not matter.
        longest_kept = np.sort(odds[rows])[::-1][n_spare] if n_spare < len(rows) else 0
        chosen[rows] = odds[rows] <= longest_kept
    return chosen


def _odds_against(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The odds of the likeliest other class against the label, with all classes on equal terms.

    A rare or hard class gets low probabilities throughout, which say nothing against any one of
    its samples. So each class's probabilities are divided by their sum over its own samples.
    """
    rows, is_own = np.arange(len(labels)), labels[:, None] == np.arange(probabilities.shape[1])
    rivals = np.where(is_own, -1, probabilities).argmax(axis=1)
    sums = probabilities.sum(axis=0, where=is_own, dtype=float)
    against = probabilities[rows, rivals] * sums[labels]
    return against / (probabilities[rows, labels] * sums[rivals] + 1e-30)
