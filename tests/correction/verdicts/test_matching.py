"""A verdict reaches its own sample or is reported as skipped, however the source has changed."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.verdicts import (
    DROP,
    FORMATS,
    apply_verdicts,
    read,
    review,
    skipped_names,
    write_source,
)

from sgr_cli.common.errors import InputError
from sgr_cli.correction.verdicts.writing import VerdictFile

CLASSES = ["cat", "dog", "élan"]
NONE_APPLIES = "No verdict in v.csv applies"
pytestmark = pytest.mark.usefixtures("sgr")  # for its temporary folder


def list_rows(frame):
    return list(zip(frame.x, frame.label.fillna(""), strict=True))


def expected_rows(frame, decisions):
    """Apply the decisions by the frame's index, which says which sample each row is."""
    pairs = zip(frame.index, frame.x, frame.label.fillna(""), strict=True)
    return [
        (x, decisions.get(at, label))
        for at, x, label in pairs
        if decisions.get(at, label) is not DROP
    ]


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
    names, decisions = read(source, kind.header).names, random_verdicts(rng, 32, 10)
    review(source, decisions, header=kind.header)
    for share_kept in (1, 0.6):
        changed = whole.sample(frac=share_kept, random_state=rng)
        if ids == "renumbered" and kind.header:  # Without a name, ids cannot be told from content.
            changed = changed.assign(id=range(1, len(changed) + 1))
        kind.write(changed, source)
        notices = sgr(*command).err
        if kind.read:
            result = kind.read(out)
        else:
            result = pd.read_csv(out).assign(x=changed.x.to_numpy()).query("not drop")
        assert list_rows(result) == expected_rows(changed, decisions)
        assert set(skipped_names(notices)) == {
            names[row] for row in decisions if row not in changed.index
        }


def dates(rng):
    """Return dates, of which only one shows that the day comes first."""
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
def test_rows_that_differ_in_one_column_get_only_their_own_verdicts(caplog, name, ids):
    rng = np.random.default_rng([len(ids), *name.encode()])
    whole = pd.DataFrame({name: FEATURES[name](rng), "label": rng.choice(CLASSES[:2], 40)})
    whole = whole.astype(str).assign(y=1, **({} if ids == "none" else {"id": range(1, 41)}))
    whole[:32].to_csv("t.csv", index=False)
    names, decisions = read("t.csv").names, random_verdicts(rng, 32, 20)
    review("t.csv", decisions)
    for changed in (whole.sort_values(name), whole[1:], whole.sample(20, random_state=rng)):
        if ids == "renumbered":
            changed = changed.assign(id=range(1, len(changed) + 1))
        changed.to_csv("t.csv", index=False)
        caplog.clear()
        apply_verdicts()
        result = pd.read_csv("fixed.csv", dtype=str).rename(columns={name: "x"})
        assert list_rows(result) == expected_rows(changed.rename(columns={name: "x"}), decisions)
        assert set(skipped_names(caplog.text)) == {
            names[x] for x in decisions if x not in changed.index
        }

    batch = whole[32:].assign(**({} if ids == "none" else {"id": range(1, 9)}))
    batch.to_csv("t.csv", index=False)
    with pytest.raises(InputError, match=NONE_APPLIES):
        apply_verdicts()


@pytest.mark.parametrize("seed", range(24))
def test_among_duplicates_each_verdict_is_applied_correctly_or_reported(caplog, seed):
    """Copies with one label cannot be told apart, so the rows are compared as a multiset."""
    rng = np.random.default_rng(seed)
    # Every other seed has rows that are no copies, but differ only in the sixteenth digit.
    step = 1e-6 if seed % 2 else 1
    values = [f"{1.7e9 + n * step:.6f}" for n in rng.integers(0, 8, 20)]
    whole = pd.DataFrame({"x": [*values, "0.5"], "label": rng.choice(CLASSES, 21)})
    whole = whole.assign(id=range(21)) if seed % 3 == 0 else whole
    whole.to_csv("t.csv", index=False)
    decisions = random_verdicts(rng, 20, 7) | {20: "cat"}
    review("t.csv", decisions)

    def fix(source, out):
        caplog.clear()
        apply_verdicts(source, out)
        return list_rows(pd.read_csv(out, dtype=str))

    assert fix("t.csv", "once.csv") == expected_rows(whole, decisions) and not skipped_names(
        caplog.text
    )
    assert fix("once.csv", "twice.csv") == expected_rows(whole, decisions)
    unreviewed = [row for row in range(20) if row not in decisions]
    cut = whole.drop(index=rng.choice(unreviewed, 6, replace=False))
    for changed in (whole.sample(frac=1, random_state=rng), cut):
        changed.to_csv("t.csv", index=False)
        result = fix("t.csv", "fixed.csv")
        applied = {
            row: x for row, x in decisions.items() if str(row) not in skipped_names(caplog.text)
        }
        assert Counter(result) == Counter(expected_rows(changed, applied))


@pytest.mark.parametrize("seed", range(6))
def test_a_review_goes_on_after_a_fix(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.integers(0, 16, 20) + 0.5, "label": rng.choice(CLASSES, 20)})
    frame.to_csv("t.csv", index=False)
    review("t.csv", random_verdicts(rng, 20, 5))
    once = apply_verdicts("t.csv", "once.csv")
    reviewed = VerdictFile(Path("v.csv"), read("once.csv")).verdicts
    decisions = {
        row: x for row, x in random_verdicts(rng, len(once), 6).items() if row not in reviewed
    }
    review("once.csv", decisions)
    twice = list_rows(apply_verdicts("once.csv", "twice.csv"))
    assert (
        twice == expected_rows(once, decisions) and list_rows(apply_verdicts("twice.csv")) == twice
    )


