"""Finding the sample or the class that a cell names, in verdicts, labels and votes."""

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

_PADDED = re.compile(r"0\d+|\d+\.\d*0")  # with zeros that a spreadsheet would have cut
# Label Studio names a file /data/upload/3/1a2b3c4d-cat.png or /data/local-files/?d=cat.png.
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8,32}-")
_SEPARATOR = re.compile(r"/\?d=|[/\\]")
MatchKey = str | Decimal


class AmbiguousName(InputError):
    """A cell that fits several names."""

    def __init__(self, cell: str, names: list[str]) -> None:
        self.cell = cell
        meant = f"after an apostrophe, as in '{names[0]}" if is_number(cell) else "in full"
        super().__init__(
            f"{cell.strip()[:80]!r} could stand for {' or '.join(map(repr, names[:3]))}. "
            f"Write the one that is meant {meant}."
        )


class NameFinder:
    """Finds names as people type them and as spreadsheets save them.

    >>> NameFinder(["007", "Cat", "=1"]).find_all(["7", "cat ", "'=1", "dog"]).tolist()
    [0, 1, 2, -1]
    """

    def __init__(self, names: Iterable[str], are_paths: bool = False) -> None:
        self.names = list(names)
        self._are_paths = are_paths
        self._exact = dict(zip(self.names, range(len(self.names)), strict=True))
        self._indexes: dict[Callable[[str], MatchKey], dict[MatchKey, list[int]]] = {}

    def find_all(self, cells: Sequence[str]) -> np.ndarray:
        """The position of each cell's name, or -1. The cells are those of one file."""
        distinct = dict.fromkeys(cells)
        # Where 007 has kept its zeros, no spreadsheet has been at the file, so 7 means 7.
        bare = (cell.removeprefix("'") for cell in distinct)
        intact = not self._twins or any(_PADDED.fullmatch(x) and x in self._exact for x in bare)
        found = {cell: self.find(cell, intact) for cell in distinct}
        return np.fromiter(map(found.__getitem__, cells), int, len(cells))

    def find(self, cell: str, intact: bool = True) -> int:
        for spelling in (cell, cell.strip()):
            if spelling in self._exact and (intact or spelling not in self._twins):
                return self._exact[spelling]
        text = cell.strip()
        if text.startswith("'") and text[1:] in self._exact:
            return self._exact[text[1:]]
        if not text:
            return -1
        alike = self._alike(match_key, text) or (self._files_like(text) if self._are_paths else [])
        if len(alike) > 1:
            raise AmbiguousName(cell, [self.names[position] for position in alike])
        return alike[0] if alike else -1

    def cell(self, name: str) -> str:
        """The name as a cell that is still found once a spreadsheet has saved it."""
        return f"'{name}" if name in self._twins else escape_cell(name)

    @cached_property
    def _twins(self) -> set[str]:
        """Names such as 7 and 007, of which a spreadsheet would make one number."""
        if all(name.isdecimal() and (name[0] != "0" or name == "0") for name in self.names):
            return set()
        numbers = defaultdict(list)
        for name in filter(is_number, self.names):
            numbers[match_key(name)].append(name)
        return {name for names in numbers.values() if len(names) > 1 for name in names}

    def _alike(self, form: Callable[[str], MatchKey], text: str) -> list[int]:
        """The names that have the same form as the text."""
        if form not in self._indexes:
            self._indexes[form] = defaultdict(list)
            for position, name in enumerate(self.names):
                self._indexes[form][form(name)].append(position)
        return self._indexes[form].get(form(text), [])

    def _files_like(self, text: str) -> list[int]:
        """An image may be named from further up, or lack its folder or its ending."""
        steps = _SEPARATOR.split(unquote(text) if text.startswith("/data/") else text)
        for start in range(1, len(steps)):
            if alike := self._alike(match_key, "/".join(steps[start:])):
                return alike
        uploaded = _UPLOAD_PREFIX.sub("", steps[-1])
        if alike := self._alike(_without_ending, text):
            return alike
        if len(steps) > 1 and uploaded == steps[-1]:
            # cat/1.png is not dog/1.png, but it may be train/cat/1.png.
            ends = f"/{match_key(text)}"
            alike = self._alike(_file_name, text)
            return [at for at in alike if str(match_key(self.names[at])).endswith(ends)]
        return (
            self._alike(_file_name, text)
            or self._alike(_file_name, uploaded)
            or self._alike(_stem, text)
            or self._alike(_as_uploaded, uploaded)
        )


def sample_finder(dataset: Dataset) -> NameFinder:
    return NameFinder(dataset.names, are_paths=bool(dataset.files))


def plain(text: str) -> str:
    """Without differences of letter case, width and spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def match_key(text: str) -> MatchKey:
    """What survives typing and a spreadsheet, which turns 007 into 7 and true into TRUE."""
    text = plain(text).removeprefix("'").strip().replace("\\", "/")
    return Decimal(text.replace(",", ".")) if is_number(text) else text


def _last_step(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def _file_name(path: str) -> MatchKey:
    return match_key(_last_step(path))


def _without_ending(path: str) -> MatchKey:
    return match_key(IMAGE_EXTENSION.sub("", path))


def _stem(path: str) -> MatchKey:
    return _without_ending(_last_step(path))


def _as_uploaded(path: str) -> MatchKey:
    """Label Studio stores `my cat (2).png` as `my_cat_2.png`."""
    return re.sub(r"[^-\w.]", "", plain(_last_step(path)).replace(" ", "_"))
