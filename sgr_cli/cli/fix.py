"""The command `sgr fix`."""

import logging
import shlex
from pathlib import Path
from typing import Any

import click

from sgr_cli.audit.auditing import with_verdicts
from sgr_cli.audit.class_folders import write_class_folders
from sgr_cli.audit.fixing import Correction, check_out, own_table, writes_folders
from sgr_cli.audit.verdicts import read_verdicts
from sgr_cli.cli.audit import audit_with_progress
from sgr_cli.cli.console import print_table, progress_bar
from sgr_cli.cli.sources import configure, read_checked, read_guarded, source_options
from sgr_cli.common.errors import InputError
from sgr_cli.common.files import expanded, write_atomically

log = logging.getLogger(__name__)


@click.command()
@click.argument("source")
@click.option(
    "--reviewed", type=Path, multiple=True, metavar="FILE.csv", help="Verdicts. Repeatable."
)
@click.option("--out", type=Path, required=True, metavar="PATH", help="To write.")
@click.option(
    "--accept-flagged",
    is_flag=True,
    help="Also change the flagged training labels that nobody reviewed.",
)
@source_options
def fix(
    source: str,
    reviewed: tuple[Path, ...],
    out: Path,
    accept_flagged: bool,
    **options: Any,
) -> None:
    """Write SOURCE with its labels corrected.

    A table comes back in its own format, and images in a new folder with a folder for each class.
    Anything else gets a CSV file of labels, as images do if --out ends in .csv. SOURCE is never
    changed.
    """
    config = configure(source, **options)
    dataset = read_checked(config, [], features=False)
    needs_audit = accept_flagged
    if not reviewed and not needs_audit:
        raise InputError("There is nothing to apply. Give --reviewed or --accept-flagged.")
    check_out(out, dataset, [expanded(source), *reviewed])

    verdicts = read_verdicts(reviewed, dataset)
    suggested = {}
    if needs_audit:
        audit = with_verdicts(audit_with_progress(read_guarded(config, []), {}), verdicts)
        if audit.judgement.obstacle:
            log.warning("%s", audit.summary())
        suggested = {row: audit.suggested[row] for row in audit.flagged.nonzero()[0].tolist()}
    correction = Correction.of(dataset, verdicts, suggested)
    _write(correction, out)

    click.echo(correction.summary())
    if correction.changes or correction.dropped:
        print_table(correction.by_class())
    elif reviewed:
        click.echo("Nothing changes: the verdicts are applied already, or keep every label.")
    if own_table(dataset) is None and not writes_folders(out, dataset):
        log.info("Wrote %s. To use it, add: --labels %s", out, shlex.quote(str(out)))
    else:
        log.info("Wrote %s.", out)


def _write(correction: Correction, out: Path) -> None:
    dataset = correction.dataset
    if writes_folders(out, dataset):
        labels = correction.labels()
        with progress_bar(len(labels), "Copying images") as advance:
            write_class_folders(out, dataset, labels, advance)
    else:
        source = next(iter(dataset.files_read), None)
        write_atomically({out: correction.content()}, private_as=source)
