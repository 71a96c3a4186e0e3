"""The command `sgr review`."""

import getpass
import hashlib
import logging
import os
import shlex
import signal
import tempfile
import threading
import webbrowser
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from sgr_cli.cli.audit import audit_with_progress
from sgr_cli.cli.sources import configure, read_guarded, source_options
from sgr_cli.common.errors import InputError
from sgr_cli.common.files import printable

if TYPE_CHECKING:
    pass

log = logging.getLogger(__name__)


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
    from sgr_cli.audit.fixing import holds_labels
    from sgr_cli.audit.verdicts import VerdictFile
    from sgr_cli.review.server import listen, make_review_server
    from sgr_cli.review.session import Session

    with listen(port) as listener, _claim(reviewed):
        data = read_guarded(config, [reviewed])
        file = VerdictFile(reviewed, data.dataset)
        file.save()  # the first write is the slow one, and the one that may fail
        audit = audit_with_progress(data, config.method)
        if data.advice:
            log.info("%s", data.advice)
        table = data.dataset.files_read[0] if holds_labels(data.dataset) else None
        command = _fix_command(source, reviewed, table, options)
        session = Session(data, audit, file, Path(source).resolve().name, command)
        server, address = make_review_server(session, listener)
        click.echo(address)
        log.info("Open that address to review. Each verdict is saved at once; Ctrl-C stops.")
        signal.signal(signal.SIGINT, lambda *_: _stop(command))
        if not no_browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.serve_forever()


def _stop(fix_command: str) -> NoReturn:
    """Exit at once: every verdict is on disk, and a ranking under way is of no more use."""
    log.info("\nYour verdicts are saved. To write the corrected data: %s", printable(fix_command))
    os._exit(130)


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


def _fix_command(source: str, reviewed: Path, table: Path | None, options: dict[str, Any]) -> str:
    words = ["sgr", "fix", source]
    for option in review.params:
        value = options.get(option.name or "")
        for each in value if isinstance(value, tuple) else [] if value is None else [value]:
            words += [option.opts[0], str(each)]
    name = Path(source).resolve().stem
    out = f"{name}-fixed{table.suffix}" if table else f"{name}-labels.csv"
    if options.get("labels"):  # which an earlier `sgr fix` may have written
        out = f"{Path(options['labels']).stem}-fixed.csv"
    return shlex.join([*words, "--reviewed", str(reviewed), "--out", out])
