"""Near copies. A copy carries its original's label, right or wrong, so it must not vouch for it."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from sgr_cli.common.rows import random_projection
from sgr_cli.detection.constants import FEWEST_TO_JUDGE
from sgr_cli.detection.graph import Graph

_GAP = 0.45  # copies are nearer to each other than this share of their distance to any other
_MOST_MIXED = 0.1


def find_copies(rows: np.ndarray, graph: Graph, labels: np.ndarray) -> np.ndarray:
    """For each sample, the first row of its set of near copies.

    A tight set that makes up much of its class is that class, and no set of copies.
    """
    keys = random_projection(rows)
    equal = firsts_of(keys)
    copies = _joined(equal, _tight_sets(graph, _gap(rows)))
    copies = _dissolve(copies, _recur_by_chance(rows, np.bincount(equal)[equal] > 1))
    sizes, class_sizes = np.bincount(copies)[copies], np.bincount(labels + 1)[labels + 1]
    is_a_class = (labels >= 0) & (sizes > 2) & (FEWEST_TO_JUDGE * sizes > class_sizes)
    return _dissolve(copies, np.bincount(copies, is_a_class)[copies] > sizes / 2)


def independent_groups(
    copies: np.ndarray, labels: np.ndarray, groups: np.ndarray | None
) -> np.ndarray:
    """Numbers from 0 that join each sample with its near copies and with the user's group.

    Where the labels within larger sets of copies often differ, they were given one by one and not
    copied. Each member then counts in its own right.
    """
    is_large = np.bincount(copies, labels >= 0) > 2
    if np.sum(is_large & is_mixed(copies, labels)) > _MOST_MIXED * is_large.sum():
        copies = _dissolve(copies, is_large[copies])
    joined = copies if groups is None else _joined(copies, firsts_of(groups))
    return np.unique(joined, return_inverse=True)[1]


def is_mixed(sets: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each number of a set, whether its members have different labels."""
    highest = np.full(sets.max() + 1, -1)
    np.maximum.at(highest, sets, labels)
    return np.bincount(sets, (labels >= 0) & (labels != highest[sets])) > 0


def _tight_sets(graph: Graph, gap: float) -> np.ndarray:
    """Join the samples that are far nearer to each other than either is to any other."""
    n_samples = len(graph.indices)
    if n_samples < 5:
        return np.arange(n_samples)
    is_before_gap = graph.distances[:, :-1] < gap * graph.distances[:, 1:]
    row, rank = np.nonzero(np.logical_or.accumulate(is_before_gap[:, ::-1], axis=1)[:, ::-1])
    links = _links(row, graph.indices[row, rank], n_samples)
    mutual = links.multiply(links.T)
    # The graph may miss some neighbours, which opens a false gap. Most links are then one-sided.
    is_closed = 2 * mutual.sum(axis=1) > links.sum(axis=1)
    mutual = mutual.multiply(is_closed[:, None]).multiply(is_closed).tocsr()
    mutual.eliminate_zeros()
    return firsts_of(connected_components(mutual, directed=False)[1])


def _gap(rows: np.ndarray) -> float:
    """The ratio of two distances that chance would hardly give anywhere in the data.

    With m columns of many values, a ratio under r has a probability of about rᵐ. So on a line,
    where close pairs are common, only very close ones count.
    """
    some = np.sort(rows[:: max(len(rows) // 1000, 1)], axis=0)
    n_dimensions = int(np.sum(np.count_nonzero(np.diff(some, axis=0), axis=0) >= 10))
    return min(_GAP, (0.1 / len(rows)) ** (1 / max(n_dimensions, 1)))


def _recur_by_chance(rows: np.ndarray, is_repeated: np.ndarray) -> np.ndarray:
    """Which rows consist of such common values that they would be repeated without copying."""
    expected = np.where(is_repeated, float(len(rows)), 0.0)
    for column in rows.T:
        if expected.max() < 0.01:
            break
        _, values, counts = np.unique(column, return_inverse=True, return_counts=True)
        expected *= counts[values] / len(rows)
    return expected >= 0.01


def firsts_of(keys: np.ndarray) -> np.ndarray:
    """For each row, the first row that has the same key."""
    _, firsts, members = np.unique(keys, return_index=True, return_inverse=True)
    return firsts[members]


def _joined(firsts: np.ndarray, other_firsts: np.ndarray) -> np.ndarray:
    rows = np.arange(len(firsts))
    links = _links(np.tile(rows, 2), np.append(firsts, other_firsts), len(rows))
    return firsts_of(connected_components(links, directed=False)[1])


def _dissolve(sets: np.ndarray, alone: np.ndarray) -> np.ndarray:
    return firsts_of(np.where(alone, -1 - np.arange(len(sets)), sets))


def _links(rows: np.ndarray, others: np.ndarray, n_samples: int) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows)), (rows, others)), (n_samples, n_samples))
