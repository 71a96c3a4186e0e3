"""The sparse grouping representation."""

import numpy as np

from sgr_cli.penalties import SCAD, Bridge, Clipped, ElasticNet, Lasso
from sgr_cli.theory.conditions import lemma1_conditions
from sgr_cli.theory.grouping import grouping_bound, grouping_report
from sgr_cli.theory.statements.shared import LAM, Finding, clusters, judge


def definition_3() -> Finding:
    examples = [clusters(spread=spread) for spread in (0.1, 0.01, 0.001)]
    reports = [grouping_report(each.samples, each.solve(ElasticNet())) for each in examples]
    lasso = grouping_report(examples[-1].samples, examples[-1].solve(Lasso()))
    differences = np.array([report.largest_difference for report in reports])
    return judge(
        "Definition 3: sparse grouping representation",
        f"It is a limit, so data can only illustrate it. As the spread within classes goes from "
        f"0.1 to 0.01 to 0.001, the elastic net's largest |w_i − w_j| over {lasso.n_pairs} pairs "
        f"with ρ > 0.9 goes from {' to '.join(f'{each:.2g}' for each in differences)}, and "
        f"{reports[-1].n_split} pairs end with one zero and one large coefficient. The lasso ends "
        f"at {lasso.largest_difference:.2g}, with {lasso.n_split} such pairs.",
        printed=bool((differences[1:] < differences[:-1] / 3).all() and reports[-1].n_split == 0),
    )


def theorem_3() -> Finding:
    penalties = ElasticNet(), Clipped(), Bridge(0.5), SCAD()
    printed_shares, tight_shares = [], []
    for example in map(clusters, range(5)):
        for penalty in penalties:
            code = example.solve(penalty, 0.02)
            bound = grouping_bound(example.samples, example.query, code, penalty, 0.02)
            shares = bound.differences / bound.bounds
            tight_shares.extend(shares)
            printed_shares.extend(shares * example.misfit(code) / np.linalg.norm(example.query))
    return judge(
        "Theorem 3: alike samples have alike slopes",
        f"It is for the squared loss, unit-norm samples and a stationary code, where the penalty "
        f"is differentiable. Over {len(tight_shares)} pairs in codes of the elastic net, its "
        f"clipped form, the bridge and SCAD, |f′_i − f′_j| is at most {max(printed_shares):.3f} of "
        f"the printed bound, and {max(tight_shares):.3f} of the tighter one with ‖r‖ for ‖y‖.",
        printed=bool(max(printed_shares) <= 1),
        instead=bool(max(tight_shares) <= 1),
    )


def lemma_1() -> Finding:
    penalty, lam = Clipped(clip=0.3, mu2=0.1), 0.1
    conditions = lemma1_conditions(penalty, lam)
    # Two samples equal to the query, so the residual is 1 − w₁ − w₂.
    grid = np.linspace(-0.5, 1.5, 401)
    costs = penalty.profile(np.abs(grid), lam)
    objective = (1 - grid[:, None] - grid) ** 2 + costs[:, None] + costs
    best = np.sort(grid[list(np.unravel_index(objective.argmin(), objective.shape))])
    # A much finer grid, so that the coarse one cannot make equal weights look worse than they are.
    equal = np.linspace(0, 1, 200_001)
    least_equal = ((1 - 2 * equal) ** 2 + 2 * penalty.profile(equal, lam)).min()
    least = objective.min()
    scad, root = lemma1_conditions(SCAD(), lam), lemma1_conditions(Clipped(q=0.5), lam)
    share, n_pairs = _grouping_below_the_clip()

    def says(met: bool) -> str:
        return "meets" if met else "does not meet"

    return judge(
        "Lemma 1: sufficient conditions for grouping",
        f"The penalty 0.1m + 0.1m², with m = min(|w|, 0.3), {says(conditions.all_met)} the three "
        f"conditions. With x₁ = x₂ = y, its minimum is {least:.3f} at ({best[1]:.3g}, "
        f"{best[0]:.3g}), against {least_equal:.3f} for equal weights. SCAD {says(scad.curved)} "
        f"condition (a), and the clipped family at q = 0.5 {says(root.curved)} it. Grouping holds "
        f"below the clip: over {n_pairs} pairs, |w_i − w_j| is at most {share:.3f} of "
        f"‖r‖√(2(1 − ρ))/μ₂.",
        printed=not (conditions.all_met and least < least_equal - 1e-9)
        and scad.all_met
        and root.all_met,
        instead=share <= 1,
    )


def _grouping_below_the_clip(clip: float = 0.2) -> tuple[float, int]:
    """The largest share of the bound that a pair uses, and the number of pairs."""
    shares = []
    for example in map(clusters, range(5)):
        code = example.solve(Clipped(clip))
        i, j = np.triu_indices(len(code), 1)
        distances = np.linalg.norm(example.samples[i] - example.samples[j], axis=1)
        share = np.abs(code[i] - code[j]) * (1 - LAM) / (example.misfit(code) * distances)
        shares.extend(share[np.maximum(np.abs(code[i]), np.abs(code[j])) < clip])
    return float(max(shares)), len(shares)
