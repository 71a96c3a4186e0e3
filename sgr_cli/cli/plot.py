"""`sgr plot`."""

import logging
import os
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import click

from sgr_cli.cli import gc_paused
from sgr_cli.common.errors import InputError, first_line
from sgr_cli.study.results.plot_files import write_plot_files
from sgr_cli.study.results.reading import Run, find_runs, find_sweeps, read_run, read_sweep

_PER_INCH = {"in": 1, "cm": 2.54, "mm": 25.4, "pt": 72.27}  # the point is TeX's
log = logging.getLogger(__name__)


def _inches(length: str) -> float:
    found = re.fullmatch(r"(\d*\.?\d+) *(in|cm|mm|pt)?", length.strip().lower())
    inches = float(found[1]) / _PER_INCH[found[2] or "in"] if found else 0
    if not 2.5 <= inches <= 20:
        raise InputError(
            f"--width cannot be {length!r}. Give a length from 2.5 to 20 inches, such as 3.3in, "
            "8.4cm or 240pt."
        )
    return inches


@click.command()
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
@click.option("--measure", metavar="NAME", help="Draw one figure, of this measure.")
@click.option(
    "--against",
    metavar="KEY",
    help="Draw one figure, against the noise, a swept key, or a parameter of a grid.",
)
@click.option("--methods", metavar="A,B", multiple=True, help="Draw one figure, of these methods.")
def plot(
    folder: Path,
    width: str,
    no_title: bool,
    panel: str | None,
    svg: bool,
    measure: str | None,
    against: str | None,
    methods: tuple[str, ...],
) -> None:
    """Write the figures, report and tables of each run and sweep in or below DIR.

    A folder of several studies also gets a front page, index.html. With --measure, --against or
    --methods, only that one figure is drawn for each study, under a name of its own.
    """
    inches, is_chosen = _inches(width), bool(measure or against or methods)
    if panel and is_chosen:
        raise InputError("Give --panel, or else --measure, --against and --methods, but not both.")
    # Files need no backend, and a wrong one would stop the import of matplotlib that follows.
    os.environ.pop("MPLBACKEND", None)
    with gc_paused():
        from sgr_cli.report.drawing import FigureFiles, Look
        from sgr_cli.report.findings import finding
        from sgr_cli.report.index_page import IndexEntry, index_files, index_folders
        from sgr_cli.report.study_page import chosen_figure, run_files, sweep_files

    files = FigureFiles(Look(inches, not no_title), ["png", "pdf", *["svg"] * svg])
    runs, sweeps = find_runs(folder), find_sweeps(folder)
    studies = sorted([*sweeps, *(each for each in runs if each.parent not in sweeps)])
    entries: list[IndexEntry] = []

    def contents_of(each: Path) -> Mapping[str, str | bytes]:
        study = read_sweep(each) if each in sweeps else read_run(each)
        if is_chosen:
            return files.of(chosen_figure(study, measure, against, methods))
        found = finding(study)
        if isinstance(study, Run):
            contents = run_files(study, found, files, panel)
        else:
            contents = sweep_files(study, found, files)
        if each in studies:
            entries.append(IndexEntry(each, study, found))
        return contents

    written, refusals = [], []
    for each in _with_progress(studies if is_chosen else sorted([*runs, *sweeps])):
        try:
            with _telling_of_warnings(each):
                paths = write_plot_files(each, contents_of(each))
            written += paths if each in studies else []
        except InputError as error:
            refusals.append(error)
    for each in index_folders(folder, entries):
        with _telling_of_warnings(each):
            write_plot_files(each, index_files(each, entries, files))
        written = [each / "index.html"]  # the last one is where a reader starts
    for path in written:
        click.echo(path)
    for refusal in refusals[1:]:
        log.warning("%s", refusal)
    if refusals:
        raise refusals[0]


def _with_progress(folders: list[Path]) -> Iterator[Path]:
    if len(folders) == 1:
        with gc_paused():
            yield from folders
        return
    from sgr_cli.cli.console import progress_bar  # here, since one folder is drawn sooner without

    with progress_bar(len(folders), "Reports") as advance:
        for folder in folders:
            yield folder
            advance(1)


@contextmanager
def _telling_of_warnings(folder: Path) -> Iterator[None]:
    """Gives the first of matplotlib's warnings in one line, such as of a letter that it lacks."""
    with warnings.catch_warnings(record=True) as caught:
        yield
    if caught:
        log.warning("%s: %s", folder, first_line(Warning(caught[0].message)))
