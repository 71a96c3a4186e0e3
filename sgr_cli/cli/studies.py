"""`sgr run` and `sgr init`."""

import gc
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sgr_cli.errors import InputError

if TYPE_CHECKING:
    from sgr_cli.study.plan import Study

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
    """Run the study in CONFIG, or go on with it."""
    if jobs and scheduler:
        raise InputError("--jobs is for this machine, and --scheduler for a cluster. Give one.")
    with importing():
        from sgr_cli.config.loading import load_config

        settings = load_config(config, overrides)  # first, so that a mistake is told quickly

        from sgr_cli.cli import console
        from sgr_cli.report.tables import caption, error_table
        from sgr_cli.results.folder import check_free, claim
        from sgr_cli.results.run import write_run
        from sgr_cli.study.cluster import connect
        from sgr_cli.study.plan import plan_study
        from sgr_cli.study.running import compute

    out = out or Path("results", settings.name)
    check_free(out, settings.name)
    study = plan_study(settings, config.parent)
    if dry_run:
        return _print_plan(study, out)
    console.announce_compiling()
    with (
        connect(scheduler) if scheduler else nullcontext() as client,
        claim(out, settings.name) as store,
    ):
        if fresh:
            store.clear()
        started = time.perf_counter()
        with console.progress_bar(study.n_units) as advance:
            computed = compute(study, store, jobs=jobs, client=client, on_progress=advance)
        finished = write_run(out, study, computed, time.perf_counter() - started)

    click.echo(caption(finished))
    console.print_table(error_table(finished))
    log.info("Wrote %s. For the figure and the report: sgr plot %s", out, out)
    if len(finished.failed):
        first = finished.failed.iloc[0]
        counts = len(finished.failed), len(finished.trials)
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


def _print_plan(study: "Study", out: Path) -> None:
    (n_samples, n_features), split = study.data.rows.shape, study.split(1)
    levels = ", ".join(f"{level:g}" for level in study.config.noise.levels)
    click.echo(
        f"Data: {n_samples} samples, {n_features} features, {len(study.data.classes)} classes\n"
        f"Splits: {len(study.split_numbers)}, training on {len(split.train)} and testing on "
        f"{len(split.test)}\nNoise levels: {levels}\n"
        f"Settings: {', '.join(f'{m.n_settings} of {m.label}' for m in study.methods)}\n"
        f"{study.n_trials} trials would be written to {out}"
    )


@click.command()
@click.argument("name")
def init(name: str) -> None:
    """Write a shipped config, such as demo or yale, as NAME.yaml."""
    from sgr_cli.config.shipped import write_shipped

    path = write_shipped(name)
    click.echo(f"Wrote {path}. Run it with: sgr run {path}")
