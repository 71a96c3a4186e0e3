"""The command `sgr fix`."""

import logging
import signal
from pathlib import Path
from typing import Any

import click

from sgr_cli.cli.console import print_table, progress_bar
from sgr_cli.cli.evidence import EvidenceFiles, evidence_options
from sgr_cli.cli.sources import configure, source_options
from sgr_cli.common.errors import InputError
from sgr_cli.common.files import expanded, write_atomically
from sgr_cli.common.shell import command_line
from sgr_cli.correction.class_folders import write_class_folders
from sgr_cli.correction.fixing import Correction, check_out, own_table, writes_folders
from sgr_cli.correction.unseen import n_held_back, unseen_labels
from sgr_cli.correction.verdicts import read_verdicts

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
@evidence_options
@source_options
def fix(
    source: str,
    reviewed: tuple[Path, ...],
    out: Path,
    accept_flagged: bool,
    evidence: EvidenceFiles,
    **options: Any,
) -> None:
    """Write SOURCE with its labels corrected.

    A table comes back in its own format, and images in a new folder with a folder for each class.
    Anything else gets a CSV file of labels, as images do if --out ends in .csv. SOURCE is never
    changed.
    """
    config = configure(source, **options)
    dataset = evidence.read(config, [], features=accept_flagged or evidence.votes is not None)
    needs_audit = accept_flagged or dataset.votes is not None
    if not reviewed and not needs_audit:
        raise InputError("There is nothing to apply. Give --reviewed, --votes or --accept-flagged.")
    check_out(out, dataset, [expanded(source), *reviewed, *evidence.files])

    verdicts = read_verdicts(reviewed, dataset)
    suggested = {}
    if needs_audit:
        outputs = [] if writes_folders(out, dataset) else [out]
        audit = evidence.audit(dataset, config, outputs).with_verdicts(verdicts)
        suggested = unseen_labels(audit, accept_flagged)
        if audit.obstacle:
            log.warning("%s", audit.summary())
        if n_held_back(audit):
            log.warning(
                "Suspect labels in val and test, which only a verdict changes: %d.",
                n_held_back(audit),
            )
    correction = Correction.of(dataset, verdicts, suggested)
    _write(correction, out)

    click.echo(correction.summary())
    if correction.changes or correction.dropped:
        print_table(correction.by_class())
    elif reviewed:
        click.echo("Nothing changes: the verdicts are applied already, or keep every label.")
    if own_table(dataset) is None and not writes_folders(out, dataset):
        log.info("Wrote %s. To use it, add: --labels %s", out, command_line(out))
    else:
        log.info("Wrote %s.", out)


def _write(correction: Correction, out: Path) -> None:
    dataset = correction.dataset
    # Ctrl-C must not end the process at once, since a draft may hold private data.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        if writes_folders(out, dataset):
            labels = correction.labels()
            with progress_bar(len(labels), "Copying images") as advance:
                write_class_folders(out, dataset, labels, advance)
        else:
            source = next(iter(dataset.files_read), None)
            write_atomically({out: correction.content()}, private_as=source)
    except KeyboardInterrupt:
        log.info("\nInterrupted. Nothing was written.")
        raise click.exceptions.Exit(130) from None
    finally:
        signal.signal(signal.SIGINT, previous)
