"""The command `sgr run`, which runs a study from its config."""

import logging
from contextlib import closing
from pathlib import Path

import click

from sgr_cli.cli import console
from sgr_cli.common.errors import InputError
from sgr_cli.report.score_tables import terminal_tables
from sgr_cli.study.config.loading import load_config
from sgr_cli.study.metrics import UNKNOWN_LEVEL
from sgr_cli.study.plan import Study
from sgr_cli.study.runner import Runner, warn_of_failures
from sgr_cli.study.workers import ClusterWorkers, LocalWorkers

log = logging.getLogger(__name__)


@click.command()
@click.argument("config", type=Path)
@click.option("--out", type=Path, metavar="DIR", help="The run's folder. [default: results/NAME]")
@click.option(
    "--set",
    "overrides",
    multiple=True,
    metavar="KEY=VALUE",
    help="Change a key of the config, as in --set splits.count=10. Can be repeated.",
)
@click.option(
    "--jobs",
    type=click.IntRange(min=1),
    metavar="N",
    help="How many processes compute. [default: one for each core]",
)
@click.option("--scheduler", metavar="ADDRESS", help="Compute on the Dask cluster at ADDRESS.")
@click.option("--dry-run", is_flag=True, help="Show the plan and what it would reuse, and stop.")
@click.option("--fresh", is_flag=True, help="Discard the folder's finished trials, and start anew.")
def run(
    config: Path,
    out: Path | None,
    overrides: tuple[str, ...],
    jobs: int | None,
    scheduler: str | None,
    dry_run: bool,
    fresh: bool,
) -> None:
    """Compare classifiers under label noise, as CONFIG describes.

    CONFIG is a YAML file, such as `sgr init demo` writes. Work is saved as it is done, so the
    same command continues a run that was interrupted.
    """
    if jobs and scheduler:
        raise InputError("--jobs is for this machine, and --scheduler for a cluster. Give one.")
    parsed = load_config(config, overrides)
    runner = Runner(parsed, config, out or Path("results", parsed.name), fresh)
    n_units, n_trials = runner.check()
    if dry_run:
        _print_plan(runner, n_trials)
        return
    workers = ClusterWorkers(scheduler) if scheduler else LocalWorkers(jobs)
    with closing(workers), console.progress_bar(n_units) as advance:
        finished = runner.run(workers, advance)
    for table in terminal_tables(finished):
        click.echo(table.caption)
        console.print_table(table.rows, table.n_text_columns)
    log.info("Wrote %s. For the figure and the report: sgr plot %s", runner.out, runner.out)
    if warn_of_failures(finished):
        raise click.exceptions.Exit(1)


def _print_plan(runner: Runner, n_trials: int) -> None:
    """Print what a run would compute, and how much of that it could reuse."""
    n_reused = runner.count_reusable_trials()
    if runner.points:
        for number, point in enumerate(runner.points, 1):
            click.echo(f"Point {number}: {point}")
    else:
        _print_study(runner.study)
    click.echo(
        f"{n_trials} trials would be written {'below' if runner.points else 'to'} {runner.out}"
    )
    click.echo(
        f"{n_reused} of {n_trials} trials would be reused, and {n_trials - n_reused} computed"
    )


def _print_study(study: Study) -> None:
    n_classes, split = len(study.data.classes), study.splits[1]
    splits = "Draws on one split" if study.has_fixed_split else "Splits"
    levels = ["unknown" if level == UNKNOWN_LEVEL else f"{level:g}" for level in study.noise.levels]
    settings = [f"{method.n_settings} of {method.label}" for method in study.methods]
    click.echo(
        f"Data: {len(study.y_true)} samples, {study.n_features} features, {n_classes} classes\n"
        f"{splits}: {study.n_splits}, training on {len(split.train)} and testing on "
        f"{len(split.test)}\n"
        f"Noise levels: {', '.join(levels)}\n"
        f"Settings to try: {', '.join(settings)}"
    )
