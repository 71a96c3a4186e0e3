"""Codes under non-convex penalties are stationary."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.solvers import (
    DEGENERACIES,
    GRID,
    degenerate_problem,
    each_loss,
    problem_with_duplicates,
    stationarity_error,
)

from sgr_cli.penalties import Bridge, Clipped, ElasticNet
from sgr_cli.solvers import majorisation
from sgr_cli.solvers.coder import Coder

pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")


@each_loss
@pytest.mark.parametrize(("solver", "n_queries"), [("fast", 45), ("cvxpy", 2)])
def test_clipped_codes_are_stationary_on_yale(solver, n_queries, loss, yale, published_splits):
    (X, _), split, lams, clip = yale, published_splits[0], [0.01, 0.2], 0.05
    samples, queries = X[split.train], X[split.test[:n_queries]]
    solution = Coder(samples, Clipped(clip), loss, solver).solve(queries, lams)
    starts = Coder(samples, ElasticNet(), loss).solve(queries, lams).codes
    assert solution.certified.all()
    checked = 0
    for k, q in np.argwhere(np.abs(starts).max(axis=2) > 1.01 * clip):
        code, start, query = solution.codes[k, q], starts[k, q], queries[q]
        # The l2 loss has no gradient at an exact fit. test_penalties.py covers that case.
        if min(np.linalg.norm(query - each @ samples) for each in (code, start)) > 1e-3:
            assert stationarity_error(samples, query, code, lams[k], clip, loss) < 2e-4
            assert stationarity_error(samples, query, start, lams[k], clip, loss) > 0.05
            checked += 1
    assert checked >= n_queries / 2


@pytest.mark.parametrize("kind", DEGENERACIES[:-1])
@settings(max_examples=15)
@given(seed=st.integers(0, 10**6), lam=st.sampled_from(GRID))
def test_clipped_codes_are_stationary_on_degenerate_problems(kind, seed, lam):
    samples, _, queries = degenerate_problem(kind, seed)
    solution = Coder(samples, Clipped(0.05)).solve(queries[:3], [lam])
    assert solution.certified.all()
    for query, code in zip(queries[:3], solution.codes[0], strict=True):
        assert stationarity_error(samples, query, code, lam, 0.05, "squared") < 2e-4


def test_the_bridge_gives_the_same_codes_on_its_supports_alone(monkeypatch):
    samples, _, queries = problem_with_duplicates()
    queries = np.vstack([queries, -queries])
    usual = Coder(samples, Bridge()).solve(queries, [0.05, 5])
    monkeypatch.setattr(majorisation, "_MIN_SAMPLES_TO_RESTRICT", 0)
    narrow = Coder(samples, Bridge()).solve(queries, [0.05, 5])
    assert narrow.certified.all()
    assert narrow.codes == pytest.approx(usual.codes, abs=1e-6)
