"""The detector's fourth stage: fit the model's posterior, to each kind of observation in turn.

`fit_to_labels` needs only the given labels. `fit_to_trusted` and `fit_to_verdicts` then recalibrate
its result on samples whose true class is known, which reveal errors that the labels alone hide.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from sgr_cli.detection.em import N_EM_ITERATIONS, EmResult, StackedClassifier, StandardisedScores
from sgr_cli.detection.model import (
    INITIAL_NOISE_RATE,
    PROBA_SMOOTHING,
    LogPosterior,
    confident_transition,
    fit_stacker,
    label_likelihoods,
    negative_log_likelihood,
    uniform_transition,
)
from sgr_cli.detection.noise_rate import NoiseRange
from sgr_cli.detection.numeric import concat_blocks, one_hot, softmax, weighted_sum
from sgr_cli.detection.observations import MIN_CLASS_SIZE, Observations

# Trusted samples
_N_FOLDS = 5
_BOUND_Z_SCORE = 2.0  # the standard errors that a bound allows for
_MIN_GAP_Z_SCORE = 2.5  # more, since a fitted statistic varies more where no label is wrong

# Verdicts
_MAX_VERDICTS = 1500  # that are learnt from, since the cost grows with their cube
_VERDICTS_FOR_HALF_WEIGHT = 20  # with that many, verdicts count as much as the labels alone
_VERDICT_ERROR_RATE = 0.05  # the share of verdicts that are taken to be mistaken
_HIDDEN_NOISE_RATE = 0.2  # which verdicts may reveal, though the labels alone showed no noise
_KERNEL_WIDTH = 0.5  # in variances: samples of different classes are then hardly similar
_KERNEL_PENALTY = 0.3
_LOCAL_ERROR_WEIGHT = 2.0  # the prior mean of its coefficient
# The prior standard deviations of the coefficients in `_recalibrate`
_PRIOR_STD, _LABEL_STD, _LOCAL_ERROR_STD, _SAME_LABEL_ERROR_STD = 0.3, 1.5, 2.0, 3.0
_INTERCEPT_STD = 0.5


def fit_to_labels(em: EmResult, noise: NoiseRange) -> tuple[LogPosterior, StackedClassifier]:
    """Fit P(y | x) with as much noise as there may be, and Q with as little as there surely is."""
    labels, audited_labels = em.observed.labels, em.observed.audited_labels
    if em.vote_model:
        likelihoods = em.vote_model.likelihoods(em.soft_labels)
        classifier = em.fit_classifier(likelihoods)
        em.vote_model.cap_single_vote_errors(
            likelihoods, em.soft_labels, audited_labels, noise.cautious
        )
        return LogPosterior(classifier.held_out_logits(), np.log(likelihoods)), classifier

    def likelihoods_at(noise_rate: float, classifier: StackedClassifier) -> np.ndarray:
        transition = confident_transition(classifier.held_out_logits(), audited_labels, noise_rate)
        return label_likelihoods(labels, transition)

    uniform = uniform_transition(em.observed.n_classes, INITIAL_NOISE_RATE)
    first_guess = em.fit_classifier(label_likelihoods(labels, uniform))
    classifier = em.fit_classifier(likelihoods_at(noise.high, first_guess))
    # The fit takes some wrong labels for overlap, which separated classes rule out.
    prior = classifier.held_out_logits() * (1 + noise.separation)
    likelihood = np.log(likelihoods_at(noise.cautious, classifier))
    return LogPosterior(prior, likelihood, prior_before_em=em.logits_before), classifier


class TrustedBound(NamedTuple):
    """Bounds on the audited labels' noise rate. A drift in the features can pass for noise."""

    low: float  # at least this share is wrong
    high: float  # the most random errors that could go unnoticed. Others can hide beyond it
    margin: float  # the sampling error that `low` allows for


