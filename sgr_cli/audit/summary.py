"""Summarise an audit: in sentences, as numbers for JSON, and as a short report in a notebook."""

from html import escape
from typing import Any

import numpy as np
import pandas as pd

from sgr_cli.audit.copies import find_training_matches
from sgr_cli.audit.findings import (
    Findings,
    consensus_labels,
    count_confusions,
    count_labels,
    count_votes,
    find_originals,
    list_copy_sets,
    rank_outliers,
    rank_suspects,
)
from sgr_cli.audit.noise import NoiseEstimate, compute_flagged_share, find_classes_without_trusted
from sgr_cli.common.errors import join_words, listing, pluralize

_N_ROWS_IN_NOTEBOOK = 10
_N_EXAMPLES = 3
_MAX_EXPECTED_ERROR = 0.1  # of the predicted classes, above which the features are called weak
_MANY_CLASSES = 5
_MIN_ORDINAL_CLASSES = 4
_ORDINAL_DISTANCE = 0.65  # of the mean distance between two classes that are drawn at random


def describe(audit: Findings, noise: NoiseEstimate) -> list[str]:
    """Return the whole summary, with a line for each topic on which there is something to say."""
    lines = [
        *describe_counts(audit),
        *describe_noise(audit, noise),
        *list_cautions(audit, noise),
        describe_trusted(audit),
        describe_votes(audit),
        describe_outliers(audit),
        describe_copies(audit),
        describe_leaks(audit),
    ]
    return [line for line in lines if line]


def describe_counts(audit: Findings) -> list[str]:
    """Describe the size of the data, and then how many labels are doubtful and flagged."""
    size = f"{pluralize(len(audit), 'sample')} in {len(audit.classes):,} classes."
    if n_unlabelled := audit.dataset.unlabelled.sum():
        size += f" Without a label: {n_unlabelled:,}, for which one is suggested."
    if n_multilabel := audit.dataset.multilabel.sum():
        size += f" With several labels: {n_multilabel:,}, which are not checked."
    n_doubtful = audit.doubtful.sum()
    if audit.detection.cannot_judge and not n_doubtful:
        return [size]
    findings = (
        f"Doubtful, since their label disagrees with similar samples: {n_doubtful:,} "
        f"({n_doubtful / np.sum(audit.labels >= 0):.1%}). "
        f"Flagged as likely wrong: {audit.flagged.sum():,} of those."
    )
    return [size, findings]


def describe_noise(audit: Findings, noise: NoiseEstimate) -> list[str]:
    """Say how many labels are wrong, as far as that is known, and what the figure rests on."""
    lines = []
    if reason := audit.detection.cannot_judge:
        lines.append(
            f"This is no all-clear. The audit cannot judge these labels: {reason}. "
            "Until then, the order of the ranking means little."
        )
    if noise.basis == "trusted":
        lines.append(_describe_bounds(noise))
    elif noise.basis == "labels" and noise.rate is not None:
        lines.append(
            f"Wrong labels: about {noise.rate:.1%}, since few labels are doubtful apart from the "
            "clear mistakes. That does not prove the others right: a mistake that all similar "
            "samples share does not show."
        )
    if noise.basis != "review" and noise.rate is None:
        lines.append(
            "How many labels are wrong is unknown until it is measured, since a wrong label on a "
            "hard sample looks like a right one. To measure it, check 100 random samples with "
            "`sgr review --random 100`."
        )
    if audit.reviewed.any():
        reviewed, flagged, doubtful = audit.reviewed, audit.flagged, audit.doubtful
        lines.append(
            f"Reviewed: {reviewed.sum():,}, of which {flagged[reviewed].sum():,} corrected and "
            f"{sum(verdict.drop for verdict in audit.verdicts):,} dropped. Not yet reviewed: "
            f"{flagged[~reviewed].sum():,} of the flagged, and {doubtful[~reviewed].sum():,} of "
            "the doubtful."
        )
    return [*lines, *(noise.measurement.sentences() if noise.measurement else [])]


def _describe_bounds(noise: NoiseEstimate) -> str:
    if not noise.low:
        return (
            "The comparison with the trusted samples shows no wrong labels, though up to "
            f"{noise.high:.1%} may be wrong without showing."
        )
    qualifier = "at least" if noise.rate is None else "about"
    return (
        f"Wrong labels, going by the trusted samples: {qualifier} {noise.low:.1%}, and at most "
        f"{noise.high:.1%}. If the data has drifted away from the trusted samples, right labels "
        "can be counted as wrong."
    )


