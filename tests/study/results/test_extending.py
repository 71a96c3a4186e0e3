"""A run never drops the finished trials in its folder unless it is fresh."""

import shutil

import numpy as np
import pytest
from support.paths import STORED_FORMATS
from support.studies import RUN, csv_bytes, keep_only, sets, table, text

from sgr_cli.study.results import extending, reading


@pytest.mark.parametrize(
    ("change", "cause", "reused"),
    [
        ("splits.count=1", "1 of their 3 splits", 16),
        ("noise.levels=0.2", "lacks the level 0", 24),
        ("lambdas=[0.1]", "lacks src with lambda 0.01", 30),
        ("methods={src: {}}", "lacks the method svm", 12),
        ("methods.sgrc.clip=0.1", "lacks sgrc with", 36),
        ("seed=1", "seed was 0 and is now 1", 0),
        ("features.whiten=true", "features.whiten", 0),
        ("noise.kind=pair", "noise.kind was uniform and is now pair", 24),
        ("splits.train_per_class=6", "train_per_class", 0),
        ("splits.test_per_class=2", "test_per_class", 0),
        ("corruption.level=0.5", "corruption", 0),
        ("loss=l2", "loss was squared", 12),
    ],
)
def test_a_study_that_would_drop_finished_trials_is_refused(sgr, finished, change, cause, reused):
    before = csv_bytes()
    for options in (["--dry-run"], []):
        output = sgr("run", finished, "--set", change, *options, status=2).err
        assert cause in output
        assert "--fresh" in output
    assert csv_bytes() == before
    keep_only(".resume")  # the saved units serve only the trials that they are the same as
    assert f"\n{reused} of " in sgr("run", finished, "--set", change, "--dry-run").out


def test_a_summary_without_its_trials_is_protected_too(sgr, finished):
    keep_only("manifest.json", "summary.csv")
    assert "2 of their 3 splits" in sgr("run", finished, "--set", "splits.count=2", status=2).err
    assert "byte for byte" in sgr("run", finished).err


def test_results_of_format_1_are_protected_too(sgr):
    shutil.copytree(STORED_FORMATS / "1", "old")
    causes = {"seed=1": "seed was", "splits.count=1": "1 of their", "methods.svm.C=1": "lacks svm"}
    for change, cause in causes.items():
        assert cause in sgr("run", "old/config.yaml", "--out", "old", "--set", change, status=2).err


def test_an_edit_of_the_saved_config_counts_as_a_change(sgr, finished):
    (RUN / "config.yaml").write_text(text("config.yaml").replace("seed: 0", "seed: 1"), "utf-8")
    assert "seed was 0" in sgr("run", RUN / "config.yaml", status=2).err


def test_a_setting_that_only_failed_may_be_dropped(sgr, study):
    flaky = "methods={x: {type: support.studies.FailsOnRequest, fail: true}}"
    sgr("run", study, "--set", flaky, status=1)
    sgr("run", study, *sets(flaky, "methods.x.fail=false"))
    assert set(table("trials")["params"]) == {'{"fail": false}'}


def test_other_data_neither_reuses_nor_replaces_the_trials(sgr, finished):
    data = dict(np.load("digits.npz"))
    data["X"][0, 0, 0] += 1
    np.savez("digits.npz", **data)
    assert "data's content" in sgr("run", finished, status=2).err
    keep_only(".resume")
    assert "\n0 of 48" in sgr("run", finished, "--dry-run").out


@pytest.mark.parametrize("error", [KeyError, TypeError, ValueError])
def test_a_programming_error_is_not_taken_for_a_damaged_folder(sgr, finished, monkeypatch, error):
    def read_table(*_):
        raise error("a bug")

    for module in (extending, reading):
        monkeypatch.setattr(module, "read_table", read_table)
    with pytest.raises(error, match="a bug"):
        sgr("run", finished, "--set", "seed=1")
    with pytest.raises(error, match=r"^'?a bug"):
        reading.read_run(RUN)
