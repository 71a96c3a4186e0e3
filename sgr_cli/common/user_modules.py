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

_imported_at: dict[Path, float] = {}  # by the folder of a user's modules
_added_to_path: set[str] = set()


def load(what: str, name: Any, folder: Path, built_in: Iterable[str], example: str) -> Any:
    """The class or function that a config names. The other arguments word a refusal."""
    parts = str(name).rpartition("/")[2].split(".")
    is_special = any(part.startswith("__") for part in parts) and parts[:-1] != ["__main__"]
    if len(parts) < 2 or is_special or not all(map(str.isidentifier, parts)):
        raise InputError(
            f"unknown {what} {name!r}. {suggest(str(name), built_in)} "
            f"Any other goes by its full name, such as {example}."
        )
    try:
        if home := find_module_folder(name, folder):
            _forget_edited_modules(home)
            _look_first_in(home)
            top = parts[0]
            if (home / f"{top}.py").exists() and import_module(top) not in modules_from(home):
                raise ImportError(f"another module is called {top} too, so rename {top}.py")
        return getattr(import_module(".".join(parts[:-1])), parts[-1])
    except (Exception, SystemExit) as error:  # importing runs the module's own code
        raise InputError(f"cannot import the {what} {name}: {describe_error(error)}.") from error


def load_function(what: str, name: Any, folder: Path, built_in: Iterable[str]) -> Any:
    found = load(what, name, folder, built_in, "mymodule.function")
    if isinstance(found, type) or not callable(found):
        raise InputError(f"the {what} {name} is not a function.")
    return found


def describe_error(error: BaseException) -> str:
    """What went wrong in a user's code, in one line."""
    if isinstance(error, SystemExit):
        return f"it called sys.exit({'' if error.code is None else repr(error.code)})"
    return f"KeyError: {error}" if isinstance(error, KeyError) else first_line(error)


def _look_first_in(home: Path) -> None:
    """Let imports prefer `home` to the folders of earlier studies, but to no installed module."""
    if str(home) not in sys.path:
        _added_to_path.add(str(home))
        sys.path.append(str(home))
        invalidate_caches()
    places = [at for at, entry in enumerate(sys.path) if entry in _added_to_path]
    ordered = sorted((sys.path[at] for at in places), key=lambda entry: entry != str(home))
    for at, entry in zip(places, ordered, strict=True):
        sys.path[at] = entry
    for name in _own_modules(_imported_at.keys() - {home}):
        if holds_module(home, name.partition(".")[0]):
            del sys.modules[name]


def _forget_edited_modules(home: Path) -> None:
    """In a notebook, the old code would go on running, and be credited to the edited file."""
    since, modules = _imported_at.setdefault(home, time.time()), modules_from(home)
    files = [Path(str(module.__file__)) for module in modules]
    if any(not file.exists() or since < file.stat().st_mtime <= time.time() for file in files):
        for module in modules:
            sys.modules.pop(module.__name__, None)
        invalidate_caches()
        _imported_at[home] = time.time()


def find_module_folder(name: str, folder: Path) -> Path | None:
    """The folder with the user's module that `name` means, or None if it means no such module."""
    top, dot, _ = Path(name).name.partition(".")
    home = folder / Path(name).parent
    return home.resolve() if dot and top.isidentifier() and holds_module(home, top) else None


def holds_module(folder: Path, name: str) -> bool:
    """Whether the folder has a file or a package of that name."""
    return (folder / f"{name}.py").exists() or any((folder / name).rglob("*.py"))


def modules_from(home: Path) -> list[ModuleType]:
    """The modules that have been imported from `home`, and from the packages in it."""
    return list(_own_modules({home}).values())


def _own_modules(homes: set[Path]) -> dict[str, ModuleType]:
    folders, found = tuple(map(str, homes)), {}
    for name, module in sorted(sys.modules.copy().items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        top = name.partition(".")[0]
        if isinstance(file, str) and file.startswith(folders) and top != "sgr_cli":
            places = {Path(file).with_suffix(""), *Path(file).parents}
            if any(home / top in places for home in homes):
                found[name] = module
    return found
