"""Selecting settings, and the tables that follow from the trials."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score
from support.studies import (
    DETECTOR_GRID,
    ONE_SVM,
    RUN,
    Detector,
    noise_counts,
    noisy_split,
    sets,
    table,
)

from sgr_cli.study.results.replay import replay


@pytest.mark.parametrize("metric", ["balanced_accuracy", "macro_f1"])
@pytest.mark.parametrize("selection", ["test", "validation"])
def test_the_metric_selects_settings_and_compares_methods(sgr, patients, metric, selection):
    changes = f"metric={metric}", f"selection={selection}", "methods.spy.n_neighbors=[1, 9, 60]"
    guess = "methods.guess={type: sklearn.dummy.DummyClassifier}"
    output = sgr("run", "patients.yaml", *sets(*changes, guess, "noise.levels=0", "splits.count=6"))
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
    assert f"{100 * spy:.1f}" in output.out
    for name in ("comparisons", "overall"):
        (test,) = table(name).itertuples()
        assert (test.mean_difference, test.verdict) == (pytest.approx(spy - guessed), "better")


def test_compare_tests_one_method_against_the_others(sgr, finished):
    sgr("run", finished, "--set", "compare=src")
    means = table("summary").groupby("method")["error_mean"].mean()
    assert set(table("comparisons")["method_a"]) == {"src"}
    assert len(table("comparisons")) == 6
    assert list(table("overall")) == list(table("comparisons"))
    for test in table("overall").itertuples():
        assert test.mean_difference == pytest.approx(means["src"] - means[test.method_b])


def test_every_setting_of_a_detector_is_reported_apart_from_the_classifiers(sgr, study):
    scoring = "{type: support.studies.ScoringKNN, n_neighbors: [1, 5]}"
    output = sgr(
        "run", study, *sets(f"methods={{a: {DETECTOR_GRID}, b: {scoring}}}", "noise.levels=0.2")
    )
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
    assert "a (k = 5)" in output.out
    assert "only scores" in sgr("explain", RUN, "--method=a", "--out=x.html", status=2).err


@pytest.mark.parametrize("kind", ["uniform", "instance"])
def test_the_noise_table_counts_the_labels_that_methods_get(sgr, study, kind):
    sgr("run", study, *sets(ONE_SVM, f"noise.kind={kind}"))
    replayed, names = replay(RUN, "svm", 3), np.array([1, 3, 8, 9])
    pairs = pd.Series(zip(names[replayed.y_train_true], names[replayed.y_train], strict=True))
    assert noise_counts(3, 0.2) == pairs.value_counts().to_dict()


def test_selection_by_test_takes_the_lowest_mean_error(sgr, study):
    output = sgr("run", study)
    by_setting = table("trials").groupby(["method", "noise", "params", "lambda"], dropna=False)
    scores = by_setting["error_rate"].agg(["mean", "std"])
    for row in table("summary").itertuples():
        own = scores.loc[row.method, row.noise].round(10)
        assert row.error_mean == pytest.approx(own["mean"].min())
        assert (round(row.error_mean, 10), round(row.error_std, 10)) in map(tuple, own.to_numpy())
        assert f"{100 * row.error_mean:.1f} ± {100 * row.error_std:.1f}" in output.out
