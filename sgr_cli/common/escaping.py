"""Escape users' text, so that a spreadsheet, a terminal or a shell takes it as plain text."""

import re
import shlex
import subprocess
import sys

# Control characters but for tab and newline, and the marks that reverse the direction of text.
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_FORMULA_START = re.compile(r"[\t\r]|\s*[=+\-@]")
_SIGNED_NUMBER = r"[-+]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
_SIGNED_WORDS = r"[-+]+[^\W\d]*( [^\W\d]+)*"
_HARMLESS = re.compile(f"{_SIGNED_NUMBER}|{_SIGNED_WORDS}")


def escape_cell(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula.

    Signed numbers and words cannot do harm, and are common labels, so they stay as they are.

    >>> [escape_cell(text) for text in ["=1+1", "-1", "-ve"]]
    ["'=1+1", '-1', '-ve']
    """
    return f"'{text}" if _FORMULA_START.match(text) and not _HARMLESS.fullmatch(text) else text


def unescape_cell(text: str) -> str:
    """Remove the apostrophe that `escape_cell` adds."""
    return text[1:] if text[:1] == "'" and _FORMULA_START.match(text, 1) else text


def printable(text: str) -> str:
    r"""Replace each character that a terminal would act on by its escape sequence.

    >>> print(printable("\x1b[2Jcat"))
    \x1b[2Jcat
    """
    return _CONTROL_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], text)


def command_line(*words: object) -> str:
    """Join the words of a command into one line, quoted for this system's shell."""
    texts = [str(word) for word in words]
    return subprocess.list2cmdline(texts) if sys.platform == "win32" else shlex.join(texts)
