"""`sgr verify`."""

import json
import textwrap

import click

from sgr_cli.solvers.compiling import announce_compiling
from sgr_cli.theory import statements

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
    findings = statements.verify()
    if as_json:
        keys = ("statement", "verdict", "evidence")
        click.echo(json.dumps([{k: getattr(each, k) for k in keys} for each in findings], indent=2))
    else:
        click.echo(_LEGEND, err=True)
        for finding in findings:
            click.secho(f"{finding.statement}: {finding.verdict}", bold=True)
            click.echo(textwrap.indent(textwrap.fill(finding.evidence, 76), "    ") + "\n")
    if broken := [finding.statement for finding in findings if not finding.ok]:
        click.echo(f"These fail even as corrected: {'; '.join(broken)}", err=True)
        raise click.exceptions.Exit(1)
