"""`sgr inspect` and `sgr predict`."""

import json
from pathlib import Path
from typing import Any

import click

from sgr_cli.cli.sources import configure, out_option, read_guarded, source_options
from sgr_cli.common.errors import listing
from sgr_cli.common.files import check_outputs, printable, write_atomically

_COLUMNS_SHOWN = 50


@click.command()
@click.argument("source")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@source_options
def inspect(source: str, as_json: bool, **options: Any) -> None:
    """Say what is read from SOURCE, a built-in name or a path."""
    config = configure(source, **options)
    from sgr_cli.inputs import describe, sets_in_words

    facts = describe(config.data, config.features)
    if as_json:
        return click.echo(json.dumps(facts, indent=2))
    roles, blanks = facts.pop("columns"), facts.pop("blanks")
    for name, value in facts.items():
        if name in ("giveaways", "encoder") and not value:
            continue
        if name == "duplicates":
            value = value and f"these samples are identical: {sets_in_words(value, 10)}"
        elif isinstance(value, dict):
            value = [f"{key} ({entry})" for key, entry in value.items()]
        text = listing(value, 50) if isinstance(value, list) else value
        click.echo(printable(f"{name}: {'none' if text in (None, '') else text}"))
    if roles:
        from sgr_cli.cli.console import print_table

        rows = [[name, role, str(blanks.get(name, ""))] for name, role in roles.items()]
        # A long table keeps every column that is more than plain numbers.
        shown = [x for i, x in enumerate(rows) if i < _COLUMNS_SHOWN or x[1:] != ["number", "0"]]
        click.echo()
        print_table([["column", "role", "blanks"], *shown], n_text_columns=2)
        if len(shown) < len(rows):
            click.echo(f"{len(rows) - len(shown):,} more columns hold numbers, with no blanks.")


@click.command()
@click.argument("train")
@click.argument("query")
@out_option
@click.option("--method", default="sgrc_repair", show_default=True, help="A method's type.")
@source_options
def predict(train: str, query: str, out: Path, method: str, **options: Any) -> None:
    """Label the samples of QUERY, after training on TRAIN."""
    config = configure(train, **options)
    from sgr_cli import predicting
    from sgr_cli.cli import console
    from sgr_cli.common.csv_text import csv_text
    from sgr_cli.inputs import read_queries
    from sgr_cli.report.words import counted

    data = read_guarded(config, [out], query)
    data, queries, rows = read_queries(query, config.data, config.features, data.only_labelled())
    check_outputs([out], queries.files_read)
    with console.failing_unless_converged():
        table = predicting.predict(method, config.method, data, rows, queries.names)
        write_atomically({out: csv_text(table)})
        click.echo(f"Wrote {counted(len(table), 'prediction')} by {method} to {out}.")
