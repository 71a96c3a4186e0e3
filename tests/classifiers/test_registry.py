"""Building and checking methods from their settings, with nested estimators."""

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier

from sgr_cli import flip_labels
from sgr_cli.classifiers import estimators
from sgr_cli.classifiers.outcomes import OK, Problem
from sgr_cli.classifiers.registry import (
    expand_grid,
    method_type,
    nested_types,
    uses_study_matrix,
)

X, Y = load_iris(return_X_y=True)
NOISY = flip_labels(Y, 0.2, random_state=0)
STUDY_PARAMS = {"lambda": [0.01, 0.1], "loss": "l2", "solver": "fast"}
TREE = "sklearn.tree.DecisionTreeClassifier"


def evaluate(name, params, seed=0):
    method = method_type(name)
    method.check(params)
    return method.evaluate(method.build(params, seed), Problem(X[::2], [NOISY[::2]], X[1::2]), [])[
        0
    ][0]


def test_a_nested_estimator_is_the_one_that_python_would_build():
    params = {"estimator": {"type": TREE, "max_depth": 2}, "n_estimators": 5}
    theirs = AdaBoostClassifier(DecisionTreeClassifier(max_depth=2), n_estimators=5, random_state=7)
    expected = theirs.fit(X[::2], NOISY[::2]).predict(X[1::2])
    ours = evaluate("sklearn.ensemble.AdaBoostClassifier", params, seed=7)
    assert ours.predicted.tolist() == expected.tolist()


def test_a_nested_estimator_gets_the_seed():
    model = method_type("repaired").build({"estimator": {"type": TREE}}, seed=7)
    assert model.estimator.random_state == 7


def test_a_pipeline_has_a_setting_for_each_of_its_steps_settings():
    steps = [["scale", {"type": "sklearn.preprocessing.StandardScaler"}], ["code", {"type": "src"}]]
    settings = expand_grid([steps], STUDY_PARAMS)
    assert [each[1][1] for each in settings] == [
        {"type": "src", "lambda": lam, "loss": "l2", "solver": "fast"} for lam in (0.01, 0.1)
    ]
    assert nested_types({"steps": [steps]}) == ["sklearn.preprocessing.StandardScaler", "src"]
    found = evaluate("sklearn.pipeline.Pipeline", {"steps": settings[1]})
    assert np.mean(found.predicted == Y[1::2]) > 0.7


def test_cleanlab_needs_no_wrapper_and_is_reproducible():
    pytest.importorskip("cleanlab")
    params = {"clf": {"type": "gce"}, "find_label_issues_kwargs": {"n_jobs": 1}}
    first, second = (evaluate("cleanlab.classification.CleanLearning", params) for _ in range(2))
    assert first.status == OK
    assert first.predicted.tolist() == second.predicted.tolist()
    assert np.mean(first.predicted == Y[1::2]) > 0.8


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("repaired", {"estimator": "sgrc"}, "such as {type: sgrc}"),
        ("repaired", {"estimator": {"type": "sgrcc"}}, "Did you mean 'sgrc'"),
        ("repaired", {"estimator": {"type": "sgrc", "clp": 1}}, "Did you mean 'clip'"),
        ("repaired", {"estimator": {"type": TREE, "max_depth": -1}}, "max_depth"),
        ("sklearn.ensemble.BaggingClassifier", {"estimator": {"type": "gce", "q": 2}}, "q must"),
        ("sklearn.linear_model.Ridge", {}, "not a classifier"),
        ("sklearn.preprocessing.StandardScaler", {}, "not a classifier"),
        ("edited_knn", {"k": 1.5}, "whole number"),
    ],
)
def test_a_bad_method_is_refused_before_any_data(name, params, message):
    with pytest.raises(ValueError, match=message):
        method_type(name).check(params)


def test_only_a_method_with_matrix_study_gets_the_transition_matrix():
    matrix = np.array([[0.8, 0.2, 0], [0, 0.8, 0.2], [0.2, 0, 0.8]])
    asking = {"estimator": {"type": "forward", "matrix": "study"}}
    assert uses_study_matrix(asking)
    assert not uses_study_matrix({"matrix": ["estimated"]})
    nested = estimators.fit_clone(
        method_type("repaired").build(asking), X, NOISY, transition=matrix
    )
    plain = estimators.fit_clone(method_type("forward").build({}), X, NOISY, transition=matrix)
    assert nested.estimator_.matrix_ == pytest.approx(matrix)
    assert plain.matrix_ != pytest.approx(matrix, abs=0.01)
