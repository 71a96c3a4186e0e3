"""What the table, the page and the review look up in an audit, beside its documented attributes."""

import numpy as np

from sgr_cli.audit.copies import held_out, training_members
from sgr_cli.audit.findings import Findings
from sgr_cli.datasets.dataset import Dataset


def ranking(audit: Findings) -> np.ndarray:
    """The rows, most suspect first, and those without a label last."""
    return np.lexsort((audit.labels < 0, -audit.scores))


def locate(audit: Findings, position: int) -> tuple[Dataset, int]:
    """The data set that holds the sample at this position of the detection, and its row there."""
    if audit.trusted is not None and position >= len(audit):
        return audit.trusted, position - len(audit)
    return audit.dataset, position


def copy_of(audit: Findings) -> np.ndarray:
    """The first row of each sample's set of near copies, or −1 if it is that or has none."""
    return np.where(audit.copies.firsts == np.arange(len(audit)), -1, audit.copies.firsts)


def copy_sets(audit: Findings) -> list[tuple[list[int], bool]]:
    """The rows in each set of near copies and whether their labels differ, such sets first."""
    labels = audit.labels
    sets = [(rows, len(set(labels[rows]) - {-1}) > 1) for rows in audit.copies.sets()]
    return sorted(sets, key=lambda entry: not entry[1])


def leak_sources(audit: Findings) -> np.ndarray:
    """For each held-out sample, the row of a near copy in the training split, or −1."""
    return training_members(audit.copies.firsts, held_out(audit.dataset))


def outlier_rows(audit: Findings) -> np.ndarray:
    """The clearest outliers first."""
    rows = np.flatnonzero(audit.outliers)
    return rows[np.argsort(-audit.outlier_scores[rows], kind="stable")]


def n_votes(audit: Findings) -> np.ndarray:
    if audit.dataset.votes is None:
        return np.zeros(len(audit), int)
    return np.bincount(audit.dataset.votes["row"], minlength=len(audit))


def votes_on(audit: Findings, row: int) -> list[tuple[str, str]]:
    """Each annotator who voted on this sample, and their vote."""
    if audit.dataset.votes is None:
        return []
    votes = audit.dataset.votes[audit.dataset.votes["row"] == row]
    return list(zip(map(str, votes["annotator"]), map(str, votes["label"]), strict=True))


def consensus_labels(audit: Findings) -> np.ndarray:
    """As positions in `classes`. An outlier keeps its majority, since its features say nothing."""
    return np.where(audit.outliers, audit.labels, audit.detection.consensus[: len(audit)])
