"""The decorators that compile with numba, and the cache of what they compile.

Python calls a `kernel`, and a kernel calls a `helper` or an `inlined` function. Every undocumented
option of numba's is in this file.
"""

import logging
import os
import sys
import zlib
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, TypeVar, cast

import numba
import platformdirs

from sgr_cli.common.errors import InputError

log = logging.getLogger(__name__)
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
    """Return a cache folder whose name changes with the files that kernels have in common.

    numba itself notices only changes to a kernel's own file.
    """
    here = Path(__file__).parent
    shared = (here / f"{stem}.py" for stem in ("cholesky", "compiling", "linalg", "solution"))
    versions = f"{numba.__version__} {sys.version}".encode()
    checksum = zlib.crc32(b"".join(path.read_bytes() for path in shared) + versions)
    default = (
        here / "__pycache__" if os.access(here, os.W_OK) else platformdirs.user_cache_dir("sgr")
    )
    return str(Path(numba.config.CACHE_DIR or default, f"kernels-{checksum:x}"))


_CACHE_FOLDER = _cache_folder()


def kernel(function: Function) -> Function:
    """Compile a function for Python to call. That happens on first use, and is cached on disk."""
    configured_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE_FOLDER
    try:
        compiled = numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no folder is writable
        compiled = numba.njit(**_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = configured_folder

    @wraps(compiled, updated=())
    def call(*arguments: Any) -> Any:
        try:
            return compiled(*arguments)
        except (EOFError, UnpicklingError) as error:  # numba keeps its cache in pickles
            raise InputError(
                f"The cache of compiled solvers is damaged. Delete the folder {_CACHE_FOLDER}."
            ) from error

    return cast(Function, call)


def helper(function: Function) -> Function:
    """Compile a function for compiled code alone, which spares compiling a wrapper for Python."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """Inline a helper into its only caller. Otherwise its callees would be compiled twice."""
    return numba.njit(inline="always", **_OPTIONS)(function)


def announce_compiling() -> bool:
    """If no kernel is compiled yet, tell the user to expect a wait, and return True."""
    if is_first := not any(Path(_CACHE_FOLDER).rglob("*.nbi")):
        log.info("Compiling the solvers. This takes a while, once.")
    return is_first
