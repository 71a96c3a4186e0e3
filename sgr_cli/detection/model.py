"""The detector's model: stacked base estimators, with a transition matrix for the label noise.

A sample x has a hidden true class y. Each base estimator k gives it a score sₖ(x) for every class,
without seeing the labels of the sample, its group or its near-duplicates. Then

    P(y | x)             = softmax(Σₖ wₖ·sₖ(x) + b),  with w ≥ 0      `Stacker`
    P(label = j | y = i) = Q[i, j]                                     the transition matrix
    P(y | x, label)      ∝ P(y | x)·Q[y, label]                        `LogPosterior`

`fit_stacker` finds the w and b that maximise Σ log Σᵢ P(y = i | x)·Q[i, label] over the samples.
With several annotators each has a Q of their own (see `annotators.py`). For a trusted or reviewed
sample, y is observed. The noise rate is the share of labels off the diagonal of Q.

Throughout the package, `likelihoods` is an array (n_samples, n_classes) whose rows are the columns
Q[:, label]. A row is flat for a sample without a label, and one-hot where y is observed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from sgr_cli.detection.numeric import normalise_rows, one_hot, softmax, weighted_sum
from sgr_cli.detection.observations import MIN_CLASS_SIZE, Observations

INITIAL_NOISE_RATE = 0.1  # assumed until the rate has been estimated
PROBA_SMOOTHING = 0.02  # added to a classifier's probabilities before their log: none is certain

# The L2 penalties of the stacker
_WEIGHT_PENALTY = 0.03  # keeps w finite where the classes are separable
_WEIGHT_VARIANCE_PENALTY = 0.5  # keeps w uniform until the labels show which estimator is better
_INTERCEPT_PENALTY = 2.0  # holds b near the log of the class sizes
_MAX_FIT_ROWS, _MAX_FIT_CELLS = 5_000, 1_000_000  # more would hardly change so few parameters

_PSEUDO_ERRORS = 2.0  # for each pair of classes, since fewer errors than that show no pattern
_MAX_WRONG_PER_LABEL = 0.5  # of a class's labels, so that a small class is never explained away
_MAX_FLIP_PROBABILITY = 0.9  # of a true class


@dataclass(frozen=True)
class Stacker:
    """The parameters of P(y | x), which combine the base estimators' scores."""

    weights: np.ndarray  # w, for each base estimator
    intercepts: np.ndarray  # b, for each class

    def logits(self, scores: Sequence[np.ndarray]) -> np.ndarray:
        logits = weighted_sum(self.weights, scores)
        logits += self.intercepts.astype(np.float32)
        return logits


@dataclass(frozen=True)
class LogPosterior:
    """The two terms of log P(y | x, label), each up to a constant in each row."""

    prior: np.ndarray  # log P(y | x), which rests on the other samples alone
    likelihood: np.ndarray  # log Q[y, label], for the sample's own label or votes
    verdict_weight: float = 0.0  # from 0 to 1: how far verdicts have shaped the terms
    is_calibrated: bool = False  # on trusted samples
    prior_before_em: np.ndarray | None = None  # only if single labels are all that is known

    @property
    def joint(self) -> np.ndarray:
        return self.prior + self.likelihood

    def proba(self, observed: Observations) -> np.ndarray:
        """Return P(y | x, label), which is one-hot where the true class is known."""
        return compute_posterior(self.joint, observed.clamp(np.ones_like(self.likelihood)))


def compute_posterior(logits: np.ndarray, likelihoods: np.ndarray) -> np.ndarray:
    """Apply Bayes' rule to the prior softmax(logits)."""
    joint = softmax(logits)
    joint += 1e-30  # a verdict overrules even a probability of 0
    joint *= likelihoods
    return normalise_rows(joint)


def fit_stacker(
    scores: Sequence[np.ndarray],
    likelihoods: np.ndarray,
    sample_weight: np.ndarray,
    class_sizes: np.ndarray,
) -> Stacker:
    """Maximise the penalised likelihood over w ≥ 0 and b, on a subsample of a large set."""
    rows, sample_weight = subsample(sample_weight, len(class_sizes))
    stack, likelihoods = np.array([matrix[rows] for matrix in scores]), likelihoods[rows]
    n_weights, log_sizes = len(scores), np.log(class_sizes + 0.5)
    centring = np.eye(n_weights) - 1 / n_weights
    weight_penalties = _WEIGHT_PENALTY * np.eye(n_weights) + _WEIGHT_VARIANCE_PENALTY * centring
    total = max(sample_weight.sum(), 1.0)

    def objective(params: np.ndarray) -> tuple[float, np.ndarray]:
        weights, shifts = params[:n_weights], params[n_weights:]
        logits = Stacker(weights, log_sizes + shifts).logits(list(stack))
        loss, logit_gradient = negative_log_likelihood(logits, likelihoods, sample_weight)
        gradient = np.append(np.tensordot(stack, logit_gradient, 2), logit_gradient.sum(axis=0))
        penalty_gradient = np.append(weight_penalties @ weights, _INTERCEPT_PENALTY * shifts)
        return (loss + penalty_gradient @ params / 2) / total, (gradient + penalty_gradient) / total

    start = np.repeat([1.5 / n_weights, 0.0], [n_weights, len(class_sizes)])
    bounds = [(0, None)] * n_weights + [(None, None)] * len(class_sizes)
    options = {"ftol": 1e-6, "maxiter": 60}
    params = minimize(objective, start, jac=True, bounds=bounds, options=options).x
    return Stacker(params[:n_weights], log_sizes + params[n_weights:])


