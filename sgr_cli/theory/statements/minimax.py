"""Checks of Theorems 1 and 2, by which a penalty is the worst case of a set of distortions.

The corollaries apply Theorem 1 to one penalty each, and also check the set in its concrete form.
"""

import itertools
from collections.abc import Iterable

import numpy as np

from sgr_cli.penalties import (
    L0,
    SCAD,
    ElasticNet,
    FusedLasso,
    GroupLasso,
    Lasso,
    LocalCoordinateCoding,
    OverlappingGroupLasso,
    Penalty,
    Ridge,
    SeparablePenalty,
)
from sgr_cli.theory.distortion import (
    Distortion,
    convert_lambda,
    measure_distortion,
    worst_distortion,
)
from sgr_cli.theory.kernel_learning import fit_kernels
from sgr_cli.theory.statements.common import LAM, CheckResult, Example, make_clusters, make_result

_LIMIT = 1 + 1e-6  # a bound of 1, with room for the solver's error
# For counter-examples that can be followed by hand: w = (1, 3), and r = (3, 4).
HAND_SAMPLES, HAND_QUERY, HAND_CODE = np.eye(2), np.array([4.0, 7.0]), np.array([1.0, 3.0])
NORMS = (
    Lasso(),
    Ridge(),
    GroupLasso(),
    OverlappingGroupLasso(neighbors=4),  # more than a class holds, so that the groups overlap
    FusedLasso(),
    LocalCoordinateCoding(),
)


def _worst_cases(example: Example, penalty: Penalty, loss: str = "l2") -> list[Distortion]:
    """Return the worst distortion at the minimiser, at a dense code and at a sparse code."""
    dense = np.random.default_rng(0).normal(size=len(example.samples))
    samples, query, labels = example.samples, example.query, example.labels
    return [
        worst_distortion(samples, query, code, penalty, LAM, loss=loss, labels=labels)
        for code in (example.solve(penalty, LAM, loss), dense, dense * (dense > 0))
    ]


def _summarise(distortions: Iterable[Distortion]) -> tuple[bool, str]:
    """Return whether all attain the bound inside the set, and a sentence with the numbers."""
    cases = list(distortions)
    error = max(abs(case.distorted_loss - case.plain_loss - case.penalty) for case in cases)
    return all(case.attained and case.in_set for case in cases), (
        f"At {len(cases)} codes, the loss under the worst distortion is within {error:.0e} of the "
        f"penalised loss, and the distortion's size is at most "
        f"{max(case.size for case in cases):.6f} of the set's limit."
    )


def _largest_stretch(delta: np.ndarray, directions: np.ndarray, order: int) -> float:
    """Return the largest ‖Δv‖₂/‖v‖ over the rows v of `directions`."""
    lengths = np.linalg.norm(directions, order, axis=1)
    return float((np.linalg.norm(directions @ delta.T, axis=1) / lengths).max())


def definition_1() -> CheckResult:
    """Check that bounding each column of Δ by λ is the same as ‖Δv‖₂ ≤ λ‖v‖₁."""
    rng = np.random.default_rng(0)
    delta = rng.normal(size=(5, 3))
    longest = np.linalg.norm(delta, axis=0).max()
    stretch = _largest_stretch(delta, np.vstack([np.eye(3), rng.normal(size=(5000, 3))]), 1)
    return make_result(
        "Definition 1: bounded example-wise distortion",
        f"BED(λ) is the set BCD(λ‖·‖₁). A random Δ has a longest column of {longest:.4f}, and "
        f"‖Δv‖₂/‖v‖₁ is at most {stretch:.4f} over the axes and 5,000 random directions.",
        printed=bool(abs(stretch - longest) < 1e-9),
    )


def definition_2() -> CheckResult:
    """Check that ‖Δv‖₂ ≤ λ‖v‖₂ bounds the largest singular value of Δ."""
    rng = np.random.default_rng(0)
    delta = rng.normal(size=(5, 3))
    singular = np.linalg.norm(delta, 2)
    stretch = _largest_stretch(delta, rng.normal(size=(50_000, 3)), 2)
    return make_result(
        "Definition 2: bounded coefficient distortion",
        f"BCD(λ‖·‖₂) is the set with σmax(Δ) ≤ λ, where σmax is the largest singular value, which "
        f"the paper calls an eigenvalue. A random Δ has σmax = {singular:.4f}, and ‖Δv‖₂/‖v‖₂ "
        f"reaches {stretch:.4f} over 50,000 random directions.",
        printed=bool(0.999 * singular < stretch <= singular + 1e-9),
    )


def _printed_distortion(value: float) -> np.ndarray:
    """Return the proof's −u·f(w)·t(w)ᵀ/k at the hand example, for f(w) = `value`, transposed."""
    residual = HAND_QUERY - HAND_CODE @ HAND_SAMPLES
    return -np.outer(value / HAND_CODE / len(HAND_CODE), residual / np.linalg.norm(residual))


