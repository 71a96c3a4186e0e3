"""Which samples a model should be trained on. The audit, the fix and the classifier all ask here.

A flag changes data, so it must be nearly sure. For training, leaving a right label out costs far
less than keeping a wrong one, so a label that is probably wrong is left out too.
"""

import numpy as np

_LEAST_PROBABILITY = 0.2  # of a doubtful label that is trained on: odds of 4 to 1 against it


def train_on(
    posterior: np.ndarray,
    labels: np.ndarray,
    *,
    flagged: np.ndarray,
    doubtful: np.ndarray,
    reviewed: np.ndarray,
) -> np.ndarray:
    """Whether to train on each sample, once the flagged labels are replaced.

    `labels` are columns of `posterior`, after the verdicts and before the flags. A sample that is
    not for training in any case has −1: it is unlabelled, held out or dropped by a verdict.

    The least probable labels are left out first, and only while their class keeps half of its
    samples: a class that is merely rare or hard looks doubtful as a whole.

    >>> posterior = np.array([[0.9, 0.1], [0.1, 0.9], [0.3, 0.7], [0.1, 0.9]])
    >>> labels, no = np.array([0, 0, 0, 1]), np.zeros(4, bool)
    >>> doubtful = posterior.argmax(axis=1) != labels
    >>> train_on(posterior, labels, flagged=no, doubtful=doubtful, reviewed=no).tolist()
    [True, False, True, True]
    """
    chosen = labels >= 0
    probability = posterior[np.arange(len(labels)), labels]
    is_replaced = flagged & ~reviewed
    is_unlikely = chosen & doubtful & ~flagged & ~reviewed & (probability < _LEAST_PROBABILITY)
    for label in np.unique(labels[is_unlikely]):
        members = labels == label
        n_spare = max(members.sum() // 2 - np.sum(members & is_replaced), 0)
        rows = np.flatnonzero(members & is_unlikely)
        # A threshold treats equal probabilities alike, so the order of the rows does not matter.
        first_kept = np.sort(probability[rows])[n_spare] if n_spare < len(rows) else np.inf
        chosen[rows] = probability[rows] >= first_kept
    return chosen
