"""The coding classifiers, against cvxpy and scikit-learn's checks."""

import cvxpy as cp
import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize, scale
from sklearn.utils.estimator_checks import check_estimator
from support.solvers import random_problem

from sgr_cli import (
    CRC,
    SGRC,
    SRC,
    GroupLassoClassifier,
    PenalizedClassifier,
    RobustSRC,
    load_dataset,
)
from sgr_cli.common.errors import InputError
from sgr_cli.common.rows import unit_rows

X, Y = load_digits(n_class=4, return_X_y=True)
CODING = [SRC, GroupLassoClassifier, SGRC, PenalizedClassifier]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", [*CODING, CRC, RobustSRC])
def test_scikit_learn_accepts_the_estimator(kind):
    statuses = [check["status"] for check in check_estimator(kind())]
    assert statuses.count("passed") > 40


@pytest.mark.parametrize(
    ("model", "penalty"),
    [
        (SRC(0.05), lambda w, y: 0.05 * cp.norm1(w)),
        (SGRC(0.05, clip=None), lambda w, y: 0.05 * cp.norm1(w) + 0.95 * cp.sum_squares(w)),
        (
            SGRC(0.05, clip=None, mu2=0.2),
            lambda w, y: 0.05 * cp.norm1(w) + 0.2 * cp.sum_squares(w),
        ),
        (SGRC(0.05, clip=None, l2="norm"), lambda w, y: 0.05 * cp.norm1(w) + 0.95 * cp.norm2(w)),
        (SRC(0.5, scaling="variance"), lambda w, y: 0.5 / 64 * cp.norm1(w)),
        (GroupLassoClassifier(0.05), lambda w, y: 0.05 * sum(cp.norm(w[y == c]) for c in set(y))),
    ],
)
def test_scores_are_the_class_residuals_of_the_optimal_code(model, penalty):
    atoms, labels, query = normalize(X[:30]), Y[:30], normalize(X[40:41])[0]
    w = cp.Variable(30)
    cp.Problem(cp.Minimize(cp.sum_squares(query - w @ atoms) + penalty(w, labels))).solve()
    residuals = [np.linalg.norm(query - (w.value * (labels == c)) @ atoms) for c in range(4)]
    model.fit(X[:30], labels)
    assert model.encode(X[40:41])[0] == pytest.approx(w.value, abs=2e-3)
    assert -model.decision_function(X[40:41])[0] == pytest.approx(residuals, abs=2e-3)


def test_an_unsquared_norm_leaves_clipped_weights_unpenalised():
    atoms, query = normalize(X[:30]), normalize(X[40:41])[0]
    code = SGRC(0.05, clip=0.1, l2="norm").fit(atoms, Y[:30]).encode([query])[0]
    charged, w = np.abs(code) < 0.1, cp.Variable(30)
    penalty = 0.05 * cp.norm1(w[charged]) + 0.95 * cp.norm2(
        cp.hstack([w[charged], np.full((~charged).sum(), 0.1)])
    )
    cp.Problem(cp.Minimize(cp.sum_squares(query - w @ atoms) + penalty)).solve()
    assert not charged.all()
    assert code == pytest.approx(w.value, abs=2e-3)


@pytest.mark.parametrize("kind", CODING)
def test_the_intercept_separates_opposite_rows_of_a_standardised_table(kind):
    table, labels = load_breast_cancer(return_X_y=True)
    table = scale(table)
    assert cross_val_score(kind(), table, labels, cv=2).mean() > 0.92
    blind = kind(intercept=False).fit(table[:100], labels[:100])
    assert blind.predict(table[100:130]).tolist() == blind.predict(-table[100:130]).tolist()


@pytest.mark.parametrize(
    "images", [X[:40], X[:40] - X[:40].mean(axis=1, keepdims=True), normalize(X[:40] - 4)]
)
def test_images_get_no_intercept(images):
    codes = [SGRC(intercept=i).fit(images, Y[:40]).encode(images[:3]) for i in ("auto", False)]
    assert np.array_equal(*codes)


@pytest.mark.parametrize("kind", CODING)
def test_a_grid_search_works_with_text_labels(kind):
    names = np.array(["nil", "one", "two", "three"])[Y]
    pipeline = make_pipeline(StandardScaler(), kind())
    grid = {f"{kind.__name__.lower()}__lam": [0.01, 0.1]}
    search = GridSearchCV(pipeline, grid, cv=2).fit(X[:80], names[:80])
    assert search.score(X[80:130], names[80:130]) > 0.9


