"""Label noise with exact counts."""

import math
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from sgr_cli.common.errors import InputError, check_choice
from sgr_cli.datasets.dataset import encode_labels

CLASS_NOISE_KINDS = ("uniform", "pair", "matrix")  # a flip depends on the sample's class alone
NOISE_KINDS = (*CLASS_NOISE_KINDS, "instance", "given")
_EPOCHS = 20
_ROUNDING = 1e-9  # 0.29 × 100 is 28.999… in floating point


def flip_labels(
    y: ArrayLike,
    level: float = 0.2,
    kind: str = "uniform",
    random_state: int | np.random.Generator | np.random.RandomState | None = None,
    *,
    matrix: ArrayLike | None = None,
) -> np.ndarray:
    """Make round(level·n) of n labels wrong, with each class giving its share.

    Parameters
    ----------
    y : array of shape (n_samples,)
        The labels.
    level : float, default=0.2
        The share to flip, from 0 to 1.
    kind : {"uniform", "pair", "matrix"}, default="uniform"
        A label goes to any other class, to the next in sorted order, or by `matrix`.
    random_state : int, Generator or RandomState, optional
        Seeds the draws.
    matrix : array of shape (n_classes, n_classes), optional
        Each class's row weighs the classes that it may go to. The diagonal is ignored.

    Returns
    -------
    ndarray of shape (n_samples,)
        A copy of `y`, with the flips.

    Examples
    --------
    >>> y = np.repeat(["a", "b", "c"], 10)
    >>> int((flip_labels(y, level=0.2, random_state=0) != y).sum())
    6
    """
    labels = np.asarray(y)
    if labels.ndim != 1:
        raise InputError(
            f"y must hold one label for each sample, but has the shape {labels.shape}."
        )
    classes, codes = encode_labels(labels)
    chances = flip_chances(kind, len(classes), matrix)
    return classes[flip_codes(codes, level, chances, np.random.default_rng(random_state))]


def flip_chances(kind: str, n_classes: int, matrix: ArrayLike | None = None) -> np.ndarray:
    """Row i gives the chance of each new label for a flipped sample of class i."""
    check_choice("The noise kind", kind, CLASS_NOISE_KINDS)
    if n_classes < 2:
        raise InputError("Flipping labels needs at least two classes.")
    if (kind == "matrix") != (matrix is not None):
        raise InputError("The noise kind 'matrix' and a matrix go together: give both or neither.")
    if kind == "uniform":
        weights = np.ones((n_classes, n_classes))
    elif kind == "pair":
        weights = np.roll(np.eye(n_classes), 1, axis=1)
    else:
        if np.array(matrix, dtype=object).shape != (n_classes, n_classes):
            raise InputError(f"The noise matrix must be {n_classes}x{n_classes}, a row per class.")
        weights = np.array(matrix, dtype=float)
    np.fill_diagonal(weights, 0.0)
    totals = weights.sum(axis=1, keepdims=True)
    if not ((weights >= 0).all() and (totals > 0).all() and np.isfinite(totals).all()):
        raise InputError(
            "Each row of the noise matrix needs weights of 0 or more, with one above 0 off the "
            "diagonal."
        )
    return weights / totals


def flip_codes(
    codes: np.ndarray, level: float, chances: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Flip labels that are numbered from 0. Each class gives the floor or ceiling of its share."""
    if not (isinstance(level, Real) and 0 <= level <= 1):
        raise InputError(f"A noise level is a share of 1, such as 0.2, not {level!r}.")
    shares = level * np.bincount(codes, minlength=len(chances))
    counts = np.floor(shares + _ROUNDING).astype(int)
    left_over = _count(level, len(codes)) - counts.sum()
    remainders = np.round(shares - counts, -int(math.log10(_ROUNDING)))
    counts[np.lexsort((rng.random(len(counts)), -remainders))[:left_over]] += 1

    noisy = codes.copy()
    for code, count in enumerate(counts):
        chosen = rng.permutation(np.flatnonzero(codes == code))[:count]
        noisy[chosen] = rng.choice(len(chances), size=count, p=chances[code])
    return noisy


def confusions(rows: np.ndarray, codes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """How much each sample resembles each class, as a network that learns the right labels sees it.

    This and `flip_most_confusable` are the instance-dependent noise of Chen, Ye, Chen, Zhao and
    Heng, "Beyond Class-Conditional Assumption" (AAAI 2021, arXiv:2012.05458). The network's class
    chances are averaged over the epochs of its training. Theirs is convolutional; this one has one
    hidden layer, so that it takes any features.
    """
    from sklearn.neural_network import MLPClassifier

    rows = rows - rows.mean(axis=0)
    rows /= rows.std() or 1.0
    network = MLPClassifier(
        batch_size=min(64, len(rows)), random_state=np.random.RandomState(rng.integers(2**31))
    )
    classes, chances = np.unique(codes), np.zeros((len(codes), codes.max() + 1))
    if len(classes) < 2:
        raise InputError("Flipping labels needs at least two classes.")
    for _ in range(_EPOCHS):
        network.partial_fit(rows, codes, classes=classes)
        chances[:, classes] += network.predict_proba(rows)
    return chances / _EPOCHS


def flip_most_confusable(codes: np.ndarray, level: float, chances: np.ndarray) -> np.ndarray:
    """Give the round(level·n) samples with the highest chance of another class that class."""
    others = np.where(codes[:, None] == np.arange(chances.shape[1]), -1.0, chances)
    chosen = np.argsort(-others.max(axis=1), kind="stable")[: _count(level, len(codes))]
    noisy = codes.copy()
    noisy[chosen] = others[chosen].argmax(axis=1)
    return noisy


def _count(level: float, n_samples: int) -> int:
    return round(round(level * n_samples, 9))
