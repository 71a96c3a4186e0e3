"""Add verdicts to a file during a review, and keep everything else that the user has put in it."""

import csv
import io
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
from sgr_cli.correction.verdicts.entries import (
    COLUMNS,
    REQUIRED_COLUMNS,
    ClassNameParser,
    Entry,
    SkipReason,
    declared_classes,
    parse_entries,
    read_verdict_table,
)
from sgr_cli.correction.verdicts.matching import (
    describe_skipped,
    labels_as_text,
    match_entries,
    no_match_error,
)
from sgr_cli.correction.verdicts.protection import unused_name
from sgr_cli.datasets.conventions import column_key
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.fingerprints import fingerprints, identical_labels
from sgr_cli.datasets.formats import Table, iter_lines, read_text
from sgr_cli.datasets.formats.delimited import DelimitedTable
from sgr_cli.datasets.labels import is_multilabel, is_unlabelled
from sgr_cli.datasets.names import sample_finder

# If every verdict is skipped for one of these reasons, the file belongs to other data.
_NOT_IN_DATA = (SkipReason.SAMPLE_GONE, SkipReason.DATA_CHANGED, SkipReason.UNKNOWN_NAME)
_VERDICT_COLUMNS = ["label", "drop", "picked", "review_step"]  # The others describe the sample.
log = logging.getLogger(__name__)


class _SampleState(NamedTuple):
    """Everything that the file holds on one sample, which is what undo restores."""

    verdict: Verdict | None
    step: int
    cells: list[dict[str, str]]  # for each of the file's lines on this sample


class VerdictFile:
    """A file of verdicts to which each change is saved at once. It need not exist yet.

    The file is parsed only once. If another program changes it, it is left alone, and `path`
    moves to a new file beside it.

    Attributes
    ----------
    verdicts : dict
        The verdicts by row of the data set, in the order in which they were given.
    given : list
        Each sample's label in the data set, or None.
    notices : list of str
        The warnings so far, for the review page.
    """

    def __init__(self, path: Path, dataset: Dataset, unlabelled: list[str] | None = None) -> None:
        """Open the file. `unlabelled` holds the user's markers for a missing label, if any."""
        self.path = path
        self.given = [label or None for label in labels_as_text(dataset)]
        self._dataset, self._unlabelled = dataset, unlabelled
        self._classes, self._sample_names = ClassNameParser(dataset), sample_finder(dataset)
        self._fingerprints = fingerprints(dataset)
        self._identical = identical_labels(dataset, self._fingerprints)

        self._saved_bytes = _read_if_exists(path)
        table = read_verdict_table(path) if self._saved_bytes else None
        entries = parse_entries(table, self._classes)
        self.verdicts = match_entries([entries], dataset, self._classes)
        decided = [entry for entry in entries if entry.is_decided]
        if decided and all(e.skip_reason in _NOT_IN_DATA for e in entries if e.is_verdict):
            raise no_match_error(decided)
        self.notices: list[str] = []
        for message in describe_skipped(decided):
            self._warn(message)

        self._csv = _CsvEditor(table)
        self._last_step = max((entry.step or 0 for entry in entries), default=0)
        # These three are keyed by the sample's row in the data set.
        self._steps: dict[int, int] = {}
        self._lines: dict[int, list[int]] = defaultdict(list)
        self._undo_stacks: dict[int, list[_SampleState]] = defaultdict(list)
        for entry in entries:
            self._register(entry)

    def parse_label(self, text: str) -> str:
        """Return the existing or new class that a typed label names, or refuse it."""
        text, known = unicodedata.normalize("NFC", text.strip()), self._classes.known.names
        if text in known:
            return text
        # Parse it as the saved file will be, where earlier verdicts fix a new class's spelling.
        parser = ClassNameParser(self._dataset)
        parser.parse([self._classes.to_cell(verdict.label) for verdict in self.verdicts.values()])
        name = parser.parse([text])[text]
        if name not in known and declared_classes(self._dataset):
            raise InputError(f"The data's schema lists its classes, and {text!r} is none of them.")
        labels = np.array([*known, name or ""])
        if name is None or is_unlabelled(labels, self._unlabelled)[-1] or is_multilabel(labels)[-1]:
            raise InputError(
                f"{text!r} would be read as no label, or as several. Give the class another name."
            )
        return name

    def record(self, verdict: Verdict) -> None:
        """Add a verdict, or replace the sample's earlier one."""
        row, step = verdict.row, self._last_step + 1
        if not self._lines[row]:
            self._lines[row].append(self._csv.append_line())
        previous = self._get_state(row)
        # A skipped random draw keeps its place in the order, which the noise estimate relies on.
        if previous.verdict and previous.verdict.picked == RANDOM:
            verdict, step = replace(verdict, picked=RANDOM), previous.step
        cells = {
            "sample": self._sample_names.cell(self._dataset.names[row]),
            "label": self._classes.to_cell(verdict.label),
            "drop": "True" if verdict.drop else "",
            "picked": verdict.picked,
            "given": self._classes.to_cell(verdict.given),
            "review_step": str(step),
            "fingerprint": str(self._fingerprints[row]),
            "identical": self._identical[row],
        }
        self._commit(row, _SampleState(verdict, step, [cells] * len(previous.cells)))
        self._undo_stacks[row].append(previous)

    def undo(self, row: int) -> None:
        """Restore what the sample had before its verdict, which may be a skip."""
        if stack := self._undo_stacks[row]:
            self._commit(row, stack[-1])
            stack.pop()
            return
        # The verdict is from an earlier review. Its line goes, unless it holds a note or the like.
        blanks = [
            dict.fromkeys(_VERDICT_COLUMNS if self._csv.has_other_cells(line) else COLUMNS, "")
            for line in self._lines[row]
        ]
        self._commit(row, _SampleState(None, 0, blanks))

    def save(self) -> None:
        """Write the file, or a new one beside it if another program has changed it."""
        path, private_as = self.path, next(iter(self._dataset.origin.files), None)
        if _read_if_exists(path) not in (None, self._saved_bytes):
            path, private_as = unused_name(self.path), self.path
        elif path.exists():
            private_as = None  # It keeps its permissions.
        content = self._csv.to_bytes()
        write_atomically({path: content}, durable=True, private_as=private_as)
        if path != self.path:
            self._warn(
                f"Another program has changed {self.path}, and it is left as it is. All verdicts "
                f"of this review are now in {path}, without those changes."
            )
        self.path, self._saved_bytes = path, content

    def ensure_saved(self) -> None:
        """Save only if the file is missing, empty or not as the review last saw it."""
        if not self._saved_bytes or _read_if_exists(self.path) != self._saved_bytes:
            self.save()

    def _register(self, entry: Entry) -> None:
        """Note which line an entry is on, and fill in blanks that would be misread later."""
        row, line = entry.row, int(entry.table.rows[entry.index])
        if row < 0:
            return
        if not entry.is_verdict and entry.fingerprint not in ("", self._fingerprints[row]):
            return  # The line lists another sample, which once had this name.
        self._lines[row].append(line)
        if entry.table.find("given") is None:  # A blank in the new column would mean "unlabelled".
            self._csv.set_cells(line, {"given": self._classes.to_cell(self.given[row])})
        if entry.is_verdict:
            if entry.step is None:  # Without a step it would sort after all later verdicts.
                self._last_step += 1
                entry.step = self._last_step
                self._csv.set_cells(line, {"review_step": str(entry.step)})
            self._steps.setdefault(row, entry.step)

    def _commit(self, row: int, state: _SampleState) -> None:
        """Set a sample's state and save it, or roll it back if saving fails."""
        previous = self._get_state(row)
        self._set_state(row, state)
        try:
            self.save()
        except Exception:
            self._set_state(row, previous)
            raise

    def _get_state(self, row: int) -> _SampleState:
        cells = [self._csv.get_cells(line) for line in self._lines[row]]
        return _SampleState(self.verdicts.get(row), self._steps.get(row, 0), cells)

    def _set_state(self, row: int, state: _SampleState) -> None:
        self._steps[row] = state.step
        self._last_step = max(self._last_step, state.step)
        for line, cells in zip(self._lines[row], state.cells, strict=True):
            self._csv.set_cells(line, cells)
        # A new dict, since another thread may be iterating over the old one.
        verdicts = {**self.verdicts, row: state.verdict}
        order = sorted(verdicts, key=self._steps.__getitem__)
        self.verdicts = {key: verdict for key in order if (verdict := verdicts[key])}

    def _warn(self, message: str) -> None:
        self.notices.append(message)
        log.warning("%s", message)


