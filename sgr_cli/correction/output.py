"""Writing corrected data: the form that it takes, and the names that it may have."""

import logging
from pathlib import Path
from typing import Literal

import pandas as pd

from sgr_cli.common.csv_text import csv_text
from sgr_cli.common.errors import InputError, listing
from sgr_cli.common.files import check_outputs, new_folder, write_atomically
from sgr_cli.correction.fix_plan import Correction
from sgr_cli.correction.verdicts.protection import check_new_folder, check_no_verdicts, unused_name
from sgr_cli.datasets.compression import is_compressed
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.file_types import TABLE_EXTENSIONS
from sgr_cli.datasets.formats import Table
from sgr_cli.datasets.formats.multipart import MultipartTable
from sgr_cli.datasets.formats.rewriting import rewrite_parts, rewrite_table
from sgr_cli.datasets.labels.files import FIX_COLUMNS

_FILE_ENDINGS = {*TABLE_EXTENSIONS, ".npy", ".npz", ".mat", ".tar"}
log = logging.getLogger(__name__)


def form_of(out: Path, dataset: Dataset) -> Literal["table", "parts", "images", "labels"]:
    """What is written: the source's table or folder of tables, class folders, or labels alone."""
    table = _own_table(dataset)
    if table is not None and table.is_folder:
        return "parts"
    if dataset.files and not _names_a_file(out) and not dataset.origin.votes_by_position:
        return "images"
    return "labels" if table is None else "table"


def suggest_output_name(source: str, dataset: Dataset) -> str:
    """A name to offer for the corrected data, which nothing has yet."""
    path, table = Path(source).resolve(), _own_table(dataset)
    if path.is_dir():
        ending, stem = "", path.name
    else:
        ending = path.suffix if table is None else table.extension
        stem = path.name[: len(path.name) - len(ending)]
    name = f"{stem}-fixed{ending}"
    if table is None and not (path.is_dir() and form_of(Path(name), dataset) == "images"):
        name, ending = f"{stem}-labels.csv", ".csv"
    folder = path.parent if Path.cwd().is_relative_to(path) else Path()
    return str(unused_name(folder / name, ending))


def check_out(out: Path, dataset: Dataset, inputs: list[Path]) -> None:
    """It must harm nothing, and its name must say what it is, since programs go by that."""
    form, table = form_of(out, dataset), _own_table(dataset)
    if form == "parts" and _names_a_file(out):
        raise InputError(f"A folder of tables comes back as a folder, so {out} cannot be its name.")
    if form in ("parts", "images"):
        check_new_folder(out, inputs)
        return
    check_outputs([out], [*inputs, *dataset.origin.files])
    check_no_verdicts(out, FIX_COLUMNS if table is None else table.header)
    endings = [".csv", ".txt"] if table is None else [table.extension]
    if table is not None and table.delimiter is not None and not is_compressed(table.path):
        endings += [".csv", ".txt", *([".tsv"] if table.delimiter == "\t" else [])]
    if out.name.lower().endswith(tuple(endings)) or _is_device(out):
        return
    if table is None:
        raise InputError(f"This source gets a file of labels, so {out} must end in .csv.")
    raise InputError(f"A table comes back in its own format, so {out} must end in {endings[0]}.")


def write_tables(correction: Correction, out: Path) -> None:
    """Write any form but class folders. It is as private as the source."""
    origin, table = correction.dataset.origin, _own_table(correction.dataset)
    source = next(iter(origin.files), None)
    if table is None or origin.label_column is None or origin.rows is None:
        write_atomically({out: _labels_file(correction)}, private_as=source)
        return
    labels = {int(origin.rows[row]): label for row, label in correction.changes.items()}
    edits = origin.label_column, labels, origin.rows[list(correction.gone)].tolist()
    if not isinstance(table, MultipartTable):
        write_atomically({out: rewrite_table(table, *edits)}, private_as=source)
        return
    with new_folder(out, private_as=source) as draft:
        for name, content in rewrite_parts(table, *edits):
            write_atomically({draft / name: content}, private_as=table.path / name)
    if others := [name for name in origin.skipped if not name.startswith("column ")]:
        log.warning("Not copied, since they are no parts of the data: %s.", listing(others))


def _labels_file(correction: Correction) -> str:
    origin = correction.dataset.origin
    labels = origin.raw_labels.tolist()
    kept = (
        (name, correction.changes.get(row, labels[row]), row in correction.gone)
        for row, name in enumerate(correction.dataset.names)
    )
    earlier = origin.dropped  # by the file of labels that was read
    rows = [
        (earlier[at], "", True) if at in earlier else next(kept)
        for at in range(len(labels) + len(earlier))
    ]
    return csv_text(pd.DataFrame(rows, columns=FIX_COLUMNS))


def _own_table(dataset: Dataset) -> Table | None:
    """The source, if it is a table that holds the labels and can come back in its own format."""
    table = dataset.origin.table
    is_own = table is not None and dataset.origin.holds_labels and table.can_rewrite
    return table if is_own else None


def _names_a_file(out: Path) -> bool:
    return out.suffix.lower() in _FILE_ENDINGS or is_compressed(out) or _is_device(out)


def _is_device(out: Path) -> bool:
    return out.parts[:2] == ("/", "dev") or (
        out.exists() and not out.is_file() and not out.is_dir()
    )
