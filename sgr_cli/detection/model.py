"""Fits of the model in `detector.py`, each to one more kind of evidence."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sgr_cli.detection.annotators import Crowd
from sgr_cli.detection.constants import FEWEST_TO_JUDGE, FIRST_RATE, N_EM_ITERATIONS
from sgr_cli.detection.em import StandardScores, run_em
from sgr_cli.detection.ensemble import Ensemble
from sgr_cli.detection.evidence import Observations
from sgr_cli.detection.likelihood import Fit, Odds, fit_likelihood, one_hot, softmax
from sgr_cli.detection.noise import (
    implied_confusions,
    likelihood_rows,
    random_flips,
    seen_confusions,
)
from sgr_cli.detection.rate import Rates
from sgr_cli.detection.revision import revised


@dataclass(frozen=True)
class Predictor:
    """P(y | x): the base estimators' scores, and how they are weighed."""

    scores: StandardScores
    fit: Fit
    counts: np.ndarray  # of each class's labels

    def logits(self) -> np.ndarray:
        return self.fit.logits(self.scores.values)

    def predict_proba(self, queries: np.ndarray) -> np.ndarray:
        """Estimate the probability of each class for new samples."""
        # Where no estimator could prove itself, as in a tiny set, all of them still count a little.
        weights = self.fit.weights + 0.05
        # Offsets that differ no more than small classes' do by chance are evened out.
        offsets, by_chance = self.fit.offsets, np.mean(2 / (self.counts + 0.5))
        fit = Fit(weights, offsets * (1 - by_chance / max(offsets.var(), by_chance)))
        return softmax(fit.logits(self.scores.of_queries(queries)))


class Model:
    """What the fits share: the evidence, the base estimators, and their scores after EM."""

    def __init__(self, ensemble: Ensemble, evidence: Observations) -> None:
        self._ensemble, self._evidence = ensemble, evidence
        self._estimators = ensemble.estimators(evidence)
        self._labels, self._n_classes = evidence.audited_labels, evidence.n_classes
        votes = evidence.votes
        self.crowd = Crowd(votes, len(self._labels), self._n_classes) if votes else None
        self.sample_weights = _sample_weights(ensemble.groups, evidence.best_labels)
        self.em = run_em(self._estimators, evidence, self.crowd, self.sample_weights)

    def from_labels(self, rates: Rates) -> tuple[Odds, Predictor]:
        """Fit with as much noise as there may be, and judge with as little as there surely is."""
        labels, scores = self._evidence.labels, self.em.scores
        if self.crowd:
            likelihoods = self.crowd.likelihoods(self.em.soft_labels)
            predictor = self._fit(scores, likelihoods)
            self.crowd.hold_lone_votes(
                likelihoods, self.em.soft_labels, self._labels, rates.for_flags
            )
            return Odds(predictor.logits(), np.log(likelihoods)), predictor

        def at(rate: float, predictor: Predictor) -> np.ndarray:
            return likelihood_rows(labels, seen_confusions(predictor.logits(), self._labels, rate))

        flips = random_flips(self._n_classes, FIRST_RATE)
        rough = self._fit(scores, likelihood_rows(labels, flips))
        predictor = self._fit(scores, at(rates.ceiling, rough))
        # The likelihood takes some wrong labels for overlap, which separated classes rule out.
        logits = predictor.logits() * (1 + rates.separation)
        by_label = np.log(at(rates.for_flags, predictor))
        return Odds(logits, by_label, before_em=self.em.first_logits), predictor

    def scores_for_bound(self) -> list[np.ndarray]:
        """Score by all given labels, before EM favours the trusted ones, and by those alone."""
        targets = one_hot(self._evidence.labels, self._n_classes)
        return StandardScores(self._estimators, targets).values + self._scores_of_trusted

    def from_trusted(self, before: Odds) -> tuple[Odds, Predictor]:
        """Calibrate on the trusted samples, and find the others' confusions by EM.

        Their class sizes are found too, as in Saerens, Latinne and Decaestecker (2002), since
        the trusted samples may have others. A label that too few of those have keeps its odds.
        """
        evidence, is_audited = self._evidence, self._evidence.is_audited
        targets = one_hot(evidence.labels, self._n_classes)
        scores = [*self.em.scores.values, *self._scores_of_trusted]
        weights = self.sample_weights * evidence.is_trusted
        fit = fit_likelihood(scores, targets, weights, weights @ targets)
        by_features = fit.logits(scores) - np.log(weights @ targets + 0.5, dtype=np.float32)
        n_trusted = targets[evidence.is_trusted].sum(axis=0)
        is_covered = (n_trusted >= FEWEST_TO_JUDGE)[evidence.labels, None]
        soft_labels = (1 - FIRST_RATE) * targets + FIRST_RATE / self._n_classes
        for _ in range(3 * N_EM_ITERATIONS):
            logits = by_features + np.log(soft_labels[is_audited].sum(axis=0) + 0.5)
            by_label = np.log(self._likelihoods(soft_labels))
            odds = Odds(
                np.where(is_covered, logits, before.by_others),
                np.where(is_covered, by_label, before.by_label),
                is_calibrated=True,
            )
            soft_labels = odds.posterior(evidence)
        return odds, self._refit(soft_labels)[0]

    def from_verdicts(self, before: Odds) -> tuple[Odds, Predictor]:
        """Revise the odds, score again by the soft labels that this gives, and revise those."""
        samples, evidence = self._ensemble.graph.samples, self._evidence
        predictor, likelihoods = self._refit(revised(samples, evidence, before).posterior(evidence))
        odds = Odds(predictor.logits(), np.log(likelihoods), is_calibrated=before.is_calibrated)
        return revised(samples, evidence, odds), predictor

    @cached_property
    def _scores_of_trusted(self) -> list[np.ndarray]:
        targets = one_hot(self._evidence.labels, self._n_classes)
        return StandardScores(self._ensemble.of_trusted, targets).values

    def _likelihoods(self, soft_labels: np.ndarray) -> np.ndarray:
        """Q[·, label] for each sample, with the confusions that these soft labels imply."""
        if self.crowd:
            return self.crowd.likelihoods(soft_labels)
        return likelihood_rows(self._evidence.labels, implied_confusions(soft_labels, self._labels))

    def _refit(self, soft_labels: np.ndarray) -> tuple[Predictor, np.ndarray]:
        likelihoods = self._likelihoods(soft_labels)
        return self._fit(StandardScores(self._estimators, soft_labels), likelihoods), likelihoods

    def _fit(self, scores: StandardScores, likelihoods: np.ndarray) -> Predictor:
        settled = self._evidence.settled(likelihoods.copy())
        fit = fit_likelihood(scores.values, settled, self.sample_weights, self.em.sizes)
        return Predictor(scores, fit, self._evidence.counts)


def _sample_weights(groups: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Count m equal labels in a group as √m: they may have been given once, or one by one."""
    keys = groups.astype(np.int64) * (labels.max() + 2) + labels
    _, members, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    return (labels >= 0) / np.sqrt(sizes[members])
