"""Labels that are kept apart from the samples."""

import logging
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from sgr_cli.common.errors import InputError, listing
from sgr_cli.common.files import expand_user
from sgr_cli.datasets.arrays.loaders import read_variables
from sgr_cli.datasets.arrays.variables import Variables, select_labels
from sgr_cli.datasets.compression import check_file_sizes
from sgr_cli.datasets.conventions import column_key
from sgr_cli.datasets.dataset import (
    Dataset,
    encode_groups,
    parse_splits,
    with_labels,
    with_origin,
    with_own_votes,
)
from sgr_cli.datasets.file_types import ARRAY_FORMATS, get_extension
from sgr_cli.datasets.formats import Table, iter_lines, read_label_column, read_table, read_text
from sgr_cli.datasets.formats.arrow import make_column
from sgr_cli.datasets.join import (
    check_one_order,
    find_key_column,
    match_by_name,
    match_by_order,
    unknown_samples_error,
)
from sgr_cli.datasets.labels import NO, YES, clean_labels, label_array
from sgr_cli.datasets.labels.lists import json_list, named_lines, one_a_line
from sgr_cli.datasets.options import DataSection
from sgr_cli.datasets.tables.annotations import NAME_THE_LABEL, by_sample
from sgr_cli.datasets.tables.roles import with_split_column
from sgr_cli.datasets.unsupported import detect_supported_format

FIX_COLUMNS = ["sample", "label", "drop"]  # of the file that `sgr fix` writes
_DELIMITER = re.compile("[,;\t|]")
log = logging.getLogger(__name__)


def count_labels(options: DataSection) -> int:
    """How many labels the file has, which tells whether an array's samples are its columns."""
    path = _path(options)
    found = _read(path, options, None)
    return len(found if isinstance(found, Table) else _vector(found, options.label, path))


def attach_labels(dataset: Dataset, options: DataSection) -> Dataset:
    """The data set with the file's labels, and without the samples that the file drops."""
    path = _path(options)
    found = _read(path, options, dataset)
    dataset = with_origin(dataset, files=[*dataset.origin.files, path])
    if not isinstance(found, Table):
        return _with_vectors(dataset, found, options, path)
    if found.header[:2] == FIX_COLUMNS[:2] and set(found.header) <= set(FIX_COLUMNS):
        options = options.model_copy(update={"label": None, "id": None})  # they are the source's
    return _with_table(dataset, found, options)


def attach_metadata(dataset: Dataset, files: list[Path], options: DataSection) -> Dataset:
    """Images with the labels of the tables beside them, as Hugging Face lays them out.

    Tables without labels, such as those of captions, leave the classes to the images' folders.
    """
    root, label = dataset.origin.files[0], options.label or "label"
    table = read_table(
        root, [label], parts=dict.fromkeys(files), optional=[label], encoding=options.encoding
    )
    dataset = with_origin(dataset, files=[*dataset.origin.files, *files])
    if table.find(label) is None:
        beside = {file.parent for file in files}
        if not options.label and beside.isdisjoint(image.parent for image in dataset.files):
            return dataset
        reason = replace(table, path=files[0]).missing_column_message(label, NAME_THE_LABEL)
        return with_origin(with_labels(dataset, np.array([])), why_unlabelled=reason)
    if (position := table.find("file_name")) is not None:  # which starts from the table's folder
        names = enumerate(table.strings(position))
        paths = [(table.row_folder(row) / x).relative_to(root).as_posix() for row, x in names]
        table.columns[position] = make_column(paths)
        options = options.model_copy(update={"id": "file_name"})
    return with_origin(_with_table(dataset, table, options), why_unlabelled="", holds_labels=False)


