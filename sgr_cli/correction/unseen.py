"""Which labels a fix may change although nobody has judged them."""

import numpy as np

from sgr_cli.audit.result import Audit


def unseen_labels(audit: Audit, accept_flagged: bool) -> dict[int, str]:
    """The labels that a fix may write without a verdict, by row.

    A model never decides a held-out label, since it would then be tested on its own opinion.
    """
    if audit.has_votes:
        chosen = audit.labels >= 0
        labels = np.where(audit.held_out, audit.labels, audit.consensus_labels)
    elif accept_flagged:
        chosen, labels = audit.flagged & ~audit.held_out, audit.rival
    else:
        return {}
    rows = np.flatnonzero(chosen & ~audit.reviewed)
    return dict(zip(rows.tolist(), map(str, audit.classes[labels[rows]]), strict=True))


def n_held_back(audit: Audit) -> int:
    """How many held-out labels `unseen_labels` would change if they were for training."""
    differs = audit.consensus_labels != audit.labels if audit.has_votes else audit.flagged
    return int(np.sum(differs & (audit.labels >= 0) & audit.held_out & ~audit.reviewed))
