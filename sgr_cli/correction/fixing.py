"""From verdicts to corrected data."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from sgr_cli.audit.verdict import Verdict
from sgr_cli.common.csv_text import csv_text
from sgr_cli.common.errors import InputError
from sgr_cli.common.files import check_outputs
from sgr_cli.correction.class_folders import check_new_folder
from sgr_cli.correction.guards import check_no_verdicts
from sgr_cli.correction.verdicts import given_labels
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.formats import TABLE_ENDINGS, Table
from sgr_cli.datasets.labels import encode_labels
from sgr_cli.datasets.labels.files import OWN_COLUMNS

_FILE_ENDINGS = {*TABLE_ENDINGS, ".npy", ".npz", ".mat", ".zip", ".tar", ".gz"}


@dataclass(frozen=True)
class Correction:
    dataset: Dataset
    reviewed: dict[int, str]  # the label that a verdict gives to each of these rows
    unseen: dict[int, str]  # the label that the audit gives to rows that nobody settled
    dropped: set[int]

    @classmethod
    def of(
        cls, dataset: Dataset, verdicts: Iterable[Verdict], suggested: Mapping[int, str]
    ) -> "Correction":
        """A verdict overrules a suggestion, also where it keeps the label."""
        settled = {verdict.row: verdict for verdict in verdicts if verdict.settled}
        dropped = {row for row, verdict in settled.items() if verdict.drop}
        if len(dropped) == len(dataset):
            raise InputError("The verdicts drop every sample, so there is nothing to write.")
        reviewed = {row: str(each.label) for row, each in settled.items() if not each.drop}
        unseen = {row: str(label) for row, label in suggested.items() if row not in settled}
        return cls(dataset, reviewed, unseen, dropped)

    @cached_property
    def given(self) -> list[str]:
        """The labels as they were read, with "" for none."""
        labels = [label or "" for label in given_labels(self.dataset)]
        for row in np.flatnonzero(self.dataset.several).tolist():
            labels[row] = str(self.dataset.target[row])
        return labels

    @cached_property
    def changes(self) -> dict[int, str]:
        labels = self.unseen | self.reviewed
        return {row: label for row, label in labels.items() if label != self.given[row]}

    def labels(self) -> dict[int, str]:
        """Of each sample that stays."""
        labels = dict(enumerate(self.given)) | self.changes
        return {row: label for row, label in labels.items() if row not in self.dropped}

    def summary(self) -> str:
        changed = f"Labels changed: {len(self.changes):,} of {len(self.dataset):,}"
        if n_unseen := len(self.changes.keys() & self.unseen.keys()):
            cause = (
                "flagged" if self.dataset.votes is None else "from the majority to the consensus"
            )
            changed += f" ({n_unseen:,} of them {cause} and not reviewed)"
        return f"{changed}. Samples dropped: {len(self.dropped):,}."

    def by_class(self) -> list[list[str]]:
        """A header, and a row for each class that gains or loses samples."""
        before, gained = Counter(self.given), Counter(self.changes.values())
        lost = Counter(self.given[row] for row in self.changes)
        dropped = Counter(self.given[row] for row in self.dropped)
        touched = set(gained + lost + dropped)
        names = encode_labels(np.array(list(touched - {""}), str))[0].tolist()
        if "" in touched:
            names.append("")
        table = [["class", "before", "lost", "gained", "dropped", "after"]]
        for name in names:
            after = before[name] - lost[name] + gained[name] - dropped[name]
            counts = before[name], lost[name], gained[name], dropped[name], after
            table.append([name or "(no label)", *(f"{count:,}" for count in counts)])
        return table

    def content(self) -> str | bytes:
        """The corrected table, or else a file of labels."""
        dataset, table = self.dataset, own_table(self.dataset)
        if table is None or dataset.label_column is None or dataset.table_rows is None:
            return self._labels_file()
        # With votes, the given labels are not those in the table, so `changes` would not do.
        labels, rows = self.unseen | self.reviewed, dataset.table_rows.tolist()
        return table.rewritten(
            dataset.label_column,
            {rows[row]: label for row, label in labels.items()},
            {rows[row] for row in self.dropped},
        )

    def _labels_file(self) -> str:
        rows = [
            (name, self.changes.get(row, self.given[row]), row in self.dropped)
            for row, name in enumerate(self.dataset.names)
        ]
        earlier = self.dataset.dropped  # by the file of labels that was read
        kept = iter(rows)
        rows = [
            (earlier[at], "", True) if at in earlier else next(kept)
            for at in range(len(rows) + len(earlier))
        ]
        return csv_text(pd.DataFrame(rows, columns=OWN_COLUMNS))


def own_table(dataset: Dataset) -> Table | None:
    """The source, if it is a table that holds the labels and can come back in its own format."""
    table = dataset.table
    return table if table is not None and dataset.holds_labels and table.can_rewrite else None


def writes_folders(out: Path, dataset: Dataset) -> bool:
    return bool(dataset.files) and out.suffix.lower() not in _FILE_ENDINGS and not _is_device(out)


def suggested_out(source: str, dataset: Dataset) -> str:
    """A name to offer for the corrected data, which nothing has yet."""
    path, table = Path(source).resolve(), own_table(dataset)
    if table is not None:
        stem, ending = f"{path.stem}-fixed", table.path.suffix
    elif path.is_dir():
        stem, ending = f"{path.name}-fixed", ""
        if Path.cwd().is_relative_to(path):
            stem = str(path.parent / stem)
    else:
        stem, ending = f"{path.stem}-labels", ".csv"
    name, number = f"{stem}{ending}", 1
    while Path(name).exists():
        number += 1
        name = f"{stem}-{number}{ending}"
    return name


def check_out(out: Path, dataset: Dataset, inputs: list[Path]) -> None:
    """It must harm nothing, and its name must say what it is, since programs go by that."""
    if writes_folders(out, dataset):
        check_new_folder(out, inputs)
        return
    check_outputs([out], [*inputs, *dataset.files_read])
    table = own_table(dataset)
    check_no_verdicts(out, OWN_COLUMNS if table is None else table.header)
    endings = [".csv" if table is None else table.path.suffix.lower()]
    if table is None or table.delimiter is not None:
        endings += [".csv", ".txt"]
    if table is not None and table.delimiter == "\t":
        endings.append(".tsv")
    if out.suffix.lower() in endings or _is_device(out):
        return
    if table is None:
        raise InputError(f"This source gets a file of labels, so {out} must end in .csv.")
    raise InputError(f"A table comes back in its own format, so {out} must end in {endings[0]}.")


def _is_device(out: Path) -> bool:
    return out.parts[:2] == ("/", "dev") or (
        out.exists() and not out.is_file() and not out.is_dir()
    )
