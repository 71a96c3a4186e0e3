"""A folder of images as a data set."""

import logging
import os
import re
import unicodedata
from pathlib import Path

import numpy as np

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.dataset import Dataset, with_origin
from sgr_cli.datasets.file_types import IMAGE_EXTENSION, get_extension
from sgr_cli.datasets.images.layouts import infer_labels, infer_splits
from sgr_cli.datasets.images.pixels import ImageFiles, UnreadableImage, check_image, is_image
from sgr_cli.datasets.options import DataSection
from sgr_cli.datasets.origin import Origin
from sgr_cli.datasets.parts import is_hidden

_FORMATS = "a .csv, .tsv, .xlsx, .parquet, .json, .jsonl, .arff, .npy, .npz or .mat file"
# Extended Yale B ships unlit and spoilt shots under these names.
_NOT_A_SAMPLE = re.compile(r"(_ambient\.pgm|\.bad|\.info)$", re.I)
log = logging.getLogger(__name__)


def read_images(source: Path, found: list[Path], options: DataSection) -> Dataset:
    """The images among the files `found`. Their paths give their splits and classes."""
    root = source if source.is_dir() else source.parent
    images: dict[str, Path] = {}
    skipped = []
    for path in found:
        name = _text(path.relative_to(root))
        if not _is_image(path, name):
            skipped.append(name)
        elif images.setdefault(name, path) != path:
            raise InputError(f"Two images in {source} go by the name {name}. Rename one.")
    if not images:
        raise _no_images(source)
    limits.check_limit("samples", len(images), limits.SAMPLES, "Use a subset.")
    files = list(images.values())
    origin = Origin(files=[source, *files], skipped=skipped)
    dataset = drop_damaged_images(
        Dataset(ImageFiles(files), np.array([]), list(images), origin=origin)
    )
    splits = infer_splits(list(dataset.names))
    dataset.splits = None if splits is None else np.array(splits)
    if options.labels:
        return dataset
    try:
        dataset.target = np.array(infer_labels(list(dataset.names), splits))
    except InputError as error:
        return with_origin(dataset, why_unlabelled=str(error))
    return with_origin(dataset, holds_labels=True)


def drop_damaged_images(dataset: Dataset) -> Dataset:
    """Without the samples whose image files cannot be read, which are listed."""
    errors = {}
    for row, file in enumerate(dataset.files):
        try:
            check_image(file)
        except UnreadableImage as error:
            errors[row] = error
    if not errors:
        return dataset
    if len(errors) == len(dataset):
        raise errors[0]
    names = [dataset.names[row] for row in errors]
    log.warning(
        "Damaged images, or ones that Pillow cannot open, %d in all, are left out: %s.",
        len(names),
        listing(names),
    )
    whole = dataset.subset(np.delete(np.arange(len(dataset)), list(errors)))
    return with_origin(whole, skipped=[*dataset.origin.skipped, *names])


def _no_images(source: Path) -> InputError:
    if source.is_dir():
        return InputError(f"{source} holds no images or tables. Give some, or {_FORMATS}.")
    kind = f"the format {ending}" if (ending := get_extension(source)) else "a format"
    return InputError(f"{source} is in {kind} that sgr does not read. Give images, or {_FORMATS}.")


def _is_image(path: Path, name: str) -> bool:
    """Whether it is meant as an image, though it may be damaged. False for clutter."""
    if is_hidden(name) or _NOT_A_SAMPLE.search(name) or (path.exists() and not path.is_file()):
        return False
    return bool(IMAGE_EXTENSION.search(name)) or is_image(path)


def _text(path: Path) -> str:
    return unicodedata.normalize("NFC", os.fsencode(path.as_posix()).decode(errors="replace"))
