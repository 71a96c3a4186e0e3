import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from sgr_cli import load_dataset
from sgr_cli.common import limits
from sgr_cli.common.errors import InputError
from sgr_cli.datasets import read_dataset, read_samples
from sgr_cli.datasets.digests import find_duplicates
from sgr_cli.datasets.options import DataSection

PICTURE = np.arange(0, 240, 10, dtype=np.uint8).reshape(4, 6)
GRAIN = np.random.default_rng(0).integers(0, 256, (32, 32), dtype=np.uint8)


def encoded(pixels=PICTURE, kind="PNG", mode=None, **options):
    image, buffer = Image.fromarray(pixels), io.BytesIO()
    (image.convert(mode) if mode else image).save(buffer, kind, **options)
    return buffer.getvalue()


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def pictures(folder, *names):
    return write(folder, dict.fromkeys(names, encoded()))


def test_images_are_known_by_content_and_named_by_prefix(tmp_path):
    names = ["subject01.happy", "subject01.sad", "subject02.happy"]
    clutter = {".DS_Store": b"\0\0\0\1Bud1", ".DS_Store.gif": b"no", "Readme.txt": b"P1 is a face"}
    dataset = load_dataset(write(tmp_path, dict.fromkeys(names, encoded(kind="GIF")) | clutter))
    assert dataset.names == names
    assert dataset.target.tolist() == ["subject01", "subject01", "subject02"]
    assert sorted(dataset.origin.skipped) == sorted(clutter)
    np.testing.assert_array_equal(dataset.images[0], PICTURE / 255)
    np.testing.assert_array_equal(dataset.data[0], PICTURE.ravel() / 255)


def test_the_class_is_the_folder_and_spoilt_shots_are_skipped(tmp_path):
    kept = ["s2/2.pgm", "s2/10.pgm", "s10/deeper/1.pgm"]
    skipped = ["s2/s2_Ambient.pgm", "s2/3.pgm.bad", "s10/s10.info", "__MACOSX/s2/2.pgm"]
    dataset = load_dataset(write(tmp_path, dict.fromkeys(kept + skipped, encoded(kind="PPM"))))
    assert dataset.names == kept
    assert dataset.target.tolist() == ["s2", "s2", "s10"]
    assert sorted(dataset.origin.skipped) == sorted(skipped)


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (["cat.1.png", "dog.1.PNG"], ["cat", "dog"]),
        (["Ada_King_01.png", "Al-2.png", "Al (3).png"], ["Al", "Al", "Ada_King"]),
        (["unzipped/cat/1.png", "unzipped/dog/1.png"], ["cat", "dog"]),
        (["unzipped/a.happy", "unzipped/a.sad", "unzipped/b.sad"], ["a", "a", "b"]),
        (["cat/1.png", "cat/2.png"], ["cat", "cat"]),
        (["007/1.png", "Zoe\u0308/1.png"], ["007", "Zoë"]),
    ],
)
def test_labels_from_names(tmp_path, names, labels):
    assert sorted(load_dataset(pictures(tmp_path, *names)).target) == sorted(labels)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["cat/1.png", "dog/1.png", "stray.png"], "stray.png"),
        (["train/cat/1.png", "test/cat/1.png", "more/cat/1.png"], "in none: more"),
        (["cat/Zo\xeb.png", "cat/Zoe\u0308.png"], "go by the name"),
        ([], "holds no images"),
    ],
)
def test_unclear_layouts_are_refused(tmp_path, names, message):
    with pytest.raises(InputError, match=message):
        load_dataset(pictures(tmp_path, *names))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("cut.jpg", encoded(GRAIN, "JPEG")[:-300]),
        ("cut.jpg", encoded(GRAIN, "JPEG")[:30]),
        ("cut.jpg", b""),
        ("cut.png", encoded(GRAIN)[:-300]),
        ("cut.happy", encoded(GRAIN, "GIF")[:-300]),
    ],
    ids=["jpeg", "jpeg header", "empty", "png", "gif"],
)
def test_a_truncated_image_is_listed_and_skipped(tmp_path, caplog, name, content):
    write(tmp_path, {"a/good.jpg": encoded(GRAIN, "JPEG"), f"b/{name}": content})
    write(tmp_path, {"b/padded.jpg": encoded(GRAIN, "JPEG") + bytes(7)})
    dataset = load_dataset(tmp_path)
    assert (dataset.names, dataset.origin.skipped) == (
        ["a/good.jpg", "b/padded.jpg"],
        [f"b/{name}"],
    )
    assert f"1 in all, are left out: b/{name}" in caplog.text
    with pytest.raises(InputError, match=name):
        load_dataset(tmp_path / "b" / name)


