"""The base estimators, against refits by scikit-learn, and that none sees a held-out label."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import datasets
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize
from support.audits import centre_images, run_detector

from sgr_cli import audit_labels, flip_labels
from sgr_cli.detection import base_estimators
from sgr_cli.detection.base_estimators import RidgeCode, fit_table_classifiers


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def digits():
    X, y = datasets.load_digits(return_X_y=True)
    return X[:300], y[:300]


@pytest.mark.parametrize("group_size", [1, 3])
@pytest.mark.parametrize("shape", [(40, 6), (15, 30)])
def test_ridge_scores_are_those_of_a_refit_without_the_group(rng, shape, group_size):
    X, soft_labels = rng.normal(size=shape), rng.random((shape[0], 3))
    groups = np.arange(shape[0]) // group_size
    scores = RidgeCode(X, groups, np.ones(len(X), bool), lambda queries: queries).held_out_scores(
        soft_labels
    )
    ridge = Ridge(0.5 * np.square(X - X.mean(axis=0)).sum() / min(shape))
    for group in np.unique(groups):
        own = groups == group
        expected = ridge.fit(X[~own], soft_labels[~own]).predict(X[own])
        np.testing.assert_allclose(scores[own], expected, atol=1e-4)


@pytest.mark.parametrize("group_size", [1, 4])
def test_no_base_estimator_sees_the_labels_of_the_group_that_it_scores(rng, group_size):
    X, labels = rng.normal(size=(120, 5)), np.arange(120) % 3
    found = run_detector(X, labels, groups=np.arange(120) // group_size)
    groups = found.ensemble.groups
    soft_labels = np.eye(3, dtype=np.float32)[labels]
    changed = np.where(groups[:, None] == 0, np.roll(soft_labels, 1, axis=1), soft_labels)
    for estimator in found.ensemble.get_estimators(found.observed):
        before, after = estimator.held_out_scores(soft_labels), estimator.held_out_scores(changed)
        np.testing.assert_allclose(before[groups == 0], after[groups == 0], atol=1e-5)
        assert not np.allclose(before, after, atol=1e-5)


@pytest.mark.parametrize("group_size", [1, 3])
def test_text_scores_are_those_of_a_refit_without_the_group(rng, group_size):
    X = normalize(sparse.random_array((60, 90), density=0.2, rng=rng, dtype=np.float32).tocsr())
    targets, groups = rng.random((60, 3), np.float32), np.arange(60) // group_size
    scores = base_estimators.compute_text_scores(X, targets, groups, np.ones(60, bool))
    ridge = KernelRidge(alpha=3, kernel="poly", degree=1, gamma=1, coef0=1)
    for group in np.unique(groups):
        own, centred_targets = groups == group, targets - targets.mean(axis=0)
        expected = ridge.fit(X[~own], centred_targets[~own]).predict(X[own])
        np.testing.assert_allclose(scores[own], expected, atol=1e-4)


@pytest.mark.parametrize("group_size", [2, 50])
def test_text_scores_in_blocks_never_see_their_own_group(rng, monkeypatch, group_size):
    monkeypatch.setattr(base_estimators, "_TEXT_BLOCK_SIZE", 20)
    X = normalize(sparse.random_array((150, 90), density=0.2, rng=rng, dtype=np.float32).tocsr())
    groups = np.maximum(np.arange(150) - group_size + 1, 0)
    targets = rng.random((150, 3), np.float32)
    changed = targets.copy()
    changed[:group_size] = targets[:group_size][::-1]
    before, after = (
        base_estimators.compute_text_scores(X, x, groups, np.ones(150, bool))
        for x in (targets, changed)
    )
    np.testing.assert_allclose(before[:group_size], after[:group_size], atol=1e-5)
    assert not np.allclose(before, after, atol=1e-3)


def test_flips_are_found_in_texts_that_share_only_parts_of_words(rng):
    truth = np.arange(150) % 3
    stems = np.array(["ship", "bill", "login"])[truth]
    texts = [f"about {stem}{rng.integers(10**6)} re{stem}{rng.integers(10**6)}" for stem in stems]
    labels = flip_labels(truth, 0.1, random_state=rng)
    audit = audit_labels(pd.DataFrame({"text": [f"what is it {x} then" for x in texts]}), labels)
    assert np.mean(audit.suggested == truth) > 0.98


def test_table_classifiers_learn_nothing_from_a_samples_own_group(rng):
    groups = np.arange(240) // 4
    X, labels = rng.normal(size=(60, 8))[groups], (np.arange(60) % 2)[groups]
    for model in fit_table_classifiers(X, labels, 2, groups):
        assert np.mean(model.held_out_scores(None).argmax(axis=1) == labels) < 0.7


def test_the_users_probabilities_find_what_the_features_cannot(rng):
    truth = np.arange(300) % 3
    labels, X = flip_labels(truth, 0.15, random_state=rng), rng.normal(size=(300, 200))
    assert not audit_labels(X, labels).flagged.any()
    found = audit_labels(X, labels, probabilities=0.1 + 0.7 * np.eye(3)[truth])
    np.testing.assert_array_equal(found.doubtful, labels != truth)
    assert np.mean(found.suggested == truth) > 0.95
    assert found.detection.user_model_weight > 0.7


def test_useless_probabilities_do_no_harm(digits, rng):
    X, labels = centre_images(digits[0]), flip_labels(digits[1], 0.1, random_state=rng)
    found = audit_labels(X, labels, probabilities=rng.dirichlet(np.ones(10), 300))
    assert np.mean(found.suggested == audit_labels(X, labels).suggested) > 0.98
    assert found.detection.user_model_weight < 0.15
