"""Carrying out a config: check it, compute what its folder lacks, and write the results."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from sgr_cli.classifiers.outcomes import OK
from sgr_cli.study.config.loading import config_text
from sgr_cli.study.config.schema import Config
from sgr_cli.study.config.sweeps import Point, sweep_points
from sgr_cli.study.plan import Study, plan_study, plan_sweep
from sgr_cli.study.results.folder import check_free, claim, give_up_results
from sgr_cli.study.results.replacing import check_nothing_is_lost
from sgr_cli.study.results.run import Run, Sweep
from sgr_cli.study.results.writing import join_runs, write_run, write_sweep
from sgr_cli.study.resuming import UnitStore, tell_of_other_code
from sgr_cli.study.running import Workers, compute, count_reusable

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
        check_free(self.out, self.config.name, self.source)
        for point in self.points:
            check_free(self.out / point.folder, point.config.name, self.source)
        if self.points and not self.fresh:
            check_nothing_is_lost(self.out, None)
        n_units = n_trials = 0
        for study, folder in self._studies():
            n_units += study.n_units
            n_trials += study.n_trials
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
        with claim(self.out, self.config.name, self.source):
            if self.fresh:  # all at once, so that an interrupted sweep can go on
                for folder in [self.out, *(self.out / point.folder for point in self.points)]:
                    give_up_results(folder)
            runs = [self._run_study(*each, workers, on_progress) for each in self._studies()]
            sweep = join_runs(self.config, self.points, runs)
            text = config_text(self.config, self._folder, self.out)
            write_sweep(self.out, self.source, text, sweep)
        return sweep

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
        with claim(folder, study.config.name, self.source):
            if self.fresh:
                give_up_results(folder)
            computed = compute(study, UnitStore(folder), workers, on_progress)
            return write_run(folder, self.source, study, computed)


def warn_of_failures(finished: Run | Sweep) -> bool:
    """Returns whether any trial failed."""
    trials = finished.trials if isinstance(finished, Run) else finished.joined("trials")
    failed = trials[trials["status"] != OK]
    if len(failed):
        log.warning(
            "%d of %d trials failed; see the column status in trials.csv. "
            "The first is of the method %s, and says: %s",
            len(failed),
            len(trials),
            failed["method"].iloc[0],
            failed["status"].iloc[0],
        )
    return bool(len(failed))
