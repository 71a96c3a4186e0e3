"""Decoding images."""

import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from support.image_files import GRADIENT, NOISE, encode_image, write_files

from sgr_cli import load_dataset
from sgr_cli.common.errors import InputError
from sgr_cli.datasets import read_dataset
from sgr_cli.datasets.digests import find_duplicates
from sgr_cli.datasets.options import DataSection


def test_all_depths_and_modes_share_one_grey_scale(tmp_path):
    deep, shallow = np.array([[0, 32768, 65535]], np.uint16), np.array([[0, 128, 255]], np.uint8)
    files = {f"a.{kind}16": encode_image(deep, kind) for kind in ("PNG", "TIFF", "PPM")}
    files |= {
        f"a.{mode}": encode_image(shallow, mode=mode) for mode in ("L", "LA", "RGB", "RGBA", "P")
    }
    files["a.10bit"] = b"P5 3 1 1023\n" + struct.pack(">3H", 0, 512, 1023)
    files["a.float"] = encode_image(np.array([[0, 0.5, 1]], np.float32), "TIFF")
    np.testing.assert_allclose(
        load_dataset(write_files(tmp_path, files)).data, [[0, 0.5, 1]] * len(files), atol=0.003
    )


@pytest.mark.parametrize("mode", ["RGBA", "LA"])
def test_a_transparent_background_becomes_white(tmp_path, mode):
    strokes = np.zeros((4, 6, 4), np.uint8)
    strokes[..., 3] = 255 - GRADIENT
    dataset = load_dataset(write_files(tmp_path, {"a.png": encode_image(strokes, mode=mode)}))
    np.testing.assert_array_equal(dataset.images[0], GRADIENT / 255)
    np.testing.assert_array_equal(dataset.pictures[0].convert("L"), GRADIENT)


def encode_tiff(values, bits, is_signed):
    """One row of grey values, which Pillow cannot write at these depths."""
    if bits == 12:
        pixels = bytes.fromhex("".join(f"{value:03x}" for value in values))
    else:
        pixels = np.array(values, f"<{'ui'[is_signed]}{bits // 8}").tobytes()
    tags = {256: len(values), 257: 1, 258: bits, 262: 1, 273: 8, 279: len(pixels)}
    tags[339] = 1 + is_signed
    entries = b"".join(struct.pack("<HHII", tag, 3, 1, value) for tag, value in tags.items())
    start = b"II*\0" + struct.pack("<I", 8 + len(pixels))
    return start + pixels + struct.pack("<H", len(tags)) + entries + bytes(4)


@pytest.mark.parametrize(("bits", "is_signed"), [(12, 0), (16, 0), (16, 1), (32, 0), (32, 1)])
def test_a_tiff_is_scaled_by_the_depth_that_it_states(tmp_path, bits, is_signed):
    values = [third * (2**bits - 1) // 3 - is_signed * 2 ** (bits - 1) for third in range(4)]
    dataset = load_dataset(write_files(tmp_path, {"a.tif": encode_tiff(values, bits, is_signed)}))
    np.testing.assert_allclose(dataset.data, [[0, 1 / 3, 2 / 3, 1]])


@pytest.mark.parametrize("ending", ["avif", "jp2", "tga", "pcx", "qoi"])
def test_whatever_pillow_opens_is_read(tmp_path, ending):
    if not (kind := Image.registered_extensions().get(f".{ending}")) or kind not in Image.SAVE:
        pytest.skip("this Pillow cannot write the format")
    Image.new("RGB", (8, 8), "grey").save(tmp_path / f"a.{ending}")
    np.testing.assert_allclose(load_dataset(tmp_path).data, np.full((1, 64), 0.5), atol=0.02)


def test_float_and_inverted_tiffs_match_the_8_bit_image(tmp_path):
    negative = encode_image(65535 - GRADIENT.astype(np.uint16) * 257, "TIFF")
    tag = struct.pack("<HHI", 262, 3, 1)  # which says whether 0 is black (1) or white (0)
    files = {
        f"a.{n}": encode_image(GRADIENT / np.float32(255 / n), "TIFF") for n in (1, 255, 65535)
    }
    files["a.negative"] = negative.replace(tag + b"\1", tag + b"\0")
    dataset = load_dataset(write_files(tmp_path, files))
    np.testing.assert_allclose(dataset.images, [GRADIENT / 255] * 4, atol=1e-6)
    assert all(np.array_equal(dataset.pictures[row].convert("L"), GRADIENT) for row in range(4))


def test_images_of_mixed_sizes_are_read_without_being_decoded(tmp_path):
    colour = np.dstack([NOISE, NOISE.T, NOISE[::-1]])
    write_files(
        tmp_path,
        {"a/1.png": encode_image(colour), "a/2.png": encode_image(), "b/1.png": encode_image()},
    )
    dataset = read_dataset(DataSection(source=str(tmp_path)))
    assert dataset.has_images and find_duplicates(dataset) == [["a/2.png", "b/1.png"]]
    np.testing.assert_array_equal(dataset.pictures[0], colour)


def test_a_multi_page_tiff_is_refused(tmp_path):
    stack = encode_image(
        kind="TIFF", save_all=True, append_images=[Image.fromarray(GRADIENT[::-1])]
    )
    with pytest.raises(InputError, match=r"a\.tif holds several"):
        load_dataset(write_files(tmp_path, {"a.tif": stack}))


def test_a_photo_is_turned_upright_before_it_is_resized(tmp_path):
    upright = np.kron(GRADIENT, np.ones((8, 8), np.uint8))
    exif = Image.Exif()
    exif[0x0112] = 6
    write_files(
        tmp_path, {"a.jpg": encode_image(np.rot90(upright), "JPEG", exif=exif, quality=100)}
    )
    image = load_dataset(tmp_path, size=GRADIENT.shape).images[0]
    np.testing.assert_allclose(image, GRADIENT / 255, atol=0.01)


def test_mixed_sizes_need_a_size(tmp_path):
    write_files(
        tmp_path, {"a.png": encode_image(), "b.png": encode_image(GRADIENT.repeat(2, axis=0))}
    )
    with pytest.raises(InputError, match=r"a\.png is 4x6, and .*b\.png is 8x6.*--size"):
        load_dataset(tmp_path)
    np.testing.assert_allclose(load_dataset(tmp_path, size=(4, 6)).images, [GRADIENT / 255] * 2)


@pytest.mark.parametrize("side", [8_000, 100_000])
def test_a_huge_image_is_refused_from_its_header(tmp_path, side):
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0)
    content = (
        encode_image()[:12] + header + struct.pack(">I", zlib.crc32(header)) + encode_image()[33:]
    )
    with pytest.raises(InputError, match=r"huge\.png.*limit"):
        load_dataset(write_files(tmp_path, {"huge.png": content}))


@settings(max_examples=200)
@given(
    kind=st.sampled_from(["PNG", "JPEG", "GIF", "BMP", "TIFF", "PPM", "WEBP"]),
    start=st.integers(0, 200),
    removed=st.integers(0, 4) | st.just(10**6),
    added=st.binary(max_size=4) | st.binary(max_size=200),
)
def test_a_damaged_image_gives_a_result_or_a_message(tmp_path_factory, kind, start, removed, added):
    whole = encode_image(kind=kind)
    folder = tmp_path_factory.getbasetemp() / "damaged-image"
    write_files(folder, {"a.png": whole[:start] + added + whole[start + removed :]})
    try:
        dataset = load_dataset(folder, size=(2, 2))
    except InputError as error:
        assert "a.png" in str(error)
    else:
        assert dataset.data.shape == (1, 4) and np.isfinite(dataset.data).all()
