"""What an audit learns from a review: a person's verdicts, and the noise rate that they measure."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from sgr_cli.common.errors import pluralize

RANDOM = "random"
_TAIL = 0.025  # on each side of a 95% interval
_MIN_DRAWS = 10  # for an estimate. Fewer give only the interval


@dataclass(frozen=True)
class Verdict:
    """A person's decision on one sample. With neither a label nor `drop`, they skipped it."""

    row: int
    given: str | None  # the label that they saw, or None for an unlabelled sample
    label: str | None = None
    drop: bool = False
    picked: str = ""  # how the sample was picked: RANDOM for a random draw

    @property
    def is_decided(self) -> bool:
        return self.drop or self.label is not None

    @property
    def corrects(self) -> bool:
        """Whether the given label was found wrong. So is one dropped without being confirmed."""
        return self.is_decided and self.given is not None and self.label != self.given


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
    """The noise rate before and after a review's corrections, as its random draws measure it."""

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
    """Measure the noise rate from verdicts, which are in the order in which they were given.

    Return None until a random draw has a verdict, or every label has one.
    """
    on_labels = [verdict for verdict in verdicts if verdict.given is not None]
    seen = [verdict for verdict in on_labels if verdict.is_decided or verdict.picked == RANDOM]
    is_drawn = np.array([verdict.picked == RANDOM for verdict in seen], bool)
    is_skipped = np.array([not verdict.is_decided for verdict in seen], bool)
    is_wrong = np.array([verdict.corrects for verdict in seen], bool)
    n_draws, n_skipped = int(is_drawn.sum()), int(is_skipped.sum())
    n_unseen = n_labelled - len(seen)
    if n_draws == n_skipped and (n_unseen or not seen):
        return None

    # People skip the hard samples, so skipped draws count as right at one end, wrong at the other.
    fewest = _count_unseen_errors(is_wrong, is_drawn, n_labelled)
    most = _count_unseen_errors(is_wrong | is_skipped, is_drawn, n_labelled) + n_skipped
    n_remaining = np.array([(fewest[0] + most[0]) / 2, fewest[1], most[2]])
    has_estimate = n_draws - n_skipped >= _MIN_DRAWS or not n_unseen

    def to_share(counts: np.ndarray, total: int) -> Share:
        estimate, low, high = (counts / max(total, 1)).tolist()
        return Share(estimate if has_estimate else None, low, high, total)

    n_kept = n_labelled - sum(verdict.drop for verdict in on_labels)
    delivered = to_share(n_remaining + is_wrong.sum(), n_labelled)
    return Measurement(delivered, to_share(n_remaining, n_kept), n_draws, n_skipped)


def _count_unseen_errors(is_wrong: np.ndarray, is_drawn: np.ndarray, n_labelled: int) -> np.ndarray:
    """Estimate the wrong labels that the review has not seen, as [estimate, low, high].

    Let W labels be wrong before the review. When a draw is made, F of them have been found and N
    labelled samples are left to draw from, so it hits a wrong label with probability (W − F) / N,
    however the other samples were picked. The mean of these probabilities is linear in W. An
    interval for the share of hits among the draws therefore gives one for W. Hits with unequal
    probabilities vary less than a binomial count (Hoeffding, 1956), so the Clopper–Pearson
    interval errs on the wide side.
    """
    n_unseen = n_labelled - len(is_wrong)
    if not n_unseen:
        return np.zeros(3)
    pool_sizes = (n_labelled - np.arange(len(is_wrong)))[is_drawn]  # N
    hits, misses = is_wrong[is_drawn].sum(), np.sum(~is_wrong[is_drawn])
    # The mean probability of a hit, had the review found every wrong label.
    min_hit_rate = np.mean(np.cumsum(is_wrong[::-1])[::-1][is_drawn] / pool_sizes)
    low = special.betaincinv(hits, misses + 1, _TAIL) if hits else 0
    high = np.inf
    if misses:
        # Without this, unlucky draws could say with certainty that no wrong label is left.
        feasible_mass = special.betaincc(hits + 1, misses, min_hit_rate)
        high = special.betainccinv(hits + 1, misses, _TAIL * feasible_mass)
    hit_rates = np.array([hits / (hits + misses), low, high])
    return np.clip((hit_rates - min_hit_rate) / np.mean(1 / pool_sizes), 0, n_unseen)
