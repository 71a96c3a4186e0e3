"""From a code to a class, and how many changed training labels that decision provably survives.

The class with the least residual ‖y − A w|c‖ wins.

The certificate holds where the code w ignores labels. Relabelling sample j then only moves w_j·x_j
from one class's reconstruction to another's. A tie counts as a changed decision. A label may change
to any class of the training set, and a class that loses all its samples can no longer be predicted.
"""

import math

import numpy as np

from sgr_cli.solvers.compiling import helper, kernel
from sgr_cli.solvers.linalg import add_scaled, copy, dot

_TIE = 1e-12
_LEAST_FOR_EACH_CLASS = 24


@helper
def _norm_after(residual: np.ndarray, norm: float, sample: np.ndarray, weight: float) -> float:
    """‖residual + weight·sample‖, given ‖residual‖."""
    square = norm**2 + 2.0 * weight * dot(residual, sample) + weight**2 * dot(sample, sample)
    return math.sqrt(max(square, 0.0))


@helper
def _flipped_norm(
    c: int, norms: np.ndarray, old: int, old_norm: float, new: int, new_norm: float
) -> float:
    """The residual of class c, once a sample has moved from the class `old` to `new`."""
    if c == old:
        return old_norm
    return new_norm if c == new else norms[c]


@helper
def _survives_one_flip(
    samples: np.ndarray,
    labels: np.ndarray,
    sizes: np.ndarray,
    code: np.ndarray,
    residuals: np.ndarray,
    norms: np.ndarray,
) -> bool:
    """Try every single relabelling that could close the winner's lead."""
    winner = 0
    for c in range(len(norms)):
        if norms[c] < norms[winner]:
            winner = c
    if sizes[winner] == 1:  # the class itself can vanish
        return False
    margin = np.inf
    for c in range(len(norms)):
        if c != winner:
            margin = min(margin, norms[c] - norms[winner])
    for j in range(len(code)):
        if 2.0 * abs(code[j]) < margin - _TIE:
            continue
        old = labels[j]
        old_norm = _norm_after(residuals[old], norms[old], samples[j], code[j])
        if sizes[old] == 1:
            old_norm = np.inf
        for new in range(len(norms)):
            if new == old:
                continue
            new_norm = _norm_after(residuals[new], norms[new], samples[j], -code[j])
            best = _flipped_norm(winner, norms, old, old_norm, new, new_norm)
            for c in range(len(norms)):
                rival = _flipped_norm(c, norms, old, old_norm, new, new_norm)
                if c != winner and rival <= best + _TIE:
                    return False
    return True


@kernel
def _decide_all(
    samples: np.ndarray,
    labels: np.ndarray,
    sizes: np.ndarray,
    queries: np.ndarray,
    codes: np.ndarray,
    fits: np.ndarray,
    certify: bool,
    residuals: np.ndarray,
    norms: np.ndarray,
    survives: np.ndarray,
) -> None:
    """`fits` has A w|c for each class and query, or is empty."""
    for q in range(len(queries)):
        for c in range(len(sizes)):
            copy(queries[q], residuals[c])
            if len(fits):
                add_scaled(-1.0, fits[c, q], residuals[c])
        for j in range(0 if len(fits) else len(samples)):
            if codes[q, j] != 0.0:
                add_scaled(-codes[q, j], samples[j], residuals[labels[j]])
        for c in range(len(sizes)):
            norms[q, c] = math.sqrt(dot(residuals[c], residuals[c]))
        if certify:
            survives[q] = _survives_one_flip(samples, labels, sizes, codes[q], residuals, norms[q])


def decide(
    samples: np.ndarray, labels: np.ndarray, queries: np.ndarray, codes: np.ndarray, certify: bool
) -> tuple[np.ndarray, np.ndarray]:
    """‖y − A w|c‖ for each query and class, and whether the least survives every single flip.

    Samples have at most unit norm, and labels use every number from 0 to n_classes − 1.
    """
    samples, queries, codes = (np.ascontiguousarray(x, float) for x in (samples, queries, codes))
    sizes = np.bincount(labels)
    fits = np.empty((0, 0, 0))
    # One product for each class beats reading the samples again for each dense code.
    if np.count_nonzero(codes[:4]) > 4 * max(len(samples) // 8, _LEAST_FOR_EACH_CLASS * len(sizes)):
        fits = np.empty((len(sizes), *queries.shape))
        for c, fit in enumerate(fits):
            members = np.flatnonzero(labels == c)
            np.matmul(codes.take(members, axis=1), samples[members], out=fit)
    residuals = np.empty((len(sizes), samples.shape[1]))
    norms, survives = np.empty((len(queries), len(sizes))), np.zeros(len(queries), bool)
    _decide_all(samples, labels, sizes, queries, codes, fits, certify, residuals, norms, survives)
    return norms, survives


def certified_flips(
    samples: np.ndarray, labels: np.ndarray, queries: np.ndarray, codes: np.ndarray
) -> np.ndarray:
    """For each query, a number of flips that its decision survives: exact up to 1, then a bound."""
    samples, queries, codes = (np.ascontiguousarray(x, float) for x in (samples, queries, codes))
    norms, survives = decide(samples, labels, queries, codes, True)
    flips, sizes = survives.astype(np.int64), np.bincount(labels)
    for q in np.flatnonzero(survives):
        used = np.flatnonzero(codes[q])  # the labels of the others move nothing
        most = sizes[norms[q].argmin()] - 1
        safe = _bound(samples[used], labels[used], queries[q], codes[q, used], norms[q])
        flips[q] = most if safe == len(used) else np.clip(safe, 1, most)
    return flips


def _bound(
    samples: np.ndarray,
    labels: np.ndarray,
    query: np.ndarray,
    code: np.ndarray,
    norms: np.ndarray,
) -> int:
    """The most flips for which either of two bounds keeps every rival behind.

    With δ the change in a residual r and u = r/‖r‖, the norm lies between ‖r‖ + uᵀδ and
    ‖r‖ + min(‖δ‖, uᵀδ + ‖δ‖²/(2‖r‖)). For k flips, ‖δ‖ is at most the k largest |w_j| together.
    """
    winner = int(norms.argmin())
    is_member = labels[:, None] == np.arange(len(norms))
    residuals = query - (is_member.T * code) @ samples
    directions = residuals / np.maximum(norms, _TIE)[:, None]
    # uᵀδ for each sample and class, where the sample leaves that class or else joins it.
    changes = np.where(is_member, 1.0, -1.0) * code[:, None] * (samples @ directions.T)
    rivals_gain = np.maximum(-changes, 0.0)
    winners_loss = np.maximum(changes[:, [winner]], 0.0)
    weights = np.abs(code)[:, None]

    def worst_sums(harm: np.ndarray) -> np.ndarray:
        return np.cumsum(-np.sort(-harm, axis=0), axis=0)

    curvature = worst_sums(weights) ** 2 / (2 * max(norms[winner], _TIE))
    harm = np.minimum(
        worst_sums(rivals_gain + weights), worst_sums(rivals_gain + winners_loss) + curvature
    )
    safe = np.delete(harm < norms - norms[winner] - _TIE, winner, axis=1)
    return int(safe.all(axis=1).sum())
