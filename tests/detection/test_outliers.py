"""Outliers: samples that belong to no class."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer
from support.audits import CLASSES, clusters, mislabel, sentences

from sgr_cli import audit_labels, load_dataset
from sgr_cli.audit.feedback import Verdict
from sgr_cli.correction.fix_plan import automatic_labels
from sgr_cli.datasets.options import DataSection
from sgr_cli.features.featurize import load_study_data
from sgr_cli.features.pipeline import FeaturesSection

WRONG = np.arange(0, 240, 20)


@pytest.fixture(scope="module")
def noisy():
    X, truth = clusters()
    return X, mislabel(truth, WRONG), truth


@pytest.fixture(scope="module")
def with_outliers(noisy):
    X, given, _ = noisy
    outliers = np.random.default_rng(5).normal(size=(12, X.shape[1]))
    outliers /= np.linalg.norm(outliers, axis=1, keepdims=True)
    return audit_labels(np.vstack([X, outliers]), np.concatenate([given, np.tile(CLASSES, 4)]))


def test_outliers_are_listed_apart_from_wrong_labels(with_outliers):
    assert np.flatnonzero(with_outliers.outliers).tolist() == list(range(240, 252))
    assert np.flatnonzero(with_outliers.doubtful).tolist() == WRONG.tolist()
    changed = set(automatic_labels(with_outliers, accept_flagged=True))
    assert len(changed) > 6 and changed <= set(WRONG)
    assert 0 <= with_outliers.outlier_scores.min() < with_outliers.outlier_scores.max() <= 1


def test_a_repeated_placeholder_is_an_outlier(noisy):
    X, given, _ = noisy
    placeholders = np.tile(np.eye(X.shape[1])[0], (12, 1))
    found = audit_labels(np.vstack([X, placeholders]), np.concatenate([given, np.tile(CLASSES, 4)]))
    assert np.flatnonzero(found.outliers).tolist() == list(range(240, 252))


def test_texts_of_unknown_words_are_outliers_and_no_copies_of_each_other():
    texts, truth = sentences(1200)
    found = audit_labels(pd.Series([*texts, "asdf qwer", "zxcv", "jjj kkk"]), [*truth, *CLASSES])
    assert found.outliers[-3:].all() and found.outliers.mean() < 0.01
    assert found.to_frame()["copy_of"].isna().all()


def test_a_blank_image_is_an_outlier_and_stops_only_a_study(sgr):
    images = np.random.default_rng(0).random((60, 8, 8))
    images[3], images[8] = 0, 0.7
    np.savez("photos.npz", X=images, y=np.arange(60) % 3)
    assert np.flatnonzero(audit_labels(load_dataset("photos.npz")).outliers).tolist() == [3, 8]
    with pytest.raises(ValueError, match="blank, so remove them: 3, 8"):
        load_study_data(DataSection(source="photos.npz"), FeaturesSection())


def test_a_verdict_overrules_an_outlier(with_outliers):
    later = with_outliers.with_verdicts([Verdict(240, "cat", "dog")])
    assert not later.outliers[240] and later.suggested[240] == "dog"


def test_a_row_of_nonsense_is_an_outlier_and_long_tails_are_not():
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    X.iloc[7] = np.where(np.arange(30) % 2, X.max(), X.min())
    found = audit_labels(X, y)
    assert found.outliers[7] and found.outliers.mean() <= 0.01


def test_a_table_of_few_distinct_rows_has_no_outliers():
    X = pd.DataFrame({"size": list("sml") * 60, "lid": ["yes", "no"] * 90})
    found = audit_labels(X, (X["size"] == "l") & (X["lid"] == "no"))
    assert np.isfinite(found.outlier_scores).all() and not found.outliers.any()
