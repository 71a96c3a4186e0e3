"""Sharing out verdicts among samples that are identical but for their labels.

Such samples can stand in for each other, so it matters only how many take each verdict. The risk
is that a verdict is applied a second time, to a copy that nobody judged. So a verdict records the
labels that the copies had, and comparing them with the present ones shows what is still to do.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass

from sgr_cli.correction.verdicts.entries import Entry


@dataclass(slots=True, eq=False)
class Judged:
    """A sample as it was when it was judged. Two reviewers may each have an entry on it."""

    entries: list[Entry]
    given: str
    before: Counter[str]  # the labels of the samples with its content, itself included
    is_counted: bool  # If not, `before` has only the samples that have verdicts.
    named_row: int  # which has its name now, or -1
    row: int | None = None  # once it is decided. -1 says that the sample is gone.
    is_applied: bool = False  # as the rest of its file shows

    @property
    def drop(self) -> bool:
        return any(entry.drop for entry in self.entries)

    @property
    def outcome(self) -> str:
        """Its label after a fix, unless it is dropped."""
        return next((x.label for x in self.entries if x.label is not None), self.given)

    @property
    def is_change(self) -> bool:
        return self.drop or self.outcome != self.given


class Copies:
    """The rows that have one content now, and the judged samples that had it."""

    def __init__(self, labels: dict[int, str]) -> None:
        self.labels, self.classes = labels, set(labels.values())
        self.samples: list[Judged] = []

    def place(self) -> None:
        """Set the `row` of the samples' entries, and count the copies where they do not."""
        if len(self.samples) > 1:
            self.samples = _merged(self.samples)
        _share_out(self.samples, self.labels)
        unfixed = Counter(self.labels.values())
        for sample in self.samples:
            unfixed[sample.given] += 1
            if sample.row is not None and sample.row >= 0:
                unfixed[self.labels[sample.row]] -= 1
        for sample in self.samples:
            for entry in sample.entries:
                entry.row = -1 if sample.row is None else sample.row
                entry.identical = unfixed if entry.identical is None else entry.identical


def _merged(samples: list[Judged]) -> list[Judged]:
    """With the entries that are on one sample, as from two reviewers, taken together."""
    counts = {(x.entries[0].name, x.given): x.before for x in samples if x.is_counted}
    uncounted = {(x.entries[0].name, x.given) for x in samples if not x.is_counted}
    fewest = Counter(given for _, given in uncounted)
    distinct: dict[object, Judged] = {}
    for sample in samples:
        name = sample.entries[0].name
        if not sample.is_counted:
            sample.before = counts.get((name, sample.given), fewest)
        if sample.before[sample.given] == 1:  # Its label tells it apart, wherever it stood.
            name = ""
        identity = name, sample.given, sample.row, frozenset(sample.before.items())
        same = distinct.setdefault(identity, sample)
        if same is not sample:
            same.entries += sample.entries
    return list(distinct.values())


def _share_out(samples: list[Judged], labels: dict[int, str]) -> None:
    for sample in samples:
        if sample.row is None and _is_the_only_one(sample, labels):
            (sample.row,) = labels
    if all(sample.row is not None for sample in samples):
        return
    # A review may have gone on after a fix, so each round of verdicts has its own `before`.
    rounds = defaultdict(list)
    for sample in samples:
        rounds[frozenset(sample.before.items())].append(sample)
    passed, pending = [Counter(labels.values())], []  # the labels now, and before each fix
    for batch in reversed(rounds.values()):
        if _is_applied(batch, labels, passed):
            passed.append(batch[0].before)
        else:
            pending.append(batch)
    free = _FreeRows(labels, samples)
    for batch in reversed(pending):
        # Only a fix is likely to have brought a label that no copy had.
        free.give_outcomes([x for x in batch if x.is_counted and x.outcome not in x.before])
        free.give([(sample, sample.given) for sample in _still_to_do(batch, labels)])
    free.give_outcomes(samples)


def _is_the_only_one(sample: Judged, labels: dict[int, str]) -> bool:
    """A sample without copies keeps its verdict, whatever label it has been given since."""
    if len(labels) != 1 or sample.before.total() != 1 or sample.is_applied:
        return False
    is_in_place = sample.named_row in labels and not sample.drop
    return sample.is_counted or is_in_place or sample.given in labels.values()


def _is_applied(batch: list[Judged], labels: dict[int, str], passed: list[Counter[str]]) -> bool:
    """Whether the copies have, or have had, just the labels that a fix would leave."""
    before = batch[0].before
    outcomes = Counter(sample.outcome for sample in batch if not sample.drop)
    after = before - Counter(sample.given for sample in batch) + outcomes
    if after == before and all(labels.get(x.named_row) == x.given for x in batch):
        return False  # Where verdicts only exchange labels, the positions must tell.
    return after in passed


def _still_to_do(batch: list[Judged], labels: dict[int, str]) -> list[Judged]:
    """Where copies are missing, they are taken to be those whose verdicts would change most."""
    missing, pending = batch[0].before - Counter(labels.values()), []
    for sample in batch:
        if sample.row is not None and labels.get(sample.row) != sample.given:
            missing[sample.given] -= 1
    waiting = [sample for sample in batch if sample.row is None]
    for sample in sorted(waiting, key=lambda x: (x.drop, x.is_change), reverse=True):
        if missing[sample.given] > 0:
            missing[sample.given] -= 1
        elif not sample.is_applied:
            pending.append(sample)
    return pending


class _FreeRows:
    """The rows that have no verdict yet, by their labels."""

    def __init__(self, labels: dict[int, str], samples: list[Judged]) -> None:
        taken = {sample.row for sample in samples}
        self._rows: dict[str, dict[int, None]] = defaultdict(dict)
        for row in sorted(labels.keys() - taken, reverse=True):
            self._rows[labels[row]][row] = None

    def give(self, wishes: list[tuple[Judged, str]]) -> None:
        """Give each waiting sample a row with that label: its own if it can, or else the first."""
        for sample, label in wishes:
            if sample.row is None and sample.named_row in self._rows[label]:
                del self._rows[label][sample.named_row]
                sample.row = sample.named_row
        for sample, label in wishes:
            if sample.row is None and self._rows[label]:
                sample.row = self._rows[label].popitem()[0]

    def give_outcomes(self, samples: list[Judged]) -> None:
        self.give([(sample, sample.outcome) for sample in samples if not sample.drop])
