"""Noise, splits and features."""

import math
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat
from sklearn.metrics import confusion_matrix, f1_score, recall_score, zero_one_loss
from sklearn.preprocessing import StandardScaler

from sgr_cli import flip_labels, load_dataset
from sgr_cli.common.errors import InputError
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.features import FeaturePipeline
from sgr_cli.features.preprocessing import Whitening
from sgr_cli.study.metrics import compute_metrics, precision_at_k
from sgr_cli.study.splits import (
    compute_train_sizes,
    draw_folds,
    group_split,
    random_split,
    read_splits,
)

class_sizes = st.lists(st.integers(2, 30), min_size=2, max_size=8)
seeds = st.integers(0, 2**32)


def shuffled_labels(sizes, seed):
    return np.random.default_rng(seed).permutation(np.repeat(np.arange(len(sizes)), sizes))


@given(class_sizes, st.integers(0, 100), st.sampled_from(["uniform", "pair"]), seeds)
def test_each_class_gives_its_share_of_an_exact_number_of_flips(sizes, percent, kind, seed):
    y = shuffled_labels(sizes, seed)
    flipped = flip_labels(y, percent / 100, kind, seed) != y
    assert flipped.sum() == round(percent * len(y) / 100)
    for label, size in enumerate(sizes):
        share = percent * size / 100
        assert math.floor(share) <= flipped[y == label].sum() <= math.ceil(share)


def test_uniform_flips_spread_evenly_over_the_other_classes():
    y = np.repeat(np.arange(4), 6000)
    counts = np.bincount(4 * y + flip_labels(y, 0.5, random_state=0)).reshape(4, 4)
    assert (np.diag(counts) == 3000).all()
    assert np.abs(counts[~np.eye(4, dtype=bool)] - 1000).max() < 100


def test_no_class_is_favoured_for_the_odd_flip():
    y = np.repeat(np.arange(3), 5)
    counts = sum(
        np.bincount(y[flip_labels(y, 0.1, random_state=s) != y], minlength=3) for s in range(300)
    )
    assert np.abs(counts - 200).max() < 35


def test_pair_noise_goes_to_the_next_class_and_keeps_the_input():
    y = np.array(["s10", "s2", "s1", "s2"])
    assert flip_labels(y, 1, "pair").tolist() == ["s1", "s10", "s2", "s10"]
    assert y.tolist() == ["s10", "s2", "s1", "s2"]


def test_matrix_noise_follows_its_weights():
    y = np.repeat(np.arange(3), 4000)
    noisy = flip_labels(y, 1, "matrix", 0, matrix=[[9, 3, 1], [0, 0, 1], [1, 0, 0]])
    assert np.bincount(noisy[y == 0]) / 4000 == pytest.approx([0, 0.75, 0.25], abs=0.02)
    assert set(noisy[y == 1]) == {2}


@given(class_sizes, st.sampled_from(["transition", "matrix"]), seeds)
def test_a_transition_matrix_is_applied_cell_by_cell(sizes, kind, seed):
    y, n = shuffled_labels(sizes, seed), len(sizes)
    matrix = np.random.default_rng(seed).dirichlet(np.ones(n), n)
    matrix[0] = np.eye(n)[0]
    counts = confusion_matrix(y, flip_labels(y, kind=kind, random_state=seed, matrix=matrix))
    assert np.abs(counts - matrix * np.array(sizes)[:, None]).max() < 1


def test_small_classes_get_the_transition_matrix_on_average():
    y, matrix = np.repeat([0, 1], 3), [[0.9, 0.1], [0.5, 0.5]]
    draws = [flip_labels(y, kind="transition", random_state=s, matrix=matrix) for s in range(600)]
    assert np.mean(draws, axis=0) == pytest.approx(np.repeat([0.1, 0.5], 3), abs=0.05)


