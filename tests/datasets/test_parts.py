"""Deciding which files of a folder are the data, and of which split."""

from pathlib import Path

import pandas as pd
import pytest
from PIL import Image
from support.array_files import SPLITS
from support.table_formats import SMALL_FRAME, save_table

from sgr_cli import load_dataset
from sgr_cli.datasets.parts import find_source_files

pytestmark = pytest.mark.usefixtures("sgr")  # for a temporary working folder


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
        save_table(f"set/{name}", SMALL_FRAME[2 * number :][:2].iloc[:, :: -1 if number else 1])
    save_table("set/sample_submission.csv", SMALL_FRAME[["label"]])
    Image.new("L", (2, 2)).save("set/logo.png")
    dataset = load_dataset("set")
    pd.testing.assert_frame_equal(dataset.samples, load_dataset(save_table("t.csv")).samples)
    assert (list(dataset.splits), list(dataset.target)) == (SPLITS, list(SMALL_FRAME.label))
    assert dataset.origin.skipped == ["logo.png", "sample_submission.csv"]


@pytest.mark.parametrize("stem", ["part", "train"])
def test_shards_without_a_test_part_have_no_splits(stem):
    save_table(f"set/{stem}-0.parquet", SMALL_FRAME[:4])
    save_table(f"set/{stem}-1.parquet", SMALL_FRAME[4:].assign(x=[6, 7], label=None))
    dataset = load_dataset("set")
    assert dataset.splits is None and dataset.samples.x.tolist() == [0, 1.5, 3, 4.5, 6, 7]
    assert dataset.target.tolist() == [*"abab", "", ""]


def test_images_are_the_samples_if_they_outnumber_the_tables():
    save_table("set/train.csv")
    for name in ("a_1.png", "b_1.png"):
        Image.new("L", (2, 2)).save(f"set/{name}")
    assert load_dataset("set").names == ["a_1.png", "b_1.png"]


def test_a_file_of_labels_in_the_folder_is_not_a_part():
    samples, labels = save_table("set/train.csv"), save_table("set/train_labels.csv")
    assert list(find_source_files(Path("set")).parts) == [samples, labels]
    found = find_source_files(Path("set"), labels)
    assert (found.format, found.parts) == ("delimited", {samples: "train"})
    assert found.skipped == ["train_labels.csv"]
