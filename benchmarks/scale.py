"""The coding classifiers on thousands of samples, in CPU time on one thread, through `predict`.

Writes two tables of docs/benchmarks.md, and prints CRC's times by the number of features and each
penalty's times. It needs the extra `embed`. Name parts to run only those:
python benchmarks/scale.py many growth penalties
"""

import multiprocessing
import resource
import signal
import sys
import time
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from pages import chosen, fill, markdown
from peers import GRID, GROUP_LASSO, LASSO, PEERS, Task
from sklearn.cluster import KMeans
from solvers import ACCURACY, SIZES, checked_optima, digits, load, timed
from threadpoolctl import threadpool_limits

from sgr_cli import CRC, SGRC, SRC, GroupLassoClassifier, PenalizedClassifier, load_dataset
from sgr_cli.classifiers.outcomes import Problem
from sgr_cli.common.rows import unit_rows
from sgr_cli.features import FeaturePipeline
from sgr_cli.penalties import PENALTIES
from sgr_cli.penalties.base import LOSSES

N_TRAIN, N_QUERIES, LAMBDA = 9000, 1000, 0.05
LARGEST = 50_000, 10_000  # samples and queries
MAX_PEER_SECONDS = 5.0  # for one run
LARS_ACCURACY = 1e-2  # it has no tolerance to tighten, and a few of its codes miss ours
PEER_NAMES = {
    LASSO: ("SPAMS, LARS batch", "SPAMS, LARS path", "celer", "skglm"),
    GROUP_LASSO: ("celer", "skglm", "SPAMS, FISTA"),
}


@cache
def news() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return samples, their labels and queries: AG News's embeddings, centred, at unit norm."""
    dataset = load_dataset("agnews", truth="gt")
    rows = FeaturePipeline(kind="embedding").extract(dataset).astype(float)
    order = np.random.default_rng(0).permutation(len(rows))
    rows, labels = unit_rows(rows - rows.mean(axis=0))[order], dataset.target[order]
    return rows[:N_TRAIN], np.unique(labels, return_inverse=True)[1][:N_TRAIN], rows[-N_QUERIES:]


def seconds(work: Callable[..., Any], *arguments: Any) -> float:
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def milliseconds(model: Any, samples: np.ndarray, labels: np.ndarray, queries: np.ndarray) -> float:
    """Return the time of `predict` per query, with all its set-up except loading the kernels."""
    model.fit(samples, labels).predict(queries[:1])
    return 1000 * seconds(model.predict, queries) / len(queries)


def in_child(work: Callable[[], Any], limit: float = 0.0) -> Any:
    """Run `work` in a child process. Return its result, or None after `limit` CPU seconds."""

    def run() -> None:
        signal.setitimer(signal.ITIMER_PROF, limit)  # which ends the process, unless it is 0
        theirs.send(work())

    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    child = context.Process(target=run)
    child.start()
    theirs.close()
    try:
        return ours.recv()
    except EOFError:
        return None
    finally:
        child.join()


def best_peer(task: Task, queries: np.ndarray, set_up: float) -> tuple[str, float, str]:
    """Return the best peer's name, its milliseconds per query, and a + if no peer finished.

    A peer's tolerance tightens until its codes are accurate, or it can no longer be the best.
    """
    optima, count = checked_optima(task, queries), len(queries)
    name, best = "", 1000 * MAX_PEER_SECONDS / count
    least_unfinished = best
    for peer in (peer for peer in PEERS if peer.name in PEER_NAMES[task.problem]):
        exact = peer.first_tolerance is None
        for tolerance in [0.0] if exact else 10.0 ** -np.arange(3, 13):
            solve = peer.prepare(task, tolerance)
            result = in_child(lambda solve=solve: timed(solve, queries), 1.5 * best * count / 1000)
            if result is None:
                break
            elapsed = result[0] * len(task.lambdas) + (set_up if exact else 0.0)
            allowed = LARS_ACCURACY if exact else ACCURACY
            if (task.objectives(queries, result[1]) <= (1 + allowed) * optima).all():
                name, best = (peer.name, elapsed) if elapsed < best else (name, best)
                break
        else:
            least_unfinished = min(least_unfinished, elapsed)
    return (name, best, "") if name else ("none finished", least_unfinished, "+")


