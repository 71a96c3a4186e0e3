"""The role of each column of a table: as the options state, as a schema has it, or as fitted."""

import re
from dataclasses import replace

import pyarrow as pa

from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.conventions import SPLIT_NAMES, column_key, is_id_header, snake_case
from sgr_cli.datasets.dataset import FEATURE_ROLES
from sgr_cli.datasets.formats import Table
from sgr_cli.datasets.options import DataSection
from sgr_cli.datasets.origin import Schema
from sgr_cli.datasets.tables.columns import Column
from sgr_cli.datasets.tables.ids import (
    is_id_by_content,
    is_id_by_header,
    tells_rows_apart,
)
from sgr_cli.datasets.tables.image_columns import has_files, holds_images
from sgr_cli.datasets.tables.vectors import holds_vectors

_NO_NAME = re.compile(r"(unnamed: \d+)?")  # what pandas and R leave above row numbers
_VOTER = re.compile("annotator|worker|rater|voter|label+er|coder")
_FEW_DETAILS = 3  # columns such as an image's width, height and annotator


class Roles:
    """Gives the columns their roles, beginning with those that the options state."""

    def __init__(self, table: Table, options: DataSection, schema: Schema) -> None:
        if schema.roles:
            table, options = _in_line_with(schema, table, options)
        else:
            _require_columns(table, options)
        self.table, self.options = table, with_split_column(options, table)
        self.columns = [Column(table, position) for position in range(len(table.header))]
        self.kept = [column for column in map(self.named, options.keep or ()) if column]
        self.notices: list[str] = []
        self.skipped: list[str] = []
        self._follow_options()
        if schema.roles:
            self._apply(schema)
        else:
            self._fit()
        self.order = list(schema.roles) or [column.name for column in self.columns]

    def schema(self) -> Schema:
        label = self.named(self.options.label or self.table.label)
        return Schema(
            {column.name: str(column.role) for column in self.columns},
            {column.name: column.notation for column in self.having(*FEATURE_ROLES)},
            label.name if label else None,
            [column.name for column in self.kept],
        )

    def named(self, name: str | None) -> Column | None:
        position = self.table.find(name)
        return None if position is None else self.columns[position]

    def having(self, *roles: str | None) -> list[Column]:
        return [column for column in self.columns if column.role in roles]

    def _fit(self) -> None:
        """Settle the other roles by the columns' names and cells."""
        self._settle_unnamed()
        for column in self.having(None):
            self._settle_type(column)
        self._settle_images()
        self._settle_ids()
        self._notice_doubts()
        self._notice_votes()
        self._leave_out_beside_images()

    def _apply(self, schema: Schema) -> None:
        """Give the columns the roles, names and notations that they have in the first table."""
        roles = schema.roles
        has_features = not set(FEATURE_ROLES).isdisjoint(roles.values())
        exact = {column.name: column for column in self.columns}
        loose = {column_key(name): column for name, column in exact.items() if name not in roles}
        for name, role in roles.items():
            column = exact.get(name) or loose.get(column_key(name))
            if column and (column.role is None or role in FEATURE_ROLES):
                is_unused = role == "label" or (role == "image" and has_features)
                column.name, column.role = name, "dropped" if is_unused else role
                column.notation = schema.notations.get(name)
        self._settle_unnamed()
        present = {column.name for column in self.having(*FEATURE_ROLES, "image")}
        essential = ("number", "vector") if has_features else ("image",)
        if missing := [x for x in roles if roles[x] in essential and x not in present]:
            raise InputError(
                f"{self.table.path} lacks columns of the training table: {listing(missing)}."
            )
        unknown = self.having(None)
        for column in unknown:
            column.role = "id" if not column.is_nested and is_id_by_header(column) else "dropped"
        if unused := [column.name for column in unknown if column.role == "dropped"]:
            self.notices.append(f"Not in the training table, so unused: {listing(unused)}.")

    def naming_column(self) -> Column | None:
        """The stated id, or `id`, or the index, or else the first that tells the rows apart."""

        def preference(column: Column) -> tuple[bool, ...]:
            is_index = column.position == self.table.index
            return column is self.named("id"), is_index, is_id_header(column.name)

        ids = [column for column in self.having("id", "image") if not column.is_nested]
        return self.named(self.options.id) or max(ids, key=preference, default=None)

    def _follow_options(self) -> None:
        options = self.options
        label = self.named(options.label or self.table.label)
        if label:
            is_dropped = options.labels or label in map(self.named, options.drop or ())
            label.role = "dropped" if is_dropped else "label"
        stated = [(options.id, "id"), (options.group, "group"), (options.split, "split")]
        stated += [(name, "dropped") for name in options.drop or ()]
        for name, role in stated:
            if column := self.named(name):
                if column.role == "label":
                    raise InputError(
                        f"The column {name!r} holds the labels, so it can have no other role."
                    )
                column.role = column.role or role
        if truth := self.named(options.truth):
            truth.role = truth.role or "dropped"
        if taken := [column.name for column in self.kept if column.role]:
            raise InputError(
                f"--keep names {taken[0]!r}, which holds labels or is named by another option."
            )
        old_labels, ids = self.named("label"), (self.table.find("id"), self.table.index)
        for column in self._open():
            if (options.labels and column is old_labels) or column.name in self.table.unused:
                column.role = "dropped"
            elif column.position in ids:
                column.role = "id"

    def _open(self) -> list[Column]:
        return [column for column in self.having(None) if column not in self.kept]

    def _skip(self, column: Column, reason: str) -> None:
        column.role = "dropped"
        self.skipped.append(f"column {column.name!r}, which {reason}")

    def _settle_unnamed(self) -> None:
        """In front, a column without a name is an index. Elsewhere, only numbers are of use."""
        is_unnamed = [bool(_NO_NAME.fullmatch(column_key(name))) for name in self.table.header]
        for column in self._open():
            if not is_unnamed[column.position] or column.is_nested:
                continue
            number, is_in_front = column.position + 1, all(is_unnamed[: column.position])
            if is_in_front and tells_rows_apart(column, 0.8):
                column.role = "id"
                self.notices.append(
                    f"Column {number} of {self.table.path} is an index, so it is no feature."
                )
            elif column.kind is None:
                column.role = "dropped"
            elif is_in_front or column.kind != "number":
                column.role = "dropped"
                self.skipped.append(f"column {number}, which has no name")

    def _settle_type(self, column: Column) -> None:
        # A tokeniser's input_ids and attention_mask are lists of numbers, and no embeddings.
        is_tokens = column.name.endswith(("_ids", "_mask")) and column not in self.kept
        if not is_tokens and holds_vectors(column):
            column.role = "vector"
        elif holds_images(column):
            column.role = "image"
        elif column.is_nested:
            self._skip(column, "holds lists, objects or bytes")
        elif column.kind is None:
            self._skip(column, "is empty")
        else:
            column.role = column.kind

    def _settle_images(self) -> None:
        """The first column whose images are there gives the samples."""
        images = self.having("image")
        if not (self.options.id and self.having(*FEATURE_ROLES)):
            images += filter(holds_images, self.having("id"))
        chosen = next(filter(has_files, images), None)
        if images and not chosen and not self._can_do_without(images[0]):
            chosen = images[0]  # to be refused, since its files are missing
        for column in images:
            if column is chosen:
                column.role = "image"
            elif column.is_nested or not tells_rows_apart(column):
                self._skip(column, "holds images that are not used")
            else:
                column.role = "id"
                self.notices.append(
                    f"The images that the column {column.name!r} names are not used"
                    + ("." if chosen else ", since they are not there.")
                )

    def _can_do_without(self, images: Column) -> bool:
        """Whether the features can stand in for the images, and are no mere details of them."""
        if self.having("vector"):
            return True
        features = [x for x in self.having(*FEATURE_ROLES) if not is_id_by_header(x)]
        has_prose = any(column.role == "text" for column in features)
        return has_prose or len(features) > (0 if is_id_header(images.name) else _FEW_DETAILS)

    def _settle_ids(self) -> None:
        ids = [
            column
            for column in self.having("number", "category", "date", "text")
            if column not in self.kept
            and (is_id_by_header(column) or (not self.options.id and is_id_by_content(column)))
        ]
        if ids and len(ids) == len(self.having(*FEATURE_ROLES, "image")):
            last = min(ids, key=is_id_by_header)
            ids.remove(last)
            self.notices.append(
                f"The column {last.name!r} looks like an id, but {self.table.path} has no other "
                "feature."
            )
        for column in ids:
            column.role = "id"
            self.notices.append(
                f"The column {column.name!r} of {self.table.path} only numbers or names the rows, "
                "so it is no feature. To use it, name it with --keep."
            )

    def _notice_doubts(self) -> None:
        for column in self.having("category", "text"):
            if column.is_text and (cell := column.word_among_numbers()):
                self.notices.append(
                    f"The column {column.name!r} holds numbers and also cells such as "
                    f"{cell[:40]!r}, so its role is {column.role}."
                )
            if not self.options.split and len(column.distinct) < 10 and _holds_splits(column):
                self.notices.append(
                    f"If the column {column.name!r} is a split, name it with --split."
                )

    def _notice_votes(self) -> None:
        """Rows with one id and different labels may be several annotators' votes."""
        voters = [x.name for x in self.columns if _VOTER.search(snake_case(x.name))]
        ids = [x for x in self.columns if is_id_header(x.name) and x.name not in voters]
        for column in filter(None, [self.naming_column(), *(ids if voters else ())]):
            for label in self.having("label"):
                if column.is_nested or label.is_nested or len(column.distinct) == len(self.table):
                    continue
                cells = pa.table([column.filled, label.filled], ["id", "label"]).drop_null()
                if len(cells.group_by(["id", "label"]).aggregate([])) > len(column.distinct):
                    return self.notices.append(
                        f"Rows of {self.table.path} with the same {column.name} have different "
                        "labels. If each row is a vote, name the voters' column, as in "
                        f"--annotator {next(iter(voters), 'COLUMN')}."
                    )

    def _leave_out_beside_images(self) -> None:
        """Vectors are taken to be made of the images, at some cost, so they are used instead."""
        if not self.having("image") or self.having("vector"):
            return
        name = self.having("image")[0].name
        for column in self.having(*FEATURE_ROLES):
            if column in self.kept:
                raise InputError(
                    f"The column {column.name!r} cannot be used beside the images in {name!r}. To "
                    "use the table's other columns, leave the images out with --drop."
                )
            self._skip(column, f"is not used beside the images in {name!r}")


