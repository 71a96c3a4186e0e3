"""Labels that are kept apart from the samples, and how they are matched to them."""

import logging
import re
import shlex
from collections import Counter
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError, listing
from sgr_cli.common.files import expanded, unescape_cell
from sgr_cli.datasets.cells import Table, key, lines, read_cells, read_text, records
from sgr_cli.datasets.columns import is_id_header
from sgr_cli.datasets.dataset import JSON_LINES, PARQUET, WORKBOOK, Dataset, ReadOptions, as_written
from sgr_cli.datasets.images import IMAGE_ENDING
from sgr_cli.datasets.labels import NO, YES, clean_labels, label_array
from sgr_cli.datasets.tables import NAME_THE_LABEL
from sgr_cli.datasets.variables import read_variables

OWN_COLUMNS = ["sample", "label", "drop"]  # of the file that `sgr fix` writes
log = logging.getLogger(__name__)


def count_labels(options: ReadOptions) -> int:
    """How many labels the file has, which tells whether an array's samples are its columns."""
    found = _read(_path(options), options, None)
    return len(found.rows if isinstance(found, Table) else found)


def attach_labels(dataset: Dataset, options: ReadOptions) -> Dataset:
    """The data set with the file's labels, and without the samples that the file drops."""
    path = _path(options)
    found = _read(path, options, len(dataset))
    dataset.files_read.append(path)
    if not isinstance(found, Table):
        _in_order(len(found), dataset, path)
        if options.truth and dataset.truth is None:
            raise InputError(f"Neither the data nor {path} has a column {options.truth!r}.")
        dataset.target = found
        return dataset
    if found.header == OWN_COLUMNS:  # --label and --id then speak of the source's columns
        options = replace(options, label=None, id=None)
    label = found.require(options.label or "label", NAME_THE_LABEL)
    rows = _match(found, label, dataset, options)

    def cells(position: int) -> np.ndarray:
        return label_array([*map(unescape_cell, found.strings(position)), ""])[rows]

    dataset.target = cells(label)
    if options.truth and dataset.truth is None:
        dataset.truth = cells(found.require(options.truth))
    if (drop := found.find("drop")) in (None, label):
        return dataset
    marks = np.char.lower(cells(drop))
    for row in np.flatnonzero(~np.isin(marks, [*YES, *NO])):
        raise InputError(
            f"{found.place(rows[row]).capitalize()} of {path} has {str(marks[row])!r} under drop. "
            "Write True or False."
        )
    dropped = np.isin(marks, list(YES))
    if dropped.all():
        raise InputError(f"{path} drops every sample.")
    if not dropped.any():
        return dataset
    log.info("Leaving out the samples that %s drops: %d.", path, dropped.sum())
    dataset.dropped = {row: dataset.names[row] for row in np.flatnonzero(dropped).tolist()}
    return dataset.subset(np.flatnonzero(~dropped))


def _path(options: ReadOptions) -> Path:
    path = expanded(options.labels or "")
    if not path.exists():
        raise InputError(f"No such file of labels: {path}. To name a column, use --label.")
    return path


def _read(path: Path, options: ReadOptions, count: int | None) -> Table | np.ndarray:
    ending, label = path.suffix.lower(), options.label or "label"
    if ending == ".npy":
        (vector,) = read_variables(path).values()
        if not vector.size or vector.size not in vector.shape:
            raise InputError(f"{path} holds no vector with one label for each sample.")
        return vector.ravel()
    if ending in WORKBOOK + PARQUET + JSON_LINES:
        return read_cells(path, [label])
    if ending in (".npz", ".mat", ".json", ".xls", ".ods") or path.is_dir():
        raise InputError(
            f"Labels cannot be read from {path}. Give a table, a .npy vector, or a text file "
            "with one label a line."
        )
    limits.check_limit(f"bytes in {path}", path.stat().st_size, limits.TABLE_BYTES, "Use fewer.")
    texts = [line.strip() for line in lines(read_text(path))]
    split = [re.split("[,;\t|]", line.replace('"', "")) for line in texts[:30]]
    has_header = any(len(cells) > 1 and key(label) in map(key, cells) for cells in split)
    is_wide = [bool(re.search("[,;\t|]", re.sub('"[^"]*"', "", x))) for x in texts[:30] if x]
    if has_header or (ending in (".csv", ".tsv") and 2 * sum(is_wide) > len(is_wide)):
        return read_cells(path, [label])
    return _one_a_line(texts, label, count)


def _one_a_line(texts: list[str], label: str, count: int | None) -> np.ndarray:
    """An empty line is a sample without a label, unless it trails the last sample's."""
    texts = ["".join(next(records(x, "\x1f")).cells) if x[:1] == '"' else x for x in texts]
    if texts and key(texts[0]) in (key(label), "label", "labels"):
        texts = texts[1:]
    while texts and not texts[-1] and len(texts) > (count or 0):
        texts.pop()
    if texts and all(re.fullmatch(r"-?\d\.\d{18}e[-+]\d+|nan", text) for text in texts):
        return clean_labels(np.array(texts, float))  # as numpy.savetxt writes numbers
    return label_array(texts)


def _in_order(count: int, dataset: Dataset, path: Path, has_others: bool = False) -> np.ndarray:
    """The rows of labels that name no samples. `has_others`: the file has further columns."""
    if count != len(dataset):
        header = " If its first line is a header, give it as --label." * (count == len(dataset) + 1)
        raise InputError(
            f"{path} has {count:,} labels for {len(dataset):,} samples. Give one for each, in "
            f"their order, or a table with the columns sample and label.{header}"
        )
    if dataset.files or has_others:
        log.warning(
            "%s names no samples, so it is matched in the order: %s.%s",
            *(path, listing(dataset.names, 3), " To match by a column, use --id." * has_others),
        )
    return np.arange(count)