class _CsvEditor:
    """The cells of a CSV file, written back with its title lines, delimiter and encoding.

    Any of `COLUMNS` that the header lacks is added. Without a table, it is only that header.
    """

    def __init__(self, table: Table | None) -> None:
        self._cells = [list(COLUMNS)]
        self._delimiter, self._line_end, self._encoding = ",", "\n", "utf-8"
        if isinstance(table, DelimitedTable):
            text, self._encoding = read_text(table.path, table.encoding)
            self._cells = list(table.dialect.reader(iter_lines(text)))
            self._delimiter = table.dialect.delimiter
            self._line_end = "\r\n" if "\r\n" in text else "\n"
        elif table is not None:
            raise InputError(f"A review writes verdicts as CSV. Save {table.path} in that format.")

        header_line = next(
            line
            for line, cells in enumerate(self._cells)
            if set(map(column_key, cells)).issuperset(REQUIRED_COLUMNS)
        )
        header, *body = self._cells[header_line:]
        header += [""] * (max(map(len, [header, *body])) - len(header))
        header += [name for name in COLUMNS if name not in map(column_key, header)]
        self._width = len(header)
        self._positions = {column_key(name): position for position, name in enumerate(header)}
        for cells in filter(None, body):
            cells += [""] * (self._width - len(cells))
        # Cached, since formatting all lines of an audit's CSV after each verdict would be slow.
        self._texts = [self._format_line(cells) for cells in self._cells]

    def append_line(self) -> int:
        """Add an empty line, and return its index."""
        self._cells.append([""] * self._width)
        self._texts.append("")
        return len(self._cells) - 1

    def get_cells(self, line: int) -> dict[str, str]:
        return {name: self._cells[line][self._positions[name]] for name in COLUMNS}

    def set_cells(self, line: int, values: dict[str, str]) -> None:
        """Set cells by column name. A line that is left blank is not written."""
        cells = self._cells[line]
        for name, value in values.items():
            cells[self._positions[name]] = value
        self._texts[line] = self._format_line(cells) if any(cells) else ""

    def has_other_cells(self, line: int) -> bool:
        """Return whether the line holds anything outside `COLUMNS`."""
        own = {self._positions[name] for name in COLUMNS}
        return any(cell for position, cell in enumerate(self._cells[line]) if position not in own)

    def to_bytes(self) -> bytes:
        text = "".join(self._texts)
        try:
            return text.encode(self._encoding)
        except UnicodeEncodeError:  # a name that the file's Windows encoding cannot hold
            return text.encode("utf-8-sig", errors="replace")

    def _format_line(self, cells: list[str]) -> str:
        text = io.StringIO()
        # Only with its default line end does the writer quote both \r and \n within a cell.
        csv.writer(text, delimiter=self._delimiter).writerow(cells)
        return text.getvalue().removesuffix("\r\n") + self._line_end


def _read_if_exists(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None
