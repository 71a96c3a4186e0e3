"""From a file of each format to one table."""

import csv
import datetime
import io
import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from sgr_cli import load_dataset
from sgr_cli.common import limits
from sgr_cli.common.errors import InputError
from sgr_cli.datasets.formats import read_table, table_from_frame

pytestmark = pytest.mark.usefixtures("in_a_folder")
CLEAN = "x,y,label\n1.5,20,café\n2.5,30,dog\n3.5,40,café\n"
ROWS = [["1.5", "20", "café"], ["2.5", "30", "dog"], ["3.5", "40", "café"]]


@pytest.fixture
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(content, name="t.csv", **options):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(Path(name), **options)


def rows_of(table):
    return [list(row) for row in zip(*map(table.strings, range(len(table.header))), strict=True)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_the_usual_encodings_are_found(encoding):
    table = read(CLEAN.encode(encoding))
    assert (table.header, rows_of(table), table.encoding) == (["x", "y", "label"], ROWS, encoding)
    assert ["--encoding" in notice for notice in table.notices] == [True] * (encoding == "cp1252")


@given(st.text(st.characters(categories=["L", "N", "S"]), min_size=1))
def test_utf8_is_never_taken_for_another_encoding(text):
    assert read(f"x,label\n1,a{text}\n").text(1).to_pylist() == [f"a{text}"]


def test_any_other_encoding_can_be_named():
    content = "x,label\n1,ねこ。\n".encode("shift_jis")
    assert read(content, encoding="shift_jis").strings(1) == ["ねこ。"]
    for encoding, message in {None: "--encoding", "ascii": "Line 2"}.items():
        with pytest.raises(InputError, match=message):
            read(content, encoding=encoding)


SAME_AS_CLEAN = {
    "spaces": CLEAN.replace(",", " "),
    "lined up": "".join(f"  {line.replace(',', '   ')} \n" for line in CLEAN.splitlines()),
    "NumPy's header": "# " + CLEAN.replace(",", " "),
    "NumPy's header over commas": "# " + CLEAN,
    "title over spaces": "Some pets\n" + CLEAN.replace(",", " "),
    "quotes after spaces": CLEAN.replace(",dog", ', "dog"'),
    "units": CLEAN.replace("label\n", "label\ncm,kg,\n"),
    "total under the label": CLEAN + "7.5,90,Total\n",
    "repeated header": CLEAN.replace("dog\n", "dog\nx,y,label\n"),
}


@pytest.mark.parametrize("content", SAME_AS_CLEAN.values(), ids=SAME_AS_CLEAN)
def test_a_text_table_reads_as_the_clean_one(content):
    table = read(content)
    assert (table.header, rows_of(table)) == (["x", "y", "label"], ROWS)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("label\nbig cat\nsmall dog\n", ["label"]),
        ("text\nroom 1\nroom 2\n", ["text"]),
        ("sample,label\n1,a\n2,b\ntotal,\n", ["sample", "label"]),
        ("x,label\n1,Total\n2,b\n3,Total\n", ["label"]),
    ],
)
def test_no_sample_is_split_or_left_out(content, expected):
    assert rows_of(read(content, expected=expected)) == list(csv.reader(content.splitlines()))[1:]


@pytest.mark.parametrize("delimiter", [",", ";", " ", "\t"])
def test_a_table_without_a_header(delimiter):
    content = CLEAN.split("\n", 1)[1].replace(",", delimiter)
    table = read(content, header=False)
    assert (table.header, table.label, rows_of(table)) == (["1", "2", "3"], "3", ROWS)
    for label in ("label", "café"):  # naming the first row's label would lose that row
        with pytest.raises(InputError, match=r"has no header.*--no-header"):
            read(content, expected=[label])


def test_tabs_that_line_numbers_up_are_one_delimiter():
    assert rows_of(read("1.5\t20\tcafé\n2.5\t\t30\tdog\n3.5\t40\tcafé\n", header=False)) == ROWS


