"""What an audit can learn from a person: their verdict on one sample."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from sgr_cli.common.errors import pluralize

RANDOM = "random"


@dataclass(frozen=True)
class Verdict:
    """What a person said of one sample. With neither a label nor `drop`, they skipped it."""

    row: int
    given: str | None  # the label that was judged, or None for an unlabelled sample
    label: str | None = None
    drop: bool = False
    picked: str = ""  # RANDOM for a random draw

    @property
    def is_decided(self) -> bool:
        return self.drop or self.label is not None

    @property
    def corrects(self) -> bool:
        """Whether the given label was found wrong. So is one dropped without being confirmed."""
        return self.is_decided and self.given is not None and self.label != self.given


_TAIL = 0.025
_FEWEST_DRAWS = 10  # for an estimate. Fewer give only the interval


@dataclass(frozen=True)
class Share:
    """A share of wrong labels with its 95% interval. Too few draws give no estimate."""

    estimate: float | None
    low: float
    high: float
    n_labels: int  # of which it is a share

    def __str__(self) -> str:
        estimate = "too early to say" if self.estimate is None else f"about {self.estimate:.1%}"
        return f"{estimate} (95% interval {self.low:.1%} to {self.high:.1%})"


@dataclass(frozen=True)
class Measurement:
    delivered: Share  # of all labels, before any verdict corrected one
    remaining: Share  # of the labels that were not dropped, after the verdicts
    n_draws: int
    n_skipped: int  # draws without a verdict

    def sentences(self) -> list[str]:
        draws = pluralize(self.n_draws, "random draw")
        if self.n_skipped:
            draws += f", of which {self.n_skipped:,} had no verdict"
        return [
            f"Wrong labels in the data as delivered: {self.delivered}, from {draws}.",
            f"Wrong labels that remain after the corrections: {self.remaining}.",
        ]


def measure_noise(verdicts: Sequence[Verdict], n_labelled: int) -> Measurement | None:
    """From verdicts in the order in which they came.

    None until a random draw has a verdict, or every label has one.
    """
    judged = [each for each in verdicts if each.given is not None]
    taken = [each for each in judged if each.is_decided or each.picked == RANDOM]
    drawn = np.array([each.picked == RANDOM for each in taken], bool)
    skipped = np.array([not each.is_decided for each in taken], bool)
    corrected = np.array([each.corrects for each in taken], bool)
    n_draws, n_skipped, n_unseen = int(drawn.sum()), int(skipped.sum()), n_labelled - len(taken)
    if n_draws == n_skipped and (n_unseen or not taken):
        return None
    pools = (n_labelled - np.arange(len(taken)))[drawn]

    def count_unseen(wrong: np.ndarray) -> np.ndarray:
        """The wrong labels among the unseen: an estimate, and the ends of its interval."""
        if not n_unseen:
            return np.zeros(3)
        hits, misses = wrong[drawn].sum(), np.sum(~wrong[drawn])
        # The mean probability of a hit, had the review found every wrong label.
        least = np.mean(np.cumsum(wrong[::-1])[::-1][drawn] / pools)
        low = special.betaincinv(hits, misses + 1, _TAIL) if hits else 0
        high = np.inf
        if misses:
            # Without this, unlucky draws could say with certainty that no wrong label is left.
            possible = special.betaincc(hits + 1, misses, least)
            high = special.betainccinv(hits + 1, misses, _TAIL * possible)
        rates = np.array([hits / n_draws, low, high])
        return np.clip((rates - least) / np.mean(1 / pools), 0, n_unseen)

    # People skip the hard samples, so skipped draws count as right at one end, wrong at the other.
    fewest, most = count_unseen(corrected), count_unseen(corrected | skipped) + n_skipped
    left = np.array([(fewest[0] + most[0]) / 2, fewest[1], most[2]])

    def share(counts: np.ndarray, total: int) -> Share:
        estimate, low, high = (counts / max(total, 1)).tolist()
        has_estimate = n_draws - n_skipped >= _FEWEST_DRAWS or not n_unseen
        return Share(estimate if has_estimate else None, low, high, total)

    n_kept = n_labelled - sum(each.drop for each in judged)
    delivered, remaining = share(left + corrected.sum(), n_labelled), share(left, n_kept)
    return Measurement(delivered, remaining, n_draws, n_skipped)
