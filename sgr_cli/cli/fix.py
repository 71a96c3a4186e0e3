"""The command `sgr fix`."""

import logging
import signal
from pathlib import Path
from typing import Any

import click

from sgr_cli.audit.findings import count_votes
from sgr_cli.audit.result import Audit
from sgr_cli.cli.console import print_table, progress_bar
from sgr_cli.cli.evidence import EvidenceFiles, evidence_options
from sgr_cli.cli.sources import parse_source_options, source_options
from sgr_cli.common.errors import InputError
from sgr_cli.common.escaping import command_line
from sgr_cli.common.files import expand_user
from sgr_cli.correction.class_folders import write_class_folders
from sgr_cli.correction.fix_plan import (
    Correction,
    automatic_labels,
    count_held_out_suspects,
    not_for_training,
)
from sgr_cli.correction.output import check_out, form_of, write_tables
from sgr_cli.correction.verdicts import read_verdicts
from sgr_cli.datasets.labels.checks import assumed_unlabelled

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
@click.option(
    "--for-training",
    is_flag=True,
    help="Accept the flags, and leave out the other training samples that are probably wrong.",
)
@evidence_options
@source_options
def fix(
    source: str,
    reviewed: tuple[Path, ...],
    out: Path,
    accept_flagged: bool,
    for_training: bool,
    evidence: EvidenceFiles,
    **options: Any,
) -> None:
    """Write SOURCE with its labels corrected.

    A table or a folder of tables comes back in its own format, and images in a new folder with a
    folder for each class. Anything else gets a CSV file of labels, as images do if --out ends in
    .csv. SOURCE is never changed.
    """
    config, accept_flagged = parse_source_options(source, **options), accept_flagged or for_training
    dataset = evidence.read(config, [], features=accept_flagged or evidence.votes is not None)
    needs_audit = accept_flagged or dataset.votes is not None
    if not reviewed and not needs_audit:
        raise InputError(
            "There is nothing to apply. Give --reviewed, --votes, --accept-flagged or "
            "--for-training."
        )
    if dataset.origin.votes_by_position:
        log.warning(
            "The votes go by position, which cannot be checked, so they do not replace the labels "
            "in %s, and a file of labels is written instead. To get the data itself, give its "
            "samples and the votes the same ids.",
            source,
        )
    form = form_of(out, dataset)
    check_out(out, dataset, [expand_user(source), *reviewed, *evidence.files])

    verdicts = read_verdicts(reviewed, dataset)
    suggested, left_out = {}, []
    if needs_audit:
        outputs = [out] if form in ("table", "labels") else []
        audit = evidence.audit(dataset, config, outputs).with_verdicts(verdicts)
        suggested = automatic_labels(audit, accept_flagged)
        left_out = not_for_training(audit) if for_training else []
        _warn_of_unchanged(audit, accept_flagged)
    correction = Correction.of(dataset, verdicts, suggested, left_out)
    _write(correction, out)

    click.echo(correction.summary())
    if correction.changes or correction.gone:
        print_table(correction.by_class())
    else:
        click.echo("Nothing changes: every label is as it was in the source.")
    if for_training:
        click.echo(
            "This output is for training only. Samples with right labels may be left out too, "
            "so keep the source, and do not test a model on the training samples that are left."
        )
    if form == "labels":
        log.info(
            "Wrote the labels to %s. To use them, give a command the same source and the option "
            "--labels %s",
            out,
            command_line(out),
        )
    else:
        log.info("Wrote %s.", out)


def _warn_of_unchanged(audit: Audit, accept_flagged: bool) -> None:
    """Tell of the labels that stay, though the user might expect them to change."""
    if audit.detection.cannot_judge:
        log.warning("%s", audit.summary())
    if count := count_held_out_suspects(audit, accept_flagged):
        log.warning("Suspect labels in val and test, which only a verdict changes: %d.", count)
    is_marked = assumed_unlabelled(audit.dataset) & (count_votes(audit) > 0) & ~audit.reviewed
    if is_marked.any():
        mark = str(audit.dataset.origin.raw_labels[is_marked.argmax()])
        log.warning(
            "Labels such as %r might be a class, so the votes do not replace them: %d. If they "
            "mean no label, add %s.",
            mark,
            is_marked.sum(),
            command_line("--unlabelled", mark),
        )


def _write(correction: Correction, out: Path) -> None:
    dataset = correction.dataset
    # Ctrl-C must not end the process at once, since a draft may hold private data.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        if form_of(out, dataset) == "images":
            with progress_bar(len(dataset) - len(correction.gone), "Copying images") as advance:
                write_class_folders(correction, out, advance)
        else:
            write_tables(correction, out)
    except KeyboardInterrupt:
        log.info("\nInterrupted. Nothing was written.")
        raise click.exceptions.Exit(130) from None
    finally:
        signal.signal(signal.SIGINT, previous)
