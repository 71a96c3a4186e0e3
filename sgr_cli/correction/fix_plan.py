"""What a fix changes, and its counts."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sgr_cli.audit.copies import held_out
from sgr_cli.audit.feedback import Verdict
from sgr_cli.audit.findings import count_votes
from sgr_cli.audit.result import Audit
from sgr_cli.audit.training import choose_training_labels
from sgr_cli.common.errors import InputError
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.labels import encode_labels
from sgr_cli.datasets.labels.checks import assumed_unlabelled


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
        settled = {verdict.row: verdict for verdict in verdicts if verdict.is_decided}
        dropped = {row for row, verdict in settled.items() if verdict.drop}
        gone, written = dropped.union(left_out), dataset.origin.raw_labels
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
        return np.where(is_mark, "", self.dataset.origin.raw_labels).tolist()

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


def automatic_labels(audit: Audit, accept_flagged: bool) -> dict[int, str]:
    """The labels that a fix may write without a verdict, by row.

    A held-out sample keeps its label, or gets its plain majority if it has none. A model that
    chose that label would be tested on its own opinion.
    """
    dataset = audit.dataset
    is_held_out, written = held_out(dataset), dataset.origin.raw_labels
    labels = np.where(is_held_out, audit.labels, choose_training_labels(audit, accept_flagged))
    chosen = ((count_votes(audit) > 0) | (labels != audit.labels)) & _is_open(audit)
    chosen &= ~assumed_unlabelled(dataset)  # which might be a class
    if len(written):
        chosen &= ~is_held_out | (written == "")
    rows = np.flatnonzero(chosen)
    return dict(zip(rows.tolist(), map(str, audit.classes[labels[rows]]), strict=True))


def count_held_out_suspects(audit: Audit, accept_flagged: bool = True) -> int:
    """Count the held-out labels that would change if they were training labels."""
    written, advised = (
        audit.dataset.origin.raw_labels,
        choose_training_labels(audit, accept_flagged),
    )
    differs = advised != audit.labels
    if len(written):
        differs = np.where(written == "", differs, written != audit.classes[advised].astype(str))
    return int(np.sum(differs & _is_open(audit) & held_out(audit.dataset)))


def not_for_training(audit: Audit) -> list[int]:
    """The rows of the labelled training samples that `train_on` rules out."""
    return np.flatnonzero(~audit.train_on & _is_open(audit) & ~held_out(audit.dataset)).tolist()


def _is_open(audit: Audit) -> np.ndarray:
    """Which samples have a label that no person has settled."""
    return (audit.labels >= 0) & ~audit.reviewed
