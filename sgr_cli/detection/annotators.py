"""Several annotators, each with a transition matrix of their own (Dawid and Skene, 1979)."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sgr_cli.detection.numeric import normalise_rows, softmax
from sgr_cli.detection.observations import Votes

_VOTE_SMOOTHING = 0.3  # in votes, spread over the classes. Without it a single vote proves itself
_PSEUDO_VOTES = 10.0  # shrink an annotator's transition matrix towards the pooled one
_VOTE_CORRELATION = 0.1  # votes on one sample err together, so each further one counts less


@dataclass(frozen=True)
class AnnotatorStats:
    """Statistics with an entry for each annotator."""

    n_votes: np.ndarray
    accuracy: np.ndarray  # the expected share of their votes that are right
    confusion: np.ndarray  # their commonest error as (true class, vote), or (−1, −1) for none


class DawidSkene:
    """The likelihood of the votes, with transition matrices that are shrunk towards a pooled one.

    With many annotators and classes, most (annotator, label) pairs never occur. So the matrices
    are stored as one row for each pair that does, with a column for each true class.
    """

    def __init__(self, votes: Votes, n_samples: int, n_classes: int) -> None:
        keys = votes.annotators.astype(np.int64) * n_classes + votes.labels
        keys, pair_of_vote = np.unique(keys, return_inverse=True)
        self._pairs = np.arange(len(keys))
        self._annotators, self._labels = np.divmod(keys, n_classes)  # of each pair
        self._n_votes = np.bincount(votes.annotators)
        self._votes = _count_matrix(pair_of_vote, votes.samples, (len(keys), n_samples))
        # Multiplied with a row for each pair, these sum it by annotator and by label.
        n_annotators = len(self._n_votes)
        self._by_annotator = _count_matrix(self._annotators, self._pairs, (n_annotators, len(keys)))
        self._by_label = _count_matrix(self._labels, self._pairs, (n_classes, len(keys)))
        votes_per_sample = np.bincount(votes.samples, minlength=n_samples)
        self._has_single_vote = votes_per_sample == 1
        further_votes = np.maximum(votes_per_sample - 1, 0)
        self._temperature = (1 + _VOTE_CORRELATION * further_votes).astype(np.float32)[:, None]

    def vote_shares(self) -> np.ndarray:
        """Return each class's smoothed share of each sample's votes."""
        counts = (self._by_label @ self._votes).T.toarray()
        return normalise_rows(counts + np.float32(_VOTE_SMOOTHING / counts.shape[1]))

    def likelihoods(self, soft_labels: np.ndarray) -> np.ndarray:
        """Fit the transition matrices to soft labels, and return P(votes | y) up to a factor."""
        counts = self._votes @ soft_labels
        pooled = (self._by_label @ counts).T + 1 / soft_labels.shape[1]
        pooled_accuracy = np.trace(pooled) / pooled.sum()
        np.fill_diagonal(pooled, 1e-9)
        n_right = self._by_annotator @ counts[self._pairs, self._labels]
        accuracy = ((n_right + 2 * pooled_accuracy) / (self._n_votes + 2))[self._annotators]
        # An annotator's prior has their own accuracy, and the pooled pattern of errors.
        prior = normalise_rows(pooled).T[self._labels] * (1 - accuracy[:, None])
        prior[self._pairs, self._labels] = accuracy
        totals = (self._by_annotator @ counts)[self._annotators]
        transition = (counts + _PSEUDO_VOTES * prior) / (totals + _PSEUDO_VOTES)
        log_likelihoods = self._votes.T @ np.log(transition, dtype=np.float32)
        return softmax(log_likelihoods / self._temperature) + 1e-12

    def cap_single_vote_errors(
        self, likelihoods: np.ndarray, soft_labels: np.ndarray, labels: np.ndarray, rate: float
    ) -> None:
        """Scale the error probabilities of single votes down to a noise rate, in place.

        Only the features contradict such a vote, so it deserves the caution that a label gets.
        """
        rows = np.flatnonzero(self._has_single_vote & (labels >= 0))
        if len(rows):
            if_right = likelihoods[rows, labels[rows]]
            likelihoods[rows] *= rate / max(1 - soft_labels[rows, labels[rows]].mean(), rate)
            likelihoods[rows, labels[rows]] = if_right

    def annotator_stats(self, posterior: np.ndarray) -> AnnotatorStats:
        """Measure each annotator against the posterior of the true classes."""
        n_right = self._by_annotator @ (self._votes @ posterior)[self._pairs, self._labels]
        samples, predicted = np.arange(len(posterior)), posterior.argmax(axis=1)
        errors = (self._votes @ _count_matrix(samples, predicted, posterior.shape)).toarray()
        errors[self._pairs, self._labels] = 0
        commonest_first = np.argsort(-errors.max(axis=1), kind="stable")
        annotators, firsts = np.unique(self._annotators[commonest_first], return_index=True)
        worst_pairs = commonest_first[firsts]
        confusion = np.full((len(n_right), 2), -1)
        confusion[annotators] = np.c_[errors[worst_pairs].argmax(axis=1), self._labels[worst_pairs]]
        confusion[annotators[errors[worst_pairs].max(axis=1) == 0]] = -1
        return AnnotatorStats(self._n_votes, n_right / np.maximum(self._n_votes, 1), confusion)


def _count_matrix(rows: np.ndarray, cols: np.ndarray, shape: tuple[int, ...]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows), np.float32), (rows, cols)), shape)
