"""The file of verdicts, in which a person settles labels. docs/review.md describes its columns.

It may have been typed or saved in a spreadsheet, so it is read leniently. It is the person's own
work, so writing to it keeps every row and column that it had.
"""

import csv
import io
import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from pathlib import Path

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError, listing
from sgr_cli.common.files import escape_cell, unescape_cell, write_atomically
from sgr_cli.datasets.cells import encoded_like, read_text
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.labels import BLANKS, NO, YES

log = logging.getLogger(__name__)
RANDOM = "random"
_COLUMNS = ["sample", "label", "drop", "picked", "given", "review_step"]
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d{1,3})?")


@dataclass(frozen=True)
class Verdict:
    """What a person said of one sample. With neither a label nor `drop`, they skipped it."""

    row: int
    given: str | None  # the label that was judged, or None for an unlabelled sample
    label: str | None = None
    drop: bool = False
    picked: str = ""  # RANDOM for a random draw

    @property
    def settled(self) -> bool:
        return self.drop or self.label is not None

    @property
    def corrects(self) -> bool:
        """Whether the given label was found wrong. So is one dropped without being confirmed."""
        return self.settled and self.given is not None and self.label != self.given


def read_verdicts(path: Path, dataset: Dataset) -> list[Verdict]:
    """The verdicts on the samples of `dataset`, one for each at most, in the order they came."""
    if not path.exists():
        raise InputError(f"There is no file {path}. `sgr review` makes a file of verdicts.")
    return list(VerdictFile(path, dataset).verdicts.values())


def given_labels(dataset: Dataset) -> list[str | None]:
    pairs = zip(dataset.target, dataset.labelled, strict=True)
    return [str(label) if is_labelled else None for label, is_labelled in pairs]


