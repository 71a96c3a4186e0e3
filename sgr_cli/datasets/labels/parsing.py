"""Reading the file that --labels names: a table, arrays, a JSON list or lines of text."""

import csv
import json
import re
from pathlib import Path

import numpy as np

from sgr_cli.common.errors import InputError
from sgr_cli.common.files import expand_user, wrap_parse_errors
from sgr_cli.datasets.arrays.loaders import read_variables
from sgr_cli.datasets.arrays.variables import Variables, as_label_vector, select_labels
from sgr_cli.datasets.compression import check_file_sizes
from sgr_cli.datasets.conventions import column_key, is_number
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.file_types import ARRAY_FORMATS, IMAGE_EXTENSION, get_extension
from sgr_cli.datasets.formats import Table, iter_lines, read_table, read_text
from sgr_cli.datasets.formats.arrow import cell_to_text, make_column
from sgr_cli.datasets.join import match_by_name
from sgr_cli.datasets.labels import FIX_COLUMNS, clean_labels, label_array
from sgr_cli.datasets.options import DataSection
from sgr_cli.datasets.unsupported import detect_supported_format

_N_LINES_SAMPLED = 30  # to find out how a text file is laid out
_DELIMITER = re.compile("[,;\t|]")
# A name may hold any separator. It ends with an image's extension, or else at the last separator.
_SEPARATOR = r" *(?P<separator>[\t;,| ]) *"
_EXTENSION = IMAGE_EXTENSION.pattern.removesuffix("$")
_IMAGE_LINE = re.compile(rf'(?i)"?(?P<name>.+{_EXTENSION})"?(?:{_SEPARATOR}(?P<label>.*))?')
_NAME_LINE = re.compile(rf'"?(?P<name>.+?)"?{_SEPARATOR}(?P<label>[^\s;,|]+)')
_SAVETXT_NUMBER = re.compile(r"-?\d\.\d{18}e[-+]\d+|nan")  # as numpy.savetxt writes one


class _LinesTable(Table):
    def describe_row(self, row: int) -> str:
        return f"line {self.rows[row] + 1}"


def label_file_path(options: DataSection) -> Path:
    """Return the path of the file of labels, if there is such a file and it can be read."""
    path = expand_user(options.labels or "")
    if not path.exists():
        raise InputError(f"No such file of labels: {path}. To name a column, use --label.")
    if path.is_dir() or get_extension(path) in (".xls", ".ods"):
        raise InputError(
            f"Labels cannot be read from {path}. Give a table, a vector, or a text file with a "
            "line for each sample."
        )
    return path


def count_labels(options: DataSection) -> int:
    """Return how many labels the file holds."""
    path = label_file_path(options)
    found = read_label_file(path, options, None)
    return len(found if isinstance(found, Table) else select_vector(found, options.label, path))


def read_label_file(path: Path, options: DataSection, dataset: Dataset | None) -> Table | Variables:
    """Return a table, or arrays by name if the file holds nothing but labels.

    The `dataset` helps to interpret lines of text. Without it, no notice is logged.
    """
    file_format, label = detect_supported_format(path), options.label or "label"
    quiet = dataset is None
    if file_format in ARRAY_FORMATS:
        return read_variables(path)
    if file_format in ("workbook", "parquet", "arff"):
        return read_table(path, [label], quiet=quiet)
    check_file_sizes([path], path)
    with path.open("rb") as file:
        is_from_fix = file.readline(100) == f"{','.join(FIX_COLUMNS)}\n".encode()
    if is_from_fix:  # which is UTF-8, whatever --encoding says of the source
        return read_table(path, FIX_COLUMNS, quiet=quiet)
    if file_format == "json_records":
        text = read_text(path)[0]
        if re.match(r"\s*\[\s*[^\s{\]]", text):  # a list of anything but objects
            return {label: _parse_json_list(text, path)}
        return read_table(path, [label], quiet=quiet)
    return _read_text_file(path, options, dataset)


def select_vector(variables: Variables, name: str | None, path: Path) -> np.ndarray:
    """Return the labels in the variable `name`. A lone variable serves whatever its name."""
    first, *others = variables.values() or [np.empty(0)]
    if not others and first.ndim == 1:
        return first
    return select_labels(path, variables, name if others else None)


