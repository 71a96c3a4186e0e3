"""Combining the witnesses' votes, and letting doubted labels count for less."""

import numpy as np

from sgr_cli.detection.copies import FEWEST_TO_JUDGE
from sgr_cli.detection.witnesses import Witness

_LEAST_RELATIVE_SKILL = 0.8
_WORTH_OF_CHOICES = 0.8  # at 1, they lose a point of accuracy on small sets of faces
_LEAST_SIGNIFICANCE = 2.5
_HALF_TRUSTED = 2.0
_LEAST_SKILL = 0.1
_SMALL_CLASS, _LEAST_TRUST = 3.0, 0.7
_N_ROUNDS = 10
_SHARPNESS = 2.0


class Panel:
    """The witnesses, with a say for each, and their joint vote on the samples.

    `given` (n_samples, n_classes) holds the labels one-hot, or as shares for a set of near copies.

    - `votes` is a linear estimate of each sample's class chances, and `spread` its usual deviation.
    - `is_unanimous` tells where all witnesses that have a say favour the same class.
    """

    def __init__(self, witnesses: dict[str, Witness], given: np.ndarray) -> None:
        self.witnesses, self._given = witnesses, given
        self.counts = given.sum(axis=0, dtype=float)
        self._is_common = self.counts >= min(FEWEST_TO_JUDGE, self.counts.max())
        self.has_too_few = bool(self.counts @ (self.counts < FEWEST_TO_JUDGE) > len(given) / 2)
        self._ballots, self._shares = _centred(given)
        skill, correlation = self._weigh(rate=0.5)
        self._significance = _significance(correlation, self.counts)
        is_significant = self._significance >= _LEAST_SIGNIFICANCE
        self.agrees_with_labels = is_significant and skill >= _LEAST_SKILL
        if not self.has_too_few:
            self._deliberate()

    def votes_on(self, queries: np.ndarray) -> np.ndarray:
        """The joint vote on new samples.

        Beliefs can settle on a pattern that is not there. So the less clearly the given labels
        showed one, the more the vote falls back on the classes' shares.
        """
        votes = np.zeros((len(queries), len(self._shares)), queries.dtype)
        for name, weight in self._weights.items():
            votes += weight * self.witnesses[name].votes_on(queries, self._ballots)
        clarity = max(self._significance, 0.3) ** 2
        trust = 1.0 if self.has_too_few else clarity / (clarity + _HALF_TRUSTED**2)
        return trust * votes + self._shares

    def _weigh(self, rate: float) -> tuple[float, float]:
        """Give a say to the witnesses whose skill is near the best, and hear them.

        A witness's skill is the correlation of its votes with the given labels. Among many classes,
        a ridge code's slight votes for all the others drown that, however often it chooses right.
        So its first choices can stand in. Returns the best skill and the best plain correlation.
        """
        heard = {name: each.votes(self._ballots) for name, each in self.witnesses.items()}
        labels = _centred(self._given)[0]
        correlations = {name: _correlation(x, labels) for name, x in heard.items()}
        skills = {
            name: max(correlations[name], _WORTH_OF_CHOICES * _choices_correlation(x, labels))
            for name, x in heard.items()
        }
        worths = {
            name: max(skill, 1e-9)
            * (1 if name in ("fine ridge", "own model") else self._trust(rate))
            for name, skill in skills.items()
        }
        bar = _LEAST_RELATIVE_SKILL * max(worths.values())
        self.says = {name: x / bar - 1 for name, x in worths.items() if x > bar}
        if self.has_too_few:  # no skill can be measured
            self.says = {"neighbours": 1.0}
        self._combine(heard)
        estimates = (self._slope(heard[name]) * heard[name] + self._shares for name in self.says)
        self.is_unanimous = np.ptp([each.argmax(axis=1) for each in estimates], axis=0) == 0
        return max(skills.values()), max(correlations.values())

    def _trust(self, rate: float) -> float:
        """In small classes, the skill of the other witnesses is partly luck and echo."""
        size = self.counts[self._is_common].mean()
        return max(1 - (1 + 2 * rate) * (_SMALL_CLASS / size) ** 2, _LEAST_TRUST)

    def _combine(self, heard: dict[str, np.ndarray]) -> None:
        weights = {name: say / _norm(heard[name]) for name, say in self.says.items()}
        votes = np.zeros_like(self._ballots)
        for name, weight in weights.items():
            votes += weight * heard[name]
        slope = 1 / sum(weights.values()) if self.has_too_few else self._slope(votes)
        self._weights = {name: slope * weight for name, weight in weights.items()}
        votes *= slope
        votes += self._shares
        self.votes, self.spread = votes, max(float(votes.std(axis=1).mean()), 1e-6)

    def _slope(self, votes: np.ndarray) -> float:
        """The factor by which votes best match the ballots. It undoes a ridge code's shrinking."""
        return max(_dot(votes, self._ballots), 0.0) / _norm(votes) ** 2

    def _deliberate(self) -> None:
        """Move each sample's belief halfway to what the votes and its label imply, several times.

        A label that the others contradict thus loses its voice, and stops misleading them.
        """
        given, n_others = self._given, max(self._is_common.sum() - 1, 1)
        is_rare = given @ self._is_common == 0
        chance = n_others / (n_others + 1)
        beliefs, rate = given.copy(), chance / 2
        for _ in range(_N_ROUNDS):
            self._cast(beliefs, rate)
            self._combine({name: self.witnesses[name].votes(self._ballots) for name in self.says})
            odds = self.votes - self.votes.max(axis=1, keepdims=True)
            odds *= _SHARPNESS / self.spread
            np.exp(odds, out=odds)
            odds *= float(1 - rate - rate / n_others) * given + float(rate / n_others)
            odds /= odds.sum(axis=1, keepdims=True)
            odds[is_rare] = given[is_rare]  # too few others could vouch for such a label
            beliefs += odds
            beliefs /= 2
            rate = np.clip(1 - _dot(beliefs, given) / len(given), 0.02, 0.75 * chance)
        self._cast(beliefs, rate)
        self._weigh(rate)

    def _cast(self, beliefs: np.ndarray, rate: float) -> None:
        """Ballots that give each class its expected size, so that none swallows another."""
        sizes = self.counts.copy()
        sizes[self._is_common] = expected_sizes(sizes[self._is_common], rate)
        scales = sizes / (beliefs.sum(axis=0, dtype=float) + 1e-9)
        self._ballots, self._shares = _centred(beliefs * scales.astype(beliefs.dtype))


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


