"""Columns of ids, and the names that they give the samples."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_wine
from support.tables import MIXED, N_ROWS, load_with_column, save_table, write_text

from sgr_cli import load_dataset
from sgr_cli.datasets import as_dataset
from sgr_cli.datasets.tables.ids import unique_names

RNG = np.random.default_rng(0)
pytestmark = pytest.mark.usefixtures("sgr")  # which enters a temporary folder


def test_a_row_number_is_a_feature_only_if_it_is_kept(tmp_path):
    wine = load_wine(as_frame=True)
    frame = wine.data.assign(label=wine.target).rename_axis("sample_id").reset_index()
    path = save_table(tmp_path, frame)
    np.testing.assert_array_equal(load_dataset(path).data, wine.data)
    np.testing.assert_array_equal(load_dataset(path, keep="sample_id").data, frame.iloc[:, :-1])


@pytest.mark.parametrize("save", ["to_csv", "to_excel", "to_parquet"])
def test_a_saved_index_names_the_samples(tmp_path, save):
    frame = MIXED[["mass", "island"]].assign(label="a").sample(frac=1, random_state=0)
    path = tmp_path / f"t.{save[3:].replace('excel', 'xlsx')}"
    getattr(frame, save)(path)
    assert load_dataset(path).names == list(map(str, frame.index))


@pytest.mark.parametrize("name", ["id", "sample_id", "x"])
@pytest.mark.parametrize("added", ["", "3"])
def test_a_blank_or_repeated_id_leaves_the_other_names_alone(tmp_path, name, added):
    ids = [str(n) for n in range(1, 31)]
    dataset = load_with_column(tmp_path, [*ids, added], name)
    assert dataset.names[3:30] == ids[3:] and len(set(dataset.names)) == 31
    assert [i for i, x in enumerate(dataset.names) if "row" in x] == ([2, 30] if added else [30])


@given(ids=st.lists(st.sampled_from(["", "1", "2", "row 0", "row 1", "1 (row 0)", "1 (row 2)"])))
def test_no_two_samples_share_a_name(ids):
    assert len(set(unique_names(ids)) - {""}) == len(ids)


def test_ids_that_differ_in_case_are_two_columns(tmp_path):
    path = save_table(
        tmp_path, MIXED[["mass", "label"]].assign(ID=np.arange(N_ROWS) * 13, id=np.arange(N_ROWS))
    )
    assert load_dataset(path).names[:2] == ["0", "1"]
    assert load_dataset(path, id="ID").names[:2] == ["0", "13"]
    assert list(load_dataset(path).samples) == ["mass"]


def test_the_only_column_is_a_feature_though_it_names_the_rows(tmp_path, caplog):
    frame = pd.DataFrame({"id": range(N_ROWS), "site": MIXED.ring_id + ".example", "label": "a"})
    assert load_dataset(save_table(tmp_path, frame)).roles["site"] == "text"
    assert "no other feature" in caplog.text


def test_distinct_numbers_that_are_padded_with_zeros_are_ids():
    codes = [f"{7 * n:04}" for n in RNG.permutation(N_ROWS)]
    frame = pd.DataFrame({"code": codes, "time": codes, "zip": ["01067", "80331"] * (N_ROWS // 2)})
    assert list(as_dataset(frame).roles.values()) == ["id", "number", "number"]


def test_repeated_ids_get_their_row_and_a_warning_unless_dropped(caplog):
    path = write_text("id,x,label\n7,1,a\n7,2,b")
    assert load_dataset(path, drop="id").names == ["0", "1"] and not caplog.text
    assert load_dataset(path).names == ["7 (row 0)", "7 (row 1)"] and "repeated" in caplog.text
