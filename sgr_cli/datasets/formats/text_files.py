"""A file's bytes as text, and back."""

import codecs
import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import AnyStr

import charset_normalizer

from sgr_cli.common.errors import InputError
from sgr_cli.datasets.compression import open_decompressed, read_decompressed

_USUAL = ["utf_8", "utf_16", "cp1252"]  # the first that fits is taken
_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]+")


def read_text(path: Path, encoding: str | None = None) -> tuple[str, str]:
    """The text, and the codec that writes it back with its byte order mark."""
    content = read_decompressed(path)
    try:
        codec = codecs.lookup(encoding or _detected(content, path)).name
        if codec in ("utf-8", "utf-8-sig"):
            codec = "utf-8-sig" if content.startswith(codecs.BOM_UTF8) else "utf-8"
        return content.decode(codec), codec
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"Line {line} of {path} is not in the encoding {encoding}. Name another with "
            "--encoding."
        ) from error


def _detected(content: bytes, path: Path) -> str:
    # No text is too odd for its encoding: a table may hold codes and symbols of any kind.
    found = charset_normalizer.from_bytes(
        content, cp_isolation=_USUAL, threshold=math.inf, preemptive_behaviour=False
    )
    if not found:
        raise InputError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Name its encoding with "
            "--encoding, or save it as CSV UTF-8."
        )
    return min((match.encoding for match in found), key=_USUAL.index)


def encoding_notices(path: Path, codec: str, stated: str | None) -> list[str]:
    if stated or codec.startswith("utf"):
        return []
    return [
        f"{path} is read in the encoding Windows-1252 (cp1252). If its letters look wrong, name "
        "another with --encoding."
    ]


def encoded_like(text: str, path: Path, codec: str) -> bytes:
    """The text in the encoding of a file, and in its byte order."""
    with open_decompressed(path) as file:
        if codec == "utf-16" and file.read(2) == codecs.BOM_UTF16_BE:
            text, codec = f"\ufeff{text}", "utf-16-be"
    try:
        return text.encode(codec)
    except UnicodeEncodeError as error:
        raise InputError(
            f"{path} is in the encoding {codec}, which has no {text[error.start]!r}. Name the "
            "class otherwise, or save the file as UTF-8."
        ) from error


def iter_lines(text: str) -> Iterator[str]:
    """With their ends. Unlike str.splitlines, it breaks at CR and LF alone."""
    return (line[0] for line in _LINE.finditer(text))


def spliced(text: AnyStr, changes: Iterable[tuple[int, int, AnyStr]]) -> AnyStr:
    """The text with stretches replaced. Each change is a start, an end and what goes between."""
    pieces: list[AnyStr] = []
    position = 0
    for start, end, new in sorted(changes):
        pieces += [text[position:start], new]
        position = end
    pieces.append(text[position:])
    return text[:0].join(pieces)
