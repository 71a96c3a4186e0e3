"""Labels that are kept apart from the samples."""

import csv
import logging
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError
from sgr_cli.common.files import expanded
from sgr_cli.datasets.arrays.variables import read_variables
from sgr_cli.datasets.dataset import Dataset, groups_of, splits_of, with_labels, with_origin
from sgr_cli.datasets.formats import Table, key, lines, read_table, read_text
from sgr_cli.datasets.labels import NO, YES, clean_labels, label_array
from sgr_cli.datasets.labels.matching import match_rows, rows_in_order
from sgr_cli.datasets.options import DataSection
from sgr_cli.datasets.tables import NAME_THE_LABEL

OWN_COLUMNS = ["sample", "label", "drop"]  # of the file that `sgr fix` writes
_ALWAYS_TABLES = (".xlsx", ".xlsm", ".parquet", ".pq", ".json", ".jsonl", ".ndjson", ".arff")
_DELIMITER = re.compile("[,;\t|]")
log = logging.getLogger(__name__)


def count_labels(options: DataSection) -> int:
    """How many labels the file has, which tells whether an array's samples are its columns."""
    return len(_read(_path(options), options, 0, quiet=True))


def attach_labels(dataset: Dataset, options: DataSection) -> Dataset:
    """The data set with the file's labels, and without the samples that the file drops."""
    path = _path(options)
    found = _read(path, options, len(dataset))
    dataset = with_origin(dataset, files=[*dataset.origin.files, path])
    if not isinstance(found, Table):
        rows_in_order(len(found), dataset, path)
        for name, values in (
            (options.truth, dataset.truth),
            (options.group, dataset.groups),
            (options.split, dataset.splits),
        ):
            if name and values is None:
                raise InputError(f"Neither the data nor {path} has a column {name!r}.")
        return with_labels(dataset, found)
    if found.header == OWN_COLUMNS:  # --label and --id then speak of the source's columns
        options = options.model_copy(update={"label": None, "id": None})
    label = found.require(options.label or found.label, NAME_THE_LABEL)
    dataset, rows = match_rows(found, label, dataset, options.id)

    def cells(position: int) -> np.ndarray:
        return label_array([*found.strings(position), ""])[rows]

    dataset = with_labels(dataset, cells(label))
    if options.truth and dataset.truth is None:
        dataset = replace(dataset, truth=cells(found.require(options.truth)))
    if options.group and dataset.groups is None:
        dataset = replace(dataset, groups=groups_of(cells(found.require(options.group))))
    if options.split and dataset.splits is None:
        dataset = replace(dataset, splits=splits_of(cells(found.require(options.split)), path))
    if found.votes is not None:
        samples = pd.Series(np.flatnonzero(rows >= 0), rows[rows >= 0])
        votes = found.votes[found.votes["row"].isin(samples.index)]
        dataset = replace(dataset, votes=votes.assign(row=votes["row"].map(samples)))
    drop = found.find("drop")
    if drop is None or drop == label:
        return dataset
    return _without_dropped(dataset, found, drop, rows)


def _without_dropped(dataset: Dataset, table: Table, drop: int, rows: np.ndarray) -> Dataset:
    marks = np.char.lower(label_array([*table.strings(drop), ""]))[rows]
    unclear = np.flatnonzero(~np.isin(marks, [*YES, *NO]))
    if len(unclear):
        raise InputError(
            f"{table.place(rows[unclear[0]]).capitalize()} of {table.path} has "
            f"{str(marks[unclear[0]])!r} under drop. Write True or False."
        )
    dropped = np.isin(marks, list(YES))
    if dropped.all():
        raise InputError(f"{table.path} drops every sample.")
    if not dropped.any():
        return dataset
    log.info("Leaving out the samples that %s drops: %d.", table.path, dropped.sum())
    names = {row: dataset.names[row] for row in np.flatnonzero(dropped).tolist()}
    return with_origin(dataset.subset(np.flatnonzero(~dropped)), dropped=names)


def _path(options: DataSection) -> Path:
    path = expanded(options.labels or "")
    if not path.exists():
        raise InputError(f"No such file of labels: {path}. To name a column, use --label.")
    return path


def _read(path: Path, options: DataSection, count: int, quiet: bool = False) -> Table | np.ndarray:
    ending, label = path.suffix.lower(), options.label or "label"
    if ending == ".npy":
        (vector,) = read_variables(path).values()
        if not vector.size or vector.size not in vector.shape:
            raise InputError(f"{path} holds no vector with one label for each sample.")
        return vector.ravel()
    if ending in _ALWAYS_TABLES:
        return read_table(path, [label], quiet=quiet)
    if ending in (".npz", ".mat", ".xls", ".ods") or path.is_dir():
        raise InputError(
            f"Labels cannot be read from {path}. Give a table, a .npy vector, or a text file "
            "with one label a line."
        )
    limits.check_limit(f"bytes in {path}", path.stat().st_size, limits.TABLE_BYTES, "Use fewer.")
    with path.open("rb") as file:
        if file.readline(100) == f"{','.join(OWN_COLUMNS)}\n".encode():  # so --encoding is not its
            return read_table(path, OWN_COLUMNS, quiet=quiet)
    texts = [line.strip() for line in lines(read_text(path, options.encoding)[0])]
    top = [text for text in texts[:30] if text]
    split = [_DELIMITER.split(text.replace('"', "")) for text in top]
    has_header = any(len(cells) > 1 and key(label) in map(key, cells) for cells in split)
    n_wide = sum(bool(_DELIMITER.search(re.sub('"[^"]*"', "", text))) for text in top)
    if has_header or (ending in (".csv", ".tsv") and 2 * n_wide > len(top)):
        header = has_header or options.header is not False
        return read_table(path, [label], encoding=options.encoding, header=header, quiet=quiet)
    return _one_a_line(texts, label, count)


def _one_a_line(texts: list[str], label: str, count: int) -> np.ndarray:
    """An empty line is a sample without a label, unless it trails the last sample's."""
    texts = [",".join(next(csv.reader([x]))) if x.startswith('"') else x for x in texts]
    if texts and key(texts[0]) in (key(label), "label", "labels"):
        texts = texts[1:]
    while texts and not texts[-1] and len(texts) > count:
        texts.pop()
    if texts and all(re.fullmatch(r"-?\d\.\d{18}e[-+]\d+|nan", text) for text in texts):
        return clean_labels(np.array(texts, float))  # as numpy.savetxt writes numbers
    return label_array(texts)
