"""How kernels are compiled and cached. Every undocumented option of numba's is in this file."""

import os
import pickle
import subprocess
import sys
import zlib
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

import numba
import platformdirs
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    # Sums may be reordered, but NaN and infinity keep their meaning: certificates rely on it.
    "fastmath": {"reassoc", "contract", "nsz"},
    "no_cfunc_wrapper": True,
    # No reference counts on slices, so a kernel cannot allocate. Counting them makes the lasso
    # and the group lasso a fifth slower at 49×120. The option is private, so pyproject.toml
    # bounds numba's version.
    "_nrt": False,
}


def _cache_folder() -> str:
    """numba checks only a kernel's own file, so the folder is named after those that it calls."""
    here = Path(__file__).parent
    shared = (here / f"{stem}.py" for stem in ("cholesky", "compiling", "linalg", "solution"))
    checksum = zlib.crc32(b"".join(path.read_bytes() for path in shared))
    usual = here / "__pycache__" if os.access(here, os.W_OK) else platformdirs.user_cache_dir("sgr")
    return str(Path(numba.config.CACHE_DIR or usual, f"kernels-{checksum:x}"))


_CACHE_FOLDER = _cache_folder()


def kernel(function: Function) -> Function:
    """A function that Python calls. It is compiled on first use, and kept on disk."""
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE_FOLDER
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no folder is writable
        return numba.njit(**_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = users_folder


def helper(function: Function) -> Function:
    """A function that only compiled code may call. That spares compiling its way in from Python."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """A helper with one caller, which takes in its body. Else its callees would compile twice."""
    return numba.njit(inline="always", **_OPTIONS)(function)


class _BeforeCompiling(event.Listener):
    def __init__(self, act: Callable[[Any], object]) -> None:
        self.act = act

    def on_start(self, started: Any) -> None:
        self.act(started.data)

    def on_end(self, _: Any) -> None:
        pass


def on_first_compile(notify: Callable[[], None]) -> None:
    """Call `notify` once, when a kernel is not in the cache and has to be compiled."""
    waiting = [notify]
    event.register("numba:compile", _BeforeCompiling(lambda _: waiting and waiting.pop()()))


class _NotCompiled(BaseException):
    """Stops a call, past any handler of errors, with a kernel's module, name and argument types."""


def _stop(data: Any) -> None:
    function = data["dispatcher"].py_func
    raise _NotCompiled(function.__module__, function.__name__, data["args"])


def compile_side_by_side(calls: Iterable[Callable[[], object]], processes: int) -> None:
    """Make some small calls, so that the kernels which they need are compiled and loaded.

    A first try of each call finds what the cache lacks. numba compiles one function at a time, so
    other processes put some of those into the cache while this one compiles the rest.
    """
    stopped = []
    with event.install_listener("numba:compile", _BeforeCompiling(_stop)):
        for call in calls:
            try:
                call()
            except _NotCompiled as stop:
                stopped.append((stop.args, call))
    shared = list(dict(stopped))[1:] if processes > 1 else []
    with ThreadPoolExecutor(max(processes - 1, 1)) as pool:
        others = {missing: pool.submit(_compile_elsewhere, missing) for missing in shared}
        for missing, call in stopped:
            if missing not in others or others[missing].cancel():
                call()
    for _, call in stopped:
        call()


def _compile_elsewhere(missing: tuple[Any, ...]) -> None:
    """If this fails, the caller compiles the kernel itself."""
    command = [sys.executable, "-P", "-c", f"import {__name__} as this; this._compile_from_input()"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run(command, input=pickle.dumps(missing), env=environment, capture_output=True)


def _compile_from_input() -> None:
    module, name, types = pickle.load(sys.stdin.buffer)
    getattr(import_module(module), name).compile(types)
