"""Writing to a file of verdicts, and keeping it from harm. It is a person's own work."""

import logging
import unicodedata
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from sgr_cli.audit.verdict import RANDOM, Verdict
from sgr_cli.common.errors import InputError
from sgr_cli.common.files import write_atomically
from sgr_cli.correction.verdicts import given_labels, matched_verdicts
from sgr_cli.correction.verdicts.entries import ClassNames, Entry, read_entries, read_verdict_table
from sgr_cli.correction.verdicts.matching import Matcher
from sgr_cli.correction.verdicts.sheet import Sheet
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.fingerprints import counts_cell, identical_labels

log = logging.getLogger(__name__)


class VerdictFile:
    """A file of verdicts, which need not exist yet. Each change is written to it at once."""

    verdicts: dict[int, Verdict]  # by row, in the order they came
    _steps: dict[int, int]  # the `review_step` of each
    _positions: dict[int, list[int]]  # where each sample stands in the sheet
    _gone: dict[tuple[str, str], dict[str, str]]  # the cells of verdicts that have no sample
    _stamp: tuple[int, ...] | None  # of the file, when it last was as the sheet is

    def __init__(self, path: Path, dataset: Dataset) -> None:
        self.path = path
        self.given = given_labels(dataset)
        self._matcher, self._classes = Matcher(dataset), ClassNames(dataset)
        self._identical = identical_labels(dataset, self._matcher.fingerprints)
        self._undone: set[tuple[int, int]] = set()  # rows, each with the step of its verdict
        self._last_step = 0
        self._read()

    def class_named(self, text: str) -> str:
        """The class that `text` would be read as, be it an old one or a new one."""
        text = unicodedata.normalize("NFC", text.strip())
        if text in self._classes.known.names:
            return text
        classes = ClassNames(self._matcher.dataset)
        classes.read([self._classes.cell(verdict.label) for verdict in self.verdicts.values()])
        name = classes.read([text])[text]
        if name is None:
            raise InputError(f"{text!r} would be read as no label. Give the class another name.")
        return name

    def record(self, verdict: Verdict) -> None:
        """Add a verdict, or replace the sample's earlier one."""
        self.refresh()
        earlier = self.verdicts.get(verdict.row)
        # A draw keeps its place in the order, on which the estimate of what is left rests.
        if earlier and earlier.picked == RANDOM:
            verdict, step = replace(verdict, picked=RANDOM), self._steps[verdict.row]
        else:
            step = self._last_step + 1
        self._change(verdict, step)

    def erase(self, row: int) -> None:
        self.refresh()
        if row in self.verdicts:
            step = self._steps[row]
            self._change(Verdict(row, self.given[row]), None)
            self._undone.add((row, step))

    def refresh(self) -> bool:
        """Take in what another program has saved, and tell whether one has.

        Whatever is missing is written again: the file may have been renamed, or replaced by an
        old copy that was open in a spreadsheet.
        """
        stamp = _stamp(self.path)
        if stamp == self._stamp:
            return False
        if not stamp:
            self.save()
            log.warning("%s was moved or deleted, so it has been written again.", self.path)
            return False
        verdicts, steps, gone = self.verdicts, self._steps, self._gone
        self._read()
        lost = [x for x in verdicts.values() if self._lacks(x, steps[x.row])]
        undone = [row for row, step in self._undone if self._steps.get(row) == step]
        lost_rows = [cells for sample, cells in gone.items() if sample not in self._gone]
        for row in undone:
            self._put(Verdict(row, self.given[row]), None)
        for verdict in lost:
            self._put(verdict, steps[verdict.row])
        for cells in lost_rows:
            self._sheet.set(self._sheet.append(), cells)
        self._gone |= gone
        self.verdicts = dict(sorted(self.verdicts.items(), key=lambda x: self._steps[x[0]]))
        if lost or undone or lost_rows:
            self._stamp = None  # until the file is whole again
            self.save()
            log.warning("An older copy replaced %s. The newer verdicts are in it again.", self.path)
        return True

    def save(self) -> None:
        """Write the file as it stands, with the columns and the fingerprints that it lacked."""
        source = next(iter(self._matcher.dataset.files_read), None)
        private_as = None if self.path.exists() else source
        write_atomically({self.path: self._sheet.to_bytes()}, durable=True, private_as=private_as)
        self._stamp = _stamp(self.path)

    def _lacks(self, verdict: Verdict, step: int) -> bool:
        """Whether the file has no verdict on that sample, or only an earlier one."""
        found = self.verdicts.get(verdict.row)
        if found is None:
            return True
        return self._steps[verdict.row] < step or (verdict.settled and not found.settled)

    def _change(self, verdict: Verdict, step: int | None) -> None:
        """A verdict that cannot be written is not remembered."""
        row = verdict.row
        before = self.verdicts.get(row, Verdict(row, self.given[row])), self._steps.get(row)
        self._put(verdict, step)
        try:
            self.save()
        except Exception:
            self._put(*before)
            raise

    def _put(self, verdict: Verdict, step: int | None) -> None:
        """Set a sample's verdict in memory. Without a step, the sample has none any more."""
        row = verdict.row
        # Copies, since another thread may be reading the old ones
        verdicts, steps = dict(self.verdicts), dict(self._steps)
        if steps.get(row) != step:
            verdicts.pop(row, None)
            steps.pop(row, None)
        if step is not None:
            verdicts[row], steps[row] = verdict, step
            self._last_step = max(self._last_step, step)
        self.verdicts, self._steps = verdicts, steps
        cells = self._sample_cells(row, verdict.given) | {
            "label": self._classes.cell(verdict.label),
            "drop": "True" if verdict.drop else "",
            "picked": verdict.picked,
            "review_step": "" if step is None else str(step),
        }
        if not self._positions[row]:
            self._positions[row].append(self._sheet.append())
        for position in self._positions[row]:
            self._sheet.set(position, cells)

    def _sample_cells(self, row: int, given: str | None) -> dict[str, str]:
        """What finds the sample again."""
        return {
            "sample": self._matcher.finder.cell(self._matcher.dataset.names[row]),
            "given": self._classes.cell(given),
            "fingerprint": self._matcher.fingerprints[row],
            "identical": self._identical[row],
        }

    def _read(self) -> None:
        stamp = _stamp(self.path)
        table = read_verdict_table(self.path) if stamp else None
        entries = read_entries(table, self._classes)
        verdicts = matched_verdicts([entries], self._matcher, self._classes)
        self._sheet, self._stamp, self.verdicts = Sheet(table), stamp, verdicts
        self._steps, self._positions, self._gone = {}, defaultdict(list), {}
        self._last_step = max([self._last_step, *(entry.step or 0 for entry in entries)])
        for entry in entries:
            self._adopt(entry)

    def _adopt(self, entry: Entry) -> None:
        """Note where the entry stands, and fill in what it lacks."""
        row, position = entry.row, int(entry.table.rows[entry.position])
        is_complete = entry.fingerprint and entry.table.find("identical") is not None
        if row >= 0:
            self._positions[row].append(position)
        if is_complete and not entry.is_verdict:
            return
        cells = {}
        if row >= 0:
            given = self.verdicts[row].given if entry.is_verdict else self.given[row]
            cells = self._sample_cells(row, given)
            if is_complete:  # The rest must stay as it was when the verdict was given.
                cells = {"sample": cells["sample"]}
        if entry.identical and not is_complete:
            cells["identical"] = counts_cell(entry.identical)
        if entry.is_verdict and row >= 0:
            if row not in self._steps:
                self._steps[row] = self._last_step + 1 if entry.step is None else entry.step
                self._last_step = max(self._last_step, self._steps[row])
            cells["review_step"] = str(self._steps[row])
        self._sheet.set(position, cells)
        if entry.settled and row < 0:
            self._gone[entry.name, entry.fingerprint] = self._sheet.get(position)


def _stamp(path: Path) -> tuple[int, ...]:
    found = path.stat() if path.exists() else None
    return (found.st_ino, found.st_size, found.st_mtime_ns) if found else ()
