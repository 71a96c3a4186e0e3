"""Writing images into a folder for each class, as training programs read them."""

import logging
import os
import posixpath
import re
import shutil
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from sgr_cli.common.errors import InputError, listing
from sgr_cli.common.files import new_folder
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.images.layouts import IMAGE_ENDING, splits_of
from sgr_cli.datasets.images.pictures import opened

# What would lead to another folder, or hide this one. Windows forbids more.
_UNSAFE = r"[/\\\x00-\x1f]|^\." + (r'|[<>:"|?*]|[. ]$' if os.name == "nt" else "")
_LONGEST_NAME = 255  # in bytes, on most file systems
log = logging.getLogger(__name__)


def check_new_folder(out: Path, inputs: Iterable[Path]) -> None:
    if out.is_file() or (out.is_dir() and (any(out.iterdir()) or out.samefile("."))):
        raise InputError(f"{out} exists already. Name a new folder.")
    for source in filter(Path.is_dir, inputs):
        if out.resolve().is_relative_to(source.resolve()):
            raise InputError(f"{out} would lie among the samples. Name a folder outside {source}.")


def write_class_folders(
    out: Path, dataset: Dataset, labels: Mapping[int, str], advance: Callable[[int], None]
) -> None:
    """Copy the samples that `labels` lists. `out` appears only once all of them are there."""
    folders = _folders(dataset, labels)
    names = _file_names(dataset, folders)
    with new_folder(out, private_as=dataset.files_read[0]) as draft:
        for folder in sorted(set(folders.values())):
            if (draft / folder).exists():
                raise InputError(
                    f"This disk cannot tell the folder {folder} from another class's. "
                    "To get a file of labels instead, give --out the ending .csv."
                )
            (draft / folder).mkdir(parents=True)
        for row, folder in folders.items():
            file, target = dataset.files[row], draft / folder / names[row]
            if isinstance(file, Path):
                shutil.copy2(file, target)
            else:
                target.write_bytes(file.read_bytes())
            advance(1)
    if left := [dataset.names[row] for row in labels if row not in folders]:
        log.warning("Not copied, since they have no class: %d (%s).", len(left), listing(left))
    if dataset.skipped and dataset.table is None:
        log.warning("Not copied, since they were skipped: %s.", listing(dataset.skipped))


def _folders(dataset: Dataset, labels: Mapping[int, str]) -> dict[int, Path]:
    """A loader would take any other folder for a class, so an image without one is left out.

    Only a split that has no labels at all keeps its images, directly in its folder.
    """
    splits = _split_folders(dataset)
    labelled = {splits[row] for row, label in labels.items() if label}
    classes = _class_folders(set(labels.values()))
    return {
        row: Path(splits[row], classes[label])
        for row, label in labels.items()
        if label or (splits[row] and splits[row] not in labelled)
    }


def _split_folders(dataset: Dataset) -> list[str]:
    """For each sample, named as in the source where that has such folders."""
    if dataset.splits is None:
        return [""] * len(dataset)
    names, splits = list(dataset.names), dataset.splits.tolist()
    if dataset.table is not None or splits_of(names) != splits:
        return splits
    depth = len(PurePosixPath(posixpath.commonpath(names)).parts)
    return [name.split("/")[depth] for name in names]


def _class_folders(classes: set[str]) -> dict[str, str]:
    folders = {name: re.sub(_UNSAFE, lambda x: f"%{ord(x[0]):02X}", name) for name in classes}
    for name, folder in folders.items():
        if len(os.fsencode(folder)) > _LONGEST_NAME or (folder != name and folder in classes):
            raise InputError(
                f"The class {name[:80]!r} cannot name a folder. Rename it, or give --out the "
                "ending .csv to get a file of labels."
            )
    if changed := [f"{folders[x]!r} for {x!r}" for x in sorted(classes) if folders[x] != x]:
        log.warning("Not every class can name a folder, so there is %s.", listing(changed))
    return folders


def _file_names(dataset: Dataset, folders: Mapping[int, Path]) -> dict[int, str]:
    """An image that stays in its class keeps its name. A newcomer may get a number.

    No image takes the place of one that has left, which old verdicts still name.
    """
    wanted = [_file_name(dataset, row) for row in range(len(dataset))]
    homes = list(map(Path, _split_folders(dataset), map(str, dataset.target)))
    taken = {(homes[row], wanted[row].casefold()): row for row in reversed(range(len(dataset)))}
    names = {}
    numbers: dict[tuple[Path, str], int] = {}
    for row, folder in folders.items():
        name, place = wanted[row], (folder, wanted[row].casefold())
        stem, _, ending = name.rpartition(".")
        while taken.setdefault((folder, name.casefold()), row) != row:
            numbers[place] = numbers.get(place, 1) + 1
            name = f"{stem} ({numbers[place]}).{ending}"
        names[row] = name
    return names


def _file_name(dataset: Dataset, row: int) -> str:
    """With an image's ending, by which loaders choose the files."""
    file = dataset.files[row]
    name = file.name if isinstance(file, Path) else quote(dataset.names[row], safe=" ")[:200]
    if IMAGE_ENDING.search(name):
        return name
    with opened(file) as image:
        return f"{name}.{str(image.format).lower()}"
