import csv
import re
from contextlib import nullcontext

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.paths import STORED_FORMATS

from sgr_cli.audit.feedback import Verdict
from sgr_cli.common.errors import InputError
from sgr_cli.correction.verdicts import read_verdicts
from sgr_cli.correction.verdicts.protection import check_no_verdicts, lock_verdict_file
from sgr_cli.correction.verdicts.writing import VerdictFile
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.origin import Origin


def dataset(labels, dropped=None):
    target, origin = np.array(list(labels.values())), Origin(dropped=dropped or {})
    return Dataset(np.eye(len(labels)), target, list(labels), origin=origin)


PETS = dataset(
    {"007": "cat", "b.png": "dog", "=1+1": "cat", "c": "dog", "d": "cat", "12": "dog", "e": ""}
)


@pytest.fixture
def read(tmp_path):
    def read(content, data=PETS):
        path = tmp_path / "v.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_verdicts([path], data)

    return read


def test_a_stored_file_opens_whole():
    assert read_verdicts([STORED_FORMATS / "1/verdicts.csv"], PETS) == [
        Verdict(0, "cat", "dog", picked="suspect"),
        Verdict(1, "dog", drop=True, picked="suspect"),
        Verdict(2, "cat", "@home", picked="suspect"),
        Verdict(3, "dog", "dog", picked="random"),
        Verdict(4, "cat", picked="suspect"),
        Verdict(5, "dog", picked="random"),
        Verdict(6, None, "cat", picked="unlabelled"),
    ]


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
def test_files_as_people_save_them_read_alike(read, content):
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
def test_a_fault_is_named_with_its_row(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_typed_name_that_no_sample_has_blocks_no_other(read, caplog):
    assert read("sample,label\nc,cat\nzebra,cat\n") == [Verdict(3, "dog", "cat")]
    assert "skipped: 1 (zebra). For each, no sample has its name." in caplog.text


def test_a_number_that_two_names_share_is_never_guessed(read):
    data = dataset({"7": "1.1", "007": "1.10", "8": "2"})
    with pytest.raises(InputError, match=r"Line 2 .* '7' or '007'"):
        read("sample,label\n7,2\n", data)
    with pytest.raises(InputError, match=r"Line 2 .* '1\.1' or '1\.10'"):
        read("sample,label\n8,1.1\n", data)
    assert [each.row for each in read("sample,label\n7,2\n007,2\n", data)] == [0, 1]
    assert read("sample,label\n'7,'1.10\n", data) == [Verdict(0, "1.1", "1.10")]


def test_a_new_class_that_looks_like_a_known_number_stays_itself(read, tmp_path):
    data = dataset({"a": "1.1", "b": "2", "c": "2"})
    found = read("sample,label\na,1.10\nb,2.0\nc,'2.0\n", data)
    assert [each.label for each in found] == ["1.10", "2", "2.0"]
    file = VerdictFile(tmp_path / "new.csv", data)
    file.record(Verdict(0, "1.1", file.parse_label("1.10")))
    fixed = dataset({"a": "1.10", "b": "1.1", "c": "2"})
    assert read_verdicts([file.path], fixed) == [Verdict(0, "1.1", "1.10")]


def test_a_new_class_is_pointed_out(read, caplog):
    assert [each.label for each in read("sample,label\nc,fox\nd,Fox\n")] == ["fox", "fox"]
    assert "spelling: 'fox'." in caplog.text


def test_verdicts_still_fit_the_data_that_they_have_fixed(read):
    fixed = dataset({"a": "dog", "b": "cat"}, dropped={2: "c"})
    found = read("sample,given,label,drop\na,cat,dog\nc,cat,,True\n", fixed)
    assert found == [Verdict(0, "cat", "dog")]


def test_continuing_a_file_keeps_its_rows_columns_and_form(tmp_path):
    path = tmp_path / "v.csv"
    path.write_bytes('\ufeffTitle\r\nsample;note;label\r\nc;"a;\nb";\r\n7;é;dog\r\n'.encode())
    file = VerdictFile(path, PETS)
    file.record(Verdict(3, "dog", "cat", picked="suspect"))
    file.record(Verdict(2, "cat", drop=True, picked="random"))
    assert re.sub("g[0-9a-f]{24};", "F", path.read_bytes().decode()) == (
        "\ufeffTitle\r\nsample;note;label;drop;picked;given;review_step;fingerprint;identical\r\n"
        'c;"a;\nb";cat;;suspect;dog;2;F\r\n7;é;dog;;;cat;1;;\r\n'
        "'=1+1;;;True;random;cat;3;F\r\n"
    )
    file.undo(3)
    assert [each.row for each in read_verdicts([path], PETS)] == [0, 2]
    assert '"a;\nb"' in path.read_bytes().decode()


def test_the_order_of_verdicts_survives_sorting_and_a_late_answer_to_a_draw(tmp_path):
    path = tmp_path / "v.csv"
    file = VerdictFile(path, PETS)
    file.record(Verdict(4, "cat", picked="random"))
    file.record(Verdict(3, "dog", "dog", picked="suspect"))
    file.record(Verdict(4, "cat", "dog", picked="suspect"))
    header, *rows = path.read_text().splitlines(keepends=True)
    path.write_text("".join([header, "12,cat\n", *sorted(rows)]))
    found = [(each.row, each.picked) for each in read_verdicts([path], PETS)]
    assert found == [(4, "random"), (3, "suspect"), (5, "")]


@pytest.mark.parametrize("change", [lambda text: text + "d,dog\n", lambda text: ""])
def test_a_file_that_another_program_changed_is_left_as_it_is(tmp_path, caplog, change):
    path, beside = tmp_path / "v.csv", tmp_path / "v-2.csv"
    path.write_text("sample,label,given\nc,cat,dog\ngone,cat,dog\n", "utf-8")
    path.chmod(0o600)
    file = VerdictFile(path, PETS)
    path.write_text(changed := change(path.read_text("utf-8")), "utf-8")
    file.record(Verdict(0, "cat", "cat"))
    file.record(Verdict(1, "dog", "cat"))
    assert path.read_text("utf-8") == changed and f"are now in {beside}" in caplog.text
    assert list(VerdictFile(beside, PETS).verdicts) == [3, 0, 1]
    assert "gone,cat," in beside.read_text("utf-8") and beside.stat().st_mode & 0o777 == 0o600


def test_a_file_that_was_moved_away_is_written_again(tmp_path):
    file = VerdictFile(tmp_path / "v.csv", PETS)
    file.record(Verdict(0, "cat", "cat"))
    file.path.rename(tmp_path / "w.csv")
    file.ensure_saved()
    assert (tmp_path / "v.csv").read_bytes() == (tmp_path / "w.csv").read_bytes()


def test_undo_leaves_the_file_as_it_was_before(tmp_path):
    file, contents = VerdictFile(tmp_path / "v.csv", PETS), []
    file.ensure_saved()
    for verdict in [Verdict(0, "cat", picked="suspect"), Verdict(0, "cat", "dog", picked="random")]:
        contents.append(file.path.read_bytes())
        file.record(verdict)
    for content in reversed(contents):
        file.undo(0)
        assert file.path.read_bytes() == content
    file.record(Verdict(0, "cat", "dog"))
    VerdictFile(file.path, PETS).undo(0)  # in a later review
    assert file.path.read_bytes() == contents[0]


def test_the_lock_is_seen_whatever_the_temporary_folder_and_the_files_name(tmp_path):
    path, link = tmp_path / "v.csv", tmp_path / "link.csv"
    VerdictFile(path, PETS).save()
    link.symlink_to(path)
    with lock_verdict_file(path):
        assert (tmp_path / ".v.csv.lock").exists()
        with pytest.raises(InputError, match="Another `sgr review`"), lock_verdict_file(link):
            pass
        with pytest.raises(InputError, match="Another `sgr review`"):
            check_no_verdicts(path)
    check_no_verdicts(path)


@pytest.mark.parametrize(
    ("content", "holds_verdicts"),
    [
        ("sample,given,suggested\nc,dog,cat\n", False),
        ("sample,given,label,drop\nc,dog,,False\n", False),
        ("x,label\n1,dog\n", False),
        ("\0\1", False),
        ("Mine\nSample;given;Label\nc;dog;\nd;dog;cat\n", True),
        ("sample,given,drop\nc,dog,yes\n", True),
        ('sample,given,label\nc,dog,"cat\nd,dog,\n', True),
    ],
)
def test_an_output_that_holds_verdicts_is_refused(tmp_path, content, holds_verdicts):
    (tmp_path / "out.csv").write_text(content, "utf-8")
    with pytest.raises(InputError, match="holds verdicts") if holds_verdicts else nullcontext():
        check_no_verdicts(tmp_path / "out.csv")


def test_a_verdict_that_could_not_be_written_is_not_remembered(tmp_path, monkeypatch):
    file = VerdictFile(tmp_path / "v.csv", PETS)
    with monkeypatch.context() as patch:
        patch.setattr(
            "sgr_cli.correction.verdicts.writing.write_atomically", lambda *_, **__: 1 / 0
        )
        with pytest.raises(ZeroDivisionError):
            file.record(Verdict(3, "dog", "dog"))
    file.record(Verdict(0, "cat", "cat"))
    assert [each.row for each in read_verdicts([file.path], PETS)] == [0]


NAMES = st.text("07.,;\"'=-\r\n aAé", min_size=1, max_size=4).filter(lambda x: x == x.strip())


@given(st.dictionaries(NAMES, NAMES, min_size=1, max_size=6))
def test_any_names_come_back_as_written_and_none_is_a_formula(tmp_path_factory, labels):
    path, data = tmp_path_factory.mktemp("verdicts") / "v.csv", dataset(labels)
    verdicts = [Verdict(row, x, data.target[row - 1]) for row, x in enumerate(data.target)]
    file = VerdictFile(path, data)
    for verdict in verdicts:
        file.record(verdict)
    assert read_verdicts([path], data) == verdicts
    with path.open(newline="", encoding="utf-8") as text:
        assert not any(cell.startswith("=") for cells in csv.reader(text) for cell in cells)


def test_a_class_that_starts_with_an_apostrophe_keeps_it(tmp_path):
    data = dataset({"a": "'90", "b": "other"})
    verdicts = [Verdict(0, "'90", "other"), Verdict(1, "other", "'90")]
    file = VerdictFile(tmp_path / "v.csv", data)
    for verdict in verdicts:
        file.record(verdict)
    assert read_verdicts([file.path], data) == verdicts
