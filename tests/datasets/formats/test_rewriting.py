"""A fix of text, JSON and Parquet changes what was settled, and nothing else."""

import codecs
import csv
import datetime
import decimal
import io
import json
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from sgr_cli.common.csv_text import csv_text
from sgr_cli.common.errors import InputError
from sgr_cli.datasets.formats import read_table
from sgr_cli.datasets.formats.rewriting import rewrite_table

FRAME = pd.DataFrame({"x": [1.5, 2, 4, 8], "label": ["cat", "dog", "cat", None]})


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fixed(name, labels, dropped=(), content=None):
    """The fixed file's path."""
    if content is not None:
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    table, out = read_table(Path(name)), Path(f"fixed-{name}")
    out.write_bytes(rewrite_table(table, table.require("label"), labels, dropped))
    return out


def labels_of(path):
    table = read_table(path)
    return table.strings(table.require("label"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_csv_keeps_every_other_byte(encoding, end):
    def content(first, dropped, last):
        rows = ["Pets; by mass", "", "code;mass;note;Label", f'007;1,50;"a;""b""{end}c"; {first} ']
        rows += ['008;2,00;Zoë;"dog"', ";;;", *dropped, f"008;4,0;x{last}", "010;5;x;dog"]
        mark = codecs.BOM_UTF16_BE if encoding == "utf-16-be" else b""
        return mark + end.join(rows).encode(encoding)

    before = content('"cat"', [f'009;3,10;"x{end}y";cat'], "")
    after = fixed("t.csv", {0: "dog", 3: "cat"}, {2}, before)
    assert after.read_bytes() == content('"dog"', [], ";cat")


cell = st.text('a1 ,;"\n').map(lambda text: f"b{text}.")


@given(
    rows=st.lists(st.lists(cell, min_size=3, max_size=3), min_size=2, max_size=5),
    column=st.integers(0, 2),
    label=cell,
    quoting=st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
)
def test_an_edited_csv_is_what_the_csv_module_writes(rows, column, label, quoting):
    def content():
        text = io.StringIO()
        csv.writer(text, quoting=quoting).writerows([header, *rows])
        return text.getvalue().encode()

    header = ["label" if position == column else f"x{position}" for position in range(3)]
    for row in rows:
        row[column] = "old"
    after = fixed("t.csv", {1: label}, {0}, content())
    rows[1][column] = label
    del rows[0]
    assert after.read_bytes() == content()


@settings(max_examples=80)
@given(body=st.text('a ,"\n\t', max_size=20), delimiter=st.sampled_from(",\t "))
def test_any_text_that_is_read_is_fixed_rightly_or_refused(body, delimiter):
    def cells(path):
        table = read_table(path)
        return [table.strings(position) for position in range(len(table.header))]

    path = Path("t.csv")
    path.write_bytes(("x,label,y\n" + "1,a,2\n" * 30 + body).replace(",", delimiter).encode())
    try:
        before = cells(path)
        changes = dict.fromkeys(range(1, len(before[1])), "new one")
        after = fixed("t.csv", changes, {0})
    except InputError:
        return
    assert cells(after) == [before[0][1:], list(changes.values()), before[2][1:]]


@pytest.mark.parametrize(
    ("before", "label", "after"),
    [
        ("1,a\n2,dog \n3,dog\n4,dog \n", "dog", "1,dog \n"),
        ("1, a\n2, dog\n", "dog", "1, dog\n"),
        ("1,a \n2,dog\n", "dog", "1,dog\n"),
        ("1,a\n2,Zoe\u0308\n", "Zoë", "1,Zoe\u0308\n"),
        ("1,a\n2,1.1\n", "1.10", "1,1.10\n"),
        ("1,a\n2,b\n", "-ve", "1,-ve\n"),
        ("1,a\n2,b\n", "=1+1", "1,'=1+1\n"),
        ("1,a\n2,=b\n", "=b", "1,=b\n"),
    ],
)
def test_a_class_is_spelt_as_the_source_spells_it(before, label, after):
    path = fixed("t.csv", {0: label}, content=f"x,label\n{before}")
    assert path.read_bytes().decode().startswith(f"x,label\n{after}")
    assert labels_of(path)[0] == label


def test_classes_in_results_read_back_as_themselves():
    classes = ["-ve", "1.10", "=1+1", "+1", "@a(1)", "a\rb"]
    Path("t.csv").write_bytes(csv_text(pd.DataFrame({"x": 1, "label": classes})).encode())
    assert labels_of(Path("t.csv")) == classes
    assert pd.read_csv("t.csv").label.tolist()[:3] == ["-ve", "1.10", "'=1+1"]


def test_cells_set_apart_by_spaces_stay_lined_up():
    path = fixed("t.txt", {0: "big dog"}, {1}, "  x  label\n  1  cat \n 22  dog\n333  cat\n")
    assert path.read_bytes() == b'  x  label\n  1  "big dog" \n333  cat\n'


def test_a_class_that_the_encoding_lacks_is_refused():
    with pytest.raises(InputError, match=r"cp1252.*'猫'"):
        fixed("t.csv", {0: "猫"}, content="x,label\n1,café\n".encode("cp1252"))


def test_a_source_that_changed_since_it_was_read_is_refused():
    FRAME.to_csv("t.csv", index=False)
    table = read_table(Path("t.csv"))
    FRAME[1:].to_csv("t.csv", index=False)
    with pytest.raises(InputError, match="has changed"):
        rewrite_table(table, 1, {}, {0})


def test_json_lines_keep_their_spelling_and_types():
    def content(first, dropped, last):
        rows = [f'{{"t":"\\"label\\": \\u00e9", "label" : {first},"x":1.50}}', '{"x":2,"label":2}']
        return "\r\n".join([*rows, "", *dropped, f'{{"x":1e1{last}}}', ""]).encode()

    path = fixed("t.jsonl", {0: "2", 3: "7"}, {2}, content(1, ['{"x":3,"label":1}'], ""))
    assert path.read_bytes() == content(2, [], ', "label": 7')


@given(
    dropped=st.sets(st.integers(0, 4)),
    labels=st.dictionaries(st.integers(0, 4), st.sampled_from(["a", "é", '"new"', "7"])),
    indent=st.sampled_from([None, 2]),
)
def test_edited_records_are_what_the_json_module_writes(dropped, labels, indent):
    records = [{"label": x, "more": {"label": [row]}} for row, x in enumerate("aéaéa")]
    path = fixed("t.json", labels, dropped, json.dumps(records, indent=indent))
    for row, label in labels.items():
        records[row]["label"] = label
    kept = [record for row, record in enumerate(records) if row not in dropped]
    assert json.loads(path.read_bytes()) == kept
    assert not kept or path.read_bytes() == json.dumps(kept, indent=indent).encode()


def test_doccano_labels_stay_lists():
    def content(*labels):
        return "".join(json.dumps({"text": "t", "label": x, "Comments": []}) + "\n" for x in labels)

    path = fixed("t.jsonl", {1: "a", 2: "new"}, {0}, content(["a"], [], ["b"], ["a", "b"]))
    assert path.read_bytes().decode() == content(["a"], ["new"], ["a", "b"])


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
def test_parquet_keeps_its_schema(kind, values, new):
    cat, dog, eel = values
    columns = {
        "label": pa.array([cat, dog, cat, None], kind),
        "price": pa.array(map(decimal.Decimal, "1234"), pa.decimal128(5, 2)),
        "notes": pa.array("abcd", VIEW),
        "image": pa.array({"bytes": x.encode(), "path": None} for x in "abcd"),
    }
    written = pa.table(columns, metadata={"made by": "hand"})
    parquet.write_table(written, "t.parquet", compression="zstd", row_group_size=3)
    path = fixed("t.parquet", {1: labels_of(Path("t.parquet"))[0], 3: new}, {2})
    before, after = parquet.read_table("t.parquet"), parquet.read_table(path)
    assert after.schema.equals(before.schema, check_metadata=True)
    assert after["label"].to_pylist() == [cat, cat, eel]
    others = before.drop(["label"]).to_pylist()
    assert after.drop(["label"]).to_pylist() == [others[0], others[1], others[3]]
    assert parquet.read_metadata(path).row_group(0).column(0).compression == "ZSTD"


@pytest.mark.parametrize(("values", "new"), [([1, 2], "eel"), ([1, 2], "007"), ([1.1, 2], "1.10")])
def test_a_class_that_parquet_cannot_hold_is_refused(values, new):
    parquet.write_table(pa.table({"label": values}), "t.parquet")
    with pytest.raises(InputError, match=f"cannot hold the new class '{new}'"):
        fixed("t.parquet", {0: new})


@pytest.mark.parametrize(("unit", "ticks"), [("us", 253402214400 * 10**6), ("ns", 10**18 + 1)])
def test_the_times_of_spark_stay(unit, ticks):
    times = pa.array([0, ticks, None], pa.timestamp(unit))
    parquet.write_table(
        pa.table({"until": times, "label": list("aba")}),
        "t.parquet",
        use_deprecated_int96_timestamps=True,
        store_schema=False,
    )
    path = fixed("t.parquet", {1: "a"}, {0})
    assert parquet.read_metadata(path).schema.column(0).physical_type == "INT96"
    after = parquet.read_table(path, coerce_int96_timestamp_unit=unit)
    assert after["until"].combine_chunks() == times[1:]


@pytest.mark.parametrize("index", [pd.RangeIndex(1, 5, name="id"), pd.RangeIndex(5, 9), [*"pqrs"]])
def test_the_index_of_pandas_survives_a_drop(index):
    frame = FRAME.set_axis(index)
    frame.to_parquet("t.parquet")
    after = pd.read_parquet(fixed("t.parquet", {}, {1}))
    pd.testing.assert_frame_equal(after, frame.iloc[[0, 2, 3]], check_index_type=False)


def test_the_categories_of_a_dropped_row_go_with_it():
    names = pd.Categorical(["b", "SECRET", None, "a"], ["unused", "SECRET", "b", "a"], ordered=True)
    FRAME.assign(name=names).to_parquet("t.parquet", compression=None)
    path = fixed("t.parquet", {}, {1})
    assert b"SECRET" in Path("t.parquet").read_bytes() and b"SECRET" not in path.read_bytes()
    expected = names[[0, 2, 3]].remove_categories("SECRET")
    pd.testing.assert_extension_array_equal(pd.read_parquet(path).name.array, expected)
