"""A sweep is a set of ordinary runs, all checked first."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from support.studies import RUN, csv_bytes, table

from sgr_cli.common.errors import InputError
from sgr_cli.study.results.reading import read_sweep

QUICK = "--set=methods={src: {}, sgrc: {}}", "--set=splits.count=2"


def add_sweep(study, text):
    study.write_text(f"{study.read_text()}sweep:\n  {text}\n")


def test_each_point_is_the_run_that_its_values_would_give(sgr, study):
    sweep = "sweep={features.size: [4, [8, 8]], methods: {sgrc: {clip: [0.1, null]}}}"
    said = sgr("run", study, *QUICK, "--set", sweep)
    joint = pd.read_csv(RUN / "sweep.csv", keep_default_na=False)
    assert list(joint)[7:10] == ["features.size", "methods.sgrc.clip", "folder"]
    assert joint["folder"].nunique() == 4
    for folder, rows in joint.groupby("folder"):
        values = [f"--set={key}={rows[key].iloc[0]}" for key in list(joint)[7:9]]
        sgr("run", study, *QUICK, *values, "--out", "alone", "--fresh")
        assert csv_bytes(RUN / folder) == csv_bytes("alone")
        assert rows["error_mean"].tolist() == table("summary", "alone")["error_mean"].tolist()
        assert f"{100 * rows['error_mean'].iloc[0]:.1f}" in said.out
    assert read_sweep(RUN).summary["error_mean"].tolist() == joint["error_mean"].tolist()


def test_a_longer_sweep_computes_only_its_new_points(sgr, study):
    add_sweep(study, "features.dimensions: [3, 5]\n  features.reduce: pca")
    sgr("run", study, *QUICK)
    said = sgr("run", study, *QUICK, "--set", "sweep.features.dimensions=[2, 3, 5]")
    assert said.err.count("Reused 16 of 16") == 2
    assert [run.manifest.data.n_features for run in read_sweep(RUN).runs] == [2, 3, 5]
    sgr("run", RUN / "config.yaml", "--out", "again")
    assert csv_bytes("again") == csv_bytes()


def test_a_sweep_whose_points_have_since_changed_is_not_drawn(sgr, study):
    sgr("run", study, *QUICK, "--set=sweep.loss=[squared, l2]")
    sgr("run", RUN / "loss=l2/config.yaml", "--out", RUN / "loss=l2", "--set=seed=1", "--fresh")
    with pytest.raises(InputError, match="does not agree with the points"):
        read_sweep(RUN)


def test_swept_paths_work_from_the_sweeps_folder(sgr, study):
    Path("other").mkdir()
    shutil.copy("digits.npz", "other/digits.npz")
    shutil.copy("digits.npz", "other_digits.npz")  # their folders would get the same name
    add_sweep(study, "data.source: [other/digits.npz, other_digits.npz]")
    sgr("run", study, *QUICK)
    sgr("run", RUN / "config.yaml", "--out", "again")
    assert table("sweep")["folder"].nunique() == 2
    assert table("sweep", "again")["error_mean"].equals(table("sweep")["error_mean"])


def test_a_whole_section_can_be_swept_without_losing_a_column(sgr, study):
    add_sweep(study, "noise: [{kind: pair, levels: 0.1}, {levels: 0.3}]")
    sgr("run", study, *QUICK)
    assert table("sweep")["noise"].tolist() == [0.1, 0.1, 0.3, 0.3]
    assert "pair" in table("sweep")["sweep.noise"][0]


def test_a_failure_at_one_point_spares_the_others(sgr, study):
    add_sweep(study, "methods.x.fail: [true, false]")
    said = sgr("run", study, "--set=methods={x: {type: support.studies.FailsOnRequest}}", status=1)
    assert "6 of 12 trials failed" in said.err
    assert table("sweep")["n_splits"].tolist() == [0, 0, 3, 3]


def test_a_run_and_a_sweep_of_one_name_replace_each_other_whole(sgr, study):
    sgr("run", study, *QUICK)
    assert "--fresh" in sgr("run", study, *QUICK, "--set=sweep.seed=[1, 2]", status=2).err
    sgr("run", study, *QUICK, "--set=sweep.seed=[1, 2]", "--fresh")
    assert set(csv_bytes()) == {"sweep.csv"}
    sgr("run", study, *QUICK)
    assert set(csv_bytes()) == {
        "trials.csv",
        "summary.csv",
        "comparisons.csv",
        "overall.csv",
        "noise.csv",
    }


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ("features.dimension: [1, 2]", "line 17: in the sweep, unknown key 'features.dimension'"),
        ("methods.sgrc.clips: [1, 2]", "Did you mean 'clip'?"),
        ("splits.count: [2, 0]", "At splits.count = 0: splits.count cannot be 0"),
        ("splits.train_per_class: [2, 12]", "At splits.train_per_class = 12: The split needs"),
        ("data.source: [digits.npz, gone.npz]", "gone.npz"),
        ("features: [{}, {reduce: pca, dimensions: 30}]", "room for 19"),
        ("splits.count: [100000, 100001]", "Too many trials"),
        (f"seed: {list(range(200))}\n  splits.count: {list(range(1, 200))}", "Too many points"),
        ("seed: []", "at least one value"),
        ("seed: [1, 1]", "none twice"),
        ("name: [a, b]", "cannot vary 'name'"),
        ("seed.x: [1]", "seed"),
        ("noise: [{}]\n  noise.kind: [pair]", "both noise and a key below it"),
        ("- seed", "needs keys with lists of values"),
    ],
    ids=lambda text: text[:24],
)
def test_a_bad_point_is_refused_before_any_work(sgr, study, sweep, message):
    add_sweep(study, sweep)
    assert message in sgr("run", study, status=2).err
    assert not Path("results").exists()


def test_an_override_that_the_sweep_would_undo_is_refused(sgr, study):
    add_sweep(study, "seed: [1, 2]")
    assert "--set sweep.seed=" in sgr("run", study, "--set=seed=5", status=2).err
    assert "96 trials" in sgr("run", study, "--dry-run").out
    assert "48 trials" in sgr("run", study, "--dry-run", "--set=sweep=null").out
    assert not Path("results").exists()
