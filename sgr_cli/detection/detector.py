"""From features and evidence to a verdict on each label."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sgr_cli.detection.annotators import Annotators, Crowd
from sgr_cli.detection.blocks import one_blas_thread
from sgr_cli.detection.constants import FEWEST_TO_JUDGE, FIRST_RATE
from sgr_cli.detection.evidence import Evidence
from sgr_cli.detection.graph import Graph
from sgr_cli.detection.likelihood import Fit, fit_likelihood, one_hot, softmax
from sgr_cli.detection.noise import (
    believed_confusions,
    likelihood_rows,
    random_flips,
    seen_confusions,
)
from sgr_cli.detection.panel import Panel
from sgr_cli.detection.rate import Rates, can_judge, found_classes, rates_of
from sgr_cli.detection.revision import revised
from sgr_cli.detection.rounds import Hearing, Outcome, deliberate
from sgr_cli.detection.tiers import Odds, Tiers, tiers_of
from sgr_cli.detection.trusted import reviewed_are_trusted, unswapped_labels

STEPS = 4  # how often `detect` calls `begin`
TOO_FEW = (
    f"most classes have fewer than {FEWEST_TO_JUDGE} samples, which is too few to judge their "
    "labels. Add samples, or merge classes"
)
WEAK_FEATURES = (
    "similar samples agree on their labels too seldom, so these features hardly tell the classes "
    "apart. Try other features, or more samples for each class"
)


@dataclass(frozen=True)
class Detection(Tiers):
    """The verdict on each sample. Classes and labels are numbered from 0, and −1 is no label."""

    chances: np.ndarray  # of each class, by the other samples alone (n_samples, n_classes)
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
        """The likeliest class. A lone vote stands unless it is flagged, as any label does."""
        samples = self.evidence.votes.samples if self.evidence.votes else np.zeros(0, int)
        is_lone = np.bincount(samples, minlength=len(self.labels)) == 1
        return np.where(is_lone, self.suggested, self.posterior.argmax(axis=1))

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
        weights = self.fit.weights + 0.05
        # Offsets that differ no more than small classes' do by chance are evened out.
        offsets, by_chance = self.fit.offsets, np.mean(2 / (self.evidence.counts + 0.5))
        fit = Fit(weights, offsets * (1 - by_chance / max(offsets.var(), by_chance)))
        with one_blas_thread():
            return softmax(fit.logits(self.hearing.votes_on(queries)))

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


def _judge(panel: Panel, given: Evidence) -> Detection:
    evidence = given.with_reviewed_as_trusted() if reviewed_are_trusted(panel, given) else given
    audited, n_classes = evidence.audited_labels, evidence.n_classes
    crowd = Crowd(evidence.votes, len(audited), n_classes) if evidence.votes else None
    importance = _importance(panel.groups, evidence.best_labels)
    witnesses, start = panel.witnesses(evidence), unswapped_labels(panel, evidence)
    outcome = deliberate(witnesses, evidence, start, crowd, importance)
    unswapped = np.where(evidence.open_labels >= 0, start, audited)
    rates, obstacle = _assess(outcome, evidence, start, unswapped, importance)

    def weighed(hearing: Hearing, likelihoods: np.ndarray) -> tuple[Fit, np.ndarray]:
        settled = evidence.settled(likelihoods.copy())
        fit = fit_likelihood(hearing.votes, settled, importance, outcome.sizes)
        return fit, fit.logits(hearing.votes)

    hearing = outcome.hearing
    if crowd:
        likelihoods = crowd.likelihoods(outcome.beliefs)
        fit, logits = weighed(hearing, likelihoods)
        crowd.hold_lone_votes(likelihoods, outcome.beliefs, audited, rates.for_flags)
    else:
        fit, logits = weighed(hearing, likelihood_rows(start, random_flips(n_classes, FIRST_RATE)))
        # A label first errs as any does, and then goes through the swaps, if there are any.
        swaps = believed_confusions(one_hot(unswapped, n_classes), audited, prior=np.eye(n_classes))
        confusions = seen_confusions(logits, unswapped, rates.ceiling) @ swaps
        fit, logits = weighed(hearing, likelihood_rows(audited, confusions))
        confusions = seen_confusions(logits, unswapped, rates.for_flags) @ swaps
        likelihoods = likelihood_rows(audited, confusions)
    odds = Odds(logits, np.log(likelihoods))

    if evidence.is_reviewed.any():
        # One more round, with the beliefs that the verdicts taught.
        beliefs = revised(panel.graph.samples, evidence, logits, likelihoods).posterior(evidence)
        if crowd:
            likelihoods = crowd.likelihoods(beliefs)
        else:
            likelihoods = likelihood_rows(
                audited, believed_confusions(beliefs, audited, prior=1 / n_classes)
            )
        hearing = Hearing(witnesses, beliefs)
        fit, logits = weighed(hearing, likelihoods)
        odds = revised(panel.graph.samples, evidence, logits, likelihoods)

    counts = np.multiply(rates, evidence.is_audited.sum()) + np.sum(unswapped != audited)
    tiers = tiers_of(odds, given, None if obstacle else Rates(*counts))
    return Detection(
        **vars(tiers),
        chances=softmax(logits),
        obstacle=obstacle,
        annotators=crowd.annotators(tiers.posterior) if crowd else None,
        evidence=given,
        panel=panel,
        hearing=hearing,
        fit=fit,
    )


def _assess(
    outcome: Outcome,
    evidence: Evidence,
    start: np.ndarray,
    unswapped: np.ndarray,
    importance: np.ndarray,
) -> tuple[Rates, str | None]:
    """The rates of wrong labels besides swaps, and why the labels cannot be judged, if so.

    In the rounds a label echoes back from its neighbours. So both come from the votes before
    them, unless the rounds have found classes that no echo explains.
    """
    logits = outcome.first_logits
    is_found = found_classes(outcome.hearing.votes, outcome.beliefs, start)
    if is_found and can_judge(logits, start, importance, least_lift=0):
        return rates_of(outcome.last_logits, unswapped, importance), None
    rates = rates_of(logits, unswapped, importance)
    # Where most labels are wrong, the known classes can still show that the features are good.
    if can_judge(logits, start, importance) or can_judge(logits, evidence.truths, importance):
        return rates, None
    return rates, TOO_FEW if evidence.has_too_few else WEAK_FEATURES


def _importance(groups: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """m equal labels in a group count as √m: they may have been given once, or one by one."""
    keys = groups.astype(np.int64) * (labels.max() + 2) + labels
    _, members, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    return (labels >= 0) / np.sqrt(sizes[members])
