"""Combining the witnesses' votes, and letting doubted labels count for less."""

import numpy as np

from sgr_cli.detection.copies import FEWEST_TO_JUDGE
from sgr_cli.detection.witnesses import Witness

_LEAST_RELATIVE_SKILL = 0.8
_LEAST_SIGNIFICANCE = 2.5
_LEAST_SKILL = 0.1
_N_ROUNDS = 10
_SHARPNESS = 2.0


class Panel:
    """The witnesses, with a say for each, and the ballots on which they vote.

    `given` (n_samples, n_classes) holds the labels one-hot, or as shares for a set of near copies.
    """

    def __init__(self, witnesses: dict[str, Witness], given: np.ndarray) -> None:
        self.witnesses, self._given = witnesses, given
        self._counts = given.sum(axis=0, dtype=float)
        self._is_common = self._counts >= min(FEWEST_TO_JUDGE, self._counts.max())
        self.has_too_few = bool(self._counts @ (self._counts < FEWEST_TO_JUDGE) > len(given) / 2)
        self._weigh(*_centred(given))

    @property
    def agrees_with_labels(self) -> bool:
        """Whether the best witness follows the labels clearly better than chance would let it.

        For meaningless labels with class shares π, a skill has a variance of at most about
        2(Σπ² − 2Σπ³ + (Σπ²)²)/(n(1 − Σπ²)²), which is 2/n for two classes.
        """
        shares = self._counts / len(self._given)
        match = shares @ shares
        spread = np.sqrt(2 * max(match - 2 * np.sum(shares**3) + match**2, 0) / len(self._given))
        excess = np.arctanh(np.clip(self._skill, 0, 0.999)) * (1 - match)
        return bool(self._skill >= _LEAST_SKILL and excess >= _LEAST_SIGNIFICANCE * spread)

    def deliberate(self) -> None:
        """Move each sample's belief halfway to what the votes and its label imply, several times.

        A label that the others contradict thus loses its voice, and stops misleading them.
        """
        given, n_others = self._given, max(self._is_common.sum() - 1, 1)
        is_rare = given @ self._is_common == 0
        chance = n_others / (n_others + 1)
        beliefs, rate = given.copy(), chance / 2
        for _ in range(_N_ROUNDS):
            self._ballots, self._shares = self._balanced(beliefs, rate)
            odds = self.hear()
            odds -= odds.max(axis=1, keepdims=True)
            odds *= _SHARPNESS / self.spread
            np.exp(odds, out=odds)
            odds *= (1 - rate - rate / n_others) * given + rate / n_others
            odds /= odds.sum(axis=1, keepdims=True)
            odds[is_rare] = given[is_rare]  # too few others could vouch for such a label
            beliefs += odds
            beliefs /= 2
            rate = float(np.clip(1 - _dot(beliefs, given) / len(given), 0.02, 0.75 * chance))
        self._weigh(*self._balanced(beliefs, rate))

    def hear(self) -> np.ndarray:
        """The panel's linear estimate of each sample's class chances. It sets `spread`."""
        votes, self._weights = np.zeros_like(self._ballots), {}
        for name, say in self.says.items():
            own = self.witnesses[name].votes(self._ballots)
            self._weights[name] = say / (_dot(own, own) ** 0.5 + 1e-10)
            votes += self._weights[name] * own
        # Ridge codes shrink their votes, and this slope undoes that.
        self._slope = max(_dot(votes, self._ballots), 0.0) / (_dot(votes, votes) + 1e-20)
        if self.has_too_few:  # there is nothing to measure it on
            self._slope = 1 / sum(self._weights.values())
        votes *= self._slope
        votes += self._shares
        self.spread = max(float(votes.std(axis=1).mean()), 1e-6)
        return votes

    def is_unanimous(self) -> np.ndarray:
        """For each sample, whether all witnesses that have a say favour the same class."""
        favourites = []
        for name in self.says:
            votes = self.witnesses[name].votes(self._ballots)
            slope = max(_dot(votes, self._ballots), 0.0) / (_dot(votes, votes) + 1e-20)
            favourites.append((slope * votes + self._shares).argmax(axis=1))
        return np.ptp(favourites, axis=0) == 0

    def hear_on(self, queries: np.ndarray) -> np.ndarray:
        """The same estimate for new samples, on the scale that `hear` last found."""
        votes = np.zeros((len(queries), len(self._shares)), queries.dtype)
        for name, weight in self._weights.items():
            votes += weight * self.witnesses[name].votes_on(queries, self._ballots)
        return self._slope * votes + self._shares

    def _weigh(self, ballots: np.ndarray, shares: np.ndarray) -> None:
        """A witness's skill is its votes' correlation with the labels. The near-best get a say."""
        self._ballots, self._shares = ballots, shares
        labels, skills = _centred(self._given)[0], {}
        for name, witness in self.witnesses.items():
            votes = witness.votes(ballots)
            skills[name] = (
                _dot(votes, labels) / (_dot(votes, votes) * _dot(labels, labels) + 1e-20) ** 0.5
            )
        self._skill = max(skills.values())
        worths = {name: max(x, 1e-9) * self.witnesses[name].trust for name, x in skills.items()}
        bar = _LEAST_RELATIVE_SKILL * max(worths.values())
        self.says = {name: x / bar - 1 for name, x in worths.items() if x > bar}
        if self.has_too_few:
            self.says = {"neighbours": 1.0}

    def _balanced(self, beliefs: np.ndarray, rate: float) -> tuple[np.ndarray, np.ndarray]:
        """Ballots that give each class its expected size, so that none swallows another."""
        sizes = self._counts.copy()
        sizes[self._is_common] = expected_sizes(sizes[self._is_common], rate)
        return _centred(beliefs * (sizes / (beliefs.sum(axis=0) + 1e-9)).astype(beliefs.dtype))


def expected_sizes(counts: np.ndarray, rate: float) -> np.ndarray:
    """The true class sizes, from the counts of labels with uniform noise at a rate ρ.

    Noise scales a size's distance from the mean m by 1 − ρC/(C − 1), and adds a variance of
    ρ(2 − ρ)m. Shrink away that share of the counts' variance, then undo the scaling.
    """
    mean, n_classes = counts.mean(), len(counts)
    if n_classes < 2:
        return counts
    by_chance = rate * (2 - rate) * mean
    real_share = 1 - by_chance / max(counts.var(ddof=1), by_chance)
    sizes = mean + real_share * (counts - mean) / (1 - rate * n_classes / (n_classes - 1))
    return np.maximum(sizes, counts / 4)


def _centred(beliefs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    shares = beliefs.mean(axis=0, dtype=float).astype(beliefs.dtype)
    return beliefs - shares, shares


def _dot(left: np.ndarray, right: np.ndarray) -> float:
    return float(np.einsum("ij,ij->i", left, right).sum(dtype=float))
