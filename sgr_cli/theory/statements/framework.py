"""The sets of distortions, and the two minimax theorems."""

import itertools

import numpy as np

from sgr_cli.penalties import (
    SCAD,
    FusedLasso,
    GroupLasso,
    Lasso,
    LocalCoordinateCoding,
    OverlappingGroupLasso,
    Ridge,
)
from sgr_cli.theory.conversion import convert_lambda
from sgr_cli.theory.distortion import measure, worst_distortion
from sgr_cli.theory.statements.shared import (
    HAND_CODE,
    HAND_QUERY,
    HAND_SAMPLES,
    LAM,
    Finding,
    clusters,
    judge,
    summarise,
    worst_cases,
)

NORMS = (
    Lasso(),
    Ridge(),
    GroupLasso(),
    OverlappingGroupLasso(neighbors=4),  # more than a class holds, so that the groups overlap
    FusedLasso(),
    LocalCoordinateCoding(),
)


def largest_stretch(delta: np.ndarray, directions: np.ndarray, order: int) -> float:
    """The largest ‖Δv‖₂/‖v‖ over the rows v of `directions`."""
    lengths = np.linalg.norm(directions, order, axis=1)
    return float((np.linalg.norm(directions @ delta.T, axis=1) / lengths).max())


def definition_1() -> Finding:
    rng = np.random.default_rng(0)
    delta = rng.normal(size=(5, 3))
    longest = np.linalg.norm(delta, axis=0).max()
    stretch = largest_stretch(delta, np.vstack([np.eye(3), rng.normal(size=(5000, 3))]), 1)
    return judge(
        "Definition 1: bounded example-wise distortion",
        f"BED(λ) is the set BCD(λ‖·‖₁). A random Δ has a longest column of {longest:.4f}, and "
        f"‖Δv‖₂/‖v‖₁ is at most {stretch:.4f} over the axes and 5,000 random directions.",
        printed=bool(abs(stretch - longest) < 1e-9),
    )


def definition_2() -> Finding:
    rng = np.random.default_rng(0)
    delta = rng.normal(size=(5, 3))
    singular = np.linalg.norm(delta, 2)
    stretch = largest_stretch(delta, rng.normal(size=(50_000, 3)), 2)
    return judge(
        "Definition 2: bounded coefficient distortion",
        f"BCD(λ‖·‖₂) is the set with σmax(Δ) ≤ λ, where σmax is the largest singular value, which "
        f"the paper calls an eigenvalue. A random Δ has σmax = {singular:.4f}, and ‖Δv‖₂/‖v‖₂ "
        f"reaches {stretch:.4f} over 50,000 random directions.",
        printed=bool(0.999 * singular < stretch <= singular + 1e-9),
    )


def printed_distortion(value: float) -> np.ndarray:
    """The proof's −u·f(w)·t(w)ᵀ/k at the hand example, for f(w) = `value`. Samples are rows."""
    residual = HAND_QUERY - HAND_CODE @ HAND_SAMPLES
    return -np.outer(value / HAND_CODE / len(HAND_CODE), residual / np.linalg.norm(residual))


def theorem_1() -> Finding:
    hand = HAND_SAMPLES, HAND_QUERY, HAND_CODE
    proof = measure(printed_distortion(HAND_CODE.sum()), *hand, Lasso(), 1.0)
    columns = np.linalg.norm(proof.matrix, axis=1)
    scad = worst_distortion(*hand, SCAD(), 1.0)

    example = clusters()
    holds, numbers = summarise(case for norm in NORMS for case in worst_cases(example, norm))
    mu = convert_lambda(example.samples, example.query, Lasso(), LAM, to="squared")
    apart = np.abs(example.solve(Lasso(), LAM, "l2") - example.solve(Lasso(), mu)).max()
    return judge(
        "Theorem 1: a penalty is a worst-case distortion",
        f"It needs f to be a seminorm: for SCAD at λ = 1 and w = (1, 3), the worst distortion adds "
        f"{scad.distorted_loss - scad.plain_loss:.3g} to the loss, against the claimed "
        f"{scad.penalty:.3g}. With the l1 norm at that w, the proof's distortion has columns of "
        f"norm {columns[0]:.3g} and {columns[1]:.3g}, and the limit is 1. The corrected one is "
        f"−ugᵀ, with g a subgradient of f, checked for {len(NORMS)} norms that include the fused "
        f"and overlapping group lassos. {numbers} The squared loss matches at μ = 2λ‖r‖, which "
        f"depends on the query: the lasso codes for λ = {LAM} and μ = {mu:.4f} are {apart:.0e} "
        f"apart.",
        printed=scad.attained and proof.attained and proof.in_set,
        corrected=holds and bool(apart < 1e-4),
    )


def theorem_2() -> Finding:
    residual = np.array([1, -2, 0.5, 3])
    claimed = np.abs(residual).sum() + 1
    # The l1 norm is the largest sᵀr over signs s, so the worst unit step lies along some s.
    signs = np.array(list(itertools.product([-1, 1], repeat=len(residual))))
    worst = np.abs(residual + signs / np.sqrt(len(residual))).sum(axis=1).max()

    example = clusters()
    holds, numbers = summarise(
        case
        for loss in ("l1", "linf")
        for norm in NORMS
        for case in worst_cases(example, norm, loss)
    )
    return judge(
        "Theorem 2: other norms as the loss",
        f"With the Euclidean set of Definition 2 and the l1 loss, r = (1, −2, 0.5, 3) and f(w) = 1 "
        f"give a worst loss of {worst:.3g}, against the claimed {claimed:.3g}. The set must be "
        f"measured in the loss itself, L(Δv) ≤ f(v), which is checked for {len(NORMS)} norms "
        f"under the l1 and l∞ losses. {numbers}",
        printed=bool(abs(worst - claimed) < 1e-9),
        corrected=holds,
    )
