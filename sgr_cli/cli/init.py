"""`sgr init`."""

import click

from sgr_cli.study.config.shipped import write_shipped


@click.command()
@click.argument("name")
def init(name: str) -> None:
    """Write a ready-made study into NAME.yaml, to run or to edit.

    Start with demo, which downloads nothing, or with yale, the paper's study. An unknown NAME
    lists them all.
    """
    path = write_shipped(name)
    click.echo(f"Wrote {path}. Run it with: sgr run {path}")
