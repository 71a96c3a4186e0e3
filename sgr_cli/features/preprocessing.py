"""Transformers that scale, whiten or reduce a matrix. Each is fitted on training rows."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import StandardScaler

from sgr_cli.common import limits

MAX_SVD_COMPONENTS = 256
_MAX_ROWS_FOR_SVD = 25_000  # about a hundred for each component
_WHITENING_DAMPING = 0.3
_ROUNDING_ULPS = 4  # values this few floating-point numbers apart count as equal


class Rescale(TransformerMixin, BaseEstimator):
    """Brings each column near 1 in size, and a constant one to 0, ahead of `StandardScaler`.

    That scaler loses the differences in a column far from zero, and its squares underflow at a
    tiny scale. This step only shifts such columns and divides by powers of two, which is exact, so
    ordinary columns are standardised the same to the last bit.
    """

    def fit(self, X: np.ndarray, y: None = None) -> Self:
        low, high = X.min(axis=0), X.max(axis=0)
        span, size = high - low, np.maximum(high, -low)
        self.offset_ = np.where(size > 1e6 * span, low, 0.0)
        varies = span > _ROUNDING_ULPS * np.spacing(size)
        self.scale_ = np.where(varies, np.ldexp(1.0, np.frexp(span)[1]), np.inf)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return (X - self.offset_) / self.scale_


def standardizing_steps() -> list[Any]:
    return [Rescale(), StandardScaler(copy=False)]


class Whitening(TransformerMixin, BaseEstimator):
    """Subtracts the mean, rotates by the SVD, and divides by √(s² + 0.3·mean(s²))."""

    def fit(self, X: np.ndarray, y: None = None) -> Self:
        self.mean_ = X.mean(axis=0)
        _, singular, directions = np.linalg.svd(X - self.mean_, full_matrices=False)
        variances = singular**2 + _WHITENING_DAMPING * np.mean(singular**2)
        self.projection_ = directions.T / np.sqrt(np.where(variances > 0, variances, 1.0) / len(X))
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return (X - self.mean_) @ self.projection_


class TruncatedSvd(TransformerMixin, BaseEstimator):
    """Projects sparse rows on their leading singular vectors: one for ten rows, from 32 to 256.

    With more components than that, the last ones describe single rows, and hide what rows share.
    """

    def fit(self, X: sparse.csr_array, y: None = None) -> Self:
        from sklearn.utils.extmath import randomized_svd

        if X.shape[0] > _MAX_ROWS_FOR_SVD:
            X = X[np.random.default_rng(0).permutation(X.shape[0])[:_MAX_ROWS_FOR_SVD]]
        self.columns_ = np.unique(X.indices)  # those that are not all zero
        n_rows, n_columns = X.shape[0], len(self.columns_)
        n_components = min(max(n_rows // 10, 32), MAX_SVD_COMPONENTS, n_rows, n_columns)
        limits.check_memory("The SVD", 32 * n_components * (n_rows + n_columns))
        self.components_ = np.zeros((n_columns, 1))
        if n_components:
            X = X[:, self.columns_]
            _, values, vectors = randomized_svd(X, n_components, n_iter=3, random_state=0)
            # Past the rank, the vectors are rounding errors.
            self.components_ = np.ascontiguousarray(vectors[values >= 1e-5 * values[0]].T)
        return self

    def transform(self, X: sparse.csr_array) -> np.ndarray:
        limits.check_memory("The features", 32 * X.shape[0] * self.components_.shape[1])
        return np.asarray(X[:, self.columns_] @ self.components_, dtype=float)


class Reduction(TransformerMixin, BaseEstimator):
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
    max_components = min(X.shape[0] - 1, X.shape[1] - sparse.issparse(X))
    solver = "full" if min(X.shape) <= 2000 else "auto"
    if sparse.issparse(X):
        solver = "arpack"
    return PCA(max(min(dimensions, max_components), 1), svd_solver=solver, random_state=0)


def _random_projection(X: Any, dimensions: int) -> Any:
    from sklearn.random_projection import GaussianRandomProjection

    return GaussianRandomProjection(min(dimensions, X.shape[1]), random_state=0)


# Each makes the unfitted transformer for the rows X.
REDUCTIONS = {"pca": _pca, "random": _random_projection}
