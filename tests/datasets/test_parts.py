"""Sources in parts, and packed ones."""

import bz2
import gzip
import json
import lzma
import struct
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from PIL import Image
from pyarrow import parquet
from scipy.io import savemat
from support.verdicts import load_with_datasets

from sgr_cli import load_dataset
from sgr_cli.common import limits
from sgr_cli.common.errors import InputError
from sgr_cli.datasets.formats.rewriting import rewrite_table

pytestmark = pytest.mark.usefixtures("sgr")
FRAME = pd.DataFrame({"x": np.arange(6) * 1.5, "kind": list("ppqqpq"), "label": list("ababab")})
PIXELS, Y = np.arange(36, dtype=np.uint8).reshape(6, 2, 3), np.array([0, 1, 2, 0, 1, 2], np.uint8)
SPLITS = ["train"] * 4 + ["test"] * 2
PACKERS = {".gz": gzip, ".bz2": bz2, ".xz": lzma}


def save(name, frame=FRAME):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if ".parquet" in name:
        frame.to_parquet(path)
    elif ".jsonl" in name:
        frame.to_json(path, orient="records", lines=True)
    else:
        (frame.to_excel if ".xlsx" in name else frame.to_csv)(path, index=False)
    return path


def with_class_names(name, codes, names=("neg", "pos", "other")):
    features = {"x": {"dtype": "float64", "_type": "Value"}}
    features["label"] = {"names": names, "_type": "ClassLabel"}
    notes = {"huggingface": json.dumps({"info": {"features": features}})}
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(
        pa.table({"x": np.arange(len(codes)) / 2, "label": codes}, metadata=notes), name
    )


def fix(sgr, source, out, verdicts, status=0):
    Path("verdicts.csv").write_text(f"sample,label,drop\n{verdicts}\n")
    return sgr("fix", source, "--reviewed", "verdicts.csv", "--out", out, status=status)


@pytest.mark.parametrize(
    "names",
    [
        [f"data/{x}.parquet" for x in ("train-0-of-2", "train-1-of-2", "test-0-of-1")],
        ["train/2.jsonl", "train/10.jsonl", "test/1.jsonl"],
        ["TrainData1.csv", "TrainData2.csv.gz", "my_test.csv"],
        ["train1.xlsx", "train2.xlsx", "test.xlsx"],
    ],
)
def test_a_folder_of_tables_is_one_table_with_splits(names):
    for number, name in enumerate(names):
        save(f"set/{name}", FRAME[2 * number :][:2].iloc[:, :: -1 if number else 1])
    save("set/sample_submission.csv", FRAME[["label"]])
    Image.new("L", (2, 2)).save("set/logo.png")
    dataset = load_dataset("set")
    pd.testing.assert_frame_equal(dataset.samples, load_dataset(save("t.csv")).samples)
    assert (list(dataset.splits), list(dataset.target)) == (SPLITS, list(FRAME.label))
    assert dataset.origin.skipped == ["logo.png", "sample_submission.csv"]


@pytest.mark.parametrize("stem", ["part", "train"])
def test_shards_without_a_test_part_have_no_splits(stem):
    save(f"set/{stem}-0.parquet", FRAME[:4])
    save(f"set/{stem}-1.parquet", FRAME[4:].assign(x=[6, 7], label=None))
    dataset = load_dataset("set")
    assert dataset.splits is None and dataset.samples.x.tolist() == [0, 1.5, 3, 4.5, 6, 7]
    assert dataset.target.tolist() == [*"abab", "", ""]


def test_an_unlabelled_part_counts_its_rows_anew_and_names_its_faults():
    save("set/train.csv", FRAME.assign(idx=range(6)))
    save("set/test.csv", FRAME.drop(columns="label").assign(idx=range(6)))
    dataset = load_dataset("set")
    assert dataset.names[5:7] == ["train/5", "test/0"] and list(dataset.samples) == ["x", "kind"]
    assert dataset.labelled.tolist() == [True] * 6 + [False] * 6
    assert dataset.origin.table.describe_row(7) == "line 3 in test.csv"


@pytest.mark.parametrize(
    ("name", "frame", "message"),
    [
        ("test.csv", FRAME.drop(columns="x"), "'x'"),
        ("test.csv", FRAME.assign(z=1), "'z'"),
        ("test.jsonl", FRAME, "formats"),
    ],
)
def test_parts_that_disagree_are_both_named(name, frame, message):
    save("set/train.csv"), save(f"set/{name}", frame)
    with pytest.raises(InputError, match=message) as caught:
        load_dataset("set")
    assert "train.csv" in str(caught.value) and name in str(caught.value)


