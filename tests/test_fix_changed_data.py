"""Each verdict reaches its own sample, whatever has happened to the source since."""

import re
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.verdicts import DROP, FORMATS, read, review

from sgr_cli import load_dataset
from sgr_cli.audit.verdict import Verdict
from sgr_cli.common.errors import InputError
from sgr_cli.correction.fixing import Correction
from sgr_cli.correction.verdict_file import VerdictFile
from sgr_cli.correction.verdicts import read_verdicts

STORED = Path(__file__).parent / "formats"
BIRDS = STORED / "1" / "birds.csv"
CLASSES = ["cat", "dog", "élan"]

pytestmark = pytest.mark.usefixtures("sgr")  # for its temporary folder


def fixed(source, out=None):
    suffix = Path(source).suffix
    dataset, out = read(source), Path(out or f"fixed{suffix}")
    out.write_bytes(Correction.of(dataset, read_verdicts([Path("v.csv")], dataset), {}).content())
    return FORMATS[suffix[1:]].read(out)


def rows_of(frame):
    return list(zip(frame.x, frame.label.fillna(""), strict=True))


def by_hand(frame, said):
    """The frame's index says which sample each row is."""
    pairs = zip(frame.index, frame.x, frame.label.fillna(""), strict=True)
    return [(x, said.get(at, label)) for at, x, label in pairs if said.get(at, label) is not DROP]


def random_verdicts(rng, n_rows, count):
    rows = rng.choice(n_rows, count, replace=False).tolist()
    return {row: [*CLASSES, DROP][rng.integers(4)] for row in rows}


def without_columns(*names):
    pd.read_csv("v.csv", dtype=str).drop(columns=list(names)).to_csv("v.csv", index=False)


@pytest.mark.parametrize("kind", FORMATS.values(), ids=FORMATS)
@pytest.mark.parametrize("ids", ["none", "kept", "renumbered"])
def test_random_changes_give_the_right_table_or_a_refusal(sgr, kind, ids):
    source, out = f"t.{kind.ending}", f"fixed.{kind.ending if kind.read else 'csv'}"
    command = ["fix", source, "--reviewed", "v.csv", "--out", out]
    command += [] if kind.header else ["--no-header"]
    for case, share_removed in enumerate([0, 0.15, 0.3, 0.85]):
        rng = np.random.default_rng([case, len(ids), *kind.ending.encode()])
        Path("v.csv").unlink(missing_ok=True)
        labels = np.sort(rng.choice(CLASSES, 40))  # so that a shifted row's label still fits
        whole = pd.DataFrame({"y": 0.5, "x": rng.permutation(40) / 8, "label": labels})
        whole.loc[rng.choice(40, 3), "label"] = None
        if ids != "none":
            whole.insert(0, "id", range(1, 41))
        kind.write(whole[:32], source)
        said = random_verdicts(rng, 32, 10)
        review(source, said, header=kind.header)

        kept = np.flatnonzero(rng.random(40) >= share_removed)
        order = np.concatenate([kept, rng.choice(kept, 2)])
        changed = whole.iloc[order if case == 1 else rng.permutation(order)]
        if ids == "renumbered":
            changed = changed.assign(id=range(1, len(changed) + 1))
        kind.write(changed, source)
        try:
            sgr(*command)
        except AssertionError as refusal:
            if ids == "renumbered" and not kind.header:  # so that the ids look like content
                assert re.search("counted anew|are gone", str(refusal))
            else:
                assert "are gone" in str(refusal) and len(said.keys() - set(kept)) > len(said) / 2
            continue
        if kind.read:
            found = rows_of(kind.read(out))
        else:
            found = rows_of(pd.read_csv(out).assign(x=changed.x.to_numpy()).query("not drop"))
        # Of a row and its repetitions, exactly one takes the verdict.
        right = by_hand(
            changed.set_axis(changed.index.where(~changed.index.duplicated(), -1)), said
        )
        single = set(changed.x.drop_duplicates(keep=False))
        assert Counter(found) == Counter(right)
        assert [x for x in found if x[0] in single] == [x for x in right if x[0] in single]