def theorem_1() -> CheckResult:
    """Check that the worst distortion adds the penalty to the loss, if that is a seminorm."""
    hand = HAND_SAMPLES, HAND_QUERY, HAND_CODE
    proof = measure_distortion(_printed_distortion(HAND_CODE.sum()), *hand, Lasso(), 1.0)
    columns = np.linalg.norm(proof.matrix, axis=1)
    scad = worst_distortion(*hand, SCAD(), 1.0)

    example = make_clusters()
    holds, summary = _summarise(case for norm in NORMS for case in _worst_cases(example, norm))
    mu = convert_lambda(example.samples, example.query, Lasso(), LAM, to="squared")
    distance = np.abs(example.solve(Lasso(), LAM, "l2") - example.solve(Lasso(), mu)).max()
    return make_result(
        "Theorem 1: a penalty is a worst-case distortion",
        f"It needs f to be a seminorm: for SCAD at λ = 1 and w = (1, 3), the worst distortion adds "
        f"{scad.distorted_loss - scad.plain_loss:.3g} to the loss, against the claimed "
        f"{scad.penalty:.3g}. With the l1 norm at that w, the proof's distortion has columns of "
        f"norm {columns[0]:.3g} and {columns[1]:.3g}, and the limit is 1. The corrected one is "
        f"−ugᵀ, with g a subgradient of f, checked for {len(NORMS)} norms that include the fused "
        f"and overlapping group lassos. {summary} The squared loss matches at μ = 2λ‖r‖, which "
        f"depends on the query: the lasso codes for λ = {LAM} and μ = {mu:.4f} are {distance:.0e} "
        f"apart.",
        printed=scad.attained and proof.attained and proof.in_set,
        corrected=holds and bool(distance < 1e-4),
    )


def corollary_1() -> CheckResult:
    """Check Theorem 1 for the l0 penalty, where it fails."""
    worst = worst_distortion(HAND_SAMPLES, HAND_QUERY, HAND_CODE, L0(), 1.0)
    return make_result(
        "Corollary 1: l0",
        f"The count of non-zeros stays put as v grows while ‖Δv‖ does not, so the set holds only "
        f"Δ = 0. At w = (1, 3), the worst distortion adds "
        f"{worst.distorted_loss - worst.plain_loss:.3g} to the loss, against the claimed "
        f"{worst.penalty:.3g}.",
        printed=worst.attained,
        instead=not worst.matrix.any() and _column_leaves_set(1e-6, L0()),
    )


def corollary_2() -> CheckResult:
    """Check Theorem 1 for the lasso, whose set bounds how far each sample moves."""
    cases = _worst_cases(make_clusters(), Lasso())
    holds, summary = _summarise(cases)
    longest = max(np.linalg.norm(case.matrix, axis=1).max() for case in cases)
    return make_result(
        "Corollary 2: the lasso",
        f"{summary} No sample moves by more than {longest:.4f}, for λ = {LAM}.",
        printed=holds and bool(longest <= _LIMIT * LAM),
    )


def corollary_3() -> CheckResult:
    """Check Theorem 1 for λ‖w‖₂, and that its code is one of ordinary ridge regression."""
    example = make_clusters()
    cases = _worst_cases(example, Ridge())
    holds, summary = _summarise(cases)
    singular = max(np.linalg.norm(case.matrix, 2) for case in cases)
    code = example.solve(Ridge(), LAM, "l2")
    alpha = LAM * example.residual_norm(code) / np.linalg.norm(code)
    gram = example.samples @ example.samples.T
    ordinary = np.linalg.solve(gram + alpha * np.eye(len(gram)), example.samples @ example.query)
    distance = np.abs(code - ordinary).max()
    return make_result(
        "Corollary 3: ridge regression",
        f"{summary} σmax(Δ) is at most {singular:.4f}, for λ = {LAM}. The code is "
        f"{distance:.0e} from that of ordinary ridge regression at α = λ‖r‖/‖w‖ = {alpha:.4f}.",
        printed=holds and bool(singular <= _LIMIT * LAM and distance < 1e-4),
    )


def corollary_4() -> CheckResult:
    """Check Theorem 1 for the elastic net, where it fails, and an equivalent norm instead."""
    penalty = ElasticNet(mu2=1.0)
    worst = worst_distortion(HAND_SAMPLES, HAND_QUERY, HAND_CODE, penalty, 1.0)
    added = worst.distorted_loss - worst.plain_loss
    is_lasso_part = abs(added - HAND_CODE.sum()) < 1e-6 and _column_leaves_set(1.001, penalty)
    example = make_clusters()
    code = example.solve(penalty, LAM, "l2")
    distance = np.abs(code - _code_under_two_norms(example, LAM, 2 * np.linalg.norm(code))).max()
    return make_result(
        "Corollary 4: the elastic net",
        f"The squares vanish faster than ‖Δv‖ as v shrinks, so the set is the lasso's. With "
        f"λ₁ = λ₂ = 1 and w = (1, 3), the worst distortion adds {added:.3g} to the loss, against "
        f"the claimed {worst.penalty:.3g}. The elastic net does share its minimiser w* with the "
        f"norm λ₁‖w‖₁ + 2λ₂‖w*‖·‖w‖₂: the two codes are {distance:.0e} apart.",
        printed=worst.attained,
        instead=bool(is_lasso_part and worst.in_set and distance < 1e-3),
    )


