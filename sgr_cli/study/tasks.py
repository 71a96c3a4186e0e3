"""Compute one task: some settings of a method on one split, at one or more noise levels.

True labels are used only here, for scoring, and by measures. A method gets a `Problem`, which
holds none.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from sgr_cli.classifiers.outcomes import OK, SUCCESS_STATUSES, Outcome, Trial
from sgr_cli.classifiers.trial_fitting import fit_and_predict, fit_problem
from sgr_cli.common.user_modules import describe_error
from sgr_cli.detection.numeric import one_blas_thread
from sgr_cli.study.measures import Measure
from sgr_cli.study.methods import Method, Setting
from sgr_cli.study.metrics import METRICS, compute_metrics, precision_at_k
from sgr_cli.study.problems import SharedData, SplitData
from sgr_cli.study.splits import Split
from sgr_cli.study.training_labels import NoisyLabels

Record = dict[str, Any]  # the results of one trial, as JSON can hold them
Unit = dict[str, Record]  # the trials of one method, split and level, by `Method.setting_key`

_last_split: dict[str, SplitData] = {}  # the split of the last task, by its key


@dataclass(frozen=True)
class Task:
    """The work that a worker gets at once. It holds no features, which are in `SharedData`."""

    split_key: str  # a digest of the shared data and the split
    split_number: int
    split: Split
    method: Method
    settings: list[Setting]
    labels: dict[str, NoisyLabels]  # for each level, by the key under which its unit is saved
    measures: list[Measure]


def run_task(data: SharedData, task: Task) -> dict[str, Unit]:
    """Compute the task's trials, and return a unit for each level under its key."""
    split_data = _last_split.get(task.split_key)  # successive tasks share a split's features
    if split_data is None:
        _last_split.clear()
        split_data = _last_split[task.split_key] = SplitData(data, task.split_number, task.split)
    with one_blas_thread():
        records = _compute_records(split_data, task)
    setting_keys = list(map(task.method.setting_key, task.settings))
    return {
        unit_key: {key: records[position, level] for position, key in enumerate(setting_keys)}
        for level, unit_key in enumerate(task.labels)
    }


def _compute_records(split_data: SplitData, task: Task) -> dict[tuple[int, int], Record]:
    """Return each trial's record, by the positions of its setting and of its level."""
    method, settings, labels = task.method, task.settings, list(task.labels.values())
    records: dict[tuple[int, int], Record] = defaultdict(dict)
    outcomes: dict[tuple[int, int], list[Outcome]] = {}  # on the test set, then on each fold
    for position, level, outcome in method.evaluate(settings, split_data.problem(labels)):
        if task.measures and outcome.status in SUCCESS_STATUSES:
            setting = settings[position]
            records[position, level] = _measure(split_data, task, setting, labels[level], outcome)
        outcomes[position, level] = [_without_model(outcome)]

    folds = split_data.validation_problems(labels) if method.is_validated else []
    for problem, _ in folds:
        for position, level, outcome in method.evaluate(settings, problem):
            outcomes[position, level].append(_without_model(outcome))

    for (position, level), (on_test, *on_folds) in outcomes.items():
        y_held_out = [y[level] for _, y in folds]
        records[position, level] |= _score(split_data, labels[level], on_test, on_folds, y_held_out)
    return records


def _without_model(outcome: Outcome) -> Outcome:
    """Drop the fitted model, so that memory holds those of one setting at a time."""
    return outcome if outcome.model is None else replace(outcome, model=None)


