"""The fast solvers against their peers, in CPU time on one thread at equal accuracy.

Writes the tables of docs/benchmarks.md. Name parts to run only those:
python benchmarks/solvers.py l1 robust

A change should keep the solvers 1.5 times as fast as the best peer for the lasso, 15 times for the
elastic net and 80 for the group lasso. Under the l1 loss, the aim is 10 times at the large size and
3 at the small one, and `RobustSRC` should get over 90% of the corrupted faces right.
"""

import math
import sys
import time
import tracemalloc
import warnings
from dataclasses import dataclass
from statistics import median

import numpy as np
from l1_peers import FORMS, L1_PEERS, SolveOne
from pages import chosen, fill, markdown
from peers import ELASTIC_NET, GROUP_LASSO, LASSO, PEERS, Peer, Solve, Task
from threadpoolctl import threadpool_limits

from sgr_cli import SRC, RobustSRC, load_dataset
from sgr_cli.common.rows import unit_rows
from sgr_cli.features import FeaturePipeline
from sgr_cli.penalties import ElasticNet, GroupLasso, Lasso
from sgr_cli.solvers.coder import Coder
from sgr_cli.study.corruption import corrupt
from sgr_cli.study.splits import compute_train_sizes, random_split

ACCURACY = 1e-6
PENALTIES = {LASSO: Lasso(), ELASTIC_NET: ElasticNet(), GROUP_LASSO: GroupLasso()}
REPEATS = 3
MIN_SECONDS = 0.3  # a quick solver runs again until it has taken this long
# A peer reaches the final within the first multiple of the best time, and gives up at the second.
FINALIST_RATIO, GIVE_UP_RATIO = 1.5, 3
MAX_L1_SECONDS = 12.0  # for one peer, on all of a problem's queries


@dataclass(frozen=True)
class Size:
    """A data set of faces, and how many of its queries are timed."""

    source: str
    image: tuple[int, int]
    train_fraction: float
    n_screening: int  # queries that every peer runs on
    n_final: dict[str, int]  # as many queries as the best peer can solve in a few seconds


SIZES = (
    Size("yale", (7, 7), 0.75, 6, {LASSO: 43, ELASTIC_NET: 43, GROUP_LASSO: 43}),
    Size("yaleb", (12, 10), 0.5, 1, {LASSO: 100, ELASTIC_NET: 16, GROUP_LASSO: 6}),
)


@dataclass(frozen=True)
class Run:
    """The time of one peer at one tolerance, and whether its codes were accurate."""

    peer: Peer
    tolerance: float | None
    milliseconds: float
    accurate: bool


def load(size: Size) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return samples, their labels and queries. Duplicates are dropped: SPAMS fails on them."""
    faces = load_dataset(size.source)
    rows = unit_rows(FeaturePipeline(size=size.image, center=True).extract(faces))
    distinct = np.sort(np.unique(rows, axis=0, return_index=True)[1])
    rows, (classes, labels) = rows[distinct], np.unique(faces.target[distinct], return_inverse=True)
    rng = np.random.default_rng(0)
    split = random_split(
        labels, compute_train_sizes(classes, labels, None, size.train_fraction), rng
    )
    train = split.train[np.argsort(labels[split.train], kind="stable")]
    return rows[train], labels[train], rows[rng.permutation(split.test)]


def fast_solver(task: Task) -> Solve:
    """Return the fast solver. All its set-up is timed, except for loading the compiled kernels."""

    def solve(queries: np.ndarray) -> np.ndarray:
        coder = Coder(task.samples, PENALTIES[task.problem], labels=task.labels)
        return coder.solve(queries, task.lambdas.tolist()).codes

    return solve


def timed(solve: Solve, queries: np.ndarray, min_seconds: float = 0.0) -> tuple[float, np.ndarray]:
    """Return the milliseconds per problem, and the codes."""
    start, runs = time.process_time(), 0
    while True:
        codes, runs = solve(queries), runs + 1
        seconds = time.process_time() - start
        if seconds >= min_seconds:
            return 1000 * seconds / (runs * len(queries) * len(codes)), codes


def checked_optima(task: Task, queries: np.ndarray) -> np.ndarray:
    """Return the fast solver's objectives, which a dual bound proves accurate.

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
    max_milliseconds: float = math.inf,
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
    while not last.accurate and tolerance > 1e-12 and last.milliseconds < max_milliseconds:
        last = run(tolerance := tolerance / factor)
    return last


