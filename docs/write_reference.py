"""Write the reference in python.md from the docstrings: python docs/write_reference.py"""

import inspect
import re
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import get_type_hints

import sgr_cli
from sgr_cli import penalties, theory

MARKER = "<!-- What follows is written by docs/write_reference.py. -->\n"


def format_signature(public: Callable) -> str:
    """Return the name and parameters of a function or class, without type annotations."""
    parameters = inspect.signature(public).parameters.values()
    untyped = [parameter.replace(annotation=parameter.empty) for parameter in parameters]
    return f"{public.__name__}{inspect.Signature(untyped)}"


def first_paragraph(public: Callable) -> str:
    """Return the first paragraph of a docstring as one line."""
    return " ".join(inspect.getdoc(public).split("\n\n")[0].split())


def parse_section(public: Callable, heading: str) -> list[tuple[str, str]]:
    """Return the name and description of each entry under a numpydoc heading."""
    section = re.search(rf"^{heading}\n-+\n((?:.+\n?)+)", inspect.getdoc(public), re.M)
    entries = re.findall(r"^(\w+).*\n((?: +.+\n?)+)", section[1] if section else "", re.M)
    return [(name, " ".join(description.split())) for name, description in entries]


def format_function(function: Callable) -> str:
    """Return a section on one function, with its parameters and its result."""
    lines = [f"### {function.__name__}", "", f"`{format_signature(function)}`", ""]
    lines += [first_paragraph(function), ""]
    lines += [f"- `{name}`: {text}" for name, text in parse_section(function, "Parameters")]
    lines += [f"- *Returns:* {text}" for _, text in parse_section(function, "Returns")]
    result_type = get_type_hints(function)["return"]
    attributes = [f"`{name}`" for name, _ in parse_section(result_type, "Attributes")]
    if attributes and result_type.__module__.startswith("sgr_cli"):
        lines.append(f"- *Attributes of the result:* {', '.join(attributes)}.")
    return "\n".join(lines)


def format_list(publics: list[Callable]) -> str:
    """Return a list with the signature and summary of each function or class."""
    return "\n".join(f"- `{format_signature(p)}`: {first_paragraph(p)}" for p in publics)


def public_objects(module: ModuleType) -> list[Callable]:
    return [getattr(module, name) for name in module.__all__]


def reference() -> str:
    """Return the generated part of python.md, from the marker on."""
    classes = list(filter(inspect.isclass, public_objects(sgr_cli)))
    functions = filter(inspect.isfunction, public_objects(sgr_cli))
    parts = ["## sgr_cli", format_list(classes), *map(format_function, functions)]
    for module in (penalties, theory):
        parts += [f"## {module.__name__}", format_list(public_objects(module))]
    return MARKER + "\n" + "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    page = Path(__file__).with_name("python.md")
    introduction = page.read_text("utf-8").partition(MARKER)[0]
    page.write_text(introduction + reference(), "utf-8")
