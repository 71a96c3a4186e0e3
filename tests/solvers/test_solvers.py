"""The fast solvers against cvxpy, on problems that are written here a second time."""

import tracemalloc

import cvxpy as cp
import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sgr_cli import load_dataset
from sgr_cli.common.rows import unit_rows
from sgr_cli.features import FeaturePipeline
from sgr_cli.penalties import Clipped, ElasticNet, GroupLasso, Lasso
from sgr_cli.solvers import elastic_net, fast, group_lasso, lasso, reference
from sgr_cli.solvers.cholesky import cholesky, cholesky_solve, inverse_form, padded
from sgr_cli.solvers.coder import Coder
from sgr_cli.solvers.elastic_net import guess_signs
from sgr_cli.solvers.ranges import reduce_to_span
from sgr_cli.solvers.solution import norm_gap

GRID = [0.001, 0.005, 0.01, 0.05, 0.1, 0.2]
PENALTIES = {"lasso": Lasso(), "elastic_net": ElasticNet(), "group_lasso": GroupLasso()}
each_penalty = pytest.mark.parametrize("name", PENALTIES)
each_loss = pytest.mark.parametrize("loss", ["squared", "l2"])
pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")


@numba.njit
def compiled(helper, *arguments):
    """Only compiled code may call a helper."""
    return helper(*arguments)


class Tight:
    """The problem in plain cvxpy, with no reduction of the samples."""

    def __init__(self, name, loss, samples, labels):
        self.code = w = cp.Variable(len(samples))
        self.query, self.lam = cp.Parameter(samples.shape[1]), cp.Parameter(nonneg=True)
        self.rest = cp.Parameter(nonneg=True)
        penalty = {
            "lasso": self.lam * cp.norm1(w),
            "elastic_net": self.lam * cp.norm1(w) + self.rest * cp.sum_squares(w),
            "group_lasso": self.lam * sum(cp.norm2(w[labels == c]) for c in set(labels)),
        }[name]
        misfit = (cp.sum_squares if loss == "squared" else cp.norm2)(self.query - samples.T @ w)
        self.problem = cp.Problem(cp.Minimize(misfit + penalty))

    def excess(self, query, lam, code):
        """How far the code's objective is above the optimum, as a share of it."""
        self.query.value, self.lam.value, self.rest.value = query, lam, abs(1 - lam)
        self.code.value = code
        reached = self.problem.objective.value
        tolerances = dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], 1e-12)
        self.problem.solve(
            cp.CLARABEL, warm_start=False, static_regularization_constant=1e-7, **tolerances
        )
        return reached / self.problem.objective.value - 1


def random_problem(seed=0, n_samples=12, n_dims=7, n_queries=3):
    rng = np.random.default_rng(seed)
    rows = unit_rows(rng.normal(size=(n_samples + n_queries, n_dims)))
    return rows[:n_samples], np.arange(n_samples) % 3, rows[n_samples:]


@each_loss
@each_penalty
def test_fast_matches_a_tight_solve_on_yale(name, loss, yale, published_splits):
    (X, y), split = yale, published_splits[0]
    samples, labels, queries = X[split.train], y[split.train], X[split.test]
    solution = Coder(samples, PENALTIES[name], loss, "fast", labels).solve(queries, GRID)
    assert solution.certified.all()
    assert solution.handed_over.mean() < 0.01
    tight = Tight(name, loss, samples, labels)
    for q in range(0, len(queries), 2):
        k = q // 2 % len(GRID)
        assert abs(tight.excess(queries[q], GRID[k], solution.codes[k, q])) < 1e-6


