"""The command `sgr fix`, which writes a corrected copy of a data set."""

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
    FixPlan,
    automatic_labels,
    count_held_out_suspects,
    rows_to_leave_out,
)
from sgr_cli.correction.output import (
    OutputKind,
    check_output_path,
    choose_output_kind,
    write_tables,
)
from sgr_cli.correction.verdicts import read_verdicts
from sgr_cli.datasets.labels.checks import assumed_unlabelled

log = logging.getLogger(__name__)


@click.command()
@click.argument("source")
@click.option(
    "--reviewed",
    type=Path,
    multiple=True,
    metavar="FILE.csv",
    help="A file of verdicts. Repeatable.",
)
@click.option(
    "--out", type=Path, required=True, metavar="PATH", help="The file or folder to write."
)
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

    A table or a folder of tables is written in its own format, and images into a new folder with a
    folder for each class. Anything else gets a CSV file of labels, as images do if --out ends in
    .csv. SOURCE is never changed.
    """
    config = parse_source_options(source, **options)
    accept_flagged = accept_flagged or for_training
    dataset = evidence.read(config, [], features=accept_flagged or evidence.votes is not None)
    needs_audit = accept_flagged or dataset.votes is not None
    if not reviewed and not needs_audit:
        raise InputError(
            "There is nothing to apply. Give --reviewed, --votes, --accept-flagged or "
            "--for-training."
        )
    if dataset.origin.votes_by_position:
        log.warning(
            "The votes are matched by position, which cannot be checked, so they do not replace "
            "the labels in %s, and a file of labels is written instead. To get the data itself, "
            "give its samples and the votes the same ids.",
            source,
        )
    kind = choose_output_kind(out, dataset)
    check_output_path(out, dataset, [expand_user(source), *reviewed, *evidence.files])

    verdicts = read_verdicts(reviewed, dataset)
    automatic, left_out = {}, []
    if needs_audit:
        output_files = [out] if kind in (OutputKind.TABLE, OutputKind.LABELS_FILE) else []
        audit = evidence.audit(dataset, config, output_files).with_verdicts(verdicts)
        automatic = automatic_labels(audit, accept_flagged)
        left_out = rows_to_leave_out(audit) if for_training else []
        _warn_about_unchanged_labels(audit, accept_flagged)
    plan = FixPlan(dataset, verdicts, automatic, left_out)
    _write(plan, out, kind)

    click.echo(plan.summary())
    if plan.new_labels or plan.removed:
        print_table(plan.class_table())
    else:
        click.echo("Nothing changes: every label is as it was in the source.")
    if for_training:
        click.echo(
            "This output is for training only. Samples with right labels may be left out too, "
            "so keep the source, and do not test a model on the training samples that are left."
        )
    if kind is OutputKind.LABELS_FILE:
        log.info(
            "Wrote the labels to %s. To use them, give a command the same source and the option "
            "--labels %s",
            out,
            command_line(out),
        )
    else:
        log.info("Wrote %s.", out)


def _warn_about_unchanged_labels(audit: Audit, accept_flagged: bool) -> None:
    """Warn of labels that stay, although the user might expect them to change."""
    if audit.detection.cannot_judge:
        log.warning("%s", audit.summary())
    if count := count_held_out_suspects(audit, accept_flagged):
        log.warning("Suspect labels in val and test, which only a verdict changes: %d.", count)
    keeps_marker = assumed_unlabelled(audit.dataset) & (count_votes(audit) > 0) & ~audit.reviewed
    if keeps_marker.any():
        marker = str(audit.dataset.origin.raw_labels[keeps_marker.argmax()])
        log.warning(
            "Labels such as %r might be a class, so the votes do not replace them: %d. If they "
            "mean no label, add %s.",
            marker,
            keeps_marker.sum(),
            command_line("--unlabelled", marker),
        )


def _write(plan: FixPlan, out: Path, kind: OutputKind) -> None:
    """Write the output, and remove a partial one after Ctrl-C, since it may hold private data."""
    # The program's usual handler exits at once, without any clean-up.
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        if kind is OutputKind.CLASS_FOLDERS:
            with progress_bar(len(plan.labels_after), "Copying images") as advance:
                write_class_folders(plan, out, advance)
        else:
            write_tables(plan, out)
    except KeyboardInterrupt:
        log.info("\nInterrupted. Nothing was written.")
        raise click.exceptions.Exit(130) from None
    finally:
        signal.signal(signal.SIGINT, previous_handler)
