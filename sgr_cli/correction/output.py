"""Choose the format of a fix's output, check its path, and write tables and files of labels."""

import logging
from enum import Enum, auto
from pathlib import Path

import pandas as pd

from sgr_cli.common.csv_text import csv_text
from sgr_cli.common.errors import InputError, listing
from sgr_cli.common.files import check_outputs, new_folder, write_atomically
from sgr_cli.correction.fix_plan import FixPlan
from sgr_cli.correction.verdicts.protection import check_no_verdicts, unused_name
from sgr_cli.datasets.compression import is_compressed
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.file_types import TABLE_EXTENSIONS
from sgr_cli.datasets.formats import Table
from sgr_cli.datasets.formats.multipart import MultipartTable
from sgr_cli.datasets.formats.rewriting import rewrite_parts, rewrite_table
from sgr_cli.datasets.labels import FIX_COLUMNS

_DATA_EXTENSIONS = {*TABLE_EXTENSIONS, ".npy", ".npz", ".mat", ".tar"}
log = logging.getLogger(__name__)


class OutputKind(Enum):
    """What a fix writes."""

    TABLE = auto()  # the source table, in its own format
    TABLE_FOLDER = auto()  # the same for each file of a folder of tables
    CLASS_FOLDERS = auto()  # images, in one folder per class
    LABELS_FILE = auto()  # a CSV of names and labels, for any other source


def choose_output_kind(out: Path, dataset: Dataset) -> OutputKind:
    """Return what to write. That depends on the source and, for images, on the name `out`."""
    table = _rewritable_table(dataset)
    if table is not None and table.is_folder:
        return OutputKind.TABLE_FOLDER
    if dataset.files and not _is_file_name(out) and not dataset.origin.votes_by_position:
        return OutputKind.CLASS_FOLDERS
    return OutputKind.LABELS_FILE if table is None else OutputKind.TABLE


def suggest_output_name(source: str, dataset: Dataset) -> str:
    """Return an unused path for the corrected data, for the `sgr fix` command that is suggested."""
    path, table = Path(source).resolve(), _rewritable_table(dataset)
    extension = ""
    if not path.is_dir():
        extension = path.suffix if table is None else table.extension
    stem = path.name[: len(path.name) - len(extension)]
    name = f"{stem}-fixed{extension}"
    kind = choose_output_kind(Path(name), dataset)
    if table is None and not (path.is_dir() and kind is OutputKind.CLASS_FOLDERS):
        name, extension = f"{stem}-labels.csv", ".csv"
    # It goes in the working folder, unless that is inside the source.
    folder = path.parent if Path.cwd().is_relative_to(path) else Path()
    return str(unused_name(folder / name, extension))


def check_output_path(out: Path, dataset: Dataset, inputs: list[Path]) -> None:
    """Refuse an output that would overwrite something, or whose extension belies its format."""
    kind, table = choose_output_kind(out, dataset), _rewritable_table(dataset)
    if kind is OutputKind.TABLE_FOLDER and _is_file_name(out):
        raise InputError(
            f"A folder of tables is written as a folder, but {out} names a file. "
            "Give --out a name without an extension."
        )
    if kind in (OutputKind.TABLE_FOLDER, OutputKind.CLASS_FOLDERS):
        _check_new_folder(out, inputs)
        return

    check_outputs([out], [*inputs, *dataset.origin.files])
    if table is None:
        check_no_verdicts(out, FIX_COLUMNS)
        extensions, reason = [".csv", ".txt"], "The fix of this source is a file of labels"
    else:
        check_no_verdicts(out, table.header)
        extensions, reason = [table.extension], "A table is written in its own format"
        if table.delimiter is not None and not is_compressed(table.path):
            extensions += [".csv", ".txt", ".tsv"] if table.delimiter == "\t" else [".csv", ".txt"]
    if not out.name.lower().endswith(tuple(extensions)) and not _is_device(out):
        raise InputError(f"{reason}, so {out} must end in {extensions[0]}.")


def _check_new_folder(out: Path, inputs: list[Path]) -> None:
    if out.is_file() or (out.is_dir() and (any(out.iterdir()) or out.samefile("."))):
        raise InputError(f"{out} exists already. Name a new folder.")
    for source in filter(Path.is_dir, inputs):
        if out.resolve().is_relative_to(source.resolve()):
            raise InputError(f"{out} would lie among the samples. Name a folder outside {source}.")


def write_tables(plan: FixPlan, out: Path) -> None:
    """Write any kind of output but class folders, readable only by who may read the source."""
    origin, table = plan.dataset.origin, _rewritable_table(plan.dataset)
    source = next(iter(origin.files), None)
    if table is None or origin.label_column is None or origin.rows is None:
        write_atomically({out: _format_labels_file(plan)}, private_as=source)
        return

    # The plan counts samples, and `origin.rows` has each sample's row in the table.
    labels = {int(origin.rows[row]): label for row, label in plan.new_labels.items()}
    removed = origin.rows[list(plan.removed)].tolist()
    if not isinstance(table, MultipartTable):
        content = rewrite_table(table, origin.label_column, labels, removed)
        write_atomically({out: content}, private_as=source)
        return
    with new_folder(out, private_as=source) as draft:
        for name, content in rewrite_parts(table, origin.label_column, labels, removed):
            write_atomically({draft / name: content}, private_as=table.path / name)
    if other_files := [name for name in origin.skipped if not name.startswith("column ")]:
        log.warning("Not copied, since they are not part of the data: %s.", listing(other_files))


def _format_labels_file(plan: FixPlan) -> str:
    """Return a CSV with each sample's name, its label and whether it is dropped.

    If the labels came from such a file, the samples that it dropped keep their lines.
    """
    origin = plan.dataset.origin
    labels = origin.raw_labels.tolist()
    samples = (
        (name, plan.new_labels.get(row, labels[row]), row in plan.removed)
        for row, name in enumerate(plan.dataset.names)
    )
    lines = [
        (origin.dropped[line], "", True) if line in origin.dropped else next(samples)
        for line in range(len(labels) + len(origin.dropped))
    ]
    return csv_text(pd.DataFrame(lines, columns=FIX_COLUMNS))


def _rewritable_table(dataset: Dataset) -> Table | None:
    """Return the source, if it is a table that holds its labels and whose format can be edited."""
    table = dataset.origin.table
    if table is not None and dataset.origin.holds_labels and table.can_rewrite:
        return table
    return None


def _is_file_name(out: Path) -> bool:
    return out.suffix.lower() in _DATA_EXTENSIONS or is_compressed(out) or _is_device(out)


def _is_device(out: Path) -> bool:
    """Return whether the path is a device or a pipe, such as /dev/stdout."""
    is_special = out.exists() and not out.is_file() and not out.is_dir()
    return is_special or out.parts[:2] == ("/", "dev")
