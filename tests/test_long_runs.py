"""Resuming, --jobs and Dask: each must end with the bytes of a plain run."""

import errno
import json
import os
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
from test_run import KNN, RUN, csv_bytes

from sgr_cli.study import resuming

LONG = "--set", "splits.count=40", "--set", "selection=validation"
N_UNITS = 4 * 40 * 2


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


def end_group(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


def wait_until(condition):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def saved_units():
    return sorted(RUN.glob(".resume/units/*.json"))


def units_reused():
    return json.loads((RUN / "manifest.json").read_text())["units_reused"]


def plain_bytes(sgr, study, *options):
    sgr("run", study, *options, "--jobs", 1, "--out", "plain")
    return csv_bytes("plain")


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
    assert f"Reused {n_saved} of {N_UNITS}" in sgr("run", study, *LONG, "--jobs", 1).err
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
        assert "No space left" in sgr("run", study, status=2).err
    assert csv_bytes() == earlier
    sgr("run", study)
    assert units_reused() == min(writes_that_fit - 2, 24)
    assert csv_bytes() == plain_bytes(sgr, study)


@pytest.mark.parametrize("more", ["splits.count=5", "noise.levels=[0.2, 0.3, 0]", KNN])
def test_a_larger_study_computes_only_what_is_new(sgr, study, more):
    sgr("run", study)
    sgr("run", study, "--set", more)
    assert units_reused() == 24
    assert csv_bytes() == plain_bytes(sgr, study, "--set", more)


@pytest.mark.parametrize(
    ("change", "reused"),
    [
        ("seed=1", 0),
        ("features.whiten=true", 0),
        ("noise.kind=pair", 0),
        ("selection=validation", 0),
        ("splits.train_per_class=6", 0),
        ("loss=l2", 6),
        ("methods.sgrc.clip=0.1", 18),
    ],
)
def test_changed_settings_are_computed_again(sgr, study, change, reused):
    sgr("run", study)
    sgr("run", study, "--set", change)
    assert units_reused() == reused


def test_changed_data_or_code_is_computed_again(sgr, study, monkeypatch):
    sgr("run", study)
    data = dict(np.load("digits.npz"))
    data["X"][0, 0, 0] += 1
    np.savez("digits.npz", **data)
    sgr("run", study)
    assert units_reused() == 0
    monkeypatch.setattr(resuming, "source_digest", lambda: "edited")
    sgr("run", study)
    assert units_reused() == 0


def test_damaged_units_are_computed_again(sgr, study):
    sgr("run", study)
    expected, (cut, edited, swapped, other, *_) = csv_bytes(), saved_units()
    cut.write_text(cut.read_text()[:50])
    edited.write_text(edited.read_text().replace('"errors": ', '"errors": 1'))
    swapped.write_text(other.read_text())
    sgr("run", study)
    assert (units_reused(), csv_bytes()) == (21, expected)


def test_two_jobs_give_the_same_bytes_with_many_threads_asked_for(sgr, study, start):
    options = "--set", "methods.sgrc_repair={}", "--set", "features.whiten=true", "--set", KNN
    expected = plain_bytes(sgr, study, *options)
    threads = os.environ | {"OPENBLAS_NUM_THREADS": "16", "OMP_NUM_THREADS": "16"}
    assert start("sgr_cli", "run", study, *options, "--jobs", 2, env=threads).wait() == 0
    assert csv_bytes() == expected


def test_a_cluster_gives_the_same_bytes_though_a_worker_is_killed(sgr, study, start, tmp_path):
    distributed = pytest.importorskip("distributed", reason="needs the extra `cluster`")
    expected = plain_bytes(sgr, study, *LONG)
    elsewhere = tmp_path / "no data here"
    elsewhere.mkdir()
    on_loopback = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    card = tmp_path / "scheduler.json"
    start("dask", "scheduler", *on_loopback, "--port", 0, "--scheduler-file", card, cwd=elsewhere)
    worker = "dask", "worker", *on_loopback, "--no-nanny", "--nthreads", 1, "--scheduler-file", card
    workers = [start(*worker, cwd=elsewhere) for _ in range(2)]
    with distributed.Client(scheduler_file=card, timeout=120) as client:
        client.wait_for_workers(2, timeout=120)
        run = start("sgr_cli", "run", study, *LONG, "--scheduler", client.scheduler.address)
        wait_until(lambda: len(saved_units()) >= 20)
        workers[0].kill()
        assert len(saved_units()) < N_UNITS
        assert run.wait(240) == 0
    assert csv_bytes() == expected


def test_an_unreachable_scheduler_is_a_clear_error(sgr, study):
    pytest.importorskip("distributed", reason="needs the extra `cluster`")
    with socket.socket() as ours:  # bound, so that nothing else answers, and not listening
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        assert "Cannot reach" in sgr("run", study, "--scheduler", address, status=2).err
    assert not RUN.exists()
