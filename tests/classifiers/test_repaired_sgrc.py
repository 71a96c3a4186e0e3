"""RepairedSGRC as a classifier. The detector behind it is tested in tests/detection."""

import numpy as np
import pytest
from sklearn import datasets
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import check_estimator

from sgr_cli import SGRC, RepairedSGRC, audit_labels, flip_labels, load_dataset
from sgr_cli.common.rows import unit_rows
from sgr_cli.detection import ensemble


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def clusters(rng, sizes, n_features=12, distance=6.0):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    centres = np.eye(n_features) * distance / np.sqrt(2)
    return scale(centres[labels] + rng.normal(size=(len(labels), n_features))), labels


def test_on_faces_repair_undoes_most_of_the_harm_of_wrong_labels(real_data, rng):
    faces = load_dataset(real_data("ORL.mat"))
    X, y = unit_rows(faces.data - faces.data.mean(axis=1, keepdims=True)), faces.target
    train = np.arange(len(y)) % 10 < 7
    noisy = flip_labels(y[train], 0.4, random_state=rng)
    plain, repaired, clean = (
        model.fit(X[train], labels).score(X[~train], y[~train])
        for model, labels in [(SGRC(), noisy), (RepairedSGRC(), noisy), (SGRC(), y[train])]
    )
    assert clean - repaired < (clean - plain) / 2


@pytest.mark.parametrize(("level", "kind"), [(0, "uniform"), (0.3, "pair"), (0.5, "uniform")])
def test_no_worse_than_sgrc_on_digits_of_unequal_classes(rng, level, kind):
    X, y = datasets.load_digits(return_X_y=True)
    X = unit_rows(X - X.mean(axis=1, keepdims=True))
    train = np.concatenate([np.flatnonzero(y == digit)[: 10 + 4 * digit] for digit in range(10)])
    labels = flip_labels(y[train], level, kind, random_state=rng)
    ours, theirs = (
        model.fit(X[train], labels).score(X[-400:], y[-400:]) for model in (RepairedSGRC(), SGRC())
    )
    assert ours >= theirs - 0.015


def test_it_learns_classes_that_are_not_linearly_separable(rng):
    angles = rng.uniform(0, 2 * np.pi, 500)
    X, y = np.c_[np.cos(angles), np.sin(angles)], np.sin(4 * angles) > 0
    model = RepairedSGRC().fit(X[:300], flip_labels(y[:300], 0.1, random_state=rng))
    assert model.score(X[300:], y[300:]) >= 0.9


def test_rows_are_not_normalised(rng):
    y = np.arange(150) % 3
    X = (10 * y + rng.normal(size=150))[:, None]
    model = RepairedSGRC().fit(X[:90], y[:90])
    np.testing.assert_array_equal(model.suggested_labels_, y[:90])
    assert model.score(X[90:], y[90:]) == 1


@pytest.mark.parametrize(
    ("sizes", "least_right"), [([60, 60], 0.97), ([150, 20], 0.92), ([80, 40, 15], 0.97)]
)
def test_flips_are_found_and_counted(rng, sizes, least_right):
    """Over several draws, since one label more or less can depend on a library's version."""
    right, rates = [], []
    for _ in range(5):
        X, truth = clusters(rng, sizes)
        model = RepairedSGRC().fit(X, flip_labels(truth, 0.1, random_state=rng))
        assert model.informative_
        right.append(np.mean(model.suggested_labels_ == truth))
        rates.append(model.noise_rate_)
    assert np.mean(right) >= least_right
    assert 0.05 <= np.mean(rates) <= 0.1


def test_groups_reach_the_detector(rng):
    X, truth = clusters(rng, [15, 15])
    labels, groups = np.r_[1, truth[1:]].repeat(40), np.arange(30).repeat(40)
    X = unit_rows(X[groups] + 0.2 * rng.normal(size=(1200, 12)))
    alone, grouped = (RepairedSGRC().fit(X, labels, g).label_scores_[:40] for g in (None, groups))
    assert alone.mean() < 0.25 < grouped.mean()


def test_it_runs_the_audits_detector(rng):
    X, truth = clusters(rng, [40, 40, 40], distance=4.0)
    labels = flip_labels(truth, 0.2, random_state=rng)
    model, audit = RepairedSGRC().fit(X, labels), audit_labels(X, labels)
    np.testing.assert_allclose(model.label_scores_, audit.scores, atol=1e-3)
    np.testing.assert_array_equal(model.suggested_labels_, audit.suggested)


def test_a_class_of_one_is_kept(rng):
    X, y = clusters(rng, [30, 30, 1], distance=10.0)
    np.testing.assert_array_equal(RepairedSGRC().fit(X, y).suggested_labels_, y)


@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[1, 2]], ["a"]),
        ([[1, 0], [0, 1]], ["a", "b"]),
        ([[1, 0, 0], [1, 0.1, 0], [0, 1, 0], [0, 0, 1]], ["a", "a", "b", "c"]),
        ([[1], [2], [-1], [-3]], ["a", "a", "b", "b"]),
    ],
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_tiny_sets_keep_their_labels(X, y):
    model = RepairedSGRC().fit(X, y)
    assert model.predict(X).tolist() == model.suggested_labels_.tolist() == y
    assert not model.informative_
    assert np.all((model.label_scores_ >= 0) & (model.label_scores_ <= 1))


@pytest.mark.parametrize("value", [0.0, 1.0])
@pytest.mark.filterwarnings("error")
def test_identical_rows_give_uniform_probabilities(value):
    X = np.full((30, 3), value)
    model = RepairedSGRC().fit(X, np.arange(30) // 15)
    assert not model.informative_
    np.testing.assert_allclose(model.predict_proba(X), 0.5, atol=0.1)


@pytest.mark.parametrize(("size", "n_features"), [(30, 12), (30, 200), (150, 200)])
def test_a_query_has_the_same_probabilities_alone_as_in_a_batch(rng, size, n_features):
    model = RepairedSGRC().fit(*clusters(rng, [size] * 3, n_features))
    queries = rng.normal(size=(10, n_features))
    alone = [model.predict_proba(query[None])[0] for query in queries]
    np.testing.assert_allclose(alone, model.predict_proba(queries), rtol=0, atol=1e-12)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_estimator_checks(monkeypatch):
    monkeypatch.setattr(
        ensemble, "_MIN_ROWS_FOR_CLASSIFIERS", 1000
    )  # trees would take half a minute
    results = check_estimator(RepairedSGRC(), on_fail=None)
    assert results
    assert [each["check_name"] for each in results if each["status"] == "failed"] == []
