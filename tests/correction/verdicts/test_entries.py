"""Parsing files of verdicts as people type them and as spreadsheets save them."""

import pytest
from support.verdicts import PETS, make_dataset

from sgr_cli.audit.feedback import Verdict
from sgr_cli.common.errors import InputError
from sgr_cli.correction.verdicts import read_verdicts
from sgr_cli.correction.verdicts.writing import VerdictFile


@pytest.fixture
def read(tmp_path):
    def read(content, data=PETS):
        path = tmp_path / "v.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_verdicts([path], data)

    return read


@pytest.mark.parametrize(
    "content",
    [
        "sample,label,drop\n007,dog,\nb.png,,True\n'=1+1,cat,False\n",
        "\ufeffSample;Label;Drop\r\n7;Dog;FALSE\r\nb.png;;TRUE\r\n=1+1;cat;\r\n;;\r\n",
        "sample\tlabel\tdrop\n7.0\tdog\nb.png\t\tyes\n=1+1\tcat\n".encode("utf-16"),
        "My review\n\nnote, sample, label , drop\n, 007, dog \n, b.png, , x\n, =1+1, cat\n,Total\n",
        "sample,label,drop\n007,dog,\n007,dog,\nb.png,,1\nc,#N/A,\n=1+1,,\n=1+1,cat,\n",
        "sample,given,suggested,label,drop\n7,cat,dog,dog,\nb.png,dog,dog,,y\n'=1+1,cat,cat,cat,\n"
        "c,dog,dog,,\ne,,cat,,\n",
    ],
)
def test_delimiters_encodings_and_spreadsheet_edits_give_the_same_verdicts(read, content):
    assert read(content) == [
        Verdict(0, "cat", "dog"),
        Verdict(1, "dog", drop=True),
        Verdict(2, "cat", "cat"),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("sample,label\nzebra,cat\n", r"No verdict .* \(zebra\).* no sample has its name"),
        ("sample,label\nc,dog\n,cat\n", "Line 3 .* no sample"),
        ("sample,label\nc,dog\nd,dog\nc,cat\n", "Line 2 .* line 4 .* 'c': 'dog' and 'cat'"),
        ("sample,label,drop\nc,dog\nc,,True\n", "Line 2 .* line 3 .* 'dog' and drop"),
        ("sample,label,drop\nc,dog,maybe\n", "Line 2 .* 'maybe' under `drop`"),
        ("sample,given,label\nc,dog,cat\nd,dog,\n", "the data has changed"),
        ("sample,label\nc,setosa\nd,virginica\n", "Line 2 .* no label in the file is a class"),
        ("sample,label\nc,dog,big\n", "Line 2 .* 3 cells"),
        ('sample,label\nc,"dog\nd,cat\n', "Line 2 .* quote"),
        ("sample,label,label\nc,dog,cat\n", "two columns named 'label'"),
        ("sample,given,suggested\nc,dog,cat\n", "needs the columns `sample` and `label`"),
        ("sample,label,fingerprint\nc,dog,12\n", "Line 2 .* damaged fingerprint"),
    ],
)
def test_an_invalid_file_is_refused_with_the_line_at_fault(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_an_unknown_sample_name_is_skipped_and_other_verdicts_apply(read, caplog):
    assert read("sample,label\nc,cat\nzebra,cat\n") == [Verdict(3, "dog", "cat")]
    assert "skipped: 1 (zebra). For each, no sample has its name." in caplog.text


def test_a_number_that_two_names_share_is_never_guessed(read):
    data = make_dataset({"7": "1.1", "007": "1.10", "8": "2"})
    with pytest.raises(InputError, match=r"Line 2 .* '7' or '007'"):
        read("sample,label\n7,2\n", data)
    with pytest.raises(InputError, match=r"Line 2 .* '1\.1' or '1\.10'"):
        read("sample,label\n8,1.1\n", data)
    assert [verdict.row for verdict in read("sample,label\n7,2\n007,2\n", data)] == [0, 1]
    assert read("sample,label\n'7,'1.10\n", data) == [Verdict(0, "1.1", "1.10")]


def test_a_new_class_that_looks_like_a_known_number_stays_itself(read, tmp_path):
    data = make_dataset({"a": "1.1", "b": "2", "c": "2"})
    result = read("sample,label\na,1.10\nb,2.0\nc,'2.0\n", data)
    assert [verdict.label for verdict in result] == ["1.10", "2", "2.0"]
    file = VerdictFile(tmp_path / "new.csv", data)
    file.record(Verdict(0, "1.1", file.parse_label("1.10")))
    fixed = make_dataset({"a": "1.10", "b": "1.1", "c": "2"})
    assert read_verdicts([file.path], fixed) == [Verdict(0, "1.1", "1.10")]


def test_a_new_class_gets_one_spelling_and_a_warning(read, caplog):
    assert [verdict.label for verdict in read("sample,label\nc,fox\nd,Fox\n")] == ["fox", "fox"]
    assert "spelling: 'fox'." in caplog.text


def test_verdicts_still_fit_the_data_that_they_have_fixed(read):
    fixed = make_dataset({"a": "dog", "b": "cat"}, dropped={2: "c"})
    result = read("sample,given,label,drop\na,cat,dog\nc,cat,,True\n", fixed)
    assert result == [Verdict(0, "cat", "dog")]
