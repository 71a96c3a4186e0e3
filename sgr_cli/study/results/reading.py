"""Read the folder of a finished run or sweep.

This module imports nothing that computes a study, so that `sgr plot` starts quickly.
"""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from sgr_cli.classifiers.outcomes import OK, SUCCESS_STATUSES
from sgr_cli.common.errors import InputError, check_choice, first_line
from sgr_cli.study.metrics import METRICS, Metric
from sgr_cli.study.results.manifest import (
    DamagedFileError,
    RunManifest,
    SweepManifest,
    checksum,
    find_manifest,
    read_manifest,
)
from sgr_cli.study.results.ranks import Ranking
from sgr_cli.study.results.tables import (
    ADDED_COLUMNS,
    RUN_TABLES,
    SUMMARY_COLUMNS,
    parse_csv,
    read_table,
    read_verified,
)

DATA_KEYS = ("data", "data.source")  # a sweep of one of these goes over data sets
DEFAULT_LEVEL = 0.2  # the noise level to show where there is room for only one
CONFIG = "config.yaml"
RESOLVED_CONFIG = "config.resolved.yaml"  # stands in for config.yaml where that is the user's own


@dataclass(frozen=True)
class Run:
    """A finished study: its CSV files as tables, the text of its config, and its manifest."""

    trials: pd.DataFrame
    summary: pd.DataFrame
    comparisons: pd.DataFrame
    overall: pd.DataFrame
    detection: pd.DataFrame  # empty where no method scores labels
    noise: pd.DataFrame  # empty where the true labels are unknown, and in format 1
    timings: pd.DataFrame  # empty unless `seconds` is measured
    config: str
    manifest: RunManifest

    @property
    def succeeded(self) -> pd.Series:
        """A mask of the trials that count. In format 1, those that had not converged do not."""
        statuses = SUCCESS_STATUSES if self.manifest.format_version > 1 else [OK]
        return self.trials["status"].isin(statuses)

    @property
    def failed(self) -> pd.DataFrame:
        return self.trials[~self.succeeded]

    @property
    def levels(self) -> list[float]:
        return sorted(set(self.trials["noise"]))

    @property
    def n_splits(self) -> int:
        return self.trials["split"].nunique()

    @property
    def metric(self) -> Metric:
        return METRICS[self.manifest.metric]

    @property
    def classifiers(self) -> list[str]:
        """The labels of the methods that predict."""
        return [label for label in self.manifest.methods if label not in self.manifest.detectors]

    @property
    def scores(self) -> pd.DataFrame:
        """The summary, with the run's own metric as `mean` and `std`."""
        name = self.metric.name
        return self.summary.rename(columns={f"{name}_mean": "mean", f"{name}_std": "std"})

    @property
    def measures(self) -> list[str]:
        """The columns of the measures, without `seconds` if timings.csv was left out."""
        return [name for name in self.manifest.measures if name != "seconds" or len(self.timings)]

    def values(self, name: str) -> pd.Series:
        """Return each trial's value of a metric, a measure, or the certified or clipped share."""
        known = dict.fromkeys([*METRICS, *self.measures, "certified_share", "clipped_share"])
        check_choice("The measure", name, known)
        if name == "seconds":
            return self.timings["seconds"]
        if name == "accuracy" and name not in self.trials:
            return 1 - self.trials["error_rate"]
        return self.trials[METRICS[name].column if name in METRICS else name]

    @cached_property
    def parameters(self) -> pd.DataFrame:
        """Each trial's parameters, in columns with dotted names. NaN where a method lacks one."""
        texts = self.trials["params"]
        distinct = texts.unique()  # each is parsed once
        settings = pd.json_normalize(list(map(json.loads, distinct))).reindex(range(len(distinct)))
        found = settings.set_axis(distinct).loc[texts].set_axis(texts.index)
        return found.assign(**{"lambda": self.trials["lambda"]})

    def nearest_level(self, wanted: float) -> float:
        return min(self.levels, key=lambda level: round(abs(level - wanted), 12))


@dataclass(frozen=True)
class Sweep:
    """A finished sweep, with a run for each point in its manifest."""

    manifest: SweepManifest
    runs: list[Run]

    @property
    def keys(self) -> list[str]:
        """The swept keys, as they are called among the columns of a joined table."""
        return list(self.manifest.points[0].values)

    @property
    def ranking(self) -> Ranking | None:
        return self.manifest.ranking

    @property
    def data_sets(self) -> list[str]:
        """For each point, a name that all points on the same data set share."""
        return [
            point.data_set or run.manifest.data.source
            for point, run in zip(self.manifest.points, self.runs, strict=True)
        ]

    @property
    def losses(self) -> pd.DataFrame:
        """Each method's metric on each data set, signed so that the least is best.

        It is the mean over all levels and points of that data set, and NaN if one is incomplete.
        """
        parts = []
        for run in self.runs:
            complete = run.scores[run.scores["n_splits"] == run.n_splits]
            means = complete.pivot(index="noise", columns="method", values="mean")
            losses = run.metric.sign * means
            parts.append(losses.reindex(run.levels, columns=run.classifiers))
        by_data_set = pd.concat(parts, keys=self.data_sets).astype(float).groupby(level=0)
        return by_data_set.agg(lambda losses: losses.mean(skipna=False))

    @property
    def summary(self) -> pd.DataFrame:
        """The table of sweep.csv. Columns come in the order of their release, measures last."""
        joined, added = self.joined("summary"), ADDED_COLUMNS["summary"]
        first = [*(name for name in SUMMARY_COLUMNS if name not in added), *self.keys, "folder"]
        return joined[list(dict.fromkeys([*first, *added, *joined]))]

    def joined(self, table: str) -> pd.DataFrame:
        """Concatenate the points' tables of this name, adding the swept keys and `folder`."""
        parts = [
            getattr(run, table).assign(**point.values, folder=point.folder)
            for point, run in zip(self.manifest.points, self.runs, strict=True)
        ]
        joined = pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)
        numeric_keys = joined[self.keys].select_dtypes("number").columns
        return joined.astype(dict.fromkeys(numeric_keys, float))