def _code_under_two_norms(example: Example, l1: float, l2: float) -> np.ndarray:
    """Return the minimiser of ‖y − Aw‖₂ + l1·‖w‖₁ + l2·‖w‖₂."""
    import cvxpy as cp

    w = cp.Variable(len(example.samples))
    objective = (
        cp.norm2(example.query - example.samples.T @ w) + l1 * cp.norm1(w) + l2 * cp.norm2(w)
    )
    cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)
    return w.value


def corollary_5() -> CheckResult:
    """Check Theorem 1 for the group lasso, whose set bounds each group's block of Δ."""
    example = make_clusters()
    cases = _worst_cases(example, GroupLasso("sqrt"))
    holds, summary = _summarise(cases)
    blocks = [case.matrix[example.labels == c] for case in cases for c in set(example.labels)]
    share = max(np.linalg.norm(block, 2) / (LAM * np.sqrt(len(block))) for block in blocks)
    return make_result(
        "Corollary 5: the group lasso",
        f"{summary} For each group, σmax(Δ_g) is at most {share:.4f} times its weight d_g.",
        printed=holds and bool(share <= _LIMIT),
    )


def corollary_6() -> CheckResult:
    """Check Theorem 1 for local coordinate coding, whose set depends on the query."""
    example = make_clusters()
    cases = _worst_cases(example, LocalCoordinateCoding())
    holds, summary = _summarise(cases)
    limits = LAM * np.square(example.samples - example.query).sum(axis=1)
    share = max((np.linalg.norm(case.matrix, axis=1) / limits).max() for case in cases)
    return make_result(
        "Corollary 6: local coordinate coding",
        f"The set depends on the query y. {summary} Sample j moves by at most {share:.4f} times "
        f"λ‖x_j − y‖².",
        printed=holds and bool(share <= _LIMIT),
    )


def multiple_kernel_learning() -> CheckResult:
    """Check that multiple kernel learning is a group lasso, and so falls under Theorem 1."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, size=(12, 3))
    y = np.sin(3 * x[:, 0]) + x[:, 1]
    kernels = np.array([np.exp(-2 * np.subtract.outer(column, column) ** 2) for column in x.T])
    fit = fit_kernels(kernels, y, LAM)

    learnt = np.tensordot(fit.norms, kernels, 1)
    distance = np.abs(fit.fitted - learnt @ np.linalg.solve(learnt + LAM / 2 * np.eye(12), y)).max()
    values, vectors = np.linalg.eigh(kernels)
    roots = vectors * np.sqrt(values.clip(0))[:, None] @ vectors.mT
    blocks = Example(np.vstack(roots), np.repeat(np.arange(3), 12), y)
    holds, summary = _summarise(_worst_cases(blocks, GroupLasso()))
    norms = ", ".join(f"{norm:.3f}" for norm in fit.norms)
    return make_result(
        "Multiple kernel learning",
        f"It is a group lasso on the square roots of the kernels. {summary} Three Gaussian "
        f"kernels, of which y needs the first two, get the weights {norms}. The fit is "
        f"{distance:.0e} from kernel ridge regression with the kernels so weighted.",
        printed=holds and bool(distance < 1e-3),
    )


def _column_leaves_set(length: float, penalty: SeparablePenalty) -> bool:
    """Return whether a column this long breaks ‖Δv‖ ≤ f(v) somewhere on its own axis, at λ = 1."""
    m = np.geomspace(1e-9, 1e9, 200)
    return bool((length * m > _LIMIT * penalty.profile(m, 1.0)).any())


def theorem_2() -> CheckResult:
    """Check Theorem 1 under the l1 and l∞ losses, where the set must be measured in the loss."""
    residual = np.array([1, -2, 0.5, 3])
    claimed = np.abs(residual).sum() + 1
    # The l1 norm is the largest sᵀr over signs s, so the worst unit step lies along some s.
    signs = np.array(list(itertools.product([-1, 1], repeat=len(residual))))
    worst = np.abs(residual + signs / np.sqrt(len(residual))).sum(axis=1).max()

    example = make_clusters()
    holds, summary = _summarise(
        case
        for loss in ("l1", "linf")
        for norm in NORMS
        for case in _worst_cases(example, norm, loss)
    )
    return make_result(
        "Theorem 2: other norms as the loss",
        f"With the Euclidean set of Definition 2 and the l1 loss, r = (1, −2, 0.5, 3) and f(w) = 1 "
        f"give a worst loss of {worst:.3g}, against the claimed {claimed:.3g}. The set must be "
        f"measured in the loss itself, L(Δv) ≤ f(v), which is checked for {len(NORMS)} norms "
        f"under the l1 and l∞ losses. {summary}",
        printed=bool(abs(worst - claimed) < 1e-9),
        corrected=holds,
    )
