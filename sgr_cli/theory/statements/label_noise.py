"""Checks of the grouping effect, and of Theorem 4, by which grouping tolerates label noise."""

import itertools

import numpy as np

from sgr_cli.classifiers.coding.certificate import certified_flips
from sgr_cli.penalties import SCAD, Bridge, Clipped, ElasticNet, Lasso
from sgr_cli.theory.grouping import grouping_bound, grouping_report, lemma1_conditions
from sgr_cli.theory.statements.common import LAM, CheckResult, Example, make_clusters, make_result

_NOISE_RATE = 0.2


def definition_3() -> CheckResult:
    """Check that the elastic net's weights of similar samples approach each other."""
    examples = [make_clusters(spread=spread) for spread in (0.1, 0.01, 0.001)]
    reports = [grouping_report(case.samples, case.solve(ElasticNet())) for case in examples]
    lasso = grouping_report(examples[-1].samples, examples[-1].solve(Lasso()))
    differences = np.array([report.largest_difference for report in reports])
    return make_result(
        "Definition 3: sparse grouping representation",
        f"It is a limit, so data can only illustrate it. As the spread within classes goes from "
        f"0.1 to 0.01 to 0.001, the elastic net's largest |w_i − w_j| over {lasso.n_pairs} pairs "
        f"with ρ > 0.9 goes from {' to '.join(f'{size:.2g}' for size in differences)}, and "
        f"{reports[-1].n_split} pairs end with one zero and one large coefficient. The lasso ends "
        f"at {lasso.largest_difference:.2g}, with {lasso.n_split} such pairs.",
        printed=bool((differences[1:] < differences[:-1] / 3).all() and reports[-1].n_split == 0),
    )


def theorem_3() -> CheckResult:
    """Check that the distance of two samples bounds the difference of the penalty's slopes."""
    penalties = ElasticNet(), Clipped(), Bridge(0.5), SCAD()
    printed_shares, tight_shares = [], []
    for example in map(make_clusters, range(5)):
        for penalty in penalties:
            code = example.solve(penalty, 0.02)
            bound = grouping_bound(example.samples, example.query, code, penalty, 0.02)
            shares = bound.differences / bound.bounds
            tight_shares.extend(shares)
            printed_shares.extend(
                shares * example.residual_norm(code) / np.linalg.norm(example.query)
            )
    return make_result(
        "Theorem 3: alike samples have alike slopes",
        f"It is for the squared loss, unit-norm samples and a stationary code, where the penalty "
        f"is differentiable. Over {len(tight_shares)} pairs in codes of the elastic net, its "
        f"clipped form, the bridge and SCAD, |f′_i − f′_j| is at most {max(printed_shares):.3f} of "
        f"the printed bound, and {max(tight_shares):.3f} of the tighter one with ‖r‖ for ‖y‖.",
        printed=bool(max(printed_shares) <= 1),
        instead=bool(max(tight_shares) <= 1),
    )


def lemma_1() -> CheckResult:
    """Check that three conditions on the penalty ensure grouping, which fails above the clip."""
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
    scad, sqrt = lemma1_conditions(SCAD(), lam), lemma1_conditions(Clipped(q=0.5), lam)
    share, n_pairs = _grouping_below_the_clip()

    def meets(met: bool) -> str:
        return "meets" if met else "does not meet"

    return make_result(
        "Lemma 1: sufficient conditions for grouping",
        f"The penalty 0.1m + 0.1m², with m = min(|w|, 0.3), {meets(conditions.all_met)} the three "
        f"conditions. With x₁ = x₂ = y, its minimum is {least:.3f} at ({best[1]:.3g}, "
        f"{best[0]:.3g}), against {least_equal:.3f} for equal weights. SCAD {meets(scad.curved)} "
        f"condition (a), and the clipped family at q = 0.5 {meets(sqrt.curved)} it. Grouping holds "
        f"below the clip: over {n_pairs} pairs, |w_i − w_j| is at most {share:.3f} of "
        f"‖r‖√(2(1 − ρ))/μ₂.",
        printed=not (conditions.all_met and least < least_equal - 1e-9)
        and scad.all_met
        and sqrt.all_met,
        instead=share <= 1,
    )


