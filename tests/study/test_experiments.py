"""What a paper's experiments section needs: noise, metrics, splits, detectors and Python."""

from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, balanced_accuracy_score, confusion_matrix
from sklearn.neighbors import KNeighborsClassifier
from support.studies import (
    RUN,
    Detector,
    Spy,
    csv_bytes,
    manifest,
    noisy_split,
    sets,
    shown_to_the_spy,
    table,
    text,
)

from sgr_cli import RepairedSGRC, load_run, run_study
from sgr_cli.common.errors import InputError
from sgr_cli.study.results.replay import replay

ROWS = np.arange(200)
PATIENTS = """\
name: small
data: {source: patients.csv, drop: [part, patient]}
features: {standardize: false}
splits: {count: 2, train_fraction: 0.5}
noise: {levels: 0.2}
methods:
  spy: {type: support.studies.Spy, n_neighbors: [1, 9]}
"""
FIXED = "data={source: patients.csv, split: part, drop: patient}", "splits={count: 3}"
GROUPED = "data={source: patients.csv, group: patient, drop: part}"
DETECTOR = "{type: support.studies.Detector, k: [1, 5]}"


@pytest.fixture
def patients(sgr):
    """Five rows for each patient, and one in five is ill. The feature `row` tells them apart."""
    is_ill, rng = ROWS // 5 % 5 == 0, np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "row": (rng.permutation(200) + 0.5) / 1e4,
            "fever": is_ill + rng.normal(0, 0.5, 200),
            "patient": [f"p{number}" for number in ROWS // 5],
            "part": np.where(ROWS < 100, "train", "test"),
            "label": np.where(is_ill, "ill", "well"),
        }
    )
    frame.to_csv("patients.csv", index=False)
    Path("patients.yaml").write_text(PATIENTS, "utf-8")
    return frame


def seen(sgr, patients, *changes):
    """For each fit of the spy: its training rows of the table, their labels, and the queries."""
    calls = shown_to_the_spy(sgr, "patients.yaml", *sets(*changes))
    by_row = patients.set_index(patients["row"].round(6))
    rows = [by_row.loc[np.round(call[1], 6)[:, 0]] for call in calls]
    return list(zip(rows[::2], [np.array(call[2]) for call in calls[::2]], rows[1::2], strict=True))


@pytest.mark.parametrize("kind", ["transition", "matrix"])
def test_a_transition_matrix_is_applied_as_given(sgr, patients, kind):
    noise = f"noise={{kind: {kind}, matrix: [[0.7, 0.3], [0, 1]]}}"
    for train, labels, _ in seen(sgr, patients, noise, "selection=test"):
        assert confusion_matrix(train["label"] == "well", labels).tolist() == [[14, 6], [0, 80]]
    assert table("trials")[["noise", "n_flipped"]].drop_duplicates().values.tolist() == [[0.06, 6]]
    sgr("run", RUN / "config.yaml", "--out", "again")
    assert csv_bytes("again") == csv_bytes()


def test_a_matrix_with_levels_keeps_its_levels_and_says_so(sgr, patients):
    matrix = "noise={kind: matrix, matrix: [[0.9, 0.1], [0.3, 0.7]], levels: 0.4}"
    assert "diagonal" in sgr("run", "patients.yaml", "--set", matrix).err
    assert set(table("trials")["n_flipped"]) == {40}


def test_a_swept_matrix_means_the_same_in_the_saved_config(sgr, patients):
    sweep = "sweep.noise.matrix=[[[0, 1], [1, 0]], [[0.5, 0.5], [0, 1]]]"
    sgr("run", "patients.yaml", *sets("noise={kind: matrix}", "selection=test", sweep))
    assert list(table("sweep")["noise"]) == [0.1, 0.2, 0.3, 0.4, 0.5, 0.1]
    assert "24 of 24" in sgr("run", RUN / "config.yaml", "--dry-run").out


def test_forward_correction_gets_the_studys_matrix_when_it_asks(sgr, patients):
    methods = (
        "methods={asks: {type: forward, matrix: study, C: 1}, "
        "told: {type: forward, matrix: [[[0.6, 0.4], [0.4, 0.6]]], C: 1}, "
        "plain: {type: forward, matrix: [[[1, 0], [0, 1]]], C: 1}}"
    )
    sgr("run", "patients.yaml", *sets(methods, "noise.levels=0.4"))
    chances = {
        name: (again := replay(RUN, name)).model.predict_proba(again.X_test)
        for name in ("asks", "told", "plain")
    }
    assert chances["asks"] == pytest.approx(chances["told"])
    assert chances["asks"] != pytest.approx(chances["plain"], abs=0.05)
    said = sgr("run", "patients.yaml", *sets(methods, "noise.kind=instance"), status=2)
    assert "has none" in said.err


