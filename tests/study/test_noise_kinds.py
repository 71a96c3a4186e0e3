"""Asymmetric noise, noise of one's own, real noise on a fixed split, and distorted features."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.studies import RUN, csv_bytes, manifest, sets, shown_to_the_spy, table, write

from sgr_cli import load_run
from sgr_cli.study.results.replay import replay

SVM = "methods={svm: {C: 1}}"
FIXED = """\
name: small
data: {source: fixed.csv, split: part, truth: truth}
noise: {kind: given}
methods: {svm: {C: 1}, guess: {type: sklearn.dummy.DummyClassifier}}
"""


def drawn(split, level):
    rows = table("noise").query("split == @split and noise == @level")
    return {(row[2], row[3]): row[4] for row in rows.itertuples(index=False)}


def test_asymmetric_noise_flips_its_share_of_the_listed_classes_alone(sgr, study):
    noise = "noise={kind: asymmetric, map: {3: 8, 8: 3, 9: 1}, levels: [0.2, 0.6]}"
    sgr("run", study, *sets(noise, "methods={forward: {matrix: study, C: 1}}"))
    for level, n in ((0.2, 1), (0.6, 3)):
        kept = {(1, 1): 5, (3, 3): 5 - n, (8, 8): 5 - n, (9, 9): 5 - n}
        assert drawn(2, level) == kept | {(3, 8): n, (8, 3): n, (9, 1): n}
    assert replay(RUN, "forward", 1, 0.2).model.matrix_[[0, 3], 0] == pytest.approx([1, 0.2])
    sgr("run", RUN / "config.yaml", "--out", "again")
    assert csv_bytes("again") == csv_bytes()
    more = "--set", "noise.map.1=3"
    assert "noise.map was" in sgr("run", RUN / "config.yaml", "--out", RUN, *more, status=2).err


@pytest.mark.parametrize("kind", ["uniform", "instance"])
def test_the_file_of_noise_counts_the_labels_that_methods_get(sgr, study, kind):
    sgr("run", study, *sets(SVM, f"noise.kind={kind}"))
    again, names = replay(RUN, "svm", 3), np.array([1, 3, 8, 9])
    pairs = pd.Series(zip(names[again.y_train_true], names[again.y_train], strict=True))
    assert drawn(3, 0.2) == pairs.value_counts().to_dict()


def test_a_noise_function_gives_every_method_its_labels_until_it_is_edited(sgr, study):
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
def test_bad_noise_gets_one_line_before_any_work(sgr, study, noise, message):
    answers = {"short": "y[1:]", "nothing": "None", "beyond": "y + 1", "fails": "1 / 0"}
    write("bad.py", "\n".join(f"def {f}(X, y, level, rng): return {x}" for f, x in answers.items()))
    assert message in sgr("run", study, "--set", f"noise={noise}", status=2).err
    assert not RUN.exists()


@pytest.fixture
def fixed(sgr):
    """100 rows to train on, of which 40 have a wrong label, and 300 clean ones to test on."""
    rng, rows = np.random.default_rng(0), np.arange(400)
    truth = np.where(rows % 2, "b", "a")
    frame = pd.DataFrame(rng.normal(size=(400, 3)) + 1.5 * (rows % 2)[:, None]).add_prefix("x")
    frame["label"] = np.where(rows < 40, np.roll(truth, 1), truth)
    frame = frame.assign(truth=truth, part=np.where(rows < 100, "train", "test"))
    frame.to_csv("fixed.csv", index=False)
    Path("fixed.yaml").write_text(FIXED)
    return frame


def test_the_level_of_real_noise_is_that_of_the_training_labels(sgr, fixed):
    sgr("run", "fixed.yaml")
    assert set(table("trials")["noise"]) == {0.4}
    assert drawn(1, 0.4) == {("a", "a"): 30, ("a", "b"): 20, ("b", "a"): 20, ("b", "b"): 30}


def test_true_labels_on_the_test_rows_alone_leave_the_level_unknown(sgr, fixed):
    sgr("run", "fixed.yaml", "--out", "known")
    fixed.loc[:99, "truth"] = fixed.loc[200:, "label"] = ""
    fixed.to_csv("fixed.csv", index=False)
    for _ in range(2):
        said = sgr("run", "fixed.yaml", "--set", "measures=memorised")
    assert "unknown" in said.out and "-100" not in said.out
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


def test_a_fixed_split_is_subsampled_and_only_then_gives_verdicts(sgr, fixed):
    pair = "--set", "noise={kind: pair, levels: 0.1}"
    assert "No two methods are tested" in sgr("run", "fixed.yaml", *pair).err
    (test,) = table("comparisons").itertuples()
    assert np.isnan(test.p_value) and test.mean_difference < -0.3
    assert test.verdict == "not distinguishable"

    sgr("run", "fixed.yaml", *pair, "--set=splits.train_per_class=20", "--fresh")
    assert table("comparisons")["verdict"].tolist() == ["better"]
    first, second = (replay(RUN, "svm", number).split for number in (1, 2))
    assert first.test.tolist() == second.test.tolist() == list(range(100, 400))
    assert np.bincount(first.train % 2).tolist() == [20, 20] and first.train.max() < 100
    assert set(first.train) != set(second.train)
    said = sgr("run", "fixed.yaml", "--set=splits.train_per_class=51", status=2)
    assert "class 'a' has 50" in said.err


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


@pytest.mark.parametrize("part", ["train", "test", "both"])
@pytest.mark.parametrize("kind", ["bounded", "gaussian", "pixels"])
def test_corruption_hits_its_part_alone_and_leaves_the_labels(sgr, study, kind, part):
    options = sets("methods={support.studies.Spy: {}}", "splits.count=1", "noise.levels=0.2")
    clean = shown_to_the_spy(sgr, study, *options)
    corruption = f"--set=corruption={{kind: {kind}, level: 0.5, part: {part}}}"
    damaged = shown_to_the_spy(sgr, study, *options, corruption)
    assert damaged[0][2] == clean[0][2]
    deviations = np.std(clean[0][1], axis=0)
    for side, before, after in zip(("train", "test"), clean, damaged, strict=True):
        moves = np.subtract(after[1], before[1])
        assert moves.any() == (part in (side, "both"))
        if moves.any() and kind == "bounded":
            assert np.linalg.norm(moves, axis=1) == pytest.approx(0.5)  # the rows have norm 1
        if moves.any() and kind == "gaussian":
            assert (moves / deviations).std() == pytest.approx(0.5, abs=0.03)


def test_made_up_classes_follow_the_studys_seed(sgr, study):
    data = "data={source: synthetic, synthetic: {classes: 3, per_class: 9, dimensions: 5}}"
    changes = data, SVM, "corruption={kind: gaussian, level: 2}", "sweep.seed=[1, 2]"
    sgr("run", study, *sets(*changes))
    assert manifest(RUN / "seed=1")["data"] != manifest(RUN / "seed=2")["data"]


def test_a_class_that_could_mean_no_label_is_asked_about(sgr, study):
    data = dict(np.load("digits.npz"))
    np.savez("digits.npz", X=data["X"], y=np.searchsorted([1, 3, 8, 9], data["y"]) - 1)
    assert "data.unlabelled" in sgr("run", study, status=2).err
    sgr("run", study, *sets(SVM, "data.unlabelled=[]"))
    assert manifest()["classes"] == ["-1", "0", "1", "2"]
