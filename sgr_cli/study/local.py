"""Computing tasks on this machine."""

import logging
import os
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from dataclasses import replace

import joblib
import numpy as np
from threadpoolctl import threadpool_limits

from sgr_cli import limits
from sgr_cli.classifiers.outcomes import Problem
from sgr_cli.classifiers.registry import METHOD_TYPES
from sgr_cli.errors import InputError
from sgr_cli.study.plan import Study
from sgr_cli.study.tasks import Task, Unit, run_task
from sgr_cli.study.worker import start_worker

_SECONDS_TO_JUDGE = 2.0
_SECONDS_WORTH_WORKERS = 10.0  # starting them takes a few
_MOST_THREADS = 3  # more would only wait for the interpreter
_WORKER_BYTES = 400_000_000
log = logging.getLogger(__name__)


def run_locally(
    study: Study, tasks: Iterator[Task], n_tasks: int, jobs: int | None
) -> Iterator[dict[str, Unit]]:
    """With `jobs` None, start in this process, and start others if much turns out to be left."""
    room = int(limits.available_memory() // (study.task_memory + _WORKER_BYTES))
    workers = max(min(jobs or joblib.cpu_count(), n_tasks, room), 1)
    if jobs and room < min(jobs, n_tasks):
        log.warning("Memory has room for %d of the %d jobs.", workers, jobs)
    if n_tasks:
        _load_kernels(study)
    if workers == 1:
        yield from map(run_task, tasks)
        return
    if not jobs:
        # An estimator from outside may keep state that threads would share.
        all_ours = all(method.type in METHOD_TYPES for method in study.methods)
        threads = min(workers, _MOST_THREADS) if all_ours else 1
        for finished in _in_threads(_until_much_is_left(tasks, n_tasks), threads):
            n_tasks -= 1
            yield finished
    if n_tasks:
        yield from _in_processes(tasks, min(workers, n_tasks))


def _until_much_is_left(tasks: Iterator[Task], n_tasks: int) -> Iterator[Task]:
    started = time.perf_counter()
    for taken, task in enumerate(tasks, 1):
        yield task
        spent = time.perf_counter() - started
        if spent > _SECONDS_TO_JUDGE and spent / taken * (n_tasks - taken) > _SECONDS_WORTH_WORKERS:
            return


def _in_threads(tasks: Iterator[Task], threads: int) -> Iterator[dict[str, Unit]]:
    """Threads start at once, and the kernels and LibSVM release the interpreter's lock."""
    with threadpool_limits(1):  # or a task that ends would lift the cap from the others
        yield from _pool(threads, "threading")(map(joblib.delayed(run_task), tasks))


def _load_kernels(study: Study) -> None:
    """Compile here and once, not in every worker, and not on the clock."""
    toy = Problem(np.eye(4) + 1, [np.arange(4) % 2], np.eye(4)[:1])
    for method in study.methods:
        if method.type in METHOD_TYPES:
            first = {name: values[:1] for name, values in method.grid.items()}
            replace(method, params=first).evaluate(toy, seed=0)


def _in_processes(tasks: Iterator[Task], workers: int) -> Iterator[dict[str, Unit]]:
    # After an abrupt end, joblib's tracker cleans up well, but warns at length that it had to.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
    with joblib.parallel_config(
        "loky", inner_max_num_threads=1, initializer=start_worker, initargs=(os.getpid(),)
    ):
        try:
            yield from _pool(workers)(map(joblib.delayed(run_task), tasks))
        except BrokenExecutor as error:
            raise InputError(
                "A worker process died, perhaps for lack of memory. Finished work is saved: "
                "run the command again, with fewer --jobs."
            ) from error


def _pool(workers: int, backend: str | None = None) -> joblib.Parallel:
    warnings.filterwarnings("ignore", r"\d+ tasks", module="joblib")  # those dropped after an error
    return joblib.Parallel(
        workers, backend, return_as="generator_unordered", batch_size="auto", max_nbytes=None
    )
