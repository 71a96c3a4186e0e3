"""`sgr run` and `sgr init`."""

import gc
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from sgr_cli.errors import InputError

log = logging.getLogger(__name__)


@click.command()
@click.argument("config", type=Path)
@click.option("--out", type=Path, metavar="DIR", help="The run's folder. [default: results/NAME]")
@click.option("--set", "overrides", multiple=True, metavar="KEY.PATH=VALUE", help="Override a key.")
@click.option(
    "--jobs",
    type=click.IntRange(min=1),
    metavar="N",
    help="Processes. [default: all cores, where the study is big enough]",
)
@click.option("--scheduler", metavar="ADDRESS", help="Compute on this Dask cluster.")
@click.option("--dry-run", is_flag=True, help="Check everything and show the plan.")
@click.option("--fresh", is_flag=True, help="Discard this run's saved work first.")
def run(
    config: Path,
    out: Path | None,
    overrides: tuple[str, ...],
    jobs: int | None,
    scheduler: str | None,
    dry_run: bool,
    fresh: bool,
) -> None:
    """Run the study or sweep in CONFIG, or go on with it."""
    if jobs and scheduler:
        raise InputError("--jobs is for this machine, and --scheduler for a cluster. Give one.")
    with importing():
        from sgr_cli.config.loading import load_config

        settings = load_config(config, overrides)  # first, so that a mistake is told quickly

        from sgr_cli.results.folder import check_free

        out = out or Path("results", settings.name)
        check_free(out, settings.name, config)

        from sgr_cli.cli.runner import Runner

    runner = Runner(config, out, jobs, scheduler, dry_run, fresh)
    runs = runner.sweep(settings) if settings.sweep else runner.study(settings)
    if runs:
        log.info("Wrote %s. For the figure and the report: sgr plot %s", out, out)
    if failures := [run.failed for run in runs if len(run.failed)]:
        first = failures[0].iloc[0]
        counts = sum(map(len, failures)), sum(len(run.trials) for run in runs)
        log.warning(
            "%d of %d trials failed. The first, of %s: %s", *counts, first.method, first.status
        )
        raise click.exceptions.Exit(1)


@contextmanager
def importing() -> Iterator[None]:
    """Modules last. Searching them for garbage would take a tenth of a small study's time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@click.command()
@click.argument("name")
def init(name: str) -> None:
    """Write a shipped config, such as demo or yale, as NAME.yaml."""
    from sgr_cli.config.shipped import write_shipped

    path = write_shipped(name)
    click.echo(f"Wrote {path}. Run it with: sgr run {path}")
