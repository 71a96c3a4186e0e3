"""The error for bad input, and helpers that word it."""

import difflib
import math
from collections.abc import Iterable
from numbers import Real
from typing import Any


class InputError(ValueError):
    """Input that the user can mend. The command prints the message and exits with status 2."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """Name the nearest valid choice, or all of them where none is near."""
    choices = list(choices)
    nearest = difflib.get_close_matches(word, choices, n=1)
    if nearest:
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {', '.join(choices)}."


def listing(items: Iterable[Any], most: int = 8) -> str:
    """The first few items, and how many more there are."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def series(items: Iterable[str], last_word: str = "and") -> str:
    """The items as a sentence lists them.

    >>> series("abc")
    'a, b and c'
    """
    *first, last = items
    return f"{', '.join(first)} {last_word} {last}" if first else last


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_line(error: BaseException) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0]


def check_choice(name: str, value: Any, choices: Iterable[str]) -> None:
    choices = list(choices)
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} cannot be {value!r}. {suggest(str(value), choices)}")


def check_number(name: str, value: Any, *, above: float = 0.0, most: float = math.inf) -> None:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and above < value <= most and value < 1e300):
        upper = f" and at most {most:g}" if most < math.inf else ""
        raise InputError(f"{name} must be a number above {above:g}{upper}, not {value!r}.")
