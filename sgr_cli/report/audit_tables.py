"""An audit's tables, for the terminal and the page: a header and rows, or nothing to show."""

import numpy as np

from sgr_cli.audit.classes import class_sizes, confusions
from sgr_cli.audit.result import Audit
from sgr_cli.audit.summary import by_split

Table = list[list[str]]


def splits(audit: Audit) -> Table:
    judged = [] if audit.detection.cannot_judge else ["Flagged", "Doubtful", "Outliers"]
    header = ["Split", "Samples", *judged, "Leaked"]
    keys = [f"n_{name.lower()}" for name in header[1:]]
    rows = [[name, *(f"{n[key]:,}" for key in keys)] for name, n in by_split(audit).items()]
    return _headed(header, rows)


def annotators(audit: Audit, most: int) -> Table:
    """The least accurate first."""
    if (table := audit.annotators) is None:
        return []
    shown = table.head(most).fillna({"confusion": "–"})
    rows = [
        [str(name), confusion, f"{n_votes:,}", f"{accuracy:.0%}"]
        for name, n_votes, accuracy, confusion in shown.itertuples(index=False)
    ]
    return _headed(["Annotator", "Commonest confusion", "Votes", "Accuracy"], rows)


def classes(audit: Audit, most: int) -> Table:
    """The most doubted first."""
    if not np.any(audit.doubtful & ~audit.reviewed):
        return []
    counts = confusions(audit)
    sizes = class_sizes(audit)
    doubted, rivals = counts.sum(axis=1), counts.argmax(axis=1)
    shares = doubted / sizes.clip(1)
    rows = [
        [
            str(audit.classes[label]),
            str(audit.classes[rivals[label]]) if doubted[label] else "–",
            f"{sizes[label]:,}",
            f"{doubted[label]:,}",
            f"{shares[label]:.1%}",
        ]
        for label in np.argsort(-shares, kind="stable")[:most]
    ]
    return _headed(["Class", "Most confused with", "Samples", "Doubtful", "Share"], rows)


def suspects(audit: Audit, most: int) -> Table:
    given, alternative, flagged = audit.given, audit.alternative, audit.flagged
    rows = [
        [
            str(audit.names[row]),
            str(given[row]),
            str(alternative[row]),
            "flagged" if flagged[row] else "doubtful",
            f"{audit.scores[row]:.3f}",
        ]
        for row in audit.suspects[:most]
    ]
    return _headed(["Sample", "Given", "Looks like", "Tier", "Score"], rows)


def _headed(header: list[str], rows: Table) -> Table:
    return [header, *rows] if rows else []
