"""A separate file of labels, and the matching of its rows to the samples."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.io import savemat
from support.tables import write_text

from sgr_cli import load_dataset
from sgr_cli.common.errors import InputError

X = np.arange(8.0).reshape(4, 2)
LABELS = ["cat", "dog", "", "cat"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("X.npy", X)
    Path("photos").mkdir()
    for name in ("1.png", "2.jpg", "3.png", "10.png"):
        Image.new("L", (2, 2), len(name)).save(f"photos/{name}")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("labels.txt", "cat\ndog\n\ncat\n\n"),
        ("labels.csv", 'label\r\ncat\r\ndog\r\n""\r\ncat'),
        ("labels.csv", "cat\ndog\n?\ncat"),
        ("labels.json", '["cat", "dog", null, "cat"]'),
        ("labels.csv", "who;Label\nAl;cat\nAl;dog\nBo;\nBo;cat"),
    ],
)
@pytest.mark.parametrize("source", ["X.npy", "photos"])
def test_labels_without_names_are_matched_by_order(source, name, text):
    if source == "photos":  # where sorted() puts 10.png before 2.jpg
        with pytest.raises(InputError, match=r"ambiguous.*2\.jpg before 10\.png"):
            load_dataset(source, labels=write_text(text, name))
        Path("photos/10.png").rename("photos/4.png")
    dataset = load_dataset(source, labels=write_text(text, name))
    assert dataset.target.tolist() == LABELS and Path(name) in dataset.origin.files


def test_labels_are_read_from_parquet_and_from_savetxt():
    frame = pd.DataFrame({"kind": ["cat", "dog", None, "cat"], "right": "cat"})
    frame.to_parquet("labels.parquet")
    dataset = load_dataset("X.npy", labels="labels.parquet", label="kind", truth="right")
    assert (dataset.target.tolist(), dataset.truth.tolist()) == (LABELS, ["cat"] * 4)
    np.savetxt("labels.txt", [1, 2, 2, 1])
    savemat("columns.mat", {"X": X.T})
    dataset = load_dataset("columns.mat", labels="labels.txt")
    assert (dataset.target.tolist(), dataset.data.tolist()) == ([1, 2, 2, 1], X.tolist())


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("X.npy", "sample,label\n3,cat\n1,dog\n0,cat"),
        ("photos", "sample,label\n10.png,cat\n2.jpg,dog\n1.png,cat"),
        ("photos", "id,label\n10,cat\n2,dog\n1,cat\n99,dog"),
        ("photos", "photo,label\nphotos/10.png,cat\nphotos\\2.jpg,dog\nphotos/1.png,cat"),
        ("t.csv", "label,bird_id\ncat,d\ndog,b\ncat,a"),
        ("t.csv", "label,bird\ncat,d\ndog,b\ncat,a\n,c"),
        ("X.npy", "sample_id,label\n3,cat\n1,dog\n0,cat\n2,"),
        ("X.npy", "sample,label\n3.0,cat\n1.0,dog\n0.0,cat\n2.0,"),
        (
            "photos",
            "id,image,label\n1,/data/upload/3/0a1b2c3d-10.png,cat\n2,/data/upload/3/ffee0011-2.jpg,"
            "dog\n3,/data/local-files/?d=photos%2F1.png,cat",
        ),
        ("photos", "photo,label\n010,cat\n002,dog\n001,cat\n003,"),
        ("photos", "photo,label\n10.jpg,cat\n2.jpg,dog\n1.jpg,cat\n3.jpg,"),
    ],
)
def test_labels_are_matched_by_id_or_path(source, text):
    write_text("bird_id,x,label\na,1,old\nb,2,old\nc,3,old\nd,5,old", "t.csv")
    dataset = load_dataset(source, labels=write_text(text))
    assert dataset.target.tolist() == LABELS
    assert not dataset.is_table or list(dataset.samples) == ["x"]


@pytest.mark.parametrize("name", ["list.txt", "list.csv"])
@pytest.mark.parametrize("header", ["", "path label\n", "# Exported\n;;\n"])
@pytest.mark.parametrize("gap", [" ", ";", "\t", ",", " ; "])
def test_lines_of_a_path_and_a_label_are_read_with_any_separator(name, header, gap):
    Path("photos/1.png").rename("photos/1, at home.png")
    pairs = [("./photos/10.png", "big cat"), ("1, at home.png", "0"), ("photos\\2.jpg", "0")]
    labels = write_text(header + "".join(f"{path}{gap}{label}\r\n" for path, label in pairs), name)
    assert load_dataset("photos", labels=labels).target.tolist() == ["0", "0", "", "big cat"]


def test_lines_may_name_samples_without_an_ending_but_a_label_may_hold_spaces():
    write_text("id,x\na,1\nb,2\nc,3", "t.csv")
    for text, labels in (("c;1\na;2\nb;1", "211"), ("a y\na z\na y", ["a y", "a z", "a y"])):
        assert load_dataset("t.csv", labels=write_text(text, "l.txt")).target.tolist() == list(
            labels
        )


def test_labels_are_read_from_json_and_from_named_arrays():
    assert list(load_dataset("X.npy", labels=write_text("[2, 0, 0, 1]", "y.json")).target) == [
        2,
        0,
        0,
        1,
    ]
    np.save("hot.npy", np.eye(3)[[2, 0, 0, 1]])
    assert load_dataset("X.npy", labels="hot.npy").target.tolist() == [2, 0, 0, 1]
    np.savez("human.npz", clean=[0, 0, 1, 1], worse=[0, 1, 1, 0])
    with pytest.raises(InputError, match=r"clean \(4\), worse \(4\).*data\.label"):
        load_dataset("X.npy", labels="human.npz")
    dataset = load_dataset("X.npy", labels="human.npz", label="worse", truth="clean")
    assert (list(dataset.target), list(dataset.truth)) == ([0, 1, 1, 0], [0, 0, 1, 1])
    np.savez("parts.npz", x_test=X[:2], y_test=[1, 0], x_train=X, y_train=[0, 0, 1, 1])
    dataset = load_dataset("parts.npz", labels="human.npz", label="worse")
    assert dataset.target.tolist() == [0, 1, 1, 0, 1, 0]


@pytest.mark.parametrize("ending", ["jsonl", "csv"])
def test_images_take_the_labels_of_the_metadata_beside_them(ending):
    for split, labels in (("train", ["b", "a"]), ("test", ["a", "c"])):
        Path("set", split).mkdir(parents=True)
        for name in ("x_1.png", "y_1.png"):
            Image.new("L", (2, 2)).save(f"set/{split}/{name}")
        frame = pd.DataFrame({"file_name": ["y_1.png", "x_1.png"], "kind": labels})
        text = (
            frame.to_csv(index=False)
            if ending == "csv"
            else frame.to_json(lines=True, orient="records")
        )
        write_text(text, f"set/{split}/metadata.{ending}")
    dataset = load_dataset("set", label="kind")
    assert list(dataset.target) == list("caab") and list(dataset.splits[1:3]) == ["test", "train"]
    assert (
        not dataset.origin.skipped and Path(f"set/test/metadata.{ending}") in dataset.origin.files
    )
    assert load_dataset("set/train", label="kind").target.tolist() == ["a", "b"]
    with pytest.raises(InputError, match=r"metadata\.\w+ has no column 'label'.*kind"):
        load_dataset("set")


def test_ids_that_a_spreadsheet_took_for_numbers_still_match():
    write_text("id,x\n001,1\n002,2\n003,3\n010,5", "t.csv")
    labels = write_text("id,label\n10,cat\n2,dog\n1,cat")
    assert load_dataset("t.csv", labels=labels).target.tolist() == LABELS


def test_a_shared_column_in_another_order_is_never_matched_by_order():
    write_text("ticket,x\n507,1\n93,2\n2210,3\n14,5", "t.csv")
    same = write_text("ticket,label\n507,cat\n93,dog\n2210,\n14,cat", "same.csv")
    assert load_dataset("t.csv", labels=same).target.tolist() == LABELS
    labels = write_text("ticket,label\n14,cat\n93,dog\n507,cat\n2210,")
    with pytest.raises(InputError, match=r"another order.*--id ticket"):
        load_dataset("t.csv", labels=labels)
    assert load_dataset("t.csv", labels=labels, id="ticket").target.tolist() == LABELS


@pytest.mark.parametrize(
    ("text", "labels", "notice"),
    [
        ("id,label\n1,a\n2,b\n3,c", ["", "a", "b", "c"], "positions, counted from 0"),
        (",label\n3,a\n1,b\n0,c\n2,d", ["a", "b", "c", "d"], "matched in the order"),
        (",label\n0,a\n1,b\n2,c\n3,d", ["a", "b", "c", "d"], None),
        ("id,label\n0,a\n1,b\n2,c\n3,d", ["a", "b", "c", "d"], None),
    ],
)
def test_a_warning_says_whether_rows_went_by_position_or_by_order(caplog, text, labels, notice):
    assert load_dataset("X.npy", labels=write_text(text)).target.tolist() == labels
    assert notice in caplog.text if notice else not caplog.text


def test_ids_that_count_from_one_never_shift_an_arrays_labels():
    dataset = load_dataset("X.npy", labels=write_text("id,label\n1,cat\n2,dog\n3,\n4,cat"))
    assert (dataset.target.tolist(), dataset.names) == (LABELS, ["1", "2", "3", "4"])


def test_rows_of_a_larger_set_do_not_rename_an_arrays_samples():
    dataset = load_dataset("X.npy", labels=write_text("row,label\n2,cat\n17,dog\n40,\n41,cat"))
    assert (dataset.target.tolist(), dataset.names) == (LABELS, ["0", "1", "2", "3"])


@pytest.mark.parametrize(("source", "name"), [("X.npy", "1"), ("photos", "2.jpg"), ("t.csv", "1")])
def test_dropped_samples_are_gone_and_the_rest_keep_their_names(source, name):
    write_text("x\n1\n2\n3\n5", "t.csv")
    Path("photos/10.png").rename("photos/4.png")
    whole = load_dataset(source, labels=write_text("a\nb\nc\nd"))
    dataset = load_dataset(source, labels=write_text("label,drop\na,\nb,TRUE\nc,False\nd,"))
    assert dataset.names == [other for other in whole.names if other != name]
    assert dataset.target.tolist() == ["a", "c", "d"]
    np.testing.assert_array_equal(dataset.data, whole.data[[0, 2, 3]])


@pytest.mark.parametrize(
    ("source", "text", "message"),
    [
        ("X.npy", "a\nb\nc", "4 samples, but 3 rows"),
        ("X.npy", "species\na\nb\na\nb", "first line is a header"),
        ("X.npy", "id,breed\n0,a\n1,b\n2,c", "no column 'label'"),
        ("X.npy", "sample,label\n0,a\n7,b", "Unknown samples.*'7'"),
        ("X.npy", "id,label\n2,a\n4,b\n1,a\n3,b", "1 to 4, shuffled"),
        ("X.npy", "row_id,label\n2,a\n4,b\n1,a\n3,b", "1 to 4, shuffled"),
        ("X.npy", "sample,label\n0,a\n0,b", "line 3.*second time"),
        ("X.npy", "sample,label,drop\n0,a,maybe", "line 2.*'maybe'"),
        ("photos", "sample,label\n1,a\n1.png,b", r"line 3.*'1\.png' a second time"),
        ("photos", "1.png 0\n2.jpg 0 1 1\n3.png 1", "Line 2.*not a path and one label"),
        ("photos", "1.png;0;train\n2.jpg;1;test", "Line 1.*not a path and one label"),
        ("photos", "file,label\nw,a\nx,b\ny,a\nz,b", "Unknown samples.*'w'"),
    ],
)
def test_labels_that_do_not_fit_are_refused(source, text, message):
    with pytest.raises(InputError, match=message):
        load_dataset(source, labels=write_text(text))
