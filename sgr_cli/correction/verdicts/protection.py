"""Keep a command's output, or a second review, from overwriting a file of verdicts."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path

from filelock import FileLock, Timeout

from sgr_cli.common.errors import InputError
from sgr_cli.correction.verdicts.entries import REQUIRED_COLUMNS
from sgr_cli.datasets.formats import read_table
from sgr_cli.datasets.labels import NO

_VERDICT_HEADER = re.compile(rb"^\W*sample\W.*\blabel\b", re.IGNORECASE | re.MULTILINE)
_N_BYTES_SEARCHED = 10_000  # for that header, in a file that cannot be parsed


@contextmanager
def lock_verdict_file(path: Path) -> Iterator[None]:
    """Hold the file's lock, or raise an error if a running review holds it.

    The lock lies beside the file, where every user and computer sees it, and ends with the process.
    """
    lock_path = _lock_path(path)
    lock_path.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(lock_path, mode=0o666).acquire(timeout=0)
    except Timeout:
        raise InputError(
            f"Another `sgr review` is writing to {path}. Use its page, or stop it first."
        ) from None
    with lock:
        yield


def check_no_verdicts(path: Path, own_header: Sequence[str] = ()) -> None:
    """Refuse an output file that holds verdicts, or that a running review writes to.

    A command whose own output has the columns `sample` and `label` passes that header as
    `own_header`, so that it may replace its earlier output.
    """
    if not path.is_file():
        return
    if _lock_path(path).exists():
        with lock_verdict_file(path):  # which raises if a review is running
            pass
    if _holds_verdicts(path, own_header):
        raise InputError(f"{path} holds verdicts, which would be lost. Name another file.")


def unused_name(path: Path, suffix: str | None = None) -> Path:
    """Return the first of a.csv, a-2.csv, a-3.csv and so on that does not exist.

    `suffix` replaces the path's own, for one such as ".csv.gz".
    """
    suffix = path.suffix if suffix is None else suffix
    stem = path.name.removesuffix(suffix)
    numbered = (path.with_name(f"{stem}-{number}{suffix}") for number in count(2))
    return next(candidate for candidate in chain([path], numbered) if not candidate.exists())


def _holds_verdicts(path: Path, own_header: Sequence[str]) -> bool:
    try:
        table = read_table(path, REQUIRED_COLUMNS, allow_empty=True, quiet=True)
    except InputError:  # A typo, such as an unclosed quote, must not cost the user the verdicts.
        with path.open("rb") as file:
            return bool(_VERDICT_HEADER.search(file.read(_N_BYTES_SEARCHED)))

    def distinct_cells(name: str) -> set[str]:
        position = table.find(name)
        if position is None or table.is_nested(position):
            return set()
        return {cell.lower() for cell in table.strings(position)}

    # Typed verdicts may have the header of a file of labels, but sgr leaves no `drop` blank there.
    is_own_output = table.header == list(own_header) and "" not in distinct_cells("drop")
    if is_own_output or table.find("sample") is None:
        return False
    is_filled_in = (distinct_cells("label") | distinct_cells("picked")) - {""}
    return bool(is_filled_in or distinct_cells("drop") - NO)


def _lock_path(path: Path) -> Path:
    target = path.resolve()
    return target.with_name(f".{target.name}.lock")
