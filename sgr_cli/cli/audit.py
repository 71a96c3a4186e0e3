"""The command `sgr audit`, which prints an audit and writes its table and page."""

import json
import logging
from itertools import chain
from pathlib import Path
from typing import Any

import click

from sgr_cli.audit.check import check_wrong_share
from sgr_cli.audit.result import Audit
from sgr_cli.audit.summary import list_cautions
from sgr_cli.cli.console import print_table, typed_options
from sgr_cli.cli.evidence import EvidenceFiles, evidence_options
from sgr_cli.cli.sources import parse_source_options, source_options
from sgr_cli.common.csv_text import csv_text
from sgr_cli.common.errors import InputError, listing
from sgr_cli.common.escaping import command_line, printable
from sgr_cli.common.files import write_atomically
from sgr_cli.correction.output import suggest_output_name
from sgr_cli.correction.verdicts import read_verdicts
from sgr_cli.correction.verdicts.protection import check_no_verdicts
from sgr_cli.report import audit_tables
from sgr_cli.report.audit import render_audit_page

log = logging.getLogger(__name__)
_N_ROWS_SHOWN = 10
_PARQUET = {".parquet", ".pq"}
_OTHER_FORMATS = {
    ".arff", ".feather", ".gz", ".htm", ".html", ".json", ".jsonl", ".mat", ".ndjson", ".npy",
    ".npz", ".ods", ".tab", ".tsv", ".xls", ".xlsm", ".xlsx", ".zip",
}  # fmt: skip


@click.command()
@click.argument("source")
@click.option("--out", type=Path, metavar="FILE.csv", help="Write the ranking, as CSV or Parquet.")
@click.option("--html", type=Path, metavar="FILE", help="Write the findings as a web page.")
@click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")
@click.option(
    "--fail-above",
    type=click.FloatRange(0, 1),
    metavar="SHARE",
    help="Exit with 1 if more than this share of the labels is wrong, or if the audit cannot tell.",
)
@click.option(
    "--reviewed",
    type=Path,
    multiple=True,
    metavar="FILE.csv",
    help="A file of verdicts from `sgr review` to learn from. Repeatable.",
)
@evidence_options
@source_options
def audit(
    source: str,
    out: Path | None,
    html: Path | None,
    as_json: bool,
    fail_above: float | None,
    reviewed: tuple[Path, ...],
    evidence: EvidenceFiles,
    **options: Any,
) -> None:
    """Rank the labels of SOURCE by how likely they are wrong."""
    config = parse_source_options(source, **options)
    outputs = [path for path in (out, html) if path]
    if out and out.suffix.lower() in _OTHER_FORMATS:
        raise InputError(
            f"--out can only write CSV or Parquet, not {out}. End its name in .csv or .parquet."
        )
    _check_no_verdicts(outputs)
    dataset = evidence.read(config, outputs, *reviewed)
    verdicts = read_verdicts(reviewed, dataset)
    result = evidence.audit(dataset, config, outputs).with_verdicts(verdicts)
    check = None if fail_above is None else check_wrong_share(result, fail_above)

    contents: dict[Path, str | bytes] = {}
    if out:
        table, is_parquet = result.to_frame(), out.suffix.lower() in _PARQUET
        contents[out] = table.to_parquet(index=False) if is_parquet else csv_text(table)
    if html:
        commands = _next_commands(result, source, reviewed)
        contents[html] = render_audit_page(result, source, commands, check)
    _check_no_verdicts(outputs)  # again, since a person may have saved some meanwhile
    write_atomically(contents, private_as=Path(source))

    if as_json:
        outcome = {"check": check.outcome} if check else {}
        click.echo(json.dumps(result.to_dict() | outcome, indent=2))
        for line in list_cautions(result, result.noise):
            log.info("%s", line)
    else:
        _print_audit(result)
    if outputs:
        log.info("Wrote %s.", listing(outputs))
    if check:
        log.info("%s", check.sentence)
        if check.outcome != "passed":
            raise click.exceptions.Exit(1)


def _check_no_verdicts(outputs: list[Path]) -> None:
    """Refuse to replace a file into which a person has typed verdicts."""
    for path in outputs:
        check_no_verdicts(path)


def _next_commands(result: Audit, source: str, reviewed: tuple[Path, ...]) -> dict[str, str]:
    """Return the commands that the page suggests, which read the data as this one did."""
    shared = [source, *typed_options(but=("out", "html", "as_json", "fail_above", "reviewed"))]
    files = [["--reviewed", str(path)] for path in reviewed or ["verdicts.csv"]]
    fixed = ["--out", suggest_output_name(source, result.dataset)]
    return {
        "embed": command_line("sgr", "audit", *shared, "--features", "embedding"),
        "measure": command_line("sgr", "review", *shared, *files[-1], "--random", "100"),
        "review": command_line("sgr", "review", *shared, *files[-1]),
        "fix": command_line("sgr", "fix", *shared, *chain(*files), *fixed),
    }


def _print_audit(result: Audit) -> None:
    """Print the summary, and then each table that has rows."""
    click.echo(printable(result.summary()))
    tables = [
        (audit_tables.split_table(result), 1),
        (audit_tables.annotator_table(result, _N_ROWS_SHOWN), 2),
        (audit_tables.class_table(result, 2 * _N_ROWS_SHOWN), 2),
        (audit_tables.suspect_table(result, _N_ROWS_SHOWN), 4),
    ]
    for table, n_text_columns in tables:
        if table:
            click.echo()
            print_table(table, n_text_columns)
