"""Columns that hold images, as bytes or as local paths. Nothing is ever downloaded."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sgr_cli.datasets.file_types import IMAGE_EXTENSION
from sgr_cli.datasets.images.pixels import ImageFile, ImageFiles, StoredImage, is_image
from sgr_cli.datasets.tables.columns import Column
from sgr_cli.datasets.tables.patterns import matches

_IMAGE_PATH = rf"(?i).*{IMAGE_EXTENSION.pattern.removesuffix('$')}(\?\S*)?"
_REMOTE = re.compile(r"\w\w+://|[/\\]{2}")  # a web address, or a share on the network
_N_CELLS_SAMPLED = 100


def holds_images(column: Column) -> bool:
    """Whether the first cells are images, or look like the paths of images."""
    if column.plain_numbers is not None:
        return False
    contents, paths = _bytes_and_paths(column)
    if contents is not None and contents.null_count < len(contents):
        return any(is_image(file) for file in _files(column, _N_CELLS_SAMPLED) if _exists(file))
    return paths is not None and matches(paths[:_N_CELLS_SAMPLED], _IMAGE_PATH).mean() > 0.5


def any_image_exists(column: Column) -> bool:
    return any(map(_exists, _files(column, _N_CELLS_SAMPLED)))


def image_files(column: Column) -> ImageFiles:
    return ImageFiles(_files(column, len(column.stored)))


def check_images_exist(column: Column, images: ImageFiles) -> None:
    """Refuse the column if any of its `images` is missing."""
    is_missing = np.array([not _exists(file) for file in images.paths])
    if is_missing.any():
        column.refuse(
            is_missing,
            "is not an image file on this computer "
            f"({is_missing.sum():,} of {len(is_missing):,} are missing)",
            "Paths start from the table's folder, and nothing is downloaded. If the images are "
            "elsewhere, give their folder as the source and this table as --labels. To do "
            "without them, name the column with --id.",
        )


def _bytes_and_paths(column: Column) -> tuple[pa.ChunkedArray | None, pa.ChunkedArray | None]:
    """Return the images' bytes and their paths, or None. Hugging Face stores both in a struct."""
    stored = column.stored
    fields = [stored]
    if pa.types.is_struct(stored.type):
        names = {field.name for field in stored.type} & {"bytes", "path"}
        fields = [pc.struct_field(stored, name) for name in sorted(names)]
    flat = [field for field in fields if not pa.types.is_nested(field.type)]
    contents = next((field for field in flat if "binary" in str(field.type)), None)
    paths = next((field for field in flat if "string" in str(field.type)), None)
    return contents, None if paths is None else paths.cast(pa.large_string())


def _files(column: Column, n_rows: int) -> list[Any]:
    """Return the images of the first rows, with None for a blank or a remote path."""
    table = column.table
    contents, paths = _bytes_and_paths(column)
    files: list[ImageFile | None] = [None] * min(n_rows, len(column.stored))
    if paths is not None:
        for row, path in enumerate(paths[:n_rows].to_pylist()):
            if path and not _REMOTE.match(path):
                files[row] = table.row_folder(row) / path.replace("\\", "/")
    if contents is not None:
        for row, cell in enumerate(contents[:n_rows]):
            if cell.is_valid:
                files[row] = StoredImage(
                    cell.as_buffer(), f"in {table.describe_row(row)} of {table.path}"
                )
    return files


def _exists(file: ImageFile | None) -> bool:
    try:
        return file.is_file() if isinstance(file, Path) else file is not None
    except OSError:  # such as a name that is too long
        return False
