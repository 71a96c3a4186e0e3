"""A verdict reaches its own sample or is named and skipped, whatever has happened to the source."""

import json
import re
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.paths import STORED_FORMATS
from support.verdicts import DROP, FORMATS, read, review

from sgr_cli.audit.feedback import Verdict
from sgr_cli.common.errors import InputError
from sgr_cli.correction.fix_plan import FixPlan
from sgr_cli.correction.output import write_tables
from sgr_cli.correction.verdicts import read_verdicts
from sgr_cli.correction.verdicts.migration import format_2_fingerprints
from sgr_cli.correction.verdicts.writing import VerdictFile

STORED = STORED_FORMATS
BIRDS = STORED / "1" / "birds.csv"
CLASSES = ["cat", "dog", "élan"]
NONE_APPLIES = "No verdict in v.csv applies"

pytestmark = pytest.mark.usefixtures("sgr")  # for its temporary folder


def write(*lines):
    Path("t.csv").write_text("\n".join(lines), "utf-8")


def fixed(source="t.csv", out="fixed.csv"):
    dataset = read(source)
    write_tables(FixPlan(dataset, read_verdicts([Path("v.csv")], dataset), {}), Path(out))
    return pd.read_csv(out)


def skipped(text):
    """The names in the notices of skipped verdicts."""
    lists = re.findall(r"that are skipped: \d+ \((.*)\)\. For each", text)
    return [name for names in lists for name in names.split(", ")]


def rows_of(frame):
    return list(zip(frame.x, frame.label.fillna(""), strict=True))


def by_hand(frame, said):
    """The frame's index says which sample each row is."""
    pairs = zip(frame.index, frame.x, frame.label.fillna(""), strict=True)
    return [(x, said.get(at, label)) for at, x, label in pairs if said.get(at, label) is not DROP]


def random_verdicts(rng, n_rows, count):
    rows = rng.choice(n_rows, count, replace=False).tolist()
    return {row: [*CLASSES, DROP][rng.integers(4)] for row in rows}


@pytest.mark.parametrize("kind", FORMATS.values(), ids=FORMATS)
@pytest.mark.parametrize("ids", ["none", "kept", "renumbered"])
def test_in_each_format_exactly_the_verdicts_on_removed_rows_are_skipped(sgr, kind, ids):
    source, out = f"t.{kind.ending}", f"fixed.{kind.ending if kind.read else 'csv'}"
    command = ["fix", source, "--reviewed", "v.csv", "--out", out]
    command += [] if kind.header else ["--no-header"]
    rng = np.random.default_rng([len(ids), *kind.ending.encode()])
    labels = np.sort(rng.choice(CLASSES, 40))  # so that a shifted row's label still fits
    whole = pd.DataFrame({"y": 0.5, "x": rng.permutation(40) / 8, "label": labels})
    whole.loc[rng.choice(40, 3), "label"] = None
    if ids != "none":
        whole.insert(0, "id", range(1, 41))
    kind.write(whole[:32], source)
    names, said = read(source, kind.header).names, random_verdicts(rng, 32, 10)
    review(source, said, header=kind.header)
    for share_kept in (1, 0.6):
        changed = whole.sample(frac=share_kept, random_state=rng)
        if ids == "renumbered" and kind.header:  # Without a name, ids cannot be told from content.
            changed = changed.assign(id=range(1, len(changed) + 1))
        kind.write(changed, source)
        notices = sgr(*command).err
        if kind.read:
            found = kind.read(out)
        else:
            found = pd.read_csv(out).assign(x=changed.x.to_numpy()).query("not drop")
        assert rows_of(found) == by_hand(changed, said)
        assert set(skipped(notices)) == {names[row] for row in said if row not in changed.index}


def dates(rng):
    """Only one shows that the day comes first."""
    days = [f"{1 + n % 12:02}/{1 + n // 12:02}/2024" for n in rng.permutation(144)[:39]]
    return ["13/01/2024", *days]


