"""The class residuals of a code, and how many changed training labels its prediction survives.

The class c with the least residual ‖y − A w|c‖ wins.

The certificate holds if the code w ignores labels. Relabelling sample j, which is called a flip,
then only moves w_j·x_j from one class's reconstruction to another's. A tie counts as a changed
prediction. A label may change to any class of the training set, and a class that loses all its
samples can no longer be predicted.

Samples must have at most unit norm, and labels must use every number from 0 to n_classes − 1.
"""

import math

import numpy as np

from sgr_cli.solvers.compiling import helper, kernel
from sgr_cli.solvers.linalg import add_scaled, copy, dot

_TIE = 1e-12  # residuals that are closer than this count as equal
_DENSE_WEIGHTS_PER_CLASS = 24


def class_residuals(
    samples: np.ndarray, labels: np.ndarray, queries: np.ndarray, codes: np.ndarray, certify: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return ‖y − A w|c‖ for each query and class, and whether the least survives any one flip.

    The second result is all False unless `certify` is set.
    """
    samples, queries, codes = (np.ascontiguousarray(x, float) for x in (samples, queries, codes))
    class_sizes = np.bincount(labels)
    n_classes, fitted = len(class_sizes), np.empty((0, 0, 0))
    # If the first few codes are dense, a matrix product for each class beats the kernel's loop.
    max_sparse = max(len(samples) // 8, _DENSE_WEIGHTS_PER_CLASS * n_classes)
    if np.count_nonzero(codes[:4]) > 4 * max_sparse:
        fitted = np.empty((n_classes, *queries.shape))
        for c in range(n_classes):
            members = np.flatnonzero(labels == c)
            np.matmul(codes.take(members, axis=1), samples[members], out=fitted[c])
    residuals = np.empty((n_classes, samples.shape[1]))
    norms, survives = np.empty((len(queries), n_classes)), np.zeros(len(queries), bool)
    outputs = residuals, norms, survives
    _fill_residuals(samples, labels, class_sizes, queries, codes, fitted, certify, *outputs)
    return norms, survives


@kernel
def _fill_residuals(
    samples: np.ndarray,
    labels: np.ndarray,
    class_sizes: np.ndarray,
    queries: np.ndarray,
    codes: np.ndarray,
    fitted: np.ndarray,
    certify: bool,
    residuals: np.ndarray,
    norms: np.ndarray,
    survives: np.ndarray,
) -> None:
    """Fill in `norms` and `survives`. `fitted` has A w|c for each class and query, or is empty."""
    for q in range(len(queries)):
        for c in range(len(class_sizes)):
            copy(queries[q], residuals[c])
            if len(fitted):
                add_scaled(-1.0, fitted[c, q], residuals[c])
        for j in range(0 if len(fitted) else len(samples)):
            if codes[q, j] != 0.0:
                add_scaled(-codes[q, j], samples[j], residuals[labels[j]])
        for c in range(len(class_sizes)):
            norms[q, c] = math.sqrt(dot(residuals[c], residuals[c]))
        if certify:
            survives[q] = _survives_one_flip(
                samples, labels, class_sizes, codes[q], residuals, norms[q]
            )


@helper
def _survives_one_flip(
    samples: np.ndarray,
    labels: np.ndarray,
    class_sizes: np.ndarray,
    code: np.ndarray,
    residuals: np.ndarray,
    norms: np.ndarray,
) -> bool:
    """Return whether the winner stays strictly ahead under every single flip."""
    winner = 0
    for c in range(len(norms)):
        if norms[c] < norms[winner]:
            winner = c
    if class_sizes[winner] == 1:  # the class itself can vanish
        return False
    margin = np.inf
    for c in range(len(norms)):
        if c != winner:
            margin = min(margin, norms[c] - norms[winner])
    for j in range(len(code)):
        if 2.0 * abs(code[j]) < margin - _TIE:  # a flip moves two residuals by at most |w_j| each
            continue
        old = labels[j]
        old_norm = _norm_of_sum(residuals[old], norms[old], samples[j], code[j])
        if class_sizes[old] == 1:
            old_norm = np.inf
        for new in range(len(norms)):
            if new == old:
                continue
            new_norm = _norm_of_sum(residuals[new], norms[new], samples[j], -code[j])
            winner_norm = _norm_after_flip(winner, norms, old, old_norm, new, new_norm)
            for c in range(len(norms)):
                rival_norm = _norm_after_flip(c, norms, old, old_norm, new, new_norm)
                if c != winner and rival_norm <= winner_norm + _TIE:
                    return False
    return True


@helper
def _norm_of_sum(residual: np.ndarray, norm: float, sample: np.ndarray, weight: float) -> float:
    """Return ‖residual + weight·sample‖, given ‖residual‖."""
    square = norm**2 + 2.0 * weight * dot(residual, sample) + weight**2 * dot(sample, sample)
    return math.sqrt(max(square, 0.0))


@helper
def _norm_after_flip(
    c: int, norms: np.ndarray, old: int, old_norm: float, new: int, new_norm: float
) -> float:
    """Return the residual of class c, once a sample has moved from the class `old` to `new`."""
    if c == old:
        return old_norm
    return new_norm if c == new else norms[c]


def certified_flips(
    samples: np.ndarray, labels: np.ndarray, queries: np.ndarray, codes: np.ndarray
) -> np.ndarray:
    """Return how many flips each prediction survives: exact up to 1, and then a lower bound."""
    samples, queries, codes = (np.ascontiguousarray(x, float) for x in (samples, queries, codes))
    norms, survives = class_residuals(samples, labels, queries, codes, certify=True)
    n_flips, class_sizes = survives.astype(np.int64), np.bincount(labels)
    for q in np.flatnonzero(survives):
        used = np.flatnonzero(codes[q])  # flipping any other sample moves nothing
        max_flips = class_sizes[norms[q].argmin()] - 1  # one more would empty the winning class
        n_safe = _count_safe_flips(
            samples[used], labels[used], queries[q], codes[q, used], norms[q]
        )
        n_flips[q] = max_flips if n_safe == len(used) else np.clip(n_safe, 1, max_flips)
    return n_flips


def _count_safe_flips(
    samples: np.ndarray, labels: np.ndarray, query: np.ndarray, code: np.ndarray, norms: np.ndarray
) -> int:
    """Return the most flips for which either of two bounds keeps every rival behind the winner.

    With δ the change in a residual r and u = r/‖r‖, the new norm lies between ‖r‖ + uᵀδ and
    ‖r‖ + min(‖δ‖, uᵀδ + ‖δ‖²/(2‖r‖)). For k flips, ‖δ‖ is at most the sum of the k largest |w_j|.
    """
    winner = int(norms.argmin())
    is_member = labels[:, None] == np.arange(len(norms))
    residuals = query - (is_member.T * code) @ samples
    directions = residuals / np.maximum(norms, _TIE)[:, None]
    # uᵀδ for each sample and class, if the sample leaves that class or else joins it.
    changes = np.where(is_member, 1.0, -1.0) * code[:, None] * (samples @ directions.T)
    rival_gains = np.maximum(-changes, 0.0)
    winner_losses = np.maximum(changes[:, [winner]], 0.0)
    magnitudes = np.abs(code)[:, None]

    # Row k − 1 bounds how much k flips can shrink the winner's margin over each class.
    first_order = _top_k_sums(rival_gains + magnitudes)
    curvature = _top_k_sums(magnitudes) ** 2 / (2 * max(norms[winner], _TIE))
    second_order = _top_k_sums(rival_gains + winner_losses) + curvature
    is_safe = np.minimum(first_order, second_order) < norms - norms[winner] - _TIE
    return int(np.delete(is_safe, winner, axis=1).all(axis=1).sum())


def _top_k_sums(values: np.ndarray) -> np.ndarray:
    """Return the sums of the 1, 2, 3, ... largest entries of each column."""
    return np.cumsum(-np.sort(-values, axis=0), axis=0)
