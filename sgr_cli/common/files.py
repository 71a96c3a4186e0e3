"""Users' files and text: writing harms no input, no other file and no terminal."""

import errno
import mimetypes
import os
import re
import shutil
import stat
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from sgr_cli.common.errors import InputError, first_line

# Control characters but for tab and newline, and the marks that reverse the direction of text.
_ACTIVE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_SIGNED_NUMBER = r"[-+]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
_SIGNED_WORDS = r"[-+]+[^\W\d]*( [^\W\d]+)*"
_HARMLESS = re.compile(f"{_SIGNED_NUMBER}|{_SIGNED_WORDS}")


def escape_cell(text: str) -> str:
    """An apostrophe in front of text that would run as a formula. -1 and -ve stay."""
    return f"'{text}" if _FORMULA.match(text) and not _HARMLESS.fullmatch(text) else text


def unescape_cell(text: str) -> str:
    return text[1:] if text[:1] == "'" and _FORMULA.match(text, 1) else text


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
    contents: Mapping[Path, str | bytes],
    staging: Path | None = None,
    durable: bool = False,
    private_as: Path | None = None,
) -> None:
    """Write every file in full under another name, in `staging` or beside it, then rename all.

    A symbolic link keeps pointing to its file, and a file keeps its mode. Nobody may read it who
    may not read `private_as`. Pipes and devices are written to directly. With `durable`, it
    returns once the files would survive a power cut.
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
            if staging and not path.is_symlink():
                drafts[path] = staging / _draft_name(target, len(drafts))
            else:
                _remove_drafts(target, but=drafts.values())
                drafts[path] = target.with_name(_draft_name(target, len(drafts)))
            drafts[path].touch(_allowed_mode(private_as) & 0o666)
            if target.exists():
                drafts[path].chmod(target.stat().st_mode & _allowed_mode(private_as))
            drafts[path].write_bytes(data)
            if durable:
                _sync(drafts[path], os.O_WRONLY)
        for path, draft in drafts.items():
            draft.replace(_real(path))
            if durable:
                with suppress(OSError):  # Windows and some file systems cannot sync a folder
                    _sync(_real(path).parent, os.O_RDONLY)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        for draft in filter(Path.exists, drafts.values()):
            draft.unlink()


@contextmanager
def new_folder(path: Path, private_as: Path | None = None) -> Iterator[Path]:
    """Gives a hidden folder to fill, which takes the name `path` only once the block has ended."""
    target = _real(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    _remove_drafts(target)
    draft = target.with_name(_draft_name(target))
    mode = _allowed_mode(private_as)
    draft.mkdir(mode | (mode & 0o444) >> 2)  # Whoever may read it may enter it.
    try:
        yield draft
        if target.exists():
            target.rmdir()  # fails unless it is empty
        draft.rename(target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _draft_name(target: Path, number: int = 0) -> str:
    return f".{target.name[:50]}.{os.getpid()}.{number}.part"


def _remove_drafts(target: Path, but: Collection[Path] = ()) -> None:
    """Those that a killed run left behind. They are hidden, and may hold private data."""
    pattern = re.compile(rf"\.{re.escape(target.name[:50])}\.\d+\.\d+\.part")
    for draft in target.parent.glob(".*.part"):
        if draft in but or not pattern.fullmatch(draft.name):
            continue
        with suppress(OSError):  # it may be another user's
            if draft.is_dir():
                shutil.rmtree(draft)
            else:
                draft.unlink()


def _allowed_mode(source: Path | None) -> int:
    """Everything for the owner, and for the others what the source allows them."""
    return stat.S_IRWXU | (source.stat().st_mode & 0o777 if source and source.exists() else 0o777)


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
