"""How many wrong labels remain, estimated from the samples that were drawn at random.

Let W labels be wrong before the review. When a draw is made, F of them have been found and N
labelled samples are left to draw from, so it hits a wrong label with the chance (W − F) / N,
however the other samples were picked. The mean of these chances is linear in W. An interval for
the share of hits among the draws therefore gives one for W. Hits with unequal chances vary less
than a binomial count (Hoeffding, 1956), so the Clopper–Pearson interval errs on the wide side.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from sgr_cli.audit.verdict import RANDOM, Verdict

_TAIL = 0.025
_FEWEST_DRAWS = 10  # with fewer, the middle of the interval says more of the prior than the data


@dataclass(frozen=True)
class Remaining:
    """Wrong labels as a share of `n_labels`, the labelled samples that have not been dropped."""

    share: float
    low: float
    high: float
    n_labels: int
    n_draws: int
    n_skipped: int  # draws without a verdict

    def sentence(self) -> str:
        draws = "1 random draw" if self.n_draws == 1 else f"{self.n_draws:,} random draws"
        if self.n_skipped:
            draws += f", of which {self.n_skipped:,} had no verdict"
        share = f"about {self.share:.1%}" if self.n_draws >= _FEWEST_DRAWS else "too early to say"
        return (
            f"Wrong labels that remain: {share} "
            f"(95% interval {self.low:.1%} to {self.high:.1%}, from {draws})."
        )


def estimate_remaining(verdicts: Sequence[Verdict], n_labelled: int) -> Remaining | None:
    """From verdicts in the order in which they came. None until a random draw has a verdict."""
    judged = [each for each in verdicts if each.given is not None]
    taken = [each for each in judged if each.settled or each.picked == RANDOM]
    drawn = np.array([each.picked == RANDOM for each in taken], bool)
    skipped = np.array([not each.settled for each in taken], bool)
    corrected = np.array([each.corrects for each in taken], bool)
    n_draws, n_skipped = int(drawn.sum()), int(skipped.sum())
    if n_draws == n_skipped:
        return None
    pools = (n_labelled - np.arange(len(taken)))[drawn]
    n_unseen = n_labelled - len(taken)

    def count_unseen(wrong: np.ndarray, above: float, pseudo_hits: float) -> float:
        """The count of wrong labels among the unseen that is exceeded with the chance `above`."""
        hits = wrong[drawn].sum()
        a, b = hits + pseudo_hits, n_draws - hits + 1 - pseudo_hits
        if a == 0 or b == 0:
            return 0 if a == 0 else n_unseen
        # The mean chance of a hit, had the review found every wrong label.
        least = np.mean(np.cumsum(wrong[::-1])[::-1][drawn] / pools)
        # Without this, unlucky draws could say with certainty that no wrong label is left.
        possible = special.betaincc(a, b, least) if pseudo_hits else 1
        rate = special.betainccinv(a, b, above * possible)
        return float(np.clip((rate - least) / np.mean(1 / pools), 0, n_unseen))

    # People skip the hard samples, so skipped draws count as right at one end, wrong at the other.
    low = count_unseen(corrected, 1 - _TAIL, 0)
    high = count_unseen(corrected | skipped, _TAIL, 1) + n_skipped
    middle = count_unseen(corrected, 0.5, 0.5) + count_unseen(corrected | skipped, 0.5, 0.5)
    n_labels = n_labelled - sum(each.drop for each in judged)
    share, low, high = np.array([(middle + n_skipped) / 2, low, high]) / max(n_labels, 1)
    return Remaining(float(share), float(low), float(high), n_labels, n_draws, n_skipped)
