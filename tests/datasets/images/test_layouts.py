"""Inferring classes and splits from the paths of images."""

import pytest
from support.image_files import write_images

from sgr_cli import load_dataset
from sgr_cli.common.errors import InputError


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
def test_classes_come_from_folders_or_name_prefixes(tmp_path, names, labels):
    assert sorted(load_dataset(write_images(tmp_path, *names)).target) == sorted(labels)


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
        load_dataset(write_images(tmp_path, *names))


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
    dataset = load_dataset(write_images(tmp_path, *expected))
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
    dataset = load_dataset(write_images(tmp_path, *(f"{name}/1.png" for name in classes)))
    assert dataset.splits is None and dataset.target.tolist() == classes


def test_images_beside_the_class_folders_of_a_split_are_unlabelled(tmp_path):
    names = ["test/2.png", "test/cat/1.png", "train/cat/1.png", "train/dog/1.png"]
    assert load_dataset(write_images(tmp_path, *names)).target.tolist() == ["", "cat", "cat", "dog"]


@pytest.mark.parametrize("lights", [["+000E-20", "+000E-35"], ["+000E+00", "-005E-10", "+005E+10"]])
def test_a_flat_folder_of_yale_b_has_a_class_for_each_person(tmp_path, lights):
    people = [f"yaleB{n:02}" for n in range(1, 11)]
    write_images(tmp_path, *(f"{person}_P00A{light}.pgm" for person in people for light in lights))
    assert sorted(set(load_dataset(tmp_path).target)) == people


def test_ambiguous_prefixes_are_refused_with_both_readings(tmp_path):
    write_images(tmp_path, *(f"s{n}_{x}_{k}.png" for n in "123" for x in ("l", "r") for k in "12"))
    with pytest.raises(InputError, match=r"3 classes \(s1, s2, s3\) or 6 \(s1_l, .*--labels"):
        load_dataset(tmp_path)


def test_a_folder_beside_train_is_never_taken_for_a_class(tmp_path):
    with pytest.raises(InputError, match="these are in none: rest"):
        load_dataset(write_images(tmp_path, "train/cat/1.png", "train/dog/1.png", "rest/cat/2.png"))
