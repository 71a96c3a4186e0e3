"""Digests of everything that a saved result depends on."""

import hashlib
import inspect
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from sgr_cli.classifiers.own_modules import own_files
from sgr_cli.study.methods import Method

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
