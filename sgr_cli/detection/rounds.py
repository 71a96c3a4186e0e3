"""Rounds of beliefs: a label that the others contradict loses weight, and stops misleading them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sgr_cli.detection.annotators import Crowd
from sgr_cli.detection.constants import FEWEST_TO_JUDGE, FIRST_RATE, N_ROUNDS, SHARPNESS
from sgr_cli.detection.evidence import Evidence
from sgr_cli.detection.likelihood import fit_likelihood, one_hot, posterior_of, weighted_sum
from sgr_cli.detection.noise import expected_sizes, likelihood_rows, random_flips
from sgr_cli.detection.panel import Witness


class Hearing:
    """The witnesses' votes given some beliefs, each centred and scaled to unit spread."""

    def __init__(self, witnesses: Sequence[Witness], beliefs: np.ndarray) -> None:
        self._witnesses, self._beliefs = witnesses, beliefs
        self.votes, self._scales = [], []
        for witness in witnesses:
            raw = self._widened(witness.votes(beliefs))
            centre = (np.einsum("ij->j", raw, dtype=float) / len(raw)).astype(np.float32)
            votes = raw - centre
            votes -= np.einsum("ij->i", votes)[:, None] / votes.shape[1]
            spread = float(np.einsum("ij,ij->i", votes, votes).mean() / votes.shape[1]) ** 0.5
            votes /= spread + 1e-4
            self.votes.append(votes)
            self._scales.append((centre, spread + 1e-4))

    def votes_on(self, queries: np.ndarray) -> list[np.ndarray]:
        return [
            (witness.votes_on(queries, self._beliefs) - centre) / spread
            for witness, (centre, spread) in zip(self._witnesses, self._scales, strict=True)
        ]

    def _widened(self, votes: np.ndarray) -> np.ndarray:
        """With a column for each class that a verdict has added since the witness was fitted."""
        n_new = self._beliefs.shape[1] - votes.shape[1]
        return np.pad(votes, [(0, 0), (0, n_new)]) if n_new else votes


@dataclass(frozen=True)
class Outcome:
    first_logits: np.ndarray  # before the rounds, in which a label echoes back from its neighbours
    last_logits: np.ndarray
    hearing: Hearing  # after them
    beliefs: np.ndarray
    sizes: np.ndarray  # the expected size of each class


def deliberate(
    witnesses: Sequence[Witness],
    evidence: Evidence,
    labels: np.ndarray,
    crowd: Crowd | None,
    importance: np.ndarray,
) -> Outcome:
    """Move each sample's belief halfway to its posterior, several times, starting from `labels`."""
    n_classes = evidence.n_classes
    counts = np.bincount(labels[labels >= 0], minlength=n_classes)
    # Too few others could vouch for a label of a rare class, so it stands.
    is_rare = (labels >= 0) & (counts[labels] < FEWEST_TO_JUDGE)
    is_open = np.flatnonzero(evidence.open_labels >= 0)
    chance = 1 - 1 / max(int(np.sum(counts >= FEWEST_TO_JUDGE)), 2)

    def likelihoods(beliefs: np.ndarray, rate: float) -> np.ndarray:
        if crowd:
            return evidence.settled(crowd.likelihoods(beliefs))
        return evidence.settled(likelihood_rows(labels, random_flips(n_classes, rate)))

    beliefs = one_hot(labels, n_classes)
    if crowd:
        stands = labels == evidence.open_labels
        beliefs[stands] = crowd.shares()[stands]
    beliefs[labels < 0] = counts / max(counts.sum(), 1)
    hearing = Hearing(witnesses, beliefs)
    fit = fit_likelihood(hearing.votes, likelihoods(beliefs, FIRST_RATE), importance, counts)
    first_logits, rate, sizes = fit.logits(hearing.votes), chance / 2, counts
    weights = fit.weights * [witness.share_in_rounds for witness in witnesses]
    for _ in range(N_ROUNDS):
        rows = likelihoods(beliefs, rate)
        if crowd:
            logits = fit_likelihood(hearing.votes, rows, importance, sizes).logits(hearing.votes)
        else:
            logits = _bold_logits(weights, hearing.votes)
        posterior = posterior_of(logits, rows)
        posterior[is_rare] = beliefs[is_rare]
        beliefs = (beliefs + posterior) / 2
        overruled = 1 - beliefs[is_open, labels[is_open]].mean() if len(is_open) else 0.0
        rate = float(np.clip(overruled, 0.02, 0.75 * chance))
        totals = np.einsum("ij->j", beliefs[labels >= 0], dtype=float)
        sizes = totals if crowd else expected_sizes(counts, rate)
        # Each class keeps its expected size, so that none swallows another.
        hearing = Hearing(witnesses, beliefs * (sizes / (totals + 1e-9)).astype(np.float32))
    last_logits = _bold_logits(weights, hearing.votes) + np.log(sizes + 0.5, dtype=np.float32)
    return Outcome(first_logits, last_logits, hearing, beliefs, sizes)


def _bold_logits(weights: np.ndarray, votes: Sequence[np.ndarray]) -> np.ndarray:
    logits = weighted_sum(weights, votes)
    spreads = np.sqrt(np.einsum("ij,ij->i", logits, logits) / logits.shape[1])
    logits *= SHARPNESS / (float(spreads.mean()) + 1e-9)
    return logits
