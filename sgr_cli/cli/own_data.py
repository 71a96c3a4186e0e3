"""`sgr inspect` and `sgr predict`."""

import json
from pathlib import Path
from typing import Any

import click

from sgr_cli.cli.sources import check_outputs, configure, out_option, source_options
from sgr_cli.errors import listing


@click.command()
@click.argument("source")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@source_options
def inspect(source: str, as_json: bool, **options: Any) -> None:
    """Say what is read from SOURCE, a built-in name or a path."""
    config = configure(source, **options)
    from sgr_cli.inputs import describe

    facts = describe(config.data, config.features)
    if as_json:
        return click.echo(json.dumps(facts, indent=2))
    for name, value in facts.items():
        if name == "duplicates":
            value = [" = ".join(names) for names in value]
        elif isinstance(value, dict):
            value = [f"{key} ({entry})" for key, entry in value.items()]
        text = listing(value, 50) if isinstance(value, list) else value
        click.echo(f"{name}: {text or 'none'}")


@click.command()
@click.argument("train")
@click.argument("query")
@out_option
@click.option("--method", default="sgrc_repair", show_default=True, help="A method's type.")
@source_options
def predict(train: str, query: str, out: Path, method: str, **options: Any) -> None:
    """Label the samples of QUERY, after training on TRAIN."""
    config = configure(train, **options)
    check_outputs([out], [train, query])
    from sgr_cli import predicting
    from sgr_cli.cli import console
    from sgr_cli.files import write_atomically
    from sgr_cli.inputs import read_labelled, read_queries
    from sgr_cli.report.words import counted
    from sgr_cli.results.csv_text import csv_text

    data = read_labelled(config.data, config.features)
    queries, rows = read_queries(query, config.data, config.features, data)
    console.announce_compiling()
    with console.failing_unless_converged():
        table = predicting.predict(method, config.method, data, rows, queries.names)
        write_atomically({out: csv_text(table)})
        click.echo(f"Wrote {counted(len(table), 'prediction')} by {method} to {out}.")
