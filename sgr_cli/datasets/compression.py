"""Read and write files that are compressed by gzip, bzip2 or xz, or lie alone in a zip archive.

Every function also accepts a file that is not compressed, so that callers need not care.
"""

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
_IGNORED_IN_ZIP = ("/__macosx/", "/.", "/readme", "/license")


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in (*_CODECS, ".zip")


def decompressed_name(path: Path) -> str:
    """Return the name that the file would have once decompressed."""
    if path.suffix.lower() != ".zip":
        return path.stem if is_compressed(path) else path.name
    with wrap_parse_errors(path), zipfile.ZipFile(path) as archive:
        return PurePosixPath(_only_member(archive, path).filename).name


@contextmanager
def open_decompressed(path: Path) -> Iterator[IO[bytes]]:
    """Open the file as a binary stream that decompresses as it is read."""
    with path.open("rb") as file:
        if not is_compressed(path):
            yield file
        elif codec := _CODECS.get(path.suffix.lower()):
            with wrap_parse_errors(path), codec.open(file) as stream:
                yield stream
        else:
            with wrap_parse_errors(path), zipfile.ZipFile(file) as archive:
                yield archive.open(_only_member(archive, path))


def read_decompressed(path: Path) -> bytes:
    with open_decompressed(path) as file:
        return file.read()


def check_file_sizes(paths: Iterable[Path], source: Path) -> None:
    """Refuse a source whose files are too large together, once decompressed."""
    size, limit = 0, limits.TABLE_BYTES
    for path in paths:
        if not is_compressed(path):
            size += path.stat().st_size
        elif size <= limit:
            with open_decompressed(path) as file:
                size += file.seek(limit + 1 - size)  # measures without keeping the content
    if size > limit:
        raise InputError(
            f"Too many bytes in {source}: the limit is {limit:,}, once unpacked. Use a subset."
        )


def compress_like(content: bytes, path: Path) -> bytes:
    """Return the content, compressed in the same way as the file at `path`."""
    suffix = path.suffix.lower()
    if suffix == ".gz":  # without a time, so that the output is reproducible
        return gzip.compress(content, compresslevel=6, mtime=0)
    if suffix == ".zip":
        buffer = io.BytesIO()
        with zipfile.ZipFile(path) as old, zipfile.ZipFile(buffer, "w") as new:
            new.writestr(_only_member(old, path), content)
        return buffer.getvalue()
    return _CODECS[suffix].compress(content) if suffix in _CODECS else content


def _only_member(archive: zipfile.ZipFile, path: Path) -> zipfile.ZipInfo:
    """Return the archive's one data file, ignoring hidden files, a README and a licence."""
    files = [entry for entry in archive.infolist() if not entry.is_dir()]
    members = [
        file
        for file in files
        if not any(ignored in f"/{file.filename.lower()}" for ignored in _IGNORED_IN_ZIP)
    ]
    if len(members) != 1:
        names = listing((file.filename for file in files), 3) or "nothing"
        raise InputError(f"{path} holds {names}, not one table. Unpack it, and give the folder.")
    # Python decompresses the other methods all at once, however large the result.
    if members[0].compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(f"{path} is compressed by an unusual method. Unpack it first.")
    return members[0]
