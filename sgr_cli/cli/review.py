"""The command `sgr review`, which serves a page for giving verdicts."""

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
from sgr_cli.correction.verdicts.protection import lock_verdict_file
from sgr_cli.correction.verdicts.writing import VerdictFile
from sgr_cli.review.progress import describe_cautions
from sgr_cli.review.server import listen, make_review_server
from sgr_cli.review.session import ReviewSession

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
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    metavar="N",
    help="The port to serve the page on. [default: a free one]",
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
    """Check the suspect labels of SOURCE on a page in your browser."""
    config = parse_source_options(source, **options)

    check_outputs([reviewed], [*input_paths(config), *evidence.files])  # before the lock is made
    with listen(port) as listener, lock_verdict_file(reviewed):
        dataset = evidence.read(config, [reviewed])
        file = VerdictFile(reviewed, dataset, config.data.unlabelled)
        file.ensure_saved()  # If saving fails, it should do so before the long audit.
        audit = evidence.audit(dataset, config, [reviewed])
        if cautions := describe_cautions(audit):
            log.warning("%s", cautions)
        fix_options = typed_options(but=("reviewed", "n_draws", "port", "no_browser"))
        fix_options += ["--out", suggest_output_name(source, dataset)]

        def fix_command(verdicts: Path) -> str:
            return command_line("sgr", "fix", source, "--reviewed", verdicts, *fix_options)

        session = ReviewSession(audit, file, Path(source).resolve().name, fix_command, n_draws)
        with closing(session):
            _serve(session, listener, opens_browser=not no_browser)
    if sentences := session.progress()["sentences"]:  # the noise rate that the draws measured
        click.echo("\n".join(["", *sentences]))
    log.info("\nYour verdicts are saved. To write the corrected data: %s", fix_command(file.path))
    raise click.exceptions.Exit(130)  # Only Ctrl-C ends a review.


def _serve(session: ReviewSession, listener: socket.socket, opens_browser: bool) -> None:
    """Serve the page until Ctrl-C."""
    server, address = make_review_server(session, listener)
    # The program's usual handler exits at once, which could cut a save short.
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        click.echo(address)
        log.info("Open that address to review. Each verdict is saved at once; Ctrl-C stops.")
        if opens_browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.serve_forever()
    signal.signal(signal.SIGINT, previous_handler)
