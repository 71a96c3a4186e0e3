"""One piece of work: a method on one split, at one or more noise levels.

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
from sgr_cli.study.methods import Method
from sgr_cli.study.noise import confusions, flip_codes, flip_most_confusable
from sgr_cli.study.splits import Split, folds

N_FOLDS = 5
Unit = list[dict[str, Any]]  # for one method, split and level: a record for each setting
Units = dict[str, Unit]  # by the key under which each is saved


@dataclass(frozen=True)
class Protocol:
    """All that a task needs besides its method and split. Workers need no file."""

    rows: Rows
    corrupted_rows: Rows | None  # what a sample is replaced by when it is tested
    truth: np.ndarray
    given: np.ndarray | None  # the labels to train on, where none are flipped
    flip_chances: np.ndarray | None  # where flips depend on the class, and not on the features
    features: Features
    seed: int
    validate: bool


@dataclass(frozen=True)
class Setup:
    """One split of a study: what every method on it is given."""

    key: str  # a digest of the rest
    protocol: Protocol = field(compare=False)
    number: int = field(compare=False)
    split: Split = field(compare=False)

    @property
    def estimator_seed(self) -> int:
        return int(self._stream("estimator").integers(2**31))

    def noisy_labels(self, level: float) -> np.ndarray:
        protocol, train = self.protocol, self.split.train
        if protocol.given is not None:
            return protocol.given[train]
        if protocol.flip_chances is None:
            return flip_most_confusable(protocol.truth[train], level, self._confusions)
        stream = self._stream("noise", level)
        return flip_codes(protocol.truth[train], level, protocol.flip_chances, stream)

    @cached_property
    def matrices(self) -> tuple[np.ndarray, np.ndarray]:
        """The features of the training samples and of the test samples."""
        rows, corrupted = self.protocol.rows, self.protocol.corrupted_rows
        queries = take(rows if corrupted is None else corrupted, self.split.test)
        return self.protocol.features.adapt(take(rows, self.split.train), queries)

    @cached_property
    def folds(self) -> list[tuple[Split, np.ndarray, np.ndarray]]:
        """Parts of the training set, each with the features of its two sides."""
        rows, adapt = take(self.protocol.rows, self.split.train), self.protocol.features.adapt
        parts = folds(len(self.split.train), N_FOLDS, self._stream("folds"))
        return [(part, *adapt(take(rows, part.train), take(rows, part.test))) for part in parts]

    @cached_property
    def _confusions(self) -> np.ndarray:
        clean = self.protocol.truth[self.split.train]
        return confusions(self.matrices[0], clean, self._stream("noise"))

    def _stream(self, purpose: str, *names: float) -> np.random.Generator:
        return random_stream(self.protocol.seed, purpose, self.number, *names)


@dataclass(frozen=True)
class Task:
    setup: Setup
    method: Method
    levels: dict[str, float]  # by the key under which each unit is saved


def run_task(task: Task) -> Units:
    with one_blas_thread():
        return _run(_latest(task.setup), task.method, task.levels)


@lru_cache(maxsize=1)
def _latest(setup: Setup) -> Setup:
    """The equal setup of the task before, whose features are made already, or else this one."""
    return setup


def _run(setup: Setup, method: Method, levels: dict[str, float]) -> Units:
    clean, truth = setup.protocol.truth[setup.split.train], setup.protocol.truth[setup.split.test]
    labellings, seed = (
        [setup.noisy_labels(level) for level in levels.values()],
        setup.estimator_seed,
    )
    train, queries = setup.matrices
    tested = method.evaluate(Problem(train, labellings, queries), seed)
    parts = setup.folds if setup.protocol.validate and method.n_settings > 1 else []
    validated = [
        method.evaluate(Problem(kept, [y[part.train] for y in labellings], held_out), seed)
        for part, kept, held_out in parts
    ]

    def record(setting: int, level: int) -> dict[str, Any]:
        test, noisy = tested[setting][level], labellings[level]
        on_folds = [outcomes[setting][level] for outcomes in validated]
        every = [test, *on_folds]
        status = next((each.status for each in every if each.status != OK), OK)
        validation_error = None
        if parts and status == OK:
            answers = (noisy[part.test] for part, _, _ in parts)
            validation_error = sum(map(_errors, on_folds, answers)) / len(noisy)
        return {
            "n_flipped": int((noisy != clean).sum()),
            "errors": None if test.predicted is None else _errors(test, truth),
            "status": status,
            "validation_error": validation_error,
            "clipped_share": test.clipped_share,
            "certified_share": test.certified_share,
            "detection": _detection(test, noisy != clean),
            "gap": max(each.gap for each in every),
            "handed_over": sum(each.handed_over for each in every),
        }

    return {
        key: [record(setting, level) for setting in range(len(tested))]
        for level, key in enumerate(levels)
    }


def _errors(outcome: Outcome, labels: np.ndarray) -> int:
    return int(np.count_nonzero(outcome.predicted != labels))


def _detection(outcome: Outcome, is_wrong: np.ndarray) -> dict[str, float] | None:
    """How well a method's scores and flags find the wrong labels, as far as that is defined."""
    if outcome.label_scores is None:
        return None
    found = {}
    if is_wrong.any() and not is_wrong.all():
        found["auroc"] = roc_auc_score(is_wrong, outcome.label_scores)
        found["average_precision"] = average_precision_score(is_wrong, outcome.label_scores)
    if outcome.flagged is not None:
        for name, among in (("precision", outcome.flagged), ("recall", is_wrong)):
            if among.any():
                found[name] = (outcome.flagged & is_wrong).sum() / among.sum()
    return {name: float(value) for name, value in found.items()}