def test_words_without_a_header_are_told_of_the_option():
    with pytest.raises(InputError, match="--no-header"):
        read("ham,See you\nspam,Win now\nham,Fine\n")
    with pytest.raises(InputError, match="--no-header"):
        read("ham,See you at the gate\nspam,Win now\nham,Fine\n", expected=["ham"])


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("text,spam\nHi,ham\nWin,spam\n", ["spam"]),
        ("2019,2020,Which fruit do you like?,Pear,kind\n2019,5,a,Pear,x\n", ["kind"]),
        ("1,2,3\n1,0,0\n", ["1", "2", "3"]),
    ],
)
def test_a_header_may_look_like_a_sample(content, expected):
    assert read(content, expected=expected).header == content.split("\n")[0].split(",")


def test_without_a_header_a_row_with_blanks_is_no_title():
    assert rows_of(read("2,3\n1,5,7,a\n2,6,8,b\n", header=False))[0] == ["1", "5", "7", "a"]
    assert rows_of(read("Pets\n0.5,\n1.5,a\n2.5,b\n", header=False))[0] == ["0.5", ""]


def test_a_header_that_does_not_name_each_column_once():
    twins = read("x,x,x.1,ID,id,,label\n1,2,3,4,5,6,a\n")
    assert twins.header == ["x", "x.2", "x.1", "ID", "id", "", "label"]
    assert [twins.find(name) for name in ("ID", "id", "LABEL")] == [3, 4, 6]
    from_r = read('"x" "label"\n"1" 1.5 "a b"\n"2" 2.5 "c"\n')
    assert (from_r.header, from_r.index) == (["", "x", "label"], 0)
    assert rows_of(from_r) == [["1", "1.5", "a b"], ["2", "2.5", "c"]]
    with pytest.raises(InputError, match="two columns named 'label'"):
        read("label,x,label\na,1,b\n")


@settings(max_examples=100)
@given(body=st.text('a ,"\n\r', max_size=25))
def test_cells_are_those_of_the_csv_module(body):
    text = f"x,y,label\n1,2,a\n{body}"
    try:
        table = read(text)
    except InputError as error:
        assert "quote" in str(error).lower()
        return
    rows = csv.reader(io.StringIO(text, newline=""), skipinitialspace=True)
    padded = [[cell.strip() for cell in [*row, "", "", ""][:3]] for row in rows]
    assert table.rows.tolist() == [i for i, row in enumerate(padded) if i and any(row)]
    assert rows_of(table) == [padded[i] for i in table.rows]


RECORDS = [{"x": 1.5, "y": 20, "label": "café"}, {"y": 30, "x": 2.5, "label": "dog"}]


@pytest.mark.parametrize(
    ("content", "place"),
    [
        (json.dumps(RECORDS), "record 2"),
        (json.dumps(RECORDS, indent=2), "record 2"),
        ("\n\n".join(map(json.dumps, RECORDS)), "line 3"),
    ],
)
def test_json_records(content, place):
    table = read(content, "t.json")
    assert (rows_of(table), table.describe_row(1)) == (ROWS[:2], place)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"x": 1}\n\n[2]\n', "Line 3"),
        ('[{"x": 1},\n{"x": ', "Line 2"),
        ('[{"x": 1}, {"x": 2}', "does not close"),
        ('{"x": {"0": 1}, "label": {"0": "a"}}', "records"),
        ("[]", "empty"),
    ],
)
def test_other_json_is_refused_with_the_cause(content, message):
    with pytest.raises(InputError, match=message):
        read(content, "t.json")


def test_nested_json():
    records = [
        {"id": 2**70, "label": ["007"], "v": [1, 2.5], "meta": {"a": 1}, "spans": [[0, 4, "x"]]},
        {"id": 1, "label": [], "v": None, "meta": {}, "spans": []},
        {"id": 2, "label": ["a", "b"], "v": [3, 4]},
    ]
    table = read("\n".join(map(json.dumps, records)), "t.jsonl")
    assert table.strings(0) == [str(2**70), "1", "2"]
    assert table.strings(1) == ["007", "", "a;b"]
    assert table.columns[2].to_pylist() == [[1, 2.5], None, [3, 4]]
    assert table.is_nested(3) and table.is_nested(4)


def test_several_choices_in_label_studios_short_export_are_joined():
    short = [{"label": "a"}, {"label": {"choices": ["a", "b"]}}]
    assert read(json.dumps(short), "t.json").strings(0) == ["a", "a;b"]


