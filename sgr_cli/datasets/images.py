"""Folders of images: one folder a class, or flat names such as subject01.happy."""

import os
import re
import unicodedata
from pathlib import Path

import numpy as np
from natsort import natsorted
from PIL import UnidentifiedImageError

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.dataset import Dataset, ReadOptions
from sgr_cli.datasets.pictures import ImageFiles, opened

FORMATS = "a .csv, .tsv, .xlsx, .parquet, .jsonl, .npy, .npz or .mat file"
IMAGE_ENDING = re.compile(r"\.(png|jpe?g|gif|bmp|tiff?|p[bgpn]m|webp|heic|avif|jp2)$", re.I)
_SIGNATURES = (b"GIF87a", b"GIF89a", b"\x89PNG", b"\xff\xd8\xff")  # no text starts like these
# Extended Yale B ships unlit and spoilt shots under these names.
_NOT_A_SAMPLE = re.compile(r"(_ambient\.pgm|\.bad|\.info)$", re.I)


def read_images(source: Path, options: ReadOptions) -> Dataset:
    """Read a folder of images, or one image."""
    root = source if source.is_dir() else source.parent
    found = _files_below(source) if source.is_dir() else [source]
    paths, skipped = [], []
    for path in natsorted(found, key=lambda path: (path.parts, str(path))):
        relative = path.relative_to(root)
        if _is_sample(path, relative):
            paths.append(relative)
        else:
            skipped.append(_text(relative))
    if not paths and source.is_dir():
        raise InputError(f"{source} holds no images. Give a folder of them, or {FORMATS}.")
    if not paths:
        kind = f"the format {source.suffix}" if source.suffix else "a format"
        raise InputError(
            f"{source} is in {kind} that sgr does not read. Give images, or {FORMATS}."
        )
    if options.labelled and (
        options.drop or (options.reads_labels and (options.id or options.truth))
    ):
        raise InputError(f"--id, --drop and data.truth name columns, and {source} holds images.")
    labels = _labels(paths) if options.reads_labels else []
    limits.check_limit("samples", len(paths), limits.SAMPLES, "Use a subset.")
    files = ImageFiles([root / path for path in paths], options.size, options.filter)
    names = [_text(path) for path in paths]
    return Dataset(files, np.array(labels), names, skipped=skipped, files_read=[*files.paths])


def _is_sample(path: Path, relative: Path) -> bool:
    hidden = any(part.startswith(".") or part == "__MACOSX" for part in relative.parts)
    if hidden or _NOT_A_SAMPLE.search(path.name) or (path.exists() and not path.is_file()):
        return False
    try:
        with opened(path):
            return True
    except InputError as error:
        unknown = isinstance(error.__cause__, UnidentifiedImageError | ValueError)
        if unknown and not _claims_to_be_an_image(path):
            return False
        raise


def _claims_to_be_an_image(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(IMAGE_ENDING.search(path.name)) or file.read(8).startswith(_SIGNATURES)


def _files_below(root: Path) -> list[Path]:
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
    return files


def _labels(paths: list[Path]) -> list[str]:
    """The first folder in which the images' paths differ, or else each name's prefix."""
    shared = len(Path(os.path.commonpath([path.parent for path in paths])).parts)
    loose = [path for path in paths if len(path.parts) == shared + 1]
    if len(loose) == len(paths):
        prefixes = _prefixes([_text(Path(path.name)) for path in paths])
        is_one_class_folder = shared and len(set(prefixes)) == len(paths)
        return (
            [_text(Path(path.parent.name)) for path in paths] if is_one_class_folder else prefixes
        )
    if loose:
        raise InputError(
            f"Some images are in class folders, and these are in none: {listing(loose, 3)}. "
            "Move them into a class folder, or out of the data."
        )
    classes_below = {path.parts[shared + 1] for path in paths if len(path.parts) > shared + 2}
    tops = {path.parts[shared].lower() for path in paths}
    if len(classes_below) > 1 and tops <= {"train", "test", "val", "valid", "validation"}:
        raise InputError(
            f"The folders {listing(sorted(tops))} look like parts of a split, not like classes. "
            "Give one of them as the source."
        )
    return [_text(Path(path.parts[shared])) for path in paths]


def _prefixes(names: list[str]) -> list[str]:
    """What comes before the first dot or, in a name with no such dot, the last _, - or space."""
    stems = [IMAGE_ENDING.sub("", name) for name in names]
    # In yaleB01_P00A+000E-20 the - is a sign. Only _ separates where + or - follow a capital.
    has_signs = all(re.search(r"_[^_]*[A-Z][-+]\d+[A-Z][-+]\d+$", stem) for stem in stems)
    last_part = r"_+[^_]*$" if has_signs else r"(?<=.)[_\- ]+[^_\- ]*$"
    prefixes = [x.split(".")[0] if "." in x else re.sub(last_part, "", x) for x in stems]

    parts = [[*re.split(r"(?<=.)[_\- ]+", prefix, maxsplit=1), ""] for prefix in set(prefixes)]
    heads, tails = {x[0] for x in parts}, {x[1] for x in parts}
    # Where most heads come with most tails, as in s1_left and s2_left, a tail may be a pose.
    is_crossed = len(tails) > 1 and len(parts) >= 0.75 * len(heads) * len(tails)
    is_too_fine = len(parts) > len(names) / 2 >= 2 * len(heads)
    if 1 < len(heads) < len(parts) and (is_crossed or is_too_fine):
        raise InputError(
            f"The images' names could mean {len(heads)} classes ({listing(natsorted(heads), 3)}) "
            f"or {len(parts)} ({listing(natsorted(set(prefixes)), 3)}). Put each class in a "
            "folder of its own, or give the labels with --labels."
        )
    return prefixes


def _text(path: Path) -> str:
    return unicodedata.normalize("NFC", os.fsencode(path.as_posix()).decode(errors="replace"))
