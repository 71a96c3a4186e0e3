"""EM on soft labels: a label that the others contradict loses weight, and stops misleading them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sgr_cli.detection.annotators import Crowd
from sgr_cli.detection.constants import FEWEST_TO_JUDGE, FIRST_RATE, N_EM_ITERATIONS, SHARPNESS
from sgr_cli.detection.ensemble import Estimator
from sgr_cli.detection.evidence import Observations
from sgr_cli.detection.likelihood import fit_likelihood, one_hot, posterior_of, weighted_sum
from sgr_cli.detection.noise import expected_sizes, likelihood_rows, random_flips


class StandardScores:
    """Each base estimator's scores given some soft labels, centred and scaled to unit spread."""

    def __init__(self, estimators: Sequence[Estimator], soft_labels: np.ndarray) -> None:
        self._estimators, self._soft_labels = estimators, soft_labels
        self.values, self._scales = [], []
        for estimator in estimators:
            raw = self._widened(estimator.scores(soft_labels))
            centre = (np.einsum("ij->j", raw, dtype=float) / len(raw)).astype(np.float32)
            scores = raw - centre
            scores -= np.einsum("ij->i", scores)[:, None] / scores.shape[1]
            spread = float(np.einsum("ij,ij->i", scores, scores).mean() / scores.shape[1]) ** 0.5
            scores /= spread + 1e-4
            self.values.append(scores)
            self._scales.append((centre, spread + 1e-4))

    def of_queries(self, queries: np.ndarray) -> list[np.ndarray]:
        """Score new samples, on the same scales."""
        return [
            (self._widened(estimator.scores_of(queries, self._soft_labels)) - centre) / spread
            for estimator, (centre, spread) in zip(self._estimators, self._scales, strict=True)
        ]

    def _widened(self, scores: np.ndarray) -> np.ndarray:
        """Add a column for each class that a verdict has added since the estimator was fitted."""
        n_new = self._soft_labels.shape[1] - scores.shape[1]
        return np.pad(scores, [(0, 0), (0, n_new)]) if n_new else scores


@dataclass(frozen=True)
class EmResult:
    """The state before and after EM, in which a label partly echoes back from its neighbours."""

    first_logits: np.ndarray  # from the given labels
    last_logits: np.ndarray  # sharpened
    scores: StandardScores  # from the last soft labels
    soft_labels: np.ndarray
    sizes: np.ndarray  # the expected size of each class


def run_em(
    estimators: Sequence[Estimator],
    evidence: Observations,
    crowd: Crowd | None,
    sample_weights: np.ndarray,
) -> EmResult:
    """Move each sample's soft label halfway to its posterior and score again, several times."""
    labels, counts, n_classes = evidence.best_labels, evidence.counts, evidence.n_classes
    # Too few others could vouch for a label of a rare class, so it stands.
    is_rare = (labels >= 0) & (counts[labels] < FEWEST_TO_JUDGE)
    is_open = np.flatnonzero(evidence.open_labels >= 0)
    error_of_guessing = 1 - 1 / max(int(np.sum(counts >= FEWEST_TO_JUDGE)), 2)

    def likelihoods(soft_labels: np.ndarray, rate: float) -> np.ndarray:
        if crowd:
            return evidence.settled(crowd.likelihoods(soft_labels))
        return evidence.settled(likelihood_rows(labels, random_flips(n_classes, rate)))

    soft_labels = one_hot(labels, n_classes)
    if crowd:
        stands = labels == evidence.open_labels
        soft_labels[stands] = crowd.shares()[stands]
    soft_labels[labels < 0] = counts / max(counts.sum(), 1)
    scores = StandardScores(estimators, soft_labels)
    fit = fit_likelihood(
        scores.values, likelihoods(soft_labels, FIRST_RATE), sample_weights, counts
    )
    first_logits, rate, sizes = fit.logits(scores.values), error_of_guessing / 2, counts
    weights = fit.weights * [estimator.weight_in_em for estimator in estimators]
    for _ in range(N_EM_ITERATIONS):
        rows = likelihoods(soft_labels, rate)
        if crowd:
            fit = fit_likelihood(scores.values, rows, sample_weights, sizes)
            logits = fit.logits(scores.values)
        else:
            logits = _sharpened_logits(weights, scores.values)
        posterior = posterior_of(logits, rows)
        posterior[is_rare] = soft_labels[is_rare]
        soft_labels = (soft_labels + posterior) / 2
        overruled = 1 - soft_labels[is_open, labels[is_open]].mean() if len(is_open) else 0.0
        rate = float(np.clip(overruled, 0.02, 0.75 * error_of_guessing))
        totals = np.einsum("ij->j", soft_labels[labels >= 0], dtype=float)
        sizes = totals if crowd else expected_sizes(counts, rate)
        # Each class keeps its expected size, so that none swallows another.
        factors = (sizes / (totals + 1e-9)).astype(np.float32)
        scores = StandardScores(estimators, factors * soft_labels)
    last_logits = _sharpened_logits(weights, scores.values) + np.log(sizes + 0.5, dtype=np.float32)
    return EmResult(first_logits, last_logits, scores, soft_labels, sizes)


def _sharpened_logits(weights: np.ndarray, scores: Sequence[np.ndarray]) -> np.ndarray:
    """Scale the weighted scores to a fixed spread, since wrong labels make a fit too unsure."""
    logits = weighted_sum(weights, scores)
    spreads = np.sqrt(np.einsum("ij,ij->i", logits, logits) / logits.shape[1])
    logits *= SHARPNESS / (float(spreads.mean()) + 1e-9)
    return logits
