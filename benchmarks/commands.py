"""Time and memory of whole commands, each against its target. Run it on an idle machine.

Name parts to run only those: python benchmarks/commands.py study help
"""

import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import psutil
from pages import ROOT, markdown
from sklearn.datasets import make_blobs

from sgr_cli import flip_labels
from sgr_cli.classifiers.registry import METHOD_TYPES

SGR = Path(sys.executable).with_name("sgr")
YALE = ROOT / "configs" / "yale.yaml"
Rows = Iterator[list[str]]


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
                    family = process, *process.children()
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


def row(what: str, measured: object, target: str, met: bool) -> list[str]:
    return [what, str(measured), target, "met" if met else "**missed**"]


def blobs(n_samples: int, n_features: int, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    return make_blobs(n_samples, n_features, centers=n_classes, cluster_std=12, random_state=0)


def study() -> Rows:
    for jobs, how in ((None, "as typed"), (1, "both with `--jobs 1`")):
        before = [run(jobs=jobs) for _ in range(4)]
        slow = run("solver=cvxpy", jobs=jobs, out="slow")
        fast = statistics.median_low(before + [run(jobs=jobs) for _ in range(5)])
        ours, theirs = (pd.read_csv(f"{out}/trials.csv")["errors"] for out in ("run", "slow"))
        ratio = slow.seconds / fast.seconds
        measured = (
            f"{ratio:.1f}× ({fast}; cvxpy {slow.seconds:.0f} s). "
            f"{(ours != theirs).sum()} of {len(ours)} error counts differ"
        )
        met = ratio >= 15 and fast.megabytes < 500
        yield row(f"The Yale study against `solver=cvxpy`, {how}", measured, "≥ 15×, < 500 MB", met)


def jobs() -> Rows:
    one, two = (run("splits.count=400", jobs=n, out=f"jobs{n}") for n in (1, 2))
    same = Path("jobs1/trials.csv").read_bytes() == Path("jobs2/trials.csv").read_bytes()
    ratio = one.seconds / two.seconds
    measured = f"{ratio:.2f}× ({one.seconds:.0f} s to {two.seconds:.0f} s)"
    yield row(
        "`--jobs 2` against 1, on 400 splits", measured, "≥ 1.6×, same bytes", same and ratio >= 1.6
    )


def scaling() -> Rows:
    def with_queries(count: int) -> Cost:
        rows, labels = blobs(120 + count, 49, 15)
        np.savez("blobs.npz", X=rows, y=labels)
        source = f"data.source={Path('blobs.npz').resolve()}"
        return run(source, "features=null", "splits.count=1", jobs=1)

    for what, small, large in (
        ("200 splits against 20", *(run(f"splits.count={n}", jobs=1) for n in (20, 200))),
        ("15,000 queries against 1,500", with_queries(1500), with_queries(15000)),
    ):
        slower, larger = np.divide(large, small)
        measured = f"{slower:.1f}× the time, {larger:.2f}× the memory"
        yield row(what, measured, "≤ 11×, < 2×", slower <= 11 and larger < 2)


def large() -> Rows:
    found = run(
        "data.source=yaleb", "features.size=12x10", "splits={count: 1, train_fraction: 0.5}"
    )
    met = found.seconds < 180 and found.megabytes < 2000
    yield row("Extended Yale B at 12×10, half to train, one split", found, "< 180 s, < 2 GB", met)
    found = run("features.size=null", "methods.sgrc_repair={}")
    yield row("The Yale study at 64×64, with repair", found, "< 1 GB", found.megabytes < 1000)
    every = ", ".join(f"{name}: {{}}" for name in METHOD_TYPES)
    found = run("features.size=null", f"methods={{{every}}}", "splits.count=1", "noise.levels=0.2")
    what = "Yale at 64×64, every method type, one split and level"
    yield row(what, found, "< 1 GB", found.megabytes < 1000)
    found = cost("run", ROOT / "configs" / "penalties.yaml", "--fresh")
    yield row("`configs/penalties.yaml`", found, "< 300 s", found.seconds < 300)
    found = cost("verify")
    yield row("`sgr verify`", found, "< 60 s", found.seconds < 60)


def audit() -> Rows:
    for count in (1000, 10_000):
        rows, labels = blobs(count, 128, 20)
        noisy = flip_labels(labels, 0.2, random_state=0)
        np.savez("audited.npz", X=rows, y=noisy)
        found = cost("audit", "audited.npz", "--out", "audit.csv")
        flagged = pd.read_csv("audit.csv").sort_values("sample")["flagged"].to_numpy()
        right = (flagged == (noisy != labels)).mean()
        what = f"`sgr audit`, {count:,} samples of 128 features"
        met = found.seconds < 180 and found.megabytes < 2000
        yield row(what, f"{found}; {right:.1%} judged right", "< 180 s, < 2 GB", met)


def start_up() -> Rows:
    def seconds(*command: str | Path) -> float:
        started = time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - started

    ratio = statistics.median(
        seconds(SGR, "--help") / seconds(sys.executable, "-c", "import click") for _ in range(30)
    )
    yield row(
        '`sgr --help` against `python -c "import click"`', f"{ratio:.2f}×", "≤ 3×", ratio <= 3
    )


PARTS = {
    "study": study,
    "jobs": jobs,
    "scaling": scaling,
    "large": large,
    "audit": audit,
    "help": start_up,
}


def main() -> None:
    # The commands run in a scratch folder, where ./data and relative paths mean something else.
    os.environ["SGR_DATA_DIR"] = str(Path(os.environ.get("SGR_DATA_DIR", ROOT / "data")).resolve())
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        run("methods.sgrc_repair={}", "splits.count=1")  # fills the compiled cache
        print(markdown([["Command", "Measured", "Target", ""]], 4))
        for name in sys.argv[1:] or PARTS:
            for cells in PARTS[name]():
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
