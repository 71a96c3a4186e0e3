"""Users' text stays text in spreadsheets, terminals and shells."""

import csv
import io

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgr_cli.common.csv_text import csv_text
from sgr_cli.common.escaping import command_line, escape_cell, printable, unescape_cell


def test_only_what_a_spreadsheet_would_run_is_guarded():
    plain, formulas = (
        ["-ve", "+ve control", "-1.5", "--"],
        ["=A1", "-A1", "+1+1", "@SUM(1)", "-a|b"],
    )
    assert list(map(escape_cell, plain + formulas)) == plain + [f"'{x}" for x in formulas]


@given(st.lists(st.text('x=1+\r\n", '), max_size=4))
def test_any_label_is_one_cell_and_no_formula(labels):
    labels = ["x\r=1+1", *labels]
    text = csv_text(pd.DataFrame({"n": 1, "label": labels}))
    cells = [row[1] for row in csv.reader(io.StringIO(text, newline=""))][1:]
    assert list(map(unescape_cell, cells)) == labels
    assert text.startswith("n,label\n") and not any(cell.startswith("=") for cell in cells)


def test_escape_codes_are_shown_as_text():
    assert printable("Zoë\x1b]0;x\x07\r\x9b\n") == "Zoë\\x1b]0;x\\x07\\r\\x9b\n"


@pytest.mark.parametrize(
    ("platform", "expected"),
    [
        ("linux", r"sgr fix 'my data\a.csv' --out 'b\c.csv'"),
        ("win32", r'sgr fix "my data\a.csv" --out b\c.csv'),
    ],
)
def test_a_suggested_command_is_quoted_for_the_users_shell(monkeypatch, platform, expected):
    with monkeypatch.context() as patch:
        patch.setattr("sys.platform", platform)
        line = command_line("sgr", "fix", r"my data\a.csv", "--out", r"b\c.csv")
    assert line == expected
