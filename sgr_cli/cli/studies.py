"""The commands of a study: `sgr init`, `run`, `plot` and `explain`."""

import logging
import os
import re
import warnings
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import click

from sgr_cli.common.errors import InputError, first_line
from sgr_cli.common.files import check_outputs, write_atomically

_PER_INCH = {"in": 1, "cm": 2.54, "mm": 25.4, "pt": 72.27}  # the point is TeX's
_N_PAIRS_SHOWN = 5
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
    from sgr_cli.cli.runner import Runner
    from sgr_cli.study.cluster import ClusterWorkers
    from sgr_cli.study.config.loading import load_config
    from sgr_cli.study.local import LocalWorkers

    settings = load_config(config, overrides)
    out = out or Path("results", settings.name)
    workers = ClusterWorkers(scheduler) if scheduler and not dry_run else LocalWorkers(jobs)
    with closing(workers):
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


@click.command()
@click.argument("name")
def init(name: str) -> None:
    """Write a ready-made study into NAME.yaml, to run or to edit.

    Start with demo, which downloads nothing, or with yale, the paper's study. An unknown NAME
    lists them all.
    """
    from sgr_cli.study.config.shipped import write_shipped

    path = write_shipped(name)
    click.echo(f"Wrote {path}. Run it with: sgr run {path}")


def _inches(length: str) -> float:
    found = re.fullmatch(r"(\d*\.?\d+) *(in|cm|mm|pt)?", length.strip().lower())
    inches = float(found[1]) / _PER_INCH[found[2] or "in"] if found else 0
    if not 2.5 <= inches <= 20:
        raise InputError(
            f"--width cannot be {length!r}. Give a length from 2.5 to 20 inches, such as 3.3in, "
            "8.4cm or 240pt."
        )
    return inches


@click.command(short_help="Write the figures, report and tables of a run.")
@click.argument("folder", type=Path, metavar="DIR")
@click.option(
    "--width",
    metavar="LENGTH",
    default="7.2in",
    show_default=True,
    help="The figure's width, such as 3.3in, 8.4cm or 240pt for one column of a paper.",
)
@click.option("--no-title", is_flag=True, help="Leave out the figure's title.")
@click.option(
    "--panel",
    type=click.Choice(["a", "b", "differences", "detection"]),
    help="Draw one panel, in files of its own. a is error against noise, and b against λ.",
)
@click.option("--svg", is_flag=True, help="Write the figure as SVG too, besides PNG and PDF.")
def plot(folder: Path, width: str, no_title: bool, panel: str | None, svg: bool) -> None:
    """Write the figure, report and tables of each run and sweep in or below DIR."""
    inches = _inches(width)
    os.environ.pop("MPLBACKEND", None)  # files need no backend, and a wrong one stops the import
    from sgr_cli.report.drawing import Look
    from sgr_cli.report.run_page import write_report, write_sweep_report
    from sgr_cli.study.results.run import find_runs, find_sweeps

    look, formats = Look(inches, not no_title), ["png", "pdf", *["svg"] * svg]
    writers: dict[Path, Callable[..., list[Path]]] = {
        **dict.fromkeys(find_runs(folder), partial(write_report, panel=panel)),
        **dict.fromkeys(find_sweeps(folder), write_sweep_report),
    }
    refusals = []
    for each, write in writers.items():
        try:
            with warnings.catch_warnings(record=True) as caught:
                click.echo("\n".join(map(str, write(each, look, formats))))
        except InputError as error:
            refusals.append(error)
        for warning in caught[:1]:  # such as a letter that the font lacks
            log.warning("%s: %s", each, first_line(Warning(warning.message)))
    for refusal in refusals[1:]:
        log.warning("%s", refusal)
    if refusals:
        raise refusals[0]


@click.command(short_help="Show a method's test errors in one split of a run.")
@click.argument("run", type=Path)
@click.option("--method", required=True, metavar="M", help="A method of the run.")
@click.option("--out", type=Path, required=True, metavar="FILE.html", help="The page to write.")
@click.option("--split", type=int, metavar="N", help="Counted from 1. [default: 1]")
@click.option("--noise", type=float, metavar="LEVEL", help="[default: the level nearest 0.2]")
def explain(run: Path, method: str, out: Path, split: int | None, noise: float | None) -> None:
    """Show a method's test errors in one split of the run in the folder RUN."""
    from sgr_cli.cli import console
    from sgr_cli.report.explain import confusions, explain_page, headline, method_label
    from sgr_cli.study.results.folder import RESULT_FILES
    from sgr_cli.study.results.replay import replay

    check_outputs([out], [run / name for name in RESULT_FILES])
    replayed = replay(run, method_label(run, method), split, noise)
    check_outputs([out], replayed.study.files_read)
    write_atomically({out: explain_page(replayed)})
    click.echo(headline(replayed))
    header, *pairs = confusions(replayed)
    if pairs:
        console.print_table([header, *pairs[:_N_PAIRS_SHOWN]], n_text_columns=2)
    log.info("Wrote %s.", out)
