"""Columns of images, as paths or as bytes."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_digits
from support.nested_columns import LABELS, VECTORS, save_columns

from sgr_cli import load_dataset
from sgr_cli.common.errors import InputError
from sgr_cli.features.detector_input import detector_input
from sgr_cli.features.featurize import check_and_featurize

PIXELS = (15 * load_digits(n_class=3).images[:30]).astype(np.uint8)
pytestmark = pytest.mark.usefixtures("sgr")  # which enters a temporary folder


def png(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "png")
    return file.getvalue()


@pytest.fixture
def paths():
    Path("images").mkdir()
    for row, pixels in enumerate(PIXELS):
        Path(f"images/{row}.png").write_bytes(png(pixels))
    return [f"images/{row}.png" for row in range(30)]


def test_paths_start_from_the_table(paths, monkeypatch):
    table = Path(save_columns("t.csv", image_path=paths, width=8)).resolve()
    monkeypatch.chdir("images")
    dataset = load_dataset(table)
    assert list(dataset.roles.values()) == ["image", "dropped", "label"]
    assert dataset.names == paths
    np.testing.assert_array_equal(dataset.images, PIXELS / 255)


@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: {"bytes": x, "path": None}])
def test_stored_images_are_decoded_only_when_asked_for(wrap):
    dataset = load_dataset(save_columns("t.parquet", image=[wrap(png(x)) for x in PIXELS]))
    assert dataset.roles["image"] == "image" and dataset.grey_images is None
    np.testing.assert_array_equal(dataset.pictures[4].convert("L"), PIXELS[4])
    np.testing.assert_array_equal(dataset.images, PIXELS / 255)


def test_a_damaged_image_in_a_table_is_listed_and_skipped(sgr):
    images = [png(x)[: 60 if row == 3 else None] for row, x in enumerate(PIXELS)]
    dataset = load_dataset(save_columns("t.parquet", image=images))
    assert dataset.origin.skipped == ["3"] and dataset.names[3] == "4"
    np.testing.assert_array_equal(dataset.images, np.delete(PIXELS, 3, axis=0) / 255)
    Path("v.csv").write_text("sample,label\n4,2\n")
    sgr("fix", "t.parquet", "--reviewed", "v.csv", "--out", "new.parquet")
    assert pd.read_parquet("new.parquet")["label"].tolist() == [*LABELS[:4], 2, *LABELS[5:]]


@pytest.mark.parametrize("name", ["id", "filename", "image_path"])
def test_missing_images_are_an_error(paths, name):
    save_columns("t.csv", **{name: paths})
    assert load_dataset("t.csv").has_images
    Path(paths[3]).unlink()
    with pytest.raises(InputError, match=r"line 5 has 'images/3.png'.*1 of 30"):
        load_dataset("t.csv")
    with pytest.raises(InputError, match="nothing is downloaded"):
        load_dataset(save_columns("t.csv", **{name: [f"https://shop.example/{x}" for x in paths]}))


@pytest.mark.parametrize(
    "others", [{"embedding": VECTORS.tolist()}, dict(zip("abcdefgh", VECTORS.T, strict=True))]
)
def test_a_table_that_describes_its_images_needs_none(sgr, others):
    save_columns("t.jsonl", image=[f"{row}.png" for row in range(30)], **others)
    facts = json.loads(sgr("inspect", "t.jsonl", "--json").out)
    assert (facts["columns"]["image"], facts["n_features"]) == ("id", 8)


def test_images_beside_their_vectors_are_only_shown(paths):
    dataset = load_dataset(save_columns("t.parquet", image=paths, embedding=list(VECTORS)))
    assert list(dataset.roles.values()) == ["image", "vector", "label"]
    np.testing.assert_array_equal(
        detector_input(check_and_featurize(dataset)).matrix.shape, VECTORS.shape
    )
    np.testing.assert_array_equal(dataset.subset(np.array([7])).pictures[0].convert("L"), PIXELS[7])


def test_options_choose_between_images_and_other_columns(paths):
    save_columns("t.csv", id=paths, x=VECTORS[:, 0])
    assert load_dataset("t.csv").has_images
    assert list(load_dataset("t.csv", id="id").samples) == ["x"]
    with pytest.raises(InputError, match="--drop"):
        load_dataset("t.csv", keep="x")
