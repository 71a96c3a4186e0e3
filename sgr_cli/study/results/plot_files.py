"""The figures, tables and pages that `sgr plot` wrote. Only these are ever replaced or removed.

Their checksums lie beside them, so that drawing leaves the run's manifest as it is.
"""

import json
import logging
from collections.abc import Mapping
from itertools import count
from pathlib import Path

from sgr_cli.common.errors import listing
from sgr_cli.common.files import write_atomically
from sgr_cli.study.results.manifest import checksum

_RECORD = ".drawn.json"
log = logging.getLogger(__name__)


def is_as_written(path: Path, recorded: str | None) -> bool:
    return path.is_file() and checksum(path.read_bytes()) == recorded


def write_plot_files(folder: Path, contents: Mapping[str, str | bytes]) -> list[Path]:
    """Write the files, but for those that the user made or edited. Returns what it wrote."""
    record = _read_record(folder)
    data = {
        name: x.encode(errors="replace") if isinstance(x, str) else x
        for name, x in contents.items()
    }
    sums = {name: checksum(content) for name, content in data.items()}
    foreign = [
        name
        for name in data
        if (path := folder / name).exists()
        and not (is_as_written(path, record.get(name)) or is_as_written(path, sums[name]))
    ]
    if foreign and has_unrecorded_drawings(folder):
        moved = [_set_aside(folder / name).name for name in foreign]
        log.warning("In %s, earlier files are kept as %s.", folder, listing(moved))
    elif foreign:
        log.warning(
            "These files in %s are not as sgr wrote them, so they stay: %s. Remove or rename one "
            "to have it drawn.",
            folder,
            listing(foreign),
        )
        data = {name: content for name, content in data.items() if name not in foreign}
    record |= {name: sums[name] for name in data}
    text = json.dumps(record, indent=2, sort_keys=True) + "\n"
    files = data | {_RECORD: text.encode()}
    sums[_RECORD] = checksum(files[_RECORD])
    write_atomically(
        {
            folder / name: content
            for name, content in files.items()
            if not is_as_written(folder / name, sums[name])
        }
    )
    return [folder / name for name in data]


def remove_drawn(folder: Path) -> list[str]:
    """Remove what was drawn from earlier numbers. Returns the files that stay, since edited."""
    record, edited = _read_record(folder), []
    for name, recorded in record.items():
        if is_as_written(folder / name, recorded):
            (folder / name).unlink()
        elif (folder / name).exists():
            edited.append(name)
    if record:
        (folder / _RECORD).unlink()
    return edited


def _read_record(folder: Path) -> dict[str, str]:
    try:
        record = json.loads((folder / _RECORD).read_bytes())
    except (OSError, ValueError):
        return {}
    names = record if isinstance(record, dict) else []
    return {name: record[name] for name in names if Path(name).name == name}


def has_unrecorded_drawings(folder: Path) -> bool:
    """Whether a release that kept no record drew here. Its files may have been edited since."""
    page = folder / "report.html"
    return (
        not _read_record(folder) and page.is_file() and b"<title>Label noise" in page.read_bytes()
    )


def _set_aside(path: Path) -> Path:
    names = (path.with_suffix(f".old{n or ''}{path.suffix}") for n in count())
    return path.rename(next(name for name in names if not name.exists()))
