"""The feature pipeline as a whole."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_wine
from support.features import STANDARDIZE, default_features, mixed_table, wide_sparse

from sgr_cli import load_dataset
from sgr_cli.features import FeaturePipeline, take_rows


@pytest.mark.parametrize(
    "features",
    [
        STANDARDIZE,
        FeaturePipeline(standardize=True, reduce="pca", dimensions=3, whiten=True, normalize=True),
        FeaturePipeline(reduce="random", dimensions=3),
    ],
)
@pytest.mark.parametrize("rows", [mixed_table(), wide_sparse(60), load_wine().data[:60]], ids=type)
def test_no_query_affects_the_training_rows_or_another_query(features, rows):
    train = take_rows(rows, np.arange(40))
    first = features.fit_transform_split(train, take_rows(rows, np.arange(40, 60)))
    second = features.fit_transform_split(train, take_rows(rows, np.array([45, 0])))
    assert np.array_equal(first[0], second[0])
    assert second[1] == pytest.approx(np.array([first[1][5], first[0][0]]), abs=1e-5)
    pipeline = clone(features.transformer(train))
    assert np.array_equal(pipeline.fit_transform(train), features.fit_transform(train))
    assert features.n_features_out(train) == first[0].shape[1]


def test_embeddings_are_used_as_they_are():
    X = np.random.default_rng(0).normal(size=(40, 8)) * np.arange(1, 9)
    unit = X / np.linalg.norm(X, axis=1, keepdims=True)
    assert np.array_equal(default_features(pd.DataFrame({"vector": list(X)})), X)
    assert np.array_equal(default_features(unit), unit)
    assert default_features(np.tile(X, 25)).std(axis=0) == pytest.approx(1)  # a wide table


def test_extract_images_gives_the_features_that_extract_gives():
    digits, features = load_dataset("digits"), FeaturePipeline(size=(4, 4), center=True)
    doubled = features.extract_images(lambda row: np.kron(digits.images[row], np.ones((2, 2))), 5)
    assert doubled == pytest.approx(features.extract(digits)[:5])


def test_a_study_of_images_imports_nothing_for_tables_text_or_embeddings(study):
    command = [sys.executable, "-X", "importtime", "-m", "sgr_cli", "run", study, "--jobs", "1"]
    command += ["--set", "methods={svm: {}}"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "sgr_cli.features" in imported
    unwanted = {"skrub", "torch", "transformers", "huggingface_hub", "python_calamine", "openpyxl"}
    assert not imported & {*unwanted, "sklearn.feature_extraction", "faiss", "flask"}
