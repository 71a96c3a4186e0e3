"""What a fix may do to samples that nobody has judged. It does only what the user asked for."""

import numpy as np

from sgr_cli.audit.copies import held_out
from sgr_cli.audit.result import Audit
from sgr_cli.audit.views import consensus_labels, n_votes
from sgr_cli.datasets.checks import assumed_unlabelled


def unseen_labels(audit: Audit, accept_flagged: bool) -> dict[int, str]:
    """The labels that a fix may write without a verdict, by row.

    A held-out sample keeps its label, or gets its plain majority if it has none. A model that
    chose that label would be tested on its own opinion.
    """
    dataset = audit.dataset
    is_held_out, written = held_out(dataset), dataset.origin.labels
    labels = np.where(is_held_out, audit.labels, _advised(audit, accept_flagged))
    chosen = ((n_votes(audit) > 0) | (labels != audit.labels)) & _is_open(audit)
    chosen &= ~assumed_unlabelled(dataset)  # which might be a class
    if len(written):
        chosen &= ~is_held_out | (written == "")
    rows = np.flatnonzero(chosen)
    return dict(zip(rows.tolist(), map(str, audit.classes[labels[rows]]), strict=True))


def n_held_back(audit: Audit, accept_flagged: bool = True) -> int:
    """How many held-out labels `unseen_labels` would choose otherwise if they were for training."""
    written, advised = audit.dataset.origin.labels, _advised(audit, accept_flagged)
    differs = advised != audit.labels
    if len(written):
        differs = np.where(written == "", differs, written != audit.classes[advised].astype(str))
    return int(np.sum(differs & _is_open(audit) & held_out(audit.dataset)))


def not_for_training(audit: Audit) -> list[int]:
    """The rows of the labelled training samples that `train_on` rules out."""
    return np.flatnonzero(~audit.train_on & _is_open(audit) & ~held_out(audit.dataset)).tolist()


def _advised(audit: Audit, accept_flagged: bool) -> np.ndarray:
    """The consensus of several votes. A lone label or vote stands, unless its flag is accepted."""
    labels = audit.labels
    if accept_flagged:
        labels = np.where(audit.flagged, audit.detection.alternative[: len(audit)], labels)
    if audit.dataset.votes is None:
        return labels
    return np.where(n_votes(audit) > 1, consensus_labels(audit), labels)


def _is_open(audit: Audit) -> np.ndarray:
    """Which samples have a label that no person has settled."""
    return (audit.labels >= 0) & ~audit.reviewed & ~audit.dataset.confirmed
