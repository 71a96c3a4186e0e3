"""One piece of work: some settings of a method on one split, at one or more noise levels.

Only this file sees true labels. A method is handed a `Problem`, which holds none.
"""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from sgr_cli.classifiers.outcomes import OK, Outcome, Problem
from sgr_cli.common.seeds import random_stream
from sgr_cli.detection.blocks import one_blas_thread
from sgr_cli.features import Features, Rows, take
from sgr_cli.study.methods import Method, Setting
from sgr_cli.study.noise import apply_transition, confusions, flip_codes, flip_most_confusable
from sgr_cli.study.results.metrics import METRICS, measure, precision_at_k
from sgr_cli.study.splits import Split, folds

N_FOLDS = 5
Record = dict[str, Any]  # what one trial found
Unit = dict[str, Record]  # for one method, split and level: a record by each setting's key
Units = dict[str, Unit]  # by the key under which each is saved


@dataclass(frozen=True)
class Protocol:
    """All that a task needs besides its method and split. Workers need no file."""

    rows: Rows
    corrupted_rows: Rows | None  # what a sample is replaced by when it is tested
    truth: np.ndarray
    groups: np.ndarray | None
    noise_kind: str
    given: np.ndarray | None  # the labels to train on, where none are flipped
    flip_chances: np.ndarray | None  # where flips depend on the class, and not on the features
    features: Features
    seed: int

    def transition(self, level: float) -> np.ndarray | None:
        """The chance of each label for each true class, where the config states it."""
        if self.flip_chances is None or self.noise_kind == "transition":
            return self.flip_chances
        return (1 - level) * np.eye(len(self.flip_chances)) + level * self.flip_chances


@dataclass(frozen=True)
class Setup:
    """One split of a study: what every method on it is given."""

    key: str  # a digest of the rest
    protocol: Protocol = field(compare=False)
    number: int = field(compare=False)
    split: Split = field(compare=False)
    _known_confusions: dict[str, np.ndarray] = field(default_factory=dict, compare=False)

    @property
    def estimator_seed(self) -> int:
        return int(self._stream("estimator").integers(2**31))

    def problem(self, levels: list[float]) -> Problem:
        """Learning from the training samples, to answer for the test samples."""
        labellings = [self._noisy(self.split.train, level, "noise") for level in levels]
        return self._problem(self.split.train, labellings, levels, *self.matrices)

    def validation(self, levels: list[float]) -> list[tuple[Problem, list[np.ndarray]]]:
        """A problem for each fold, with the noisy labels of its queries at each level."""
        labellings = [self._noisy(self.split.train, level, "noise") for level in levels]
        if len(held_out := self.split.validation):
            labellings = [
                np.concatenate([labels, self._noisy(held_out, level, "validation noise")])
                for labels, level in zip(labellings, levels, strict=True)
            ]
        parts = []
        for fold, matrices in self._folds:
            learnt = [labels[fold.train] for labels in labellings]
            problem = self._problem(self._pool[fold.train], learnt, levels, *matrices)
            parts.append((problem, [labels[fold.test] for labels in labellings]))
        return parts

    @cached_property
    def matrices(self) -> tuple[np.ndarray, np.ndarray]:
        """The features of the training samples and of the test samples."""
        rows, corrupted = self.protocol.rows, self.protocol.corrupted_rows
        if not len(self.split.test):
            train = self.protocol.features.matrix(take(rows, self.split.train))
            return train, train[:0]
        queries = take(rows if corrupted is None else corrupted, self.split.test)
        return self.protocol.features.adapt(take(rows, self.split.train), queries)

    @cached_property
    def _pool(self) -> np.ndarray:
        """The rows that may serve to choose a setting."""
        return np.concatenate([self.split.train, self.split.validation])

    @cached_property
    def _folds(self) -> list[tuple[Split, tuple[np.ndarray, np.ndarray]]]:
        """Splits of the pool, each with the features of its two sides."""
        n_train, pool = len(self.split.train), self._pool
        if len(self.split.validation):
            parts = [Split(np.arange(n_train), np.arange(n_train, len(pool)))]
        else:
            parts = folds(n_train, N_FOLDS, self._stream("folds"), self._groups(pool))
        rows, adapt = take(self.protocol.rows, pool), self.protocol.features.adapt
        return [(part, adapt(take(rows, part.train), take(rows, part.test))) for part in parts]

    def _problem(
        self,
        rows: np.ndarray,
        labellings: list[np.ndarray],
        levels: list[float],
        train: np.ndarray,
        queries: np.ndarray,
    ) -> Problem:
        transitions: Any = None
        if self.protocol.flip_chances is not None:
            transitions = [self.protocol.transition(level) for level in levels]
        return Problem(
            train, labellings, queries, transitions=transitions, groups=self._groups(rows)
        )

    def _groups(self, rows: np.ndarray) -> np.ndarray | None:
        groups = self.protocol.groups
        return None if groups is None else np.unique(groups[rows], return_inverse=True)[1]

    def _noisy(self, rows: np.ndarray, level: float, purpose: str) -> np.ndarray:
        protocol, clean = self.protocol, self.protocol.truth[rows]
        if protocol.given is not None:
            return protocol.given[rows]
        if protocol.flip_chances is None:
            return flip_most_confusable(clean, level, self._confusions(rows, purpose))
        if protocol.noise_kind == "transition":
            return apply_transition(clean, protocol.flip_chances, self._stream(purpose))
        return flip_codes(clean, level, protocol.flip_chances, self._stream(purpose, level))

    def _confusions(self, rows: np.ndarray, purpose: str) -> np.ndarray:
        if purpose not in self._known_confusions:
            features = self.protocol.features.matrix(take(self.protocol.rows, rows))
            found = confusions(features, self.protocol.truth[rows], self._stream(purpose))
            self._known_confusions[purpose] = found
        return self._known_confusions[purpose]

    def _stream(self, purpose: str, *names: float) -> np.random.Generator:
        return random_stream(self.protocol.seed, purpose, self.number, *names)


