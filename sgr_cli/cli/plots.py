"""`sgr plot`."""

import logging
import os
import warnings
from pathlib import Path

import click

from sgr_cli.errors import InputError, first_line

log = logging.getLogger(__name__)


@click.command()
@click.argument("folder", type=Path, metavar="DIR")
def plot(folder: Path) -> None:
    """Write the figure, report and tables of each run in or below DIR."""
    os.environ.pop("MPLBACKEND", None)  # files need no backend, and a wrong one stops the import
    from sgr_cli.report.run_page import write_report
    from sgr_cli.results.run import find_runs

    refusals = []
    for run_folder in find_runs(folder):
        try:
            with warnings.catch_warnings(record=True) as caught:
                click.echo("\n".join(map(str, write_report(run_folder))))
        except InputError as error:
            refusals.append(error)
        for warning in caught[:1]:  # such as a letter that the font lacks
            log.warning("%s: %s", run_folder, first_line(Warning(warning.message)))
    for refusal in refusals[1:]:
        log.warning("%s", refusal)
    if refusals:
        raise refusals[0]
