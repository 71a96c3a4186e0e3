"""The detector: from features and evidence to a judgement of each label.

The model
    A sample x has a hidden true class y. Each base estimator k gives a score sₖ(x) for every
    class, without the labels of the sample, its group or its near copies. Then

        P(y | x) = softmax(Σₖ wₖ·sₖ(x) + b),  with w ≥ 0,
        P(label = j | y = i) = Q[i, j],
        P(y | x, label) ∝ P(y | x)·Q[y, label].

    The weights w and offsets b maximise Σ log Σᵢ P(y = i | x)·Q[i, label] over the samples. With
    several annotators each has a Q, as in Dawid and Skene (1979). A trusted or reviewed sample
    has its y observed. The noise rate is the share of labels off the diagonal of Q.

The stages
    1. `Ensemble` finds neighbours and near copies, and fits the base estimators.
    2. `run_em` alternates scores and soft labels, so that wrong labels stop misleading the scores.
    3. `noise_rates` measures the noise on the samples that are easiest to classify. From labels
       alone a wrong label cannot be told from a hard sample, so this gives only a floor.
    4. `Model.from_labels` fits w and b, with a Q at that cautious rate.
    5. `trusted_bound` compares the labels with trusted ones. Where that proves mistakes,
       `Model.from_trusted` fits w and b to the trusted samples, and all of Q to the others.
    6. `Model.from_verdicts` learns which mistakes a person found in similar samples.
    7. `tiers_of` ranks the labels, and says which are doubtful and which are safe to change.
"""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sgr_cli.detection.annotators import Annotators
from sgr_cli.detection.constants import FEWEST_TO_JUDGE
from sgr_cli.detection.ensemble import Ensemble, Inputs
from sgr_cli.detection.evidence import Observations
from sgr_cli.detection.graph import Graph
from sgr_cli.detection.likelihood import softmax
from sgr_cli.detection.model import Model, Predictor
from sgr_cli.detection.near_copies import firsts_of
from sgr_cli.detection.numeric import one_blas_thread
from sgr_cli.detection.rare_classes import CommonClasses
from sgr_cli.detection.rate import noise_rates
from sgr_cli.detection.tiers import Tiers, tiers_of
from sgr_cli.detection.trusted import TrustedBound, trusted_bound

STEPS = 4  # how often `detect` calls `begin`
_TOO_FEW = (
    f"most classes have fewer than {FEWEST_TO_JUDGE} samples, which is too few to judge their "
    "labels. Add samples, or merge classes"
)
_WEAK_FEATURES = (
    "similar samples agree on their labels too seldom, so these features hardly tell the classes "
    "apart. Try other features, or more samples for each class"
)


@dataclass(frozen=True)
class Detection(Tiers):
    """The judgement of each label. Classes and labels are numbered from 0, and −1 is no label."""

    probabilities: np.ndarray  # of each class, by the other samples alone (n_samples, n_classes)
    cannot_judge: str | None  # why the labels cannot be judged. Then only verdicts change a label
    trusted_bound: TrustedBound | None
    annotators: Annotators | None
    evidence: Observations
    ensemble: Ensemble
    predictor: Predictor
    common_classes: CommonClasses | None  # to which the last two are confined, if to any

    @property
    def labels(self) -> np.ndarray:
        return self.evidence.labels

    @property
    def suggested(self) -> np.ndarray:
        return np.where(self.flagged | (self.labels < 0), self.alternative, self.labels)

    @property
    def consensus(self) -> np.ndarray:
        """The likeliest class. A lone vote stands unless it is flagged, as any label does."""
        samples = self.evidence.votes.samples if self.evidence.votes else np.zeros(0, int)
        is_lone = np.bincount(samples, minlength=len(self.labels)) == 1
        return np.where(is_lone, self.suggested, self.posterior.argmax(axis=1))

    @property
    def graph(self) -> Graph:
        """The neighbours, with the samples in the ensemble's own order."""
        return self.ensemble.graph

    @property
    def copies(self) -> np.ndarray:
        """The first row of each sample's set of near copies."""
        return firsts_of(self.ensemble.copies[self.ensemble.order.places])

    @property
    def own_weight(self) -> float | None:
        """The share of the base estimators' weight that the user's probabilities got."""
        if self.ensemble.own_model is None:
            return None
        weights = self.predictor.fit.weights
        return float(weights[-1] / (weights.sum() or 1))

    def with_verdicts(
        self, verified: Mapping[int, int], dropped: Sequence[int] = ()
    ) -> "Detection":
        """Judge again, given all the true classes that a person has found, by row."""
        with one_blas_thread():
            return _judge(
                self.ensemble, self.evidence.with_verdicts(verified, dropped), self.common_classes
            )

    def without_probabilities(self) -> "Detection":
        """Judge again without the user's own model, which may have seen the labels."""
        ensemble = copy(self.ensemble)
        ensemble.own_model = None
        with one_blas_thread():
            return _judge(ensemble, self.evidence, self.common_classes)

    def predict_proba(self, queries: np.ndarray) -> np.ndarray:
        """Estimate the probability of each class for new samples."""
        with one_blas_thread():
            return self.predictor.predict_proba(queries)

    def nearest_with_label(self, row: int, label: int, count: int) -> np.ndarray:
        """Find the nearest samples of other groups with this label, those in no doubt first."""
        places = self.ensemble.order.places
        groups, points = self.ensemble.groups[places], self.graph.points
        rows = np.flatnonzero((self.evidence.best_labels == label) & (groups != groups[row]))
        rows = rows[np.unique(self.ensemble.copies[places[rows]], return_index=True)[1]]
        distances = np.square(points[places[rows]] - points[places[row]]).sum(axis=1)
        is_in_doubt = self.doubtful & (self.evidence.truths < 0)
        return rows[np.lexsort((distances, is_in_doubt[rows]))[:count]]


