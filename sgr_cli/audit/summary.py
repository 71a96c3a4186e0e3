"""An audit's findings in words, as numbers, and as a short report in a notebook."""

from __future__ import annotations

import math
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sgr_cli.audit.copies import training_members
from sgr_cli.common.errors import counted, listing

if TYPE_CHECKING:
    from sgr_cli.audit.result import Audit

_N_ROWS_IN_NOTEBOOK = 10


def sentences(audit: Audit) -> list[str]:
    """The whole summary, with a line for each topic on which there is something to say."""
    lines = [
        *headline(audit),
        *on_certainty(audit),
        on_trusted(audit),
        on_votes(audit),
        on_outliers(audit),
        on_copies(audit),
        on_leaks(audit),
    ]
    return [line for line in lines if line]


def headline(audit: Audit) -> list[str]:
    size = f"{counted(len(audit), 'sample')} in {len(audit.classes):,} classes."
    if n_unlabelled := audit.dataset.unlabelled.sum():
        size += f" Without a label: {n_unlabelled:,}, for which one is suggested."
    if n_several := audit.dataset.several.sum():
        size += f" With several labels: {n_several:,}, which are not judged."
    tiers = (
        f"Flagged as likely wrong: {audit.flagged.sum():,}. "
        f"Doubtful and worth a look, the flagged included: {audit.doubtful.sum():,}."
    )
    return [size, tiers]


def on_certainty(audit: Audit) -> list[str]:
    """How many labels are wrong, and what that rests on."""
    lines = [_on_noise(audit), audit.advice, _on_probabilities(audit), *_on_review(audit)]
    return [line for line in lines if line]


def _on_noise(audit: Audit) -> str:
    if audit.obstacle:
        return (
            f"This is no all-clear. The audit cannot judge these labels: {audit.obstacle}. "
            "No noise rate is estimated, and the ranking means little."
        )
    unseen = "mistakes on hard samples, and those that were made consistently, do not show"
    rate = f"{audit.noise_rate:.1%}"
    if rate == "0.0%":
        return f"The noise rate may be zero. That is no proof of clean labels, since {unseen}."
    included = ", the corrected labels included" if audit.reviewed.any() else ""
    return f"Estimated noise rate: at least {rate}{included}. This is a floor, since {unseen}."


def _on_probabilities(audit: Audit) -> str | None:
    weight = audit.detection.own_weight
    if weight is None:
        return None
    line = f"Your probabilities carry {weight:.0%} of the weight of the evidence."
    if weight > 0.5:
        line += " Be sure that they are out of sample: a model hides wrong labels that it has seen."
    return line


def _on_review(audit: Audit) -> list[str]:
    reviewed, flagged = audit.reviewed, audit.flagged
    if not reviewed.any():
        return []
    progress = (
        f"Reviewed: {reviewed.sum():,}, of which {flagged[reviewed].sum():,} corrected and "
        f"{sum(each.drop for each in audit.verdicts):,} dropped. Not yet reviewed: "
        f"{flagged[~reviewed].sum():,} of the flagged, and {len(audit.suspects):,} of the doubtful."
    )
    if remaining := audit.remaining:
        return [progress, remaining.sentence()]
    return [
        progress,
        "More may be wrong. To bound what remains, review samples that are drawn at random, as "
        "`sgr review` does.",
    ]


def on_trusted(audit: Audit) -> str | None:
    if audit.trusted is None:
        return None
    line = f"The labels were checked against {counted(len(audit.trusted), 'trusted sample')}."
    trusted = set(map(str, audit.trusted.classes[audit.trusted.labels]))
    if unchecked := [name for name in map(str, audit.dataset.classes) if name not in trusted]:
        line += (
            f" These classes have none, so a mistake in them may not show: {listing(unchecked)}."
        )
    return line


def on_votes(audit: Audit) -> str | None:
    if audit.annotators is None:
        return None
    return (
        f"Votes: {audit.n_votes.sum():,}. Annotators: {len(audit.annotators):,}. The given label "
        f"is a sample's majority, and the consensus differs from it on {_n_overruled(audit):,}."
    )


def on_outliers(audit: Audit) -> str | None:
    if not audit.outliers.any():
        return None
    return (
        f"Outliers, which fit no class and are never relabelled: {audit.outliers.sum():,}, "
        f"such as {_examples(audit, outlier_rows(audit))}."
    )


