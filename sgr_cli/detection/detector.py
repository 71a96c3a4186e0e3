"""From features and evidence to a verdict on each label."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from sgr_cli.detection import constants as K
from sgr_cli.detection.annotators import Annotators, Crowd
from sgr_cli.detection.blocks import one_blas_thread
from sgr_cli.detection.evidence import Evidence
from sgr_cli.detection.graph import Graph
from sgr_cli.detection.likelihood import Fit, fit_likelihood, posterior_of, softmax
from sgr_cli.detection.near_copies import is_mixed
from sgr_cli.detection.noise import (
    can_judge,
    likelihood_rows,
    random_flips,
    rate_bounds,
    seen_confusions,
)
from sgr_cli.detection.revision import revised_likelihoods
from sgr_cli.detection.rounds import Hearing, deliberate
from sgr_cli.detection.witness import Panel

STEPS = 4  # how often `detect` calls `begin`
TOO_FEW = (
    f"most classes have fewer than {K.FEWEST_TO_JUDGE} samples, which is too few to judge their "
    "labels. Add samples, or merge classes"
)
WEAK_FEATURES = (
    "similar samples agree on their labels too seldom, so these features hardly tell the classes "
    "apart. Try other features, or more samples for each class"
)


@dataclass(frozen=True)
class Detection:
    """The verdict on each sample. Classes and labels are numbered from 0, and −1 is no label."""

    chances: np.ndarray  # of each class, by the other samples alone (n_samples, n_classes)
    posterior: np.ndarray  # by them and by what was said of the sample itself
    alternative: np.ndarray  # the likeliest class but the given one
    scores: np.ndarray  # how suspect the label is, from 0 to 1. A flagged one has over ½
    doubtful: np.ndarray
    flagged: np.ndarray
    noise_rate: float | None  # a floor for the share of wrong labels
    obstacle: str | None  # why the labels cannot be judged. Then only verdicts change a label
    annotators: Annotators | None
    evidence: Evidence
    panel: Panel
    hearing: Hearing
    fit: Fit

    @property
    def labels(self) -> np.ndarray:
        return self.evidence.labels

    @property
    def suggested(self) -> np.ndarray:
        return np.where(self.flagged | (self.labels < 0), self.alternative, self.labels)

    @property
    def consensus(self) -> np.ndarray:
        return self.posterior.argmax(axis=1)

    @property
    def graph(self) -> Graph:
        return self.panel.graph

    @property
    def copies(self) -> np.ndarray:
        """The first row of each sample's set of near copies."""
        return self.panel.copies

    @property
    def own_weight(self) -> float | None:
        """The share of the witnesses' weight that the user's probabilities got."""
        if self.panel.own_model is None:
            return None
        return float(self.fit.weights[-1] / (self.fit.weights.sum() or 1))

    def with_verdicts(
        self, verified: Mapping[int, int], dropped: Sequence[int] = ()
    ) -> "Detection":
        """Judge again, given all the true classes that a person has found, by row."""
        with one_blas_thread():
            return _judge(self.panel, self.evidence.with_verdicts(verified, dropped))

    def chances_of(self, queries: np.ndarray) -> np.ndarray:
        """The chance of each class for new samples."""
        # Where no witness could prove itself, as in a tiny set, all of them still count a little.
        fit = Fit(self.fit.weights + 0.05, self.fit.offsets)
        with one_blas_thread():
            return softmax(fit.logits(self.hearing.votes_on(queries)))

    def copy_sets(self) -> list[tuple[np.ndarray, bool]]:
        """The rows in each set of near copies and whether their labels differ, such sets first."""
        rows = np.flatnonzero(np.bincount(self.copies)[self.copies] > 1)
        if not len(rows):
            return []
        sets = np.unique(self.copies[rows], return_inverse=True)[1]
        members = np.split(rows[sets.argsort(kind="stable")], np.bincount(sets).cumsum()[:-1])
        entries = zip(members, is_mixed(sets, self.labels[rows]).tolist(), strict=True)
        return sorted(entries, key=lambda entry: not entry[1])

    def supporters(self, row: int, label: int, count: int) -> np.ndarray:
        """The nearest samples of other groups that have this label, those in no doubt first."""
        groups, points = self.panel.groups, self.graph.points
        rows = np.flatnonzero((self.evidence.best_labels == label) & (groups != groups[row]))
        rows = rows[np.unique(self.copies[rows], return_index=True)[1]]
        distances = np.square(points[rows] - points[row]).sum(axis=1)
        is_in_doubt = self.doubtful & (self.evidence.truths < 0)
        return rows[np.lexsort((distances, is_in_doubt[rows]))[:count]]


def detect(
    rows: np.ndarray,
    evidence: Evidence,
    *,
    is_table: bool = False,
    groups: np.ndarray | None = None,
    probabilities: np.ndarray | None = None,
    begin: Callable[[str], None] = lambda step: None,
) -> Detection:
    """Judge the labels of the samples `rows` (n_samples, n_features).

    Samples that share a number in `groups` never vouch for each other. `probabilities` are
    out-of-sample chances from the user's own model, and `begin` is told of each step.
    """
    with one_blas_thread():
        panel = Panel(rows, evidence, is_table, groups, probabilities, begin)
        begin("Weighing the votes")
        return _judge(panel, evidence)


def memory_needed(n_samples: int, n_features: int, n_classes: int) -> int:
    """About the most bytes that `detect` holds at a time."""
    return 4 * n_samples * (5 * n_features + 400 + 14 * n_classes) + 2**27


