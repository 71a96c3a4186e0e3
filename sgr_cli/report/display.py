"""The display names and number formats that the terminal, tables, figures and pages share."""

import json
import math
import re
from dataclasses import dataclass
from typing import Any

from sgr_cli.study.metrics import DETECTION_METRICS, METRICS, UNKNOWN_LEVEL
from sgr_cli.study.results.reading import DATA_KEYS, Run, Sweep

RunOrSweep = Run | Sweep

MISSING = "–"  # in a cell without a value
_METHOD_NAMES = {
    "svm": "SVM",
    "src": "SRC",
    "group_lasso": "Group lasso",
    "sgrc": "SGRC",
    "sgrc_repair": "Vote",
    "crc": "CRC",
    "gce": "GCE",
    "forward": "Forward correction",
    "edited_knn": "Edited k-NN",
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
_KEY_TITLES = {
    **dict.fromkeys(DATA_KEYS, "Data set"),
    **dict.fromkeys(["noise.kind", "sweep.noise"], "Noise"),
    **dict.fromkeys(["lambda", "lam"], "λ"),
    "data.synthetic.correlation": "Correlation",
}


@dataclass(frozen=True)
class MeasureFormat:
    """The title of a measure, and the way its values are shown. Shares are shown in percent."""

    title: str
    is_share: bool = False

    @property
    def factor(self) -> int:
        return 100 if self.is_share else 1

    @property
    def axis_label(self) -> str:
        return f"{self.title} (%)" if self.is_share else self.title

    def format(self, mean: float, std: float = math.nan) -> str:
        """Format a mean and its deviation: shares to one decimal, and others to three digits.

        >>> MeasureFormat("Seconds").format(12.345, 0.017)
        '12.3 ± 0.0'
        """
        values = [mean] if math.isnan(std) else [mean, std]
        largest = max(map(abs, values))
        if self.is_share:
            decimals = 1
        elif 0 < largest < math.inf:
            decimals = max(2 - math.floor(math.log10(largest)), 0)
        else:
            decimals = 0
        return " ± ".join(f"{self.factor * value:,.{decimals}f}" for value in values)


@dataclass(frozen=True)
class NoiseWording:
    """The words for a study's noise level. By default it is the share of wrong labels."""

    noun: str = "wrong labels"  # follows a percentage
    column_title: str = "Wrong labels"
    in_caption: str = "share of wrong training labels"
    axis_label: str = "Wrong training labels (%)"

    def describe(self, level: float) -> str:
        """Return a phrase such as "20% wrong labels"."""
        amount = "an unknown share of" if level == UNKNOWN_LEVEL else format_level(level)
        return f"{amount} {self.noun}"


_SHARE_TITLES = {
    **{name: metric.title for name, metric in METRICS.items()},
    **DETECTION_METRICS,
    "memorised": "Memorised wrong labels",
    "certified": "Certified predictions",
    "certified_share": "Certified predictions",
    "clipped_share": "Codes at the clip",
}
_OTHER_TITLES = {
    "nonzeros": "Non-zero weights",
    "grouping": "Grouping (0 = equal)",
    "margin": "Margin τ",
    "seconds": "Seconds",
}


def list_runs(study: RunOrSweep) -> list[Run]:
    """Return the runs of a sweep, or a single run in a list."""
    return [study] if isinstance(study, Run) else study.runs


def measure_format(study: RunOrSweep, name: str | None = None) -> MeasureFormat:
    """Return the format of the measure `name`, or by default that of the study's metric."""
    if not name:
        name, *others = {run.metric.name for run in list_runs(study)}
        if others:
            return MeasureFormat("Score", is_share=True)
    if name in _SHARE_TITLES:
        return MeasureFormat(_SHARE_TITLES[name], is_share=True)
    return MeasureFormat(_OTHER_TITLES.get(name, name))


def noise_wording(*runs: Run) -> NoiseWording:
    """Return the words for the noise level of these runs."""
    kinds = {run.manifest.noise_kind for run in runs}
    # The level of asymmetric noise, or of a user's function, is not the share of wrong labels.
    if any(kind == "asymmetric" or "." in kind for kind in kinds):
        return NoiseWording("noise", "Noise level", "noise level", "Noise level (%)")
    return NoiseWording()


def method_names(*runs: Run) -> dict[str, str]:
    """Map the label of each method of these runs to its display name.

    Only labels that are built-in types get another name, and only if no method has it as its label.
    """
    labels = dict.fromkeys(label for run in runs for label in run.manifest.methods)
    names = {label: _METHOD_NAMES.get(label, label) for label in labels}
    if "repaired" in labels:
        names["repaired"] = f"{_repaired_estimator_name(runs)} after repair"
    return {label: label if name in labels else name for label, name in names.items()}


def _repaired_estimator_name(runs: tuple[Run, ...]) -> str:
    """Name the estimator that the method "repaired" wraps, if it is the same in all trials."""
    types = set()
    for run in runs:
        for params in run.trials.loc[run.trials["method"] == "repaired", "params"].unique():
            estimator = json.loads(params).get("estimator") or {"type": "sgrc"}
            types.add(estimator["type"] if isinstance(estimator, dict) else str(estimator))
    name = types.pop() if len(types) == 1 else "Classifier"
    return _METHOD_NAMES.get(name, name.rpartition(".")[2])


def format_level(level: float) -> str:
    """Format a level of noise or of corruption in percent."""
    return "unknown" if level == UNKNOWN_LEVEL else f"{100 * level:.4g}%"


def format_setting(row: Any) -> str:
    """Format the λ and the other parameters in a row of the trials or of the summary."""
    lam = "" if math.isnan(row["lambda"]) else f"λ = {row['lambda']:g}"
    params = row["params"][1:-1].replace('"', "") if isinstance(row["params"], str) else ""
    return ", ".join(filter(None, [lam, params])) or MISSING


def format_key(key: str) -> str:
    """Return the title of a swept key or of a parameter."""
    return _KEY_TITLES.get(key, key)


def format_value(value: float | str) -> str:
    """Format the value of a swept key or of a parameter. An image size [7, 7] becomes 7×7."""
    if not isinstance(value, str):
        return f"{value:.12g}"
    return re.sub(r"^\[?(\d+)(?:, |x)(\d+)\]?$", r"\1×\2", value)


def format_key_value(key: str, value: Any) -> str:
    """Format a key with its value, as in the title of a panel."""
    if key == "noise.kind":
        return f"{value} noise"
    return format_value(value) if key in DATA_KEYS else f"{format_key(key)}: {format_value(value)}"
