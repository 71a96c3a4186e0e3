import os
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

from sgr_cli import load_dataset, run_study
from sgr_cli.cli import main
from sgr_cli.common.rows import unit_rows
from sgr_cli.features import FeaturePipeline
from sgr_cli.study.splits import read_splits

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
threadpool_limits(1)

DATA_DIR = os.environ.get("SGR_DATA_DIR") and Path(os.environ["SGR_DATA_DIR"]).resolve()


@pytest.fixture(scope="session")
def real_data():
    """Gives the path of a real data file, or skips the test. Nothing is ever downloaded."""

    def find(name):
        if not DATA_DIR or not (DATA_DIR / name).exists():
            pytest.skip(f"needs real data: set SGR_DATA_DIR to a folder that holds {name}")
        return DATA_DIR / name

    return find


@pytest.fixture(scope="session")
def yale(real_data):
    """The study's features (165×49, centred, unit norm), and the labels counted from 0."""
    dataset = load_dataset(real_data("Yale_64x64.mat"))
    return unit_rows(FeaturePipeline(size=(7, 7), center=True).extract(dataset)), dataset.target - 1


@pytest.fixture(scope="session")
def published_splits(real_data):
    return read_splits(real_data("8Train"), "*.mat", 165)


SMALL_STUDY = """\
name: small
data:
  source: digits.npz
splits:
  count: 3
  train_per_class: 5
noise:
  levels: [0, 0.2]
lambdas: [0.01, 0.1]
selection: test
methods:
  svm: {C: [1, 10]}
  src: {}
  group_lasso: {}
  sgrc: {}
"""


def _write_small_study(folder):
    digits = load_dataset("digits")
    rows = np.concatenate([np.flatnonzero(digits.target == c)[:12] for c in (1, 3, 8, 9)])
    np.savez(folder / "digits.npz", X=digits.images[rows], y=digits.target[rows])
    (folder / "small.yaml").write_text(SMALL_STUDY, "utf-8")


@pytest.fixture
def study(tmp_path, monkeypatch):
    """A temporary working folder with small.yaml, and digits.npz for it: 4 classes of 12."""
    monkeypatch.chdir(tmp_path)
    _write_small_study(tmp_path)
    return Path("small.yaml")


@pytest.fixture(scope="session")
def _finished_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    _write_small_study(folder)
    run_study(folder / "small.yaml", folder / "results" / "small")
    return folder


@pytest.fixture
def finished(study, _finished_once):
    """`study`, with its finished run in results/small."""
    shutil.copytree(_finished_once / "results", "results")
    return study


@pytest.fixture
def sgr(tmp_path, monkeypatch, capsys):
    """Runs the real command in this process and a temporary folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)  # Ctrl-C stays pytest's
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # no worker processes, unless --jobs asks

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["sgr", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as end:
            main()
        said = capsys.readouterr()
        assert (end.value.code or 0) == status, said.err
        if status == 2:
            assert len(said.err[said.err.index("Error: ") :].splitlines()) <= 2
        return said

    return run
