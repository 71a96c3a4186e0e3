"""The command `sgr fix`."""

import logging
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sgr_cli.cli.audit import audit_with_progress
from sgr_cli.cli.sources import configure, named_inputs, read_guarded, source_options
from sgr_cli.common.files import check_outputs, write_atomically

if TYPE_CHECKING:
    from sgr_cli.audit.fixing import Correction
    from sgr_cli.audit.verdicts import Verdict
    from sgr_cli.inputs import LabelledData

log = logging.getLogger(__name__)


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

    audit = with_verdicts(audit_with_progress(data, params), verdicts)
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
