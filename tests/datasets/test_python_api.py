"""Data sets made of a caller's X and y."""

import numpy as np
import pandas as pd
import pytest
from support.features import default_features

from sgr_cli.common.errors import InputError
from sgr_cli.datasets import as_dataset


def test_texts_and_arrays_with_blanks_are_tables():
    assert as_dataset(["a1", "b2", None]).roles == {"text": "text"}
    assert list(as_dataset([[1, "a"], [np.nan, "b"]]).roles.values()) == ["number", "category"]


@pytest.mark.parametrize(
    ("y", "classes", "labels"),
    [
        ([10, 2, -1, 3], [2, 3, 10], [2, 0, -1, 1]),
        (["s10", None, "s2", ""], ["s2", "s10"], [1, -1, 0, -1]),
        (pd.Series([True, None, False, True], dtype="boolean"), [False, True], [1, -1, 0, 1]),
        (pd.Categorical(["b", "a", None, "b"]), ["a", "b"], [1, 0, -1, 1]),
        (np.array([0.5, np.nan, 2, 2]), [0.5, 2.0], [0, -1, 1, 1]),
    ],
)
def test_a_callers_labels_keep_their_type(y, classes, labels):
    dataset = as_dataset(np.eye(4), y)
    assert repr(dataset.classes.tolist()) == repr(classes)
    assert dataset.labels.tolist() == labels


@pytest.mark.parametrize("X", [[[1, np.inf], [2, 3]], [1, 2]])
def test_a_bad_matrix_is_refused(X):
    with pytest.raises(InputError, match="matrix of finite numbers"):
        as_dataset(X)


def test_a_series_of_texts_is_a_table_of_one_column():
    texts = pd.Series([f"the {word} of row {n} is long" for n in range(25) for word in "ab"])
    assert np.array_equal(default_features(texts), default_features(texts.to_frame()))
    assert np.linalg.norm(default_features(texts), axis=1) == pytest.approx(1)
