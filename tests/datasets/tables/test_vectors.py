"""Columns of vectors, and of other nested cells."""

import numpy as np
import pandas as pd
import pytest
from support.nested_columns import LABELS, SAVERS, VECTORS, save_columns

from sgr_cli import load_dataset
from sgr_cli.common.errors import InputError
from sgr_cli.features.detector_input import detector_input
from sgr_cli.features.featurize import check_and_featurize

pytestmark = pytest.mark.usefixtures("sgr")  # which enters a temporary folder


@pytest.mark.parametrize("name", SAVERS)
def test_a_column_of_vectors_gives_the_features_of_their_matrix(name):
    dataset = load_dataset(save_columns(name, embedding=VECTORS.tolist()))
    assert dataset.roles["embedding"] == "vector"
    np.testing.assert_array_equal(dataset.data, VECTORS)
    np.testing.assert_array_equal(detector_input(check_and_featurize(dataset)).matrix, VECTORS)


def test_vectors_serve_beside_other_columns_and_as_queries(sgr):
    save_columns("t.parquet", embedding=list(VECTORS), shop=["a", "b"] * 15)
    save_columns("t.jsonl", shop=["a", "b"] * 15, embedding=(VECTORS + 0.01).tolist())
    sgr("predict", "t.parquet", "t.jsonl", "--out", "p.csv", "--method", "svm")
    assert (pd.read_csv("p.csv")["predicted"] == LABELS).mean() > 0.9
    save_columns("t.jsonl", shop="a", embedding=VECTORS[:, :5].tolist())
    assert "8 numbers" in sgr("predict", "t.parquet", "t.jsonl", "--out", "p.csv", status=2).err


@pytest.mark.parametrize("faulty", [None, [1.0, 2.0], [np.nan] * 8])
def test_a_faulty_vector_is_named(faulty):
    with pytest.raises(InputError, match=r"'embedding'.*row 30"):
        load_dataset(save_columns("t.parquet", embedding=[*VECTORS[:29].tolist(), faulty]))


@pytest.mark.parametrize("name", ["t.parquet", "t.jsonl"])
def test_other_nested_columns_are_left_out(name):
    nested = {
        "tokens": [[7] * row for row in range(30)],
        "input_ids": [[101, row, 102] for row in range(30)],
        "tags": [["a"]] * 30,
        "about": [{"a": 1}] * 30,
    }
    dataset = load_dataset(save_columns(name, x=VECTORS[:, 0], **nested))
    assert list(dataset.samples) == ["x"] and len(dataset.origin.skipped) == 4
