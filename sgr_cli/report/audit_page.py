"""The page that shows each suspect beside the samples that outvoted it."""

from functools import cache
from typing import Any

import numpy as np

from sgr_cli.audit.auditing import Audit
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.report import audit_tables
from sgr_cli.report.html import render
from sgr_cli.report.samples import show

_MOST_SUSPECTS = 200
_MOST_COPY_SETS = 30
_MOST_CLASSES_DRAWN = 20
_MOST_CLASSES_LISTED = 200
_N_OUTVOTERS = 4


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
            "tier": audit_tables.tier(entry["flagged"]),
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
        classes=audit_tables.class_table(audit)[: _MOST_CLASSES_LISTED + 1],
        n_classes=len(audit.classes),
        confusions=_confusion_picture(audit),
        copies_sentence=audit_tables.copies_sentence(audit),
        copies=[([sample(int(i)) for i in rows[:5]], differ) for rows, differ in copies],
    )


def _confusion_picture(audit: Audit) -> dict[str, Any]:
    """The classes with the most confusions, and each cell's count and depth of colour."""
    counts = audit_tables.confusions(audit)
    involved = counts.sum(axis=0) + counts.sum(axis=1)
    drawn = np.sort(np.argsort(-involved, kind="stable")[:_MOST_CLASSES_DRAWN])
    cells = counts[drawn][:, drawn].toarray()
    return {
        "names": [str(name) for name in audit.classes[drawn]],
        "counts": cells.tolist(),
        "depths": np.sqrt(cells / max(cells.max(), 1)).round(2).tolist(),
    }
