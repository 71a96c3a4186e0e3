"""The exception for bad input, and helpers for writing its messages."""

import difflib
import math
from collections.abc import Iterable
from numbers import Real
from typing import Any


class InputError(ValueError):
    """Bad input that the user can correct. A command prints it and exits with status 2."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return a hint that names the closest valid choice, or all choices if none is close."""
    choices = list(choices)
    nearest = difflib.get_close_matches(word, choices, n=1)
    if nearest:
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {', '.join(choices)}."


def listing(items: Iterable[Any], most: int = 8) -> str:
    """List the first `most` items, and say how many more there are.

    >>> listing("abcde", most=3)
    'a, b, c and 2 more'
    """
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def join_words(items: Iterable[str], last_word: str = "and") -> str:
    """Join the items as a sentence would.

    >>> join_words("abc")
    'a, b and c'
    """
    *first, last = items
    return f"{', '.join(first)} {last_word} {last}" if first else last


def pluralize(count: int, noun: str) -> str:
    """Return the count with its noun, such as "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_line(error: BaseException) -> str:
    """Return the first line of an exception's message, or its type if it has no message."""
    return (str(error).strip() or type(error).__name__).splitlines()[0]


def check_choice(name: str, value: Any, choices: Iterable[str]) -> None:
    """Raise InputError unless the parameter `name` has one of the choices as its value."""
    choices = list(choices)
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} cannot be {value!r}. {suggest(str(value), choices)}")


def check_number(name: str, value: Any, *, above: float = 0.0, most: float = math.inf) -> None:
    """Raise InputError unless the parameter `name` is a finite number in (above, most]."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and above < value <= most and value < 1e300):
        upper = f" and at most {most:g}" if most < math.inf else ""
        raise InputError(f"{name} must be a number above {above:g}{upper}, not {value!r}.")
