"""Importing a classifier by its dotted name, from an installed module or from the user's files.

The name `mine.Method` may mean `mine.py`, or a package `mine`, in the config's folder. A path in
front of the name, as in `../mine.Method`, leads from there to another folder.
"""

import sys
from importlib import import_module, invalidate_caches
from pathlib import Path
from types import ModuleType
from typing import Any


def import_class(name: str, folder: Path) -> Any:
    module, _, attribute = Path(name).name.rpartition(".")
    if home := own_folder(name, folder):
        if str(home) not in sys.path:
            sys.path.append(str(home))  # last, so that no file there hides an installed module
            invalidate_caches()
        top = module.partition(".")[0]
        if (home / f"{top}.py").exists() and import_module(top) not in own_modules(home):
            raise ImportError(f"an installed module is called {top} too, so rename {top}.py")
    return getattr(import_module(module), attribute)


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


def own_files(home: Path) -> list[Path]:
    """The Python files that a method from `home` may use."""
    imported = (Path(str(module.__file__)) for module in own_modules(home))
    return sorted({*home.glob("*.py"), *imported})
