"""The command `sgr fix`. How each format is written back is tested with the formats."""

import json
import re
import shutil
import stat
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import make_blobs
from support.verdicts import DROP, load_with_datasets, review

from sgr_cli import flip_labels, load_dataset

VERDICTS = "sample,label,drop\n0,dog,\n1,dog,\n2,,True\n3,cat,\n"
FRAME = pd.DataFrame({"x": [1.5, 2, 4, 8, 9], "label": ["cat", "dog", "cat", None, "dog"]})
FIXED = ["dog", "dog", "cat", "dog"]


@pytest.fixture
def fix(sgr):
    def run(source, out, *flags, verdicts=VERDICTS, status=0):
        if verdicts:
            write("verdicts.csv", verdicts)
        return sgr("fix", source, "--reviewed", "verdicts.csv", "--out", out, *flags, status=status)

    return run


def write(name, text):
    Path(name).write_text(text, "utf-8")


def test_a_table_is_corrected_and_the_changes_are_counted(fix):
    FRAME.to_csv("t.csv", index=False)
    Path("t.csv").chmod(0o600)
    said = fix("t.csv", "fixed.csv")
    assert pd.read_csv("fixed.csv").label.tolist() == FIXED and pd.read_csv("t.csv").equals(FRAME)
    assert stat.S_IMODE(Path("fixed.csv").stat().st_mode) == 0o600
    assert "Labels changed: 2 of 5. Samples dropped: 1." in said.out
    assert re.search(r"cat +2 +1 +1 +1 +1\s+dog +2 +0 +1 +0 +3\s+\(no label\) +1 +1", said.out)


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
    said = fix("t.csv", "other.csv", "--reviewed", "more.csv", status=2)
    assert "Line 4 of verdicts.csv and line 3 of more.csv disagree" in said.err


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


def test_there_must_be_something_to_apply(sgr):
    FRAME.to_csv("t.csv", index=False)
    assert "--reviewed" in sgr("fix", "t.csv", "--out", "fixed.csv", status=2).err


@pytest.mark.parametrize("source", ["X.npy", "t.csv"])
def test_labels_kept_apart_come_back_as_a_labels_file_round_after_round(fix, source):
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


def photos(*names):
    """Each has its number in the list as its grey value."""
    for number, name in enumerate(names):
        Path("im", name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (2, 2), number).save(f"im/{name}", "png")


def photos_in(folder):
    files = filter(Path.is_file, Path(folder).rglob("*"))
    return {x.relative_to(folder).as_posix(): Image.open(x).getpixel((0, 0)) for x in files}


def test_images_can_get_a_labels_file(fix):
    photos("-cat/1.png", "-cat/2.png", "dog/1.png", "dog/2.png")
    fix("im", "labels.csv", verdicts="sample,label,drop\n-cat/2.png,dog,\ndog/1.png,,True")
    fixed = load_dataset("im", labels="labels.csv")
    assert fixed.names == ["-cat/1.png", "-cat/2.png", "dog/2.png"]
    assert fixed.target.tolist() == ["-cat", "dog", "dog"]


def test_photos_come_out_as_photos_and_a_second_fix_moves_none(fix):
    photos("cat/1.png", "cat/2.png", "cat/3.png", "dog/1.png", "dog/2.png")
    before = photos_in("im")
    review("im", {0: "dog", 1: "dog", 4: DROP}, "verdicts.csv")
    fix("im", "once", verdicts=None)
    right = {"cat/3.png": 2, "dog/1.png": 3, "dog/1 (2).png": 0, "dog/2 (2).png": 1}
    assert photos_in("once") == right and photos_in("im") == before
    assert "Nothing changes" in fix("once", "twice", verdicts=None).out
    assert photos_in("twice") == right


def test_a_verdict_follows_a_renamed_photo_but_not_one_that_changed_its_class(fix):
    photos("cat/1.png", "cat/2.png", "cat/3.png", "dog/4.png", "dog/5.png")
    review("im", {0: "eel", 1: "eel", 2: DROP, 3: "dog"}, "verdicts.csv")
    Path("im/cat/1.png").rename("im/cat/tom.png")
    Path("im/cat/2.png").rename("im/dog/2.png")
    Path("im/dog").rename("im/hound")
    said = fix("im", "fixed", verdicts=None)
    right = {"eel/tom.png": 0, "hound/2.png": 1, "hound/4.png": 3, "hound/5.png": 4}
    assert photos_in("fixed") == right
    assert "2 (cat/2.png, dog/4.png). For each, its sample has been given another label" in said.err


