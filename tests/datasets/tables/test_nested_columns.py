"""Columns of vectors, of images and of other nested cells."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_digits

from sgr_cli import load_dataset
from sgr_cli.common.errors import InputError
from sgr_cli.features.detector_input import detector_input
from sgr_cli.features.featurize import check_and_featurize

LABELS = np.arange(30) % 3
VECTORS = (np.random.default_rng(0).normal(size=(30, 8)) + 3 * np.eye(8)[LABELS]).round(3)
PIXELS = (15 * load_digits(n_class=3).images[:30]).astype(np.uint8)
SAVERS = {
    "t.parquet": lambda frame: frame.to_parquet("t.parquet", row_group_size=7),
    "t.jsonl": lambda frame: frame.to_json("t.jsonl", orient="records", lines=True),
    "t.csv": lambda frame: frame.to_csv("t.csv", index=False),
}


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(name, **columns):
    SAVERS[name](pd.DataFrame({**columns, "label": LABELS}))
    return name


def png(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "png")
    return file.getvalue()


@pytest.fixture
def paths():
    Path("images").mkdir()
    for row, pixels in enumerate(PIXELS):
        Path(f"images/{row}.png").write_bytes(png(pixels))
    return [f"images/{row}.png" for row in range(30)]


@pytest.mark.parametrize("name", SAVERS)
def test_a_column_of_vectors_gives_the_features_of_their_matrix(name):
    dataset = load_dataset(saved(name, embedding=VECTORS.tolist()))
    assert dataset.roles["embedding"] == "vector"
    np.testing.assert_array_equal(dataset.data, VECTORS)
    np.testing.assert_array_equal(detector_input(check_and_featurize(dataset)).matrix, VECTORS)


def test_vectors_serve_beside_other_columns_and_as_queries(sgr):
    saved("t.parquet", embedding=list(VECTORS), shop=["a", "b"] * 15)
    saved("t.jsonl", shop=["a", "b"] * 15, embedding=(VECTORS + 0.01).tolist())
    sgr("predict", "t.parquet", "t.jsonl", "--out", "p.csv", "--method", "svm")
    assert (pd.read_csv("p.csv")["predicted"] == LABELS).mean() > 0.9
    saved("t.jsonl", shop="a", embedding=VECTORS[:, :5].tolist())
    assert "8 numbers" in sgr("predict", "t.parquet", "t.jsonl", "--out", "p.csv", status=2).err


@pytest.mark.parametrize("faulty", [None, [1.0, 2.0], [np.nan] * 8])
def test_a_faulty_vector_is_named(faulty):
    with pytest.raises(InputError, match=r"'embedding'.*row 30"):
        load_dataset(saved("t.parquet", embedding=[*VECTORS[:29].tolist(), faulty]))


@pytest.mark.parametrize("name", ["t.parquet", "t.jsonl"])
def test_other_nested_columns_are_left_out(name):
    nested = {
        "tokens": [[7] * row for row in range(30)],
        "input_ids": [[101, row, 102] for row in range(30)],
        "tags": [["a"]] * 30,
        "about": [{"a": 1}] * 30,
    }
    dataset = load_dataset(saved(name, x=VECTORS[:, 0], **nested))
    assert list(dataset.samples) == ["x"] and len(dataset.origin.skipped) == 4


def test_paths_start_from_the_table(paths, monkeypatch):
    table = Path(saved("t.csv", image_path=paths, width=8)).resolve()
    monkeypatch.chdir("images")
    dataset = load_dataset(table)
    assert list(dataset.roles.values()) == ["image", "dropped", "label"]
    assert dataset.names == paths
    np.testing.assert_array_equal(dataset.images, PIXELS / 255)


@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: {"bytes": x, "path": None}])
def test_stored_images_are_decoded_only_when_asked_for(wrap):
    dataset = load_dataset(saved("t.parquet", image=[wrap(png(x)) for x in PIXELS]))
    assert dataset.roles["image"] == "image" and dataset.grey_images is None
    np.testing.assert_array_equal(dataset.pictures[4].convert("L"), PIXELS[4])
    np.testing.assert_array_equal(dataset.images, PIXELS / 255)


def test_a_damaged_image_in_a_table_is_listed_and_skipped(sgr):
    images = [png(x)[: 60 if row == 3 else None] for row, x in enumerate(PIXELS)]
    dataset = load_dataset(saved("t.parquet", image=images))
    assert dataset.origin.skipped == ["3"] and dataset.names[3] == "4"
    np.testing.assert_array_equal(dataset.images, np.delete(PIXELS, 3, axis=0) / 255)
    Path("v.csv").write_text("sample,label\n4,2\n")
    sgr("fix", "t.parquet", "--reviewed", "v.csv", "--out", "new.parquet")
    assert pd.read_parquet("new.parquet")["label"].tolist() == [*LABELS[:4], 2, *LABELS[5:]]


@pytest.mark.parametrize("name", ["id", "filename", "image_path"])
def test_missing_images_are_an_error(paths, name):
    saved("t.csv", **{name: paths})
    assert load_dataset("t.csv").has_images
    Path(paths[3]).unlink()
    with pytest.raises(InputError, match=r"line 5 has 'images/3.png'.*1 of 30"):
        load_dataset("t.csv")
    with pytest.raises(InputError, match="nothing is downloaded"):
        load_dataset(saved("t.csv", **{name: [f"https://shop.example/{x}" for x in paths]}))


@pytest.mark.parametrize(
    "others", [{"embedding": VECTORS.tolist()}, dict(zip("abcdefgh", VECTORS.T, strict=True))]
)
def test_a_table_that_describes_its_images_needs_none(sgr, others):
    saved("t.jsonl", image=[f"{row}.png" for row in range(30)], **others)
    facts = json.loads(sgr("inspect", "t.jsonl", "--json").out)
    assert (facts["columns"]["image"], facts["n_features"]) == ("id", 8)


def test_images_beside_their_vectors_are_only_shown(paths):
    dataset = load_dataset(saved("t.parquet", image=paths, embedding=list(VECTORS)))
    assert list(dataset.roles.values()) == ["image", "vector", "label"]
    np.testing.assert_array_equal(
        detector_input(check_and_featurize(dataset)).matrix.shape, VECTORS.shape
    )
    np.testing.assert_array_equal(dataset.subset(np.array([7])).pictures[0].convert("L"), PIXELS[7])


def test_options_choose_between_images_and_other_columns(paths):
    saved("t.csv", id=paths, x=VECTORS[:, 0])
    assert load_dataset("t.csv").has_images
    assert list(load_dataset("t.csv", id="id").samples) == ["x"]
    with pytest.raises(InputError, match="--drop"):
        load_dataset("t.csv", keep="x")
