"""What `sgr run` does once its config is read: plan, compute, write and print."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import click

from sgr_cli.cli import console
from sgr_cli.report import tables
from sgr_cli.study.config.schema import Config
from sgr_cli.study.config.sweeps import sweep_points
from sgr_cli.study.plan import Study, check_sweep, plan_study, plan_sweep
from sgr_cli.study.results.folder import check_free, claim
from sgr_cli.study.results.run import Run
from sgr_cli.study.results.writing import warn_of_replacing, write_run, write_sweep
from sgr_cli.study.resuming import UnitStore
from sgr_cli.study.running import Workers, compute


@dataclass(frozen=True)
class Runner:
    source: Path  # the config's file
    out: Path
    workers: Workers
    dry_run: bool
    fresh: bool

    def study(self, config: Config) -> list[Run]:
        check_free(self.out, config.name, self.source)
        study = plan_study(config, self.source.parent)
        warn_of_replacing(self.out, study.config, self.source, study.data.dataset.checksum())
        if self.dry_run:
            click.echo(
                f"{_describe(study)}\n{study.n_trials} trials would be written to {self.out}"
            )
            return []
        with self._working(study.n_units) as carry_out:
            run = carry_out(study, self.out)
        click.echo(tables.caption(run))
        console.print_table(tables.error_table(run))
        return [run]

    def sweep(self, config: Config) -> list[Run]:
        points, folder = sweep_points(config), self.source.parent
        check_free(self.out, config.name, self.source)
        for point in points:
            check_free(self.out / point.folder, point.config.name, self.source)
        n_units, n_trials = check_sweep(points, folder)
        warn_of_replacing(self.out, config, self.source)
        if self.dry_run:
            click.echo("\n".join(f"Point {n}: {point}" for n, point in enumerate(points, 1)))
            click.echo(f"{n_trials} trials would be written below {self.out}")
            return []
        with self._working(n_units) as carry_out, claim(self.out, config.name, self.source):
            runs = [
                carry_out(study, self.out / point.folder)
                for point, study in zip(points, plan_sweep(points, folder), strict=True)
            ]
            sweep = write_sweep(self.out, self.source, config, points, runs)
        click.echo(tables.sweep_caption(sweep))
        console.print_table(tables.sweep_table(sweep))
        return runs

    @contextmanager
    def _working(self, n_units: int) -> Iterator[Callable[[Study, Path], Run]]:
        """Gives a function that computes a study into a folder. All share one progress bar."""

        def carry_out(study: Study, folder: Path) -> Run:
            with claim(folder, study.config.name, self.source) as place:
                store = UnitStore(place)
                if self.fresh:
                    store.clear()
                computed = compute(study, store, self.workers, advance)
                return write_run(folder, self.source, study, computed)

        with console.progress_bar(n_units) as advance:
            yield carry_out


def _describe(study: Study) -> str:
    n_samples, n_features, split = len(study.truth), study.n_features, study.split(1)
    levels = ", ".join(f"{level:g}" for level in study.levels)
    return (
        f"Data: {n_samples} samples, {n_features} features, {len(study.data.classes)} classes\n"
        f"Splits: {len(study.split_numbers)}, training on {len(split.train)} and testing on "
        f"{len(split.test)}\nNoise levels: {levels}\n"
        f"Settings to try: {', '.join(f'{m.n_settings} of {m.label}' for m in study.methods)}"
    )
