"""Reading a folder of images."""

import numpy as np
import pytest
from support.image_files import GRADIENT, NOISE, encode_image, write_files, write_images

from sgr_cli import load_dataset
from sgr_cli.common import limits
from sgr_cli.common.errors import InputError
from sgr_cli.datasets import read_samples
from sgr_cli.datasets.options import DataSection


def test_images_are_detected_by_content_and_labelled_by_prefix(tmp_path):
    names = ["subject01.happy", "subject01.sad", "subject02.happy"]
    clutter = {".DS_Store": b"\0\0\0\1Bud1", ".DS_Store.gif": b"no", "Readme.txt": b"P1 is a face"}
    dataset = load_dataset(
        write_files(tmp_path, dict.fromkeys(names, encode_image(kind="GIF")) | clutter)
    )
    assert dataset.names == names
    assert dataset.target.tolist() == ["subject01", "subject01", "subject02"]
    assert sorted(dataset.origin.skipped) == sorted(clutter)
    np.testing.assert_array_equal(dataset.images[0], GRADIENT / 255)
    np.testing.assert_array_equal(dataset.data[0], GRADIENT.ravel() / 255)


def test_hidden_files_and_corrupted_yale_b_photos_are_skipped(tmp_path):
    kept = ["s2/2.pgm", "s2/10.pgm", "s10/deeper/1.pgm"]
    skipped = ["s2/s2_Ambient.pgm", "s2/3.pgm.bad", "s10/s10.info", "__MACOSX/s2/2.pgm"]
    dataset = load_dataset(
        write_files(tmp_path, dict.fromkeys(kept + skipped, encode_image(kind="PPM")))
    )
    assert dataset.names == kept
    assert dataset.target.tolist() == ["s2", "s2", "s10"]
    assert sorted(dataset.origin.skipped) == sorted(skipped)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("cut.jpg", encode_image(NOISE, "JPEG")[:-300]),
        ("cut.jpg", encode_image(NOISE, "JPEG")[:30]),
        ("cut.jpg", b""),
        ("cut.png", encode_image(NOISE)[:-300]),
        ("cut.happy", encode_image(NOISE, "GIF")[:-300]),
    ],
    ids=["jpeg", "jpeg header", "empty", "png", "gif"],
)
def test_a_truncated_image_is_listed_and_skipped(tmp_path, caplog, name, content):
    write_files(tmp_path, {"a/good.jpg": encode_image(NOISE, "JPEG"), f"b/{name}": content})
    write_files(tmp_path, {"b/padded.jpg": encode_image(NOISE, "JPEG") + bytes(7)})
    dataset = load_dataset(tmp_path)
    assert (dataset.names, dataset.origin.skipped) == (
        ["a/good.jpg", "b/padded.jpg"],
        [f"b/{name}"],
    )
    assert f"1 in all, are left out: b/{name}" in caplog.text
    with pytest.raises(InputError, match=name):
        load_dataset(tmp_path / "b" / name)


def test_an_unknown_format_is_named_as_such(tmp_path):
    with pytest.raises(InputError, match=r"format \.sav.*\.parquet"):
        load_dataset(write_files(tmp_path, {"survey.sav": b"$FL2"}) / "survey.sav")


def test_queries_need_no_classes(tmp_path):
    write_images(tmp_path, "loose.png", "more/1.png")
    folder, file = (DataSection(source=str(path)) for path in (tmp_path, tmp_path / "loose.png"))
    assert read_samples(folder).names == ["loose.png", "more/1.png"]
    assert read_samples(file).images.shape == (1, 4, 6)


def test_a_link_to_a_parent_is_not_followed_for_ever(tmp_path):
    write_images(tmp_path, "a/1.png", "b/1.png")
    (tmp_path / "b" / "up").symlink_to(tmp_path)
    assert load_dataset(tmp_path).names == ["a/1.png", "b/1.png"]


def test_a_broken_link_is_listed_as_skipped(tmp_path):
    (write_images(tmp_path, "a.png") / "b.png").symlink_to(tmp_path / "gone")
    assert load_dataset(tmp_path).origin.skipped == ["b.png"]


def test_too_many_images_or_too_large_a_size_is_refused(tmp_path, monkeypatch):
    write_images(tmp_path, "a.1", "a.2", "a.3")
    with pytest.raises(InputError, match="Too many features"):
        load_dataset(tmp_path, size=(10**5, 10**5))
    monkeypatch.setattr(limits, "SAMPLES", 2)
    with pytest.raises(InputError, match="Too many samples"):
        load_dataset(tmp_path)


@pytest.mark.parametrize("source", ["yael", "x" * 5000, "~nobody-has-this-name/x", "a\0b", ""])
def test_a_missing_source_is_refused(source):
    with pytest.raises(InputError, match=r"No such file|Cannot read"):
        load_dataset(source)


def test_the_original_yale_faces_load_as_they_are(real_data):
    dataset = load_dataset(real_data("yalefaces"))
    assert dataset.images.shape[1:] == (243, 320)
    assert sorted(set(dataset.target)) == [f"subject{n:02}" for n in range(1, 16)]
    assert set(dataset.origin.skipped) <= {".DS_Store", "Readme.txt"}