# The one column that tells forty rows apart
FEATURES = {
    "NO": lambda rng: rng.permutation(40) / 8,
    "index": lambda rng: rng.permutation(40) / 4 + 0.1,
    "latitude": lambda rng: [f"40.71277{n:02}" for n in rng.permutation(40)],
    "time": lambda rng: [f"1700000000.{n:03}" for n in rng.permutation(40)],
    "milliseconds": lambda rng: 1700000000000 + rng.permutation(40),
    "day": dates,
}


@pytest.mark.parametrize("name", FEATURES)
@pytest.mark.parametrize("ids", ["none", "kept", "renumbered"])
def test_distinct_rows_get_just_their_own_verdicts(caplog, name, ids):
    rng = np.random.default_rng([len(ids), *name.encode()])
    whole = pd.DataFrame({name: FEATURES[name](rng), "label": rng.choice(CLASSES[:2], 40)})
    whole = whole.astype(str).assign(y=1, **({} if ids == "none" else {"id": range(1, 41)}))
    whole[:32].to_csv("t.csv", index=False)
    names, said = read("t.csv").names, random_verdicts(rng, 32, 20)
    review("t.csv", said)
    for changed in (whole.sort_values(name), whole[1:], whole.sample(20, random_state=rng)):
        if ids == "renumbered":
            changed = changed.assign(id=range(1, len(changed) + 1))
        changed.to_csv("t.csv", index=False)
        caplog.clear()
        fixed()
        found = pd.read_csv("fixed.csv", dtype=str).rename(columns={name: "x"})
        assert rows_of(found) == by_hand(changed.rename(columns={name: "x"}), said)
        assert set(skipped(caplog.text)) == {names[x] for x in said if x not in changed.index}

    batch = whole[32:].assign(**({} if ids == "none" else {"id": range(1, 9)}))
    batch.to_csv("t.csv", index=False)
    with pytest.raises(InputError, match=NONE_APPLIES):
        fixed()


@pytest.mark.parametrize("seed", range(24))
def test_among_copies_the_table_is_right_but_for_named_verdicts(caplog, seed):
    """Copies with one label cannot be told apart, so the rows are compared as a multiset."""
    rng = np.random.default_rng(seed)
    # Every other seed has rows that are no copies, but differ only in the sixteenth digit.
    step = 1e-6 if seed % 2 else 1
    values = [f"{1.7e9 + n * step:.6f}" for n in rng.integers(0, 8, 20)]
    whole = pd.DataFrame({"x": [*values, "0.5"], "label": rng.choice(CLASSES, 21)})
    whole = whole.assign(id=range(21)) if seed % 3 == 0 else whole
    whole.to_csv("t.csv", index=False)
    said = random_verdicts(rng, 20, 7) | {20: "cat"}
    review("t.csv", said)

    def fix(source, out):
        caplog.clear()
        fixed(source, out)
        return rows_of(pd.read_csv(out, dtype=str))

    assert fix("t.csv", "once.csv") == by_hand(whole, said) and not skipped(caplog.text)
    assert fix("once.csv", "twice.csv") == by_hand(whole, said)
    unjudged = [row for row in range(20) if row not in said]
    cut = whole.drop(index=rng.choice(unjudged, 6, replace=False))
    for changed in (whole.sample(frac=1, random_state=rng), cut):
        changed.to_csv("t.csv", index=False)
        found = fix("t.csv", "fixed.csv")
        applied = {row: x for row, x in said.items() if str(row) not in skipped(caplog.text)}
        assert Counter(found) == Counter(by_hand(changed, applied))


@pytest.mark.parametrize("seed", range(6))
def test_a_review_goes_on_after_a_fix(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.integers(0, 16, 20) + 0.5, "label": rng.choice(CLASSES, 20)})
    frame.to_csv("t.csv", index=False)
    review("t.csv", random_verdicts(rng, 20, 5))
    once = fixed("t.csv", "once.csv")
    judged = VerdictFile(Path("v.csv"), read("once.csv")).verdicts
    said = {row: x for row, x in random_verdicts(rng, len(once), 6).items() if row not in judged}
    review("once.csv", said)
    twice = rows_of(fixed("once.csv", "twice.csv"))
    assert twice == by_hand(once, said) and rows_of(fixed("twice.csv")) == twice


