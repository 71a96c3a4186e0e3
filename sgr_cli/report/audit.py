"""The page of an audit, which a reader who has seen nothing else can act on."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from sgr_cli.audit import summary
from sgr_cli.audit.result import Audit
from sgr_cli.report import audit_tables
from sgr_cli.report.html import render
from sgr_cli.report.samples import show

_MOST_SUSPECTS = 200
_MOST_EXAMPLES = 30  # of outliers, of leaks and of sets of copies
_MOST_CLASSES_DRAWN = 20
_MOST_TABLE_ROWS = 200
_N_BESIDE = 3  # samples that are shown beside a suspect or a copy


def audit_page(audit: Audit, source: str, commands: dict[str, str], failure: str | None) -> str:
    """`commands` holds what to type next, under "embed", "review" and "fix".

    `failure` says why the check of --fail-above failed, if it did.
    """
    given, flagged = audit.given, audit.flagged

    @cache
    def sample(position: int) -> dict[str, Any]:
        dataset, row = audit.locate(position)
        if dataset is audit.trusted:
            return {"shown": show(dataset, row), "label": dataset.target[row], "note": "trusted"}
        note = None if dataset.splits is None else dataset.splits[row]
        return {"shown": show(dataset, row), "label": given[row], "note": note}

    def samples(*positions: int) -> list[dict[str, Any]]:
        return [sample(int(position)) for position in positions]

    suspects = [
        {
            "alternative": audit.classes[audit.rival[row]],
            "score": audit.scores[row],
            "tier": "flagged" if flagged[row] else "doubtful",
            "votes": audit.votes_on(row),
            "samples": samples(row, *audit.supporters(row, audit.rival[row], _N_BESIDE)),
        }
        for row in audit.suspects[:_MOST_SUSPECTS]
    ]
    sources = audit.leak_sources
    return render(
        "audit.html",
        source=Path(source).resolve().name,
        commands=commands,
        failure=failure,
        facts=audit.to_dict(),
        size=summary.headline(audit)[0],
        certainty=summary.on_certainty(audit),
        on_trusted=summary.on_trusted(audit),
        on_leaks=summary.on_leaks(audit),
        on_votes=summary.on_votes(audit),
        on_copies=summary.on_copies(audit),
        splits=audit_tables.splits(audit),
        annotators=audit_tables.annotators(audit, _MOST_TABLE_ROWS),
        classes=audit_tables.classes(audit, _MOST_TABLE_ROWS),
        confusions=_confusion_picture(audit),
        leaks=[samples(row, sources[row]) for row in np.flatnonzero(sources >= 0)[:_MOST_EXAMPLES]],
        outliers=samples(*summary.outlier_rows(audit)[:_MOST_EXAMPLES]),
        copies=[
            (samples(*rows[: _N_BESIDE + 1]), differ)
            for rows, differ in audit.copy_sets[:_MOST_EXAMPLES]
        ],
        n_copy_sets=len(audit.copy_sets),
        suspects=suspects,
        n_suspects=len(audit.suspects),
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