class VerdictFile:
    """A file of verdicts, which need not exist yet. Each change is written to it at once."""

    _sheet: "_Sheet"
    _positions: dict[int, list[int]]
    _steps: dict[int, int]
    _unnumbered: list[int]

    def __init__(self, path: Path, dataset: Dataset) -> None:
        self.path = path
        self.given = given_labels(dataset)
        self._sample_names = dataset.names
        self._samples = _Names(dataset.names)
        self._removed = set(map(_loose, dataset.dropped.values()))  # by an earlier `sgr fix`
        self._classes = _Names(dict.fromkeys(x for x in self.given if x is not None))
        self._read()

    def refresh(self) -> bool:
        """Read the file again if another program has changed it, and tell whether one has."""
        changed = _stamp(self.path) != self._stamp
        if changed:
            self._read()
        return changed

    def class_named(self, text: str) -> str:
        """The class that `text` would be read as, be it an old one or a new one."""
        classes = _NameReader(self._classes, intact=True)
        for label in dict.fromkeys(each.label or "" for each in self.verdicts.values()):
            classes.label(label)
        try:
            name = classes.label(text)
        except InputError as error:
            raise InputError(f"The verdict {error}") from None
        if name is None:
            raise InputError(f"{text!r} would be read as no label. Give the class another name.")
        return name

    def record(self, verdict: Verdict) -> None:
        """Add a verdict, or replace the sample's earlier one."""
        self.refresh()
        verdicts, steps = dict(self.verdicts), dict(self._steps)
        # A draw keeps its place in the order, on which the estimate of what is left rests.
        if verdict.row in verdicts and verdicts[verdict.row].picked == RANDOM:
            verdict = replace(verdict, picked=RANDOM)
        else:
            verdicts.pop(verdict.row, None)
            steps[verdict.row] = max(steps.values(), default=0) + 1
        verdicts[verdict.row] = verdict
        self._write(verdict, verdicts, steps)

    def erase(self, row: int) -> None:
        self.refresh()
        verdicts, steps = dict(self.verdicts), dict(self._steps)
        if verdicts.pop(row, None):
            del steps[row]
            self._write(Verdict(row, self.given[row]), verdicts, steps)

    def save(self) -> None:
        """Write the file as it stands, with any of its columns that it lacked."""
        self._sheet.add_columns(_COLUMNS)
        for row in self._unnumbered:
            for position in self._positions[row]:
                self._sheet.set(position, {"review_step": str(self._steps[row])})
        self._unnumbered = []
        write_atomically({self.path: self._sheet.to_bytes()}, durable=True)
        self._stamp = _stamp(self.path)

    def _write(self, verdict: Verdict, verdicts: dict[int, Verdict], steps: dict[int, int]) -> None:
        row = verdict.row
        self._stamp = (-1,)  # should writing fail, `refresh` goes back to what is on disk
        self._sheet.add_columns(_COLUMNS)
        self._unnumbered = [each for each in self._unnumbered if each != row]
        if row not in self._positions:
            self._positions[row] = [self._sheet.append()]
        cells = {
            "sample": self._samples.cell(self._sample_names[row]),
            "label": self._classes.cell(verdict.label or ""),
            "drop": "True" if verdict.drop else "",
            "picked": verdict.picked,
            "given": self._classes.cell(verdict.given or ""),
            "review_step": str(steps.get(row, "")),
        }
        for position in self._positions[row]:
            self._sheet.set(position, cells)
        self.save()
        self.verdicts, self._steps = verdicts, steps

    def _read(self) -> None:
        stamp, sheet = _stamp(self.path), _Sheet(self.path)
        records = sheet.records()
        samples = self._samples.reader(cells["sample"] for cells in records.values())
        classes = self._classes.reader(
            cells.get(name, "") for cells in records.values() for name in ("label", "given")
        )
        positions: dict[int, list[int]] = defaultdict(list)
        found: dict[int, tuple[int, Verdict]] = {}
        steps: dict[int, int] = {}
        for position, cells in records.items():
            try:
                verdict = self._parse(cells, samples, classes)
            except InputError as error:
                raise InputError(f"Row {position + 1} of {self.path} {error}") from None
            if verdict is None:
                continue
            positions[verdict.row].append(position)
            if verdict.settled or verdict.picked:
                found[verdict.row] = self._merge(found.get(verdict.row), position, verdict)
                if step := re.match(r"\s*(\d{1,9})", cells.get("review_step", "")):
                    steps.setdefault(verdict.row, int(step[1]))
        self._check_new_classes(list(found.values()))

        # Verdicts that were typed in come after those that `sgr review` has numbered.
        self._unnumbered = [row for row in found if row not in steps]
        last = max(steps.values(), default=0)
        steps |= {row: last + count for count, row in enumerate(self._unnumbered, 1)}
        self.verdicts = {row: found[row][1] for row in sorted(found, key=steps.__getitem__)}
        self._stamp, self._sheet, self._steps = stamp, sheet, steps
        self._positions = dict(positions)

    def _parse(
        self, cells: dict[str, str], samples: "_NameReader", classes: "_NameReader"
    ) -> Verdict | None:
        drop = _plain(cells.get("drop", ""))
        if drop not in YES | NO:
            raise InputError(f"has {drop[:40]!r} under `drop`. Write True, or leave it empty.")
        label = classes.label(cells["label"])
        row = samples.position(cells["sample"])
        if row is None:
            if _loose(cells["sample"]) in self._removed:
                return None
            if label is None and drop in NO and not cells.get("given", "").strip():
                return None  # a note or a total
            if not cells["sample"].strip():
                raise InputError("has a verdict and no sample. Name the sample.")
            raise InputError(
                f"names the sample {cells['sample'][:80]!r}, which is not in the data (it has "
                f"{listing(map(repr, self._sample_names[:3]))}, ...). Mend the row, or check "
                "that the file belongs to this data."
            )
        given = classes.label(cells.get("given", "")) or self.given[row]
        # Data that `sgr fix` has corrected holds the verdict or the suggestion by now.
        if self.given[row] not in (given, label or classes.label(cells.get("suggested", ""))):
            raise InputError(
                f"was made for other data: there the sample {self._sample_names[row][:80]!r} was "
                f"labelled {given!r}, and here it is {self.given[row] or 'unlabelled'!r}. Use the "
                "data that was reviewed or, if this is it, delete the file's column `given`."
            )
        return Verdict(row, given, label, drop in YES, _plain(cells.get("picked", "")))

    def _merge(
        self, earlier: tuple[int, Verdict] | None, position: int, verdict: Verdict
    ) -> tuple[int, Verdict]:
        if earlier is None:
            return position, verdict
        other = earlier[1]
        says = ["drop" if each.drop else repr(each.label) for each in (other, verdict)]
        if other.settled and verdict.settled and says[0] != says[1]:
            raise InputError(
                f"Rows {earlier[0] + 1} and {position + 1} of {self.path} disagree on the sample "
                f"{self._sample_names[verdict.row][:80]!r}: {says[0]} and {says[1]}. Remove one."
            )
        position, kept = earlier if other.settled else (position, verdict)
        return position, replace(kept, picked=other.picked or verdict.picked)

    def _check_new_classes(self, found: list[tuple[int, Verdict]]) -> None:
        known = set(self._classes.names)
        named = {each.label: position + 1 for position, each in found[::-1] if each.label}
        new = sorted((number, name) for name, number in named.items() if name not in known)
        if len(new) == len(named) > 1 and not any(each.picked for _, each in found):
            raise InputError(
                f"Row {new[0][0]} of {self.path} has the label {new[0][1][:80]!r}, and no label in "
                f"the file is a class of the data ({listing(map(repr, self._classes.names), 4)}). "
                "If the file does belong to this data, add a verdict that names one of those."
            )
        if new:
            log.warning(
                "%s names new classes, so check their spelling: %s.",
                self.path,
                listing(f"{name[:80]!r} (row {number})" for number, name in new),
            )


