"""The command `sgr audit`."""

import logging
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sgr_cli.cli.sources import configure, out_option, read_guarded, source_options
from sgr_cli.common.errors import listing
from sgr_cli.common.files import printable, write_atomically

if TYPE_CHECKING:
    from sgr_cli.audit.auditing import Audit
    from sgr_cli.inputs import LabelledData

log = logging.getLogger(__name__)
_N_ROWS_SHOWN = 10
_MOST_SAMPLES_WITHOUT_PROGRESS = 3_000


@click.command()
@click.argument("source")
@out_option
@click.option("--html", type=Path, metavar="FILE", help="Also write a page of the suspects.")
@click.option("--reviewed", type=Path, metavar="FILE.csv", help="Verdicts to learn from.")
@source_options
def audit(source: str, out: Path, html: Path | None, reviewed: Path | None, **options: Any) -> None:
    """Rank the labels of SOURCE by how likely they are wrong."""
    config, outputs = configure(source, **options), [out, html] if html else [out]
    data = read_guarded(config, outputs, reviewed)
    from sgr_cli.audit.auditing import with_verdicts
    from sgr_cli.audit.verdicts import read_verdicts
    from sgr_cli.common.csv_text import csv_text
    from sgr_cli.report.audit import audit_page

    verdicts = read_verdicts(reviewed, data.dataset) if reviewed else []
    found = with_verdicts(audit_with_progress(data, config.method), verdicts)
    title = Path(config.data.source).resolve().name
    page = {html: audit_page(found, data.dataset, title)} if html else {}
    write_atomically({out: csv_text(found.to_frame()), **page})
    _print(found)
    if data.advice:
        log.info("%s", data.advice)
    log.info("Wrote %s.", listing(outputs))


def audit_with_progress(data: "LabelledData", params: dict[str, Any]) -> "Audit":
    from sgr_cli.audit.auditing import audit_data
    from sgr_cli.detection import STEPS

    numbers = count(1)

    def begin(step: str) -> None:
        if len(data.labels) > _MOST_SAMPLES_WITHOUT_PROGRESS:
            log.info("Step %d of %d: %s.", next(numbers), STEPS + 1, step.lower())

    return audit_data(data, params, begin)


def _print(found: "Audit") -> None:
    from sgr_cli.cli import console
    from sgr_cli.report.audit import class_table, copies_sentence, suspect_table

    click.echo(found.summary())
    if copies := copies_sentence(found):
        click.echo(printable(copies))
    if (found.doubtful & ~found.reviewed).any():
        classes = class_table(found)
        click.echo()
        console.print_table(classes[: 2 * _N_ROWS_SHOWN + 1], n_text_columns=2)
        click.echo()
        console.print_table(suspect_table(found, _N_ROWS_SHOWN), n_text_columns=4)
