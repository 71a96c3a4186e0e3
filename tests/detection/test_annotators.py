"""The model of several annotators. tests/audit/test_votes.py tests it through the audit."""

import numpy as np
from sklearn.datasets import make_blobs

from sgr_cli import flip_labels
from sgr_cli.common.rows import unit_rows
from sgr_cli.detection import Observations, Votes, detect

BLOBS, CLUSTERS = make_blobs(300, 8, centers=5, random_state=0)
X = unit_rows(BLOBS)  # like an embedding, which needs no trees


def test_single_votes_are_treated_like_labels():
    given = flip_labels(CLUSTERS, 0.15, random_state=0)
    votes = Votes(np.arange(300), np.arange(300) % 5, given)
    assert np.mean(detect(X, Observations(given, 5, votes=votes)).consensus == CLUSTERS) > 0.97

    truth = np.arange(300) % 2
    overlapping = np.random.default_rng(0).normal(size=(300, 4)) + truth[:, None]
    votes = Votes(np.arange(300), np.arange(300) % 5, truth)
    assert (
        np.mean(detect(overlapping, Observations(truth, 2, votes=votes)).consensus == truth) > 0.98
    )