def screen_peers(task: Task, queries: np.ndarray) -> list[Run]:
    """Run every peer that solves this problem, each at its loosest accurate tolerance."""
    runs: list[Run] = []
    for peer in PEERS:
        if task.problem in peer.problems:
            limit = GIVE_UP_RATIO * best_time(runs)
            runs.append(loosest_run(peer, task, queries, peer.first_tolerance, 10, limit))
    return runs


def best_time(runs: list[Run]) -> float:
    return min((run.milliseconds for run in runs if run.accurate), default=math.inf)


def time_finalists(
    task: Task, queries: np.ndarray, runs: list[Run]
) -> tuple[list[float], Run, list[float]]:
    """Return the fast solver's times, the best peer and its times, measured in turns."""
    close = [
        run for run in runs if run.accurate and run.milliseconds <= FINALIST_RATIO * best_time(runs)
    ]
    tuned = [loosest_run(run.peer, task, queries, run.tolerance, 10**0.5) for run in close]
    finalists = [run for run in tuned if run.accurate]
    if not finalists:
        sys.exit(f"None of the fastest peers is accurate on the {task.problem}.")
    solvers = [fast_solver(task), *(r.peer.prepare(task, r.tolerance or 0.0) for r in finalists)]
    rounds = [[timed(solve, queries, MIN_SECONDS)[0] for solve in solvers] for _ in range(REPEATS)]
    ours, *theirs = np.transpose(rounds).tolist()
    best, times = min(zip(finalists, theirs, strict=True), key=lambda pair: median(pair[1]))
    return ours, best, times


def digits(number: float) -> str:
    return np.format_float_positional(number, precision=3, fractional=False, trim="-")


def final_cells(ours: list[float], best: Run, theirs: list[float]) -> list[str]:
    ratios = np.divide(theirs, ours)
    setting = "" if best.tolerance is None else f" at {best.tolerance:.0e}"
    return [
        digits(median(ours)),
        best.peer.name + setting,
        digits(median(theirs)),
        f"{digits(median(ratios))}× ({digits(min(ratios))} to {digits(max(ratios))})",
    ]


def screening_cell(peer: Peer, runs: list[Run]) -> str:
    for run in runs:
        if run.peer is peer:
            return digits(run.milliseconds) + ("" if run.accurate else "+")
    return ""


def squared() -> None:
    """Screen all peers on a few queries, then time the fastest against the fast solver on more."""
    rows = [["Problem", "Queries", "Fast", "Best peer", "Its time", "Ratio (range)"]]
    screenings = {}
    for size in SIZES:
        samples, labels, queries = load(size)
        for problem in PENALTIES:
            name = f"{problem}, {samples.shape[1]}×{len(samples)}"
            print(f"Timing the {name}", file=sys.stderr)
            task, batch = Task(problem, samples, labels), queries[: size.n_final[problem]]
            runs = screenings[name] = screen_peers(task, queries[: size.n_screening])
            rows.append([name, str(len(batch)), *final_cells(*time_finalists(task, batch, runs))])
    fill("benchmarks.md", "squared", markdown(rows))
    cells = [
        [peer.name, *(screening_cell(peer, runs) for runs in screenings.values())] for peer in PEERS
    ]
    print(markdown([["Peer", *screenings], *cells]))


