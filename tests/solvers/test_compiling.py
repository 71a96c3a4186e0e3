"""The cache of compiled kernels."""

import os
import subprocess
import sys

KERNELS = """
from sgr_cli.solvers.compiling import kernel

@kernel
def double(x):
    return 2 * x

@kernel
def unused(x):
    return x
"""
PROGRAM = """
import logging, sys, numba, toys
from sgr_cli.solvers.compiling import announce_compiling

logging.basicConfig(stream=sys.stdout, level="INFO", format="%(message).9s")
announce_compiling()
print(toys.double(2.0), numba.config.CACHE_DIR)
for kernel in toys.double.__wrapped__, toys.unused.__wrapped__:
    print(f"{len(kernel.stats.cache_misses)}/{len(kernel.stats.cache_hits)}")
"""
GAPS = """
import numpy as np
from sgr_cli.solvers.compiling import kernel
from sgr_cli.solvers.solution import norm_gap

@kernel
def gap(y, r, u, squared):
    return norm_gap(y, r, r[0], u, u[0], squared)

print([gap(*vectors, True) for vectors in np.random.default_rng(0).random((50, 3, 4))])
"""


def run_python(folder, *arguments):
    """Run Python in the folder, with numba's cache in its subfolder `mine`."""
    command, env = [sys.executable, *arguments], os.environ | {"NUMBA_CACHE_DIR": "mine"}
    return subprocess.run(command, cwd=folder, env=env, text=True, capture_output=True)


def test_a_gap_has_the_same_bits_when_just_compiled_and_when_cached(tmp_path):
    (tmp_path / "gaps.py").write_text(GAPS)
    compiled, cached = (run_python(tmp_path, "gaps.py").stdout for _ in range(2))
    assert compiled.count(",") == 49
    assert compiled == cached


def test_kernels_compile_once_when_needed_and_a_damaged_cache_is_named(tmp_path):
    (tmp_path / "toys.py").write_text(KERNELS)

    def run():
        return run_python(tmp_path, "-c", PROGRAM)

    # The last two are each kernel's misses and hits.
    assert run().stdout.split() == ["Compiling", "4.0", "mine", "1/0", "0/0"]
    assert run().stdout.split() == ["4.0", "mine", "0/1", "0/0"]
    [folder] = (tmp_path / "mine").iterdir()
    assert folder.name.startswith("kernels-")
    next(folder.rglob("*.nbi")).write_bytes(b"")
    assert f"Delete the folder {folder.relative_to(tmp_path)}" in run().stderr.splitlines()[-1]
