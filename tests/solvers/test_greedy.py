"""The greedy search for the l0 penalty, against exhaustive search."""

import itertools

import numpy as np
import pytest

from sgr_cli.common.rows import unit_rows
from sgr_cli.penalties import (
    L0,
)
from sgr_cli.solvers.coder import SOLVERS, Coder

LAMBDAS = [0.2, 0.02]


def l0_objective(samples, query, code, lam, loss):
    data_fit = np.linalg.norm(query - code @ samples) ** (2 if loss == "squared" else 1)
    return data_fit + lam * np.count_nonzero(code)


def fitted_on(samples, query, subset):
    code = np.zeros(len(samples))
    code[list(subset)] = np.linalg.lstsq(samples[list(subset)].T, query)[0]
    return code


def best_subset(samples, query, lam, loss):
    rows = range(len(samples))
    subsets = (s for size in range(len(rows) + 1) for s in itertools.combinations(rows, size))
    return min(
        l0_objective(samples, query, fitted_on(samples, query, s), lam, loss) for s in subsets
    )


@pytest.mark.parametrize("loss", ["squared", "l2"])
def test_l0_finds_the_best_subset_of_orthogonal_samples(loss):
    rng = np.random.default_rng(1)
    samples = np.linalg.qr(rng.normal(size=(8, 6)))[0].T
    queries = unit_rows(rng.normal(size=(5, 8)))
    codes = Coder(samples, L0(), loss).solve(queries, LAMBDAS).codes
    for (k, lam), (i, query) in itertools.product(enumerate(LAMBDAS), enumerate(queries)):
        reached = l0_objective(samples, query, codes[k, i], lam, loss)
        assert reached == pytest.approx(best_subset(samples, query, lam, loss))


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("loss", ["squared", "l2"])
def test_l0_mostly_matches_exhaustive_search_and_keeps_no_useless_sample(loss, solver):
    rng, lam, excess = np.random.default_rng(2), 0.05, []
    for _ in range(25):
        samples, query = unit_rows(rng.normal(size=(7, 6))), unit_rows(rng.normal(size=(1, 6)))[0]
        code = Coder(samples, L0(), loss, solver).solve(query[None], [lam]).codes[0, 0]
        reached, support = l0_objective(samples, query, code, lam, loss), np.flatnonzero(code)
        assert code == pytest.approx(fitted_on(samples, query, support))
        for subset in itertools.combinations(support, len(support) - 1):
            smaller = fitted_on(samples, query, subset)
            assert l0_objective(samples, query, smaller, lam, loss) >= reached - 1e-12
        excess.append(reached - best_subset(samples, query, lam, loss))
    assert min(excess) > -1e-9
    assert np.median(excess) < 1e-9
