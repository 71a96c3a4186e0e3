"""Run the detector's stages, from features and labels to a `Detection`."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from sgr_cli.detection.annotators import AnnotatorStats
from sgr_cli.detection.calibration import (
    TrustedBound,
    compute_trusted_bound,
    fit_to_labels,
    fit_to_trusted,
    fit_to_verdicts,
)
from sgr_cli.detection.em import StackedClassifier, StandardisedScores, run_em
from sgr_cli.detection.ensemble import Ensemble
from sgr_cli.detection.flagging import LabelRanking, rank_labels
from sgr_cli.detection.near_duplicates import first_occurrences
from sgr_cli.detection.noise_rate import estimate_noise_range
from sgr_cli.detection.numeric import one_blas_thread, one_hot, softmax
from sgr_cli.detection.observations import MIN_CLASS_SIZE, Observations

N_STEPS = 4  # how often `detect` calls `on_step`
_MAX_RARE_CELLS = 10_000_000  # samples times rare classes, up to which those are modelled too
_MIN_MODELLED_CLASSES = 10  # even if they are rare, so that there is a model
_TOO_FEW_SAMPLES = (
    f"most classes have fewer than {MIN_CLASS_SIZE} samples, which is too few to judge their "
    "labels. Add samples, or merge classes"
)
_WEAK_FEATURES = (
    "similar samples agree on their labels too seldom, so these features hardly tell the classes "
    "apart. Try other features, or more samples for each class"
)


@dataclass(frozen=True)
class Detection(LabelRanking):
    """What the detector found, with the samples in the caller's order."""

    probabilities: np.ndarray  # the held-out P(y | x), of shape (n_samples, n_classes)
    cannot_judge: str | None  # why the labels cannot be judged. Then only verdicts change one
    trusted_bound: TrustedBound | None
    annotators: AnnotatorStats | None
    observed: Observations
    ensemble: Ensemble
    classifier: StackedClassifier
    common_classes: np.ndarray | None  # the only ones that the last two know, or None for all

    @property
    def labels(self) -> np.ndarray:
        return self.observed.labels

    @property
    def suggested(self) -> np.ndarray:
        """The given labels, with the flagged and the missing ones replaced."""
        return np.where(self.flagged | (self.labels < 0), self.alternative, self.labels)

    @property
    def consensus(self) -> np.ndarray:
        """The likeliest class. A single vote stands unless it is flagged, as any label does."""
        voted = self.observed.votes.samples if self.observed.votes else np.zeros(0, int)
        has_single_vote = np.bincount(voted, minlength=len(self.labels)) == 1
        return np.where(has_single_vote, self.suggested, self.posterior.argmax(axis=1))

    @property
    def copies(self) -> np.ndarray:
        """The first row of each sample's set of near-duplicates."""
        return first_occurrences(self.ensemble.copies[self.ensemble.order.inverse])

    @property
    def nearest_neighbours(self) -> np.ndarray:
        """The row of each sample's nearest neighbour."""
        order = self.ensemble.order
        return order.permutation[self.ensemble.graph.indices[order.inverse, 0]]

    @property
    def user_model_weight(self) -> float | None:
        """The share of the stacker's weights that the user's probabilities got, if any."""
        if self.ensemble.user_model is None:
            return None
        weights = self.classifier.stacker.weights
        return float(weights[-1] / (weights.sum() or 1))

    def with_verdicts(
        self, verdicts: Mapping[int, int], dropped: Sequence[int] = ()
    ) -> "Detection":
        """Detect again, given all the true classes that a person has found, by row."""
        observed = self.observed.with_verdicts(verdicts, dropped)
        with one_blas_thread():
            return _run_stages(self.ensemble, observed, self.common_classes)

    def without_user_model(self) -> "Detection":
        """Detect again without the user's probabilities, whose model may have seen the labels."""
        ensemble = copy(self.ensemble)
        ensemble.user_model = None
        with one_blas_thread():
            return _run_stages(ensemble, self.observed, self.common_classes)

    def predict_proba(self, queries: np.ndarray) -> np.ndarray:
        """Estimate P(y | x) for new samples. This needs `detect(..., for_prediction=True)`."""
        with one_blas_thread():
            return self.classifier.predict_proba(queries)

    def nearest_with_label(self, row: int, label: int, count: int) -> np.ndarray:
        """Find a sample's nearest ones with this label in other groups, the doubtful ones last."""
        ensemble, positions = self.ensemble, self.ensemble.order.inverse
        groups, points = ensemble.groups[positions], ensemble.graph.points
        rows = np.flatnonzero((self.observed.current_labels == label) & (groups != groups[row]))
        rows = rows[np.unique(ensemble.copies[positions[rows]], return_index=True)[1]]  # one a set
        distances = np.square(points[positions[rows]] - points[positions[row]]).sum(axis=1)
        is_doubtful = self.doubtful & (self.observed.true_labels < 0)
        return rows[np.lexsort((distances, is_doubtful[rows]))[:count]]