def _read_text_file(path: Path, options: DataSection, dataset: Dataset | None) -> Table | Variables:
    """Read a delimited table, lines of a name and a label, or lines of a label alone."""
    label = options.label or "label"
    lines = [line.strip() for line in iter_lines(read_text(path, options.encoding)[0])]
    top = [line for line in lines[:_N_LINES_SAMPLED] if line]
    rows = [_DELIMITER.split(line.replace('"', "")) for line in top]
    has_header = any(len(row) > 1 and column_key(label) in map(column_key, row) for row in rows)
    may_have_header = options.header is not False
    if not has_header and may_have_header and (table := _parse_named_lines(lines, path, dataset)):
        return table
    n_delimited = sum(bool(_DELIMITER.search(re.sub('"[^"]*"', "", line))) for line in top)
    if has_header or (get_extension(path) in (".csv", ".tsv") and n_delimited > len(top) / 2):
        header, quiet = has_header or may_have_header, dataset is None
        return read_table(path, [label], encoding=options.encoding, header=header, quiet=quiet)
    return {label: _parse_label_lines(lines, label, len(dataset or ()))}


def _parse_named_lines(lines: list[str], path: Path, dataset: Dataset | None) -> Table | None:
    """Parse lines such as `cats/1.png 0`. Return None if most do not begin with a sample's name."""
    trimmed = (line.rstrip("\t;,| ") for line in lines)  # a spreadsheet adds its empty cells
    by_number = {
        n: line for n, line in enumerate(trimmed) if line and not line.startswith(("# ", "sep="))
    }
    top = list(by_number.values())[:_N_LINES_SAMPLED]
    if sum(bool(_IMAGE_LINE.fullmatch(line)) for line in top) > len(top) / 2:
        pattern = _IMAGE_LINE
    elif dataset and dataset.origin.is_named and _count_named(top, dataset, path) > len(top) / 2:
        pattern = _NAME_LINE
    else:
        return None
    if re.search(r"(?i)\b(label|class)", top[0]) and not _IMAGE_LINE.fullmatch(top[0]):
        del by_number[next(iter(by_number))]  # a header
    names, labels = [], []
    for number, line in by_number.items():
        match = pattern.fullmatch(line)
        if not match or _is_several_cells(match["label"] or "", match["separator"]):
            raise InputError(
                f"Line {number + 1} of {path} is not a path and one label: {line[:60]!r}. Correct "
                "it or, for a table, name the column of labels with --label."
            )
        names.append(match["name"])
        labels.append(_unquote(match["label"] or ""))
    columns = [make_column(names), make_column(labels)]
    return _LinesTable(path, ["sample", "label"], columns, np.array(list(by_number)))


def _parse_label_lines(lines: list[str], header: str, n_samples: int) -> np.ndarray:
    """Parse a label on each line. An empty line is a missing label, but for surplus last ones."""
    labels = list(map(_unquote, lines))
    if labels and column_key(labels[0]) in (column_key(header), "label", "labels"):
        labels = labels[1:]
    while labels and not labels[-1] and len(labels) > n_samples:
        labels.pop()
    if labels and all(map(_SAVETXT_NUMBER.fullmatch, labels)):
        return clean_labels(np.array(labels, float))
    return label_array(labels)


def _parse_json_list(text: str, path: Path) -> np.ndarray:
    """Parse a list of labels, with null for a missing one, or of one-hot rows."""
    with wrap_parse_errors(path):
        values = json.loads(text)
        if all(isinstance(value, int | float) for value in values):
            return np.array(values)
        if not any(isinstance(value, list | dict) for value in values):
            return label_array(list(map(cell_to_text, values)))
        if (labels := as_label_vector(np.array(values))) is None:
            raise InputError(f"{path} does not hold one label for each sample.")
        return labels


def _count_named(lines: list[str], dataset: Dataset, path: Path) -> int:
    """Count the distinct samples that the lines begin with. Labels such as "1 star" name few."""
    names = [match["name"] for line in lines if (match := _NAME_LINE.fullmatch(line))]
    return len(set(match_by_name(names, dataset, path)[0]) - {-1})


def _is_several_cells(label: str, separator: str | None) -> bool:
    if separator == " ":  # a class may hold spaces too, but not one that is made of numbers
        return " " in label and all(map(is_number, label.split()))
    return bool(separator and separator in label and not label.startswith('"'))


def _unquote(text: str) -> str:
    return ",".join(next(csv.reader([text]))) if text.startswith('"') else text
