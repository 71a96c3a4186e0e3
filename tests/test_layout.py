import ast
import subprocess
import sys
from pathlib import Path

import pytest

import sgr_cli

PACKAGE = Path(sgr_cli.__file__).parent
EVERYONES = {"errors", "files", "limits", "rows", "seeds"}
# Each part may import those before it in its line.
LINES = [
    ["datasets", "splits", "noise", "corruption", "features", "classifiers"],
    ["penalties", "solvers", "detection", "classifiers", "theory"],
]
TAIL = ["config", "inputs", "predicting", "study", "results", "audit", "review", "report", "cli"]


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.split(".")[1] for name in names if name.startswith("sgr_cli."))


@pytest.mark.parametrize("part", sorted({*EVERYONES, *LINES[0], *LINES[1], *TAIL}))
def test_imports_point_only_backwards(part):
    lines = [line + TAIL for line in LINES if part in line + TAIL]
    allowed = {part, "__version__", *EVERYONES}.union(*(line[: line.index(part)] for line in lines))
    files = [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")]
    assert files or part in ("detection", "review")
    assert {name for path in files for name in imported_parts(path)} <= allowed


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "sgr_cli", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "pandas", "pydantic", "rich", "yaml"}
