"""Computing tasks on this machine, in a pool of worker processes."""

import logging
import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent import futures
from functools import partial
from itertools import islice
from pathlib import Path

import cloudpickle
from joblib import cpu_count

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError
from sgr_cli.study.plan import Study
from sgr_cli.study.problems import StudyData
from sgr_cli.study.tasks import Task, Units, run_task

_WORKER_BYTES = 400_000_000
_MOST_ON_WINDOWS = 61
_UNSAFE_TO_FORK = {"torch", "jax", "tensorflow"}  # a copy inherits neither their threads nor a GPU
log = logging.getLogger(__name__)


class LocalWorkers:
    """Up to `jobs` processes. None means one for each core, within a container's limit."""

    def __init__(self, jobs: int | None) -> None:
        self._jobs, self._most = jobs, jobs or cpu_count()
        if os.name == "nt":
            self._most = min(self._most, _MOST_ON_WINDOWS)
        self._size = 0  # of the pool, which the points of a sweep share
        self._homes: set[Path] = set()  # of the user's modules that its workers may have imported
        self._running: set[futures.Future] = set()

    def run(self, study: Study, tasks: Iterator[Task], n_tasks: int) -> Iterator[Units]:
        """The results, in any order."""
        room = max(int(limits.available_memory() // (study.task_memory + _WORKER_BYTES)), 1)
        if self._jobs and room < min(self._jobs, n_tasks):
            log.warning("Memory has room for %d of the %d jobs.", room, self._jobs)
        count = min(self._most, room, n_tasks)
        if count == 1:
            yield from map(partial(run_task, study.shared), tasks)
            return
        if not count <= self._size <= room or study.homes != self._homes:
            self.close()
            self._pool, self._size, self._homes = _start_pool(count), count, study.homes
        try:
            while self._top_up(study.shared, tasks):
                done, self._running = futures.wait(self._running, None, futures.FIRST_COMPLETED)
                yield from (future.result() for future in done)
        except futures.BrokenExecutor as error:
            raise InputError(
                "A worker process died, perhaps for lack of memory. Finished work is saved: "
                "run the command again, with fewer --jobs."
            ) from error

    def close(self) -> None:
        if self._running:  # after an error, nobody waits for these tasks
            for worker in multiprocessing.active_children():
                worker.kill()
        if self._size:
            self._pool.shutdown(cancel_futures=True)

    def _top_up(self, data: StudyData, tasks: Iterator[Task]) -> bool:
        """Have a task waiting for each worker. Returns whether any is unfinished."""
        for task in islice(tasks, 2 * self._size - len(self._running)):
            self._running.add(self._pool.submit(_unpack_and_run, cloudpickle.dumps((data, task))))
        return bool(self._running)


def _start_pool(count: int) -> futures.ProcessPoolExecutor:
    """A forked worker is ready at once. A fresh one first spends seconds on its imports."""
    can_fork = sys.platform == "linux" and _UNSAFE_TO_FORK.isdisjoint(sys.modules)
    # After an abrupt end, the tracker cleans up well, but warns at length that it had to.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
    context = multiprocessing.get_context("fork" if can_fork else "spawn")
    return futures.ProcessPoolExecutor(count, context, _start_worker)


def _start_worker() -> None:
    """Leave Ctrl-C to the parent, and end when it does, even by `kill -9`.

    The parent's process id would not show that, since Windows does not change it.
    """

    def follow() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ.update({f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")})
    threading.Thread(target=follow, daemon=True).start()


def _unpack_and_run(arguments: bytes) -> Units:
    return run_task(*pickle.loads(arguments))
