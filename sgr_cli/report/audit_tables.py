"""An audit's tables for the terminal and the page. Each is a header and rows, or else empty."""

import numpy as np

from sgr_cli.audit.findings import count_confusions, count_labels, rank_suspects
from sgr_cli.audit.result import Audit
from sgr_cli.audit.summary import count_by_split
from sgr_cli.audit.votes import tabulate_annotators

TextTable = list[list[str]]


def split_table(audit: Audit) -> TextTable:
    """Tabulate the findings in each split."""
    findings = [] if audit.detection.cannot_judge else ["Flagged", "Doubtful", "Outliers"]
    columns = ["Samples", *findings, "Leaked"]
    rows = [
        [split, *(f"{counts['n_' + column.lower()]:,}" for column in columns)]
        for split, counts in count_by_split(audit).items()
    ]
    return _with_header(["Split", *columns], rows)


def annotator_table(audit: Audit, max_rows: int) -> TextTable:
    """Tabulate the annotators, the least accurate first."""
    stats, votes = audit.detection.annotators, audit.dataset.votes
    if stats is None or votes is None:
        return []
    annotators = tabulate_annotators(stats, votes, audit.classes, "says {vote} when it is {true}")
    annotators = annotators.head(max_rows).fillna({"confusion": "–"})
    rows = [
        [str(name), confusion, f"{n_votes:,}", f"{accuracy:.0%}"]
        for name, n_votes, accuracy, confusion in annotators.itertuples(index=False)
    ]
    return _with_header(["Annotator", "Commonest mistake", "Votes", "Accuracy"], rows)


def class_table(audit: Audit, max_rows: int) -> TextTable:
    """Tabulate the classes, those with the largest share of doubtful labels first."""
    if not np.any(audit.doubtful & ~audit.reviewed):
        return []
    confusions, n_given = count_confusions(audit), count_labels(audit)
    n_doubtful, most_confused = confusions.sum(axis=1), confusions.argmax(axis=1)
    shares = n_doubtful / n_given.clip(1)
    rows = [
        [
            str(audit.classes[label]),
            str(audit.classes[most_confused[label]]) if n_doubtful[label] else "–",
            f"{n_given[label]:,}",
            f"{n_doubtful[label]:,}",
            f"{shares[label]:.1%}",
        ]
        for label in np.argsort(-shares, kind="stable")[:max_rows]
    ]
    return _with_header(["Class", "Most confused with", "Samples", "Doubtful", "Share"], rows)


def suspect_table(audit: Audit, max_rows: int) -> TextTable:
    """Tabulate the doubtful labels that nobody has reviewed, the most suspect first."""
    given, alternative, flagged = audit.given, audit.alternative, audit.flagged
    rows = [
        [
            str(audit.context.names[row]),
            str(given[row]),
            str(alternative[row]),
            "flagged" if flagged[row] else "doubtful",
            f"{audit.scores[row]:.3f}",
        ]
        for row in rank_suspects(audit)[:max_rows]
    ]
    return _with_header(["Sample", "Given", "Looks like", "Tier", "Score"], rows)


def _with_header(header: list[str], rows: TextTable) -> TextTable:
    return [header, *rows] if rows else []
