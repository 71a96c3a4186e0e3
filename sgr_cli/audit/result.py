"""The result of `audit_labels`, as a user sees it."""

import math
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from sgr_cli.audit import summary
from sgr_cli.audit.findings import (
    Findings,
    consensus_labels,
    count_votes,
    find_originals,
    mask_with_none,
    rank_samples,
)
from sgr_cli.audit.noise import NoiseEstimate, estimate_noise
from sgr_cli.audit.training import compute_train_on
from sgr_cli.datasets.fingerprints import fingerprints, identical_labels


class Audit(Findings):
    """The result of `audit_labels`. Each array has an entry for each sample, in the order given.

    Attributes
    ----------
    scores : ndarray of float
        How suspect each label is, from 0 to 1. A sample without a label has 0.
    flagged : ndarray of bool
        The label is likely wrong, and safe enough to change without a review.
    doubtful : ndarray of bool
        The other samples favour another class. It includes `flagged`.
    suggested : ndarray
        The given labels, with the flagged and the missing ones replaced by the likeliest class.
    alternative : ndarray
        The likeliest class other than the given one.
    reviewed : ndarray of bool
        A person has given a verdict. A label that they corrected is flagged, and `suggested`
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
        The sample is in the split `val` or `test`, and has a near-duplicate in `train`.
    consensus : ndarray or None
        With votes: the likeliest class by the votes and the features together, or None for a
        sample without a vote.
    annotators : DataFrame or None
        With votes: each `annotator`, their number of `votes`, their estimated `accuracy` and
        their commonest `confusion`, where "A for B" is a vote for A on a sample of class B. The
        least accurate come first, and those with few votes last.
    """

    def __repr__(self) -> str:
        return f"<Audit: {' '.join(summary.describe_counts(self))}>"

    def _repr_html_(self) -> str:
        return summary.render_for_notebook(self, self.noise)

    def summary(self) -> str:
        """Describe the findings in a few plain sentences."""
        return "\n".join(summary.describe(self, self.noise))

    def to_dict(self) -> dict[str, Any]:
        """Return the findings as numbers, as `sgr audit --json` prints them."""
        return summary.collect_facts(self, self.noise)

    def to_frame(self) -> pd.DataFrame:
        """Return the table that `sgr audit` writes, most suspect first, with the caller's index."""
        names, originals = self.context.names.to_numpy(), find_originals(self)
        hashes = fingerprints(self.dataset)
        columns = {
            "sample": names,
            "given": self.given,
            "suggested": self.suggested,
            "score": self.scores,
            "flagged": self.flagged,
            "doubtful": self.doubtful,
            "alternative": self.alternative,
            "reviewed": self.reviewed,
            "fingerprint": hashes,
            "outlier_score": self.outlier_scores,
            "outlier": self.outliers,
            "copy_of": mask_with_none(names[originals], originals < 0),
            "identical": identical_labels(self.dataset, hashes),
        }
        if self.dataset.splits is not None:
            columns |= {"split": self.dataset.splits, "leaked": self.leaked}
        if self.dataset.votes is not None:
            columns |= {"consensus": self.consensus, "votes": count_votes(self)}
        columns["train_on"] = self.train_on
        return pd.DataFrame(columns, index=self.context.index).iloc[rank_samples(self)]

    @property
    def train_on(self) -> np.ndarray:
        return compute_train_on(self)

    @cached_property
    def noise(self) -> NoiseEstimate:
        return estimate_noise(self)

    @property
    def noise_rate(self) -> float:
        return math.nan if self.noise.rate is None else self.noise.rate

    @property
    def consensus(self) -> np.ndarray | None:
        if self.dataset.votes is None:
            return None
        has_no_class = (self.labels < 0) & (self.detection.observed.true_labels[: len(self)] < 0)
        return mask_with_none(self.classes[consensus_labels(self)], has_no_class)
