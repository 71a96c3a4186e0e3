"""Run a config, be it one study or a sweep: check it, compute its trials, and write the results."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from sgr_cli.study.computing import Computation, ProgressCallback
from sgr_cli.study.config.loading import dump_config
from sgr_cli.study.config.schema import Config
from sgr_cli.study.config.sweeps import Point, expand_sweep
from sgr_cli.study.plan import Study, plan_study, plan_sweep
from sgr_cli.study.results.checkpoint import Checkpoint
from sgr_cli.study.results.extending import check_no_trials_lost, explain_stale_checkpoint
from sgr_cli.study.results.folder import check_can_write, discard_results
from sgr_cli.study.results.reading import DATA_KEYS, Run, Sweep
from sgr_cli.study.results.writing import expected_files, write_run, write_sweep
from sgr_cli.study.workers import Workers

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Runner:
    """A config with its output folder `out`. Call `check`, and then `run`.

    Each point of a sweep is an ordinary run in a subfolder of `out`.
    """

    config: Config
    config_path: Path | None  # without a file, the config's paths start at the working folder
    out: Path
    fresh: bool = False  # whether to discard the finished trials in `out`

    @cached_property
    def points(self) -> list[Point]:
        """The points of the sweep, or none if the config is a single study."""
        return expand_sweep(self.config) if self.config.sweep else []

    @cached_property
    def study(self) -> Study:
        """The study of a config that is no sweep."""
        return plan_study(self.config, self._config_folder)

    def check(self) -> tuple[int, int]:
        """Raise any InputError that the run would raise later, or count its units and trials."""
        Checkpoint(self.out).check_owner(self.config.name)
        for point in self.points:
            Checkpoint(self.out / point.folder).check_owner(point.config.name)
        if self.points:
            ranks = ["ranks.csv"] if self.config.sweep.keys() & DATA_KEYS else []
            check_can_write(self.out, ["sweep.csv", *ranks], self.fresh)
            if not self.fresh:
                check_no_trials_lost(self.out, study=None)
        n_units = n_trials = 0
        for study, folder in self._studies():
            n_units += study.n_units
            n_trials += study.n_trials
            check_can_write(folder, expected_files(study), self.fresh)
            if not self.fresh:
                check_no_trials_lost(folder, study)
                explain_stale_checkpoint(folder)
        return n_units, n_trials

    def count_reusable_trials(self) -> int:
        """Return how many trials a run would take from the checkpoints."""
        if self.fresh:
            return 0
        return sum(
            Computation(study, Checkpoint(folder)).n_trials_reused
            for study, folder in self._studies()
        )

    def run(self, workers: Workers, on_progress: ProgressCallback) -> Run | Sweep:
        """Compute the missing trials, write the results, and return them."""
        if not self.points:
            return self._run_study(self.study, self.out, workers, on_progress)
        with Checkpoint(self.out).lock(self.config.name):
            if self.fresh:  # all at once, so that an interrupted sweep goes on without --fresh
                for folder in [self.out, *(self.out / point.folder for point in self.points)]:
                    discard_results(folder)
            runs = [
                self._run_study(study, folder, workers, on_progress)
                for study, folder in self._studies()
            ]
            yaml = dump_config(self.config, self._config_folder, self.out)
            return write_sweep(self.out, self.config, yaml, self.config_path, self.points, runs)

    @property
    def _config_folder(self) -> Path:
        return self.config_path.parent if self.config_path else Path()

    def _studies(self) -> Iterator[tuple[Study, Path]]:
        """Yield each study with its output folder. A sweep is planned anew, to save memory."""
        if self.points:
            folders = [self.out / point.folder for point in self.points]
            yield from zip(plan_sweep(self.points, self._config_folder), folders, strict=True)
        else:
            yield self.study, self.out

    def _run_study(
        self, study: Study, folder: Path, workers: Workers, on_progress: ProgressCallback
    ) -> Run:
        """Compute and write one study, while its folder is locked."""
        checkpoint = Checkpoint(folder)
        with checkpoint.lock(study.config.name):
            if self.fresh:
                discard_results(folder)
            computation = Computation(study, checkpoint)
            trials = computation.run(workers, on_progress)
            return write_run(folder, computation, trials, self.config_path)


def warn_of_failures(finished: Run | Sweep) -> bool:
    """Log a warning if trials failed, and return whether any trial or measure did."""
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
