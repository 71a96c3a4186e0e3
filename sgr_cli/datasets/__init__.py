"""Reading data sets, built in or from files."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

from sgr_cli.datasets.arrays import as_images, read_mat, read_npz
from sgr_cli.datasets.builtin import BUILT_IN, REMOTE_FILES, locate
from sgr_cli.datasets.dataset import Dataset, ReadOptions
from sgr_cli.datasets.images import read_images
from sgr_cli.datasets.tables import read_table
from sgr_cli.errors import InputError

# By the file's ending. Folders, and files with any other ending, are read as images.
READERS: dict[str, Callable[[Path, ReadOptions], Dataset]] = {
    ".mat": read_mat,
    ".npz": read_npz,
    ".csv": read_table,
    ".tsv": read_table,
    ".txt": read_table,
}
_LARGEST_VALUE = 1e30  # images are resized in single precision


def load_dataset(
    source: str | os.PathLike[str],
    *,
    label: str | None = None,
    variable: str | None = None,
    image_shape: tuple[int, int] | None = None,
    size: tuple[int, int] | None = None,
) -> Dataset:
    """Read a built-in data set, or a path. The result has `data`, `target` and `images`.

    `label`, `variable` and `image_shape` are as in a config's `data` section. `size` is the
    (height, width) that image files are resized to, which a folder of mixed sizes needs.

    >>> digits = load_dataset("digits")
    >>> digits.data.shape, digits.images.shape
    ((1797, 64), (1797, 8, 8))
    """
    dataset = read_source(source, ReadOptions(label, variable, image_shape, size))
    _ = dataset.images  # so that a damaged image is an error here, and not at some later use
    return dataset


def read_source(source: str | os.PathLike[str], options: ReadOptions) -> Dataset:
    if source == "digits":
        from sklearn.datasets import load_digits

        digits = load_digits()
        return Dataset(np.ascontiguousarray(digits.images), digits.target)
    try:
        path = _find(source)
        reader = read_images if path.is_dir() else READERS.get(path.suffix.lower(), read_images)
        dataset = reader(path, options)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or source}: {error.strerror}.") from error
    if dataset.files:
        return dataset
    dataset.files_read.append(path)
    if dataset.images is None and options.image_shape:
        dataset.images = as_images(dataset.data, options.image_shape)
    largest = np.maximum(dataset.data.max(axis=1), -dataset.data.min(axis=1))
    for index in np.flatnonzero(~(largest < _LARGEST_VALUE)).tolist():
        raise InputError(
            f"Sample {dataset.names[index]} of {path} holds NaN, infinity or a value beyond "
            f"{_LARGEST_VALUE:g}. Mend it or remove it."
        )
    return dataset


def _find(source: str | os.PathLike[str]) -> Path:
    if isinstance(source, str) and source in REMOTE_FILES:
        return locate(REMOTE_FILES[source])
    name = os.path.expanduser(source)  # noqa: PTH111 (Path's version raises for an unknown user)
    if not name or not Path(name).exists():
        raise InputError(
            f"No such file or folder: {name}. The built-in data sets are {', '.join(BUILT_IN)}."
        )
    return Path(name)