def awkward_problem(kind, seed):
    rng = np.random.default_rng(seed)
    n, m = rng.integers(4, 20), rng.integers(2, 14)
    if kind == "wide":
        m = n + rng.integers(1, 30)
    samples, queries = rng.normal(size=(n, m)), rng.normal(size=(16, m))
    samples += rng.choice([0, 3]) * rng.normal(size=m)  # as alike as faces are
    labels = np.arange(n) if kind == "singletons" else rng.integers(0, 3, n)
    copies = rng.integers(0, n // 2, n - n // 2)
    if kind == "duplicates":
        samples[n // 2 :] = samples[copies]
    if kind == "near duplicates":
        samples[n // 2 :] = samples[copies] + 10 ** rng.uniform(-12, -3) * samples[n // 2 :]
    if kind == "low rank":
        rank = rng.integers(1, min(n, m))
        samples = rng.normal(size=(n, rank)) @ samples[:rank]
    if kind == "query is a sample":
        queries = samples[rng.integers(0, n, 16)]
    return unit_rows(samples), labels, unit_rows(queries)


KINDS = ["duplicates", "near duplicates", "low rank", "wide", "query is a sample", "singletons"]


@each_loss
@each_penalty
@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=10)
@given(seed=st.integers(0, 10**6), k=st.integers(0, 5), batch=st.sampled_from([1, 16]))
def test_fast_matches_a_tight_solve_on_awkward_problems(kind, name, loss, seed, k, batch):
    samples, labels, queries = awkward_problem(kind, seed)
    solution = Coder(samples, PENALTIES[name], loss, "fast", labels).solve(queries[:batch], GRID)
    assert solution.certified.all()
    excess = Tight(name, loss, samples, labels).excess(queries[0], GRID[k], solution.codes[k, 0])
    assert abs(excess) < 1e-6


@each_loss
@each_penalty
@pytest.mark.parametrize("kind", KINDS)
def test_the_kernels_solve_awkward_problems_themselves(kind, name, loss):
    """Or else the test above could pass on cvxpy alone."""
    problems = [awkward_problem(kind, seed) for seed in range(10)]
    handed_over = [
        Coder(samples, PENALTIES[name], loss, "fast", labels).solve(queries, GRID).handed_over
        for samples, labels, queries in problems
    ]
    # A Gram matrix cannot tell apart samples about 1e-6 from each other, which the homotopy needs.
    assert np.mean(handed_over) < (0.1 if (kind, name) == ("near duplicates", "lasso") else 0.02)


@each_loss
@each_penalty
@given(seed=st.integers(0, 10**6))
def test_the_code_is_zero_above_lambda_max_and_not_below(name, loss, seed):
    samples, labels, queries = random_problem(seed)
    query = 0.2 * queries[:1]  # short, so that the elastic net's λ stays below 1
    pulls = samples @ query[0] * (2 if loss == "squared" else 1 / 0.2)
    groups = labels if name == "group_lasso" else np.arange(len(labels))
    largest = np.sqrt(np.bincount(groups, pulls**2).max())
    lams = [0.99 * largest, min(1.001 * largest, (1 + largest) / 2) if largest < 1 else 2 * largest]
    solution = Coder(samples, PENALTIES[name], loss, "fast", labels).solve(query, lams)
    assert solution.certified.all()
    assert solution.codes.any(axis=(1, 2)).tolist() == [True, False]


@each_loss
def test_singleton_groups_give_the_lasso(loss):
    samples, _, queries = random_problem()
    grouped = Coder(samples, GroupLasso(), loss, labels=np.arange(12)).solve(queries, GRID)
    plain = Coder(samples, Lasso(), loss).solve(queries, GRID)
    assert grouped.codes == pytest.approx(plain.codes, abs=1e-3)


@each_loss
@pytest.mark.parametrize("solver", ["fast", "cvxpy"])
def test_identical_samples_share_their_lasso_weight(solver, loss):
    samples, _, queries = random_problem(n_samples=5)
    alone = Coder(samples, Lasso(), loss, solver).solve(queries, [0.05]).codes
    rows = np.array([0, 1, 2, 0, 3, 4, 0, 2])
    shared = Coder(samples[rows], Lasso(), loss, solver).solve(queries, [0.05]).codes
    assert shared == pytest.approx((alone / np.bincount(rows))[..., rows], abs=1e-4)


@each_loss
@each_penalty
def test_a_code_does_not_depend_on_the_batch_or_on_the_order_of_the_grid(name, loss):
    samples, labels, queries = random_problem(n_samples=30, n_queries=20)
    coder = Coder(samples, PENALTIES[name], loss, "fast", labels)
    together = coder.solve(queries, GRID).codes
    alone = np.hstack([coder.solve(query[None], GRID[::-1]).codes for query in queries])
    assert alone[::-1] == pytest.approx(together, abs=1e-7)


def test_guessed_signs_are_mostly_right_and_wrong_ones_do_no_harm(monkeypatch):
    samples, _, queries = random_problem(n_samples=90, n_dims=20, n_queries=20)
    lams = np.array(GRID)
    codes = Coder(samples, ElasticNet()).solve(queries, GRID).codes
    signs = guess_signs(samples, samples.T @ samples, queries, np.outer(lams, [1] * 90), 1 - lams)
    assert np.mean(signs == np.sign(codes)) > 0.99
    monkeypatch.setattr(elastic_net, "guess_signs", lambda *_: np.roll(signs, 1, axis=2))
    misled = Coder(samples, ElasticNet()).solve(queries, GRID)
    assert not misled.handed_over.any()
    assert misled.codes == pytest.approx(codes, abs=1e-5)


def stationarity_error(samples, query, code, lam, clip, loss):
    """The largest distance of the loss's pull on a coefficient from the penalty's slopes."""
    residual, m = query - code @ samples, np.abs(code)
    pulls = samples @ residual * (2 if loss == "squared" else 1 / np.linalg.norm(residual))
    slopes = np.where(m >= clip, 0.0, lam * np.sign(code) + 2 * (1 - lam) * code)
    return np.where(m < 1e-6, np.abs(pulls) - lam, np.abs(pulls - slopes)).max()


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


@pytest.mark.parametrize("kind", KINDS[:-1])
@settings(max_examples=15)
@given(seed=st.integers(0, 10**6), lam=st.sampled_from(GRID))
def test_clipped_codes_are_stationary_on_awkward_problems(kind, seed, lam):
    samples, _, queries = awkward_problem(kind, seed)
    solution = Coder(samples, Clipped(0.05)).solve(queries[:3], [lam])
    assert solution.certified.all()
    for query, code in zip(queries[:3], solution.codes[0], strict=True):
        assert stationarity_error(samples, query, code, lam, 0.05, "squared") < 2e-4


@each_loss
@each_penalty
@pytest.mark.parametrize("bad_gap", [2e-6, np.nan])
def test_an_uncertified_problem_goes_to_cvxpy(name, loss, bad_gap, monkeypatch):
    samples, labels, queries = random_problem()
    solve = getattr(fast, f"solve_{name}")

    def spoilt(*arguments):
        codes, gaps = solve(*arguments)
        codes[1, 2], gaps[1, 2] = 0.0, bad_gap
        return codes, gaps

    monkeypatch.setattr(fast, f"solve_{name}", spoilt)
    lams = [0.2, 0.05, 0.01]
    solution = Coder(samples, PENALTIES[name], loss, "fast", labels).solve(queries, lams)
    assert np.argwhere(solution.handed_over).tolist() == [[1, 2]]
    assert solution.certified.all()
    assert Tight(name, loss, samples, labels).excess(queries[2], 0.05, solution.codes[1, 2]) < 1e-6


def test_a_solve_that_cvxpy_cannot_finish_is_not_certified(monkeypatch):
    samples, _, queries = random_problem()
    monkeypatch.setattr(reference, "_ATTEMPTS", [{"max_iter": 3}])
    assert not Coder(samples, Lasso(), solver="cvxpy").solve(queries, [0.1]).certified.any()


@each_loss
def test_a_gap_is_never_below_the_true_excess(loss):
    samples, labels, queries = random_problem()
    query, lam, tight = queries[0], 0.2, Tight("lasso", loss, samples, labels)
    best = Coder(samples, Lasso(), loss).solve(queries, [lam]).codes[0, 0]
    for size in (1e-5, 1e-3, 0.1):
        code = best + size * np.random.default_rng(0).normal(size=12)
        residual = query - code @ samples
        penalty, dual_norm = lam * np.abs(code).sum(), np.abs(samples @ residual).max() / lam
        gap = compiled(norm_gap, query, residual, penalty, residual, dual_norm, loss == "squared")
        assert gap >= 1 - 1 / (1 + tight.excess(query, lam, code)) > 1e-6


@pytest.mark.parametrize(
    ("name", "module", "limit"),
    [("lasso", lasso, "_LARGEST_GRAM"), ("group_lasso", group_lasso, "_MOST_STORED_NUMBERS")],
)
def test_the_paths_that_save_memory_give_the_same_codes(name, module, limit, monkeypatch):
    samples, labels, queries = random_problem()
    coder = Coder(samples, PENALTIES[name], labels=labels)
    usual = coder.solve(queries, GRID).codes
    monkeypatch.setattr(module, limit, 0)
    saving = coder.solve(queries, GRID)
    assert not saving.handed_over.any()
    assert saving.codes == pytest.approx(usual, abs=1e-7)


@each_loss
@each_penalty
def test_the_kernels_certify_problems_that_are_too_large_for_tiles(name, loss):
    samples, _, queries = random_problem(n_samples=330, n_dims=270, n_queries=2)
    labels = np.arange(330) % 10
    solution = Coder(samples, PENALTIES[name], loss, "fast", labels).solve(queries, [0.01, 0.1])
    assert solution.codes.any(axis=2).all()
    assert not solution.handed_over.any()


@each_penalty
def test_full_size_faces_need_little_memory(name, real_data, published_splits):
    faces, split = load_dataset(real_data("Yale_64x64.mat")), published_splits[0]
    X = unit_rows(FeaturePipeline(center=True).extract(faces))
    arguments = X[split.train], PENALTIES[name], "squared", "fast", faces.target[split.train]
    Coder(*arguments).solve(X[:1], GRID)  # loads the kernels
    tracemalloc.start()
    solution = Coder(*arguments).solve(X[split.test], GRID)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert not solution.handed_over.any()
    assert peak < 20e6  # one 4096×4096 matrix is 134 MB


@pytest.mark.parametrize("distance", [1, 1e-2, 1e-3, 1e-5, 1e-8, 1e-13, 0])
def test_reducing_wide_samples_keeps_every_residual(distance):
    samples, _, queries = random_problem(n_samples=6, n_dims=20)
    samples[5] = samples[0] + distance * samples[5]
    queries[0] = samples[5]
    codes = np.vstack([np.eye(6)[0], np.ones(6), [100, 0, 1, 0, 0, -100]])
    span, atoms = reduce_to_span(samples)
    reduced = np.linalg.norm(span.reduce(queries) - codes @ atoms, axis=1)
    assert reduced == pytest.approx(np.linalg.norm(queries - codes @ samples, axis=1), abs=1e-9)


@pytest.mark.parametrize("size", [*range(1, 19), 49, 256, 257])
def test_the_tiled_factor_solves_as_numpy_does_and_ignores_its_padding(size):
    rng, count = np.random.default_rng(size), size % 11 + 1
    rows, columns = rng.normal(size=(size + 3, size)), rng.normal(size=(size, count))
    matrix, x = rows.T @ rows, columns[:, 0].copy()
    factor, room, form = padded(size, size), padded(size, count), padded(count, count)
    factor[:] = room[:] = form[:] = np.nan
    factor[np.triu_indices(size)], room[:size, :count] = matrix[np.triu_indices(size)], columns
    assert compiled(cholesky, factor, size)
    compiled(cholesky_solve, factor, x)
    compiled(inverse_form, factor, size, room, count, form)
    solved = np.linalg.solve(matrix, columns)
    assert x == pytest.approx(solved[:, 0], rel=1e-7)
    assert form[:count, :count] == pytest.approx(columns.T @ solved, rel=1e-7)


@pytest.mark.parametrize("size", [9, 257])
@pytest.mark.parametrize("pivot", [-1.0, 0.0])
@pytest.mark.parametrize("row", [0, 3, 6, 8])
def test_a_matrix_that_is_not_positive_definite_is_refused(size, pivot, row):
    matrix = padded(size, size)
    np.fill_diagonal(matrix, 1.0)
    matrix[row, row] = pivot
    assert not compiled(cholesky, matrix, size)
