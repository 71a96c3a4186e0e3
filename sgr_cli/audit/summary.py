"""An audit's findings in words, as numbers, and as a short report in a notebook."""

from html import escape
from typing import Any

import numpy as np
import pandas as pd

from sgr_cli.audit import findings
from sgr_cli.audit.classes import on_classes
from sgr_cli.audit.copies import held_out, training_members
from sgr_cli.audit.findings import Findings
from sgr_cli.audit.noise import Noise, classes_without_trusted, flagged_share, noise_of
from sgr_cli.common.errors import join_words, listing, pluralize

_N_ROWS_IN_NOTEBOOK = 10
_UNSURE = 0.1  # the mean probability that a sample's likeliest class is not its true one
_MANY_CLASSES = 5


def sentences(audit: Findings) -> list[str]:
    """The whole summary, with a line for each topic on which there is something to say."""
    lines = [
        *headline(audit),
        *on_noise(audit),
        *list_cautions(audit, noise_of(audit)),
        on_trusted(audit),
        on_votes(audit),
        on_outliers(audit),
        on_copies(audit),
        on_leaks(audit),
    ]
    return [line for line in lines if line]


def headline(audit: Findings) -> list[str]:
    size = f"{pluralize(len(audit), 'sample')} in {len(audit.classes):,} classes."
    if n_unlabelled := audit.dataset.unlabelled.sum():
        size += f" Without a label: {n_unlabelled:,}, for which one is suggested."
    if n_several := audit.dataset.multilabel.sum():
        size += f" With several labels: {n_several:,}, which are not judged."
    if audit.detection.cannot_judge and not audit.doubtful.any():
        return [size]
    n_doubtful = audit.doubtful.sum()
    tiers = (
        f"Doubtful, since their label disagrees with similar samples: {n_doubtful:,} "
        f"({n_doubtful / np.sum(audit.labels >= 0):.1%}). "
        f"Flagged as likely wrong: {audit.flagged.sum():,} of those."
    )
    return [size, tiers]


def on_noise(audit: Findings) -> list[str]:
    """How many labels are wrong, as far as that is known, and what it rests on."""
    noise, lines = noise_of(audit), []
    if reason := audit.detection.cannot_judge:
        lines.append(
            f"This is no all-clear. The audit cannot judge these labels: {reason}. "
            "The ranking means little."
        )
    if noise.basis == "trusted":
        lines.append(_on_bounds(noise))
    elif noise.basis == "labels" and noise.rate is not None:
        lines.append(
            f"Wrong labels: about {noise.rate:.1%}, since little is in doubt beside the clear "
            "mistakes. That is no proof of the others: a mistake that all similar samples share "
            "does not show."
        )
    if noise.basis != "review" and noise.rate is None:
        lines.append(
            "How many labels are wrong is unknown until it is measured, since a wrong label on a "
            "hard sample looks like a right one. `sgr review --random 100` measures it."
        )
    if audit.reviewed.any():
        reviewed, flagged, doubtful = audit.reviewed, audit.flagged, audit.doubtful
        lines.append(
            f"Reviewed: {reviewed.sum():,}, of which {flagged[reviewed].sum():,} corrected and "
            f"{sum(each.drop for each in audit.verdicts):,} dropped. Not yet reviewed: "
            f"{flagged[~reviewed].sum():,} of the flagged, and {doubtful[~reviewed].sum():,} of "
            "the doubtful."
        )
    return [*lines, *(noise.measurement.sentences() if noise.measurement else [])]


def _on_bounds(noise: Noise) -> str:
    if not noise.low:
        return f"The trusted samples show no wrong labels, though up to {noise.high:.1%} may be."
    least = "at least" if noise.rate is None else "about"
    return (
        f"Wrong labels, going by the trusted samples: {least} {noise.low:.1%}, and at most "
        f"{noise.high:.1%}. Samples that have drifted away from the trusted ones look the same."
    )


def list_cautions(audit: Findings, noise: Noise) -> list[str]:
    """What limits the findings, and what would serve better."""
    lines = [*on_classes(audit)]
    is_open = audit.flagged & ~audit.reviewed
    unsureness = 1 - audit.detection.probabilities.max(axis=1).mean()
    if unsureness > _UNSURE and audit.doubtful.any():
        lines.append(
            "These features tell the classes apart poorly, so many doubtful labels may be right, "
            "and a class with more of them need not have more mistakes."
        )
    if audit.advice:
        lines.append(audit.advice)
    if is_open.any() and len(audit.classes) >= _MANY_CLASSES and noise.rate is None:
        lines.append(
            "Most flagged labels are wrong, but among so many classes the suggested one may be "
            "right only half the time."
        )
    if (weight := audit.detection.own_weight) is not None:
        lines.append(
            f"Your probabilities carry {weight:.0%} of the weight of the evidence. They must be "
            "out of sample, since a model hides wrong labels that it has seen, so no rate and no "
            "pass of a check rests on them alone."
        )
    return lines


