"""Reading JSON records, and editing them in place."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.table_formats import TIDY_ROWS, rewrite_file, text_rows, write_and_read

from sgr_cli.common.errors import InputError

RECORDS = [{"x": 1.5, "y": 20, "label": "café"}, {"y": 30, "x": 2.5, "label": "dog"}]


@pytest.mark.parametrize(
    ("content", "place"),
    [
        (json.dumps(RECORDS), "record 2"),
        (json.dumps(RECORDS, indent=2), "record 2"),
        ("\n\n".join(map(json.dumps, RECORDS)), "line 3"),
    ],
)
def test_arrays_and_json_lines_are_read_and_locate_their_rows(content, place):
    table = write_and_read(content, "t.json")
    assert (text_rows(table), table.describe_row(1)) == (TIDY_ROWS[:2], place)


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
def test_json_that_is_not_records_is_refused_with_the_cause(content, message):
    with pytest.raises(InputError, match=message):
        write_and_read(content, "t.json")


def test_long_ids_lists_and_objects_are_read():
    records = [
        {"id": 2**70, "label": ["007"], "v": [1, 2.5], "meta": {"a": 1}, "spans": [[0, 4, "x"]]},
        {"id": 1, "label": [], "v": None, "meta": {}, "spans": []},
        {"id": 2, "label": ["a", "b"], "v": [3, 4]},
    ]
    table = write_and_read("\n".join(map(json.dumps, records)), "t.jsonl")
    assert table.strings(0) == [str(2**70), "1", "2"]
    assert table.strings(1) == ["007", "", "a;b"]
    assert table.columns[2].to_pylist() == [[1, 2.5], None, [3, 4]]
    assert table.is_nested(3) and table.is_nested(4)


def test_several_choices_in_label_studios_json_min_are_joined():
    short = [{"label": "a"}, {"label": {"choices": ["a", "b"]}}]
    assert write_and_read(json.dumps(short), "t.json").strings(0) == ["a", "a;b"]


def test_editing_json_lines_keeps_formatting_and_types():
    def content(first, dropped, last):
        rows = [f'{{"t":"\\"label\\": \\u00e9", "label" : {first},"x":1.50}}', '{"x":2,"label":2}']
        return "\r\n".join([*rows, "", *dropped, f'{{"x":1e1{last}}}', ""]).encode()

    path = rewrite_file("t.jsonl", {0: "2", 3: "7"}, {2}, content(1, ['{"x":3,"label":1}'], ""))
    assert path.read_bytes() == content(2, [], ', "label": 7')


@given(
    dropped=st.sets(st.integers(0, 4)),
    labels=st.dictionaries(st.integers(0, 4), st.sampled_from(["a", "é", '"new"', "7"])),
    indent=st.sampled_from([None, 2]),
)
def test_editing_agrees_with_the_json_module(dropped, labels, indent):
    records = [{"label": x, "more": {"label": [row]}} for row, x in enumerate("aéaéa")]
    path = rewrite_file("t.json", labels, dropped, json.dumps(records, indent=indent))
    for row, label in labels.items():
        records[row]["label"] = label
    kept = [record for row, record in enumerate(records) if row not in dropped]
    assert json.loads(path.read_bytes()) == kept
    assert not kept or path.read_bytes() == json.dumps(kept, indent=indent).encode()


def test_doccano_labels_stay_lists():
    def content(*labels):
        return "".join(json.dumps({"text": "t", "label": x, "Comments": []}) + "\n" for x in labels)

    path = rewrite_file("t.jsonl", {1: "a", 2: "new"}, {0}, content(["a"], [], ["b"], ["a", "b"]))
    assert path.read_bytes().decode() == content(["a"], ["new"], ["a", "b"])