def _stamp(path: Path) -> tuple[int, ...]:
    found = path.stat() if path.exists() else None
    return (found.st_ino, found.st_size, found.st_mtime_ns) if found else ()


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _as_number(text: str) -> Decimal | None:
    return Decimal(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def _loose(text: str) -> str | Decimal:
    """What survives typing and a spreadsheet, which turns 007 into 7 and true into TRUE."""
    text = _plain(text).removeprefix("'").strip().replace("\\", "/")
    number = _as_number(text)
    return text if number is None else number


class _Names:
    """The names of samples or of classes, and how they are written in cells."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = list(names)
        self.exact = {name: position for position, name in enumerate(self.names)}
        self.exact |= {escape_cell(name): at for name, at in self.exact.items()} | self.exact

    @cached_property
    def alike(self) -> dict[str | Decimal, list[int]]:
        alike = defaultdict(list)
        for position, name in enumerate(self.names):
            alike[_loose(name)].append(position)
        return dict(alike)

    def has_twin(self, name: str) -> bool:
        """Whether a spreadsheet would make one number of this name and another."""
        key = _loose(name)
        return isinstance(key, Decimal) and len(self.alike.get(key, ())) > 1

    def cell(self, name: str) -> str:
        return f"'{name}" if self.has_twin(name) else escape_cell(name)

    def reader(self, cells: Iterable[str]) -> "_NameReader":
        padded = re.compile(r"0\d+|\d+\.\d*0")  # a spreadsheet would have cut these zeros
        return _NameReader(self, any(padded.fullmatch(x) and x in self.exact for x in cells))


class _NameReader:
    """Reads the cells of one file. `intact` says that no spreadsheet has changed its numbers."""

    def __init__(self, known: _Names, intact: bool) -> None:
        self._known, self._intact = known, intact
        self._labels: dict[str, str | None] = {}
        self._new_classes: dict[str | Decimal, str] = {}

    def position(self, cell: str) -> int | None:
        known, text = self._known, cell.strip()
        for spelling in (cell, text):
            if spelling in known.exact and (self._intact or not known.has_twin(spelling)):
                return known.exact[spelling]
        if text.startswith("'") and text[1:] in known.exact:
            return known.exact[text[1:]]
        alike = known.alike.get(_loose(text), [None])
        if len(alike) > 1:
            names = [known.names[position] for position in alike if position is not None]
            raise InputError(
                f"has {text[:80]!r}, which could stand for {' or '.join(map(repr, names[:3]))}. "
                f"Write the one that is meant after an apostrophe, as in '{names[0]}."
            )
        return alike[0]

    def label(self, cell: str) -> str | None:
        if cell not in self._labels:
            position, text = self.position(cell), unicodedata.normalize("NFC", cell.strip())
            if position is not None:
                self._labels[cell] = self._known.names[position]
            elif text in BLANKS:
                self._labels[cell] = None
            else:
                name = unescape_cell(text)
                self._labels[cell] = self._new_classes.setdefault(_loose(name), name)
        return self._labels[cell]


class _Sheet:
    """The cells of a CSV file, to be written back with its own separator and encoding."""

    def __init__(self, path: Path) -> None:
        self._path, self._start, text = path, b"", ""
        if path.exists():
            limits.check_limit(f"bytes in {path}", path.stat().st_size, limits.TABLE_BYTES, "")
            self._start, text = path.read_bytes()[:4], read_text(path)
        text = text if text.strip() else ",".join(_COLUMNS)
        self._line_end = "\r\n" if "\r\n" in text else "\n"
        self._delimiter, self._header = self._find_header(text)
        self._rows = list(self._parse(text, self._delimiter))
        self._width = max(map(len, self._rows[self._header :]))
        names = [_plain(name) for name in self._rows[self._header]]
        if twice := [name for name in _COLUMNS if names.count(name) > 1]:
            raise InputError(f"{path} has two columns named {twice[0]!r}. Rename one.")
        self._columns = {name: column for column, name in enumerate(names)}

    def records(self) -> dict[int, dict[str, str]]:
        """The rows under the header that are not blank, by their position in the file."""
        header, records = self._rows[self._header], {}
        for position, cells in enumerate(self._rows):
            if position <= self._header or cells == header or not "".join(cells).strip():
                continue
            if "".join(cells[len(header) :]).strip():
                raise InputError(
                    f"Row {position + 1} of {self._path} has more cells than its header. "
                    f"Quote any cell that holds a {self._delimiter!r}."
                )
            padded = cells + [""] * len(header)
            records[position] = {name: padded[column] for name, column in self._columns.items()}
        return records

    def add_columns(self, names: list[str]) -> None:
        if missing := [name for name in names if name not in self._columns]:
            self._columns |= {name: self._width + count for count, name in enumerate(missing)}
            self._width += len(missing)
            for cells in filter(None, self._rows[self._header :]):
                cells += [""] * (self._width - len(cells))
            self._rows[self._header][-len(missing) :] = missing
            self.__dict__.pop("_lines", None)

    def append(self) -> int:
        self._lines.append("")
        self._rows.append([])
        return len(self._rows) - 1

    def set(self, position: int, values: dict[str, str]) -> None:
        cells = self._rows[position]
        cells += [""] * (self._width - len(cells))
        for name, value in values.items():
            cells[self._columns[name]] = value
        self._lines[position] = self._line(cells)

    def to_bytes(self) -> bytes:
        return encoded_like("".join(self._lines), self._start)

    @cached_property
    def _lines(self) -> list[str]:
        """Kept, since a whole audit's rows would take too long to format after each verdict."""
        return [self._line(cells) for cells in self._rows]

    def _line(self, cells: list[str]) -> str:
        line = io.StringIO()
        csv.writer(line, delimiter=self._delimiter).writerow(cells)  # quotes both \r and \n
        return line.getvalue().removesuffix("\r\n") + self._line_end

    def _find_header(self, text: str) -> tuple[str, int]:
        for delimiter in ",;\t|":
            top = csv.reader(io.StringIO(text[:100_000], newline=""), delimiter=delimiter)
            for position, cells in enumerate(top):
                if {"sample", "label"} <= set(map(_plain, cells)):
                    return delimiter, position
        raise InputError(
            f"{self._path} is no file of verdicts, which needs the columns `sample` and `label`. "
            f"It starts with: {text.strip().splitlines()[0][:80]!r}."
        )

    def _parse(self, text: str, delimiter: str) -> Iterable[list[str]]:
        lines, count = io.StringIO(text, newline=""), 0
        try:
            for cells in csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True):
                count += 1
                yield cells
        except csv.Error as error:
            raise InputError(
                f"Row {count + 1} of {self._path} is not valid CSV ({error}). Check its quotes."
            ) from error
