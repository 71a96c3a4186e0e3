"""Write and remove the figures, tables and pages of `sgr plot`, sparing those that the user edited.

Their checksums are kept in a file of their own, so that plotting never changes the manifest.
"""

import json
import logging
from collections.abc import Mapping
from itertools import count
from pathlib import Path

from sgr_cli.common.errors import listing
from sgr_cli.common.files import write_atomically
from sgr_cli.study.results.manifest import checksum, has_checksum

_CHECKSUMS = ".drawn.json"
log = logging.getLogger(__name__)


def write_plot_files(folder: Path, contents: Mapping[str, str | bytes]) -> list[Path]:
    """Write the files, except over those that the user made or edited, and return their paths."""
    recorded = _read_checksums(folder)
    files = {
        name: content.encode(errors="replace") if isinstance(content, str) else content
        for name, content in contents.items()
    }
    checksums = {name: checksum(content) for name, content in files.items()}
    changed = {
        name: files[name] for name in files if not has_checksum(folder / name, checksums[name])
    }
    in_the_way = [
        name
        for name in changed
        if (folder / name).exists() and not has_checksum(folder / name, recorded.get(name))
    ]
    if in_the_way and has_untracked_plots(folder):
        backups = [_back_up(folder / name).name for name in in_the_way]
        log.warning("In %s, earlier files are kept as %s.", folder, listing(backups))
    elif in_the_way:
        log.warning(
            "These files in %s are not as sgr wrote them, so they stay: %s. Remove or rename one "
            "to have it drawn.",
            folder,
            listing(in_the_way),
        )
        for name in in_the_way:
            del changed[name], checksums[name]

    record = (json.dumps(recorded | checksums, indent=2, sort_keys=True) + "\n").encode()
    if not has_checksum(folder / _CHECKSUMS, checksum(record)):
        changed[_CHECKSUMS] = record
    write_atomically({folder / name: content for name, content in changed.items()})
    return [folder / name for name in checksums]


def remove_plot_files(folder: Path) -> list[str]:
    """Remove the files that `sgr plot` wrote. Return the names of the edited ones, which stay."""
    recorded = _read_checksums(folder)
    edited = remove_unedited(folder, recorded)
    if recorded:
        (folder / _CHECKSUMS).unlink()
    return edited


def remove_unedited(folder: Path, checksums: dict[str, str]) -> list[str]:
    """Remove the files that still have these checksums, and return the names of the others."""
    for name, recorded in checksums.items():
        if has_checksum(folder / name, recorded):
            (folder / name).unlink()
    return [name for name in checksums if (folder / name).exists()]


def has_untracked_plots(folder: Path) -> bool:
    """Return whether a release that kept no checksums plotted here, so that edits do not show."""
    page = folder / "report.html"
    if _read_checksums(folder) or not page.is_file():
        return False
    return b"<title>Label noise" in page.read_bytes()


def _read_checksums(folder: Path) -> dict[str, str]:
    """Return the recorded checksums by file name, or none if the record is missing or damaged."""
    try:
        recorded = json.loads((folder / _CHECKSUMS).read_bytes())
    except (OSError, ValueError):
        return {}
    if not isinstance(recorded, dict):
        return {}
    # A name with a path in it could have a file outside of the folder removed.
    return {name: value for name, value in recorded.items() if Path(name).name == name}


def _back_up(path: Path) -> Path:
    """Rename a.png to the first free name of a.old.png, a.old1.png and so on, and return that."""
    names = (path.with_suffix(f".old{n or ''}{path.suffix}") for n in count())
    return path.rename(next(name for name in names if not name.exists()))
