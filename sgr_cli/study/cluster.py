"""Computing tasks on a Dask cluster."""

import logging
import pickle
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import CancelledError
from functools import partial
from itertools import islice
from typing import Any

import cloudpickle
from threadpoolctl import threadpool_limits

from sgr_cli.common.errors import InputError, first_line
from sgr_cli.common.user_modules import modules_from
from sgr_cli.study.plan import Study
from sgr_cli.study.problems import StudyData
from sgr_cli.study.provenance import library_versions, source_digest
from sgr_cli.study.tasks import Task, Units, run_task

_CONNECT_SECONDS = 5
_CHUNK_BYTES = 4_000_000  # Dask warns of a task above 10 MB
_TASKS_PER_THREAD = 3  # in flight: enough to keep workers busy, and few enough to bound memory
log = logging.getLogger(__name__)


class ClusterWorkers:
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

    def close(self) -> None:
        self._client.close()

    def run(self, study: Study, tasks: Iterator[Task], n_tasks: int) -> Iterator[Units]:
        from distributed import KilledWorker, as_completed

        client, environment = self._client, _environment()
        running = as_completed(loop=client.loop)
        # A worker has no copy of the user's own modules, so their code travels with the task.
        for home in study.homes:
            for module in modules_from(home):
                cloudpickle.register_pickle_by_value(module)

        meant_for: dict[Any, str | None] = {}  # the worker of each running task

        def top_up() -> None:
            """Name the least busy worker, since Dask would favour the first that has the data."""
            threads, load = client.nthreads(), Counter(meant_for.values())
            wanted = _TASKS_PER_THREAD * max(sum(threads.values()), 1) - len(meant_for)
            for task in islice(tasks, max(wanted, 0)):
                worker = min(threads, key=lambda each: load[each] / threads[each], default=None)
                place = {"workers": worker, "allow_other_workers": True} if worker else {}
                future = client.submit(_run, environment, data, _packed(task), pure=False, **place)
                meant_for[future], load[worker] = worker, load[worker] + 1
                running.add(future)

        try:
            if not client.nthreads():
                log.warning("The cluster has no workers yet. Waiting for one.")
            data = self._send(study.shared)
            top_up()
            for future in running:
                yield future.result()
                del meant_for[future]
                top_up()
        # A lost scheduler, workers that keep dying, or a missing module.
        except (OSError, CancelledError, KilledWorker, ImportError) as error:
            cause = getattr(error, "reason", None) or first_line(error)
            raise InputError(
                f"The cluster failed ({cause}). Finished work is saved: check that the scheduler "
                "and the workers run, with this version of sgr, then run the command again."
            ) from error

    def _send(self, data: StudyData) -> Any:
        """Send the data once, for all tasks.

        It goes as tasks, which the scheduler keeps. What is scattered is lost with its workers.
        """
        packed, submit = pickle.dumps(data), partial(self._client.submit, pure=False)
        starts = range(0, len(packed), _CHUNK_BYTES)
        chunks = [submit(bytes, packed[start : start + _CHUNK_BYTES]) for start in starts]
        return submit(_unpack, _environment(), chunks)


def _packed(task: Task) -> bytes:
    """As bytes, since Dask would take a dataclass apart."""
    try:
        return cloudpickle.dumps(task)
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"Your code cannot be sent to the cluster ({first_line(error)}). Create such objects "
            "inside a function, and not at the top of a module."
        ) from error


def _environment() -> dict[str, str]:
    return {"sgr": source_digest()[:12], **library_versions()}


def _check_environment(wanted: dict[str, str]) -> None:
    for name, found in _environment().items():
        if found != wanted[name]:
            raise InputError(
                f"A worker has {name} {found}, and this machine has {wanted[name]}. "
                "Install the same versions everywhere, so that the numbers agree."
            )


def _unpack(environment: dict[str, str], chunks: list[bytes]) -> StudyData:
    _check_environment(environment)
    return pickle.loads(b"".join(chunks))


def _run(environment: dict[str, str], data: StudyData, task: bytes) -> Units:
    _check_environment(environment)
    # For good, since a task that ends would otherwise lift the cap from the other threads.
    threadpool_limits(1)
    return run_task(data, pickle.loads(task))
