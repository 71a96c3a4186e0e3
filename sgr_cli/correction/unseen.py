"""What a fix may do to samples that nobody has judged. It does only what the user asked for."""

import numpy as np

from sgr_cli.audit.copies import held_out
from sgr_cli.audit.result import Audit
from sgr_cli.audit.training import advised_labels
from sgr_cli.audit.views import n_votes
from sgr_cli.datasets.checks import assumed_unlabelled


def unseen_labels(audit: Audit, accept_flagged: bool) -> dict[int, str]:
    """The labels that a fix may write without a verdict, by row.

    A held-out sample keeps its label, or gets its plain majority if it has none. A model that
    chose that label would be tested on its own opinion.
    """
    dataset = audit.dataset
    is_held_out, written = held_out(dataset), dataset.origin.labels
    labels = np.where(is_held_out, audit.labels, advised_labels(audit, accept_flagged))
    chosen = ((n_votes(audit) > 0) | (labels != audit.labels)) & _is_open(audit)
    chosen &= ~assumed_unlabelled(dataset)  # which might be a class
    if len(written):
        chosen &= ~is_held_out | (written == "")
    rows = np.flatnonzero(chosen)
    return dict(zip(rows.tolist(), map(str, audit.classes[labels[rows]]), strict=True))


def n_held_back(audit: Audit, accept_flagged: bool = True) -> int:
    """How many held-out labels `unseen_labels` would choose otherwise if they were for training."""
    written, advised = audit.dataset.origin.labels, advised_labels(audit, accept_flagged)
    differs = advised != audit.labels
    if len(written):
        differs = np.where(written == "", differs, written != audit.classes[advised].astype(str))
    return int(np.sum(differs & _is_open(audit) & held_out(audit.dataset)))


def not_for_training(audit: Audit) -> list[int]:
    """The rows of the labelled training samples that `train_on` rules out."""
    return np.flatnonzero(~audit.train_on & _is_open(audit) & ~held_out(audit.dataset)).tolist()


def _is_open(audit: Audit) -> np.ndarray:
    """Which samples have a label that no person has settled."""
    return (audit.labels >= 0) & ~audit.reviewed
