"""Helpers that write tables in each format, give verdicts on them, and apply those."""

import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import pandas as pd
import pytest

from sgr_cli.audit.feedback import Verdict
from sgr_cli.correction.fix_plan import FixPlan
from sgr_cli.correction.output import write_tables
from sgr_cli.correction.verdicts import read_verdicts
from sgr_cli.correction.verdicts.writing import VerdictFile
from sgr_cli.datasets import read_labels
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.options import DataSection
from sgr_cli.datasets.origin import Origin

DROP = None


class Format(NamedTuple):
    ending: str
    write: Callable
    read: Callable | None = None  # None where a fix writes a file of labels
    header: bool = True


def read(source, header=True):
    options = DataSection(source=str(source), header=None if header else False)
    return read_labels(options)


def review(source, decisions, path="v.csv", header=True):
    """Save `decisions`, which has a label or DROP for some rows, as a review would."""
    file = VerdictFile(Path(path), read(source, header))
    for row, label in decisions.items():
        file.record(Verdict(row, file.given[row], label, label is DROP, "suspect"))
    file.ensure_saved()


def load_with_datasets(*arguments, **options):
    """Load local files with Hugging Face's library, offline."""
    with mock.patch.dict(os.environ, HF_DATASETS_OFFLINE="1", HF_HUB_OFFLINE="1"):
        datasets = pytest.importorskip("datasets")
        with mock.patch.object(datasets.config, "HF_HUB_OFFLINE", True):
            return datasets.load_dataset(*arguments, cache_dir=Path("cache").resolve(), **options)


def _write_doccano(frame, path):
    lists = [[] if pd.isna(label) else [label] for label in frame.label]
    frame.assign(label=lists).to_json(path, orient="records", lines=True)


def _read_doccano(path):
    frame = pd.read_json(path, lines=True)
    return frame.assign(label=frame.label.map("".join))


def _write_label_studio(frame, path):
    tasks = []
    for data in frame.fillna("").to_dict("records"):
        label = data.pop("label")
        result = [{"from_name": "label", "value": {"choices": [label]}}] if label else []
        task = {"id": data.pop("id")} if "id" in data else {}
        tasks.append(task | {"data": data, "annotations": [{"result": result}]})
    Path(path).write_text(json.dumps(tasks), "utf-8")


def _write_arff(frame, path):
    header = [f"@attribute {x} {'string' if x == 'label' else 'numeric'}\n" for x in frame]
    rows = frame.to_csv(index=False, header=False, na_rep="?")
    Path(path).write_text("".join(["@relation pets\n", *header, "@data\n", rows]), "utf-8")


def _read_without_header(path):
    frame = pd.read_csv(path, header=None)
    return frame.iloc[:, -2:].set_axis(["x", "label"], axis=1)


_EXCEL = {"sep": ";", "decimal": ",", "encoding": "cp1252"}
FORMATS = {
    "csv": Format("csv", lambda x, path: x.to_csv(path, index=False), pd.read_csv),
    "cp1252": Format(
        "csv",
        lambda x, path: x.to_csv(path, index=False, **_EXCEL),
        lambda path: pd.read_csv(path, **_EXCEL),
    ),
    "no header": Format(
        "csv",
        lambda x, path: x.to_csv(path, index=False, header=False),
        _read_without_header,
        False,
    ),
    "tsv": Format("tsv", lambda x, path: x.to_csv(path, index=False, sep="\t"), pd.read_table),
    "xlsx": Format(
        "xlsx",
        lambda x, path: x.to_excel(path, index=False),
        lambda path: pd.read_excel(path, engine="calamine"),
    ),
    "parquet": Format("parquet", lambda x, path: x.to_parquet(path, index=False), pd.read_parquet),
    "json": Format("json", lambda x, path: x.to_json(path, orient="records"), pd.read_json),
    "jsonl": Format(
        "jsonl",
        lambda x, path: x.to_json(path, orient="records", lines=True),
        lambda path: pd.read_json(path, lines=True),
    ),
    "doccano": Format("jsonl", _write_doccano, _read_doccano),
    "label studio": Format("json", _write_label_studio),
    "arff": Format("arff", _write_arff),
}


def make_dataset(labels, dropped=None):
    """Return a data set with these labels by sample name, and a different row for each."""
    target, origin = np.array(list(labels.values())), Origin(dropped=dropped or {})
    return Dataset(np.eye(len(labels)), target, list(labels), origin=origin)


PETS = make_dataset(
    {"007": "cat", "b.png": "dog", "=1+1": "cat", "c": "dog", "d": "cat", "12": "dog", "e": ""}
)


def write_source(*lines):
    Path("t.csv").write_text("\n".join(lines), "utf-8")


def apply_verdicts(source="t.csv", out="fixed.csv"):
    """Fix the source with v.csv, and return the table that is written."""
    dataset = read(source)
    write_tables(FixPlan(dataset, read_verdicts([Path("v.csv")], dataset), {}), Path(out))
    return pd.read_csv(out)


def skipped_names(text):
    """Return the sample names in the warnings about skipped verdicts."""
    lists = re.findall(r"that are skipped: \d+ \((.*)\)\. For each", text)
    return [name for names in lists for name in names.split(", ")]