def _grouping_below_the_clip() -> tuple[float, int]:
    """Return the largest share of the bound used by an unclipped pair, and the count of pairs."""
    clip, shares = 0.2, []
    for example in map(make_clusters, range(5)):
        code = example.solve(Clipped(clip))
        i, j = np.triu_indices(len(code), 1)
        distances = np.linalg.norm(example.samples[i] - example.samples[j], axis=1)
        share = np.abs(code[i] - code[j]) * (1 - LAM) / (example.residual_norm(code) * distances)
        shares.extend(share[np.maximum(np.abs(code[i]), np.abs(code[j])) < clip])
    return float(max(shares)), len(shares)


def theorem_4() -> CheckResult:
    """Check the bound on the margin, which fails, and the certificate that replaces it."""
    margins, expected, printed = np.transpose([_identical_samples(n) for n in (10, 100)])
    certified, true = np.transpose(
        [_certified_and_true_flips(make_clusters(seed, spread=0.6)) for seed in range(12)]
    )
    return make_result(
        "Theorem 4: tolerance of label noise",
        f"The d in the bound (1 − p)·N·w₀²/d is not defined, and an upper bound on the margin "
        f"cannot ensure a decision. For N = 10 and 100 identical samples with p = {_NOISE_RATE}, "
        f"the margins are {margins[0]:.3f} and {margins[1]:.3f}, and (1 − 2p)·N·w₀ gives "
        f"{expected[0]:.3f} and {expected[1]:.3f}. With d = 1, the bound is {printed[0]:.3f} and "
        f"{printed[1]:.4f}: it falls as N grows, so no constant d corrects it. A certificate takes "
        f"its place. Over {len(true)} decisions it certifies {certified.sum()} flips in all, an "
        f"exhaustive search finds that they survive {true.sum()}, and the certificate is too high "
        f"for {(certified > true).sum()} of them.",
        printed=bool((margins <= printed).all()),
        instead=bool(
            np.allclose(margins, expected)
            and (certified <= true).all()
            and np.array_equal(certified > 0, true > 0)
        ),
    )


def _residuals_by_labelling(example: Example, code: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return ‖y − A w|c‖ for each labelling (a row of `labels`), or ∞ for an empty class."""
    members = labels[:, None, :] == np.unique(example.labels)[:, None]
    distances = np.linalg.norm(example.query - members * code @ example.samples, axis=2)
    return np.where(members.any(axis=2), distances, np.inf)


def _identical_samples(n: int) -> tuple[float, float, float]:
    """Return for n identical samples the margin, (1 − 2p)·N·w₀, and the printed bound at d = 1."""
    labels = (np.arange(n) < _NOISE_RATE * n).astype(np.int64)
    example = Example(np.tile([0.6, 0.8], (n, 1)), labels, np.array([0.6, 0.8]))
    code = example.solve(ElasticNet())
    right, wrong = _residuals_by_labelling(example, code, labels[None])[0]
    weight = code.mean()
    return wrong - right, (1 - 2 * _NOISE_RATE) * n * weight, (1 - _NOISE_RATE) * n * weight**2


def _certified_and_true_flips(example: Example) -> tuple[int, int]:
    """Return how many flips a prediction survives: by the certificate, and by brute force."""
    code = example.solve(ElasticNet())
    certified = certified_flips(example.samples, example.labels, example.query[None], code[None])[0]
    winner = _residuals_by_labelling(example, code, example.labels[None]).argmin()
    for flips in itertools.count(1):  # it ends at the latest when the winning class is emptied
        distances = _residuals_by_labelling(example, code, _relabellings(example.labels, flips))
        if (np.delete(distances, winner, axis=1).min(axis=1) <= distances[:, winner]).any():
            break
    return certified, flips - 1


def _relabellings(labels: np.ndarray, flips: int) -> np.ndarray:
    """Return every labelling that differs from `labels` in exactly `flips` places."""
    n_classes = labels.max() + 1
    shifts = np.array(list(itertools.product(range(1, n_classes), repeat=flips)))
    one_hot = np.eye(len(labels), dtype=np.int64)
    chosen = itertools.combinations(range(len(labels)), flips)
    return np.vstack([(labels + shifts @ one_hot[list(rows)]) % n_classes for rows in chosen])