@pytest.mark.parametrize("metric", ["balanced_accuracy", "macro_f1"])
@pytest.mark.parametrize("selection", ["test", "validation"])
def test_the_metric_chooses_and_compares(sgr, patients, metric, selection):
    changes = f"metric={metric}", f"selection={selection}", "methods.spy.n_neighbors=[1, 9, 60]"
    guess = "methods.guess={type: sklearn.dummy.DummyClassifier}"
    said = sgr("run", "patients.yaml", *sets(*changes, guess, "noise.levels=0", "splits.count=6"))
    trials = table("trials").query("method == 'spy'")
    if selection == "test":
        assert set(trials.query("selected")["params"]) == {
            trials.groupby("params")[metric].mean().idxmax()
        }
    else:
        best = trials.groupby("split")[f"validation_{metric}"].idxmax()
        assert sorted(best) == list(trials.query("selected").index)
    spy, guessed = table("summary")[f"{metric}_mean"]
    assert spy == pytest.approx(trials.query("selected")[metric].mean())
    assert f"{100 * spy:.1f}" in said.out
    for name in ("comparisons", "overall"):
        (test,) = table(name).itertuples()
        assert (test.mean_difference, test.verdict) == (pytest.approx(spy - guessed), "better")


def test_validation_measures_the_metric_over_all_folds(sgr, patients):
    calls = seen(sgr, patients, "noise.levels=0", "splits.count=1", "metric=balanced_accuracy")
    columns, truth, said = ["row", "fever"], [], []
    for train, _, held_out in calls[2::2]:
        model = KNeighborsClassifier(1).fit(train[columns], train["label"])
        truth += list(held_out["label"])
        said += list(model.predict(held_out[columns]))
    found = table("trials")["validation_balanced_accuracy"][0]
    assert found == pytest.approx(balanced_accuracy_score(truth, said))


def test_a_fixed_split_is_repeated_with_new_noise(sgr, patients):
    calls = seen(sgr, patients, *FIXED, "methods.spy.n_neighbors=1")
    for train, labels, test in calls:
        assert (list(train["part"]), list(test["part"])) == (["train"] * 100, ["test"] * 100)
        assert (labels != (train["label"] == "well")).sum() == 20
    assert len({tuple(labels) for _, labels, _ in calls}) == 3


def test_validation_rows_choose_the_setting_by_noisy_labels(sgr, patients):
    patients.loc[100:149, "part"] = "val"
    patients.to_csv("patients.csv", index=False)
    calls = seen(sgr, patients, *FIXED, "splits.count=1", "noise.levels=1")
    assert [{*train["part"]} for train, _, _ in calls] == [{"train"}] * 4
    assert [{*queries["part"]} for _, _, queries in calls] == [{"test"}] * 2 + [{"val"}] * 2
    # With every label flipped, a method agrees with the noisy labels and not with the true ones.
    assert table("trials")["validation_error"].max() < 0.4 < table("trials")["error_rate"].min()


def test_groups_stay_on_one_side_in_validation_too(sgr, patients):
    calls = seen(sgr, patients, GROUPED)
    assert len(calls) == 2 * 2 * 6
    for train, _, queries in calls:
        assert not set(train["patient"]) & set(queries["patient"])
    assert set(table("trials")["n_train"]) == {100}


def test_a_study_may_test_on_a_part_of_each_class(sgr, patients):
    for _, _, test in seen(sgr, patients, "splits.test_per_class=30", "selection=test"):
        assert test["label"].value_counts().to_dict() == {"well": 30, "ill": 20}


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
def test_what_cannot_be_done_is_refused(sgr, patients, column, values, changes, message):
    patients.assign(**{column: values}).to_csv("patients.csv", index=False)
    assert message in sgr("run", "patients.yaml", *sets(*FIXED, *changes), status=2).err
    assert not RUN.exists()


def test_compare_tests_one_method_against_the_others(sgr, finished):
    sgr("run", finished, "--set", "compare=src")
    means = table("summary").groupby("method")["error_mean"].mean()
    assert set(table("comparisons")["method_a"]) == {"src"}
    assert len(table("comparisons")) == 6
    assert list(table("overall")) == list(table("comparisons"))
    for test in table("overall").itertuples():
        assert test.mean_difference == pytest.approx(means["src"] - means[test.method_b])


@pytest.mark.parametrize(
    ("grid", "notice"),
    [
        ("[1, 2, 15]", "largest n_neighbors, 15"),
        ("[15, 70, 80]", "smallest n_neighbors, 15"),
        ("[1, 15, 80]", None),
        ("[70, 80]", None),  # they tie
    ],
)
def test_a_best_setting_at_the_edge_of_its_grid_is_told(sgr, patients, grid, notice):
    changes = f"methods.spy.n_neighbors={grid}", "selection=test", "splits.count=5"
    said = sgr("run", "patients.yaml", *sets(*changes)).err
    assert ("edge of its grid" in said) == bool(notice) == bool(manifest()["notices"])
    assert not notice or notice in said


def test_an_edge_with_nothing_beyond_it_is_not_told(sgr, study):
    nearest = "methods={k: {type: sklearn.neighbors.KNeighborsClassifier, n_neighbors: [1, 20]}}"
    assert "edge" not in sgr("run", study, "--set", nearest).err
    assert set(table("summary")["params"]) == {'{"n_neighbors": 1}'}


