"""The rule that says which samples a model should be trained on."""

import numpy as np
import pytest

from sgr_cli.audit.training import select_for_training


@pytest.mark.parametrize("seed", range(20))
def test_only_doubtful_labels_are_left_out_and_at_most_half_a_class(seed):
    rng, n = np.random.default_rng(seed), 200
    labels = rng.choice([-1, 0, 1, 2, 3], n, p=[0.1, 0.6, 0.25, 0.04, 0.01])
    probabilities = rng.dirichlet([0.3] * 5, n).round(1)  # with ties, zeros and an empty class
    flagged, reviewed = rng.random((2, n)) < 0.1
    findings = {"flagged": flagged, "doubtful": rng.random(n) < 0.95, "reviewed": reviewed}
    findings["nearest_labels"] = rng.permutation(labels)
    chosen = select_for_training(probabilities, labels, **findings)
    left_out = ~chosen & (labels >= 0)
    assert left_out.any()
    assert not chosen[labels < 0].any()
    assert not left_out[flagged | reviewed | ~findings["doubtful"]].any()
    for label in set(labels[left_out]):
        assert np.mean((left_out | flagged & ~reviewed)[labels == label]) <= 0.5
    order = rng.permutation(n)
    shuffled = {name: values[order] for name, values in findings.items()}
    assert (
        select_for_training(probabilities[order], labels[order], **shuffled) == chosen[order]
    ).all()


def test_a_class_that_is_only_hard_loses_nothing():
    labels, no = np.repeat([0, 1], [95, 5]), np.zeros(100, bool)
    probabilities = np.where(labels[:, None] == 1, [0.85, 0.15], [0.96, 0.04])
    findings = {"flagged": no, "doubtful": labels == 1, "reviewed": no}
    assert select_for_training(probabilities, labels, **findings, nearest_labels=1 - labels).all()


def test_a_label_that_the_nearest_sample_shares_needs_longer_odds():
    labels, no = np.repeat([0, 1], 20), np.zeros(40, bool)
    probabilities, nearest = np.eye(2)[labels], labels.copy()
    probabilities[:3], nearest[0] = [[0.1, 0.9], [0.1, 0.9], [0.02, 0.98]], 1
    findings = {"flagged": no, "doubtful": ~no, "reviewed": no, "nearest_labels": nearest}
    assert np.flatnonzero(~select_for_training(probabilities, labels, **findings)).tolist() == [
        0,
        2,
    ]
