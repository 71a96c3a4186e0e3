"""`sgr explain`."""

import logging
from pathlib import Path

import click

from sgr_cli.cli import console
from sgr_cli.common.files import check_outputs, write_atomically
from sgr_cli.report.explain import confusions, explain_page, headline, method_label
from sgr_cli.study.results.folder import RESULT_FILES
from sgr_cli.study.results.replay import replay

_N_PAIRS_SHOWN = 5
log = logging.getLogger(__name__)


@click.command()
@click.argument("run", type=Path)
@click.option("--method", required=True, metavar="M", help="A method of the run.")
@click.option("--out", type=Path, required=True, metavar="FILE.html", help="The page to write.")
@click.option("--split", type=int, metavar="N", help="Counted from 1. [default: 1]")
@click.option("--noise", type=float, metavar="LEVEL", help="[default: the level nearest 0.2]")
def explain(run: Path, method: str, out: Path, split: int | None, noise: float | None) -> None:
    """Show a method's test errors in one split of the run in the folder RUN."""
    check_outputs([out], [run / name for name in RESULT_FILES])
    replayed = replay(run, method_label(run, method), split, noise)
    check_outputs([out], replayed.study.files_read)
    sources = replayed.study.data.dataset.origin.files
    most_private = min(
        sources, key=lambda path: (path.stat().st_mode & 0o044).bit_count(), default=None
    )
    write_atomically({out: explain_page(replayed)}, private_as=most_private)
    click.echo(headline(replayed))
    header, *pairs = confusions(replayed)
    if pairs:
        console.print_table([header, *pairs[:_N_PAIRS_SHOWN]], n_text_columns=2)
    log.info("Wrote %s.", out)
