"""Build the kNN graph: by exact search in a small set, and by an inverted file in a large one."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sgr_cli.detection.numeric import concat_blocks, parallel_map

N_NEIGHBOURS = 30  # enough for a local code, and to hold a set of near-duplicates
_MAX_EXACT_SEARCH = 6_000  # samples
_CELLS_PER_SAMPLE = 4  # that it joins in the inverted file
_BUNDLE = 10  # distances, of which at first only the smallest is looked at


@dataclass(frozen=True)
class Graph:
    """Each sample's nearest others, whatever their label or group, the nearest first."""

    samples: np.ndarray  # centred, along their principal components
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

    distances = concat_blocks(measure, len(near), 8 * N_NEIGHBOURS * samples.shape[1])
    order = distances.argsort(axis=1, kind="stable")
    return Graph(samples, points, np.take_along_axis(near, order, 1), np.sort(distances, axis=1))


def offsets(points: np.ndarray, queries: np.ndarray, near: np.ndarray) -> np.ndarray:
    """Return the vectors (n_queries, count, n_features) from each query to its neighbours."""
    found = points[near]
    found -= queries[:, None]
    return found


def nearest(
    points: np.ndarray,
    queries: np.ndarray,
    count: int,
    groups: tuple[np.ndarray, np.ndarray] | None = None,
) -> np.ndarray:
    """Return the positions (n_queries, count) of the nearest points, in no order.

    `groups` numbers the points and the queries. A query then gets points of its own group only
    where others are lacking.
    """
    # Ties must not follow the rows' order, which is often by class.
    order = np.random.default_rng(0).permutation(len(points))
    if len(points) <= _MAX_EXACT_SEARCH:
        cells = [(order, np.arange(len(queries)))]
    else:
        cells = _cells(points, queries, order, count)
    found = np.empty((len(queries), count), np.int32)

    def search(cell: tuple[np.ndarray, np.ndarray]) -> None:
        members, cell_queries = cell
        cell_groups = None if groups is None else (groups[0][members], groups[1][cell_queries])
        positions = _exact_search(points[members], queries[cell_queries], count, cell_groups)
        found[cell_queries] = members[positions]

    parallel_map(search, cells)
    return found


def _exact_search(
    points: np.ndarray,
    queries: np.ndarray,
    count: int,
    groups: tuple[np.ndarray, np.ndarray] | None = None,
) -> np.ndarray:
    """Rank the points by ‖p‖²/2 − q·p, which orders them as their distances from q do."""
    halves = np.square(points).sum(axis=1) / 2

    def search(block: slice) -> np.ndarray:
        distances = queries[block] @ points.T
        np.subtract(halves, distances, out=distances)
        if groups is not None:
            distances[groups[1][block, None] == groups[0]] = np.inf
        return _argsmallest(distances, count).astype(np.int32)

    return concat_blocks(search, len(queries), 4 * len(points))


def _argsmallest(values: np.ndarray, count: int) -> np.ndarray:
    """Locate each row's smallest values. A wide row is first narrowed to a few bundles."""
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
    """Build an inverted file: the points and the queries of each cell of a rough k-means.

    A point joins several cells, so that a query need look only in its nearest.
    """
    n_cells = 2 * math.isqrt(len(points))
    some = points[order[: 16 * n_cells]]
    centres = _centres(some, n_cells)
    joined = _exact_search(centres, points, _CELLS_PER_SAMPLE)[order]
    members = _positions_by_value(joined.ravel(), n_cells)
    cell_queries = _positions_by_value(_exact_search(centres, queries, 1).ravel(), n_cells)
    cells = []
    for centre, positions, own_queries in zip(centres, members, cell_queries, strict=True):
        own_points = order[positions // _CELLS_PER_SAMPLE]
        if len(own_points) <= count:
            around = order[_exact_search(some, centre[None], count + 1)[0]]
            own_points = np.union1d(own_points, around)
        if len(own_queries):  # equal rows cannot be cut into cells, so their number is limited
            cells.append((own_points[: max(_MAX_EXACT_SEARCH, 8 * n_cells)], own_queries))
    return cells


def _centres(points: np.ndarray, n_cells: int) -> np.ndarray:
    """Run a few iterations of k-means, starting from the first points."""
    centres = points[:n_cells].copy()
    for _ in range(4):
        cells = _exact_search(centres, points, 1).ravel()
        entries = np.ones(len(points), points.dtype), (cells, np.arange(len(points)))
        membership = sparse.csr_array(entries, (n_cells, len(points)))
        sizes = membership.sum(axis=1)[:, None]
        np.divide(membership @ points, sizes, out=centres, where=sizes > 0)
    return centres


def _positions_by_value(numbers: np.ndarray, count: int) -> list[np.ndarray]:
    """List, for each number below `count`, the positions at which it occurs."""
    ends = np.bincount(numbers, minlength=count).cumsum()
    return np.split(numbers.argsort(kind="stable"), ends[:-1])
