"""Transformers from one matrix to another. Each is fitted on training rows."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import StandardScaler

from sgr_cli.common import limits
from sgr_cli.common.rows import unit_rows

MOST_SINGULAR_VECTORS = 256
_MOST_ROWS_FOR_SVD = 25_000  # a hundred for each vector
_WHITENING_DAMPING = 0.3
_ROUNDING_STEPS = 4  # values this few floating-point numbers apart are the same value


class Step(TransformerMixin, BaseEstimator):
    """A transformer. One that learns nothing needs no `fit` of its own."""

    def fit(self, X: Any, y: None = None) -> Self:
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags


class UnitRows(Step):
    def transform(self, X: np.ndarray) -> np.ndarray:
        return unit_rows(X)


class Rescale(Step):
    """Brings each column near 1 in size, and a constant one to 0, ahead of `StandardScaler`.

    Far from zero its sums would lose the differences, and at a tiny scale its squares would
    vanish. Both changes are exact, so ordinary columns are standardised the same to the last bit.
    """

    def fit(self, X: np.ndarray, y: None = None) -> Self:
        low, high = X.min(axis=0), X.max(axis=0)
        span, size = high - low, np.maximum(high, -low)
        self.origin_ = np.where(size > 1e6 * span, low, 0.0)
        varies = span > _ROUNDING_STEPS * np.spacing(size)
        self.unit_ = np.where(varies, np.ldexp(1.0, np.frexp(span)[1]), np.inf)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return (X - self.origin_) / self.unit_


def standardizing() -> list[Any]:
    return [Rescale(), StandardScaler(copy=False)]


class Whitening(Step):
    """Subtracts the mean, rotates by the SVD, and divides by √(s² + 0.3·mean(s²))."""

    def fit(self, X: np.ndarray, y: None = None) -> Self:
        self.mean_ = X.mean(axis=0)
        _, singular, directions = np.linalg.svd(X - self.mean_, full_matrices=False)
        variances = singular**2 + _WHITENING_DAMPING * np.mean(singular**2)
        self.projection_ = directions.T / np.sqrt(np.where(variances > 0, variances, 1.0) / len(X))
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return (X - self.mean_) @ self.projection_


class TruncatedSvd(Step):
    """Projects sparse rows on their leading singular vectors: one for ten rows, 32 to 256 in all.

    With more vectors than that, the last ones describe single rows, and hide what rows share.
    """

    def fit(self, X: sparse.csr_array, y: None = None) -> Self:
        from sklearn.utils.extmath import randomized_svd

        if X.shape[0] > _MOST_ROWS_FOR_SVD:
            X = X[np.random.default_rng(0).permutation(X.shape[0])[:_MOST_ROWS_FOR_SVD]]
        self.used_ = np.unique(X.indices)
        count = min(max(X.shape[0] // 10, 32), MOST_SINGULAR_VECTORS, X.shape[0], len(self.used_))
        limits.check_memory("The SVD", 32 * count * (X.shape[0] + len(self.used_)))
        self.directions_ = np.zeros((len(self.used_), 1))
        if count:
            _, values, vectors = randomized_svd(X[:, self.used_], count, n_iter=3, random_state=0)
            # Past the rank, the vectors are rounding errors.
            self.directions_ = np.ascontiguousarray(vectors[values >= 1e-5 * values[0]].T)
        return self

    def transform(self, X: sparse.csr_array) -> np.ndarray:
        limits.check_memory("The features", 32 * X.shape[0] * self.directions_.shape[1])
        return np.asarray(X[:, self.used_] @ self.directions_, dtype=float)


class Reduction(Step):
    """Keeps `dimensions` features, by the scikit-learn transformer that `kind` names."""

    def __init__(self, kind: str, dimensions: int) -> None:
        self.kind = kind
        self.dimensions = dimensions

    def fit(self, X: Any, y: None = None) -> Self:
        limits.check_memory("The projection", 16 * self.dimensions * sum(X.shape))
        self.projection_ = REDUCTIONS[self.kind](X, self.dimensions).fit(X)
        return self

    def transform(self, X: Any) -> np.ndarray:
        return self.projection_.transform(X)


def _pca(X: Any, dimensions: int) -> Any:
    from sklearn.decomposition import PCA

    # n centred rows span n − 1 directions, and ARPACK cannot find every one of d.
    most = min(X.shape[0] - 1, X.shape[1] - sparse.issparse(X))
    solver = "full" if min(X.shape) <= 2000 else "auto"
    if sparse.issparse(X):
        solver = "arpack"
    return PCA(max(min(dimensions, most), 1), svd_solver=solver, random_state=0)


def _random_projection(X: Any, dimensions: int) -> Any:
    from sklearn.random_projection import GaussianRandomProjection

    return GaussianRandomProjection(min(dimensions, X.shape[1]), random_state=0)


REDUCTIONS = {"pca": _pca, "random": _random_projection}
