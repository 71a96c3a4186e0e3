"""The names and phrases that the terminal, tables, figures and pages share."""

import json
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from sgr_cli.study.metrics import DETECTION_METRICS, METRICS, UNKNOWN_LEVEL
from sgr_cli.study.results.reading import DATA_KEYS, Run, Sweep

Study = Run | Sweep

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
class Quantity:
    """How a measure is shown. A share of 1 is shown in percent."""

    title: str
    is_share: bool = False

    @property
    def factor(self) -> int:
        return 100 if self.is_share else 1

    @property
    def axis(self) -> str:
        return f"{self.title} (%)" if self.is_share else self.title

    def number(self, mean: float, deviation: float = math.nan) -> str:
        """A mean with any deviation: to one decimal in percent, and else to three digits.

        >>> Quantity("Seconds").number(12.345, 0.017)
        '12.3 ± 0.0'
        """
        values = [mean] if math.isnan(deviation) else [mean, deviation]
        size = max(map(abs, values))
        decimals = max(2 - math.floor(math.log10(size)), 0) if 0 < size < math.inf else 0
        decimals = 1 if self.is_share else decimals
        return " ± ".join(f"{self.factor * value:,.{decimals}f}" for value in values)


@dataclass(frozen=True)
class Levels:
    """What the levels of noise are called."""

    noun: str  # after a percentage
    title: str  # of a column
    meaning: str  # in a caption
    axis: str

    def at(self, level: float) -> str:
        return f"{'an unknown share of' if level == UNKNOWN_LEVEL else percent(level)} {self.noun}"


_MEASURES = {
    **{name: Quantity(metric.title, is_share=True) for name, metric in METRICS.items()},
    **{name: Quantity(title, is_share=True) for name, title in DETECTION_METRICS.items()},
    "memorised": Quantity("Memorised wrong labels", is_share=True),
    **dict.fromkeys(["certified", "certified_share"], Quantity("Certified predictions", True)),
    "clipped_share": Quantity("Codes at the clip", is_share=True),
    "nonzeros": Quantity("Non-zero weights"),
    "grouping": Quantity("Grouping (0 = equal)"),
    "margin": Quantity("Margin τ"),
    "seconds": Quantity("Seconds"),
}


def runs_of(study: Study) -> list[Run]:
    return [study] if isinstance(study, Run) else study.runs


def measure_of(study: Study, name: str | None = None) -> Quantity:
    """The measure of that name, or else the study's metric."""
    if name:
        return _MEASURES.get(name, Quantity(name))
    metrics = {run.metric.name for run in runs_of(study)}
    return _MEASURES[metrics.pop()] if len(metrics) == 1 else Quantity("Score", is_share=True)


def levels_of(*studies: Study) -> Levels:
    """Asymmetric noise and a user's own take a level that is not the share of wrong labels."""
    kinds = {run.manifest.noise_kind for study in studies for run in runs_of(study)}
    if any(kind == "asymmetric" or "." in kind for kind in kinds):
        return Levels("noise", "Noise level", "noise level", "Noise level (%)")
    return Levels(
        "wrong labels",
        "Wrong labels",
        "share of wrong training labels",
        "Wrong training labels (%)",
    )


def measures_in(study: Study) -> list[str]:
    """The names of the measures that the config added to its metric."""
    runs = runs_of(study)
    return list(dict.fromkeys(n for run in runs for n in run.measures if n != run.metric.name))


def method_names(labels: Iterable[str], repaired: str = "sgrc") -> dict[str, str]:
    """The name shown for each label. A label of the user's own is shown as it is.

    `repaired` is the type of the estimator within the method of that label.
    """
    labels, inner = list(labels), _METHOD_NAMES.get(repaired, repaired.rpartition(".")[2])
    known = _METHOD_NAMES | {"repaired": f"{inner} after repair"}
    names = {label: known.get(label, label) for label in labels}
    return {label: label if name in labels else name for label, name in names.items()}


def names_in(*runs: Run) -> dict[str, str]:
    """The names of the methods of these runs."""
    labels = dict.fromkeys(label for run in runs for label in run.manifest.methods)
    inner = set()
    for run in runs:
        for params in run.trials.loc[run.trials["method"] == "repaired", "params"].unique():
            estimator = json.loads(params).get("estimator") or {"type": "sgrc"}
            inner.add(estimator["type"] if isinstance(estimator, dict) else str(estimator))
    return method_names(labels, inner.pop() if len(inner) == 1 else "Classifier")


def percent(level: float) -> str:
    return "unknown" if level == UNKNOWN_LEVEL else f"{100 * level:.4g}%"


def setting(row: Any) -> str:
    """The λ and parameters of a row of trials or of the summary."""
    lam = [] if math.isnan(row["lambda"]) else [f"λ = {row['lambda']:g}"]
    params = row["params"][1:-1].replace('"', "") if isinstance(row["params"], str) else ""
    return ", ".join(filter(None, [*lam, params])) or "–"


def key_title(key: str) -> str:
    return _KEY_TITLES.get(key, key)


def shown(value: float | str) -> str:
    """The value of a swept key or of a parameter, with a size such as [7, 7] as 7×7."""
    if not isinstance(value, str):
        return f"{value:.12g}"
    return re.sub(r"^\[?(\d+)(?:, |x)(\d+)\]?$", r"\1×\2", value)


def choice(key: str, value: Any) -> str:
    """A key with its value, as a panel's title has it."""
    if key == "noise.kind":
        return f"{value} noise"
    return shown(value) if key in DATA_KEYS else f"{key_title(key)}: {shown(value)}"
