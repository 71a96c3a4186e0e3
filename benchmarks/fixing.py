"""The time of `sgr fix` on large tables, beside an older checkout. Fills docs/benchmarks.md.

python benchmarks/fixing.py OLDER_CHECKOUT [--trial]

One row in a hundred has a verdict, and a tenth of those are drops. Each checkout gets the verdicts
as its own review writes them, and the two must write the same table. With --trial, the tables are
small and nothing is written. The whole run takes about two minutes.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from pages import ROOT, fill, markdown

from sgr_cli import load_dataset
from sgr_cli.datasets.fingerprints import fingerprints

CLASSES = np.array(["cat", "dog", "eel"])
CASES = [("csv", False, 250_000), ("csv", False, 1_000_000), ("parquet", True, 1_000_000)]


def write_case(folder: Path, ending: str, has_ids: bool, n_rows: int) -> Path:
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(n_rows, 4)).round(5)).add_prefix("x")
    table["place"] = rng.choice([f"site {letter}" for letter in "abcdefgh"], n_rows)
    codes = rng.integers(0, len(CLASSES), n_rows)
    table["label"] = CLASSES[codes]
    if has_ids:
        table.insert(0, "id", [f"r{number}" for number in rng.permutation(n_rows)])
    source = folder / f"table.{ending}"
    getattr(table, f"to_{ending}")(source, index=False)

    rows = rng.choice(n_rows, n_rows // 100, replace=False)
    drops = rng.random(len(rows)) < 0.1
    verdicts = pd.DataFrame(
        {
            "sample": table["id"].to_numpy()[rows] if has_ids else rows,
            "label": np.where(drops, "", CLASSES[(codes[rows] + 1) % len(CLASSES)]),
            "drop": np.where(drops, "True", ""),
            "picked": "suspect",
            "given": CLASSES[codes[rows]],
            "review_step": np.arange(len(rows)) + 1,
        }
    )
    verdicts.to_csv(folder / "older.csv", index=False)
    verdicts["fingerprint"], verdicts["identical"] = fingerprints(load_dataset(source))[rows], ""
    verdicts.to_csv(folder / "present.csv", index=False)
    return source


def seconds(checkout: Path, source: Path, name: str) -> float:
    """Of the real command, from its start to its end."""
    command = [sys.executable, "-m", "sgr_cli", "fix", source, "--reviewed", f"{name}.csv"]
    start = time.perf_counter()
    subprocess.run(
        [*command, "--out", f"{name}-fixed{source.suffix}"],
        cwd=source.parent,
        env=os.environ | {"PYTHONPATH": str(checkout.resolve())},
        check=True,
        capture_output=True,
    )
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("older", type=Path)
    parser.add_argument("--trial", action="store_true")
    arguments = parser.parse_args()
    table = [["Table", "Rows", "Seconds", "Per million rows", "Older checkout", "Ratio of times"]]
    for ending, has_ids, size in CASES:
        n_rows = size // 50 if arguments.trial else size
        with tempfile.TemporaryDirectory() as folder:
            source = write_case(Path(folder), ending, has_ids, n_rows)
            present = seconds(ROOT, source, "present")
            older = seconds(arguments.older, source, "older")
            first, second = map(getattr(pd, f"read_{ending}"), Path(folder).glob("*-fixed.*"))
            pd.testing.assert_frame_equal(first, second)
        name = f"`.{ending}` {'with' if has_ids else 'without'} ids"
        times = [f"{each:.1f}" for each in (present, present * 1e6 / n_rows, older)]
        table.append([name, f"{n_rows:,}", *times, f"{present / older:.2f}"])
    if arguments.trial:
        print(markdown(table))
    else:
        fill("benchmarks.md", "fixing", markdown(table))


if __name__ == "__main__":
    main()
