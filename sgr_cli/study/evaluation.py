"""Predictions for several settings and several labellings, sharing the work that they allow.

Each function takes models that differ in one swept parameter at most, and returns an outcome for
each model and labelling. None of them is given a test label or a clean training label.
"""

import threading
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from sgr_cli.classifiers.coding import CodingClassifier
from sgr_cli.classifiers.label_repair import Evidence
from sgr_cli.classifiers.svm import SVM
from sgr_cli.penalties import SeparablePenalty
from sgr_cli.rows import batches, unit_rows
from sgr_cli.theory.certificate import decide

OK = "ok"
UNCERTIFIED = "uncertified"
NOT_CONVERGED = "not converged"
_WARNINGS_LOCK = threading.Lock()  # a Dask worker's threads would catch each other's warnings


@dataclass(frozen=True)
class Problem:
    train: np.ndarray
    labellings: list[np.ndarray]  # noisy, one for each level
    queries: np.ndarray


@dataclass(frozen=True)
class Outcome:
    predicted: np.ndarray | None
    status: str = OK
    gap: float = 0.0
    handed_over: int = 0
    clipped_share: float | None = None
    certified_share: float | None = None


Outcomes = list[list[Outcome]]


def evaluate_coding(models: list[CodingClassifier], problem: Problem) -> Outcomes:
    """One pass along the λ grid. A code that ignores labels serves every labelling."""
    model = clone(models[0]).fit(problem.train, problem.labellings[0])
    penalty = model._penalty()
    certify = not penalty.uses_labels
    assert certify or len(problem.labellings) == 1
    encoded = [np.unique(labels, return_inverse=True) for labels in problem.labellings]

    shape = (len(models), len(encoded), len(problem.queries))
    predicted, survives = np.zeros(shape, np.int64), np.zeros(shape, bool)
    gaps, handed_over, certified, clipped = [], [], [], []
    done = 0
    for queries, solution in model._solutions(problem.queries, [each.lam for each in models]):
        rows = slice(done, done := done + len(queries))
        for step, codes in enumerate(np.ascontiguousarray(solution.codes)):
            for level, (classes, labels) in enumerate(encoded):
                norms, safe = decide(model._samples, labels, queries, codes, certify)
                predicted[step, level, rows] = classes[norms.argmin(axis=1)]
                survives[step, level, rows] = safe
        gaps.append(solution.gaps)
        handed_over.append(solution.handed_over)
        certified.append(solution.certified)
        if isinstance(penalty, SeparablePenalty):
            at_clip = penalty.clipped(np.abs(solution.codes))
            clipped += [] if at_clip is None else [at_clip.any(axis=2)]

    def outcome(step: int, level: int) -> Outcome:
        def joined(parts: list[Any]) -> np.ndarray:
            return np.concatenate([part[step] for part in parts])

        return Outcome(
            predicted[step, level],
            OK if joined(certified).all() else UNCERTIFIED,
            float(joined(gaps).max()),
            int(joined(handed_over).sum()),
            float(joined(clipped).mean()) if clipped else None,
            float(survives[step, level].mean()) if certify else None,
        )

    return [[outcome(step, level) for level in range(shape[1])] for step in range(shape[0])]


def evaluate_svm(models: list[SVM], problem: Problem) -> Outcomes:
    (labels,) = problem.labellings
    model = clone(models[0])._fit_grid(problem.train, labels, [each.C for each in models])
    winners = model._grid_scores(problem.queries).argmax(axis=2)
    return [[Outcome(model.classes_[row])] for row in winners]


def evaluate_repair(_: list[Any], problem: Problem) -> Outcomes:
    evidence = Evidence(unit_rows(problem.train))
    encoded = [np.unique(labels, return_inverse=True) for labels in problem.labellings]
    repairs = [evidence.repair(labels) for _, labels in encoded]
    predicted = np.zeros((len(encoded), len(problem.queries)), np.int64)
    certified, gap = evidence.certified, evidence.worst_gap
    for rows in batches(len(problem.queries), 8 * len(problem.train)):
        coded = evidence.encode(unit_rows(problem.queries[rows]))
        certified, gap = certified and coded.certified, max(gap, coded.worst_gap)
        for level, ((classes, _labels), repair) in enumerate(zip(encoded, repairs, strict=True)):
            predicted[level, rows] = classes[repair.probabilities(coded).argmax(axis=1)]
    return [[Outcome(row, OK if certified else UNCERTIFIED, float(gap)) for row in predicted]]


def evaluate_estimator(models: list[Any], problem: Problem) -> Outcomes:
    (model,), (labels,) = models, problem.labellings
    with _WARNINGS_LOCK, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        # Copies, since an estimator may be set to work in place.
        fitted = clone(model).fit(problem.train.copy(), labels.copy())
        predicted = np.asarray(fitted.predict(problem.queries.copy()))
    converged = not any(issubclass(each.category, ConvergenceWarning) for each in caught)
    return [[Outcome(predicted.reshape(len(problem.queries)), OK if converged else NOT_CONVERGED)]]