def test_numbers_of_seventeen_digits_survive_pandas():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 4)), columns=[*"xyz", "NO"])
    pd.concat([frame, frame[:1]]).assign(label="cat").to_csv("t.csv", index=False)
    review("t.csv", dict.fromkeys(range(30), "dog"))
    pd.read_csv("t.csv")[:30].sort_values("x").to_csv("t.csv")  # which also adds an index
    assert fixed().label.tolist() == ["dog"] * 30


def test_a_label_reaches_the_only_copy_that_is_left_and_a_drop_does_not(caplog):
    write("x,label", "1,cat", "1,cat", "2,cat", "2,cat", "3,cat", "3,dog")
    review("t.csv", {1: "dog", 2: DROP, 4: "eel"})
    write("x,label", "1,cat", "2,cat", "3,dog")
    assert fixed().label.tolist() == ["dog", "cat", "dog"]
    assert re.search(r"\(2\).* identical.*\n.*\(4\).* another label", caplog.text)


def test_a_copy_with_another_id_is_another_sample(caplog):
    write("id,x,label", "a,1,cat", "b,1,cat", "c,2,cat", "d,2,cat")
    review("t.csv", {0: "dog", 2: "dog"})
    write("id,x,label", "b,1,cat", "c,2,cat")
    assert fixed().label.tolist() == ["cat", "dog"] and skipped(caplog.text) == ["a"]


def test_opening_a_review_changes_no_entry(caplog):
    write("x,label", "1,cat", "1,cat", "2,dog")
    review("t.csv", {0: "dog", 1: "eel"})
    before = Path("v.csv").read_text("utf-8")
    write("x,label", "1,cat", "2,dog")
    review("t.csv", {})
    assert Path("v.csv").read_text("utf-8") == before and "disagrees" in caplog.text
    review("t.csv", {0: "eel"})
    assert Path("v.csv").read_text("utf-8").startswith(before)
    assert fixed().label.tolist() == ["eel", "dog"]


def test_an_edited_row_loses_its_verdict_and_blocks_no_other(caplog):
    write("id,x,label", "1,5,cat", "2,6,cat", "3,7,dog", "4,8,dog")
    review("t.csv", {0: "dog", 1: DROP, 2: "cat", 3: "cat"})
    write("id,x,label", "1,55,cat", "2,66,cat", "3,7,eel", "4,8,dog")
    assert fixed().label.tolist() == ["cat", "cat", "eel", "cat"]
    assert skipped(caplog.text) == ["1", "2", "3"]


def test_duplicates_that_are_dropped_in_an_audits_csv_take_no_original_with_them(sgr):
    frame = pd.DataFrame({"x": np.arange(30) + 0.5, "label": np.repeat(CLASSES, 10)})
    pd.concat([frame, frame[::7]]).to_csv("t.csv", index=False)
    sgr("audit", "t.csv", "--out", "audit.csv")
    pd.read_csv("audit.csv").assign(label="", drop=lambda x: x["sample"] >= 30).to_csv("v.csv")
    assert fixed("t.csv", "once.csv").equals(frame)
    with pytest.raises(InputError, match="fixed already"):
        fixed("once.csv")


def test_two_reviewers_of_one_copy_change_one_row(sgr):
    write("x,label", "1,cat", "1,cat", "2,dog")
    review("t.csv", {1: "dog"}, "a.csv")
    review("t.csv", {1: "dog", 2: "cat"})
    sgr("fix", "t.csv", "--reviewed", "a.csv", "--reviewed", "v.csv", "--out", "fixed.csv")
    assert pd.read_csv("fixed.csv").label.tolist() == ["cat", "dog", "cat"]


