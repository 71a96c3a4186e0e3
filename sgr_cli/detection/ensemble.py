"""The base estimators. Each scores a sample's classes by the other samples, never by its label."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import sparse

from sgr_cli.detection.axes import Axes
from sgr_cli.detection.codes import LocalCode, RidgeCode
from sgr_cli.detection.constants import LEAST_PROBABILITY, N_LOCAL_AXES
from sgr_cli.detection.evidence import Observations
from sgr_cli.detection.graph import build_graph
from sgr_cli.detection.likelihood import one_hot
from sgr_cli.detection.near_copies import find_copies, independent_groups
from sgr_cli.detection.order import CanonicalOrder
from sgr_cli.detection.terms import term_scores

_MIN_ROWS_FOR_CLASSIFIERS = 50  # labelled rows of a table


class Estimator(Protocol):
    """Soft labels and scores have a row for each sample and a column for each class."""

    weight_in_em: float  # a factor on its weight, while its scores still shape the soft labels

    def scores(self, soft_labels: np.ndarray) -> np.ndarray:
        """Score the samples themselves, each without the soft labels of its own group."""

    def scores_of(self, queries: np.ndarray, soft_labels: np.ndarray) -> np.ndarray:
        """Score new samples."""


class FixedScores:
    """Scores that were computed beforehand, and so say nothing of new samples."""

    weight_in_em = 1.0

    def __init__(self, scores: np.ndarray) -> None:
        self._scores = scores.astype(np.float32)

    def scores(self, soft_labels: np.ndarray) -> np.ndarray:
        return self._scores

    def scores_of(self, queries: np.ndarray, soft_labels: np.ndarray) -> np.ndarray:
        return np.tile(self._scores.mean(axis=0), (len(queries), 1))


@dataclass(frozen=True)
class Inputs:
    """What `detect` was given about the samples, in the caller's order."""

    rows: np.ndarray
    n_plain: int  # leading columns that are a table's numbers, categories and dates, or 0
    terms: sparse.csr_array | None
    groups: np.ndarray
    probabilities: np.ndarray | None


class Ensemble:
    """The costly part of an audit, which verdicts leave as it is: the graph and the estimators.

    All that it holds and is given later is in the canonical `order`.
    """

    def __init__(self, inputs: Inputs, given: Observations, begin: Callable[[str], None]) -> None:
        matrices = [inputs.rows] if inputs.terms is None else [inputs.rows, inputs.terms]
        self.order = CanonicalOrder(matrices, given, inputs.groups)
        order = self.order.rows
        rows, evidence = inputs.rows[order], given.reordered(order)
        labels, n_classes = evidence.labels, evidence.n_classes

        begin("Finding neighbours")
        self._axes, self._is_table = Axes(rows), inputs.n_plain > 0
        self.graph = build_graph(self._axes.samples, self._points(self._axes.samples))
        begin("Looking for near copies")
        self.copies = find_copies(rows, self.graph, labels)
        self.groups = independent_groups(self.copies, labels, inputs.groups[order])

        begin("Fitting the base estimators")
        self._sources = labels >= 0
        self._models: list[Estimator] = []
        if self._is_table and self._sources.sum() >= _MIN_ROWS_FOR_CLASSIFIERS:
            from sgr_cli.detection.models import table_models  # a study of images needs no trees

            self._models += table_models(rows[:, : inputs.n_plain], labels, n_classes, self.groups)
        del rows
        terms = None if inputs.terms is None else inputs.terms[order].astype(np.float32)
        self._codes = self._fit_codes(self._sources)
        self._models += self._fit_terms(terms, labels, n_classes)
        self.own_model = None
        if inputs.probabilities is not None:
            self.own_model = FixedScores(_log_probabilities(inputs.probabilities[order]))
        self.of_trusted: list[Estimator] = []  # fitted to the trusted samples alone
        if evidence.is_trusted.any():
            trusted = np.where(evidence.is_trusted, labels, -1)
            self.of_trusted = [*self._fit_codes(trusted >= 0)]
            self.of_trusted += self._fit_terms(terms, trusted, n_classes)

    def estimators(self, evidence: Observations) -> list[Estimator]:
        """List them, with the user's model last. Verdicts on blanks give the codes new sources."""
        sources = self._sources | (evidence.truths >= 0)
        codes = self._codes if np.array_equal(sources, self._sources) else self._fit_codes(sources)
        estimators = [*codes, *self._models]
        return estimators if self.own_model is None else [*estimators, self.own_model]

    def _fit_codes(self, sources: np.ndarray) -> list[Estimator]:
        """Fit the estimators that can score again, to the `sources` alone."""
        return [
            RidgeCode(self._axes.whitened(self._axes.samples), self.groups, sources, self._whiten),
            LocalCode(self.graph, self.groups, sources, self._locate),
        ]

    def _fit_terms(
        self, terms: sparse.csr_array | None, labels: np.ndarray, n_classes: int
    ) -> list[Estimator]:
        if terms is None or not terms.nnz:
            return []
        targets = one_hot(labels, n_classes)
        return [FixedScores(term_scores(terms, targets, self.groups, labels >= 0))]

    def _whiten(self, queries: np.ndarray) -> np.ndarray:
        return self._axes.whitened(self._axes.place(queries))

    def _locate(self, queries: np.ndarray) -> np.ndarray:
        return self._points(self._axes.place(queries))

    def _points(self, placed: np.ndarray) -> np.ndarray:
        """The space of the neighbour search. A table's rows keep their length, which tells much."""
        if self._is_table:
            return np.ascontiguousarray(placed[:, :N_LOCAL_AXES])
        return self._axes.whitened(placed, N_LOCAL_AXES)


def _log_probabilities(probabilities: np.ndarray) -> np.ndarray:
    """Take logs. A row of NaN gets the mean of the others, which favours no class."""
    scores = np.log(probabilities + LEAST_PROBABILITY)
    is_missing = np.isnan(scores).any(axis=1)
    scores[is_missing] = 0 if is_missing.all() else scores[~is_missing].mean(axis=0)
    return scores
