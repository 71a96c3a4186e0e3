"""Read and write users' files safely.

Each output is first written to a hidden temporary file or folder, called its draft, and is then
renamed. So an interrupted command never leaves half a file, and never damages an existing one.
"""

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


def expand_user(name: str | os.PathLike[str]) -> Path:
    """Return the path with a leading ~ replaced by the home folder."""
    # Path.expanduser would raise for a name such as ~draft.csv, which names no user.
    return Path(os.path.expanduser(name))  # noqa: PTH111


@contextmanager
def wrap_parse_errors(path: Path) -> Iterator[None]:
    """Turn whatever a library's parser raises on a damaged file into an InputError."""
    try:
        yield
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:
        raise InputError(
            f"Cannot read {path}: {first_line(error).rstrip('.')}. "
            f"Is it a complete {path.suffix} file?"
        ) from error


def check_outputs(outputs: Iterable[Path], inputs: Iterable[str | Path]) -> None:
    """Refuse outputs that cannot be written, or that would replace an input or each other.

    Inputs are files or folders of images. Two names or links of one file count as the same file.
    """
    sources = list(map(expand_user, inputs))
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
            raise InputError(
                f"{path} would lie among the input images. Name a file outside their folder."
            )
        taken[_identity(path)] = "another output"


def write_atomically(
    contents: Mapping[Path, str | bytes],
    staging: Path | None = None,
    durable: bool = False,
    private_as: Path | None = None,
) -> None:
    """Write several files, replacing none of them until all of their drafts are complete.

    The drafts lie in the folder `staging`, or else beside their files. If the path `private_as`
    is given, the files get no wider permissions than it has. With `durable`, the function returns
    only once the files would survive a power cut.

    A symbolic link keeps pointing to its file, and an existing file keeps its permissions. Pipes
    and devices are written to directly.
    """
    drafts: dict[Path, Path] = {}
    try:
        for path, content in contents.items():
            data = content.encode(errors="replace") if isinstance(content, str) else content
            descriptor = _standard_descriptor(path)
            if descriptor or _is_stream(path):
                with open(descriptor or path, "wb", closefd=not descriptor) as stream:
                    stream.write(data)
                continue
            if _is_read_only(path):
                raise PermissionError(errno.EACCES, "The file is read-only")
            target = _resolve(path)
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
            draft.replace(_resolve(path))
            if durable:
                with suppress(OSError):  # Windows and some file systems cannot sync a folder
                    _sync(_resolve(path).parent, os.O_RDONLY)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        for draft in filter(Path.exists, drafts.values()):
            draft.unlink()


@contextmanager
def new_folder(path: Path, private_as: Path | None = None) -> Iterator[Path]:
    """Yield a draft folder to fill, and rename it to `path` if the block ends without error."""
    target = _resolve(path)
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
    """Delete the drafts of `target` that a killed command left. They may hold private data."""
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
    """Return a mode that allows the owner everything, and others what `source` allows them."""
    return stat.S_IRWXU | (source.stat().st_mode & 0o777 if source and source.exists() else 0o777)


def _sync(path: Path, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _resolve(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Path.resolve raises for a loop of links


def _identity(path: Path) -> tuple[int, int] | Path:
    """Return a key that is the same for all names and links of one file."""
    try:
        status = path.stat() if path.exists() else _resolve(path).stat()  # as in missing/../a.csv
    except OSError:
        return _resolve(path)
    return status.st_dev, status.st_ino


def _is_stream(path: Path) -> bool:
    return path.exists() and not path.is_file() and not path.is_dir()


def _standard_descriptor(path: Path) -> int | None:
    """Return the file descriptor if the path names standard output or error, and else None.

    The shell may have redirected these to a regular file, which must not be replaced by renaming.
    """
    return {"/dev/stdout": 1, "/dev/fd/1": 1, "/dev/stderr": 2, "/dev/fd/2": 2}.get(str(path))


def _is_read_only(path: Path) -> bool:
    if not path.exists():
        return False
    writable = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH  # os.access allows root anything
    return not (path.stat().st_mode & writable and os.access(path, os.W_OK))


def _is_among_images(path: Path, sources: list[Path]) -> bool:
    """Tell whether a new file would be taken for a sample when an image folder is next read.

    That is so inside a class's folder, or under an image's name. A CSV file at the top is fine.
    """
    target = _resolve(path)
    looks_like_image = (mimetypes.guess_type(target.name)[0] or "").startswith("image/")
    for root in filter(Path.is_dir, sources):
        class_folders = {source.parent for source in sources if root in source.parents} - {root}
        if target.parent in map(_resolve, class_folders):
            return True
        if looks_like_image and target.is_relative_to(_resolve(root)):
            return True
    return False
