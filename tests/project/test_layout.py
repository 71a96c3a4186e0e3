"""Holds the code to docs/architecture.md."""

import ast
import graphlib
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from support.paths import ROOT

import sgr_cli

PACKAGE = Path(sgr_cli.__file__).parent
SHARED = {"common"}
PAGE = (ROOT / "docs" / "architecture.md").read_text("utf-8")
# The parts that each part builds on. It may import those, what they build on, and the shared ones.
BUILDS_ON = {"common": []} | {
    part: re.findall(r"`(\w+)`", others)
    for part, others in re.findall(r"^\| `(\w+)` \|.*\|(.*)\|$", PAGE, re.M)
}
MODULES = {
    path.relative_to(PACKAGE).as_posix(): ast.parse(path.read_text("utf-8"))
    for path in sorted(PACKAGE.rglob("*.py"))
    if path.parent != PACKAGE or not path.name.startswith("__")
}


def part_of(module):
    return module.split("/")[0].removesuffix(".py")


def dependencies(part):
    """The packages that this one builds on, directly or through others."""
    return set(BUILDS_ON[part]).union(*map(dependencies, BUILDS_ON[part]))


def imports(tree):
    """The full name of each import, also within functions, and the name that it is bound to."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, "a relative import would escape these checks"
            yield from ((f"{node.module}.{x.name}", x.asname or x.name) for x in node.names)
        elif isinstance(node, ast.Import):
            yield from ((x.name, x.asname or x.name.split(".")[0]) for x in node.names)


def imported_parts(tree):
    names = (name.split(".") for name, _ in imports(tree))
    return {name[1] for name in names if name[0] == "sgr_cli" and name[1:]} - {"__version__"}


def private_uses(tree):
    """Other libraries' private names that are imported, or reached from something imported."""
    ours = {"sgr_cli", *sys.stdlib_module_names}
    foreign = [(name, bound) for name, bound in imports(tree) if name.split(".")[0] not in ours]
    names, roots = {name for name, _ in foreign}, {bound for _, bound in foreign}
    chains = (ast.unparse(node) for node in ast.walk(tree) if isinstance(node, ast.Attribute))
    names |= {x for x in chains if x.split(".")[0] in roots and "(" not in x}
    return {
        name
        for name in names
        if any(step.startswith("_") and not step.endswith("__") for step in name.split("."))
    }


def test_the_page_lists_each_package_and_no_unused_dependency():
    assert set(map(part_of, MODULES)) == set(BUILDS_ON)
    for part, others in BUILDS_ON.items():
        used = [imported_parts(tree) for name, tree in MODULES.items() if part_of(name) == part]
        assert set(others) <= set().union(*used), part


def test_a_package_imports_only_what_it_builds_on():
    for module, tree in MODULES.items():
        part = part_of(module)
        assert imported_parts(tree) <= {part, *SHARED, *dependencies(part)}, module


def module_name(path):
    return "sgr_cli." + path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def test_no_modules_import_each_other():
    trees = {module_name(path): tree for path, tree in MODULES.items()}
    graph = {
        # An import names either a module, or something within one.
        module: {name if name in trees else name.rpartition(".")[0] for name, _ in imports(tree)}
        for module, tree in trees.items()
    }
    order = list(graphlib.TopologicalSorter(graph).static_order())  # raises if there is a cycle
    assert order.index("sgr_cli.study.plan") < order.index("sgr_cli.study.runner")


def test_no_two_classes_share_a_name():
    nodes = (node for tree in MODULES.values() for node in ast.walk(tree))
    names = Counter(node.name.lstrip("_") for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_the_files_that_the_page_names_exist():
    paths = re.findall(r"`([\w/]+/\w+\.py)`", PAGE)
    assert paths
    assert [x for x in paths if not (PACKAGE / x).exists() and not (ROOT / x).exists()] == []


def test_the_two_jobs_stay_apart():
    assert not dependencies("detection") & {"datasets", "features"}
    for part in ("audit", "correction", "review"):
        assert not dependencies(part) & {"study"}
    assert not dependencies("study") & {"correction", "review"}


def test_only_verify_imports_theory():
    users = {module for module, tree in MODULES.items() if "theory" in imported_parts(tree)}
    assert {module for module in users if part_of(module) != "theory"} == {"cli/verify.py"}


def test_the_only_private_name_of_another_library_is_one_option_of_numba():
    found = {module: names for module, tree in MODULES.items() if (names := private_uses(tree))}
    assert found == {}
    with_option = [module for module, tree in MODULES.items() if "_nrt" in ast.unparse(tree)]
    assert with_option == ["solvers/compiling.py"]


@pytest.mark.parametrize(
    "source",
    [
        "from sklearn.svm import _libsvm",
        "from sklearn.svm._libsvm import fit",
        "def late():\n    import numpy._core",
        "import numpy as np\nnp._core.multiarray",
    ],
)
def test_private_names_are_noticed(source):
    assert private_uses(ast.parse(source))


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "sgr_cli", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "pandas", "pydantic", "rich", "yaml"}
