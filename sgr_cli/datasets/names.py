"""Finding the sample or class that a cell names, though a person or a spreadsheet altered it."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from functools import cached_property
from urllib.parse import unquote

import numpy as np

from sgr_cli.common.errors import InputError
from sgr_cli.common.escaping import escape_cell
from sgr_cli.datasets.conventions import is_number
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.file_types import IMAGE_EXTENSION

_ZERO_PADDED = re.compile(r"0\d+|\d+\.\d*0")  # with zeros that a spreadsheet would have cut
# Label Studio names a file /data/upload/3/1a2b3c4d-cat.png or /data/local-files/?d=cat.png.
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8,32}-")
_PATH_SEPARATOR = re.compile(r"/\?d=|[/\\]")
MatchKey = str | Decimal


class AmbiguousName(InputError):
    """The error for a cell that fits several names."""

    def __init__(self, cell: str, names: list[str]) -> None:
        self.cell = cell
        how = f"after an apostrophe, as in '{names[0]}" if is_number(cell) else "in full"
        super().__init__(
            f"{cell.strip()[:80]!r} could stand for {' or '.join(map(repr, names[:3]))}. "
            f"Write the one that is meant {how}."
        )


class NameFinder:
    """An index of names that finds them exactly if it can, and else by their `match_key`.

    >>> NameFinder(["007", "Cat", "=1"]).find_all(["7", "cat ", "'=1", "dog"]).tolist()
    [0, 1, 2, -1]
    """

    def __init__(self, names: Iterable[str], are_paths: bool = False) -> None:
        self.names = list(names)
        self._are_paths = are_paths
        self._positions = dict(zip(self.names, range(len(self.names)), strict=True))
        self._indexes: dict[Callable[[str], MatchKey], dict[MatchKey, list[int]]] = {}

    def find_all(self, cells: Sequence[str]) -> np.ndarray:
        """Return the position of each cell's name, or -1. The cells must come from one file."""
        distinct = dict.fromkeys(cells)
        # If 007 has kept its zeros, no spreadsheet has saved the file, and so 7 means 7.
        unescaped = (cell.removeprefix("'") for cell in distinct)
        has_zeros = not self._same_numbers or any(
            _ZERO_PADDED.fullmatch(cell) and cell in self._positions for cell in unescaped
        )
        found = {cell: self.find(cell, has_zeros) for cell in distinct}
        return np.fromiter(map(found.__getitem__, cells), int, len(cells))

    def find(self, cell: str, has_zeros: bool = True) -> int:
        """Return the position of the cell's name, or -1, or raise `AmbiguousName`.

        Unless the file is known to have kept its leading zeros, 7 is ambiguous beside 007.
        """
        text = cell.strip()
        for name in (cell, text):
            if name in self._positions and (has_zeros or name not in self._same_numbers):
                return self._positions[name]
        if text.startswith("'") and text[1:] in self._positions:
            return self._positions[text[1:]]
        if not text:
            return -1
        found = self._find_by(match_key, text)
        if not found and self._are_paths:
            found = self._find_path(text)
        if len(found) > 1:
            raise AmbiguousName(cell, [self.names[position] for position in found])
        return found[0] if found else -1

    def cell(self, name: str) -> str:
        """Return the name as a cell that is still found after a spreadsheet has saved it."""
        return f"'{name}" if name in self._same_numbers else escape_cell(name)

    @cached_property
    def _same_numbers(self) -> set[str]:
        """The names, such as 7 and 007, that a spreadsheet would turn into the same number."""
        if all(name.isdecimal() and (name[0] != "0" or name == "0") for name in self.names):
            return set()  # a shortcut for plain row numbers
        by_value = defaultdict(list)
        for name in filter(is_number, self.names):
            by_value[match_key(name)].append(name)
        return {name for names in by_value.values() if len(names) > 1 for name in names}

    def _find_by(self, key: Callable[[str], MatchKey], text: str) -> list[int]:
        """Return the positions of the names for which `key` gives what it gives for the text."""
        if key not in self._indexes:
            self._indexes[key] = defaultdict(list)
            for position, name in enumerate(self.names):
                self._indexes[key][key(name)].append(position)
        return self._indexes[key].get(key(text), [])

    def _find_path(self, text: str) -> list[int]:
        """Find an image by a path that starts further up, or lacks its folder or extension."""
        parts = _PATH_SEPARATOR.split(unquote(text) if text.startswith("/data/") else text)
        for start in range(1, len(parts)):
            if found := self._find_by(match_key, "/".join(parts[start:])):
                return found
        if found := self._find_by(_without_extension, text):
            return found
        before_upload = _UPLOAD_PREFIX.sub("", parts[-1])
        if len(parts) > 1 and before_upload == parts[-1]:
            # cat/1.png is not dog/1.png, but it may be train/cat/1.png.
            suffix, found = f"/{match_key(text)}", self._find_by(_file_name, text)
            return [i for i in found if str(match_key(self.names[i])).endswith(suffix)]
        return (
            self._find_by(_file_name, text)
            or self._find_by(_file_name, before_upload)
            or self._find_by(_stem, text)
            or self._find_by(_uploaded_name, before_upload)
        )


def sample_finder(dataset: Dataset) -> NameFinder:
    """Return a finder for the names of the samples."""
    return NameFinder(dataset.names, are_paths=bool(dataset.files))


def match_key(text: str) -> MatchKey:
    """Return what survives typing and a spreadsheet, which turns 007 into 7 and true into TRUE."""
    text = _normalize(text).removeprefix("'").strip().replace("\\", "/")
    return Decimal(text.replace(",", ".")) if is_number(text) else text


def _normalize(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _basename(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def _file_name(path: str) -> MatchKey:
    return match_key(_basename(path))


def _without_extension(path: str) -> MatchKey:
    return match_key(IMAGE_EXTENSION.sub("", path))


def _stem(path: str) -> MatchKey:
    return _without_extension(_basename(path))


def _uploaded_name(path: str) -> MatchKey:
    """Return the file's name as Label Studio stores it: `my_cat_2.png` for `my cat (2).png`."""
    return re.sub(r"[^-\w.]", "", _normalize(_basename(path)).replace(" ", "_"))
