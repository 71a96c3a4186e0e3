"""The result of `audit_labels`: the findings, and the forms in which they are handed over."""

import math
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from sgr_cli.audit import findings, summary, training
from sgr_cli.audit.copies import held_out
from sgr_cli.audit.findings import Findings, or_none
from sgr_cli.audit.noise import Noise, noise_of
from sgr_cli.datasets.fingerprints import fingerprints, identical_labels


class Audit(Findings):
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
        prints, copy_of = fingerprints(self.dataset), findings.find_originals(self)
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
            "copy_of": or_none(self.names.to_numpy()[copy_of], copy_of >= 0),
            "identical": identical_labels(self.dataset, prints),
        }
        if self.dataset.splits is not None:
            columns |= {"split": self.dataset.splits, "leaked": self.leaked}
        if self.dataset.votes is not None:
            columns |= {"consensus": self.consensus, "votes": findings.count_votes(self)}
        columns["train_on"] = self.train_on
        return pd.DataFrame(columns, index=self.index).iloc[findings.rank_samples(self)]

    @property
    def train_on(self) -> np.ndarray:
        found, labels = self.detection, self.detection.evidence.best_labels
        order = found.ensemble.order  # which the graph follows
        nearest = order.rows[found.graph.indices[order.places[: len(self)], 0]]
        return training.select_for_training(
            found.probabilities[: len(self)],
            np.where(held_out(self.dataset), -1, labels[: len(self)]),
            flagged=self.flagged,
            doubtful=self.doubtful & ~np.isin(self.labels, found.doubtful_classes),
            reviewed=self.reviewed,
            nearest_labels=labels[nearest],
        )

    @cached_property
    def noise(self) -> Noise:
        return noise_of(self)

    @property
    def noise_rate(self) -> float:
        return math.nan if self.noise.rate is None else self.noise.rate

    @property
    def consensus(self) -> np.ndarray | None:
        if self.dataset.votes is None:
            return None
        has_class = (self.labels >= 0) | (self.detection.evidence.truths[: len(self)] >= 0)
        return or_none(self.classes[findings.consensus_labels(self)], has_class)