@pytest.mark.parametrize(
    "expected",
    [
        {
            "train/cat/1.png": "train cat",
            "train/dog/1.png": "train dog",
            "val/cat/a_1.png": "val cat",
        },
        {
            "x/Train/cat.1.png": "train cat",
            "x/Train/dog.1.png": "train dog",
            "x/Test/dog.2.png": "test dog",
        },
        {
            "seg_train/seg_train/cat/1.png": "train cat",
            "seg_train/seg_train/dog/1.png": "train dog",
            "seg_test/seg_test/cat/1.png": "test cat",
            "seg_test/seg_test/owl/1.png": "test owl",
            "seg_pred/seg_pred/3.png": "test ",
        },
        {"train/cat.1.png": "train cat", "train/dog.1.png": "train dog", "test1/1.png": "test "},
        {"train/1/a.png": "train 1", "train/2/a.png": "train 2"}
        | {f"test/{n}.png": "test " for n in range(3)},
    ],
)
def test_split_folders_are_splits_and_the_classes_lie_below(tmp_path, expected):
    dataset = load_dataset(pictures(tmp_path, *expected))
    found = zip(dataset.names, dataset.splits, dataset.target, strict=True)
    assert {name: f"{split} {label}" for name, split, label in found} == expected


@pytest.mark.parametrize(
    "classes",
    [
        ["car", "train"],
        ["bullet_train", "freight_train"],
        ["ant", "bee", "cat", "test_tube", "train"],
    ],
)
def test_a_class_may_be_named_like_a_split(tmp_path, classes):
    dataset = load_dataset(pictures(tmp_path, *(f"{name}/1.png" for name in classes)))
    assert dataset.splits is None and dataset.target.tolist() == classes


def test_all_depths_and_modes_share_one_grey_scale(tmp_path):
    deep, shallow = np.array([[0, 32768, 65535]], np.uint16), np.array([[0, 128, 255]], np.uint8)
    files = {f"a.{kind}16": encoded(deep, kind) for kind in ("PNG", "TIFF", "PPM")}
    files |= {f"a.{mode}": encoded(shallow, mode=mode) for mode in ("L", "LA", "RGB", "RGBA", "P")}
    files["a.10bit"] = b"P5 3 1 1023\n" + struct.pack(">3H", 0, 512, 1023)
    files["a.float"] = encoded(np.array([[0, 0.5, 1]], np.float32), "TIFF")
    np.testing.assert_allclose(
        load_dataset(write(tmp_path, files)).data, [[0, 0.5, 1]] * len(files), atol=0.003
    )


@pytest.mark.parametrize("mode", ["RGBA", "LA"])
def test_strokes_on_a_transparent_ground_are_laid_on_white(tmp_path, mode):
    strokes = np.zeros((4, 6, 4), np.uint8)
    strokes[..., 3] = 255 - PICTURE
    dataset = load_dataset(write(tmp_path, {"a.png": encoded(strokes, mode=mode)}))
    np.testing.assert_array_equal(dataset.images[0], PICTURE / 255)
    np.testing.assert_array_equal(dataset.pictures[0].convert("L"), PICTURE)


