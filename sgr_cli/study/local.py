"""Computing tasks on this machine: in this process, and in helper processes once they are ready.

A helper needs as long to start as a small study needs to finish. So this process never waits for
one, and starts more than one only if work is left when the first is ready. With `--jobs`, the first
starts at once. Otherwise it starts after a few seconds of computing: on two cores, starting it at
once made the Yale study over a third slower and doubled its memory.
"""

import logging
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Iterator
from concurrent import futures
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any

from sgr_cli import limits
from sgr_cli.errors import InputError

if TYPE_CHECKING:
    from sgr_cli.study.plan import Study
    from sgr_cli.study.tasks import Task, Units

_HELPER_BYTES = 400_000_000
_SECONDS_ALONE = 4.0
log = logging.getLogger(__name__)


class LocalWorkers:
    """Up to `jobs` processes, this one among them. None means one for each core."""

    def __init__(self, jobs: int | None) -> None:
        from joblib import cpu_count  # it knows the limits of containers

        self._jobs, self._most = jobs, jobs or cpu_count()
        self._ready: futures.Future | None = None
        self._seconds_alone = 0.0
        if jobs and jobs > 1:
            self._start()

    def _start(self) -> None:
        # After an abrupt end, the tracker cleans up well, but warns at length that it had to.
        os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
        watched, self._lifeline = multiprocessing.Pipe(duplex=False)
        n_helpers = min(self._most - 1, 61) if os.name == "nt" else self._most - 1  # its limit
        spawn = multiprocessing.get_context("spawn")
        self._helpers = futures.ProcessPoolExecutor(n_helpers, spawn, _start_helper, (watched,))
        self._ready = self._helpers.submit(_load_libraries)

    def close(self) -> None:
        if self._ready:
            self._lifeline.close()
            self._helpers.shutdown(cancel_futures=True)

    def run(self, study: "Study", tasks: Iterator["Task"], n_tasks: int) -> Iterator["Units"]:
        """The results, in any order."""
        study.load_kernels(self._most)  # here and once, or every helper would compile them
        room = max(int(limits.available_memory() // (study.task_memory + _HELPER_BYTES)), 1)
        if self._jobs and room < min(self._jobs, n_tasks):
            log.warning("Memory has room for %d of the %d jobs.", room, self._jobs)
        try:
            while n_tasks and not (self._ready and room > 1):
                started = time.perf_counter()
                yield _run(next(tasks))
                n_tasks -= 1
                self._seconds_alone += time.perf_counter() - started
                if n_tasks and min(self._most, room) > 1 and self._seconds_alone > _SECONDS_ALONE:
                    self._start()
            if self._ready:
                yield from self._share(tasks, n_tasks, room, self._ready)
        except futures.BrokenExecutor as error:
            raise InputError(
                "A worker process died, perhaps for lack of memory. Finished work is saved: "
                "run the command again, with fewer --jobs."
            ) from error

    def _share(
        self, tasks: Iterator["Task"], left: int, room: int, ready: futures.Future
    ) -> Iterator["Units"]:
        import cloudpickle

        mine: set[futures.Future] = set()
        theirs: set[futures.Future] = set()
        with futures.ThreadPoolExecutor(1) as here:  # so that this thread is free to hand out work
            while left or mine or theirs:
                if left and not mine:
                    mine.add(here.submit(_run, next(tasks)))
                    left -= 1
                # A task in the queue keeps a helper busy, but near the end it would be held up.
                may_queue = room >= self._most and left > 4 * self._most
                is_ready, places = ready.done(), (min(self._most, room) - 1) * (1 + may_queue)
                while left and is_ready and len(theirs) < places:
                    parcel = cloudpickle.dumps(next(tasks))
                    theirs.add(self._helpers.submit(_unpack_and_run, parcel, sys.path))
                    left -= 1
                awaited = mine | theirs | (set() if is_ready else {ready})
                done = futures.wait(awaited, None, futures.FIRST_COMPLETED).done - {ready}
                mine, theirs = mine - done, theirs - done
                yield from (future.result() for future in done)


def _start_helper(watched: Any) -> None:
    """Leave Ctrl-C to the parent, and end when its end of a pipe closes, even by `kill -9`.

    The parent's process id would not do, since Windows does not change it when the parent dies.
    """

    def follow() -> None:
        with suppress(EOFError, OSError):
            watched.recv()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ.update({f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")})
    threading.Thread(target=follow, daemon=True).start()


def _load_libraries() -> None:
    import_module("sgr_cli.study.tasks")


def _run(task: "Task") -> "Units":
    from sgr_cli.study.tasks import run_task

    return run_task(task)


def _unpack_and_run(task: bytes, path: list[str]) -> "Units":
    sys.path[:] = path  # it has gained the folder of the user's own methods since the start
    return _run(pickle.loads(task))
