"""Near-duplicates and groups, whose members must not count as evidence for each other's labels."""

import io

import numpy as np
import pytest
from PIL import Image
from sklearn import datasets
from sklearn.preprocessing import scale
from support.audits import centre_images, run_detector

from sgr_cli import audit_labels, flip_labels
from sgr_cli.audit.findings import list_copy_sets


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def digits():
    X, y = datasets.load_digits(return_X_y=True)
    return X[:300], y[:300]


def as_jpeg(image, quality):
    file = io.BytesIO()
    Image.fromarray((15 * image).astype(np.uint8).reshape(8, 8)).save(file, "JPEG", quality=quality)
    return np.asarray(Image.open(file), float).ravel() / 15


@pytest.mark.parametrize("qualities", [[None], [75], [None] * 5, [95, 90, 85, 80, 75]])
def test_flips_are_flagged_though_near_duplicates_repeat_them(digits, qualities):
    X, truth = digits
    labels = flip_labels(truth, 0.1, random_state=0)
    copies = [X if q is None else np.array([as_jpeg(x, q) for x in X]) for q in qualities]
    count = len(copies) + 1
    found = run_detector(centre_images(np.vstack([X, *copies])), np.tile(labels, count))
    wrong = np.tile(labels != truth, count)
    assert found.flagged[wrong].mean() >= 0.8
    assert found.flagged[~wrong].mean() <= 0.01
    assert np.mean(found.copies == np.tile(np.arange(300), count)) >= 0.9


def test_flips_in_wine_are_flagged_beside_a_near_duplicate_of_each_row(rng):
    X, truth = datasets.load_wine(return_X_y=True)
    labels = np.tile(flip_labels(truth, 0.1, random_state=0), 2)
    both = np.vstack([scale(X), scale(X) + 0.01 * rng.normal(size=X.shape)])
    assert (
        run_detector(both, labels, is_table=True).flagged[labels != np.tile(truth, 2)].mean() > 0.7
    )


def test_three_clean_classes_on_a_line_get_no_flag_and_have_no_copies(rng):
    y = np.arange(150) % 3
    audit = audit_labels((10 * y + rng.normal(size=150))[:, None], y)
    assert not audit.doubtful.any()
    assert not list_copy_sets(audit)


def test_sets_of_copies_with_different_labels_are_listed_first(digits):
    X, y = digits
    found = audit_labels(
        centre_images(np.vstack([X, X[:3] + 0.01 * X[3:6]])), np.r_[y, y[0], y[1], 7]
    )
    assert list_copy_sets(found) == [([2, 302], True), ([0, 300], False), ([1, 301], False)]
    assert found.flagged[302]
    assert not found.doubtful[2]


@pytest.mark.parametrize("level", [0, 0.1])
def test_rows_that_recur_by_chance_count_as_evidence(rng, level):
    X = rng.choice([-1.0, 1.0], size=(400, 3))
    truth = X.prod(axis=1) > 0
    audit = audit_labels(X, flip_labels(truth, level, random_state=rng))
    np.testing.assert_array_equal(audit.suggested, truth)
    assert audit.detection.cannot_judge is None


def test_tight_clusters_with_their_own_flips_are_not_taken_for_copies(rng):
    X, cluster = datasets.make_blobs(400, 20, centers=40, random_state=0)
    labels = flip_labels(cluster % 4, 0.1, random_state=rng)
    assert audit_labels(X, labels).doubtful[labels != cluster % 4].mean() > 0.9


def test_a_mislabelled_patient_is_found_only_with_groups(rng):
    classes, groups = np.arange(100) % 2, np.repeat(np.arange(100), 40)
    patients = rng.normal(size=(100, 60)) + 0.8 * classes[:, None]
    X = patients[groups] + rng.normal(size=(4000, 60))
    labels = flip_labels(classes, 0.1, random_state=rng)[groups]
    wrong = labels != classes[groups]
    assert run_detector(X, labels).doubtful[wrong].mean() < 0.5
    assert run_detector(X, labels, groups=groups).doubtful[wrong].mean() > 0.85