@dataclass(frozen=True)
class Task:
    setup: Setup
    method: Method
    settings: list[Setting]
    levels: dict[str, float]  # by the key under which each unit is saved


def run_task(task: Task) -> Units:
    with one_blas_thread():
        return _run(_latest(task.setup), task)


@lru_cache(maxsize=1)
def _latest(setup: Setup) -> Setup:
    """The equal setup of the task before, whose features are made already, or else this one."""
    return setup


def _run(setup: Setup, task: Task) -> Units:
    method, levels, seed = task.method, list(task.levels.values()), setup.estimator_seed
    clean, truth = setup.protocol.truth[setup.split.train], setup.protocol.truth[setup.split.test]
    problem = setup.problem(levels)
    tested = method.evaluate(task.settings, problem, seed)
    validation = setup.validation(levels) if method.is_validated else []
    validated = [method.evaluate(task.settings, fold, seed) for fold, _ in validation]

    def record(setting: int, level: int) -> Record:
        test, is_wrong = tested[setting][level], problem.labellings[level] != clean
        on_folds = [outcomes[setting][level] for outcomes in validated]
        every = [test, *on_folds]
        status = next((each.status for each in every if each.status != OK), OK)
        numbers = {"clipped_share": test.clipped_share, "certified_share": test.certified_share}
        if test.predicted is not None:
            numbers |= measure(truth, test.predicted)
            del numbers["error"]
            numbers["errors"] = int(np.count_nonzero(test.predicted != truth))
        if on_folds and status == OK:
            numbers |= _validation_scores(on_folds, [labels[level] for _, labels in validation])
        return {
            "n_flipped": int(is_wrong.sum()),
            "status": status,
            **_as_written(numbers),
            "detection": _detection(test, is_wrong),
            "gap": max(each.gap for each in every),
        }

    return {
        key: {method.key(setting): record(n, level) for n, setting in enumerate(task.settings)}
        for level, key in enumerate(task.levels)
    }


def _validation_scores(outcomes: list[Outcome], labels: list[np.ndarray]) -> dict[str, float]:
    """Over all folds at once, since one fold may lack a class."""
    predicted = np.concatenate([np.asarray(each.predicted) for each in outcomes])
    scores = measure(np.concatenate(labels), predicted)
    return {METRICS[name].validation_column: value for name, value in scores.items()}


def _detection(outcome: Outcome, is_wrong: np.ndarray) -> dict[str, float] | None:
    """How well a method's scores and flags find the wrong labels, as far as that is defined."""
    if outcome.label_scores is None:
        return None
    found = {}
    if is_wrong.any() and not is_wrong.all():
        found["auroc"] = roc_auc_score(is_wrong, outcome.label_scores)
        found["average_precision"] = average_precision_score(is_wrong, outcome.label_scores)
        found["precision_at_k"] = precision_at_k(is_wrong, outcome.label_scores)
    if outcome.flagged is not None:
        for name, among in (("precision", outcome.flagged), ("recall", is_wrong)):
            if among.any():
                found[name] = (outcome.flagged & is_wrong).sum() / among.sum()
    return _as_written(found)


def _as_written(numbers: dict[str, Any]) -> dict[str, float]:
    """With the digits that a CSV keeps, so that a trial read back from one is the same trial."""
    return {name: float(f"{value:.12g}") for name, value in numbers.items() if value is not None}
