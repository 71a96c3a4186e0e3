"""Reading the table in a workbook."""

import datetime
from pathlib import Path

import openpyxl
import pytest
from support.table_formats import text_rows

from sgr_cli.common.errors import InputError
from sgr_cli.datasets.formats import read_table


def test_formulas_without_saved_values_give_a_warning(caplog):
    book = openpyxl.Workbook()
    for row in (["x", "twice", "label"], [1, "=2*A2", "a"], [2, "=2*A3", "b"]):
        book.active.append(row)
    book.save("t.xlsx")
    read_table(Path("t.xlsx"))
    assert "formulas in column B of t.xlsx have no saved values" in caplog.text


def test_hidden_sheets_titles_and_legends_are_skipped_and_merged_labels_filled():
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
    assert text_rows(table)[:3] == [
        ["1", "2024-12-31", "cat"],
        ["", "2024-01-02 03:00:00", "cat"],
        ["3", "", "dog"],
    ]
    assert "#DIV/0!" in table.notices[0] and table.notices[1].endswith("not read: F.")
    assert text_rows(read_table(Path("t.xlsx"), sheet="Sheet")) == [["9", "old"]]


def test_a_header_with_only_a_far_off_note_below_it_is_refused():
    book = openpyxl.Workbook()
    book.active.append(["x", "y", "z"])
    book.active["H2"] = "a note"
    book.save("t.xlsx")
    with pytest.raises(InputError, match="has no rows below it"):
        read_table(Path("t.xlsx"))
