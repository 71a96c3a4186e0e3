"""The kNN graph, against scikit-learn's exact search."""

import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors

from sgr_cli.detection import graph


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(("max_exact", "min_recall"), [(10_000, 0.999), (100, 0.85)])
def test_neighbours_are_the_nearest_others(rng, monkeypatch, max_exact, min_recall):
    monkeypatch.setattr(graph, "_MAX_EXACT_SEARCH", max_exact)
    X = rng.normal(size=(2000, 4)).astype(np.float32)
    expected = NearestNeighbors(n_neighbors=10).fit(X).kneighbors(return_distance=False)
    found = graph.build_graph(X, X).indices[:, :10]
    assert (found[:, :, None] == expected[:, None]).any(axis=2).mean() >= min_recall
    assert not (found == np.arange(2000)[:, None]).any()
