"""What an audit found, under the names that the data gave to its samples and classes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from sgr_cli.audit import summary, training
from sgr_cli.audit.copies import Copies, training_members
from sgr_cli.audit.matching import coded
from sgr_cli.audit.remaining import Remaining, estimate_remaining
from sgr_cli.audit.verdict import Verdict
from sgr_cli.audit.votes import annotator_table
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.fingerprints import fingerprints, identical_labels
from sgr_cli.detection import Detection


@dataclass(frozen=True, repr=False, eq=False)
class Audit:
    """What `audit_labels` found. Each array has an entry for each sample, in the order given.

    Attributes
    ----------
    scores : ndarray of float
        How suspect each label is, from 0 to 1. A sample without a label has 0.
    flagged : ndarray of bool
        The label is likely wrong, and safe enough to change unseen.
    doubtful : ndarray of bool
        The other samples speak more for another class. It includes `flagged`.
    suggested : ndarray
        The given labels, with the flagged and the missing ones replaced by the likeliest class.
    alternative : ndarray
        The likeliest class other than the given one.
    reviewed : ndarray of bool
        A person has settled the label. A label that they corrected is flagged, and `suggested`
        holds theirs.
    train_on : ndarray of bool
        A model should be trained on this sample, with its `suggested` label. False where the label
        is probably wrong or missing, and in the splits `val` and `test`.
    noise_rate : float
        A floor for the share of wrong labels. NaN where the labels cannot be judged.
    outlier_scores : ndarray of float
        How little each sample belongs to any class, from 0 to 1.
    outliers : ndarray of bool
        The sample clearly belongs to no class. It is neither flagged nor doubtful.
    leaked : ndarray of bool
        The sample is in the split `val` or `test`, and has a near copy in `train`.
    consensus : ndarray or None
        With votes: the likeliest class by the votes and the features together, or None for a
        sample without a vote.
    annotators : DataFrame or None
        With votes: each `annotator`, their number of `votes`, their estimated `accuracy` and
        their commonest `confusion`. The least accurate come first, and those with few votes last.
    """

    dataset: Dataset
    trusted: Dataset | None
    names: pd.Index  # the column `sample`
    index: pd.Index  # of `to_frame`
    classes: np.ndarray  # the data set's, then those that only votes, trusted or verdicts name
    first_detection: Detection  # in which the trusted samples come last
    detection: Detection  # after the verdicts
    outlier_scores: np.ndarray
    copies: Copies
    advice: str | None
    verdicts: Sequence[Verdict] = ()

    def __len__(self) -> int:
        return len(self.dataset)

    def __repr__(self) -> str:
        return f"<Audit: {' '.join(summary.headline(self))}>"

    def _repr_html_(self) -> str:
        return summary.notebook_view(self)

    def summary(self) -> str:
        """The findings in a few plain sentences."""
        return "\n".join(summary.sentences(self))

    def to_dict(self) -> dict[str, Any]:
        """The findings as numbers, as `sgr audit --json` prints them."""
        return summary.facts(self)

    def to_frame(self) -> pd.DataFrame:
        """The table that `sgr audit` writes, most suspect first, with the caller's index."""
        prints = fingerprints(self.dataset)
        columns = {
            "sample": self.names.to_numpy(),
            "given": self.given,
            "suggested": self.suggested,
            "score": self.scores,
            "flagged": self.flagged,
            "doubtful": self.doubtful,
            "alternative": self.alternative,
            "reviewed": self.reviewed,
            "fingerprint": prints,
            "outlier_score": self.outlier_scores,
            "outlier": self.outliers,
            "copy_of": _or_none(self.names.to_numpy()[self.copy_of], self.copy_of >= 0),
            "identical": identical_labels(self.dataset, prints),
        }
        if self.dataset.splits is not None:
            columns |= {"split": self.dataset.splits, "leaked": self.leaked}
        if self.has_votes:
            columns |= {"consensus": self.consensus, "votes": self.n_votes}
        columns["train_on"] = self.train_on
        return pd.DataFrame(columns, index=self.index).iloc[self.ranking]

    # The labels

    @property
    def obstacle(self) -> str | None:
        """Why the labels cannot be judged, if they cannot."""
        return self.detection.obstacle

    @property
    def labels(self) -> np.ndarray:
        """The given labels as positions in `classes`, with −1 for none or several."""
        return self.dataset.labels

    @property
    def given(self) -> np.ndarray:
        return self._keeping_several(_or_none(self.classes[self.labels], self.labels >= 0))

    @property
    def scores(self) -> np.ndarray:
        return self.detection.scores[: len(self)]

    @property
    def posterior(self) -> np.ndarray:
        """The chance of each class, by the other samples and by its own label or votes."""
        return self.detection.posterior[: len(self)]

    @property
    def flagged(self) -> np.ndarray:
        return self.detection.flagged[: len(self)] & ~self.outliers

    @property
    def doubtful(self) -> np.ndarray:
        return self.detection.doubtful[: len(self)] & ~self.outliers

    @property
    def rival(self) -> np.ndarray:
        """`alternative`, as positions in `classes`."""
        return self.detection.alternative[: len(self)]

    @property
    def alternative(self) -> np.ndarray:
        return self.classes[self.rival]

    @property
    def suggested(self) -> np.ndarray:
        is_replaced = self.flagged | (self.labels < 0)
        named = self.classes[np.where(is_replaced, self.rival, self.labels)]
        return self._keeping_several(named, unless=self.reviewed)

    @property
    def train_on(self) -> np.ndarray:
        labels = np.where(self.held_out, -1, self.detection.evidence.best_labels[: len(self)])
        tiers = {"flagged": self.flagged, "doubtful": self.doubtful, "reviewed": self.reviewed}
        return training.train_on(self.detection.chances[: len(self)], labels, **tiers)

    @property
    def ranking(self) -> np.ndarray:
        """The rows, most suspect first, and those without a label last."""
        return np.lexsort((self.labels < 0, -self.scores))

    @property
    def suspects(self) -> np.ndarray:
        """The doubtful rows that nobody has reviewed, most suspect first."""
        ranking = self.ranking
        return ranking[(self.doubtful & ~self.reviewed)[ranking]]

    @property
    def flagged_share(self) -> float:
        return float(self.flagged.sum() / np.sum(self.labels >= 0))

    @property
    def noise_rate(self) -> float:
        floor, left = self.detection.noise_rate, self.remaining
        if floor is None:
            return math.nan
        if left is None:
            return floor
        # What random draws have measured overrules the model.
        n_found, n_labelled = sum(each.corrects for each in self.verdicts), np.sum(self.labels >= 0)
        low = (n_found + left.low * left.n_labels) / n_labelled
        high = (n_found + left.high * left.n_labels) / n_labelled
        return float(np.clip(floor, low, high))

    def supporters(self, row: int, label: int, count: int) -> np.ndarray:
        """The positions of the nearest samples that speak for this class. See `locate`."""
        return self.detection.supporters(row, label, count)

    def locate(self, position: int) -> tuple[Dataset, int]:
        """The data set that holds the sample at this position, and its row there."""
        if self.trusted is not None and position >= len(self):
            return self.trusted, position - len(self)
        return self.dataset, position

    # Outliers, copies and leaks

    @property
    def outliers(self) -> np.ndarray:
        if self.first_detection.obstacle:  # the features may not show the classes at all
            return np.zeros(len(self), bool)
        return (self.outlier_scores > 0.5) & ~self._has_verified_class

    @property
    def copy_of(self) -> np.ndarray:
        """The first row of each sample's set of near copies, or −1 if it is that or has none."""
        return np.where(self.copies.firsts == np.arange(len(self)), -1, self.copies.firsts)

    @property
    def held_out(self) -> np.ndarray:
        if self.dataset.splits is None:
            return np.zeros(len(self), bool)
        return np.isin(self.dataset.splits, ["val", "test"])

    @property
    def leak_sources(self) -> np.ndarray:
        """For each held-out sample, the row of a near copy in the training split, or −1."""
        return training_members(self.copies.firsts, self.held_out)

    @property
    def leaked(self) -> np.ndarray:
        return self.leak_sources >= 0

    @cached_property
    def copy_sets(self) -> list[tuple[list[int], bool]]:
        """The rows in each set of near copies and whether their labels differ, such sets first."""
        labels = self.labels
        sets = [(rows, len(set(labels[rows]) - {-1}) > 1) for rows in self.copies.sets()]
        return sorted(sets, key=lambda entry: not entry[1])

    # Votes

    @property
    def has_votes(self) -> bool:
        return self.dataset.votes is not None

    @property
    def n_votes(self) -> np.ndarray:
        if self.dataset.votes is None:
            return np.zeros(len(self), int)
        return np.bincount(self.dataset.votes["row"], minlength=len(self))

    def votes_on(self, row: int) -> list[tuple[str, str]]:
        """Each annotator who voted on this sample, and their vote."""
        if self.dataset.votes is None:
            return []
        votes = self.dataset.votes[self.dataset.votes["row"] == row]
        return list(zip(map(str, votes["annotator"]), map(str, votes["label"]), strict=True))

    @property
    def consensus(self) -> np.ndarray | None:
        if not self.has_votes:
            return None
        return _or_none(
            self.classes[self.consensus_labels], (self.labels >= 0) | self._has_verified_class
        )

    @cached_property
    def annotators(self) -> pd.DataFrame | None:
        found = self.detection.annotators
        if found is None or self.dataset.votes is None:
            return None
        return annotator_table(found, self.dataset.votes, self.classes)

    @property
    def consensus_labels(self) -> np.ndarray:
        """An outlier keeps its majority, since its features say nothing of its class."""
        return np.where(self.outliers, self.labels, self.detection.consensus[: len(self)])

    # Verdicts

    def with_verdicts(self, verdicts: Sequence[Verdict]) -> "Audit":
        """The audit after learning from these verdicts, which replace any earlier ones."""
        first = self.first_detection
        kept = [each for each in verdicts if each.settled and not each.drop]
        dropped = [each.row for each in verdicts if each.drop]
        classes, codes = coded([x.label for x in kept], self.classes[: first.chances.shape[1]])
        verified = {each.row: int(code) for each, code in zip(kept, codes, strict=True)}
        detection = first.with_verdicts(verified, dropped) if kept or dropped else first
        return replace(self, classes=classes, detection=detection, verdicts=verdicts)

    @cached_property
    def reviewed(self) -> np.ndarray:
        return np.isin(np.arange(len(self)), [each.row for each in self.verdicts if each.settled])

    @property
    def remaining(self) -> Remaining | None:
        return estimate_remaining(self.verdicts, int(np.sum(self.labels >= 0)))

    @cached_property
    def _has_verified_class(self) -> np.ndarray:
        rows = [each.row for each in self.verdicts if each.settled and not each.drop]
        return np.isin(np.arange(len(self)), rows)

    def _keeping_several(self, labels: np.ndarray, unless: np.ndarray | None = None) -> np.ndarray:
        """A sample with several labels shows them as the source does."""
        several = self.dataset.several if unless is None else self.dataset.several & ~unless
        return np.where(several, self.dataset.target, labels) if several.any() else labels


def _or_none(values: np.ndarray, is_known: np.ndarray) -> np.ndarray:
    return values if is_known.all() else np.where(is_known, values, np.array(None))
