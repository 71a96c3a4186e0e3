"""Find the files of a source, and decide whether they are tables, arrays or images.

A folder of tables or arrays is one data set in several *parts*, such as train.csv and test.csv,
or Parquet shards. The name of a part, or of a folder above it, may state its split.
"""

import os
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from natsort import natsorted

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError
from sgr_cli.datasets.compression import is_compressed
from sgr_cli.datasets.conventions import parse_split_name
from sgr_cli.datasets.file_types import (
    ARRAY_FORMATS,
    GENERIC_EXTENSIONS,
    IMAGE_EXTENSION,
    TABLE_EXTENSIONS,
    TABLE_FORMATS,
    detect_format,
)
from sgr_cli.datasets.images.pixels import is_image
from sgr_cli.datasets.unsupported import detect_supported_format

_HUGGING_FACE_FILES = ("dataset_info.json", "dataset_infos.json", "dataset_dict.json", "state.json")
_SPLIT_ORDER = ("train", "val", "test")
Parts = dict[Path, str | None]  # each file's split, if it has one


@dataclass(frozen=True)
class SourceFiles:
    """What was found at the path of a source."""

    path: Path
    format: str  # one of TABLE_FORMATS or ARRAY_FORMATS, or "" if it can only be images
    files: list[Path]  # the file itself, or all files below the folder
    parts: Parts = field(default_factory=dict)  # empty unless it is a folder of tables or arrays

    @property
    def skipped(self) -> list[str]:
        """The relative paths of the visible files that lie beside the parts."""
        unused = (file for file in self.files if self.parts and file not in self.parts)
        names = (file.relative_to(self.path).as_posix() for file in unused)
        return [name for name in names if not is_hidden(name)]


def find_source_files(path: Path, labels_file: Path | None = None) -> SourceFiles:
    """Inspect a file or a folder. A separate `labels_file` in the folder is never a part."""
    if not path.is_dir():
        return SourceFiles(path, detect_supported_format(path), [path])
    files = candidates = _list_files(path)
    if labels_file:
        labels = labels_file.resolve()
        candidates = [f for f in files if f.name != labels.name or f.resolve() != labels]
    file_format, parts = _find_parts(candidates, path)
    return SourceFiles(path, file_format, files, parts)


def is_hidden(name: str) -> bool:
    """Return whether a relative path is hidden, or is what macOS leaves in an archive."""
    return any(step.startswith(".") or step == "__MACOSX" for step in name.split("/"))


def _list_files(root: Path) -> list[Path]:
    """Return all files below a folder in natural order, with 2.png before 10.png."""

    def reraise(error: OSError) -> None:
        raise error

    files: list[Path] = []
    visited = set()
    for folder, subfolders, names in os.walk(root, onerror=reraise, followlinks=True):
        if Path(folder).resolve() in visited:  # a link back to a folder already read
            subfolders.clear()
            continue
        visited.add(Path(folder).resolve())
        subfolders.sort()
        files += [Path(folder, name) for name in names]
        limits.check_limit(f"files in {root}", len(files), 2 * limits.SAMPLES, "Use a subset.")
    return natsorted(sorted(files, key=str), key=lambda path: path.parts[len(root.parts) :])


def _find_parts(files: list[Path], root: Path) -> tuple[str, Parts]:
    """Return the format of a folder's parts, and the parts. Both are empty for images.

    If any files name a split, they are the parts. Otherwise all tables of the commonest format are.
    """
    names = {f: f.relative_to(root) for f in files if not IMAGE_EXTENSION.search(f.name)}
    candidates = [
        file
        for file, name in names.items()
        if file.name not in _HUGGING_FACE_FILES
        and not is_hidden(name.as_posix())
        and not (is_compressed(file) and file.with_suffix("") in names)  # a.csv.gz beside a.csv
    ]
    splits = {file: split for file in candidates if (split := _infer_split(names[file]))}
    if _images_are_the_samples(files, root, n_split_files=len(splits)):
        return "", {}

    formats = {file: name for file in splits if (name := _readable_format(file))}
    if not formats:
        return _tables_of_commonest_format(candidates)
    example_by_format = {name: file for file, name in formats.items()}
    if len(example_by_format) > 1:
        one, other, *_ = example_by_format.values()
        raise InputError(f"The parts {one} and {other} have different formats. Keep one format.")
    ordered = sorted(formats, key=lambda file: _SPLIT_ORDER.index(splits[file]))
    return formats[ordered[0]], {file: splits[file] for file in ordered}


def _images_are_the_samples(files: list[Path], root: Path, n_split_files: int) -> bool:
    """Return whether any image lies in a split, or images outnumber the files that name one.

    Tables may come with a figure or two, and images may come with a table for each split.
    """
    n_images = 0
    for file in files:
        name = file.relative_to(root)
        if is_hidden(name.as_posix()) or file.suffix.lower() in TABLE_EXTENSIONS:
            continue
        if IMAGE_EXTENSION.search(file.name) or is_image(file):
            n_images += 1
            if n_images > n_split_files or _infer_split(name):
                return True
    return False


def _tables_of_commonest_format(files: list[Path]) -> tuple[str, Parts]:
    """Return the table format that most files have, and those files, without splits."""
    by_format = defaultdict(list)
    for file in files:
        if file.suffix.lower() not in GENERIC_EXTENSIONS:  # a README.txt is not a table
            by_format[_readable_format(file)].append(file)
    commonest = max(TABLE_FORMATS, key=lambda name: len(by_format[name]))
    return (commonest, dict.fromkeys(by_format[commonest])) if by_format[commonest] else ("", {})


def _infer_split(name: Path) -> str | None:
    """Return the split that the file's name states, or else the nearest folder's name."""
    return next(filter(None, (parse_split_name(step)[0] for step in reversed(name.parts))), None)


def _readable_format(path: Path) -> str:
    """Return the format of a table or an array, and "" for any other file."""
    try:
        name = detect_format(path)
    except InputError:
        if path.suffix.lower() == ".zip":  # such as the archive that the folder came from
            return ""
        raise
    return name if name in (*TABLE_FORMATS, *ARRAY_FORMATS) else ""
