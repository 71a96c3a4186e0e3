"""The fit parameter `reviewed`, in a plain fit and in cross-validation."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import Pipeline

from sgr_cli import RepairedClassifier, RepairedSGRC
from sgr_cli.common.rows import unit_rows

Y = np.arange(60) % 3
X = unit_rows(4 * np.eye(8)[Y] + np.random.default_rng(0).normal(size=(60, 8)))
REVIEWED = {0: 2, 31: 0}  # against the features, so that only these verdicts explain the labels

pytestmark = pytest.mark.parametrize(
    "model", [RepairedClassifier(LogisticRegression()), RepairedSGRC()], ids=["any", "sgrc"]
)


def test_a_dict_names_rows_in_a_plain_fit_and_in_a_pipeline(model):
    alone = clone(model).fit(X, Y, reviewed=REVIEWED)
    piped = Pipeline([("last", clone(model))]).fit(X, Y, last__reviewed=REVIEWED)[-1]
    for fitted in (alone, piped):
        assert fitted.suggested_labels_[[0, 31]].tolist() == [2, 0]


def test_cross_validation_refuses_a_dict(model):
    message = "cannot split a dict into folds"
    with pytest.raises(ValueError, match=message):
        GridSearchCV(model, {}, cv=2).fit(X, Y, reviewed=REVIEWED)
    with pytest.raises(ValueError, match=message):
        cross_validate(model, X, Y, cv=2, params={"reviewed": REVIEWED})
    with pytest.raises(ValueError, match=message):
        CalibratedClassifierCV(model, cv=2).fit(X, Y, reviewed=REVIEWED)


def test_cross_validation_splits_the_array_that_the_error_advises(model):
    params = {"reviewed": [REVIEWED.get(row) for row in range(len(Y))]}
    folds = cross_validate(model, X, Y, cv=2, params=params, return_estimator=True)
    second_half, first_half = (fitted.suggested_labels_ for fitted in folds["estimator"])
    assert first_half[:2].tolist() == [2, 1] and second_half[:2].tolist() == [0, 0]
