"""Reading Parquet files, and writing them back with the same schema."""

import datetime
import decimal
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from support.table_formats import PETS, read_labels, rewrite_file

from sgr_cli import load_dataset
from sgr_cli.common import limits
from sgr_cli.common.errors import InputError
from sgr_cli.datasets.formats import read_table
from sgr_cli.datasets.formats.rewriting import rewrite_table


@pytest.mark.parametrize("cell", ["x" * 10_000, b"x" * 10_000, ["x" * 10_000]])
def test_a_file_that_decodes_past_the_limit_is_refused(monkeypatch, cell):
    parquet.write_table(pa.table({"label": [cell] * 1000}), "t.parquet")
    monkeypatch.setattr(limits, "PARQUET_BYTES", 1_000_000)
    with pytest.raises(InputError, match="unpacked"):
        read_table(Path("t.parquet"))


# Older releases of pyarrow cannot write views to Parquet.
VIEW = pa.string_view() if int(pa.__version__.split(".")[0]) >= 21 else pa.large_string()


@pytest.mark.parametrize(
    ("kind", "values", "new"),
    [
        (pa.string(), ["cat ", "dog", "eel"], "eel"),
        (VIEW, ["cat", "dog", "eel"], "eel"),
        (pa.dictionary(pa.int8(), pa.string()), ["cat", "dog", "eel"], "eel"),
        (pa.int8(), [1, 2, 3], "3"),
        (pa.float64(), [1.0, 2.0, 3.5], "3.5"),
        (pa.date32(), [datetime.date(2024, 1, day) for day in (1, 2, 3)], "2024-01-03"),
        (pa.list_(pa.string()), [["cat"], ["dog"], ["eel"]], "eel"),
    ],
)
def test_editing_keeps_the_schema_and_the_compression(kind, values, new):
    cat, dog, eel = values
    columns = {
        "label": pa.array([cat, dog, cat, None], kind),
        "price": pa.array(map(decimal.Decimal, "1234"), pa.decimal128(5, 2)),
        "notes": pa.array("abcd", VIEW),
        "image": pa.array({"bytes": x.encode(), "path": None} for x in "abcd"),
    }
    written = pa.table(columns, metadata={"made by": "hand"})
    parquet.write_table(written, "t.parquet", compression="zstd", row_group_size=3)
    path = rewrite_file("t.parquet", {1: read_labels(Path("t.parquet"))[0], 3: new}, {2})
    before, after = parquet.read_table("t.parquet"), parquet.read_table(path)
    assert after.schema.equals(before.schema, check_metadata=True)
    assert after["label"].to_pylist() == [cat, cat, eel]
    others = before.drop(["label"]).to_pylist()
    assert after.drop(["label"]).to_pylist() == [others[0], others[1], others[3]]
    assert parquet.read_metadata(path).row_group(0).column(0).compression == "ZSTD"


@pytest.mark.parametrize(("values", "new"), [([1, 2], "eel"), ([1, 2], "007"), ([1.1, 2], "1.10")])
def test_a_class_that_the_label_type_cannot_hold_is_refused(values, new):
    parquet.write_table(pa.table({"label": values}), "t.parquet")
    with pytest.raises(InputError, match=f"cannot hold the new class '{new}'"):
        rewrite_file("t.parquet", {0: new})


@pytest.mark.parametrize(("unit", "ticks"), [("us", 253402214400 * 10**6), ("ns", 10**18 + 1)])
def test_editing_keeps_int96_timestamps_exactly(unit, ticks):
    times = pa.array([0, ticks, None], pa.timestamp(unit))
    parquet.write_table(
        pa.table({"until": times, "label": list("aba")}),
        "t.parquet",
        use_deprecated_int96_timestamps=True,
        store_schema=False,
    )
    path = rewrite_file("t.parquet", {1: "a"}, {0})
    assert parquet.read_metadata(path).schema.column(0).physical_type == "INT96"
    after = parquet.read_table(path, coerce_int96_timestamp_unit=unit)
    assert after["until"].combine_chunks() == times[1:]


@pytest.mark.parametrize("index", [pd.RangeIndex(1, 5, name="id"), pd.RangeIndex(5, 9), [*"pqrs"]])
def test_the_pandas_index_survives_dropping_a_row(index):
    frame = PETS.set_axis(index)
    frame.to_parquet("t.parquet")
    after = pd.read_parquet(rewrite_file("t.parquet", {}, {1}))
    pd.testing.assert_frame_equal(after, frame.iloc[[0, 2, 3]], check_index_type=False)


def test_a_category_that_only_a_dropped_row_had_is_erased():
    names = pd.Categorical(["b", "SECRET", None, "a"], ["unused", "SECRET", "b", "a"], ordered=True)
    PETS.assign(name=names).to_parquet("t.parquet", compression=None)
    path = rewrite_file("t.parquet", {}, {1})
    assert b"SECRET" in Path("t.parquet").read_bytes() and b"SECRET" not in path.read_bytes()
    expected = names[[0, 2, 3]].remove_categories("SECRET")
    pd.testing.assert_extension_array_equal(pd.read_parquet(path).name.array, expected)


def save_with_class_names(name, codes, names=("neg", "pos", "other")):
    features = {"x": {"dtype": "float64", "_type": "Value"}}
    features["label"] = {"names": names, "_type": "ClassLabel"}
    notes = {"huggingface": json.dumps({"info": {"features": features}})}
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(
        pa.table({"x": np.arange(len(codes)) / 2, "label": codes}, metadata=notes), name
    )


def test_class_label_codes_are_read_as_names_and_written_as_codes():
    save_with_class_names("t.parquet", [1, 0, -1, 1])
    dataset = load_dataset("t.parquet")
    assert dataset.target.tolist() == ["pos", "neg", "", "pos"]
    Path("fixed.parquet").write_bytes(
        rewrite_table(dataset.origin.table, 1, {0: "other", 2: "neg"}, [1])
    )
    assert parquet.read_table("fixed.parquet")["label"].to_pylist() == [2, 0, 1]
    with pytest.raises(InputError, match="'7' is none of them: neg, pos, other"):
        rewrite_table(dataset.origin.table, 1, {0: "7"}, ())
