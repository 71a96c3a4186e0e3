"""Replace the results in a run's folder without harming a file that the user made or edited.

The manifest has a checksum of each file that the run wrote. Only a file that still matches it is
replaced or removed unasked.
"""

import logging
from collections.abc import Iterable
from pathlib import Path

from sgr_cli.common.errors import InputError, listing
from sgr_cli.common.files import write_atomically
from sgr_cli.study.config.yaml_text import YamlReader, write_yaml
from sgr_cli.study.results.checkpoint import USE_ANOTHER_FOLDER, Checkpoint
from sgr_cli.study.results.manifest import (
    MANIFEST,
    AnyManifest,
    Manifest,
    checksum,
    find_manifest,
    has_checksum,
)
from sgr_cli.study.results.plot_files import has_untracked_plots, remove_plot_files, remove_unedited
from sgr_cli.study.results.reading import CONFIG, RESOLVED_CONFIG
from sgr_cli.study.results.tables import RUN_TABLES

# How each CSV file of a run or a sweep starts.
_HEADERS = {f"{name}.csv": ",".join(columns[:4]) for name, columns in RUN_TABLES.items()}
_HEADERS |= {"sweep.csv": _HEADERS["summary.csv"], "ranks.csv": "method,mean_rank"}
RESULT_FILES = [*_HEADERS, CONFIG, RESOLVED_CONFIG, MANIFEST]
log = logging.getLogger(__name__)


def check_can_write(folder: Path, names: Iterable[str], fresh: bool = False) -> None:
    """Raise InputError if these tables would replace anything but the run's own, unchanged files.

    A fresh run may also replace those of its tables that were changed.
    """
    manifest, recorded = find_manifest(folder, Manifest), recorded_checksums(folder)
    fresh = fresh or Checkpoint(folder).discarded_flag.exists()
    unknown = f"belongs to no run, and would be replaced. {USE_ANOTHER_FOLDER}"
    for name in names:
        path = folder / name
        if not path.exists() or has_checksum(path, recorded.get(name)):
            continue
        if name not in recorded and (manifest or not _looks_generated(path)):
            raise InputError(f"{path} {unknown}")
        if not fresh:
            raise InputError(
                f"{path} is not as this run wrote it, and would be replaced. Move it away, or "
                "discard it with --fresh."
            )
    # An unreadable manifest counts as a run's only if a run's tables lie beside it.
    is_unreadable = not manifest and (folder / MANIFEST).exists()
    if is_unreadable and not any(_looks_generated(folder / name) for name in _HEADERS):
        raise InputError(f"{folder / MANIFEST} {unknown}")


def recorded_checksums(folder: Path) -> dict[str, str]:
    """Return the checksum of each table and config that the folder's run wrote, by file name."""
    manifest = find_manifest(folder, Manifest)
    if manifest is None:
        return {}
    checksums = {name: manifest.checksums.get(Path(name).stem) for name in RESULT_FILES}
    if manifest.format_version == 1:  # it had no checksum of its config, and at first none at all
        for name in [CONFIG, RESOLVED_CONFIG, *([] if manifest.checksums else _HEADERS)]:
            if _looks_generated(folder / name):
                checksums[name] = checksum((folder / name).read_bytes())
    return {name: value for name, value in checksums.items() if value}


def _looks_generated(path: Path) -> bool:
    """Return whether a table has a run's header, or a config has exactly a run's formatting."""
    try:
        with path.open(encoding="utf-8") as file:
            if path.name in _HEADERS:
                return file.readline().startswith(_HEADERS[path.name])
            text = file.read()
        return text == write_yaml(YamlReader(path.name).read(text))
    except (OSError, UnicodeDecodeError, InputError):
        return False


def discard_results(folder: Path) -> None:
    """Delete the saved trials, and flag the results as discarded until new ones replace them.

    The flag lets a fresh run that was interrupted go on without --fresh.
    """
    checkpoint = Checkpoint(folder)
    checkpoint.clear_units()
    if any((folder / name).exists() for name in RESULT_FILES):
        checkpoint.path.mkdir(exist_ok=True)
        checkpoint.discarded_flag.touch()


def replace_results(
    folder: Path,
    tables: dict[str, str],
    config_yaml: str,
    manifest: AnyManifest,
    config_path: Path | None,
    keep_manifest: bool = False,
) -> AnyManifest:
    """Write the files that differ, remove outdated ones, and return the manifest with checksums.

    `tables` has each CSV's text by its file name, and `config_path` is the config that is being
    run. With `keep_manifest`, the folder's manifest stays if it records exactly these files.
    """
    check_can_write(folder, tables)
    checkpoint, recorded = Checkpoint(folder), recorded_checksums(folder)
    files = tables | {_choose_config_name(folder, config_yaml, recorded, config_path): config_yaml}
    checksums = {name: checksum(text.encode()) for name, text in files.items()}
    by_stem = {Path(name).stem: value for name, value in checksums.items()}
    manifest = manifest.model_copy(update={"checksums": by_stem})

    changed = {
        name: files[name] for name in files if not has_checksum(folder / name, checksums[name])
    }
    if not (keep_manifest and checksums == recorded):
        changed[MANIFEST] = manifest.text()
    write_atomically({folder / name: text for name, text in changed.items()}, checkpoint.path)
    if MANIFEST in changed:
        checkpoint.written_flag.touch()
    checkpoint.discarded_flag.unlink(missing_ok=True)
    has_same_results = recorded and recorded.items() <= checksums.items()
    if not has_same_results:
        dropped_tables = sorted(name for name in recorded if name in _HEADERS and name not in files)
        _remove_outdated(folder, {name: recorded[name] for name in dropped_tables})
    return manifest


def _choose_config_name(
    folder: Path, config_yaml: str, recorded: dict[str, str], config_path: Path | None
) -> str:
    """Return config.yaml, or config.resolved.yaml if the former is the user's or is being run."""
    names = [RESOLVED_CONFIG] if (folder / RESOLVED_CONFIG).exists() else [CONFIG, RESOLVED_CONFIG]
    for name in names:
        path = folder / name
        if not path.exists() or has_checksum(path, checksum(config_yaml.encode())):
            return name
        is_being_run = name == CONFIG and config_path and path.samefile(config_path)
        if has_checksum(path, recorded.get(name)) and not is_being_run:
            return name
    raise InputError(
        f"{path} is not as this run wrote it, and would be replaced. Rename it, and run the study "
        "again. Finished work is saved."
    )


def _remove_outdated(folder: Path, tables: dict[str, str]) -> None:
    """Remove the earlier results' figures, and the tables with these checksums, unless edited."""
    kept = ["report.html with its figures and tables"] if has_untracked_plots(folder) else []
    kept += remove_plot_files(folder) + remove_unedited(folder, tables)
    if kept:
        log.warning(
            "These files in %s may hold your edits, so they stay, though they show "
            "earlier results: %s.",
            folder,
            listing(kept),
        )
