"""The free memory, under the limits of a container or a SLURM job."""

from pathlib import Path

import pytest

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError


@pytest.mark.parametrize(
    ("line", "group", "files"),
    [
        ("0::/job/step", "job", {"max": 900, "current": 500, "stat": "inactive_file 100"}),
        ("0::/host/path", "", {"max": 900, "current": 400, "stat": "anon 400"}),
        (
            "4:memory:/job",
            "memory/job",
            {"limit_in_bytes": 900, "usage_in_bytes": 500, "stat": "total_inactive_file 100"},
        ),
    ],
)
def test_a_containers_memory_limit_is_respected(monkeypatch, tmp_path, line, group, files):
    monkeypatch.chdir(tmp_path)
    Path("groups", group).mkdir(parents=True)
    for name, content in files.items():
        Path("groups", group, f"memory.{name}").write_text(f"{content}\n")
    Path("own").write_text(f"1:cpu:/\n{line}\n")
    monkeypatch.setattr(limits, "_OWN_GROUPS", Path("own"))
    monkeypatch.setattr(limits, "_GROUPS", Path("groups"))
    assert limits.available_memory() == 500


@pytest.mark.parametrize("limit", [{"MEM_PER_NODE": 2}, {"MEM_PER_CPU": 1, "CPUS_ON_NODE": 2}])
def test_a_slurm_jobs_memory_limit_is_respected(monkeypatch, limit):
    limits.check_memory("The data", 3e6)
    for name, value in limit.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    with pytest.raises(InputError, match="GB of memory"):
        limits.check_memory("The data", 3e6)
