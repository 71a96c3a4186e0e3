"""Decide which labels a fix changes and which samples it removes, and count them."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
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


class FixPlan:
    """The differences between a source and its corrected copy, by row of the data set.

    Both the output and the printed counts come from it, so they cannot disagree.

    Attributes
    ----------
    new_labels : dict
        The labels that differ from the source's.
    unreviewed : set
        The rows of `new_labels` that have no verdict.
    dropped, left_out, removed : set
        The rows that a verdict drops, those that --for-training leaves out, and both together.
    """

    def __init__(
        self,
        dataset: Dataset,
        verdicts: Iterable[Verdict],
        automatic: Mapping[int, str],
        left_out: Collection[int] = (),
    ) -> None:
        """Combine verdicts with `automatic` labels. A verdict wins even if it keeps a label."""
        decided = {verdict.row: verdict for verdict in verdicts if verdict.is_decided}
        self.dataset = dataset
        self.dropped = {row for row, verdict in decided.items() if verdict.drop}
        self.left_out = set(left_out)
        self.removed = self.dropped | self.left_out
        if len(self.removed) == len(dataset):
            raise InputError("The verdicts drop every sample, so there is nothing to write.")
        labels = {**automatic, **{row: str(verdict.label) for row, verdict in decided.items()}}
        self.new_labels = {
            row: label
            for row, label in labels.items()
            if row not in self.removed and label != dataset.origin.raw_labels[row]
        }
        self.unreviewed = self.new_labels.keys() - decided.keys()

    @cached_property
    def labels_before(self) -> list[str]:
        """Each sample's label in the source, with "" in place of a marker such as -1."""
        is_unlabelled = self.dataset.unlabelled | assumed_unlabelled(self.dataset)
        return np.where(is_unlabelled, "", self.dataset.origin.raw_labels).tolist()

    @cached_property
    def labels_after(self) -> dict[int, str]:
        """The label of each sample that is not removed."""
        labels = dict(enumerate(self.labels_before)) | self.new_labels
        return {row: label for row, label in labels.items() if row not in self.removed}

    def summary(self) -> str:
        """Return the total counts as one line of text."""
        votes = self.dataset.votes
        n_voted = 0 if votes is None else len(self.unreviewed.intersection(votes["row"]))
        counts = {"by the votes": n_voted, "flagged": len(self.unreviewed) - n_voted}
        text = f"Labels changed: {len(self.new_labels):,} of {len(self.dataset):,}"
        if causes := [f"{count:,} {cause}" for cause, count in counts.items() if count]:
            text += f" (not reviewed: {' and '.join(causes)})"
        text += f". Samples dropped: {len(self.dropped):,}."
        if self.left_out:
            text += f" Left out of training: {len(self.left_out):,}."
        return text

    def class_table(self) -> list[list[str]]:
        """Return a header, and a row of counts for each class that gains or loses samples."""

        def count_classes(rows: Iterable[int]) -> Counter[str]:
            return Counter(self.labels_before[row] for row in rows)

        before, gains = Counter(self.labels_before), Counter(self.new_labels.values())
        losses = count_classes([*self.new_labels, *self.removed])
        columns = {
            "before": before,
            "lost": count_classes(self.new_labels),
            "gained": gains,
            "dropped": count_classes(self.dropped),
            "left out": count_classes(self.left_out),
            "after": before + gains - losses,
        }
        if not self.left_out:
            del columns["left out"]

        affected = set(gains + losses)
        sorted_classes, _ = encode_labels(np.array(list(affected - {""}), str))
        table = [["class", *columns]]
        for name in [*sorted_classes.tolist(), *(affected & {""})]:
            table.append([name or "(no label)", *(f"{n[name]:,}" for n in columns.values())])
        return table


def automatic_labels(audit: Audit, accept_flagged: bool) -> dict[int, str]:
    """Return the labels that a fix writes without a verdict: by votes and, if asked, by flags.

    A val or test sample keeps its label, or gets its plain majority vote if it has none. A model
    that chose such a label would be tested against its own predictions.
    """
    dataset = audit.dataset
    is_held_out, source_labels = held_out(dataset), dataset.origin.raw_labels
    labels = np.where(is_held_out, audit.labels, choose_training_labels(audit, accept_flagged))
    is_chosen = ((count_votes(audit) > 0) | (labels != audit.labels)) & _is_unreviewed(audit)
    is_chosen &= ~assumed_unlabelled(dataset)  # A marker such as -1 might be a class.
    if len(source_labels):
        is_chosen &= ~is_held_out | (source_labels == "")
    rows = np.flatnonzero(is_chosen)
    return dict(zip(rows.tolist(), map(str, audit.classes[labels[rows]]), strict=True))


def count_held_out_suspects(audit: Audit, accept_flagged: bool = True) -> int:
    """Count the val and test labels that `automatic_labels` would change in the training split."""
    source_labels = audit.dataset.origin.raw_labels
    labels = choose_training_labels(audit, accept_flagged)
    differs = labels != audit.labels
    if len(source_labels):  # With votes, `audit.labels` is their majority and not the source's.
        differs_from_source = source_labels != audit.classes[labels].astype(str)
        differs = np.where(source_labels == "", differs, differs_from_source)
    return int(np.sum(differs & _is_unreviewed(audit) & held_out(audit.dataset)))


def rows_to_leave_out(audit: Audit) -> list[int]:
    """Return the labelled, unreviewed training samples that the audit's `train_on` rules out."""
    is_candidate = _is_unreviewed(audit) & ~held_out(audit.dataset)
    return np.flatnonzero(is_candidate & ~audit.train_on).tolist()


def _is_unreviewed(audit: Audit) -> np.ndarray:
    """Return which samples have a label that no person has checked."""
    return (audit.labels >= 0) & ~audit.reviewed
