"""The configs and results that the docs cite."""

import runpy
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from support.paths import ROOT

from sgr_cli import SRC, GroupLassoClassifier, flip_labels
from sgr_cli.study.config.loading import load_config
from sgr_cli.study.methods import read_methods
from sgr_cli.study.results.comparisons import (
    NOT_DISTINGUISHABLE,
    Design,
    compare_by_level,
    compare_overall,
)
from sgr_cli.study.results.reading import find_runs, read_run, read_sweep

RESULTS = ROOT / "results"
SHIPPED = ["yale", "digits", "repair", "comparison", "sensitivity", "claims"]


def choices(path):
    """Return the design choices of a config, with the grid of each method."""
    config = load_config(path, [] if "centr" in path.stem else ["features.center=true"])
    left_out = {"name": True, "about": True, "splits": {"count"}, "compare": True, "methods": True}
    grids = {method.label: method.grid for method in read_methods(config)}
    return config.model_dump(exclude=left_out) | grids


def test_each_sensitivity_config_differs_from_the_papers_study_in_its_own_way():
    variants = {path.stem: choices(path) for path in ROOT.glob("configs/sensitivity/*.yaml")}
    study = choices(ROOT / "configs" / "yale.yaml")
    assert variants.pop("base") == study
    for name, variant in variants.items():
        assert variant != study, name
        assert list(variants.values()).count(variant) == 1, name
        assert all(variant[key] == study[key] for key in ("seed", "data", "splits")), name


@pytest.mark.parametrize("name", SHIPPED)
def test_the_shipped_verdicts_follow_from_the_shipped_trials(name):
    for folder in find_runs(RESULTS / name):
        run = read_run(folder)
        found = compare_overall(run.trials, Design(focus=run.manifest.compare))
        pd.testing.assert_frame_equal(found, run.overall, check_dtype=False, atol=1e-7)


def test_the_wide_gaps_on_digits_are_significant_although_the_training_set_is_small():
    tests = compare_by_level(read_run(RESULTS / "digits").trials)
    wide = tests[tests["mean_difference"].abs() >= 0.15]
    assert len(wide) > 5
    assert (wide["verdict"] != NOT_DISTINGUISHABLE).all()


@pytest.mark.parametrize("config", sorted(ROOT.glob("configs/claims/*.yaml")), ids=lambda x: x.stem)
def test_each_claim_is_shipped_as_designed_and_has_its_controls(config):
    design, shipped = (
        load_config(config),
        load_config(RESULTS / "claims" / config.stem / "config.yaml"),
    )
    for key in ("about", "seed", "splits", "noise", "lambdas", "selection"):
        assert getattr(design, key) == getattr(shipped, key)
    assert {"Ridge coding", "Nearest centroid"} <= set(design.methods) == set(shipped.methods)


def test_the_verdict_on_grouping_follows_from_the_shipped_trials():
    trials = read_run(RESULTS / "claims" / "1-grouping").trials
    means = trials.pivot_table(["grouping", "nonzeros"], "lambda", "method").dropna()
    assert (means["grouping", "sgrc"] < means["grouping", "src"]).all()
    assert (means["nonzeros", "sgrc"] < means["nonzeros", "Ridge coding"]).all()


def test_the_verdict_on_the_majority_follows_from_the_shipped_trials():
    summary = read_sweep(RESULTS / "claims" / "2-majority").summary
    similar = summary[summary["data.synthetic.correlation"] == 0.95].set_index(["method", "noise"])
    errors, margins = similar["error_mean"], similar["margin_mean"]["sgrc"]
    assert errors["sgrc", 0.375] == 0 and errors["src", 0.375] > 0.2 and errors["sgrc", 0.625] == 1
    # Theorem 4 for identical samples: the margin is proportional to 1 − 2p.
    assert list(margins / margins[0]) == pytest.approx(list(1 - 2 * margins.index), abs=0.03)


def test_the_measures_of_the_claims_agree_with_the_classifiers():
    measures = runpy.run_path(str(ROOT / "configs" / "claims" / "claim_measures.py"))
    rng, truth = np.random.default_rng(0), np.arange(60) % 3
    X = rng.normal(size=(3, 20))[truth] + 2 * rng.normal(size=(60, 20))
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    noisy = flip_labels(truth[:30], 0.3, random_state=0)
    trial = SimpleNamespace(X_train=X[:30], y_train=noisy, X_test=X[30:], y_test=truth[30:])

    trial.model, trial.y_train_true = GroupLassoClassifier().fit(X[:30], noisy), noisy
    error = 1 - trial.model.score(X[30:], truth[30:])
    assert measures["error_with_true_groups"](trial) == pytest.approx(error)

    trial.model, trial.y_train_true = SRC(0.1).fit(X[:30], noisy), truth[:30]
    found = measures["near_copies"](trial)
    assert found["error_on_copies"] == np.mean(noisy[::4] != truth[:30:4]) > 0
    assert found["weight_on_original"] == pytest.approx(1 - 0.1 / 2, abs=0.02)


def test_the_verdicts_on_groups_distortion_and_bias_follow_from_the_shipped_trials():
    trials = read_sweep(RESULTS / "claims" / "3-group-lasso").joined("trials")
    yale = trials.query("data == 'Yale' and noise == 0.375 and `noise.kind` == 'uniform'")
    best = yale.groupby(["method", "lambda"]).mean(numeric_only=True).groupby("method").min()
    assert best.loc["group_lasso", "error_rate"] > best.loc["sgrc", "error_rate"] + 0.05
    assert best.loc["group_lasso", "error_with_true_groups"] < best.loc["sgrc", "error_rate"] + 0.01

    summary = read_sweep(RESULTS / "claims" / "4-distortion").summary
    lambdas = summary.query("method == 'src' and noise == 0")["lambda"]
    assert lambdas.is_monotonic_increasing and lambdas.iloc[0] < lambdas.iloc[-1] == 0.8 / 4

    summary = read_sweep(RESULTS / "claims" / "5-unbiased").summary
    by_method = dict(list(summary.set_index(["data", "noise"]).groupby("method")))
    for method in ("sgrc", "SGRC (clip 0.1)", "scad"):
        own, plain = by_method[method], by_method["elastic_net"]
        assert (own["weight_on_original_mean"] > plain["weight_on_original_mean"]).all()
        assert (own["error_mean"] >= plain["error_mean"]).all()
