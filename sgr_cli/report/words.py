"""The names and phrases that the terminal, tables, figures and pages share."""

import math
import re
from collections.abc import Iterable
from typing import Any

from sgr_cli.study.results.run import Run, Sweep

_METHOD_NAMES = {
    "svm": "SVM",
    "src": "SRC",
    "group_lasso": "Group lasso",
    "sgrc": "SGRC",
    "sgrc_repair": "SGRC with label repair",
    "robust_src": "Robust SRC",
    "lasso": "Lasso",
    "ridge": "Ridge",
    "squared_ridge": "Squared ridge",
    "elastic_net": "Elastic net",
    "overlapping_group_lasso": "Overlapping group lasso",
    "fused_lasso": "Fused lasso",
    "lcc": "LCC",
    "bridge": "Bridge",
    "l0": "L0",
    "scad": "SCAD",
    "clipped": "Clipped",
}
MEASURES = {
    "auroc": "AUROC",
    "average_precision": "Average precision",
    "precision": "Precision",
    "recall": "Recall",
}
_SELECTIONS = {
    "test": "settings chosen by test error",
    "validation": "settings chosen by cross-validation",
}
_NOISES = {"given": "labels as given", "instance": "instance-dependent noise"}
_CORRUPTIONS = {"pixels": "random pixels in test images", "block": "a block over test images"}
_REDUCTIONS = {"pca": " after PCA", "random": " after random projection"}


def method_names(labels: Iterable[str]) -> dict[str, str]:
    """The name shown for each label. A label of the user's own is shown as it is."""
    labels = list(labels)
    names = {label: _METHOD_NAMES.get(label, label) for label in labels}
    return {label: label if name in labels else name for label, name in names.items()}


def percent(level: float) -> str:
    return f"{100 * level:.4g}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def setting(row: Any) -> str:
    """The λ and parameters of a row of trials or of the summary."""
    lam = [] if math.isnan(row["lambda"]) else [f"λ = {row['lambda']:g}"]
    params = row["params"][1:-1].replace('"', "") if isinstance(row["params"], str) else ""
    return ", ".join(filter(None, [*lam, params])) or "–"


def has_choices(run: Run) -> bool:
    """Whether any method had more than one setting."""
    return len(run.trials) > len(run.summary) * run.n_splits


def _facts(run: Run) -> list[str]:
    """What a reader must know of a run to make sense of its numbers."""
    manifest = run.manifest
    data, noise, corruption = manifest["data"], manifest["noise_kind"], manifest.get("corruption")
    noun = "HOG feature" if data.get("feature_kind") == "hog" else "feature"
    noun = f"whitened {noun}" if data.get("whitened") else noun
    found = [
        data["source"],
        counted(data["n_features"], noun) + _REDUCTIONS.get(data.get("reduce"), ""),
        _NOISES.get(noise, f"{noise} noise"),
    ]
    if corruption:
        found += [_CORRUPTIONS[corruption["kind"]], f"{percent(corruption['level'])} of each image"]
    found.append(counted(run.n_splits, "split"))
    return [*found, _SELECTIONS[manifest["selection"]]] if has_choices(run) else found


def description(run: Run) -> str:
    return ", ".join(_facts(run))


def sweep_description(sweep: Sweep) -> str:
    """What all points have in common."""
    first, *others = map(_facts, sweep.runs)
    return ", ".join(fact for fact in first if all(fact in each for each in others))


def swept_value(value: float | str) -> str:
    if isinstance(value, str):
        return re.sub(r"^\[?(\d+)(?:, |x)(\d+)\]?$", r"\1×\2", value)
    return f"{value:.12g}"
