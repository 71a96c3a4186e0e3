"""Saved trials: all that are still valid are reused, and give the bytes of a fresh run."""

import errno
import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from scipy import sparse
from support.processes import N_UNITS, is_gone, saved_units, wait_until
from support.studies import (
    KNN,
    RUN,
    Spy,
    csv_bytes,
    fresh_csv_bytes,
    keep_only,
    manifest,
    sets,
    table,
)

SPY_GRID = "methods={spy: {type: support.studies.Spy, n_neighbors: [1, 3]}}"
MANY_SPLITS = "--set", "splits.count=20", "--set", "selection=validation"


def count_reused(sgr, *arguments):
    """How many trials a run takes from the saved units, with the results out of its way."""
    for path in RUN.glob("*.*"):
        if path.is_file():
            path.unlink()
    sgr("run", *arguments)
    return manifest()["trials_reused"]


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
    output = sgr("run", finished, "--set", more, "--dry-run")
    assert f"48 of {total} trials would be reused" in output.out
    sgr("run", finished, "--set", more)
    assert manifest()["trials_reused"] == 48
    assert csv_bytes() == fresh_csv_bytes(sgr, finished, "--set", more)


def test_saved_trials_keep_their_validation_and_detection(sgr, study):
    changes = [
        "selection=validation",
        "metric=macro_f1",
        "methods={d: {type: support.studies.ScoringKNN, n_neighbors: [1, 3]}, src: {}}",
        "methods.only={type: support.studies.Detector, k: [2, 4]}",
        "noise={kind: matrix, matrix: [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [.3, 0, 0, .7]]}",
    ]
    sgr("run", study, *sets(*changes))
    sgr("run", study, *sets(*changes, "splits.count=4"))
    assert manifest()["trials_reused"] == 18
    assert csv_bytes() == fresh_csv_bytes(sgr, study, *sets(*changes, "splits.count=4"))


def test_one_more_value_fits_only_that_value(sgr, study):
    sgr("run", study, "--set", SPY_GRID)
    Spy.seen.clear()
    sgr("run", study, *sets(SPY_GRID, "methods.spy.n_neighbors=[1, 2, 3]"))
    assert [call[0] for call in Spy.seen] == ["fit", "predict"] * 6


@pytest.mark.parametrize(
    ("first", "second", "reused"), [("test", "validation", 0), ("validation", "test", 12)]
)
def test_another_selection_gives_the_bytes_of_a_fresh_run(sgr, study, first, second, reused):
    sgr("run", study, *sets(SPY_GRID, f"selection={first}"))
    sgr("run", study, *sets(SPY_GRID, f"selection={second}"))
    assert manifest()["trials_reused"] == reused
    assert csv_bytes() == fresh_csv_bytes(sgr, study, *sets(SPY_GRID, f"selection={second}"))


def test_damaged_units_are_computed_again(sgr, finished):
    expected = csv_bytes()
    keep_only(".resume")
    cut, edited, swapped, other, *_ = sorted(RUN.glob(".resume/units/*.json"))
    cut.write_bytes(cut.read_bytes()[:50])
    edited.write_bytes(edited.read_bytes().replace(b'"errors": ', b'"errors": 1'))
    swapped.write_bytes(other.read_bytes())
    sgr("run", finished)
    assert (manifest()["units_reused"], csv_bytes()) == (21, expected)


