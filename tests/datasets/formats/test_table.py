"""What a Table holds, whatever its source."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support.table_formats import text_rows, write_and_read

from sgr_cli.common.errors import InputError
from sgr_cli.datasets.formats import read_table, table_from_frame


def test_duplicate_column_names_are_renamed_and_row_names_become_the_index():
    twins = write_and_read("x,x,x.1,ID,id,,label\n1,2,3,4,5,6,a\n")
    assert twins.header == ["x", "x.2", "x.1", "ID", "id", "", "label"]
    assert [twins.find(name) for name in ("ID", "id", "LABEL")] == [3, 4, 6]
    from_r = write_and_read('"x" "label"\n"1" 1.5 "a b"\n"2" 2.5 "c"\n')
    assert (from_r.header, from_r.index) == (["", "x", "label"], 0)
    assert text_rows(from_r) == [["1", "1.5", "a b"], ["2", "2.5", "c"]]
    with pytest.raises(InputError, match="two columns named 'label'"):
        write_and_read("label,x,label\na,1,b\n")


TYPED_FRAME = pd.DataFrame(
    {
        "count": pd.array([123456789012, None], "Int64"),
        "mass": [123456789012.0, np.nan],
        "wild": [True, False],
        "seen": pd.to_datetime(["2024-12-31 00:00", "2024-01-02 10:30"]),
        "label": pd.Categorical([" a", None]),
    }
)


@pytest.mark.parametrize("source", ["frame", "t.parquet", "t.xlsx"])
def test_typed_columns_stay_typed(source):
    TYPED_FRAME.to_parquet("t.parquet")
    TYPED_FRAME.to_excel("t.xlsx", index=False)
    table = table_from_frame(TYPED_FRAME) if source == "frame" else read_table(Path(source))
    assert text_rows(table) == [
        ["123456789012", "123456789012", "True", "2024-12-31", "a"],
        ["", "", "False", "2024-01-02 10:30:00", ""],
    ]
    kinds = [column.type for column in table.columns]
    assert kinds[1:3] == [pa.float64(), pa.bool_()] and pa.types.is_timestamp(kinds[3])


def test_vectors_and_images_are_kept_as_they_are():
    images = [{"bytes": bytes([n % 256]), "path": None} for n in range(600)]
    vectors = np.arange(1200, dtype=np.float32).reshape(600, 2)
    frame = pd.DataFrame({"image": images, "v": list(vectors), "label": "a"})
    frame.to_parquet("t.parquet")
    for table in (table_from_frame(frame), read_table(Path("t.parquet"))):
        assert table.columns[0].to_pylist() == images
        assert table.columns[1].to_pylist() == vectors.tolist()
        assert table.columns[1].type.value_type == pa.float32()


@pytest.mark.parametrize(
    ("index", "name", "ids"),
    [
        (pd.RangeIndex(1, 3, name="id"), "id", ["1", "2"]),
        (pd.RangeIndex(10, 0, -5), "", ["10", "5"]),
        (pd.Index(["p", "q"], name="pet"), "pet", ["p", "q"]),
    ],
)
def test_the_pandas_index_of_a_parquet_file_becomes_the_first_column(index, name, ids):
    TYPED_FRAME.set_axis(index).to_parquet("t.parquet")
    table = read_table(Path("t.parquet"))
    assert (table.index, table.header[0], table.strings(0)) == (0, name, ids)