def detect(
    X: np.ndarray,
    observed: Observations,
    *,
    is_table: bool = False,
    n_table_columns: int | None = None,
    tfidf: sparse.csr_array | None = None,
    groups: np.ndarray | None = None,
    user_proba: np.ndarray | None = None,
    for_prediction: bool = False,
    on_step: Callable[[str], None] = lambda step: None,
) -> Detection:
    """Find the wrong labels. The result does not depend on the order of the samples.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
        The features.
    observed : Observations
        The labels, and whatever else is known of the classes.
    is_table : bool
        The features are measurements, and not pixels, words or an embedding.
    n_table_columns : int, optional
        How many of a table's leading columns its classifiers get. By default, all.
    tfidf : sparse array, optional
        The TF-IDF weights of the samples' texts, with rows of unit norm.
    groups : ndarray, optional
        A sample is scored without the labels of those that have the same value.
    user_proba : ndarray of shape (n_samples, n_classes), optional
        Out-of-fold probabilities from the user's own model, with NaN where there are none.
    for_prediction : bool
        Model even the rarest classes, as `Detection.predict_proba` needs.
    on_step : callable
        Gets the name of each step as it starts.
    """
    if n_table_columns is None:
        n_table_columns = X.shape[1]
    groups = np.arange(len(X)) if groups is None else np.unique(groups, return_inverse=True)[1]
    common_classes = None if for_prediction else _select_common_classes(observed)
    modelled = observed
    if common_classes is not None:
        modelled = _restrict_to_classes(observed, common_classes)
        user_proba = None if user_proba is None else user_proba[:, common_classes]
    with one_blas_thread():
        ensemble = Ensemble(
            X,
            modelled,
            n_table_columns=n_table_columns if is_table else 0,
            tfidf=tfidf,
            groups=groups,
            user_proba=user_proba,
            on_step=on_step,
        )
        on_step("Estimating which labels are wrong")
        return _run_stages(ensemble, observed, common_classes)


def memory_needed(n_samples: int, n_features: int, n_classes: int) -> int:
    """Estimate the peak memory of `detect`, in bytes."""
    return 4 * n_samples * (5 * n_features + 400 + 14 * n_classes) + 2**27


