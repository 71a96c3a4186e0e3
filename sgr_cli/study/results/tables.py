"""The CSV files of a run: their columns, and how a table is turned into text and back."""

import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sgr_cli.common.csv_text import csv_text
from sgr_cli.common.errors import first_line
from sgr_cli.common.escaping import escape_cell, unescape_cell
from sgr_cli.study.metrics import UNKNOWN_LEVEL
from sgr_cli.study.results.comparisons import COMPARISON_COLUMNS
from sgr_cli.study.results.manifest import DamagedFileError, Manifest, RunManifest, checksum

# Columns that were added without a new format version, so that older folders lack them.
ADDED_COLUMNS = {
    "trials": [
        "balanced_accuracy",
        "macro_f1",
        "validation_balanced_accuracy",
        "validation_macro_f1",
    ],
    "summary": ["balanced_accuracy_mean", "balanced_accuracy_std", "macro_f1_mean", "macro_f1_std"],
    "detection": ["precision_at_k", "params", "lambda", "selected"],
}
TRIAL_COLUMNS = [
    "method",
    "params",
    "lambda",
    "split",
    "noise",
    "n_train",
    "n_test",
    "n_flipped",
    "errors",
    "error_rate",
    "selected",
    "status",
    "validation_error",
    "clipped_share",
    "certified_share",
    *ADDED_COLUMNS["trials"],
]
SUMMARY_COLUMNS = [
    "method",
    "noise",
    "params",
    "lambda",
    "error_mean",
    "error_std",
    "n_splits",
    *ADDED_COLUMNS["summary"],
]
NOISE_COLUMNS = ["split", "noise", "class", "label", "count"]
TIMING_COLUMNS = ["method", "params", "lambda", "split", "noise", "selected", "seconds"]
DETECTION_COLUMNS = [
    "method",
    "split",
    "noise",
    "auroc",
    "average_precision",
    "precision",
    "recall",
    *ADDED_COLUMNS["detection"],
]
RUN_TABLES = {
    "trials": TRIAL_COLUMNS,
    "summary": SUMMARY_COLUMNS,
    "comparisons": COMPARISON_COLUMNS,
    "overall": COMPARISON_COLUMNS,
    "detection": DETECTION_COLUMNS,
    "noise": NOISE_COLUMNS,
    "timings": TIMING_COLUMNS,
}
_OPTIONAL_TABLES = ("noise", "timings")  # a copy of a run may omit them, as nothing rests on them
_COUNT_COLUMNS = ("split", "n_train", "n_test", "n_flipped", "n_splits", "count")
_METHOD_COLUMNS = ("method", "method_a", "method_b")
_TEXT_COLUMNS = ("params", "status", "verdict", "class", "label")


def summary_columns(measures: Iterable[str]) -> list[str]:
    return SUMMARY_COLUMNS + [f"{name}_{part}" for name in measures for part in ("mean", "std")]


def table_columns(name: str, manifest: RunManifest) -> list[str]:
    """Return a table's columns in this run: those of every run, and then those of its measures."""
    measures = [measure for measure in manifest.measures if measure != "seconds"]
    if name == "trials":
        for_metric = ["validation_accuracy"] if manifest.metric == "accuracy" else []
        return TRIAL_COLUMNS + measures + for_metric
    return summary_columns(measures) if name == "summary" else RUN_TABLES[name]


def mask_unknown_level(table: pd.DataFrame) -> pd.DataFrame:
    """Return the table as users get it, with NaN in place of UNKNOWN_LEVEL."""
    if "noise" not in table:
        return table
    return table.assign(noise=table["noise"].mask(table["noise"] == UNKNOWN_LEVEL))


def format_table(table: pd.DataFrame) -> str:
    return csv_text(mask_unknown_level(table))


def read_verified(folder: Path, name: str, manifest: Manifest) -> bytes:
    """Return the bytes of a table's file. Raise DamagedFileError if its checksum has changed."""
    content = (folder / f"{name}.csv").read_bytes()
    if manifest.checksums and manifest.checksums.get(name) != checksum(content):
        raise DamagedFileError(f"{name}.csv is not the file that the run wrote")
    return content


def read_table(folder: Path, name: str, manifest: RunManifest) -> pd.DataFrame:
    """Read a table, which is empty if the run has none. Raises OSError or DamagedFileError."""
    if manifest.checksums:
        is_omitted = name in _OPTIONAL_TABLES and not (folder / f"{name}.csv").exists()
        is_expected = name in manifest.checksums and not is_omitted
    else:  # the first release
        conditional = {"overall": manifest.has_metric, "detection": manifest.detection_rows > 0}
        is_expected = conditional.get(name, name not in _OPTIONAL_TABLES)
    content = read_verified(folder, name, manifest) if is_expected else None
    return parse_table(name, content, manifest)


def parse_table(name: str, content: bytes | None, manifest: RunManifest) -> pd.DataFrame:
    """Parse a table's CSV, or give an empty table for None. Columns that are newer hold NaN."""
    if content is None:
        return pd.DataFrame(columns=RUN_TABLES[name])
    if not content.endswith(b"\n"):
        raise DamagedFileError(f"{name}.csv is cut short")
    cells = parse_csv(name, content, dtype=str, keep_default_na=False, na_values=[""])
    labels = {escape_cell(label): label for label in manifest.methods}
    table: dict[str, Any] = {}
    for column in table_columns(name, manifest):
        is_standard = column in RUN_TABLES[name]  # a measure may share a name with another table's
        if column not in cells:
            if column not in ADDED_COLUMNS.get(name, ()):
                raise DamagedFileError(f"{name}.csv lacks the column {column}")
            table[column] = np.nan
        elif is_standard and column in _METHOD_COLUMNS:
            table[column] = [labels.get(cell, cell) for cell in cells[column]]
        elif is_standard and column in _TEXT_COLUMNS:
            table[column] = cells[column].map(unescape_cell, na_action="ignore")
        elif column == "selected":
            table[column] = cells[column].str.lower() == "true"
        else:
            is_count = is_standard and column in _COUNT_COLUMNS and cells[column].notna().all()
            try:
                table[column] = cells[column].astype(int if is_count else float)
            except ValueError as error:
                raise DamagedFileError(f"{name}.csv has text in the column {column}") from error
    if name != "overall":
        table["noise"] = table["noise"].fillna(UNKNOWN_LEVEL)
    return pd.DataFrame(table)


def parse_csv(name: str, content: bytes, **options: Any) -> pd.DataFrame:
    """Call pandas' `read_csv`, and raise DamagedFileError if it fails."""
    try:
        return pd.read_csv(io.BytesIO(content), **options)
    except ValueError as error:
        raise DamagedFileError(f"{name}.csv cannot be read: {first_line(error)}") from error
