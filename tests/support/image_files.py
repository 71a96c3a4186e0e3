"""Small images, and helpers that write them into a folder."""

import io

import numpy as np
from PIL import Image

GRADIENT = np.arange(0, 240, 10, dtype=np.uint8).reshape(4, 6)
NOISE = np.random.default_rng(0).integers(0, 256, (32, 32), dtype=np.uint8)


def encode_image(pixels=GRADIENT, kind="PNG", mode=None, **options):
    image, buffer = Image.fromarray(pixels), io.BytesIO()
    (image.convert(mode) if mode else image).save(buffer, kind, **options)
    return buffer.getvalue()


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def write_images(folder, *names):
    return write_files(folder, dict.fromkeys(names, encode_image()))
