"""Prepare a sample for a page, where the macro in templates/samples.html draws it."""

import io
from dataclasses import dataclass

from PIL import Image

from sgr_cli.datasets.dataset import Dataset, format_row
from sgr_cli.report.html import data_url

_THUMBNAIL_SIZE = (192, 192)
_MAX_CHARACTERS = 600
_MAX_CELLS = 40


@dataclass(frozen=True)
class SamplePreview:
    """What a page shows of a sample."""

    name: str
    picture: str | None  # a data URL
    texts: list[str]  # of a table's text columns
    values: list[tuple[str, str]]  # of its other columns, by name
    n_left_out: int  # columns past those shown


def preview_sample(dataset: Dataset, row: int) -> SamplePreview:
    """Return an image's thumbnail, or a row's texts and values. A vector has only its name."""
    picture = None if dataset.pictures is None else dataset.pictures[row]
    cells = {} if picture else format_row(dataset, row)
    texts = [cells.pop(name) for name in list(cells) if dataset.roles.get(name) == "text"]
    return SamplePreview(
        str(dataset.names[row]),
        thumbnail(picture) if picture else None,
        [_truncate(text) for text in texts if text],
        [(name, _truncate(value)) for name, value in list(cells.items())[:_MAX_CELLS]],
        max(len(cells) - _MAX_CELLS, 0),
    )


def thumbnail(picture: Image.Image) -> str:
    """Encode an image as a data URL: a small one as PNG, and a large one shrunk, as JPEG."""
    small = picture.convert("RGB")
    small.thumbnail(_THUMBNAIL_SIZE)
    kind = "png" if small.size == picture.size else "jpeg"
    buffer = io.BytesIO()
    small.save(buffer, kind)
    return data_url(f"image/{kind}", buffer.getvalue())


def _truncate(text: str) -> str:
    return text if len(text) <= _MAX_CHARACTERS else f"{text[:_MAX_CHARACTERS]}…"
