"""Importing a classifier by its dotted name, from an installed module or from the user's files.

The name `mine.Method` may mean `mine.py`, or a package `mine`, in the config's folder. A path in
front of the name, as in `../mine.Method`, leads from there to another folder.
"""

import sys
import time
from importlib import import_module, invalidate_caches
from pathlib import Path
from types import ModuleType
from typing import Any

_imported_at: dict[Path, float] = {}


def import_class(name: str, folder: Path) -> Any:
    module, _, attribute = Path(name).name.rpartition(".")
    if home := own_folder(name, folder):
        if str(home) not in sys.path:
            sys.path.append(str(home))  # last, so that no file there hides an installed module
            invalidate_caches()
        _forget_edited_modules(home)
        top = module.partition(".")[0]
        if (home / f"{top}.py").exists() and import_module(top) not in own_modules(home):
            raise ImportError(f"an installed module is called {top} too, so rename {top}.py")
    return getattr(import_module(module), attribute)


def _forget_edited_modules(home: Path) -> None:
    """In a notebook, the old code would go on running, and be credited to the edited file."""
    since, modules = _imported_at.setdefault(home, time.time()), own_modules(home)
    files = [Path(str(module.__file__)) for module in modules]
    if any(not file.exists() or since < file.stat().st_mtime <= time.time() for file in files):
        for module in modules:
            sys.modules.pop(module.__name__, None)
        invalidate_caches()
        _imported_at[home] = time.time()


def own_folder(name: str, folder: Path) -> Path | None:
    """The folder with the user's module that `name` means, or None if it means no such module."""
    top, dot, _ = Path(name).name.partition(".")
    home = folder / Path(name).parent
    is_there = (
        dot and top.isidentifier() and any(map(Path.exists, (home / f"{top}.py", home / top)))
    )
    return home.resolve() if is_there else None


def own_modules(home: Path) -> list[ModuleType]:
    """The modules that have been imported from `home`, and from the packages in it."""

    def is_own(name: str, file: Path) -> bool:
        top = home / name.partition(".")[0]
        return file == top.with_suffix(".py") or top in file.parents

    return [
        module
        for name, module in sorted(sys.modules.copy().items())
        if (file := getattr(module, "__dict__", {}).get("__file__"))
        and name.partition(".")[0] != "sgr_cli"
        and is_own(name, Path(file))
    ]