def test_numbers_of_seventeen_digits_survive_pandas():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 4)), columns=[*"xyz", "NO"])
    pd.concat([frame, frame[:1]]).assign(label="cat").to_csv("t.csv", index=False)
    review("t.csv", dict.fromkeys(range(30), "dog"))
    pd.read_csv("t.csv")[:30].sort_values("x").to_csv("t.csv")  # which also adds an index
    assert apply_verdicts().label.tolist() == ["dog"] * 30


def test_a_label_reaches_the_only_copy_that_is_left_and_a_drop_does_not(caplog):
    write_source("x,label", "1,cat", "1,cat", "2,cat", "2,cat", "3,cat", "3,dog")
    review("t.csv", {1: "dog", 2: DROP, 4: "eel"})
    write_source("x,label", "1,cat", "2,cat", "3,dog")
    assert apply_verdicts().label.tolist() == ["dog", "cat", "dog"]
    assert re.search(r"\(2\).* identical.*\n.*\(4\).* another label", caplog.text)


def test_a_copy_with_another_id_is_another_sample(caplog):
    write_source("id,x,label", "a,1,cat", "b,1,cat", "c,2,cat", "d,2,cat")
    review("t.csv", {0: "dog", 2: "dog"})
    write_source("id,x,label", "b,1,cat", "c,2,cat")
    assert apply_verdicts().label.tolist() == ["cat", "dog"] and skipped_names(caplog.text) == ["a"]


def test_opening_a_review_changes_no_entry(caplog):
    write_source("x,label", "1,cat", "1,cat", "2,dog")
    review("t.csv", {0: "dog", 1: "eel"})
    before = Path("v.csv").read_text("utf-8")
    write_source("x,label", "1,cat", "2,dog")
    review("t.csv", {})
    assert Path("v.csv").read_text("utf-8") == before and "disagrees" in caplog.text
    review("t.csv", {0: "eel"})
    assert Path("v.csv").read_text("utf-8").startswith(before)
    assert apply_verdicts().label.tolist() == ["eel", "dog"]


def test_an_edited_row_loses_its_verdict_and_blocks_no_other(caplog):
    write_source("id,x,label", "1,5,cat", "2,6,cat", "3,7,dog", "4,8,dog")
    review("t.csv", {0: "dog", 1: DROP, 2: "cat", 3: "cat"})
    write_source("id,x,label", "1,55,cat", "2,66,cat", "3,7,eel", "4,8,dog")
    assert apply_verdicts().label.tolist() == ["cat", "cat", "eel", "cat"]
    assert skipped_names(caplog.text) == ["1", "2", "3"]


def test_dropping_duplicates_twice_does_not_drop_their_originals(sgr):
    frame = pd.DataFrame({"x": np.arange(30) + 0.5, "label": np.repeat(CLASSES, 10)})
    pd.concat([frame, frame[::7]]).to_csv("t.csv", index=False)
    sgr("audit", "t.csv", "--out", "audit.csv")
    pd.read_csv("audit.csv").assign(label="", drop=lambda x: x["sample"] >= 30).to_csv("v.csv")
    assert apply_verdicts("t.csv", "once.csv").equals(frame)
    with pytest.raises(InputError, match="fixed already"):
        apply_verdicts("once.csv")


def test_two_reviewers_of_one_copy_change_one_row(sgr):
    write_source("x,label", "1,cat", "1,cat", "2,dog")
    review("t.csv", {1: "dog"}, "a.csv")
    review("t.csv", {1: "dog", 2: "cat"})
    sgr("fix", "t.csv", "--reviewed", "a.csv", "--reviewed", "v.csv", "--out", "fixed.csv")
    assert pd.read_csv("fixed.csv").label.tolist() == ["cat", "dog", "cat"]


@pytest.mark.parametrize("row", [",9,cat", "2,9,cat"])
def test_a_blank_or_repeated_id_moves_no_verdict(row):
    write_source("id,x,label", "1,5,cat", "2,6,cat", "3,7,cat")
    review("t.csv", {1: "dog", 2: DROP})
    write_source("id,x,label", row, "1,5,cat", "2,6,cat", "3,7,cat")
    assert list_rows(apply_verdicts()) == [(9, "cat"), (5, "cat"), (6, "dog")]


def test_a_typed_verdict_goes_by_its_name_alone(caplog):
    write_source("id,x,label", "1,5,cat", "2,6,cat", "2,7,cat", ",8,cat", "3,9,cat")
    Path("v.csv").write_text("sample,label,drop\n2,eel\n2 (row 1),dog\n3,,True\n", "utf-8")
    assert list_rows(apply_verdicts()) == [(5, "cat"), (6, "dog"), (7, "cat"), (8, "cat")]
    assert skipped_names(caplog.text) == ["2"]


def test_verdicts_on_another_batch_with_the_same_ids_are_refused(sgr):
    write_source("id,x,label", "1,5,cat", "2,6,cat", "3,7,dog")
    review("t.csv", {0: "dog", 1: DROP})
    write_source("id,x,label", "1,15,cat", "2,16,cat", "3,17,dog")
    for command in (["fix", "--out", "fixed.csv"], ["review", "--no-browser"]):
        assert NONE_APPLIES in sgr(*command, "t.csv", "--reviewed", "v.csv", status=2).err
    assert not Path("fixed.csv").exists()
