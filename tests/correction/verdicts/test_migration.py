"""Files of verdicts in every released format still open, and never name a wrong row."""

import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.paths import STORED_FORMATS
from support.verdicts import (
    PETS,
    apply_verdicts,
    read,
    review,
    skipped_names,
    write_source,
)

from sgr_cli.audit.feedback import Verdict
from sgr_cli.common.errors import InputError
from sgr_cli.correction.verdicts import read_verdicts
from sgr_cli.correction.verdicts.migration import format_2_fingerprints
from sgr_cli.correction.verdicts.writing import VerdictFile

BIRDS = STORED_FORMATS / "1" / "birds.csv"
pytestmark = pytest.mark.usefixtures("sgr")  # for its temporary folder


def test_format_1_keeps_every_kind_of_verdict():
    assert read_verdicts([STORED_FORMATS / "1/verdicts.csv"], PETS) == [
        Verdict(0, "cat", "dog", picked="suspect"),
        Verdict(1, "dog", drop=True, picked="suspect"),
        Verdict(2, "cat", "@home", picked="suspect"),
        Verdict(3, "dog", "dog", picked="random"),
        Verdict(4, "cat", picked="suspect"),
        Verdict(5, "dog", picked="random"),
        Verdict(6, None, "cat", picked="unlabelled"),
    ]


def test_format_1_opens_whole_and_a_review_leaves_it_as_it_is():
    stored = STORED_FORMATS / "1" / "birds-verdicts.csv"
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
    decisions = [
        Verdict(1, "finch", "-ve", picked="suspect"),
        Verdict(4, "finch", "gull", picked="suspect"),
        Verdict(5, "gull", drop=True, picked="suspect"),
        Verdict(2, "heron", "heron", picked="random"),
        Verdict(0, "finch", picked="suspect"),
        Verdict(6, None, "finch", picked="unlabelled"),
    ]
    verdicts, birds = (
        [STORED_FORMATS / format / "verdicts.csv"],
        STORED_FORMATS / format / "birds.csv",
    )
    assert read_verdicts(verdicts, read(birds)) == decisions
    pd.read_csv(birds)[::-1].to_csv("t.csv", index=False)
    assert [verdict.row for verdict in read_verdicts(verdicts, read("t.csv"))] == [5, 4, 6, 0]
    assert skipped_names(caplog.text) == ["4", "5"]  # which are among copies


@pytest.mark.parametrize(
    ("name", "cells"), [("NO", ["0.5", "1.5"]), ("latitude", ["40.7127761", "40.7127762"])]
)
def test_rows_that_format_2_took_for_copies_are_not_mixed_up(caplog, name, cells):
    header, rows = (
        f"{name},y,label",
        [f"{cells[0]},1,cat", f"{cells[1]},1,cat", "3,2,dog", "4,3,dog"],
    )
    write_source(header, *rows)
    prints = format_2_fingerprints(read("t.csv"))
    entries = {"sample": [0, 2], "label": ["dog", "cat"], "given": ["cat", "dog"]}
    marks = {"fingerprint": prints[[0, 2]], "identical": ['{"cat": 2}', ""]}
    pd.DataFrame(entries | marks).to_csv("v.csv", index=False)
    assert prints[0] == prints[1] and apply_verdicts().label.tolist() == [
        "dog",
        "cat",
        "cat",
        "dog",
    ]
    for order in ([1, 0, 3, 2], [1, 3, 2]):
        write_source(header, *(rows[row] for row in order))
        caplog.clear()
        assert apply_verdicts().label.tolist() == [
            ["cat", "cat", "cat", "dog"][row] for row in order
        ]
        assert skipped_names(caplog.text) == ["0"]


@pytest.mark.parametrize("change", ["sorted", "cut", "fixed"])
def test_format_1_is_refused_once_the_rows_have_moved(change):
    shutil.copyfile(STORED_FORMATS / "1" / "birds-verdicts.csv", "v.csv")
    birds = pd.read_csv(BIRDS)
    changed = {"sorted": birds.sort_values("beak"), "cut": birds[2:]}
    changed.get(change, apply_verdicts(BIRDS)).to_csv("t.csv", index=False)
    with pytest.raises(InputError, match="as it was reviewed") as refusal:
        apply_verdicts()
    assert not re.search("delete|remove", str(refusal.value))


def test_verdicts_of_format_1_that_no_longer_fit_block_no_later_one(caplog):
    shutil.copyfile(STORED_FORMATS / "1" / "birds-verdicts.csv", "v.csv")
    review(BIRDS, {0: "gull"})
    pd.read_csv(BIRDS)[::-1].to_csv("t.csv", index=False)
    assert [verdict.row for verdict in read_verdicts([Path("v.csv")], read("t.csv"))] == [35]
    assert skipped_names(caplog.text) == ["30", "3", "17", "21", "25", "8"]


def test_format_1_may_name_rows_by_position_and_hold_minus_one_as_a_class():
    frame = pd.DataFrame({"x": [5, 6, 7, 8, 9], "label": [0, 1, 2, -1, 0]}, index=range(1, 6))
    frame.to_parquet("t.parquet")
    header = "sample,label,drop,picked,given,review_step"
    Path("v.csv").write_text(f"{header}\n1,2,,suspect,1,1\n3,0,,suspect,-1,2\n", "utf-8")
    result = read_verdicts([Path("v.csv")], read("t.parquet"))
    assert [(verdict.row, verdict.label) for verdict in result] == [(1, "2"), (3, "0")]


def test_format_1_is_never_guessed_where_its_names_fit_both_ids_and_positions(sgr):
    write_source("id,x,label", "1,5,cat", "2,6,cat", "3,7,cat", ",8,dog")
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
