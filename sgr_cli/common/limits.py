"""Limits on the size of input, which turn a hang or a crash into a quick refusal."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sgr_cli.common.errors import InputError

SAMPLES = 1_000_000
FEATURES = 1_000_000
VALUES = 500_000_000  # samples × features
IMAGE_PIXELS = 50_000_000
TABLE_BYTES = 500_000_000  # of all parts together, once they are unpacked
PARQUET_BYTES = 4_000_000_000  # unpacked
SHEET_CELLS = 50_000_000  # from A1 to the last filled row and column
SPARSE_SIDE = 20_000_000
CONFIG_BYTES = 1_000_000
CONFIG_VALUES = 100_000  # after aliases are expanded
CONFIG_DEPTH = 20
TRIALS = 2_000_000
SWEEP_POINTS = 10_000

_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# For cgroups v2 and v1: the files of the limit and the usage, and the key of the file cache.
_GROUP_FILES = {
    "": ("memory.max", "memory.current", "{}_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_{}_file"),
}


def check_limit(what: str, count: float, limit: int, hint: str) -> None:
    """Raise InputError if there are more of `what` than the limit allows."""
    if count > limit:
        raise InputError(f"Too many {what}: {count:,.0f}, and the limit is {limit:,}. {hint}")


def check_data_size(n_samples: int, n_features: int) -> None:
    """Raise InputError if a dense matrix of this shape is past a limit or would not fit."""
    check_limit("samples", n_samples, SAMPLES, "Use a subset.")
    check_limit("features", n_features, FEATURES, "Use fewer, or shrink images with features.size.")
    check_limit("values", n_samples * n_features, VALUES, "Use fewer samples or features.")
    check_memory("The data", 8 * n_samples * n_features)


def available_memory() -> int:
    """Return the free memory in bytes, within any limit of a container or a SLURM job."""
    import psutil

    free = [psutil.virtual_memory().available, *_free_in_cgroups()]
    if allowed := _slurm_memory():  # some clusters enforce this limit without a cgroup
        free.append(allowed - psutil.Process().memory_info().rss)
    return max(0, min(free))


def _slurm_memory() -> int:
    """Return the bytes that SLURM allows this job, or 0 outside a job."""

    def number(name: str) -> int:
        value = os.environ.get(f"SLURM_{name}", "")
        return int(value) if value.isdecimal() else 0

    megabytes = number("MEM_PER_NODE") or number("MEM_PER_CPU") * (number("CPUS_ON_NODE") or 1)
    return megabytes * 2**20


def _free_in_cgroups() -> Iterator[int]:
    """Yield the free bytes under the limit of this process's cgroup and of each parent."""
    with suppress(OSError, ValueError):
        for line in _OWN_GROUPS.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if controllers not in _GROUP_FILES:
                continue
            limit_file, usage_file, cache_key = _GROUP_FILES[controllers]
            group = Path(name.lstrip("/"))
            for folder in (_GROUPS / controllers / x for x in (group, *group.parents)):
                with suppress(OSError, ValueError):  # the group is missing or has no limit
                    limit, used = (int((folder / x).read_text()) for x in (limit_file, usage_file))
                    stats = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                    # The file cache counts as used, but the kernel frees it on demand.
                    cached = (stats.get(cache_key.format(x), 0) for x in ("active", "inactive"))
                    yield limit - used + sum(map(int, cached))


def check_memory(what: str, n_bytes: float) -> None:
    """Raise InputError if `what` needs more bytes than are free."""
    available = available_memory()
    if n_bytes > available:
        raise InputError(
            f"{what} would need about {n_bytes / 1e9:.1f} GB of memory, and "
            f"{available / 1e9:.1f} GB is free. Use fewer samples or features."
        )
