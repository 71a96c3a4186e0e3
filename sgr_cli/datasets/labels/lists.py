"""Text with a line for each sample, and JSON that lists labels alone."""

import csv
import json
import re
from pathlib import Path

import numpy as np

from sgr_cli.common.errors import InputError
from sgr_cli.common.files import wrap_parse_errors
from sgr_cli.datasets.arrays.variables import as_label_vector
from sgr_cli.datasets.conventions import column_key, is_number
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.file_types import IMAGE_EXTENSION
from sgr_cli.datasets.formats import Table
from sgr_cli.datasets.formats.arrow import cell_to_text, make_column
from sgr_cli.datasets.join import match_by_name
from sgr_cli.datasets.labels import clean_labels, label_array

# A path may hold any separator. It ends with an image's ending, or else at the last separator.
_GAP, _ENDING = r" *(?P<gap>[\t;,| ]) *", IMAGE_EXTENSION.pattern.removesuffix("$")
_AFTER_ENDING = re.compile(rf'(?i)"?(.+{_ENDING})"?(?:{_GAP}(?P<label>.*))?')
_AFTER_LAST = re.compile(rf'"?(.+?)"?{_GAP}(?P<label>[^\s;,|]+)')


class _ListTable(Table):
    def describe_row(self, row: int) -> str:
        return f"line {self.rows[row] + 1}"


def named_lines(texts: list[str], path: Path, dataset: Dataset | None) -> Table | None:
    """Lines such as `cats/1.png 0` or `cats/1.png;0`. None if they do not begin with names."""
    bare = (text.rstrip("\t;,| ") for text in texts)  # a spreadsheet adds its empty cells
    filled = {
        n: text for n, text in enumerate(bare) if text and not text.startswith(("# ", "sep="))
    }
    top = list(filled.values())[:30]
    if 2 * sum(bool(_AFTER_ENDING.fullmatch(text)) for text in top) > len(top):
        pattern = _AFTER_ENDING
    elif dataset and dataset.origin.is_named and 2 * _count_named(top, dataset, path) > len(top):
        pattern = _AFTER_LAST
    else:
        return None
    if re.search(r"(?i)\b(label|class)", top[0]) and not _AFTER_ENDING.fullmatch(top[0]):
        del filled[next(iter(filled))]  # a header
    names, labels = [], []
    for number, text in filled.items():
        found = pattern.fullmatch(text)
        if not found or _has_more_cells(found["label"] or "", found["gap"]):
            raise InputError(
                f"Line {number + 1} of {path} is not a path and one label: {text[:60]!r}. Correct "
                "it or, for a table, name the column of labels with --label."
            )
        names.append(found[1])
        labels.append(_unquoted(found["label"] or ""))
    columns = [make_column(names), make_column(labels)]
    return _ListTable(path, ["sample", "label"], columns, np.array(list(filled)))


def one_a_line(texts: list[str], label: str, count: int) -> np.ndarray:
    """An empty line is a sample without a label, unless it trails the last sample's."""
    texts = list(map(_unquoted, texts))
    if texts and column_key(texts[0]) in (column_key(label), "label", "labels"):
        texts = texts[1:]
    while texts and not texts[-1] and len(texts) > count:
        texts.pop()
    if texts and all(re.fullmatch(r"-?\d\.\d{18}e[-+]\d+|nan", text) for text in texts):
        return clean_labels(np.array(texts, float))  # as numpy.savetxt writes numbers
    return label_array(texts)


def json_list(text: str, path: Path) -> np.ndarray:
    """A list of labels, with null for none, or of one-hot rows."""
    with wrap_parse_errors(path):
        values = json.loads(text)
        if all(isinstance(x, int | float) for x in values):
            return np.array(values)
        if not any(isinstance(x, list | dict) for x in values):
            return label_array(list(map(cell_to_text, values)))
        if (vector := as_label_vector(np.array(values), None)) is None:
            raise InputError(f"{path} does not hold one label for each sample.")
        return vector


def _count_named(texts: list[str], dataset: Dataset, path: Path) -> int:
    """How many samples the lines begin with. Labels such as "1 star" would name one many times."""
    keys = [found[1] for text in texts if (found := _AFTER_LAST.fullmatch(text))]
    return len(set(match_by_name(keys, dataset, path)[0]) - {-1})


def _has_more_cells(label: str, gap: str | None) -> bool:
    if gap == " ":  # which a class may hold too, unless it is a number
        return " " in label and all(map(is_number, label.split()))
    return bool(gap and gap in label and not label.startswith('"'))


def _unquoted(text: str) -> str:
    return ",".join(next(csv.reader([text]))) if text.startswith('"') else text
