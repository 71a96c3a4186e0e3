import cvxpy as cp
import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize, scale
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from sgr_cli import SGRC, SRC, GroupLassoClassifier, PenalizedClassifier, flip_labels
from sgr_cli.classifiers.svm import SVM

X, Y = load_digits(n_class=4, return_X_y=True)
CODING = [SRC, GroupLassoClassifier, SGRC, PenalizedClassifier]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", CODING)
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


def test_an_unsquared_norm_leaves_clipped_weights_free():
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
def test_opposite_rows_of_a_standardised_table_are_told_apart(kind):
    table, labels = load_breast_cancer(return_X_y=True)
    table = scale(table)
    assert cross_val_score(kind(), table, labels, cv=2).mean() > 0.92
    blind = kind(intercept=False).fit(table[:100], labels[:100])
    assert blind.predict(table[100:130]).tolist() == blind.predict(-table[100:130]).tolist()


@pytest.mark.parametrize(
    "images", [X[:40], X[:40] - X[:40].mean(axis=1, keepdims=True), normalize(X[:40] - 4)]
)
def test_images_gain_no_constant(images):
    codes = [SGRC(intercept=i).fit(images, Y[:40]).encode(images[:3]) for i in ("auto", False)]
    assert np.array_equal(*codes)


@pytest.mark.parametrize("kind", CODING)
def test_it_works_in_a_grid_search_with_text_labels(kind):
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


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("options", [{}, {"C": 30, "gamma": 1e-3}, {"kernel": "linear", "C": 0.01}])
def test_the_svm_is_scikit_learns_one_against_rest(n_classes, options):
    rows, labels = X[n_classes > Y], flip_labels(Y[n_classes > Y], 0.2, random_state=0)
    ours = SVM(**options).fit(rows[:80], labels[:80]).decision_function(rows[80:])
    theirs = OneVsRestClassifier(SVC(**options)).fit(rows[:80], labels[:80])
    factor = 2 if n_classes == 2 else 1  # ours is the difference of two machines
    assert ours / factor == pytest.approx(theirs.decision_function(rows[80:]), abs=1e-2)
