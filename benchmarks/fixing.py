"""The time of `sgr fix` on large tables, beside an older checkout. Fills docs/benchmarks.md.

python benchmarks/fixing.py OLDER_CHECKOUT [--trial]

One row in a hundred has a verdict, and a tenth of those are drops. They stand in a file as each
checkout's review writes it, or in an audit's CSV that lists every row. The two checkouts must
write the same table. With --trial, the tables are small and the docs stay as they are. The whole
run takes about three minutes.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from pages import ROOT, fill, markdown

from sgr_cli import load_dataset
from sgr_cli.datasets.fingerprints import fingerprints


class Case(NamedTuple):
    name: str
    ending: str
    n_rows: int
    has_ids: bool = False
    lists_all: bool = False


CLASSES = np.array(["cat", "dog", "eel"])
CASES = [
    Case("CSV without ids", "csv", 250_000),
    Case("CSV without ids", "csv", 1_000_000),
    Case("Parquet with ids", "parquet", 1_000_000, has_ids=True),
    Case("Parquet with ids, verdicts typed into an audit", "parquet", 1_000_000, True, True),
]


def write_case(folder: Path, case: Case) -> Path:
    rng, n_rows = np.random.default_rng(0), case.n_rows
    table = pd.DataFrame(rng.normal(size=(n_rows, 4)).round(5)).add_prefix("x")
    table["place"] = rng.choice([f"site {letter}" for letter in "abcdefgh"], n_rows)
    codes = rng.integers(0, len(CLASSES), n_rows)
    table["label"] = CLASSES[codes]
    if case.has_ids:
        table.insert(0, "id", [f"r{number}" for number in rng.permutation(n_rows)])
    source = folder / f"table.{case.ending}"
    getattr(table, f"to_{case.ending}")(source, index=False)

    chance = rng.random(n_rows)
    is_judged, is_dropped = chance < 0.01, chance < 0.001
    verdicts = pd.DataFrame(
        {
            "sample": table["id"] if case.has_ids else table.index,
            "label": np.where(is_judged & ~is_dropped, CLASSES[(codes + 1) % len(CLASSES)], ""),
            "drop": np.where(is_dropped, "True", ""),
            "given": table["label"],
            "fingerprint": fingerprints(load_dataset(source)),
            "identical": "",
        }
    )
    if not case.lists_all:
        verdicts = verdicts[is_judged].assign(picked="suspect", review_step=lambda x: x.index + 1)
    verdicts.to_csv(folder / "present.csv", index=False)
    verdicts.drop(columns=["fingerprint", "identical"]).to_csv(folder / "older.csv", index=False)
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
    table = [["Table", "Rows", "Seconds", "Per million rows", "Older checkout", "Times as fast"]]
    for case in CASES:
        n_rows = case.n_rows // 50 if arguments.trial else case.n_rows
        with tempfile.TemporaryDirectory() as folder:
            source = write_case(Path(folder), case._replace(n_rows=n_rows))
            present = seconds(ROOT, source, "present")
            older = seconds(arguments.older, source, "older")
            read = getattr(pd, f"read_{case.ending}")
            pd.testing.assert_frame_equal(*map(read, Path(folder).glob("*-fixed.*")))
        times = [f"{each:.1f}" for each in (present, present * 1e6 / n_rows, older)]
        table.append([case.name, f"{n_rows:,}", *times, f"{older / present:.2f}"])
    if arguments.trial:
        print(markdown(table))
    else:
        fill("benchmarks.md", "fixing", markdown(table))


if __name__ == "__main__":
    main()
