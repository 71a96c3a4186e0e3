"""The numbers and the status of a trial."""

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, f1_score
from sklearn.neighbors import KNeighborsClassifier
from support.studies import RUN, noisy_split, sets, spy_fits, table, text

from sgr_cli import SGRC, SRC, GroupLassoClassifier, RepairedSGRC
from sgr_cli.solvers import solution
from sgr_cli.study.results.reading import read_run


def test_the_validation_score_pools_the_predictions_of_all_folds(sgr, patients):
    calls = spy_fits(sgr, patients, "noise.levels=0", "splits.count=1", "metric=balanced_accuracy")
    columns, y_true, y_pred = ["row", "fever"], [], []
    for train, _, held_out in calls[2::2]:
        model = KNeighborsClassifier(1).fit(train[columns], train["label"])
        y_true += list(held_out["label"])
        y_pred += list(model.predict(held_out[columns]))
    found = table("trials")["validation_balanced_accuracy"][0]
    assert found == pytest.approx(balanced_accuracy_score(y_true, y_pred))


def test_detection_metrics_follow_from_the_estimators_scores_and_flags(sgr, study):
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


def test_the_study_counts_the_errors_of_the_public_estimators(sgr, study):
    sgr("run", study, "--set", "methods.svm={type: sgrc_repair}", "--set", "noise.levels=[0, 0.4]")
    trials = table("trials").rename(columns={"lambda": "lam"})
    kinds = {"src": SRC, "group_lasso": GroupLassoClassifier, "sgrc": SGRC}
    assert len(trials) == (1 + 3 * 2) * 3 * 2
    assert trials["errors"].nunique() > 4
    for row in trials.itertuples():
        train, noisy, test, truth = noisy_split(study, row.split, row.noise)
        model = kinds[row.method](row.lam) if row.method in kinds else RepairedSGRC()
        predicted = model.fit(train, noisy).predict(test)
        assert row.errors == (predicted != truth).sum()
        assert row.macro_f1 == pytest.approx(f1_score(truth, predicted, average="macro"))
        assert row.balanced_accuracy == pytest.approx(balanced_accuracy_score(truth, predicted))
        assert (row.n_train, row.n_test, row.n_flipped) == (20, 28, 20 * row.noise)
        assert row.error_rate == pytest.approx(row.errors / 28)


def test_the_reference_solver_gives_the_same_errors(sgr, finished):
    sgr("run", finished, *sets("splits.count=1", "solver=cvxpy"), "--out", "slow")
    assert list(table("trials", "slow")["errors"]) == list(
        table("trials").query("split == 1").errors
    )


def test_clipped_and_certified_shares_are_those_of_the_estimator(sgr, study):
    sgr("run", study, "--set", "methods={sgrc: {clip: 0.22}}")
    row = table("trials").iloc[0]
    train, noisy, test, _ = noisy_split(study, 1, 0)
    model = SGRC(0.01, 0.22).fit(train, noisy)
    assert 0 < row["clipped_share"] < 1
    assert row["clipped_share"] == pytest.approx(
        (abs(model.encode(test)) >= 0.22).any(axis=1).mean()
    )
    assert row["certified_share"] == pytest.approx((model.certified_flips(test) >= 1).mean())


def test_a_failed_trial_has_its_row_and_is_neither_selected_nor_saved(sgr, study):
    flaky = "methods.flaky={type: support.studies.FailsOnRequest, fail: [true, false]}"
    assert "6 of 60 trials failed" in sgr("run", study, "--set", flaky, status=1).err
    trials = table("trials").query("method == 'flaky'")
    assert trials["status"].tolist() == 6 * ["failed: <b>as asked"] + 6 * ["ok"]
    assert trials["selected"].tolist() == 6 * [False] + 6 * [True]
    assert "Reused 54 of 60" in sgr("run", study, "--set", flaky, status=1).err
    sgr("plot", RUN)
    assert "failed: &lt;b&gt;as asked" in text("report.html")


def test_a_trial_that_has_not_converged_counts_and_may_be_selected(sgr, study):
    grid = "{type: sklearn.linear_model.LogisticRegression, max_iter: 2, C: [1e-30, 100]}"
    output = sgr("run", study, "--set", f"methods={{x: {grid}}}")
    assert "had not converged: x in" in output.err
    chosen = table("trials").query("selected")
    assert (set(chosen["status"]), len(chosen)) == ({"not converged"}, 6)
    assert table("summary")["error_mean"].max() < 0.5
    assert "Reused 12 of 12" in sgr("run", study, "--set", f"methods={{x: {grid}}}").err
    assert read_run(RUN).failed.empty
    assert "had not converged" in read_run(RUN).manifest.notices[0]


def test_a_solve_that_misses_the_tolerance_is_uncertified(sgr, study, monkeypatch):
    monkeypatch.setattr(solution, "TOLERANCE", -1.0)
    sgr("run", study, "--set", "methods={src: {}}", "--set", "splits.count=1", status=1)
    assert set(table("trials")["status"]) == {"uncertified"}
