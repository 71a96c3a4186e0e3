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

from sgr_cli.common.errors import InputError
from sgr_cli.common.user_modules import find_module_folder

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
    "study/corruption.py",
    "study/measures.py",
    "study/methods.py",
    "study/problems.py",
    "study/splits.py",
    "study/tasks.py",
    "study/metrics.py",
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


def content_digest(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


@dataclass(frozen=True)
class ForeignCode:
    """What some methods, measures or noise are made of, apart from this package."""

    files: set[Path]  # the user's own, with all that they import
    versions: dict[str, str]  # of the installed libraries, by the names that pip knows
    is_unseen: bool  # a class that a notebook defines has no file, so it may always have changed

    @property
    def digest(self) -> str:
        if self.is_unseen:
            return uuid.uuid4().hex
        return digest(files_digest(self.files), sorted(self.versions.items()))


def foreign_code(names: Iterable[str], folder: Path) -> ForeignCode:
    """Follow the imports from the dotted ones among these names, which must have been loaded.

    Refuses a user's module that another of its name hides, since Python holds only one of them.
    """
    # Each module, with the folder in which its importer would expect it.
    waiting = {
        (Path(name).name.partition(".")[0], find_module_folder(name, folder))
        for name in names
        if "." in name
    }
    code = ForeignCode(set(), {}, is_unseen=("__main__", None) in waiting)
    seen: set[tuple[str, Path | None]] = set()
    while waiting := waiting - seen:
        name, home = waiting.pop()
        seen.add((name, home))
        if name == "__main__" or name in sys.stdlib_module_names:
            continue
        places = _places(name)
        if name == _PACKAGE.name:
            code.files.update(_PACKAGE.rglob("*.py"))
            continue
        if home and (home / f"{name}.py").exists():
            _check_not_hidden(home / f"{name}.py", places)
        elif home and (home / name / "__init__.py").exists():
            _check_not_hidden(home / name, places)
        if any({"site-packages", "dist-packages"} & set(place.parts) for place in places):
            code.versions.update(_versions_of(name))
            continue
        for place in places:
            for file in place.rglob("*.py") if place.is_dir() else [place]:
                code.files.add(file)
                waiting.update((each, place.parent) for each in _imported_by(file))
    return code


def _check_not_hidden(own: Path, places: list[Path]) -> None:
    if places and not any(place.samefile(own) for place in places):
        raise InputError(
            f"Two modules are called {own.stem}: {own} and {places[0]}. Python would use one for "
            "both, so rename one."
        )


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
