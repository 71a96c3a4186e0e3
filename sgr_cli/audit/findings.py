"""What an audit found for each sample, and the look-ups that its table, page and review share."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from sgr_cli.audit.alignment import encode_with_classes
from sgr_cli.audit.copies import find_training_matches
from sgr_cli.audit.feedback import Verdict
from sgr_cli.audit.votes import tabulate_annotators
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.detection import Detection
from sgr_cli.features.leakage import Leakage


@dataclass(frozen=True, repr=False, eq=False)
class AuditContext:
    """What an audit computes once, before it learns from any verdict."""

    dataset: Dataset
    trusted: Dataset | None  # in a detection, these samples follow the data set's
    names: pd.Index  # for the column `sample`
    index: pd.Index  # for `to_frame`
    classes: np.ndarray  # the data set's, then those that only votes or trusted samples name
    leakage: Leakage
    detections: Sequence[Detection]  # without the columns that may leak, then perhaps with them
    without_dominant: Detection | None  # without `leakage.dominant`. Its flags are not reported
    outlier_scores: np.ndarray
    outliers: np.ndarray
    copies: np.ndarray  # for each sample, the first row of its set of near-duplicates
    identical: np.ndarray  # and the first with the very same content, be it by chance
    advice: str | None  # on features that would serve better

    @cached_property
    def n_hidden(self) -> int:
        """How many labels would be flagged without the dominant columns, but pass with them."""
        if self.without_dominant is None:
            return 0
        return int(np.sum(self.without_dominant.flagged & ~self.detections[0].doubtful))

    @cached_property
    def strict_detection(self) -> Detection:
        """The detection without anything that may hide wrong labels, to base a pass on.

        It has neither the columns that may leak, nor the user's probabilities, nor verdicts.
        """
        if self.without_dominant is not None and self.n_hidden:
            return self.without_dominant
        detection = self.detections[0]
        return detection if detection.user_model_weight is None else detection.without_user_model()


class Findings:
    """The detector's result after some verdicts, in terms of the data set's samples and classes.

    `Audit` extends it, and documents the attributes that users may rely on.
    """

    def __init__(self, context: AuditContext, verdicts: Sequence[Verdict] = ()) -> None:
        self.context, self.verdicts = context, verdicts
        self.dataset, self.advice = context.dataset, context.advice
        self.labels = self.dataset.labels  # positions in `classes`, with −1 for none or several
        self.outlier_scores = context.outlier_scores

        decided = [verdict for verdict in verdicts if verdict.is_decided]
        kept = [verdict for verdict in decided if not verdict.drop]
        dropped = [verdict.row for verdict in decided if verdict.drop]
        self.classes, codes = encode_with_classes([x.label for x in kept], context.classes)
        # A label that its source confirms counts as a verdict, unless there is one.
        confirmed = np.flatnonzero(self.dataset.confirmed & (self.labels >= 0))
        true_labels = {int(row): int(self.labels[row]) for row in np.setdiff1d(confirmed, dropped)}
        true_labels |= {verdict.row: int(code) for verdict, code in zip(kept, codes, strict=True)}

        detections = context.detections
        if true_labels or dropped:
            detections = [detection.with_verdicts(true_labels, dropped) for detection in detections]
        self.detection = reduce(_merge_detections, detections)
        rows = np.arange(len(self))
        self.outliers = context.outliers & ~np.isin(rows, list(true_labels))
        self.reviewed = np.isin(rows, [verdict.row for verdict in decided]) | self.dataset.confirmed

    def __len__(self) -> int:
        return len(self.dataset)

    def with_verdicts(self, verdicts: Sequence[Verdict]) -> Self:
        """Return the audit after learning from these verdicts, which replace any earlier ones."""
        return type(self)(self.context, verdicts)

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
    def given(self) -> np.ndarray:
        names = mask_with_none(self.classes[self.labels], self.labels < 0)
        return _restore_multilabel(names, self.dataset, where=self.dataset.multilabel)

    @property
    def alternative(self) -> np.ndarray:
        return self.classes[self.detection.alternative[: len(self)]]

    @property
    def suggested(self) -> np.ndarray:
        is_replaced = self.flagged | (self.labels < 0)
        names = np.where(is_replaced, self.alternative, self.classes[self.labels])
        return _restore_multilabel(names, self.dataset, self.dataset.multilabel & ~self.reviewed)

    @property
    def leaked(self) -> np.ndarray:
        return find_leak_sources(self) >= 0

    @cached_property
    def annotators(self) -> pd.DataFrame | None:
        if self.detection.annotators is None or self.dataset.votes is None:
            return None
        return tabulate_annotators(self.detection.annotators, self.dataset.votes, self.classes)


def _merge_detections(first: Detection, second: Detection) -> Detection:
    """Return one detection in which the doubtful and flagged labels of both stand."""
    if first.cannot_judge and not second.cannot_judge:
        return second
    from_second = second.doubtful & (second.scores > first.scores)
    merged = {}
    for name in ("probabilities", "posterior", "alternative", "scores", "doubtful", "flagged"):
        merged[name] = getattr(first, name).copy()
        merged[name][from_second] = getattr(second, name)[from_second]
    return replace(first, **merged)


def _restore_multilabel(names: np.ndarray, dataset: Dataset, where: np.ndarray) -> np.ndarray:
    """Show the samples with several labels as the source does."""
    return np.where(where, dataset.target, names) if where.any() else names


def mask_with_none(values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Replace the masked values by None. If there are none, the array keeps its type."""
    return np.where(mask, np.array(None), values) if mask.any() else values