def corrupted_faces(
    source: str, size: tuple[int, int], n_train: int, level: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return samples and labels, then queries with a share of their pixels replaced, and labels."""
    faces, rng = load_dataset(source), np.random.default_rng(0)
    train, test = np.split(rng.permutation(len(faces.target)), [n_train])
    span, features = (faces.images.min(), faces.images.max()), FeaturePipeline(size=size)
    corrupted = [corrupt(image, "pixels", level, span, rng) for image in faces.images[test]]
    samples = features.extract(faces)[train]
    queries = features.extract_images(corrupted.__getitem__, len(corrupted))
    return unit_rows(samples), faces.target[train], unit_rows(queries), faces.target[test]


def l1_cells(samples: np.ndarray, queries: np.ndarray, l1: float, l2: float) -> list[str]:
    """Time the fast solver against the best peer. A peer stops once it cannot be the best."""

    def objective(query: np.ndarray, code: np.ndarray) -> float:
        return np.abs(query - code @ samples).sum() + l1 * np.abs(code).sum() + l2 * code @ code

    def ours() -> tuple[float, list[float]]:
        start = time.process_time()
        solution = Coder(samples, ElasticNet(l2) if l2 else Lasso(), "l1").solve(queries, [l1])
        seconds = time.process_time() - start
        if solution.used_fallback.any():
            sys.exit("The kernel did not certify its own code.")
        return seconds, list(map(objective, queries, solution.codes[0]))

    def theirs(solve: SolveOne, limit: float) -> tuple[float, bool]:
        start = time.process_time()
        for query, optimum in zip(queries, optima, strict=True):
            reached, seconds = objective(query, solve(query)), time.process_time() - start
            if reached < (1 - ACCURACY) * optimum:
                sys.exit(f"The fast solver is not accurate to {ACCURACY:g}.")
            if not reached <= (1 + ACCURACY) * optimum or seconds > limit:
                return seconds, False
        return seconds, True

    optima = ours()[1]
    tracemalloc.start()
    ours()
    megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    times, best, name, stopped = [], MAX_L1_SECONDS, "", []
    problem = ELASTIC_NET if l2 else LASSO
    peers_for_problem = [peer for peer in L1_PEERS if problem in peer.problems]
    for form, write in FORMS.items():
        programme = write(samples, l1, l2)
        for peer in peers_for_problem:
            times.append(ours()[0])  # in turns, to share noise
            for tolerance in peer.tolerances:
                limit, start = best, time.perf_counter()
                seconds, accurate = theirs(peer.prepare(programme, tolerance, limit), limit)
                if accurate:
                    best, name = seconds, f"{peer.name}, on the {form}"
                if out_of_time := time.perf_counter() - start > limit:
                    stopped.append(seconds)
                if accurate or out_of_time:
                    break
    best, plus = (best, "") if name else (min(stopped), "+")
    fast, peers = (digits(1000 * total / len(queries)) for total in (median(times), best))
    ratio = f"{digits(best / median(times))}×{plus}"
    return [fast, name or "none finished", peers + plus, ratio, f"{megabytes:.1f} MB"]


def l1() -> None:
    """Time the l1 loss against HiGHS and Clarabel."""
    rows = [["Problem", "Queries", "Fast", "Best peer", "Its time", "Ratio", "Fast's memory"]]
    for faces, n_queries, weights in (
        (("yale", (7, 7), 120, 0.0), 45, [(0.01, 0), (1, 0), (0.01, 0.99)]),
        (("yaleb", (32, 32), 1207, 0.5), 3, [(1, 0), (1, 10)]),
    ):
        samples, _, queries, _ = corrupted_faces(*faces)
        for lam, mu2 in weights:
            problem = f"{ELASTIC_NET}, μ₂ = {mu2}" if mu2 else LASSO
            name = f"{problem}, λ = {lam}, {samples.shape[1]}×{len(samples)}"
            print(f"Timing the {name}", file=sys.stderr)
            rows.append([name, str(n_queries), *l1_cells(samples, queries[:n_queries], lam, mu2)])
    fill("benchmarks.md", "l1", markdown(rows))


def robust() -> None:
    """Measure the accuracy and the time of RobustSRC and SRC on corrupted faces."""
    samples, labels, queries, truth = corrupted_faces("yaleb", (32, 32), 1207, 0.5)
    rows = [["Classifier", f"Right, of {len(truth):,} faces", "Milliseconds a face"]]
    for model in RobustSRC(), SRC(0.2):
        model.fit(samples, labels).predict(queries[:1])  # loads the kernels
        start = time.process_time()
        right = model.score(queries, truth)
        milliseconds = 1000 * (time.process_time() - start) / len(truth)
        rows.append([f"`{model}`", f"{right:.1%}", digits(milliseconds)])
    fill("benchmarks.md", "robust", markdown(rows))


PARTS = {"squared": squared, "l1": l1, "robust": robust}

if __name__ == "__main__":
    threadpool_limits(1)
    warnings.simplefilter("ignore")  # peers warn at loose tolerances, and accuracy is checked here
    for part in chosen(PARTS):
        part()