def _match(table: Table, label: int, dataset: Dataset, options: ReadOptions) -> np.ndarray:
    """For each sample its row of the table, or -1 if it has none."""
    varied = [at for at in range(len(table.header)) if at != label and _is_varied(table, at)]
    position = _key_column(table, label, varied, dataset, options)
    if position is None:
        _refuse_other_order(table, varied, dataset)
        has_others = any(table.strings(at) != list(dataset.names) for at in varied)
        return _in_order(len(table.rows), dataset, table.path, has_others)
    keys = [unescape_cell(cell) for cell in table.strings(position)]
    if keys == list(dataset.names):
        return np.arange(len(dataset))
    samples = _find_samples(keys, dataset)
    found = samples >= 0
    unknown = [keys[row] for row in np.flatnonzero(~found)]
    seen = set()
    for row, (name, sample) in enumerate(zip(keys, samples.tolist(), strict=True)):
        if (who := name if sample < 0 else dataset.names[sample]) in seen:
            raise InputError(
                f"{table.place(row).capitalize()} of {table.path} names the sample {who!r} a "
                "second time. Keep one row for each sample."
            )
        seen.add(who)
    if unknown and not dataset.is_named and len(keys) == len(dataset):
        log.warning(
            "The samples have no names of their own, so they take those of %s, in its order.",
            table.path,
        )
        dataset.names, dataset.is_named = keys, True
        return np.arange(len(dataset))
    if unknown and not (dataset.is_named and found.any()):
        raise InputError(
            f"{table.path} names samples that the data does not have: {listing(unknown, 3)}. "
            f"Its samples are named {listing(dataset.names, 3)}."
        )
    if unknown:
        log.warning("Unused rows of %s, with no such sample: %s.", table.path, listing(unknown, 3))
    if not dataset.is_named:
        log.warning(
            "The column %r of %s is taken for the samples' positions, counted from 0. If the "
            "labels are simply in the samples' order, remove it.",
            *(table.header[position], table.path),
        )
    rows = np.full(len(dataset), -1)
    rows[samples[found]] = np.flatnonzero(found)
    return rows


def _key_column(
    table: Table, label: int, varied: list[int], dataset: Dataset, options: ReadOptions
) -> int | None:
    """The column that names the samples: a stated one, or the one that matches most names."""
    if options.id and (table.find(options.id) is not None or not dataset.is_named):
        return table.require(options.id)
    own = {key(name) for name, role in dataset.roles.items() if role == "id"}
    named = [at for name in ("sample", "id") if (at := table.find(name)) not in (None, label)]
    named += [at for at, name in enumerate(table.header) if key(name or "column 1") in own]
    ids = [at for at, name in enumerate(table.header) if at != label and is_id_header(name)]
    distinct = [at for at in ids if len(set(table.strings(at))) == len(table.rows)]
    if not dataset.is_named:
        positions = (at for at in distinct if _find_samples(table.strings(at), dataset).min() >= 0)
        return named[0] if named else next(positions, None)
    named += distinct
    others = [at for at in [*ids, *varied] if table.header[at]]
    hits = {at: (_find_samples(table.strings(at), dataset) >= 0).sum() for at in {*named, *others}}
    # Any column may hold the names of image files. Among a table's ids, numbers match by chance.
    likely = [at for at in others if hits[at] >= (1 if dataset.files else len(table.rows))]
    return max(named + likely, key=hits.__getitem__, default=None)


def _is_varied(table: Table, position: int) -> bool:
    """Whether the column's values differ enough to be names."""
    column = table.columns[position]
    is_plain = re.fullmatch(r"(large_)?string|u?int\d+", str(column.type))
    return bool(is_plain) and len(column.unique()) > 0.9 * len(column)


def _refuse_other_order(table: Table, varied: list[int], dataset: Dataset) -> None:
    """A feature that the labels' table repeats shows whether the two are in the same order."""
    for name, cells in dataset.samples.items() if dataset.is_table else ():
        if (position := table.find(name)) in varied:
            own, theirs = list(map(as_written, cells)), table.strings(position)
            in_place = sum(map(str.__eq__, own, theirs))
            if len(set(own) & set(theirs)) > in_place:
                raise InputError(
                    f"{table.path} has the column {name!r} in another order than the samples. "
                    f"To match the two by it, add --id {shlex.quote(name)}."
                )


def _find_samples(keys: list[str], dataset: Dataset) -> np.ndarray:
    """The sample that each key names, or -1. An image may lack its folder or its ending."""
    paths = [name.strip() for name in dataset.names]  # as cells are
    spellings = [paths]
    if dataset.files:
        spellings.append([PurePosixPath(name).name for name in paths])
        spellings += [[IMAGE_ENDING.sub("", name) for name in names] for names in spellings]
    spellings.append(list(map(_plain_number, spellings[-1])))
    known: dict[str, int] = {}
    for names in reversed(spellings):
        counts = Counter(names)
        known |= {name: row for row, name in enumerate(names) if counts[name] == 1}
    whole = {name: row for name, row in known.items() if paths[row] == name}

    def find(name: str) -> int:
        if not dataset.files:
            return known.get(name, known.get(_plain_number(name), -1))
        name = name.replace("\\", "/")
        row = known.get(name, known.get(_plain_number(IMAGE_ENDING.sub("", name)), -1))
        while row < 0 and "/" in name:  # a path from further up
            name = name.partition("/")[2]
            row = whole.get(name, -1)
        return row

    return np.array(list(map(find, keys)), int)


def _plain_number(name: str) -> str:
    """Spreadsheets save 007 as 7, and pandas may save 7 as 7.0."""
    return re.sub(r"^0*(\d+)(\.0+)?$", r"\1", name)
