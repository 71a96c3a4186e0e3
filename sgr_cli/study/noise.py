"""Flip labels in an array, with exact counts of flips.

Except in `flip_labels`, `y` holds each sample's class as a number from 0.
"""

from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from sgr_cli.common.errors import InputError, check_choice
from sgr_cli.datasets.dataset import encode_labels

# In these kinds, a flip depends on the sample's class alone.
CLASS_NOISE_KINDS = ("uniform", "pair", "matrix", "transition")
NOISE_KINDS = (*CLASS_NOISE_KINDS, "asymmetric", "instance", "given")
_DEFAULT_LEVEL = 0.2
_ROW_SUM_TOLERANCE = 0.02  # a published matrix is rounded, so a row may be 0.33, 0.33, 0.33
_N_EPOCHS = 20
_DECIMALS = 9  # to which counts are rounded, since 0.29 × 100 is 28.999… in floating point


def flip_labels(
    y: ArrayLike,
    level: float | None = None,
    kind: str = "uniform",
    random_state: int | np.random.Generator | np.random.RandomState | None = None,
    *,
    matrix: ArrayLike | None = None,
) -> np.ndarray:
    """Make some labels wrong: round(level·n) of the n, or as many as a transition matrix says.

    Parameters
    ----------
    y : array of shape (n_samples,)
        The labels.
    level : float, default=0.2
        The share of each class to flip, from 0 to 1. A transition matrix takes none.
    kind : {"uniform", "pair", "matrix", "transition"}, default="uniform"
        A label goes to any other class, to the next in sorted order, or by `matrix`.
    random_state : int, Generator or RandomState, optional
        Seeds the draws.
    matrix : array of shape (n_classes, n_classes), optional
        A row for each class, in sorted order. For "transition", it holds the share of the class
        that gets each label, and adds up to 1. For "matrix" with a `level`, it weighs the classes
        that a flipped label may go to, and its diagonal is ignored. "matrix" with a diagonal and
        no `level` is "transition".

    Returns
    -------
    ndarray of shape (n_samples,)
        A copy of `y`, with the flips.

    Examples
    --------
    >>> y = np.repeat(["a", "b", "c"], 10)
    >>> int((flip_labels(y, level=0.2, random_state=0) != y).sum())
    6
    >>> matrix = [[1, 0, 0], [0, 1, 0], [0.3, 0, 0.7]]
    >>> int((flip_labels(y, kind="transition", matrix=matrix) == "a").sum())
    13
    """
    labels = np.asarray(y)
    if labels.ndim != 1:
        raise InputError(
            f"y must hold one label for each sample, but has the shape {labels.shape}."
        )
    classes, encoded = encode_labels(labels)
    rng = np.random.default_rng(random_state)
    kind = resolve_kind(kind, matrix, has_level=level is not None)
    flip_matrix = make_flip_matrix(kind, len(classes), matrix)
    if kind == "transition":
        if level is not None:
            raise InputError("A transition matrix sets the noise level itself. Leave out `level`.")
        return classes[apply_transition(encoded, flip_matrix, rng)]
    level = _DEFAULT_LEVEL if level is None else level
    if not (isinstance(level, Real) and 0 <= level <= 1):
        raise InputError(f"A noise level is a share of 1, such as 0.2, not {level!r}.")
    return classes[flip_fraction(encoded, level, flip_matrix, rng)]


def resolve_kind(kind: str, matrix: ArrayLike | None, has_level: bool) -> str:
    """Return the kind of noise to apply: "matrix" with a diagonal and no level is "transition"."""
    if kind == "matrix" and not has_level and has_diagonal(matrix):
        return "transition"
    return kind


def has_diagonal(matrix: ArrayLike | None) -> bool:
    """Return whether this is a matrix with a non-zero entry on its diagonal."""
    cells = np.array(matrix, dtype=object)  # its rows may differ in length
    return cells.ndim == 2 and any(cells.diagonal())


def check_kind_matches_matrix(kind: str, matrix: ArrayLike | None) -> None:
    """Raise InputError unless a matrix is given exactly where the kind of noise takes one."""
    if (kind in ("matrix", "transition")) != (matrix is not None):
        raise InputError(
            "The noise kinds 'matrix' and 'transition' go with a matrix: give both or neither."
        )


