"""The configs and results that the docs cite."""

from pathlib import Path

import pandas as pd
import pytest

from sgr_cli.study.config.loading import load_config
from sgr_cli.study.methods import read_methods
from sgr_cli.study.results.comparisons import NOT_DISTINGUISHABLE, Design, compare, overall
from sgr_cli.study.results.run import find_runs, read_run

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "results"
SHIPPED = ["yale", "digits", "repair", "comparison", "sensitivity"]


def choices(path):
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
        found = overall(run.trials, Design(focus=run.manifest["compare"]))
        pd.testing.assert_frame_equal(found, run.overall, check_dtype=False, atol=1e-7)


def test_the_wide_gaps_on_digits_are_seen_though_the_training_set_is_small():
    tests = compare(read_run(RESULTS / "digits").trials)
    wide = tests[tests["mean_difference"].abs() >= 0.15]
    assert len(wide) > 5
    assert (wide["verdict"] != NOT_DISTINGUISHABLE).all()
