"""The state of a running review. Only the file of verdicts outlasts it."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sgr_cli.audit.feedback import RANDOM, Verdict
from sgr_cli.audit.findings import count_votes, rank_outliers
from sgr_cli.audit.result import Audit
from sgr_cli.correction.verdicts.writing import VerdictFile
from sgr_cli.review.cards import CardBuilder
from sgr_cli.review.progress import describe_cautions, summarise_progress
from sgr_cli.review.queues import LABELLED, OUTLIER, SEVERAL, SKIPPED, Queues

Json = dict[str, Any]


class _Offer(NamedTuple):
    """A sample that the page shows, or has fetched to show next."""

    pick: Verdict
    card: Json


class ReviewSession:
    """The handler of the page's requests, which may come from several threads and browser tabs.

    Each change returns the page's whole state and an event. `page/review.js` has a message for
    each kind of event. A background thread updates the audit with the verdicts and ranks the
    samples anew, so that no request waits for that.

    Parameters
    ----------
    audit : Audit
        The audit before any verdict.
    file : VerdictFile
        Where the verdicts are saved.
    source : str
        The data's name, for the page's title.
    fix_command : callable
        Returns the `sgr fix` command for a file of verdicts, whose path may change.
    n_draws : int, optional
        Ask for nothing but this many random draws.
    """

    def __init__(
        self,
        audit: Audit,
        file: VerdictFile,
        source: str,
        fix_command: Callable[[Path], str],
        n_draws: int | None = None,
    ) -> None:
        self.audit = audit
        self._file, self._fix_command = file, fix_command
        self._cards = CardBuilder(audit)
        fixed_orders = {
            OUTLIER: rank_outliers(audit),
            SEVERAL: np.flatnonzero(audit.dataset.multilabel & ~audit.outliers),
        }
        self._queues = Queues(file.given, fixed_orders, n_draws)
        self._constants = {
            "source": source,
            "n_draws": n_draws,
            "layout": self._cards.layout,
            "caution": describe_cautions(audit),
        }
        # For each queue, the sample on show and the next. A new ranking leaves them in place.
        self._offers: dict[str, list[_Offer]] = defaultdict(list)
        self._n_skips: Counter[int] = Counter()  # by row
        self._history_by_tab: dict[str, list[Verdict]] = defaultdict(list)
        self._tab_by_row: dict[int, str] = {}  # the tab that may undo the row's verdict

        self._lock = threading.RLock()
        self._needs_rerank, self._is_closed = threading.Event(), False
        self._rerank()
        threading.Thread(target=self._rerank_until_closed, daemon=True).start()

    def close(self) -> None:
        """Wait for a running save, stop the background thread, and check that all is saved."""
        with self._lock:
            self._is_closed = True
            self._needs_rerank.set()
            self._file.ensure_saved()

    def state(self, queue: str) -> Json:
        """Return everything that the page shows for this queue."""
        with self._lock:
            new_classes = [
                verdict.label for verdict in self._file.verdicts.values() if verdict.label
            ]
            return {
                **self._constants,
                "fix_command": self._fix_command(self._file.path),
                "queue": queue,
                "card": self._get_card(queue, 0),
                "classes": list(dict.fromkeys([*map(str, self.audit.classes), *new_classes])),
                "progress": self.progress(),
            }

    def progress(self) -> Json:
        """Return the part of the state that the page polls for."""
        verdicts = self._file.verdicts
        return {
            **summarise_progress(verdicts, self._latest_audit),
            "queues": self._queues.count_waiting(verdicts),
            "notices": self._file.notices,
        }

    def upcoming(self, queue: str) -> Json | None:
        """Return the card after the one on show, so that the page can preload its pictures."""
        with self._lock:
            return self._get_card(queue, 1)

    def record(
        self, queue: str, tab: str, row: int, picked: str, label: str | None, drop: bool
    ) -> Json:
        """Save a verdict, unless another tab has decided on the sample first."""
        with self._lock:
            label = None if label is None else self._file.parse_label(label)
            verdict = Verdict(row, self._file.given[row], label, drop, picked)
            earlier = self._file.verdicts.get(row)
            if earlier is None or not earlier.is_decided:
                self._file.record(verdict)
                self._tab_by_row[row] = tab
                self._n_skips[row] += not verdict.is_decided
                self._on_verdict_changed(row)
            elif _same_decision(earlier, verdict) and self._tab_by_row.get(row) != tab:
                self._tab_by_row.pop(row, None)  # Two tabs gave it, so neither may undo it alone.
            self._history_by_tab[tab].append(verdict)
            saved = self._file.verdicts[row]
            kind = "saved" if _same_decision(saved, verdict) else "conflict"
            return self._respond(queue, kind, saved)

    def undo(self, queue: str, tab: str) -> Json:
        """Undo the tab's last verdict. One from another tab or review is only reported."""
        with self._lock:
            history, verdicts = self._history_by_tab[tab], self._file.verdicts
            if not history:
                from_page = [verdict for verdict in verdicts.values() if verdict.picked]
                if not from_page:
                    return self._respond(queue, "none")
                return self._respond(queue, "earlier", from_page[-1])
            own = history[-1]
            saved = verdicts.get(own.row)
            if saved is None:
                response = self._respond(queue, "withdrawn", own)
            elif self._tab_by_row.get(own.row) == tab and _same_decision(own, saved):
                response = self._revert(saved)
            else:
                response = self._respond(queue, "overtaken", saved)
            history.pop()
            return response

    def reopen(self, queue: str, row: int, label: str | None, drop: bool) -> Json:
        """Undo a verdict from any tab or review, if it is still the one that the page reported."""
        with self._lock:
            saved = self._file.verdicts.get(row)
            if saved is None:
                return self._respond(queue, "none")
            if (saved.label, saved.drop) != (label, drop):
                return self._respond(queue, "overtaken", saved)
            return self._revert(saved)

    def _respond(self, queue: str, kind: str, verdict: Verdict | None = None) -> Json:
        event: Json = {"kind": kind}
        if verdict:
            event |= {"name": self.audit.dataset.names[verdict.row], "verdict": asdict(verdict)}
        return {**self.state(queue), "event": event}

    def _revert(self, verdict: Verdict) -> Json:
        """Undo a verdict, and show its sample again in the queue that it came from."""
        row = verdict.row
        self._file.undo(row)
        self._on_verdict_changed(row)
        queue, pick = self._queues.get_queue(row), self._queues.pick(row)
        restored_skip = self._file.verdicts.get(row)
        if restored_skip and restored_skip.picked == verdict.picked:
            queue = SKIPPED
        elif verdict.picked == RANDOM:
            queue, pick = LABELLED, replace(pick, picked=RANDOM)
        if not restored_skip:
            self._tab_by_row.pop(row, None)
        self._offers[queue].insert(0, _Offer(pick, self._cards.build(pick, self._latest_audit)))
        return self._respond(queue, "undone", verdict)

    def _get_card(self, queue: str, index: int) -> Json | None:
        """Return the card at this index of a queue's offers, picking more samples as needed."""
        offers = self._offers[queue]
        while len(offers) <= index:
            pick = self._pick_next(queue)
            if pick is None:
                return None
            offers.append(_Offer(pick, self._cards.build(pick, self._latest_audit)))
        return offers[index].card

    def _pick_next(self, queue: str) -> Verdict | None:
        """Pick the queue's first sample that is not on offer already."""
        offered = {offer.pick.row: offer.pick for offer in self._offers[queue]}
        verdicts = self._file.verdicts
        if queue == SKIPPED:
            rows = [row for row in self._queues.list_skipped(verdicts) if row not in offered]
            # The least skipped comes first, so that skipping again moves on to another sample.
            return self._queues.pick(min(rows, key=self._n_skips.__getitem__)) if rows else None
        if queue == LABELLED:
            return self._queues.next_labelled(verdicts | offered)
        return self._queues.next_in(queue, verdicts | offered)

    def _on_verdict_changed(self, row: int) -> None:
        for offers in self._offers.values():
            offers[:] = [offer for offer in offers if offer.pick.row != row]
        self._needs_rerank.set()

    def _rerank_until_closed(self) -> None:
        while self._needs_rerank.wait() and not self._is_closed:
            self._needs_rerank.clear()
            self._rerank()

    def _rerank(self) -> None:
        """Update the audit with the verdicts so far, and sort the queues by it."""
        with self._lock:
            verdicts = list(self._file.verdicts.values())
        latest = self.audit.with_verdicts(verdicts)
        proba = latest.detection.posterior[: len(latest)]
        # With several votes, the label to check is their consensus.
        labels = np.where(count_votes(latest) > 1, proba.argmax(axis=1), latest.labels)
        self._queues.rank(labels, proba)
        self._latest_audit = latest


def _same_decision(one: Verdict, other: Verdict) -> bool:
    return (one.label, one.drop) == (other.label, other.drop)