def on_trusted(audit: Findings) -> str | None:
    if audit.trusted is None:
        return None
    line = f"The labels were checked against {pluralize(len(audit.trusted), 'trusted sample')}."
    if unchecked := listing(map(str, audit.classes[classes_without_trusted(audit)])):
        line += f" These classes have none, so a mistake in them may not show: {unchecked}."
    return line


def on_votes(audit: Findings) -> str | None:
    if audit.annotators is None:
        return None
    return (
        f"Votes: {findings.count_votes(audit).sum():,}. Annotators: {len(audit.annotators):,}. "
        "The given label is a sample's majority, and the consensus differs from it on "
        f"{_n_overruled(audit):,}."
    )


def on_outliers(audit: Findings) -> str | None:
    if not audit.outliers.any():
        return None
    return (
        f"Outliers, which fit no class and are never relabelled: {audit.outliers.sum():,}, "
        f"such as {_examples(audit, findings.rank_outliers(audit))}."
    )


def on_copies(audit: Findings) -> str | None:
    sets = findings.list_copy_sets(audit)
    if not sets:
        return None
    n_samples = sum(len(rows) for rows, _ in sets)
    found = f"Near copies: {n_samples:,} samples in {pluralize(len(sets), 'set')}"
    differing = [rows for rows, differ in sets if differ]
    if not differing:
        return f"{found}, such as {_examples(audit, sets[0][0])}. In each set the labels agree."
    given = audit.given
    examples = "; ".join(
        listing((f"{audit.names[row]} ({given[row]})" for row in rows), 4) for rows in differing[:3]
    )
    return f"{found}. The labels differ within {len(differing):,} of the sets, such as: {examples}."


def on_leaks(audit: Findings) -> str | None:
    tested = {name: counts for name, counts in by_split(audit).items() if name != "train"}
    if not tested:
        return None
    if audit.leaked.any():
        shares = " and ".join(
            f"{counts['n_leaked']:,} of {counts['n_samples']:,} {name} samples"
            for name, counts in tested.items()
        )
        line = f"Leaks: {shares} have a near copy in train, which flatters a model."
    else:
        line = f"Leaks: no near copy of a {' or '.join(tested)} sample was found in train."
    is_repeated = training_members(audit.copies.identical, held_out(audit.dataset)) >= 0
    if count := np.sum(is_repeated & ~audit.leaked):
        line += f" Equal to a training row, but common enough to recur by chance: {count:,}."
    groups = audit.dataset.groups
    if groups is not None and (
        count := np.sum(training_members(groups, held_out(audit.dataset)) >= 0)
    ):
        line += f" In the same group as a training sample, which is a leak too: {count:,}."
    return line


def by_split(audit: Findings) -> dict[str, dict[str, int]]:
    if audit.dataset.splits is None:
        return {}
    members = {name: audit.dataset.splits == name for name in ("train", "val", "test")}
    return {name: _counts(audit, chosen) for name, chosen in members.items() if chosen.any()}


def facts(audit: Findings) -> dict[str, Any]:
    """Plain values that `json` can write. What is not known is None."""
    noise = noise_of(audit)
    found: dict[str, Any] = {
        **_counts(audit, np.ones(len(audit), bool)),
        "n_classes": len(audit.classes),
        "n_labelled": int(np.sum(audit.labels >= 0)),
        "n_copies": int(np.sum(findings.find_originals(audit) >= 0)),
        "n_reviewed": int(audit.reviewed.sum()),
        "n_trusted": 0 if audit.trusted is None else len(audit.trusted),
        "flagged_share": flagged_share(audit),
        "noise_rate": noise.rate,
        "noise_low": noise.low,
        "noise_high": noise.high,
        "noise_basis": noise.basis,
        "doubtful_classes": [str(x) for x in audit.classes[audit.detection.doubtful_classes]],
        "cannot_judge": audit.detection.cannot_judge,
        "advice": audit.advice,
        "probabilities_weight": audit.detection.own_weight,
    }
    if splits := by_split(audit):
        found["splits"] = splits
    if (annotators := audit.annotators) is not None:
        plain = annotators.astype(object).where(annotators.notna(), None)
        found["annotators"] = plain.to_dict("records")
    return found


def notebook_view(audit: Findings) -> str:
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


def _counts(audit: Findings, chosen: np.ndarray) -> dict[str, int]:
    return {
        "n_samples": int(chosen.sum()),
        "n_flagged": int(audit.flagged[chosen].sum()),
        "n_doubtful": int(audit.doubtful[chosen].sum()),
        "n_outliers": int(audit.outliers[chosen].sum()),
        "n_leaked": int(audit.leaked[chosen].sum()),
    }


def _n_overruled(audit: Findings) -> int:
    return int(np.sum((findings.consensus_labels(audit) != audit.labels) & (audit.labels >= 0)))


def _examples(audit: Findings, rows: np.ndarray | list[int]) -> str:
    return join_words(map(str, audit.names[rows[:3]]))
