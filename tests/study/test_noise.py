"""Flipping the labels in an array."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import confusion_matrix
from support.random_labels import class_sizes, seeds, shuffled_labels

from sgr_cli import flip_labels
from sgr_cli.common.errors import InputError
from sgr_cli.study.noise import flip_most_confusable, mean_proba_over_epochs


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


def test_no_class_is_favoured_when_counts_are_rounded():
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
def test_flip_labels_refuses_bad_arguments(options):
    with pytest.raises(InputError):
        flip_labels([0, 1, 0, 1], **options)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_instance_noise_flips_an_exact_count_of_the_samples_nearest_another_class(n_classes):
    rng = np.random.default_rng(0)
    along = rng.uniform(0, n_classes, 900)
    clean, rows = along.astype(int), np.column_stack([along, rng.normal(0, 0.1, 900)])
    proba = mean_proba_over_epochs(rows, clean, rng)
    for level in (0, 0.29, 1):
        assert (flip_most_confusable(clean, level, proba) != clean).sum() == round(900 * level)
    noisy = flip_most_confusable(clean, 0.1, proba)
    to_border = np.abs(along - (clean + noisy + 1) / 2)[noisy != clean]
    assert to_border.max() < 0.25  # random flips would lie up to 1 or more away
