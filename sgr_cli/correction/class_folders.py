"""Write corrected images into one folder per class, the layout of torchvision's ImageFolder.

Only the class folder in an image's path changes: train/cat/day1/7.jpg may become
train/dog/day1/7.jpg. A path without a class folder gets one.
"""

import logging
import os
import re
import shutil
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from sgr_cli.common.errors import InputError, listing
from sgr_cli.common.files import new_folder
from sgr_cli.correction.fix_plan import FixPlan
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.file_types import IMAGE_EXTENSION
from sgr_cli.datasets.images.layouts import infer_splits
from sgr_cli.datasets.images.pixels import ImageFile, open_image

# Characters that would lead to another folder, or hide this one. Windows forbids more.
_UNSAFE_CHARACTER = r"[/\\\x00-\x1f]|^\." + (r'|[<>:"|?*]|[. ]$' if os.name == "nt" else "")
_MAX_NAME_BYTES = 255  # on most file systems
_MAX_STEM_LENGTH = 200  # of a file that is named after a sample, which leaves room for a suffix
log = logging.getLogger(__name__)


class _PathParts(NamedTuple):
    """An image's path, cut at the place where its class folder is or belongs."""

    above: Path
    class_folder: str | None
    below: Path


def write_class_folders(plan: FixPlan, out: Path, advance: Callable[[int], None]) -> None:
    """Copy the images that stay into `out`, which appears only once it is complete."""
    dataset = plan.dataset
    paths, splits = _source_paths_and_splits(dataset)
    targets, class_folders = _choose_targets(plan, paths, splits)
    renamed = []
    with new_folder(out, private_as=dataset.origin.files[0]) as draft:
        for folder in sorted(class_folders):
            if (draft / folder).exists():
                raise InputError(
                    f"This file system cannot tell the folder {folder} from another class's, as "
                    "when they differ only in case. End --out in .csv to get a file of labels."
                )
            (draft / folder).mkdir(parents=True)
        # An image that moves never takes another's path, not even that of one which has left.
        n_uses = Counter([*paths, *_copy_unreadable_images(dataset, draft)])
        for row, wanted in targets.items():
            target = wanted
            while (target != paths[row] and n_uses[target]) or (draft / target).exists():
                n_uses[wanted] = max(n_uses[wanted], 1) + 1
                target = wanted.with_stem(f"{wanted.stem} ({n_uses[wanted]})")
            if target != wanted:
                renamed.append(f"{dataset.names[row]} is now {target.as_posix()}")
            _copy_image(dataset.files[row], draft / target)
            advance(1)
    if renamed:
        log.warning("Images whose name was taken: %d (%s).", len(renamed), listing(renamed))
    _warn_about_loaders(plan, splits)


def _source_paths_and_splits(dataset: Dataset) -> tuple[list[Path], list[str]]:
    """Return each image's relative path and its split folder, which is added if it is missing."""
    files = [
        Path(os.path.normpath(file.absolute())) for file in dataset.files if isinstance(file, Path)
    ]
    if len(files) < len(dataset):  # The images are stored in a table, so their names must do.
        names = (quote(name, safe=" ")[:_MAX_STEM_LENGTH] for name in dataset.names)
        paths = [Path(name.replace("..", "%2E.")) for name in names]
    else:
        source = dataset.origin.files[0]
        if source.is_dir() and dataset.origin.table is None:
            root = os.path.normpath(source.absolute())
        else:
            root = os.path.commonpath([file.parent for file in files])
        paths = [file.relative_to(root) for file in files]

    if dataset.splits is None:
        return paths, [""] * len(paths)
    splits = dataset.splits.tolist()
    if infer_splits([path.as_posix() for path in paths]) != splits:
        return [split / path for split, path in zip(splits, paths, strict=True)], splits
    depth = _common_depth(paths)
    return paths, [path.parts[depth] for path in paths]  # as the source names them, such as "valid"


def _choose_targets(
    plan: FixPlan, paths: list[Path], splits: list[str]
) -> tuple[dict[int, Path], set[Path]]:
    """Return the new path of each image that stays, and the class folders that those lie in."""
    path_parts = _find_class_folders(paths, splits, plan.labels_before)
    folder_names = _safe_folder_names(set(plan.labels_after.values()))
    for label, (_, folder, _) in zip(plan.labels_before, path_parts, strict=True):
        if folder is not None and _folder_label(folder) == label:
            folder_names[label] = folder  # The source's own spelling is kept.

    targets, class_folders = {}, set()
    for row, label in plan.labels_after.items():
        if not label:
            targets[row] = paths[row]
            continue
        above, old_folder, below = path_parts[row]
        if old_folder is None:
            below = _with_image_extension(below, plan.dataset.files[row])
        class_folder = above / folder_names[label]
        class_folders.add(class_folder)
        targets[row] = class_folder / below
    return targets, class_folders


