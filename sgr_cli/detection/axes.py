"""The principal axes of the features, along which the codes and the neighbour search work."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

from sgr_cli.detection.constants import WHITENING_DAMPING
from sgr_cli.detection.numeric import inner_product, product, stacked

_MOST_AXES = 1024  # of very wide features, whose weaker axes cost more than they tell


class Axes:
    """Centred samples along their principal axes, the strongest first.

    `samples` is in single precision, which halves time and memory, and so has a unit of its own.
    The axes are those of the rows `among`, and `squares` holds their sum of squares along each.
    """

    def __init__(self, rows: np.ndarray, among: np.ndarray | None = None) -> None:
        chosen = rows if among is None or among.all() else rows[among]
        self._mean = chosen.mean(axis=0, dtype=float)
        reach = np.maximum(chosen.max(axis=0) - self._mean, self._mean - chosen.min(axis=0))
        self._unit = float(reach.max()) or 1.0
        centred = stacked(lambda block: self._single(chosen[block]), *chosen.shape)
        if rows.shape[1] <= min(len(chosen), 2 * _MOST_AXES):
            squares, axes = np.linalg.eigh(inner_product(centred, centred))
            squares, axes = squares[::-1].clip(0), axes[:, ::-1]
        else:
            count = min(len(chosen), _MOST_AXES)
            _, singular, axes = randomized_svd(centred, count, n_iter=1, random_state=0)
            squares, axes = singular**2, axes.T
        self._axes = np.ascontiguousarray(axes, np.float32)
        self.squares = (squares + 1e-12).astype(np.float32)
        del centred
        self.samples = stacked(lambda block: self._single(rows[block]) @ self._axes, *rows.shape)

    def place(self, queries: np.ndarray) -> np.ndarray:
        """Project new samples on the axes. In double precision, their batch does not matter."""
        return product(self._centred(queries), self._axes)

    def whitened(self, placed: np.ndarray, n_axes: int | None = None) -> np.ndarray:
        """Whiten the axes, so that none drowns the others, and bring the rows to unit length."""
        spreads = np.sqrt(self.squares + WHITENING_DAMPING * self.squares.mean())
        rows = placed[:, :n_axes] / spreads[:n_axes]
        rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows) + 1e-30)[:, None]
        return rows

    def _centred(self, rows: np.ndarray) -> np.ndarray:
        return (rows - self._mean) / self._unit

    def _single(self, rows: np.ndarray) -> np.ndarray:
        return self._centred(rows).astype(np.float32)
