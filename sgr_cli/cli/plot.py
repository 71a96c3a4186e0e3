"""`sgr plot`."""

import logging
import os
import re
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click

from sgr_cli.cli import without_collection
from sgr_cli.common.errors import InputError, first_line
from sgr_cli.study.results.run import find_runs, find_sweeps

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
def plot(folder: Path, width: str, no_title: bool, panel: str | None, svg: bool) -> None:
    """Write the figure, report and tables of each run and sweep in or below DIR."""
    inches = _inches(width)
    # Files need no backend, and a wrong one would stop the import of matplotlib that follows.
    os.environ.pop("MPLBACKEND", None)
    with without_collection():
        from sgr_cli.report.drawing import Look
        from sgr_cli.report.run_page import write_report, write_sweep_report

    look = Look(inches, not no_title)
    formats = ["png", "pdf", "svg"] if svg else ["png", "pdf"]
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
        if caught:  # such as a letter that the font lacks
            log.warning("%s: %s", each, first_line(Warning(caught[0].message)))
    for refusal in refusals[1:]:
        log.warning("%s", refusal)
    if refusals:
        raise refusals[0]
