"""The detector's second stage: EM on soft labels, and fits of the stacker to their scores.

A label that the other samples contradict loses weight, and so stops misleading their scores. The
price is feedback: after EM, a sample's own label has partly come back to it from its neighbours.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sgr_cli.detection.annotators import DawidSkene
from sgr_cli.detection.base_estimators import BaseLearner
from sgr_cli.detection.ensemble import Ensemble
from sgr_cli.detection.model import (
    INITIAL_NOISE_RATE,
    Stacker,
    compute_posterior,
    estimate_class_sizes,
    expected_transition,
    fit_stacker,
    label_likelihoods,
    uniform_transition,
)
from sgr_cli.detection.numeric import one_hot, softmax, weighted_sum
from sgr_cli.detection.observations import MIN_CLASS_SIZE, Observations

N_EM_ITERATIONS = 10  # the soft labels have converged by then
SHARPNESS = 2.0  # the root mean square of the logits in EM: high, so that wrong labels lose weight


class StandardisedScores:
    """Each base estimator's held-out scores for some soft labels, centred and at unit variance."""

    def __init__(self, estimators: Sequence[BaseLearner], soft_labels: np.ndarray) -> None:
        self._estimators, self._soft_labels = estimators, soft_labels
        self.values, self._scalers = [], []
        for estimator in estimators:
            raw = self._pad(estimator.held_out_scores(soft_labels))
            mean = (np.einsum("ij->j", raw, dtype=float) / len(raw)).astype(np.float32)
            scores = raw - mean
            scores -= np.einsum("ij->i", scores)[:, None] / scores.shape[1]
            variance = float(np.einsum("ij,ij->i", scores, scores).mean() / scores.shape[1])
            scale = variance**0.5 + 1e-4
            scores /= scale
            self.values.append(scores)
            self._scalers.append((mean, scale))

    def score_queries(self, queries: np.ndarray) -> list[np.ndarray]:
        """Score new samples, on the same scales."""
        return [
            (self._pad(estimator.query_scores(queries, self._soft_labels)) - mean) / scale
            for estimator, (mean, scale) in zip(self._estimators, self._scalers, strict=True)
        ]

    def _pad(self, scores: np.ndarray) -> np.ndarray:
        """Add a column for each class that a verdict has added since the estimator was fitted."""
        n_new = self._soft_labels.shape[1] - scores.shape[1]
        return np.pad(scores, [(0, 0), (0, n_new)]) if n_new else scores


@dataclass(frozen=True)
class StackedClassifier:
    """P(y | x): the base estimators' scores, and the stacker that was fitted to them."""

    scores: StandardisedScores
    stacker: Stacker
    class_counts: np.ndarray

    def held_out_logits(self) -> np.ndarray:
        return self.stacker.logits(self.scores.values)

    def predict_proba(self, queries: np.ndarray) -> np.ndarray:
        """Estimate the probability of each class for new samples."""
        # Where no estimator could prove itself, as in a tiny set, all of them still count a little.
        weights = self.stacker.weights + 0.05
        # Shrink the intercepts by the variance that small classes would give them by chance.
        intercepts, chance_variance = (
            self.stacker.intercepts,
            np.mean(2 / (self.class_counts + 0.5)),
        )
        intercepts = intercepts * (1 - chance_variance / max(intercepts.var(), chance_variance))
        return softmax(Stacker(weights, intercepts).logits(self.scores.score_queries(queries)))


@dataclass(frozen=True)
class EmResult:
    """What EM was run on and what it found, from which the later stages fit the model."""

    observed: Observations
    estimators: Sequence[BaseLearner]
    vote_model: DawidSkene | None
    sample_weight: np.ndarray
    logits_before: np.ndarray  # from the given labels, and so free of feedback
    logits_after: np.ndarray  # sharpened
    soft_labels: np.ndarray
    scores: StandardisedScores  # from those soft labels
    class_sizes: np.ndarray  # the expected number of samples in each true class

    def estimate_likelihoods(self, soft_labels: np.ndarray) -> np.ndarray:
        """Return Q[:, label] for each sample, with the Q that these soft labels imply."""
        if self.vote_model:
            return self.vote_model.likelihoods(soft_labels)
        transition = expected_transition(soft_labels, self.observed.audited_labels)
        return label_likelihoods(self.observed.labels, transition)

    def fit_classifier(
        self, likelihoods: np.ndarray, soft_labels: np.ndarray | None = None
    ) -> StackedClassifier:
        """Fit the stacker to the scores from some soft labels, by default those of EM."""
        scores = self.scores
        if soft_labels is not None:
            scores = StandardisedScores(self.estimators, soft_labels)
        clamped = self.observed.clamp(likelihoods.copy())
        stacker = fit_stacker(scores.values, clamped, self.sample_weight, self.class_sizes)
        return StackedClassifier(scores, stacker, self.observed.class_counts)


