"""The command `sgr audit`."""

import json
import logging
from itertools import chain
from pathlib import Path
from typing import Any

import click
import pandas as pd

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
from sgr_cli.report.audit import audit_page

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
@click.option("--html", type=Path, metavar="FILE", help="Write a page of the findings.")
@click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")
@click.option(
    "--fail-above",
    type=click.FloatRange(0, 1),
    metavar="SHARE",
    help="Exit with 1 if a larger share of the labels is wrong, or if that is undecided.",
)
@click.option(
    "--reviewed",
    type=Path,
    multiple=True,
    metavar="FILE.csv",
    help="Verdicts to learn from. Repeatable.",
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
    config, outputs = (
        parse_source_options(source, **options),
        [path for path in (out, html) if path],
    )
    if out and out.suffix.lower() in _OTHER_FORMATS:
        raise InputError(
            f"The ranking is written as CSV or Parquet. End {out} in .csv or .parquet."
        )
    _check_no_verdicts(outputs)
    dataset = evidence.read(config, outputs, *reviewed)
    verdicts = read_verdicts(reviewed, dataset)
    found = evidence.audit(dataset, config, outputs).with_verdicts(verdicts)
    check = None if fail_above is None else check_wrong_share(found, fail_above)

    contents: dict[Path, str | bytes] = {}
    if out:
        contents[out] = _encoded(found.to_frame(), out)
    if html:
        commands = _next_commands(found, source, reviewed)
        contents[html] = audit_page(found, source, commands, check)
    _check_no_verdicts(outputs)  # again, since a person may have saved some meanwhile
    write_atomically(contents, private_as=Path(source))

    if as_json:
        outcome = {"check": check.outcome} if check else {}
        click.echo(json.dumps(found.to_dict() | outcome, indent=2))
        for line in list_cautions(found, found.noise):
            log.info("%s", line)
    else:
        _print(found)
    if outputs:
        log.info("Wrote %s.", listing(outputs))
    if check:
        log.info("%s", check.sentence)
        if check.outcome != "passed":
            raise click.exceptions.Exit(1)


def _check_no_verdicts(outputs: list[Path]) -> None:
    for path in outputs:
        check_no_verdicts(path)


def _encoded(table: pd.DataFrame, out: Path) -> str | bytes:
    return table.to_parquet(index=False) if out.suffix.lower() in _PARQUET else csv_text(table)


def _next_commands(found: Audit, source: str, reviewed: tuple[Path, ...]) -> dict[str, str]:
    """The commands that read the data as this one did."""
    shared = [source, *typed_options(but=("out", "html", "as_json", "fail_above", "reviewed"))]
    files = [["--reviewed", str(path)] for path in reviewed or ["verdicts.csv"]]
    fixed = ["--out", suggest_output_name(source, found.dataset)]
    return {
        "embed": command_line("sgr", "audit", *shared, "--features", "embedding"),
        "measure": command_line("sgr", "review", *shared, *files[-1], "--random", "100"),
        "review": command_line("sgr", "review", *shared, *files[-1]),
        "fix": command_line("sgr", "fix", *shared, *chain(*files), *fixed),
    }


def _print(found: Audit) -> None:
    click.echo(printable(found.summary()))
    tables = [
        (audit_tables.splits(found), 1),
        (audit_tables.annotators(found, _N_ROWS_SHOWN), 2),
        (audit_tables.classes(found, 2 * _N_ROWS_SHOWN), 2),
        (audit_tables.suspects(found, _N_ROWS_SHOWN), 4),
    ]
    for table, n_text_columns in tables:
        if table:
            click.echo()
            print_table(table, n_text_columns)
