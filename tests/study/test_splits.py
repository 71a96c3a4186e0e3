"""Random, grouped and predefined splits, and folds."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat
from support.random_labels import class_sizes, seeds, shuffled_labels
from support.studies import DETECTOR_GRID, FIXED_SPLIT, RUN, sets, spy_fits, table, text

from sgr_cli import load_run
from sgr_cli.common.errors import InputError
from sgr_cli.study.results.replay import replay
from sgr_cli.study.splits import (
    compute_train_sizes,
    draw_folds,
    group_split,
    random_split,
    read_splits,
)


def test_a_fixed_split_is_repeated_with_new_noise(sgr, patients):
    calls = spy_fits(sgr, patients, *FIXED_SPLIT, "methods.spy.n_neighbors=1")
    for train, labels, test in calls:
        assert (list(train["part"]), list(test["part"])) == (["train"] * 100, ["test"] * 100)
        assert (labels != (train["label"] == "well")).sum() == 20
    assert len({tuple(labels) for _, labels, _ in calls}) == 3


def test_test_per_class_limits_the_test_samples(sgr, patients):
    for _, _, test in spy_fits(sgr, patients, "splits.test_per_class=30", "selection=test"):
        assert test["label"].value_counts().to_dict() == {"well": 30, "ill": 20}


@pytest.mark.parametrize("splits", ["{count: 2}", "{count: 2, train_fraction: 1}"])
def test_detectors_alone_score_the_whole_data(sgr, study, splits):
    sgr("run", study, *sets(f"methods={{a: {DETECTOR_GRID}}}", f"splits={splits}"))
    assert set(table("trials")["n_train"]) == {48}
    assert len(load_run(RUN).detection) == 8
    written = {Path(line).name for line in sgr("plot", RUN).out.splitlines()}
    assert written == {"report.html", *(f"detection.{x}" for x in ("png", "pdf", "md", "tex"))}
    assert "a (k = 1)" in text("detection.md")


def test_methods_are_compared_on_a_fixed_split_only_if_it_is_subsampled(sgr, fixed):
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
    output = sgr("run", "fixed.yaml", "--set=splits.train_per_class=51", status=2)
    assert "class 'a' has 50" in output.err


@given(st.integers(12, 60), st.booleans(), st.floats(0.2, 0.8), seeds)
def test_groups_stay_whole_in_splits_and_folds(n_groups, are_pure, fraction, seed):
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.repeat(np.arange(n_groups), rng.integers(2, 7, n_groups)))
    y = (groups if are_pure else np.arange(len(groups))) % 3
    wanted = compute_train_sizes(np.arange(3), y, None, fraction)
    split = group_split(y, groups, wanted, rng)
    assert set(y[split.train]) == set(y[split.test]) == {0, 1, 2}
    assert abs(len(split.train) - sum(wanted)) <= 12
    for part in [split, *draw_folds(len(y), 5, rng, groups)]:
        assert sorted([*part.train, *part.test]) == list(range(len(y)))
        assert not set(groups[part.train]) & set(groups[part.test])


@given(class_sizes, st.floats(0.01, 0.99), seeds)
def test_a_random_split_has_every_class_on_both_sides(sizes, fraction, seed):
    y = shuffled_labels(sizes, seed)
    wanted = compute_train_sizes(np.unique(y), y, None, fraction)
    split = random_split(y, wanted, np.random.default_rng(seed))
    assert sorted([*split.train, *split.test]) == list(range(len(y)))
    assert set(y[split.test]) == set(y[split.train]) == set(y)
    assert np.abs(np.bincount(y[split.train]) - fraction * np.array(sizes)).max() < 1


@given(st.integers(2, 40), seeds)
def test_folds_hold_out_each_sample_once(n, seed):
    parts = draw_folds(n, 5, np.random.default_rng(seed))
    assert sorted(np.concatenate([part.test for part in parts])) == list(range(n))
    assert all(sorted([*part.train, *part.test]) == list(range(n)) for part in parts)


def test_split_files_count_from_one_and_come_in_natural_order(tmp_path):
    for name, row in (("10", 3), ("2", 2)):
        savemat(tmp_path / f"{name}.mat", {"trainIdx": [[1], [row]], "testIdx": [[4]]})
    assert [s.train.tolist() for s in read_splits(tmp_path, "*.mat", 4)] == [[0, 1], [0, 2]]
    savemat(tmp_path / "3.mat", {"trainIdx": [[1], [4]], "testIdx": [[4]]})
    with pytest.raises(InputError, match=r"3\.mat lists a sample twice"):
        read_splits(tmp_path, "*.mat", 4)