@pytest.mark.parametrize(
    ("jobs", "signal_number", "status"), [(1, signal.SIGINT, 130), (2, signal.SIGKILL, -9)]
)
def test_an_interrupted_run_resumes_and_gives_the_same_bytes(
    sgr, study, start, jobs, signal_number, status
):
    expected = fresh_csv_bytes(sgr, study, *MANY_SPLITS)
    run = start("sgr_cli", "run", study, *MANY_SPLITS, "--jobs", jobs, stderr=subprocess.PIPE)
    wait_until(lambda: len(saved_units()) >= 20)
    workers = psutil.Process(run.pid).children()
    run.send_signal(signal_number)
    assert run.wait() == status
    wait_until(lambda: all(map(is_gone, workers)))
    assert "Traceback" not in run.stderr.read()
    assert not csv_bytes()
    n_saved = len(saved_units())
    assert n_saved < N_UNITS
    assert (
        f"Reused {2 * n_saved} of {2 * N_UNITS}" in sgr("run", study, *MANY_SPLITS, "--jobs", 1).err
    )
    assert csv_bytes() == expected


@pytest.mark.parametrize("writes_that_fit", [10, 28])
def test_a_full_disk_loses_nothing(sgr, study, monkeypatch, writes_that_fit):
    sgr("run", study, "--set", "seed=1")
    earlier, write, room = csv_bytes(), Path.write_bytes, iter(range(writes_that_fit))

    def write_while_there_is_room(path, data):
        if next(room, None) is None:
            write(path, data[:10])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(path, data)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", write_while_there_is_room)
        assert "No space left" in sgr("run", study, "--fresh", status=2).err
    assert csv_bytes() == earlier
    sgr("run", study)
    assert manifest()["units_reused"] == min(writes_that_fit - 2, 24)
    assert csv_bytes() == fresh_csv_bytes(sgr, study)


@pytest.mark.parametrize(("column", "value"), [("town", "Ely"), ("weight", 3.0)])
def test_a_changed_cell_of_the_data_invalidates_the_saved_trials(sgr, people, column, value):
    sgr("run", "people.yaml")
    assert count_reused(sgr, "people.yaml") == 4
    people.loc[0, column] = value
    people.to_csv("people.csv", index=False)
    assert "the data's content" in sgr("run", "people.yaml", status=2).err
    assert count_reused(sgr, "people.yaml") == 0
    people.loc[[1, 2], "truth"] = "c", "b"
    people.loc[[5, 10], "truth"] = people.loc[[5, 10], "label"]  # the share of wrong labels stays
    people.to_csv("people.csv", index=False)
    assert count_reused(sgr, "people.yaml") == 0
    assert set(table("trials")["noise"]) == {0.2}


def test_sparse_data_repeats_and_is_computed_again_when_it_changes(sgr, study):
    rows = sparse.random_array((40, 500), density=0.1, format="csr", random_state=0)
    sparse.save_npz("x.npz", rows)
    np.save("y.npy", np.arange(40) % 2)
    options = "--set", "data={source: x.npz, labels: y.npy}", "--set", "methods={src: {}}"
    sgr("run", study, *options)
    sgr("run", RUN / "config.yaml", "--out", "again")
    assert csv_bytes("again") == csv_bytes()
    rows.data[0] += 1
    sparse.save_npz("x.npz", rows)
    assert count_reused(sgr, study, *options) == 0


def test_a_change_of_corruption_invalidates_the_saved_trials(sgr, study):
    for damage in (
        "null",
        "{level: 0.3}",
        "{level: 0.3, kind: block}",
        "{level: 0.4, kind: block}",
    ):
        assert (
            count_reused(sgr, study, "--set=methods={src: {}}", f"--set=corruption={damage}") == 0
        )


def test_a_methods_trials_depend_on_neither_other_methods_nor_the_file_format(sgr, finished):
    with np.load("digits.npz") as data:
        pd.DataFrame(data["X"].reshape(48, -1)).add_prefix("p").assign(label=data["y"]).to_csv(
            "d.csv", index=False
        )
    features = "features={center: true, standardize: false, normalize: true}"
    changes = "--set", "methods={sgrc: {}, src: {}}", "--set", "data.source=d.csv"
    sgr("run", finished, *changes, "--set", features, "--out", "other")
    lines = [set(csv_bytes(folder)["trials.csv"].splitlines()) for folder in (RUN, "other")]
    assert lines[1] < lines[0]
