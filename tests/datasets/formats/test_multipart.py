"""Concatenating the tables of a folder."""

import pytest
from support.table_formats import SMALL_FRAME, save_table

from sgr_cli import load_dataset
from sgr_cli.common import limits
from sgr_cli.common.errors import InputError


def test_a_part_may_lack_labels_and_rows_are_located_within_their_part():
    save_table("set/train.csv", SMALL_FRAME.assign(idx=range(6)))
    save_table("set/test.csv", SMALL_FRAME.drop(columns="label").assign(idx=range(6)))
    dataset = load_dataset("set")
    assert dataset.names[5:7] == ["train/5", "test/0"] and list(dataset.samples) == ["x", "kind"]
    assert dataset.labelled.tolist() == [True] * 6 + [False] * 6
    assert dataset.origin.table.describe_row(7) == "line 3 in test.csv"


@pytest.mark.parametrize(
    ("name", "frame", "message"),
    [
        ("test.csv", SMALL_FRAME.drop(columns="x"), "'x'"),
        ("test.csv", SMALL_FRAME.assign(z=1), "'z'"),
        ("test.jsonl", SMALL_FRAME, "formats"),
    ],
)
def test_parts_that_disagree_are_both_named(name, frame, message):
    save_table("set/train.csv"), save_table(f"set/{name}", frame)
    with pytest.raises(InputError, match=message) as caught:
        load_dataset("set")
    assert "train.csv" in str(caught.value) and name in str(caught.value)


def test_labels_1_and_1_point_0_in_different_parts_are_one_class():
    save_table("set/train.csv", SMALL_FRAME[:2].assign(label=[0, 1]))
    save_table("set/test.csv", SMALL_FRAME[:2].assign(label=[1, None]))
    assert load_dataset("set").target.tolist() == ["0", "1", "1", ""]


@pytest.mark.parametrize(
    ("ending", "limit", "value"),
    [
        ("csv.gz", "TABLE_BYTES", 9000),
        ("csv", "SAMPLES", 10),
        ("parquet", "SAMPLES", 10),
        ("parquet", "PARQUET_BYTES", 9000),
    ],
)
def test_limits_hold_for_all_parts_together(monkeypatch, ending, limit, value):
    monkeypatch.setattr(limits, limit, value)
    frame = SMALL_FRAME.assign(kind="long " * 200)
    assert len(load_dataset(save_table(f"set/train.{ending}", frame).parent)) == 6
    with pytest.raises(InputError, match="Too many"):
        load_dataset(save_table(f"set/test.{ending}", frame).parent)
