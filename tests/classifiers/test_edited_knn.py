"""Edited nearest neighbours, against Wilson's rule written out in a loop."""

from collections import Counter

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import check_estimator

from sgr_cli import EditedKNN, flip_labels


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learn_accepts_the_estimator():
    statuses = [check["status"] for check in check_estimator(EditedKNN())]
    assert statuses.count("passed") > 40


@pytest.mark.parametrize(("n_classes", "k", "n_neighbors"), [(2, 3, 3), (3, 3, 1), (4, 6, 1)])
def test_editing_follows_wilsons_rule(n_classes, k, n_neighbors):
    X, y = make_blobs(200, centers=n_classes, cluster_std=3, random_state=0)
    train, labels = X[:100], flip_labels(y[:100], 0.3, random_state=0)
    kept = []
    for sample, label in zip(train, labels, strict=True):
        votes = Counter(labels[np.argsort(np.linalg.norm(train - sample, axis=1))[1 : k + 1]])
        kept.append(votes[label] == max(votes.values()))
    model = EditedKNN(k, n_neighbors).fit(train, labels)
    theirs = KNeighborsClassifier(n_neighbors).fit(train[kept], labels[kept])
    assert (model.suggested_labels_ == labels).tolist() == kept
    assert model.predict(X[100:]).tolist() == theirs.predict(X[100:]).tolist()
