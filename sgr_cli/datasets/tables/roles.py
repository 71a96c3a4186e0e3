"""The role of each column of a table: as the options state, as a first table had, or as found."""

import logging
import re
from dataclasses import dataclass, field

from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.dataset import FEATURE_ROLES, SPLIT_NAMES, Dataset
from sgr_cli.datasets.formats import Table, key
from sgr_cli.datasets.options import DataSection
from sgr_cli.datasets.tables.columns import Column
from sgr_cli.datasets.tables.ids import (
    is_id_by_content,
    is_id_by_header,
    is_id_header,
    tells_rows_apart,
)
from sgr_cli.datasets.tables.image_columns import has_files, holds_images
from sgr_cli.datasets.tables.vectors import holds_vectors

NAME_THE_LABEL = "Name the label column with --label or data.label."
_NO_NAME = re.compile(r"(unnamed: \d+)?")  # what pandas and R leave above row numbers
_FEW_DETAILS = 3  # columns such as an image's width, height and annotator
log = logging.getLogger(__name__)


@dataclass
class Roles:
    """Columns are known by their position, since their names need not be distinct."""

    columns: list[Column]
    of: dict[int, str] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)

    def having(self, *roles: str) -> list[Column]:
        return [column for column in self.columns if self.of.get(column.position) in roles]

    def open(self) -> list[Column]:
        return [column for column in self.columns if column.position not in self.of]

    def skip(self, column: Column, reason: str) -> None:
        self.of[column.position] = "dropped"
        self.skipped.append(f"column {column.name!r}, which {reason}")


def stated_roles(
    table: Table, options: DataSection, labelled: bool, like: Dataset | None
) -> dict[int, str]:
    """By position. A second source, which is read `like` a first, may lack these columns."""
    label = options.label or table.label
    if labelled and not options.labels:
        table.require(label, NAME_THE_LABEL)
    if like is None:
        _require_columns(table, options, labelled)
    roles = {table.find(label): "dropped" if options.labels else "label"}
    stated = [(options.id, "id"), (options.group, "group"), (options.split, "split")]
    stated += [(name, "dropped") for name in options.drop or ()]
    stated += [(name, "kept") for name in options.keep or ()]
    for name, role in stated:
        position = table.find(name)
        if position is None or roles.setdefault(position, role) == role:
            continue
        if roles[position] == "label":
            raise InputError(f"The column {name!r} holds the labels, so it can have no other role.")
        if role == "kept":
            raise InputError(f"--keep and another option both name {name!r}. Remove one.")
    truth = table.find(options.truth)
    if truth is not None and roles.setdefault(truth, "dropped") == "kept":
        raise InputError(f"{options.truth!r} holds the right labels, so it can be no feature.")
    if options.labels:
        roles.setdefault(table.find("label"), "dropped")
    for position in (table.find("id"), table.index):
        roles.setdefault(position, "id")
    return {position: role for position, role in roles.items() if position is not None}


def find_roles(columns: list[Column], stated: dict[int, str], has_stated_id: bool) -> Roles:
    kept = {position for position, role in stated.items() if role == "kept"}
    roles = Roles(columns, {at: role for at, role in stated.items() if at not in kept})
    _settle_unnamed(roles, kept)
    for column in roles.open():
        _settle_type(roles, column)
    _settle_images(roles, has_stated_id)
    ids = [
        column
        for column in roles.having("number", "category", "date", "text")
        if column.position not in kept
        and (
            is_id_by_header(column)
            or (not has_stated_id and is_id_by_content(column, roles.of[column.position]))
        )
    ]
    _settle_ids(roles, ids)
    _notice_doubts(roles)
    _leave_out_beside_images(roles, kept)
    return roles


def roles_like(columns: list[Column], stated: dict[int, str], like: Dataset) -> Roles:
    """The columns take the roles, and the names, that they have in the first table."""
    table = columns[0].table
    roles = Roles(columns, {at: role for at, role in stated.items() if role != "kept"})
    exact = {column.name: column.position for column in columns}
    loose = {key(name): position for name, position in exact.items() if name not in like.roles}
    for name, role in like.roles.items():
        position = exact.get(name, loose.get(key(name)))
        if position is not None and (position not in roles.of or role in FEATURE_ROLES):
            is_unused = role == "label" or (role == "image" and like.is_table)
            roles.of[position] = "dropped" if is_unused else role
            columns[position].name = name
    _settle_unnamed(roles, set())
    present = {column.name for column in roles.having(*FEATURE_ROLES, "image")}
    essential = ("number", "vector") if like.is_table else ("image",)
    needed = [name for name, role in like.roles.items() if role in essential]
    if missing := [name for name in needed if name not in present]:
        raise InputError(f"{table.path} lacks columns of the training table: {listing(missing)}.")
    unknown = roles.open()
    for column in unknown:
        is_id = not table.is_nested(column.position) and is_id_by_header(column)
        roles.of[column.position] = "id" if is_id else "dropped"
    if unused := [column.name for column in unknown if roles.of[column.position] == "dropped"]:
        roles.notices.append(f"Not in the training table, so unused: {listing(unused)}.")
    return roles


