"""The base estimator of text: ridge regression on all its terms, left out group by group."""

import numpy as np
from scipy import linalg, sparse

from sgr_cli.detection.codes import members_by_size
from sgr_cli.detection.constants import TERM_PENALTY

_BLOCK = 2000  # rows in one fit, whose cost grows with their cube
_DENSE_SHARE = 1 / 40  # a term in more of the texts is multiplied faster as a dense column


def term_scores(
    terms: sparse.csr_array, targets: np.ndarray, groups: np.ndarray, sources: np.ndarray
) -> np.ndarray:
    """Out-of-sample estimates of the `targets` (n_samples, n_classes), from the `sources`.

    It is the mean of kernel ridge fits to random blocks, as in Zhang, Duchi and Wainwright's
    divide and conquer, so the time is linear in the samples. A group lies in one block. With
    G = K + λI and α = G⁻¹Y there, the fit without the group g gives it Y_g − (G⁻¹)_gg⁻¹ α_g.
    """
    rng, n_blocks = np.random.default_rng(0), -(-int(sources.sum()) // _BLOCK)
    blocks = (rng.permutation(groups.max() + 1) % n_blocks)[groups]
    targets = targets - targets[sources].mean(axis=0)
    coefficients = np.zeros((terms.shape[1], targets.shape[1]), np.float32)
    corrections = np.zeros_like(targets)  # from the block's own fit to its held-out one
    for block in np.unique(blocks[sources]):
        members = rng.permutation(np.flatnonzero(sources & (blocks == block)))
        fitted = members[: 2 * _BLOCK]  # the rest of a huge group is judged by the other blocks
        inverse = _inverse_kernel(terms[fitted], TERM_PENALTY / np.sqrt(n_blocks))
        duals = inverse @ targets[fitted]
        own = terms[fitted].T @ duals
        coefficients += own
        corrections[members] = -(terms[members] @ own)
        corrections[fitted] += targets[fitted] - _residuals(inverse, duals, groups[fitted])
    return (terms @ coefficients + corrections) / n_blocks


def _inverse_kernel(terms: sparse.csr_array, penalty: float) -> np.ndarray:
    """(XXᵀ + 1 + λI)⁻¹, in which the 1 stands for an intercept."""
    counts = np.bincount(terms.indices, minlength=terms.shape[1])
    is_common = counts > _DENSE_SHARE * max(terms.shape[0], _BLOCK)
    common, rare = terms[:, is_common].toarray(), terms[:, ~is_common]
    kernel = common @ common.T + (rare @ rare.T).toarray() + 1
    kernel[np.diag_indices_from(kernel)] += penalty
    root = linalg.lapack.strtri(linalg.cholesky(kernel, overwrite_a=True))[0]
    return root @ root.T


def _residuals(inverse: np.ndarray, duals: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each sample's residual in the fit without its group."""
    residuals = duals / inverse.diagonal()[:, None]
    for members in members_by_size(groups):
        within = inverse[members[:, :, None], members[:, None]]
        residuals[members] = np.linalg.solve(within, duals[members])
    return residuals
