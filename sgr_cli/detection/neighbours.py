"""The nearest samples: exactly in a small set, and through a faiss index in a large one."""

import math

import numpy as np

from sgr_cli.detection.blocks import stacked

_MOST_SEARCHED_EXACTLY = 6_000
_CELLS_PROBED = 3


def nearest(samples: np.ndarray, queries: np.ndarray | None, count: int) -> np.ndarray:
    """Positions (n_queries, count) of the nearest samples, in no order.

    Without queries, each sample gets the nearest others. −1 fills a row where too few were found.
    """
    is_own, queries = queries is None, samples if queries is None else queries
    # Ties must not follow the rows' order, which is often by class.
    order = np.random.default_rng(0).permutation(len(samples))
    search = _exactly if len(samples) <= _MOST_SEARCHED_EXACTLY else _by_index
    found = search(samples[order], queries, min(count + is_own, len(samples)))
    found = np.where(found < 0, -1, order[found])
    if not is_own:
        return found
    is_self = found == np.arange(len(found))[:, None]
    is_self[~is_self.any(axis=1), -1] = True  # among many equal rows, a sample can miss itself
    return found[~is_self].reshape(len(found), found.shape[1] - 1)


def offsets(samples: np.ndarray, queries: np.ndarray, near: np.ndarray) -> np.ndarray:
    """The vectors (n_queries, count, n_features) from each query to its neighbours."""
    found = samples[near]
    found -= queries[:, None]
    return found


def _exactly(samples: np.ndarray, queries: np.ndarray, count: int) -> np.ndarray:
    halves = np.square(samples).sum(axis=1) / 2

    def search(block: slice) -> np.ndarray:
        remoteness = queries[block] @ samples.T
        np.subtract(halves, remoteness, out=remoteness)
        return np.argpartition(remoteness, count - 1, axis=1)[:, :count].copy()

    return stacked(search, len(queries), 4 * len(samples))


def _by_index(samples: np.ndarray, queries: np.ndarray, count: int) -> np.ndarray:
    """An inverted file: k-means cuts the samples into cells, and a query looks in the nearest."""
    import faiss

    faiss.omp_set_num_threads(1)
    width, n_cells = samples.shape[1], 2 * math.isqrt(len(samples))
    index = faiss.IndexIVFFlat(faiss.IndexFlatL2(width), width, n_cells)
    index.cp.niter, index.cp.min_points_per_centroid, index.nprobe = 4, 1, _CELLS_PROBED
    index.cp.spherical = width >= 32  # evens out the cells in many dimensions: a third faster
    index.train(samples[: 16 * n_cells])
    index.add(samples)

    def search(block: slice) -> np.ndarray:
        faiss.omp_set_num_threads(1)  # each thread has its own setting
        return index.search(queries[block], count)[1]

    return stacked(search, len(queries), 512)
