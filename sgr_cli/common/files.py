"""Users' files and text: writing harms no input, no other file and no terminal."""

import errno
import mimetypes
import os
import re
import shutil
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from sgr_cli.common.errors import InputError, first_line

# Control characters but for tab and newline, and the marks that reverse the direction of text.
_ACTIVE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_HARMLESS = re.compile(r"[-+]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[-+]")


def escape_cell(text: str) -> str:
    """An apostrophe in front of text that would run as a formula. Numbers such as -1 stay."""
    return f"'{text}" if _FORMULA.match(text) and not _HARMLESS.fullmatch(text) else text


def unescape_cell(text: str) -> str:
    return text[1:] if text[:1] == "'" and escape_cell(text[1:]) == text else text


def printable(text: str) -> str:
    r"""The text with whatever a terminal would act on spelt out.

    >>> print(printable("\x1b[2Jcat"))
    \x1b[2Jcat
    """
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text)


def expanded(name: str | os.PathLike[str]) -> Path:
    """With ~ spelt out. Path's own method raises for an unknown user."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


@contextmanager
def parsing(path: Path) -> Iterator[None]:
    """A damaged file can fail anywhere in a library's parser, and with any error."""
    try:
        yield
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:
        raise InputError(
            f"Cannot read {path}: {first_line(error).rstrip('.')}. "
            f"Is it whole, and a {path.suffix} file?"
        ) from error


def check_outputs(outputs: Iterable[Path], inputs: Iterable[str | Path]) -> None:
    """Refuse outputs that cannot be written, or that would replace an input or each other.

    Inputs are files, or folders of images. A file is known under any name or link.
    """
    sources = list(map(expanded, inputs))
    taken = {_identity(path): f"the input {path}" for path in sources}
    for path in outputs:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file to write.")
        if _is_stream(path):
            continue
        if other := taken.get(_identity(path)):
            raise InputError(f"Writing {path} would replace {other}. Name another file.")
        if _is_read_only(path):
            raise InputError(f"{path} is read-only. Name another file, or allow writing to it.")
        if _is_among_images(path, sources):
            raise InputError(f"{path} would lie among the samples. Name a file outside of them.")
        taken[_identity(path)] = "another output"


def write_atomically(
    contents: Mapping[Path, str | bytes], staging: Path | None = None, durable: bool = False
) -> None:
    """Write every file in full under another name, in `staging` or beside it, then rename all.

    A symbolic link keeps pointing to its file, and a file keeps its mode. Pipes and devices are
    written to directly. With `durable`, it returns once the files would survive a power cut.
    """
    drafts: dict[Path, Path] = {}
    try:
        for path, content in contents.items():
            data = content.encode(errors="replace") if isinstance(content, str) else content
            descriptor = _own_descriptor(path)
            if descriptor or _is_stream(path):
                with open(descriptor or path, "wb", closefd=not descriptor) as stream:
                    stream.write(data)
                continue
            if _is_read_only(path):
                raise PermissionError(errno.EACCES, "The file is read-only")
            target = _real(path)
            target.parent.mkdir(parents=True, exist_ok=True)
            folder = staging if staging and not path.is_symlink() else target.parent
            drafts[path] = folder / f".{target.name[:50]}.{os.getpid()}.{len(drafts)}.part"
            drafts[path].touch()
            if target.exists():
                shutil.copymode(target, drafts[path])
            drafts[path].write_bytes(data)
            if durable:
                _sync(drafts[path], os.O_WRONLY)
        for path, draft in drafts.items():
            draft.replace(_real(path))
            if durable:
                with suppress(OSError):  # Windows and some file systems cannot sync a folder
                    _sync(_real(path).parent, os.O_RDONLY)
    except OSError as error:
        for draft in filter(Path.exists, drafts.values()):
            draft.unlink()
        raise OSError(error.errno, error.strerror, str(path)) from error


def _sync(path: Path, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Path.resolve raises for a loop of links


def _identity(path: Path) -> tuple[int, int] | Path:
    """What all names of one file have in common."""
    try:
        status = path.stat() if path.exists() else _real(path).stat()  # as in missing/../a.csv
    except OSError:
        return _real(path)
    return status.st_dev, status.st_ino


def _is_stream(path: Path) -> bool:
    return path.exists() and not path.is_file() and not path.is_dir()


def _own_descriptor(path: Path) -> int | None:
    """1 or 2 for a name of standard output or error, which the shell may have sent to a file."""
    return {"/dev/stdout": 1, "/dev/fd/1": 1, "/dev/stderr": 2, "/dev/fd/2": 2}.get(str(path))


def _is_read_only(path: Path) -> bool:
    if not path.exists():
        return False
    writable = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH  # os.access allows root anything
    return not (path.stat().st_mode & writable and os.access(path, os.W_OK))


def _is_among_images(path: Path, sources: list[Path]) -> bool:
    """In a class's folder, or named like an image. A CSV at the top of the folder does no harm."""
    target = _real(path)
    looks_like_image = (mimetypes.guess_type(target.name)[0] or "").startswith("image/")
    for root in filter(Path.is_dir, sources):
        below = {source.parent for source in sources if root in source.parents} - {root}
        if target.parent in map(_real, below):
            return True
        if looks_like_image and target.is_relative_to(_real(root)):
            return True
    return False
