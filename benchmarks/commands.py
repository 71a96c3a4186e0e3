"""Time and memory of whole commands. Run it on an idle machine.

Writes the tables of docs/benchmarks.md. Name parts to run only those:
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


def cost(*arguments: str | Path) -> Cost:
    """Wall time, and the peak resident memory of the command with its workers."""
    with tempfile.TemporaryFile("w+") as log:
        started, peak, ticks = time.perf_counter(), 0, itertools.count()
        process = psutil.Popen([SGR, *arguments], stdout=log, stderr=log)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            if next(ticks) % 25 == 0:  # seldom, since looking takes time from the command
                with suppress(psutil.Error):
                    family = process, *process.children(recursive=True)
                    peak = max(peak, sum(each.memory_info().rss for each in family))
            time.sleep(0.01)
        seconds, (_, status, usage) = time.perf_counter() - started, ended
        if status:
            log.seek(0)
            sys.exit(log.read())
    # The kernel's own peak catches what falls between two samples.
    own_peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(seconds, max(peak, own_peak) / 1e6)


def run(*overrides: str, jobs: int | None = None, out: str = "run") -> Cost:
    options = [f"--set={each}" for each in overrides] + ([f"--jobs={jobs}"] if jobs else [])
    return cost("run", YALE, "--fresh", "--out", out, *options)


def write(name: str, header: str, rows: list[list[str]]) -> None:
    fill("benchmarks.md", name, markdown([[header, "Measured"], *rows], 2))


@contextmanager
def on_one_core() -> Iterator[None]:
    """The commands inherit it, so that no library's threads get a second core."""
    cores = psutil.Process().cpu_affinity()
    psutil.Process().cpu_affinity(cores[:1])
    try:
        yield
    finally:
        psutil.Process().cpu_affinity(cores)


def against_cvxpy(jobs: int | None) -> str:
    before = [run(jobs=jobs) for _ in range(3)]
    slow = run("solver=cvxpy", jobs=jobs, out="slow")
    fast = statistics.median_low(before + [run(jobs=jobs) for _ in range(4)])
    ours, theirs = (pd.read_csv(f"{out}/trials.csv")["errors"] for out in ("run", "slow"))
    return (
        f"{slow.seconds / fast.seconds:.1f}× as fast ({fast}; cvxpy {slow.seconds:.0f} s). "
        f"{(ours != theirs).sum()} of {len(ours)} error counts differ"
    )


def study() -> None:
    with on_one_core():
        rows = [["On one core", against_cvxpy(1)]]
    rows.append(["On every core", against_cvxpy(None)])
    write("study", "The Yale study against `solver=cvxpy`", rows)


def first() -> None:
    """An empty cache is what a new installation has."""
    pairs = []
    for _ in range(3):
        with patch.dict(os.environ, NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=Path.cwd())):
            pairs.append((run(), statistics.median_low([run() for _ in range(3)])))
    cold, warm = sorted(pairs, key=lambda pair: pair[0].seconds / pair[1].seconds)[1]
    rows = [
        ["With nothing compiled", f"{cold}: {cold.seconds / warm.seconds:.1f}× a later run"],
        ["Later", str(warm)],
    ]
    write("first", "`sgr run configs/yale.yaml`", rows)


def jobs() -> None:
    one, two = (run("splits.count=150", jobs=n, out=f"jobs{n}") for n in (1, 2))
    if Path("jobs1/trials.csv").read_bytes() != Path("jobs2/trials.csv").read_bytes():
        sys.exit("One job and two give different trials.")
    measured = f"{one.seconds / two.seconds:.2f}× as fast ({two}; one job {one})"
    write("jobs", "The Yale study on 150 splits", [["`--jobs 2` against `--jobs 1`", measured]])


def scaling() -> None:
    def with_queries(count: int) -> Cost:
        rows, labels = make_blobs(120 + count, 49, centers=15, cluster_std=12, random_state=0)
        np.savez("blobs.npz", X=rows, y=labels)
        source = f"data.source={Path('blobs.npz').resolve()}"
        return run(source, "features=null", "splits.count=1", jobs=1)

    rows = []
    for what, small, large in (
        ("200 splits against 20", *(run(f"splits.count={n}", jobs=1) for n in (20, 200))),
        ("15,000 queries against 1,500", with_queries(1500), with_queries(15000)),
    ):
        slower, larger = np.divide(large, small)
        rows.append([what, f"{slower:.1f}× the time, {larger:.2f}× the memory"])
    write("scaling", "Ten times the work", rows)


def large() -> None:
    half = "splits={count: 1, train_fraction: 0.5}"
    every = "methods={" + ", ".join(f"{name}: {{}}" for name in METHOD_TYPES) + "}"
    costs = {
        "Extended Yale B at 12×10, half to train, one split": run(
            "data.source=yaleb", "features.size=12x10", half
        ),
        "The Yale study at 64×64, with the vote": run(
            "features.size=null", "methods.sgrc_repair={}"
        ),
        "Yale at 64×64, every method type, one split and level": run(
            "features.size=null", every, "splits.count=1", "noise.levels=0.2"
        ),
        "`configs/penalties.yaml`": cost("run", ROOT / "configs" / "penalties.yaml", "--fresh"),
        "`sgr verify`": cost("verify"),
    }
    write("large", "Larger commands", [[what, str(found)] for what, found in costs.items()])


def start_up() -> None:
    def seconds(*command: str | Path) -> float:
        started = time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - started

    ratio = statistics.median(
        seconds(SGR, "--help") / seconds(sys.executable, "-c", "import click") for _ in range(30)
    )
    what = '`sgr --help` against `python -c "import click"`'
    write("help", "Start-up", [[what, f"{ratio:.2f}× the time"]])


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
        run("methods.sgrc_repair={}", "methods.robust_src={}", "splits.count=1")  # fills the cache
        for part in parts:
            part()
