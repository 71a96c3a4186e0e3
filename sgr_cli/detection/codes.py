"""Base estimators that write each sample as a combination of others, and combine their labels.

Their scores are linear in the soft labels, so they can score again at little cost in EM.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse

from sgr_cli.detection.axes import Axes
from sgr_cli.detection.constants import LOCAL_WEIGHT_IN_EM, N_NEIGHBOURS, RIDGE_PENALTY
from sgr_cli.detection.graph import Graph, nearest, offsets
from sgr_cli.detection.numeric import inner_product, product, stacked

Locate = Callable[[np.ndarray], np.ndarray]  # takes new samples to the space of the points
_FEWEST_NEIGHBOURS = 6
_MOST_LEVERAGE = 1 - 1e-4


class RidgeCode:
    """Ridge regression of the soft labels on the points, left out group by group.

    With H the hat matrix and r the residuals of the fit on all `sources`, the scores of a group g
    are B_g − (I − H_gg)⁻¹ r_g for soft labels B, so nothing is fitted twice.
    """

    weight_in_em = 1.0

    def __init__(
        self, points: np.ndarray, groups: np.ndarray, sources: np.ndarray, locate: Locate
    ) -> None:
        self._sources, self._locate = sources, locate
        self._axes = Axes(points, among=sources)
        samples, squares = self._axes.samples, self._axes.squares
        self._inverse = 1 / (squares + RIDGE_PENALTY * squares.mean())
        leverages = np.einsum("ij,ij,j->i", samples, samples, self._inverse)
        leverages = np.minimum(leverages + 1 / int(sources.sum()), _MOST_LEVERAGE)
        is_alone = sources & (np.bincount(groups, sources)[groups] == 1)
        self._gains = np.where(is_alone, 1 / (1 - leverages), 1)[:, None]
        rows = np.flatnonzero(sources)
        self._blocks = [
            (rows[each], self._factors(rows[each])) for each in members_by_size(groups[rows])
        ]

    def scores(self, soft_labels: np.ndarray) -> np.ndarray:
        residuals = soft_labels - self._fitted(self._axes.samples, soft_labels)
        residuals *= self._gains
        for members, factors in self._blocks:
            residuals[members] += factors @ (factors.transpose(0, 2, 1) @ residuals[members])
        return np.subtract(soft_labels, residuals, out=residuals)

    def scores_of(self, queries: np.ndarray, soft_labels: np.ndarray) -> np.ndarray:
        return self._fitted(self._axes.place(self._locate(queries)), soft_labels)

    def _fitted(self, placed: np.ndarray, soft_labels: np.ndarray) -> np.ndarray:
        targets = soft_labels * self._sources[:, None]
        coefficients = self._inverse[:, None] * inner_product(self._axes.samples, targets)
        fitted = product(placed, coefficients.astype(np.float32))
        fitted += (targets.sum(axis=0, dtype=float) / self._sources.sum()).astype(np.float32)
        return fitted

    def _factors(self, members: np.ndarray) -> np.ndarray:
        """For each of these groups, the U for which (I − H_gg)⁻¹ = I + UUᵀ."""
        samples = self._axes.samples

        def factorise(block: slice) -> np.ndarray:
            scaled = samples[members[block]] * np.sqrt(self._inverse)
            intercept = np.full((*scaled.shape[:2], 1), self._sources.sum() ** -0.5)
            left, singular, _ = np.linalg.svd(np.dstack([scaled, intercept]), full_matrices=False)
            leverages = np.minimum(singular**2, _MOST_LEVERAGE)[:, None]
            return (left * np.sqrt(leverages / (1 - leverages))).astype(np.float32)

        return stacked(factorise, len(members), members.shape[1] * samples.shape[1])


def members_by_size(groups: np.ndarray) -> Iterator[np.ndarray]:
    """For each size from 2 up, the members (n_groups, size) of the groups that have it."""
    order = groups.argsort(kind="stable")
    sizes = np.bincount(groups)[groups[order]]
    for size in np.unique(sizes[sizes > 1]):
        yield order[sizes == size].reshape(-1, size)


class LocalCode:
    """A sparse code: each sample as a weighted mean of its nearest neighbours in other groups.

    The weights are those of locally linear embedding (Roweis and Saul, 2000), cut off at zero.
    They follow curved classes, and faces under changing light.
    """

    weight_in_em = LOCAL_WEIGHT_IN_EM

    def __init__(
        self, graph: Graph, groups: np.ndarray, sources: np.ndarray, locate: Locate
    ) -> None:
        self._points, self._sources, self._locate = graph.points, np.flatnonzero(sources), locate
        # In a tiny set, a full neighbourhood would hold every class.
        self._count = int(np.clip(len(self._sources) // 4, _FEWEST_NEIGHBOURS, N_NEIGHBOURS))
        near = graph.indices[:, : self._count].copy()
        near[~sources[near] | (groups[near] == groups[:, None])] = -1
        # Where a sample's own group or unlabelled samples fill its neighbourhood, look further.
        lacking = np.flatnonzero(2 * np.sum(near < 0, axis=1) > near.shape[1])
        if len(lacking):
            apart = groups[self._sources], groups[lacking]
            found = self._search(graph.points[lacking], near.shape[1], apart)
            found[groups[found] == groups[lacking, None]] = -1
            near[lacking] = -1
            near[lacking, : found.shape[1]] = found
        self._weights = self._code(graph.points, near)

    def scores(self, soft_labels: np.ndarray) -> np.ndarray:
        return self._weights @ soft_labels

    def scores_of(self, queries: np.ndarray, soft_labels: np.ndarray) -> np.ndarray:
        points = self._locate(queries)
        return self._code(points, self._search(points, self._count)) @ soft_labels

    def _search(
        self, queries: np.ndarray, count: int, groups: tuple[np.ndarray, np.ndarray] | None = None
    ) -> np.ndarray:
        count = min(count, len(self._sources))
        return self._sources[nearest(self._points[self._sources], queries, count, groups)]

    def _code(self, targets: np.ndarray, near: np.ndarray) -> sparse.csr_array:
        shape, count = (len(near), len(self._points)), near.shape[1]
        if not count:  # there is one sample only
            return sparse.csr_array(shape, dtype=targets.dtype)

        def solve(block: slice) -> np.ndarray:
            is_found = near[block] >= 0
            steps = offsets(self._points, targets[block], near[block])
            steps[~is_found] = 0
            grams = (steps @ steps.transpose(0, 2, 1)).astype(float)
            squares = np.einsum("ijj->ij", grams)  # a view of the diagonals
            # The penalty is the mean squared distance of the nearest third.
            nearest_first = np.sort(np.where(is_found, squares, squares.max(axis=1)[:, None]))
            penalties = nearest_first[:, : max(count // 3, 1)].mean(axis=1)
            squares += (penalties + 1e-4 * squares.mean(axis=1) + 1e-20)[:, None]
            weights = np.linalg.solve(grams, is_found[..., None] * 1.0)[..., 0].clip(0)
            return (weights / (weights.sum(axis=1, keepdims=True) + 1e-300)).astype(steps.dtype)

        weights = stacked(solve, len(near), 4 * count * max(count, targets.shape[1]))
        starts = count * np.arange(len(near) + 1)
        code = sparse.csr_array((weights.ravel(), near.ravel().clip(0), starts), shape)
        code.eliminate_zeros()
        return code
