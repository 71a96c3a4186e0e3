"""Tables, progress and notices in the terminal."""

import logging
import math
import time
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager

import click
from click.core import ParameterSource
from rich import box
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table
from rich.text import Text

from sgr_cli.common.errors import first_line
from sgr_cli.common.escaping import printable

log = logging.getLogger(__name__)
_SECONDS_BETWEEN_DRAWINGS = 0.1


def print_table(rows: Sequence[Sequence[str]], n_text_columns: int = 1) -> None:
    """Print a table whose first row is its header. Cells are never cut short or read as markup.

    The first `n_text_columns` columns are aligned to the left, and the others to the right.
    """
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, name in enumerate(rows[0]):
        table.add_column(_text(name), justify="left" if position < n_text_columns else "right")
    for row in rows[1:]:
        table.add_row(*map(_text, row))
    Console(width=10_000).print(table)


def _text(cell: str) -> Text:
    return Text(printable(cell).replace("\n", r"\n"))


@contextmanager
def progress_bar(total: int, description: str = "Units of work") -> Iterator[Callable[[int], None]]:
    """Show a progress bar, and yield a function that advances it by a number of steps."""
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    # No thread redraws it, since a worker that is forked could inherit that thread's locks.
    with Progress(*columns, console=Console(stderr=True), auto_refresh=False) as progress:
        task, drawn_at = progress.add_task(description, total=total), -math.inf

        def advance(count: int) -> None:
            nonlocal drawn_at
            progress.advance(task, count)
            if time.monotonic() - drawn_at >= _SECONDS_BETWEEN_DRAWINGS:
                progress.refresh()
                drawn_at = time.monotonic()

        yield advance


def typed_options(but: Collection[str]) -> list[str]:
    """Return the options typed for the running command, to repeat in one that it suggests."""
    context, words = click.get_current_context(), []
    for option in context.command.params:
        name = str(option.name)
        is_typed = context.get_parameter_source(name) is ParameterSource.COMMANDLINE
        if not isinstance(option, click.Option) or not is_typed or name in but:
            continue
        if option.is_flag:
            words.append(option.opts[0])
        else:
            values = context.params[name] if option.multiple else [context.params[name]]
            for value in values:
                words += [option.opts[0], str(value)]
    return words


@contextmanager
def exit_if_not_converged() -> Iterator[None]:
    """Let the work finish, then exit with status 1 if a solver did not converge."""
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        yield
    failures = [item.message for item in caught if isinstance(item.message, ConvergenceWarning)]
    if failures:
        log.warning(
            "A solver did not converge, so treat this with care: %s", first_line(failures[0])
        )
        raise click.exceptions.Exit(1)
