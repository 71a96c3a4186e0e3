"""The SVM baseline, against scikit-learn's."""

import pytest
from sklearn.datasets import load_digits
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

from sgr_cli import flip_labels
from sgr_cli.classifiers.svm import SVM

X, Y = load_digits(n_class=4, return_X_y=True)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("options", [{}, {"C": 30, "gamma": 1e-3}, {"kernel": "linear", "C": 0.01}])
def test_the_svm_is_scikit_learns_one_against_rest(n_classes, options):
    rows, labels = X[n_classes > Y], flip_labels(Y[n_classes > Y], 0.2, random_state=0)
    ours = SVM(**options).fit(rows[:80], labels[:80]).decision_function(rows[80:])
    theirs = OneVsRestClassifier(SVC(**options)).fit(rows[:80], labels[:80])
    factor = 2 if n_classes == 2 else 1  # ours is the difference of two machines
    assert ours / factor == pytest.approx(theirs.decision_function(rows[80:]), abs=1e-2)