def make_flip_matrix(kind: str, n_classes: int, matrix: ArrayLike | None = None) -> np.ndarray:
    """Return the probability of each new label (column) for a flipped sample of each class (row).

    For the kind "transition", it is the transition matrix, which applies to all samples.
    """
    check_choice("The noise kind", kind, CLASS_NOISE_KINDS)
    _check_two_classes(n_classes)
    check_kind_matches_matrix(kind, matrix)
    if kind == "uniform":
        return (1 - np.eye(n_classes)) / (n_classes - 1)
    if kind == "pair":
        return np.roll(np.eye(n_classes), 1, axis=1)
    if np.array(matrix, dtype=object).shape != (n_classes, n_classes):
        raise InputError(f"The noise matrix must be {n_classes}x{n_classes}, a row per class.")
    weights = np.array(matrix, dtype=float)
    if kind == "matrix":
        np.fill_diagonal(weights, 0.0)
    totals = weights.sum(axis=1)
    if not ((weights >= 0).all() and np.isfinite(totals).all()):
        raise InputError("The noise matrix needs finite numbers of 0 or more.")
    if kind == "matrix" and not totals.all():
        raise InputError(
            "With a level, each row of the noise matrix needs a weight above 0 off the diagonal. "
            "To apply the matrix as it is, choose the kind 'transition'."
        )
    worst = np.abs(totals - 1).argmax()
    if kind == "transition" and abs(totals[worst] - 1) > _ROW_SUM_TOLERANCE:
        raise InputError(
            f"Each row of a transition matrix adds up to 1, but row {worst + 1} gives "
            f"{totals[worst]:g}. Row i holds the share of class i that gets each label."
        )
    return weights / totals[:, None]


def apply_transition(y: np.ndarray, matrix: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Give label j to the share matrix[i, j] of class i, rounded up or down without bias."""
    noisy = y.copy()
    for label, shares in enumerate(matrix):
        members = rng.permutation(np.flatnonzero(y == label))
        points = (np.arange(len(members)) + rng.random()) / len(members)  # evenly spaced in [0, 1)
        noisy[members] = np.searchsorted(np.cumsum(shares)[:-1], points, side="right")
    return noisy


def flip_fraction(
    y: np.ndarray, level: float, flip_matrix: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Flip the share `level` of each class, except those that `flip_matrix` maps to themselves.

    The total is exact: classes round their counts down, and those with the largest remainders
    get one more flip.
    """
    n_classes = len(flip_matrix)
    class_sizes = np.bincount(y, minlength=n_classes) * (flip_matrix.diagonal() == 0)
    quotas = level * class_sizes
    n_flips = np.floor(quotas + 10.0**-_DECIMALS).astype(int)
    n_left_over = _count_flips(level, int(class_sizes.sum())) - n_flips.sum()
    remainders = np.round(quotas - n_flips, _DECIMALS)
    by_remainder = np.lexsort((rng.random(n_classes), -remainders))  # ties in random order
    n_flips[by_remainder[:n_left_over]] += 1

    noisy = y.copy()
    for label in np.flatnonzero(class_sizes):
        chosen = rng.permutation(np.flatnonzero(y == label))[: n_flips[label]]
        noisy[chosen] = rng.choice(n_classes, size=n_flips[label], p=flip_matrix[label])
    return noisy


def mean_proba_over_epochs(X: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Train a network on the true labels, and average its class probabilities over the epochs.

    This and `flip_most_confusable` are the instance-dependent noise of Chen, Ye, Chen, Zhao and
    Heng, "Beyond Class-Conditional Assumption" (AAAI 2021, arXiv:2012.05458). Their network is
    convolutional; this one has one hidden layer, so that it takes any features.
    """
    from sklearn.neural_network import MLPClassifier  # slow to import, and rarely needed

    classes = np.unique(y)
    _check_two_classes(len(classes))
    X = X - X.mean(axis=0)
    X /= X.std() or 1.0
    network = MLPClassifier(
        batch_size=min(64, len(X)), random_state=np.random.RandomState(rng.integers(2**31))
    )
    proba = np.zeros((len(y), y.max() + 1))
    for _ in range(_N_EPOCHS):
        network.partial_fit(X, y, classes=classes)
        proba[:, classes] += network.predict_proba(X)
    return proba / _N_EPOCHS


def flip_most_confusable(y: np.ndarray, level: float, proba: np.ndarray) -> np.ndarray:
    """Flip the round(level·n) samples that most resemble another class, each to that class."""
    other_proba = np.where(y[:, None] == np.arange(proba.shape[1]), -1.0, proba)
    chosen = np.argsort(-other_proba.max(axis=1), kind="stable")[: _count_flips(level, len(y))]
    noisy = y.copy()
    noisy[chosen] = other_proba[chosen].argmax(axis=1)
    return noisy


def _count_flips(level: float, n_samples: int) -> int:
    return round(round(level * n_samples, _DECIMALS))


def _check_two_classes(n_classes: int) -> None:
    if n_classes < 2:
        raise InputError("Flipping labels needs at least two classes.")
