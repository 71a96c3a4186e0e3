"""Columns that hold images, as bytes or as paths. A path is never fetched from elsewhere."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sgr_cli.datasets.file_types import IMAGE_EXTENSION
from sgr_cli.datasets.images.pixels import ImageFile, ImageFiles, StoredImage, is_image
from sgr_cli.datasets.tables.columns import Column, matches

_PATH = rf"(?i).*{IMAGE_EXTENSION.pattern.removesuffix('$')}(\?\S*)?"
_REMOTE = re.compile(r"\w\w+://|[/\\]{2}")  # a web address, or a share on the network
_CELLS_TRIED = 100


def holds_images(column: Column) -> bool:
    """Whether its cells are images, or look like their paths."""
    if column.plain_numbers is not None:
        return False
    contents, paths = _parts(column)
    if contents is not None and contents.null_count < len(contents):
        return any(is_image(file) for file in _files(column, _CELLS_TRIED) if _exists(file))
    return paths is not None and matches(paths[:_CELLS_TRIED], _PATH).mean() > 0.5


def has_files(column: Column) -> bool:
    """Whether any of the images that it names are there."""
    files = _files(column, _CELLS_TRIED)
    return any(map(_exists, files))


def images_in(column: Column) -> ImageFiles:
    return ImageFiles(_files(column, len(column.stored)))


def check_files(column: Column, images: ImageFiles) -> None:
    files = images.paths
    missing = np.array([not _exists(file) for file in files])
    if missing.any():
        column.refuse(
            missing,
            f"is no image file on this computer ({missing.sum():,} of {len(files):,} are missing)",
            "Paths start from the table's folder, and nothing is downloaded. If the images are "
            "elsewhere, give their folder as the source and this table as --labels. To do "
            "without them, name the column with --id.",
        )


def _parts(column: Column) -> tuple[pa.ChunkedArray | None, pa.ChunkedArray | None]:
    """The bytes and the paths. Hugging Face saves both, and either may be blank."""
    stored = column.stored
    parts = [stored]
    if pa.types.is_struct(stored.type):
        names = {field.name for field in stored.type} & {"bytes", "path"}
        parts = [pc.struct_field(stored, name) for name in sorted(names)]
    plain = [part for part in parts if not pa.types.is_nested(part.type)]
    contents = next((part for part in plain if "binary" in str(part.type)), None)
    paths = next(
        (part.cast(pa.large_string()) for part in plain if "string" in str(part.type)), None
    )
    return contents, paths


def _files(column: Column, count: int) -> list[Any]:
    """The first cells' images, with None for a blank or a web address."""
    table = column.table
    contents, paths = _parts(column)
    names = [] if paths is None else paths[:count].to_pylist()
    files: list[ImageFile | None] = [_local(x, table.row_folder(i)) for i, x in enumerate(names)]
    if contents is not None:
        files = files or [None] * min(count, len(contents))
        for row, cell in enumerate(contents[:count]):
            if cell.is_valid:
                files[row] = StoredImage(
                    cell.as_buffer(), f"in {table.describe_row(row)} of {table.path}"
                )
    return files


def _local(name: str | None, folder: Path) -> Path | None:
    if not name or _REMOTE.match(name):
        return None
    return folder / name.replace("\\", "/")


def _exists(file: ImageFile | None) -> bool:
    try:
        return file.is_file() if isinstance(file, Path) else file is not None
    except OSError:  # such as a name that is too long
        return False
