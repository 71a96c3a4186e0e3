"""A sweep over data sets: ranks, their tests, and the table for a paper."""

import re
import shutil
import subprocess
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import friedmanchisquare, rankdata
from sklearn.datasets import make_classification
from support.studies import manifest, table, text

from sgr_cli import load_run, run_study
from sgr_cli.report.rendering import Renderer
from sgr_cli.report.study_page import sweep_files
from sgr_cli.study.results.plot_files import write_plot_files
from sgr_cli.study.results.ranks import rank_methods
from sgr_cli.study.results.reading import read_sweep

CONFIG = """\
name: sets
features: {whiten: true}
splits: {count: 4, train_fraction: 0.7}
noise: {levels: [0, 0.2]}
metric: balanced_accuracy
methods:
  svm: {C: 1}
  bayes_1%: {type: sklearn.naive_bayes.GaussianNB}
  guess: {type: sklearn.dummy.DummyClassifier}
sweep:
  data:
    - {source: a_1.npz, splits: {train_per_class: 60}, features: {reduce: pca, dimensions: 4}}
    - {source: b.npz, name: R&D}
    - {source: c.npz, name: 007}
  noise.kind: [uniform, pair]
"""


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sets")
    for seed, name in enumerate(["a_1", "b", "c"]):
        X, y = make_classification(240, 6, n_informative=4, n_classes=3, random_state=seed)
        np.savez(folder / f"{name}.npz", X=X, y=y)
    (folder / "sets.yaml").write_text(CONFIG, "utf-8")
    run_study(folder / "sets.yaml", folder / "out")
    write_plot_files(folder / "out", sweep_files(read_sweep(folder / "out"), [], Renderer()))
    return folder / "out"


@given(st.integers(3, 6), st.integers(3, 9), st.integers(0, 2**32))
def test_friedmans_test_matches_scipy_even_with_ties(n_methods, n_data_sets, seed):
    losses = np.random.default_rng(seed).integers(0, 4, (n_data_sets, n_methods))
    losses[0] = np.arange(n_methods)
    found, expected = rank_methods(pd.DataFrame(losses)), friedmanchisquare(*losses.T)
    assert (found.friedman_statistic, found.friedman_p) == pytest.approx(tuple(expected))


def test_the_critical_difference_is_that_of_demsars_example():
    assert round(rank_methods(pd.DataFrame(np.eye(14, 4))).critical_difference, 2) == 1.25


@given(st.integers(3, 9), st.integers(0, 2**32))
def test_wilcoxons_p_is_exact_and_independent_of_the_other_methods(n_data_sets, seed):
    losses = pd.DataFrame(np.random.default_rng(seed).random((n_data_sets, 3)), columns=[*"abc"])
    ranks = rankdata((losses["a"] - losses["b"]).abs())
    found = abs(np.sign(losses["a"] - losses["b"]) @ ranks)
    by_chance = np.abs(np.array(list(product([-1, 1], repeat=n_data_sets))) @ ranks)
    for tests in (rank_methods(losses).wilcoxon, rank_methods(losses[[*"ab"]]).wilcoxon):
        (test,) = [each for each in tests if "c" not in each.values()]
        assert test["p_value"] == pytest.approx(np.mean(by_chance >= found))
        assert test["wins"] == (losses[test["method_a"]] < losses[test["method_b"]]).sum()
        least = min(tests, key=lambda each: each["p_value"])
        assert least["p_adjusted"] == pytest.approx(min(len(tests) * least["p_value"], 1))


def test_the_page_says_when_wilcoxons_test_cannot_find_anything(swept):
    assert "With only 3 data sets, not even a win on all of them" in text("report.html", swept)
    assert "| SVM over guess | 3 to 0 | 0.25 |" in text("wilcoxon.md", swept)


def test_each_data_set_counts_once_in_the_ranks(swept):
    points = table("sweep", swept)
    scores = points.pivot_table("balanced_accuracy_mean", "data", "method")
    expected = dict(zip(scores, rankdata(-scores, axis=1).mean(axis=0), strict=True))
    assert dict(table("ranks", swept).to_numpy()) == pytest.approx(expected)
    assert load_run(swept).ranks["method"].iloc[-1] == "guess"
    assert manifest(swept)["ranking"]["friedman_p"] == pytest.approx(
        friedmanchisquare(*scores.to_numpy().T).pvalue
    )
    assert (swept / "ranks.png").exists()


def test_the_overrides_of_a_data_entry_apply_only_to_it(swept):
    points = [manifest(swept / point["folder"])["data"] for point in manifest(swept)["points"]]
    assert [(data["n_features"], data["whitened"]) for data in points[::2]] == [
        (4, True),
        (6, True),
        (6, True),
    ]
    trials = load_run(swept).trials.groupby("data", sort=False)
    assert trials["split"].max().tolist() == [4, 4, 4]
    assert trials["n_train"].max().iloc[0] == 180 != trials["n_train"].max().iloc[1]


def test_the_table_marks_what_is_significantly_worse_than_the_best(swept):
    lines = re.findall(r"^(.*?) & (?:uniform|pair) & \d+\\% & (.*)", text("table.tex", swept), re.M)
    assert [name for name, _ in lines[::4]] == [r"a\_1", r"R\&D", "007"]
    results, marked = load_run(swept), []
    for (folder, level), scores in results.summary.groupby(["folder", "noise"], sort=False):
        best = scores.set_index("method")["balanced_accuracy_mean"].idxmax()
        tests = results.comparisons.query(f"folder == {folder!r} and noise == {level}")
        pairs = tests.loc[tests["p_adjusted"] < 0.05, ["method_a", "method_b"]].map(str).values
        marked.append([{best, m} in map(set, pairs) for m in scores["method"]])
    assert [["bullet" in cell for cell in cells.split(" & ")] for _, cells in lines] == marked
    assert 0 < np.sum(marked) < 2 * len(marked)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx"])
def test_latex_compiles_the_tables(swept, tmp_path, packages):
    body = text("table.tex", swept) + text("overall.tex", swept)
    page = rf"\documentclass{{article}}\usepackage{{{packages}}}\begin{{document}}"
    Path(tmp_path, "paper.tex").write_text(f"{page}\n{body}\\end{{document}}\n", "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout


def test_a_method_that_failed_somewhere_is_not_ranked(sgr, study):
    flaky = "methods={svm: {}, src: {}, x: {type: support.studies.FailsOnRequest, fail: true}}"
    sweep = "sweep.data.source=[digits.npz, wine]"
    assert "not ranked: x" in sgr("run", study, "--set", flaky, "--set", sweep, status=1).err
    assert set(table("ranks")["method"]) == {"svm", "src"}
