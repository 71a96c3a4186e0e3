"""Reading verdicts from files."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sgr_cli.audit.verdict import Verdict
from sgr_cli.common.errors import InputError, listing
from sgr_cli.correction.verdicts.entries import (
    ClassNames,
    Entry,
    check_new_classes,
    read_entries,
    read_verdict_table,
)
from sgr_cli.correction.verdicts.matching import Matcher
from sgr_cli.datasets.dataset import Dataset

log = logging.getLogger(__name__)


def read_verdicts(paths: Sequence[Path], dataset: Dataset) -> list[Verdict]:
    """The verdicts on the samples of `dataset`, one for each at most, in the order they came."""
    if not paths:
        return []
    classes = ClassNames(dataset)
    files = []
    for path in dict.fromkeys(paths):
        if not path.is_file():
            raise InputError(f"There is no file {path}. `sgr review` makes a file of verdicts.")
        files.append(read_entries(read_verdict_table(path), classes))
    return list(matched_verdicts(files, Matcher(dataset), classes).values())


def given_labels(dataset: Dataset) -> list[str | None]:
    names = [*map(str, dataset.classes), None]
    return [names[code] for code in dataset.labels.tolist()]


def matched_verdicts(
    files: list[list[Entry]], matcher: Matcher, classes: ClassNames
) -> dict[int, Verdict]:
    matcher.match(files)
    verdicts: dict[int, Verdict] = {}
    sources: dict[int, Entry] = {}
    for entries in files:
        _account_for_gone(entries, matcher.labels)
        found = [entry for entry in entries if entry.is_verdict and entry.row >= 0]
        check_new_classes(found, classes)
        for entry in found:
            row = entry.row
            given = matcher.labels[row] if entry.given is None else entry.given
            verdict = Verdict(row, given or None, entry.label, entry.drop, entry.picked)
            earlier = verdicts.get(row, verdict)
            if entry.settled:
                _check_agreement(sources.setdefault(row, entry), entry, matcher.dataset)
            kept = earlier if earlier.settled else verdict
            picked = earlier.picked or verdict.picked
            verdicts[row] = kept if kept.picked == picked else replace(kept, picked=picked)
    return verdicts


def _check_agreement(first: Entry, second: Entry, dataset: Dataset) -> None:
    says = ["drop" if entry.drop else repr(entry.label) for entry in (first, second)]
    if says[0] != says[1]:
        raise InputError(
            f"{first.place} and {second.table.place(second.position)} of {second.table.path} "
            f"disagree on the sample {dataset.names[first.row][:80]!r}: {says[0]} and {says[1]}. "
            "Change one of them."
        )


def _account_for_gone(entries: list[Entry], labels: list[str]) -> None:
    """Name the verdicts of one file that found no sample, and refuse it if that is most of them."""
    settled = [entry for entry in entries if entry.settled]
    gone = [entry for entry in settled if entry.row < 0]
    if not gone:
        return
    path = gone[0].table.path
    removed = [entry.name[:80] for entry in gone if entry.drop]
    lost = [entry.name[:80] for entry in gone if not entry.drop]
    # A fix explains why dropped samples are gone, unless the file shows that there was none.
    corrections = [x for x in settled if x.row >= 0 and not x.drop and x.label != x.given]
    may_be_fixed = not lost or any(labels[x.row] == x.label for x in corrections)
    is_listed = any(entry.fingerprint and not entry.settled for entry in entries)
    is_foreign = is_listed and all(entry.row < 0 for entry in entries)
    if is_foreign or len(lost if may_be_fixed else gone) > len(settled) - len(gone):
        raise InputError(
            f"The samples of {len(gone):,} of the {len(settled):,} verdicts in {path} are gone "
            f"({listing(lost + removed, 3)}). Probably it was made for other data or with another "
            "--label, or columns were added, renamed or edited since. Use the data as it was "
            "reviewed."
        )
    for names, which in [
        (lost, "Verdicts in %s that are not applied, since their sample is gone or has changed"),
        (removed, "Drops in %s whose sample is gone already, or has changed"),
    ]:
        if names:
            log.warning("%s: %d (%s).", which % path, len(names), listing(names, 20))
