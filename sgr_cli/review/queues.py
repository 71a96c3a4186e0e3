"""Which sample a person sees next: three suspects, then one drawn at random."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from sgr_cli.audit.verdicts import RANDOM, Verdict
from sgr_cli.common.seeds import random_stream

SUSPECT, UNLABELLED = "suspect", "unlabelled"
_SUSPECTS_PER_DRAW = 3


class Queues:
    """Each method gives a verdict to be filled in, or None once no sample is left."""

    def __init__(self, given: Sequence[str | None], seed: int = 0) -> None:
        self._given = given
        self._is_labelled = np.array([label is not None for label in given])
        # One order of draws for good, so that neither undo nor a restart evades a draw. It follows
        # from the labels, so that a review of the fixed data does not draw the same samples.
        stream = random_stream(seed, "draws", *map(str, given))
        self._draws = stream.permutation(np.flatnonzero(self._is_labelled))
        self._suspects = self._unlabelled = np.zeros(0, int)

    def rank(self, labels: np.ndarray, chances: np.ndarray) -> None:
        """Put first the samples whose label, or else whose likeliest class, has the least chance.

        Unlike the audit's score, this favours wrong labels whose true class is open, and which
        only a person can therefore mend.
        """
        own = np.where(
            self._is_labelled, chances[np.arange(len(labels)), labels], chances.max(axis=1)
        )
        order = np.argsort(own, kind="stable")
        self._suspects = order[self._is_labelled[order]]
        self._unlabelled = order[~self._is_labelled[order]]

    def next_labelled(self, verdicts: Mapping[int, Verdict]) -> Verdict | None:
        suspect = self._first((row for row in self._suspects if row not in verdicts), SUSPECT)
        picks = Counter(each.picked for each in verdicts.values())
        if suspect is None or picks[SUSPECT] < _SUSPECTS_PER_DRAW * (picks[RANDOM] + 1):
            return suspect
        # A skipped suspect can still be drawn, or the estimate would overlook the hard samples.
        taken = {row for row, each in verdicts.items() if each.settled or each.picked == RANDOM}
        return self._first((row for row in self._draws if row not in taken), RANDOM)

    def next_unlabelled(self, verdicts: Mapping[int, Verdict]) -> Verdict | None:
        return self._first((row for row in self._unlabelled if row not in verdicts), UNLABELLED)

    def _first(self, rows: Iterable[int], picked: str) -> Verdict | None:
        return next((Verdict(int(row), self._given[row], picked=picked) for row in rows), None)
