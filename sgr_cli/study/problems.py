"""Build the `Problem`s that a method gets on one split: features, noisy labels, and no true one."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sgr_cli.classifiers.outcomes import Problem
from sgr_cli.common.seeds import random_stream
from sgr_cli.features import FeaturePipeline, Rows, take_rows
from sgr_cli.study.config.schema import CorruptionSection
from sgr_cli.study.corruption import distort
from sgr_cli.study.splits import Split, draw_folds, renumber_groups
from sgr_cli.study.training_labels import NoisyLabels

N_FOLDS = 5
FeaturePair = tuple[np.ndarray, np.ndarray]  # of the training samples, and of the held-out ones


@dataclass(frozen=True)
class SharedData:
    """The data that all tasks of a study share. It is sent to workers, which read no file."""

    rows: Rows  # before the feature steps that are fitted on a training set
    corrupted_rows: Rows | None  # the same, from corrupted images
    corruption: CorruptionSection | None
    y_true: np.ndarray  # -1 where it is unknown
    classes: list[str]
    groups: np.ndarray | None
    is_table: bool
    features: FeaturePipeline
    seed: int


@dataclass(frozen=True)
class SplitData:
    """One split of a study, with its features and validation folds made on first use."""

    data: SharedData
    number: int
    split: Split

    @cached_property
    def seed(self) -> int:
        """The seed for whatever is random in a method or a measure."""
        return int(self._stream("estimator").integers(2**31))

    def problem(self, labels: list[NoisyLabels]) -> Problem:
        """Return the problem of predicting the test samples, at each of these noise levels."""
        y_train = [noisy.train for noisy in labels]
        return self._make_problem(self.split.train, self._test_features, y_train, labels)

    def validation_problems(
        self, labels: list[NoisyLabels]
    ) -> list[tuple[Problem, list[np.ndarray]]]:
        """Return a problem for each fold, with its held-out noisy labels at each level."""
        y_pool = [np.concatenate([noisy.train, noisy.validation]) for noisy in labels]
        problems = []
        for fold, features in self._folds:
            y_train = [y[fold.train] for y in y_pool]
            problem = self._make_problem(self._pool[fold.train], features, y_train, labels)
            problems.append((problem, [y[fold.test] for y in y_pool]))
        return problems

    def _make_problem(
        self,
        train_rows: np.ndarray,
        features: FeaturePair,
        y_train: list[np.ndarray],
        labels: list[NoisyLabels],
    ) -> Problem:
        """Return the problem for one training set. `labels` only supplies the transitions."""
        transitions: Any = [noisy.transition for noisy in labels]
        return Problem(
            features[0],
            y_train,
            features[1],
            transitions=None if transitions[0] is None else transitions,
            groups=self._groups(train_rows),
            classes=self.data.classes,
            is_table=self.data.is_table,
            seed=self.seed,
        )

    @cached_property
    def _test_features(self) -> FeaturePair:
        return self._make_features(self.split.train, self.split.test, fold=0)

    @cached_property
    def _pool(self) -> np.ndarray:
        """The rows that may be used to select a setting."""
        return np.concatenate([self.split.train, self.split.validation])

    @cached_property
    def _folds(self) -> list[tuple[Split, FeaturePair]]:
        """The folds as positions in the pool, with their features. Validation rows are one fold."""
        n_train, pool = len(self.split.train), self._pool
        if len(self.split.validation):
            folds = [Split(np.arange(n_train), np.arange(n_train, len(pool)))]
        else:
            folds = draw_folds(n_train, N_FOLDS, self._stream("folds"), self._groups(pool))
        return [
            (fold, self._make_features(pool[fold.train], pool[fold.test], number))
            for number, fold in enumerate(folds, 1)
        ]

    def _make_features(self, train: np.ndarray, held_out: np.ndarray, fold: int) -> FeaturePair:
        """Fit the features on the training rows, and return them for both sides, corrupted.

        Fold 0 holds out the test samples. In the others, both sides count as training samples.
        """
        features, corruption = self.data.features, self.data.corruption
        parts = "train", "train" if fold else "test"
        train_rows = self._take_rows(train, "train")
        if len(held_out):
            X = list(features.fit_transform_split(train_rows, self._take_rows(held_out, parts[1])))
        else:
            X_train = features.fit_transform(train_rows)
            X = [X_train, X_train[:0]]

        if corruption and not corruption.needs_images:
            std = X[0].std(axis=0)
            for side, part in enumerate(parts):
                if corruption.applies_to(part):
                    rng = self._stream("distortion", fold, side)
                    X[side] = distort(X[side], corruption.kind, corruption.level, std, rng)
        return X[0], X[1]

    def _take_rows(self, indices: np.ndarray, part: str) -> Rows:
        """Return these rows, from the corrupted images if that part of the data is corrupted."""
        corruption = self.data.corruption
        if corruption and corruption.needs_images and corruption.applies_to(part):
            return take_rows(self.data.corrupted_rows, indices)
        return take_rows(self.data.rows, indices)

    def _groups(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.data.groups is None else renumber_groups(self.data.groups[rows])

    def _stream(self, purpose: str, *names: int) -> np.random.Generator:
        return random_stream(self.data.seed, purpose, self.number, *names)