def _find_class_folders(
    paths: list[Path], splits: list[str], labels: Sequence[str]
) -> list[_PathParts]:
    """Cut each path at its class folder.

    In each split, the class folders are at the depth where most labelled images have a folder that
    is named after their label. If there is none, they belong below the folders that all share.
    """
    rows_by_split = defaultdict(list)
    for row, split in enumerate(splits):
        rows_by_split[split].append(row)
    path_parts = {}
    for rows in rows_by_split.values():
        matches_by_depth = Counter(
            depth
            for row in rows
            for depth, folder in enumerate(paths[row].parts[:-1])
            if _folder_label(folder) == labels[row]
        )
        n_labelled = sum(bool(labels[row]) for row in rows)
        has_class_folders = max(matches_by_depth.values(), default=0) > n_labelled / 2
        if has_class_folders:
            depth = max(sorted(matches_by_depth), key=matches_by_depth.__getitem__)
        else:
            depth = _common_depth([paths[row] for row in rows])
        for row in rows:
            *folders, name = paths[row].parts
            above, below = folders[:depth], folders[depth:]
            class_folder = below.pop(0) if has_class_folders and below else None
            path_parts[row] = _PathParts(Path(*above), class_folder, Path(*below, name))
    return [path_parts[row] for row in range(len(paths))]


def _folder_label(folder: str) -> str:
    """Return the label that the reader of image folders takes from this folder's name."""
    return unicodedata.normalize("NFC", os.fsencode(folder).decode(errors="replace")).strip()


def _common_depth(paths: list[Path]) -> int:
    """Return the number of leading folders that all these paths share."""
    return len(Path(os.path.commonpath([path.parent for path in paths])).parts)


def _safe_folder_names(classes: set[str]) -> dict[str, str]:
    """Return each class's folder name, with unsafe characters percent-encoded."""
    folders = {
        name: re.sub(_UNSAFE_CHARACTER, lambda match: f"%{ord(match[0]):02X}", name)
        for name in classes
    }
    for name, folder in folders.items():
        if len(os.fsencode(folder)) > _MAX_NAME_BYTES or (folder != name and folder in classes):
            raise InputError(
                f"The class {name[:80]!r} cannot be the name of a folder. Rename it, or end --out "
                "in .csv to get a file of labels."
            )
    encoded = [
        f"{folders[name]!r} for {name!r}" for name in sorted(classes) if folders[name] != name
    ]
    if encoded:
        log.warning(
            "Some classes are not valid folder names, so the output has %s.", listing(encoded)
        )
    return folders


def _with_image_extension(path: Path, file: ImageFile) -> Path:
    """Add the extension of the image's format if it is missing, since loaders filter by it."""
    if IMAGE_EXTENSION.search(path.name):
        return path
    with open_image(file) as image:
        return path.with_name(f"{path.name}.{str(image.format).lower()}")


def _copy_image(file: ImageFile, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(file, Path):
        shutil.copy2(file, target)
    else:
        target.write_bytes(file.read_bytes())


def _copy_unreadable_images(dataset: Dataset, draft: Path) -> list[Path]:
    """Copy a folder's damaged images and return their paths. Warn of its other skipped files."""
    if dataset.origin.table is not None:
        return []
    source, skipped = dataset.origin.files[0], dataset.origin.skipped
    images = [
        name for name in skipped if IMAGE_EXTENSION.search(name) and (source / name).is_file()
    ]
    for name in images:
        _copy_image(source / name, draft / name)
    if other_files := sorted(set(skipped) - set(images)):
        log.warning("Not copied, since they are not images: %s.", listing(other_files))
    return [Path(name) for name in images]


def _warn_about_loaders(plan: FixPlan, splits: list[str]) -> None:
    """Warn where a loader of image folders would misread the output."""
    classes_by_split = defaultdict(set)
    for row, label in plan.labels_after.items():
        if label:
            classes_by_split[splits[row]].add(label)
    all_classes = set().union(*classes_by_split.values())
    missing = [
        f"{split} lacks {listing(sorted(all_classes - classes))}"
        for split, classes in classes_by_split.items()
        if classes != all_classes
    ]
    if missing:
        log.warning(
            "Not every split has every class: %s. A loader that numbers the classes of each "
            "folder by itself will number them differently, so give it one list for all.",
            "; ".join(missing),
        )
    unlabelled = [
        plan.dataset.names[row]
        for row, label in plan.labels_after.items()
        if not label and splits[row] in classes_by_split
    ]
    if unlabelled:
        log.warning(
            "Images without a class keep their paths beside the class folders, where a loader "
            "may skip or misread them: %d (%s).",
            len(unlabelled),
            listing(unlabelled),
        )
