"""Finding the header among titles, units and totals."""

import csv

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.table_formats import TIDY_CSV, TIDY_ROWS, text_rows, write_and_read
from support.tables import write_table

from sgr_cli import load_dataset
from sgr_cli.common import limits
from sgr_cli.common.errors import InputError
from sgr_cli.datasets import read_dataset, read_samples
from sgr_cli.datasets.options import DataSection

UNTIDY_VARIANTS = {
    "spaces": TIDY_CSV.replace(",", " "),
    "lined up": "".join(f"  {line.replace(',', '   ')} \n" for line in TIDY_CSV.splitlines()),
    "NumPy's header": "# " + TIDY_CSV.replace(",", " "),
    "NumPy's header over commas": "# " + TIDY_CSV,
    "title over spaces": "Some pets\n" + TIDY_CSV.replace(",", " "),
    "quotes after spaces": TIDY_CSV.replace(",dog", ', "dog"'),
    "units": TIDY_CSV.replace("label\n", "label\ncm,kg,\n"),
    "total under the label": TIDY_CSV + "7.5,90,Total\n",
    "repeated header": TIDY_CSV.replace("dog\n", "dog\nx,y,label\n"),
}


@pytest.mark.parametrize("content", UNTIDY_VARIANTS.values(), ids=UNTIDY_VARIANTS)
def test_untidy_variants_give_the_same_table(content):
    table = write_and_read(content)
    assert (table.header, text_rows(table)) == (["x", "y", "label"], TIDY_ROWS)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("label\nbig cat\nsmall dog\n", ["label"]),
        ("text\nroom 1\nroom 2\n", ["text"]),
        ("sample,label\n1,a\n2,b\ntotal,\n", ["sample", "label"]),
        ("x,label\n1,Total\n2,b\n3,Total\n", ["label"]),
    ],
)
def test_rows_that_resemble_totals_or_spaced_cells_are_kept_whole(content, expected):
    assert (
        text_rows(write_and_read(content, expected=expected))
        == list(csv.reader(content.splitlines()))[1:]
    )


@pytest.mark.parametrize("delimiter", [",", ";", " ", "\t"])
def test_a_table_without_a_header_needs_no_header_and_gets_numbered_columns(delimiter):
    content = TIDY_CSV.split("\n", 1)[1].replace(",", delimiter)
    table = write_and_read(content, header=False)
    assert (table.header, table.label, text_rows(table)) == (["1", "2", "3"], "3", TIDY_ROWS)
    for label in ("label", "café"):  # naming the first row's label would lose that row
        with pytest.raises(InputError, match=r"has no header.*--no-header"):
            write_and_read(content, expected=[label])


def test_a_text_sample_in_place_of_the_header_suggests_no_header():
    with pytest.raises(InputError, match="--no-header"):
        write_and_read("ham,See you\nspam,Win now\nham,Fine\n")
    with pytest.raises(InputError, match="--no-header"):
        write_and_read("ham,See you at the gate\nspam,Win now\nham,Fine\n", expected=["ham"])


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("text,spam\nHi,ham\nWin,spam\n", ["spam"]),
        ("2019,2020,Which fruit do you like?,Pear,kind\n2019,5,a,Pear,x\n", ["kind"]),
        ("1,2,3\n1,0,0\n", ["1", "2", "3"]),
    ],
)
def test_a_header_that_resembles_a_sample_is_accepted(content, expected):
    assert write_and_read(content, expected=expected).header == content.split("\n")[0].split(",")


def test_without_a_header_a_row_with_blanks_is_not_taken_for_a_title():
    assert text_rows(write_and_read("2,3\n1,5,7,a\n2,6,8,b\n", header=False))[0] == [
        "1",
        "5",
        "7",
        "a",
    ]
    assert text_rows(write_and_read("Pets\n0.5,\n1.5,a\n2.5,b\n", header=False))[0] == ["0.5", ""]


BIRD_VALUES = [[1.5, 20], [-0.25, 1200], [3, 0.001]]
BIRDS = "id,width,mass,label\na1,1.5,20,Zoë\na2,-0.25,1200,007\na3,3,0.001,NA\n"
GERMAN_BIRDS = BIRDS.replace(",", ";").replace(".", ",")
BIRD_LINES = BIRDS.splitlines()
BIRD_VARIANTS = {
    "clean": BIRDS,
    "tabs": BIRDS.replace(",", "\t"),
    "bars": BIRDS.replace(",", "|"),
    "semicolons": BIRDS.replace(",", ";"),
    "decimal commas": GERMAN_BIRDS,
    "tabs and decimal commas": GERMAN_BIRDS.replace(";", "\t"),
    "quoted decimal commas": "\n".join(f'"{x}"' for x in GERMAN_BIRDS.replace(";", '","').split()),
    "BOM": "\ufeff" + BIRDS,
    "UTF-16": BIRDS.replace(",", "\t").encode("utf-16"),
    "Windows encoding": BIRDS.encode("cp1252"),
    "spaces alone": BIRDS.replace(",", " "),
    "CRLF": BIRDS.replace("\n", "\r\n"),
    "CR": BIRDS.replace("\n", "\r"),
    "no last newline": BIRDS.strip(),
    "title": "Birds, by mass\n\n" + BIRDS,
    "title with commas over semicolons": "Birds, by mass, in grams\n" + GERMAN_BIRDS,
    "padded title": "Birds,,,\n,,,\n" + BIRDS,
    "title that says label": "Label,wild birds\n" + BIRDS,
    "Excel's sep line": "sep=;\n" + GERMAN_BIRDS,
    "empty rows": BIRDS.replace("\n", "\n\n,,,\n"),
    "empty columns": "\n".join(f",{line},," for line in BIRD_LINES),
    "row numbers": "\n".join(f"{n or ''},{line}" for n, line in enumerate(BIRD_LINES)),
    "capitals": BIRDS.replace("label", "Label").replace("id,width", "ID,Width"),
    "spaces": BIRDS.replace(",", " , "),
    "decomposed accent": BIRDS.replace("ë", "e\u0308"),
    "thousands commas": BIRDS.replace("1200", '"1,200.00"'),
    "thousands points": GERMAN_BIRDS.replace("1200", "1.200,00"),
    "thousands spaces": GERMAN_BIRDS.replace("1200", "1\xa0200"),
    "remarks": BIRDS.replace("label", "label,remarks").replace("007", '007,"seen 2x,\nat dusk"'),
    "one unit throughout": "id,width,mass,label\na1,$1.5,20 g,Zoë\na2,-$0.25,1200 g,007\n"
    "a3,$3,0.001 g,NA",
    "full-width digits": BIRDS.replace("1200", "１２００．０"),
    "dashes under the header": BIRDS.replace("label\n", "label\n,-,-,\n"),
    "totals": BIRDS + "Total,4.25,1220.001,",
    "other spellings": BIRDS.replace("1200", "1.2E+03").replace("-0.25", "−.25"),
}