def _judge(panel: Panel, evidence: Evidence) -> Detection:
    labels, truths, n_classes = evidence.open_labels, evidence.truths, evidence.n_classes
    crowd = Crowd(evidence.votes, len(labels), n_classes) if evidence.votes else None
    independence = _independence(panel.groups, evidence.best_labels)
    importance = _importance(independence, labels >= 0, truths >= 0)
    outcome = deliberate(panel.witnesses(evidence), evidence, crowd, importance)
    first, votes = outcome.first_logits, outcome.hearing.votes
    is_judged = can_judge(first, labels, independence) or can_judge(first, truths, independence)
    floor, ceiling = rate_bounds(first, labels, independence)

    def fitted(likelihoods: np.ndarray) -> Fit:
        return fit_likelihood(votes, evidence.settled(likelihoods), importance, outcome.sizes)

    if crowd:
        likelihoods = crowd.likelihoods(outcome.beliefs)
        fit = fitted(likelihoods.copy())
        logits = fit.logits(votes)
    else:
        rough = fitted(likelihood_rows(labels, random_flips(n_classes, K.FIRST_RATE)))
        fit = fitted(likelihood_rows(labels, seen_confusions(rough.logits(votes), labels, ceiling)))
        logits = fit.logits(votes)
        likelihoods = likelihood_rows(evidence.labels, seen_confusions(logits, labels, floor))
    n_verdicts = int(np.sum(evidence.is_audited & (truths >= 0)))
    if n_verdicts:
        likelihoods = revised_likelihoods(panel, evidence, logits, likelihoods)
    posterior = posterior_of(logits, evidence.settled(likelihoods))

    given, rows, is_open = evidence.labels, np.arange(len(labels)), labels >= 0
    counts = np.bincount(evidence.best_labels + 1, minlength=n_classes + 1)[1:]
    is_offered = counts >= K.FEWEST_TO_JUDGE
    if is_offered.sum() < 2 or 2 * counts[is_offered].sum() < counts.sum():
        obstacle, is_offered = TOO_FEW, counts >= 0
    else:
        obstacle = None if is_judged else WEAK_FEATURES
    is_offered[truths[truths >= 0]] = True
    alternative, odds = _best_other(np.log(posterior + 1e-37), given, is_offered)
    trust = _trust(n_verdicts)
    weight = 1.0 if crowd else trust
    margins = (
        weight * odds
        + (1 - weight) * _best_other(_discounted(logits, counts), given, is_offered)[1]
    )
    expected = float(np.sum(1 - posterior[rows, given], where=is_open))
    n_wrong = floor * is_open.sum()
    n_wrong += trust * max(expected - n_wrong, 0)
    flagged = (
        is_open
        & (odds > np.log(K.FLAG_ODDS))
        & (counts[given] >= K.FEWEST_TO_JUDGE)
        & (not obstacle)
    )
    strongest_first = np.flatnonzero(flagged)[np.argsort(-odds[flagged], kind="stable")]
    flagged[strongest_first[int(np.ceil(K.MOST_FLAGS * n_wrong)) :]] = False
    is_corrected = evidence.is_audited & (truths >= 0) & (truths != given)
    n_wrong += is_corrected.sum() + evidence.is_audited[list(evidence.dropped)].sum()
    return Detection(
        chances=softmax(logits),
        posterior=posterior,
        alternative=alternative,
        scores=np.where(is_open, (expit(margins) + flagged) / 2, is_corrected),
        doubtful=(is_open & (margins > 0) & (not obstacle)) | flagged | is_corrected,
        flagged=flagged | is_corrected,
        noise_rate=None if obstacle else float(n_wrong / max(evidence.is_audited.sum(), 1)),
        obstacle=obstacle,
        annotators=crowd.annotators(posterior) if crowd else None,
        evidence=evidence,
        panel=panel,
        hearing=outcome.hearing,
        fit=fit,
    )


def _trust(n_verdicts: int) -> float:
    return n_verdicts / (n_verdicts + K.VERDICTS_FOR_HALF_TRUST)


def _independence(groups: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """m equal labels in a group count as √m: they may have been given once, or one by one."""
    keys = groups.astype(np.int64) * (labels.max() + 2) + labels
    _, members, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    return sizes[members] ** -0.5


def _importance(independence: np.ndarray, is_open: np.ndarray, is_known: np.ndarray) -> np.ndarray:
    """How much each sample counts in the fits. Many labels must not outweigh known classes."""
    importance, n_known = independence * (is_open | is_known), int(is_known.sum())
    if n_known:
        share = min(K.VERDICTS_FOR_HALF_TRUST * 10 / max(is_open.sum(), 1), 1)
        importance[is_open] *= 1 + _trust(n_known) * (share - 1)
    return importance


def _discounted(logits: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """People send their unsure cases to the large classes, so votes for those count less."""
    usual = counts[counts >= min(K.FEWEST_TO_JUDGE, counts.max())].mean()
    is_common = counts >= min(K.FEWEST_TO_JUDGE, counts.max())
    centred = logits - logits[:, is_common].mean(axis=1, keepdims=True)
    return centred / np.maximum(counts / usual, 1).astype(np.float32)


def _best_other(
    logits: np.ndarray, labels: np.ndarray, is_offered: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The best offered class other than the given one, and its log odds against the given one."""
    rows, rivals = np.arange(len(labels)), np.where(is_offered, logits, -np.inf)
    rivals[rows[labels >= 0], labels[labels >= 0]] = -np.inf
    best = rivals.argmax(axis=1)
    return best, (rivals[rows, best] - logits[rows, labels]).astype(float).clip(-700)
