"""Writes the reference in python.md from the docstrings: python docs/write_reference.py"""

import inspect
import re
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import get_type_hints

import sgr_cli
from sgr_cli import penalties, theory

MARK = "<!-- What follows is written by docs/write_reference.py. -->\n"


def call(public: Callable) -> str:
    """How the function or class is called, without the types."""
    signature = inspect.signature(public)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    return f"{public.__name__}{inspect.Signature(bare)}"


def summary(public: Callable) -> str:
    return " ".join(inspect.getdoc(public).split("\n\n")[0].split())


def entries(public: Callable, heading: str) -> list[tuple[str, str]]:
    """Each name under a numpydoc heading, and what is said of it."""
    section = re.search(rf"^{heading}\n-+\n((?:.+\n?)+)", inspect.getdoc(public), re.M)
    found = re.findall(r"^(\w+).*\n((?: +.+\n?)+)", section[1] if section else "", re.M)
    return [(name, " ".join(text.split())) for name, text in found]


def in_full(function: Callable) -> str:
    lines = [f"### {function.__name__}", "", f"`{call(function)}`", "", summary(function), ""]
    lines += [f"- `{name}`: {text}" for name, text in entries(function, "Parameters")]
    lines += [f"- *Returns:* {text}" for _, text in entries(function, "Returns")]
    returned = get_type_hints(function)["return"]
    names = [f"`{name}`" for name, _ in entries(returned, "Attributes")]
    if names and returned.__module__.startswith("sgr_cli"):
        lines.append(f"- *Attributes of the result:* {', '.join(names)}.")
    return "\n".join(lines)


def in_brief(publics: list[Callable]) -> str:
    return "\n".join(f"- `{call(public)}`: {summary(public)}" for public in publics)


def public_in(module: ModuleType) -> list[Callable]:
    return [getattr(module, name) for name in module.__all__]


def reference() -> str:
    classes = [each for each in public_in(sgr_cli) if inspect.isclass(each)]
    functions = [each for each in public_in(sgr_cli) if inspect.isfunction(each)]
    parts = ["## sgr_cli", in_brief(classes), *map(in_full, functions)]
    for module in (penalties, theory):
        parts += [f"## {module.__name__}", in_brief(public_in(module))]
    return MARK + "\n" + "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    page = Path(__file__).with_name("python.md")
    page.write_text(page.read_text("utf-8").partition(MARK)[0] + reference(), "utf-8")
