"""Keeping outputs and a second review from writing over verdicts, or over other files."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path

from filelock import FileLock, Timeout

from sgr_cli.common.errors import InputError
from sgr_cli.correction.verdicts.entries import REQUIRED
from sgr_cli.datasets.formats import read_table
from sgr_cli.datasets.labels import NO

_HEAD_BYTES = 10_000


@contextmanager
def claim(path: Path) -> Iterator[None]:
    """A lock beside the file, where every user and computer sees it. It ends with the process."""
    lock = _lock_of(path)
    lock.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(lock, mode=0o666).acquire(timeout=0)
    except Timeout:
        raise InputError(
            f"Another `sgr review` is writing to {path}. Use its page, or stop it first."
        ) from None
    with held:
        yield


def check_no_verdicts(path: Path, own_header: Sequence[str] = ()) -> None:
    """Refuse an output that holds verdicts.

    A command whose own output has the columns `sample` and `label` gives its `own_header`.
    """
    if not path.is_file():
        return
    if _lock_of(path).exists():
        with claim(path):
            pass
    if _holds_verdicts(path, own_header):
        raise InputError(f"{path} holds verdicts, which would be lost. Name another file.")


def check_new_folder(out: Path, inputs: Iterable[Path]) -> None:
    if out.is_file() or (out.is_dir() and (any(out.iterdir()) or out.samefile("."))):
        raise InputError(f"{out} exists already. Name a new folder.")
    for source in filter(Path.is_dir, inputs):
        if out.resolve().is_relative_to(source.resolve()):
            raise InputError(f"{out} would lie among the samples. Name a folder outside {source}.")


def unused_name(path: Path, ending: str | None = None) -> Path:
    """This path, or else the first with -2, -3 and so on before its ending that nothing has."""
    ending = path.suffix if ending is None else ending
    stem = path.name.removesuffix(ending)
    numbered = (path.with_name(f"{stem}-{number}{ending}") for number in count(2))
    return next(each for each in chain([path], numbered) if not each.exists())


def _holds_verdicts(path: Path, own_header: Sequence[str]) -> bool:
    try:
        table = read_table(path, REQUIRED, allow_empty=True, quiet=True)
    except InputError:  # A slip in typing must not cost the verdicts.
        with path.open("rb") as file:
            return bool(re.search(rb"(?im)^\W*sample\W.*\blabel\b", file.read(_HEAD_BYTES)))

    def cells(name: str) -> set[str]:
        position = table.find(name)
        if position is None or table.is_nested(position):
            return set()
        return {cell.lower() for cell in table.strings(position)}

    # Verdicts may be typed under the header of a file of labels, but that has no blank `drop`.
    is_own = table.header == list(own_header) and "" not in cells("drop")
    if is_own or table.find("sample") is None:
        return False
    return bool((cells("label") | cells("picked")) - {""} or cells("drop") - NO)


def _lock_of(path: Path) -> Path:
    target = path.resolve()
    return target.with_name(f".{target.name}.lock")
