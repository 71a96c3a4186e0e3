"""Several annotators: each has confusions of their own, as in Dawid and Skene (1979)."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sgr_cli.detection.constants import FIRST_DOUBT, PSEUDO_VOTES, VOTE_CORRELATION
from sgr_cli.detection.evidence import Votes
from sgr_cli.detection.likelihood import normalised, softmax


@dataclass(frozen=True)
class Annotators:
    """Each array has an entry for each annotator."""

    n_votes: np.ndarray
    accuracy: np.ndarray  # the expected share of their votes that are right
    confusion: np.ndarray  # their commonest mistake as (true class, class said), or (−1, −1)


class Crowd:
    """The votes, gathered by pairs of an annotator and a label, since most pairs never occur."""

    def __init__(self, votes: Votes, n_samples: int, n_classes: int) -> None:
        keys = votes.annotators.astype(np.int64) * n_classes + votes.labels
        keys, pairs = np.unique(keys, return_inverse=True)
        self._annotators, self._labels = np.divmod(keys, n_classes)
        self._cast = _counts(pairs, votes.samples, (len(keys), n_samples))
        self._n_votes = np.bincount(votes.annotators)
        positions = np.arange(len(keys))
        self._by_annotator = _counts(self._annotators, positions, (len(self._n_votes), len(keys)))
        self._by_label = _counts(self._labels, positions, (n_classes, len(keys)))
        votes_on_each = np.bincount(votes.samples, minlength=n_samples)
        self._is_lone = votes_on_each == 1
        further_votes = np.maximum(votes_on_each - 1, 0)
        self._damping = (1 + VOTE_CORRELATION * further_votes).astype(np.float32)[:, None]

    def shares(self) -> np.ndarray:
        """Each class's share of each sample's votes, smoothed so that few votes leave a doubt."""
        counts = (self._by_label @ self._cast).T.toarray()
        return normalised(counts + np.float32(FIRST_DOUBT / counts.shape[1]))

    def likelihoods(self, soft_labels: np.ndarray) -> np.ndarray:
        """The probability of each sample's votes for each true class, up to a factor."""
        counts = self._cast @ soft_labels  # of each pair, for each true class
        positions = np.arange(len(counts))
        usual = (self._by_label @ counts).T + 1 / soft_labels.shape[1]
        overall = np.trace(usual) / usual.sum()
        np.fill_diagonal(usual, 1e-9)
        right = self._by_annotator @ counts[positions, self._labels]
        accuracy = ((right + 2 * overall) / (self._n_votes + 2))[self._annotators]
        expected = normalised(usual).T[self._labels] * (1 - accuracy[:, None])
        expected[positions, self._labels] = accuracy
        totals = (self._by_annotator @ counts)[self._annotators]
        probabilities = (counts + PSEUDO_VOTES * expected) / (totals + PSEUDO_VOTES)
        return (
            softmax(self._cast.T @ np.log(probabilities, dtype=np.float32) / self._damping) + 1e-12
        )

    def hold_lone_votes(
        self, likelihoods: np.ndarray, soft_labels: np.ndarray, labels: np.ndarray, rate: float
    ) -> None:
        """Scale a lone vote's errors down to this rate, since only the features contradict it."""
        rows = np.flatnonzero(self._is_lone & (labels >= 0))
        if len(rows):
            own = likelihoods[rows, labels[rows]]
            likelihoods[rows] *= rate / max(1 - soft_labels[rows, labels[rows]].mean(), rate)
            likelihoods[rows, labels[rows]] = own

    def annotators(self, posterior: np.ndarray) -> Annotators:
        positions = np.arange(len(self._labels))
        right = self._by_annotator @ (self._cast @ posterior)[positions, self._labels]
        samples = np.arange(len(posterior))
        mistakes = (
            self._cast @ _counts(samples, posterior.argmax(axis=1), posterior.shape)
        ).toarray()
        mistakes[positions, self._labels] = 0
        confusion = np.full((len(right), 2), -1)
        commonest_first = np.argsort(-mistakes.max(axis=1), kind="stable")
        who, firsts = np.unique(self._annotators[commonest_first], return_index=True)
        pairs = commonest_first[firsts]
        confusion[who] = np.c_[mistakes[pairs].argmax(axis=1), self._labels[pairs]]
        confusion[who[mistakes[pairs].max(axis=1) == 0]] = -1
        return Annotators(self._n_votes, right / np.maximum(self._n_votes, 1), confusion)


def _counts(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, ...]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape)