def _with_vectors(dataset: Dataset, found: Variables, options: DataSection, path: Path) -> Dataset:
    """Labels by order: for all samples or, as noisy labels are published, for the training ones."""
    check_one_order(dataset, path)
    own = clean_labels(dataset.target) if len(dataset.target) else np.full(len(dataset), "")
    is_train = np.zeros(0, bool) if dataset.splits is None else dataset.splits == "train"

    def for_all(labels: np.ndarray) -> np.ndarray:
        if 0 < len(labels) == is_train.sum() < len(dataset):
            log.info("%s labels the training samples. The others keep their labels.", path)
            rows = np.concatenate([np.flatnonzero(is_train), np.flatnonzero(~is_train)])
            return np.concatenate([clean_labels(labels), own[~is_train]])[np.argsort(rows)]
        hint = " If its first line is a header, give it as --label."
        return labels[
            match_by_order(len(labels), dataset, path, hint * (len(labels) == len(own) + 1))
        ]

    if options.truth in found and len(found) > 1:
        dataset = replace(dataset, truth=for_all(_vector(found, options.truth, path)))
        found = {name: x for name, x in found.items() if name != options.truth or options.label}
    for name, values in (
        (options.truth, dataset.truth),
        (options.group, dataset.groups),
        (options.split, dataset.splits),
    ):
        if name and values is None:
            raise InputError(f"Neither the data nor {path} has a column {name!r}.")
    labels = for_all(_vector(found, options.label, path))
    if dataset.files:
        _tell_of_order(dataset, path)
    return with_labels(dataset, labels)


def _vector(found: Variables, name: str | None, path: Path) -> np.ndarray:
    first, *others = found.values() or [np.empty(0)]
    if not others and first.ndim == 1:
        return first
    return select_labels(path, found, None, name if others else None, "label")


def _with_table(dataset: Dataset, table: Table, options: DataSection) -> Dataset:
    if options.annotator and dataset.origin.table is None:
        table.require(options.annotator)
    table, options = by_sample(table, options), with_split_column(options, table)
    label = table.require(options.label or table.label, NAME_THE_LABEL)
    dataset, rows = _rows_of_samples(table, label, dataset, options.id)

    def cells(position: int) -> np.ndarray:
        return label_array([*read_label_column(table, position), ""])[rows]

    dataset = with_labels(dataset, cells(label))
    if options.truth and dataset.truth is None:
        dataset.truth = cells(table.require(options.truth))
    if options.group and dataset.groups is None:
        dataset.groups = encode_groups(cells(table.require(options.group)))
    if options.split and (dataset.splits is None or table.find(options.split) is not None):
        dataset.splits = parse_splits(cells(table.require(options.split)), table.path)
    if (votes := table.votes) is not None:
        samples = pd.Series(np.flatnonzero(rows >= 0), rows[rows >= 0])
        votes = votes[votes["row"].isin(samples.index)]
        dataset = with_own_votes(dataset, votes.assign(row=votes["row"].map(samples)))
    drop = table.find("drop")
    if drop is None or drop == label:
        return dataset
    return _without_dropped(dataset, table, cells(drop), rows)


