"""The page of an audit, which a reader who has seen nothing else can act on."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from sgr_cli.audit import findings, summary
from sgr_cli.audit.check import Check
from sgr_cli.audit.classes import confusions
from sgr_cli.audit.result import Audit
from sgr_cli.report import audit_tables
from sgr_cli.report.html import render
from sgr_cli.report.samples import show

_MOST_SUSPECTS = 200
_MOST_EXAMPLES = 30  # of outliers, of leaks and of sets of copies
_MOST_CLASSES_DRAWN = 20
_MOST_TABLE_ROWS = 200
_N_BESIDE = 3  # samples that are shown beside a suspect or a copy


def audit_page(audit: Audit, source: str, commands: dict[str, str], check: Check | None) -> str:
    """`commands` holds what to type next, under "embed", "measure", "review" and "fix"."""
    given, flagged, rivals = audit.given, audit.flagged, audit.detection.alternative

    @cache
    def sample(position: int) -> dict[str, Any]:
        dataset, row = findings.locate_sample(audit, position)
        if dataset is audit.trusted:
            return {"shown": show(dataset, row), "label": dataset.target[row], "note": "trusted"}
        note = None if dataset.splits is None else dataset.splits[row]
        return {"shown": show(dataset, row), "label": given[row], "note": note}

    def samples(*positions: int) -> list[dict[str, Any]]:
        return [sample(int(position)) for position in positions]

    suspects = [
        {
            "alternative": audit.classes[rivals[row]],
            "score": audit.scores[row],
            "tier": "flagged" if flagged[row] else "doubtful",
            "votes": findings.list_votes(audit, row),
            "samples": samples(
                row, *audit.detection.nearest_with_label(row, rivals[row], _N_BESIDE)
            ),
        }
        for row in audit.suspects[:_MOST_SUSPECTS]
    ]
    sources, copy_sets = findings.find_leak_sources(audit), findings.list_copy_sets(audit)
    return render(
        "audit.html",
        source=Path(source).resolve().name,
        commands=commands,
        check=check,
        facts=audit.to_dict(),
        size=summary.headline(audit)[0],
        on_noise=summary.on_noise(audit),
        cautions=summary.list_cautions(audit, audit.noise),
        on_leakage=audit.leakage.message() if audit.leakage.suspects else None,
        on_trusted=summary.on_trusted(audit),
        on_leaks=summary.on_leaks(audit),
        on_votes=summary.on_votes(audit),
        on_copies=summary.on_copies(audit),
        splits=audit_tables.splits(audit),
        annotators=audit_tables.annotators(audit, _MOST_TABLE_ROWS),
        classes=audit_tables.classes(audit, _MOST_TABLE_ROWS),
        confusions=_confusion_picture(audit),
        leaks=[samples(row, sources[row]) for row in np.flatnonzero(sources >= 0)[:_MOST_EXAMPLES]],
        outliers=samples(*findings.rank_outliers(audit)[:_MOST_EXAMPLES]),
        copies=[
            (samples(*rows[: _N_BESIDE + 1]), differ) for rows, differ in copy_sets[:_MOST_EXAMPLES]
        ],
        n_copy_sets=len(copy_sets),
        suspects=suspects,
        n_suspects=len(audit.suspects),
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
