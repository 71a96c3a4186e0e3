"""`sgr audit`."""

import logging
from pathlib import Path
from typing import Any

import click

from sgr_cli.cli.sources import check_outputs, configure, out_option, source_options
from sgr_cli.errors import listing

log = logging.getLogger(__name__)
_N_SUSPECTS_SHOWN = 10


@click.command()
@click.argument("source")
@out_option
@click.option("--html", type=Path, metavar="FILE", help="Also write a page of the suspects.")
@source_options
def audit(source: str, out: Path, html: Path | None, **options: Any) -> None:
    """Rank the labels of SOURCE by how likely they are wrong."""
    config = configure(source, **options)
    check_outputs([out, html] if html else [out], [source])
    from sgr_cli.audit import auditing
    from sgr_cli.cli import console
    from sgr_cli.files import write_atomically
    from sgr_cli.inputs import read_labelled
    from sgr_cli.report.audit_page import audit_page
    from sgr_cli.results.csv_text import csv_text

    data = read_labelled(config.data, config.features)
    console.announce_compiling()
    with console.failing_unless_converged():
        found = auditing.audit(data, config.method)
        page = {html: audit_page(found, Path(source).resolve().name)} if html else {}
        write_atomically({out: csv_text(found.ranking), **page})
        click.echo(found.summary())
        top = found.suspects.head(_N_SUSPECTS_SHOWN)
        rows = [[*row[:3], f"{row.score:.3f}"] for row in top.itertuples(index=False)]
        if rows:
            console.print_table([list(top.columns[:4]), *rows], n_text_columns=3)
        log.info("Wrote %s.", listing([out, *page]))