def tiff(values, bits, is_signed):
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
def test_a_tiff_runs_from_0_to_1_at_the_depth_that_it_states(tmp_path, bits, is_signed):
    values = [third * (2**bits - 1) // 3 - is_signed * 2 ** (bits - 1) for third in range(4)]
    dataset = load_dataset(write(tmp_path, {"a.tif": tiff(values, bits, is_signed)}))
    np.testing.assert_allclose(dataset.data, [[0, 1 / 3, 2 / 3, 1]])


@pytest.mark.parametrize("ending", ["avif", "jp2", "tga", "pcx", "qoi"])
def test_whatever_pillow_opens_is_read(tmp_path, ending):
    if not (kind := Image.registered_extensions().get(f".{ending}")) or kind not in Image.SAVE:
        pytest.skip("this Pillow cannot write the format")
    Image.new("RGB", (8, 8), "grey").save(tmp_path / f"a.{ending}")
    np.testing.assert_allclose(load_dataset(tmp_path).data, np.full((1, 64), 0.5), atol=0.02)


def test_images_beside_the_class_folders_of_a_split_are_unlabelled(tmp_path):
    names = ["test/2.png", "test/cat/1.png", "train/cat/1.png", "train/dog/1.png"]
    assert load_dataset(pictures(tmp_path, *names)).target.tolist() == ["", "cat", "cat", "dog"]


def test_deep_tiffs_are_the_same_picture_as_at_eight_bits(tmp_path):
    negative = encoded(65535 - PICTURE.astype(np.uint16) * 257, "TIFF")
    tag = struct.pack("<HHI", 262, 3, 1)  # which says whether 0 is black (1) or white (0)
    files = {f"a.{n}": encoded(PICTURE / np.float32(255 / n), "TIFF") for n in (1, 255, 65535)}
    files["a.negative"] = negative.replace(tag + b"\1", tag + b"\0")
    dataset = load_dataset(write(tmp_path, files))
    np.testing.assert_allclose(dataset.images, [PICTURE / 255] * 4, atol=1e-6)
    assert all(np.array_equal(dataset.pictures[row].convert("L"), PICTURE) for row in range(4))


@pytest.mark.parametrize("lights", [["+000E-20", "+000E-35"], ["+000E+00", "-005E-10", "+005E+10"]])
def test_a_flat_folder_of_yale_b_has_a_class_for_each_person(tmp_path, lights):
    people = [f"yaleB{n:02}" for n in range(1, 11)]
    pictures(tmp_path, *(f"{person}_P00A{light}.pgm" for person in people for light in lights))
    assert sorted(set(load_dataset(tmp_path).target)) == people


def test_names_that_split_in_two_plausible_ways_are_shown(tmp_path):
    pictures(tmp_path, *(f"s{n}_{x}_{k}.png" for n in "123" for x in ("l", "r") for k in "12"))
    with pytest.raises(InputError, match=r"3 classes \(s1, s2, s3\) or 6 \(s1_l, .*--labels"):
        load_dataset(tmp_path)


def test_photos_of_any_size_stay_on_disk_until_asked_for(tmp_path):
    colour = np.dstack([GRAIN, GRAIN.T, GRAIN[::-1]])
    write(tmp_path, {"a/1.png": encoded(colour), "a/2.png": encoded(), "b/1.png": encoded()})
    dataset = read_dataset(DataSection(source=str(tmp_path)))
    assert dataset.has_images and find_duplicates(dataset) == [["a/2.png", "b/1.png"]]
    np.testing.assert_array_equal(dataset.pictures[0], colour)


def test_an_unknown_format_is_named_as_such(tmp_path):
    with pytest.raises(InputError, match=r"format \.sav.*\.parquet"):
        load_dataset(write(tmp_path, {"survey.sav": b"$FL2"}) / "survey.sav")


def test_a_stack_of_pages_is_refused(tmp_path):
    stack = encoded(kind="TIFF", save_all=True, append_images=[Image.fromarray(PICTURE[::-1])])
    with pytest.raises(InputError, match=r"a\.tif holds several"):
        load_dataset(write(tmp_path, {"a.tif": stack}))


def test_a_photo_is_turned_upright_before_it_is_resized(tmp_path):
    upright = np.kron(PICTURE, np.ones((8, 8), np.uint8))
    exif = Image.Exif()
    exif[0x0112] = 6
    write(tmp_path, {"a.jpg": encoded(np.rot90(upright), "JPEG", exif=exif, quality=100)})
    image = load_dataset(tmp_path, size=PICTURE.shape).images[0]
    np.testing.assert_allclose(image, PICTURE / 255, atol=0.01)


def test_mixed_sizes_need_a_size(tmp_path):
    write(tmp_path, {"a.png": encoded(), "b.png": encoded(PICTURE.repeat(2, axis=0))})
    with pytest.raises(InputError, match=r"a\.png is 4x6, and .*b\.png is 8x6.*--size"):
        load_dataset(tmp_path)
    np.testing.assert_allclose(load_dataset(tmp_path, size=(4, 6)).images, [PICTURE / 255] * 2)


def test_queries_need_no_classes(tmp_path):
    pictures(tmp_path, "loose.png", "more/1.png")
    folder, file = (DataSection(source=str(path)) for path in (tmp_path, tmp_path / "loose.png"))
    assert read_samples(folder).names == ["loose.png", "more/1.png"]
    assert read_samples(file).images.shape == (1, 4, 6)


def test_a_link_to_a_parent_is_not_followed_for_ever(tmp_path):
    pictures(tmp_path, "a/1.png", "b/1.png")
    (tmp_path / "b" / "up").symlink_to(tmp_path)
    assert load_dataset(tmp_path).names == ["a/1.png", "b/1.png"]


def test_a_folder_beside_train_is_never_taken_for_a_class(tmp_path):
    with pytest.raises(InputError, match="these are in none: rest"):
        load_dataset(pictures(tmp_path, "train/cat/1.png", "train/dog/1.png", "rest/cat/2.png"))


def test_a_broken_link_is_named(tmp_path):
    (pictures(tmp_path, "a.png") / "b.png").symlink_to(tmp_path / "gone")
    assert load_dataset(tmp_path).origin.skipped == ["b.png"]


@pytest.mark.parametrize("side", [8_000, 100_000])
def test_a_huge_image_is_refused_from_its_header(tmp_path, side):
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0)
    content = encoded()[:12] + header + struct.pack(">I", zlib.crc32(header)) + encoded()[33:]
    with pytest.raises(InputError, match=r"huge\.png.*limit"):
        load_dataset(write(tmp_path, {"huge.png": content}))


