"""Importing a method, penalty, measure or noise by its dotted name, also from the user's files.

The name `mine.Method` may mean `mine.py`, or a package `mine`, in the config's folder. A path in
front of the name, as in `../mine.Method`, leads from there to another folder.
"""

import sys
import time
from collections.abc import Iterable
from importlib import import_module, invalidate_caches
from pathlib import Path
from types import ModuleType
from typing import Any

from sgr_cli.common.errors import InputError, first_line, suggest

_imported_at: dict[Path, float] = {}  # when the modules of each of the user's folders were imported
_added_to_path: set[str] = set()  # the entries that this module has added to sys.path


def load_object(what: str, name: Any, folder: Path, built_in: Iterable[str], example: str) -> Any:
    """Import the class or function that a config in `folder` names.

    `what` it is, the `built_in` names and an `example` of a dotted name go into error messages.
    """
    parts = str(name).rpartition("/")[2].split(".")
    is_dunder = any(part.startswith("__") for part in parts) and parts[:-1] != ["__main__"]
    if len(parts) < 2 or is_dunder or not all(map(str.isidentifier, parts)):
        raise InputError(
            f"unknown {what} {name!r}. {suggest(str(name), built_in)} "
            f"Any other goes by its full name, such as {example}."
        )
    try:
        if home := find_module_folder(name, folder):
            _unload_if_edited(home)
            _prefer_folder(home)
            top = parts[0]
            if (home / f"{top}.py").exists() and import_module(top) not in modules_from(home):
                raise ImportError(f"another module is called {top} too, so rename {top}.py")
        return getattr(import_module(".".join(parts[:-1])), parts[-1])
    except (Exception, SystemExit) as error:  # importing runs the user's code
        raise InputError(f"cannot import the {what} {name}: {describe_error(error)}.") from error


def load_function(what: str, name: Any, folder: Path, built_in: Iterable[str]) -> Any:
    """Import a function as `load_object` does, and refuse anything else."""
    function = load_object(what, name, folder, built_in, "mymodule.function")
    if isinstance(function, type) or not callable(function):
        raise InputError(f"the {what} {name} is not a function.")
    return function


def describe_error(error: BaseException) -> str:
    """Say in one line what went wrong in a user's code."""
    if isinstance(error, SystemExit):
        return f"it called sys.exit({'' if error.code is None else repr(error.code)})"
    return f"KeyError: {error}" if isinstance(error, KeyError) else first_line(error)


def find_module_folder(name: str, folder: Path) -> Path | None:
    """Return the folder of the user's module that a dotted name refers to, if there is one."""
    top, dot, _ = Path(name).name.partition(".")
    home = folder / Path(name).parent
    return home.resolve() if dot and top.isidentifier() and _has_module(home, top) else None


def modules_from(home: Path) -> list[ModuleType]:
    """List the modules that have been imported from a folder, or from the packages in it."""
    return list(_find_imported({home}).values())


def _unload_if_edited(home: Path) -> None:
    """Unload a folder's modules if one of their files has changed, so that they load afresh.

    Otherwise a notebook would run the old code, and record the checksum of the new.
    """
    since, modules = _imported_at.setdefault(home, time.time()), modules_from(home)
    files = [Path(str(module.__file__)) for module in modules]
    if any(not file.exists() or since < file.stat().st_mtime <= time.time() for file in files):
        for module in modules:
            sys.modules.pop(module.__name__, None)
        invalidate_caches()
        _imported_at[home] = time.time()


def _prefer_folder(home: Path) -> None:
    """Make imports prefer `home` to earlier studies' folders, but not to installed modules."""
    if str(home) not in sys.path:
        _added_to_path.add(str(home))
        sys.path.append(str(home))
        invalidate_caches()
    positions = [i for i, entry in enumerate(sys.path) if entry in _added_to_path]
    home_first = sorted((sys.path[i] for i in positions), key=lambda entry: entry != str(home))
    for position, entry in zip(positions, home_first, strict=True):
        sys.path[position] = entry
    # A module of the same name from an earlier study's folder would hide the one in `home`.
    for name in _find_imported(_imported_at.keys() - {home}):
        if _has_module(home, name.partition(".")[0]):
            del sys.modules[name]


def _has_module(folder: Path, name: str) -> bool:
    return (folder / f"{name}.py").exists() or any((folder / name).rglob("*.py"))


def _find_imported(homes: set[Path]) -> dict[str, ModuleType]:
    """Return the imported modules whose top-level file or package lies in one of the folders."""
    prefixes, modules = tuple(map(str, homes)), {}
    for name, module in sorted(sys.modules.copy().items()):
        file = getattr(module, "__dict__", {}).get("__file__")  # getattr could wake a lazy module
        top = name.partition(".")[0]
        if isinstance(file, str) and file.startswith(prefixes) and top != "sgr_cli":
            top_candidates = {Path(file).with_suffix(""), *Path(file).parents}
            if any(home / top in top_candidates for home in homes):
                modules[name] = module
    return modules
