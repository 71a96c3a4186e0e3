"""Computing what a study still lacks, and laying out its trials.

Work is saved in units. A unit holds the trials of one method on one split at one level.
"""

import json
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from sgr_cli.classifiers.outcomes import SUCCESS_STATUSES
from sgr_cli.solvers.compiling import announce_compiling
from sgr_cli.study.cluster import ClusterWorkers
from sgr_cli.study.local import LocalWorkers
from sgr_cli.study.methods import Method, Setting
from sgr_cli.study.metrics import METRICS
from sgr_cli.study.noise_plan import Labelling
from sgr_cli.study.plan import Study
from sgr_cli.study.provenance import digest
from sgr_cli.study.results.folder import units_folder
from sgr_cli.study.tasks import Record, Task, Unit, Units

log = logging.getLogger(__name__)
Workers = LocalWorkers | ClusterWorkers
# A task's method, split, settings and labellings. The rest is added when it is handed out.
Work = tuple[Method, int, list[Setting], dict[str, Labelling]]


@dataclass(frozen=True)
class Computed:
    trials: pd.DataFrame
    units_reused: int
    trials_reused: int
    seconds: float


class UnitStore:
    """The finished trials in a run's folder, each unit under a digest of all that it depends on.

    They are the only cache: no result file is read back.
    """

    def __init__(self, folder: Path) -> None:
        self._units = units_folder(folder)

    def load(self, key: str) -> Unit:
        """Empty where nothing is saved, or where that is damaged."""
        try:
            checksum, _, text = (self._units / f"{key}.json").read_bytes().partition(b"\n")
        except OSError:
            return {}
        return json.loads(text) if checksum == digest(key, text).encode() else {}

    def save(self, key: str, unit: Unit) -> None:
        """Keep the sound trials. Those that failed are tried again."""
        if sound := {
            name: record for name, record in unit.items() if record["status"] in SUCCESS_STATUSES
        }:
            text = json.dumps(sound).encode()
            # write_atomically's checks of links and modes would slow a study of small units.
            self._units.mkdir(exist_ok=True)
            draft = self._units.with_name("unit.part")  # the folder's lock keeps others from it
            draft.write_bytes(digest(key, text).encode() + b"\n" + text)
            draft.replace(self._units / f"{key}.json")


def compute(
    study: Study, store: UnitStore, workers: Workers, on_progress: Callable[[int], None]
) -> Computed:
    started, units = time.perf_counter(), _saved_units(study, store)
    missing = list(_missing(study, units))
    units_reused = study.n_units - sum(len(levels) for *_, levels in missing)
    trials_reused = study.n_trials - _count_trials(missing)
    if trials_reused:
        log.info("Reused %d of %d trials from an earlier run.", trials_reused, study.n_trials)
    on_progress(units_reused)

    for work in filter(None, _rounds(missing)):
        tasks = (_task(study, *each) for each in work)
        for finished in workers.run(study, tasks, len(work)):
            for key, unit in finished.items():
                units[key] |= unit
                store.save(key, units[key])
            on_progress(len(finished))
    trials = pd.DataFrame(_trials(study, units))
    return Computed(trials, units_reused, trials_reused, time.perf_counter() - started)


def _task(
    study: Study, method: Method, number: int, settings: list[Setting], levels: dict[str, Labelling]
) -> Task:
    key, split = study.split_keys[number - 1], study.splits.split(number)
    return Task(key, number, split, method, settings, levels, study.measures)


def count_reusable(study: Study, store: UnitStore) -> int:
    """How many of the study's trials need not be computed."""
    return study.n_trials - _count_trials(list(_missing(study, _saved_units(study, store))))


def _count_trials(missing: list[Work]) -> int:
    return sum(len(settings) * len(levels) for _, _, settings, levels in missing)


def _saved_units(study: Study, store: UnitStore) -> Units:
    return {
        key: store.load(key)
        for method in study.methods
        for number in study.splits.numbers
        for key in study.unit_keys(method, number)
    }


def _missing(study: Study, units: Units) -> Iterator[Work]:
    grids = {
        method.label: {method.key(setting): setting for setting in method.settings()}
        for method in study.methods
    }
    for number in study.splits.numbers:
        for method in study.methods:
            grid = grids[method.label]
            alike: dict[tuple[str, ...], dict[str, Labelling]] = defaultdict(dict)
            for key, level in study.unit_keys(method, number).items():
                done = {name for name, each in units[key].items() if _is_whole(each, method, study)}
                if lacking := tuple(name for name in grid if name not in done):
                    alike[lacking][key] = level
            for lacking, levels in alike.items():
                settings = [grid[name] for name in lacking]
                if method.type.shares_levels:
                    yield method, number, settings, levels
                else:
                    yield from ((method, number, settings, {k: p}) for k, p in levels.items())


def _is_whole(record: Record, method: Method, study: Study) -> bool:
    """Whether a saved trial has all that this study asks of it."""
    has_measures = all(each.key in record.get("measures", {}) for each in study.measures)
    return has_measures and ("validation_error" in record or not method.is_validated)


def _rounds(missing: list[Work]) -> list[list[Work]]:
    """A first run starts with one task of each method that has kernels, and all that need none.

    So the workers compile different kernels side by side, and not each the same ones.
    """
    firsts: dict[str, Work] = {}
    plain, later = [], []
    for work in missing:
        if not work[0].type.is_coding:
            plain.append(work)
        elif firsts.setdefault(work[0].label, work) is not work:
            later.append(work)
    return [[*firsts.values(), *plain], later] if firsts and announce_compiling() else [missing]


def _trials(study: Study, units: Units) -> Iterator[dict[str, Any]]:
    splits = {number: study.splits.split(number) for number in study.splits.numbers}
    for method in study.methods:
        keys = {number: study.unit_keys(method, number) for number in splits}
        # A trial that is reused may have been validated, in a grid that had other settings.
        unasked = {metric.validation_column: None for metric in METRICS.values()}
        for position, setting in enumerate(method.settings()):
            params, name = method.params_text(setting), method.key(setting)
            for number, split in splits.items():
                for key, labelling in keys[number].items():
                    yield {
                        "method": method.label,
                        "predicts": method.type.predicts,
                        "params": params,
                        "lambda": float(setting.get("lambda", "nan")),
                        "setting": position,
                        "split": number,
                        "noise": labelling.level,
                        "n_train": len(split.train),
                        "n_test": len(split.test),
                        "measures": {},
                        "measure_failures": {},
                        **units[key][name],
                        **({} if method.is_validated else unasked),
                    }
