"""Tables, progress and notices in the terminal."""

import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import click
from rich import box
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table
from rich.text import Text

from sgr_cli.common.errors import first_line
from sgr_cli.common.files import printable

log = logging.getLogger(__name__)


def print_table(rows: Sequence[Sequence[str]], n_text_columns: int = 1) -> None:
    """A header, then rows. No cell is cut short, and none is read as markup."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, name in enumerate(rows[0]):
        table.add_column(_text(name), justify="left" if position < n_text_columns else "right")
    for row in rows[1:]:
        table.add_row(*map(_text, row))
    Console(width=10_000).print(table)


def _text(cell: str) -> Text:
    return Text(printable(cell).replace("\n", r"\n"))


@contextmanager
def progress_bar(total: int) -> Iterator[Callable[[int], None]]:
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    # No thread redraws it, since a worker that is forked could inherit that thread's locks.
    with Progress(*columns, console=Console(stderr=True), auto_refresh=False) as progress:
        task = progress.add_task("Units of work", total=total)
        yield lambda count: progress.update(task, advance=count, refresh=True)


@contextmanager
def failing_unless_converged() -> Iterator[None]:
    """Let the work finish, then exit with status 1 if a solver did not converge."""
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        yield
    failures = [each.message for each in caught if isinstance(each.message, ConvergenceWarning)]
    if failures:
        log.warning(
            "A solver did not converge, so treat this with care: %s", first_line(failures[0])
        )
        raise click.exceptions.Exit(1)
