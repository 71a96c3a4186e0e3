"""The data sets and processes that tests of studies share."""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.studies import ROWS
from support.user_code import OWN_METHOD, OWN_TOOLS

PATIENTS = """\
name: small
data: {source: patients.csv, drop: [part, patient]}
features: {standardize: false}
splits: {count: 2, train_fraction: 0.5}
noise: {levels: 0.2}
methods:
  spy: {type: support.studies.Spy, n_neighbors: [1, 9]}
"""
FIXED_CONFIG = """\
name: small
data: {source: fixed.csv, split: part, truth: truth}
noise: {kind: given}
methods: {svm: {C: 1}, guess: {type: sklearn.dummy.DummyClassifier}}
"""
PEOPLE = """\
name: small
data: {source: people.csv, truth: truth}
noise: {kind: given}
splits: {count: 2, train_fraction: 0.5}
methods:
  spy: {type: support.studies.Spy, n_neighbors: [1, 5]}
"""


def end_group(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture
def patients(sgr):
    """Five rows for each patient, and one in five is ill. The feature `row` tells them apart."""
    is_ill, rng = ROWS // 5 % 5 == 0, np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "row": (rng.permutation(200) + 0.5) / 1e4,
            "fever": is_ill + rng.normal(0, 0.5, 200),
            "patient": [f"p{number}" for number in ROWS // 5],
            "part": np.where(ROWS < 100, "train", "test"),
            "label": np.where(is_ill, "ill", "well"),
        }
    )
    frame.to_csv("patients.csv", index=False)
    Path("patients.yaml").write_text(PATIENTS, "utf-8")
    return frame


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


@pytest.fixture
def fixed(sgr):
    """100 rows to train on, of which 40 have a wrong label, and 300 clean ones to test on."""
    rng, rows = np.random.default_rng(0), np.arange(400)
    truth = np.where(rows % 2, "b", "a")
    frame = pd.DataFrame(rng.normal(size=(400, 3)) + 1.5 * (rows % 2)[:, None]).add_prefix("x")
    frame["label"] = np.where(rows < 40, np.roll(truth, 1), truth)
    frame = frame.assign(truth=truth, part=np.where(rows < 100, "train", "test"))
    frame.to_csv("fixed.csv", index=False)
    Path("fixed.yaml").write_text(FIXED_CONFIG)
    return frame


@pytest.fixture
def people(sgr):
    """A mixed table of three classes that lie far apart. Every fifth label is wrong."""
    rng, truth = np.random.default_rng(0), np.arange(60) % 3
    labels = np.where(np.arange(60) % 5 == 0, (truth + 1) % 3, truth)
    columns = {
        "height": 20 * truth + rng.normal(size=60),
        "weight": np.where(np.arange(60) == 7, np.nan, -20 * truth + rng.normal(size=60)),
        "town": np.where(truth == 0, "Ayr", "Ely"),
        "label": np.array(list("abc"))[labels],
        "truth": np.array(list("abc"))[truth],
    }
    Path("people.yaml").write_text(PEOPLE)
    pd.DataFrame(columns).to_csv("people.csv", index=False)
    return pd.DataFrame(columns)
