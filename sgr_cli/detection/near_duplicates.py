"""Find near-duplicates, here called copies for short.

A copy has its original's label, right or wrong, so it is no evidence for that label. A partition
of the samples is stored as an array with the first row of each sample's set.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from sgr_cli.common.rows import random_projection
from sgr_cli.detection.graph import Graph
from sgr_cli.detection.observations import MIN_CLASS_SIZE

_MAX_DISTANCE_RATIO = 0.45  # of the distance between copies to their distance from any other sample
_MAX_MIXED_SETS = 0.1  # the share of the larger sets whose labels may differ, if they were copied
_CHANCE_REPEATS = 0.01  # a row that is expected to recur this often is no copy


def find_copies(X: np.ndarray, graph: Graph, labels: np.ndarray) -> np.ndarray:
    """Partition the samples into sets of near-duplicates.

    A tight set that makes up much of its class is that class, and no set of copies.
    """
    identical = first_occurrences(random_projection(X))
    copies = _merge_partitions(identical, _tight_sets(graph, _distance_ratio(X)))
    copies = _split_off(copies, _recurs_by_chance(X, np.bincount(identical)[identical] > 1))
    sizes, class_sizes = np.bincount(copies)[copies], np.bincount(labels + 1)[labels + 1]
    is_much_of_class = (labels >= 0) & (sizes > 2) & (MIN_CLASS_SIZE * sizes > class_sizes)
    return _split_off(copies, np.bincount(copies, is_much_of_class)[copies] > sizes / 2)


def merge_copies_into_groups(
    copies: np.ndarray, labels: np.ndarray, groups: np.ndarray
) -> np.ndarray:
    """Return group numbers from 0 that join each sample with its group and its near-duplicates.

    Where the labels within larger sets of copies often differ, they were given one by one and not
    copied. Each member then counts in its own right.
    """
    highest_labels = np.full(copies.max() + 1, -1)
    np.maximum.at(highest_labels, copies, labels)
    is_mixed = np.bincount(copies, (labels >= 0) & (labels != highest_labels[copies])) > 0
    is_large = np.bincount(copies, labels >= 0) > 2
    if np.sum(is_large & is_mixed) > _MAX_MIXED_SETS * is_large.sum():
        copies = _split_off(copies, is_large[copies])
    return np.unique(_merge_partitions(copies, first_occurrences(groups)), return_inverse=True)[1]


def first_occurrences(keys: np.ndarray) -> np.ndarray:
    """Return, for each row, the first row that has the same key."""
    _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return firsts[inverse]


def connect(rows: np.ndarray, others: np.ndarray, n_samples: int) -> np.ndarray:
    """Return the partition in which rows[i] and others[i] share a set, for every i."""
    links = _adjacency(rows, others, n_samples)
    return first_occurrences(connected_components(links, directed=False)[1])


def _tight_sets(graph: Graph, ratio: float) -> np.ndarray:
    """Join the samples that are far nearer to each other than either is to any other."""
    n_samples = len(graph.indices)
    if n_samples < 5:
        return np.arange(n_samples)
    # Link each sample to all neighbours before the last gap in its sorted distances.
    is_before_gap = graph.distances[:, :-1] < ratio * graph.distances[:, 1:]
    rows, ranks = np.nonzero(np.logical_or.accumulate(is_before_gap[:, ::-1], axis=1)[:, ::-1])
    links = _adjacency(rows, graph.indices[rows, ranks], n_samples)
    mutual = links.multiply(links.T)
    # The graph may miss some neighbours, which opens a false gap. Most links are then one-sided.
    is_mostly_mutual = 2 * mutual.sum(axis=1) > links.sum(axis=1)
    rows, others = mutual.nonzero()
    is_kept = is_mostly_mutual[rows] & is_mostly_mutual[others]
    return connect(rows[is_kept], others[is_kept], n_samples)


def _distance_ratio(X: np.ndarray) -> float:
    """Return a ratio of two distances that chance would hardly give anywhere in the data.

    With m columns of many values, a ratio under r has a probability of about rᵐ. So on a line,
    where close pairs are common, only very close ones count.
    """
    sorted_columns = np.sort(X[:: max(len(X) // 1000, 1)], axis=0)
    n_dimensions = int(np.sum(np.count_nonzero(np.diff(sorted_columns, axis=0), axis=0) >= 10))
    return min(_MAX_DISTANCE_RATIO, (0.1 / len(X)) ** (1 / max(n_dimensions, 1)))


def _recurs_by_chance(X: np.ndarray, is_repeated: np.ndarray) -> np.ndarray:
    """Mark the repeated rows whose values are so common that independent columns would recur."""
    expected = np.where(is_repeated, float(len(X)), 0.0)
    for column in X.T:
        if expected.max() < _CHANCE_REPEATS:
            break
        _, values, counts = np.unique(column, return_inverse=True, return_counts=True)
        expected *= counts[values] / len(X)
    return expected >= _CHANCE_REPEATS


def _merge_partitions(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return connect(np.tile(np.arange(len(first)), 2), np.append(first, second), len(first))


def _split_off(partition: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Give each masked sample a set of its own."""
    return first_occurrences(np.where(mask, -1 - np.arange(len(partition)), partition))


def _adjacency(rows: np.ndarray, others: np.ndarray, n_samples: int) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows)), (rows, others)), (n_samples, n_samples))
