"""A run's CSV files: their columns, and the way from a table to its text and back."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sgr_cli.common.csv_text import csv_text
from sgr_cli.common.escaping import escape_cell, unescape_cell
from sgr_cli.study.metrics import UNKNOWN_LEVEL
from sgr_cli.study.results.comparisons import COMPARISON_COLUMNS
from sgr_cli.study.results.manifest import Manifest, RunManifest, checksum
from sgr_cli.study.results.summary import (
    ADDED_COLUMNS,
    DETECTION_COLUMNS,
    NOISE_COLUMNS,
    SUMMARY_COLUMNS,
    TIMING_COLUMNS,
    TRIAL_COLUMNS,
    summary_columns,
)

RUN_TABLES = {
    "trials": TRIAL_COLUMNS,
    "summary": SUMMARY_COLUMNS,
    "comparisons": COMPARISON_COLUMNS,
    "overall": COMPARISON_COLUMNS,
    "detection": DETECTION_COLUMNS,
    "noise": NOISE_COLUMNS,
    "timings": TIMING_COLUMNS,
}
_MAY_BE_LEFT_OUT = ("noise", "timings")  # of a copy, since no other number rests on them
_COUNT_COLUMNS = ("split", "n_train", "n_test", "n_flipped", "n_splits", "count")
_METHOD_COLUMNS = ("method", "method_a", "method_b")
_TEXT_COLUMNS = ("params", "status", "verdict", "class", "label")


def columns_of(name: str, manifest: RunManifest) -> list[str]:
    """Those of every run, and then those of this run's measures."""
    measures = [each for each in manifest.measures if each != "seconds"]
    if name == "trials":
        for_metric = ["validation_accuracy"] if manifest.metric == "accuracy" else []
        return TRIAL_COLUMNS + measures + for_metric
    return summary_columns(measures) if name == "summary" else RUN_TABLES[name]


def as_published(table: pd.DataFrame) -> pd.DataFrame:
    """With an unknown level as a missing value."""
    if "noise" not in table:
        return table
    return table.assign(noise=table["noise"].mask(table["noise"] == UNKNOWN_LEVEL))


def table_text(table: pd.DataFrame) -> str:
    return csv_text(as_published(table))


def check_is_as_written(name: str, content: bytes, manifest: Manifest) -> None:
    if manifest.checksums and manifest.checksums.get(name) != checksum(content):
        raise ValueError(f"{name}.csv is not the file that the run wrote")


def read_table(folder: Path, name: str, manifest: RunManifest) -> pd.DataFrame:
    """Empty if the run wrote no such table. Raises an OSError or a ValueError for a damaged one."""
    path = folder / f"{name}.csv"
    if manifest.checksums:
        is_there = name in manifest.checksums and (name not in _MAY_BE_LEFT_OUT or path.exists())
    else:
        optional = {"overall": manifest.has_metric, "detection": manifest.detection_rows > 0}
        is_there = optional.get(name, name not in _MAY_BE_LEFT_OUT)
    if not is_there:
        return parse_table(name, None, manifest)
    check_is_as_written(name, content := path.read_bytes(), manifest)
    return parse_table(name, content, manifest)


def parse_table(name: str, content: bytes | None, manifest: RunManifest) -> pd.DataFrame:
    """Columns that were added after the table was written are empty."""
    if content is None:
        return pd.DataFrame(columns=RUN_TABLES[name])
    if not content.endswith(b"\n"):
        raise ValueError(f"{name}.csv is cut short")
    cells = pd.read_csv(io.BytesIO(content), dtype=str, keep_default_na=False, na_values=[""])
    labels = {escape_cell(label): label for label in manifest.methods}
    table: dict[str, Any] = {}
    for column in columns_of(name, manifest):
        if column not in cells and column not in ADDED_COLUMNS.get(name, ()):
            raise ValueError(f"{name}.csv lacks the column {column}")
        if column not in cells:
            table[column] = np.nan
        elif column not in RUN_TABLES[name]:
            table[column] = cells[column].astype(float)
        elif column in _METHOD_COLUMNS:
            table[column] = [labels.get(cell, cell) for cell in cells[column]]
        elif column == "selected":
            table[column] = cells[column].str.lower() == "true"
        elif column in _TEXT_COLUMNS:
            table[column] = cells[column].map(unescape_cell, na_action="ignore")
        else:
            is_count = column in _COUNT_COLUMNS and cells[column].notna().all()
            table[column] = cells[column].astype(int if is_count else float)
    if name != "overall":
        table["noise"] = table["noise"].fillna(UNKNOWN_LEVEL)
    return pd.DataFrame(table)