@pytest.mark.parametrize("kind", CODING)
def test_a_zero_row_has_a_zero_code(kind):
    rows = np.vstack([X[:12], np.zeros(64)])
    codes = kind().fit(rows, Y[:13]).encode(rows[-2:])
    assert codes[0].any()
    assert not codes[1].any()
    assert not codes[:, -1].any()


def test_crc_has_the_closed_form_and_the_regularised_residuals():
    atoms, labels, queries = normalize(X[:90]), Y[:90], normalize(X[90:110])
    codes = np.linalg.solve(atoms @ atoms.T + 0.1 * np.eye(90), atoms @ queries.T).T
    parts = [codes * (labels == label) for label in range(4)]
    ratios = [
        np.linalg.norm(queries - w @ atoms, axis=1) / np.linalg.norm(w, axis=1) for w in parts
    ]
    model = CRC(0.1).fit(X[:90], labels)
    assert model.encode(queries) == pytest.approx(codes, abs=1e-6)
    assert -model.decision_function(queries) == pytest.approx(np.transpose(ratios), rel=1e-4)


@pytest.mark.parametrize("model", [SRC(0.05), SGRC(0.01), CRC(), GroupLassoClassifier(0.05)])
def test_scores_of_a_large_problem_are_the_class_residuals_of_its_codes(model):
    rng = np.random.default_rng(0)
    rows, labels = unit_rows(rng.normal(size=(16404, 64))), np.arange(16400) % 3
    samples, queries = rows[4:], rows[:4]
    codes, scores = model.fit(samples, labels).encode(queries), model.decision_function(queries)
    for c in range(3):
        part = codes * (labels == c)
        length = np.linalg.norm(part, axis=1) if isinstance(model, CRC) else 1
        assert -scores[:, c] == pytest.approx(
            np.linalg.norm(queries - part @ samples, axis=1) / length
        )
    [(together, flips)] = model.scores_and_flips(queries)
    assert np.array_equal(together, scores)
    assert flips is None or np.array_equal(flips, model.certified_flips(queries))


@pytest.mark.parametrize("mu2", [0, 0.5])
def test_robust_src_scores_classes_with_the_error_taken_out(mu2):
    samples, labels, queries = random_problem(n_features=30, n_queries=1)
    w, e = cp.Variable(12), cp.Variable(30)
    cost = cp.norm1(w) + cp.norm1(e) + mu2 * cp.sum_squares(w)
    cp.Problem(cp.Minimize(cost), [w @ samples + e == queries[0]]).solve(cp.CLARABEL)
    parts = [(w.value * (labels == c)) @ samples for c in range(3)]
    scores = RobustSRC(mu2=mu2).fit(samples, labels).decision_function(queries)[0]
    assert -scores == pytest.approx(np.linalg.norm(queries[0] - e.value - parts, axis=1), abs=1e-4)
    assert scores.min() < -0.1


@pytest.mark.parametrize("options", [{"mu2": -1}, {"mu2": None}, {"mu2": "a"}, {"lam": 0}])
def test_robust_src_refuses_bad_weights(options):
    with pytest.raises(InputError, match="must be a number"):
        RobustSRC(**options).fit(np.eye(2), [0, 1])


@pytest.mark.parametrize("centred", [False, True])
def test_robust_src_recognises_faces_with_half_their_pixels_replaced(centred, real_data):
    faces, rng = load_dataset(real_data("YaleB_32x32.mat")), np.random.default_rng(0)
    order = rng.permutation(len(faces.target))
    train, test = order[:1207], order[1207:1267]
    X, y = faces.data.astype(float), faces.target
    for row in test:
        X[row, rng.permutation(1024)[:512]] = rng.uniform(0, 255, 512)
    X = unit_rows(X - centred * X.mean(axis=1, keepdims=True))
    # Sixty faces leave room for chance. The benchmark takes all 1,207.
    models = RobustSRC(), SRC(0.2)
    robust, plain = (each.fit(X[train], y[train]).score(X[test], y[test]) for each in models)
    assert robust > max(0.85, plain)