@pytest.mark.parametrize("seed", range(20))
def test_among_identical_samples_each_verdict_counts_once(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.integers(0, 5, 16) + 0.5, "label": rng.choice(CLASSES, 16)})
    frame.to_csv("t.csv", index=False)
    said = random_verdicts(rng, 16, 7)
    review("t.csv", said)
    right = by_hand(frame, said)
    assert rows_of(fixed("t.csv", "once.csv")) == right
    assert rows_of(fixed("once.csv")) == right
    frame.sample(frac=1, random_state=seed).to_csv("t.csv", index=False)
    assert Counter(rows_of(fixed("t.csv"))) == Counter(right)


@pytest.mark.parametrize("seed", range(10))
def test_a_review_goes_on_after_a_fix(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.integers(0, 8, 20) + 0.5, "label": rng.choice(CLASSES, 20)})
    frame.to_csv("t.csv", index=False)
    review("t.csv", random_verdicts(rng, 20, 5))
    once = fixed("t.csv", "once.csv")
    judged = VerdictFile(Path("v.csv"), read("once.csv")).verdicts
    said = {row: x for row, x in random_verdicts(rng, len(once), 6).items() if row not in judged}
    review("once.csv", said)
    twice = rows_of(fixed("once.csv", "twice.csv"))
    assert Counter(twice) == Counter(by_hand(once, said)) and rows_of(fixed("twice.csv")) == twice


def test_a_dropped_copy_is_not_dropped_again_where_the_file_does_not_count_copies():
    Path("t.csv").write_text("x,label\n1,cat\n1,cat\n2,dog\n3,cat\n", "utf-8")
    review("t.csv", {0: DROP, 3: "dog"})
    without_columns("identical")
    once = rows_of(fixed("t.csv", "once.csv"))
    assert once == rows_of(fixed("once.csv")) == [(1, "cat"), (2, "dog"), (3, "dog")]
    review("once.csv", {})  # which adds the column
    assert rows_of(fixed("once.csv")) == once


def test_duplicates_that_are_dropped_in_an_audits_csv_take_no_original_with_them(sgr):
    frame = pd.DataFrame({"x": np.arange(30) + 0.5, "label": np.repeat(CLASSES, 10)})
    pd.concat([frame, frame[::7]]).to_csv("t.csv", index=False)
    sgr("audit", "t.csv", "--out", "audit.csv")
    pd.read_csv("audit.csv").query("sample >= 30").assign(label="", drop=True).to_csv("v.csv")
    assert fixed("t.csv", "once.csv").equals(frame) and fixed("once.csv").equals(frame)


def test_two_reviewers_of_one_copy_change_one_row(sgr):
    Path("t.csv").write_text("x,label\n1,cat\n1,cat\n2,dog\n", "utf-8")
    review("t.csv", {1: "dog"}, "a.csv")
    review("t.csv", {1: "dog", 2: "cat"})
    without_columns("identical")
    sgr("fix", "t.csv", "--reviewed", "a.csv", "--reviewed", "v.csv", "--out", "fixed.csv")
    assert pd.read_csv("fixed.csv").label.tolist() == ["cat", "dog", "cat"]


def test_rows_that_differ_in_a_late_digit_are_never_mixed_up():
    rows = ["40.7127761,cat", "40.7127762,cat", "3,dog"]
    Path("t.csv").write_text("\n".join(["x,label", *rows]), "utf-8")
    review("t.csv", {0: "dog"})
    assert fixed("t.csv").label.tolist() == ["dog", "cat", "dog"]
    Path("t.csv").write_text("\n".join(["x,label", *rows[::-1]]), "utf-8")
    with pytest.raises(InputError, match="nearly the same"):
        fixed("t.csv")


def test_without_the_judged_label_only_a_position_chooses_among_copies():
    Path("t.csv").write_text("x,label\n1,cat\n1,dog\n2,dog\n", "utf-8")
    review("t.csv", {1: "eel"})
    without_columns("identical", "given")
    assert fixed("t.csv").label.tolist() == ["cat", "eel", "dog"]
    Path("t.csv").write_text("x,label\n1,cat\n2,dog\n1,dog\n", "utf-8")
    with pytest.raises(InputError, match="2 identical samples"):
        fixed("t.csv")