def test_a_class_is_one_though_pandas_spells_it_with_decimals_in_one_part():
    save("set/train.csv", FRAME[:2].assign(label=[0, 1]))
    save("set/test.csv", FRAME[:2].assign(label=[1, None]))
    assert load_dataset("set").target.tolist() == ["0", "1", "1", ""]


def test_images_beside_their_tables_stay_the_samples():
    save("set/train.csv")
    for name in ("a_1.png", "b_1.png"):
        Image.new("L", (2, 2)).save(f"set/{name}")
    assert load_dataset("set").names == ["a_1.png", "b_1.png"]


@pytest.mark.parametrize("ending", ["csv", "csv.gz", "jsonl", "parquet", "xlsx"])
def test_a_fix_keeps_the_layout_and_may_label_a_part_without_labels(sgr, ending):
    save(f"set/a/train.{ending}", FRAME[:2]), save(f"set/b/train.{ending}", FRAME[2:4])
    save(f"set/test.{ending}", FRAME[4:].drop(columns="label"))
    fix(sgr, "set", "fixed", "2,b,\n5,,True")
    assert load_dataset("fixed").target.tolist() == [*"abbb", ""]
    assert (
        Path(f"fixed/a/train.{ending}").read_bytes() == Path(f"set/a/train.{ending}").read_bytes()
    )
    if ending in ("parquet", "xlsx"):
        assert "add an empty one" in fix(sgr, "set", "more", "5,a,", status=2).err
        assert not Path("more").exists()
    else:
        fix(sgr, "set", "more", "5,a,")
        assert load_dataset("more").target.tolist() == [*"abab", "", "a"]


def test_the_datasets_library_loads_fixed_packed_parts(sgr):
    save("packed/train.csv.gz", FRAME[:4]), save("packed/test.csv.gz", FRAME[4:])
    fix(sgr, "packed", "fixed", "0,b,\n4,,True")
    loaded = load_with_datasets("./fixed")
    assert [list(loaded[x]["label"]) for x in ("train", "test")] == [list("bbab"), ["b"]]


def test_class_names_go_both_ways():
    with_class_names("t.parquet", [1, 0, -1, 1])
    dataset = load_dataset("t.parquet")
    assert dataset.target.tolist() == ["pos", "neg", "", "pos"]
    Path("fixed.parquet").write_bytes(
        rewrite_table(dataset.origin.table, 1, {0: "other", 2: "neg"}, [1])
    )
    assert parquet.read_table("fixed.parquet")["label"].to_pylist() == [2, 0, 1]
    with pytest.raises(InputError, match="'7' is none of them: neg, pos, other"):
        rewrite_table(dataset.origin.table, 1, {0: "7"}, ())


@pytest.mark.parametrize("ending", [*PACKERS, ".zip"])
@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "t.parquet"])
def test_a_packed_table_is_read_and_comes_back_packed(name, ending):
    content, path = save(name).read_bytes(), Path(name + ending)
    if ending == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(f"folder/{name}", content)
            archive.writestr(f"__MACOSX/folder/._{name}", "")
    else:
        path.write_bytes(PACKERS[ending].compress(content))
    dataset, plain = load_dataset(path), load_dataset(name)
    pd.testing.assert_frame_equal(dataset.samples, plain.samples)
    fixed = Path(f"fixed{dataset.origin.table.extension}")
    fixed.write_bytes(rewrite_table(dataset.origin.table, 2, {0: "b"}, [1]))
    if ending == ".zip":
        content = zipfile.ZipFile(fixed).read(f"folder/{name}")
    else:
        content = PACKERS[ending].decompress(fixed.read_bytes())
    assert content == rewrite_table(plain.origin.table, 2, {0: "b"}, [1])
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match="Is it a complete"):
        load_dataset(path)