def compute_trusted_bound(em: EmResult, trusted_scores: Sequence[np.ndarray]) -> TrustedBound:
    """Bound the noise rate, by comparing the audited labels with the trusted ones.

    Take any statistic f(x, label) between 0 and 1. A wrong label changes it by at most 1, so its
    means over the trusted and the audited samples differ by at most the noise rate. The gap is
    widest for "this label is likelier as a true class than as a given label". A second statistic,
    the label's probability as a true class, shows how much could be missed.

    `trusted_scores` are those of the base estimators that saw only the trusted samples.
    """
    observed, sample_weight = em.observed, em.sample_weight
    labels, is_trusted, n_classes = observed.labels, observed.is_trusted, observed.n_classes
    n_trusted = np.bincount(labels[is_trusted], minlength=n_classes)
    is_batch = observed.is_audited & (n_trusted[labels] > 0) & (sample_weight > 0)
    if not is_batch.any():
        return TrustedBound(0.0, 1.0, 1.0)
    targets = one_hot(labels, n_classes)
    # EM's own scores would favour the trusted samples, so score by the given labels again.
    scores = [*StandardisedScores(em.estimators, targets).values, *trusted_scores]
    proba_given = softmax(_cross_val_logits(scores, targets, sample_weight * is_batch))
    logits = _cross_val_logits(scores, targets, sample_weight * is_trusted)

    def mismatch(class_weight: np.ndarray) -> float:
        """Measure how far the weighted trusted samples' mean prediction is from the batch's."""
        weights = class_weight[labels[is_trusted]]
        mean = np.average(proba_given[is_trusted], axis=0, weights=weights)
        return float(np.linalg.norm(mean - proba_given[is_batch].mean(axis=0)))

    # Trusted samples are often picked class by class. They then get the batch's class sizes.
    to_batch_sizes = np.bincount(labels[is_batch], minlength=n_classes) / np.maximum(n_trusted, 1)
    class_weight = min(np.ones(n_classes), to_batch_sizes, key=mismatch)
    proba_true = softmax(
        logits + np.log(class_weight + 1e-3 * class_weight.max(), dtype=np.float32)
    )
    weights = sample_weight * np.where(is_trusted, class_weight[labels], 1)
    rows = np.arange(len(labels))

    def measure_gap(statistic: np.ndarray) -> tuple[float, float]:
        """Return the gap and its standard error, with the expectation as a control variate."""
        values = statistic[rows, labels] - np.einsum("ij,ij->i", statistic, proba_true)
        trusted_mean, trusted_error = _mean_and_error(values[is_trusted], weights[is_trusted])
        batch_mean, batch_error = _mean_and_error(values[is_batch], weights[is_batch])
        return trusted_mean - batch_mean, float(np.hypot(trusted_error, batch_error))

    log_ratios = np.log((proba_true + PROBA_SMOOTHING) / (proba_given + PROBA_SMOOTHING))
    is_likelier_true = np.clip(0.5 + 3 * log_ratios, 0, 1)  # a step, with a soft edge
    balanced_proba = softmax(logits - np.log(n_trusted + 0.5, dtype=np.float32))
    proba_gap, proba_error = measure_gap(balanced_proba)
    significant_gaps = [
        gap - _BOUND_Z_SCORE * error
        for gap, error in [(proba_gap, proba_error), measure_gap(is_likelier_true)]
        if gap > _MIN_GAP_Z_SCORE * error
    ]
    low = min(max(significant_gaps, default=0.0), 1.0)

    margin = _BOUND_Z_SCORE * proba_error
    if_right = np.average(balanced_proba[rows, labels][is_trusted], weights=weights[is_trusted])
    gap_per_flip = max(if_right - (1 - if_right) / (n_classes - 1), 1e-9)
    high = np.clip((max(proba_gap, 0) + margin) / gap_per_flip, low, 1)
    covered = is_batch.sum() / observed.is_audited.sum()  # the other labels may all be wrong
    return TrustedBound(float(covered * low), float(1 - covered * (1 - high)), margin)


