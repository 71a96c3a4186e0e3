"""The command `sgr explain`, which shows the test errors of one trial."""

import logging
import stat
from pathlib import Path

import click

from sgr_cli.cli import console
from sgr_cli.common.files import check_outputs, write_atomically
from sgr_cli.report.display import method_names
from sgr_cli.report.explain_page import confusion_rows, describe_errors, explain_page
from sgr_cli.study.results.folder import RESULT_FILES
from sgr_cli.study.results.reading import read_run
from sgr_cli.study.results.replay import replay

_N_CONFUSIONS_SHOWN = 5
_READABLE_BY_OTHERS = stat.S_IRGRP | stat.S_IROTH
log = logging.getLogger(__name__)


@click.command()
@click.argument("run", type=Path)
@click.option("--method", required=True, metavar="M", help="A method of the run.")
@click.option("--out", type=Path, required=True, metavar="FILE.html", help="The page to write.")
@click.option("--split", type=int, metavar="N", help="The split, from 1. [default: 1]")
@click.option(
    "--noise", type=float, metavar="LEVEL", help="The noise level. [default: the nearest to 0.2]"
)
def explain(run: Path, method: str, out: Path, split: int | None, noise: float | None) -> None:
    """Show a method's test errors in one split of the run in the folder RUN."""
    check_outputs([out], [run / name for name in RESULT_FILES])
    trial = replay(run, _method_label(run, method), split, noise)
    check_outputs([out], trial.study.files_read)
    # The page shows samples, so it gets no more readers than the data has.
    most_private = min(trial.study.data.dataset.origin.files, key=_count_readers, default=None)
    write_atomically({out: explain_page(trial)}, private_as=most_private)
    click.echo(describe_errors(trial))
    header, *rows = confusion_rows(trial)
    if rows:
        console.print_table([header, *rows[:_N_CONFUSIONS_SHOWN]], n_text_columns=2)
    log.info("Wrote %s.", out)


def _method_label(folder: Path, name: str) -> str:
    """Return the label of a method that is given by its label or by its display name."""
    names = method_names(read_run(folder)) if (folder / "trials.csv").exists() else {}
    return {shown: label for label, shown in names.items()}.get(name, name)


def _count_readers(path: Path) -> int:
    """Count which of the file's group and everyone else may read it."""
    return (path.stat().st_mode & _READABLE_BY_OTHERS).bit_count()
