"""Identify the code and the libraries that a study's numbers depend on.

Their digests go into the key of each saved trial, so a trial is computed again when they change.
"""

import ast
import hashlib
import json
import subprocess
import sys
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from sgr_cli.common.errors import InputError
from sgr_cli.common.user_modules import find_module_folder

PACKAGE = Path(__file__).parents[1]
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "numba", "cvxpy", "clarabel")
# The code that turns the data, a split and its noisy labels into a trial. Those three have digests
# of their own, so the code that reads or draws them is not listed. Nor is the code that writes.
TRIAL_CODE = (
    "audit/**/*.py",
    "classifiers/**/*.py",
    "detection/**/*.py",
    "features/**/*.py",
    "penalties/**/*.py",
    "solvers/**/*.py",
    "common/rows.py",
    "common/seeds.py",
    "datasets/dataset.py",
    "study/corruption.py",
    "study/measures.py",
    "study/methods.py",
    "study/metrics.py",
    "study/problems.py",
    "study/splits.py",
    "study/tasks.py",
)


def digest(*parts: Any) -> str:
    """Return a short hash of arrays, by their content, and of other values, by their repr."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            total.update(np.ascontiguousarray(part).data)
            part = part.shape
        total.update(f"{part!a}\0".encode())
    return total.hexdigest()[:32]


def file_digest(path: Path) -> str:
    """Return a hash of a file's exact bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _code_digest(paths: Iterable[Path]) -> str:
    """Return a hash of source files that depends on neither their folder nor their line endings."""
    ordered = sorted(paths, key=Path.as_posix)
    sources = (path.read_bytes().replace(b"\r\n", b"\n") for path in ordered)
    return digest(*(hashlib.sha256(source).hexdigest() for source in sources))


@cache
def source_digest() -> str:
    """Return a hash of the files of this package that compute a trial."""
    return _code_digest(path for pattern in TRIAL_CODE for path in PACKAGE.glob(pattern))


@cache
def library_versions() -> dict[str, str]:
    """Return the versions of the libraries that can change the numbers of any study."""
    return {name: metadata.version(name) for name in _LIBRARIES}


@dataclass(frozen=True)
class ExternalCode:
    """The code that some methods, measures or noise functions of a config need."""

    files: set[Path]  # the user's modules, with those that they import
    versions: dict[str, str]  # of the installed libraries, by the names that pip knows
    uses_main: bool  # something is defined in a notebook or a script, where edits do not show

    @property
    def digest(self) -> str:
        """A hash of the code. It is new each time if the code may have changed unnoticed."""
        if self.uses_main:
            return uuid.uuid4().hex
        return digest(_code_digest(self.files), sorted(self.versions.items()))


def find_external_code(names: Iterable[str], folder: Path) -> ExternalCode:
    """Follow the imports from the dotted ones among these names, which must have been loaded.

    Raises InputError if another module of the same name shadows one of the user's.
    """
    # Each top-level module, with the folder in which its importer would expect it.
    waiting = {
        (Path(name).name.partition(".")[0], find_module_folder(name, folder))
        for name in names
        if "." in name
    }
    code = ExternalCode(set(), {}, uses_main=("__main__", None) in waiting)
    seen: set[tuple[str, Path | None]] = set()
    while waiting := waiting - seen:
        module, expected_in = waiting.pop()
        seen.add((module, expected_in))
        if module == "__main__" or module in sys.stdlib_module_names:
            continue
        if module == PACKAGE.name:  # the user's code may call any part of it
            code.files.update(PACKAGE.rglob("*.py"))
            continue
        locations = _locate_module(module)
        if expected_in:
            _check_not_shadowed(expected_in, module, locations)
        if any({"site-packages", "dist-packages"} & set(path.parts) for path in locations):
            code.versions.update(_distribution_versions(module))
            continue
        for location in locations:
            for file in location.rglob("*.py") if location.is_dir() else [location]:
                code.files.add(file)
                waiting.update((name, location.parent) for name in _find_imports(file))
    return code


def _locate_module(module: str) -> list[Path]:
    """Return the file of a top-level module or the folders of a package, if it can be found."""
    try:
        spec = find_spec(module)
    except (ImportError, ValueError):  # ValueError: it is imported, and has no `__spec__`
        return []
    if spec is None:
        return []
    if spec.submodule_search_locations:
        return list(map(Path, spec.submodule_search_locations))
    return [Path(spec.origin)] if spec.origin else []


def _check_not_shadowed(folder: Path, module: str, locations: list[Path]) -> None:
    """Raise InputError if the folder has this module, but Python finds it somewhere else."""
    if (folder / f"{module}.py").exists():
        expected = folder / f"{module}.py"
    elif (folder / module / "__init__.py").exists():
        expected = folder / module
    else:
        return
    if locations and not any(location.samefile(expected) for location in locations):
        raise InputError(
            f"Two modules are called {module}: {expected} and {locations[0]}. Python would use one "
            "for both, so rename one."
        )


def _distribution_versions(module: str) -> dict[str, str]:
    """Return the versions of the installed distributions that provide a module."""
    name = "scikit-learn" if module == "sklearn" else module
    try:
        return {name: metadata.version(name)}
    except metadata.PackageNotFoundError:  # this search is slow, so it comes second
        return {name: metadata.version(name) for name in _distributions().get(module, [])}


_distributions = cache(metadata.packages_distributions)


def _find_imports(file: Path) -> Iterator[str]:
    """Yield the top-level modules that a file imports, also within functions or by a string."""
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):  # a compiled module, or a draft that nothing can import
        return
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=names):
                yield from (alias.name.partition(".")[0] for alias in names)
            case ast.ImportFrom(module=str(module), level=0):
                yield module.partition(".")[0]
            case ast.Call(func=function, args=[ast.Constant(value=str(module)), *_]):
                if ast.unparse(function).endswith(("import_module", "__import__")):
                    yield module.partition(".")[0]


def find_commit() -> str | None:
    """Return the Git commit of sgr's checkout, or the one that pip installed it from."""
    root = PACKAGE.parent
    if not (root / ".git").exists():
        origin = json.loads(metadata.distribution("sgr-cli").read_text("direct_url.json") or "{}")
        return origin.get("vcs_info", {}).get("commit_id")

    def git(*arguments: str) -> str:
        command = ["git", "--no-optional-locks", *arguments]
        return subprocess.check_output(command, cwd=root, text=True, stderr=subprocess.DEVNULL)

    try:
        edited = git("status", "--porcelain", "sgr_cli")
        return git("rev-parse", "HEAD").strip() + ("-modified" if edited else "")
    except (OSError, subprocess.CalledProcessError):
        return None