def detect(
    rows: np.ndarray,
    evidence: Observations,
    *,
    is_table: bool = False,
    n_plain: int | None = None,
    terms: sparse.csr_array | None = None,
    groups: np.ndarray | None = None,
    probabilities: np.ndarray | None = None,
    for_prediction: bool = False,
    begin: Callable[[str], None] = lambda step: None,
) -> Detection:
    """Judge the labels of the samples `rows` (n_samples, n_features), whatever their order.

    In a table, only the first `n_plain` columns go to trees, and by default all. `terms` are the
    samples' sparse TF-IDF weights, at unit norm. Samples that share a number in `groups` never
    vouch for each other. `probabilities` are out-of-sample ones from the user's own model.
    `for_prediction` says that `predict_proba` will be called, which needs even the rarest classes
    in the model. `begin` is told of each step.
    """
    n_plain = (rows.shape[1] if n_plain is None else n_plain) if is_table else 0
    groups = np.arange(len(rows)) if groups is None else np.unique(groups, return_inverse=True)[1]
    common = None if for_prediction else CommonClasses.of(evidence)
    if common and probabilities is not None:
        probabilities = probabilities[:, common.classes]
    inputs = Inputs(rows, n_plain, terms, groups, probabilities)
    with one_blas_thread():
        ensemble = Ensemble(inputs, common.narrow(evidence) if common else evidence, begin)
        begin("Weighing the evidence")
        return _judge(ensemble, evidence, common)


def memory_needed(n_samples: int, n_features: int, n_classes: int) -> int:
    """About the most bytes that `detect` holds at a time."""
    return 4 * n_samples * (5 * n_features + 400 + 14 * n_classes) + 2**27


def _judge(
    ensemble: Ensemble, given: Observations, common: CommonClasses | None = None
) -> Detection:
    """Run the stages from the second on, in the ensemble's order of the samples."""
    order, modelled = ensemble.order, common and common.with_reviewed(given)
    evidence = (modelled.narrow(given) if modelled else given).reordered(order.rows)

    model = Model(ensemble, evidence)
    rates, is_judged = noise_rates(model.em, evidence, model.sample_weights)
    is_judged &= not (modelled and given.has_too_few)
    odds, predictor = model.from_labels(rates)
    bound = None
    if evidence.is_trusted.any():
        bound = trusted_bound(model.scores_for_bound(), evidence, model.sample_weights)
        if bound.low:
            odds, predictor = model.from_trusted(odds)
            is_judged = True
    if evidence.is_reviewed.any():
        odds, predictor = model.from_verdicts(odds)
    odds = odds.changed_by(order.alike_for_equals)
    tiers = tiers_of(odds, evidence, rates if is_judged else None, bound)

    annotators = model.crowd.annotators(tiers.posterior) if model.crowd else None
    tiers, probabilities = tiers.of_rows(order.places), softmax(odds.by_others[order.places])
    if modelled:
        tiers, probabilities = (
            modelled.widen_tiers(tiers, given),
            modelled.widen(probabilities, given),
        )
    return Detection(
        **vars(tiers),
        probabilities=probabilities,
        cannot_judge=None if is_judged else _TOO_FEW if given.has_too_few else _WEAK_FEATURES,
        trusted_bound=bound,
        annotators=annotators,
        evidence=given,
        ensemble=ensemble,
        predictor=predictor,
        common_classes=common,
    )
