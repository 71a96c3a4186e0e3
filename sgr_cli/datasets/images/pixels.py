"""Decode images: to grey arrays for features, and to RGB images for display and embedding."""

import io
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, Self, TypeAlias

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError, first_line

# These are detected by content. Pillow's others need their extension, since some accept any file.
_COMMON_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "PPM", "WEBP", "JPEG2000", "AVIF")
_EXCLUDED_FORMATS = ("EPS", "WMF", "MPEG", "HDF5", "BUFR", "GRIB")  # need another program to decode
_LUMA = (0.299, 0.587, 0.114)  # as in Pillow's conversion to grey
_WHITE_IS_ZERO = 0  # a TIFF's PhotometricInterpretation
_SIGNED_INTEGER = 2  # a TIFF's SampleFormat
_END_OF_JPEG = b"\xff\xd9"


class UnreadableImage(InputError):
    """The error for a file that is not an image, or is damaged."""


@dataclass(frozen=True)
class StoredImage:
    """The bytes of an image file in a table's cell, which can be opened like a `Path`."""

    content: Any  # bytes, or a buffer that shares the table's memory
    location: str  # for messages

    def __str__(self) -> str:
        return self.location

    def open(self, mode: str = "rb") -> BinaryIO:
        return io.BytesIO(self.content)

    def read_bytes(self) -> bytes:
        return bytes(self.content)


ImageFile: TypeAlias = Path | StoredImage


@dataclass(frozen=True)
class ImageFiles:
    """A sequence of image files that are decoded on demand. Indexing gives an RGB image."""

    paths: list[Any]  # each an ImageFile
    size: tuple[int, int] | None = None  # to which the grey images are resized
    filter: str = "box"  # Pillow's resampling filter

    def __len__(self) -> int:
        return len(self.paths)

    def subset(self, rows: Iterable[int]) -> Self:
        return replace(self, paths=[self.paths[row] for row in rows])

    def grey(self) -> np.ndarray:
        """Decode all files into an array of shape (n_images, height, width)."""
        shape = self.size or read_grey(self.paths[0]).shape
        limits.check_data_size(len(self), shape[0] * shape[1])
        images = np.empty((len(self), *shape))
        for index, path in enumerate(self.paths):
            image = read_grey(path)
            if self.size:
                image = resample(image, self.size, self.filter)
            if image.shape != shape:
                raise InputError(
                    f"Images differ in size: {self.paths[0]} is {shape[0]}x{shape[1]}, and {path} "
                    f"is {image.shape[0]}x{image.shape[1]}. Give one size, as --size 32x32 or "
                    "features.size, or use --features embedding."
                )
            images[index] = image
        return images

    def __getitem__(self, row: int) -> Image.Image:
        image = _decode(self.paths[row])
        return to_rgb_image(image, 0, 1) if isinstance(image, np.ndarray) else image


class ImageStack:
    """An array of grey or RGB images. Indexing gives an RGB image, scaled like all the others."""

    def __init__(self, stack: np.ndarray) -> None:
        self._stack, self._range = stack, (float(stack.min()), float(stack.max()))

    def __getitem__(self, row: int) -> Image.Image:
        return to_rgb_image(self._stack[row], *self._range)


def is_image(path: ImageFile) -> bool:
    """Return whether the file has the header of an image."""
    try:
        with open_image(path):
            return True
    except UnreadableImage:
        return False


def check_image(path: ImageFile) -> None:
    """Raise UnreadableImage if the image is damaged. PNG and JPEG are checked without decoding."""
    with open_image(path) as image:
        if image.format == "PNG":
            image.verify()
        elif image.format != "JPEG" or _last_bytes(path, len(_END_OF_JPEG)) != _END_OF_JPEG:
            image.load()


def _last_bytes(path: ImageFile, count: int) -> bytes:
    with path.open("rb") as file:
        file.seek(-count, os.SEEK_END)
        return file.read()


def read_grey(path: ImageFile) -> np.ndarray:
    """Return one image as an upright grey array, with black at 0 and white at 1."""
    image = _decode(path)
    return image if isinstance(image, np.ndarray) else np.asarray(image.convert("L"), float) / 255


def to_grey(stack: np.ndarray) -> np.ndarray:
    """Convert an array of grey or RGB images to grey floats, without rescaling."""
    if stack.ndim == 3:
        return stack.astype(float, copy=False)
    limits.check_data_size(len(stack), stack[0, ..., 0].size)
    channels = (weight * stack[..., i].astype(float) for i, weight in enumerate(_LUMA))
    return sum(channels, np.zeros(1))


