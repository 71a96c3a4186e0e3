"""Thousands of rare classes, which are left out of the model to save its time and memory.

Their samples count as unlabelled there. Nothing can vouch for such a label, so it is doubtful.
"""

from dataclasses import replace

import numpy as np

from sgr_cli.detection.constants import FEWEST_TO_JUDGE
from sgr_cli.detection.evidence import Observations
from sgr_cli.detection.tiers import Tiers

_MOST_NUMBERS = 10_000_000  # samples times rare classes, up to which they cost little
_FEWEST_CLASSES = 10  # that are modelled even if they are rare, so that there is a model


class CommonClasses:
    """The classes that are modelled, under numbers of their own."""

    def __init__(self, classes: np.ndarray) -> None:
        self.classes = classes

    @classmethod
    def of(cls, evidence: Observations) -> "CommonClasses | None":
        """Choose the classes, or give None where all can be modelled."""
        is_rare = evidence.counts < FEWEST_TO_JUDGE
        is_rare[np.argsort(-evidence.counts, kind="stable")[:_FEWEST_CLASSES]] = False
        is_rare[evidence.labels[evidence.is_trusted]] = False
        if evidence.votes or len(evidence.labels) * is_rare.sum() <= _MOST_NUMBERS:
            return None
        return cls(np.flatnonzero(~is_rare))

    def with_reviewed(self, evidence: Observations) -> "CommonClasses":
        """Add the classes that verdicts confirm, reject or name."""
        verdicts = evidence.verdicts or {}
        named = np.append(evidence.labels[list(verdicts)], list(verdicts.values())).astype(int)
        return CommonClasses(np.append(self.classes, np.setdiff1d(named[named >= 0], self.classes)))

    def narrow(self, evidence: Observations) -> Observations:
        numbers = np.full(evidence.n_classes + 1, -1)  # the last is for no label
        numbers[self.classes] = np.arange(len(self.classes))
        verdicts = {row: int(numbers[label]) for row, label in (evidence.verdicts or {}).items()}
        labels = numbers[evidence.labels]
        return replace(evidence, labels=labels, n_classes=len(self.classes), verdicts=verdicts)

    def widen(self, probabilities: np.ndarray, evidence: Observations) -> np.ndarray:
        wide = np.zeros((len(probabilities), evidence.n_classes), probabilities.dtype)
        wide[:, self.classes] = probabilities
        return wide

    def widen_tiers(self, tiers: Tiers, evidence: Observations) -> Tiers:
        labels = evidence.open_labels
        is_rare = (labels >= 0) & ~np.isin(labels, self.classes)
        posterior = self.widen(tiers.posterior * ~is_rare[:, None], evidence)
        posterior[is_rare, labels[is_rare]] = 1
        is_doubtful = is_rare & (tiers.noise_floor is not None)
        modelled_share = 1 - is_rare.sum() / max(evidence.is_audited.sum(), 1)
        return replace(
            tiers,
            posterior=posterior,
            alternative=self.classes[tiers.alternative],
            scores=np.where(is_doubtful, 0.5, tiers.scores),
            doubtful=tiers.doubtful | is_doubtful,
            doubtful_classes=self.classes[tiers.doubtful_classes],
            noise_floor=tiers.noise_floor and float(tiers.noise_floor * modelled_share),
        )
