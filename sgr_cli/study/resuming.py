"""Finished units on disk, each under a digest of all that it depends on, so a run can go on."""

import hashlib
import inspect
import json
import shutil
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from sgr_cli.classifiers.outcomes import OK
from sgr_cli.classifiers.own_modules import own_files
from sgr_cli.common.files import write_atomically
from sgr_cli.study.methods import Method
from sgr_cli.study.tasks import Unit

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "numba", "cvxpy", "clarabel")


def digest(*parts: Any) -> str:
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            total.update(np.ascontiguousarray(part).data)
            part = part.shape
        total.update(f"{part!a}\0".encode())
    return total.hexdigest()


@cache
def library_versions() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES}


@cache
def source_digest() -> str:
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return digest(*(path.read_bytes().splitlines() for path in files))


def method_digest(method: Method) -> str:
    """Covers the files of an estimator from outside, which its author may be editing."""
    module = getattr(inspect.getmodule(method.kind.construct), "__file__", None)
    files = [Path(module)] if module else []
    files += own_files(method.home) if method.home else []
    return digest(method.type.rpartition("/")[2], method.grid, *map(Path.read_bytes, files))


class UnitStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def load(self, key: str) -> Unit | None:
        """The saved unit, or None where it is missing or damaged."""
        try:
            saved = json.loads((self._folder / f"{key}.json").read_bytes())
            return saved["unit"] if saved["checksum"] == digest(key, saved["unit"]) else None
        except (OSError, ValueError, LookupError, TypeError):
            return None

    def save(self, key: str, unit: Unit) -> None:
        """Keep a unit, unless some trial in it failed: that one is tried again."""
        if all(record["status"] == OK for record in unit):
            text = json.dumps({"checksum": digest(key, unit), "unit": unit})
            write_atomically({self._folder / f"{key}.json": text})

    def clear(self) -> None:
        if self._folder.exists():
            shutil.rmtree(self._folder)
