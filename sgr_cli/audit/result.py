"""What an audit found, under the names that the data gave to its samples and classes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd

from sgr_cli.audit import summary, training, views
from sgr_cli.audit.copies import Copies, held_out
from sgr_cli.audit.matching import coded
from sgr_cli.audit.noise import Noise, noise_of
from sgr_cli.audit.verdict import Verdict
from sgr_cli.audit.votes import annotator_table
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.fingerprints import fingerprints, identical_labels
from sgr_cli.detection import Detection
from sgr_cli.features.leakage import Leakage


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
        The share of wrong labels where it is known, and else NaN. `to_dict()` has its bounds.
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
    # Without the columns that may leak, and then perhaps with them. Trusted samples come last.
    detections: Sequence[Detection]
    leakage: Leakage
    outlier_scores: np.ndarray
    outliers: np.ndarray
    copies: Copies
    advice: str | None
    verdicts: Sequence[Verdict] = ()
    unreviewed: "Audit | None" = None  # as it was before any verdict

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
        prints, copy_of = fingerprints(self.dataset), views.copy_of(self)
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
            "copy_of": _or_none(self.names.to_numpy()[copy_of], copy_of >= 0),
            "identical": identical_labels(self.dataset, prints),
        }
        if self.dataset.splits is not None:
            columns |= {"split": self.dataset.splits, "leaked": self.leaked}
        if self.dataset.votes is not None:
            columns |= {"consensus": self.consensus, "votes": views.n_votes(self)}
        columns["train_on"] = self.train_on
        return pd.DataFrame(columns, index=self.index).iloc[views.ranking(self)]

    def with_verdicts(self, verdicts: Sequence[Verdict]) -> "Audit":
        """The audit after learning from these verdicts, which replace any earlier ones."""
        first = self if self.unreviewed is None else self.unreviewed
        kept = [each for each in verdicts if each.settled and not each.drop]
        dropped = [each.row for each in verdicts if each.drop]
        classes, codes = coded([each.label for each in kept], first.classes)
        # A label that its source confirms stands as a verdict does, unless there is one.
        rows = np.setdiff1d(np.flatnonzero(self.dataset.confirmed & (self.labels >= 0)), dropped)
        verified = {int(row): int(self.labels[row]) for row in rows}
        verified |= {each.row: int(code) for each, code in zip(kept, codes, strict=True)}
        detections = first.detections
        if verified or dropped:
            detections = [each.with_verdicts(verified, dropped) for each in detections]
        outliers = first.outliers & ~np.isin(np.arange(len(self)), list(verified))
        changes = {"classes": classes, "detections": detections, "outliers": outliers}
        return replace(first, **changes, verdicts=verdicts, unreviewed=first)

    @cached_property
    def detection(self) -> Detection:
        return reduce(_both, self.detections)

    @property
    def labels(self) -> np.ndarray:
        """The given labels as positions in `classes`, with −1 for none or several."""
        return self.dataset.labels

    @property
    def given(self) -> np.ndarray:
        named = _or_none(self.classes[self.labels], self.labels >= 0)
        return _as_written(named, self.dataset, where=self.dataset.several)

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
        return _as_written(named, self.dataset, where=self.dataset.several & ~self.reviewed)

    @cached_property
    def reviewed(self) -> np.ndarray:
        rows = [each.row for each in self.verdicts if each.settled]
        return np.isin(np.arange(len(self)), rows) | self.dataset.confirmed

    @property
    def train_on(self) -> np.ndarray:
        found, labels = self.detection, self.detection.evidence.best_labels
        order = found.ensemble.order  # which the graph follows
        nearest = order.rows[found.graph.indices[order.places[: len(self)], 0]]
        return training.train_on(
            found.probabilities[: len(self)],
            np.where(held_out(self.dataset), -1, labels[: len(self)]),
            flagged=self.flagged,
            doubtful=self.doubtful & ~np.isin(self.labels, found.doubtful_classes),
            reviewed=self.reviewed,
            nearest_labels=labels[nearest],
        )

    @property
    def suspects(self) -> np.ndarray:
        """The doubtful rows that nobody has reviewed, most suspect first.

        A class that is doubtful as a whole is one finding, so its rows are not among them.
        """
        is_whole = np.isin(self.labels, self.detection.doubtful_classes) & ~self.flagged
        ranking = views.ranking(self)
        return ranking[(self.doubtful & ~self.reviewed & ~is_whole)[ranking]]

    @cached_property
    def noise(self) -> Noise:
        return noise_of(self)

    @property
    def noise_rate(self) -> float:
        return math.nan if self.noise.rate is None else self.noise.rate

    @property
    def leaked(self) -> np.ndarray:
        return views.leak_sources(self) >= 0

    @property
    def consensus(self) -> np.ndarray | None:
        if self.dataset.votes is None:
            return None
        has_class = (self.labels >= 0) | (self.detection.evidence.truths[: len(self)] >= 0)
        return _or_none(self.classes[views.consensus_labels(self)], has_class)

    @cached_property
    def annotators(self) -> pd.DataFrame | None:
        found = self.detection.annotators
        if found is None or self.dataset.votes is None:
            return None
        return annotator_table(found, self.dataset.votes, self.classes)

    # SHIM begins
    obstacle = property(lambda self: self.detection.reason)
    rival = property(lambda self: self.detection.alternative[: len(self)])
    posterior = property(lambda self: self.detection.posterior[: len(self)])
    has_votes = property(lambda self: self.dataset.votes is not None)
    held_out = property(lambda self: held_out(self.dataset))
    supporters = property(lambda self: self.detection.supporters)
    consensus_labels = property(views.consensus_labels)
    copy_of = property(views.copy_of)
    copy_sets = property(views.copy_sets)
    n_votes = property(views.n_votes)
    ranking = property(views.ranking)
    votes_on = views.votes_on
    locate = views.locate
    # SHIM ends


def _both(first: Detection, second: Detection) -> Detection:
    """One detection in which the doubts and the flags of both stand."""
    if first.reason and not second.reason:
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


def _or_none(values: np.ndarray, is_known: np.ndarray) -> np.ndarray:
    return values if is_known.all() else np.where(is_known, values, np.array(None))
