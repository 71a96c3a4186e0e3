"""A review in progress. The file of verdicts is its only lasting state."""

import threading
from collections import Counter, defaultdict
from dataclasses import asdict, replace
from itertools import islice
from typing import Any

import numpy as np

from sgr_cli.audit.auditing import Audit, with_verdicts
from sgr_cli.audit.remaining import estimate_remaining
from sgr_cli.audit.verdicts import Verdict, VerdictFile
from sgr_cli.inputs import LabelledData
from sgr_cli.review.cards import Cards
from sgr_cli.review.queues import SUSPECT, UNLABELLED, Queues

QUEUES = ("labelled", "unlabelled", "skipped")
_N_LATEST = 20


class Session:
    """Answers the page's requests, from any thread. It learns from verdicts on one of its own."""

    def __init__(
        self, data: LabelledData, audit: Audit, file: VerdictFile, source: str, fix_command: str
    ) -> None:
        self.dataset = data.dataset
        self._audit, self._file = audit, file
        self._cards, self._queues = Cards(data), Queues(file.given)
        self._constants = {
            "source": source,
            "fix_command": fix_command,
            "obstacle": audit.judgement.obstacle,
            **self._cards.layout,
        }
        self._n_labelled = int((audit.labels >= 0).sum())
        # The sample on show and the next, for each queue. A new ranking leaves them in place.
        self._lineups: dict[str, list[tuple[Verdict, dict[str, Any]]]] = defaultdict(list)
        self._n_skips: Counter[int] = Counter()
        self._lock, self._has_news = threading.RLock(), threading.Event()
        self._learn()
        threading.Thread(target=self._keep_learning, daemon=True).start()

    def state(self, queue: str) -> dict[str, Any]:
        with self._lock:
            self._refresh()
            named = [each.label for each in self._file.verdicts.values() if each.label]
            return {
                **self._constants,
                "queue": queue,
                "card": self._card(queue, 0),
                "classes": list(dict.fromkeys([*map(str, self._audit.classes), *named])),
                "progress": self.progress(),
            }

    def upcoming(self, queue: str) -> dict[str, Any] | None:
        """The card after the one on show, which the page asks for so that it is ready in time."""
        with self._lock:
            return self._card(queue, 1)

    def judge(
        self, queue: str, row: int, picked: str, label: str | None, drop: bool
    ) -> dict[str, Any]:
        """Save a verdict, unless the sample has had one since the page showed it."""
        with self._lock:
            self._refresh()
            label = None if label is None else self._file.class_named(label)
            earlier = self._file.verdicts.get(row)
            if earlier and earlier.settled:
                if (earlier.label, earlier.drop) == (label, drop):
                    return self.state(queue)
                outcome = "dropped" if earlier.drop else f"labelled {earlier.label}"
                conflict = (
                    f"Sample {self.dataset.names[row]} was already {outcome} elsewhere, and that "
                    "stands. Undo opens it again."
                )
                return {**self.state(queue), "conflict": conflict}
            verdict = Verdict(row, self._file.given[row], label, drop, picked)
            self._file.record(verdict)
            self._n_skips[row] += not verdict.settled
            self._move_on({row})
            return self.state(queue)

    def undo(self, queue: str, row: int | None) -> dict[str, Any]:
        """Take back the verdict on `row`, or the last one from any page, and show its sample."""
        with self._lock:
            self._refresh()
            made = {each.row: each for each in self._file.verdicts.values() if each.picked}
            undone = next(reversed(made.values()), None) if row is None else made.get(row)
            if undone is None:
                return {**self.state(queue), "undone": None}
            self._file.erase(undone.row)
            queue = QUEUES[undone.given is None]
            pick = replace(undone, label=None, drop=False)
            card = self._cards.card(pick, self._latest, self._file.verdicts)
            self._lineups[queue].insert(0, (pick, card))
            self._has_news.set()
            return {**self.state(queue), "undone": self.dataset.names[undone.row]}

    def progress(self) -> dict[str, Any]:
        with self._lock:
            verdicts, latest = list(self._file.verdicts.values()), self._latest
        settled = [each for each in verdicts if each.settled]
        of_labelled = (each for each in reversed(settled) if each.given is not None)
        dropped = sum(each.drop for each in settled)
        kept = sum(each.label == each.given and not each.drop for each in settled)
        unseen = np.ones(len(self.dataset), bool)
        unseen[[each.row for each in verdicts]] = False
        remaining = estimate_remaining(verdicts, self._n_labelled)
        return {
            "total": len(self.dataset),
            "reviewed": len(settled),
            "kept": kept,
            "relabelled": len(settled) - kept - dropped,
            "dropped": dropped,
            "latest": [each.corrects for each in islice(of_labelled, _N_LATEST)][::-1],
            "doubtful": int(np.delete(latest.doubtful, [each.row for each in settled]).sum()),
            "remaining": remaining and asdict(remaining),
            "sentence": remaining.sentence() if remaining else "",
            "queues": {
                "labelled": int(unseen[latest.labels >= 0].sum()),
                "unlabelled": int(unseen[latest.labels < 0].sum()),
                "skipped": len(verdicts) - len(settled),
            },
        }

    def _card(self, queue: str, place: int) -> dict[str, Any] | None:
        lineup, verdicts = self._lineups[queue], self._file.verdicts
        while len(lineup) <= place:
            pick = self._pick(queue, {each.row: each for each, _ in lineup})
            if pick is None:
                return None
            lineup.append((pick, self._cards.card(pick, self._latest, verdicts)))
        return lineup[place][1]

    def _pick(self, queue: str, lined_up: dict[int, Verdict]) -> Verdict | None:
        verdicts = self._file.verdicts | lined_up
        if queue == "labelled":
            return self._queues.next_labelled(verdicts)
        if queue == "unlabelled":
            return self._queues.next_unlabelled(verdicts)
        skipped = [x for x in verdicts.values() if not x.settled and x.row not in lined_up]
        if not skipped:
            return None
        pick = min(skipped, key=lambda each: self._n_skips[each.row])
        return replace(pick, picked=UNLABELLED if pick.given is None else SUSPECT)

    def _refresh(self) -> None:
        if self._file.refresh():
            self._move_on({row for row, each in self._file.verdicts.items() if each.settled})

    def _move_on(self, rows: set[int]) -> None:
        for lineup in self._lineups.values():
            lineup[:] = [(pick, card) for pick, card in lineup if pick.row not in rows]
        self._has_news.set()

    def _keep_learning(self) -> None:
        while self._has_news.wait():
            self._has_news.clear()
            self._learn()

    def _learn(self) -> None:
        with self._lock:
            verdicts = list(self._file.verdicts.values())
        latest = with_verdicts(self._audit, verdicts)
        self._queues.rank(latest.labels, latest.judgement.chances)
        self._latest = latest