def _significance(skill: float, counts: np.ndarray) -> float:
    """By how many standard deviations a skill exceeds what meaningless labels would give.

    With class shares π, their skill has a variance of at most about
    2(Σπ² − 2Σπ³ + (Σπ²)²)/(n(1 − Σπ²)²), which is 2/n for two classes.
    """
    shares = counts / counts.sum()
    match = shares @ shares
    spread = np.sqrt(2 * max(match - 2 * np.sum(shares**3) + match**2, 1e-12) / counts.sum())
    return float(np.arctanh(np.clip(skill, 0, 0.999)) * (1 - match) / spread)


def _centred(beliefs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    shares = beliefs.mean(axis=0, dtype=float).astype(beliefs.dtype)
    return beliefs - shares, shares


def _dot(left: np.ndarray, right: np.ndarray) -> float:
    return float(np.einsum("ij,ij->i", left, right).sum(dtype=float))


def _correlation(votes: np.ndarray, labels: np.ndarray) -> float:
    return _dot(votes, labels) / (_norm(votes) * _norm(labels))


def _choices_correlation(votes: np.ndarray, labels: np.ndarray) -> float:
    """`_correlation`, with each sample's votes replaced by a single one for their leading class."""
    choices = votes.argmax(axis=1)
    spread = np.sqrt(len(choices) - np.sum(np.bincount(choices) ** 2) / len(choices)) + 1e-5
    return float(labels[np.arange(len(labels)), choices].sum(dtype=float) / spread / _norm(labels))


def _norm(votes: np.ndarray) -> float:
    return _dot(votes, votes) ** 0.5 + 1e-10
