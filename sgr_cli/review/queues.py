"""Which sample a person sees next: three suspects and then a random draw, or only draws."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from sgr_cli.audit.feedback import RANDOM, Verdict
from sgr_cli.common.seeds import random_stream

LABELLED, UNLABELLED, OUTLIER, SEVERAL = "labelled", "unlabelled", "outlier", "several"
SKIPPED = "skipped"
QUEUES = (LABELLED, UNLABELLED, OUTLIER, SEVERAL, SKIPPED)
SUSPECT = "suspect"
_SUSPECTS_PER_DRAW = 3


class Queues:
    """Each sample waits in one queue. The samples come as verdicts that are yet to be filled in."""

    def __init__(
        self,
        given: Sequence[str | None],
        seed: int = 0,
        apart: Mapping[str, np.ndarray] | None = None,
        n_draws: int | None = None,
    ) -> None:
        """`apart` has the rows of the queues whose order never changes.

        With `n_draws`, nothing waits but that many random draws, earlier ones included.
        """
        self._given, self._n_draws = given, n_draws
        self._is_labelled = np.array([label is not None for label in given])
        # One order of draws for good, so that neither undo nor a restart evades a draw. It follows
        # from the labels, so that a review of the fixed data does not draw the same samples.
        stream = random_stream(seed, "draws", *map(str, given))
        self._draws = stream.permutation(np.flatnonzero(self._is_labelled))
        self._homes = np.where(self._is_labelled, LABELLED, UNLABELLED)
        self._orders = dict(apart or {})
        for queue, rows in self._orders.items():
            self._homes[rows] = queue
        self._is_ranked = {queue: self._homes == queue for queue in (LABELLED, UNLABELLED)}

    def rank(self, labels: np.ndarray, probabilities: np.ndarray) -> None:
        """Put first the samples whose label, or else whose likeliest class, is least probable.

        Unlike the audit's score, this favours wrong labels whose true class is open, and which
        only a person can therefore correct.
        """
        of_label = probabilities[np.arange(len(labels)), labels]
        own = np.where(self._is_labelled, of_label, probabilities.max(axis=1))
        order = np.argsort(own, kind="stable")
        for queue, belongs in self._is_ranked.items():
            self._orders[queue] = order[belongs[order]]

    def home(self, row: int) -> str:
        return str(self._homes[row])

    def pick(self, row: int) -> Verdict:
        home = self.home(row)
        return Verdict(int(row), self._given[row], picked=SUSPECT if home == LABELLED else home)

    def counts(self, verdicts: Mapping[int, Verdict]) -> dict[str, int]:
        """How many samples wait in each queue."""
        if self._n_draws is None:
            taken = Counter(self._homes[list(verdicts)].tolist())
            waiting = {queue: len(rows) - taken[queue] for queue, rows in self._orders.items()}
        else:
            n_drawn = sum(each.picked == RANDOM for each in verdicts.values())
            n_left = len(self._draws) - self._is_labelled[list(_not_to_draw(verdicts))].sum()
            waiting = {LABELLED: int(np.clip(self._n_draws - n_drawn, 0, n_left))}
        return waiting | {SKIPPED: len(self.skipped(verdicts))}

    def skipped(self, verdicts: Mapping[int, Verdict]) -> list[int]:
        skips = (each for each in verdicts.values() if not each.is_decided)
        return [each.row for each in skips if self._n_draws is None or each.picked == RANDOM]

    def next_in(self, queue: str, verdicts: Mapping[int, Verdict]) -> Verdict | None:
        rows = self._orders[queue] if self._n_draws is None else ()
        return next((self.pick(row) for row in rows if row not in verdicts), None)

    def next_labelled(self, verdicts: Mapping[int, Verdict]) -> Verdict | None:
        picks = Counter(each.picked for each in verdicts.values())
        if self._n_draws is not None:
            return self._next_draw(verdicts) if picks[RANDOM] < self._n_draws else None
        suspect = self.next_in(LABELLED, verdicts)
        if suspect is None or picks[SUSPECT] < _SUSPECTS_PER_DRAW * (picks[RANDOM] + 1):
            return suspect
        return self._next_draw(verdicts)

    def _next_draw(self, verdicts: Mapping[int, Verdict]) -> Verdict | None:
        taken = _not_to_draw(verdicts)
        drawn = next((row for row in self._draws if row not in taken), None)
        return None if drawn is None else replace(self.pick(drawn), picked=RANDOM)


def _not_to_draw(verdicts: Mapping[int, Verdict]) -> set[int]:
    """A skipped suspect can still be drawn, or the estimate would overlook the hard samples."""
    return {row for row, each in verdicts.items() if each.is_decided or each.picked == RANDOM}
