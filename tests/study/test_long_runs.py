"""Resuming, --jobs and Dask: each must end with the bytes of a plain run."""

import errno
import os
import pickle
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
from scipy.io import savemat
from support.studies import KNN, RUN, csv_bytes, manifest, plain_bytes, sets, table

from sgr_cli import run_study

LONG = "--set", "splits.count=20", "--set", "selection=validation"
N_UNITS = 4 * 20 * 2
OWN_METHOD = """
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

import own_tools


class Nearest(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        own_tools.on_fit()
        self.rows_, self.labels_ = X, y
        return self

    def predict(self, X):
        return self.labels_[np.argmax(own_tools.SIGN * X @ self.rows_.T, axis=1)]
"""
OWN_TOOLS = """
import os, time
from pathlib import Path

SIGN = 1


def on_fit():  # where asked, it waits until a second process has come this far
    if meeting := os.environ.get("MEETING"):
        Path(meeting, str(os.getpid())).touch()
        deadline = Path(meeting).stat().st_mtime + 60
        while len(os.listdir(meeting)) < 2 and time.time() < deadline:
            time.sleep(0.05)
"""


@pytest.fixture
def start():
    """Starts a Python module as a process, which ends with the test."""
    with ExitStack() as stack:

        def start(*arguments, **options):
            command = [sys.executable, "-m", *map(str, arguments)]
            process = subprocess.Popen(command, start_new_session=True, text=True, **options)
            stack.enter_context(process)
            stack.callback(end_group, process)
            return process

        yield start


@pytest.fixture
def own_method(study, monkeypatch):
    """Moves the study into a folder, with a method in two files beside it. Gives its config."""
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("mine").mkdir()
    Path("mine/own_method.py").write_text(OWN_METHOD)
    Path("mine/own_tools.py").write_text(OWN_TOOLS)
    text = study.read_text().replace("digits.npz", "../digits.npz")
    Path("mine/small.yaml").write_text(text.replace("svm: {C: [1, 10]}", "own_method.Nearest:"))
    yield Path("mine/small.yaml")
    for name in ("own_method", "own_tools", "own_late"):
        sys.modules.pop(name, None)


