"""From verdicts to corrected data."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from sgr_cli.audit.verdicts import Verdict, given_labels
from sgr_cli.common.csv_text import csv_text
from sgr_cli.common.errors import InputError
from sgr_cli.datasets.cells import read_cells
from sgr_cli.datasets.dataset import DELIMITED, Dataset, encode_labels
from sgr_cli.datasets.label_files import OWN_COLUMNS
from sgr_cli.datasets.options import DataSection
from sgr_cli.datasets.rewriting import rewritten


@dataclass(frozen=True)
class Correction:
    dataset: Dataset
    reviewed: dict[int, str]  # the rows whose label a verdict changes, with the new one
    accepted: dict[int, str]  # likewise, of the flagged rows that nobody reviewed
    dropped: set[int]

    @classmethod
    def of(
        cls, dataset: Dataset, verdicts: Iterable[Verdict], flagged: dict[int, str]
    ) -> "Correction":
        """A verdict overrules a suggestion, also where it keeps the label."""
        given = given_labels(dataset)
        settled = {verdict.row: verdict for verdict in verdicts if verdict.settled}
        dropped = {row for row, verdict in settled.items() if verdict.drop}
        if len(dropped) == len(dataset):
            raise InputError("The verdicts drop every sample, so there is nothing to write.")
        said = {row: str(each.label) for row, each in settled.items() if not each.drop}
        reviewed = {row: label for row, label in said.items() if label != given[row]}
        accepted = {row: x for row, x in flagged.items() if row not in settled and x != given[row]}
        return cls(dataset, reviewed, accepted, dropped)

    @property
    def changes(self) -> dict[int, str]:
        return self.accepted | self.reviewed

    def summary(self) -> str:
        unseen = f" ({len(self.accepted):,} of them flagged and not reviewed)" * bool(self.accepted)
        return (
            f"Labels changed: {len(self.changes):,} of {len(self.dataset):,}{unseen}. "
            f"Samples dropped: {len(self.dropped):,}."
        )

    def by_class(self) -> list[list[str]]:
        """A header, and a row for each class that gains or loses samples."""
        given = [label or "" for label in given_labels(self.dataset)]
        before, gained = Counter(given), Counter(self.changes.values())
        lost, dropped = (Counter(given[x] for x in rows) for rows in (self.changes, self.dropped))
        table = [["class", "before", "lost", "gained", "dropped", "after"]]
        touched = set(gained + lost + dropped)
        for name in [*encode_labels(np.array(list(touched - {""}), str))[0], *(touched & {""})]:
            counts = before[name], lost[name], gained[name], dropped[name]
            after = counts[0] - counts[1] + counts[2] - counts[3]
            table.append([str(name) or "(no label)", *(f"{n:,}" for n in (*counts, after))])
        return table

    def content(self, data: DataSection) -> str | bytes:
        """The corrected table, or else a file of labels."""
        if not holds_labels(self.dataset):
            return self._labels_file()
        label = data.label or "label"
        table = read_cells(self.dataset.files_read[0], [label], data.variable)
        return rewritten(table, table.require(label), self.changes, self.dropped)

    def _labels_file(self) -> str:
        changes, labels = self.changes, given_labels(self.dataset)
        rows = [
            (name, changes.get(row, labels[row]), row in self.dropped)
            for row, name in enumerate(self.dataset.names)
        ]
        for position, name in self.dataset.dropped.items():  # by the labels file that was read
            rows.insert(position, (name, None, True))
        return csv_text(pd.DataFrame(rows, columns=OWN_COLUMNS))


def holds_labels(dataset: Dataset) -> bool:
    """Whether the source is a table with the labels in it, and so comes back in its own format."""
    return "label" in dataset.roles.values()


def check_ending(out: Path, dataset: Dataset) -> None:
    """The name must say what the file will be, since sgr and other programs go by it."""
    ending = dataset.files_read[0].suffix.lower() if holds_labels(dataset) else ".csv"
    is_text = {ending, out.suffix.lower()} <= set(DELIMITED)
    if out.suffix.lower() != ending and not is_text and (out.is_file() or not out.exists()):
        what = (
            "A table comes back in its own format"
            if holds_labels(dataset)
            else "For this source, sgr writes a file of labels"
        )
        raise InputError(f"{what}, so {out} must end in {ending}.")
