"""Carrying out a config, be it one study or a sweep: check it, compute, and write the results."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from sgr_cli.study.computing import UnitStore, Workers, compute, count_reusable
from sgr_cli.study.config.loading import config_text
from sgr_cli.study.config.schema import Config
from sgr_cli.study.config.sweeps import Point, sweep_points
from sgr_cli.study.plan import Study, plan_study, plan_sweep
from sgr_cli.study.results.folder import check_owner, check_room, claim, give_up_results
from sgr_cli.study.results.joining import write_sweep
from sgr_cli.study.results.reading import DATA_KEYS, Run, Sweep
from sgr_cli.study.results.replacing import check_nothing_is_lost, tell_of_other_code
from sgr_cli.study.results.writing import sure_files, write_run

Progress = Callable[[int], None]  # is told of each further count of finished units
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Workload:
    n_units: int
    n_trials: int


@dataclass(frozen=True)
class Runner:
    config: Config
    source: Path | None  # the config's file. Without one, paths start at the working folder
    out: Path
    fresh: bool = False

    @cached_property
    def points(self) -> list[Point]:
        return sweep_points(self.config) if self.config.sweep else []

    @cached_property
    def study(self) -> Study:
        """Of a config that is no sweep."""
        return plan_study(self.config, self._folder)

    def check(self) -> Workload:
        """Refuse now whatever would be refused at any point of the work."""
        check_owner(self.out, self.config.name)
        for point in self.points:
            check_owner(self.out / point.folder, point.config.name)
        if self.points:
            ranks = ["ranks.csv"] if self.config.sweep.keys() & DATA_KEYS else []
            check_room(self.out, ["sweep.csv", *ranks], self.fresh)
            if not self.fresh:
                check_nothing_is_lost(self.out, None)
        n_units = n_trials = 0
        for study, folder in self._studies():
            n_units += study.n_units
            n_trials += study.n_trials
            check_room(folder, sure_files(study), self.fresh)
            if not self.fresh:
                check_nothing_is_lost(folder, study)
                tell_of_other_code(folder)
        return Workload(n_units, n_trials)

    def count_reusable(self) -> int:
        """How many trials need not be computed."""
        if self.fresh:
            return 0
        return sum(count_reusable(study, UnitStore(folder)) for study, folder in self._studies())

    def run(self, workers: Workers, on_progress: Progress) -> Run | Sweep:
        """Call `check` first."""
        if not self.points:
            return self._run_study(self.study, self.out, workers, on_progress)
        with claim(self.out, self.config.name):
            if self.fresh:  # all at once, so that an interrupted sweep can go on
                for folder in [self.out, *(self.out / point.folder for point in self.points)]:
                    give_up_results(folder)
            runs = [self._run_study(*each, workers, on_progress) for each in self._studies()]
            text = config_text(self.config, self._folder, self.out)
            return write_sweep(self.out, self.source, self.config, text, self.points, runs)

    @property
    def _folder(self) -> Path:
        return self.source.parent if self.source else Path()

    def _studies(self) -> Iterator[tuple[Study, Path]]:
        if not self.points:
            return iter([(self.study, self.out)])
        folders = [self.out / point.folder for point in self.points]
        return zip(plan_sweep(self.points, self._folder), folders, strict=True)

    def _run_study(
        self, study: Study, folder: Path, workers: Workers, on_progress: Progress
    ) -> Run:
        with claim(folder, study.config.name):
            if self.fresh:
                give_up_results(folder)
            computed = compute(study, UnitStore(folder), workers, on_progress)
            return write_run(folder, self.source, study, computed)


def warn_of_failures(finished: Run | Sweep) -> bool:
    """Returns whether any trial or measure failed."""
    runs = [finished] if isinstance(finished, Run) else finished.runs
    failed = pd.concat([run.failed for run in runs])
    if len(failed):
        log.warning(
            "%d of %d trials failed; see the column status in trials.csv. "
            "The first is of the method %s, and says: %s",
            len(failed),
            sum(len(run.trials) for run in runs),
            failed["method"].iloc[0],
            failed["status"].iloc[0],
        )
    return bool(len(failed)) or any(run.manifest.measures_failed for run in runs)
