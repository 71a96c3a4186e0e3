"""The code and the libraries that a study's numbers depend on."""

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

from sgr_cli.classifiers.registry import METHOD_TYPES
from sgr_cli.study.methods import Method

_PACKAGE = Path(__file__).parents[1]
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "numba", "cvxpy", "clarabel")
# What turns the rows as they were read into a trial. Other code may change without effect on one.
_TRIAL_CODE = (
    "classifiers/**/*.py",
    "detection/**/*.py",
    "features/**/*.py",
    "penalties/**/*.py",
    "solvers/**/*.py",
    "common/rows.py",
    "common/seeds.py",
    "study/methods.py",
    "study/noise.py",
    "study/splits.py",
    "study/tasks.py",
    "study/results/metrics.py",
)


def digest(*parts: Any) -> str:
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            total.update(np.ascontiguousarray(part).data)
            part = part.shape
        total.update(f"{part!a}\0".encode())
    return total.hexdigest()[:32]


@cache
def library_versions() -> dict[str, str]:
    return {name: metadata.version(name) for name in _LIBRARIES}


@cache
def source_digest() -> str:
    """Of the code of this package that computes a trial."""
    return files_digest(path for pattern in _TRIAL_CODE for path in _PACKAGE.glob(pattern))


def files_digest(files: Iterable[Path]) -> str:
    """The same in any folder, and whatever Git has made of the ends of lines."""
    return digest(*(path.read_bytes().splitlines() for path in sorted(files, key=Path.as_posix)))


@dataclass(frozen=True)
class ForeignCode:
    """What a method's estimators are made of, apart from this package."""

    files: set[Path]  # the user's own, with all that they import
    versions: dict[str, str]  # of the installed libraries, by the names that pip knows
    is_unseen: bool  # a class that a notebook defines has no file, so it may always have changed

    @property
    def digest(self) -> str:
        if self.is_unseen:
            return uuid.uuid4().hex
        return digest(files_digest(self.files), sorted(self.versions.items()))


def foreign_code(method: Method) -> ForeignCode:
    names = [Path(name).name for name in method.types if name not in METHOD_TYPES]
    waiting = {name.partition(".")[0] for name in names}
    seen: set[str] = set()
    code = ForeignCode(set(), {}, is_unseen="__main__" in waiting)
    while waiting := waiting - seen - {"__main__", *sys.stdlib_module_names}:
        seen.add(name := waiting.pop())
        places = _places(name)
        if name == _PACKAGE.name:
            code.files.update(_PACKAGE.rglob("*.py"))
        elif any({"site-packages", "dist-packages"} & set(place.parts) for place in places):
            code.versions.update(_versions_of(name))
        else:
            for place in places:
                files = place.rglob("*.py") if place.is_dir() else [place]
                for file in files:
                    code.files.add(file)
                    waiting.update(_imported_by(file))
    return code


def _places(module: str) -> list[Path]:
    """The file of a top-level module, or the folders of a package."""
    try:
        spec = find_spec(module)
    except (ImportError, ValueError):
        return []
    if spec is None:
        return []
    if spec.submodule_search_locations:
        return list(map(Path, spec.submodule_search_locations))
    return [Path(spec.origin)] if spec.origin else []


def _versions_of(module: str) -> dict[str, str]:
    name = "scikit-learn" if module == "sklearn" else module
    try:
        return {name: metadata.version(name)}
    except metadata.PackageNotFoundError:  # this search is slow, so it comes second
        return {name: metadata.version(name) for name in _distributions().get(module, [])}


_distributions = cache(metadata.packages_distributions)


def _imported_by(file: Path) -> Iterator[str]:
    """The top-level modules, also those that are imported within a function."""
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):  # a compiled module, or a draft that nothing can import
        return
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=names):
                yield from (each.name.partition(".")[0] for each in names)
            case ast.ImportFrom(module=str(module), level=0):
                yield module.partition(".")[0]
            case ast.Call(func=function, args=[ast.Constant(value=str(module)), *_]):
                if ast.unparse(function).endswith(("import_module", "__import__")):
                    yield module.partition(".")[0]


def commit() -> str | None:
    """Of sgr's own checkout, or of the repository that it was installed from."""
    root = _PACKAGE.parent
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