ARFF = """\
% A comment
@RELATION pets
@ATTRIBUTE 'body mass'\tREAL
@attribute note string
@attribute seen date "yyyy-MM-dd"
@attribute kind {cat, 'big dog'}
@DATA
1.5,'Zoë, at home',2024-12-31,'big dog'
?,x,?,?
{0 2, 1 y, 2 2024-01-02}
"""


def test_arff():
    table = read(ARFF, "t.arff")
    assert (table.header, table.label) == (["body mass", "note", "seen", "kind"], "kind")
    assert rows_of(table) == [
        ["1.5", "Zoë, at home", "2024-12-31", "big dog"],
        ["", "x", "", ""],
        ["2", "y", "2024-01-02", "cat"],
    ]
    with pytest.raises(InputError, match="eel"):
        read(ARFF + "1,x,?,eel", "t.arff")


KEEL = """\
@relation plants
@attribute Kind{oak, elm}
@attribute Height real [-4.0, 7.0]
@attribute Rings integer[1,9]
@attribute Plot {a, b}
@inputs Height, Rings
@outputs Kind
@data
oak, 3.8, 0.7, a
elm, <null>, 2, b
"""


@pytest.mark.parametrize("name", ["t.dat", "t.arff", "t.txt"])
def test_keel_is_labelled_by_its_output_and_an_integer_keeps_its_decimals(name):
    assert rows_of(read(KEEL, name)) == [["oak", "3.8", "0.7", "a"], ["elm", "", "2", "b"]]
    dataset = load_dataset(name)
    assert dataset.target.tolist() == ["oak", "elm"] and list(dataset.samples) == [
        "Height",
        "Rings",
    ]


def test_formulas_without_saved_values_are_named(caplog):
    book = openpyxl.Workbook()
    for row in (["x", "twice", "label"], [1, "=2*A2", "a"], [2, "=2*A3", "b"]):
        book.active.append(row)
    book.save("t.xlsx")
    read_table(Path("t.xlsx"))
    assert "formulas in column B of t.xlsx have no saved values" in caplog.text


FRAME = pd.DataFrame(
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
    FRAME.to_parquet("t.parquet")
    FRAME.to_excel("t.xlsx", index=False)
    table = table_from_frame(FRAME) if source == "frame" else read_table(Path(source))
    assert rows_of(table) == [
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
def test_the_index_that_pandas_saved_comes_first(index, name, ids):
    FRAME.set_axis(index).to_parquet("t.parquet")
    table = read_table(Path("t.parquet"))
    assert (table.index, table.header[0], table.strings(0)) == (0, name, ids)


@pytest.mark.parametrize("cell", ["x" * 10_000, b"x" * 10_000, ["x" * 10_000]])
def test_parquet_that_unpacks_to_too_much_is_refused(monkeypatch, cell):
    parquet.write_table(pa.table({"label": [cell] * 1000}), "t.parquet")
    monkeypatch.setattr(limits, "PARQUET_BYTES", 1_000_000)
    with pytest.raises(InputError, match="unpacked"):
        read_table(Path("t.parquet"))


def test_a_workbook_as_people_lay_it_out():
    book = openpyxl.Workbook()
    book.active.sheet_state = "hidden"
    book.active.append(["x", "label"])
    book.active.append([9, "old"])
    sheet = book.create_sheet("Pets")
    for row in [
        ["Pets"],
        ["x", "seen", None, "label", None, "Legend"],
        [1, datetime.date(2024, 12, 31), None, "cat", None, "cat: purrs"],
        ["#DIV/0!", datetime.datetime(2024, 1, 2, 3), None, None],
        [],
        [3, None, None, "dog"],
        [4, None, None, "dog"],
        [5, None, None, "dog"],
    ]:
        sheet.append(row)
    sheet.merge_cells("D3:D5")
    book.active = 1
    book.save("t.xlsx")
    table = read_table(Path("t.xlsx"))
    assert (table.sheet, table.header, table.describe_row(2)) == (
        "Pets",
        ["x", "seen", "label"],
        "row 6",
    )
    assert rows_of(table)[:3] == [
        ["1", "2024-12-31", "cat"],
        ["", "2024-01-02 03:00:00", "cat"],
        ["3", "", "dog"],
    ]
    assert "#DIV/0!" in table.notices[0] and table.notices[1].endswith("not read: F.")
    assert rows_of(read_table(Path("t.xlsx"), sheet="Sheet")) == [["9", "old"]]
