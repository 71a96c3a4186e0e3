"""Read and write files of verdicts, whose columns docs/review.md describes.

A verdict is a person's decision on one sample: its true label, or that it should be dropped.

    entries.py      parses each row of a file into an `Entry`
    matching.py     finds each entry's sample in the data, which may have changed since the review
    migration.py    does that for entries in the formats of earlier releases
    writing.py      adds verdicts to a file during a review
    protection.py   keeps other commands from overwriting such a file
"""

import logging
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from sgr_cli.audit.feedback import Verdict
from sgr_cli.common.errors import InputError
from sgr_cli.correction.verdicts.entries import ClassNameParser, parse_entries, read_verdict_table
from sgr_cli.correction.verdicts.matching import describe_skipped, match_entries, no_match_error
from sgr_cli.datasets.dataset import Dataset

log = logging.getLogger(__name__)


def read_verdicts(paths: Sequence[Path], dataset: Dataset) -> list[Verdict]:
    """Return the verdicts in these files, in the order given and at most one per sample.

    Verdicts that match no sample are skipped with a warning. It is an error if none matches.
    """
    if not paths:
        return []
    classes = ClassNameParser(dataset)
    entries_by_file = []
    for path in dict.fromkeys(paths):
        if not path.is_file():
            raise InputError(f"There is no file {path}. `sgr review` makes a file of verdicts.")
        table = read_verdict_table(path)
        entries_by_file.append(parse_entries(table, classes, verdicts_only=True))
    verdicts = list(match_entries(entries_by_file, dataset, classes).values())

    decided = [entry for entry in chain(*entries_by_file) if entry.is_decided]
    if decided and not any(verdict.is_decided for verdict in verdicts):
        raise no_match_error(decided)
    for message in describe_skipped(decided):
        log.warning("%s", message)
    return verdicts
