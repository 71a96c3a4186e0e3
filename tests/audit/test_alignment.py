"""A user's probabilities, matched with the samples and classes."""

import numpy as np
import pandas as pd
import pytest
from support.audits import CLASSES, as_table, clusters, mislabel

from sgr_cli import audit_labels

WRONG = np.arange(0, 240, 20)


@pytest.fixture(scope="module")
def useless_features():
    """Features that say nothing, and a model that knows the truth."""
    X, truth = clusters(spread=100)
    proba = 0.05 + 0.85 * (truth[:, None] == CLASSES)
    return as_table(X).set_axis(np.arange(240)[::-1] * 2), mislabel(truth, WRONG), proba


def test_probabilities_count_and_are_matched_by_name(useless_features):
    X, given, proba = useless_features
    plain = audit_labels(X, given, probabilities=proba)
    named = pd.DataFrame(proba, X.index, CLASSES).iloc[::-1, [2, 0, 1]]
    assert np.flatnonzero(plain.doubtful).tolist() == WRONG.tolist()
    assert np.allclose(audit_labels(X, given, probabilities=named).scores, plain.scores)
    weight = plain.to_dict()["probabilities_weight"]
    assert weight > 0.5 and f"{weight:.0%}" in plain.summary()
    assert "out of sample" in plain.summary()


def test_the_columns_of_an_array_follow_the_sorted_classes(useless_features):
    X, given, proba = useless_features
    names = pd.Series(given).map({"cat": "s10", "dog": "s2", "fox": "s3"}).to_numpy()
    found = audit_labels(X, names, probabilities=proba)
    assert np.flatnonzero(found.doubtful).tolist() == WRONG.tolist()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda p: p[:, :2], r"the shape \(240, 3\)"),
        (lambda p: p[:, 0], "a column for each class"),
        (lambda p: p * 2, "add up to 1"),
        (lambda p: p * np.nan, "add up to 1"),
        (lambda p: pd.DataFrame(p, columns=["cat", "dog", "wolf"]), "no column for 'fox'"),
        (lambda p: pd.DataFrame(p, columns=CLASSES).assign(sample=0), "exactly one row"),
    ],
)
def test_bad_probabilities_are_refused(useless_features, change, message):
    with pytest.raises(ValueError, match=message):
        audit_labels(*useless_features[:2], probabilities=change(useless_features[2]))


def test_columns_that_name_no_class_go_by_order(useless_features):
    X, given, proba = useless_features
    found = audit_labels(X, given, probabilities=pd.DataFrame(proba).add_prefix("p"))
    assert np.flatnonzero(found.doubtful).tolist() == WRONG.tolist()