def rank_samples(audit: Findings) -> np.ndarray:
    """Return all rows, the most suspect first and those without a label last."""
    return np.lexsort((audit.labels < 0, -audit.scores))


def rank_suspects(audit: Findings) -> np.ndarray:
    """Return the doubtful rows that nobody has reviewed, the most suspect first.

    A class that is doubtful as a whole is one finding, so its rows are not among them.
    """
    in_doubtful_class = np.isin(audit.labels, audit.detection.doubtful_classes) & ~audit.flagged
    rows = np.flatnonzero(audit.doubtful & ~audit.reviewed & ~in_doubtful_class)
    return rows[np.argsort(-audit.scores[rows], kind="stable")]


def rank_outliers(audit: Findings) -> np.ndarray:
    """Return the rows of the outliers, the clearest first."""
    rows = np.flatnonzero(audit.outliers)
    return rows[np.argsort(-audit.outlier_scores[rows], kind="stable")]


def locate_sample(audit: Findings, position: int) -> tuple[Dataset, int]:
    """Return the data set and row of the sample at a position of the detection."""
    if audit.context.trusted is not None and position >= len(audit):
        return audit.context.trusted, position - len(audit)
    return audit.dataset, position


def find_originals(audit: Findings) -> np.ndarray:
    """Return the first row of each sample's set of near-duplicates, or −1 if that is its own."""
    copies = audit.context.copies
    return np.where(copies == np.arange(len(audit)), -1, copies)


def list_copy_sets(audit: Findings) -> list[tuple[list[int], bool]]:
    """List each set of near-duplicates with whether its labels differ, such sets first."""
    copies, members = audit.context.copies, defaultdict(list)
    for row in np.flatnonzero(np.bincount(copies)[copies] > 1).tolist():
        members[copies[row]].append(row)
    sets = [(rows, len(set(audit.labels[rows]) - {-1}) > 1) for rows in members.values()]
    return sorted(sets, key=lambda entry: not entry[1])


def find_leak_sources(audit: Findings) -> np.ndarray:
    """Return, for each held-out sample, the row of a near-duplicate in train, or −1."""
    return find_training_matches(audit.context.copies, audit.dataset)


def count_votes(audit: Findings) -> np.ndarray:
    """Count the votes on each sample."""
    if audit.dataset.votes is None:
        return np.zeros(len(audit), int)
    return np.bincount(audit.dataset.votes["row"], minlength=len(audit))


def list_votes(audit: Findings, row: int) -> list[tuple[str, str]]:
    """List each annotator who voted on a sample, with their vote."""
    if audit.dataset.votes is None:
        return []
    votes = audit.dataset.votes[audit.dataset.votes["row"] == row]
    return list(zip(map(str, votes["annotator"]), map(str, votes["label"]), strict=True))


def consensus_labels(audit: Findings) -> np.ndarray:
    """Return the consensus as positions in `classes`. An outlier keeps its majority vote."""
    return np.where(audit.outliers, audit.labels, audit.detection.consensus[: len(audit)])


def count_labels(audit: Findings) -> np.ndarray:
    """Count the given labels of each class."""
    return np.bincount(audit.labels[audit.labels >= 0], minlength=len(audit.classes))


def count_confusions(audit: Findings) -> sparse.csr_array:
    """Count the doubtful samples by their given label (row) and their alternative (column)."""
    rows, n_classes = np.flatnonzero(audit.doubtful), len(audit.classes)
    pairs = audit.labels[rows], audit.detection.alternative[rows]
    return sparse.csr_array((np.ones(len(rows), int), pairs), (n_classes, n_classes))
