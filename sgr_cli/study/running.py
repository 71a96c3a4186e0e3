"""Computing what a study still lacks, and laying out its trials."""

import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from sgr_cli.solvers.compiling import announce_compiling
from sgr_cli.study import resuming
from sgr_cli.study.cluster import ClusterWorkers
from sgr_cli.study.local import LocalWorkers
from sgr_cli.study.methods import Method
from sgr_cli.study.plan import Study
from sgr_cli.study.resuming import UnitStore, digest
from sgr_cli.study.tasks import Task, Unit

log = logging.getLogger(__name__)
Workers = LocalWorkers | ClusterWorkers
Keys = dict[tuple[str, int], dict[str, float]]  # (label, split) → the key of each level's unit
Work = tuple[Method, int, dict[str, float]]  # a task's method, split and levels


@dataclass(frozen=True)
class Computed:
    trials: pd.DataFrame
    units_reused: int
    seconds: float


def compute(
    study: Study,
    store: UnitStore,
    workers: Workers,
    on_progress: Callable[[int], None],
) -> Computed:
    started, keys = time.perf_counter(), _unit_keys(study)
    units = {key: unit for levels in keys.values() for key in levels if (unit := store.load(key))}
    reused = sum(key in units for levels in keys.values() for key in levels)
    if reused:
        log.info("Reused %d of %d units of work from an earlier run.", reused, study.n_units)
    on_progress(reused)

    for work in filter(None, _rounds(list(_missing(study, keys, units)))):
        tasks = (Task(study.setup(n), m, levels) for m, n, levels in work)
        for finished in workers.run(study, tasks, len(work)):
            for key, unit in finished.items():
                store.save(key, unit)
            units |= finished
            on_progress(len(finished))
    return Computed(
        pd.DataFrame(_trials(study, keys, units)), reused, time.perf_counter() - started
    )


def _unit_keys(study: Study) -> Keys:
    """A key covers the code, the data and the settings, and not the rest of the study."""
    code = digest(resuming.source_digest(), resuming.library_versions())
    methods = {method.label: resuming.method_digest(method) for method in study.methods}
    keys: Keys = {}
    for number in study.split_numbers:
        on_split = digest(code, study.setup(number).key)
        for label, method in methods.items():
            keys[label, number] = {digest(on_split, method, p)[:32]: p for p in study.levels}
    return keys


def _missing(study: Study, keys: Keys, units: dict[str, Unit]) -> Iterator[Work]:
    for number in study.split_numbers:
        for method in study.methods:
            levels = {k: p for k, p in keys[method.label, number].items() if k not in units}
            if levels and method.kind.shares_levels:
                yield method, number, levels
            else:
                yield from ((method, number, {key: level}) for key, level in levels.items())


def _rounds(missing: list[Work]) -> list[list[Work]]:
    """A first run starts with one task of each method that has kernels, and all that need none.

    So the workers compile different kernels side by side, and not each the same ones.
    """
    firsts: dict[str, Work] = {}
    plain, later = [], []
    for work in missing:
        if not work[0].kind.is_coding:
            plain.append(work)
        elif firsts.setdefault(work[0].label, work) is not work:
            later.append(work)
    return [[*firsts.values(), *plain], later] if firsts and announce_compiling() else [missing]


def _trials(study: Study, keys: Keys, units: dict[str, Unit]) -> Iterator[dict[str, Any]]:
    splits = ((number, study.split(number)) for number in study.split_numbers)
    sizes = {number: (len(split.train), len(split.test)) for number, split in splits}
    for method in study.methods:
        for position, setting in enumerate(method.settings()):
            params = method.params_text(setting)
            for number, (n_train, n_test) in sizes.items():
                for key, level in keys[method.label, number].items():
                    yield {
                        "method": method.label,
                        "params": params,
                        "lambda": float(setting.get("lambda", "nan")),
                        "setting": position,
                        "split": number,
                        "noise": level,
                        "n_train": n_train,
                        "n_test": n_test,
                        **units[key][position],
                    }
