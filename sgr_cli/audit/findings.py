"""What an audit found for each sample. All that is said of it is computed from this."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Self

import numpy as np
import pandas as pd

from sgr_cli.audit.alignment import encode_with_classes
from sgr_cli.audit.copies import Copies, held_out, training_members
from sgr_cli.audit.feedback import Verdict
from sgr_cli.audit.votes import annotator_table
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.detection import Detection
from sgr_cli.features.leakage import Leakage


@dataclass(frozen=True, repr=False, eq=False)
class Findings:
    """The detector's result, under the names that the data gave to its samples and classes."""

    dataset: Dataset
    trusted: Dataset | None
    names: pd.Index  # the column `sample`
    index: pd.Index  # of `to_frame`
    classes: np.ndarray  # the data set's, then those that only votes, trusted or verdicts name
    # Without the columns that may leak, and then perhaps with them. Trusted samples come last.
    detections: Sequence[Detection]
    leakage: Leakage
    outlier_scores: np.ndarray
    outliers: np.ndarray
    copies: Copies
    advice: str | None
    verdicts: Sequence[Verdict] = ()
    unreviewed: "Findings | None" = None  # as it was before any verdict

    def __len__(self) -> int:
        return len(self.dataset)

    def with_verdicts(self, verdicts: Sequence[Verdict]) -> Self:
        """The audit after learning from these verdicts, which replace any earlier ones."""
        first = self if self.unreviewed is None else self.unreviewed
        kept = [each for each in verdicts if each.is_decided and not each.drop]
        dropped = [each.row for each in verdicts if each.drop]
        classes, codes = encode_with_classes([each.label for each in kept], first.classes)
        # A label that its source confirms stands as a verdict does, unless there is one.
        rows = np.setdiff1d(np.flatnonzero(self.dataset.confirmed & (self.labels >= 0)), dropped)
        verified = {int(row): int(self.labels[row]) for row in rows}
        verified |= {each.row: int(code) for each, code in zip(kept, codes, strict=True)}
        detections = first.detections
        if verified or dropped:
            detections = [each.with_verdicts(verified, dropped) for each in detections]
        outliers = first.outliers & ~np.isin(np.arange(len(self)), list(verified))
        changes = {"classes": classes, "detections": detections, "outliers": outliers}
        return replace(self, **changes, verdicts=verdicts, unreviewed=first)

    @cached_property
    def detection(self) -> Detection:
        return reduce(_both, self.detections)

    @cached_property
    def strict_detection(self) -> Detection:
        """Without what may vouch for wrong labels: suspect columns, a user's model, verdicts."""
        if self.unreviewed is not None:
            return self.unreviewed.strict_detection
        first = self.detections[0]
        return first if first.own_weight is None else first.without_probabilities()

    @property
    def labels(self) -> np.ndarray:
        """The given labels as positions in `classes`, with −1 for none or several."""
        return self.dataset.labels

    @property
    def given(self) -> np.ndarray:
        named = or_none(self.classes[self.labels], self.labels >= 0)
        return _as_written(named, self.dataset, where=self.dataset.multilabel)

    @property
    def scores(self) -> np.ndarray:
        return self.detection.scores[: len(self)]

    @property
    def flagged(self) -> np.ndarray:
        return self.detection.flagged[: len(self)] & ~self.outliers

    @property
    def doubtful(self) -> np.ndarray:
        return self.detection.doubtful[: len(self)] & ~self.outliers

    @property
    def alternative(self) -> np.ndarray:
        return self.classes[self.detection.alternative[: len(self)]]

    @property
    def suggested(self) -> np.ndarray:
        is_replaced = self.flagged | (self.labels < 0)
        named = np.where(is_replaced, self.alternative, self.classes[self.labels])
        return _as_written(named, self.dataset, where=self.dataset.multilabel & ~self.reviewed)

    @cached_property
    def reviewed(self) -> np.ndarray:
        rows = [each.row for each in self.verdicts if each.is_decided]
        return np.isin(np.arange(len(self)), rows) | self.dataset.confirmed

    @property
    def suspects(self) -> np.ndarray:
        """The doubtful rows that nobody has reviewed, most suspect first.

        A class that is doubtful as a whole is one finding, so its rows are not among them.
        """
        is_whole = np.isin(self.labels, self.detection.doubtful_classes) & ~self.flagged
        rows = np.flatnonzero(self.doubtful & ~self.reviewed & ~is_whole)
        return rows[np.argsort(-self.scores[rows], kind="stable")]

    @property
    def leaked(self) -> np.ndarray:
        return training_members(self.copies.firsts, held_out(self.dataset)) >= 0

    @cached_property
    def annotators(self) -> pd.DataFrame | None:
        found = self.detection.annotators
        if found is None or self.dataset.votes is None:
            return None
        return annotator_table(found, self.dataset.votes, self.classes)


