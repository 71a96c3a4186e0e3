"""Adding verdicts to a file during a review, and undoing them."""

import csv
import re
from collections import Counter

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support.verdicts import PETS, make_dataset

from sgr_cli.audit.feedback import Verdict
from sgr_cli.correction.verdicts import read_verdicts
from sgr_cli.correction.verdicts.writing import VerdictFile
from sgr_cli.datasets.names import match_key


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
    assert [verdict.row for verdict in read_verdicts([path], PETS)] == [0, 2]
    assert '"a;\nb"' in path.read_bytes().decode()


def test_the_order_of_verdicts_survives_sorting_and_a_late_answer_to_a_draw(tmp_path):
    path = tmp_path / "v.csv"
    file = VerdictFile(path, PETS)
    file.record(Verdict(4, "cat", picked="random"))
    file.record(Verdict(3, "dog", "dog", picked="suspect"))
    file.record(Verdict(4, "cat", "dog", picked="suspect"))
    header, *rows = path.read_text().splitlines(keepends=True)
    path.write_text("".join([header, "12,cat\n", *sorted(rows)]))
    result = [(verdict.row, verdict.picked) for verdict in read_verdicts([path], PETS)]
    assert result == [(4, "random"), (3, "suspect"), (5, "")]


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


def test_a_verdict_that_could_not_be_written_is_not_remembered(tmp_path, monkeypatch):
    file = VerdictFile(tmp_path / "v.csv", PETS)
    with monkeypatch.context() as patch:
        patch.setattr(
            "sgr_cli.correction.verdicts.writing.write_atomically", lambda *_, **__: 1 / 0
        )
        with pytest.raises(ZeroDivisionError):
            file.record(Verdict(3, "dog", "dog"))
    file.record(Verdict(0, "cat", "cat"))
    assert [verdict.row for verdict in read_verdicts([file.path], PETS)] == [0]


NAMES = st.text("07.,;\"'=-\r\n aAé", min_size=1, max_size=4).filter(lambda x: x == x.strip())


def can_be_told_apart(names):
    """Return False for pairs such as '=a and =a, or -0 and 0, which escaping cannot keep apart."""
    counts = Counter(map(match_key, set(names)))
    return all(counts[match_key(name)] == 1 for name in names if name[0] in "'-")


@given(st.dictionaries(NAMES, NAMES, min_size=1, max_size=6))
def test_any_names_come_back_as_written_and_none_is_a_formula(tmp_path_factory, labels):
    assume(can_be_told_apart(labels) and can_be_told_apart(labels.values()))
    path, data = tmp_path_factory.mktemp("verdicts") / "v.csv", make_dataset(labels)
    verdicts = [Verdict(row, x, data.target[row - 1]) for row, x in enumerate(data.target)]
    file = VerdictFile(path, data)
    for verdict in verdicts:
        file.record(verdict)
    assert read_verdicts([path], data) == verdicts
    with path.open(newline="", encoding="utf-8") as text:
        assert not any(cell.startswith("=") for cells in csv.reader(text) for cell in cells)


def test_a_class_that_starts_with_an_apostrophe_keeps_it(tmp_path):
    data = make_dataset({"a": "'90", "b": "other"})
    verdicts = [Verdict(0, "'90", "other"), Verdict(1, "other", "'90")]
    file = VerdictFile(tmp_path / "v.csv", data)
    for verdict in verdicts:
        file.record(verdict)
    assert read_verdicts([file.path], data) == verdicts
