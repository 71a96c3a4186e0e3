"""The witnesses. Each estimates a sample's class from the other samples' ballots.

Ballots (n_samples, n_classes) are the beliefs about the labels, less their mean. Votes have the
same form, and a sample's own ballot has no part in the vote on it.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from joblib import cpu_count
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from sgr_cli.detection.blocks import each_block, inner_product, product, stacked
from sgr_cli.detection.neighbours import nearest, offsets

_MOST_TABLE_COLUMNS = 150
_MOST_DIRECTIONS = 1024
_WHITENING_DAMPING = 0.3
_FINE_RIDGE, _BROAD_RIDGE = 0.5, 10.0
_MOST_EVENED, _EVENING = 300, 0.7
_LOCAL_DIRECTIONS = 64
_N_NEIGHBOURS = 30
_LOCAL_RIDGE = 1.0
_LEAF_SIZE = 10
_MOST_ROWS_A_TREE = 10_000
_MOST_CLASSES_FOR_TREES = 100


class Witness(Protocol):
    def votes(self, ballots: np.ndarray) -> np.ndarray:
        """Its votes on the samples themselves."""

    def votes_on(self, queries: np.ndarray, ballots: np.ndarray) -> np.ndarray:
        """Its votes on new samples."""


def is_table(rows: np.ndarray) -> bool:
    """Whether rows look like a table's, and not like images, text or an embedding."""
    if np.mean(np.abs(np.linalg.norm(_some(rows), axis=1) - 1) < 1e-3) > 0.9:
        return False
    return rows.shape[1] <= _MOST_TABLE_COLUMNS or bool(np.mean(count_values(rows) == 2) > 0.05)


def count_values(rows: np.ndarray) -> np.ndarray:
    """How many distinct values each column has in about a thousand of the rows."""
    return 1 + np.count_nonzero(np.diff(np.sort(_some(rows), axis=0), axis=0), axis=0)


def _some(rows: np.ndarray) -> np.ndarray:
    return rows[:: max(len(rows) // 1000, 1)]


class View:
    """Centred samples along their principal axes, the strongest first."""

    def __init__(self, rows: np.ndarray) -> None:
        self._mean = rows.mean(axis=0, dtype=float).astype(rows.dtype)
        rows = rows - self._mean
        if rows.shape[1] <= min(len(rows), 2 * _MOST_DIRECTIONS):
            squares, axes = np.linalg.eigh(inner_product(rows, rows))
            squares, axes = squares[::-1].clip(0), axes[:, ::-1]
        else:
            count = min(len(rows), _MOST_DIRECTIONS)
            _, singular, axes = randomized_svd(rows, count, n_iter=1, random_state=0)
            squares, axes = singular**2, axes.T
        self._axes = np.ascontiguousarray(axes, rows.dtype)
        self.squares = (squares + 1e-12).astype(rows.dtype)  # the sum of squares along each axis
        self.samples = product(rows, self._axes)

    def place(self, queries: np.ndarray) -> np.ndarray:
        return product(queries - self._mean, self._axes)

    def whitened(self, placed: np.ndarray, n_directions: int | None = None) -> np.ndarray:
        """At unit length, after evening out the axes: lighting must not drown a face's identity."""
        spreads = np.sqrt(self.squares + _WHITENING_DAMPING * self.squares.mean())
        rows = placed[:, :n_directions] / spreads[:n_directions]
        rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows) + 1e-30)[:, None]
        return rows


