"""Writing images into a folder for each class, as training programs read them.

Every image keeps its path, but for its class folder.
"""

import logging
import os
import re
import shutil
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from sgr_cli.common.errors import InputError, listing
from sgr_cli.common.files import new_folder
from sgr_cli.correction.fix_plan import Correction
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.file_types import IMAGE_EXTENSION
from sgr_cli.datasets.images.layouts import infer_splits
from sgr_cli.datasets.images.pixels import ImageFile, open_image

# What would lead to another folder, or hide this one. Windows forbids more.
_UNSAFE = r"[/\\\x00-\x1f]|^\." + (r'|[<>:"|?*]|[. ]$' if os.name == "nt" else "")
_LONGEST_NAME = 255  # in bytes, on most file systems
log = logging.getLogger(__name__)


def write_class_folders(correction: Correction, out: Path, advance: Callable[[int], None]) -> None:
    """Copy the samples that stay. `out` appears only once all of them are there."""
    dataset, before, after = correction.dataset, correction.before, correction.after()
    paths, splits = _paths_and_splits(dataset)
    places = _places(paths, splits, before)
    folders = _class_folders(set(after.values())) | {
        label: path.parts[depth]  # as the source spells it
        for label, path, (depth, has_folder) in zip(before, paths, places, strict=True)
        if has_folder and _is_folder_of(label, path.parts[depth])
    }
    homes, targets = set(), {row: paths[row] for row in after}
    for row in filter(after.get, after):
        (depth, has_folder), parts = places[row], paths[row].parts
        homes.add(home := Path(*parts[:depth], folders[after[row]]))
        targets[row] = home.joinpath(*parts[depth + has_folder :])
        if not has_folder:
            targets[row] = _with_ending(targets[row], dataset.files[row])

    with new_folder(out, private_as=dataset.origin.files[0]) as draft:
        for home in sorted(homes):
            if (draft / home).exists():
                raise InputError(
                    f"This disk cannot tell the folder {home} from another class's. "
                    "To get a file of labels instead, give --out the ending .csv."
                )
            (draft / home).mkdir(parents=True)
        taken, renamed = Counter([*paths, *_copy_skipped(dataset, draft)]), []
        for row, wanted in targets.items():
            # No image takes the place of another, not even of one that has left.
            target = wanted
            while (target != paths[row] and taken[target]) or (draft / target).exists():
                taken[wanted] = max(taken[wanted], 1) + 1
                target = wanted.with_stem(f"{wanted.stem} ({taken[wanted]})")
            if target != wanted:
                renamed.append(f"{dataset.names[row]} is now {target.as_posix()}")
            _copy(dataset.files[row], draft / target)
            advance(1)
    if renamed:
        log.warning("Images whose name was taken: %d (%s).", len(renamed), listing(renamed))
    _warn_of_loaders(dataset, splits, after)


def _paths_and_splits(dataset: Dataset) -> tuple[list[Path], list[str]]:
    """Each image's path in the source, and its split folder, which is added where it is missing."""
    files = [Path(os.path.normpath(x.absolute())) for x in dataset.files if isinstance(x, Path)]
    if len(files) < len(dataset):  # They are stored in a table.
        paths = [Path(quote(name, safe=" ")[:200].replace("..", "%2E.")) for name in dataset.names]
    else:
        source = dataset.origin.files[0]
        is_root = source.is_dir() and dataset.origin.table is None
        root = source.absolute() if is_root else os.path.commonpath([x.parent for x in files])
        paths = [file.relative_to(os.path.normpath(root)) for file in files]
    if dataset.splits is None:
        return paths, [""] * len(paths)
    splits = dataset.splits.tolist()
    if infer_splits([path.as_posix() for path in paths]) != splits:
        return list(map(Path, splits, paths)), splits
    depth = _n_shared_folders(paths)
    return paths, [path.parts[depth] for path in paths]


def _places(paths: list[Path], splits: list[str], labels: Sequence[str]) -> list[tuple[int, bool]]:
    """How deep in each path the class folder belongs, and whether it has one there.

    In each split, the class folders are where most images lie under their label's name.
    """
    members = defaultdict(list)
    for row, split in enumerate(splits):
        members[split].append(row)
    places = {}
    for rows in members.values():
        hits = Counter(
            depth
            for row in rows
            for depth, folder in enumerate(paths[row].parts[:-1])
            if _is_folder_of(labels[row], folder)
        )
        has_folders = 2 * max(hits.values(), default=0) > sum(bool(labels[row]) for row in rows)
        shared = _n_shared_folders([paths[row] for row in rows])
        depth = max(sorted(hits), key=hits.__getitem__) if has_folders else shared
        for row in rows:
            n_folders = len(paths[row].parts) - 1
            places[row] = min(depth, n_folders), has_folders and depth < n_folders
    return [places[row] for row in range(len(paths))]


def _is_folder_of(label: str, folder: str) -> bool:
    return (
        unicodedata.normalize("NFC", os.fsencode(folder).decode(errors="replace")).strip() == label
    )


def _n_shared_folders(paths: list[Path]) -> int:
    return len(Path(os.path.commonpath([path.parent for path in paths])).parts)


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


def _with_ending(path: Path, file: ImageFile) -> Path:
    """With an image's ending, by which loaders choose the files."""
    if IMAGE_EXTENSION.search(path.name):
        return path
    with open_image(file) as image:
        return path.with_name(f"{path.name}.{str(image.format).lower()}")


def _copy(file: ImageFile, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(file, Path):
        shutil.copy2(file, target)
    else:
        target.write_bytes(file.read_bytes())


def _copy_skipped(dataset: Dataset, draft: Path) -> list[Path]:
    """Copy the images of a folder that could not be read, and name the other files."""
    source, skipped = dataset.origin.files[0], dataset.origin.skipped
    if dataset.origin.table is not None:
        return []
    images = [x for x in skipped if IMAGE_EXTENSION.search(x) and (source / x).is_file()]
    for name in images:
        _copy(source / name, draft / name)
    if others := sorted({*skipped} - {*images}):
        log.warning("Not copied, since they are no images: %s.", listing(others))
    return list(map(Path, images))


def _warn_of_loaders(dataset: Dataset, splits: list[str], labels: Mapping[int, str]) -> None:
    """Tell of what a loader of image folders would get wrong."""
    classes = defaultdict(set)
    for row, label in labels.items():
        if label:
            classes[splits[row]].add(label)
    every = set().union(*classes.values())
    if lacks := [
        f"{x} lacks {listing(sorted(every - y))}" for x, y in classes.items() if every - y
    ]:
        log.warning(
            "Not every split has every class: %s. A loader that numbers the classes of each "
            "folder by itself will number them differently, so give it one list for all.",
            "; ".join(lacks),
        )
    if loose := [dataset.names[x] for x in labels if not labels[x] and splits[x] in classes]:
        log.warning(
            "Images without a class keep their paths beside the class folders, where a loader "
            "may skip or misread them: %d (%s).",
            len(loose),
            listing(loose),
        )
