"""Infer the splits and the classes of images from their paths.

The class is a folder (cat/1.png) or the prefix of a name (cat_1.png, subject01.happy). Either
layout may lie below a folder for each split (train/cat/1.png).
"""

import logging
import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath

from natsort import natsorted

from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.conventions import parse_split_name
from sgr_cli.datasets.file_types import IMAGE_EXTENSION

_YALE_B_ANGLES = re.compile(r"_[^_]*[A-Z][-+]\d+[A-Z][-+]\d+$")  # as in yaleB01_P00A+000E-20
log = logging.getLogger(__name__)


def infer_splits(names: Sequence[str]) -> list[str] | None:
    """Return each image's split, if the first folders in which the paths differ are splits.

    >>> infer_splits(["seg_train/cat/1.png", "seg_test/cat/1.png"])
    ['train', 'test']
    >>> infer_splits(["train/1.png", "car/1.png"]) is None
    True
    """
    paths = _strip_common_folders(list(map(PurePosixPath, names)))
    tops = [path.parts[0] for path in paths]
    folders = {path.parts[0] for path in paths if len(path.parts) > 1}
    splits = {folder: split for folder in folders if (split := parse_split_name(folder)[0])}
    # A class may be named like a split. So a single one counts only if it holds class folders,
    # and at least half of the folders must be splits.
    has_class_folders = any(len(path.parts) > 2 and path.parts[0] in splits for path in paths)
    min_splits = 1 if has_class_folders else 2
    if len(set(splits.values())) < min_splits or len(splits) < len(folders) / 2:
        return None
    if others := natsorted(set(tops) - set(splits)):
        raise InputError(
            f"The folders {listing(natsorted(splits))} are splits, and these are in none: "
            f"{listing(others, 3)}. Name them train, val or test, or move them out of the data."
        )
    return [splits[top] for top in tops]


def infer_labels(names: Sequence[str], splits: list[str] | None) -> list[str]:
    """Return each image's class, or "" if its split has no labels."""
    paths = list(map(PurePosixPath, names))
    if splits is None:
        return _labels_from_paths(paths)
    paths = _strip_common_folders(paths)
    rows_by_folder = defaultdict(list)
    # The training set comes first, so that its classes are known when the others are read.
    for row in sorted(range(len(paths)), key=lambda row: splits[row] != "train"):
        rows_by_folder[paths[row].parts[0]].append(row)
    labels = [""] * len(paths)
    for folder, rows in rows_by_folder.items():
        in_folder = [paths[row].relative_to(folder) for row in rows]
        found = _labels_in_split(in_folder, known_classes=set(labels) - {""})
        if not any(found):
            log.warning("The images in %s name no known class, so they are unlabelled.", folder)
        for row, label in zip(rows, found, strict=True):
            labels[row] = label
    return labels


def _labels_in_split(paths: list[PurePosixPath], known_classes: set[str]) -> list[str]:
    """Return the classes within one split's folder.

    A test set often comes without labels, so its names count only if they match known classes.
    """
    n_in_folders = sum(len(path.parts) > 1 for path in paths)
    if 0 < n_in_folders < len(paths):
        log.warning("Images beside the class folders of a split are unlabelled.")
        return [path.parts[0] if len(path.parts) > 1 else "" for path in paths]
    if not known_classes or len({path.parent for path in paths}) > 1:
        return _labels_from_paths(paths)
    if paths[0].parent.name in known_classes:
        return [paths[0].parent.name] * len(paths)
    prefixes = _name_prefixes(paths)
    are_numbered = len(set(prefixes)) == len(paths) > len(known_classes)  # 1.jpg, and a class 1
    return [""] * len(paths) if known_classes.isdisjoint(prefixes) or are_numbered else prefixes


def _strip_common_folders(paths: list[PurePosixPath]) -> list[PurePosixPath]:
    common = posixpath.commonpath([path.parent for path in paths])
    return [path.relative_to(common) for path in paths]


def _labels_from_paths(paths: list[PurePosixPath]) -> list[str]:
    """Return the first folder in which the paths differ, or else each name's prefix."""
    relative = _strip_common_folders(paths)
    loose = [path for path, rest in zip(paths, relative, strict=True) if len(rest.parts) == 1]
    if not loose:
        return [path.parts[0] for path in relative]
    if len(loose) < len(paths):
        raise InputError(
            f"Some images are in class folders, and these are in none: {listing(loose, 3)}. "
            "Move them into a class folder, or out of the data."
        )
    prefixes, folder = _name_prefixes(paths), paths[0].parent.name
    if folder and len(set(prefixes)) == len(paths):  # the folder of a single class
        return [folder] * len(paths)
    _check_prefixes_are_unambiguous(prefixes)
    return prefixes


def _name_prefixes(paths: list[PurePosixPath]) -> list[str]:
    """Return what precedes the first dot in each stem, or else its last _, - or space."""
    stems = [IMAGE_EXTENSION.sub("", path.name) for path in paths]
    minus_is_a_sign = all(map(_YALE_B_ANGLES.search, stems))
    last_word = r"_+[^_]*$" if minus_is_a_sign else r"(?<=.)[_\- ]+[^_\- ]*$"
    return [stem.split(".")[0] if "." in stem else re.sub(last_word, "", stem) for stem in stems]


def _check_prefixes_are_unambiguous(prefixes: list[str]) -> None:
    """Refuse prefixes such as s1_left and s2_right, whose first words could be the classes."""
    classes = set(prefixes)
    words = [[*re.split(r"(?<=.)[_\- ]+", name, maxsplit=1), ""] for name in classes]
    heads, tails = {pair[0] for pair in words}, {pair[1] for pair in words}
    # If most heads occur with most tails, a tail may be a pose rather than part of the class.
    is_crossed = len(tails) > 1 and len(classes) >= 0.75 * len(heads) * len(tails)
    # The prefixes give fewer than two images a class, and the heads give at least four.
    is_too_fine = len(prefixes) < 2 * len(classes) and len(prefixes) >= 4 * len(heads)
    if 1 < len(heads) < len(classes) and (is_crossed or is_too_fine):
        raise InputError(
            f"The images' names could mean {len(heads)} classes ({listing(natsorted(heads), 3)}) "
            f"or {len(classes)} ({listing(natsorted(classes), 3)}). Put each class in a "
            "folder of its own, or give the labels with --labels."
        )
