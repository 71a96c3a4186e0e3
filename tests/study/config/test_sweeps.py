"""A sweep is a set of ordinary runs, all checked first."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from support.studies import ONE_SVM, RUN, SMALLER, csv_bytes, manifest, sets, table

from sgr_cli.study.results.reading import read_sweep


def add_sweep(study, text):
    study.write_text(f"{study.read_text()}sweep:\n  {text}\n")


def test_a_swept_matrix_means_the_same_in_the_saved_config(sgr, patients):
    sweep = "sweep.noise.matrix=[[[0, 1], [1, 0]], [[0.5, 0.5], [0, 1]]]"
    sgr("run", "patients.yaml", *sets("noise={kind: matrix}", "selection=test", sweep))
    assert list(table("sweep")["noise"]) == [0.1, 0.2, 0.3, 0.4, 0.5, 0.1]
    assert "24 of 24" in sgr("run", RUN / "config.yaml", "--dry-run").out


def test_a_data_set_with_noise_of_its_own_runs_once_and_each_is_ranked_once(sgr, study, fixed):
    entries = [
        "{source: digits.npz}",
        "{source: ./digits.npz, name: Again, noise: {levels: 0.4}}",
        "{source: fixed.csv, split: part, truth: truth, noise: {kind: given}}",
    ]
    sweep = f"sweep={{data: [{', '.join(entries)}], noise.kind: [uniform, asymmetric]}}"
    methods = "methods={svm: {C: 1}, guess: {type: sklearn.dummy.DummyClassifier}}"
    sgr("run", study, *sets(sweep, methods, "noise={levels: 0.2, map: {3: 8}}"))
    kinds = table("sweep").query("method == 'svm'")["noise.kind"]
    assert kinds.tolist() == ["uniform", "asymmetric"] * 2 + ["given"]
    assert manifest()["ranking"]["n_data_sets"] == 2


def test_synthetic_data_follows_the_swept_seed(sgr, study):
    data = "data={source: synthetic, synthetic: {classes: 3, per_class: 9, dimensions: 5}}"
    changes = data, ONE_SVM, "corruption={kind: gaussian, level: 2}", "sweep.seed=[1, 2]"
    sgr("run", study, *sets(*changes))
    assert manifest(RUN / "seed=1")["data"] != manifest(RUN / "seed=2")["data"]


def test_each_point_is_the_run_that_its_values_would_give(sgr, study):
    sweep = "sweep={features.size: [4, [8, 8]], methods: {sgrc: {clip: [0.1, null]}}}"
    output = sgr("run", study, *SMALLER, "--set", sweep)
    joint = pd.read_csv(RUN / "sweep.csv", keep_default_na=False)
    assert list(joint)[7:10] == ["features.size", "methods.sgrc.clip", "folder"]
    assert joint["folder"].nunique() == 4
    for folder, rows in joint.groupby("folder"):
        values = [f"--set={key}={rows[key].iloc[0]}" for key in list(joint)[7:9]]
        sgr("run", study, *SMALLER, *values, "--out", "alone", "--fresh")
        assert csv_bytes(RUN / folder) == csv_bytes("alone")
        assert rows["error_mean"].tolist() == table("summary", "alone")["error_mean"].tolist()
        assert f"{100 * rows['error_mean'].iloc[0]:.1f}" in output.out
    assert read_sweep(RUN).summary["error_mean"].tolist() == joint["error_mean"].tolist()


def test_a_longer_sweep_computes_only_its_new_points(sgr, study):
    add_sweep(study, "features.dimensions: [3, 5]\n  features.reduce: pca")
    sgr("run", study, *SMALLER)
    output = sgr("run", study, *SMALLER, "--set", "sweep.features.dimensions=[2, 3, 5]")
    assert output.err.count("Reused 16 of 16") == 2
    assert [run.manifest.data.n_features for run in read_sweep(RUN).runs] == [2, 3, 5]
    sgr("run", RUN / "config.yaml", "--out", "again")
    assert csv_bytes("again") == csv_bytes()


def test_swept_paths_work_from_the_sweeps_folder(sgr, study):
    Path("other").mkdir()
    shutil.copy("digits.npz", "other/digits.npz")
    shutil.copy("digits.npz", "other_digits.npz")  # their folders would get the same name
    add_sweep(study, "data.source: [other/digits.npz, other_digits.npz]")
    sgr("run", study, *SMALLER)
    sgr("run", RUN / "config.yaml", "--out", "again")
    assert table("sweep")["folder"].nunique() == 2
    assert table("sweep", "again")["error_mean"].equals(table("sweep")["error_mean"])


def test_a_whole_section_can_be_swept_without_losing_a_column(sgr, study):
    add_sweep(study, "noise: [{kind: pair, levels: 0.1}, {levels: 0.3}]")
    sgr("run", study, *SMALLER)
    assert table("sweep")["noise"].tolist() == [0.1, 0.1, 0.3, 0.3]
    assert "pair" in table("sweep")["sweep.noise"][0]


def test_a_failure_at_one_point_spares_the_others(sgr, study):
    add_sweep(study, "methods.x.fail: [true, false]")
    output = sgr(
        "run", study, "--set=methods={x: {type: support.studies.FailsOnRequest}}", status=1
    )
    assert "6 of 12 trials failed" in output.err
    assert table("sweep")["n_splits"].tolist() == [0, 0, 3, 3]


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