def _run_stages(
    ensemble: Ensemble, observed: Observations, common_classes: np.ndarray | None
) -> Detection:
    """Run the stages from the second on, in the ensemble's order and numbering of the classes."""
    order, classes = ensemble.order, _add_reviewed_classes(common_classes, observed)
    modelled = observed if classes is None else _restrict_to_classes(observed, classes)
    modelled = modelled.permute(order.permutation)

    # Refine soft labels by EM, and bound the noise rate.
    em = run_em(ensemble, modelled)
    noise, can_judge = estimate_noise_range(em)
    if classes is not None and observed.is_mostly_rare:  # the model has seen a minority only
        can_judge = False

    # Fit the posterior to the labels, and recalibrate it on samples of known class.
    log_posterior, classifier = fit_to_labels(em, noise)
    bound = None
    if modelled.is_trusted.any():
        targets = one_hot(modelled.labels, modelled.n_classes)
        trusted_scores = StandardisedScores(ensemble.trusted_estimators, targets).values
        bound = compute_trusted_bound(em, trusted_scores)
        if bound.low:  # they prove that some labels are wrong
            log_posterior, classifier = fit_to_trusted(em, trusted_scores, log_posterior)
            can_judge = True
    if modelled.is_reviewed.any():
        log_posterior, classifier = fit_to_verdicts(em, ensemble.graph.samples, log_posterior)

    # Rank and flag the labels. Identical samples get the same result.
    before_em = log_posterior.prior_before_em
    log_posterior = replace(
        log_posterior,
        prior=order.average_ties(log_posterior.prior),
        prior_before_em=None if before_em is None else order.average_ties(before_em),
    )
    ranking = rank_labels(log_posterior, modelled, noise if can_judge else None, bound)
    reason = _TOO_FEW_SAMPLES if observed.is_mostly_rare else _WEAK_FEATURES
    detection = Detection(
        **vars(ranking.permute(order.inverse)),
        probabilities=softmax(log_posterior.prior[order.inverse]),
        cannot_judge=None if can_judge else reason,
        trusted_bound=bound,
        annotators=em.vote_model.annotator_stats(ranking.posterior) if em.vote_model else None,
        observed=observed,
        ensemble=ensemble,
        classifier=classifier,
        common_classes=common_classes,
    )
    return detection if classes is None else _expand_to_all_classes(detection, classes)


def _select_common_classes(observed: Observations) -> np.ndarray | None:
    """Choose the classes to model, if thousands of rare ones would cost too much. Else None."""
    counts = observed.class_counts
    is_rare = counts < MIN_CLASS_SIZE
    is_rare[np.argsort(-counts, kind="stable")[:_MIN_MODELLED_CLASSES]] = False
    is_rare[observed.labels[observed.is_trusted]] = False
    if observed.votes or len(observed.labels) * is_rare.sum() <= _MAX_RARE_CELLS:
        return None
    return np.flatnonzero(~is_rare)


def _add_reviewed_classes(classes: np.ndarray | None, observed: Observations) -> np.ndarray | None:
    """Extend the modelled classes by the rare ones that a verdict confirms, rejects or names."""
    if classes is None:
        return None
    verdicts = observed.verdicts
    named = np.append(observed.labels[list(verdicts)], list(verdicts.values())).astype(int)
    return np.append(classes, np.setdiff1d(named[named >= 0], classes))


def _restrict_to_classes(observed: Observations, classes: np.ndarray) -> Observations:
    """Number these classes from 0, and leave the samples of all others unlabelled."""
    codes = np.full(observed.n_classes + 1, -1)  # the last is for the label −1
    codes[classes] = np.arange(len(classes))
    verdicts = {row: int(codes[label]) for row, label in observed.verdicts.items()}
    labels = codes[observed.labels]
    return replace(observed, labels=labels, n_classes=len(classes), verdicts=verdicts)


def _expand_to_all_classes(detection: Detection, classes: np.ndarray) -> Detection:
    """Undo `_restrict_to_classes`. Nothing can confirm a rare label, so it is doubtful."""
    observed = detection.observed

    def expand(proba: np.ndarray) -> np.ndarray:
        expanded = np.zeros((len(proba), observed.n_classes), proba.dtype)
        expanded[:, classes] = proba
        return expanded

    is_rare = observed.is_unverified & ~np.isin(observed.labels, classes)
    posterior = expand(detection.posterior * ~is_rare[:, None])
    posterior[is_rare, observed.labels[is_rare]] = 1
    is_doubtful = is_rare & (detection.cannot_judge is None)
    modelled_share = 1 - is_rare.sum() / max(observed.is_audited.sum(), 1)
    min_rate = detection.min_noise_rate
    return replace(
        detection,
        probabilities=expand(detection.probabilities),
        posterior=posterior,
        alternative=classes[detection.alternative],
        scores=np.where(is_doubtful, 0.5, detection.scores),
        doubtful=detection.doubtful | is_doubtful,
        doubtful_classes=classes[detection.doubtful_classes],
        min_noise_rate=min_rate and float(min_rate * modelled_share),
    )