def to_rgb_image(pixels: np.ndarray, lowest: float, highest: float) -> Image.Image:
    """Convert a grey or RGB array to an RGB image, given the range of the whole data set."""
    black = min(lowest, 0)
    # Values that reach into the top half of a byte are bytes. Others are stretched to fill one.
    white = 255 if black == 0 and 127 < highest <= 255 else highest
    levels = (pixels.astype(float) - black) * (255 / (white - black or 1))
    return Image.fromarray(levels.round().clip(0, 255).astype(np.uint8)).convert("RGB")


def resample(image: np.ndarray, size: tuple[int, int], filter: str) -> np.ndarray:
    """Resize a grey image to (height, width) with the named Pillow filter."""
    if image.shape == tuple(size):
        return image
    height, width = size
    original = Image.fromarray(np.ascontiguousarray(image, dtype=np.float32))
    return np.asarray(original.resize((width, height), Image.Resampling[filter.upper()]), float)


@contextmanager
def open_image(path: ImageFile) -> Iterator[Image.Image]:
    """Open an image within the limit on pixels, and turn any failure into UnreadableImage."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about odd metadata, or a size that is refused below
            formats = _formats_to_try(path.suffix if isinstance(path, Path) else "")
            with path.open("rb") as file, Image.open(file, formats=formats) as image:
                pixels = image.width * image.height
                limits.check_limit(f"pixels in {path}", pixels, limits.IMAGE_PIXELS, "Shrink it.")
                yield image
    except (InputError, MemoryError):
        raise
    except Image.DecompressionBombError as error:
        raise InputError(
            f"Too many pixels in {path}: the limit is {limits.IMAGE_PIXELS:,}. Shrink it."
        ) from error
    except Exception as error:  # each decoder has errors of its own
        is_unknown = isinstance(error, UnidentifiedImageError)
        cause = "it is in no known format" if is_unknown else first_line(error)
        raise UnreadableImage(
            f"Cannot read the image {path}: {cause}. Replace it or remove it."
        ) from error


@cache
def _formats_to_try(extension: str) -> list[str]:
    names = (*_COMMON_FORMATS, Image.registered_extensions().get(extension.lower(), ""))
    return [name for name in names if name in Image.OPEN and name not in _EXCLUDED_FORMATS]


def _decode(path: ImageFile) -> Image.Image | np.ndarray:
    """Return the upright image: in RGB on white, or as grey from 0 to 1 if it has over 8 bits."""
    with open_image(path) as file:
        if file.format == "TIFF" and getattr(file, "is_animated", False):
            raise InputError(f"{path} holds several images. Save each as a file of its own.")
        image = ImageOps.exif_transpose(file)
        if image.mode == "F" or image.mode.startswith("I"):
            grey = np.asarray(image, float)
            if not np.isfinite(grey).all():
                raise InputError(f"{path} holds NaN or infinity. Correct it or remove it.")
            tags = getattr(file, "tag_v2", {})
            grey = _scale_floats(grey) if image.mode == "F" else _scale_integers(grey, tags)
            # Pillow inverts such a TIFF only if it has at most 8 bits.
            is_negative = tags.get(ExifTags.Base.PhotometricInterpretation) == _WHITE_IS_ZERO
            return 1 - grey if is_negative else grey
        if image.has_transparency_data:
            background = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(background, image.convert("RGBA"))
        return image.convert("RGB")


def _scale_integers(grey: np.ndarray, tags: Mapping[int, Any]) -> np.ndarray:
    """Scale to [0, 1] by the depth that a TIFF's tags state. Other formats have 16 bits."""
    levels = 2 ** tags.get(ExifTags.Base.BitsPerSample, [16])[0]
    is_signed = _SIGNED_INTEGER in tags.get(ExifTags.Base.SampleFormat, ())
    offset = levels // 2 if is_signed else 0
    return (grey + offset) % levels / (levels - 1)  # Pillow reads even unsigned 32 bits as signed


def _scale_floats(grey: np.ndarray) -> np.ndarray:
    """Scale to about [0, 1]. The file states no white, so take 1, 255 or 65535, with some slack."""
    return grey / next((white for white in (1, 255) if grey.max() < 2 * white), 65535)
