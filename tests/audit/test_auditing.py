"""The arguments of `audit_labels`, and its refusal of bad ones."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.datasets import load_wine, make_blobs
from support.audits import CLASSES, clusters, mislabel

from sgr_cli import audit_labels
from sgr_cli.audit.findings import locate_sample
from sgr_cli.common.errors import InputError
from sgr_cli.common.rows import unit_rows

WRONG = np.arange(0, 240, 20)
BLOBS, CLUSTERS = make_blobs(300, 8, centers=5, random_state=0)
X = unit_rows(BLOBS)  # like an embedding, which needs no trees
GIVEN = np.array(["a", "b", "c", "d", "a"])[CLUSTERS]  # the last cluster is all mislabelled


@pytest.fixture(scope="module")
def noisy():
    X, truth = clusters()
    return X, mislabel(truth, WRONG), truth


@pytest.fixture(scope="module")
def swapped():
    X, truth = clusters(300, seed=1)
    return X, pd.Series(truth).replace({"cat": "dog", "dog": "cat"}).to_numpy(str), truth


def test_y_or_votes_is_required():
    with pytest.raises(ValueError, match="Pass y, or votes"):
        audit_labels(load_wine().data)


@pytest.mark.parametrize(
    ("y", "probabilities", "message"),
    [
        ([0, 1, 0], None, "4 samples, and y has 3"),
        ([1, 1, 1, 1], None, "two classes"),
        ([0, "a", 0, "a"], None, "mixes numbers and text"),
        ([0, 1, 0, 1], np.ones((4, 3)) / 3, r"shape \(4, 2\)"),
        ([0, 1, 0, 1], np.full((4, 2), 2.0), "add up to 1"),
    ],
)
def test_bad_labels_and_probabilities_are_refused_with_the_cause(y, probabilities, message):
    with pytest.raises(ValueError, match=message):
        audit_labels(np.eye(4), y, probabilities=probabilities)


def test_labels_in_another_order_than_their_frame_are_refused():
    X, y = datasets.load_iris(return_X_y=True, as_frame=True)
    with pytest.raises(ValueError, match="different orders"):
        audit_labels(X[::-1], y)


def test_a_marker_such_as_minus_one_can_be_a_class(noisy):
    X, _, truth = noisy
    given = np.searchsorted(CLASSES, truth) * 2 - 1
    assert audit_labels(X, given).classes.tolist() == [1, 3]
    assert audit_labels(X, given, unlabelled=[]).classes.tolist() == [-1, 1, 3]


def test_a_mislabelled_group_is_found():
    X, truth = clusters(45, spread=0.4)
    rows = np.repeat(X, 8, axis=0) + 0.035 * np.random.default_rng(1).normal(size=(360, 24))
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    given = np.repeat(mislabel(truth, [0, 10, 20, 31]), 8)
    found = audit_labels(rows, given, groups=np.repeat([f"p{i}" for i in range(45)], 8))
    assert (found.doubtful == (given != np.repeat(truth, 8))).all()


def test_swapped_classes_are_found_in_a_larger_batch(swapped):
    X, given, truth = swapped
    found = audit_labels(X, given, trusted=clusters(60))
    assert len(found.to_frame()) == 300 and (found.suggested == truth).mean() > 0.95
    assert (
        locate_sample(found, found.detection.nearest_with_label(0, 0, 1)[0])[0]
        is found.context.trusted
    )


def test_a_batch_may_be_of_one_class(swapped):
    X, _, truth = swapped
    X, given = X[truth == "cat"][:20], ["cat"] * 21
    found = audit_labels(np.vstack([X, swapped[0][1]]), given, trusted=clusters(60))
    assert np.flatnonzero(found.doubtful).tolist() == [20]
    with pytest.raises(ValueError, match="two classes"):
        audit_labels(X, given[1:], trusted=(X, given[1:]))


def test_a_class_without_trusted_samples_is_named(swapped):
    (X, _, truth), (known, right) = swapped, clusters(60)
    found = audit_labels(X, truth, trusted=(known[right != "fox"], right[right != "fox"]))
    assert "may not show: fox." in found.summary() and not found.flagged.any()


def test_trusted_labels_that_are_spelt_otherwise_are_refused(swapped):
    known, right = clusters(60)
    with pytest.raises(ValueError, match="Spell the labels alike"):
        audit_labels(*swapped[:2], trusted=(known, np.char.upper(right)))


@pytest.mark.parametrize(
    ("reviewed", "message"),
    [
        ({300: "a"}, "from 0 to 299"),
        ({-1: "a"}, "from 0 to 299"),
        ({"7": "a"}, "names '7'"),
        ({7: 1}, "numbers and text"),
        (["a"], "must map"),
    ],
)
def test_bad_verdicts_are_refused(reviewed, message):
    with pytest.raises(InputError, match=message):
        audit_labels(X, GIVEN, reviewed=reviewed)
