"""Watching a study that runs in other processes."""

import time
from contextlib import suppress

import psutil

from support.studies import RUN

N_UNITS = 4 * 20 * 2  # of the small study with 20 splits: methods, splits and levels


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
