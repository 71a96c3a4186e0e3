"""What the paths in a folder of images say of their splits and classes."""

import logging
import posixpath
import re
from collections import defaultdict
from pathlib import PurePosixPath

from natsort import natsorted

from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.conventions import parse_split_name
from sgr_cli.datasets.file_types import IMAGE_EXTENSION

log = logging.getLogger(__name__)


def infer_splits(names: list[str]) -> list[str] | None:
    """Each image's split, where the first folders in which the paths differ are splits.

    >>> infer_splits(["seg_train/cat/1.png", "seg_test/cat/1.png"])
    ['train', 'test']
    >>> infer_splits(["train/1.png", "car/1.png"]) is None
    True
    """
    paths = _below_shared(list(map(PurePosixPath, names)))
    tops = [path.parts[0] for path in paths]
    folders = {path.parts[0] for path in paths if len(path.parts) > 1}
    splits = {folder: split for folder in folders if (split := parse_split_name(folder)[0])}
    others = natsorted(set(tops) - set(splits))
    holds_folders = any(len(path.parts) > 2 and path.parts[0] in splits for path in paths)
    if len(set(splits.values())) < (1 if holds_folders else 2) or len(folders) > 2 * len(splits):
        return None
    if others:
        raise InputError(
            f"The folders {listing(natsorted(splits))} are splits, and these are in none: "
            f"{listing(others, 3)}. Name them train, val or test, or move them out of the data."
        )
    return [splits[top] for top in tops]


def infer_labels(names: list[str], splits: list[str] | None) -> list[str]:
    """Each image's class, or "" in a split that gives none."""
    paths = list(map(PurePosixPath, names))
    if splits is None:
        return _labels(paths)
    folders: dict[str, dict[int, PurePosixPath]] = defaultdict(dict)
    for row, path in sorted(enumerate(_below_shared(paths)), key=lambda x: splits[x[0]] != "train"):
        folders[path.parts[0]][row] = path.relative_to(path.parts[0])
    labels: dict[int, str] = {}
    for folder, members in folders.items():
        found = _labels_in_split(list(members.values()), set(labels.values()) - {""})
        if not any(found):
            log.warning("The images in %s name no known class, so they are unlabelled.", folder)
        labels |= zip(members, found, strict=True)
    return [labels[row] for row in range(len(names))]


def _labels_in_split(paths: list[PurePosixPath], known: set[str]) -> list[str]:
    """A test set often comes without labels, and then its files' names are no classes."""
    in_folders = [path for path in paths if len(path.parts) > 1]
    if 0 < len(in_folders) < len(paths):
        log.warning("Images beside the class folders of a split are unlabelled.")
        return [path.parts[0] if len(path.parts) > 1 else "" for path in paths]
    if not known or len({path.parent for path in paths}) > 1:
        return _labels(paths)
    if paths[0].parent.name in known:
        return [paths[0].parent.name] * len(paths)
    prefixes = _prefixes([path.name for path in paths])
    are_numbered = len(set(prefixes)) == len(paths) > len(known)  # 1.jpg, beside the class 1
    return [""] * len(paths) if known.isdisjoint(prefixes) or are_numbered else prefixes


def _below_shared(paths: list[PurePosixPath]) -> list[PurePosixPath]:
    """The paths without the folders that hold them all."""
    shared = posixpath.commonpath([path.parent for path in paths])
    return [path.relative_to(shared) for path in paths]


def _labels(paths: list[PurePosixPath]) -> list[str]:
    """The first folder in which the paths differ, or else each name's prefix."""
    below = _below_shared(paths)
    loose = [path for path, rest in zip(paths, below, strict=True) if len(rest.parts) == 1]
    if len(loose) == len(paths):
        prefixes, folder = _prefixes([path.name for path in paths]), paths[0].parent.name
        is_one_class_folder = folder and len(set(prefixes)) == len(paths)
        return [folder] * len(paths) if is_one_class_folder else _unambiguous(prefixes)
    if loose:
        raise InputError(
            f"Some images are in class folders, and these are in none: {listing(loose, 3)}. "
            "Move them into a class folder, or out of the data."
        )
    return [path.parts[0] for path in below]


def _prefixes(names: list[str]) -> list[str]:
    """What comes before the first dot or, in a name with no such dot, the last _, - or space."""
    stems = [IMAGE_EXTENSION.sub("", name) for name in names]
    # In yaleB01_P00A+000E-20 the - is a sign. Only _ separates where + or - follow a capital.
    has_signs = all(re.search(r"_[^_]*[A-Z][-+]\d+[A-Z][-+]\d+$", stem) for stem in stems)
    last_part = r"_+[^_]*$" if has_signs else r"(?<=.)[_\- ]+[^_\- ]*$"
    return [x.split(".")[0] if "." in x else re.sub(last_part, "", x) for x in stems]


def _unambiguous(prefixes: list[str]) -> list[str]:
    """The prefixes, unless their first words could just as well be the classes."""
    parts = [[*re.split(r"(?<=.)[_\- ]+", prefix, maxsplit=1), ""] for prefix in set(prefixes)]
    heads, tails = {x[0] for x in parts}, {x[1] for x in parts}
    # Where most heads come with most tails, as in s1_left and s2_left, a tail may be a pose.
    is_crossed = len(tails) > 1 and len(parts) >= 0.75 * len(heads) * len(tails)
    is_too_fine = len(parts) > len(prefixes) / 2 >= 2 * len(heads)
    if 1 < len(heads) < len(parts) and (is_crossed or is_too_fine):
        raise InputError(
            f"The images' names could mean {len(heads)} classes ({listing(natsorted(heads), 3)}) "
            f"or {len(parts)} ({listing(natsorted(set(prefixes)), 3)}). Put each class in a "
            "folder of its own, or give the labels with --labels."
        )
    return prefixes
