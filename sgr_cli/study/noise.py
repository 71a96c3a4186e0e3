"""Label noise with exact counts."""

import math
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from sgr_cli.common.errors import InputError, check_choice
from sgr_cli.datasets.dataset import encode_labels

# In these kinds, a flip depends on the sample's class alone.
CLASS_NOISE_KINDS = ("uniform", "pair", "matrix", "transition")
NOISE_KINDS = (*CLASS_NOISE_KINDS, "asymmetric", "instance", "given")
_USUAL_LEVEL = 0.2
_ROW_SLACK = 0.02  # a published matrix is rounded, so a row may be 0.33, 0.33, 0.33
_EPOCHS = 20
_ROUNDING = 1e-9  # 0.29 × 100 is 28.999… in floating point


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
    classes, codes = encode_labels(labels)
    rng = np.random.default_rng(random_state)
    kind = kind_meant(kind, matrix, has_level=level is not None)
    probabilities = flip_probabilities(kind, len(classes), matrix)
    if kind != "transition":
        return classes[
            flip_codes(codes, _USUAL_LEVEL if level is None else level, probabilities, rng)
        ]
    if level is not None:
        raise InputError("A transition matrix sets the level of noise itself. Leave out `level`.")
    return classes[apply_transition(codes, probabilities, rng)]


def kind_meant(kind: str, matrix: ArrayLike | None, has_level: bool) -> str:
    """Without a level, a matrix with a diagonal can only be a transition matrix."""
    if kind == "matrix" and not has_level and has_diagonal(matrix):
        return "transition"
    return kind


def has_diagonal(matrix: ArrayLike | None) -> bool:
    cells = np.array(matrix, dtype=object)
    return cells.ndim == 2 and any(cells.diagonal())


def flip_probabilities(kind: str, n_classes: int, matrix: ArrayLike | None = None) -> np.ndarray:
    """Row i gives the probability of each label for a flipped sample of class i.

    For a transition matrix, it gives that for any sample of the class.
    """
    check_choice("The noise kind", kind, CLASS_NOISE_KINDS)
    if n_classes < 2:
        raise InputError("Flipping labels needs at least two classes.")
    check_matrix_is_wanted(kind, matrix)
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
    if kind == "transition" and abs(totals[worst] - 1) > _ROW_SLACK:
        raise InputError(
            f"Each row of a transition matrix adds up to 1, but row {worst + 1} gives "
            f"{totals[worst]:g}. Row i holds the share of class i that gets each label."
        )
    return weights / totals[:, None]


def check_matrix_is_wanted(kind: str, matrix: ArrayLike | None) -> None:
    if (kind in ("matrix", "transition")) != (matrix is not None):
        raise InputError(
            "The noise kinds 'matrix' and 'transition' go with a matrix: give both or neither."
        )


def apply_transition(codes: np.ndarray, matrix: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Give label j to the share matrix[i, j] of class i, rounded up or down without bias."""
    noisy = codes.copy()
    for code, shares in enumerate(matrix):
        members = rng.permutation(np.flatnonzero(codes == code))
        places = (np.arange(len(members)) + rng.random()) / len(members)  # evenly spaced in [0, 1)
        noisy[members] = np.searchsorted(np.cumsum(shares)[:-1], places, side="right")
    return noisy


def flip_codes(
    codes: np.ndarray, level: float, probabilities: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Flip labels that are numbered from 0. Each class gives the floor or ceiling of its share."""
    if not (isinstance(level, Real) and 0 <= level <= 1):
        raise InputError(f"A noise level is a share of 1, such as 0.2, not {level!r}.")
    shares = level * np.bincount(codes, minlength=len(probabilities))
    counts = np.floor(shares + _ROUNDING).astype(int)
    left_over = _count(level, len(codes)) - counts.sum()
    remainders = np.round(shares - counts, -int(math.log10(_ROUNDING)))
    counts[np.lexsort((rng.random(len(counts)), -remainders))[:left_over]] += 1

    noisy = codes.copy()
    for code, count in enumerate(counts):
        chosen = rng.permutation(np.flatnonzero(codes == code))[:count]
        noisy[chosen] = rng.choice(len(probabilities), size=count, p=probabilities[code])
    return noisy


def confusions(rows: np.ndarray, codes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """How much each sample resembles each class, as a network that learns the right labels sees it.

    This and `flip_most_confusable` are the instance-dependent noise of Chen, Ye, Chen, Zhao and
    Heng, "Beyond Class-Conditional Assumption" (AAAI 2021, arXiv:2012.05458). The network's class
    probabilities are averaged over the epochs of its training. Theirs is convolutional; this one
    has one hidden layer, so that it takes any features.
    """
    from sklearn.neural_network import MLPClassifier  # slow to import, and rarely needed

    rows = rows - rows.mean(axis=0)
    rows /= rows.std() or 1.0
    network = MLPClassifier(
        batch_size=min(64, len(rows)), random_state=np.random.RandomState(rng.integers(2**31))
    )
    classes, probabilities = np.unique(codes), np.zeros((len(codes), codes.max() + 1))
    if len(classes) < 2:
        raise InputError("Flipping labels needs at least two classes.")
    for _ in range(_EPOCHS):
        network.partial_fit(rows, codes, classes=classes)
        probabilities[:, classes] += network.predict_proba(rows)
    return probabilities / _EPOCHS


def flip_most_confusable(codes: np.ndarray, level: float, probabilities: np.ndarray) -> np.ndarray:
    """Give the round(level·n) samples that most resemble another class that class."""
    others = np.where(codes[:, None] == np.arange(probabilities.shape[1]), -1.0, probabilities)
    chosen = np.argsort(-others.max(axis=1), kind="stable")[: _count(level, len(codes))]
    noisy = codes.copy()
    noisy[chosen] = others[chosen].argmax(axis=1)
    return noisy


def _count(level: float, n_samples: int) -> int:
    return round(round(level * n_samples, 9))