def list_cautions(audit: Findings, noise: NoiseEstimate) -> list[str]:
    """List what limits the findings, and what would serve better."""
    detection, lines = audit.detection, []
    if len(detection.doubtful_classes):
        n_doubtful, n_given = count_confusions(audit).sum(axis=1), count_labels(audit)
        classes = listing(
            f"{str(audit.classes[label])!r} ({n_doubtful[label]:,} of {n_given[label]:,})"
            for label in detection.doubtful_classes
        )
        lines.append(
            f"Doubtful as a whole class: {classes}. Such a class may be real, and only hard to "
            "recognise by these features, so its labels count as wrong only where verdicts or "
            "trusted samples show that. If its label means that a sample was skipped or has no "
            "class, name it with `--unlabelled`."
        )
    if n_hidden := audit.context.n_hidden:
        lines.append(
            f"Without {listing(map(repr, audit.context.leakage.dominant))}, from which the labels "
            f"follow with almost no exception, {pluralize(n_hidden, 'more label')} would be "
            "flagged. Name a column that was made from the labels with --drop, and an honest one "
            "with --keep. Until then, the noise rate and --fail-above do not rely on such columns."
        )
    if _looks_ordinal(audit):
        lines.append(
            f"The labels are numbers, and are taken as {len(audit.classes):,} separate classes. If "
            "they are ratings or measurements, a doubtful label may only be slightly off, and "
            "the audit does not know that neighbouring values are alike."
        )
    expected_error = 1 - detection.probabilities.max(axis=1).mean()
    if expected_error > _MAX_EXPECTED_ERROR and audit.doubtful.any():
        lines.append(
            "These features tell the classes apart poorly, so many doubtful labels may be right, "
            "and a class with more of them need not have more mistakes."
        )
    if audit.advice:
        lines.append(audit.advice)
    has_open_flags = np.any(audit.flagged & ~audit.reviewed)
    if has_open_flags and len(audit.classes) >= _MANY_CLASSES and noise.rate is None:
        lines.append(
            "Most flagged labels are wrong, but with so many classes the suggested replacement may "
            "be right only half the time."
        )
    if (weight := detection.user_model_weight) is not None:
        lines.append(
            f"Your probabilities carry {weight:.0%} of the weight of the evidence. They must be "
            "out of sample, since a model hides the wrong labels that it was trained on. The audit "
            "cannot verify that, so they alone never give a noise rate or pass --fail-above."
        )
    return lines


def _looks_ordinal(audit: Findings) -> bool:
    """Test whether the classes are numbers that are no codes, or look like their neighbours."""
    values = pd.to_numeric(audit.dataset.classes.astype(str), errors="coerce")
    if len(values) < _MIN_ORDINAL_CLASSES or np.isnan(values).any():
        return False
    rows = np.flatnonzero(audit.labels >= 0)
    distances = np.abs(audit.labels[rows] - audit.detection.alternative[rows])
    are_codes = audit.dataset.has_images or np.array_equal(values, np.arange(len(values)))
    return bool(not are_codes or distances.mean() < _ORDINAL_DISTANCE * (len(values) + 1) / 3)


def describe_trusted(audit: Findings) -> str | None:
    """Say how many trusted samples there were, and which classes they lack."""
    if (trusted := audit.context.trusted) is None:
        return None
    line = f"The labels were checked against {pluralize(len(trusted), 'trusted sample')}."
    if classes := listing(map(str, audit.classes[find_classes_without_trusted(audit)])):
        line += f" These classes have none, so a mistake in them may not show: {classes}."
    return line


def describe_votes(audit: Findings) -> str | None:
    """Count the votes and annotators, and the samples whose consensus is not their majority."""
    if audit.annotators is None:
        return None
    n_overruled = int(np.sum((consensus_labels(audit) != audit.labels) & (audit.labels >= 0)))
    return (
        f"Votes: {count_votes(audit).sum():,}, by {pluralize(len(audit.annotators), 'annotator')}. "
        "A sample's given label is its majority vote. The consensus, which also weighs the "
        "features and each annotator's accuracy, differs from that on "
        f"{pluralize(n_overruled, 'sample')}."
    )


def describe_outliers(audit: Findings) -> str | None:
    """Count the outliers, and name the clearest."""
    if not audit.outliers.any():
        return None
    return (
        f"Outliers, which fit no class and are never relabelled: {audit.outliers.sum():,}, "
        f"such as {_name_examples(audit, rank_outliers(audit))}."
    )


def describe_copies(audit: Findings) -> str | None:
    """Count the near-duplicates, and name some whose labels differ."""
    sets = list_copy_sets(audit)
    if not sets:
        return None
    n_samples = sum(len(rows) for rows, _ in sets)
    counts = f"Near-duplicates: {n_samples:,} samples in {pluralize(len(sets), 'set')}"
    mixed = [rows for rows, labels_differ in sets if labels_differ]
    if not mixed:
        return (
            f"{counts}, such as {_name_examples(audit, sets[0][0])}. In each set the labels agree."
        )
    names, given = audit.context.names, audit.given
    examples = "; ".join(
        listing((f"{names[row]} ({given[row]})" for row in rows), 4) for rows in mixed[:_N_EXAMPLES]
    )
    return f"{counts}. The labels differ within {len(mixed):,} of the sets, such as: {examples}."


