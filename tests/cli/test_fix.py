"""The command `sgr fix` on tables. How each format is rewritten is tested with the formats."""

import re
import shutil
import stat
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.fixes import FIXED, FRAME, VERDICTS, run_fix, write
from support.verdicts import DROP, load_with_datasets, review

from sgr_cli import load_dataset


@pytest.fixture
def fix(sgr):
    return partial(run_fix, sgr)


def test_a_table_is_corrected_and_the_changes_are_counted(fix):
    FRAME.to_csv("t.csv", index=False)
    Path("t.csv").chmod(0o600)
    output = fix("t.csv", "fixed.csv")
    assert pd.read_csv("fixed.csv").label.tolist() == FIXED and pd.read_csv("t.csv").equals(FRAME)
    assert stat.S_IMODE(Path("fixed.csv").stat().st_mode) == 0o600
    assert "Labels changed: 2 of 5. Samples dropped: 1." in output.out
    assert re.search(r"cat +2 +1 +1 +1 +1\s+dog +2 +0 +1 +0 +3\s+\(no label\) +1 +1", output.out)


def test_a_fix_needs_no_features(fix):
    table = pd.DataFrame({"x": [*map(str, range(29)), "12 kg"], "label": ["cat", "dog"] * 15})
    table.assign(words=[["a", "b"]] * 30).to_parquet("t.parquet")
    fix("t.parquet", "f.parquet", verdicts="sample,label,drop\n29,,True\n0,dog,")
    assert pd.read_parquet("f.parquet").label.tolist() == ["dog", *table.label[1:29]]


def test_a_second_fix_changes_nothing_and_says_so(fix):
    write("t.csv", "id,x,label\n0,1,cat\n1,2,dog\n2,3,cat\n3,4,\n")
    fix("t.csv", "once.csv")
    assert "Nothing changes" in fix("once.csv", "twice.csv").out
    assert Path("twice.csv").read_bytes() == Path("once.csv").read_bytes()


def test_the_index_of_a_parquet_file_is_its_id(fix):
    FRAME.set_axis(range(1, 6)).to_parquet("t.parquet")
    fix("t.parquet", "f.parquet", verdicts="sample,label,drop\n2,cat,\n3,,True")
    fixed = pd.read_parquet("f.parquet")
    assert fixed.index.tolist() == [1, 2, 4, 5] and fixed.label[2] == "cat"


def test_several_files_of_verdicts_all_count_unless_they_disagree(fix):
    FRAME.to_csv("t.csv", index=False)
    write("more.csv", "sample,label\n0,dog\n4,cat\n")
    fix("t.csv", "fixed.csv", "--reviewed", "more.csv")
    assert pd.read_csv("fixed.csv").label.tolist() == [*FIXED[:3], "cat"]
    write("more.csv", "sample,label\n4,cat\n2,dog\n")
    output = fix("t.csv", "other.csv", "--reviewed", "more.csv", status=2)
    assert "Line 4 of verdicts.csv and line 3 of more.csv disagree" in output.err


@pytest.mark.parametrize(
    ("out", "message"),
    [
        ("t.csv", "replace"),
        ("verdicts.csv", "replace"),
        ("more.csv", "holds verdicts"),
        ("f.xlsx", "its own format"),
        ("f.tsv", "its own format"),
    ],
)
def test_a_harmful_or_misleading_output_is_refused(fix, out, message):
    FRAME.to_csv("t.csv", index=False)
    write("more.csv", VERDICTS)
    assert message in fix("t.csv", out, status=2).err
    assert pd.read_csv("t.csv").equals(FRAME)
    assert (
        Path("verdicts.csv").read_text("utf-8") == Path("more.csv").read_text("utf-8") == VERDICTS
    )


def test_an_audit_learns_from_every_file_of_verdicts_and_replaces_none(sgr):
    FRAME.to_csv("t.csv", index=False)
    write("typed.csv", "sample,given,suggested,label\n0,cat,cat,dog\n1,dog,dog,\n")
    review("t.csv", {4: "cat"}, "page.csv")
    for name in ("typed.csv", "page.csv"):
        assert "holds verdicts" in sgr("audit", "t.csv", "--out", name, status=2).err
    sgr("audit", "t.csv", "--reviewed", "typed.csv", "--reviewed", "page.csv", "--out", "a.csv")
    assert set(pd.read_csv("a.csv").query("reviewed")["sample"]) == {0, 4}


