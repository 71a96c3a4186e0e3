"""The detector's first stage: find neighbours and near-duplicates, and fit the base estimators."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from sgr_cli.common.rows import random_projection
from sgr_cli.detection.base_estimators import (
    BaseLearner,
    LocalCode,
    PrecomputedScores,
    RidgeCode,
    compute_text_scores,
    fit_table_classifiers,
)
from sgr_cli.detection.graph import build_graph
from sgr_cli.detection.model import PROBA_SMOOTHING
from sgr_cli.detection.near_duplicates import find_copies, merge_copies_into_groups
from sgr_cli.detection.numeric import PrincipalComponents, one_hot
from sgr_cli.detection.observations import Observations

_N_SEARCH_COMPONENTS = 64  # weaker components only blur the distances between neighbours
_MIN_ROWS_FOR_CLASSIFIERS = 50  # labelled rows of a table


class CanonicalOrder:
    """An order of the samples that follows from their content, by a random projection.

    Folds, subsamples and ties follow from this order, so the caller's order does not matter.
    `values[permutation]` brings the caller's values into it, and `values[inverse]` takes them back.
    """

    def __init__(
        self, matrices: list[np.ndarray | sparse.csr_array], given: Observations, groups: np.ndarray
    ) -> None:
        projections = np.sum([random_projection(matrix) for matrix in matrices], axis=0)
        group_sums = np.zeros(groups.max() + 1)
        by_value = projections.argsort()  # so that a group's sum has the same rounding
        np.add.at(group_sums, groups[by_value], projections[by_value])
        keys = np.array([group_sums[groups], given.is_trusted, given.labels, projections])
        self.permutation = np.lexsort(keys)
        self.inverse = self.permutation.argsort()
        differs = np.diff(keys[:, self.permutation], axis=1).any(axis=0)
        self._tie_starts = np.flatnonzero(np.append(True, differs))

    def average_ties(self, values: np.ndarray) -> np.ndarray:
        """Average the rows of identical samples, since no order can tell those apart."""
        if len(self._tie_starts) == len(values):
            return values
        sizes = np.diff(self._tie_starts, append=len(values))
        means = np.add.reduceat(values, self._tie_starts) / sizes[:, None].astype(values.dtype)
        return np.repeat(means, sizes, axis=0)


class Ensemble:
    """The neighbour graph and the fitted base estimators: the costly part, which verdicts reuse.

    It is built from the arguments of `detect`, in the caller's order. Its attributes, and the
    arguments of its methods, are in the canonical `order`.
    """

    def __init__(
        self,
        X: np.ndarray,
        given: Observations,
        *,
        n_table_columns: int,
        tfidf: sparse.csr_array | None,
        groups: np.ndarray,
        user_proba: np.ndarray | None,
        on_step: Callable[[str], None],
    ) -> None:
        self.order = CanonicalOrder([X] if tfidf is None else [X, tfidf], given, groups)
        order = self.order.permutation
        X, observed = X[order], given.permute(order)
        labels, n_classes = observed.labels, observed.n_classes

        on_step("Finding neighbours")
        self._pca, self._is_table = PrincipalComponents(X), n_table_columns > 0
        self.graph = build_graph(self._pca.projected, self._search_space(self._pca.projected))
        on_step("Looking for near-duplicates")
        self.copies = find_copies(X, self.graph, labels)
        self.groups = merge_copies_into_groups(self.copies, labels, groups[order])

        on_step("Fitting the base estimators")
        self._is_labelled = labels >= 0
        self._fitted_once: list[BaseLearner] = []
        if self._is_table and self._is_labelled.sum() >= _MIN_ROWS_FOR_CLASSIFIERS:
            X = X[:, :n_table_columns]
            self._fitted_once += fit_table_classifiers(X, labels, n_classes, self.groups)
        del X  # a copy, which would raise the peak of memory
        tfidf = None if tfidf is None else tfidf[order].astype(np.float32)
        self._codes = self._fit_codes(self._is_labelled)
        self._fitted_once += self._fit_text(tfidf, labels, n_classes)
        self.user_model = None
        if user_proba is not None:
            self.user_model = PrecomputedScores(_log_proba(user_proba[order]))
        self.trusted_estimators: list[BaseLearner] = []  # fitted to the trusted samples alone
        if observed.is_trusted.any():
            trusted_labels = np.where(observed.is_trusted, labels, -1)
            self.trusted_estimators += self._fit_codes(trusted_labels >= 0)
            self.trusted_estimators += self._fit_text(tfidf, trusted_labels, n_classes)

    def get_estimators(self, observed: Observations) -> list[BaseLearner]:
        """Return the base estimators, with the user's model last.

        The codes are fitted again if verdicts have labelled samples that had no label.
        """
        is_labelled = self._is_labelled | (observed.true_labels >= 0)
        is_unchanged = np.array_equal(is_labelled, self._is_labelled)
        codes = self._codes if is_unchanged else self._fit_codes(is_labelled)
        estimators = [*codes, *self._fitted_once]
        return estimators if self.user_model is None else [*estimators, self.user_model]

    def _fit_codes(self, is_training: np.ndarray) -> list[BaseLearner]:
        whitened = self._pca.whiten(self._pca.projected)
        ridge = RidgeCode(whitened, self.groups, is_training, self._whiten_queries)
        del whitened
        return [ridge, LocalCode(self.graph, self.groups, is_training, self._embed_queries)]

    def _fit_text(
        self, tfidf: sparse.csr_array | None, labels: np.ndarray, n_classes: int
    ) -> list[BaseLearner]:
        if tfidf is None or not tfidf.nnz:
            return []
        scores = compute_text_scores(tfidf, one_hot(labels, n_classes), self.groups, labels >= 0)
        return [PrecomputedScores(scores)]

    def _whiten_queries(self, queries: np.ndarray) -> np.ndarray:
        return self._pca.whiten(self._pca.transform(queries))

    def _embed_queries(self, queries: np.ndarray) -> np.ndarray:
        return self._search_space(self._pca.transform(queries))

    def _search_space(self, projected: np.ndarray) -> np.ndarray:
        """Reduce projected samples for the neighbour search. In a table their norms matter."""
        if self._is_table:
            return np.ascontiguousarray(projected[:, :_N_SEARCH_COMPONENTS])
        return self._pca.whiten(projected, _N_SEARCH_COMPONENTS)


def _log_proba(proba: np.ndarray) -> np.ndarray:
    """Take smoothed logs. A row of NaN gets the mean of the others, which favours no class."""
    scores = np.log(proba + PROBA_SMOOTHING)
    is_missing = np.isnan(scores).any(axis=1)
    scores[is_missing] = 0 if is_missing.all() else scores[~is_missing].mean(axis=0)
    return scores
