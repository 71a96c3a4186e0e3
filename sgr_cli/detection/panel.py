"""The witnesses. Each estimates a sample's class from the other samples, never from its label."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from sgr_cli.detection.axes import Axes
from sgr_cli.detection.codes import LocalCode, RidgeCode
from sgr_cli.detection.constants import LEAST_CHANCE, N_LOCAL_AXES
from sgr_cli.detection.evidence import Evidence
from sgr_cli.detection.graph import build_graph
from sgr_cli.detection.near_copies import find_copies, independent_groups

_FEWEST_FOR_MODELS = 50  # labelled rows of a table


class Witness(Protocol):
    """Beliefs and votes have a row for each sample and a column for each class, on any scale."""

    share_in_rounds: float  # of its weight, while its votes still shape the beliefs

    def votes(self, beliefs: np.ndarray) -> np.ndarray:
        """Its votes on the samples themselves, each without the beliefs of its own group."""

    def votes_on(self, queries: np.ndarray, beliefs: np.ndarray) -> np.ndarray:
        """Its votes on new samples."""


class FixedVotes:
    """Votes that were cast beforehand, and so say nothing of new samples."""

    share_in_rounds = 1.0

    def __init__(self, votes: np.ndarray) -> None:
        self._votes = votes.astype(np.float32)

    def votes(self, beliefs: np.ndarray) -> np.ndarray:
        return self._votes

    def votes_on(self, queries: np.ndarray, beliefs: np.ndarray) -> np.ndarray:
        return np.tile(self._votes.mean(axis=0), (len(queries), 1))


class Panel:
    """The costly part of an audit, which verdicts leave as it is: the graph and the witnesses."""

    def __init__(
        self,
        rows: np.ndarray,
        evidence: Evidence,
        is_table: bool,
        groups: np.ndarray | None,
        probabilities: np.ndarray | None,
        begin: Callable[[str], None],
    ) -> None:
        labels = evidence.labels
        begin("Finding neighbours")
        self._axes, self._is_table = Axes(rows), is_table
        self.graph = build_graph(self._axes.samples, self._points(self._axes.samples))
        begin("Looking for near copies")
        self.copies = find_copies(rows, self.graph, labels)
        self.groups = independent_groups(self.copies, labels, groups)

        begin("Fitting the witnesses")
        self._sources = labels >= 0
        self._codes = self._fit_codes(self._sources)
        self._models: list[Witness] = []
        if is_table and self._sources.sum() >= _FEWEST_FOR_MODELS:
            from sgr_cli.detection.models import table_models  # a study of images needs no trees

            self._models += table_models(rows, labels, evidence.n_classes, self.groups)
        self.own_model = None if probabilities is None else FixedVotes(_log_chances(probabilities))

    def witnesses(self, evidence: Evidence) -> list[Witness]:
        """With the user's model last. Verdicts on blanks give the codes new sources."""
        sources = self._sources | (evidence.truths >= 0)
        codes = self._codes if np.array_equal(sources, self._sources) else self._fit_codes(sources)
        witnesses = [*codes, *self._models]
        return witnesses if self.own_model is None else [*witnesses, self.own_model]

    def regress(self, targets: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """Quick out-of-sample estimates for all samples, from the `sources` alone."""
        points = self._axes.whitened(self._axes.samples, N_LOCAL_AXES)
        return RidgeCode(points, self.groups, sources, self._whiten).votes(targets)

    def _fit_codes(self, sources: np.ndarray) -> list[Witness]:
        """The witnesses that can vote again, fitted to hear the `sources` alone."""
        return [
            RidgeCode(self._axes.whitened(self._axes.samples), self.groups, sources, self._whiten),
            LocalCode(self.graph, self.groups, sources, self._locate),
        ]

    def _whiten(self, queries: np.ndarray) -> np.ndarray:
        return self._axes.whitened(self._axes.place(queries))

    def _locate(self, queries: np.ndarray) -> np.ndarray:
        return self._points(self._axes.place(queries))

    def _points(self, placed: np.ndarray) -> np.ndarray:
        """A table's rows keep their length, which tells much where there are few columns."""
        if self._is_table:
            return np.ascontiguousarray(placed[:, :N_LOCAL_AXES])
        return self._axes.whitened(placed, N_LOCAL_AXES)


def _log_chances(probabilities: np.ndarray) -> np.ndarray:
    """A row of NaN gets the mean of the others, which favours no class."""
    votes = np.log(probabilities + LEAST_CHANCE)
    is_missing = np.isnan(votes).any(axis=1)
    votes[is_missing] = 0 if is_missing.all() else votes[~is_missing].mean(axis=0)
    return votes
