"""The `sgr` command.

Each subcommand is a thin click function in a module of this package. This module loads the one
that is asked for, and turns errors into a short message and an exit status.
"""

import gc
import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any, NoReturn

import click

from sgr_cli import __version__
from sgr_cli.common.errors import InputError, suggest
from sgr_cli.common.escaping import printable

# The line of each command in `sgr --help`. Its code is in the module of the same name.
COMMANDS = {
    "init": "Write the config of a ready-made study.",
    "run": "Run the study that a config describes.",
    "plot": "Draw a run's figures, and write its report.",
    "explain": "Show the test errors of a study's method.",
    "verify": "Check the paper's theorems numerically.",
    "inspect": "Show how your data is read.",
    "audit": "Rank your labels by how likely they are wrong.",
    "review": "Check the suspect labels in your browser.",
    "fix": "Write your data with its labels corrected.",
    "predict": "Train on your data, and label new samples.",
}


class _LazyGroup(click.Group):
    """A group that imports only the command being run, so that start-up is quick."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            ctx.fail(f"No such command {cmd_name!r}. {suggest(cmd_name, COMMANDS)}")
        with gc_paused():
            return getattr(import_module(f"{__name__}.{cmd_name}"), cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="sgr")
def sgr() -> None:
    """Study classifiers under label noise, and find the wrong labels in your own data.

    \b
    A first study:  sgr init demo && sgr run demo.yaml
    A first audit:  sgr audit digits --out audit.csv --html audit.html
    """


@contextmanager
def gc_paused() -> Iterator[None]:
    """Pause the garbage collector during imports, and exempt what they made from later scans.

    Modules are never garbage, and scanning them takes a fifth of the time of a small study.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def main() -> NoReturn:
    """Run the command line. Bad input ends in a short message and exit status 2."""
    signal.signal(signal.SIGINT, _exit_on_interrupt)
    _set_up_logging()
    try:
        sys.exit(sgr.main(prog_name="sgr", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(2)
    except click.ClickException as error:
        context = getattr(error, "ctx", None)
        _exit_with_error(
            f"{error.format_message()} See `{context.command_path if context else 'sgr'} --help`."
        )
    except InputError as error:
        _exit_with_error(str(error))
    except OSError as error:
        where = f": {error.filename}" if error.filename else ""
        _exit_with_error(
            f"{error.strerror or error}{where}. Correct that, then run the command again."
        )
    except MemoryError:
        _exit_with_error("Out of memory. Use fewer samples, features or --jobs.")


def _exit_with_error(message: str) -> NoReturn:
    click.echo(f"Error: {printable(message)}", err=True)
    sys.exit(2)


def _exit_on_interrupt(*_: Any) -> NoReturn:
    """Exit at once on Ctrl-C, which is safe because every write is atomic.

    Raising KeyboardInterrupt would not do, since compiled code can swallow it.
    """
    show_cursor = "\x1b[?25h" if os.isatty(2) else ""
    with suppress(OSError):
        os.write(
            2, f"{show_cursor}\nInterrupted. Finished work is kept for the next run.\n".encode()
        )
    os._exit(130)


class _StderrHandler(logging.Handler):
    """Print log records, and each warning only once, since a sweep rereads the same data."""

    warned: frozenset[str] = frozenset()

    def emit(self, record: logging.LogRecord) -> None:
        text = printable(record.getMessage())
        if record.levelno < logging.WARNING:
            print(text, file=sys.stderr)
        elif text not in self.warned:
            self.warned |= {text}
            print(f"Warning: {text}", file=sys.stderr)


def _set_up_logging() -> None:
    log = logging.getLogger("sgr_cli")
    log.setLevel(logging.INFO)
    log.handlers = [_StderrHandler()]
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