def test_too_many_images_or_too_large_a_size_is_refused(tmp_path, monkeypatch):
    pictures(tmp_path, "a.1", "a.2", "a.3")
    with pytest.raises(InputError, match="Too many features"):
        load_dataset(tmp_path, size=(10**5, 10**5))
    monkeypatch.setattr(limits, "SAMPLES", 2)
    with pytest.raises(InputError, match="Too many samples"):
        load_dataset(tmp_path)


@pytest.mark.parametrize("source", ["yael", "x" * 5000, "~nobody-has-this-name/x", "a\0b", ""])
def test_a_source_that_is_not_there_is_refused(source):
    with pytest.raises(InputError, match=r"No such file|Cannot read"):
        load_dataset(source)


def test_the_original_yale_faces_load_as_they_are(real_data):
    dataset = load_dataset(real_data("yalefaces"))
    assert dataset.images.shape[1:] == (243, 320)
    assert sorted(set(dataset.target)) == [f"subject{n:02}" for n in range(1, 16)]
    assert set(dataset.origin.skipped) <= {".DS_Store", "Readme.txt"}


@settings(max_examples=200)
@given(
    kind=st.sampled_from(["PNG", "JPEG", "GIF", "BMP", "TIFF", "PPM", "WEBP"]),
    start=st.integers(0, 200),
    removed=st.integers(0, 4) | st.just(10**6),
    added=st.binary(max_size=4) | st.binary(max_size=200),
)
def test_a_damaged_image_gives_a_result_or_a_message(tmp_path_factory, kind, start, removed, added):
    whole = encoded(kind=kind)
    folder = tmp_path_factory.getbasetemp() / "damaged-image"
    write(folder, {"a.png": whole[:start] + added + whole[start + removed :]})
    try:
        dataset = load_dataset(folder, size=(2, 2))
    except InputError as error:
        assert "a.png" in str(error)
    else:
        assert dataset.data.shape == (1, 4) and np.isfinite(dataset.data).all()