def is_sweep(folder: Path) -> bool:
    """Return whether the folder is a sweep's. That of a run may hold a user's sweep.csv."""
    return (folder / "sweep.csv").exists() and not find_manifest(folder, RunManifest)


def find_runs(root: Path) -> list[Path]:
    """Return the folders of the runs in or below `root`, including the points of sweeps."""
    if not root.is_dir():
        raise InputError(f"No such folder: {root}. Name a folder that `sgr run` wrote.")
    folders = sorted(path.parent for path in root.rglob("trials.csv"))
    if not folders:
        raise InputError(f"There is no trials.csv in or below {root}. Make one with `sgr run`.")
    return folders


def find_sweeps(root: Path) -> list[Path]:
    """Return the folders of the sweeps in or below `root`, unless they are kept without trials."""
    folders = sorted(path.parent for path in root.rglob("sweep.csv"))
    return [
        folder
        for folder in folders
        if any(folder.glob("*=*/trials.csv")) and config_file(folder).exists() and is_sweep(folder)
    ]


def config_file(folder: Path) -> Path:
    """Return the path of the config that repeats the run or sweep in `folder`."""
    resolved = folder / RESOLVED_CONFIG
    return resolved if resolved.exists() else folder / CONFIG


def read_run(folder: Path) -> Run:
    """Read a run. Raise InputError if a table is not the one that the run wrote."""
    with _reporting_damage(folder):
        manifest, path = read_manifest(folder, RunManifest), config_file(folder)
        config, recorded = path.read_text("utf-8"), manifest.checksums.get(path.stem)
        if recorded and checksum(config.encode()) != recorded:
            edited = f"{path.name} was edited after the run, so it may not give these numbers."
            manifest = manifest.model_copy(update={"notices": [edited, *manifest.notices]})
        tables = {name: read_table(folder, name, manifest) for name in RUN_TABLES}
        run = Run(**tables, config=config, manifest=manifest)
        if not manifest.checksums:
            _check_row_counts(run)
        return run


def _check_row_counts(run: Run) -> None:
    """Check that the tables agree in size. The first release stored no checksums to go by."""
    n_levels, n_methods = len(run.levels), len(run.classifiers)
    n_pairs = n_methods - 1 if run.manifest.compare else math.comb(n_methods, 2)
    has_full_grid = len(run.trials) > 0 and len(run.trials) % (n_levels * run.n_splits) == 0
    has_all_selected = run.trials["selected"].sum() == run.summary["n_splits"].sum()
    is_complete = {
        "summary.csv": len(run.summary) == n_methods * n_levels,
        "trials.csv": has_full_grid and has_all_selected,
        "comparisons.csv": len(run.comparisons) == n_pairs * n_levels,
    }
    for name, complete in is_complete.items():
        if not complete:
            raise DamagedFileError(f"{name} does not agree with the other files")


def read_sweep(folder: Path) -> Sweep:
    """Read a sweep with all of its points. Raise InputError if they do not agree."""
    with _reporting_damage(folder):
        manifest = read_manifest(folder, SweepManifest)
        content = read_verified(folder, "sweep", manifest)
        sweep = Sweep(manifest, [read_run(folder / point.folder) for point in manifest.points])
        # A later sweep that was stopped halfway leaves some points with other numbers.
        stored = parse_csv("sweep", content, usecols=["error_mean"], dtype=float)["error_mean"]
        found = sweep.summary["error_mean"].astype(float)
        if len(stored) != len(found) or not np.allclose(stored, found, 0, 1e-9, equal_nan=True):
            raise DamagedFileError("sweep.csv does not agree with the points")
        return sweep


@contextmanager
def _reporting_damage(folder: Path) -> Iterator[None]:
    """Turn a missing or damaged file into an InputError that says how to repair the run."""
    try:
        yield
    except (OSError, UnicodeDecodeError, DamagedFileError) as error:
        config = config_file(folder)
        hint = "Remove the folder, and run its study again."
        if config.exists():
            hint = f"Repair it with: sgr run {config} --out {folder} --fresh"
        raise InputError(f"The run in {folder} is damaged ({first_line(error)}). {hint}") from error
