"""The metrics of predictions and of label scores."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score, recall_score, zero_one_loss
from support.random_labels import class_sizes, seeds, shuffled_labels

from sgr_cli.study.metrics import compute_metrics, precision_at_k


@given(class_sizes, seeds)
def test_the_metrics_are_those_of_scikit_learn(sizes, seed):
    y_true = shuffled_labels(sizes, seed)
    y_pred = np.random.default_rng(seed).integers(1, len(sizes) + 1, len(y_true))
    assert compute_metrics(y_true, y_pred) == pytest.approx(
        {
            "error": zero_one_loss(y_true, y_pred),
            "balanced_accuracy": recall_score(
                y_true, y_pred, labels=np.unique(y_true), average="macro"
            ),
            "macro_f1": f1_score(y_true, y_pred, average="macro"),
        }
    )


@given(st.lists(st.integers(0, 2), min_size=5, max_size=5), st.integers(1, 4))
def test_precision_at_k_is_the_mean_over_all_orders_of_ties(scores, k):
    scores, is_wrong = np.array(scores), np.arange(5) < k
    tops = [np.lexsort((order, -scores))[:k] for order in permutations(range(5))]
    assert precision_at_k(is_wrong, scores) == pytest.approx(is_wrong[np.array(tops)].mean())
