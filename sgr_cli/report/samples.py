"""A sample as a page shows it. The macro in templates/samples.html draws one."""

import io
from dataclasses import dataclass

from PIL import Image

from sgr_cli.datasets.dataset import Dataset, format_row
from sgr_cli.report.html import data_url

_THUMBNAIL = (192, 192)
_MOST_CHARACTERS = 600
_MOST_CELLS = 40


@dataclass(frozen=True)
class Sample:
    name: str
    picture: str | None  # an address that holds the image itself
    texts: list[str]  # of a table's text columns
    values: list[tuple[str, str]]  # of its other columns, by name
    n_left_out: int  # columns past those shown


def show(dataset: Dataset, row: int) -> Sample:
    """A thumbnail in colour, or a row's texts and values. A bare vector has only its name."""
    picture = None if dataset.pictures is None else dataset.pictures[row]
    cells = {} if picture else format_row(dataset, row)
    texts = [cells.pop(name) for name in list(cells) if dataset.roles.get(name) == "text"]
    return Sample(
        str(dataset.names[row]),
        thumbnail(picture) if picture else None,
        [_shortened(text) for text in texts if text],
        [(name, _shortened(value)) for name, value in list(cells.items())[:_MOST_CELLS]],
        max(len(cells) - _MOST_CELLS, 0),
    )


def thumbnail(picture: Image.Image) -> str:
    """Shrunk photos go as JPEG, which keeps a page small. Small images keep every pixel."""
    small = picture.convert("RGB")
    small.thumbnail(_THUMBNAIL)
    kind = "png" if small.size == picture.size else "jpeg"
    buffer = io.BytesIO()
    small.save(buffer, kind)
    return data_url(f"image/{kind}", buffer.getvalue())


def _shortened(text: str) -> str:
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}…"
