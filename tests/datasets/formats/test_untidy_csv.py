"""Delimited text as people and spreadsheets save it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.tables import write_table

from sgr_cli import load_dataset
from sgr_cli.common import limits
from sgr_cli.common.errors import InputError
from sgr_cli.datasets import read_dataset, read_samples
from sgr_cli.datasets.formats import delimited
from sgr_cli.datasets.options import DataSection

CLEAN = "id,width,mass,label\na1,1.5,20,Zoë\na2,-0.25,1200,007\na3,3,0.001,NA\n"
VALUES = [[1.5, 20], [-0.25, 1200], [3, 0.001]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
LINES = CLEAN.splitlines()
SAME_AS_CLEAN = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "tabs and decimal commas": GERMAN.replace(";", "\t"),
    "quoted decimal commas": "\n".join(f'"{x}"' for x in GERMAN.replace(";", '","').split()),
    "BOM": "\ufeff" + CLEAN,
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows encoding": CLEAN.encode("cp1252"),
    "spaces alone": CLEAN.replace(",", " "),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "title": "Birds, by mass\n\n" + CLEAN,
    "title with commas over semicolons": "Birds, by mass, in grams\n" + GERMAN,
    "padded title": "Birds,,,\n,,,\n" + CLEAN,
    "title that says label": "Label,wild birds\n" + CLEAN,
    "Excel's sep line": "sep=;\n" + GERMAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "empty columns": "\n".join(f",{line},," for line in LINES),
    "row numbers": "\n".join(f"{n or ''},{line}" for n, line in enumerate(LINES)),
    "capitals": CLEAN.replace("label", "Label").replace("id,width", "ID,Width"),
    "spaces": CLEAN.replace(",", " , "),
    "decomposed accent": CLEAN.replace("ë", "e\u0308"),
    "thousands commas": CLEAN.replace("1200", '"1,200.00"'),
    "thousands points": GERMAN.replace("1200", "1.200,00"),
    "thousands spaces": GERMAN.replace("1200", "1\xa0200"),
    "remarks": CLEAN.replace("label", "label,remarks").replace("007", '007,"seen 2x,\nat dusk"'),
    "one unit throughout": "id,width,mass,label\na1,$1.5,20 g,Zoë\na2,-$0.25,1200 g,007\n"
    "a3,$3,0.001 g,NA",
    "full-width digits": CLEAN.replace("1200", "１２００．０"),
    "dashes under the header": CLEAN.replace("label\n", "label\n,-,-,\n"),
    "totals": CLEAN + "Total,4.25,1220.001,",
    "other spellings": CLEAN.replace("1200", "1.2E+03").replace("-0.25", "−.25"),
}
REFUSED = {
    "two stray quotes": ('x,label\n1,"a\n2,b\n3,a"\n4,a\n5,b', "Line 2.*quote"),
    "late extra cells": (CLEAN + "a,1,2,b\n" * 40 + "a,1,2,b,,,,c", "Line 45.*8 cells"),
    "extra cell": (CLEAN.replace("1200", "1,200"), "Line 3.*5 cells under 4 headers"),
    "thousands, no decimals": ('mass,label\n"1,200",a\n30,b\n', "'1,200'.*thousands"),
    "thousands by point": ("mass;label\n1.200;a\n30;b\n", r"'1\.200'.*thousands"),
    "open quote": (CLEAN.replace("Zoë", '"Zoë'), "Line 2.*quote"),
    "other label": (CLEAN.replace("label", "kind"), "id, width, mass, kind.*--label"),
    "no header": ("\n".join(LINES[1:]), "no column 'label'"),
    "no features": ("id,label\n1,a\n", "no feature columns"),
    "no rows": (LINES[0], "no rows"),
    "nothing": ("\n", "is empty"),
}


def read(path, labelled):
    return (read_dataset if labelled else read_samples)(DataSection(source=str(path)))


@pytest.mark.parametrize("content", SAME_AS_CLEAN.values(), ids=SAME_AS_CLEAN)
def test_a_table_as_people_save_it_reads_as_the_clean_one(tmp_path, content):
    dataset = load_dataset(write_table(tmp_path, content))
    assert dataset.data.tolist() == VALUES
    assert dataset.target.tolist() == ["Zoë", "007", "NA"]
    assert dataset.names == ["a1", "a2", "a3"]
    assert [name.lower() for name in dataset.samples][:2] == ["width", "mass"]


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_a_faulty_or_ambiguous_table_is_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        load_dataset(write_table(tmp_path, content))


@pytest.mark.parametrize("n_blank", [97, 98, 99, 100, 300])
def test_nothing_is_lost_between_the_blocks_that_are_parsed(tmp_path, monkeypatch, n_blank):
    monkeypatch.setattr(delimited, "_BLOCK_CELLS", 1)
    start = "x,y,label\n" + "1,2,a\n" * 100 + "\n" * n_blank
    dataset = load_dataset(write_table(tmp_path, start + "3\n4,5,b,,,,\n"))
    np.testing.assert_array_equal(dataset.data[99:], [[1, 2], [3, np.nan], [4, 5]])
    with pytest.raises(InputError, match=f"Line {102 + n_blank} .* 6 cells"):
        load_dataset(write_table(tmp_path, start + "4,5,b,6,7,8\n"))


def test_the_label_column_is_found_in_any_letter_case(tmp_path):
    path = write_table(tmp_path, CLEAN.replace("label", "Kind").replace(",", "\t"), "table.TSV")
    assert load_dataset(path, label="kind").target.tolist() == ["Zoë", "007", "NA"]


def test_a_query_is_never_taken_for_a_header(tmp_path):
    with pytest.raises(InputError, match="--no-header"):
        read(write_table(tmp_path, "1.5,2e3\n3,4\n"), labelled=False)
    assert read(write_table(tmp_path, ",0,1\n0,3,4\n"), labelled=False).data.tolist() == [[3, 4]]


@pytest.mark.parametrize(
    "content",
    [CLEAN, CLEAN.replace("007", ""), "Birds\n" + "\n".join(x.rsplit(",", 1)[0] for x in LINES)],
)
def test_queries_need_no_labels(tmp_path, content):
    queries = read(write_table(tmp_path, content), labelled=False)
    assert (queries.data.tolist(), queries.names) == (VALUES, ["a1", "a2", "a3"])


@pytest.mark.parametrize(
    ("limit", "what"),
    [("TABLE_BYTES", "bytes"), ("SAMPLES", "samples"), ("FEATURES", "columns")],
)
def test_limits_refuse_before_the_rest_is_read(tmp_path, monkeypatch, limit, what):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(InputError, match=f"Too many {what}"):
        load_dataset(write_table(tmp_path, CLEAN + "a faulty last row"))


@settings(max_examples=150)
@given(
    whole=st.sampled_from([CLEAN, GERMAN, ""]).map(str.encode),
    start=st.integers(0, len(CLEAN)),
    removed=st.integers(0, 30),
    added=st.binary() | st.text(",;\t|\"'\\\n\r\0 .1-e²").map(str.encode),
    labelled=st.booleans(),
)
def test_any_bytes_give_a_result_or_a_message(
    tmp_path_factory, whole, start, removed, added, labelled
):
    path = write_table(
        tmp_path_factory.getbasetemp(), whole[:start] + added + whole[start + removed :]
    )
    try:
        dataset = read(path, labelled=labelled)
    except InputError as error:
        assert "table.csv" in str(error)
    else:
        assert len(dataset.data) == len(dataset.names) == len(dataset.samples)
        assert len(dataset.target) == dataset.origin.holds_labels * len(dataset.data)
        assert not np.isinf(dataset.data).any()
