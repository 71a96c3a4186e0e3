"""Run a study's tasks in processes on this machine, or on a Dask cluster.

Both kinds of workers have `run(study, tasks)`, which yields the tasks' results in any order, and
`close()`.
"""

import logging
import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from concurrent import futures
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import cloudpickle
from joblib import cpu_count
from threadpoolctl import threadpool_limits

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError, first_line
from sgr_cli.common.user_modules import modules_from
from sgr_cli.study.plan import Study
from sgr_cli.study.problems import SharedData
from sgr_cli.study.provenance import library_versions, source_digest
from sgr_cli.study.tasks import Task, Unit, run_task

_IDLE_PROCESS_BYTES = 400_000_000
_MAX_PROCESSES_ON_WINDOWS = 61
_UNSAFE_TO_FORK = {"torch", "jax", "tensorflow"}  # a copy inherits neither their threads nor a GPU
_CONNECT_SECONDS = 5
_CHUNK_BYTES = 4_000_000  # Dask warns of a task above 10 MB
_TASKS_PER_THREAD = 3  # in flight: enough to keep a cluster busy, and few enough to bound memory
log = logging.getLogger(__name__)


class LocalWorkers:
    """A pool of up to `jobs` processes. None means one for each core that may be used.

    The pool starts on first use, and the points of a sweep share it where they can.
    """

    def __init__(self, jobs: int | None) -> None:
        self._jobs, self._max_size = jobs, jobs or cpu_count()
        if os.name == "nt":
            self._max_size = min(self._max_size, _MAX_PROCESSES_ON_WINDOWS)
        self._size = 0
        self._module_folders: set[Path] = set()  # from which the processes may have imported
        self._running: set[futures.Future] = set()

    def run(self, study: Study, tasks: list[Task]) -> Iterator[dict[str, Unit]]:
        """Yield the tasks' results. If one process is enough, they are computed in this one."""
        n_in_memory = max(limits.available_memory() // (study.task_bytes + _IDLE_PROCESS_BYTES), 1)
        if self._jobs and n_in_memory < min(self._jobs, len(tasks)):
            log.warning("Memory has room for only %d of the %d jobs.", n_in_memory, self._jobs)
        size = min(self._max_size, n_in_memory, len(tasks))
        if size == 1:
            yield from map(partial(run_task, study.shared_data), tasks)
            return
        if not size <= self._size <= n_in_memory or study.module_folders != self._module_folders:
            self.close()
            self._pool, self._size = _start_pool(size), size
            self._module_folders = study.module_folders
        waiting = iter(tasks)
        try:
            self._submit(study.shared_data, waiting)
            while self._running:
                done, self._running = futures.wait(self._running, None, futures.FIRST_COMPLETED)
                yield from (future.result() for future in done)
                self._submit(study.shared_data, waiting)
        except futures.BrokenExecutor as error:
            raise InputError(
                "A worker process died, perhaps for lack of memory. Finished work is saved: "
                "run the command again, with fewer --jobs."
            ) from error

    def close(self) -> None:
        if self._running:  # after an error, nobody waits for these tasks
            for process in multiprocessing.active_children():
                process.kill()
        if self._size:
            self._pool.shutdown(cancel_futures=True)

    def _submit(self, data: SharedData, waiting: Iterator[Task]) -> None:
        """Submit tasks until each process has one running and one queued."""
        for task in islice(waiting, 2 * self._size - len(self._running)):
            self._running.add(self._pool.submit(_run_in_process, cloudpickle.dumps((data, task))))


def _start_pool(size: int) -> futures.ProcessPoolExecutor:
    """Fork the processes where that is safe, since spawned ones spend seconds on imports."""
    can_fork = sys.platform == "linux" and _UNSAFE_TO_FORK.isdisjoint(sys.modules)
    # After an abrupt end, the tracker cleans up well, but warns at length that it had to.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
    context = multiprocessing.get_context("fork" if can_fork else "spawn")
    return futures.ProcessPoolExecutor(size, context, _initialize_process)


def _initialize_process() -> None:
    """Make a worker process single-threaded, deaf to Ctrl-C, and unable to outlive its parent."""

    def exit_with_parent() -> None:
        # This also notices `kill -9`. Polling the parent's id would not work on Windows.
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ.update({f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")})
    threading.Thread(target=exit_with_parent, daemon=True).start()


def _run_in_process(pickled_arguments: bytes) -> dict[str, Unit]:
    return run_task(*pickle.loads(pickled_arguments))


class ClusterWorkers:
    """The workers of the Dask scheduler at `address`. They need no access to the user's files."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            raise InputError("--scheduler needs Dask. Run: pip install distributed") from error
        for name in ("distributed", "distributed.client"):  # they log tracebacks of what we report
            logging.getLogger(name).setLevel(logging.CRITICAL)
        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except Exception as error:  # a bad address fails in the parser, the resolver or the socket
            raise InputError(
                f"Cannot reach the Dask scheduler at {address} ({first_line(error)}). "
                "Start one with `dask scheduler`, and give its address, such as tcp://host:8786."
            ) from error

    def run(self, study: Study, tasks: list[Task]) -> Iterator[dict[str, Unit]]:
        """Yield the tasks' results."""
        from distributed import KilledWorker, as_completed

        # A worker has no copy of the user's modules, so their code travels with each task.
        for folder in study.module_folders:
            for module in modules_from(folder):
                cloudpickle.register_pickle_by_value(module)

        client, versions, waiting = self._client, _versions(), iter(tasks)
        running = as_completed(loop=client.loop)
        assigned: dict[Any, str | None] = {}  # the worker of each running task

        def submit() -> None:
            """Give tasks to the least busy workers. Dask would favour the first with the data."""
            threads, load = client.nthreads(), Counter(assigned.values())
            n_wanted = _TASKS_PER_THREAD * max(sum(threads.values()), 1) - len(assigned)
            for task in islice(waiting, max(n_wanted, 0)):
                worker = min(threads, key=lambda name: load[name] / threads[name], default=None)
                options = {"workers": worker, "allow_other_workers": True} if worker else {}
                arguments = versions, data, _pickle_task(task)
                future = client.submit(_run_on_cluster, *arguments, pure=False, **options)
                assigned[future] = worker
                load[worker] += 1
                running.add(future)

        try:
            if not client.nthreads():
                log.warning("The cluster has no workers yet. Waiting for one.")
            data = self._send(study.shared_data)
            submit()
            for future in running:
                yield future.result()
                del assigned[future]
                submit()
        # A lost scheduler, workers that keep dying, or a missing module.
        except (OSError, futures.CancelledError, KilledWorker, ImportError) as error:
            cause = getattr(error, "reason", None) or first_line(error)
            raise InputError(
                f"The cluster failed ({cause}). Finished work is saved: check that the scheduler "
                "and the workers run, with this version of sgr, then run the command again."
            ) from error

    def close(self) -> None:
        self._client.close()

    def _send(self, data: SharedData) -> Any:
        """Send the data once for all tasks, and return its future.

        It goes as tasks, which the scheduler keeps. Scattered data is lost with its workers.
        """
        pickled, submit = pickle.dumps(data), partial(self._client.submit, pure=False)
        starts = range(0, len(pickled), _CHUNK_BYTES)
        chunks = [submit(bytes, pickled[start : start + _CHUNK_BYTES]) for start in starts]
        return submit(_unpickle_data, _versions(), chunks)


Workers = LocalWorkers | ClusterWorkers


def _pickle_task(task: Task) -> bytes:
    """Turn a task into bytes, since Dask would take a dataclass apart."""
    try:
        return cloudpickle.dumps(task)
    except (pickle.PicklingError, TypeError) as error:  # pickle's TypeError is for a lock or a file
        raise InputError(
            f"Your code cannot be sent to the cluster ({first_line(error)}). Create such objects "
            "inside a function, and not at the top of a module."
        ) from error


def _versions() -> dict[str, str]:
    return {"sgr": source_digest()[:12], **library_versions()}


def _check_versions(client_versions: dict[str, str]) -> None:
    """On a worker, raise InputError unless its code and libraries are those of the client."""
    for name, version in _versions().items():
        if version != client_versions[name]:
            raise InputError(
                f"A worker has {name} {version}, and this machine has {client_versions[name]}. "
                "Install the same versions everywhere, so that the numbers agree."
            )


def _unpickle_data(client_versions: dict[str, str], chunks: list[bytes]) -> SharedData:
    _check_versions(client_versions)
    return pickle.loads(b"".join(chunks))


def _run_on_cluster(
    client_versions: dict[str, str], data: SharedData, pickled_task: bytes
) -> dict[str, Unit]:
    _check_versions(client_versions)
    # The limit is never lifted, since other threads of this worker may be running tasks.
    threadpool_limits(1)
    return run_task(data, pickle.loads(pickled_task))
