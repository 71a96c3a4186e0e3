"""The types and values of a table's columns, which are the same in every format."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.tables import MIXED, SAVERS, save_table

from sgr_cli import load_dataset
from sgr_cli.datasets import as_dataset
from sgr_cli.datasets.dataset import format_row
from sgr_cli.datasets.digests import checksum

ROLES = ["id", "number", "category", "category", "date", "text", "label"]


@pytest.mark.parametrize("name", SAVERS)
def test_every_format_gives_the_values_that_were_saved(tmp_path, name):
    dataset = load_dataset(save_table(tmp_path, MIXED, name))
    assert [dataset.roles[column] for column in MIXED] == ROLES
    expected = MIXED.iloc[:, 1:-1].astype({"tagged": str})
    for column, values in expected.items():
        assert dataset.samples[column].dropna().tolist() == values.dropna().tolist()
        assert dataset.samples[column].isna().tolist() == values.isna().tolist()
    assert dataset.names == MIXED.ring_id.tolist()
    assert dataset.target.tolist() == MIXED.label.fillna("").tolist()
    np.testing.assert_array_equal(dataset.data, MIXED[["mass"]])
    assert checksum(dataset) == checksum(load_dataset(save_table(tmp_path, MIXED)))
    assert format_row(dataset, 0)["mass"] == "" and format_row(dataset, 0)["seen"] == str(
        MIXED.seen[0].date()
    )


def test_a_frame_in_memory_is_typed_as_its_file_is(tmp_path):
    from_file = load_dataset(save_table(tmp_path, MIXED)).samples
    pd.testing.assert_frame_equal(as_dataset(MIXED.drop(columns="label")).samples, from_file)
    assert as_dataset(MIXED.notes.astype("category")).roles == {"notes": "text"}
    assert as_dataset(pd.DataFrame({7: pd.Categorical([1, 2, 1])})).roles == {"7": "category"}


def test_a_category_is_one_level_in_any_letter_case():
    first = as_dataset(pd.DataFrame({"sex": ["MALE", "male", "Female", "male"]}))
    assert first.samples["sex"].tolist() == ["male", "male", "Female", "male"]
    second = as_dataset(pd.DataFrame({"sex": ["female", "Male"]}), like=first)
    assert second.samples["sex"].tolist() == ["Female", "male"]


@pytest.mark.parametrize(
    ("name", "place"), [("t.xlsx", "row 5"), ("t.jsonl", "line 2"), ("t.parquet", "row 2")]
)
def test_a_warning_locates_the_cell_in_every_format(tmp_path, caplog, name, place):
    frame = pd.DataFrame({"x": ["1", "12 kg", "3"], "label": "a"})
    load_dataset(save_table(tmp_path, frame, name))
    assert f"{place} has '12 kg'" in caplog.text


@given(texts=st.lists(st.text('ab ,;"\n|\t'), min_size=2, max_size=6), sep=st.sampled_from(",;\t"))
def test_text_saved_by_pandas_is_read_back_unchanged(tmp_path_factory, texts, sep):
    texts = [f"some words that are plainly prose {text}." for text in texts]
    path = tmp_path_factory.getbasetemp() / "prose.csv"
    pd.DataFrame({"text": texts, "label": "x"}).to_csv(path, index=False, sep=sep)
    assert load_dataset(path).samples.text.tolist() == texts


@pytest.mark.parametrize("name", ["adult", "penguins", "titanic"])
def test_ordinary_tables_are_typed_as_pandas_types_them(real_data, name):
    path = real_data(f"tables/{name}.csv")
    frame, dataset = pd.read_csv(path, na_values="?").drop(columns="label"), load_dataset(path)
    np.testing.assert_allclose(dataset.data, frame.select_dtypes("number"))
    assert set(dataset.roles.values()) == {"number", "category", "label"}
    assert dataset.samples.isna().equals(frame.isna())
