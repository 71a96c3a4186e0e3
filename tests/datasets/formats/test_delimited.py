"""Reading delimited text, and editing it in place."""

import codecs
import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.table_formats import TIDY_ROWS, read_labels, rewrite_file, text_rows, write_and_read
from support.tables import write_table

from sgr_cli import load_dataset
from sgr_cli.common.csv_text import csv_text
from sgr_cli.common.errors import InputError
from sgr_cli.datasets.formats import delimited, read_table


def test_repeated_tabs_that_align_numbers_are_one_delimiter():
    assert (
        text_rows(write_and_read("1.5\t20\tcafé\n2.5\t\t30\tdog\n3.5\t40\tcafé\n", header=False))
        == TIDY_ROWS
    )


@settings(max_examples=100)
@given(body=st.text('a ,"\n\r', max_size=25))
def test_parsing_agrees_with_the_csv_module(body):
    text = f"x,y,label\n1,2,a\n{body}"
    try:
        table = write_and_read(text)
    except InputError as error:
        assert "quote" in str(error).lower()
        return
    rows = csv.reader(io.StringIO(text, newline=""), skipinitialspace=True)
    padded = [[cell.strip() for cell in [*row, "", "", ""][:3]] for row in rows]
    assert table.rows.tolist() == [i for i, row in enumerate(padded) if i and any(row)]
    assert text_rows(table) == [padded[i] for i in table.rows]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_editing_keeps_every_other_byte(encoding, end):
    def content(first, dropped, last):
        rows = ["Pets; by mass", "", "code;mass;note;Label", f'007;1,50;"a;""b""{end}c"; {first} ']
        rows += ['008;2,00;Zoë;"dog"', ";;;", *dropped, f"008;4,0;x{last}", "010;5;x;dog"]
        mark = codecs.BOM_UTF16_BE if encoding == "utf-16-be" else b""
        return mark + end.join(rows).encode(encoding)

    before = content('"cat"', [f'009;3,10;"x{end}y";cat'], "")
    after = rewrite_file("t.csv", {0: "dog", 3: "cat"}, {2}, before)
    assert after.read_bytes() == content('"dog"', [], ";cat")


cell_texts = st.text('a1 ,;"\n').map(lambda text: f"b{text}.")


@given(
    rows=st.lists(st.lists(cell_texts, min_size=3, max_size=3), min_size=2, max_size=5),
    column=st.integers(0, 2),
    label=cell_texts,
    quoting=st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
)
def test_editing_agrees_with_the_csv_module(rows, column, label, quoting):
    def content():
        text = io.StringIO()
        csv.writer(text, quoting=quoting).writerows([header, *rows])
        return text.getvalue().encode()

    header = ["label" if position == column else f"x{position}" for position in range(3)]
    for row in rows:
        row[column] = "old"
    after = rewrite_file("t.csv", {1: label}, {0}, content())
    rows[1][column] = label
    del rows[0]
    assert after.read_bytes() == content()


@settings(max_examples=80)
@given(body=st.text('a ,"\n\t', max_size=20), delimiter=st.sampled_from(",\t "))
def test_any_readable_text_is_edited_correctly_or_refused(body, delimiter):
    def cells(path):
        table = read_table(path)
        return [table.strings(position) for position in range(len(table.header))]

    path = Path("t.csv")
    path.write_bytes(("x,label,y\n" + "1,a,2\n" * 30 + body).replace(",", delimiter).encode())
    try:
        before = cells(path)
        changes = dict.fromkeys(range(1, len(before[1])), "new one")
        after = rewrite_file("t.csv", changes, {0})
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
def test_a_new_label_is_written_like_the_others_of_its_class(before, label, after):
    path = rewrite_file("t.csv", {0: label}, content=f"x,label\n{before}")
    assert path.read_bytes().decode().startswith(f"x,label\n{after}")
    assert read_labels(path)[0] == label


def test_labels_escaped_against_formulas_read_back_unchanged():
    classes = ["-ve", "1.10", "=1+1", "+1", "@a(1)", "a\rb"]
    Path("t.csv").write_bytes(csv_text(pd.DataFrame({"x": 1, "label": classes})).encode())
    assert read_labels(Path("t.csv")) == classes
    assert pd.read_csv("t.csv").label.tolist()[:3] == ["-ve", "1.10", "'=1+1"]


def test_editing_keeps_cells_aligned_by_spaces():
    path = rewrite_file("t.txt", {0: "big dog"}, {1}, "  x  label\n  1  cat \n 22  dog\n333  cat\n")
    assert path.read_bytes() == b'  x  label\n  1  "big dog" \n333  cat\n'


@pytest.mark.parametrize("n_blank", [97, 98, 99, 100, 300])
def test_nothing_is_lost_between_the_blocks_that_are_parsed(tmp_path, monkeypatch, n_blank):
    monkeypatch.setattr(delimited, "_BLOCK_CELLS", 1)
    start = "x,y,label\n" + "1,2,a\n" * 100 + "\n" * n_blank
    dataset = load_dataset(write_table(tmp_path, start + "3\n4,5,b,,,,\n"))
    np.testing.assert_array_equal(dataset.data[99:], [[1, 2], [3, np.nan], [4, 5]])
    with pytest.raises(InputError, match=f"Line {102 + n_blank} .* 6 cells"):
        load_dataset(write_table(tmp_path, start + "4,5,b,6,7,8\n"))