def test_a_new_photo_does_not_take_the_verdict_on_its_name(fix):
    photos("cat/1.png", "cat/2.png", "dog/3.png")
    review("im", {0: DROP, 1: "dog"}, "verdicts.csv")
    Image.new("L", (2, 2), 9).save("im/cat/1.png")
    assert "skipped: 1 (cat/1.png)" in fix("im", "fixed", verdicts=None).err
    assert photos_in("fixed") == {"cat/1.png": 9, "dog/2.png": 1, "dog/3.png": 2}


@pytest.mark.parametrize("top", ["", "cat/", "all/train/"])
def test_a_photo_keeps_its_path_but_for_its_class_folder(fix, top):
    names = ["cat/shoot1/0.png", "cat/shoot2/0.png", "cat/cat/1.png", "dog/a.png", "dog/A.png"]
    photos(*(top + name for name in names))
    Path(f"im/{top}dog/broken.png").write_bytes(b"?")
    fix("im", "fixed", verdicts=f"sample,label\n{top}cat/shoot2/0.png,dog\n{top}cat/cat/1.png,dog")
    Path(f"fixed/{top}dog/broken.png").unlink()  # which shows that it was copied
    names[1:3] = "dog/shoot2/0.png", "dog/cat/1.png"
    assert photos_in("fixed") == {top + name: number for number, name in enumerate(names)}


def test_only_a_drop_leaves_a_photo_out(fix):
    names = ["train/cat/1.png", "train/dog/2.png", "test/3.png", "test/4.png", "test/5.png"]
    photos(*names)
    said = fix("im", "fixed", verdicts="sample,label,drop\ntest/3.png,dog,\ntest/5.png,,True")
    assert photos_in("fixed") == {names[0]: 0, names[1]: 1, "test/dog/3.png": 2, names[3]: 3}
    assert "1 (test/4.png)" in said.err


def test_a_class_that_one_split_lacks_is_told_of_since_a_loader_numbers_each_apart(fix):
    photos(*(f"{x}/{y}/{n}.png" for x in ("train", "valid") for y in ("cat", "eel") for n in "12"))
    said = fix("im", "same", verdicts="sample,label\nvalid/cat/1.png,eel")
    assert "lacks" not in said.err and "valid/cat/1.png is now valid/eel/1 (2).png" in said.err
    said = fix("im", "fixed", verdicts="sample,label\ntrain/cat/1.png,dog")
    assert "valid lacks dog" in said.err
    train, valid = (
        load_with_datasets("imagefolder", data_dir=f"fixed/{x}")["train"].features["label"]
        for x in ("train", "valid")
    )
    assert (train.str2int("eel"), valid.str2int("eel")) == (2, 1)


def test_files_without_class_folders_get_them_and_an_images_ending(fix):
    photos("a.happy", "day2/b.sad", "c.sad")
    write("y.csv", "sample,label\na.happy,cat\nday2/b.sad,dog\nc.sad,?\n")
    fix("im", "fixed", "--labels", "y.csv", verdicts="sample,label\nb.sad,cat")
    assert photos_in("fixed") == {"cat/a.happy.png": 0, "cat/day2/b.sad.png": 1, "c.sad": 2}


def test_labels_in_an_order_that_could_be_either_move_no_photo(fix):
    photos("1.png", "2.png", "10.png")
    write("y.txt", "cat\ndog\ncat\n")
    said = fix("im", "fixed", "--labels", "y.txt", verdicts="sample,label\n1.png,dog", status=2)
    assert "order" in said.err and not Path("fixed").exists()


def test_images_that_a_table_names_keep_their_paths_below_their_split(fix):
    photos("cat/x/1.png", "cat/y/1.png", "dog/x/1.png")
    rows = "im/cat/x/1.png,cat,train\nim/cat/y/1.png,cat,test\nim/dog/x/1.png,dog,train"
    write("t.csv", f"file,label,split\n{rows}")
    fix("t.csv", "fixed", verdicts="sample,label\nim/cat/x/1.png,eel")
    assert photos_in("fixed") == {
        "train/eel/x/1.png": 0,
        "test/cat/y/1.png": 1,
        "train/dog/x/1.png": 2,
    }


@pytest.mark.parametrize("name", ["..", "../out", "a/b", "..\\out", ".hidden"])
def test_no_class_leads_outside_the_folder(fix, name):
    photos("cat/1.png", "dog/2.png")
    fix("im", "deep/fixed", verdicts=f"sample,label\ncat/1.png,{name}")
    assert [path.name for path in Path("deep").iterdir()] == ["fixed"]
    assert sorted(x.count("/") for x in load_dataset("deep/fixed").names) == [1, 1]