def test_a_removed_samples_verdict_never_passes_to_its_copy(caplog):
    for header, rows in [
        ("x,label", ["1,cat", "1,dog", "2,cat", "3,dog"]),
        ("x,label", ["1,cat", "1,cat", "2,cat", "3,dog"]),
        ("id,x,label", ["a,1,cat", "b,1,cat", "c,2,cat", "d,3,dog"]),
    ]:
        Path("v.csv").unlink(missing_ok=True)
        Path("t.csv").write_text("\n".join([header, *rows]), "utf-8")
        review("t.csv", {0: "eel", 2: "dog"})
        Path("t.csv").write_text("\n".join([header, *rows[1:]]), "utf-8")
        caplog.clear()
        assert fixed("t.csv").label.tolist() == [rows[1][-3:], "dog", "dog"]
        assert re.search(r"not applied.*: 1 \([0a]\)", caplog.text)


def test_a_sample_keeps_its_verdict_by_its_id_when_cells_are_edited():
    Path("t.csv").write_text("id,x,label\n1,5,cat\n2,6,cat\n3,7,dog\n", "utf-8")
    review("t.csv", {0: "dog", 1: DROP})
    Path("t.csv").write_text("id,x,y,label\n3,7,a,dog\n1,55,b,cat\n2,6,c,cat\n", "utf-8")
    assert rows_of(fixed("t.csv")) == [(7, "dog"), (55, "dog")]


def test_ids_that_were_counted_anew_mislead_under_no_name():
    frame = pd.DataFrame({"pet_id": range(1, 9), "x": np.arange(8) + 0.5, "label": "cat"})
    frame.to_csv("t.csv", index=False)
    review("t.csv", {0: "dog", 1: "dog", 5: "dog"})
    frame.drop(index=3).assign(pet_id=range(1, 8)).to_csv("t.csv", index=False)
    with pytest.raises(InputError, match="counted anew"):
        fixed("t.csv")


def test_an_index_that_was_counted_anew_names_no_sample():
    frame = pd.DataFrame({"x": [5, 6, 7, 8], "label": "cat"})
    frame.to_csv("t.csv")
    review("t.csv", {0: "dog", 1: DROP})
    frame.drop(index=1)[::-1].reset_index(drop=True).to_csv("t.csv")
    assert rows_of(fixed("t.csv")) == [(8, "cat"), (7, "cat"), (5, "dog")]


@pytest.mark.parametrize("row", [",9,cat", "2,9,cat"])
def test_a_blank_or_repeated_id_moves_no_verdict(row):
    Path("t.csv").write_text("id,x,label\n1,5,cat\n2,6,cat\n3,7,cat\n", "utf-8")
    review("t.csv", {1: "dog", 2: DROP})
    Path("t.csv").write_text(f"id,x,label\n{row}\n1,5,cat\n2,6,cat\n3,7,cat\n", "utf-8")
    assert rows_of(fixed("t.csv")) == [(9, "cat"), (5, "cat"), (6, "dog")]


def test_a_typed_id_is_never_taken_for_the_row_that_has_none():
    Path("t.csv").write_text("id,x,label\n1,5,cat\n2,6,cat\n3,7,cat\n,8,cat\n5,9,dog\n", "utf-8")
    Path("v.csv").write_text("sample,label,drop\n3,,True\n", "utf-8")
    assert fixed("t.csv").x.tolist() == [5, 6, 8, 9]


def test_a_typed_verdict_on_a_repeated_id_is_refused_with_a_mend_that_works():
    Path("t.csv").write_text("id,x,label\n1,5,cat\n2,6,cat\n2,7,cat\n", "utf-8")
    Path("v.csv").write_text("sample,label\n2,dog\n", "utf-8")
    with pytest.raises(InputError, match=r"ambiguous.*'2 \(row 1\)'"):
        fixed("t.csv")
    Path("v.csv").write_text("sample,label\n2 (row 1),dog\n", "utf-8")
    assert fixed("t.csv").label.tolist() == ["cat", "dog", "cat"]


def test_verdicts_on_other_data_are_refused():
    Path("t.csv").write_text("x,label\n5,cat\n6,cat\n7,dog\n", "utf-8")
    review("t.csv", {0: "dog", 1: "dog", 2: DROP})
    Path("t.csv").write_text("x,label\n1,cat\n2,cat\n3,dog\n", "utf-8")
    with pytest.raises(InputError, match=r"3 of the 3 verdicts .* gone .* other data"):
        fixed("t.csv")


