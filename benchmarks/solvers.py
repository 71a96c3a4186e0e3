"""The fast solvers against their peers: one thread, the squared loss, equal accuracy.

Every peer first runs on a few queries, at the loosest tolerance that is accurate there. The
fastest then race the fast solver on a larger batch. Times are CPU time. Prints Markdown.
"""

import math
import sys
import time
import warnings
from dataclasses import dataclass
from statistics import median

import numpy as np
from peers import ELASTIC_NET, GROUP_LASSO, LAMBDAS, LASSO, PEERS, Peer, Solve, Task
from threadpoolctl import threadpool_limits

from sgr_cli import load_dataset
from sgr_cli.features import Features
from sgr_cli.penalties import ElasticNet, GroupLasso, Lasso
from sgr_cli.rows import unit_rows
from sgr_cli.solvers.coder import Coder
from sgr_cli.splits import random_split, training_sizes

ACCURACY = 1e-6
TARGETS = {LASSO: 1.5, ELASTIC_NET: 15, GROUP_LASSO: 80}
PENALTIES = {LASSO: Lasso(), ELASTIC_NET: ElasticNet(), GROUP_LASSO: GroupLasso()}
REPEATS = 3
LEAST_SECONDS = 0.3  # a quick solver runs again until it has taken this long
CLOSE, HOPELESS = 1.5, 3  # multiples of the best peer's time


@dataclass(frozen=True)
class Size:
    source: str
    image: tuple[int, int]
    train_fraction: float
    n_heat: int  # queries that every peer runs on
    n_race: dict[str, int]  # as many queries as the best peer can solve in a few seconds


SIZES = (
    Size("yale", (7, 7), 0.75, 6, {LASSO: 43, ELASTIC_NET: 43, GROUP_LASSO: 43}),
    Size("yaleb", (12, 10), 0.5, 1, {LASSO: 100, ELASTIC_NET: 16, GROUP_LASSO: 6}),
)


@dataclass(frozen=True)
class Run:
    peer: Peer
    tolerance: float | None
    milliseconds: float
    accurate: bool


def load(size: Size) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Samples, their labels and queries. Duplicates are dropped, since SPAMS fails on them."""
    faces = load_dataset(size.source)
    rows = unit_rows(Features(size=size.image, center=True).extract(faces))
    distinct = np.sort(np.unique(rows, axis=0, return_index=True)[1])
    rows, (classes, labels) = rows[distinct], np.unique(faces.target[distinct], return_inverse=True)
    rng = np.random.default_rng(0)
    split = random_split(labels, training_sizes(classes, labels, None, size.train_fraction), rng)
    train = split.train[np.argsort(labels[split.train], kind="stable")]
    return rows[train], labels[train], rows[rng.permutation(split.test)]


def fast_solver(task: Task) -> Solve:
    """All of its set-up is timed, but for loading the compiled kernels."""

    def solve(queries: np.ndarray) -> np.ndarray:
        coder = Coder(task.samples, PENALTIES[task.problem], labels=task.labels)
        return coder.solve(queries, LAMBDAS.tolist()).codes

    return solve


def timed(solve: Solve, queries: np.ndarray, least: float = 0.0) -> tuple[float, np.ndarray]:
    """Milliseconds per problem, and the codes."""
    start, runs = time.process_time(), 0
    while True:
        codes, runs = solve(queries), runs + 1
        seconds = time.process_time() - start
        if seconds >= least:
            return 1000 * seconds / (runs * len(queries) * len(LAMBDAS)), codes


def checked_optima(task: Task, queries: np.ndarray) -> np.ndarray:
    """The fast solver's objectives, which a dual bound proves accurate.

    They lie a little above the true optima, so measuring peers against them favours the peers.
    """
    codes = fast_solver(task)(queries)
    objectives = task.objectives(queries, codes)
    if not (objectives <= (1 + ACCURACY) * task.lower_bounds(queries, codes)).all():
        sys.exit(f"The fast {task.problem} is not accurate to {ACCURACY:g}.")
    return objectives


def loosest_run(
    peer: Peer,
    task: Task,
    queries: np.ndarray,
    tolerance: float | None,
    factor: float,
    most_milliseconds: float = math.inf,
) -> Run:
    """Move the tolerance by `factor` at a time, to the loosest that keeps every code accurate."""
    optima = checked_optima(task, queries)

    def run(tolerance: float | None) -> Run:
        milliseconds, codes = timed(peer.prepare(task, tolerance or 0.0), queries)
        accurate = (task.objectives(queries, codes) <= (1 + ACCURACY) * optima).all()
        return Run(peer, tolerance, milliseconds, bool(accurate))

    last = run(tolerance)
    if tolerance is None:
        return last
    if last.accurate:
        while tolerance < 0.1 and (looser := run(tolerance := tolerance * factor)).accurate:
            last = looser
    while not last.accurate and tolerance > 1e-12 and last.milliseconds < most_milliseconds:
        last = run(tolerance := tolerance / factor)
    return last


def heats(task: Task, queries: np.ndarray) -> list[Run]:
    runs: list[Run] = []
    for peer in PEERS:
        if task.problem in peer.problems:
            limit = HOPELESS * best_time(runs)
            runs.append(loosest_run(peer, task, queries, peer.first_tolerance, 10, limit))
    return runs


def best_time(runs: list[Run]) -> float:
    return min((run.milliseconds for run in runs if run.accurate), default=math.inf)


def race(task: Task, queries: np.ndarray, runs: list[Run]) -> tuple[list[float], Run, list[float]]:
    """The fast solver's times, the best peer, and its times. They take turns, to share noise."""
    close = [run for run in runs if run.accurate and run.milliseconds <= CLOSE * best_time(runs)]
    tuned = [loosest_run(run.peer, task, queries, run.tolerance, 10**0.5) for run in close]
    finalists = [run for run in tuned if run.accurate]
    if not finalists:
        sys.exit(f"None of the fastest peers is accurate on the {task.problem}.")
    solvers = [fast_solver(task), *(r.peer.prepare(task, r.tolerance or 0.0) for r in finalists)]
    rounds = [[timed(each, queries, LEAST_SECONDS)[0] for each in solvers] for _ in range(REPEATS)]
    ours, *theirs = np.transpose(rounds).tolist()
    best, times = min(zip(finalists, theirs, strict=True), key=lambda pair: median(pair[1]))
    return ours, best, times


