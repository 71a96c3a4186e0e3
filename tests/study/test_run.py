"""`sgr run`: the numbers, and the folder."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score, f1_score
from sklearn.neighbors import KNeighborsClassifier
from support.studies import KNN, RUN, csv_bytes, manifest, noisy_split, sets, table, text

from sgr_cli import SGRC, SRC, GroupLassoClassifier, RepairedSGRC
from sgr_cli.common import limits
from sgr_cli.common.seeds import random_stream
from sgr_cli.solvers import solution
from sgr_cli.study.results.checkpoint import Checkpoint
from sgr_cli.study.results.reading import read_run
from sgr_cli.study.splits import draw_folds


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


def test_test_selection_takes_the_least_mean_error(sgr, study):
    said = sgr("run", study)
    by_setting = table("trials").groupby(["method", "noise", "params", "lambda"], dropna=False)
    scores = by_setting["error_rate"].agg(["mean", "std"])
    for row in table("summary").itertuples():
        own = scores.loc[row.method, row.noise].round(10)
        assert row.error_mean == pytest.approx(own["mean"].min())
        assert (round(row.error_mean, 10), round(row.error_std, 10)) in map(tuple, own.to_numpy())
        assert f"{100 * row.error_mean:.1f} ± {100 * row.error_std:.1f}" in said.out


def test_validation_scores_settings_on_the_noisy_training_labels_alone(sgr, study):
    sgr("run", study, "--set", "selection=validation", "--set", KNN)
    trials = table("trials").query("method == 'knn'")
    for (number, level), group in trials.groupby(["split", "noise"]):
        train, noisy, _, _ = noisy_split(study, int(number), level)
        wrong = np.zeros(3)
        for part in draw_folds(20, 5, random_stream(0, "folds", int(number))):
            for position, k in enumerate([1, 3, 5]):
                model = KNeighborsClassifier(k).fit(train[part.train], noisy[part.train])
                wrong[position] += (model.predict(train[part.test]) != noisy[part.test]).sum()
        assert group["validation_error"].to_numpy() == pytest.approx(wrong / 20)
        assert np.flatnonzero(group["selected"]).tolist() == [wrong.argmin()]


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


def test_the_saved_config_repeats_the_study_byte_for_byte(sgr, study):
    forest = "methods.forest={type: sklearn.ensemble.RandomForestClassifier, n_estimators: 2}"
    sgr("run", study, "--set", "methods.sgrc.clip=null", "--set", forest, "--set", "seed=4")
    sgr("run", RUN / "config.yaml", "--out", "again")
    assert len(csv_bytes()) == 5
    assert csv_bytes("again") == csv_bytes()
    for name in ("manifest.json", "config.yaml"):
        assert str(Path.cwd()) not in (RUN / name).read_text()


def test_a_methods_rows_depend_on_neither_other_methods_nor_the_file_format(sgr, finished):
    with np.load("digits.npz") as data:
        pd.DataFrame(data["X"].reshape(48, -1)).add_prefix("p").assign(label=data["y"]).to_csv(
            "d.csv", index=False
        )
    features = "features={center: true, standardize: false, normalize: true}"
    changes = "--set", "methods={sgrc: {}, src: {}}", "--set", "data.source=d.csv"
    sgr("run", finished, *changes, "--set", features, "--out", "other")
    lines = [set(csv_bytes(folder)["trials.csv"].splitlines()) for folder in (RUN, "other")]
    assert lines[1] < lines[0]


def test_a_dry_run_writes_nothing(sgr, study):
    assert "48 trials" in sgr("run", study, "--dry-run").out
    assert not Path("results").exists()


def test_noise_may_take_every_label_from_a_class(sgr, study):
    matrix = "[[0, 1, 0, 0], [0, 0, 1, 0], [0, 1, 0, 0], [0, 1, 0, 0]]"
    noise = f"noise={{kind: matrix, levels: 1, matrix: {matrix}}}"
    sgr("run", study, "--set", noise, "--set", "methods.sgrc_repair={}")
    assert (table("summary")["error_mean"] > 0.7).all()


def test_a_failure_has_its_row_is_not_chosen_and_is_not_saved(sgr, study):
    flaky = "methods.flaky={type: support.studies.FailsOnRequest, fail: [true, false]}"
    assert "6 of 60 trials failed" in sgr("run", study, "--set", flaky, status=1).err
    trials = table("trials").query("method == 'flaky'")
    assert trials["status"].tolist() == 6 * ["failed: <b>as asked"] + 6 * ["ok"]
    assert trials["selected"].tolist() == 6 * [False] + 6 * [True]
    assert "Reused 54 of 60" in sgr("run", study, "--set", flaky, status=1).err
    sgr("plot", RUN)
    assert "failed: &lt;b&gt;as asked" in text("report.html")


def test_an_estimator_that_stops_early_counts_and_may_be_chosen(sgr, study):
    grid = "{type: sklearn.linear_model.LogisticRegression, max_iter: 2, C: [1e-30, 100]}"
    said = sgr("run", study, "--set", f"methods={{x: {grid}}}")
    assert "had not converged: x in" in said.err
    chosen = table("trials").query("selected")
    assert (set(chosen["status"]), len(chosen)) == ({"not converged"}, 6)
    assert table("summary")["error_mean"].max() < 0.5
    assert "Reused 12 of 12" in sgr("run", study, "--set", f"methods={{x: {grid}}}").err
    assert read_run(RUN).failed.empty
    assert "had not converged" in read_run(RUN).manifest.notices[0]


def test_a_solve_that_cannot_be_certified_says_so(sgr, study, monkeypatch):
    monkeypatch.setattr(solution, "TOLERANCE", -1.0)
    sgr("run", study, "--set", "methods={src: {}}", "--set", "splits.count=1", status=1)
    assert set(table("trials")["status"]) == {"uncertified"}


def test_a_refused_run_harms_no_earlier_result(sgr, finished):
    before = csv_bytes()
    assert (
        "holds the study 'small'"
        in sgr("run", finished, "--set", "name=b", "--out", RUN, status=2).err
    )
    with Checkpoint(RUN).lock("small"):
        assert "is running" in sgr("run", finished, "--fresh", status=2).err
    Path("digits.npz").write_bytes(Path("digits.npz").read_bytes()[:300])
    assert "digits.npz" in sgr("run", finished, "--fresh", status=2).err
    assert csv_bytes() == before


def test_a_users_files_are_never_replaced_or_removed(sgr, study):
    RUN.mkdir(parents=True)
    (RUN / "summary.csv").write_text("mine")
    assert "belongs to no run" in sgr("run", study, status=2).err
    shutil.move(RUN / "summary.csv", RUN / "notes.txt")
    sgr("run", study)
    sgr("run", study, "--fresh")
    assert (RUN / "notes.txt").read_text() == "mine"
    assert manifest()["units_reused"] == 0


def test_a_report_of_other_numbers_does_not_outlive_them(sgr, finished):
    sgr("plot", RUN)
    sgr("run", finished)
    assert (RUN / "figure1.png").exists()
    sgr("run", finished, "--set", "seed=1", "--fresh")
    assert not (RUN / "figure1.png").exists()


def test_a_study_too_big_for_memory_is_refused(sgr, study, monkeypatch):
    monkeypatch.setattr(limits, "available_memory", lambda: 100_000)
    assert "The study would need" in sgr("run", study, status=2).err


def test_a_users_config_in_the_runs_folder_is_kept(sgr, study):
    mine = "# why I run this\n" + study.read_text().replace("digits.npz", "../digits.npz")
    Path("E").mkdir()
    Path("E/config.yaml").write_text(mine)
    for source in ("E/config.yaml", study):
        sgr("run", source, "--out", "E", "--set", "seed=3")
        assert Path("E/config.yaml").read_text() == mine
        assert "seed: 3" in read_run(Path("E")).config
    sgr("run", "E/config.resolved.yaml", "--out", "again")
    assert csv_bytes("again") == csv_bytes("E")


def drop_last_line(path):
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("comparisons.csv", drop_last_line),
        ("comparisons.csv", lambda path: path.write_text(path.read_text()[:-9])),
        ("trials.csv", drop_last_line),
        ("overall.csv", drop_last_line),
        ("summary.csv", drop_last_line),
        ("manifest.json", lambda path: path.write_text(path.read_text().replace('"data"', '"x"'))),
        ("manifest.json", lambda path: path.write_text("[]")),
        ("manifest.json", Path.unlink),
    ],
)
def test_a_damaged_run_is_told_with_a_mend_that_works(sgr, finished, name, damage):
    whole = csv_bytes()
    shutil.rmtree(RUN / ".resume")
    damage(RUN / name)
    said = sgr("plot", RUN, status=2).err
    assert "damaged" in said
    sgr(*said.split("Repair it with: sgr ")[1].split())
    assert read_run(RUN).n_splits == 3
    assert csv_bytes() == whole


def test_checked_out_results_that_are_reproduced_stay_untouched(sgr, finished):
    shutil.rmtree(RUN / ".resume")
    manifest = (RUN / "manifest.json").read_bytes()
    for _ in range(2):
        assert "byte for byte" in sgr("run", finished, "--fresh").err
        assert "Reused 48 of 48" in sgr("run", finished).err
    assert (RUN / "manifest.json").read_bytes() == manifest
    sgr("run", finished, "--set", "seed=1", "--fresh")
    assert (RUN / "manifest.json").read_bytes() != manifest


def test_a_mistyped_name_is_called_that(sgr):
    assert "Choose from: agnews, " in sgr("init", "demmo", status=2).err
    assert "No such folder: resluts" in sgr("plot", "resluts", status=2).err
