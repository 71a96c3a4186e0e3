"""Read a folder of images, or a single image, as a data set."""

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

_OTHER_FORMATS = "a .csv, .tsv, .xlsx, .parquet, .json, .jsonl, .arff, .npy, .npz or .mat file"
# Extended Yale B ships unlit and corrupted photos under these names.
_NOT_A_SAMPLE = re.compile(r"(_ambient\.pgm|\.bad|\.info)$", re.I)
log = logging.getLogger(__name__)


def read_images(source: Path, files: list[Path], options: DataSection) -> Dataset:
    """Return the images among a source's files, with the splits and classes of their paths.

    Each sample is named by its path within the source.
    """
    root = source if source.is_dir() else source.parent
    images: dict[str, Path] = {}
    skipped = []
    for file in files:
        name = _sample_name(file.relative_to(root))
        if not _is_sample(file, name):
            skipped.append(name)
        elif images.setdefault(name, file) != file:
            raise InputError(f"Two images in {source} go by the name {name}. Rename one.")
    if not images:
        raise _no_images_error(source)
    limits.check_limit("samples", len(images), limits.SAMPLES, "Use a subset.")
    origin = Origin(files=[source, *images.values()], skipped=skipped)
    dataset = Dataset(ImageFiles(list(images.values())), np.array([]), list(images), origin=origin)
    dataset = drop_damaged_images(dataset)
    splits = infer_splits(dataset.names)
    dataset.splits = None if splits is None else np.array(splits)
    if options.labels:
        return dataset
    try:
        dataset.target = np.array(infer_labels(dataset.names, splits))
    except InputError as error:  # raised only if labels are needed, which queries do without
        return with_origin(dataset, why_unlabelled=str(error))
    return with_origin(dataset, holds_labels=True)


def drop_damaged_images(dataset: Dataset) -> Dataset:
    """Return the data set without the images that cannot be read, and warn about those."""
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
    intact = dataset.subset(np.delete(np.arange(len(dataset)), list(errors)))
    return with_origin(intact, skipped=[*dataset.origin.skipped, *names])


def _no_images_error(source: Path) -> InputError:
    if source.is_dir():
        return InputError(f"{source} holds no images or tables. Give some, or {_OTHER_FORMATS}.")
    what = f"the format {extension}" if (extension := get_extension(source)) else "a format"
    return InputError(
        f"{source} is in {what} that sgr does not read. Give images, or {_OTHER_FORMATS}."
    )


def _is_sample(file: Path, name: str) -> bool:
    """Return whether the file is meant as a sample, even if it is damaged or a broken link."""
    if is_hidden(name) or _NOT_A_SAMPLE.search(name) or (file.exists() and not file.is_file()):
        return False
    return bool(IMAGE_EXTENSION.search(name)) or is_image(file)


def _sample_name(path: Path) -> str:
    """Return the path as valid Unicode that is the same on every operating system."""
    return unicodedata.normalize("NFC", os.fsencode(path.as_posix()).decode(errors="replace"))
