"""Detecting the encoding of a text file, and keeping it in a fix."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.table_formats import TIDY_CSV, TIDY_ROWS, rewrite_file, text_rows, write_and_read

from sgr_cli.common.errors import InputError


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_common_encodings_are_detected(encoding):
    table = write_and_read(TIDY_CSV.encode(encoding))
    assert (table.header, text_rows(table), table.encoding) == (
        ["x", "y", "label"],
        TIDY_ROWS,
        encoding,
    )
    assert ["--encoding" in notice for notice in table.notices] == [True] * (encoding == "cp1252")


@given(st.text(st.characters(categories=["L", "N", "S"]), min_size=1))
def test_utf8_is_never_detected_as_another_encoding(text):
    assert write_and_read(f"x,label\n1,a{text}\n").text(1).to_pylist() == [f"a{text}"]


def test_other_encodings_need_the_encoding_option():
    content = "x,label\n1,ねこ。\n".encode("shift_jis")
    assert write_and_read(content, encoding="shift_jis").strings(1) == ["ねこ。"]
    for encoding, message in {None: "--encoding", "ascii": "Line 2"}.items():
        with pytest.raises(InputError, match=message):
            write_and_read(content, encoding=encoding)


def test_a_class_that_the_encoding_lacks_is_refused():
    with pytest.raises(InputError, match=r"cp1252.*'猫'"):
        rewrite_file("t.csv", {0: "猫"}, content="x,label\n1,café\n".encode("cp1252"))