@pytest.mark.parametrize("row", [",9,cat", "2,9,cat"])
def test_a_blank_or_repeated_id_moves_no_verdict(row):
    write("id,x,label", "1,5,cat", "2,6,cat", "3,7,cat")
    review("t.csv", {1: "dog", 2: DROP})
    write("id,x,label", row, "1,5,cat", "2,6,cat", "3,7,cat")
    assert rows_of(fixed()) == [(9, "cat"), (5, "cat"), (6, "dog")]


def test_a_typed_verdict_goes_by_its_name_alone(caplog):
    write("id,x,label", "1,5,cat", "2,6,cat", "2,7,cat", ",8,cat", "3,9,cat")
    Path("v.csv").write_text("sample,label,drop\n2,eel\n2 (row 1),dog\n3,,True\n", "utf-8")
    assert rows_of(fixed()) == [(5, "cat"), (6, "dog"), (7, "cat"), (8, "cat")]
    assert skipped(caplog.text) == ["2"]


def test_neither_a_fix_nor_a_review_takes_another_batch(sgr):
    write("id,x,label", "1,5,cat", "2,6,cat", "3,7,dog")
    review("t.csv", {0: "dog", 1: DROP})
    write("id,x,label", "1,15,cat", "2,16,cat", "3,17,dog")
    for command in (["fix", "--out", "fixed.csv"], ["review", "--no-browser"]):
        assert NONE_APPLIES in sgr(*command, "t.csv", "--reviewed", "v.csv", status=2).err
    assert not Path("fixed.csv").exists()


# Stored formats


def test_format_1_opens_whole_and_a_review_leaves_it_as_it_is():
    stored = STORED / "1" / "birds-verdicts.csv"
    file = VerdictFile(Path(shutil.copyfile(stored, "v.csv")), read(BIRDS))
    file.ensure_saved()
    assert file.path.read_bytes() == stored.read_bytes()
    assert list(file.verdicts.values()) == [
        Verdict(30, "finch", "heron", picked="suspect"),
        Verdict(3, "gull", "finch", picked="suspect"),
        Verdict(17, "heron", drop=True, picked="suspect"),
        Verdict(21, "gull", "gull", picked="random"),
        Verdict(5, "finch", picked="suspect"),
        Verdict(25, "heron", "-ve", picked="suspect"),
        Verdict(8, None, "finch", picked="unlabelled"),
    ]
    file.record(Verdict(0, "finch", "gull", picked="suspect"))
    assert read_verdicts([file.path], read(BIRDS)) == list(file.verdicts.values())


@pytest.mark.parametrize("format", ["2", "3"])
def test_files_with_fingerprints_open_whole_and_find_their_samples(caplog, format):
    said = [
        Verdict(1, "finch", "-ve", picked="suspect"),
        Verdict(4, "finch", "gull", picked="suspect"),
        Verdict(5, "gull", drop=True, picked="suspect"),
        Verdict(2, "heron", "heron", picked="random"),
        Verdict(0, "finch", picked="suspect"),
        Verdict(6, None, "finch", picked="unlabelled"),
    ]
    verdicts, birds = [STORED / format / "verdicts.csv"], STORED / format / "birds.csv"
    assert read_verdicts(verdicts, read(birds)) == said
    pd.read_csv(birds)[::-1].to_csv("t.csv", index=False)
    assert [each.row for each in read_verdicts(verdicts, read("t.csv"))] == [5, 4, 6, 0]
    assert skipped(caplog.text) == ["4", "5"]  # which are among copies


@pytest.mark.parametrize(
    ("name", "cells"), [("NO", ["0.5", "1.5"]), ("latitude", ["40.7127761", "40.7127762"])]
)
def test_rows_that_format_2_took_for_copies_are_not_mixed_up(caplog, name, cells):
    header, rows = (
        f"{name},y,label",
        [f"{cells[0]},1,cat", f"{cells[1]},1,cat", "3,2,dog", "4,3,dog"],
    )
    write(header, *rows)
    prints = format_2_fingerprints(read("t.csv"))
    entries = {"sample": [0, 2], "label": ["dog", "cat"], "given": ["cat", "dog"]}
    marks = {"fingerprint": prints[[0, 2]], "identical": ['{"cat": 2}', ""]}
    pd.DataFrame(entries | marks).to_csv("v.csv", index=False)
    assert prints[0] == prints[1] and fixed().label.tolist() == ["dog", "cat", "cat", "dog"]
    for order in ([1, 0, 3, 2], [1, 3, 2]):
        write(header, *(rows[row] for row in order))
        caplog.clear()
        assert fixed().label.tolist() == [["cat", "cat", "cat", "dog"][row] for row in order]
        assert skipped(caplog.text) == ["0"]


