"""What an audit found, as tables for the terminal and the page."""

import numpy as np
from scipy import sparse

from sgr_cli.audit.auditing import Audit
from sgr_cli.errors import listing
from sgr_cli.report.words import counted


def confusions(audit: Audit) -> sparse.csr_array:
    """Entry (a, b) counts the doubtful samples that are labelled a and look like b."""
    doubtful, size = audit.doubtful, len(audit.classes)
    pairs = audit.labels[doubtful], audit.judgement.alternative[doubtful]
    return sparse.csr_array((np.ones(doubtful.sum(), int), pairs), (size, size))


def class_table(audit: Audit) -> list[list[str]]:
    """A header, then a row for each class, the most doubted first."""
    counts = confusions(audit)
    sizes = np.bincount(audit.labels[audit.labels >= 0], minlength=len(audit.classes))
    doubted, rivals = counts.sum(axis=1), counts.argmax(axis=1)
    shares = doubted / sizes.clip(1)
    rows = [
        [
            str(audit.classes[c]),
            str(audit.classes[rivals[c]]) if doubted[c] else "–",
            f"{sizes[c]:,}",
            f"{doubted[c]:,}",
            f"{shares[c]:.1%}",
        ]
        for c in np.argsort(-shares, kind="stable")
    ]
    return [["Class", "Most confused with", "Samples", "Doubtful", "Share"], *rows]


def suspect_table(audit: Audit, most: int) -> list[list[str]]:
    top = audit.to_frame().query("doubtful and not reviewed").head(most)
    rows = [
        [*map(str, (x.sample, x.given, x.alternative)), tier(x.flagged), f"{x.score:.3f}"]
        for x in top.itertuples()
    ]
    return [["Sample", "Given", "Looks like", "Verdict", "Score"], *rows]


def tier(flagged: bool) -> str:
    return "flagged" if flagged else "doubtful"


def copies_sentence(audit: Audit) -> str:
    """How many near copies there are, and the first whose labels differ. Empty if none."""
    if not (sets := audit.judgement.copy_sets()):
        return ""
    differing = [rows for rows, differ in sets if differ]
    count = sum(len(rows) for rows, _ in sets)
    found = (
        f"Near copies: {count:,} samples in {counted(len(sets), 'set')} are the same or nearly so"
    )
    if not differing:
        return (
            f"{found}, such as {listing(audit.names[sets[0][0]], 3)}. In each set the labels agree."
        )
    examples = (
        listing((f"{audit.names[i]} ({audit.classes[audit.labels[i]]})" for i in rows), 4)
        for rows in differing[:3]
    )
    where = counted(len(differing), "set")
    return f"{found}. The labels differ within {where}, such as: {'; '.join(examples)}."