def on_copies(audit: Audit) -> str | None:
    sets = audit.copy_sets
    if not sets:
        return None
    n_samples = sum(len(rows) for rows, _ in sets)
    found = f"Near copies: {n_samples:,} samples in {counted(len(sets), 'set')}"
    differing = [rows for rows, differ in sets if differ]
    if not differing:
        return f"{found}, such as {_examples(audit, sets[0][0])}. In each set the labels agree."
    given = audit.given
    examples = "; ".join(
        listing((f"{audit.names[row]} ({given[row]})" for row in rows), 4) for rows in differing[:3]
    )
    return f"{found}. The labels differ within {len(differing):,} of the sets, such as: {examples}."


def on_leaks(audit: Audit) -> str | None:
    held_out = {name: counts for name, counts in by_split(audit).items() if name != "train"}
    if not held_out:
        return None
    if audit.leaked.any():
        shares = " and ".join(
            f"{counts['n_leaked']:,} of {counts['n_samples']:,} {name} samples"
            for name, counts in held_out.items()
        )
        line = f"Leaks: {shares} have a near copy in train, which flatters a model."
    else:
        line = f"Leaks: no near copy of a {' or '.join(held_out)} sample was found in train."
    is_repeated = training_members(audit.copies.identical, audit.held_out) >= 0
    if count := np.sum(is_repeated & ~audit.leaked):
        line += f" Equal to a training row, but common enough to recur by chance: {count:,}."
    groups = audit.dataset.groups
    if groups is not None and (count := np.sum(training_members(groups, audit.held_out) >= 0)):
        line += f" In the same group as a training sample, which is a leak too: {count:,}."
    return line


def outlier_rows(audit: Audit) -> np.ndarray:
    """The clearest outliers first."""
    rows = np.flatnonzero(audit.outliers)
    return rows[np.argsort(-audit.outlier_scores[rows], kind="stable")]


def by_split(audit: Audit) -> dict[str, dict[str, int]]:
    if audit.dataset.splits is None:
        return {}
    members = {name: audit.dataset.splits == name for name in ("train", "val", "test")}
    return {name: _counts(audit, chosen) for name, chosen in members.items() if chosen.any()}


def facts(audit: Audit) -> dict[str, Any]:
    """Plain values that `json` can write. What is not known is None."""
    found: dict[str, Any] = {
        **_counts(audit, np.ones(len(audit), bool)),
        "n_classes": len(audit.classes),
        "n_labelled": int(np.sum(audit.labels >= 0)),
        "n_copies": int(np.sum(audit.copy_of >= 0)),
        "n_reviewed": int(audit.reviewed.sum()),
        "n_trusted": 0 if audit.trusted is None else len(audit.trusted),
        "flagged_share": audit.flagged_share,
        "noise_rate": None if math.isnan(audit.noise_rate) else audit.noise_rate,
        "cannot_judge": audit.obstacle,
        "advice": audit.advice,
        "probabilities_weight": audit.detection.own_weight,
    }
    if splits := by_split(audit):
        found["splits"] = splits
    if (annotators := audit.annotators) is not None:
        plain = annotators.astype(object).where(annotators.notna(), None)
        found["annotators"] = plain.to_dict("records")
    return found


def notebook_view(audit: Audit) -> str:
    parts = [f"<p>{escape(line)}</p>" for line in sentences(audit)]
    if len(rows := audit.suspects[:_N_ROWS_IN_NOTEBOOK]):
        suspects = {
            "sample": audit.names[rows],
            "given": audit.given[rows],
            "alternative": audit.alternative[rows],
            "flagged": audit.flagged[rows],
            "score": audit.scores[rows],
        }
        parts.append(_html_table("The most suspect labels", pd.DataFrame(suspects)))
    if (annotators := audit.annotators) is not None:
        parts.append(_html_table("The least accurate annotators", annotators))
    return "<div><h3>Label audit</h3>{}</div>".format("\n".join(parts))


def _html_table(title: str, table: pd.DataFrame) -> str:
    shown = table.head(_N_ROWS_IN_NOTEBOOK)
    html = shown.to_html(index=False, border=0, na_rep="", float_format="{:.3f}".format)
    return f"<h4>{title}</h4>{html}"


def _counts(audit: Audit, chosen: np.ndarray) -> dict[str, int]:
    return {
        "n_samples": int(chosen.sum()),
        "n_flagged": int(audit.flagged[chosen].sum()),
        "n_doubtful": int(audit.doubtful[chosen].sum()),
        "n_outliers": int(audit.outliers[chosen].sum()),
        "n_leaked": int(audit.leaked[chosen].sum()),
    }


def _n_overruled(audit: Audit) -> int:
    return int(np.sum((audit.consensus != audit.given) & (audit.labels >= 0)))


def _examples(audit: Audit, rows: np.ndarray | list[int]) -> str:
    *first, last = map(str, audit.names[rows[:3]])
    return f"{', '.join(first)} and {last}" if first else last
