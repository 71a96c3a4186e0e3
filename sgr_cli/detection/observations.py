"""All that is observed of the samples' classes: labels, votes, trusted labels and verdicts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

# A class with fewer samples is rare. It may be real or a typing error, and nothing can tell which.
MIN_CLASS_SIZE = 3


@dataclass(frozen=True)
class Votes:
    """Several annotators' labels, with an entry for each vote. All are numbered from 0."""

    samples: np.ndarray
    annotators: np.ndarray
    labels: np.ndarray


@dataclass(frozen=True)
class Observations:
    """The given labels, and whatever else is known of the classes.

    Classes are numbered from 0, and the label −1 means none. A sample is *trusted* if its label is
    known to be right from the start, and *audited* if it has any other label. An audited sample is
    *reviewed* once a person has named its true class, and *unverified* until then.
    """

    labels: np.ndarray  # with `votes`, their majority
    n_classes: int
    trusted: np.ndarray | None = None  # a mask
    votes: Votes | None = None
    verdicts: Mapping[int, int] = field(default_factory=dict)  # true classes, by row
    dropped: Sequence[int] = ()  # rows that a person found to be of no class

    def with_verdicts(self, verdicts: Mapping[int, int], dropped: Sequence[int]) -> Self:
        """Return a copy with these verdicts in place of its own. They may name new classes."""
        n_classes = max(self.n_classes, max(verdicts.values(), default=0) + 1)
        return replace(self, n_classes=n_classes, verdicts=dict(verdicts), dropped=list(dropped))

    def permute(self, order: np.ndarray) -> Self:
        """Return a copy whose sample i is the sample order[i]."""
        new_rows, votes = order.argsort(), self.votes
        return replace(
            self,
            labels=self.labels[order],
            trusted=self.is_trusted[order],
            votes=votes and replace(votes, samples=new_rows[votes.samples]),
            verdicts={int(new_rows[row]): label for row, label in self.verdicts.items()},
            dropped=new_rows[list(self.dropped)].tolist(),
        )

    @property
    def is_trusted(self) -> np.ndarray:
        return np.zeros(len(self.labels), bool) if self.trusted is None else self.trusted

    @property
    def is_audited(self) -> np.ndarray:
        return (self.labels >= 0) & ~self.is_trusted

    @property
    def is_reviewed(self) -> np.ndarray:
        return self.is_audited & (self.true_labels >= 0)

    @property
    def is_unverified(self) -> np.ndarray:
        return (self.current_labels >= 0) & (self.true_labels < 0)

    @property
    def true_labels(self) -> np.ndarray:
        """The class of each trusted sample or sample with a verdict, and −1 for the others."""
        labels = np.where(self.is_trusted, self.labels, -1)
        if self.verdicts:
            labels[list(self.verdicts)] = list(self.verdicts.values())
        labels[list(self.dropped)] = -1
        return labels

    @property
    def audited_labels(self) -> np.ndarray:
        """The given labels, with −1 for the trusted samples."""
        return np.where(self.is_audited, self.labels, -1)

    @property
    def current_labels(self) -> np.ndarray:
        """The given labels as the verdicts leave them, with −1 for a dropped sample."""
        true_labels = self.true_labels
        labels = np.where(true_labels >= 0, true_labels, self.labels)
        labels[list(self.dropped)] = -1
        return labels

    @property
    def class_counts(self) -> np.ndarray:
        """How many of the `current_labels` name each class."""
        return np.bincount(self.current_labels + 1, minlength=self.n_classes + 1)[1:]

    @property
    def is_mostly_rare(self) -> bool:
        """Whether most samples are in rare classes, or fewer than two classes are not rare."""
        counts = self.class_counts
        common = counts[counts >= MIN_CLASS_SIZE]
        return bool(len(common) < 2 or 2 * common.sum() < counts.sum())

    def clamp(self, likelihoods: np.ndarray) -> np.ndarray:
        """Make the rows of samples of known class one-hot, and dropped ones' flat, in place."""
        true_labels = self.true_labels
        rows = np.flatnonzero(true_labels >= 0)
        likelihoods[rows] = 0
        likelihoods[rows, true_labels[rows]] = 1
        likelihoods[list(self.dropped)] = 1
        return likelihoods
