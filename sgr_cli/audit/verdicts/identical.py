"""Sharing out verdicts among samples that are identical but for their labels.

Such samples can stand in for each other, so it matters only how many take each verdict. The risk
is that a verdict is applied a second time, to a copy that nobody judged. So the copies are
counted: if fewer have the judged label than once did, the judged one is taken to be among those
that were corrected or removed.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass

from sgr_cli.audit.verdicts.entries import Entry


@dataclass(slots=True, eq=False)
class Judged:
    """A sample as it was when it was judged."""

    entries: list[Entry]
    n_alike: int  # samples with its content and its label, itself included
    n_copies: int  # samples with its content
    is_sure: bool  # of those counts. Otherwise there may have been more.
    by_id: bool
    named_row: int  # which has its name now, or -1
    row: int = -1

    @property
    def counts(self) -> tuple[str | None, int, int]:
        return self.given, self.n_alike, self.n_copies

    @property
    def given(self) -> str | None:
        return self.entries[0].given

    @property
    def drop(self) -> bool:
        return any(entry.drop for entry in self.entries)

    @property
    def outcome(self) -> str | None:
        """Its label after a fix, unless it is dropped."""
        return next((x.label for x in self.entries if x.label is not None), self.given)

    @property
    def is_change(self) -> bool:
        return self.drop or self.outcome != self.given


class Copies:
    """The judged samples of one content, and the labels of the rows that have that content now."""

    def __init__(self, samples: list[Judged], labels: dict[int, str]) -> None:
        self._labels = labels
        # Several verdicts, as from two reviewers, may be on one sample.
        known: dict[tuple[object, ...], Judged] = {}
        for sample in sorted(samples, key=lambda each: not each.is_sure):
            name = (
                sample.given,
                sample.entries[0].name if sample.named_row < 0 else sample.named_row,
            )
            if len(labels) == 1 and sample.n_copies == 1:
                same = known.setdefault((), sample)
            elif sample.is_sure:
                same = known.setdefault((*name, sample.counts), sample)
                known.setdefault(name, same)
            else:
                same = known.setdefault(name, sample)
            if same is not sample:
                same.entries += sample.entries
        self.samples = list(dict.fromkeys(known.values()))

    @property
    def is_uncertain(self) -> bool:
        """Whether the counts would look the same before a fix and after it."""
        changes = [sample for sample in self.samples if sample.is_change]
        outcomes = Counter(None if sample.drop else sample.outcome for sample in changes)
        is_swap = bool(changes) and outcomes == Counter(sample.given for sample in changes)
        may_hide = len(self._labels) > 1 or any(sample.drop for sample in changes)
        return is_swap or (may_hide and not all(sample.is_sure for sample in changes))

    def place(self, is_fixed: bool = False) -> None:
        """Set each sample's `row`. `is_fixed` says that the verdicts are applied already."""
        self._free: dict[str | None, dict[int, None]] = defaultdict(dict)
        for row, label in reversed(self._labels.items()):
            self._free[label][row] = None
        for sample in self.samples:
            sample.row = -1
        if not is_fixed:
            self._take_unchanged()
            while self._take_outcomes([x for x in self._waiting() if self._seems_applied(x)]):
                pass  # a row that one verdict takes is missing for another
            self._take_given()
        self._take_outcomes(self._waiting())
        if not is_fixed:
            self._take_relabelled()

    def _waiting(self) -> list[Judged]:
        return [sample for sample in self.samples if sample.row < 0]

    def _take_unchanged(self) -> None:
        """A sample is where it was if its row and the counts of its copies are as they were."""
        counts = Counter(self._labels.values())
        have_stayed = all(
            sample.drop or self._labels.get(sample.named_row) in (sample.given, sample.outcome)
            for sample in self.samples
        )
        unchanged = [
            sample
            for sample in self.samples
            if have_stayed
            and sample.named_row in self._free[sample.given]
            and (sample.n_alike, sample.n_copies) == (counts[sample.given or ""], counts.total())
        ]
        self._take([(sample, sample.given) for sample in unchanged])
        self._n_unchanged = Counter(sample.counts for sample in unchanged)

    def _seems_applied(self, sample: Judged) -> bool:
        """Whether its old label has become rarer, or its new one commoner than it can have been."""
        if sample.given is None:
            return False
        n_left = len(self._free[sample.given]) + self._n_unchanged[sample.counts]
        has_gained = len(self._free[sample.outcome]) > sample.n_copies - sample.n_alike
        return n_left < sample.n_alike or (has_gained and sample.is_sure and sample.is_change)

    def _take_outcomes(self, samples: list[Judged]) -> int:
        return self._take([(x, x.outcome) for x in samples if not x.drop])

    def _take_given(self) -> None:
        """The rows with the judged label, but for as many as there were copies with no verdict."""
        batches = defaultdict(list)
        for sample in self.samples:
            batches[sample.counts].append(sample)
        for (given, n_alike, _), batch in batches.items():
            waiting = [sample for sample in batch if sample.row < 0]
            if given is None:
                self._take_unstated(waiting)
                continue
            n_spare = len(self._free[given]) - max(0, n_alike - len(batch))
            waiting.sort(key=lambda x: (x.is_change, x.drop, x.named_row not in self._free[given]))
            self._take([(sample, given) for sample in waiting[: max(0, n_spare)]])

    def _take_unstated(self, samples: list[Judged]) -> None:
        """Without the judged label, a position must decide, unless all copies have one label."""
        labels = set(self._labels.values())
        if len(labels) == 1:
            self._take([(sample, *labels) for sample in samples])
        else:
            named = [sample for sample in samples if sample.named_row in self._labels]
            self._take([(sample, self._labels[sample.named_row]) for sample in named])

    def _take_relabelled(self) -> None:
        """A sample without copies keeps its verdict, whatever label it has been given since."""
        for sample in self._waiting() if len(self._labels) == 1 else ():
            (row,) = self._labels
            is_in_place = row == sample.named_row and not sample.drop
            if sample.n_copies == 1 and (sample.is_sure or is_in_place):
                sample.row = row

    def _take(self, wishes: list[tuple[Judged, str | None]]) -> int:
        """Give each sample a free row with that label: its own if it can. Returns how many."""
        for sample, label in wishes:
            if sample.named_row in self._free[label]:
                del self._free[label][sample.named_row]
                sample.row = sample.named_row
        for sample, label in wishes:
            if sample.row < 0 and self._free[label]:
                sample.row = self._free[label].popitem()[0]
        return sum(sample.row >= 0 for sample, _ in wishes)
