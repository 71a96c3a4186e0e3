"""Worker processes and Dask clusters, which must give the bytes of a run in one process."""

import os
import pickle
import socket
from pathlib import Path

import numpy as np
import psutil
import pytest
from support.processes import N_UNITS, is_gone, saved_units, wait_until
from support.studies import KNN, RUN, csv_bytes, fresh_csv_bytes, sets, table
from support.user_code import OWN_TOOLS


def force_spawn():
    """Has the user's method load a library that cannot be forked, as if on Windows or macOS."""
    Path("mine/tensorflow.py").write_text("import os\nIMPORTER = os.getpid()")
    check = "    assert tensorflow.IMPORTER == os.getpid()\n"
    Path("mine/own_tools.py").write_text(f"import tensorflow\n{OWN_TOOLS}{check}")


@pytest.mark.parametrize("use_spawn", [False, True])
def test_two_jobs_give_the_same_bytes_with_many_threads_asked_for(
    sgr, own_method, start, use_spawn
):
    options = "--set", "methods.sgrc_repair={}", "--set", "features.whiten=true", "--set", KNN
    expected = fresh_csv_bytes(sgr, own_method, *options)
    if use_spawn:
        force_spawn()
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


@pytest.mark.parametrize("use_spawn", [False, True])
def test_workers_in_a_long_task_end_with_a_killed_run(own_method, start, use_spawn):
    if use_spawn:
        force_spawn()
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
    expected = fresh_csv_bytes(sgr, own_method, *sweep)
    elsewhere = tmp_path / "no data here"
    elsewhere.mkdir()
    on_loopback = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    scheduler_file = tmp_path / "scheduler.json"
    start(
        "dask",
        "scheduler",
        *on_loopback,
        "--port",
        0,
        "--scheduler-file",
        scheduler_file,
        cwd=elsewhere,
    )
    worker = (
        "dask",
        "worker",
        *on_loopback,
        "--no-nanny",
        "--nthreads",
        1,
        "--scheduler-file",
        scheduler_file,
    )
    workers = [start(*worker, cwd=elsewhere) for _ in range(2)]
    with distributed.Client(scheduler_file=scheduler_file, timeout=120) as client:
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

    def measure_and_submit(client, function, *arguments, **options):
        sizes.append(len(pickle.dumps(arguments)))
        return submit(client, function, *arguments, **options)

    monkeypatch.setattr(distributed.Client, "submit", measure_and_submit)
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
