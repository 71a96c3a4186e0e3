"""Checking verdicts that have no fingerprint: those of format 1, and typed ones.

Their names are all there is to go by, and only their labels can show that rows have moved.
"""

import logging
from itertools import compress, pairwise

from sgr_cli.common.errors import InputError, listing
from sgr_cli.correction.verdicts.entries import Entry
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.fingerprints import bare_id
from sgr_cli.datasets.names import loose

log = logging.getLogger(__name__)


def check_unmarked(entries: list[Entry], dataset: Dataset, labels: list[str], by_id: bool) -> None:
    """The entries have the rows of their names. `labels` are the samples', with "" for none."""
    _read_as_format_1([entry for entry in entries if entry.given is not None], dataset, labels)
    found = [entry for entry in entries if entry.row >= 0]
    for entry in found:
        if not entry.fits(labels[entry.row]):
            raise InputError(
                f"{entry.place} was made for other data: there the sample {entry.name[:80]!r} had "
                f"{_a_label(entry.given)}, and here it has {_a_label(labels[entry.row])}. Use the "
                "data as it was reviewed, before it was sorted, cut or fixed."
            )
    settled = [entry for entry in found if entry.settled]
    is_applied = not any(entry.drop or entry.label != labels[entry.row] for entry in settled)
    removed = set(map(loose, dataset.dropped.values()))  # by a file of labels
    for entry in entries:
        is_absent = entry.row < 0 and loose(entry.name) not in removed
        if is_absent and (entry.settled or entry.given is not None):
            # Only a typed name can be a slip, unless a fix has dropped its sample.
            was_there = entry.given is not None or (entry.drop and is_applied and bool(settled))
            _check_absent(entry, dataset, may_be_gone=by_id and was_there)
    if settled and not by_id and len({entry.row for entry in found}) < len(dataset):
        _check_unmoved(settled, dataset, labels)


def _read_as_format_1(entries: list[Entry], dataset: Dataset, labels: list[str]) -> None:
    """Format 1 took marks such as -1 for classes. It also named samples by their position where
    their ids were a Parquet file's index, or were not all distinct."""
    classes = set(labels)

    def fit(rows: list[int]) -> bool:
        return all(
            row >= 0 and (entry.fits(labels[row]) or is_mark(entry, row))
            for entry, row in zip(entries, rows, strict=True)
        )

    def is_mark(entry: Entry, row: int) -> bool:
        return row >= 0 and not labels[row] and entry.given not in classes

    if entries and dataset.table is not None and dataset.id_column is not None:
        is_index = dataset.id_column == dataset.table.index
        if is_index or not dataset.has_id.all():
            positions = {str(row): row for row in range(len(dataset))}
            rows = [positions.get(entry.name, -1) for entry in entries]
            named = [entry.row for entry in entries]
            is_typed = not any(entry.picked or entry.suggested for entry in entries)
            if rows != named and fit(rows) and not (fit(named) and is_typed):
                if fit(named) and not is_index:
                    raise _ids_or_positions(entries[0], dataset.table.header[dataset.id_column])
                for entry, row in zip(entries, rows, strict=True):
                    entry.row = row
    for entry in entries:
        if is_mark(entry, entry.row):
            entry.given = ""


def _ids_or_positions(entry: Entry, column: str) -> InputError:
    return InputError(
        f"The names in {entry.table.path} could be ids or positions, since some ids are blank or "
        f"repeated. If they were so during the review, add --drop {column!r}. Otherwise give "
        "each row an id of its own."
    )


def _check_absent(entry: Entry, dataset: Dataset, may_be_gone: bool) -> None:
    if entry.settled and dataset.is_named and not dataset.has_id.all():
        wanted = loose(entry.name)
        unnamed = compress(dataset.names, ~dataset.has_id)
        if sharing := [name for name in unnamed if loose(bare_id(name)) == wanted]:
            raise InputError(
                f"{entry.place} names the sample {entry.name[:80]!r}, which is ambiguous, since "
                f"several rows have that id. Write {' or '.join(map(repr, sharing[:3]))}."
            )
    if not may_be_gone:
        raise InputError(
            f"{entry.place} names the sample {entry.name[:80]!r}, which is not in the data "
            f"(it has {listing(map(repr, dataset.names[:3]))}, ...). Mend the row, or "
            "use the data as it was reviewed, before it was cut or fixed."
        )


def _check_unmoved(settled: list[Entry], dataset: Dataset, labels: list[str]) -> None:
    """Corrections that seem to be made may instead point to other rows.

    They are believed where a fix would have moved no row, and made just the earlier ones.
    """
    path = settled[0].table.path
    corrections = [x for x in settled if x.given is not None and x.label not in (None, x.given)]
    made = [labels[entry.row] == entry.label for entry in corrections]
    moves_rows = dataset.holds_labels and any(entry.drop for entry in settled)
    if any(made) and (moves_rows or any(a < b for a, b in pairwise(made))):
        raise InputError(
            f"The verdicts in {path} are applied already, or the rows have moved: {sum(made)} of "
            f"its {len(made)} corrections find their label in place. It names samples by their "
            "row alone, so use the data as it was reviewed."
        )
    if dataset.holds_labels:
        log.warning(
            "%s names samples by their row alone. It fits %s only if no row has been moved or "
            "dropped since the verdicts were given.",
            path,
            dataset.source,
        )


def _a_label(label: str | None) -> str:
    return f"the label {label[:80]!r}" if label else "no label"
