"""Reading files of verdicts, by which a person settles labels."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from sgr_cli.audit.feedback import Verdict
from sgr_cli.common.errors import InputError, listing
from sgr_cli.correction.verdicts.entries import (
    ClassNames,
    Entry,
    check_new_classes,
    read_entries,
    read_verdict_table,
)
from sgr_cli.correction.verdicts.matching import DISPUTED, GONE, OTHER_DATA, UNKNOWN, Matcher
from sgr_cli.correction.verdicts.migration import migrate
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.names import AmbiguousName, sample_finder

_MOST_NAMED = 200  # skipped verdicts, for each reason
log = logging.getLogger(__name__)


def read_verdicts(paths: Sequence[Path], dataset: Dataset) -> list[Verdict]:
    """The verdicts on the samples of `dataset`, one for each at most, in the order they came."""
    if not paths:
        return []
    classes, files = ClassNames(dataset), []
    for path in dict.fromkeys(paths):
        if not path.is_file():
            raise InputError(f"There is no file {path}. `sgr review` makes a file of verdicts.")
        files.append(read_entries(read_verdict_table(path), classes, listed=False))
    verdicts = placed_verdicts(files, dataset, classes)
    entries = list(chain(*files))
    if not any(verdict.is_decided for verdict in verdicts.values()):
        refuse_skipped(entries)
    for notice in notices_of_skipped(entries):
        log.warning("%s", notice)
    return list(verdicts.values())


def given_labels(dataset: Dataset) -> list[str]:
    """With "" for a sample that has no label, or several."""
    return np.array([*map(str, dataset.classes), ""], object)[dataset.labels].tolist()


def placed_verdicts(
    files: list[list[Entry]], dataset: Dataset, classes: ClassNames
) -> dict[int, Verdict]:
    """The verdict on each row. Each entry gets its row, or the reason why it is skipped."""
    labels = given_labels(dataset)
    for entries in files:
        _find_names([entry for entry in entries if entry.needs_name], dataset)
        migrate(entries, dataset, labels)
    waiting = [entry for entry in chain(*files) if entry.is_verdict and not entry.reason]
    matcher, by_row = Matcher(dataset, labels, waiting), defaultdict(list)
    for entry in waiting:
        matcher.place(entry)
        if not entry.reason:
            by_row[entry.row].append(entry)
    for entries in files:
        check_new_classes([x for x in entries if x.is_verdict and not x.reason], classes)
    agreed = {row: _agreeing(entries, dataset) for row, entries in by_row.items()}
    return {row: _merged(entries, labels[row]) for row, entries in agreed.items() if entries}


def notices_of_skipped(entries: list[Entry]) -> list[str]:
    """A sentence for each file and reason, which names the verdicts."""
    names = defaultdict(list)
    for entry in entries:
        if entry.is_decided and entry.reason:
            names[entry.table.path, entry.reason].append(entry.name[:80] or entry.fingerprint)
    return [
        f"Verdicts in {path} that are skipped: {len(each):,} ({listing(each, _MOST_NAMED)}). "
        f"For each, {reason}."
        for (path, reason), each in names.items()
    ]


def refuse_skipped(entries: list[Entry]) -> None:
    """For verdicts of which none has found its sample."""
    skipped = [entry for entry in entries if entry.is_decided]
    if not skipped:
        return
    first = skipped[0]
    hint = "Use the data as it was reviewed, with the same options."
    if any(entry.drop for entry in skipped):
        hint += " If it is fixed already, there is nothing to do."
    raise InputError(
        f"No verdict in {first.table.path} applies to this data "
        f"({listing((entry.name[:80] for entry in skipped), 20)}). For the first, {first.reason}. "
        f"{hint}"
    )


def is_foreign(entries: list[Entry]) -> bool:
    """Whether no judged sample is in the data at all."""
    return all(entry.reason in (GONE, OTHER_DATA, UNKNOWN) for entry in entries if entry.is_verdict)


def _find_names(entries: list[Entry], dataset: Dataset) -> None:
    names = [entry.name for entry in entries]
    try:
        rows = sample_finder(dataset).find_all(names).tolist() if names else []
    except AmbiguousName as error:
        raise InputError(f"{entries[names.index(error.cell)].place}: {error}") from None
    for entry, row in zip(entries, rows, strict=True):
        entry.row = row


def _agreeing(entries: list[Entry], dataset: Dataset) -> list[Entry]:
    """The entries on one row, less those that were on other copies and disagree."""

    def outcomes() -> dict[str, Entry]:
        settled = (entry for entry in entries if entry.is_decided and not entry.reason)
        return {"drop" if entry.drop else repr(entry.label): entry for entry in settled}

    if len(outcomes()) > 1:
        for entry in entries:
            if entry.is_inherited:
                entry.skip(DISPUTED)
    if len(outcomes()) > 1:
        (one, first), (other, second), *_ = outcomes().items()
        raise InputError(
            f"{first.place} and {second.table.describe_row(second.position)} of "
            f"{second.table.path} "
            f"disagree on the sample {dataset.names[first.row][:80]!r}: {one} and {other}. "
            "Change one of them."
        )
    return [entry for entry in entries if not entry.reason]


def _merged(entries: list[Entry], label: str) -> Verdict:
    """The first verdict that is no skip, with the first reason why its sample was picked."""
    entry = next((each for each in entries if each.is_decided), entries[-1])
    given = label if entry.given is None else entry.given
    picked = next((each.picked for each in entries if each.picked), "")
    return Verdict(entry.row, given or None, entry.label, entry.drop, picked)
