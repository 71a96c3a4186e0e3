"""Score outliers: samples that are far from the others, and whose class is unclear.

Each distance is standardised by the data's own quantiles, so none needs a unit.
"""

import numpy as np
from scipy import sparse
from scipy.special import entr, expit

from sgr_cli.detection.detector import Detection
from sgr_cli.detection.graph import Graph
from sgr_cli.detection.numeric import concat_blocks, cross_product, one_blas_thread

_N_NEIGHBOURS = 10
_WHITENING_SHRINKAGE = 0.1  # in mean variances: keeps the weakest components from being blown up
_UPPER_QUANTILE = 0.85  # low enough that a tenth of outliers does not pass for the usual spread
# A table's distances can be nearly all equal, and a slightly larger one is then nothing unusual.
_MIN_SPREAD, _MIN_SPREAD_IN_TABLES = 0.005, 0.1
# Data without outliers passes these in under 1% of its samples. Tables have the longer tails, and
# in small sets the usual spread is less certain.
_THRESHOLD, _THRESHOLD_IN_TABLES, _SMALL_SET_MARGIN = 3.3, 3.6, 7.0


def compute_outlier_scores(X: np.ndarray, detection: Detection, is_table: bool) -> np.ndarray:
    """Score how little each sample belongs to any class, from 0 to 1. Outliers are above ½."""
    ensemble, proba = detection.ensemble, detection.probabilities
    graph, order = ensemble.graph, ensemble.order
    labels = detection.labels[order.permutation]
    with one_blas_thread():
        if is_table:
            distances = _table_distances(graph)
        else:
            is_zero = np.logical_not(X.any(axis=1))[order.permutation]
            distances = _vector_distances(graph, labels, ensemble.copies, is_zero)
    entropy = entr(proba).sum(axis=1) / np.log(max(proba.shape[1], 2))
    ambiguity = 2 * _neighbour_disagreement(graph, labels) + entropy[order.permutation]
    threshold = _THRESHOLD_IN_TABLES if is_table else _THRESHOLD
    threshold += _SMALL_SET_MARGIN / np.sqrt(len(X))
    logits = distances + ambiguity - ambiguity.mean() - threshold
    return expit(order.average_ties(logits[:, None])[order.inverse, 0])


def _vector_distances(
    graph: Graph, labels: np.ndarray, copies: np.ndarray, is_zero: np.ndarray
) -> np.ndarray:
    """Blend the distances from the nearest class centroid and from the neighbours.

    The first shows outliers that resemble each other, and the second serves broad classes.
    """
    distances = _centroid_distances(graph.samples, labels)
    # A text without a known word has only zeros, which would pass for the middle of all classes.
    distances[is_zero] = distances.max()
    from_centroids = _standardise(distances, _MIN_SPREAD)
    blend = 0.7 * from_centroids + 0.3 * _standardise(_neighbour_residuals(graph), _MIN_SPREAD)
    is_repeated = np.bincount(copies)[copies] > 2  # as a placeholder is, and so its own neighbour
    return np.where(is_zero | is_repeated, from_centroids, blend)


def _table_distances(graph: Graph) -> np.ndarray:
    """Blend three distances from the neighbours alone, since a table's classes are seldom round."""
    residuals = _neighbour_residuals(graph)
    residuals += 0.3 * residuals.mean() + 1e-30  # equal rows have none
    distances = (
        _angular_distances(graph),
        residuals / residuals[graph.indices].mean(axis=1),  # as in the local outlier factor
        graph.distances[:, :_N_NEIGHBOURS].mean(axis=1),
    )
    standardised = [_standardise(values, _MIN_SPREAD_IN_TABLES) for values in distances]
    return np.average(standardised, axis=0, weights=[0.5, 0.25, 0.25])


def _standardise(distances: np.ndarray, min_spread: float) -> np.ndarray:
    """Map the median to 0 and the upper quantile to 1, on a log scale that shortens a long tail."""
    logs = np.log(distances.astype(float) + distances.mean() + 1e-30)
    median, upper = np.quantile(logs, [0.5, _UPPER_QUANTILE])
    return (logs - median) / max(upper - median, min_spread)


def _neighbour_residuals(graph: Graph) -> np.ndarray:
    """Return each sample's Mahalanobis distance from the mean of its neighbours."""
    X, neighbours = graph.samples, graph.indices[:, :_N_NEIGHBOURS]
    variances = np.einsum("ij,ij->j", X, X)
    precisions = 1 / (variances + _WHITENING_SHRINKAGE * variances.mean() + 1e-30)
    row_starts = neighbours.shape[1] * np.arange(len(X) + 1)
    weights = np.full(neighbours.size, 1 / neighbours.shape[1], X.dtype)
    averaging = sparse.csr_array((weights, neighbours.ravel(), row_starts), (len(X), len(X)))

    def measure(block: slice) -> np.ndarray:
        return np.sqrt(np.square(X[block] - averaging[block] @ X) @ precisions)

    return concat_blocks(measure, *X.shape)


def _angular_distances(graph: Graph) -> np.ndarray:
    """Return the distance to the nearest neighbours, had all samples unit norm."""
    norms = np.linalg.norm(graph.samples, axis=1)
    own, others = norms[:, None], norms[graph.indices]
    squares = (graph.distances**2 - (own - others) ** 2) / (own * others + 1e-12)
    return np.sqrt(np.sort(squares.clip(0, 4))[:, :_N_NEIGHBOURS].mean(axis=1))


def _centroid_distances(X: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the distance to the nearest class centroid, taken without the sample itself."""
    is_member = labels[:, None] == np.arange(labels.max() + 1)
    sizes = is_member.sum(axis=0)
    sums = cross_product(is_member.astype(X.dtype), X)
    centroids = (sums / sizes.clip(1)[:, None]).astype(X.dtype)

    def measure(block: slice) -> np.ndarray:
        squared_norms = np.square(X[block]).sum(axis=1, keepdims=True)
        squares = squared_norms - 2 * X[block] @ centroids.T + np.square(centroids).sum(axis=1)
        n_others = sizes - is_member[block]
        distances = np.sqrt(squares.clip(0)) * sizes / n_others.clip(1)
        return np.where(n_others > 0, distances, np.inf).min(axis=1)

    return concat_blocks(measure, len(X), X.shape[1] + 4 * len(sizes))


def _neighbour_disagreement(graph: Graph, labels: np.ndarray) -> np.ndarray:
    """Measure from 0 to 1 how far the neighbours agree neither with the sample nor each other.

    A label that they all contradict alike is only wrong, and must not make an outlier.
    """

    def measure(block: slice) -> np.ndarray:
        own, theirs = labels[block], labels[graph.indices[block, :_N_NEIGHBOURS]]
        theirs = np.where(theirs >= 0, theirs, np.nan)  # which equals no other
        n_labelled = np.isfinite(theirs).sum(axis=1).clip(1)
        top_share = (theirs[:, :, None] == theirs[:, None]).sum(axis=2).max(axis=1) / n_labelled
        own_share = np.where(own >= 0, (theirs == own[:, None]).sum(axis=1) / n_labelled, top_share)
        return np.where(top_share > 0, (1 - np.sqrt(own_share)) * (1 - top_share**2), 0)

    return concat_blocks(measure, len(labels), _N_NEIGHBOURS**2)
