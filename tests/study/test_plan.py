"""Planning a study: which rows it keeps, and what it refuses before any work."""

from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat
from support.studies import FIXED_SPLIT, GROUPED, ONE_SVM, ROWS, RUN, csv_bytes, manifest, sets

from sgr_cli.common import limits
from sgr_cli.features import FeaturePipeline


@pytest.mark.parametrize(
    ("column", "values", "changes", "message"),
    [
        ("patient", ROWS % 7, ["data.group=patient", "data.drop=null"], "on more than one side"),
        ("part", "train", [], "no labelled sample to test on"),
        ("part", "train", [GROUPED], "needs test samples"),
        ("patient", ROWS // 5 % 5, [GROUPED, "splits.train_fraction=0.5"], "within one group"),
        ("part", "test", ["compare=spi"], "Did you mean 'spy'"),
        ("part", "test", ["metric=f1"], "macro_f1"),
    ],
)
def test_an_impossible_split_or_an_unknown_name_is_refused_before_any_work(
    sgr, patients, column, values, changes, message
):
    patients.assign(**{column: values}).to_csv("patients.csv", index=False)
    assert message in sgr("run", "patients.yaml", *sets(*FIXED_SPLIT, *changes), status=2).err
    assert not RUN.exists()


def test_the_files_read_include_the_users_modules_and_the_split_files(sgr, own_method):
    savemat("mine/split.mat", {"trainIdx": np.arange(1, 49, 2), "testIdx": np.arange(2, 49, 2)})
    sgr("run", own_method, "--set", "splits={files: split.mat}")
    for name in ("own_method.py", "own_tools.py", "split.mat"):
        output = sgr("explain", RUN, "--method", "src", "--out", f"mine/{name}", status=2)
        assert "would replace the input" in output.err


def test_a_label_that_may_mean_unlabelled_is_refused_until_the_config_decides(sgr, study):
    data = dict(np.load("digits.npz"))
    np.savez("digits.npz", X=data["X"], y=np.searchsorted([1, 3, 8, 9], data["y"]) - 1)
    assert "data.unlabelled" in sgr("run", study, status=2).err
    sgr("run", study, *sets(ONE_SVM, "data.unlabelled=[]"))
    assert manifest()["classes"] == ["-1", "0", "1", "2"]


def test_rows_without_a_label_are_left_out(sgr, people):
    people[6:].to_csv("people.csv", index=False)
    savemat("1.mat", {"trainIdx": np.arange(1, 31), "testIdx": np.arange(31, 55)})
    sgr("run", "people.yaml", "--out", "random")
    sgr("run", "people.yaml", "--out", "fixed", "--set", "splits={files: 1.mat}")
    people.loc[:5, "label"] = ""
    people.to_csv("people.csv", index=False)
    savemat("1.mat", {"trainIdx": np.arange(3, 37), "testIdx": [1, 2, *range(37, 61)]})
    assert "6 of them" in sgr("run", "people.yaml").err
    assert csv_bytes() == csv_bytes("random")
    sgr("run", "people.yaml", "--set", "splits={files: 1.mat}", "--fresh")
    assert csv_bytes() == csv_bytes("fixed")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("data.truth=null", "Name their column with data.truth"),
        ("data={source: digits}", "Name their column with data.truth"),
        ("corruption={level: 0.5}", "corruption damages images"),
        ("corruption={kind: blok, level: 0.5}", "Did you mean 'block'?"),
        ("corruption={levl: 0.5}", "Did you mean 'level'?"),
        ("corruption={level: 50}", "shares of 1"),
        ("features={reduce: pca, dimensions: 20}", "Ask for fewer"),
    ],
)
def test_what_does_not_suit_the_data_is_refused_before_any_work(sgr, people, change, message):
    assert message in sgr("run", "people.yaml", "--set", change, status=2).err
    assert not RUN.exists()


@pytest.mark.parametrize("more", ["corruption={level: 0.5}", "sweep.corruption.level=[0.2, 0.5]"])
def test_corruption_of_texts_is_refused_before_they_are_embedded(sgr, study, monkeypatch, more):
    lines = [f"this is the text of message {row} in full,{row % 2}" for row in range(30)]
    Path("texts.csv").write_text("\n".join(["message,label", *lines]))
    monkeypatch.setattr(
        FeaturePipeline, "extract", lambda *_: pytest.fail("the texts were embedded")
    )
    changes = ["data.source=texts.csv", "features.kind=embedding", more]
    output = sgr("run", study, *(f"--set={change}" for change in changes), status=2)
    assert "corruption damages images, and texts.csv holds none" in output.err


def test_a_study_too_big_for_memory_is_refused(sgr, study, monkeypatch):
    monkeypatch.setattr(limits, "available_memory", lambda: 100_000)
    assert "The study would need" in sgr("run", study, status=2).err
