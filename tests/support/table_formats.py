"""Small table files, and helpers that write, read and rewrite them in the working folder."""

from pathlib import Path

import numpy as np
import pandas as pd

from sgr_cli.datasets.formats import read_table
from sgr_cli.datasets.formats.rewriting import rewrite_table

TIDY_CSV = "x,y,label\n1.5,20,café\n2.5,30,dog\n3.5,40,café\n"
TIDY_ROWS = [["1.5", "20", "café"], ["2.5", "30", "dog"], ["3.5", "40", "café"]]
PETS = pd.DataFrame({"x": [1.5, 2, 4, 8], "label": ["cat", "dog", "cat", None]})
SMALL_FRAME = pd.DataFrame(
    {"x": np.arange(6) * 1.5, "kind": list("ppqqpq"), "label": list("ababab")}
)


def write_and_read(content, name="t.csv", **options):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(Path(name), **options)


def text_rows(table):
    return [list(row) for row in zip(*map(table.strings, range(len(table.header))), strict=True)]


def rewrite_file(name, labels, dropped=(), content=None):
    """Write a copy of the file with new labels and without some rows, and return its path."""
    if content is not None:
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    table, out = read_table(Path(name)), Path(f"fixed-{name}")
    out.write_bytes(rewrite_table(table, table.require("label"), labels, dropped))
    return out


def read_labels(path):
    table = read_table(path)
    return table.strings(table.require("label"))


def save_table(name, frame=SMALL_FRAME):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if ".parquet" in name:
        frame.to_parquet(path)
    elif ".jsonl" in name:
        frame.to_json(path, orient="records", lines=True)
    else:
        (frame.to_excel if ".xlsx" in name else frame.to_csv)(path, index=False)
    return path
