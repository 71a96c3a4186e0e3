"""What the page says of how far a review has come."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from sgr_cli.audit.feedback import Measurement, Verdict, measure_noise
from sgr_cli.audit.result import Audit
from sgr_cli.audit.summary import list_cautions

_N_LATEST = 20


def progress_of(verdicts: Mapping[int, Verdict], audit: Audit) -> dict[str, Any]:
    """`audit` need not have learnt from the latest verdicts yet."""
    settled = [each for each in verdicts.values() if each.is_decided]
    n_dropped = sum(each.drop for each in settled)
    n_kept = sum(each.label == each.given and not each.drop for each in settled)
    is_open = np.ones(len(audit), bool)
    is_open[[each.row for each in settled]] = False
    measured = measurement_of(verdicts, audit)
    return {
        "total": len(audit),
        "reviewed": len(settled),
        "kept": n_kept,
        "relabelled": len(settled) - n_kept - n_dropped,
        "dropped": n_dropped,
        "latest": [each.corrects for each in settled if each.given is not None][-_N_LATEST:],
        "doubtful": None if audit.detection.cannot_judge else int(audit.doubtful[is_open].sum()),
        "flagged": int(audit.flagged[is_open].sum()),
        "measured": asdict(measured) if measured else None,
        "sentences": measured.sentences() if measured else [],
    }


def measurement_of(verdicts: Mapping[int, Verdict], audit: Audit) -> Measurement | None:
    return measure_noise(list(verdicts.values()), int(np.sum(audit.labels >= 0)))


def caution_of(audit: Audit) -> str:
    """Why the suggestions deserve little trust, if they do."""
    sentences = []
    if reason := audit.detection.cannot_judge:
        sentences.append(
            f"The audit cannot judge these labels: {reason}. Its suspects and "
            "suggestions mean little, but the random draws still measure the wrong labels."
        )
    return "\n".join([*sentences, *list_cautions(audit, audit.noise)])
