"""A folder of images as a data set."""

import logging
import os
import re
import unicodedata
from pathlib import Path

import numpy as np
from natsort import natsorted

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.images.layouts import IMAGE_ENDING, labels_of, splits_of
from sgr_cli.datasets.images.pictures import ImageFiles, UnreadableImage, check_image

_FORMATS = "a .csv, .tsv, .xlsx, .parquet, .json, .jsonl, .arff, .npy, .npz or .mat file"
_SIGNATURES = (b"GIF87a", b"GIF89a", b"\x89PNG", b"\xff\xd8\xff")  # no text starts like these
# Extended Yale B ships unlit and spoilt shots under these names.
_NOT_A_SAMPLE = re.compile(r"(_ambient\.pgm|\.bad|\.info)$", re.I)
log = logging.getLogger(__name__)


def read_images(source: Path, labelled: bool) -> Dataset:
    """Read a folder of images, or one image. With `labelled`, their paths give their classes."""
    root = source if source.is_dir() else source.parent
    found = _files_below(source) if source.is_dir() else [source]
    images: dict[str, Path] = {}
    skipped, damaged = [], {}
    for path in natsorted(found, key=lambda path: (path.parts, str(path))):
        name = _text(path.relative_to(root))
        try:
            is_sample = _is_sample(path, name)
        except UnreadableImage as error:
            is_sample, damaged[name] = False, error
        if not is_sample:
            skipped.append(name)
        elif images.setdefault(name, path) != path:
            raise InputError(f"Two images in {source} go by the name {name}. Rename one.")
    if not images:
        raise next(iter(damaged.values()), _no_images(source))
    if damaged:
        log.warning("Damaged images, %d in all, are left out: %s.", len(damaged), listing(damaged))
    limits.check_limit("samples", len(images), limits.SAMPLES, "Use a subset.")

    names, splits = list(images), splits_of(list(images))
    return Dataset(
        ImageFiles(list(images.values())),
        np.array(labels_of(names, splits) if labelled else []),
        names,
        splits=None if splits is None else np.array(splits),
        skipped=skipped,
        files_read=list(images.values()),
    )


def _no_images(source: Path) -> InputError:
    if source.is_dir():
        return InputError(f"{source} holds no images. Give a folder of them, or {_FORMATS}.")
    kind = f"the format {source.suffix}" if source.suffix else "a format"
    return InputError(f"{source} is in {kind} that sgr does not read. Give images, or {_FORMATS}.")


def _is_sample(path: Path, name: str) -> bool:
    """False for clutter. A damaged image raises UnreadableImage."""
    hidden = any(part.startswith(".") or part == "__MACOSX" for part in name.split("/"))
    if hidden or _NOT_A_SAMPLE.search(name) or (path.exists() and not path.is_file()):
        return False
    try:
        check_image(path)
    except UnreadableImage:
        if _claims_to_be_an_image(path):
            raise
        return False
    return True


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


def _text(path: Path) -> str:
    return unicodedata.normalize("NFC", os.fsencode(path.as_posix()).decode(errors="replace"))
