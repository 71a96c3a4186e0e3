"""The `sgr` command."""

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
from sgr_cli.common.files import printable

# Each command's module in this package, and its line in `sgr --help`.
COMMANDS = {
    "init": ("init", "Write the config of a ready-made study."),
    "run": ("run", "Run the study that a config describes."),
    "plot": ("plot", "Draw a run's figures, and write its report."),
    "explain": ("explain", "Show the test errors of a study's method."),
    "verify": ("verify", "Check the paper's theorems numerically."),
    "inspect": ("own_data", "Show how your data is read."),
    "audit": ("audit", "Rank your labels by how likely they are wrong."),
    "review": ("review", "Settle the suspect labels in your browser."),
    "fix": ("fix", "Write your data with its labels corrected."),
    "predict": ("own_data", "Label new samples, having learnt from yours."),
}


class _LazyGroup(click.Group):
    """Imports only the command that is run, so that none waits for the libraries of another."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            ctx.fail(f"No such command {cmd_name!r}. {suggest(cmd_name, COMMANDS)}")
        module, _ = COMMANDS[cmd_name]
        with without_collection():
            return getattr(import_module(f"{__name__}.{module}"), cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="sgr")
def sgr() -> None:
    """Study classifiers under label noise, and find the wrong labels in your own data.

    \b
    A first study:  sgr init demo && sgr run demo.yaml
    A first audit:  sgr audit digits --out audit.csv --html audit.html
    """


@contextmanager
def without_collection() -> Iterator[None]:
    """Modules live until the end, and scanning them for garbage takes a fifth of a small study."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def main() -> NoReturn:
    signal.signal(signal.SIGINT, _stop)
    _set_up_messages()
    try:
        sys.exit(sgr.main(prog_name="sgr", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(2)
    except click.ClickException as error:
        context = getattr(error, "ctx", None)
        _refuse(
            f"{error.format_message()} See `{context.command_path if context else 'sgr'} --help`."
        )
    except InputError as error:
        _refuse(str(error))
    except OSError as error:
        where = f": {error.filename}" if error.filename else ""
        _refuse(f"{error.strerror or error}{where}. Mend that, then run the command again.")
    except MemoryError:
        _refuse("Out of memory. Use fewer samples, features or --jobs.")


def _refuse(message: str) -> NoReturn:
    click.echo(f"Error: {printable(message)}", err=True)
    sys.exit(2)


def _stop(*_: Any) -> NoReturn:
    """Exit at once. Compiled code can swallow KeyboardInterrupt, and every write is atomic."""
    show_cursor = "\x1b[?25h" if os.isatty(2) else ""
    with suppress(OSError):
        os.write(
            2, f"{show_cursor}\nInterrupted. Finished work is kept for the next run.\n".encode()
        )
    os._exit(130)


class _ToStandardError(logging.Handler):
    """Gives each warning once, since the points of a sweep read the same data again and again."""

    said: frozenset[str] = frozenset()

    def emit(self, record: logging.LogRecord) -> None:
        text = printable(record.getMessage())
        if record.levelno < logging.WARNING:
            print(text, file=sys.stderr)
        elif text not in self.said:
            self.said |= {text}
            print(f"Warning: {text}", file=sys.stderr)


def _set_up_messages() -> None:
    log = logging.getLogger("sgr_cli")
    log.setLevel(logging.INFO)
    log.handlers = [_ToStandardError()]
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