@pytest.mark.parametrize("name", ["t.csv.gz", "t.zip"])
def test_a_file_that_inflates_past_the_limit_is_refused_without_being_held(monkeypatch, name):
    Path("t.csv.gz").write_bytes(gzip.compress(b"1,a\n" * 2**18) * 60)
    with zipfile.ZipFile("t.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("t.csv", bytes(60 * 2**20))
    load_dataset(save("small.csv.gz"))  # which imports what reading needs
    monkeypatch.setattr(limits, "TABLE_BYTES", 55 * 2**20)
    tracemalloc.start()
    with pytest.raises(InputError, match="Too many bytes"):
        load_dataset(name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 55 * 2**20


@pytest.mark.parametrize(
    ("ending", "limit", "value"),
    [
        ("csv.gz", "TABLE_BYTES", 9000),
        ("csv", "SAMPLES", 10),
        ("parquet", "SAMPLES", 10),
        ("parquet", "PARQUET_BYTES", 9000),
    ],
)
def test_limits_hold_for_all_parts_together(monkeypatch, ending, limit, value):
    monkeypatch.setattr(limits, limit, value)
    frame = FRAME.assign(kind="long " * 200)
    assert len(load_dataset(save(f"set/train.{ending}", frame).parent)) == 6
    with pytest.raises(InputError, match="Too many"):
        load_dataset(save(f"set/test.{ending}", frame).parent)


@pytest.mark.parametrize(
    "names",
    [
        "x_train y_train x_test y_test",
        "Xtrain Ytrain Xtest Ytest",
        "train_images train_labels test_images test_labels",
        "Tr_dataMatrix Tr_sampleLabels Tt_dataMatrix Tt_sampleLabels",
        "Xtr Ytr Xte Yte",
    ],
)
def test_variables_for_each_split(names):
    rows = np.tile(PIXELS.reshape(6, -1), 2)
    variables = dict(zip(names.split(), [rows[:4], Y[:4], rows[4:], Y[4:]], strict=True))
    np.savez("t.npz", **variables)
    savemat("t.mat", {name: array.T for name, array in variables.items()})
    for source in ("t.npz", "t.mat"):
        dataset = load_dataset(source)
        assert np.array_equal(dataset.data, rows) and np.array_equal(dataset.target, Y)
        assert dataset.splits.tolist() == SPLITS


def test_variables_may_lack_test_labels_and_must_agree(caplog):
    np.savez("t.npz", x_train=PIXELS[:4], y_train=Y[:4], x_test=PIXELS[4:])
    assert load_dataset("t.npz").target.tolist() == [*"0120", "", ""]
    assert len(load_dataset("t.npz", variable="x_train")) == 4 and "Only x_train" in caplog.text
    np.savez("t.npz", x_train=PIXELS[:4], y_train=Y[:4], x_test=PIXELS[4:, :, :2])
    with pytest.raises(InputError, match=r"\(2, 3\) in x_train, and \(2, 2\) in x_test"):
        load_dataset("t.npz")
    np.savez("t.npz", x_train=PIXELS[:4], y_train=Y[:4], x_test=PIXELS[3:], y_test=Y[4:])
    with pytest.raises(InputError, match=r"y_test.*does not hold one label for each"):
        load_dataset("t.npz")
    np.savez(
        "t.npz",
        x_train=PIXELS[:4],
        y_train=Y[:4],
        x_test=PIXELS[4:],
        test_ids=[7, 8],
        x_extra=PIXELS,
    )
    assert load_dataset("t.npz").target.tolist() == [*"0120", "", ""] and "x_extra" in caplog.text
    np.savez(
        "t.npz",
        x_train=PIXELS[:4],
        y_train=Y[:4],
        noisy_train=Y[1:5],
        x_test=PIXELS[4:],
        y_test=Y[4:],
    )
    assert load_dataset("t.npz", label="noisy_train").target.tolist() == [1, 2, 0, 1, 1, 2]
    np.savez("t.npz", X=PIXELS, y=Y, train_rows=np.eye(3), test_rows=np.eye(3))
    assert load_dataset("t.npz").splits is None


@pytest.mark.parametrize("endings", [[""], [".gz"], ["", ".gz"]])
def test_mnists_files(monkeypatch, endings):
    Path("set").mkdir()
    for split, rows in (("train", slice(4)), ("t10k", slice(4, 6))):
        for kind, array in (("images-idx3", PIXELS[rows]), ("labels-idx1", Y[rows])):
            content = struct.pack(f">2xBB{array.ndim}I", 8, array.ndim, *array.shape)
            for ending in endings:
                pack = gzip.compress if ending else bytes
                Path(f"set/{split}-{kind}-ubyte{ending}").write_bytes(
                    pack(content + array.tobytes())
                )
    dataset = load_dataset("set")
    np.testing.assert_array_equal(dataset.images, PIXELS.astype(float), strict=True)
    assert (list(dataset.target), list(dataset.splits)) == (list(Y), SPLITS)
    monkeypatch.setattr(limits, "VALUES", 30)
    with pytest.raises(InputError, match="Too many values"):
        load_dataset("set")