def many() -> None:
    """Time SRC and the group lasso against peers, and SGRC and CRC against a matrix product."""
    samples, labels, queries = news()
    rows = [["Problem", "Ours", "Compared with", "Its time", "Ratio"]]

    def add(problem: str, ours: float, task: Task, n_queries: int) -> None:
        print(f"Timing the peers of {problem}", file=sys.stderr)
        name, theirs, plus = best_peer(task, queries[:n_queries], set_up)
        ratio = f"{digits(theirs / ours)}×{plus} as fast"
        rows.append([problem, digits(ours), name, digits(theirs) + plus, ratio])

    start, gram = time.process_time(), samples @ samples.T
    set_up = 1000 * (time.process_time() - start) / len(queries)
    for lam, n_queries in (0.2, 60), (0.05, 20), (0.01, 10):
        ours = milliseconds(SRC(lam), samples, labels, queries)
        add(f"SRC, λ = {lam}", ours, Task(LASSO, samples, labels, np.array([lam]), gram), n_queries)
    few = queries[: N_QUERIES // 4]
    ours = 1000 * seconds(SRC().along_grid, Problem(samples, [labels], few), GRID) / len(few)
    add("SRC, the paper's six λ", ours, Task(LASSO, samples, labels, GRID, gram), 5)
    for groups in labels, KMeans(100, n_init=1, random_state=0).fit_predict(samples):
        order = np.argsort(groups, kind="stable")
        task = Task(GROUP_LASSO, samples[order], groups[order], np.array([LAMBDA]))
        ours = milliseconds(GroupLassoClassifier(LAMBDA), samples, groups, few)
        add(f"Group lasso, {groups.max() + 1} classes", ours, task, 2)
    product = 1000 * min(seconds(np.matmul, queries, samples.T) for _ in range(5)) / len(queries)
    for model in SGRC(LAMBDA), CRC(LAMBDA):
        ours = np.median([milliseconds(model, samples, labels, queries) for _ in range(3)])
        ratio = f"{digits(ours / product)} products"
        rows.append([type(model).__name__, digits(ours), "one product", digits(product), ratio])
    fill("benchmarks.md", "many", markdown(rows))


def mixed_embeddings(count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return synthetic embeddings and labels. Each is a text with three others mixed in."""
    samples, labels, _ = news()
    picks = rng.integers(len(samples), size=(4, count))
    return unit_rows(sum(samples[rows] for rows in picks[1:]) + samples[picks[0]]), labels[picks[0]]


def growth() -> None:
    """Measure how time grows with the samples and features. Peak memory is a whole process's."""
    (n, n_queries), rng = LARGEST, np.random.default_rng(0)
    (samples, labels), (queries, _) = mixed_embeddings(n, rng), mixed_embeddings(n_queries, rng)
    rows = [["Classifier", f"{n // 5:,} samples", f"{n:,} samples", "Ratio", "Peak GB"]]
    for model in SRC(LAMBDA), GroupLassoClassifier(LAMBDA), SGRC(LAMBDA), CRC(LAMBDA):

        def run(size: int, model: Any = model) -> tuple[float, float]:
            # Queries are coded in batches, so more than two batches need no more memory.
            batch = queries if isinstance(model, CRC) else queries[: n_queries // 10]
            elapsed = milliseconds(model, samples[:size], labels[:size], batch)
            return elapsed, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6

        (small, _), (large, peak) = in_child(lambda: run(n // 5)), in_child(lambda: run(n))
        rows.append([type(model).__name__, *map(digits, (small, large, large / small, peak))])
    fill("benchmarks.md", "growth", markdown(rows))

    samples, labels, queries = news()
    axes = rng.normal(size=(samples.shape[1], 10 * samples.shape[1]))
    rows = [["CRC, with the set-up", "384 features", "3,840 features", "Ratio"]]
    for size in N_TRAIN // 9, N_TRAIN:
        train, test = samples[:size], np.vstack([queries, samples[-N_QUERIES:]])
        wide_train, wide_test = (unit_rows(np.tanh(X @ axes)) for X in (train, test))
        narrow = milliseconds(CRC(LAMBDA), train, labels[:size], test)
        wide = milliseconds(CRC(LAMBDA), wide_train, labels[:size], wide_test)
        rows.append([f"{size:,} samples", *map(digits, (narrow, wide, wide / narrow))])
    print(markdown(rows))


def penalties() -> None:
    """Time every penalty under every loss, on as many queries as take about half a second."""
    problems = [load(size) for size in SIZES]
    names = [f"{samples.shape[1]}×{len(samples)}" for samples, _, _ in problems]
    rows = [["Penalty", *(f"`{loss}`, {name}" for name in names for loss in LOSSES)]]
    for name, penalty in PENALTIES.items():
        rows.append([f"`{name}`"])
        for samples, labels, queries in problems:
            for loss in LOSSES:
                if loss not in penalty().losses:
                    rows[-1].append("")
                    continue
                model = PenalizedClassifier(name, LAMBDA, loss=loss).fit(samples, labels)
                if name == "lasso" or samples is problems[0][0]:
                    model.predict(queries[:16])  # loads the kernels
                elapsed = 1000 * seconds(model.predict, queries[:1])
                if (count := min(int(500 / elapsed), len(queries), 200)) > 1:
                    elapsed = 1000 * seconds(model.predict, queries[:count]) / count
                rows[-1].append(np.format_float_positional(elapsed, 2, fractional=False, trim="-"))
    print(markdown(rows))


# `growth` comes first, since its forked children would count the memory that other parts have used.
PARTS = {"growth": growth, "many": many, "penalties": penalties}

if __name__ == "__main__":
    threadpool_limits(1)
    warnings.simplefilter("ignore")  # peers warn at loose tolerances, and accuracy is checked here
    for part in chosen(PARTS):
        part()
