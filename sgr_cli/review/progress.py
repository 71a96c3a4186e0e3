"""Summarise a review so far, for the page's side panel and for the terminal."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from sgr_cli.audit.feedback import Verdict, measure_noise
from sgr_cli.audit.result import Audit
from sgr_cli.audit.summary import list_cautions

_N_LATEST = 20  # verdicts, among which the page counts the corrections


def summarise_progress(verdicts: Mapping[int, Verdict], audit: Audit) -> dict[str, Any]:
    """Return the JSON that `page/progress.js` draws. `audit` may lag behind the verdicts."""
    decided = [verdict for verdict in verdicts.values() if verdict.is_decided]
    n_dropped = sum(verdict.drop for verdict in decided)
    n_kept = sum(verdict.label == verdict.given and not verdict.drop for verdict in decided)
    is_correction = [verdict.corrects for verdict in decided if verdict.given is not None]
    is_undecided = np.ones(len(audit), bool)
    is_undecided[[verdict.row for verdict in decided]] = False
    n_doubtful = int(audit.doubtful[is_undecided].sum())
    measured = measure_noise(list(verdicts.values()), int(np.sum(audit.labels >= 0)))
    return {
        "total": len(audit),
        "reviewed": len(decided),
        "kept": n_kept,
        "relabelled": len(decided) - n_kept - n_dropped,
        "dropped": n_dropped,
        "latest": is_correction[-_N_LATEST:],
        "doubtful": None if audit.detection.cannot_judge else n_doubtful,
        "flagged": int(audit.flagged[is_undecided].sum()),
        "measured": asdict(measured) if measured else None,
        "sentences": measured.sentences() if measured else [],
    }


def describe_cautions(audit: Audit) -> str:
    """Return the reasons to distrust the audit's suggestions, one per line, or "" if none."""
    lines = []
    if reason := audit.detection.cannot_judge:
        lines.append(
            f"The audit cannot judge these labels: {reason}. Its suspects and "
            "suggestions mean little, but the random draws still measure the wrong labels."
        )
    return "\n".join([*lines, *list_cautions(audit, audit.noise)])