def test_detection_measures_the_scores_and_flags_of_the_estimator(sgr, study):
    sgr("run", study, "--set", "methods={sgrc_repair: {}}")
    found = table("detection")
    assert list(found)[3:8] == [
        "auroc",
        "average_precision",
        "precision",
        "recall",
        "precision_at_k",
    ]
    assert found.query("noise == 0")[["auroc", "recall"]].isna().all(axis=None)
    for row in found.query("noise > 0").itertuples():
        train, noisy, _, _ = noisy_split(study, row.split, 0.2)
        is_wrong = noisy != noisy_split(study, row.split, 0)[1]
        model = RepairedSGRC().fit(train, noisy)
        scores, flagged = model.label_scores_, model.suggested_labels_ != noisy
        wins = np.sign(scores[is_wrong][:, None] - scores[~is_wrong])
        assert row.auroc == pytest.approx((wins.mean() + 1) / 2)
        precisions = [is_wrong[scores >= score].mean() for score in scores[is_wrong]]
        assert row.average_precision == pytest.approx(np.mean(precisions))
        assert row.recall == pytest.approx(flagged[is_wrong].mean())
        assert row.precision_at_k == is_wrong[np.argsort(-scores)[:4]].mean()
    sgr("run", study, "--fresh")
    assert not (RUN / "detection.csv").exists()


def test_every_setting_of_a_detector_is_reported_apart_from_the_classifiers(sgr, study):
    doubter = "{type: support.studies.Doubter, n_neighbors: [1, 5]}"
    said = sgr("run", study, *sets(f"methods={{a: {DETECTOR}, b: {doubter}}}", "noise.levels=0.2"))
    found = table("detection")
    for method in "ab":
        rows = found[found["method"] == method]
        for row, k in zip(rows.itertuples(), np.repeat([1, 5], 3), strict=True):
            train, noisy, _, _ = noisy_split(study, row.split, 0.2)
            is_wrong = noisy != noisy_split(study, row.split, 0)[1]
            scores = Detector(k).fit(train, noisy).label_scores_
            assert row.average_precision == pytest.approx(average_precision_score(is_wrong, scores))
    assert found.groupby("method")["selected"].sum().tolist() == [0, 3]
    assert set(table("summary")["method"]) == {"b"}
    assert "a (k = 5)" in said.out
    assert "only scores" in sgr("explain", RUN, "--method=a", "--out=x.html", status=2).err


@pytest.mark.parametrize("splits", ["{count: 2}", "{count: 2, train_fraction: 1}"])
def test_detectors_alone_score_the_whole_data(sgr, study, splits):
    sgr("run", study, *sets(f"methods={{a: {DETECTOR}}}", f"splits={splits}"))
    assert set(table("trials")["n_train"]) == {48}
    assert len(load_run(RUN).detection) == 8
    written = {Path(line).name for line in sgr("plot", RUN).out.splitlines()}
    assert written == {"report.html", *(f"detection.{x}" for x in ("png", "pdf", "md", "tex"))}
    assert "a (k = 1)" in text("detection.md")


def test_the_manifest_has_the_versions_of_nested_libraries(sgr, study):
    pytest.importorskip("cleanlab")
    inner = "{type: cleanlab.classification.CleanLearning, find_label_issues_kwargs: {n_jobs: 1}}"
    changes = f"methods={{x: {{type: repaired, estimator: {inner}}}}}", "splits.train_per_class=10"
    sgr("run", study, *sets(*changes, "splits.count=1", "noise.levels=0"))
    assert manifest()["versions"]["cleanlab"] == version("cleanlab")


def test_python_gives_the_tables_of_the_command(finished):
    loaded, before = load_run(RUN), set(Path().iterdir())
    computed = run_study(finished)
    assert set(Path().iterdir()) == before
    for name in ("trials", "summary", "comparisons", "overall"):
        pd.testing.assert_frame_equal(getattr(loaded, name), table(name), check_dtype=False)
        pd.testing.assert_frame_equal(getattr(computed, name), getattr(loaded, name))
    assert computed.detection.empty
    with pytest.raises(InputError, match=r"no trials\.csv"):
        load_run("results")


def test_a_dict_may_hold_what_a_notebook_has(study):
    config = {
        "data": {"source": Path("digits.npz")},
        "splits": {"count": np.int64(2), "train_per_class": 5},
        "noise": {"levels": np.array([0, 0.2])},
        "methods": {"spy": {"type": Spy, "n_neighbors": range(1, 3)}},
        "sweep": {"seed": (0, 1)},
    }
    found = run_study(config, "out")
    assert found.trials.groupby("seed").size().tolist() == [8, 8]
    assert load_run("out").summary.equals(found.summary)
    with pytest.raises(InputError, match="Did you mean 'splits'"):
        run_study(config | {"split": {}})
    with pytest.raises(InputError, match="cannot hold a Spy"):
        run_study(config | {"methods": {"spy": Spy()}})