def _name_examples(audit: Findings, rows: np.ndarray | list[int]) -> str:
    noun = "sample" if len(rows) == 1 else "samples"
    return f"{noun} {join_words(map(str, audit.context.names[rows[:_N_EXAMPLES]]))}"


def describe_leaks(audit: Findings) -> str | None:
    """Count the held-out samples that repeat a training sample, or share its group."""
    splits = {name: counts for name, counts in count_by_split(audit).items() if name != "train"}
    if not splits:
        return None
    dataset, leaked = audit.dataset, audit.leaked
    if leaked.any():
        shares = " and ".join(
            f"{counts['n_leaked']:,} of {counts['n_samples']:,} {name} samples"
            for name, counts in splits.items()
        )
        line = f"Leaks: {shares} have a near-duplicate in train, which inflates a model's score."
    else:
        line = f"Leaks: no near-duplicate of a {' or '.join(splits)} sample was found in train."
    is_repeated = find_training_matches(audit.context.identical, dataset) >= 0
    if count := np.sum(is_repeated & ~leaked):
        line += (
            f" Held-out rows that equal a training row, but may well recur by chance: {count:,}."
        )
    if dataset.groups is not None:
        count = np.sum(find_training_matches(dataset.groups, dataset) >= 0)
        if count:
            line += (
                " Held-out samples in the same group as a training sample, which is a leak too: "
                f"{count:,}."
            )
    return line


def count_by_split(audit: Findings) -> dict[str, dict[str, int]]:
    """Count the findings in each split that has samples."""
    if audit.dataset.splits is None:
        return {}
    masks = {name: audit.dataset.splits == name for name in ("train", "val", "test")}
    return {name: _count_findings(audit, mask) for name, mask in masks.items() if mask.any()}


def _count_findings(audit: Findings, mask: np.ndarray) -> dict[str, int]:
    return {
        "n_samples": int(mask.sum()),
        "n_flagged": int(audit.flagged[mask].sum()),
        "n_doubtful": int(audit.doubtful[mask].sum()),
        "n_outliers": int(audit.outliers[mask].sum()),
        "n_leaked": int(audit.leaked[mask].sum()),
    }


def collect_facts(audit: Findings, noise: NoiseEstimate) -> dict[str, Any]:
    """Return the findings as plain values that `json` can write. What is not known is None."""
    detection, trusted = audit.detection, audit.context.trusted
    facts: dict[str, Any] = {
        **_count_findings(audit, np.ones(len(audit), bool)),
        "n_classes": len(audit.classes),
        "n_labelled": int(np.sum(audit.labels >= 0)),
        "n_copies": int(np.sum(find_originals(audit) >= 0)),
        "n_reviewed": int(audit.reviewed.sum()),
        "n_trusted": 0 if trusted is None else len(trusted),
        "flagged_share": compute_flagged_share(audit),
        "noise_rate": noise.rate,
        "noise_low": noise.low,
        "noise_high": noise.high,
        "noise_basis": noise.basis,
        "doubtful_classes": [str(name) for name in audit.classes[detection.doubtful_classes]],
        "cannot_judge": detection.cannot_judge,
        "advice": audit.advice,
        "probabilities_weight": detection.user_model_weight,
    }
    if splits := count_by_split(audit):
        facts["splits"] = splits
    if (annotators := audit.annotators) is not None:
        with_nones = annotators.astype(object).where(annotators.notna(), None)
        facts["annotators"] = with_nones.to_dict("records")
    return facts


def render_for_notebook(audit: Findings, noise: NoiseEstimate) -> str:
    """Render the summary, the top suspects and the least accurate annotators as HTML."""
    parts = [f"<p>{escape(line)}</p>" for line in describe(audit, noise)]
    if len(rows := rank_suspects(audit)[:_N_ROWS_IN_NOTEBOOK]):
        suspects = {
            "sample": audit.context.names[rows],
            "given": audit.given[rows],
            "alternative": audit.alternative[rows],
            "flagged": audit.flagged[rows],
            "score": audit.scores[rows],
        }
        parts.append(_render_table("The most suspect labels", pd.DataFrame(suspects)))
    if (annotators := audit.annotators) is not None:
        parts.append(_render_table("The least accurate annotators", annotators))
    return "<div><h3>Label audit</h3>{}</div>".format("\n".join(parts))


def _render_table(title: str, table: pd.DataFrame) -> str:
    head = table.head(_N_ROWS_IN_NOTEBOOK)
    html = head.to_html(index=False, border=0, na_rep="", float_format="{:.3f}".format)
    return f"<h4>{title}</h4>{html}"
