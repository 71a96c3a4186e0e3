"""The pixels of image files and of arrays, in grey for features and in colour for people."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError, first_line

# Pillow knows more formats, but some of them claim any file, or start another program.
_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "PPM", "WEBP")
_LUMA = (0.299, 0.587, 0.114)  # as in Pillow's conversion to grey
_WHITE_IS_ZERO = 0


@dataclass(frozen=True)
class ImageFiles:
    """Images that stay on disk until their pixels are asked for."""

    paths: list[Path]
    size: tuple[int, int] | None  # of the grey images
    filter: str

    def __len__(self) -> int:
        return len(self.paths)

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

    def picture(self, row: int) -> Image.Image:
        image = _read(self.paths[row])
        return as_picture(image, 0, 1) if isinstance(image, np.ndarray) else image


def read_grey(path: Path) -> np.ndarray:
    """One image, upright, with black at 0 and white at 1."""
    image = _read(path)
    return image if isinstance(image, np.ndarray) else np.asarray(image.convert("L"), float) / 255


def grey_of(stack: np.ndarray) -> np.ndarray:
    """A stack of grey or RGB images in grey, on its own scale."""
    if stack.ndim == 3:
        return stack
    limits.check_data_size(len(stack), stack[0, ..., 0].size)
    return sum(
        (weight * stack[..., i].astype(float) for i, weight in enumerate(_LUMA)), np.zeros(1)
    )


def as_picture(pixels: np.ndarray, lowest: float, highest: float) -> Image.Image:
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
def opened(path: Path) -> Iterator[Image.Image]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of odd metadata, and of a size that is refused below
            with Image.open(path, formats=_FORMATS) as image:
                pixels = image.width * image.height
                limits.check_limit(f"pixels in {path}", pixels, limits.IMAGE_PIXELS, "Shrink it.")
                yield image
    except InputError:
        raise
    except Exception as error:  # each decoder has errors of its own
        raise InputError(
            f"Cannot read the image {path}: {first_line(error)}. Replace it or remove it."
        ) from error


def _read(path: Path) -> Image.Image | np.ndarray:
    """Upright and laid on white: an RGB image, or grey from 0 to 1 where 8 bits are too few."""
    with opened(path) as file:
        if file.format == "TIFF" and getattr(file, "is_animated", False):
            raise InputError(f"{path} holds several images. Save each as a file of its own.")
        image = ImageOps.exif_transpose(file)
        if image.mode == "F" or image.mode.startswith("I"):
            grey = np.asarray(image, float)
            if not np.isfinite(grey).all():
                raise InputError(f"{path} holds NaN or infinity. Mend it or remove it.")
            grey /= _white_of_floats(grey) if image.mode == "F" else 65535
            # Pillow turns such a TIFF round only up to 8 bits.
            tags = getattr(file, "tag_v2", {})
            is_negative = tags.get(ExifTags.Base.PhotometricInterpretation) == _WHITE_IS_ZERO
            return 1 - grey if is_negative else grey
        if image.has_transparency_data:
            ground = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(ground, image.convert("RGBA"))
        return image.convert("RGB")


def _white_of_floats(grey: np.ndarray) -> float:
    """A float image states no scale. Take the usual one that fits, with room for overshoot."""
    return next((white for white in (1, 255) if grey.max() < 2 * white), 65535)
