"""`sgr run` and `sgr init`."""

import logging
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from sgr_cli.errors import InputError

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
@click.option("--dry-run", is_flag=True, help="Check and show the plan, and stop there.")
@click.option("--fresh", is_flag=True, help="Compute everything anew, reusing no saved work.")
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
    from sgr_cli.config.loading import load_config

    settings = load_config(config, overrides)  # first, so that a mistake is told quickly
    out = out or Path("results", settings.name)
    with closing(_workers(1, None) if dry_run else _workers(jobs, scheduler)) as workers:
        from sgr_cli.cli.runner import Runner

        runner = Runner(config, out, workers, dry_run, fresh)
        runs = runner.sweep(settings) if settings.sweep else runner.study(settings)
    if runs:
        log.info("Wrote %s. For the figure and the report: sgr plot %s", out, out)
    if failures := [run.failed for run in runs if len(run.failed)]:
        first = failures[0].iloc[0]
        counts = sum(map(len, failures)), sum(len(run.trials) for run in runs)
        log.warning(
            "%d of %d trials failed; see the column status in trials.csv. "
            "The first is of the method %s, and says: %s",
            *counts,
            first.method,
            first.status,
        )
        raise click.exceptions.Exit(1)


def _workers(jobs: int | None, scheduler: str | None) -> Any:
    if scheduler:
        from sgr_cli.study.cluster import ClusterWorkers

        return ClusterWorkers(scheduler)
    from sgr_cli.study.local import LocalWorkers

    return LocalWorkers(jobs)


@click.command()
@click.argument("name")
def init(name: str) -> None:
    """Write a ready-made study into NAME.yaml, to run or to edit.

    Start with demo, which downloads nothing, or with yale, the paper's study. An unknown NAME
    lists them all.
    """
    from sgr_cli.config.shipped import write_shipped

    path = write_shipped(name)
    click.echo(f"Wrote {path}. Run it with: sgr run {path}")