def end_group(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


def wait_until(condition):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def saved_units():
    return sorted(RUN.glob("**/.resume/units/*.json"))


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.mark.parametrize(
    ("jobs", "sign", "status"), [(1, signal.SIGINT, 130), (2, signal.SIGKILL, -9)]
)
def test_a_stopped_run_goes_on(sgr, study, start, jobs, sign, status):
    expected = plain_bytes(sgr, study, *LONG)
    run = start("sgr_cli", "run", study, *LONG, "--jobs", jobs, stderr=subprocess.PIPE)
    wait_until(lambda: len(saved_units()) >= 20)
    workers = psutil.Process(run.pid).children()
    run.send_signal(sign)
    assert run.wait() == status
    wait_until(lambda: all(map(is_gone, workers)))
    assert "Traceback" not in run.stderr.read()
    assert not csv_bytes()
    n_saved = len(saved_units())
    assert n_saved < N_UNITS
    assert f"Reused {2 * n_saved} of {2 * N_UNITS}" in sgr("run", study, *LONG, "--jobs", 1).err
    assert csv_bytes() == expected


@pytest.mark.parametrize("writes_that_fit", [10, 28])
def test_a_full_disk_loses_nothing(sgr, study, monkeypatch, writes_that_fit):
    sgr("run", study, "--set", "seed=1")
    earlier, write, room = csv_bytes(), Path.write_bytes, iter(range(writes_that_fit))

    def write_while_there_is_room(path, data):
        if next(room, None) is None:
            write(path, data[:10])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(path, data)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", write_while_there_is_room)
        assert "No space left" in sgr("run", study, "--fresh", status=2).err
    assert csv_bytes() == earlier
    sgr("run", study)
    assert manifest()["units_reused"] == min(writes_that_fit - 2, 24)
    assert csv_bytes() == plain_bytes(sgr, study)


def ask_for_fresh_workers():
    """Has the user's method load a library that cannot be forked, as if on Windows or macOS."""
    Path("mine/tensorflow.py").write_text("import os\nIMPORTER = os.getpid()")
    check = "    assert tensorflow.IMPORTER == os.getpid()\n"
    Path("mine/own_tools.py").write_text(f"import tensorflow\n{OWN_TOOLS}{check}")


@pytest.mark.parametrize("are_fresh", [False, True])
def test_two_jobs_give_the_same_bytes_with_many_threads_asked_for(
    sgr, own_method, start, are_fresh
):
    options = "--set", "methods.sgrc_repair={}", "--set", "features.whiten=true", "--set", KNN
    expected = plain_bytes(sgr, own_method, *options)
    if are_fresh:
        ask_for_fresh_workers()
    Path("meeting").mkdir()
    asked = os.environ | {
        "OPENBLAS_NUM_THREADS": "16",
        "OMP_NUM_THREADS": "16",
        "MEETING": "meeting",
    }
    run = start("sgr_cli", "run", "plain/config.yaml", "--jobs", 2, env=asked)
    assert run.wait(240) == 0
    assert len(list(Path("meeting").iterdir())) == 2
    assert csv_bytes() == expected


def test_a_users_method_is_computed_again_only_if_its_own_code_changes(sgr, own_method):
    assert run_study(own_method, RUN).summary["error_mean"][0] < 0.5
    Path("mine/draw_figures.py").write_text("import own_method", "utf-8")
    assert run_study(own_method, RUN).manifest["trials_reused"] == 42
    Path("mine/own_tools.py").write_text(OWN_TOOLS.replace("SIGN = 1", "SIGN = -1"), "utf-8")
    edited = run_study(own_method, RUN)
    assert edited.manifest["trials_reused"] == 36
    assert edited.summary["error_mean"][0] > 0.5


@pytest.mark.parametrize("statement", ["import own_late", "__import__('own_late')"])
def test_a_file_that_a_method_imports_late_counts_too(sgr, own_method, statement):
    Path("mine/own_tools.py").write_text(f"SIGN = 1\ndef on_fit():\n    {statement}", "utf-8")
    for content in ("", "EDITED = True"):
        Path("mine/own_late.py").write_text(content, "utf-8")
        sgr("run", own_method, "--set", "methods={own_method.Nearest: {}}")
        assert manifest()["trials_reused"] == 0


def test_a_nested_method_of_the_users_is_found_again_from_the_runs_folder(sgr, own_method):
    bagged = "{type: sklearn.ensemble.BaggingClassifier, estimator: {type: own_method.Nearest}}"
    sgr("run", own_method, "--set", f"methods={{bagged: {bagged}}}")
    sgr("run", RUN / "config.yaml", "--out", "again")
    assert csv_bytes("again") == csv_bytes()
    Path("mine/own_tools.py").write_text(OWN_TOOLS.replace("SIGN = 1", "SIGN = -1"), "utf-8")
    sgr("run", RUN / "config.yaml", "--out", RUN)
    assert table("summary")["error_mean"][0] > 0.5


def test_a_users_file_with_the_name_of_an_installed_module_is_told(sgr, own_method):
    Path("mine/json.py").write_text(OWN_METHOD)
    said = sgr("run", own_method, "--set", "methods={x: {type: json.Nearest}}", status=2)
    assert "rename json.py" in said.err


@pytest.mark.parametrize("are_fresh", [False, True])
def test_workers_in_a_long_task_end_with_a_killed_run(own_method, start, are_fresh):
    if are_fresh:
        ask_for_fresh_workers()
    with Path("mine/own_tools.py").open("a") as tools:
        tools.write("    time.sleep(600)\n")
    Path("meeting").mkdir()
    run = start("sgr_cli", "run", own_method, "--jobs", 2, env=os.environ | {"MEETING": "meeting"})
    wait_until(lambda: len(list(Path("meeting").iterdir())) == 2)
    workers = [psutil.Process(int(path.name)) for path in Path("meeting").iterdir()]
    run.kill()
    wait_until(lambda: all(map(is_gone, workers)))
    assert not csv_bytes()


def test_a_worker_that_dies_is_a_clear_error(sgr, own_method):
    Path("mine/own_tools.py").write_text(
        f"{OWN_TOOLS}    if os.getpid() != {os.getpid()}:\n        os._exit(1)\n"
    )
    Path("meeting").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MEETING", "meeting")
        assert "A worker process died" in sgr("run", own_method, "--jobs", 2, status=2).err


def test_a_cluster_gives_the_same_bytes_though_a_worker_is_killed(sgr, own_method, start, tmp_path):
    distributed = pytest.importorskip("distributed", reason="needs the extra `cluster`")
    Path("mine/own_late.py").write_text(
        "import own_tools\ndef sign(trial): return own_tools.SIGN * trial.y_train.sum()\n"
        "def shuffled(X, y, level, rng): return rng.permutation(y) if level else y"
    )
    bagged = "{type: sklearn.ensemble.BaggingClassifier, estimator: {type: own_method.Nearest}}"
    sweep = sets(
        "splits.count=10",
        "sweep.selection=[validation, test]",
        "measures=own_late.sign",
        "noise.kind=own_late.shuffled",
        f"methods.group_lasso={bagged}",
    )
    expected = plain_bytes(sgr, own_method, *sweep)
    elsewhere = tmp_path / "no data here"
    elsewhere.mkdir()
    on_loopback = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    card = tmp_path / "scheduler.json"
    start("dask", "scheduler", *on_loopback, "--port", 0, "--scheduler-file", card, cwd=elsewhere)
    worker = "dask", "worker", *on_loopback, "--no-nanny", "--nthreads", 1, "--scheduler-file", card
    workers = [start(*worker, cwd=elsewhere) for _ in range(2)]
    with distributed.Client(scheduler_file=card, timeout=120) as client:
        client.wait_for_workers(2, timeout=120)
        run = start("sgr_cli", "run", own_method, *sweep, "--scheduler", client.scheduler.address)
        wait_until(lambda: len(saved_units()) >= 20)
        workers[0].kill()
        assert len(saved_units()) < N_UNITS
        assert run.wait(240) == 0
    assert csv_bytes() == expected


def test_the_data_travels_to_a_cluster_once(sgr, study, monkeypatch):
    distributed = pytest.importorskip("distributed", reason="needs the extra `cluster`")
    rows = np.random.default_rng(0).random((1500, 1000))
    np.savez("digits.npz", X=rows, y=np.arange(1500) % 2)
    sizes, submit = [], distributed.Client.submit

    def weighed(client, function, *arguments, **options):
        sizes.append(len(pickle.dumps(arguments)))
        return submit(client, function, *arguments, **options)

    monkeypatch.setattr(distributed.Client, "submit", weighed)
    on_loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, processes=False, **on_loopback) as cluster:
        guess = "--set=methods={sklearn.dummy.DummyClassifier: {}}"
        sgr("run", study, guess, "--scheduler", cluster.scheduler_address)
    assert len(table("trials")) == 6
    assert max(sizes) < 10e6 < sum(sizes) < 1.1 * rows.nbytes


def test_an_unreachable_scheduler_is_a_clear_error(sgr, study):
    pytest.importorskip("distributed", reason="needs the extra `cluster`")
    with socket.socket() as ours:  # bound, so that nothing else answers, and not listening
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        assert "Cannot reach" in sgr("run", study, "--scheduler", address, status=2).err
    assert not RUN.exists()


def test_explain_writes_over_no_method_and_no_split_file(sgr, own_method):
    savemat("mine/split.mat", {"trainIdx": np.arange(1, 49, 2), "testIdx": np.arange(2, 49, 2)})
    sgr("run", own_method, "--set", "splits={files: split.mat}")
    for name in ("own_method.py", "own_tools.py", "split.mat"):
        said = sgr("explain", RUN, "--method", "src", "--out", f"mine/{name}", status=2)
        assert "would replace the input" in said.err