def test_a_fix_may_replace_its_own_earlier_output(fix):
    FRAME.rename_axis("sample").to_csv("t.csv")
    np.savez("X.npz", X=FRAME[["x"]], y=np.array(["cat", "dog", "cat", "cat", "dog"]))
    for source, out in [("t.csv", "fixed.csv"), ("X.npz", "labels.csv")] * 2:
        fix(source, out)
    assert pd.read_csv("fixed.csv").label.tolist() == FIXED
    assert pd.read_csv("labels.csv").query("not drop").label.tolist() == FIXED


def test_a_fix_without_verdicts_votes_or_flags_is_refused(sgr):
    FRAME.to_csv("t.csv", index=False)
    assert "--reviewed" in sgr("fix", "t.csv", "--out", "fixed.csv", status=2).err


@pytest.mark.parametrize("source", ["X.npy", "t.csv"])
def test_a_separate_labels_file_can_be_fixed_repeatedly(fix, source):
    np.save("X.npy", FRAME[["x"]])
    FRAME.assign(kind="old").drop(columns="label").to_csv("t.csv", index=False)
    FRAME.label.rename("kind").to_csv("y.csv", index=False)
    assert "--labels 1.csv" in fix(source, "1.csv", "--labels", "y.csv", "--label", "kind").err
    assert load_dataset(source, labels="1.csv", label="kind").target.tolist() == FIXED
    assert "Nothing changes" in fix(source, "again.csv", "--labels", "1.csv").out
    fix(source, "2.csv", "--labels", "1.csv", verdicts="sample,label,drop\n4,cat,\n0,,True")
    fixed = load_dataset(source, labels="2.csv")
    assert (fixed.names, fixed.target.tolist()) == (["1", "3", "4"], ["dog", "cat", "cat"])
    assert fixed.data.ravel().tolist() == [2, 8, 9]


def test_a_compressed_table_is_written_compressed(fix):
    FRAME.to_csv("t.csv.gz", index=False)
    assert "must end in .csv.gz" in fix("t.csv.gz", "fixed.csv", status=2).err
    fix("t.csv.gz", "fixed.csv.gz")
    assert pd.read_csv("fixed.csv.gz").label.tolist() == FIXED
    FRAME.to_excel("t.xlsx", index=False)
    shutil.make_archive("t", "zip", base_dir="t.xlsx")
    fix("t.zip", "fixed.zip")
    shutil.unpack_archive("fixed.zip", "fixed")
    assert pd.read_excel("fixed/t.xlsx").label.tolist() == FIXED


def test_shards_come_back_in_their_layout_with_the_names_of_their_classes(fix):
    datasets = pytest.importorskip("datasets")
    classes = datasets.ClassLabel(names=["neg", "pos", "unused"])
    shards = {"train-00000-of-00002": [0, 1], "train-00001-of-00002": [1, 0]}
    Path("hub/data").mkdir(parents=True)
    for number, (name, labels) in enumerate([*shards.items(), ("test-00000-of-00001", [-1, -1])]):
        shard = datasets.Dataset.from_dict({"x": [number, number + 0.5], "label": labels})
        shard.cast_column("label", classes).to_parquet(f"hub/data/{name}.parquet")
    write("hub/README.md", "Six rows")
    Path("hub/data/test-00000-of-00001.parquet").chmod(0o600)
    rows = {x: row for row, x in enumerate(load_dataset("hub").samples["x"])}
    review("hub", {rows[0]: "unused", rows[1.5]: DROP, rows[2]: "pos"}, "verdicts.csv")

    assert "as a folder" in fix("hub", "fixed.parquet", verdicts=None, status=2).err
    assert "README.md" in fix("hub", "fixed", verdicts=None).err
    loaded = load_with_datasets("fixed")
    assert loaded["train"].to_dict() == {"x": [0, 0.5, 1], "label": [2, 1, 1]}
    assert loaded["test"].to_dict() == {"x": [2, 2.5], "label": [1, -1]}
    assert loaded["train"].features["label"] == classes
    assert Path("fixed/data/test-00000-of-00001.parquet").stat().st_mode & 0o777 == 0o600
    fix("hub", "other", verdicts=f"sample,label\n{rows[0]},7", status=2)
    assert not Path("other").exists()
