"""Print the time that `sgr fix` takes on large tables.

python benchmarks/fixing.py [--trial] [--beside CHECKOUT]

One row in a hundred has a verdict, and a tenth of those are drops. They stand in a file as a review
writes it, or in an audit's CSV that lists every row. The written table is checked against pandas.
--beside also times another checkout, on its own fingerprints, and --trial makes the tables small.
The whole run takes about two minutes.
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
from pages import ROOT, markdown

# A script, since each checkout must compute the fingerprints of its own format.
ADD_FINGERPRINTS = """
import sys, pandas
from sgr_cli import load_dataset
from sgr_cli.datasets.fingerprints import fingerprints, identical_labels
dataset, verdicts = load_dataset(sys.argv[1]), pandas.read_pickle("verdicts.pickle")
prints = fingerprints(dataset)
columns = pandas.DataFrame({"fingerprint": prints, "identical": identical_labels(dataset, prints)})
verdicts.join(columns).to_csv("verdicts.csv", index=False)
"""


class Case(NamedTuple):
    name: str
    ending: str
    n_rows: int
    has_ids: bool = False
    lists_all: bool = False
    decimals: int = 5


CLASSES = np.array(["cat", "dog", "eel"])
CASES = [
    Case("CSV without ids", "csv", 250_000),
    Case("CSV without ids", "csv", 1_000_000),
    Case("CSV in which most rows have copies", "csv", 1_000_000, decimals=0),
    Case("Parquet with ids", "parquet", 1_000_000, has_ids=True),
    Case("Parquet with ids, verdicts typed into an audit", "parquet", 1_000_000, True, True),
]


def write_case(folder: Path, case: Case) -> tuple[Path, pd.DataFrame]:
    """Write the source and its verdicts, and return its path and the expected fixed table."""
    rng, n_rows = np.random.default_rng(0), case.n_rows
    table = pd.DataFrame(rng.normal(size=(n_rows, 4)).round(case.decimals)).add_prefix("x")
    table["place"] = rng.choice([f"site {letter}" for letter in "abcdefgh"], n_rows)
    codes = rng.integers(0, len(CLASSES), n_rows)
    table["label"] = CLASSES[codes]
    if case.has_ids:
        table.insert(0, "id", [f"r{number}" for number in rng.permutation(n_rows)])
    source = folder / f"table.{case.ending}"
    getattr(table, f"to_{case.ending}")(source, index=False)

    draws = rng.random(n_rows)
    is_reviewed, is_dropped = draws < 0.01, draws < 0.001
    verdicts = pd.DataFrame(
        {
            "sample": table["id"] if case.has_ids else table.index,
            "label": np.where(is_reviewed & ~is_dropped, CLASSES[(codes + 1) % len(CLASSES)], ""),
            "drop": np.where(is_dropped, "True", ""),
            "given": table["label"],
        }
    )
    if not case.lists_all:
        verdicts = verdicts[is_reviewed].assign(picked="suspect", review_step=lambda x: x.index + 1)
    verdicts.to_pickle(folder / "verdicts.pickle")
    table["label"] = CLASSES[(codes + is_reviewed) % len(CLASSES)]
    return source, table[~is_dropped].reset_index(drop=True)


def time_fix(checkout: Path, source: Path, expected: pd.DataFrame) -> float:
    """Return the wall time of the whole command, after checking what it wrote."""
    out = source.with_stem("fixed")

    def python(*arguments: str | Path) -> None:
        environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
        command = [sys.executable, *arguments]
        subprocess.run(command, cwd=source.parent, env=environment, check=True, capture_output=True)

    python("-c", ADD_FINGERPRINTS, source)
    start = time.perf_counter()
    python("-m", "sgr_cli", "fix", source, "--reviewed", "verdicts.csv", "--out", out)
    elapsed = time.perf_counter() - start
    pd.testing.assert_frame_equal(getattr(pd, f"read_{source.suffix[1:]}")(out), expected)
    return elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--beside", type=Path, metavar="CHECKOUT")
    parser.add_argument("--trial", action="store_true")
    arguments = parser.parse_args()
    table = [["Table", "Rows", "Seconds", "Per million rows"]]
    table[0] += ["Other checkout", "Times as fast"] if arguments.beside else []
    for case in CASES:
        n_rows = case.n_rows // 50 if arguments.trial else case.n_rows
        with tempfile.TemporaryDirectory() as folder:
            written = write_case(Path(folder), case._replace(n_rows=n_rows))
            own = time_fix(ROOT, *written)
            table.append([case.name, f"{n_rows:,}", f"{own:.1f}", f"{own * 1e6 / n_rows:.1f}"])
            if arguments.beside:
                other = time_fix(arguments.beside, *written)
                table[-1] += [f"{other:.1f}", f"{other / own:.2f}"]
    print(markdown(table))


if __name__ == "__main__":
    main()
