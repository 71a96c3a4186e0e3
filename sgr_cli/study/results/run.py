"""Reading the folder of a finished run or sweep. Nothing here imports what computes one."""

import io
import json
import math
from collections.abc import Callable, Iterator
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
from sgr_cli.study.results.metrics import METRICS, Metric
from sgr_cli.study.results.ranks import Ranking
from sgr_cli.study.results.summary import (
    ADDED_COLUMNS,
    DETECTION_COLUMNS,
    SUMMARY_COLUMNS,
    TRIAL_COLUMNS,
)

FORMAT_VERSION = 1
DATA_KEYS = ("data", "data.source")  # a sweep of one of these goes over data sets
USUAL_LEVEL = 0.2  # of noise, where one level must stand for a run
RESOLVED_CONFIG = "config.resolved.yaml"  # stands in for config.yaml where that is the user's own
RUN_TABLES = {
    "trials": TRIAL_COLUMNS,
    "summary": SUMMARY_COLUMNS,
    "comparisons": COMPARISON_COLUMNS,
    "overall": COMPARISON_COLUMNS,
    "detection": DETECTION_COLUMNS,
}
_COUNT_COLUMNS = ("split", "n_train", "n_test", "n_flipped", "n_splits")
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
    overall: pd.DataFrame
    detection: pd.DataFrame  # empty where no method scores labels
    config: str
    manifest: dict[str, Any]

    @property
    def failed(self) -> pd.DataFrame:
        return self.trials[self.trials["status"] != OK]

    @property
    def levels(self) -> list[float]:
        return sorted(set(self.trials["noise"]))

    @property
    def n_splits(self) -> int:
        return self.trials["split"].nunique()

    @property
    def metric(self) -> Metric:
        return METRICS[self.manifest.get("metric", "error")]

    @property
    def classifiers(self) -> list[str]:
        """The labels of the methods that predict."""
        detectors = self.manifest.get("detectors", [])
        return [label for label in self.manifest["methods"] if label not in detectors]

    @property
    def scores(self) -> pd.DataFrame:
        """The summary, with the run's own metric as `mean` and `std`."""
        name = self.metric.name
        return self.summary.rename(columns={f"{name}_mean": "mean", f"{name}_std": "std"})

    @property
    def notices(self) -> list[str]:
        return self.manifest.get("notices", [])

    def level_nearest(self, wanted: float) -> float:
        return min(self.levels, key=lambda level: round(abs(level - wanted), 12))


@dataclass(frozen=True)
class Sweep:
    manifest: dict[str, Any]  # each of its `points` has a `folder`, and the keys' `values`
    runs: list[Run]

    @property
    def name(self) -> str:
        return self.manifest["name"]

    @property
    def keys(self) -> list[str]:
        """Their columns in a joined table: floats where all values are numbers, else text."""
        return list(self.manifest["points"][0]["values"])

    @property
    def ranking(self) -> Ranking | None:
        return Ranking(**self.manifest["ranking"]) if "ranking" in self.manifest else None

    @property
    def summary(self) -> pd.DataFrame:
        joined = self.joined("summary")
        return joined[sorted(joined, key=lambda column: column in ADDED_COLUMNS["summary"])]

    def joined(self, table: str) -> pd.DataFrame:
        """That table of every point, then the swept keys, then the point's `folder`."""
        parts = [
            getattr(run, table).assign(**point["values"], folder=point["folder"])
            for point, run in zip(self.manifest["points"], self.runs, strict=True)
        ]
        whole = pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)
        return whole.astype(dict.fromkeys(whole[self.keys].select_dtypes("number"), float))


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
        config = config_file(folder).read_text("utf-8")
        run = parse_run(manifest, config, lambda name: (folder / name).read_bytes())
        _check_is_whole(run)
        return run


def parse_run(manifest: dict[str, Any], config: str, read: Callable[[str], bytes]) -> Run:
    """`read` gives the content of a CSV file by its name."""
    is_there = {"overall": "metric" in manifest, "detection": manifest.get("detection_rows")}
    tables = {
        name: parse_table(name, read(f"{name}.csv"), manifest["methods"])
        if is_there.get(name, True)
        else pd.DataFrame(columns=columns)
        for name, columns in RUN_TABLES.items()
    }
    return Run(**tables, config=config, manifest=manifest)


def parse_table(name: str, content: bytes, methods: list[str]) -> pd.DataFrame:
    """One of a run's tables. Columns that were added after it was written are empty."""
    if not content.endswith(b"\n"):
        raise ValueError(f"{name}.csv is cut short")
    cells = pd.read_csv(io.BytesIO(content), dtype=str, keep_default_na=False, na_values=[""])
    labels = {escape_cell(label): label for label in methods}
    table: dict[str, Any] = {}
    for column in RUN_TABLES[name]:
        if column not in cells and column in ADDED_COLUMNS.get(name, ()):
            table[column] = np.nan
        elif column in _METHOD_COLUMNS:
            table[column] = [labels[cell] for cell in cells[column]]
        elif column == "selected":
            table[column] = cells[column].str.lower() == "true"
        elif column in _TEXT_COLUMNS:
            table[column] = cells[column]
        else:
            table[column] = cells[column].astype(int if column in _COUNT_COLUMNS else float)
    return pd.DataFrame(table)


def _check_is_whole(run: Run) -> None:
    n_levels, n_methods = len(run.levels), len(run.classifiers)
    n_pairs = n_methods - 1 if run.manifest.get("compare") else math.comb(n_methods, 2)
    is_whole = {
        "summary.csv": len(run.summary) == n_methods * n_levels,
        "trials.csv": len(run.trials) == run.manifest.get("trials", len(run.trials)) > 0
        and len(run.trials) % (n_levels * run.n_splits) == 0
        and run.trials["selected"].sum() == run.summary["n_splits"].sum(),
        "comparisons.csv": len(run.comparisons) == n_pairs * n_levels,
        "overall.csv": len(run.overall) == n_pairs or "metric" not in run.manifest,
        "detection.csv": len(run.detection) == run.manifest.get("detection_rows", 0),
    }
    for name, whole in is_whole.items():
        if not whole:
            raise ValueError(f"{name} does not agree with the other files")


def read_sweep(folder: Path) -> Sweep:
    with _refusing_damage(folder):
        manifest = _read_manifest(folder, {"name": str, "points": list})
        sweep = Sweep(
            manifest, [read_run(folder / point["folder"]) for point in manifest["points"]]
        )
        # A later sweep that was stopped halfway leaves some points with other numbers.
        stored, found = pd.read_csv(folder / "sweep.csv")["error_mean"], sweep.summary["error_mean"]
        if len(stored) != len(found) or not np.allclose(
            stored.astype(float), found, 0, 1e-9, equal_nan=True
        ):
            raise ValueError("sweep.csv does not agree with the points")
        return sweep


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
