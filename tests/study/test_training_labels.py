"""Each kind of noise in a study, real noise included."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix
from sklearn.neighbors import KNeighborsClassifier
from support.studies import (
    ONE_SVM,
    RUN,
    csv_bytes,
    manifest,
    noise_counts,
    sets,
    spy_fits,
    table,
    write,
)

from sgr_cli import load_run
from sgr_cli.study.results.replay import replay


@pytest.mark.parametrize("kind", ["transition", "matrix"])
def test_a_transition_matrix_is_applied_as_given(sgr, patients, kind):
    noise = f"noise={{kind: {kind}, matrix: [[0.7, 0.3], [0, 1]]}}"
    for train, labels, _ in spy_fits(sgr, patients, noise, "selection=test"):
        assert confusion_matrix(train["label"] == "well", labels).tolist() == [[14, 6], [0, 80]]
    assert table("trials")[["noise", "n_flipped"]].drop_duplicates().values.tolist() == [[0.06, 6]]
    sgr("run", RUN / "config.yaml", "--out", "again")
    assert csv_bytes("again") == csv_bytes()


def test_a_matrix_with_levels_ignores_its_diagonal_with_a_warning(sgr, patients):
    matrix = "noise={kind: matrix, matrix: [[0.9, 0.1], [0.3, 0.7]], levels: 0.4}"
    assert "diagonal" in sgr("run", "patients.yaml", "--set", matrix).err
    assert set(table("trials")["n_flipped"]) == {40}


def test_forward_correction_can_use_the_studys_transition_matrix(sgr, patients):
    methods = (
        "methods={asks: {type: forward, matrix: study, C: 1}, "
        "told: {type: forward, matrix: [[[0.6, 0.4], [0.4, 0.6]]], C: 1}, "
        "plain: {type: forward, matrix: [[[1, 0], [0, 1]]], C: 1}}"
    )
    sgr("run", "patients.yaml", *sets(methods, "noise.levels=0.4"))
    proba = {
        name: (replayed := replay(RUN, name)).model.predict_proba(replayed.X_test)
        for name in ("asks", "told", "plain")
    }
    assert proba["asks"] == pytest.approx(proba["told"])
    assert proba["asks"] != pytest.approx(proba["plain"], abs=0.05)
    output = sgr("run", "patients.yaml", *sets(methods, "noise.kind=instance"), status=2)
    assert "has none" in output.err


def test_asymmetric_noise_flips_its_share_of_the_listed_classes_alone(sgr, study):
    noise = "noise={kind: asymmetric, map: {3: 8, 8: 3, 9: 1}, levels: [0.2, 0.6]}"
    sgr("run", study, *sets(noise, "methods={forward: {matrix: study, C: 1}}"))
    for level, n in ((0.2, 1), (0.6, 3)):
        kept = {(1, 1): 5, (3, 3): 5 - n, (8, 8): 5 - n, (9, 9): 5 - n}
        assert noise_counts(2, level) == kept | {(3, 8): n, (8, 3): n, (9, 1): n}
    assert replay(RUN, "forward", 1, 0.2).model.matrix_[[0, 3], 0] == pytest.approx([1, 0.2])
    sgr("run", RUN / "config.yaml", "--out", "again")
    assert csv_bytes("again") == csv_bytes()
    more = "--set", "noise.map.1=3"
    assert "noise.map was" in sgr("run", RUN / "config.yaml", "--out", RUN, *more, status=2).err


def test_a_users_noise_function_labels_every_method_and_counts_as_code(sgr, study):
    code = """
        import numpy as np

        def darkest(X, y, level, rng):
            chosen = np.argsort(X[:, 20] + 1e-9 * np.random.rand(len(y)))[: round(level * len(y))]
            y[chosen] = (y[chosen] + rng.integers(1, 4, len(chosen))) % 4
            return y
    """
    write("my_noise.py", code)
    sgr("run", study, "--set", "noise.kind=my_noise.darkest")
    svm, src = replay(RUN, "svm"), replay(RUN, "src")
    assert svm.y_train.tolist() == src.y_train.tolist()
    assert set(np.flatnonzero(svm.y_train != svm.y_train_true)) == set(
        np.argsort(svm.X_train[:, 20])[:4]
    )
    assert "Reused 48 of 48" in sgr("run", RUN / "config.yaml", "--out", RUN).err
    write("my_noise.py", code.replace("level * len", "2 * level * len"))
    sgr("run", study, "--set", "noise.kind=my_noise.darkest")
    assert (set(table("trials")["n_flipped"]), manifest()["trials_reused"]) == ({0, 8}, 24)


@pytest.mark.parametrize(
    ("noise", "message"),
    [
        ("{kind: asymmetric, map: {3: 7}}", "names the class '7', but the classes are 1, 3, 8, 9"),
        ("{kind: asymmetric, map: {3: 3}}", "to itself"),
        ("{kind: asymmetric}", "goes with a noise.map"),
        ("{map: {3: 8}}", "goes with a noise.map"),
        ("{kind: asymetric}", "Did you mean 'asymmetric'?"),
        ("{kind: bad.short}", "each of the 20 samples, but gave 19 labels"),
        ("{kind: bad.nothing}", "but gave None"),
        ("{kind: bad.beyond}", "gave the label 4"),
        ("{kind: bad.fails}", "The noise bad.fails failed: division by zero"),
    ],
)
def test_a_bad_map_or_noise_function_is_refused_before_any_work(sgr, study, noise, message):
    answers = {"short": "y[1:]", "nothing": "None", "beyond": "y + 1", "fails": "1 / 0"}
    write("bad.py", "\n".join(f"def {f}(X, y, level, rng): return {x}" for f, x in answers.items()))
    assert message in sgr("run", study, "--set", f"noise={noise}", status=2).err
    assert not RUN.exists()


def test_the_level_of_real_noise_is_that_of_the_training_labels(sgr, fixed):
    sgr("run", "fixed.yaml")
    assert set(table("trials")["noise"]) == {0.4}
    assert noise_counts(1, 0.4) == {("a", "a"): 30, ("a", "b"): 20, ("b", "a"): 20, ("b", "b"): 30}


def test_true_labels_on_the_test_rows_alone_leave_the_level_unknown(sgr, fixed):
    sgr("run", "fixed.yaml", "--out", "known")
    fixed.loc[:99, "truth"] = fixed.loc[200:, "label"] = ""
    fixed.to_csv("fixed.csv", index=False)
    for _ in range(2):
        output = sgr("run", "fixed.yaml", "--set", "measures=memorised")
    assert "unknown" in output.out and "-100" not in output.out
    for trials in (table("trials"), load_run(RUN).trials):
        assert trials[["noise", "n_flipped", "memorised"]].isna().all(axis=None)
        assert trials["errors"].tolist() == table("trials", "known")["errors"].tolist()
    assert table("noise").empty
    sgr("plot", RUN)
    assert replay(RUN, "svm").record["n_test"] == 300
    assert (
        "no label in data.truth" in sgr("run", "fixed.yaml", "--set=noise.kind=pair", status=2).err
    )
    fixed.loc[150, "truth"] = ""
    fixed.to_csv("fixed.csv", index=False)
    assert "150 has no label in data.truth" in sgr("run", "fixed.yaml", status=2).err


def test_real_noise_trains_on_the_given_labels_and_tests_against_the_true_ones(sgr, people):
    sgr("run", "people.yaml", "--set", "methods.spy.n_neighbors=1")
    for row in table("trials").itertuples():
        replayed = replay(RUN, "spy", row.split, 0.2)
        train, test = people.iloc[replayed.split.train], people.iloc[replayed.split.test]
        model = KNeighborsClassifier(1).fit(replayed.X_train, train["label"])
        assert 0 < row.errors == (model.predict(replayed.X_test) != test["truth"]).sum()
        assert row.n_flipped == (train["label"] != train["truth"]).sum()
        assert row.noise == 0.2


def test_a_class_that_only_the_true_labels_have_is_tested_and_always_missed(sgr, people):
    people.assign(label=people["truth"].replace("c", "b")).to_csv("people.csv", index=False)
    sgr("run", "people.yaml", "--set", "data.keep=[town, height, weight]")
    replayed = replay(RUN, "spy")
    assert replayed.record["errors"] == (people["truth"].iloc[replayed.split.test] == "c").sum() > 0


def test_synthetic_noise_flips_the_true_labels(sgr, people):
    output = sgr("run", "people.yaml", "--set", "noise={kind: pair, levels: 0}")
    assert "the given ones are unused" in output.err
    assert not table("trials")[["n_flipped", "errors"]].any(axis=None)


def test_every_method_gets_the_same_instance_noise(sgr, study):
    sgr("run", study, "--set", "noise.kind=instance")
    assert table("trials")["n_flipped"].tolist() == (20 * table("trials")["noise"]).tolist()
    assert replay(RUN, "svm", 2).y_train.tolist() == replay(RUN, "src", 2).y_train.tolist()


def test_noise_may_take_every_label_from_a_class(sgr, study):
    matrix = "[[0, 1, 0, 0], [0, 0, 1, 0], [0, 1, 0, 0], [0, 1, 0, 0]]"
    noise = f"noise={{kind: matrix, levels: 1, matrix: {matrix}}}"
    sgr("run", study, "--set", noise, "--set", "methods.sgrc_repair={}")
    assert (table("summary")["error_mean"] > 0.7).all()


def test_a_users_noise_function_is_called_once_for_each_split_and_level(sgr, study):
    code = """
        def logged(X, y, level, rng):
            with open("levels.txt", "a") as file:
                print(level, file=file)
            return y
    """
    write("logged_noise.py", code)
    sgr("run", study, *sets(ONE_SVM, "noise.kind=logged_noise.logged"))
    assert Path("levels.txt").read_text().split() == ["0.0", "0.2"] * 3
