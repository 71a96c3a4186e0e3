"""The span of the samples, to which a problem with a Euclidean loss can be reduced."""

from dataclasses import dataclass

import numpy as np

_RANK_TOLERANCE = 1e-11
# A Gram matrix gives accurate eigenvectors only for eigenvalues above this share of the largest.
_MIN_EIGENVALUE_SHARE = 1e-6


def row_basis(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return an orthonormal basis of the rows, and the minimum-norm W with basis = W @ rows."""
    left, singular_values, basis = np.linalg.svd(rows, full_matrices=False)
    kept = singular_values > _RANK_TOLERANCE * singular_values.max(initial=0.0)
    return basis[kept], (left[:, kept] / singular_values[kept]).T


@dataclass(frozen=True)
class RowSpan:
    """An orthonormal basis, kept as `weights @ rows` since forming it costs more than using it."""

    weights: np.ndarray
    rows: np.ndarray

    def reduce(self, vectors: np.ndarray) -> np.ndarray:
        """Return each vector's coordinates and, in a last column, its distance from the span.

        With that column, every residual keeps its Euclidean norm.
        """
        coordinates = vectors @ self.rows.T @ self.weights.T
        outside = coordinates @ self.weights @ self.rows
        outside -= vectors
        return np.column_stack([coordinates, np.sqrt(np.einsum("ij,ij->i", outside, outside))])


def reduce_to_span(samples: np.ndarray) -> tuple[RowSpan, np.ndarray]:
    """Return the span of the samples, and the samples as its `reduce` would give them."""
    distances = np.zeros(len(samples))
    if samples.shape[1] > len(samples):  # an SVD of wide data would take longer than solving
        gram = samples @ samples.T
        values, vectors = np.linalg.eigh(gram)
        kept = values > _MIN_EIGENVALUE_SHARE * values[-1]
        if np.linalg.norm(vectors[:, ~kept].T @ samples) < _RANK_TOLERANCE * np.sqrt(values[-1]):
            weights = vectors[:, kept] / np.sqrt(values[kept])
            return RowSpan(weights.T, samples), np.column_stack([gram @ weights, distances])
    basis = row_basis(samples)[0]
    return RowSpan(np.eye(len(basis)), basis), np.column_stack([samples @ basis.T, distances])