def run_em(ensemble: Ensemble, observed: Observations) -> EmResult:
    """Move each sample's soft label halfway to its posterior and score again, several times.

    With single labels, the noise is taken to be uniform and the stacker's weights stay as they
    were first fitted. With votes, the transition matrices and the stacker are fitted in each round.
    """
    labels, counts, n_classes = observed.current_labels, observed.class_counts, observed.n_classes
    estimators = ensemble.get_estimators(observed)
    vote_model = DawidSkene(observed.votes, len(labels), n_classes) if observed.votes else None
    sample_weight = _compute_sample_weight(ensemble.groups, labels)
    # Too few other samples could confirm a label of a rare class, so it is left as it is.
    is_rare = (labels >= 0) & (counts[labels] < MIN_CLASS_SIZE)
    unverified = np.flatnonzero(observed.is_unverified)
    chance_error = 1 - 1 / max(int(np.sum(counts >= MIN_CLASS_SIZE)), 2)

    def compute_likelihoods(soft_labels: np.ndarray, noise_rate: float) -> np.ndarray:
        if vote_model:
            return observed.clamp(vote_model.likelihoods(soft_labels))
        return observed.clamp(label_likelihoods(labels, uniform_transition(n_classes, noise_rate)))

    soft_labels = one_hot(labels, n_classes)
    if vote_model:
        soft_labels[unverified] = vote_model.vote_shares()[unverified]
    soft_labels[labels < 0] = counts / max(counts.sum(), 1)
    scores = StandardisedScores(estimators, soft_labels)
    likelihoods = compute_likelihoods(soft_labels, INITIAL_NOISE_RATE)
    stacker = fit_stacker(scores.values, likelihoods, sample_weight, counts)
    logits_before = stacker.logits(scores.values)
    weights = stacker.weights * [estimator.weight_in_em for estimator in estimators]
    noise_rate, sizes = chance_error / 2, counts
    for _ in range(N_EM_ITERATIONS):
        # E-step
        likelihoods = compute_likelihoods(soft_labels, noise_rate)
        if vote_model:
            stacker = fit_stacker(scores.values, likelihoods, sample_weight, sizes)
            logits = stacker.logits(scores.values)
        else:
            logits = _sharpened_logits(weights, scores.values)
        posterior = compute_posterior(logits, likelihoods)
        posterior[is_rare] = soft_labels[is_rare]
        soft_labels = (soft_labels + posterior) / 2
        # M-step
        agreement = soft_labels[unverified, labels[unverified]].mean() if len(unverified) else 1.0
        noise_rate = float(np.clip(1 - agreement, 0.02, 0.75 * chance_error))
        totals = np.einsum("ij->j", soft_labels[labels >= 0], dtype=float)
        sizes = totals if vote_model else estimate_class_sizes(counts, noise_rate)
        # Each class keeps its expected size, so that none swallows another.
        class_weight = (sizes / (totals + 1e-9)).astype(np.float32)
        scores = StandardisedScores(estimators, class_weight * soft_labels)
    logits_after = _sharpened_logits(weights, scores.values) + np.log(sizes + 0.5, dtype=np.float32)
    return EmResult(
        observed=observed,
        estimators=estimators,
        vote_model=vote_model,
        sample_weight=sample_weight,
        logits_before=logits_before,
        logits_after=logits_after,
        soft_labels=soft_labels,
        scores=scores,
        class_sizes=sizes,
    )


def _compute_sample_weight(groups: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Count m equal labels in a group as √m: they may have been given once, or one by one."""
    keys = groups.astype(np.int64) * (labels.max() + 2) + labels
    _, inverse, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    return (labels >= 0) / np.sqrt(sizes[inverse])


def _sharpened_logits(weights: np.ndarray, scores: Sequence[np.ndarray]) -> np.ndarray:
    """Scale the weighted scores to a fixed size, since wrong labels make a fit underconfident."""
    logits = weighted_sum(weights, scores)
    root_mean_squares = np.sqrt(np.einsum("ij,ij->i", logits, logits) / logits.shape[1])
    logits *= SHARPNESS / (float(root_mean_squares.mean()) + 1e-9)
    return logits