def test_drops_in_the_audit_of_other_data_are_not_taken_to_be_applied(sgr):
    frame = pd.DataFrame({"x": np.arange(30) + 0.5, "label": np.repeat(CLASSES, 10)})
    frame.to_csv("t.csv", index=False)
    sgr("audit", "t.csv", "--out", "audit.csv")
    pd.read_csv("audit.csv").assign(label="", drop=np.arange(30) < 2).to_csv("v.csv")
    frame.assign(y=1).to_csv("t.csv", index=False)
    with pytest.raises(InputError, match="columns were added"):
        fixed("t.csv")


FORMAT_1 = [
    Verdict(30, "finch", "heron", picked="suspect"),
    Verdict(3, "gull", "finch", picked="suspect"),
    Verdict(17, "heron", drop=True, picked="suspect"),
    Verdict(21, "gull", "gull", picked="random"),
    Verdict(5, "finch", picked="suspect"),
    Verdict(25, "heron", "-ve", picked="suspect"),
    Verdict(8, None, "finch", picked="unlabelled"),
]


def test_format_1_opens_whole_and_a_review_adds_the_fingerprints():
    shutil.copyfile(STORED / "1" / "birds-verdicts.csv", "v.csv")
    assert read_verdicts([Path("v.csv")], load_dataset(BIRDS)) == FORMAT_1
    review(BIRDS, {})
    pd.read_csv(BIRDS)[::-1].to_csv("t.csv", index=False)
    found = read_verdicts([Path("v.csv")], read("t.csv"))
    assert [35 - each.row for each in found] == [each.row for each in FORMAT_1]


def test_format_2_opens_whole_and_finds_its_samples():
    pd.read_csv(STORED / "2" / "birds.csv")[::-1].to_csv("t.csv", index=False)
    assert read_verdicts([STORED / "2" / "verdicts.csv"], read("t.csv")) == [
        Verdict(5, "finch", "-ve", picked="suspect"),
        Verdict(2, "finch", "gull", picked="suspect"),
        Verdict(1, "gull", drop=True, picked="suspect"),
        Verdict(4, "heron", "heron", picked="random"),
        Verdict(6, "finch", picked="suspect"),
        Verdict(0, None, "finch", picked="unlabelled"),
    ]


@pytest.mark.parametrize("change", ["sorted", "cut", "fixed"])
def test_format_1_is_refused_once_the_rows_have_moved(change):
    shutil.copyfile(STORED / "1" / "birds-verdicts.csv", "v.csv")
    birds = pd.read_csv(BIRDS)
    changed = {"sorted": birds.sort_values("beak"), "cut": birds[2:]}
    changed.get(change, fixed(BIRDS)).to_csv("t.csv", index=False)
    with pytest.raises(InputError, match="as it was reviewed") as refusal:
        fixed("t.csv")
    assert not re.search("delete|remove", str(refusal.value))


def test_format_1_opens_where_samples_or_labels_are_now_read_otherwise():
    frame = pd.DataFrame({"x": [5, 6, 7, 8, 9], "label": [0, 1, 2, -1, 0]}, index=range(1, 6))
    frame.to_parquet("t.parquet")
    header = "sample,label,drop,picked,given,review_step"
    Path("v.csv").write_text(f"{header}\n1,2,,suspect,1,1\n3,0,,suspect,-1,2\n", "utf-8")
    assert fixed("t.parquet").label.tolist() == [0, 2, 2, 0, 0]


def test_format_1_is_never_guessed_where_its_names_fit_both_ids_and_positions(sgr):
    Path("t.csv").write_text("id,x,label\n1,5,cat\n2,6,cat\n3,7,cat\n,8,dog\n", "utf-8")
    Path("v.csv").write_text("sample,label,picked,given\n1,dog,suspect,cat\n", "utf-8")
    command = "fix", "t.csv", "--reviewed", "v.csv", "--out", "fixed.csv"
    assert "--drop 'id'" in sgr(*command, status=2).err
    sgr(*command, "--drop", "id")
    assert pd.read_csv("fixed.csv").label.tolist() == ["cat", "dog", "cat", "dog"]
