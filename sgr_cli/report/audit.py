"""Render the page of an audit, which a reader who has seen nothing else can act on."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from sgr_cli.audit import findings, summary
from sgr_cli.audit.check import Check
from sgr_cli.audit.result import Audit
from sgr_cli.report import audit_tables
from sgr_cli.report.html import render
from sgr_cli.report.samples import preview_sample

_MAX_SUSPECTS = 200
_MAX_EXAMPLES = 30  # of outliers, of leaks and of sets of copies
_MAX_CLASSES_DRAWN = 20
_MAX_TABLE_ROWS = 200
_N_BESIDE = 3  # samples that are shown beside a suspect or a copy


def render_audit_page(
    audit: Audit, source: str, commands: dict[str, str], check: Check | None
) -> str:
    """Return the page. `commands` holds what to type next: embed, measure, review and fix."""
    given, flagged, detection = audit.given, audit.flagged, audit.detection

    @cache
    def card(position: int) -> dict[str, Any]:
        dataset, row = findings.locate_sample(audit, position)
        if dataset is audit.dataset:
            label, note = given[row], None if dataset.splits is None else dataset.splits[row]
        else:
            label, note = dataset.target[row], "trusted"
        return {"preview": preview_sample(dataset, row), "label": label, "note": note}

    def cards(*positions: int) -> list[dict[str, Any]]:
        return [card(int(position)) for position in positions]

    def suspect(row: int) -> dict[str, Any]:
        alternative = detection.alternative[row]
        return {
            "alternative": audit.classes[alternative],
            "score": audit.scores[row],
            "status": "flagged" if flagged[row] else "doubtful",
            "votes": findings.list_votes(audit, row),
            "samples": cards(row, *detection.nearest_with_label(row, alternative, _N_BESIDE)),
        }

    suspects, copy_sets = findings.rank_suspects(audit), findings.list_copy_sets(audit)
    leak_sources, leakage = findings.find_leak_sources(audit), audit.context.leakage
    leaked = np.flatnonzero(leak_sources >= 0)
    return render(
        "audit.html",
        source=Path(source).resolve().name,
        commands=commands,
        check=check,
        facts=audit.to_dict(),
        size=summary.describe_counts(audit)[0],
        noise_lines=summary.describe_noise(audit, audit.noise),
        cautions=summary.list_cautions(audit, audit.noise),
        leakage_line=leakage.message() if leakage.suspects else None,
        trusted_line=summary.describe_trusted(audit),
        leaks_line=summary.describe_leaks(audit),
        votes_line=summary.describe_votes(audit),
        copies_line=summary.describe_copies(audit),
        splits=audit_tables.split_table(audit),
        annotators=audit_tables.annotator_table(audit, _MAX_TABLE_ROWS),
        classes=audit_tables.class_table(audit, _MAX_TABLE_ROWS),
        confusions=_confusion_grid(audit),
        leaks=[cards(row, leak_sources[row]) for row in leaked[:_MAX_EXAMPLES]],
        outliers=cards(*findings.rank_outliers(audit)[:_MAX_EXAMPLES]),
        copies=[
            (cards(*rows[: _N_BESIDE + 1]), differ) for rows, differ in copy_sets[:_MAX_EXAMPLES]
        ],
        n_copy_sets=len(copy_sets),
        suspects=[suspect(row) for row in suspects[:_MAX_SUSPECTS]],
        n_suspects=len(suspects),
    )


def _confusion_grid(audit: Audit) -> dict[str, Any]:
    """Return the classes with the most confusions, and each cell's count and opacity."""
    confusions = findings.count_confusions(audit)
    totals = confusions.sum(axis=0) + confusions.sum(axis=1)
    drawn = np.sort(np.argsort(-totals, kind="stable")[:_MAX_CLASSES_DRAWN])
    counts = confusions[drawn][:, drawn].toarray()
    return {
        "names": [str(name) for name in audit.classes[drawn]],
        "counts": counts.tolist(),
        "opacities": np.sqrt(counts / max(counts.max(), 1)).round(2).tolist(),
    }
