"""The features and labels that a method gets on one split. It gets no true label."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from sgr_cli.classifiers.outcomes import Problem
from sgr_cli.common.seeds import random_stream
from sgr_cli.features import FeaturePipeline, Rows, take_rows
from sgr_cli.study.config.schema import CorruptionSection
from sgr_cli.study.corruption import distort
from sgr_cli.study.noise_plan import Labelling
from sgr_cli.study.splits import Split, folds

N_FOLDS = 5
Matrices = tuple[np.ndarray, np.ndarray]  # the features of the training samples and of the queries


@dataclass(frozen=True)
class StudyData:
    """What all tasks of a study share. Workers need no file."""

    rows: Rows
    corrupted_rows: Rows | None  # of images, which are damaged before their features are made
    corruption: CorruptionSection | None
    truth: np.ndarray  # -1 where it is unknown
    classes: list[str]
    groups: np.ndarray | None
    is_table: bool
    features: FeaturePipeline
    seed: int


@dataclass(frozen=True)
class Setup:
    """One split of a study."""

    key: str  # a digest of the rest
    data: StudyData = field(compare=False)
    number: int = field(compare=False)
    split: Split = field(compare=False)

    @cached_property
    def seed(self) -> int:
        """For whatever is random in a method or a measure."""
        return int(self._stream("estimator").integers(2**31))

    def problem(self, labellings: list[Labelling]) -> Problem:
        """Learning from the training samples, to answer for the test samples."""
        labels = [each.train for each in labellings]
        return self._problem(self.split.train, labels, labellings, self.matrices)

    def validation(self, labellings: list[Labelling]) -> list[tuple[Problem, list[np.ndarray]]]:
        """A problem for each fold, with the noisy labels of its queries at each level."""
        pooled = [np.concatenate([each.train, each.validation]) for each in labellings]
        parts = []
        for fold, matrices in self._folds:
            learnt = [labels[fold.train] for labels in pooled]
            problem = self._problem(self._pool[fold.train], learnt, labellings, matrices)
            parts.append((problem, [labels[fold.test] for labels in pooled]))
        return parts

    @cached_property
    def matrices(self) -> Matrices:
        return self._matrices(self.split.train, self.split.test, "test", 0)

    @cached_property
    def _pool(self) -> np.ndarray:
        """The rows that may serve to choose a setting."""
        return np.concatenate([self.split.train, self.split.validation])

    @cached_property
    def _folds(self) -> list[tuple[Split, Matrices]]:
        """Splits of the pool, each with the features of its two sides."""
        n_train, pool = len(self.split.train), self._pool
        if len(self.split.validation):
            parts = [Split(np.arange(n_train), np.arange(n_train, len(pool)))]
        else:
            parts = folds(n_train, N_FOLDS, self._stream("folds"), self._groups(pool))
        return [
            (part, self._matrices(pool[part.train], pool[part.test], "train", fold))
            for fold, part in enumerate(parts, 1)
        ]

    def _matrices(self, train: np.ndarray, queries: np.ndarray, part: str, fold: int) -> Matrices:
        """`part` says whether the queries are test samples, or held-out training samples."""
        features, corruption = self.data.features, self.data.corruption
        if len(queries):
            matrices = features.fit_transform_split(
                self._rows(train, "train"), self._rows(queries, part)
            )
        else:
            matrices = (whole := features.fit_transform(self._rows(train, "train"))), whole[:0]
        if not corruption or corruption.is_of_images:
            return matrices
        kind, level, deviations = corruption.kind, corruption.level, matrices[0].std(axis=0)
        first, second = (
            distort(rows, kind, level, deviations, self._stream("distortion", fold, side))
            if corruption.applies_to(name)
            else rows
            for side, (rows, name) in enumerate(zip(matrices, ("train", part), strict=True))
        )
        return first, second

    def _rows(self, positions: np.ndarray, part: str) -> Rows:
        data = self.data
        is_hit = (
            data.corruption and data.corruption.applies_to(part) and data.corruption.is_of_images
        )
        return take_rows(data.corrupted_rows if is_hit else data.rows, positions)

    def _problem(
        self,
        rows: np.ndarray,
        labels: list[np.ndarray],
        labellings: list[Labelling],
        matrices: Matrices,
    ) -> Problem:
        transitions: Any = [each.transition for each in labellings]
        return Problem(
            matrices[0],
            labels,
            matrices[1],
            transitions=None if transitions[0] is None else transitions,
            groups=self._groups(rows),
            classes=self.data.classes,
            is_table=self.data.is_table,
            seed=self.seed,
        )

    def _groups(self, rows: np.ndarray) -> np.ndarray | None:
        groups = self.data.groups
        return None if groups is None else np.unique(groups[rows], return_inverse=True)[1]

    def _stream(self, purpose: str, *names: int) -> np.random.Generator:
        return random_stream(self.data.seed, purpose, self.number, *names)
