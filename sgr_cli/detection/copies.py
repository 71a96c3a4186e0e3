"""Near copies. A copy carries its original's label, right or wrong, so it must not vouch for it."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from sgr_cli.detection.blocks import product, stacked
from sgr_cli.detection.neighbours import nearest, offsets
from sgr_cli.detection.witnesses import count_values

FEWEST_TO_JUDGE = 3  # distinct samples in a class
_SKETCH_WIDTH = 64
_N_COMPARED = 24
_GAP = 0.45
_MOST_MIXED = 0.1


def find_copies(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A number for each sample, which it shares with its near copies.

    A tight group that makes up much of its class is that class, and no set of copies.
    """
    rng = np.random.default_rng(0)
    keys = np.einsum("ij,j->i", rows, rng.normal(size=rows.shape[1]))
    _, distinct, same = np.unique(keys, return_index=True, return_inverse=True)
    if rows.shape[1] > _SKETCH_WIDTH:  # a random projection keeps distances well enough
        sketch = product(rows, rng.normal(size=(rows.shape[1], _SKETCH_WIDTH)).astype(rows.dtype))
    else:
        sketch = rows
    groups = _tight_groups(sketch[distinct], _gap(rows))[same]
    groups = _dissolve(groups, _recur_by_chance(rows, np.bincount(same)[same] > 1))
    sizes = np.bincount(groups)[groups]
    is_a_class = (sizes > 2) & (FEWEST_TO_JUDGE * sizes > np.bincount(labels)[labels])
    return _dissolve(groups, np.bincount(groups, is_a_class)[groups] > sizes / 2)


def voices(copies: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A number for each sample, which it shares with those that are to speak as one with it.

    Where the labels within larger groups often differ, they were given one by one and not copied.
    Each member is then a witness in its own right.
    """
    is_large = np.bincount(copies) > 2
    if np.sum(is_large & is_mixed(copies, labels)) > _MOST_MIXED * is_large.sum():
        return _dissolve(copies, is_large[copies])
    return copies


def is_mixed(groups: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each group, whether its members have different labels."""
    first = np.unique(groups, return_index=True)[1]
    return np.bincount(groups, labels != labels[first][groups]) > 0


def _tight_groups(points: np.ndarray, gap: float) -> np.ndarray:
    """Join the points that are far nearer to each other than either is to any other."""
    n_points = len(points)
    if n_points < 5:
        return np.arange(n_points)
    near = nearest(points, None, _N_COMPARED)
    distances = stacked(
        lambda b: np.linalg.norm(offsets(points, points[b], near[b]), axis=2),
        n_points,
        near.shape[1] * points.shape[1],
    )
    distances[near < 0] = np.nan
    order = distances.argsort(axis=1)
    near, distances = (np.take_along_axis(each, order, 1) for each in (near, distances))
    is_before_gap = distances[:, :-1] < gap * distances[:, 1:]
    point, rank = np.nonzero(np.logical_or.accumulate(is_before_gap[:, ::-1], axis=1)[:, ::-1])
    links = sparse.csr_array((np.ones(len(point)), (point, near[point, rank])), (n_points,) * 2)
    return connected_components(links.multiply(links.T), directed=False)[1]


def _gap(rows: np.ndarray) -> float:
    """The ratio of two distances that chance would hardly give anywhere in the data.

    With m columns of many values, a ratio under r has a chance of about rᵐ. So on a line, where
    close pairs are common, only very close ones count.
    """
    n_dimensions = int(np.sum(count_values(rows) > 10))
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


def _dissolve(groups: np.ndarray, alone: np.ndarray) -> np.ndarray:
    """Number the groups in the order of their first rows, with the chosen samples each alone."""
    keys = np.where(alone, -1 - np.arange(len(groups)), groups)
    _, first, members = np.unique(keys, return_index=True, return_inverse=True)
    return np.unique(first[members], return_inverse=True)[1]
