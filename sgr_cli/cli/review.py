"""The command `sgr review`."""

import logging
import signal
import socket
import threading
import webbrowser
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import click

from sgr_cli.cli.console import typed_options
from sgr_cli.cli.evidence import EvidenceFiles, evidence_options
from sgr_cli.cli.sources import input_paths, parse_source_options, source_options
from sgr_cli.common.escaping import command_line
from sgr_cli.common.files import check_outputs
from sgr_cli.correction.output import suggest_output_name
from sgr_cli.correction.verdicts.protection import claim
from sgr_cli.correction.verdicts.writing import VerdictFile
from sgr_cli.review.progress import caution_of, measurement_of
from sgr_cli.review.server import listen, make_review_server
from sgr_cli.review.session import Session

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
    "--random",
    "n_draws",
    type=click.IntRange(1),
    metavar="N",
    help="Ask only for N random draws in all, which measure the share of wrong labels.",
)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="[default: a free one]"
)
@click.option("--no-browser", is_flag=True, help="Only print the page's address.")
@evidence_options
@source_options
def review(
    source: str,
    reviewed: Path,
    n_draws: int | None,
    port: int,
    no_browser: bool,
    evidence: EvidenceFiles,
    **options: Any,
) -> None:
    """Settle the labels of SOURCE on a page in the browser."""
    config = parse_source_options(source, **options)

    check_outputs([reviewed], [*input_paths(config), *evidence.files])  # before the lock is made
    with listen(port) as listener, claim(reviewed):
        dataset = evidence.read(config, [reviewed])
        file = VerdictFile(reviewed, dataset, config.data.unlabelled)
        file.ensure_saved()  # before the long audit, since it may fail
        audit = evidence.audit(dataset, config, [reviewed])
        if caution := caution_of(audit):
            log.warning("%s", caution)
        shared = typed_options(but=("reviewed", "n_draws", "port", "no_browser"))
        shared += ["--out", suggest_output_name(source, dataset)]

        def fix_command(verdicts: Path) -> str:
            return command_line("sgr", "fix", source, "--reviewed", verdicts, *shared)

        session = Session(audit, file, Path(source).resolve().name, fix_command, n_draws)
        with closing(session):
            _serve(session, listener, opens_browser=not no_browser)
    if measured := measurement_of(file.verdicts, audit):
        click.echo("\n".join(["", *measured.sentences()]))
    log.info("\nYour verdicts are saved. To write the corrected data: %s", fix_command(file.path))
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
