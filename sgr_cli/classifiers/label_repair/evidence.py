"""All the work that needs no label."""

from contextlib import AbstractContextManager
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from sgr_cli.classifiers.label_repair.codes import LINEAR, LOCAL
from sgr_cli.classifiers.label_repair.verdict import Repair
from sgr_cli.classifiers.label_repair.votes import Codes
from sgr_cli.features import Whitening
from sgr_cli.rows import unit_rows


class Evidence:
    """Each of the unit-norm samples (n_samples, n_features), coded by the others in three views.

    A linear code of the whitened samples suits classes that are subspaces. Local codes, of the
    whitened and of the plain samples, suit classes that are clusters or curved.
    """

    def __init__(self, samples: np.ndarray) -> None:
        with _one_thread():
            self._whitening = Whitening().fit(samples)
            self._plain, self._whitened = samples, self._whiten(samples)
            self.codes = self._code(self._plain, self._whitened, leave_out=True)
        self.certified, self.worst_gap = self.codes.certified, self.codes.worst_gap

    def encode(self, queries: np.ndarray) -> Codes:
        """Code unit-norm queries (n_queries, n_features) by the samples."""
        with _one_thread():
            return self._code(queries, self._whiten(queries), leave_out=False)

    def repair(self, labels: np.ndarray) -> Repair:
        """Judge labels (n_samples,) that are numbered from 0, with no number unused."""
        with _one_thread():
            return Repair(self.codes, labels)

    def _whiten(self, rows: np.ndarray) -> np.ndarray:
        """A zero row stays zero, and so gets no code."""
        return unit_rows(self._whitening.transform(rows)) * rows.any(axis=1, keepdims=True)

    def _code(self, plain: np.ndarray, whitened: np.ndarray, leave_out: bool) -> Codes:
        views, gaps = zip(
            LINEAR(self._whitened, whitened, leave_out),
            LOCAL(self._whitened, whitened, leave_out),
            LOCAL(self._plain, plain, leave_out),
            strict=True,
        )
        return Codes(list(views), float(np.max(gaps)))


def memory_needed(n_samples: int, n_features: int, n_classes: int) -> int:
    """About the most bytes that `Evidence` and one repair hold at a time."""
    n_neighbours = LINEAR.n_neighbours + 2 * LOCAL.n_neighbours
    return 8 * n_samples * (8 * n_features + 8 * n_neighbours + 24 * n_classes) + 2**26


_thread_pools = cache(ThreadpoolController)


def _one_thread() -> AbstractContextManager[object]:
    """Threads change the order of sums, and so the last digits of every result."""
    return _thread_pools().limit(limits=1)