def _both(first: Detection, second: Detection) -> Detection:
    """One detection in which the doubts and the flags of both stand."""
    if first.cannot_judge and not second.cannot_judge:
        return second
    is_taken = second.doubtful & (second.scores > first.scores)
    merged = {}
    for name in ("probabilities", "posterior", "alternative", "scores", "doubtful", "flagged"):
        merged[name] = getattr(first, name).copy()
        merged[name][is_taken] = getattr(second, name)[is_taken]
    return replace(first, **merged)


def _as_written(labels: np.ndarray, dataset: Dataset, where: np.ndarray) -> np.ndarray:
    """A sample with several labels shows them as the source does."""
    return np.where(where, dataset.target, labels) if where.any() else labels


def or_none(values: np.ndarray, is_known: np.ndarray) -> np.ndarray:
    return values if is_known.all() else np.where(is_known, values, np.array(None))


def rank_samples(audit: Findings) -> np.ndarray:
    """The rows, most suspect first, and those without a label last."""
    return np.lexsort((audit.labels < 0, -audit.scores))


def locate_sample(audit: Findings, position: int) -> tuple[Dataset, int]:
    """The data set that holds the sample at this position of the detection, and its row there."""
    if audit.trusted is not None and position >= len(audit):
        return audit.trusted, position - len(audit)
    return audit.dataset, position


def find_originals(audit: Findings) -> np.ndarray:
    """The first row of each sample's set of near copies, or −1 if it is that or has none."""
    return np.where(audit.copies.firsts == np.arange(len(audit)), -1, audit.copies.firsts)


def list_copy_sets(audit: Findings) -> list[tuple[list[int], bool]]:
    """The rows in each set of near copies and whether their labels differ, such sets first."""
    labels = audit.labels
    sets = [(rows, len(set(labels[rows]) - {-1}) > 1) for rows in audit.copies.sets()]
    return sorted(sets, key=lambda entry: not entry[1])


def find_leak_sources(audit: Findings) -> np.ndarray:
    """For each held-out sample, the row of a near copy in the training split, or −1."""
    return training_members(audit.copies.firsts, held_out(audit.dataset))


def rank_outliers(audit: Findings) -> np.ndarray:
    """The clearest outliers first."""
    rows = np.flatnonzero(audit.outliers)
    return rows[np.argsort(-audit.outlier_scores[rows], kind="stable")]


def count_votes(audit: Findings) -> np.ndarray:
    if audit.dataset.votes is None:
        return np.zeros(len(audit), int)
    return np.bincount(audit.dataset.votes["row"], minlength=len(audit))


def list_votes(audit: Findings, row: int) -> list[tuple[str, str]]:
    """Each annotator who voted on this sample, and their vote."""
    if audit.dataset.votes is None:
        return []
    votes = audit.dataset.votes[audit.dataset.votes["row"] == row]
    return list(zip(map(str, votes["annotator"]), map(str, votes["label"]), strict=True))


def consensus_labels(audit: Findings) -> np.ndarray:
    """As positions in `classes`. An outlier keeps its majority, since its features say nothing."""
    return np.where(audit.outliers, audit.labels, audit.detection.consensus[: len(audit)])
