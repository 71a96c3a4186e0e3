"""The commands that find and mend wrong labels: `sgr audit`, `review` and `fix`."""

import getpass
import hashlib
import logging
import os
import shlex
import signal
import tempfile
import threading
import webbrowser
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from sgr_cli.cli.sources import configure, named_inputs, out_option, read_guarded, source_options
from sgr_cli.errors import InputError, listing
from sgr_cli.files import check_outputs, printable, write_atomically

if TYPE_CHECKING:
    from sgr_cli.audit.auditing import Audit
    from sgr_cli.audit.fixing import Correction
    from sgr_cli.audit.verdicts import Verdict
    from sgr_cli.inputs import LabelledData

log = logging.getLogger(__name__)
_N_ROWS_SHOWN = 10
_MOST_SAMPLES_WITHOUT_PROGRESS = 3_000


@click.command()
@click.argument("source")
@out_option
@click.option("--html", type=Path, metavar="FILE", help="Also write a page of the suspects.")
@click.option("--reviewed", type=Path, metavar="FILE.csv", help="Verdicts to learn from.")
@source_options
def audit(source: str, out: Path, html: Path | None, reviewed: Path | None, **options: Any) -> None:
    """Rank the labels of SOURCE by how likely they are wrong."""
    config, outputs = configure(source, **options), [out, html] if html else [out]
    data = read_guarded(config, outputs, reviewed)
    from sgr_cli.audit.auditing import with_verdicts
    from sgr_cli.audit.verdicts import read_verdicts
    from sgr_cli.csv_text import csv_text
    from sgr_cli.report.audit import audit_page

    verdicts = read_verdicts(reviewed, data.dataset) if reviewed else []
    found = with_verdicts(_audit_with_progress(data, config.method), verdicts)
    title = Path(config.data.source).resolve().name
    page = {html: audit_page(found, data.dataset, title)} if html else {}
    write_atomically({out: csv_text(found.to_frame()), **page})
    _print(found)
    if data.advice:
        log.info("%s", data.advice)
    log.info("Wrote %s.", listing(outputs))


def _audit_with_progress(data: "LabelledData", params: dict[str, Any]) -> "Audit":
    from sgr_cli.audit.auditing import audit_data
    from sgr_cli.detection import STEPS

    numbers = count(1)

    def begin(step: str) -> None:
        if len(data.labels) > _MOST_SAMPLES_WITHOUT_PROGRESS:
            log.info("Step %d of %d: %s.", next(numbers), STEPS + 1, step.lower())

    return audit_data(data, params, begin)


def _print(found: "Audit") -> None:
    from sgr_cli.cli import console
    from sgr_cli.report.audit import class_table, copies_sentence, suspect_table

    click.echo(found.summary())
    if copies := copies_sentence(found):
        click.echo(printable(copies))
    if (found.doubtful & ~found.reviewed).any():
        classes = class_table(found)
        click.echo()
        console.print_table(classes[: 2 * _N_ROWS_SHOWN + 1], n_text_columns=2)
        click.echo()
        console.print_table(suspect_table(found, _N_ROWS_SHOWN), n_text_columns=4)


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
        audit = _audit_with_progress(data, config.method)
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


@click.command()
@click.argument("source")
@click.option("--reviewed", type=Path, required=True, metavar="FILE.csv", help="The verdicts.")
@click.option("--out", type=Path, required=True, metavar="PATH", help="To write.")
@click.option(
    "--accept-flagged", is_flag=True, help="Also change the flagged labels that nobody reviewed."
)
@source_options
def fix(source: str, reviewed: Path, out: Path, accept_flagged: bool, **options: Any) -> None:
    """Write SOURCE with its labels corrected.

    A table comes back in its own format. Images, arrays and tables read with --labels get a
    CSV file of labels. SOURCE is never changed.
    """
    config = configure(source, **options)
    check_outputs([out], [*named_inputs(config), reviewed])
    from sgr_cli.audit import fixing
    from sgr_cli.audit.verdicts import read_verdicts
    from sgr_cli.datasets import ReadOptions, read_source

    data = read_guarded(config, [out]) if accept_flagged else None
    keys = config.data.model_dump(exclude={"source"}, exclude_none=True)
    dataset = data.dataset if data else read_source(config.data.source, ReadOptions(**keys))
    check_outputs([out], dataset.files_read)
    fixing.check_ending(out, dataset)
    verdicts = read_verdicts(reviewed, dataset)
    flagged = _flagged(data, config.method, verdicts) if data else {}
    correction = fixing.Correction.of(dataset, verdicts, flagged)
    write_atomically({out: correction.content(config.data)})
    _tell(correction, out)


def _flagged(
    data: "LabelledData", params: dict[str, Any], verdicts: list["Verdict"]
) -> dict[int, str]:
    """The rows that `sgr audit --reviewed` flags, and the labels that it suggests for them."""
    from sgr_cli.audit.auditing import with_verdicts

    audit = with_verdicts(_audit_with_progress(data, params), verdicts)
    if audit.judgement.obstacle:
        log.warning("%s", audit.summary())
    suggested = audit.suggested
    return {row: str(suggested[row]) for row in audit.flagged.nonzero()[0].tolist()}


def _tell(correction: "Correction", out: Path) -> None:
    from sgr_cli.audit.fixing import holds_labels
    from sgr_cli.cli.console import print_table

    click.echo(correction.summary())
    if correction.changes or correction.dropped:
        print_table(correction.by_class())
    if not holds_labels(correction.dataset):
        log.info("Wrote %s. To use it, add: --labels %s", out, shlex.quote(str(out)))
    elif correction.dropped and not correction.dataset.is_named:
        log.info(
            "Wrote %s. Its samples are named by their row, and rows are gone, so a review of it "
            "needs a new file of verdicts.",
            out,
        )
    else:
        log.info("Wrote %s.", out)
