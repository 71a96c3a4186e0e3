"""Decode a text file, and encode new content in the same way."""

import codecs
import math
import re
from collections.abc import Iterator
from pathlib import Path

import charset_normalizer

from sgr_cli.common.errors import InputError
from sgr_cli.datasets.compression import open_decompressed, read_decompressed

_DETECTED_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # in order of preference
_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]+")


def read_text(path: Path, encoding: str | None = None) -> tuple[str, str]:
    """Return the file's text, and the codec that writes it back with any byte order mark."""
    content = read_decompressed(path)
    try:
        codec = codecs.lookup(encoding or _detect_encoding(content, path)).name
        if codec in ("utf-8", "utf-8-sig"):
            codec = "utf-8-sig" if content.startswith(codecs.BOM_UTF8) else "utf-8"
        return content.decode(codec), codec
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"Line {line} of {path} is not in the encoding {encoding}. Name another with "
            "--encoding."
        ) from error


def _detect_encoding(content: bytes, path: Path) -> str:
    """Return the first of the detected encodings in which the content is valid."""
    # No threshold rejects unlikely text, since a table may hold codes and symbols of any kind.
    matches = charset_normalizer.from_bytes(
        content, cp_isolation=_DETECTED_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    if not matches:
        raise InputError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Name its encoding with "
            "--encoding, or save it as CSV UTF-8."
        )
    return min((match.encoding for match in matches), key=_DETECTED_ENCODINGS.index)


def encoding_notices(path: Path, codec: str, stated: str | None) -> list[str]:
    """Return a warning if Windows-1252 was assumed, since almost any bytes are valid in it."""
    if stated or codec.startswith("utf"):
        return []
    return [
        f"{path} is read in the encoding Windows-1252 (cp1252). If its letters look wrong, name "
        "another with --encoding."
    ]


def encode_like(text: str, path: Path, codec: str) -> bytes:
    """Encode the text with the codec of the file at `path`, and in that file's byte order."""
    with open_decompressed(path) as file:
        if codec == "utf-16" and file.read(2) == codecs.BOM_UTF16_BE:
            text, codec = f"\ufeff{text}", "utf-16-be"
    try:
        return text.encode(codec)
    except UnicodeEncodeError as error:
        raise InputError(
            f"{path} is in the encoding {codec}, which has no {text[error.start]!r}. Rename the "
            "class, or save the file as UTF-8."
        ) from error


def iter_lines(text: str) -> Iterator[str]:
    """Yield the lines with their ends. Unlike str.splitlines, it breaks only at CR and LF."""
    return (line[0] for line in _LINE.finditer(text))
