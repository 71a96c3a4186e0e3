"""A review in progress. The file of verdicts is its only lasting state."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from sgr_cli.audit.feedback import RANDOM, Verdict
from sgr_cli.audit.findings import count_votes, rank_outliers
from sgr_cli.audit.result import Audit
from sgr_cli.correction.verdicts.writing import VerdictFile
from sgr_cli.review.cards import Cards
from sgr_cli.review.progress import caution_of, progress_of
from sgr_cli.review.queues import LABELLED, OUTLIER, SEVERAL, SKIPPED, Queues


class Session:
    """Answers the page's requests, from any thread. It learns from verdicts on one of its own."""

    def __init__(
        self,
        audit: Audit,
        file: VerdictFile,
        source: str,
        fix_command: Callable[[Path], str],
        n_draws: int | None = None,
    ) -> None:
        """`fix_command` takes the file of verdicts. `n_draws` asks for random draws alone."""
        self.audit = audit  # without any verdict
        self._fix_command = fix_command
        self._file, self._cards = file, Cards(audit)
        several = np.flatnonzero(audit.dataset.multilabel & ~audit.outliers)
        apart = {OUTLIER: rank_outliers(audit), SEVERAL: several}
        self._queues = Queues(file.given, apart=apart, n_draws=n_draws)
        self._constants = {
            "source": source,
            "n_draws": n_draws,
            "layout": self._cards.layout,
            "caution": caution_of(audit),
        }
        # The sample on show and the next, for each queue. A new ranking leaves them in place.
        self._lineups: dict[str, list[tuple[Verdict, dict[str, Any]]]] = defaultdict(list)
        self._n_skips: Counter[int] = Counter()
        self._histories: dict[str, list[Verdict]] = defaultdict(list)  # by tab
        self._authors: dict[int, str] = {}  # the tab that alone gave a row its verdict
        self._lock, self._has_news = threading.RLock(), threading.Event()
        self._learn()
        self._is_closed = threading.Event()
        threading.Thread(target=self._keep_learning, daemon=True).start()

    def close(self) -> None:
        """Let a save finish, and see that the file holds every verdict."""
        with self._lock:
            self._is_closed.set()
            self._has_news.set()
            self._file.ensure_saved()

    def state(self, queue: str) -> dict[str, Any]:
        with self._lock:
            named = [each.label for each in self._file.verdicts.values() if each.label]
            return {
                **self._constants,
                "fix_command": self._fix_command(self._file.path),
                "queue": queue,
                "card": self._card(queue, 0),
                "classes": list(dict.fromkeys([*map(str, self.audit.classes), *named])),
                "progress": self.progress(),
            }

    def upcoming(self, queue: str) -> dict[str, Any] | None:
        """The card after the one on show, which the page asks for so that it is ready in time."""
        with self._lock:
            return self._card(queue, 1)

    def judge(
        self, queue: str, tab: str, row: int, picked: str, label: str | None, drop: bool
    ) -> dict[str, Any]:
        """Save a verdict, unless the sample has had one since the page showed it."""
        with self._lock:
            label = None if label is None else self._file.class_named(label)
            verdict = Verdict(row, self._file.given[row], label, drop, picked)
            earlier = self._file.verdicts.get(row)
            if earlier is None or not earlier.is_decided:
                self._file.record(verdict)
                self._authors[row] = tab
                self._n_skips[row] += not verdict.is_decided
                self._move_on(row)
            elif _agree(earlier, verdict) and self._authors.get(row) != tab:
                self._authors.pop(row, None)  # two tabs gave it, so neither takes it back unasked
            self._histories[tab].append(verdict)
            standing = self._file.verdicts[row]
            return self._answer(
                queue, "saved" if _agree(standing, verdict) else "conflict", standing
            )

    def undo(self, queue: str, tab: str) -> dict[str, Any]:
        """Take back the tab's last verdict, if it still stands. Any other is only named."""
        with self._lock:
            history, verdicts = self._histories[tab], self._file.verdicts
            if not history:
                last = next((each for each in reversed(verdicts.values()) if each.picked), None)
                return self._answer(queue, "earlier", last) if last else self._answer(queue, "none")
            own = history[-1]
            standing = verdicts.get(own.row)
            if standing is None:
                answer = self._answer(queue, "withdrawn", own)
            elif self._authors.get(own.row) == tab and _agree(own, standing):
                answer = self._take_back(standing)
            else:
                answer = self._answer(queue, "overtaken", standing)
            history.pop()
            return answer

    def reopen(self, queue: str, row: int, label: str | None, drop: bool) -> dict[str, Any]:
        """Take back a verdict from anywhere, provided that it is the one that the page named."""
        with self._lock:
            standing = self._file.verdicts.get(row)
            if standing is None:
                return self._answer(queue, "none")
            if (standing.label, standing.drop) != (label, drop):
                return self._answer(queue, "overtaken", standing)
            return self._take_back(standing)

    def progress(self) -> dict[str, Any]:
        verdicts = self._file.verdicts
        return {
            **progress_of(verdicts, self._latest),
            "queues": self._queues.counts(verdicts),
            "notices": self._file.notices,
        }

    def _answer(self, queue: str, kind: str, verdict: Verdict | None = None) -> dict[str, Any]:
        """The state, and what has just happened. The page has a sentence for each kind."""
        event: dict[str, Any] = {"kind": kind}
        if verdict:
            event |= {"name": self.audit.dataset.names[verdict.row], "verdict": asdict(verdict)}
        return {**self.state(queue), "event": event}

    def _take_back(self, verdict: Verdict) -> dict[str, Any]:
        """Undo a verdict, and show its sample again."""
        self._file.undo(verdict.row)
        self._move_on(verdict.row)
        queue, pick = self._queues.home(verdict.row), self._queues.pick(verdict.row)
        skip = self._file.verdicts.get(verdict.row)
        if skip and skip.picked == verdict.picked:
            queue = SKIPPED
        elif verdict.picked == RANDOM:
            queue, pick = LABELLED, replace(pick, picked=RANDOM)
        if not skip:
            self._authors.pop(verdict.row, None)
        self._lineups[queue].insert(0, (pick, self._cards.card(pick, self._latest)))
        return self._answer(queue, "undone", verdict)

    def _card(self, queue: str, place: int) -> dict[str, Any] | None:
        lineup = self._lineups[queue]
        while len(lineup) <= place:
            pick = self._pick(queue, {each.row: each for each, _ in lineup})
            if pick is None:
                return None
            lineup.append((pick, self._cards.card(pick, self._latest)))
        return lineup[place][1]

    def _pick(self, queue: str, lined_up: dict[int, Verdict]) -> Verdict | None:
        verdicts = self._file.verdicts | lined_up
        if queue == LABELLED:
            return self._queues.next_labelled(verdicts)
        if queue != SKIPPED:
            return self._queues.next_in(queue, verdicts)
        skipped = [row for row in self._queues.skipped(self._file.verdicts) if row not in lined_up]
        if not skipped:
            return None
        return self._queues.pick(min(skipped, key=lambda row: self._n_skips[row]))

    def _move_on(self, row: int) -> None:
        for lineup in self._lineups.values():
            lineup[:] = [(pick, card) for pick, card in lineup if pick.row != row]
        self._has_news.set()

    def _keep_learning(self) -> None:
        while self._has_news.wait() and not self._is_closed.is_set():
            self._has_news.clear()
            self._learn()

    def _learn(self) -> None:
        with self._lock:
            verdicts = list(self._file.verdicts.values())
        latest = self.audit.with_verdicts(verdicts)
        posterior = latest.detection.posterior[: len(latest)]
        # With votes, the label in question is the consensus.
        labels = np.where(count_votes(latest) > 1, posterior.argmax(axis=1), latest.labels)
        self._queues.rank(labels, posterior)
        self._latest = latest


def _agree(one: Verdict, other: Verdict) -> bool:
    return (one.label, one.drop) == (other.label, other.drop)
