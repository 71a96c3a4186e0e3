"""Multiple kernel learning."""

import cvxpy as cp
import numpy as np
import pytest
from support.theory import CODE, ORDERS, SAMPLES

from sgr_cli.theory import fit_kernels


def gaussian_kernels(x, centres):
    return np.exp(-((x.T[:, :, None] - centres.T[:, None]) ** 2))


@pytest.mark.parametrize("loss", ["squared", *ORDERS])
def test_kernel_learning_matches_the_problem_in_explicit_features(loss):
    rng = np.random.default_rng(1)
    features = [rng.normal(size=(8, width)) for width in (1, 2, 3)]
    y, weights = 3 * rng.normal(size=8), [cp.Variable(block.shape[1]) for block in features]
    fit = fit_kernels([block @ block.T for block in features], y, 0.5, loss=loss)

    def data_fit(residual):
        return cp.sum_squares(residual) if loss == "squared" else cp.norm(residual, ORDERS[loss])

    residual = y - sum(block @ w for block, w in zip(features, weights, strict=True))
    problem = cp.Problem(cp.Minimize(data_fit(residual) + 0.5 * sum(map(cp.norm2, weights))))
    reached = data_fit(y - fit.fitted).value + 0.5 * fit.norms.sum()
    assert reached == pytest.approx(problem.solve(cp.CLARABEL), rel=1e-6)
    assert fit.predict([block @ block.T for block in features]) == pytest.approx(fit.fitted)


def test_kernel_learning_drops_an_irrelevant_kernel_and_predicts_new_points():
    x, new = np.split(np.random.default_rng(2).uniform(-1, 1, size=(60, 2)), [40])
    fit = fit_kernels(gaussian_kernels(x, x), np.sin(2 * x[:, 0]), 0.05)
    assert fit.norms[1] < 0.05 * fit.norms[0]
    assert fit.predict(gaussian_kernels(new, x)) == pytest.approx(np.sin(2 * new[:, 0]), abs=0.05)


def test_kernel_learning_does_not_depend_on_units_or_on_a_zero_kernel():
    kernels, y = gaussian_kernels(SAMPLES[:, :2], SAMPLES[:, :2]), CODE
    fitted = fit_kernels(kernels, y, 0.1).fitted
    assert fit_kernels(1e8 * kernels, 1e-6 * y, 1e-3).fitted == pytest.approx(1e-6 * fitted)
    assert fit_kernels([*kernels, np.zeros((6, 6))], y, 0.1).fitted == pytest.approx(fitted)
    assert not fit_kernels(kernels, 0 * y, 0.1).fitted.any()
