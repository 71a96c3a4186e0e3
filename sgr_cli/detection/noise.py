"""How single labels go wrong: from which class to which.

A matrix of confusions holds the probability of each label (column) for each true class (row).
"""

import numpy as np

from sgr_cli.detection.constants import FEWEST_TO_JUDGE, MOST_MISTAKEN, PSEUDO_MISTAKES
from sgr_cli.detection.likelihood import margin_ranks, normalised, one_hot


def likelihood_rows(labels: np.ndarray, confusions: np.ndarray) -> np.ndarray:
    """Each label's column of the confusions. The label −1 gets a flat row."""
    return np.vstack([confusions.T, np.ones(len(confusions))]).astype(np.float32)[labels]


def random_flips(n_classes: int, rate: float) -> np.ndarray:
    """The confusions of labels that go to any other class alike."""
    return np.where(np.eye(n_classes, dtype=bool), 1 - rate, rate / max(n_classes - 1, 1))


def seen_confusions(logits: np.ndarray, labels: np.ndarray, rate: float) -> np.ndarray:
    """Confusions at this rate, patterned on the half of the samples with the widest margins."""
    n_classes, known = logits.shape[1], np.flatnonzero(labels >= 0)
    clear = known[margin_ranks(logits)[known] >= 0.5]
    counts = np.zeros((n_classes, n_classes))
    np.add.at(counts, (logits.argmax(axis=1)[clear], labels[clear]), 1)
    seen_rate = (len(clear) - np.trace(counts) + 0.5) / (len(clear) + 1)
    pseudo_samples = PSEUDO_MISTAKES * max(n_classes - 1, 1) / seen_rate
    mistakes = (counts + PSEUDO_MISTAKES) / (counts.sum(axis=1, keepdims=True) + pseudo_samples)
    mistakes *= rate / seen_rate
    np.fill_diagonal(mistakes, 0)
    shares = (np.bincount(labels[known], minlength=n_classes) + 0.5) / (len(known) + 1)
    mistakes *= np.minimum(MOST_MISTAKEN * shares / (shares @ mistakes + 1e-30), 1)
    mistakes /= np.maximum(mistakes.sum(axis=1, keepdims=True) / 0.9, 1)
    return mistakes + np.diag(1 - mistakes.sum(axis=1))


def implied_confusions(soft_labels: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The confusions that these soft labels imply, with half a made-up sample of each class."""
    n_classes = soft_labels.shape[1]
    return normalised(soft_labels.T @ one_hot(labels, n_classes) + 0.5 / n_classes)


def expected_sizes(counts: np.ndarray, rate: float) -> np.ndarray:
    """The true class sizes, from the counts of labels with random flips at a rate ρ.

    Flips scale a size's distance from the mean m by 1 − ρC/(C − 1), and add a variance of
    ρ(2 − ρ)m. Shrink away that share of the counts' variance, then undo the scaling.
    """
    sizes, is_common = counts.astype(float), counts >= FEWEST_TO_JUDGE
    counts, n_classes = counts[is_common], is_common.sum()
    if n_classes >= 2:
        mean = counts.mean()
        by_chance = rate * (2 - rate) * mean
        real_share = 1 - by_chance / max(counts.var(ddof=1), by_chance)
        scale = max(1 - rate * n_classes / (n_classes - 1), 0.25)
        sizes[is_common] = np.maximum(mean + real_share * (counts - mean) / scale, counts / 4)
    return sizes