def _rows_of_samples(
    table: Table, label: int, dataset: Dataset, stated_id: str | None
) -> tuple[Dataset, np.ndarray]:
    """The data set, perhaps with the table's names, and each sample's row of the table or -1."""
    path, is_named = table.path, dataset.origin.is_named
    position = find_key_column(table, [label], dataset, stated_id)
    if position is None:
        rows = match_by_order(len(table), dataset, path)
        others = (at for at in range(len(table.header)) if at != label and not table.is_nested(at))
        ids = (x for x in map(table.strings, others) if len(set(x)) > 0.9 * len(x))
        if (has_ids := any(x != dataset.names for x in ids)) or dataset.files:
            _tell_of_order(dataset, path, " To match by a column, use --id." * has_ids)
        return dataset, rows

    keys = table.strings(position)
    samples, unknown = match_by_name(keys, dataset, path)
    found = samples >= 0
    names = pd.Index(
        np.where(found, np.array(dataset.names, object)[samples], np.array(keys, object))
    )
    if names.has_duplicates:
        row = int(names.duplicated().argmax())
        raise InputError(
            f"In {path}, {table.describe_row(row)} names the sample {names[row]!r} "
            "a second time. Keep "
            "one row for each sample or, if each row is a vote, add --annotator COLUMN."
        )
    if unknown and not is_named and len(keys) == len(dataset):
        log.warning(
            "The samples have no names of their own, so they take those of %s, in its order.", path
        )
        return with_origin(replace(dataset, names=keys), is_named=True), np.arange(len(dataset))
    if unknown and not (is_named and found.any()):
        raise unknown_samples_error(unknown, dataset, path)
    if unknown:
        log.warning("Unused rows of %s, with no such sample: %s.", path, listing(unknown, 3))
    if not is_named and keys != dataset.names:
        log.warning(
            "The column %r of %s is taken for the samples' positions, counted from 0. If the "
            "labels are simply in the samples' order, give them alone, one on each line.",
            table.header[position],
            path,
        )
    rows = np.full(len(dataset), -1)
    rows[samples[found]] = np.flatnonzero(found)
    return dataset, rows


def _tell_of_order(dataset: Dataset, path: Path, hint: str = "") -> None:
    names = listing(dataset.names, 3)
    log.warning("%s names no samples, so it is matched in the order: %s.%s", path, names, hint)


def _without_dropped(
    dataset: Dataset, table: Table, cells: np.ndarray, rows: np.ndarray
) -> Dataset:
    marks = np.char.lower(cells)
    unclear = np.flatnonzero(~np.isin(marks, [*YES, *NO]))
    if len(unclear):
        raise InputError(
            f"In {table.path}, {table.describe_row(rows[unclear[0]])} has "
            f"{str(marks[unclear[0]])!r} "
            "under drop. Write True or False."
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
    path = expand_user(options.labels or "")
    if not path.exists():
        raise InputError(f"No such file of labels: {path}. To name a column, use --label.")
    if path.is_dir() or get_extension(path) in (".xls", ".ods"):
        raise InputError(
            f"Labels cannot be read from {path}. Give a table, a vector, or a text file with a "
            "line for each sample."
        )
    return path


def _read(path: Path, options: DataSection, dataset: Dataset | None) -> Table | Variables:
    """Without the data set, the labels are only counted, and no notice is given."""
    kind, label, quiet = detect_supported_format(path), options.label or "label", dataset is None
    if kind in ARRAY_FORMATS:
        return read_variables(path)
    if kind in ("workbook", "parquet", "arff"):
        return read_table(path, [label], quiet=quiet)
    check_file_sizes([path], path)
    with path.open("rb") as file:
        if file.readline(100) == f"{','.join(FIX_COLUMNS)}\n".encode():  # so --encoding is not its
            return read_table(path, FIX_COLUMNS, quiet=quiet)
    if kind == "json_records":
        text = read_text(path)[0]
        is_list = re.match(r"\s*\[\s*[^\s{\]]", text)
        return {label: json_list(text, path)} if is_list else read_table(path, [label], quiet=quiet)
    texts = [line.strip() for line in iter_lines(read_text(path, options.encoding)[0])]
    top = [text for text in texts[:30] if text]
    split = [_DELIMITER.split(text.replace('"', "")) for text in top]
    has_header = any(
        len(cells) > 1 and column_key(label) in map(column_key, cells) for cells in split
    )
    if (
        not has_header
        and options.header is not False
        and (table := named_lines(texts, path, dataset))
    ):
        return table
    n_wide = sum(bool(_DELIMITER.search(re.sub('"[^"]*"', "", text))) for text in top)
    if has_header or (get_extension(path) in (".csv", ".tsv") and 2 * n_wide > len(top)):
        header = has_header or options.header is not False
        return read_table(path, [label], encoding=options.encoding, header=header, quiet=quiet)
    return {label: one_a_line(texts, label, len(dataset or ()))}
