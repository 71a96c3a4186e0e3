"""Compute the trials of a study that its checkpoint does not hold yet.

Trials are saved in units. A unit holds the trials of one method on one split at one noise level.
Its key is a digest of everything that they depend on except their settings, so a unit is found
again exactly as long as it is valid.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import Any

import pandas as pd

from sgr_cli.classifiers.outcomes import SUCCESS_STATUSES
from sgr_cli.datasets.digests import rows_digest
from sgr_cli.solvers.compiling import announce_compiling
from sgr_cli.study import provenance
from sgr_cli.study.methods import Method
from sgr_cli.study.metrics import METRICS
from sgr_cli.study.plan import Study
from sgr_cli.study.provenance import digest
from sgr_cli.study.results.checkpoint import Checkpoint
from sgr_cli.study.tasks import Record, Task
from sgr_cli.study.training_labels import NoisyLabels
from sgr_cli.study.workers import Workers

ProgressCallback = Callable[[int], None]  # gets the number of units that have just finished
log = logging.getLogger(__name__)


class Computation:
    """The trials of a study: those that are saved, and the tasks that compute the rest."""

    def __init__(self, study: Study, checkpoint: Checkpoint) -> None:
        self._started = time.perf_counter()
        self.study, self._checkpoint = study, checkpoint
        self._split_keys = _compute_split_keys(study)
        # For each method's label and split's number, the labels of each level by its unit's key.
        self._labels: dict[tuple[str, int], dict[str, NoisyLabels]] = {}
        for method in study.methods:
            method_key = method.compute_digest()
            for number, split_key in self._split_keys.items():
                self._labels[method.label, number] = {
                    digest(split_key, method_key, labels.checksum): labels
                    for labels in study.noisy_labels(number)
                }
        self._units = {
            key: checkpoint.load_unit(key) for keys in self._labels.values() for key in keys
        }
        self._tasks = list(self._find_tasks())
        self.n_units_reused = study.n_units - sum(len(task.labels) for task in self._tasks)
        n_missing = sum(len(task.labels) * len(task.settings) for task in self._tasks)
        self.n_trials_reused = study.n_trials - n_missing
        self.seconds = 0.0  # set by `run`

    def run(self, workers: Workers, on_progress: ProgressCallback) -> pd.DataFrame:
        """Compute and save the missing trials, and return a row for every trial."""
        if self.n_trials_reused:
            n_trials = self.study.n_trials
            log.info("Reused %d of %d trials from an earlier run.", self.n_trials_reused, n_trials)
        on_progress(self.n_units_reused)
        for tasks in filter(None, _split_into_rounds(self._tasks)):
            for finished in workers.run(self.study, tasks):
                for key, unit in finished.items():
                    self._units[key] |= unit
                    self._save(key)
                on_progress(len(finished))
        trials = pd.DataFrame(self._trial_rows())
        self.seconds = time.perf_counter() - self._started
        return trials

    def _save(self, key: str) -> None:
        """Save a unit without its failed trials, so that the next run tries those again."""
        records = self._units[key].items()
        kept = {name: record for name, record in records if record["status"] in SUCCESS_STATUSES}
        if kept:
            self._checkpoint.save_unit(key, kept)

    def _find_tasks(self) -> Iterator[Task]:
        """Yield tasks for the missing trials, split by split so that they can share features."""
        methods, measures = self.study.methods, self.study.measures
        grids = [{method.setting_key(s): s for s in method.settings()} for method in methods]
        for number, split in self.study.splits.items():
            split_key = self._split_keys[number]
            for method, grid in zip(methods, grids, strict=True):
                for missing, labels in self._group_levels(method, number, grid):
                    settings = [grid[name] for name in missing]
                    yield Task(split_key, number, split, method, settings, labels, measures)

    def _group_levels(
        self, method: Method, split_number: int, setting_keys: Collection[str]
    ) -> Iterator[tuple[tuple[str, ...], dict[str, NoisyLabels]]]:
        """Yield the missing settings and the levels of each task of a method on one split.

        Levels that lack the same settings form one task if the method can share work among them.
        """
        by_missing: dict[tuple[str, ...], dict[str, NoisyLabels]] = defaultdict(dict)
        for key, labels in self._labels[method.label, split_number].items():
            unit = self._units[key]
            done = {name for name, record in unit.items() if self._is_complete(record, method)}
            if missing := tuple(name for name in setting_keys if name not in done):
                by_missing[missing][key] = labels
        for missing, levels in by_missing.items():
            if method.type.shares_levels:
                yield missing, levels
            else:
                yield from ((missing, {key: labels}) for key, labels in levels.items())

    def _is_complete(self, record: Record, method: Method) -> bool:
        """Return whether a saved trial has the measures and validation that this study needs."""
        measured = record.get("measures", {})
        has_measures = all(measure.key in measured for measure in self.study.measures)
        return has_measures and ("validation_error" in record or not method.is_validated)

    def _trial_rows(self) -> Iterator[dict[str, Any]]:
        """Yield a row for each trial, in the order of trials.csv."""
        # A reused trial may have been validated in a study that had a larger grid.
        not_validated = {metric.validation_column: None for metric in METRICS.values()}
        for method in self.study.methods:
            for position, setting in enumerate(method.settings()):
                params, setting_key = method.params_json(setting), method.setting_key(setting)
                for number, split in self.study.splits.items():
                    for key, labels in self._labels[method.label, number].items():
                        yield {
                            "method": method.label,
                            "predicts": method.type.predicts,
                            "params": params,
                            "lambda": float(setting.get("lambda", "nan")),
                            "setting": position,
                            "split": number,
                            "noise": labels.level,
                            "n_train": len(split.train),
                            "n_test": len(split.test),
                            "measures": {},
                            "measure_failures": {},
                            **self._units[key][setting_key],
                            **({} if method.is_validated else not_validated),
                        }


def _compute_split_keys(study: Study) -> dict[int, str]:
    """Return for each split a digest of sgr's code, the libraries, the data and that split."""
    data = vars(study.shared_data) | {"rows": rows_digest(study.shared_data.rows)}
    shared = digest(provenance.source_digest(), provenance.library_versions(), *data.values())
    return {
        number: digest(shared, number, split.checksum) for number, split in study.splits.items()
    }


def _split_into_rounds(tasks: list[Task]) -> list[list[Task]]:
    """Return the tasks in rounds, each of which ends before the next starts.

    There is one round, unless numba has yet to compile the solvers. Then the first has only one
    task of each method that needs them, so that workers do not all compile the same solver.
    """
    compiling: dict[str, Task] = {}
    without_solver, later = [], []
    for task in tasks:
        if not task.method.type.is_coding:
            without_solver.append(task)
        elif task.method.label in compiling:
            later.append(task)
        else:
            compiling[task.method.label] = task
    if compiling and announce_compiling():
        return [[*compiling.values(), *without_solver], later]
    return [tasks]
