"""The cache of compiled kernels, and filling it from several processes."""

import os
import subprocess
import sys

KERNELS = """
from sgr_cli.solvers.compiling import kernel

@kernel
def double(x):
    return 2 * x

@kernel
def triple(x):
    return 3 * x

@kernel
def unused(x):
    return x
"""
PROGRAM = """
import time, numba, toys
from sgr_cli.solvers.compiling import compile_side_by_side, on_first_compile

def first():
    toys.double(1.0)
    time.sleep(0.2)  # the other process is under way before this one could take its kernel

def second():
    try:
        toys.triple(1.0)
    except Exception:
        pass

on_first_compile(lambda: print("compiling"))
compile_side_by_side([first, second, second], processes={processes})
kernels = toys.double, toys.triple, toys.unused
print(*[f"{{len(k.stats.cache_misses)}}/{{len(k.stats.cache_hits)}}" for k in kernels])
print(toys.triple(2.0), numba.config.CACHE_DIR)
"""


def test_kernels_compile_side_by_side_once_and_only_when_needed(tmp_path):
    (tmp_path / "toys.py").write_text(KERNELS)

    def run(cache, processes):
        command = [sys.executable, "-c", PROGRAM.format(processes=processes)]
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    # Misses and hits. The second kernel is missed, and then found where another process put it.
    assert run("shared", 2) == ["compiling", "1/0", "1/1", "0/0", "6.0", "shared"]
    assert run("shared", 2) == ["0/1", "0/1", "0/0", "6.0", "shared"]
    assert run("alone", 1) == ["compiling", "1/0", "1/0", "0/0", "6.0", "alone"]
    assert [path.name[:8] for path in (tmp_path / "shared").iterdir()] == ["kernels-"]