def naming_column(roles: Roles, stated_id: str | None) -> int | None:
    """The stated id, or `id`, or the index, or else the first that tells the rows apart."""
    table = roles.columns[0].table
    ids = [x for x in roles.having("id", "image") if not table.is_nested(x.position)]
    positions = [column.position for column in ids]
    known = [table.find(stated_id), *(x for x in (table.find("id"), table.index) if x in positions)]
    found = [x.position for x in sorted(ids, key=lambda x: not is_id_header(x.name))]
    return next((position for position in known + found if position is not None), None)


def _require_columns(table: Table, options: DataSection, labelled: bool) -> None:
    """Of a first source. A file of labels may hold some of the columns in its place."""
    names = [*(options.drop or ()), *(options.keep or ())]
    if not options.labels:
        names += filter(None, [options.id, options.group, options.split])
        if labelled and options.truth:
            names.append(options.truth)
    for name in names:
        table.require(name)


def _settle_unnamed(roles: Roles, kept: set[int]) -> None:
    """In front, a column without a name is an index. Elsewhere, only numbers are of use."""
    is_in_front = True
    for column in roles.columns:
        table, position = column.table, column.position
        is_unnamed = bool(_NO_NAME.fullmatch(key(table.header[position])))
        is_in_front &= is_unnamed
        if not is_unnamed or position in roles.of or position in kept or table.is_nested(position):
            continue
        if is_in_front and tells_rows_apart(column, 0.8):
            roles.of[position] = "id"
            roles.notices.append(
                f"Column {position + 1} of {table.path} is an index, so it is no feature."
            )
        elif column.role() == "dropped":
            roles.of[position] = "dropped"
        elif is_in_front or column.role() != "number":
            roles.of[position] = "dropped"
            roles.skipped.append(f"column {position + 1}, which has no name")


def _settle_type(roles: Roles, column: Column) -> None:
    if holds_vectors(column):
        roles.of[column.position] = "vector"
    elif holds_images(column):
        roles.of[column.position] = "image"
    elif column.table.is_nested(column.position):
        roles.skip(column, "holds lists, objects or bytes")
    elif (role := column.role()) == "dropped":
        roles.skip(column, "is empty")
    else:
        roles.of[column.position] = role


def _settle_images(roles: Roles, has_stated_id: bool) -> None:
    """The first column whose images are there gives the samples."""
    features = roles.having(*FEATURE_ROLES)
    images = roles.having("image")
    if not (has_stated_id and features):
        images += filter(holds_images, roles.having("id"))
    chosen = next(filter(has_files, images), None)
    if images and not chosen and not _describe_samples(roles, features, images[0]):
        chosen = images[0]  # to be refused, since its files are missing
    for column in images:
        if column is chosen:
            roles.of[column.position] = "image"
        elif column.table.is_nested(column.position) or not tells_rows_apart(column):
            roles.skip(column, "holds images that are not used")
        else:
            roles.of[column.position] = "id"
            roles.notices.append(
                f"The images that the column {column.name!r} names are not used"
                + ("." if chosen else ", since they are not there.")
            )


def _describe_samples(roles: Roles, features: list[Column], images: Column) -> bool:
    """Whether the features can stand in for the images, and are no mere details of them."""
    if roles.having("vector"):
        return True
    features = [column for column in features if not is_id_by_header(column)]
    has_prose = any(roles.of[column.position] == "text" for column in features)
    return has_prose or len(features) > (0 if is_id_header(images.name) else _FEW_DETAILS)


def _leave_out_beside_images(roles: Roles, kept: set[int]) -> None:
    """Vectors are taken to be made of the images, at some cost, so they are used instead."""
    if not roles.having("image") or roles.having("vector"):
        return
    name = roles.having("image")[0].name
    for column in roles.having(*FEATURE_ROLES):
        if column.position in kept:
            raise InputError(
                f"The column {column.name!r} cannot be used beside the images in {name!r}. To use "
                "the table's other columns, leave the images out with --drop."
            )
        roles.skip(column, f"is not used beside the images in {name!r}")


def _notice_doubts(roles: Roles) -> None:
    for column in roles.having("category", "text"):
        if column.is_text and (cell := column.number_among_codes()):
            roles.notices.append(
                f"The column {column.name!r} holds numbers and also cells such as {cell[:40]!r}, "
                f"so its role is {roles.of[column.position]}."
            )
    for column in [] if roles.having("split") else roles.having("category"):
        values = column.kinds[0][: len(SPLIT_NAMES)].to_pylist()
        if len(values) > 1 and all(value.lower() in SPLIT_NAMES for value in values):
            roles.notices.append(f"If the column {column.name!r} is a split, name it with --split.")


def _settle_ids(roles: Roles, ids: list[Column]) -> None:
    path = roles.columns[0].table.path
    if ids and len(ids) == len(roles.having(*FEATURE_ROLES, "image")):
        last = min(ids, key=is_id_by_header)
        ids.remove(last)
        roles.notices.append(
            f"The column {last.name!r} looks like an id, but {path} has no other feature."
        )
    for column in ids:
        roles.of[column.position] = "id"
        roles.notices.append(
            f"The column {column.name!r} of {path} only numbers or names the rows, so it is no "
            "feature. To use it, name it with --keep."
        )
