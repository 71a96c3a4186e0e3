"""Everything that has been said about the samples' classes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sgr_cli.detection.constants import FEWEST_TO_JUDGE


@dataclass(frozen=True)
class Votes:
    """Several annotators' labels, with an entry for each vote. All are numbered from 0."""

    samples: np.ndarray
    annotators: np.ndarray
    labels: np.ndarray


@dataclass(frozen=True)
class Observations:
    """Labels are numbered from 0, and −1 is none. With `votes`, `labels` is their majority."""

    labels: np.ndarray
    n_classes: int
    trusted: np.ndarray | None = None  # where the label is known to be right
    votes: Votes | None = None
    verdicts: Mapping[int, int] | None = None  # the true classes of some rows
    dropped: Sequence[int] = ()  # rows that a person found to be of no class

    def with_verdicts(self, verdicts: Mapping[int, int], dropped: Sequence[int]) -> Self:
        n_classes = max(self.n_classes, max(verdicts.values(), default=0) + 1)
        return replace(self, n_classes=n_classes, verdicts=dict(verdicts), dropped=list(dropped))

    def reordered(self, order: np.ndarray) -> Self:
        """The same evidence about the samples `order`, which is a permutation."""
        places, votes = order.argsort(), self.votes
        return replace(
            self,
            labels=self.labels[order],
            trusted=self.is_trusted[order],
            votes=votes and replace(votes, samples=places[votes.samples]),
            verdicts={int(places[row]): label for row, label in (self.verdicts or {}).items()},
            dropped=places[list(self.dropped)].tolist(),
        )

    @property
    def is_trusted(self) -> np.ndarray:
        return np.zeros(len(self.labels), bool) if self.trusted is None else self.trusted

    @property
    def truths(self) -> np.ndarray:
        """The class of each trusted or reviewed sample, and −1 for the others."""
        truths = np.where(self.is_trusted, self.labels, -1)
        if self.verdicts:
            truths[list(self.verdicts)] = list(self.verdicts.values())
        truths[list(self.dropped)] = -1
        return truths

    @property
    def best_labels(self) -> np.ndarray:
        """The true class where it is known, and else the given label."""
        truths = self.truths
        labels = np.where(truths >= 0, truths, self.labels)
        labels[list(self.dropped)] = -1
        return labels

    @property
    def open_labels(self) -> np.ndarray:
        """The labels that are still to be judged, and −1 for the others."""
        return np.where(self.truths >= 0, -1, self.best_labels)

    @property
    def is_audited(self) -> np.ndarray:
        """Where a label was given and is not a trusted one, whether reviewed since or not."""
        return (self.labels >= 0) & ~self.is_trusted

    @property
    def audited_labels(self) -> np.ndarray:
        return np.where(self.is_audited, self.labels, -1)

    @property
    def is_reviewed(self) -> np.ndarray:
        """Where a person has named the true class of an audited sample."""
        return self.is_audited & (self.truths >= 0)

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.best_labels + 1, minlength=self.n_classes + 1)[1:]

    @property
    def has_too_few(self) -> bool:
        """Whether most samples, or all classes but one, are too few to be judged."""
        common = self.counts[self.counts >= FEWEST_TO_JUDGE]
        return bool(len(common) < 2 or 2 * common.sum() < self.counts.sum())

    def settled(self, likelihoods: np.ndarray) -> np.ndarray:
        """Overwrite the rows of known samples with their class, and those of dropped with none."""
        truths = self.truths
        rows = np.flatnonzero(truths >= 0)
        likelihoods[rows] = 0
        likelihoods[rows, truths[rows]] = 1
        likelihoods[list(self.dropped)] = 1
        return likelihoods
