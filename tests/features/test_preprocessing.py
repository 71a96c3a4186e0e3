"""Scaling and reduction, against scikit-learn and plain arithmetic."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler
from support.features import STANDARDIZE, default_features, wide_sparse

from sgr_cli.features import FeaturePipeline
from sgr_cli.features.preprocessing import Whitening


def nearest(rows):
    return (cdist(rows, rows) + 1e9 * np.eye(len(rows))).argmin(axis=1).tolist()


def test_plain_numbers_are_standardised_to_the_last_bit_in_any_container():
    X = load_wine().data
    expected = (X - X.mean(axis=0)) / X.std(axis=0)
    for samples in X, np.asfortranarray(X), load_wine(as_frame=True).data, sparse.coo_matrix(X):
        assert np.array_equal(default_features(samples), expected)


@pytest.mark.parametrize(("factor", "offset"), [(1e-170, 0), (1e-300, 0), (1e25, 0), (1, 1e13)])
def test_standardising_ignores_extreme_scales_and_offsets(factor, offset):
    X = np.random.default_rng(0).integers(-40, 40, (20_000, 2)) / 16
    assert STANDARDIZE.fit_transform(X * factor + offset) == pytest.approx(
        STANDARDIZE.fit_transform(X), abs=1e-9
    )


def test_a_column_that_is_constant_but_for_rounding_becomes_zero():
    train = np.array([[0.1 + 0.2, 0, 7], [0.3, 0, 7], [0.3, 0, 7]])
    assert not np.any(np.vstack(STANDARDIZE.fit_transform_split(train, np.array([[5.0, 5, 5]]))))


def test_a_sparse_matrix_is_never_dense_at_full_width():
    rng = np.random.default_rng(0)
    groups = np.arange(400) % 4
    columns = 250_000 * groups[:, None] + rng.integers(40, size=(400, 10))
    X = sparse.coo_array((np.ones(4000), (np.arange(4000) // 10, columns.ravel())), (400, 10**6))
    default_features(wide_sparse())  # imports what is needed
    tracemalloc.start()
    rows = default_features(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 400 * 10**6 / 50
    assert (groups[nearest(rows)] == groups).all()


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_pca_is_scikit_learns_and_stops_at_the_rank(container):
    X = np.random.default_rng(0).normal(size=(30, 20)) * np.arange(1, 21)
    found = FeaturePipeline(reduce="pca", dimensions=4).fit_transform_split(
        container(X[:10]), container(X[10:])
    )[1]
    assert found == pytest.approx(PCA(4).fit(X[:10]).transform(X[10:]))
    assert FeaturePipeline(reduce="pca", dimensions=15).fit_transform(container(X[:10])).shape == (
        10,
        9,
    )


def test_a_random_projection_keeps_distances():
    X = np.random.default_rng(0).normal(size=(20, 3000))
    rows = FeaturePipeline(reduce="random", dimensions=500).fit_transform(X)
    assert rows.shape == (20, 500)
    assert pdist(rows) == pytest.approx(pdist(X), rel=0.15)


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
