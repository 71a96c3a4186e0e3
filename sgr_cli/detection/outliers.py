"""Samples of no class: far from every class and from their neighbours, where the class is unclear.

Each sign is measured against the data's own usual values, so no distance needs a unit.
"""

import numpy as np
from scipy import sparse
from scipy.special import entr, expit

from sgr_cli.detection.detector import Detection
from sgr_cli.detection.graph import Graph
from sgr_cli.detection.numeric import inner_product, one_blas_thread, stacked

_N_NEIGHBOURS = 10
_DAMPING = 0.1  # of the mean variance: keeps the weakest axes from being blown up
_UPPER_QUANTILE = 0.85  # low enough that a tenth of junk does not pass for the usual spread
# A table's distances can be nearly all equal, and a slightly larger one is then nothing unusual.
_LEAST_SPREAD, _LEAST_SPREAD_IN_TABLES = 0.005, 0.1
# Data without junk passes these in under 1% of its samples. Tables have the longer tails, and in
# small sets the usual spread is less certain.
_LIMIT, _LIMIT_IN_TABLES, _SMALL_SET_CAUTION = 3.3, 3.6, 7.0


def outlier_scores(rows: np.ndarray, detection: Detection, is_table: bool) -> np.ndarray:
    """How little each sample belongs to any class, from 0 to 1. Clear outliers are above ½."""
    graph, order = detection.graph, detection.ensemble.order
    labels, probabilities = detection.labels[order.rows], detection.probabilities
    is_empty = np.logical_not(rows.any(axis=1))[order.rows]
    with one_blas_thread():
        if is_table:
            remoteness = _in_table(graph)
        else:
            remoteness = _among_vectors(graph, labels, detection.ensemble.copies, is_empty)
    entropy = entr(probabilities).sum(axis=1) / np.log(max(probabilities.shape[1], 2))
    ambiguity = 2 * _discord(graph, labels) + entropy[order.rows]
    limit = (_LIMIT_IN_TABLES if is_table else _LIMIT) + _SMALL_SET_CAUTION / np.sqrt(len(rows))
    logits = remoteness + ambiguity - ambiguity.mean() - limit
    return expit(order.alike_for_equals(logits[:, None])[order.places, 0])


def _among_vectors(
    graph: Graph, labels: np.ndarray, copies: np.ndarray, is_empty: np.ndarray
) -> np.ndarray:
    """Measure the distance from the classes' centres and from the neighbours.

    The first shows junk that resembles other junk, and the second serves broad classes.
    """
    distances = _centre_distances(graph.samples, labels)
    # A text without a known word has only zeros, which would pass for the middle of all classes.
    distances[is_empty] = distances.max()
    by_centres = _unusualness(distances, _LEAST_SPREAD)
    by_both = 0.7 * by_centres + 0.3 * _unusualness(_residuals(graph), _LEAST_SPREAD)
    is_repeated = np.bincount(copies)[copies] > 2  # as a placeholder is, and so its own neighbour
    return np.where(is_empty | is_repeated, by_centres, by_both)


def _in_table(graph: Graph) -> np.ndarray:
    """Measure the distance from the neighbours alone, since a table's classes are seldom round."""
    residuals = _residuals(graph)
    residuals += 0.3 * residuals.mean() + 1e-30  # equal rows have none
    signs = (
        _angles(graph),
        residuals / residuals[graph.indices].mean(axis=1),
        graph.distances[:, :_N_NEIGHBOURS].mean(axis=1),
    )
    scaled = [_unusualness(x, _LEAST_SPREAD_IN_TABLES) for x in signs]
    return np.average(scaled, axis=0, weights=[0.5, 0.25, 0.25])


def _unusualness(distances: np.ndarray, least_spread: float) -> np.ndarray:
    """0 at the median and 1 at the upper quantile, on a scale that shortens a long tail."""
    logs = np.log(distances.astype(float) + distances.mean() + 1e-30)
    middle, upper = np.quantile(logs, [0.5, _UPPER_QUANTILE])
    return (logs - middle) / max(upper - middle, least_spread)


def _residuals(graph: Graph) -> np.ndarray:
    """How far each sample is from the mean of its neighbours, with the axes evened out."""
    samples, near = graph.samples, graph.indices[:, :_N_NEIGHBOURS]
    variances = np.einsum("ij,ij->j", samples, samples)
    weights = 1 / (variances + _DAMPING * variances.mean() + 1e-30)
    starts = near.shape[1] * np.arange(len(near) + 1)
    shares = np.full(near.size, 1 / near.shape[1], samples.dtype)
    averaging = sparse.csr_array((shares, near.ravel(), starts), (len(near), len(near)))

    def measure(block: slice) -> np.ndarray:
        return np.sqrt(np.square(samples[block] - averaging[block] @ samples) @ weights)

    return stacked(measure, *samples.shape)


def _angles(graph: Graph) -> np.ndarray:
    """The distance to the nearest neighbours, had all samples the same length."""
    lengths = np.linalg.norm(graph.samples, axis=1)
    own, others = lengths[:, None], lengths[graph.indices]
    squares = (graph.distances**2 - (own - others) ** 2) / (own * others + 1e-12)
    return np.sqrt(np.sort(squares.clip(0, 4))[:, :_N_NEIGHBOURS].mean(axis=1))


def _centre_distances(samples: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The distance to the nearest mean of a class, taken without the sample itself."""
    members = labels[:, None] == np.arange(labels.max() + 1)
    sizes = members.sum(axis=0)
    sums = inner_product(members.astype(samples.dtype), samples)
    centres = (sums / sizes.clip(1)[:, None]).astype(samples.dtype)

    def measure(block: slice) -> np.ndarray:
        lengths = np.square(samples[block]).sum(axis=1, keepdims=True)
        squares = lengths - 2 * samples[block] @ centres.T + np.square(centres).sum(axis=1)
        others = sizes - members[block]
        distances = np.sqrt(squares.clip(0)) * sizes / others.clip(1)
        return np.where(others > 0, distances, np.inf).min(axis=1)

    return stacked(measure, len(samples), samples.shape[1] + 4 * len(sizes))


def _discord(graph: Graph, labels: np.ndarray) -> np.ndarray:
    """From 0 to 1: how far the neighbours agree neither with the sample nor with each other.

    A label that they all contradict alike is only wrong, and must not make an outlier.
    """

    def measure(block: slice) -> np.ndarray:
        given, theirs = labels[block], labels[graph.indices[block, :_N_NEIGHBOURS]]
        theirs = np.where(theirs >= 0, theirs, np.nan)  # which equals no other
        n_known = np.isfinite(theirs).sum(axis=1).clip(1)
        commonest = (theirs[:, :, None] == theirs[:, None]).sum(axis=2).max(axis=1) / n_known
        own = np.where(given >= 0, (theirs == given[:, None]).sum(axis=1) / n_known, commonest)
        return np.where(commonest > 0, (1 - np.sqrt(own)) * (1 - commonest**2), 0)

    return stacked(measure, len(labels), _N_NEIGHBOURS**2)
