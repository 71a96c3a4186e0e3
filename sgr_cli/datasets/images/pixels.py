"""The pixels of image files and of arrays, in grey for features and in colour for people."""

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

# Pillow's other formats are known only by a file's ending, since some of them claim any file.
_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "PPM", "WEBP", "JPEG2000", "AVIF")
_NO_PICTURES = ("EPS", "WMF", "MPEG", "HDF5", "BUFR", "GRIB")  # which need another program
_LUMA = (0.299, 0.587, 0.114)  # as in Pillow's conversion to grey
_WHITE_IS_ZERO, _SIGNED = 0, 2  # of the tags of a TIFF
_END_OF_JPEG = b"\xff\xd9"


class UnreadableImage(InputError):
    """A file that is no image, or a damaged one."""


@dataclass(frozen=True)
class StoredImage:
    """An image file's bytes, held in a table. It is read as a `Path` is."""

    content: Any  # bytes, or a buffer that shares the table's memory
    place: str  # where it is, for messages

    def __str__(self) -> str:
        return self.place

    def open(self, mode: str = "rb") -> BinaryIO:
        return io.BytesIO(self.content)

    def read_bytes(self) -> bytes:
        return bytes(self.content)


ImageFile: TypeAlias = Path | StoredImage


@dataclass(frozen=True)
class ImageFiles:
    """Images that are not decoded until their pixels are asked for."""

    paths: list[Any]  # each an ImageFile
    size: tuple[int, int] | None = None  # of the grey images
    filter: str = "box"

    def __len__(self) -> int:
        return len(self.paths)

    def subset(self, rows: Iterable[int]) -> Self:
        return replace(self, paths=[self.paths[row] for row in rows])

    def grey(self) -> np.ndarray:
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
        image = _read(self.paths[row])
        return to_rgb_image(image, 0, 1) if isinstance(image, np.ndarray) else image


class ImageStack:
    """A stack of grey or RGB values, as RGB images on one scale."""

    def __init__(self, stack: np.ndarray) -> None:
        self._stack, self._range = stack, (float(stack.min()), float(stack.max()))

    def __getitem__(self, row: int) -> Image.Image:
        return to_rgb_image(self._stack[row], *self._range)


def is_image(path: ImageFile) -> bool:
    """Whether it starts as an image does."""
    try:
        with open_image(path):
            return True
    except UnreadableImage:
        return False


def check_image(path: ImageFile) -> None:
    """Raise UnreadableImage unless the image is whole. The usual formats need no decoding."""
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
    """One image, upright, with black at 0 and white at 1."""
    image = _read(path)
    return image if isinstance(image, np.ndarray) else np.asarray(image.convert("L"), float) / 255


def to_grey(stack: np.ndarray) -> np.ndarray:
    """A stack of grey or RGB images in grey, on its own scale."""
    if stack.ndim == 3:
        return stack.astype(float, copy=False)
    limits.check_data_size(len(stack), stack[0, ..., 0].size)
    return sum(
        (weight * stack[..., i].astype(float) for i, weight in enumerate(_LUMA)), np.zeros(1)
    )


def to_rgb_image(pixels: np.ndarray, lowest: float, highest: float) -> Image.Image:
    """Grey or RGB values as an RGB image, given the range of all the data's values."""
    black = min(lowest, 0)
    # Values that reach into the top half of a byte are bytes. Others are stretched to fill one.
    white = 255 if black == 0 and 127 < highest <= 255 else highest
    levels = (pixels.astype(float) - black) * (255 / (white - black or 1))
    return Image.fromarray(levels.round().clip(0, 255).astype(np.uint8)).convert("RGB")


def resample(image: np.ndarray, size: tuple[int, int], name: str) -> np.ndarray:
    """Shrink or stretch to (height, width) with the named Pillow filter."""
    if image.shape == tuple(size):
        return image
    picture = Image.fromarray(np.ascontiguousarray(image, dtype=np.float32))
    return np.asarray(picture.resize((size[1], size[0]), Image.Resampling[name.upper()]), float)


@contextmanager
def open_image(path: ImageFile) -> Iterator[Image.Image]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of odd metadata, and of a size that is refused below
            formats = _formats(path.suffix if isinstance(path, Path) else "")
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
def _formats(ending: str) -> list[str]:
    named = Image.registered_extensions().get(ending.lower())
    return [x for x in (*_FORMATS, named) if x and x in Image.OPEN and x not in _NO_PICTURES]


def _read(path: ImageFile) -> Image.Image | np.ndarray:
    """Upright and laid on white: an RGB image, or grey from 0 to 1 where 8 bits are too few."""
    with open_image(path) as file:
        if file.format == "TIFF" and getattr(file, "is_animated", False):
            raise InputError(f"{path} holds several images. Save each as a file of its own.")
        image = ImageOps.exif_transpose(file)
        if image.mode == "F" or image.mode.startswith("I"):
            grey = np.asarray(image, float)
            if not np.isfinite(grey).all():
                raise InputError(f"{path} holds NaN or infinity. Correct it or remove it.")
            tags = getattr(file, "tag_v2", {})
            grey = grey / _white_of_floats(grey) if image.mode == "F" else _of_integers(grey, tags)
            # Pillow turns such a TIFF round only up to 8 bits.
            is_negative = tags.get(ExifTags.Base.PhotometricInterpretation) == _WHITE_IS_ZERO
            return 1 - grey if is_negative else grey
        if image.has_transparency_data:
            ground = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(ground, image.convert("RGBA"))
        return image.convert("RGB")


def _of_integers(grey: np.ndarray, tags: Mapping[int, Any]) -> np.ndarray:
    """From 0 to 1 over the range that a TIFF's tags state. Other formats have 16 bits."""
    levels = 2 ** tags.get(ExifTags.Base.BitsPerSample, [16])[0]
    is_signed = _SIGNED in tags.get(ExifTags.Base.SampleFormat, ())
    return (grey + is_signed * levels // 2) % levels / (levels - 1)  # Pillow signs all 32 bits


def _white_of_floats(grey: np.ndarray) -> float:
    """A float image states no scale. Take the usual one that fits, with room for overshoot."""
    return next((white for white in (1, 255) if grey.max() < 2 * white), 65535)
