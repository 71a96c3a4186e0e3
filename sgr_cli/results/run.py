"""A finished run: written from computed trials, or read from its folder."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from sgr_cli.classifiers.outcomes import OK
from sgr_cli.config.loading import config_text
from sgr_cli.errors import InputError, first_line
from sgr_cli.results.comparisons import compare
from sgr_cli.results.csv_text import csv_text, escape_cell
from sgr_cli.results.folder import publish
from sgr_cli.results.manifest import FORMAT_VERSION, build_manifest
from sgr_cli.results.summary import TRIAL_COLUMNS, summarise, with_selection
from sgr_cli.study.plan import Study
from sgr_cli.study.running import Computed

_METHOD_COLUMNS = ("method", "method_a", "method_b")
_TEXT_COLUMNS = (*_METHOD_COLUMNS, "params", "status", "verdict")


@dataclass(frozen=True)
class Run:
    trials: pd.DataFrame
    summary: pd.DataFrame
    comparisons: pd.DataFrame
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


def write_run(folder: Path, study: Study, computed: Computed, seconds: float) -> Run:
    trials = with_selection(computed.trials, study.config.selection)
    run = Run(
        trials[TRIAL_COLUMNS],
        summarise(trials),
        compare(trials),
        config_text(study.config, study.folder, folder),
        build_manifest(study, computed, seconds),
    )
    contents = {
        "trials.csv": csv_text(run.trials),
        "summary.csv": csv_text(run.summary),
        "comparisons.csv": csv_text(run.comparisons),
        "config.yaml": run.config,
        "manifest.json": json.dumps(run.manifest, indent=2, ensure_ascii=False) + "\n",
    }
    publish(folder, contents)
    return run


def find_runs(root: Path) -> list[Path]:
    folders = sorted(path.parent for path in root.rglob("trials.csv"))
    if not folders:
        raise InputError(f"There is no trials.csv in or below {root}. Make one with `sgr run`.")
    return folders


def read_run(folder: Path) -> Run:
    try:
        manifest = json.loads((folder / "manifest.json").read_bytes())
        if manifest["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{folder} has format version {manifest['format_version']}, and this sgr reads up "
                f"to {FORMAT_VERSION}. Upgrade sgr."
            )
        labels = {escape_cell(label): label for label in manifest["methods"]}
        trials, summary, comparisons = (
            _read_csv(folder / f"{name}.csv", labels)
            for name in ("trials", "summary", "comparisons")
        )
        if trials["selected"].sum() != summary["n_splits"].sum() or trials["status"].isna().any():
            raise ValueError("trials.csv and summary.csv do not agree")
        config = (folder / "config.yaml").read_text("utf-8")
        return Run(trials[TRIAL_COLUMNS], summary, comparisons, config, manifest)
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(
            f"The run in {folder} is incomplete or damaged ({first_line(error)}). Run it again."
        ) from error


def _read_csv(path: Path, labels: dict[str, str]) -> pd.DataFrame:
    table = pd.read_csv(path, dtype=str, keep_default_na=False, na_values=[""])
    for name, column in table.items():
        if name in _METHOD_COLUMNS:
            table[name] = [labels[cell] for cell in column]
        elif name == "selected":
            table[name] = column.str.lower() == "true"
        elif name not in _TEXT_COLUMNS:
            table[name] = column.astype(float)
    return table