@pytest.mark.parametrize("content", BIRD_VARIANTS.values(), ids=BIRD_VARIANTS)
def test_a_table_as_people_save_it_reads_as_the_clean_one(tmp_path, content):
    dataset = load_dataset(write_table(tmp_path, content))
    assert dataset.data.tolist() == BIRD_VALUES
    assert dataset.target.tolist() == ["Zoë", "007", "NA"]
    assert dataset.names == ["a1", "a2", "a3"]
    assert [name.lower() for name in dataset.samples][:2] == ["width", "mass"]


REFUSED = {
    "two stray quotes": ('x,label\n1,"a\n2,b\n3,a"\n4,a\n5,b', "Line 2.*quote"),
    "late extra cells": (BIRDS + "a,1,2,b\n" * 40 + "a,1,2,b,,,,c", "Line 45.*8 cells"),
    "extra cell": (BIRDS.replace("1200", "1,200"), "Line 3.*5 cells under 4 headers"),
    "thousands, no decimals": ('mass,label\n"1,200",a\n30,b\n', "'1,200'.*thousands"),
    "thousands by point": ("mass;label\n1.200;a\n30;b\n", r"'1\.200'.*thousands"),
    "open quote": (BIRDS.replace("Zoë", '"Zoë'), "Line 2.*quote"),
    "other label": (BIRDS.replace("label", "kind"), "id, width, mass, kind.*--label"),
    "no header": ("\n".join(BIRD_LINES[1:]), "no column 'label'"),
    "no features": ("id,label\n1,a\n", "no feature columns"),
    "no rows": (BIRD_LINES[0], "no rows"),
    "nothing": ("\n", "is empty"),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_a_faulty_or_ambiguous_table_is_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        load_dataset(write_table(tmp_path, content))


def test_the_label_column_is_found_in_any_letter_case(tmp_path):
    path = write_table(tmp_path, BIRDS.replace("label", "Kind").replace(",", "\t"), "table.TSV")
    assert load_dataset(path, label="kind").target.tolist() == ["Zoë", "007", "NA"]


def read_source(path, labelled):
    return (read_dataset if labelled else read_samples)(DataSection(source=str(path)))


def test_a_query_is_never_taken_for_a_header(tmp_path):
    with pytest.raises(InputError, match="--no-header"):
        read_source(write_table(tmp_path, "1.5,2e3\n3,4\n"), labelled=False)
    assert read_source(write_table(tmp_path, ",0,1\n0,3,4\n"), labelled=False).data.tolist() == [
        [3, 4]
    ]


@pytest.mark.parametrize(
    "content",
    [
        BIRDS,
        BIRDS.replace("007", ""),
        "Birds\n" + "\n".join(x.rsplit(",", 1)[0] for x in BIRD_LINES),
    ],
)
def test_queries_need_no_labels(tmp_path, content):
    queries = read_source(write_table(tmp_path, content), labelled=False)
    assert (queries.data.tolist(), queries.names) == (BIRD_VALUES, ["a1", "a2", "a3"])


@pytest.mark.parametrize(
    ("limit", "what"),
    [("TABLE_BYTES", "bytes"), ("SAMPLES", "samples"), ("FEATURES", "columns")],
)
def test_limits_refuse_before_the_rest_is_read(tmp_path, monkeypatch, limit, what):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(InputError, match=f"Too many {what}"):
        load_dataset(write_table(tmp_path, BIRDS + "a faulty last row"))


@settings(max_examples=150)
@given(
    whole=st.sampled_from([BIRDS, GERMAN_BIRDS, ""]).map(str.encode),
    start=st.integers(0, len(BIRDS)),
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
        dataset = read_source(path, labelled=labelled)
    except InputError as error:
        assert "table.csv" in str(error)
    else:
        assert len(dataset.data) == len(dataset.names) == len(dataset.samples)
        assert len(dataset.target) == dataset.origin.holds_labels * len(dataset.data)
        assert not np.isinf(dataset.data).any()
