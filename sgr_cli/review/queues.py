"""Choose the sample that a person sees next."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from sgr_cli.audit.feedback import RANDOM, Verdict
from sgr_cli.common.seeds import random_stream

LABELLED, UNLABELLED, OUTLIER, SEVERAL = "labelled", "unlabelled", "outlier", "several"
SKIPPED = "skipped"
QUEUES = (LABELLED, UNLABELLED, OUTLIER, SEVERAL, SKIPPED)
SUSPECT = "suspect"  # under `picked`, for a labelled sample that was not drawn at random
_SUSPECTS_PER_DRAW = 3


class Queues:
    """The order in which samples are offered. Each waits in one queue until it has a verdict.

    The queue of labelled samples alternates three suspects with one random draw. A sample is
    offered as a *pick*: a `Verdict` that has no decision yet. No progress is stored here, so the
    methods take the verdicts so far, by row.

    Parameters
    ----------
    given : sequence
        Each sample's label, or None.
    fixed_orders : dict, optional
        The rows of each queue that is never ranked anew, such as the outliers.
    n_draws : int, optional
        Offer nothing but this many random draws, counting those of earlier reviews.
    """

    def __init__(
        self,
        given: Sequence[str | None],
        fixed_orders: Mapping[str, np.ndarray] | None = None,
        n_draws: int | None = None,
    ) -> None:
        self._given, self._n_draws = given, n_draws
        self._is_labelled = np.array([label is not None for label in given])
        # The order of the draws is fixed, so that neither undo nor a restart evades one. The labels
        # seed it, so that a review of the corrected data does not draw the same samples.
        rng = random_stream(0, "draws", *map(str, given))
        self._draws = rng.permutation(np.flatnonzero(self._is_labelled))
        self._queue_by_row = np.where(self._is_labelled, LABELLED, UNLABELLED)
        self._orders = dict(fixed_orders or {})
        for queue, rows in self._orders.items():
            self._queue_by_row[rows] = queue

    def rank(self, labels: np.ndarray, proba: np.ndarray) -> None:
        """Sort by the probability of the label, or else of the likeliest class, lowest first.

        Unlike the audit's score, this favours wrong labels whose true class is unclear, and which
        only a person can therefore correct.
        """
        label_proba = proba[np.arange(len(labels)), labels]
        confidence = np.where(self._is_labelled, label_proba, proba.max(axis=1))
        order = np.argsort(confidence, kind="stable")
        for queue in (LABELLED, UNLABELLED):
            self._orders[queue] = order[(self._queue_by_row == queue)[order]]

    def get_queue(self, row: int) -> str:
        """Return the queue in which a sample waits until it is decided or skipped."""
        return str(self._queue_by_row[row])

    def pick(self, row: int) -> Verdict:
        queue = self.get_queue(row)
        return Verdict(int(row), self._given[row], picked=SUSPECT if queue == LABELLED else queue)

    def count_waiting(self, verdicts: Mapping[int, Verdict]) -> dict[str, int]:
        """Return the number of samples that wait in each queue."""
        if self._n_draws is None:
            n_seen = Counter(self._queue_by_row[list(verdicts)].tolist())
            counts = {queue: len(rows) - n_seen[queue] for queue, rows in self._orders.items()}
        else:
            n_drawn = sum(verdict.picked == RANDOM for verdict in verdicts.values())
            n_drawable = len(self._draws) - self._is_labelled[list(_undrawable(verdicts))].sum()
            counts = {LABELLED: int(np.clip(self._n_draws - n_drawn, 0, n_drawable))}
        return counts | {SKIPPED: len(self.list_skipped(verdicts))}

    def list_skipped(self, verdicts: Mapping[int, Verdict]) -> list[int]:
        """Return the rows that were skipped. With `n_draws`, only the random draws count."""
        skips = (verdict for verdict in verdicts.values() if not verdict.is_decided)
        return [skip.row for skip in skips if self._n_draws is None or skip.picked == RANDOM]

    def next_in(self, queue: str, verdicts: Mapping[int, Verdict]) -> Verdict | None:
        """Return the first sample in a queue's order that has no verdict."""
        rows = self._orders[queue] if self._n_draws is None else ()
        return next((self.pick(row) for row in rows if row not in verdicts), None)

    def next_labelled(self, verdicts: Mapping[int, Verdict]) -> Verdict | None:
        """Return the next suspect or, if it is time for one, the next random draw."""
        n_picked = Counter(verdict.picked for verdict in verdicts.values())
        if self._n_draws is not None:
            return self._next_draw(verdicts) if n_picked[RANDOM] < self._n_draws else None
        suspect = self.next_in(LABELLED, verdicts)
        is_draw_due = n_picked[SUSPECT] >= _SUSPECTS_PER_DRAW * (n_picked[RANDOM] + 1)
        return self._next_draw(verdicts) if suspect is not None and is_draw_due else suspect

    def _next_draw(self, verdicts: Mapping[int, Verdict]) -> Verdict | None:
        excluded = _undrawable(verdicts)
        row = next((row for row in self._draws if row not in excluded), None)
        return None if row is None else replace(self.pick(row), picked=RANDOM)


def _undrawable(verdicts: Mapping[int, Verdict]) -> set[int]:
    """Return the rows that have been decided or drawn.

    A skipped suspect can still be drawn, or the estimate would overlook the hard samples.
    """
    return {
        row for row, verdict in verdicts.items() if verdict.is_decided or verdict.picked == RANDOM
    }