def with_split_column(options: DataSection, table: Table) -> DataSection:
    """With the column `split` for the split, if it holds splits and no option gives it a use."""
    position = table.find("split")
    used = [options.label, options.id, options.group, *(options.drop or ()), *(options.keep or ())]
    if options.split or position is None or position in map(table.find, used):
        return options
    is_split = not table.is_nested(position) and _holds_splits(Column(table, position))
    return options.model_copy(update={"split": table.header[position]}) if is_split else options


def _holds_splits(column: Column) -> bool:
    """Whether its cells name several splits, whatever else they hold."""
    return len({SPLIT_NAMES.get(x.lower()) for x in column.distinct[:100].to_pylist()} - {None}) > 1


def _in_line_with(schema: Schema, table: Table, options: DataSection) -> tuple[Table, DataSection]:
    """A second table's labels are where the first one's are. Queries may lack that column."""
    if options.header is False and schema.label and len(table.header) == len(schema.roles) - 1:
        table = replace(table, header=[name for name in schema.roles if name != schema.label])
    return table, options.model_copy(update={"label": schema.label or options.label})


def _require_columns(table: Table, options: DataSection) -> None:
    """Refuse options that name no column. A file of labels may hold some of them instead."""
    names: list[str | None] = [*(options.drop or ()), *(options.keep or ())]
    if not options.labels:
        names += [options.id, options.group, options.split, options.truth]
    for name in filter(None, names):
        table.require(name)
