"""One piece of work: a method on one split, at one or more noise levels."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score
from threadpoolctl import ThreadpoolController

from sgr_cli.classifiers.outcomes import OK, Outcome, Outcomes, Problem
from sgr_cli.features import Features
from sgr_cli.noise import flip_codes
from sgr_cli.seeds import random_stream
from sgr_cli.splits import Split, folds
from sgr_cli.study.methods import Method

N_FOLDS = 5
Unit = list[dict[str, Any]]  # for one method, split and level: a record for each setting


@dataclass(frozen=True)
class Protocol:
    """All that a task needs besides its method and split. Workers need no file."""

    rows: np.ndarray
    labels: np.ndarray
    features: Features
    flip_chances: np.ndarray
    seed: int
    validate: bool


@dataclass(frozen=True)
class Task:
    protocol: Protocol
    method: Method
    split_number: int
    split: Split
    levels: dict[str, float]  # by the key under which each unit is saved


def run_task(task: Task) -> dict[str, Unit]:
    # One thread everywhere, since sums in another order would give other bytes.
    with _thread_pools().limit(limits=1):
        return _run(task)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def _run(task: Task) -> dict[str, Unit]:
    protocol, split = task.protocol, task.split
    clean, truth = protocol.labels[split.train], protocol.labels[split.test]
    labellings = [
        flip_codes(clean, level, protocol.flip_chances, _stream(task, "noise", level))
        for level in task.levels.values()
    ]
    tested = _evaluate(task, split.train, labellings, split.test)
    parts = []
    if protocol.validate and task.method.n_settings > 1:
        parts = folds(len(clean), N_FOLDS, _stream(task, "folds"))
    validated = [
        _evaluate(
            task,
            split.train[part.train],
            [y[part.train] for y in labellings],
            split.train[part.test],
        )
        for part in parts
    ]

    def record(setting: int, level: int) -> dict[str, Any]:
        test, noisy = tested[setting][level], labellings[level]
        on_folds = [outcomes[setting][level] for outcomes in validated]
        every = [test, *on_folds]
        status = next((each.status for each in every if each.status != OK), OK)
        validation_error = None
        if parts and status == OK:
            pairs = zip(on_folds, parts, strict=True)
            validation_error = sum(_errors(o, noisy[part.test]) for o, part in pairs) / len(noisy)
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
        for level, key in enumerate(task.levels)
    }


def _evaluate(
    task: Task, train: np.ndarray, labellings: list[np.ndarray], queries: np.ndarray
) -> Outcomes:
    rows = task.protocol.rows
    train_rows, query_rows = task.protocol.features.adapt(rows[train], rows[queries])
    seed = int(_stream(task, "estimator").integers(2**31))
    return task.method.evaluate(Problem(train_rows, labellings, query_rows), seed)


def _stream(task: Task, purpose: str, *names: float) -> np.random.Generator:
    return random_stream(task.protocol.seed, purpose, task.split_number, *names)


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
