"""A table of mixed columns, and helpers that save and read tables."""

from pathlib import Path

import numpy as np
import pandas as pd

from sgr_cli import load_dataset
from sgr_cli.datasets import read_samples
from sgr_cli.datasets.options import DataSection

N_ROWS = 60
RNG = np.random.default_rng(0)
WORDS = ["the", "bird", "was", "seen,", "at", "dusk;", '"far"', "from\nland"]
MIXED = pd.DataFrame(
    {
        "ring_id": [f"R{n:03}" for n in RNG.permutation(N_ROWS)],
        "mass": np.where(np.arange(N_ROWS) % 7, RNG.normal(4000, 500, N_ROWS).round(2), np.nan),
        "island": RNG.choice(["Biscoe", "Dream", None], N_ROWS),
        "tagged": RNG.random(N_ROWS) < 0.5,
        "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.integers(0, 300, N_ROWS), "D"),
        "notes": [" ".join(RNG.choice(WORDS, 8)) for _ in range(N_ROWS)],
        "label": RNG.choice(["Adelie", "Gentoo", None], N_ROWS),
    }
)
SAVERS = {
    "t.csv": lambda frame, path: frame.to_csv(path, index=False),
    "de.csv": lambda x, path: x.to_csv(
        path, index=False, sep=";", decimal=",", date_format="%d.%m.%Y", na_rep="#N/A"
    ),
    "t.xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2, startcol=1),
    "t.parquet": lambda frame, path: frame.to_parquet(path),
    "t.jsonl": lambda x, path: x.to_json(path, orient="records", lines=True, date_format="iso"),
}


def save_table(folder, frame, name="t.csv"):
    SAVERS[name](frame, folder / name)
    return folder / name


def read_queries(path, train, **options):
    return read_samples(DataSection(source=str(path), **options), train)


def load_with_column(folder, values, name="x", **options):
    rest = {"other": np.linspace(0.5, 9, len(values)), "label": "a"}
    return load_dataset(save_table(folder, pd.DataFrame({name: values, **rest})), **options)


def write_table(folder, content, name="table.csv"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def write_text(text, name="labels.csv"):
    Path(name).write_text(text)
    return name
