"""Files that are packed: by gzip, bzip2 or xz, or alone in a zip archive."""

import bz2
import gzip
import io
import lzma
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError, listing
from sgr_cli.common.files import wrap_parse_errors

_CODECS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
_CLUTTER = ("__macosx/", ".", "readme", "license")


def is_packed(path: Path) -> bool:
    return path.suffix.lower() in (*_CODECS, ".zip")


def unpacked_name(path: Path) -> str:
    if path.suffix.lower() != ".zip":
        return path.stem if is_packed(path) else path.name
    with wrap_parse_errors(path), zipfile.ZipFile(path) as archive:
        return PurePosixPath(_member(archive, path).filename).name


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """Gives the file's bytes, which are unpacked as they are read."""
    with path.open("rb") as file:
        if not is_packed(path):
            yield file
        elif codec := _CODECS.get(path.suffix.lower()):
            with wrap_parse_errors(path), codec.open(file) as stream:
                yield stream
        else:
            with wrap_parse_errors(path), zipfile.ZipFile(file) as archive:
                yield archive.open(_member(archive, path))


def check_bytes(paths: Iterable[Path], source: Path, limit: int | None = None) -> None:
    """Refuse files that are too large together, once unpacked. They are measured, and not kept."""
    size, limit = 0, limit or limits.TABLE_BYTES
    for path in paths:
        if not is_packed(path):
            size += path.stat().st_size
        elif size <= limit:
            with opened(path) as file:
                size += file.seek(limit + 1 - size)
    if size > limit:
        raise InputError(
            f"Too many bytes in {source}: the limit is {limit:,}, once unpacked. Use a subset."
        )


def unpacked(path: Path) -> bytes:
    with opened(path) as file:
        return file.read()


def packed_like(content: bytes, path: Path) -> bytes:
    if path.suffix.lower() == ".gz":
        return gzip.compress(content, compresslevel=6, mtime=0)
    if path.suffix.lower() != ".zip":
        return _CODECS[path.suffix.lower()].compress(content) if is_packed(path) else content
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(file := io.BytesIO(), "w") as new:
        new.writestr(_member(old, path), content)
    return file.getvalue()


def _member(archive: zipfile.ZipFile, path: Path) -> zipfile.ZipInfo:
    files = [x for x in archive.infolist() if not x.is_dir()]
    members = [
        x for x in files if not any(f"/{start}" in f"/{x.filename.lower()}" for start in _CLUTTER)
    ]
    if len(members) != 1:
        names = listing((x.filename for x in files), 3) or "nothing"
        raise InputError(f"{path} holds {names}, not one table. Unpack it, and give the folder.")
    # Python unpacks the other methods all at once, however large the result.
    if members[0].compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(f"{path} is packed by an unusual method. Unpack it first.")
    return members[0]
