"""Measure the time and memory of whole commands. Run it on an idle machine.

The parts `study` and `first` write their tables into docs/benchmarks.md, and the others print
theirs. Name parts to run only those:
python benchmarks/commands.py first help

The aims: the Yale study is 20 times as fast as through cvxpy on one core, in under 500 MB. A first
run takes at most 3.5 times a later one. Two processes are 1.6 times as fast as one. Ten times the
work takes at most 11 times as long, in less than twice the memory. Extended Yale B takes under 3
minutes and 2 GB, and `sgr --help` at most 3 times as long as importing click.
"""

import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
import psutil
from pages import ROOT, chosen, fill, markdown
from sklearn.datasets import make_blobs

from sgr_cli.classifiers.registry import METHOD_TYPES

SGR = Path(sys.executable).with_name("sgr")
YALE = ROOT / "configs" / "yale.yaml"


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.megabytes:.0f} MB"


def measure(*arguments: str | Path) -> Cost:
    """Run `sgr`, and return its wall time and the peak resident memory of all its processes."""
    with tempfile.TemporaryFile("w+") as log:
        started, peak, ticks = time.perf_counter(), 0, itertools.count()
        process = psutil.Popen([SGR, *arguments], stdout=log, stderr=log)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            if next(ticks) % 25 == 0:  # seldom, since looking takes time from the command
                with suppress(psutil.Error):
                    family = process, *process.children(recursive=True)
                    peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.01)
        seconds, (_, status, usage) = time.perf_counter() - started, ended
        if status:
            log.seek(0)
            sys.exit(log.read())
    # The kernel's own peak catches what falls between two samples.
    own_peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(seconds, max(peak, own_peak) / 1e6)


def run_yale(*overrides: str, jobs: int | None = None, out: str = "run") -> Cost:
    options = [f"--set={override}" for override in overrides] + ([f"--jobs={jobs}"] if jobs else [])
    return measure("run", YALE, "--fresh", "--out", out, *options)


def table(header: str, rows: list[list[str]]) -> str:
    return markdown([[header, "Measured"], *rows], 2)


@contextmanager
def on_one_core() -> Iterator[None]:
    """Pin this process and the commands to one core, so that no library's threads get another."""
    cores = psutil.Process().cpu_affinity()
    psutil.Process().cpu_affinity(cores[:1])
    try:
        yield
    finally:
        psutil.Process().cpu_affinity(cores)


def against_cvxpy(jobs: int | None) -> str:
    """Compare the Yale study's median time and its error counts with those through cvxpy."""
    before = [run_yale(jobs=jobs) for _ in range(3)]
    slow = run_yale("solver=cvxpy", jobs=jobs, out="slow")
    fast = statistics.median_low(before + [run_yale(jobs=jobs) for _ in range(4)])
    ours, theirs = (pd.read_csv(f"{out}/trials.csv")["errors"] for out in ("run", "slow"))
    return (
        f"{slow.seconds / fast.seconds:.1f}× as fast ({fast}; cvxpy {slow.seconds:.0f} s). "
        f"{(ours != theirs).sum()} of {len(ours)} error counts differ"
    )


def study() -> None:
    """Time the Yale study against cvxpy, on one core and on all."""
    with on_one_core():
        rows = [["On one core", against_cvxpy(1)]]
    rows.append(["On every core", against_cvxpy(None)])
    fill("benchmarks.md", "study", table("The Yale study against `solver=cvxpy`", rows))


def first() -> None:
    """Time a run with an empty numba cache, as in a new installation, against later runs."""
    pairs = []
    for _ in range(3):
        with patch.dict(os.environ, NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=Path.cwd())):
            pairs.append((run_yale(), statistics.median_low([run_yale() for _ in range(3)])))
    cold, warm = sorted(pairs, key=lambda pair: pair[0].seconds / pair[1].seconds)[1]
    rows = [
        ["With nothing compiled", f"{cold}: {cold.seconds / warm.seconds:.1f}× a later run"],
        ["Later", str(warm)],
    ]
    fill("benchmarks.md", "first", table("`sgr run configs/yale.yaml`", rows))


def jobs() -> None:
    """Time two processes against one, and check that they give the same bytes."""
    one, two = (run_yale("splits.count=150", jobs=n, out=f"jobs{n}") for n in (1, 2))
    if Path("jobs1/trials.csv").read_bytes() != Path("jobs2/trials.csv").read_bytes():
        sys.exit("One job and two give different trials.")
    measured = f"{one.seconds / two.seconds:.2f}× as fast ({two}; one job {one})"
    print(table("The Yale study on 150 splits", [["`--jobs 2` against `--jobs 1`", measured]]))


def scaling() -> None:
    """Measure how time and memory grow with ten times the splits or the test samples."""

    def with_queries(count: int) -> Cost:
        rows, labels = make_blobs(120 + count, 49, centers=15, cluster_std=12, random_state=0)
        np.savez("blobs.npz", X=rows, y=labels)
        source = f"data.source={Path('blobs.npz').resolve()}"
        return run_yale(source, "features=null", "splits.count=1", jobs=1)

    rows = []
    for what, small, large in (
        ("200 splits against 20", *(run_yale(f"splits.count={n}", jobs=1) for n in (20, 200))),
        ("15,000 queries against 1,500", with_queries(1500), with_queries(15000)),
    ):
        slower, larger = np.divide(large, small)
        rows.append([what, f"{slower:.1f}× the time, {larger:.2f}× the memory"])
    print(table("Ten times the work", rows))


def large() -> None:
    """Measure the largest studies and `sgr verify`."""
    half = "splits={count: 1, train_fraction: 0.5}"
    every = "methods={" + ", ".join(f"{name}: {{}}" for name in METHOD_TYPES) + "}"
    costs = {
        "Extended Yale B at 12×10, half to train, one split": run_yale(
            "data.source=yaleb", "features.size=12x10", half
        ),
        "The Yale study at 64×64, with the vote": run_yale(
            "features.size=null", "methods.sgrc_repair={}"
        ),
        "Yale at 64×64, every method type, one split and level": run_yale(
            "features.size=null", every, "splits.count=1", "noise.levels=0.2"
        ),
        "`configs/penalties.yaml`": measure("run", ROOT / "configs" / "penalties.yaml", "--fresh"),
        "`sgr verify`": measure("verify"),
    }
    print(table("Larger commands", [[what, str(found)] for what, found in costs.items()]))


def start_up() -> None:
    """Time `sgr --help` against the import of click."""

    def seconds(*command: str | Path) -> float:
        started = time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - started

    ratio = statistics.median(
        seconds(SGR, "--help") / seconds(sys.executable, "-c", "import click") for _ in range(30)
    )
    what = '`sgr --help` against `python -c "import click"`'
    print(table("Start-up", [[what, f"{ratio:.2f}× the time"]]))


PARTS = {
    "study": study,
    "first": first,
    "jobs": jobs,
    "scaling": scaling,
    "large": large,
    "help": start_up,
}

if __name__ == "__main__":
    parts = chosen(PARTS)
    # The commands run in a scratch folder, where ./data and relative paths mean something else.
    os.environ["SGR_DATA_DIR"] = str(Path(os.environ.get("SGR_DATA_DIR", ROOT / "data")).resolve())
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        run_yale(
            "methods.sgrc_repair={}", "methods.robust_src={}", "splits.count=1"
        )  # fills the cache
        for part in parts:
            part()