def negative_log_likelihood(
    logits: np.ndarray, likelihoods: np.ndarray, sample_weight: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the loss −Σ log P(label | x), and its gradient with respect to the logits."""
    proba = softmax(logits)
    joint = (proba + 1e-30) * likelihoods
    marginals = joint.sum(axis=1, keepdims=True)
    gradient = (proba - joint / marginals) * sample_weight[:, None].astype(logits.dtype)
    return float(-sample_weight @ np.log(marginals[:, 0])), gradient


def subsample(sample_weight: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Draw enough rows for a fit by importance sampling, and return them with new weights."""
    n_wanted = min(_MAX_FIT_ROWS, _MAX_FIT_CELLS // n_classes)
    rows = np.flatnonzero(sample_weight)
    if len(rows) <= n_wanted:
        return rows, sample_weight[rows]
    inclusion = np.minimum(n_wanted * sample_weight / sample_weight.sum(), 1)
    rows = np.flatnonzero(np.random.default_rng(0).random(len(inclusion)) < inclusion)
    weights = sample_weight[rows] / inclusion[rows]
    return rows, weights * sample_weight[rows].sum() / weights.sum()


def label_likelihoods(labels: np.ndarray, transition: np.ndarray) -> np.ndarray:
    """Return each label's column of the transition matrix. The label −1 gets a flat row."""
    return np.vstack([transition.T, np.ones(len(transition))]).astype(np.float32)[labels]


def uniform_transition(n_classes: int, noise_rate: float) -> np.ndarray:
    """Return the transition matrix of labels that flip to every other class alike."""
    flip = noise_rate / max(n_classes - 1, 1)
    return np.where(np.eye(n_classes, dtype=bool), 1 - noise_rate, flip)


def confident_transition(logits: np.ndarray, labels: np.ndarray, noise_rate: float) -> np.ndarray:
    """Estimate the transition matrix from confident predictions, and scale it to a noise rate.

    The pattern is the smoothed confusion matrix of the half of the samples with the widest margins.
    """
    n_classes, labelled = logits.shape[1], np.flatnonzero(labels >= 0)
    confident = labelled[margin_ranks(logits)[labelled] >= 0.5]
    confusion = np.zeros((n_classes, n_classes))
    np.add.at(confusion, (logits.argmax(axis=1)[confident], labels[confident]), 1)
    error_rate = (len(confident) - np.trace(confusion) + 0.5) / (len(confident) + 1)
    pseudo_samples = _PSEUDO_ERRORS * max(n_classes - 1, 1) / error_rate
    flips = (confusion + _PSEUDO_ERRORS) / (confusion.sum(axis=1, keepdims=True) + pseudo_samples)
    flips *= noise_rate / error_rate
    np.fill_diagonal(flips, 0)
    shares = (np.bincount(labels[labelled], minlength=n_classes) + 0.5) / (len(labelled) + 1)
    flips *= np.minimum(_MAX_WRONG_PER_LABEL * shares / (shares @ flips + 1e-30), 1)
    flips /= np.maximum(flips.sum(axis=1, keepdims=True) / _MAX_FLIP_PROBABILITY, 1)
    return flips + np.diag(1 - flips.sum(axis=1))


def expected_transition(soft_labels: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Estimate the transition matrix by an M-step, with half a pseudo-sample of each class."""
    n_classes = soft_labels.shape[1]
    return normalise_rows(soft_labels.T @ one_hot(labels, n_classes) + 0.5 / n_classes)


def estimate_class_sizes(counts: np.ndarray, noise_rate: float) -> np.ndarray:
    """Estimate the true class sizes from the counts of labels with uniform flips at a rate ρ.

    Among C classes, flips scale a size's distance from the mean m by 1 − ρC/(C − 1), and add a
    variance of ρ(2 − ρ)m. Shrink away that share of the counts' variance, then undo the scaling.
    """
    sizes, is_common = counts.astype(float), counts >= MIN_CLASS_SIZE
    counts, n_classes = counts[is_common], is_common.sum()
    if n_classes >= 2:
        mean = counts.mean()
        noise_variance = noise_rate * (2 - noise_rate) * mean
        signal_share = 1 - noise_variance / max(counts.var(ddof=1), noise_variance)
        scale = max(1 - noise_rate * n_classes / (n_classes - 1), 0.25)
        sizes[is_common] = np.maximum(mean + signal_share * (counts - mean) / scale, counts / 4)
    return sizes


def margin_ranks(logits: np.ndarray) -> np.ndarray:
    """Rank each sample's margin, from 0 to 1, among the samples with the same predicted class.

    Wrong labels blur the scores for their class, so ranks across classes would hide them.
    """
    predicted = logits.argmax(axis=1)
    other_odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    other_odds[np.arange(len(logits)), predicted] = 0
    ranks = np.lexsort((-other_odds.sum(axis=1), predicted)).argsort()
    sizes = np.bincount(predicted)
    class_starts = sizes.cumsum() - sizes
    return (ranks - class_starts[predicted] + 0.5) / sizes[predicted]