def _cross_val_logits(
    scores: Sequence[np.ndarray], targets: np.ndarray, sample_weight: np.ndarray
) -> np.ndarray:
    """Return logits for all samples, each from a stacker that was fitted without its fold."""
    folds = np.random.default_rng(0).permutation(len(targets)) % _N_FOLDS
    logits = np.empty_like(targets)
    for fold in range(_N_FOLDS):
        weights = sample_weight * (folds != fold)
        stacker = fit_stacker(scores, targets, weights, weights @ targets)
        logits[folds == fold] = stacker.logits([matrix[folds == fold] for matrix in scores])
    return logits


def _mean_and_error(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Return the mean and its standard error, with one pseudo-failure, since a few can all pass."""
    shares = weights / weights.sum()
    mean = float(shares @ values)
    return mean, float(np.sqrt(np.square(shares * (values - mean)).sum() + shares @ shares**2))


def fit_to_trusted(
    em: EmResult, trusted_scores: Sequence[np.ndarray], before: LogPosterior
) -> tuple[LogPosterior, StackedClassifier]:
    """Fit P(y | x) to the trusted samples, and the whole transition matrix to the others by EM.

    The others' class sizes are fitted too, as in Saerens, Latinne and Decaestecker (2002), since
    the trusted samples' may differ. A label that too few of those have keeps its posterior.
    """
    observed = em.observed
    targets = one_hot(observed.labels, observed.n_classes)
    scores = [*em.scores.values, *trusted_scores]
    weights = em.sample_weight * observed.is_trusted
    trusted_sizes = weights @ targets
    stacker = fit_stacker(scores, targets, weights, trusted_sizes)
    balanced_logits = stacker.logits(scores) - np.log(trusted_sizes + 0.5, dtype=np.float32)
    n_trusted = targets[observed.is_trusted].sum(axis=0)
    is_covered = (n_trusted >= MIN_CLASS_SIZE)[observed.labels, None]
    soft_labels = (1 - INITIAL_NOISE_RATE) * targets + INITIAL_NOISE_RATE / observed.n_classes
    for _ in range(3 * N_EM_ITERATIONS):
        prior = balanced_logits + np.log(soft_labels[observed.is_audited].sum(axis=0) + 0.5)
        likelihood = np.log(em.estimate_likelihoods(soft_labels))
        posterior = LogPosterior(
            np.where(is_covered, prior, before.prior),
            np.where(is_covered, likelihood, before.likelihood),
            is_calibrated=True,
        )
        soft_labels = posterior.proba(observed)
    return posterior, em.fit_classifier(em.estimate_likelihoods(soft_labels), soft_labels)


def fit_to_verdicts(
    em: EmResult, X: np.ndarray, before: LogPosterior
) -> tuple[LogPosterior, StackedClassifier]:
    """Recalibrate on the verdicts, score again by the new soft labels, and recalibrate that."""
    soft_labels = _recalibrate(before, X, em.observed).proba(em.observed)
    likelihoods = em.estimate_likelihoods(soft_labels)
    classifier = em.fit_classifier(likelihoods, soft_labels)
    refitted = LogPosterior(
        classifier.held_out_logits(), np.log(likelihoods), is_calibrated=before.is_calibrated
    )
    return _recalibrate(refitted, X, em.observed), classifier


def _recalibrate(posterior: LogPosterior, X: np.ndarray, observed: Observations) -> LogPosterior:
    """Correct the posterior by a logistic regression on the verdicts, with a Gaussian prior.

    Its four features are the model's log prior, the given label, and the model's errors on similar
    reviewed samples: on all of them, and on those with the same given label. Picking suspects for
    review does not bias the fit, since it conditions on the label.
    """
    labels, n_classes = observed.labels, observed.n_classes
    rows = np.flatnonzero(observed.is_reviewed)
    verdict_weight = len(rows) / (len(rows) + _VERDICTS_FOR_HALF_WEIGHT)
    rows = np.sort(np.random.default_rng(0).permutation(rows)[:_MAX_VERDICTS])
    y_true, y_given = one_hot(observed.true_labels[rows], n_classes), one_hot(labels, n_classes)

    # Smoothing lets a verdict overturn any probability. One or two verdicts may be slips, so they
    # lower the certainty of the base estimators far less.
    proba = softmax(posterior.prior)
    prior = np.log(proba + PROBA_SMOOTHING / n_classes * min(len(rows) / 5, 1) ** 2)
    hidden_noise = verdict_weight * _HIDDEN_NOISE_RATE / n_classes
    likelihood = np.log(softmax(posterior.likelihood) + hidden_noise)
    local_errors, same_label_errors = _smooth_errors(X, labels, rows, y_true - proba[rows])
    features = [prior, y_given, local_errors, same_label_errors]
    reviewed_features = [feature[rows] for feature in features]
    prior = prior + verdict_weight * _LOCAL_ERROR_WEIGHT * local_errors
    base_logits = prior[rows] + likelihood[rows]

    # The first two features act on every sample, so a few verdicts must not move them far.
    shrinkage = np.sqrt(verdict_weight)
    stds = np.array(
        [shrinkage * _PRIOR_STD, shrinkage * _LABEL_STD, _LOCAL_ERROR_STD, _SAME_LABEL_ERROR_STD]
        + [_INTERCEPT_STD] * n_classes
    )
    # A mistaken verdict names any class, or keeps a wrong label.
    is_kept = np.sum(y_given[rows] * y_true, axis=1, keepdims=True)
    slips = _VERDICT_ERROR_RATE * (1 / n_classes + is_kept)
    verdict_likelihoods = (1 - 2 * _VERDICT_ERROR_RATE) * y_true + slips

    def correction(params: np.ndarray, features: list[np.ndarray]) -> np.ndarray:
        coefficients, intercepts = np.split((stds * params).astype(np.float32), [len(features)])
        return weighted_sum(coefficients, features) + intercepts

    def objective(params: np.ndarray) -> tuple[float, np.ndarray]:
        logits = base_logits + correction(params, reviewed_features)
        loss, slopes = negative_log_likelihood(logits, verdict_likelihoods, np.ones(len(rows)))
        gradient = np.append(np.tensordot(reviewed_features, slopes, 2), slopes.sum(axis=0))
        return loss + params @ params / 2, stds * gradient + params

    params = minimize(objective, np.zeros(len(stds)), jac=True, method="L-BFGS-B", tol=1e-6).x
    prior = prior + correction(params, features)
    return LogPosterior(prior, likelihood, verdict_weight, posterior.is_calibrated)


def _smooth_errors(
    X: np.ndarray, labels: np.ndarray, rows: np.ndarray, errors: np.ndarray
) -> list[np.ndarray]:
    """Spread the `errors` of the reviewed `rows` to all samples, by RBF kernel ridge regression.

    The first result uses all those rows, and the second those that have a sample's label. A
    reviewed row gets its leave-one-out prediction.
    """
    squared_norms = np.einsum("ij,ij->i", X, X)
    reviewed, width = X[rows], _KERNEL_WIDTH * float(squared_norms.mean()) or 1.0

    def kernels(block: np.ndarray | slice) -> list[np.ndarray]:
        distances = squared_norms[block, None] + squared_norms[rows] - 2 * X[block] @ reviewed.T
        kernel = np.exp(distances.clip(0) / -width)
        return [kernel, kernel * (labels[block, None] == labels[rows])]

    def predict(block: slice) -> np.ndarray:
        return np.stack(list(map(np.matmul, kernels(block), duals)), axis=1)

    inverses = np.linalg.inv(np.array(kernels(rows)) + _KERNEL_PENALTY * np.eye(len(rows)))
    duals = (inverses @ errors).astype(np.float32)
    smoothed = concat_blocks(predict, len(X), 4 * max(len(rows), errors.shape[1]))
    smoothed = smoothed.transpose(1, 0, 2)
    smoothed[:, rows] = errors - duals / np.einsum("kii->ki", inverses)[..., None]
    return list(smoothed)
