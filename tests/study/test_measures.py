"""Measures: more numbers for each trial, built in or the user's own."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier
from support.studies import KNN, RUN, csv_bytes, manifest, noisy_split, sets, table, text, write

from sgr_cli import SRC, load_run, run_study
from sgr_cli.study.results.reading import read_run

USER_MEASURES = """
    import sys
    import numpy as np

    def wrong_labels(trial):
        return (trial.y_train != trial.y_train_true).sum()

    def several(trial):
        again = trial.model.predict(trial.X_test)
        trial.X_train[:] = trial.X_test[:] = trial.y_train[:] = 0
        return {
            "loss": np.mean(trial.predicted != trial.y_test),
            "repeats": (again == trial.predicted).all(),
            "kept": trial.transition[0, 0],
            "chance": np.random.rand(),
        }

    def picky(trial):
        return trial.model.n_neighbors
    def text(trial):
        return "high"
    def vector(trial):
        return trial.y_test
    def leaves(trial):
        sys.exit()
    def clashes(trial):
        return {"errors": 1}
    def twice(trial):
        return {"wrong_labels": -1}
    def status(trial):
        return 1
"""
TWO_METHODS = "methods={src: {}}", KNN


@pytest.fixture(autouse=True)
def mine(study):
    write("my_measures.py", USER_MEASURES)


def test_a_users_numbers_reach_the_tables_and_change_no_other(sgr, study):
    sgr("run", study, "--set", KNN, "--out", "plain")
    sgr("run", study, *sets(KNN, "measures=[my_measures.wrong_labels, my_measures.several]"))
    trials, summary = table("trials"), table("summary")
    added = ["wrong_labels", "loss", "repeats", "kept", "chance"]
    assert trials.drop(columns=added).equals(table("trials", "plain"))
    assert list(trials)[-5:] == added
    assert trials["wrong_labels"].equals(trials["n_flipped"])
    assert trials["loss"].equals(trials["error_rate"])
    assert trials["repeats"].all()
    assert trials["kept"].to_numpy() == pytest.approx(1 - trials["noise"])
    assert summary.iloc[:, :-10].equals(table("summary", "plain"))
    for part in ("mean", "std"):
        assert summary[f"loss_{part}"].to_numpy() == pytest.approx(summary[f"error_{part}"])
    assert list(load_run(RUN).trials) == list(trials)
    sgr("run", RUN / "config.yaml", "--out", "again")
    assert csv_bytes("again") == csv_bytes()


def test_the_built_in_measures_are_those_of_the_public_estimators(sgr, study):
    sgr("run", study, *sets(*TWO_METHODS, "measures=[accuracy, memorised, nonzeros]"))
    trials = table("trials").rename(columns={"lambda": "lam"})
    assert trials["accuracy"].to_numpy() == pytest.approx(1 - trials["error_rate"])
    assert trials.query("noise == 0")["memorised"].isna().all()
    for row in trials.query("noise > 0").itertuples():
        train, noisy, test, _ = noisy_split(study, row.split, 0.2)
        is_wrong = noisy != noisy_split(study, row.split, 0)[1]
        is_src = row.method == "src"
        model = SRC(row.lam) if is_src else KNeighborsClassifier(int(row.params[-2]))
        repeated = model.fit(train, noisy).predict(train) == noisy
        assert row.memorised == repeated[is_wrong].mean()
        weights = (abs(model.encode(test)) > 1e-6).sum(axis=1).mean() if is_src else np.nan
        assert row.nonzeros == pytest.approx(weights, nan_ok=True)


def test_times_go_to_a_file_of_their_own(sgr, finished):
    before = csv_bytes()
    sgr("run", finished, "--set", "measures=seconds")
    after, timings = csv_bytes(), table("timings")
    assert after.pop("timings.csv") and after == before
    assert timings.iloc[:, :-1].equals(table("trials")[list(timings)[:-1]])
    assert (timings["seconds"] > 0).all()
    assert read_run(RUN).values("seconds").tolist() == timings["seconds"].tolist()


def test_measures_are_resumed_until_their_code_changes(sgr, study):
    options = sets(*TWO_METHODS, "measures=[my_measures.wrong_labels]")
    sgr("run", study, *options)
    assert "Reused 30 of 40" in sgr("run", study, *options, "--set=splits.count=4").err
    write(
        "my_measures.py", USER_MEASURES.replace("!= trial.y_train_true", "==  trial.y_train_true")
    )
    sgr("run", study, *options, "--set=splits.count=4")
    assert table("trials")["wrong_labels"].equals(20 - table("trials")["n_flipped"])
    output = sgr("run", study, *sets(*TWO_METHODS, "splits.count=4"), status=2)
    assert "lacks the measure wrong_labels" in output.err


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("picky", "in 12 trials, first with the method src: 'SRC' object has no attribute"),
        ("text", "must be one number, not 'high'"),
        ("vector", "must be one number"),
        ("leaves", "it called sys.exit()"),
        ("clashes", "have a column errors already"),
        ("twice", "another gives wrong_labels too"),
    ],
)
def test_a_failing_measure_is_reported_and_costs_no_trial(sgr, study, name, cause):
    measures = f"measures=[my_measures.wrong_labels, my_measures.{name}]"
    output = sgr("run", study, *sets(*TWO_METHODS, measures), status=1)
    assert cause in output.err
    assert cause in manifest()["notices"][0]
    trials = table("trials")
    assert set(trials["status"]) == {"ok"}
    assert trials["wrong_labels"].equals(trials["n_flipped"])
    assert table("summary")["n_splits"].tolist() == [3] * 4


@pytest.mark.parametrize(
    ("measures", "message"),
    [
        ("memorized", "Did you mean 'memorised'?"),
        ("my_measures.absent", "has no attribute 'absent'"),
        ("my_measures.np", "is not a function"),
        ("my_measures.status", "have a column status already"),
        ("[margin, margin]", "Two measures are called margin"),
    ],
)
def test_a_bad_measure_is_refused_before_any_work(sgr, study, measures, message):
    assert message in sgr("run", study, "--set", f"measures={measures}", status=2).err
    assert not RUN.exists()


def test_accuracy_as_the_metric_mirrors_the_error(sgr, study):
    for metric in ("error", "accuracy"):
        changes = sets(*TWO_METHODS, "selection=validation", f"metric={metric}")
        output = sgr("run", study, *changes, "--out", metric)
    assert table("trials", "accuracy")["selected"].equals(table("trials", "error")["selected"])
    means = table("summary", "accuracy")["accuracy_mean"]
    assert means.to_numpy() == pytest.approx(1 - table("summary", "error")["error_mean"])
    assert f"{100 * means[0]:.1f}" in output.out
    by_error, by_accuracy = table("comparisons", "error"), table("comparisons", "accuracy")
    assert by_accuracy["mean_difference"].to_numpy() == pytest.approx(-by_error["mean_difference"])
    assert by_accuracy["p_value"].to_numpy() == pytest.approx(by_error["p_value"])


def n_tested(trial):
    return len(trial.y_test)


def test_a_sweep_from_python_takes_a_function_and_puts_its_columns_last(study):
    config = {
        "about": "Does size matter?\n\nTwo sizes.\n",
        "data": {"source": "digits.npz"},
        "noise": {"levels": 0.2},
        "measures": [n_tested],
        "methods": {"svm": {"C": 1}},
        "sweep": {"splits.train_per_class": [2, 5]},
    }
    found = run_study(config, "out")
    assert found.summary["n_tested_mean"].tolist() == [40, 28]
    assert list(table("sweep", "out"))[-3:] == ["macro_f1_std", "n_tested_mean", "n_tested_std"]
    assert load_run("out").manifest["about"] == config["about"]
    assert "about: |\n  Does size matter?\n" in text("config.yaml", Path("out"))
