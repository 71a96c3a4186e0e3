"""GCE and forward correction, against answers that were reached without them."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import check_estimator

from sgr_cli import GCE, ForwardCorrection, flip_labels

IRIS, SPECIES = scale(load_iris().data), flip_labels(load_iris().target, 0.2, random_state=0)
MATRIX = np.array([[0.9, 0.1, 0], [0, 0.6, 0.4], [0.2, 0, 0.8]])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", [GCE, ForwardCorrection])
def test_scikit_learn_accepts_the_estimator(kind):
    statuses = [check["status"] for check in check_estimator(kind())]
    assert statuses.count("passed") > 40


@pytest.mark.parametrize(
    "model",
    [GCE(1e-6, C=0.5), ForwardCorrection(np.eye(3), C=0.5), ForwardCorrection("identity", C=0.5)],
)
def test_without_its_correction_a_loss_gives_logistic_regression(model):
    theirs = LogisticRegression(C=0.5, tol=1e-8).fit(IRIS, SPECIES).predict_proba(IRIS)
    assert model.fit(IRIS, SPECIES).predict_proba(IRIS) == pytest.approx(theirs, abs=5e-3)


@pytest.mark.parametrize(
    ("model", "losses"),
    [
        (GCE(q=0.7), lambda probabilities: (1 - probabilities**0.7) / 0.7),
        (ForwardCorrection(MATRIX), lambda probabilities: -np.log(probabilities @ MATRIX)),
    ],
)
def test_a_loss_is_minimised_as_its_paper_writes_it(model, losses):
    def probabilities(flat):
        return softmax(IRIS @ flat[:12].reshape(4, 3) + flat[12:], axis=1)

    def objective(flat):
        return (
            losses(probabilities(flat))[np.arange(150), SPECIES].sum() + flat[:12] @ flat[:12] / 2
        )

    best = minimize(objective, np.zeros(15)).x  # by numerical gradients
    assert model.fit(IRIS, SPECIES).predict_proba(IRIS) == pytest.approx(
        probabilities(best), abs=0.01
    )


def test_forward_correction_estimates_the_matrix_and_gains_by_it():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=4000)
    X = rng.normal(size=(4000, 2)) + 1.5 * truth[:, None]
    noisy = np.where(rng.random(4000) < 0.4, 0, truth)
    known = ForwardCorrection([[1, 0], [0.4, 0.6]]).fit(X, noisy)
    estimated = ForwardCorrection().fit(X, noisy)
    plain = LogisticRegression().fit(X, noisy)
    assert estimated.matrix_ == pytest.approx(np.array([[1, 0], [0.4, 0.6]]), abs=0.2)
    assert known.score(X, truth) > 0.84  # the best possible is 0.856
    assert estimated.score(X, truth) > plain.score(X, truth) + 0.05


@pytest.mark.parametrize("matrix", [[[1, 0], [0.3, 0.3]], [[1, 0], [0, 1]], [1, 0], "study"])
def test_a_matrix_that_cannot_apply_is_refused(matrix):
    with pytest.raises(ValueError, match="matrix"):
        ForwardCorrection(matrix).fit(IRIS, SPECIES)
