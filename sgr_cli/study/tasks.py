"""One piece of work: some settings of a method on one split, at one or more noise levels.

Only this file and the measures see true labels. A method is handed a `Problem`, which holds none.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from sgr_cli.classifiers.outcomes import OK, SUCCESS_STATUSES, Outcome, Trial
from sgr_cli.classifiers.trial_fitting import fit_and_predict, fit_problem
from sgr_cli.common.user_modules import describe_error
from sgr_cli.detection.numeric import one_blas_thread
from sgr_cli.study.measures import Measure
from sgr_cli.study.methods import Method, Setting
from sgr_cli.study.metrics import METRICS, metrics_of, precision_at_k
from sgr_cli.study.noise_plan import Labelling
from sgr_cli.study.problems import Setup, StudyData
from sgr_cli.study.splits import Split

Record = dict[str, Any]  # what one trial found
Unit = dict[str, Record]  # for one method, split and level: a record by each setting's key
Units = dict[str, Unit]  # by the key under which each is saved


@dataclass(frozen=True)
class Task:
    """It holds no features, so that a cluster needs those only once."""

    split_key: str
    number: int
    split: Split
    method: Method
    settings: list[Setting]
    labellings: dict[str, Labelling]  # by the key under which each unit is saved
    measures: list[Measure]


def run_task(data: StudyData, task: Task) -> Units:
    with one_blas_thread():
        return _run(_latest(Setup(task.split_key, data, task.number, task.split)), task)


@lru_cache(maxsize=1)
def _latest(setup: Setup) -> Setup:
    """The equal setup of the task before, whose features are made already, or else this one."""
    return setup


def _run(setup: Setup, task: Task) -> Units:
    method, settings, labellings = task.method, task.settings, list(task.labellings.values())
    tested, measured = {}, {}
    for at, outcomes in method.evaluate(settings, setup.problem(labellings)):
        tested[at] = _without_models(outcomes)
        for level, outcome in enumerate(outcomes):
            if task.measures and outcome.status in SUCCESS_STATUSES:
                measured[at, level] = _measured(
                    setup, task, settings[at], labellings[level], outcome
                )
    validation = setup.validation(labellings) if method.is_validated else []
    validated = [
        {at: _without_models(outcomes) for at, outcomes in method.evaluate(settings, fold)}
        for fold, _ in validation
    ]

    def record(at: int, level: int) -> Record:
        on_folds = [found[at][level] for found in validated]
        held_out = [labels[level] for _, labels in validation]
        scores = _record(setup, labellings[level], tested[at][level], on_folds, held_out)
        return scores | measured.get((at, level), {})

    return {
        key: {method.key(setting): record(at, level) for at, setting in enumerate(settings)}
        for level, key in enumerate(task.labellings)
    }


def _without_models(outcomes: list[Outcome]) -> list[Outcome]:
    """So that memory holds one fitted model at a time."""
    return [each if each.model is None else replace(each, model=None) for each in outcomes]


def _record(
    setup: Setup,
    labelling: Labelling,
    test: Outcome,
    on_folds: list[Outcome],
    held_out: list[np.ndarray],
) -> Record:
    clean, truth = setup.data.truth[setup.split.train], setup.data.truth[setup.split.test]
    is_wrong = labelling.train != clean if clean.min() >= 0 else None
    every = [test, *on_folds]
    amiss = [each.status for each in every if each.status != OK]
    status = next(
        (each for each in amiss if each not in SUCCESS_STATUSES), amiss[0] if amiss else OK
    )
    numbers = {"clipped_share": test.clipped_share, "certified_share": test.certified_share}
    if test.predicted is not None:
        numbers |= metrics_of(truth, test.predicted)
        del numbers["error"]
        numbers["errors"] = int(np.count_nonzero(test.predicted != truth))
    if on_folds and status in SUCCESS_STATUSES:
        numbers |= _validation_scores(on_folds, held_out)
    return {
        "n_flipped": None if is_wrong is None else int(is_wrong.sum()),
        "status": status,
        **_as_written(numbers),
        "detection": None if is_wrong is None else _detection(test, is_wrong),
        "gap": max(each.gap for each in every),
    }


def _measured(
    setup: Setup, task: Task, setting: Setting, labelling: Labelling, outcome: Outcome
) -> Record:
    """The numbers of each measure, and what went wrong in those that failed, by their keys."""
    problem, model, seconds = setup.problem([labelling]), outcome.model, outcome.seconds
    if model is None:  # one fit served the whole grid
        unfitted = task.method.type.build(setting, setup.seed)
        if any(each.name == "seconds" for each in task.measures):
            ((alone,),) = fit_and_predict(unfitted, problem)
            model, seconds = alone.model, alone.seconds
        else:
            model = fit_problem(unfitted, problem)
    trial = Trial(
        model=model,
        X_train=problem.train.copy(),
        y_train=labelling.train,
        y_train_true=setup.data.truth[setup.split.train],
        X_test=problem.queries,
        y_test=setup.data.truth[setup.split.test],
        predicted=outcome.predicted,
        transition=labelling.transition,
        seconds=seconds,
    )
    found, failures = {}, {}
    for each in task.measures:
        try:
            found[each.key] = _as_written(each.take(trial, setup.seed))
        except (Exception, SystemExit) as error:  # a user's code can fail, and the trial stands
            failures[each.key] = describe_error(error)
    return {"measures": found, "measure_failures": failures}


def _validation_scores(outcomes: list[Outcome], labels: list[np.ndarray]) -> dict[str, float]:
    """Over all folds at once, since one fold may lack a class."""
    predicted = np.concatenate([np.asarray(each.predicted) for each in outcomes])
    scores = metrics_of(np.concatenate(labels), predicted)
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
    """With the digits that a CSV keeps, so that the summary follows from the published trials."""
    return {name: float(f"{value:.12g}") for name, value in numbers.items() if value is not None}
