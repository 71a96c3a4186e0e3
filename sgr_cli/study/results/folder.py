"""Owning a run's folder: one study at a time, and no harm to what is there."""

import logging
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from sgr_cli.common.errors import InputError, listing
from sgr_cli.common.files import write_atomically
from sgr_cli.study.config.yaml_text import YamlReader, write_yaml
from sgr_cli.study.results.manifest import (
    FORMAT_VERSION,
    MANIFEST,
    Kind,
    Manifest,
    checksum,
    find_manifest,
)
from sgr_cli.study.results.plot_files import has_unrecorded_drawings, is_as_written, remove_drawn
from sgr_cli.study.results.reading import CONFIG, RESOLVED_CONFIG
from sgr_cli.study.results.tables import RUN_TABLES

_HEADERS = {f"{name}.csv": ",".join(columns[:4]) for name, columns in RUN_TABLES.items()}
_HEADERS |= {"sweep.csv": _HEADERS["summary.csv"], "ranks.csv": "method,mean_rank"}
RESULT_FILES = [*_HEADERS, CONFIG, RESOLVED_CONFIG, MANIFEST]
_STATE = ".resume"
_ELSEWHERE = "Choose another folder with --out."
log = logging.getLogger(__name__)


def check_owner(folder: Path, name: str) -> None:
    """Refuse a folder that holds another study."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, not a folder. {_ELSEWHERE}")
    for manifest in (find_manifest(folder / _STATE, Manifest), find_manifest(folder, Manifest)):
        if manifest and manifest.name != name:
            raise InputError(
                f"{folder} holds the study {manifest.name!r}, and this is {name!r}. {_ELSEWHERE}"
            )


def check_room(folder: Path, names: Iterable[str], fresh: bool = False) -> None:
    """Refuse to write these tables over anything but the run's own, as it wrote them.

    A fresh run may also replace those of its tables that were changed since.
    """
    manifest, recorded = find_manifest(folder, Manifest), recorded_files(folder)
    fresh = fresh or are_results_given_up(folder)
    for name in names:
        path = folder / name
        if not path.exists() or is_as_written(path, recorded.get(name)):
            continue
        if name not in recorded and (manifest or not _looks_written(path)):
            raise InputError(f"{path} belongs to no run, and would be replaced. {_ELSEWHERE}")
        if not fresh:
            raise InputError(
                f"{path} is not as this run wrote it, and would be replaced. Move it away, or "
                "discard it with --fresh."
            )
    has_tables = any(_looks_written(folder / name) for name in _HEADERS)
    if not manifest and (folder / MANIFEST).exists() and not has_tables:
        raise InputError(
            f"{folder / MANIFEST} belongs to no run, and would be replaced. {_ELSEWHERE}"
        )


def recorded_files(folder: Path) -> dict[str, str]:
    """The checksum of each table and config that the folder's run wrote, by the file's name."""
    manifest = find_manifest(folder, Manifest)
    if manifest is None:
        return {}
    sums = {name: manifest.checksums.get(Path(name).stem) for name in RESULT_FILES}
    if manifest.format_version == 1:  # it had no checksum of its config, and at first none at all
        unrecorded = [CONFIG, RESOLVED_CONFIG, *([] if manifest.checksums else _HEADERS)]
        for name in unrecorded:
            if _looks_written(folder / name):
                sums[name] = checksum((folder / name).read_bytes())
    return {name: found for name, found in sums.items() if found}


def _looks_written(path: Path) -> bool:
    """Whether a file that no checksum covers has the very form that a run gives it."""
    with suppress(OSError, InputError, UnicodeDecodeError), path.open(encoding="utf-8") as file:
        if path.name in _HEADERS:
            return file.readline().startswith(_HEADERS[path.name])
        return (text := file.read()) == write_yaml(YamlReader(path.name).read(text))
    return False


@contextmanager
def claim(folder: Path, name: str) -> Iterator[None]:
    """Lock the folder for one run, and leave the study's name there."""
    check_owner(folder, name)
    state = folder / _STATE
    state.mkdir(parents=True, exist_ok=True)
    lock = FileLock(state / "lock", timeout=0)
    try:
        lock.acquire()
    except Timeout as error:
        raise InputError(f"A study is running in {folder}. Wait for it. {_ELSEWHERE}") from error
    try:
        check_owner(folder, name)
        owner = Manifest(format_version=FORMAT_VERSION, name=name)
        write_atomically({state / ".gitignore": "*\n", state / MANIFEST: owner.text()})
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
    if any((folder / name).exists() for name in RESULT_FILES):
        (folder / _STATE).mkdir(exist_ok=True)
        (folder / _STATE / "given up").touch()


def are_results_given_up(folder: Path) -> bool:
    return (folder / _STATE / "given up").exists()


def was_written_here(folder: Path) -> bool:
    """False for results that came by a checkout or a copy, without their saved work."""
    return (folder / _STATE / "written").exists()


def publish(
    folder: Path,
    tables: dict[str, str],
    config: str,
    manifest: Kind,
    source: Path | None,
    keep_manifest: bool = False,
) -> Kind:
    """Replace the results, and return the manifest with their checksums.

    `tables` has each file's text by its name, and `source` is the config's own file. If nothing
    differs from what the folder's manifest records, `keep_manifest` leaves that as it is.
    """
    check_room(folder, tables)
    recorded = recorded_files(folder)
    files = tables | {_config_name(folder, config, recorded, source): config}
    sums = {name: checksum(text.encode()) for name, text in files.items()}
    stems = {Path(name).stem: found for name, found in sums.items()}
    manifest = manifest.model_copy(update={"checksums": stems})

    new = {name: files[name] for name in files if not is_as_written(folder / name, sums[name])}
    if not (keep_manifest and sums == recorded):
        new[MANIFEST] = manifest.text()
    write_atomically({folder / name: text for name, text in new.items()}, folder / _STATE)
    if MANIFEST in new:
        (folder / _STATE / "written").touch()
    (folder / _STATE / "given up").unlink(missing_ok=True)
    if not recorded or not recorded.items() <= sums.items():
        _remove_outdated(folder, {name: recorded[name] for name in recorded.keys() - files})
    return manifest


def _config_name(folder: Path, text: str, recorded: dict[str, str], source: Path | None) -> str:
    """config.yaml, unless a file of that name is the user's own, or is being run."""
    names = [RESOLVED_CONFIG] if (folder / RESOLVED_CONFIG).exists() else [CONFIG, RESOLVED_CONFIG]
    for name in names:
        path = folder / name
        if not path.exists() or is_as_written(path, checksum(text.encode())):
            return name
        is_run = name == CONFIG and source and path.samefile(source)
        if is_as_written(path, recorded.get(name)) and not is_run:
            return name
    raise InputError(
        f"{path} is not as this run wrote it, and would be replaced. Rename it, and run the study "
        "again. Finished work is saved."
    )


def _remove_outdated(folder: Path, recorded: dict[str, str]) -> None:
    """Remove the tables that the new results lack, and all that was drawn from the old ones."""
    staying = ["report.html with its figures and tables"] if has_unrecorded_drawings(folder) else []
    staying += remove_drawn(folder)
    for name in sorted(recorded.keys() & _HEADERS):
        if is_as_written(folder / name, recorded[name]):
            (folder / name).unlink()
        elif (folder / name).exists():
            staying.append(name)
    if staying:
        log.warning(
            "These files in %s may hold your edits, so they stay, though they show "
            "earlier results: %s.",
            folder,
            listing(staying),
        )
