"""The nearest samples: exactly in a small set, and among those of nearby cells in a large one."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sgr_cli.detection.constants import N_NEIGHBOURS
from sgr_cli.detection.numeric import each, stacked

_MOST_SEARCHED_EXACTLY = 6_000
_CELLS_PER_SAMPLE = 4
_BUNDLE = 10


@dataclass(frozen=True)
class Graph:
    """Each sample's nearest others, whatever their label or group, the nearest first."""

    samples: np.ndarray  # centred, along their principal axes
    points: np.ndarray  # (n_samples, at most 64): the space that was searched
    indices: np.ndarray  # (n_samples, n_neighbours)
    distances: np.ndarray  # between the `samples`


def build_graph(samples: np.ndarray, points: np.ndarray) -> Graph:
    """Search among `points`, which are a short form of `samples`, and measure among those."""
    alone = np.arange(len(points))
    near = nearest(points, points, min(N_NEIGHBOURS, len(points) - 1), (alone, alone))

    def measure(block: slice) -> np.ndarray:
        steps = offsets(samples, samples[block], near[block])
        return np.sqrt(np.einsum("ijk,ijk->ij", steps, steps))

    distances = stacked(measure, len(near), 8 * N_NEIGHBOURS * samples.shape[1])
    order = distances.argsort(axis=1, kind="stable")
    return Graph(samples, points, np.take_along_axis(near, order, 1), np.sort(distances, axis=1))


def offsets(points: np.ndarray, queries: np.ndarray, near: np.ndarray) -> np.ndarray:
    """The vectors (n_queries, count, n_features) from each query to its neighbours."""
    found = points[near]
    found -= queries[:, None]
    return found


def nearest(
    points: np.ndarray,
    queries: np.ndarray,
    count: int,
    groups: tuple[np.ndarray, np.ndarray] | None = None,
) -> np.ndarray:
    """Positions (n_queries, count) of the nearest points, in no order.

    `groups` numbers the points and the queries. A query then gets points of its own group only
    where others are lacking.
    """
    # Ties must not follow the rows' order, which is often by class.
    order = np.random.default_rng(0).permutation(len(points))
    if len(points) <= _MOST_SEARCHED_EXACTLY:
        cells = [(order, np.arange(len(queries)))]
    else:
        cells = _cells(points, queries, order, count)
    found = np.empty((len(queries), count), np.int32)

    def search(cell: tuple[np.ndarray, np.ndarray]) -> None:
        members, asking = cell
        apart = None if groups is None else (groups[0][members], groups[1][asking])
        found[asking] = members[_exactly(points[members], queries[asking], count, apart)]

    each(search, cells)
    return found


def _exactly(
    points: np.ndarray,
    queries: np.ndarray,
    count: int,
    groups: tuple[np.ndarray, np.ndarray] | None = None,
) -> np.ndarray:
    halves = np.square(points).sum(axis=1) / 2

    def search(block: slice) -> np.ndarray:
        remoteness = queries[block] @ points.T
        np.subtract(halves, remoteness, out=remoteness)
        if groups is not None:
            remoteness[groups[1][block, None] == groups[0]] = np.inf
        return _least(remoteness, count).astype(np.int32)

    return stacked(search, len(queries), 4 * len(points))


def _least(values: np.ndarray, count: int) -> np.ndarray:
    """The positions of each row's least values. A wide row is first narrowed to few bundles."""
    if count == 1:
        return values.argmin(axis=1)[:, None]
    n_rows, n_bundles = len(values), values.shape[1] // _BUNDLE
    if n_bundles < 3 * count:
        return np.argpartition(values, count - 1, axis=1)[:, :count]
    minima = values[:, : _BUNDLE * n_bundles].reshape(n_rows, _BUNDLE, n_bundles).min(axis=1)
    bundles = np.argpartition(minima, count - 1, axis=1)[:, :count]
    members = bundles[:, :, None] + n_bundles * np.arange(_BUNDLE)
    rest = np.tile(np.arange(_BUNDLE * n_bundles, values.shape[1]), (n_rows, 1))
    kept = np.hstack([members.reshape(n_rows, count * _BUNDLE), rest])
    best = np.argpartition(np.take_along_axis(values, kept, 1), count - 1, axis=1)[:, :count]
    return np.take_along_axis(kept, best, 1)


def _cells(
    points: np.ndarray, queries: np.ndarray, order: np.ndarray, count: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """An inverted file: the points and the queries of each cell of a rough k-means.

    A point joins several cells, so that a query need look only in its nearest.
    """
    n_cells = 2 * math.isqrt(len(points))
    some = points[order[: 16 * n_cells]]
    centres = _centres(some, n_cells)
    joined = _exactly(centres, points, _CELLS_PER_SAMPLE)[order]
    members = _positions_of_each(joined.ravel(), n_cells)
    asking = _positions_of_each(_exactly(centres, queries, 1).ravel(), n_cells)
    cells = []
    for centre, positions, own_queries in zip(centres, members, asking, strict=True):
        own_points = order[positions // _CELLS_PER_SAMPLE]
        if len(own_points) <= count:
            around = order[_exactly(some, centre[None], count + 1)[0]]
            own_points = np.union1d(own_points, around)
        if len(own_queries):  # equal rows cannot be cut into cells, so their number is limited
            cells.append((own_points[: max(_MOST_SEARCHED_EXACTLY, 8 * n_cells)], own_queries))
    return cells


def _centres(points: np.ndarray, n_cells: int) -> np.ndarray:
    centres = points[:n_cells].copy()
    for _ in range(4):
        cells = _exactly(centres, points, 1).ravel()
        entries = np.ones(len(points), points.dtype), (cells, np.arange(len(points)))
        membership = sparse.csr_array(entries, (n_cells, len(points)))
        sizes = membership.sum(axis=1)[:, None]
        np.divide(membership @ points, sizes, out=centres, where=sizes > 0)
    return centres


def _positions_of_each(numbers: np.ndarray, count: int) -> list[np.ndarray]:
    ends = np.bincount(numbers, minlength=count).cumsum()
    return np.split(numbers.argsort(kind="stable"), ends[:-1])
