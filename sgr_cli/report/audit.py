"""What an audit found: tables for the terminal, and a page of suspects beside their outvoters."""

from functools import cache
from typing import Any

import numpy as np
from scipy import sparse

from sgr_cli.audit.auditing import Audit
from sgr_cli.common.errors import listing
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.report.html import render
from sgr_cli.report.samples import show
from sgr_cli.report.words import counted

_MOST_SUSPECTS = 200
_MOST_COPY_SETS = 30
_MOST_CLASSES_DRAWN = 20
_MOST_CLASSES_LISTED = 200
_N_OUTVOTERS = 4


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


def audit_page(audit: Audit, dataset: Dataset, source: str) -> str:
    judgement = audit.judgement

    @cache
    def sample(row: int) -> dict[str, Any]:
        return {"shown": show(dataset, row), "label": str(audit.classes[audit.labels[row]])}

    def outvoters(row: int) -> np.ndarray:
        return judgement.supporters(row, judgement.alternative[row], _N_OUTVOTERS)

    suspects = [
        {
            "alternative": entry["alternative"],
            "score": entry["score"],
            "tier": tier(entry["flagged"]),
            "samples": [sample(int(i)) for i in (row, *outvoters(row))],
        }
        for row, entry in audit.to_frame()
        .query("doubtful and not reviewed")
        .head(_MOST_SUSPECTS)
        .iterrows()
    ]
    copies = judgement.copy_sets()[:_MOST_COPY_SETS]
    return render(
        "audit.html",
        source=source,
        summary=audit.summary().splitlines(),
        is_judged=not judgement.obstacle,
        n_doubtful=(audit.doubtful & ~audit.reviewed).sum(),
        suspects=suspects,
        classes=class_table(audit)[: _MOST_CLASSES_LISTED + 1],
        n_classes=len(audit.classes),
        confusions=_confusion_picture(audit),
        copies_sentence=copies_sentence(audit),
        copies=[([sample(int(i)) for i in rows[:5]], differ) for rows, differ in copies],
    )


def _confusion_picture(audit: Audit) -> dict[str, Any]:
    """The classes with the most confusions, and each cell's count and depth of colour."""
    counts = confusions(audit)
    involved = counts.sum(axis=0) + counts.sum(axis=1)
    drawn = np.sort(np.argsort(-involved, kind="stable")[:_MOST_CLASSES_DRAWN])
    cells = counts[drawn][:, drawn].toarray()
    return {
        "names": [str(name) for name in audit.classes[drawn]],
        "counts": cells.tolist(),
        "depths": np.sqrt(cells / max(cells.max(), 1)).round(2).tolist(),
    }