@pytest.mark.parametrize(("out", "message"), [("im", "exists"), ("im/new", "among the samples")])
def test_the_new_folder_harms_no_other(fix, out, message):
    photos("cat/1.png", "dog/2.png")
    assert message in fix("im", out, verdicts="sample,label\ncat/1.png,dog", status=2).err


def test_an_interrupted_fix_leaves_no_folder(fix, monkeypatch):
    def copy_one(source, target):
        if source.name == "2.png":
            raise KeyboardInterrupt
        shutil.copyfile(source, target)

    photos("cat/1.png", "dog/2.png")
    monkeypatch.setattr(shutil, "copy2", copy_one)
    fix("im", "fixed", verdicts="sample,label\ncat/1.png,dog", status=130)
    assert sorted(path.name for path in Path().iterdir()) == ["im", "verdicts.csv"]


def blobs():
    X, truth = make_blobs(240, 4, centers=3, random_state=0)
    return pd.DataFrame(X).add_prefix("x"), truth, flip_labels(truth, level=0.1, random_state=0)


def test_flagged_labels_change_only_on_request_and_never_against_a_verdict(fix):
    table, truth, given = blobs()
    kept, corrected, unseen = np.split(np.flatnonzero(given != truth), [1, 10])
    table.assign(label=given).to_csv("t.csv", index=False)
    said = {"sample": [*kept, *corrected], "label": [*given[kept], *truth[corrected]]}
    verdicts = pd.DataFrame(said).to_csv(index=False)
    fix("t.csv", "reviewed.csv", verdicts=verdicts)
    assert np.flatnonzero(pd.read_csv("reviewed.csv").label != given).tolist() == list(corrected)

    assert "not reviewed" in fix("t.csv", "all.csv", "--accept-flagged", verdicts=verdicts).out
    labels = pd.read_csv("all.csv").label.to_numpy()
    assert labels[kept] == given[kept] and (labels[unseen] == truth[unseen]).mean() > 0.8


def test_only_a_verdict_changes_a_test_label(fix):
    table, truth, given = blobs()
    is_test = np.arange(len(table)) % 3 == 0
    table.assign(label=given, part=np.where(is_test, "test", "train")).to_csv("t.csv", index=False)
    row = np.flatnonzero(is_test & (given != truth))[0]
    flags = "--accept-flagged", "--split", "part"
    said = fix("t.csv", "fixed.csv", *flags, verdicts=f"sample,label\n{row},{truth[row]}")
    is_changed = pd.read_csv("fixed.csv").label != given
    assert np.flatnonzero(is_changed & is_test).tolist() == [row] and is_changed.sum() > 5
    assert "val and test" in said.err


def test_data_for_training_loses_only_doubtful_training_samples_and_says_which(fix):
    X, truth = make_blobs(600, 4, centers=3, cluster_std=2.5, random_state=0)
    given = flip_labels(truth, level=0.25, random_state=0)
    given[:5] = -1
    split = np.where(np.arange(600) % 4 == 3, "test", "train")
    table = pd.DataFrame(X.round(3)).add_prefix("x").assign(id=range(600), split=split, label=given)
    table.to_csv("t.csv", index=False)
    kept = table.query("split == 'train' and label != @truth and label >= 0")[:10]
    verdicts = kept[["id", "label"]].to_csv(index=False, header=["sample", "label"])
    said = fix("t.csv", "training.csv", "--for-training", verdicts=verdicts)
    fix("t.csv", "accepted.csv", "--accept-flagged", verdicts=verdicts)

    written, accepted = pd.read_csv("training.csv"), pd.read_csv("accepted.csv")
    assert written.equals(accepted.loc[written.id].reset_index(drop=True)) and len(accepted) == 600
    untouched = table.query("split == 'test' or label < 0 or id in @kept.id")
    assert written.set_index("id").label[untouched.id].tolist() == untouched.label.tolist()
    gone = table.drop(index=written.id)
    assert (gone.label != truth[gone.id]).mean() > 0.5 and "for training only" in said.out
    for label, count in gone.label.value_counts().items():
        after = (written.label == label).sum()
        assert re.search(rf"^ ?{label} .* {count} +{after} *$", said.out, re.M)


def crowd(labels=None, ids=True):
    """Writes t.csv and three annotators' votes on all rows but the last twenty."""
    table, truth, given = blobs()
    table = table.assign(label=given if labels is None else labels)
    table.rename_axis("id").to_csv("t.csv", index=ids)
    votes = {f"p{n}": flip_labels(truth, level=0.3, random_state=n) for n in range(3)}
    pd.DataFrame(votes)[:-20].rename_axis("sample").to_csv("votes.csv")
    return table.label, truth


