"""Owning a run's folder: one study at a time, and no harm to what is there."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from sgr_cli.errors import InputError
from sgr_cli.files import write_atomically
from sgr_cli.results.manifest import FORMAT_VERSION
from sgr_cli.study.store import UnitStore

RESULT_FILES = ("trials.csv", "summary.csv", "comparisons.csv", "config.yaml", "manifest.json")
_FIGURES = ("figure1", "figure1a", "figure1b", "differences", "detection", "sweep")
REPORT_FILES = (
    *(f"{figure}.{kind}" for figure in _FIGURES for kind in ("png", "pdf", "svg")),
    *("report.html", "table.tex", "table.md"),
)
_STATE = ".resume"
_MEND = "Choose another folder with --out."


def check_free(folder: Path, name: str) -> None:
    """Refuse a folder that holds another study, or files that a run would overwrite."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, not a folder. {_MEND}")
    owners = list(_owners(folder))
    for owner in owners:
        if owner != name:
            raise InputError(f"{folder} holds the study {owner!r}, and this is {name!r}. {_MEND}")
    for file in () if owners else (*RESULT_FILES, *REPORT_FILES):
        if (folder / file).exists():
            raise InputError(f"{folder / file} belongs to no run, and would be replaced. {_MEND}")


@contextmanager
def claim(folder: Path, name: str) -> Iterator[UnitStore]:
    """Lock the folder for one run, and give its saved units."""
    check_free(folder, name)
    state = folder / _STATE
    state.mkdir(parents=True, exist_ok=True)
    lock = FileLock(state / "lock", timeout=0)
    try:
        lock.acquire()
    except Timeout as error:
        raise InputError(f"A study is running in {folder}. Wait for it. {_MEND}") from error
    try:
        check_free(folder, name)
        write_atomically(
            {state / ".gitignore": "*\n", state / "owner.json": json.dumps({"name": name})}
        )
        yield UnitStore(state / "units")
    finally:
        lock.release()


def publish(folder: Path, contents: dict[str, str]) -> None:
    """Replace the results, and remove any figure or report of other numbers."""
    earlier = [name for name in contents if name != "manifest.json" and (folder / name).is_file()]
    changed = any((folder / name).read_bytes() != contents[name].encode() for name in earlier)
    write_atomically({folder / name: text for name, text in contents.items()}, folder / _STATE)
    for name in REPORT_FILES if changed else ():
        (folder / name).unlink(missing_ok=True)


def _owners(folder: Path) -> Iterator[str]:
    with suppress(OSError, ValueError, LookupError, TypeError):
        yield json.loads((folder / _STATE / "owner.json").read_bytes())["name"]
    try:
        manifest = json.loads((folder / "manifest.json").read_bytes())
        name, is_newer = manifest["name"], manifest["format_version"] > FORMAT_VERSION
    except (OSError, ValueError, LookupError, TypeError):
        return
    if is_newer:
        raise InputError(f"{folder} was written by a newer sgr. {_MEND}")
    yield name
