"""Theorem 1, penalty by penalty. Each set is also checked in its own concrete form."""

import numpy as np

from sgr_cli.penalties import (
    L0,
    ElasticNet,
    GroupLasso,
    Lasso,
    LocalCoordinateCoding,
    Ridge,
    SeparablePenalty,
)
from sgr_cli.theory.distortion import worst_distortion
from sgr_cli.theory.kernels import fit_kernels
from sgr_cli.theory.statements.shared import (
    HAND_CODE,
    HAND_QUERY,
    HAND_SAMPLES,
    LAM,
    Example,
    Finding,
    clusters,
    judge,
    summarise,
    worst_cases,
)

_LIMIT = 1 + 1e-6


def _column_leaves_set(length: float, penalty: SeparablePenalty) -> bool:
    """Whether a column this long breaks ‖Δv‖ ≤ f(v) somewhere along its own axis, at λ = 1."""
    m = np.geomspace(1e-9, 1e9, 200)
    return bool((length * m > _LIMIT * penalty.profile(m, 1.0)).any())


def corollary_1() -> Finding:
    worst = worst_distortion(HAND_SAMPLES, HAND_QUERY, HAND_CODE, L0(), 1.0)
    return judge(
        "Corollary 1: l0",
        f"The count of non-zeros stays put as v grows while ‖Δv‖ does not, so the set holds only "
        f"Δ = 0. At w = (1, 3), the worst distortion adds "
        f"{worst.distorted_loss - worst.plain_loss:.3g} to the loss, against the claimed "
        f"{worst.penalty:.3g}.",
        printed=worst.attained,
        instead=not worst.matrix.any() and _column_leaves_set(1e-6, L0()),
    )


def corollary_2() -> Finding:
    cases = list(worst_cases(clusters(), Lasso()))
    holds, numbers = summarise(cases)
    longest = max(np.linalg.norm(case.matrix, axis=1).max() for case in cases)
    return judge(
        "Corollary 2: the lasso",
        f"{numbers} No sample moves by more than {longest:.4f}, for λ = {LAM}.",
        printed=holds and bool(longest <= _LIMIT * LAM),
    )


def corollary_3() -> Finding:
    example = clusters()
    cases = list(worst_cases(example, Ridge()))
    holds, numbers = summarise(cases)
    singular = max(np.linalg.norm(case.matrix, 2) for case in cases)
    code = example.solve(Ridge(), LAM, "l2")
    alpha = LAM * example.misfit(code) / np.linalg.norm(code)
    gram = example.samples @ example.samples.T
    ordinary = np.linalg.solve(gram + alpha * np.eye(len(gram)), example.samples @ example.query)
    apart = np.abs(code - ordinary).max()
    return judge(
        "Corollary 3: ridge regression",
        f"{numbers} σmax(Δ) is at most {singular:.4f}, for λ = {LAM}. The code is {apart:.0e} from "
        f"that of ordinary ridge regression at α = λ‖r‖/‖w‖ = {alpha:.4f}.",
        printed=holds and bool(singular <= _LIMIT * LAM and apart < 1e-4),
    )


def corollary_4() -> Finding:
    penalty = ElasticNet(mu2=1.0)
    worst = worst_distortion(HAND_SAMPLES, HAND_QUERY, HAND_CODE, penalty, 1.0)
    added = worst.distorted_loss - worst.plain_loss
    is_lasso_part = abs(added - HAND_CODE.sum()) < 1e-6 and _column_leaves_set(1.001, penalty)
    example = clusters()
    code = example.solve(penalty, LAM, "l2")
    apart = np.abs(code - _code_under_two_norms(example, LAM, 2 * np.linalg.norm(code))).max()
    return judge(
        "Corollary 4: the elastic net",
        f"The squares vanish faster than ‖Δv‖ as v shrinks, so the set is the lasso's. With "
        f"λ₁ = λ₂ = 1 and w = (1, 3), the worst distortion adds {added:.3g} to the loss, against "
        f"the claimed {worst.penalty:.3g}. The elastic net does share its minimiser w* with the "
        f"norm λ₁‖w‖₁ + 2λ₂‖w*‖·‖w‖₂: the two codes are {apart:.0e} apart.",
        printed=worst.attained,
        instead=bool(is_lasso_part and worst.in_set and apart < 1e-3),
    )


def _code_under_two_norms(example: Example, l1: float, l2: float) -> np.ndarray:
    import cvxpy as cp

    w = cp.Variable(len(example.samples))
    objective = (
        cp.norm2(example.query - example.samples.T @ w) + l1 * cp.norm1(w) + l2 * cp.norm2(w)
    )
    cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)
    return w.value


def corollary_5() -> Finding:
    example = clusters()
    cases = list(worst_cases(example, GroupLasso("sqrt")))
    holds, numbers = summarise(cases)
    blocks = [case.matrix[example.labels == c] for case in cases for c in set(example.labels)]
    share = max(np.linalg.norm(block, 2) / (LAM * np.sqrt(len(block))) for block in blocks)
    return judge(
        "Corollary 5: the group lasso",
        f"{numbers} For each group, σmax(Δ_g) is at most {share:.4f} times its weight d_g.",
        printed=holds and bool(share <= _LIMIT),
    )


def corollary_6() -> Finding:
    example = clusters()
    cases = list(worst_cases(example, LocalCoordinateCoding()))
    holds, numbers = summarise(cases)
    limits = LAM * np.square(example.samples - example.query).sum(axis=1)
    share = max((np.linalg.norm(case.matrix, axis=1) / limits).max() for case in cases)
    return judge(
        "Corollary 6: local coordinate coding",
        f"The set depends on the query y. {numbers} Sample j moves by at most {share:.4f} times "
        f"λ‖x_j − y‖².",
        printed=holds and bool(share <= _LIMIT),
    )


def multiple_kernel_learning() -> Finding:
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, size=(12, 3))
    y = np.sin(3 * x[:, 0]) + x[:, 1]
    kernels = np.array([np.exp(-2 * np.subtract.outer(column, column) ** 2) for column in x.T])
    fit = fit_kernels(kernels, y, LAM)

    learnt = np.tensordot(fit.norms, kernels, 1)
    apart = np.abs(fit.fitted - learnt @ np.linalg.solve(learnt + LAM / 2 * np.eye(12), y)).max()
    values, vectors = np.linalg.eigh(kernels)
    roots = vectors * np.sqrt(values.clip(0))[:, None] @ vectors.mT
    blocks = Example(np.vstack(roots), np.repeat(np.arange(3), 12), y)
    holds, numbers = summarise(worst_cases(blocks, GroupLasso()))
    norms = ", ".join(f"{norm:.3f}" for norm in fit.norms)
    return judge(
        "Multiple kernel learning",
        f"It is a group lasso on the square roots of the kernels. {numbers} Three Gaussian "
        f"kernels, of which y needs the first two, get the weights {norms}. The fit is {apart:.0e} "
        f"from kernel ridge regression with the kernels so weighted.",
        printed=holds and bool(apart < 1e-3),
    )
