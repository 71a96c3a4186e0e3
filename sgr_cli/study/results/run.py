"""Reading the folder of a finished run or sweep. Nothing here imports what computes one."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sgr_cli.classifiers.outcomes import OK
from sgr_cli.common.csv_text import escape_cell
from sgr_cli.common.errors import InputError, first_line
from sgr_cli.study.results.comparisons import COMPARISON_COLUMNS
from sgr_cli.study.results.summary import DETECTION_COLUMNS, SUMMARY_COLUMNS, TRIAL_COLUMNS

FORMAT_VERSION = 1
RESOLVED_CONFIG = "config.resolved.yaml"  # stands in for config.yaml where that is the user's own
_METHOD_COLUMNS = ("method", "method_a", "method_b")
_TEXT_COLUMNS = (*_METHOD_COLUMNS, "params", "status", "verdict")
# What every run's manifest has held since the first release.
_MANIFEST = {
    "name": str,
    "methods": list,
    "selection": str,
    "noise_kind": str,
    "data": {"source": str, "checksum": str, "n_samples": int, "n_features": int, "n_classes": int},
    "versions": dict,
    "timings": dict,
    "worst_duality_gap": float | int | None,
}


@dataclass(frozen=True)
class Run:
    trials: pd.DataFrame
    summary: pd.DataFrame
    comparisons: pd.DataFrame
    detection: pd.DataFrame  # empty where no method scores labels
    config: str
    manifest: dict[str, Any]

    @property
    def failed(self) -> pd.DataFrame:
        return self.trials[self.trials["status"] != OK]

    @property
    def levels(self) -> list[float]:
        return sorted(set(self.summary["noise"]))

    @property
    def n_splits(self) -> int:
        return self.trials["split"].nunique()


@dataclass(frozen=True)
class Sweep:
    name: str
    keys: list[str]  # their columns in `summary`: floats where all values are numbers, else text
    summary: pd.DataFrame  # the points' summaries, then the keys, then each point's `folder`
    runs: list[Run]


def find_runs(root: Path) -> list[Path]:
    """The runs in or below `root`, with the points of sweeps."""
    if not root.is_dir():
        raise InputError(f"No such folder: {root}. Name a folder that `sgr run` wrote.")
    folders = sorted(path.parent for path in root.rglob("trials.csv"))
    if not folders:
        raise InputError(f"There is no trials.csv in or below {root}. Make one with `sgr run`.")
    return folders


def find_sweeps(root: Path) -> list[Path]:
    """The sweeps in or below `root`. One that is kept without any trials is passed over."""
    folders = sorted(path.parent for path in root.rglob("sweep.csv"))
    return [
        folder
        for folder in folders
        if config_file(folder).exists() and any(folder.glob("*=*/trials.csv"))
    ]


def config_file(folder: Path) -> Path:
    """The config that repeats the run or sweep in `folder`."""
    resolved = folder / RESOLVED_CONFIG
    return resolved if resolved.exists() else folder / "config.yaml"


def read_run(folder: Path) -> Run:
    with _refusing_damage(folder):
        manifest = _read_manifest(folder, _MANIFEST)
        labels = {escape_cell(label): label for label in manifest["methods"]}
        n_judged = manifest.get("detection_rows", 0)
        run = Run(
            _read_csv(folder / "trials.csv", TRIAL_COLUMNS, labels),
            _read_csv(folder / "summary.csv", SUMMARY_COLUMNS, labels),
            _read_csv(folder / "comparisons.csv", COMPARISON_COLUMNS, labels),
            _read_csv(folder / "detection.csv", DETECTION_COLUMNS, labels)
            if n_judged
            else pd.DataFrame(columns=DETECTION_COLUMNS),
            config_file(folder).read_text("utf-8"),
            manifest,
        )
        n_levels, n_selected = len(run.levels), run.summary["n_splits"].sum()
        is_whole = {
            "summary.csv": len(run.summary) == len(labels) * run.trials["noise"].nunique() > 0,
            "trials.csv": run.trials["selected"].sum() == n_selected
            and len(run.trials) % (n_levels * run.n_splits or 1) == 0,
            "comparisons.csv": len(run.comparisons) == math.comb(len(labels), 2) * n_levels,
            "detection.csv": len(run.detection) == n_judged,
        }
        for name in (name for name, whole in is_whole.items() if not whole):
            raise ValueError(f"{name} does not agree with the other files")
        return run


def read_sweep(folder: Path) -> Sweep:
    with _refusing_damage(folder):
        manifest = _read_manifest(folder, {"name": str, "points": list})
        runs = [read_run(folder / point["folder"]) for point in manifest["points"]]
        sweep = join_runs(manifest["name"], manifest["points"], runs)
        # A later sweep that was stopped halfway leaves some points with other numbers.
        stored, found = pd.read_csv(folder / "sweep.csv")["error_mean"], sweep.summary["error_mean"]
        if len(stored) != len(found) or not np.allclose(stored, found, 0, 1e-9, equal_nan=True):
            raise ValueError("sweep.csv does not agree with the points")
        return sweep


def join_runs(name: str, points: list[dict[str, Any]], runs: list[Run]) -> Sweep:
    """Each point has its `folder`, and `values`, which maps a key's column to a number or text."""
    keys = list(points[0]["values"])
    parts = [
        run.summary.assign(**point["values"], folder=point["folder"])
        for point, run in zip(points, runs, strict=True)
    ]
    summary = pd.concat(parts, ignore_index=True)
    numeric = summary[keys].select_dtypes("number")
    return Sweep(name, keys, summary.astype(dict.fromkeys(numeric, float)), runs)


@contextmanager
def _refusing_damage(folder: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError) as error:
        config = config_file(folder)
        mend = "Remove the folder, and run its study again."
        if config.exists():
            mend = f"Mend it with: sgr run {config} --out {folder}"
        raise InputError(f"The run in {folder} is damaged ({first_line(error)}). {mend}") from error


def _read_manifest(folder: Path, needed: dict[str, Any]) -> dict[str, Any]:
    def check(values: dict[str, Any], needed: dict[str, Any]) -> None:
        for key, kind in needed.items():
            is_section = isinstance(kind, dict)
            if key not in values or not isinstance(values[key], dict if is_section else kind):
                raise ValueError(f"manifest.json has no proper {key!r}")
            if is_section:
                check(values[key], kind)

    manifest = json.loads((folder / "manifest.json").read_bytes())
    check(manifest, {"format_version": int})
    if manifest["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{folder} has format version {manifest['format_version']}, and this sgr reads up "
            f"to {FORMAT_VERSION}. Upgrade sgr."
        )
    check(manifest, needed)
    return manifest


def _read_csv(path: Path, columns: list[str], labels: dict[str, str]) -> pd.DataFrame:
    if not path.read_bytes().endswith(b"\n"):
        raise ValueError(f"{path.name} is cut short")
    table = pd.read_csv(path, dtype=str, keep_default_na=False, na_values=[""])[columns]
    for name, column in table.items():
        if name in _METHOD_COLUMNS:
            table[name] = [labels[cell] for cell in column]
        elif name == "selected":
            table[name] = column.str.lower() == "true"
        elif name not in _TEXT_COLUMNS:
            table[name] = column.astype(float)
    return table