class RidgeCode:
    """Writes each sample as a ridge combination of all the others, whose weights cast the votes.

    With F the samples scaled by (XᵀX + λI)^−½, the weights are FFᵀ. Taking out each sample's own
    weight h gives the leave-one-out votes (FFᵀB − hB)/(1 − h), so nothing is n×n.
    """

    def __init__(self, view: View, strength: float, whiten: bool) -> None:
        self._view = view
        self._inner = View(view.whitened(view.samples)) if whiten else None
        space = self._inner or view
        self._samples = space.samples
        self._inverse = 1 / (space.squares + strength * space.squares.mean())
        own = np.einsum("ij,ij,j->i", self._samples, self._samples, self._inverse)
        self._leverages = np.minimum(own + 1 / len(own), 1 - 1e-4)[:, None]

    def votes(self, ballots: np.ndarray) -> np.ndarray:
        votes = product(self._samples, self._coefficients(ballots))
        votes -= self._leverages * ballots
        votes /= 1 - self._leverages
        return votes

    def votes_on(self, queries: np.ndarray, ballots: np.ndarray) -> np.ndarray:
        placed = self._view.place(queries)
        if self._inner:
            placed = self._inner.place(self._view.whitened(placed))
        return product(placed, self._coefficients(ballots))

    def _coefficients(self, ballots: np.ndarray) -> np.ndarray:
        return self._inverse[:, None] * inner_product(self._samples, ballots).astype(ballots.dtype)


class EvenCode:
    """The fine ridge code of a small set, with each weight w counted as sign(w)·|w|^0.7.

    Among few samples, one or two look-alikes get most of the weight. Evening it out keeps their
    labels from deciding alone.
    """

    def __init__(self, view: View) -> None:
        self._view, samples = view, view.whitened(view.samples)
        self._coder = np.linalg.solve(samples @ samples.T + np.eye(len(samples)), samples).T
        weights = samples @ self._coder
        weights /= 1 - np.diag(weights)[:, None]
        np.fill_diagonal(weights, 0)
        self._weights = self._evened(weights).astype(np.float32)
        # A sample's own label has a part in the ballots' mean. Weights with a sum of 0 cancel that.
        self._weights -= self._weights.sum(axis=1, keepdims=True) / max(len(weights) - 1, 1)
        np.fill_diagonal(self._weights, 0)

    def votes(self, ballots: np.ndarray) -> np.ndarray:
        return self._weights @ ballots

    def votes_on(self, queries: np.ndarray, ballots: np.ndarray) -> np.ndarray:
        whitened = self._view.whitened(self._view.place(queries))
        count = len(ballots)
        return stacked(
            lambda b: self._evened(whitened[b] @ self._coder) @ ballots, len(queries), count
        )

    @staticmethod
    def _evened(weights: np.ndarray) -> np.ndarray:
        return np.sign(weights) * np.abs(weights) ** _EVENING


