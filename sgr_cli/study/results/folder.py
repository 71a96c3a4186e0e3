"""Owning a run's folder: one study at a time, and no harm to what is there."""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from sgr_cli.common.errors import InputError
from sgr_cli.common.files import write_atomically
from sgr_cli.study.config.loading import load_config
from sgr_cli.study.results.run import FORMAT_VERSION, RESOLVED_CONFIG, RUN_TABLES, config_file

_TABLES = [f"{name}.csv" for name in (*RUN_TABLES, "sweep", "ranks")]
RESULT_FILES = [*_TABLES, "config.yaml", RESOLVED_CONFIG, "manifest.json"]
_FIGURES = ["figure1", "figure1a", "figure1b", "differences", "detection", "sweep", "ranks"]
REPORT_FILES = [
    *(f"{figure}.{kind}" for figure in _FIGURES for kind in ("png", "pdf", "svg")),
    *(f"{table}.{kind}" for table in ("table", "overall", "detection") for kind in ("tex", "md")),
    "report.html",
]
_STATE = ".resume"
_MEND = "Choose another folder with --out."


def check_free(folder: Path, name: str, source: Path | None) -> None:
    """Refuse a folder with another study, or with files that a run of `source` would overwrite."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, not a folder. {_MEND}")
    owners = list(_owners(folder))
    for owner in owners:
        if owner != name:
            raise InputError(f"{folder} holds the study {owner!r}, and this is {name!r}. {_MEND}")
    if owners:
        return
    for path in (folder / file for file in RESULT_FILES + REPORT_FILES):
        if path.exists() and not (source and path.samefile(source)):
            raise InputError(f"{path} belongs to no run, and would be replaced. {_MEND}")


@contextmanager
def claim(folder: Path, name: str, source: Path | None) -> Iterator[None]:
    """Lock the folder for one run."""
    check_free(folder, name, source)
    state = folder / _STATE
    state.mkdir(parents=True, exist_ok=True)
    lock = FileLock(state / "lock", timeout=0)
    try:
        lock.acquire()
    except Timeout as error:
        raise InputError(f"A study is running in {folder}. Wait for it. {_MEND}") from error
    try:
        check_free(folder, name, source)
        write_atomically(
            {state / ".gitignore": "*\n", state / "owner.json": json.dumps({"name": name})}
        )
        yield
    finally:
        lock.release()


def units_folder(folder: Path) -> Path:
    return folder / _STATE / "units"


def give_up_results(folder: Path) -> None:
    """Discard the saved units. The results stay until new ones replace them, but no longer count.

    So a fresh run that is interrupted goes on without being fresh again.
    """
    if units_folder(folder).exists():
        shutil.rmtree(units_folder(folder))
    if (folder / "manifest.json").exists():
        (folder / _STATE).mkdir(exist_ok=True)
        (folder / _STATE / "given up").touch()


def are_results_given_up(folder: Path) -> bool:
    return (folder / _STATE / "given up").exists()


def keep_results(folder: Path) -> None:
    (folder / _STATE / "given up").unlink(missing_ok=True)


def holds(folder: Path, contents: dict[str, str]) -> bool:
    """Whether the folder has these tables and this config already. The manifest is left aside."""
    paths = {name: folder / name for name in _TABLES} | {"config.yaml": config_file(folder)}
    found = {name: path.read_bytes() for name, path in paths.items() if path.is_file()}
    wanted = {name: contents[name].encode() for name in paths if name in contents}
    # Git on Windows may have changed the ends of lines.
    return {name: data.replace(b"\r\n", b"\n") for name, data in found.items()} == wanted


def was_written_here(folder: Path) -> bool:
    """False for results that came by a checkout or a copy, without their saved work."""
    return (folder / _STATE / "written").exists()


def publish(folder: Path, contents: dict[str, str], source: Path | None) -> None:
    """Replace the results, and remove any table, figure or report of other numbers."""
    stale = [] if holds(folder, contents) else list(REPORT_FILES)
    files, config = dict(contents), folder / "config.yaml"
    if config.is_file() and (text := config.read_bytes()) != contents["config.yaml"].encode():
        has_comments = re.search(rb"(^|\s)#", text)
        if has_comments or (source and config.samefile(source)) or config != config_file(folder):
            files[RESOLVED_CONFIG] = files.pop("config.yaml")
    stale += [name for name in (*_TABLES, RESOLVED_CONFIG) if name not in files]
    write_atomically({folder / name: text for name, text in files.items()}, folder / _STATE)
    (folder / _STATE / "written").touch()
    keep_results(folder)
    for name in stale:
        (folder / name).unlink(missing_ok=True)


def _owners(folder: Path) -> Iterator[str]:
    with suppress(OSError, ValueError, LookupError, TypeError):
        yield json.loads((folder / _STATE / "owner.json").read_bytes())["name"]
    try:
        manifest = json.loads((folder / "manifest.json").read_bytes())
        name, is_newer = manifest["name"], manifest["format_version"] > FORMAT_VERSION
    except (OSError, ValueError, LookupError, TypeError):
        yield from _owner_by_config(folder)
        return
    if is_newer:
        raise InputError(f"{folder} was written by a newer sgr. {_MEND}")
    yield name


def _owner_by_config(folder: Path) -> Iterator[str]:
    """A run that has lost its manifest is still known by its tables and its config."""
    for name in ("trials.csv", "summary.csv", "sweep.csv"):
        with suppress(OSError, InputError), (folder / name).open("rb") as table:
            if table.readline().startswith((b"method,params,lambda,", b"method,noise,params,")):
                yield load_config(config_file(folder)).name
                return
