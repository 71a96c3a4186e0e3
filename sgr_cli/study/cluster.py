"""Computing tasks on a Dask cluster."""

import logging
import pickle
from collections.abc import Iterator
from itertools import islice

import cloudpickle
from threadpoolctl import threadpool_limits

from sgr_cli.classifiers.own_modules import own_modules
from sgr_cli.common.errors import InputError, first_line
from sgr_cli.study.plan import Study
from sgr_cli.study.provenance import library_versions, source_digest
from sgr_cli.study.tasks import Task, Units, run_task

_CONNECT_SECONDS = 5
_TASKS_PER_THREAD = 3  # in flight: enough to keep workers busy, and few enough to bound memory
log = logging.getLogger(__name__)


class ClusterWorkers:
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            mend = "Run: pip install 'sgr-cli[cluster]'"
            raise InputError(f"--scheduler needs the extra `cluster`. {mend}") from error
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
        from distributed import as_completed

        client, environment = self._client, _environment()
        running = as_completed(loop=client.loop)

        def top_up() -> None:
            wanted = _TASKS_PER_THREAD * max(sum(client.nthreads().values()), 1) - running.count()
            for task in islice(tasks, max(wanted, 0)):
                running.add(client.submit(_Parcel(task, environment), pure=False))

        try:
            if not client.nthreads():
                log.warning("The cluster has no workers yet. Waiting for one.")
            top_up()
            for future in running:
                yield future.result()
                top_up()
        except InputError:
            raise
        except Exception as error:  # a lost scheduler, workers that keep dying, or a missing module
            cause = getattr(error, "reason", None) or first_line(error)
            raise InputError(
                f"The cluster failed ({cause}). Finished work is saved: check that the scheduler "
                "and the workers run, with this version of sgr, then run the command again."
            ) from error


def _environment() -> dict[str, str]:
    return {"sgr": source_digest()[:12], **library_versions()}


class _Parcel:
    """A task as a plain callable, since Dask would take a dataclass apart."""

    def __init__(self, task: Task, environment: dict[str, str]) -> None:
        # A worker has no copy of the user's own modules, so their code travels with the task.
        for home in task.method.homes:
            for module in own_modules(home):
                cloudpickle.register_pickle_by_value(module)
        self._task, self._environment = cloudpickle.dumps(task), environment

    def __call__(self) -> Units:
        for name, found in _environment().items():
            if found != self._environment[name]:
                raise InputError(
                    f"A worker has {name} {found}, and this machine has {self._environment[name]}. "
                    "Install the same versions everywhere, so that the numbers agree."
                )
        # For good, since a task that ends would otherwise lift the cap from the other threads.
        threadpool_limits(1)
        return run_task(pickle.loads(self._task))
