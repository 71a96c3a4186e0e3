"""Which files of a folder are the parts of one data set, and the split of each."""

import os
from collections import defaultdict
from pathlib import Path

from natsort import natsorted

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError
from sgr_cli.datasets.conventions import parse_split_name
from sgr_cli.datasets.images.layouts import IMAGE_ENDING
from sgr_cli.datasets.images.pictures import is_image
from sgr_cli.datasets.kinds import ARRAY_FORMATS, TABLE_FORMATS, VAGUE_ENDINGS, format_of
from sgr_cli.datasets.packing import is_packed

_NOTES = ("dataset_info.json", "dataset_infos.json", "dataset_dict.json", "state.json")


def files_below(root: Path) -> list[Path]:
    """In the order in which people sort them, with 2.png before 10.png."""

    def refuse(error: OSError) -> None:
        raise error

    files: list[Path] = []
    visited = set()
    for folder, subfolders, names in os.walk(root, onerror=refuse, followlinks=True):
        if Path(folder).resolve() in visited:  # a link back to a folder already read
            subfolders.clear()
            continue
        visited.add(Path(folder).resolve())
        subfolders.sort()
        files += [Path(folder, name) for name in names]
        limits.check_limit(f"files in {root}", len(files), 2 * limits.SAMPLES, "Use a subset.")
    return natsorted(sorted(files, key=str), key=lambda path: path.parts[len(root.parts) :])


def is_hidden(name: str) -> bool:
    """Whether a path within a folder is hidden, or is what macOS leaves in an archive."""
    return any(step.startswith(".") or step == "__MACOSX" for step in name.split("/"))


def parts_among(files: list[Path], root: Path) -> tuple[str, dict[Path, str | None]]:
    """The format of a folder's parts, and the split of each. Nothing for a folder of images.

    If any files name a split, they are the parts. Otherwise all tables of the commonest format are.
    """
    others = {x: x.relative_to(root) for x in files if not IMAGE_ENDING.search(x.name)}
    shown = [
        path
        for path, name in others.items()
        if path.name not in _NOTES
        and not is_hidden(name.as_posix())
        and not (is_packed(path) and path.with_suffix("") in others)  # which is read instead
    ]
    splits = {path: split for path in shown if (split := _split_of(others[path]))}
    images = (
        name
        for path in files
        if not is_hidden((name := path.relative_to(root)).as_posix())
        and (path not in others or (path.suffix.lower() not in TABLE_FORMATS and is_image(path)))
    )
    # Tables may come with a figure or two, and images with a table for each split.
    if any(number >= len(splits) or _split_of(name) for number, name in enumerate(images)):
        return "", {}
    formats = {path: kind for path in splits if (kind := _readable_format(path))}
    if not formats:
        return _tables_of_one_format(shown)
    examples = {kind: path for path, kind in formats.items()}
    if len(examples) > 1:
        one, other, *_ = examples.values()
        raise InputError(f"The parts {one} and {other} have different formats. Keep one format.")
    in_order = sorted(formats, key=lambda path: ("train", "val", "test").index(splits[path]))
    return next(iter(examples)), {path: splits[path] for path in in_order}


def _tables_of_one_format(files: list[Path]) -> tuple[str, dict[Path, str | None]]:
    by_format = defaultdict(list)
    for path in files:
        if path.suffix.lower() not in VAGUE_ENDINGS:  # such as a README.txt
            by_format[_readable_format(path)].append(path)
    kind = max(TABLE_FORMATS.values(), key=lambda kind: len(by_format[kind]))
    return kind if by_format[kind] else "", dict.fromkeys(by_format[kind])


def _split_of(name: Path) -> str | None:
    """As the file's name says, or else the nearest folder's."""
    return next(filter(None, (parse_split_name(step)[0] for step in reversed(name.parts))), None)


def _readable_format(path: Path) -> str:
    try:
        name = format_of(path)
    except InputError:  # such as the archive that the folder was unpacked from
        if path.suffix.lower() != ".zip":
            raise
        return ""
    return name if name in (*TABLE_FORMATS.values(), *ARRAY_FORMATS) else ""
