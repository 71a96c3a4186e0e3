"""A run into a folder with results: every trial that still holds is reused, and none is lost."""

import shutil

import numpy as np
import pytest
from support.paths import STORED_FORMATS
from support.studies import KNN, RUN, Spy, csv_bytes, manifest, plain_bytes, sets, table, text

from sgr_cli.study import provenance

SPY = "methods={spy: {type: support.studies.Spy, n_neighbors: [1, 3]}}"


def keep_only(*names):
    for path in RUN.iterdir():
        if path.name not in names:
            shutil.rmtree(path) if path.is_dir() else path.unlink()


@pytest.mark.parametrize(
    ("more", "total"),
    [
        ("splits.count=5", 80),
        ("noise.levels=[0.2, 0.3, 0]", 72),
        (KNN, 66),
        ("lambdas=[0.01, 0.03, 0.1, 0.5]", 84),
        ("methods.svm.C=[0.1, 1, 10]", 54),
        ("methods.sgrc.clip=[0.1, 0.2]", 60),
        ("metric=macro_f1", 48),
        ("methods={a: {type: svm, C: [1, 10]}, b: {type: src}, group_lasso: {}, sgrc: {}}", 48),
    ],
)
def test_a_larger_study_computes_only_what_is_new(sgr, finished, more, total):
    said = sgr("run", finished, "--set", more, "--dry-run")
    assert f"48 of {total} trials would be reused" in said.out
    sgr("run", finished, "--set", more)
    assert manifest()["trials_reused"] == 48
    assert csv_bytes() == plain_bytes(sgr, finished, "--set", more)


def test_saved_trials_keep_their_validation_and_detection(sgr, study):
    changes = [
        "selection=validation",
        "metric=macro_f1",
        "methods={d: {type: support.studies.Doubter, n_neighbors: [1, 3]}, src: {}}",
        "methods.only={type: support.studies.Detector, k: [2, 4]}",
        "noise={kind: matrix, matrix: [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [.3, 0, 0, .7]]}",
    ]
    sgr("run", study, *sets(*changes))
    sgr("run", study, *sets(*changes, "splits.count=4"))
    assert manifest()["trials_reused"] == 18
    assert csv_bytes() == plain_bytes(sgr, study, *sets(*changes, "splits.count=4"))


def test_one_more_value_fits_only_that_value(sgr, study):
    sgr("run", study, "--set", SPY)
    Spy.seen.clear()
    sgr("run", study, *sets(SPY, "methods.spy.n_neighbors=[1, 2, 3]"))
    assert [call[0] for call in Spy.seen] == ["fit", "predict"] * 6


@pytest.mark.parametrize(
    ("first", "second", "reused"), [("test", "validation", 0), ("validation", "test", 12)]
)
def test_another_selection_gives_the_bytes_of_a_plain_run(sgr, study, first, second, reused):
    sgr("run", study, *sets(SPY, f"selection={first}"))
    sgr("run", study, *sets(SPY, f"selection={second}"))
    assert manifest()["trials_reused"] == reused
    assert csv_bytes() == plain_bytes(sgr, study, *sets(SPY, f"selection={second}"))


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
def test_finished_trials_are_never_thrown_away_unasked(sgr, finished, change, cause, reused):
    before = csv_bytes()
    for options in (["--dry-run"], []):
        said = sgr("run", finished, "--set", change, *options, status=2).err
        assert cause in said
        assert "--fresh" in said
    assert csv_bytes() == before
    keep_only(".resume")  # the saved units serve only the trials that they are the same as
    assert f"\n{reused} of " in sgr("run", finished, "--set", change, "--dry-run").out


def test_fresh_discards_and_computes(sgr, finished):
    assert "\n0 of 48" in sgr("run", finished, "--fresh", "--dry-run").out
    sgr("run", finished, "--set", "splits.count=1", "--fresh")
    assert (len(table("trials")), manifest()["trials_reused"]) == (16, 0)
    sgr("run", finished, *sets("splits.count=1", "seed=1"), status=2)


def test_results_without_their_trials_are_guarded_too(sgr, finished):
    keep_only("manifest.json", "summary.csv")
    sgr("run", finished, "--set", "splits.count=2", status=2)
    sgr("run", finished)


def test_results_of_the_first_format_are_guarded_too(sgr):
    shutil.copytree(STORED_FORMATS / "1", "old")
    for change in ("seed=1", "splits.count=1", "methods.svm.C=1"):
        sgr("run", "old/config.yaml", "--out", "old", "--set", change, status=2)


def test_an_edit_of_the_runs_own_config_loses_nothing(sgr, finished):
    (RUN / "config.yaml").write_text(text("config.yaml").replace("seed: 0", "seed: 1"), "utf-8")
    assert "seed was 0" in sgr("run", RUN / "config.yaml", status=2).err


def test_a_setting_that_only_failed_may_be_dropped(sgr, study):
    flaky = "methods={x: {type: support.studies.FailsOnRequest, fail: true}}"
    sgr("run", study, "--set", flaky, status=1)
    sgr("run", study, *sets(flaky, "methods.x.fail=false"))


def test_other_data_is_neither_reused_nor_allowed_to_replace(sgr, finished):
    data = dict(np.load("digits.npz"))
    data["X"][0, 0, 0] += 1
    np.savez("digits.npz", **data)
    assert "data's content" in sgr("run", finished, status=2).err
    keep_only(".resume")
    assert "\n0 of 48" in sgr("run", finished, "--dry-run").out


@pytest.mark.parametrize("part", ["source_digest", "library_versions"])
def test_other_code_computes_the_trials_again(sgr, finished, monkeypatch, part):
    monkeypatch.setattr(provenance, part, lambda: {"numpy": "0.1"})
    said = sgr("run", finished, "--dry-run")
    assert "\n0 of 48" in said.out
    assert "so are not reused" in said.err


def test_damaged_units_are_computed_again(sgr, finished):
    expected = csv_bytes()
    keep_only(".resume")
    cut, edited, swapped, other, *_ = sorted(RUN.glob(".resume/units/*.json"))
    cut.write_bytes(cut.read_bytes()[:50])
    edited.write_bytes(edited.read_bytes().replace(b'"errors": ', b'"errors": 1'))
    swapped.write_bytes(other.read_bytes())
    sgr("run", finished)
    assert (manifest()["units_reused"], csv_bytes()) == (21, expected)