class LocalCode:
    """A sparse code: each sample as a weighted mean of its nearest neighbours.

    The weights are those of locally linear embedding (Roweis and Saul, 2000), cut off at zero.
    They follow curved classes, and faces under changing light.
    """

    def __init__(self, view: View, whiten: bool) -> None:
        self._view, self._whiten = view, whiten
        self.samples = self._seen(view.samples)
        self._weights = self._code(None)

    def votes(self, ballots: np.ndarray) -> np.ndarray:
        return self._weights @ ballots

    def votes_on(self, queries: np.ndarray, ballots: np.ndarray) -> np.ndarray:
        return self._code(self._seen(self._view.place(queries))) @ ballots

    def _seen(self, placed: np.ndarray) -> np.ndarray:
        if self._whiten:
            return self._view.whitened(placed, _LOCAL_DIRECTIONS)
        return np.ascontiguousarray(placed[:, :_LOCAL_DIRECTIONS])

    def _code(self, queries: np.ndarray | None) -> sparse.csr_array:
        near = nearest(self.samples, queries, _N_NEIGHBOURS)
        targets, count = self.samples if queries is None else queries, near.shape[1]
        if not count:  # there is one sample only
            return sparse.csr_array((1, 1), dtype=targets.dtype)

        def solve(block: slice) -> np.ndarray:
            is_found = near[block] >= 0
            steps = offsets(self.samples, targets[block], near[block])
            steps[~is_found] = 0
            grams = (steps @ steps.transpose(0, 2, 1)).astype(float)
            squares = np.einsum("ijj->ij", grams)  # a view of the diagonals
            scale = np.sort(squares)[:, : max(count // 3, 1)].mean(axis=1)
            squares += _LOCAL_RIDGE * (scale + 1e-4 * squares.mean(axis=1) + 1e-20)[:, None]
            weights = np.linalg.solve(grams, is_found[..., None] * 1.0)[..., 0].clip(0)
            return (weights / (weights.sum(axis=1, keepdims=True) + 1e-300)).astype(steps.dtype)

        weights = stacked(solve, len(near), 4 * count * max(count, targets.shape[1]))
        starts = count * np.arange(len(near) + 1)
        shape = len(near), len(self.samples)
        code = sparse.csr_array((weights.ravel(), near.ravel().clip(0), starts), shape)
        code.eliminate_zeros()
        return code


class Trees:
    """A random forest on the given labels. A sample is judged by the trees that never saw it."""

    def __init__(self, rows: np.ndarray, shares: np.ndarray) -> None:
        from sklearn.ensemble import RandomForestClassifier

        labels = shares.argmax(axis=1)
        self._shares = np.bincount(labels, minlength=shares.shape[1]) / len(labels)
        self._forest = RandomForestClassifier(
            min_samples_leaf=_LEAF_SIZE,
            max_samples=min(len(rows), _MOST_ROWS_A_TREE),
            random_state=0,
            n_jobs=cpu_count() if len(rows) > 1000 else 1,
        ).fit(rows, labels)
        self._votes = self._ask(rows, self._forest.estimators_samples_)

    def votes(self, ballots: np.ndarray) -> np.ndarray:
        return self._votes

    def votes_on(self, queries: np.ndarray, ballots: np.ndarray) -> np.ndarray:
        return self._ask(queries, [np.zeros(0, int)] * len(self._forest))

    def _ask(self, rows: np.ndarray, seen: list[np.ndarray]) -> np.ndarray:
        votes = np.zeros((len(rows), len(self._shares)), rows.dtype)
        classes = self._forest.classes_

        def ask(block: slice) -> None:
            part = np.ascontiguousarray(rows[block], np.float32)
            total, count = np.zeros((len(part), len(classes))), np.zeros((len(part), 1))
            for tree, own in zip(self._forest, seen, strict=True):
                is_unseen = np.ones((len(part), 1))
                is_unseen[own[(own >= block.start) & (own < block.stop)] - block.start] = 0
                total += is_unseen * tree.predict_proba(part, check_input=False)
                count += is_unseen
            votes[block, classes] = (total - count * self._shares[classes]) / count.clip(1)

        each_block(ask, len(rows), max(rows.shape[1], len(classes)))
        return votes


class OwnModel:
    """The out-of-sample class chances of the user's model."""

    def __init__(self, chances: np.ndarray, query_chances: np.ndarray) -> None:
        mean = chances.mean(axis=0)
        self._votes, self._query_votes = chances - mean, query_chances - mean

    def votes(self, ballots: np.ndarray) -> np.ndarray:
        return self._votes

    def votes_on(self, queries: np.ndarray, ballots: np.ndarray) -> np.ndarray:
        """It knows only the unlabelled samples that came with its chances."""
        return self._query_votes


def call_witnesses(
    rows: np.ndarray, shares: np.ndarray, table: bool, begin: Callable[[str], None]
) -> dict[str, Witness]:
    """The witnesses for centred rows, and each row's labels as shares of the classes."""
    begin("Fitting ridge codes")
    view, is_small = View(rows), len(rows) <= _MOST_EVENED and not table
    witnesses: dict[str, Witness] = {
        "fine ridge": EvenCode(view) if is_small else RidgeCode(view, _FINE_RIDGE, whiten=True),
        "broad ridge": RidgeCode(view, _BROAD_RIDGE, whiten=False),
    }
    begin("Finding neighbours and growing trees" if table else "Finding neighbours")
    witnesses["neighbours"] = LocalCode(view, whiten=not table)
    if table and shares.shape[1] <= _MOST_CLASSES_FOR_TREES:
        witnesses["trees"] = Trees(rows, shares)
    return witnesses
