"""Labels and vectors to save beside a table's nested columns."""

import numpy as np
import pandas as pd

LABELS = np.arange(30) % 3
VECTORS = (np.random.default_rng(0).normal(size=(30, 8)) + 3 * np.eye(8)[LABELS]).round(3)
SAVERS = {
    "t.parquet": lambda frame: frame.to_parquet("t.parquet", row_group_size=7),
    "t.jsonl": lambda frame: frame.to_json("t.jsonl", orient="records", lines=True),
    "t.csv": lambda frame: frame.to_csv("t.csv", index=False),
}


def save_columns(name, **columns):
    SAVERS[name](pd.DataFrame({**columns, "label": LABELS}))
    return name
