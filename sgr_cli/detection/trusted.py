"""Swapped classes, whose labels vouch for each other, so that only trusted samples show them."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv

from sgr_cli.detection.constants import (
    FEWEST_TO_JUDGE,
    GROSS_CONFUSION,
)
from sgr_cli.detection.evidence import Evidence
from sgr_cli.detection.likelihood import one_hot
from sgr_cli.detection.panel import Panel
from sgr_cli.detection.rate import clarity

_RISK = 0.025  # that a share lies beyond its bound


def reviewed_are_trusted(panel: Panel, evidence: Evidence) -> bool:
    """Whether the reviewed rows are a set of their own, and were not picked from among the others.

    A review picks suspects, and draws at random. Rows that cannot have come about in that way say
    nothing of how the other labels go wrong.
    """
    is_open, reviewed = evidence.open_labels >= 0, evidence.is_reviewed
    if not reviewed.any() or not is_open.any():
        return False
    return _lack_suspects(panel, evidence) or _lack_two_classes(panel, evidence)


def _lack_suspects(panel: Panel, evidence: Evidence) -> bool:
    """Picked rows hold at least their share of the labels that the others contradict."""
    labels, reviewed = evidence.labels, evidence.is_reviewed
    votes = panel.regress(one_hot(labels, evidence.n_classes), labels >= 0)
    is_suspect = votes.argmax(axis=1) != labels
    n_suspects = np.sum(reviewed & (is_suspect | (evidence.truths != labels)))
    most = _share(n_suspects, reviewed.sum(), 1 - _RISK)
    return bool(most < is_suspect[evidence.open_labels >= 0].mean())


def _lack_two_classes(panel: Panel, evidence: Evidence) -> bool:
    """Picked rows that are no suspects were drawn, and so come from all classes alike.

    It takes a third class to show this. With two, a swap looks just like confirmed suspects.
    """
    labels, is_open = evidence.labels, evidence.open_labels >= 0
    votes = panel.regress(one_hot(labels, evidence.n_classes), is_open)
    is_suspect = votes.argmax(axis=1) != labels
    is_confirmed = evidence.is_reviewed & (evidence.truths == labels)

    def count(chosen: np.ndarray) -> np.ndarray:
        return np.bincount(labels[chosen], minlength=evidence.n_classes)

    is_plain = ~is_suspect & (clarity(votes) >= 0.5)
    drawn, usual = count(is_confirmed & is_plain), count(is_open & is_plain)
    is_missing = _share(drawn, drawn.sum(), 1 - _RISK) * usual.sum() < usual
    least_suspect = _share(count(is_confirmed & is_suspect), count(evidence.is_reviewed), _RISK)
    return bool(np.sum(is_missing & (least_suspect > 0.5)) >= 2)


def unswapped_labels(panel: Panel, evidence: Evidence) -> np.ndarray:
    """The labels to start from, with gross confusions of whole classes undone.

    A ridge code that hears only the trusted samples classifies all. If it sends far more of a
    label's samples to another class than it does of the trusted ones, the excess are strangers,
    and those with the most votes for that class start there.
    """
    labels, open_labels = evidence.best_labels, evidence.open_labels
    truths = np.where(evidence.is_trusted, labels, -1)
    known = one_hot(truths, evidence.n_classes)
    n_known = known.sum(axis=0)
    is_learnt = n_known >= FEWEST_TO_JUDGE
    if is_learnt.sum() < 2:
        return labels
    votes = panel.regress(known, truths >= 0) / np.sqrt(n_known + 1)  # small classes can lead too
    leaders = one_hot(np.where(is_learnt, votes, -np.inf).argmax(axis=1), evidence.n_classes)
    usual = known.T @ leaders
    for label in np.intersect1d(np.flatnonzero(is_learnt), open_labels):
        rows = np.flatnonzero(open_labels == label)
        sent = leaders[rows].sum(axis=0)
        # One more stray is allowed for, since a few trusted samples easily look too tidy.
        excess = _least_excess(sent, len(rows), usual[label] + 1, n_known[label] + 1)
        # How much more often a class is chosen for its own samples than for those of the label.
        reach = _share(np.diag(usual), n_known, 0.5) - _share(usual[label], n_known[label], 0.5)
        is_distinct = _least_excess(np.diag(usual), n_known, usual[label], n_known[label]) > 0
        for other in np.flatnonzero(is_learnt & is_distinct & (excess > GROSS_CONFUSION * reach)):
            share = (sent[other] / len(rows) - usual[label, other] / n_known[label]) / reach[other]
            likest_first = rows[np.argsort(votes[rows, label] - votes[rows, other], kind="stable")]
            strangers = likest_first[: round(share * len(rows))]
            labels[strangers[labels[strangers] == label]] = other
    return labels


def _least_excess(
    hits: np.ndarray, count: ArrayLike, usual: np.ndarray, n_usual: float
) -> np.ndarray:
    """A lower bound for the difference of two shares (Newcombe, 1998)."""
    share, other = hits / np.maximum(count, 1), usual / n_usual
    below, above = share - _share(hits, count, _RISK), _share(usual, n_usual, 1 - _RISK) - other
    return share - other - np.hypot(below, above)


def _share(hits: np.ndarray, count: ArrayLike, quantile: float) -> np.ndarray:
    """A quantile of the posterior of a share, with Jeffreys' prior."""
    return betaincinv(hits + 0.5, np.subtract(count, hits) + 0.5, quantile)
