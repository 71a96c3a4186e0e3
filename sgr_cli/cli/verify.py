"""The command `sgr verify`, which checks the paper's statements numerically."""

import json
import textwrap

import click

from sgr_cli.solvers.compiling import announce_compiling
from sgr_cli.theory.statements import CHECKS

_LEGEND = """\
Statements of Zhou and Cheng (2010). Some fail as printed, which is expected.
A query y has the code w and the residual r; f is the penalty, and ρ the
correlation of two samples. Δ distorts the training samples within a set: BED
bounds it for each example, BCD for each code. docs/theory.md explains more.
"""


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print the findings as a JSON list.")
def verify(as_json: bool) -> None:
    """Check the theorems of Zhou and Cheng (2010) numerically.

    Some fail as printed, which is expected. The exit status is 1 only if a statement fails in the
    form that should hold.
    """
    announce_compiling()
    results = [check() for check in CHECKS]
    if as_json:
        keys = ("statement", "verdict", "evidence")
        records = [{key: getattr(result, key) for key in keys} for result in results]
        click.echo(json.dumps(records, indent=2))
    else:
        click.echo(_LEGEND, err=True)
        for result in results:
            click.secho(f"{result.statement}: {result.verdict}", bold=True)
            click.echo(textwrap.indent(textwrap.fill(result.evidence, 76), "    ") + "\n")
    if broken := [result.statement for result in results if not result.ok]:
        click.echo(f"These fail even as corrected: {'; '.join(broken)}", err=True)
        raise click.exceptions.Exit(1)
