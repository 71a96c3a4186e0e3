"""Which labels are doubtful and which are flagged, on data whose wrong labels are known."""

import numpy as np
import pytest
from sklearn import datasets
from sklearn.preprocessing import scale
from support.audits import centre_images, run_detector

from sgr_cli import audit_labels, flip_labels
from sgr_cli.common.rows import unit_rows


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def digits():
    X, y = datasets.load_digits(return_X_y=True)
    return X[:300], y[:300]


def test_scores_exceed_one_half_if_doubtful_and_nine_tenths_if_flagged(digits):
    found = run_detector(centre_images(digits[0]), flip_labels(digits[1], 0.3, random_state=0))
    assert 0 < found.flagged.sum() < found.doubtful.sum()
    np.testing.assert_array_equal(found.scores > 0.5, found.doubtful)
    np.testing.assert_array_equal(found.scores > 0.9, found.flagged)


def test_the_flips_in_thirty_easy_samples_are_doubtful():
    X, truth = datasets.make_blobs(30, 8, centers=2, random_state=12)
    labels = flip_labels(truth, 0.1, random_state=12)
    np.testing.assert_array_equal(audit_labels(X, labels).doubtful, labels != truth)


@pytest.mark.parametrize("n_classes", [2, 3, 5])
def test_most_flips_in_thirty_separated_samples_are_flagged(n_classes):
    for seed in range(8):
        X, truth = datasets.make_blobs(30, 8, centers=n_classes, random_state=seed)
        labels = flip_labels(truth, 0.1, random_state=seed)
        found = run_detector(scale(X), labels, is_table=True)
        assert found.flagged[labels != truth].mean() > 0.5
        assert found.min_noise_rate >= found.flagged.mean()
        assert not run_detector(scale(X), truth, is_table=True).doubtful.any()


def test_most_flips_in_iris_are_flagged():
    X, truth = datasets.load_iris(return_X_y=True)
    labels = flip_labels(truth, 0.15, random_state=0)
    assert audit_labels(X, labels).flagged[labels != truth].mean() > 0.5


def test_overlap_is_seldom_taken_for_noise(rng):
    y = np.arange(400) % 2  # the least error is 23%
    audits = [audit_labels(rng.normal(size=(400, 5)) + 0.67 * y[:, None], y) for _ in range(2)]
    assert max(each.flagged.mean() for each in audits) <= 0.01


@pytest.mark.parametrize("distance", [0.4, 0.55])
def test_right_labels_among_many_overlapping_classes_are_seldom_flagged(rng, distance):
    y = np.arange(1500) % 50
    X = unit_rows(rng.normal(size=(1500, 50)) + distance * rng.normal(size=(50, 50))[y])
    audit = audit_labels(X, y)
    assert audit.doubtful.mean() > 0.15
    assert audit.flagged.mean() <= 0.005


@pytest.mark.parametrize("seed", range(3))
def test_a_weakly_predictable_outcome_gets_no_flags(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, 4))
    risks = 0.1 + 0.9 / (1 + np.exp(2 - 1.5 * X[:, 0]))  # even the safest are at some risk
    found = run_detector(X, (rng.random(300) < risks).astype(int), is_table=True)
    assert found.doubtful.mean() > 0.1
    assert not found.flagged.any()


def test_a_mistyped_label_is_doubtful_and_misleads_no_other(digits):
    X, y = digits
    labels = np.array(list("abcdefghij"), object)[y]
    labels[0] = "aa"
    audit = audit_labels(centre_images(X), labels)
    assert (audit.doubtful[0], audit.flagged[0], audit.alternative[0]) == (True, False, "a")
    assert "aa" not in audit.alternative[audit.doubtful]


def test_a_class_that_the_features_do_not_show_is_flagged_only_after_verdicts():
    X, truth = datasets.make_blobs(240, 8, centers=4, random_state=0)
    labels = np.where(np.arange(240) < 16, 4, truth)  # such as "skipped"
    labels[100] = (truth[100] + 1) % 4
    found = run_detector(X, labels)
    assert found.doubtful_classes.tolist() == [4]
    assert np.flatnonzero(found.flagged).tolist() == [100]
    assert found.min_noise_rate < 0.02
    later = found.with_verdicts(dict(enumerate(truth[:5])))
    assert not later.doubtful_classes.size
    assert np.mean(later.suggested[:16] == truth[:16]) > 0.8