@given(class_sizes, seeds)
def test_the_metrics_are_those_of_scikit_learn(sizes, seed):
    truth = shuffled_labels(sizes, seed)
    said = np.random.default_rng(seed).integers(1, len(sizes) + 1, len(truth))
    assert compute_metrics(truth, said) == pytest.approx(
        {
            "error": zero_one_loss(truth, said),
            "balanced_accuracy": recall_score(
                truth, said, labels=np.unique(truth), average="macro"
            ),
            "macro_f1": f1_score(truth, said, average="macro"),
        }
    )


@given(st.lists(st.integers(0, 2), min_size=5, max_size=5), st.integers(1, 4))
def test_precision_at_k_is_the_mean_over_all_orders_of_ties(scores, k):
    scores, is_wrong = np.array(scores), np.arange(5) < k
    tops = [np.lexsort((order, -scores))[:k] for order in permutations(range(5))]
    assert precision_at_k(is_wrong, scores) == pytest.approx(is_wrong[np.array(tops)].mean())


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


@pytest.mark.parametrize(
    "options",
    [
        {"level": 20},
        {"kind": "pairs"},
        {"kind": "matrix"},
        {"kind": "matrix", "matrix": [[1, 0], [1, 0]], "level": 0.2},
        {"kind": "transition"},
        {"kind": "transition", "matrix": [[1, 0], [0.3, 0.7]], "level": 0.2},
        {"kind": "transition", "matrix": [[1, 0], [30, 70]]},
        {"kind": "transition", "matrix": [[1, 0], [-0.5, 1.5]]},
        {"kind": "matrix", "matrix": [[0, 1]]},
    ],
)
def test_bad_noise_is_refused(options):
    with pytest.raises(InputError):
        flip_labels([0, 1, 0, 1], **options)


@given(class_sizes, st.floats(0.01, 0.99), seeds)
def test_a_split_parts_every_class(sizes, fraction, seed):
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


def test_inner_products_of_shrunk_images_are_correlations_of_block_means():
    images = np.random.default_rng(0).random((5, 6, 4))
    features = FeaturePipeline(size=(3, 2), center=True, normalize=True)
    rows = features.extract(Dataset(images, np.arange(5)))
    rows, _ = features.fit_transform_split(rows, rows)
    blocks = images.reshape(5, 3, 2, 2, 2).mean(axis=(2, 4)).reshape(5, -1)
    assert rows @ rows.T == pytest.approx(np.corrcoef(blocks), abs=1e-5)


def test_standardising_uses_the_training_set_alone():
    train, queries = np.random.default_rng(0).normal(5, [1, 100, 0.01], (2, 30, 3))
    found = FeaturePipeline(standardize=True).fit_transform_split(train, 3 * queries)[1]
    assert found == pytest.approx(StandardScaler().fit(train).transform(3 * queries))


def test_whitening_inverts_the_damped_covariance():
    rows = np.random.default_rng(0).normal(size=(40, 4)) * [1, 2, 5, 20]
    centred, covariance = rows - rows.mean(axis=0), np.cov(rows.T, bias=True)
    damped = covariance + 0.3 * np.trace(covariance) / 4 * np.eye(4)
    white = Whitening().fit_transform(rows)
    assert white @ white.T == pytest.approx(centred @ np.linalg.solve(damped, centred.T))


def test_hog_does_not_depend_on_rounding():
    # Grey levels 0, 1 and 3 give gradients at exactly 60°, the edge of a bin.
    rng = np.random.default_rng(0)
    image = rng.choice([0.0, 1.0, 3.0], (24, 24))
    images = np.array([image, image * (1 + 1e-15 * rng.standard_normal(image.shape))])
    rows = FeaturePipeline(kind="hog").extract(Dataset(images, np.arange(2)))
    assert rows[0] == pytest.approx(rows[1])


def test_hog_ignores_brightness_and_needs_room():
    images = np.random.default_rng(0).random((1, 24, 24)) * [[[1]], [[255]]]
    rows = FeaturePipeline(kind="hog").extract(Dataset(images, np.arange(2)))
    assert rows.shape == (2, 2 * 2 * 4 * 9)
    assert rows[0] == pytest.approx(rows[1])
    with pytest.raises(InputError, match="16x16"):
        FeaturePipeline(kind="hog").extract(load_dataset("digits"))
