"""Writing to a file of verdicts, which is a person's own work."""

import logging
import unicodedata
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sgr_cli.audit.feedback import RANDOM, Verdict
from sgr_cli.common.errors import InputError
from sgr_cli.common.files import write_atomically
from sgr_cli.correction.verdicts import (
    given_labels,
    is_foreign,
    notices_of_skipped,
    placed_verdicts,
    refuse_skipped,
)
from sgr_cli.correction.verdicts.entries import (
    ClassNames,
    Entry,
    declared_classes,
    read_entries,
    read_verdict_table,
)
from sgr_cli.correction.verdicts.protection import unused_name
from sgr_cli.correction.verdicts.sheet import Sheet
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.fingerprints import fingerprints, identical_labels
from sgr_cli.datasets.labels import is_multilabel, is_unlabelled
from sgr_cli.datasets.names import sample_finder

log = logging.getLogger(__name__)


class _State(NamedTuple):
    """All that the file holds on one sample."""

    verdict: Verdict | None
    step: int
    cells: list[dict[str, str]]  # of each of its rows in the sheet


class VerdictFile:
    """A file of verdicts, which need not exist yet. Each change is written to it at once.

    It is read only once. If another program changes it, the review goes on in a file beside it.
    """

    def __init__(self, path: Path, dataset: Dataset, marks: list[str] | None = None) -> None:
        """`marks` are the labels that mean none, in place of the usual ones."""
        self.path, self._dataset, self._marks = path, dataset, marks
        self.given = [label or None for label in given_labels(dataset)]
        self._classes, self._finder = ClassNames(dataset), sample_finder(dataset)
        self._prints = fingerprints(dataset)
        self._identical = identical_labels(dataset, self._prints)

        self._saved = _content(path)
        table = read_verdict_table(path) if self._saved else None
        entries = read_entries(table, self._classes)
        self.verdicts = placed_verdicts([entries], dataset, self._classes)  # by row, in order
        if is_foreign(entries):
            refuse_skipped(entries)
        self.notices = notices_of_skipped(entries)
        for notice in self.notices:
            log.warning("%s", notice)

        self._sheet = Sheet(table)
        self._steps: dict[int, int] = {}  # the `review_step` of each verdict
        self._last_step = max((entry.step or 0 for entry in entries), default=0)
        self._positions: dict[int, list[int]] = defaultdict(list)  # of each sample in the sheet
        self._earlier: dict[int, list[_State]] = defaultdict(list)  # for undo
        for entry in entries:
            self._adopt(entry)

    def class_named(self, text: str) -> str:
        """The class that `text` would be read as, be it an old one or a new one."""
        text, known = unicodedata.normalize("NFC", text.strip()), self._classes.known.names
        if text in known:
            return text
        classes = ClassNames(self._dataset)
        classes.read([self._classes.cell(verdict.label) for verdict in self.verdicts.values()])
        name = classes.read([text])[text]
        if name not in known and declared_classes(self._dataset):
            raise InputError(f"The data's schema lists its classes, and {text!r} is none of them.")
        labels = np.array([*known, name or ""])
        if name is None or is_unlabelled(labels, self._marks)[-1] or is_multilabel(labels)[-1]:
            raise InputError(
                f"{text!r} would be read as no label, or as several. Give the class another name."
            )
        return name

    def record(self, verdict: Verdict) -> None:
        """Add a verdict, or replace the sample's earlier one."""
        row, step = verdict.row, self._last_step + 1
        if not self._positions[row]:
            self._positions[row].append(self._sheet.append())
        before = self._state(row)
        # A draw keeps its place in the order, on which the measured shares rest.
        if before.verdict and before.verdict.picked == RANDOM:
            verdict, step = replace(verdict, picked=RANDOM), before.step
        cells = {
            "sample": self._finder.cell(self._dataset.names[row]),
            "label": self._classes.cell(verdict.label),
            "drop": "True" if verdict.drop else "",
            "picked": verdict.picked,
            "given": self._classes.cell(verdict.given),
            "review_step": str(step),
            "fingerprint": str(self._prints[row]),
            "identical": self._identical[row],
        }
        self._change(row, _State(verdict, step, [cells] * len(before.cells)))
        self._earlier[row].append(before)

    def undo(self, row: int) -> None:
        """Give the sample back what it had before its verdict, which may be a skip."""
        blank = _State(None, 0, list(map(self._sheet.without_verdict, self._positions[row])))
        self._change(row, (self._earlier[row] or [blank])[-1])
        del self._earlier[row][-1:]

    def save(self) -> None:
        """Write the file, or one beside it if another program has changed it."""
        has_changed = _content(self.path) not in (None, self._saved)
        path = unused_name(self.path) if has_changed else self.path
        content = self._sheet.to_bytes()
        model = self.path if has_changed else next(iter(self._dataset.origin.files), None)
        write_atomically({path: content}, durable=True, private_as=None if path.exists() else model)
        if has_changed:
            self.notices.append(
                f"Another program has changed {self.path}, and it is left as it is. All verdicts "
                f"of this review are now in {path}, without those changes."
            )
            log.warning("%s", self.notices[-1])
        self.path, self._saved = path, content

    def ensure_saved(self) -> None:
        """Save only if the file is missing, or is not as the review last saw it."""
        if not self._saved or _content(self.path) != self._saved:
            self.save()

    def _state(self, row: int) -> _State:
        cells = list(map(self._sheet.get, self._positions[row]))
        return _State(self.verdicts.get(row), self._steps.get(row, 0), cells)

    def _change(self, row: int, state: _State) -> None:
        """What cannot be written is not remembered."""
        before = self._state(row)
        self._put(row, state)
        try:
            self.save()
        except Exception:
            self._put(row, before)
            raise

    def _put(self, row: int, state: _State) -> None:
        self._steps[row], self._last_step = state.step, max(self._last_step, state.step)
        verdicts = {**self.verdicts, row: state.verdict}  # Another thread may read the old ones.
        rows = sorted(verdicts, key=self._steps.__getitem__)
        self.verdicts = {each: verdict for each in rows if (verdict := verdicts[each])}
        for position, cells in zip(self._positions[row], state.cells, strict=True):
            self._sheet.set(position, cells)

    def _adopt(self, entry: Entry) -> None:
        """Note where the entry stands. Its cells stay, but for blanks that would mislead."""
        row, position = entry.row, int(entry.table.rows[entry.position])
        if row < 0 or not (entry.is_verdict or entry.fingerprint in ("", self._prints[row])):
            return
        self._positions[row].append(position)
        if entry.table.find("given") is None:  # A blank in the new column says "unlabelled".
            self._sheet.set(position, {"given": self._classes.cell(self.given[row])})
        if entry.is_verdict and entry.step is None:  # or it would come after the later verdicts
            entry.step = self._last_step = self._last_step + 1
            self._sheet.set(position, {"review_step": str(entry.step)})
        if entry.is_verdict:
            self._steps.setdefault(row, entry.step or 0)


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None