@pytest.mark.parametrize("labels", [None, ""])
def test_votes_give_their_consensus_and_the_counts_compare_with_the_source(sgr, labels):
    _, truth = crowd(labels)
    said = sgr("fix", "t.csv", "--votes", "votes.csv", "--out", "fixed.csv")
    before, after = (pd.read_csv(x, dtype=str).label.fillna("") for x in ("t.csv", "fixed.csv"))
    assert (after == truth.astype(str))[:-20].mean() > 0.95 and after[-20:].equals(before[-20:])
    n_changed = (before != after).sum()
    assert f"changed: {n_changed} of 240 (not reviewed: {n_changed} by the votes)" in said.out
    for label in "012":
        was, is_now = before == label, after == label
        counts = was.sum(), (was & ~is_now).sum(), (is_now & ~was).sum(), 0, is_now.sum()
        assert re.search(" +".join(map(str, [label, *counts])), said.out)


def test_votes_overrule_no_verdict_that_was_given_before_them(fix):
    given, truth = crowd()
    rows = np.flatnonzero(given != truth)[:5].tolist()
    review("t.csv", {row: str(given[row]) for row in rows}, "verdicts.csv")
    fix("t.csv", "fixed.csv", "--votes", "votes.csv", verdicts=None)
    assert pd.read_csv("fixed.csv").label[rows].equals(given[rows])


def test_votes_by_position_never_replace_a_tables_labels(sgr):
    crowd(ids=False)
    said = sgr("fix", "t.csv", "--votes", "votes.csv", "--out", "fixed.csv")
    assert "same ids" in said.err and list(pd.read_csv("fixed.csv")) == ["sample", "label", "drop"]


def test_votes_for_other_classes_are_refused(sgr):
    crowd(["cat", "dog", "eel"] * 80)
    sgr("fix", "t.csv", "--votes", "votes.csv", "--out", "fixed.csv", status=2)


def test_votes_fill_a_mark_only_once_it_is_said_to_mean_no_label(sgr):
    crowd([-1, 0, 1, 2] * 60)
    command = "fix", "t.csv", "--votes", "votes.csv", "--out", "fixed.csv"
    assert "--unlabelled -1" in sgr(*command).err
    assert (pd.read_csv("fixed.csv").label[::4] == -1).all()
    sgr(*command, "--unlabelled", "-1")
    assert (pd.read_csv("fixed.csv").label[:-20] >= 0).all()


def test_votes_change_no_test_label(sgr):
    given, _ = crowd()
    pd.read_csv("t.csv").assign(split=["train", "test"] * 120).to_csv("t.csv", index=False)
    said = sgr("fix", "t.csv", "--votes", "votes.csv", "--out", "fixed.csv")
    is_changed = pd.read_csv("fixed.csv").label != given
    assert is_changed[::2].any() and not is_changed[1::2].any() and "val and test" in said.err


def test_lone_annotations_a_ground_truth_and_an_authors_latest_stand(sgr):
    def annotation(who, label, **more):
        result = [{"from_name": "label", "value": {"choices": [f"c{label}"]}}]
        return {"completed_by": who, "result": result, **more}

    table, truth, given = blobs()
    tasks = [
        {"id": row, "data": data, "annotations": [annotation(1, given[row])]}
        for row, data in enumerate(table.to_dict("records"))
    ]
    right, wrong = np.flatnonzero(given == truth)[0], np.flatnonzero(given != truth)[0]
    tasks[right]["annotations"].append(annotation(2, given[right]))
    tasks[wrong]["annotations"] = [annotation(who, truth[wrong]) for who in (2, 3)]
    tasks[wrong]["annotations"].append(annotation(1, given[wrong], ground_truth=True))
    older = annotation(1, (given[-1] + 1) % 3, updated_at="2024-01-01T00:00:00Z")
    tasks[-1]["annotations"] = [annotation(1, given[-1], updated_at="2024-02-01T00:00:00Z"), older]
    write("t.json", json.dumps(tasks))
    assert "Nothing changes" in sgr("fix", "t.json", "--out", "plain.csv").out
    sgr("fix", "t.json", "--accept-flagged", "--out", "all.csv")
    plain, accepted = (pd.read_csv(x).label.str[1:].astype(int) for x in ("plain.csv", "all.csv"))
    assert plain.tolist() == given.tolist() and accepted[wrong] == given[wrong]
    assert (accepted != truth).sum() < (given != truth).sum() / 2


def test_a_packed_table_comes_back_packed(fix):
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


def test_an_audit_that_cannot_judge_says_so(fix):
    FRAME.to_csv("t.csv", index=False)
    said = fix("t.csv", "fixed.csv", "--accept-flagged")
    assert "too few" in said.err and pd.read_csv("fixed.csv").label.tolist() == FIXED