def digits(number: float) -> str:
    return np.format_float_positional(number, precision=3, fractional=False, trim="-")


def race_cells(problem: str, ours: list[float], best: Run, theirs: list[float]) -> list[str]:
    ratios = np.divide(theirs, ours)
    setting = "" if best.tolerance is None else f" at {best.tolerance:.0e}"
    return [
        digits(median(ours)),
        best.peer.name + setting,
        digits(median(theirs)),
        f"{digits(median(ratios))}× ({digits(min(ratios))} to {digits(max(ratios))})",
        f"{TARGETS[problem]}×, {'met' if median(ratios) >= TARGETS[problem] else 'missed'}",
    ]


def heat_cell(peer: Peer, runs: list[Run]) -> str:
    for run in runs:
        if run.peer is peer:
            return digits(run.milliseconds) + ("" if run.accurate else "+")
    return ""


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print(f"| {' | '.join(row)} |")


def main() -> None:
    threadpool_limits(1)
    warnings.simplefilter("ignore")  # peers warn at loose tolerances, and accuracy is checked here
    rows, all_heats = [], {}
    for size in SIZES:
        samples, labels, queries = load(size)
        for problem in TARGETS:
            name = f"{problem}, {samples.shape[1]}×{len(samples)}"
            print(f"Timing the {name}", file=sys.stderr)
            task, batch = Task(problem, samples, labels), queries[: size.n_race[problem]]
            runs = all_heats[name] = heats(task, queries[: size.n_heat])
            rows.append([name, str(len(batch)), *race_cells(problem, *race(task, batch, runs))])

    print(f"Milliseconds per problem over {len(LAMBDAS)} values of λ, median of {REPEATS} runs.\n")
    header = ["Problem", "Queries", "Fast", "Best peer", "Its time", "Ratio (range)", "Target"]
    print_table(header, rows)
    print("\nEvery peer, once on fewer queries. With a +, it stopped short of the accuracy.\n")
    print_table(
        ["Peer", *all_heats],
        [[peer.name, *(heat_cell(peer, runs) for runs in all_heats.values())] for peer in PEERS],
    )


if __name__ == "__main__":
    main()
