"""From verdicts to corrected data."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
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
from sgr_cli.correction.guards import check_no_verdicts, unused_name
from sgr_cli.datasets.checks import assumed_unlabelled
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.formats import TABLE_ENDINGS, Table
from sgr_cli.datasets.labels import encode_labels
from sgr_cli.datasets.labels.files import OWN_COLUMNS

_FILE_ENDINGS = {*TABLE_ENDINGS, ".npy", ".npz", ".mat", ".zip", ".tar", ".gz"}


@dataclass(frozen=True)
class Correction:
    """How the written data differs from the source. Writing and counting both go by it."""

    dataset: Dataset
    changes: dict[int, str]  # the new label of each of these rows
    unseen: set[int]  # those of them that have no verdict
    dropped: set[int]  # by a verdict
    left_out: set[int]  # of training

    @classmethod
    def of(
        cls,
        dataset: Dataset,
        verdicts: Iterable[Verdict],
        suggested: Mapping[int, str],
        left_out: Collection[int] = (),
    ) -> "Correction":
        """A verdict overrules a suggestion, also where it keeps the label."""
        settled = {verdict.row: verdict for verdict in verdicts if verdict.settled}
        dropped = {row for row, verdict in settled.items() if verdict.drop}
        gone, written = dropped.union(left_out), dataset.origin.labels
        if len(gone) == len(dataset):
            raise InputError("The verdicts drop every sample, so there is nothing to write.")
        labels = {**suggested, **{row: str(each.label) for row, each in settled.items()}}
        changes = {row: x for row, x in labels.items() if row not in gone and x != written[row]}
        return cls(dataset, changes, changes.keys() - settled.keys(), dropped, set(left_out))

    @cached_property
    def gone(self) -> set[int]:
        return self.dropped | self.left_out

    @cached_property
    def before(self) -> list[str]:
        """The source's labels, with "" for none."""
        is_mark = self.dataset.unlabelled | assumed_unlabelled(self.dataset)
        return np.where(is_mark, "", self.dataset.origin.labels).tolist()

    def after(self) -> dict[int, str]:
        """The label of each sample that stays."""
        labels = dict(enumerate(self.before)) | self.changes
        return {row: label for row, label in labels.items() if row not in self.gone}

    def summary(self) -> str:
        votes = self.dataset.votes
        n_voted = 0 if votes is None else len(self.unseen.intersection(votes["row"]))
        causes = {"by the votes": n_voted, "flagged": len(self.unseen) - n_voted}
        unseen = " and ".join(f"{count:,} {cause}" for cause, count in causes.items() if count)
        text = f"Labels changed: {len(self.changes):,} of {len(self.dataset):,}"
        text += f" (not reviewed: {unseen})" if unseen else ""
        text += f". Samples dropped: {len(self.dropped):,}."
        return text + (f" Left out of training: {len(self.left_out):,}." if self.left_out else "")

    def by_class(self) -> list[list[str]]:
        """A header, and a row for each class that gains or loses samples."""

        def count(rows: Iterable[int]) -> Counter[str]:
            return Counter(self.before[row] for row in rows)

        before, gained = Counter(self.before), Counter(self.changes.values())
        columns = {"before": before, "lost": count(self.changes), "gained": gained}
        columns["dropped"] = count(self.dropped)
        if self.left_out:
            columns["left out"] = count(self.left_out)
        losses = count([*self.changes, *self.gone])
        columns["after"], touched = before + gained - losses, set(gained + losses)
        names = encode_labels(np.array(list(touched - {""}), str))[0].tolist()
        table = [["class", *columns]]
        for name in [*names, *touched & {""}]:
            table.append([name or "(no label)", *(f"{x[name]:,}" for x in columns.values())])
        return table

    def content(self) -> str | bytes:
        """The corrected table, or else a file of labels."""
        table = own_table(self.dataset)
        return self._labels_file() if table is None else table.rewritten(*self.edits())

    def edits(self) -> tuple[int, dict[int, str], set[int]]:
        """The source table's column of labels, the new labels by its rows, and the rows to go."""
        column, rows = self.dataset.origin.label_column, self.dataset.origin.rows
        assert column is not None and rows is not None, "the table holds the labels"
        labels = {int(rows[row]): label for row, label in self.changes.items()}
        return column, labels, set(rows[list(self.gone)].tolist())

    def _labels_file(self) -> str:
        labels = self.dataset.origin.labels.tolist()
        kept = (
            (name, self.changes.get(row, labels[row]), row in self.gone)
            for row, name in enumerate(self.dataset.names)
        )
        earlier = self.dataset.origin.dropped  # by the file of labels that was read
        rows = [
            (earlier[at], "", True) if at in earlier else next(kept)
            for at in range(len(labels) + len(earlier))
        ]
        return csv_text(pd.DataFrame(rows, columns=OWN_COLUMNS))


def own_table(dataset: Dataset) -> Table | None:
    """The source, if it is a table that holds the labels and can come back in its own format."""
    table = dataset.origin.table
    is_own = table is not None and dataset.origin.holds_labels and table.can_rewrite
    return table if is_own else None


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
    return str(unused_name(Path(f"{stem}{ending}"), ending))


def check_out(out: Path, dataset: Dataset, inputs: list[Path]) -> None:
    """It must harm nothing, and its name must say what it is, since programs go by that."""
    if writes_folders(out, dataset):
        check_new_folder(out, inputs)
        return
    check_outputs([out], [*inputs, *dataset.origin.files])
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