def _score(
    split_data: SplitData,
    labels: NoisyLabels,
    on_test: Outcome,
    on_folds: list[Outcome],
    y_held_out: list[np.ndarray],
) -> Record:
    """Score a trial's predictions on the test set and on the folds, and its label scores."""
    y_true, split = split_data.data.y_true, split_data.split
    status = _worst_status([on_test, *on_folds])
    scores = {"clipped_share": on_test.clipped_share, "certified_share": on_test.certified_share}
    if on_test.predicted is not None:
        scores |= compute_metrics(y_true[split.test], on_test.predicted)
        del scores["error"]  # the exact count is stored in its place
        scores["errors"] = int(np.count_nonzero(on_test.predicted != y_true[split.test]))
    if on_folds and status in SUCCESS_STATUSES:
        # Over all folds at once, since a single fold may lack a class.
        y_pred = np.concatenate([np.asarray(outcome.predicted) for outcome in on_folds])
        for name, value in compute_metrics(np.concatenate(y_held_out), y_pred).items():
            scores[METRICS[name].validation_column] = value

    n_flipped = detection = None
    if y_true[split.train].min() >= 0:  # the true training labels are known
        is_wrong = labels.train != y_true[split.train]
        n_flipped, detection = int(is_wrong.sum()), _score_detection(on_test, is_wrong)
    return {
        "status": status,
        "gap": max(outcome.gap for outcome in [on_test, *on_folds]),
        "n_flipped": n_flipped,
        "detection": detection,
        **_round_like_csv(scores),
    }


def _worst_status(outcomes: list[Outcome]) -> str:
    """Return the first status of a failure, or else that of a warning, or else OK."""
    statuses = [outcome.status for outcome in outcomes]
    return min(statuses, key=lambda status: (status in SUCCESS_STATUSES, status == OK))


def _score_detection(outcome: Outcome, is_wrong: np.ndarray) -> dict[str, float] | None:
    """Score how well a method finds the wrong labels, leaving out undefined metrics."""
    if outcome.label_scores is None:
        return None
    scores = {}
    if is_wrong.any() and not is_wrong.all():
        scores["auroc"] = roc_auc_score(is_wrong, outcome.label_scores)
        scores["average_precision"] = average_precision_score(is_wrong, outcome.label_scores)
        scores["precision_at_k"] = precision_at_k(is_wrong, outcome.label_scores)
    if outcome.flagged is not None:
        n_found = (outcome.flagged & is_wrong).sum()
        if outcome.flagged.any():
            scores["precision"] = n_found / outcome.flagged.sum()
        if is_wrong.any():
            scores["recall"] = n_found / is_wrong.sum()
    return _round_like_csv(scores)


def _measure(
    split_data: SplitData, task: Task, setting: Setting, labels: NoisyLabels, outcome: Outcome
) -> Record:
    """Return each measure's numbers for one trial, or its error message, under its key."""
    problem, model, seconds = split_data.problem([labels]), outcome.model, outcome.seconds
    if model is None:  # one fit served the whole grid, so this setting has no model yet
        unfitted = task.method.type.build(setting, split_data.seed)
        if any(measure.name == "seconds" for measure in task.measures):
            [[timed]] = fit_and_predict(unfitted, problem)
            model, seconds = timed.model, timed.seconds
        else:
            model = fit_problem(unfitted, problem)
    trial = Trial(
        model=model,
        X_train=problem.train.copy(),
        y_train=labels.train,
        y_train_true=split_data.data.y_true[split_data.split.train],
        X_test=problem.queries,
        y_test=split_data.data.y_true[split_data.split.test],
        predicted=outcome.predicted,
        transition=labels.transition,
        seconds=seconds,
    )
    numbers, failures = {}, {}
    for measure in task.measures:
        try:
            numbers[measure.key] = _round_like_csv(measure.compute(trial, split_data.seed))
        except (Exception, SystemExit) as error:  # a user's code can fail, and the trial stands
            failures[measure.key] = describe_error(error)
    return {"measures": numbers, "measure_failures": failures}


def _round_like_csv(numbers: dict[str, Any]) -> dict[str, float]:
    """Round to the digits that a CSV keeps, so that summary.csv follows from trials.csv."""
    return {name: float(f"{value:.12g}") for name, value in numbers.items() if value is not None}
