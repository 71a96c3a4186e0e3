"""The command `sgr review`."""

import getpass
import hashlib
import logging
import shlex
import signal
import socket
import tempfile
import threading
import webbrowser
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from sgr_cli.audit.fixing import holds_labels
from sgr_cli.audit.verdicts import VerdictFile
from sgr_cli.cli.audit import audit_with_progress
from sgr_cli.cli.sources import configure, read_guarded, source_options
from sgr_cli.common.errors import InputError
from sgr_cli.review.server import listen, make_review_server
from sgr_cli.review.session import Session

log = logging.getLogger(__name__)
_NOT_FOR_FIX = ("port", "no_browser")


@click.command()
@click.argument("source")
@click.option(
    "--reviewed",
    type=Path,
    required=True,
    metavar="FILE.csv",
    help="The file of verdicts, to create or continue.",
)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="[default: a free one]"
)
@click.option("--no-browser", is_flag=True, help="Only print the page's address.")
@source_options
def review(source: str, reviewed: Path, port: int, no_browser: bool, **options: Any) -> None:
    """Settle the labels of SOURCE on a page in the browser."""
    config = configure(source, **options)

    with listen(port) as listener, _claim(reviewed):
        data = read_guarded(config, [reviewed])
        file = VerdictFile(reviewed, data.dataset)
        file.save()  # the first write is the slow one, and the one that may fail
        audit = audit_with_progress(data, config.method)
        if data.advice:
            log.info("%s", data.advice)
        table = data.dataset.files_read[0] if holds_labels(data.dataset) else None
        name = Path(source).resolve().stem
        out = f"{name}-fixed{table.suffix}" if table else f"{name}-labels.csv"
        command = _fix_command(click.get_current_context(), out)
        session = Session(data, audit, file, Path(source).resolve().name, command)
        with closing(session):
            _serve(session, listener, opens_browser=not no_browser)
    log.info("\nYour verdicts are saved. To write the corrected data: %s", command)
    raise click.exceptions.Exit(130)


def _serve(session: Session, listener: socket.socket, opens_browser: bool) -> None:
    """Answer the page until Ctrl-C."""
    server, address = make_review_server(session, listener)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        click.echo(address)
        log.info("Open that address to review. Each verdict is saved at once; Ctrl-C stops.")
        if opens_browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.serve_forever()
    signal.signal(signal.SIGINT, previous)


def _claim(reviewed: Path) -> Any:
    """A lock that ends with the process, since two reviews would overwrite each other's file."""
    from filelock import FileLock, Timeout

    name = hashlib.sha256(bytes(reviewed.resolve()) + getpass.getuser().encode()).hexdigest()[:32]
    try:
        return FileLock(Path(tempfile.gettempdir(), f"sgr-review-{name}.lock")).acquire(timeout=0)
    except Timeout:
        raise InputError(
            f"Another `sgr review` is writing to {reviewed}. Use its page, or stop it first."
        ) from None


def _fix_command(context: click.Context, out: str) -> str:
    """The `sgr fix` command that reads the data as this review does."""
    words = ["sgr", "fix", context.params["source"]]
    for option in context.command.params:
        name = str(option.name)
        is_given = context.get_parameter_source(name) is ParameterSource.COMMANDLINE
        if not isinstance(option, click.Option) or not is_given or name in _NOT_FOR_FIX:
            continue
        if option.is_flag:
            words.append(option.opts[0])
            continue
        value = context.params[name]
        for each in value if option.multiple else [value]:
            words += [option.opts[0], str(each)]
    return shlex.join([*words, "--out", out])
