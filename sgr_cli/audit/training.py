"""Choose the samples and labels to train on. The audit, the fix and the classifier all ask here.

A flag changes data, so it must be nearly sure. For training, leaving a right label out costs far
less than keeping a wrong one, so a label that is probably wrong is left out too.
"""

import numpy as np

from sgr_cli.audit.copies import held_out
from sgr_cli.audit.findings import Findings, consensus_labels, count_votes

_MAX_ODDS = 4  # against a doubtful label that is still trained on


def choose_training_labels(audit: Findings, accept_flagged: bool = True) -> np.ndarray:
    """Return the label to train each sample with, as a position in `classes`, or −1 for none.

    A verdict is final, and several votes give their consensus. A single label or vote stands,
    unless its flag is accepted.
    """
    labels, detection = audit.labels, audit.detection
    if accept_flagged:
        labels = np.where(audit.flagged, detection.alternative[: len(audit)], labels)
    labels = np.where(count_votes(audit) > 1, consensus_labels(audit), labels)
    true_labels = detection.observed.true_labels[: len(audit)]
    return np.where(true_labels >= 0, true_labels, labels)


def compute_train_on(audit: Findings) -> np.ndarray:
    """Apply `select_for_training` to an audit's training split."""
    detection, n_samples = audit.detection, len(audit)
    labels = detection.observed.current_labels
    return select_for_training(
        detection.probabilities[:n_samples],
        np.where(held_out(audit.dataset), -1, labels[:n_samples]),
        flagged=audit.flagged,
        doubtful=audit.doubtful & ~np.isin(audit.labels, detection.doubtful_classes),
        reviewed=audit.reviewed,
        nearest_labels=labels[detection.nearest_neighbours[:n_samples]],
    )


def select_for_training(
    proba: np.ndarray,
    labels: np.ndarray,
    *,
    flagged: np.ndarray,
    doubtful: np.ndarray,
    reviewed: np.ndarray,
    nearest_labels: np.ndarray,
) -> np.ndarray:
    """Mark the samples to train on, once the flagged labels are replaced.

    `proba` holds the out-of-fold class probabilities. `labels` are its columns, after the verdicts
    and before the flags. A sample that is not for training in any case has −1: it is unlabelled,
    held out or dropped by a verdict. `nearest_labels` are those of each sample's nearest neighbour.

    The labels with the longest odds against them go first, while their class keeps half of its
    samples.

    >>> proba = np.array([[0.9, 0.1], [0.05, 0.95], [0.4, 0.6], [0.1, 0.9]])
    >>> labels, no = np.array([0, 0, 0, 1]), np.zeros(4, bool)
    >>> doubtful = proba.argmax(axis=1) != labels
    >>> findings = dict(flagged=no, doubtful=doubtful, reviewed=no, nearest_labels=1 - labels)
    >>> select_for_training(proba, labels, **findings).tolist()
    [True, False, True, True]
    """
    selected, odds = labels >= 0, _balanced_odds_against(labels, proba)
    # Two neighbours with one label may be a pocket of that class which the probabilities miss.
    odds[nearest_labels == labels] /= _MAX_ODDS
    is_replaced = flagged & ~reviewed
    is_unlikely = selected & doubtful & ~flagged & ~reviewed & (odds > _MAX_ODDS)
    for label in np.unique(labels[is_unlikely]):
        in_class = labels == label
        n_removable = max(in_class.sum() // 2 - np.sum(in_class & is_replaced), 0)
        rows = np.flatnonzero(in_class & is_unlikely)
        # A threshold treats equal odds alike, so the order of the rows does not matter.
        threshold = np.sort(odds[rows])[::-1][n_removable] if n_removable < len(rows) else 0
        selected[rows] = odds[rows] <= threshold
    return selected


def _balanced_odds_against(labels: np.ndarray, proba: np.ndarray) -> np.ndarray:
    """Return the odds of the likeliest other class against each label, with classes balanced.

    A rare or hard class gets low probabilities throughout, which say nothing against any one of
    its samples. So each class's probabilities are divided by their sum over its own samples.
    """
    rows, is_own = np.arange(len(labels)), labels[:, None] == np.arange(proba.shape[1])
    others = np.where(is_own, -1, proba).argmax(axis=1)
    sums = proba.sum(axis=0, where=is_own, dtype=float)
    return proba[rows, others] * sums[labels] / (proba[rows, labels] * sums[others] + 1e-30)
