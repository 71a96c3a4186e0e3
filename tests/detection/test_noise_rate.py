"""The lower bound on the noise rate, and the test of whether labels can be judged at all."""

import numpy as np
import pytest
from sklearn import datasets
from support.audits import run_detector

from sgr_cli import audit_labels, flip_labels
from sgr_cli.common.rows import unit_rows


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    ("seed", "n_classes", "size", "n_features", "level"),
    [(0, 2, 25, 8, 0.05), (1, 6, 30, 200, 0.2), (2, 3, 80, 20, 0.1), (3, 2, 60, 200, 0.2)],
)
def test_easy_data_with_flips_is_never_called_clean(seed, n_classes, size, n_features, level):
    X, truth = datasets.make_blobs(
        size * n_classes, n_features, centers=n_classes, random_state=seed
    )
    labels = flip_labels(truth, level, random_state=seed)
    audit, wrong = audit_labels(X, labels), labels != truth
    assert audit.flagged[wrong].mean() >= 0.6
    assert audit.doubtful[wrong].mean() >= 0.9
    assert audit.flagged[~wrong].sum() <= 1
    assert wrong.mean() / 3 <= audit.detection.min_noise_rate <= wrong.mean()
    assert audit.doubtful[audit.flagged].all()
    np.testing.assert_array_equal(audit.suggested != labels, audit.flagged)
    assert (audit.alternative != labels).all()


@pytest.mark.parametrize("name", ["wine", "breast_cancer", "iris"])
def test_clean_tables_get_few_flags(name):
    audit = audit_labels(*getattr(datasets, f"load_{name}")(return_X_y=True))
    assert audit.detection.min_noise_rate < 0.04
    assert audit.flagged.mean() <= 0.02


def test_two_samples_per_class_are_too_few_to_judge(rng):
    truth = np.arange(200) % 100
    X = rng.normal(size=(100, 64))[truth] + 0.5 * rng.normal(size=(200, 64))
    found = run_detector(X, np.where(np.arange(200) < 20, truth[::-1], truth))
    assert "too few to judge" in found.cannot_judge
    assert found.min_noise_rate is None
    assert not found.doubtful.any()


def test_weak_features_give_no_flag_and_no_estimate(rng):
    y = np.arange(220) % 10
    X = rng.normal(size=(220, 15)) + 0.3 * rng.normal(size=(10, 15))[y]
    found = run_detector(unit_rows(X), y)
    assert "hardly tell the classes" in found.cannot_judge
    assert found.min_noise_rate is None
    assert not found.flagged.any()


@pytest.mark.parametrize(("n_features", "n_classes"), [(3, 2), (20, 3), (300, 10)])
def test_random_labels_are_hardly_ever_judged(rng, n_features, n_classes):
    X = unit_rows(rng.normal(size=(120, n_features)))
    found = [run_detector(X, rng.permutation(120) % n_classes) for _ in range(15)]
    assert sum(each.cannot_judge is None for each in found) <= 1  # a test of significance can err
    assert not any(each.flagged.any() for each in found if each.cannot_judge)
