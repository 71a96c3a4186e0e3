"""The command `sgr plot`, which draws the finished studies in a folder."""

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

_UNITS_PER_INCH = {"in": 1, "cm": 2.54, "mm": 25.4, "pt": 72.27}  # the point is TeX's
log = logging.getLogger(__name__)


def _parse_width(length: str) -> float:
    """Convert a length such as 8.4cm to inches."""
    match = re.fullmatch(r"(\d*\.?\d+) *(in|cm|mm|pt)?", length.strip().lower())
    inches = float(match[1]) / _UNITS_PER_INCH[match[2] or "in"] if match else 0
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
    inches, is_custom = _parse_width(width), bool(measure or against or methods)
    if panel and is_custom:
        raise InputError("Give --panel, or else --measure, --against and --methods, but not both.")
    # Files need no backend, and a wrong one would stop the import of matplotlib that follows.
    os.environ.pop("MPLBACKEND", None)
    with gc_paused():
        from sgr_cli.report.curve_figures import custom_figure
        from sgr_cli.report.findings import summarise_study
        from sgr_cli.report.index_page import IndexEntry, index_files, index_folders
        from sgr_cli.report.rendering import Layout, Renderer
        from sgr_cli.report.study_page import run_files, sweep_files

    formats = ["png", "pdf", "svg"] if svg else ["png", "pdf"]
    renderer = Renderer(Layout(inches, has_title=not no_title), formats)
    runs, sweeps = find_runs(folder), find_sweeps(folder)
    # The runs of a sweep get reports, but are not studies of their own.
    studies = sorted([*sweeps, *(run for run in runs if run.parent not in sweeps)])
    entries: list[IndexEntry] = []

    def make_files(path: Path) -> Mapping[str, str | bytes]:
        """Return the files for one run or sweep, and add it to the entries of the index."""
        study = read_sweep(path) if path in sweeps else read_run(path)
        if is_custom:
            return renderer.to_files(custom_figure(study, measure, against, methods))
        findings = summarise_study(study)
        if isinstance(study, Run):
            files = run_files(study, findings, renderer, panel)
        else:
            files = sweep_files(study, findings, renderer)
        if path in studies:
            entries.append(IndexEntry(path, study, findings))
        return files

    to_print, errors = [], []
    for path in _with_progress(studies if is_custom else sorted([*runs, *sweeps])):
        try:
            with _log_first_warning(path):
                written = write_plot_files(path, make_files(path))
            to_print += written if path in studies else []
        except InputError as error:  # one damaged run does not keep the others from being drawn
            errors.append(error)
    for path in index_folders(folder, entries):
        with _log_first_warning(path):
            write_plot_files(path, index_files(path, entries, renderer))
        to_print = [path / "index.html"]  # the last index is the outermost, where a reader starts
    for path in to_print:
        click.echo(path)
    for other in errors[1:]:
        log.warning("%s", other)
    if errors:
        raise errors[0]


def _with_progress(folders: list[Path]) -> Iterator[Path]:
    """Yield the folders, under a progress bar if there are several."""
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
def _log_first_warning(folder: Path) -> Iterator[None]:
    """Catch matplotlib's warnings, such as of a missing glyph, and log the first in one line."""
    with warnings.catch_warnings(record=True) as caught:
        yield
    if caught:
        log.warning("%s: %s", folder, first_line(Warning(caught[0].message)))