@pytest.mark.parametrize("change", ["sorted", "cut", "fixed"])
def test_format_1_is_refused_once_the_rows_have_moved(change):
    shutil.copyfile(STORED / "1" / "birds-verdicts.csv", "v.csv")
    birds = pd.read_csv(BIRDS)
    changed = {"sorted": birds.sort_values("beak"), "cut": birds[2:]}
    changed.get(change, fixed(BIRDS)).to_csv("t.csv", index=False)
    with pytest.raises(InputError, match="as it was reviewed") as refusal:
        fixed()
    assert not re.search("delete|remove", str(refusal.value))


def test_verdicts_of_format_1_that_no_longer_fit_block_no_later_one(caplog):
    shutil.copyfile(STORED / "1" / "birds-verdicts.csv", "v.csv")
    review(BIRDS, {0: "gull"})
    pd.read_csv(BIRDS)[::-1].to_csv("t.csv", index=False)
    assert [each.row for each in read_verdicts([Path("v.csv")], read("t.csv"))] == [35]
    assert skipped(caplog.text) == ["30", "3", "17", "21", "25", "8"]


def test_format_1_opens_where_samples_or_labels_are_now_read_otherwise():
    frame = pd.DataFrame({"x": [5, 6, 7, 8, 9], "label": [0, 1, 2, -1, 0]}, index=range(1, 6))
    frame.to_parquet("t.parquet")
    header = "sample,label,drop,picked,given,review_step"
    Path("v.csv").write_text(f"{header}\n1,2,,suspect,1,1\n3,0,,suspect,-1,2\n", "utf-8")
    found = read_verdicts([Path("v.csv")], read("t.parquet"))
    assert [(each.row, each.label) for each in found] == [(1, "2"), (3, "0")]


def test_format_1_is_never_guessed_where_its_names_fit_both_ids_and_positions(sgr):
    write("id,x,label", "1,5,cat", "2,6,cat", "3,7,cat", ",8,dog")
    Path("v.csv").write_text("sample,label,picked,given\n1,dog,suspect,cat\n", "utf-8")
    command = "fix", "t.csv", "--reviewed", "v.csv", "--out", "fixed.csv"
    assert "--drop 'id'" in sgr(*command, status=2).err
    sgr(*command, "--drop", "id")
    assert pd.read_csv("fixed.csv").label.tolist() == ["cat", "dog", "cat", "dog"]


def test_older_formats_knew_the_classes_of_a_class_label_by_their_numbers():
    table = pa.table({"x": [1.5, 2.5, 3.5], "topic": [1, 0, 1], "label": [0, 1, -1]})
    pq.write_table(table, "plain.parquet")  # which is read as those formats read both
    first, _, last = format_2_fingerprints(read("plain.parquet"))
    names = {"_type": "ClassLabel", "names": ["neg", "pos"]}
    notes = json.dumps({"info": {"features": {"topic": names, "label": names}}})
    pq.write_table(table.replace_schema_metadata({"huggingface": notes}), "t.parquet")
    rows = [f"0,1,0,{first}", "1,0,1,", f"2,0,-1,{last}"]
    Path("v.csv").write_text("\n".join(["sample,label,given,fingerprint", *rows]), "utf-8")
    assert read_verdicts([Path("v.csv")], read("t.parquet")) == [
        Verdict(0, "neg", "pos"),
        Verdict(1, "pos", "neg"),
        Verdict(2, None, "neg"),
    ]
