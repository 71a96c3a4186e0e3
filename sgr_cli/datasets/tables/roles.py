"""Giving each column of a table its role.

The roles are those of features (`FEATURE_ROLES`), and "image", "id", "label", "group", "split" and
"dropped". The options come first. `fit_roles` infers the rest from the names and cells, and
`apply_roles` takes them from the table that was fitted, as queries need.
"""

import re
from dataclasses import replace

import pyarrow as pa

from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.conventions import SPLIT_NAMES, column_key, is_id_header, snake_case
from sgr_cli.datasets.dataset import FEATURE_ROLES
from sgr_cli.datasets.formats import Table
from sgr_cli.datasets.options import DataSection
from sgr_cli.datasets.origin import Schema
from sgr_cli.datasets.tables.columns import Column, infer_type
from sgr_cli.datasets.tables.ids import is_id_by_content, is_id_by_header, is_mostly_distinct
from sgr_cli.datasets.tables.image_columns import any_image_exists, holds_images
from sgr_cli.datasets.tables.patterns import NUMBER, matches
from sgr_cli.datasets.tables.vectors import holds_vectors

LABEL_HAS_OTHER_ROLE = "The column {!r} holds the labels, so it can have no other role."
_UNNAMED = re.compile(r"(unnamed: \d+)?")  # what pandas and R leave above row numbers
_ANNOTATOR_HEADER = re.compile("annotator|worker|rater|voter|label+er|coder")
_MAX_IMAGE_DETAILS = 3  # columns such as an image's width, height and annotator


class ColumnRoles:
    """The columns of a table, which start with the roles that the options give them."""

    def __init__(self, table: Table, options: DataSection) -> None:
        self.table = table
        self.options = with_split_column(options, table)
        self.columns = [Column(table, position) for position in range(len(table.header))]
        self.label = self.named(options.label or table.label)  # even if it is dropped
        self.kept = [column for column in map(self.named, options.keep or ()) if column]
        self.warnings: list[str] = []  # logged only if the features are read
        self.skipped: list[str] = []  # for `Origin.skipped`
        self._follow_options()

    def named(self, name: str | None) -> Column | None:
        position = self.table.find(name)
        return None if position is None else self.columns[position]

    def having(self, *roles: str | None) -> list[Column]:
        return [column for column in self.columns if column.role in roles]

    def undecided(self) -> list[Column]:
        """Return the columns that have no role yet, but for those that --keep names."""
        return [column for column in self.having(None) if column not in self.kept]

    def skip(self, column: Column, reason: str) -> None:
        """Drop a column, and record why for the user."""
        column.role = "dropped"
        self.skipped.append(f"column {column.name!r}, which {reason}")

    def id_column(self) -> Column | None:
        """Return the column that names the samples: that of --id, or else the likeliest one."""

        def preference(column: Column) -> tuple[bool, ...]:
            is_index = column.position == self.table.index
            return column is self.named("id"), is_index, is_id_header(column.name)

        candidates = [column for column in self.having("id", "image") if not column.is_nested]
        return self.named(self.options.id) or max(candidates, key=preference, default=None)

    def schema(self) -> Schema:
        """Return what `apply_roles` needs to read a second table in the same way."""
        return Schema(
            roles={column.name: str(column.role) for column in self.columns},
            notations={column.name: column.notation for column in self.having(*FEATURE_ROLES)},
            label=self.label.name if self.label else None,
            kept=[column.name for column in self.kept],
        )

    def _follow_options(self) -> None:
        """Assign the roles that the options state, and those that the file itself marks."""
        options = self.options
        if self.label:
            is_dropped = options.labels or self.label in map(self.named, options.drop or ())
            self.label.role = "dropped" if is_dropped else "label"
        stated = [(options.id, "id"), (options.group, "group"), (options.split, "split")]
        stated += [(name, "dropped") for name in options.drop or ()]
        for name, role in stated:
            if column := self.named(name):
                if column.role == "label":
                    raise InputError(LABEL_HAS_OTHER_ROLE.format(name))
                column.role = column.role or role
        if truth := self.named(options.truth):
            truth.role = truth.role or "dropped"
        if conflicts := [column.name for column in self.kept if column.role]:
            raise InputError(
                f"--keep names {conflicts[0]!r}, which holds labels or is named by another option."
            )
        replaced_labels = self.named("label") if options.labels else None
        id_positions = self.table.find("id"), self.table.index
        for column in self.undecided():
            if column is replaced_labels or column.name in self.table.unused:
                column.role = "dropped"
            elif column.position in id_positions:
                column.role = "id"


def fit_roles(table: Table, options: DataSection) -> ColumnRoles:
    """Infer the role of each column that the options leave open."""
    required: list[str | None] = [*(options.drop or ()), *(options.keep or ())]
    if not options.labels:  # or else these may be columns of the file of labels
        required += [options.id, options.group, options.split, options.truth]
    for name in filter(None, required):
        table.require(name)

    roles = ColumnRoles(table, options)
    _assign_unnamed(roles)
    _assign_types(roles)
    _choose_image_column(roles)
    _assign_ids(roles)
    _warn_of_odd_categories(roles)
    _warn_of_votes(roles)
    _drop_features_beside_images(roles)
    return roles


def apply_roles(table: Table, options: DataSection, schema: Schema) -> ColumnRoles:
    """Give the columns the roles, names and notations that they have in the training table."""
    if options.header is False and schema.label and len(table.header) == len(schema.roles) - 1:
        # Columns without a header go by position, and queries may lack that of the labels.
        table = replace(table, header=[name for name in schema.roles if name != schema.label])
    roles = ColumnRoles(table, options.model_copy(update={"label": schema.label or options.label}))

    has_features = any(role in FEATURE_ROLES for role in schema.roles.values())
    by_name = {column.name: column for column in roles.columns}
    by_key = {column_key(name): by_name[name] for name in by_name if name not in schema.roles}
    for name, role in schema.roles.items():
        column = by_name.get(name) or by_key.get(column_key(name))
        if column and (column.role is None or role in FEATURE_ROLES):
            is_unused = role == "label" or (role == "image" and has_features)
            column.name = name
            column.role = "dropped" if is_unused else role
            column.notation = schema.notations.get(name)
    _assign_unnamed(roles)

    # Other kinds of features may be missing: `align_features` then does without them.
    essential = ("number", "vector") if has_features else ("image",)
    present = {column.name for column in roles.having(*FEATURE_ROLES, "image")}
    required = [name for name, role in schema.roles.items() if role in essential]
    if missing := [name for name in required if name not in present]:
        raise InputError(f"{table.path} lacks columns of the training table: {listing(missing)}.")

    new_columns = roles.having(None)
    for column in new_columns:
        column.role = "id" if not column.is_nested and is_id_by_header(column) else "dropped"
    if unused := [column.name for column in new_columns if column.role == "dropped"]:
        roles.warnings.append(
            f"These columns are not in the training table, so they are unused: {listing(unused)}."
        )
    return roles


def with_split_column(options: DataSection, table: Table) -> DataSection:
    """Set the option `split` if a column of that name holds splits and has no other use."""
    position = table.find("split")
    used = [options.label, options.id, options.group, *(options.drop or ()), *(options.keep or ())]
    if options.split or position is None or position in map(table.find, used):
        return options
    is_split = not table.is_nested(position) and _holds_splits(Column(table, position))
    return options.model_copy(update={"split": table.header[position]}) if is_split else options


def _holds_splits(column: Column) -> bool:
    """Whether the cells name at least two splits, whatever else they hold."""
    splits = {SPLIT_NAMES.get(cell.lower()) for cell in column.distinct[:100].to_pylist()}
    return len(splits - {None}) > 1


def _assign_unnamed(roles: ColumnRoles) -> None:
    """Take a leading column without a name for an index, and drop later ones but for numbers."""
    is_unnamed = [bool(_UNNAMED.fullmatch(column_key(name))) for name in roles.table.header]
    for column in roles.undecided():
        if not is_unnamed[column.position] or column.is_nested:
            continue
        number, is_leading = column.position + 1, all(is_unnamed[: column.position])
        if is_leading and is_mostly_distinct(column, 0.8):
            column.role = "id"
            roles.warnings.append(
                f"Column {number} of {roles.table.path} is an index, so it is not a feature."
            )
        elif (kind := infer_type(column)) is None:
            column.role = "dropped"
        elif is_leading or kind != "number":
            column.role = "dropped"
            roles.skipped.append(f"column {number}, which has no name")


def _assign_types(roles: ColumnRoles) -> None:
    """Give each remaining column the role that goes with its type."""
    for column in roles.having(None):
        # A tokeniser's input_ids and attention_mask are lists of numbers, but not embeddings.
        is_tokens = column.name.endswith(("_ids", "_mask")) and column not in roles.kept
        if not is_tokens and holds_vectors(column):
            column.role = "vector"
        elif holds_images(column):
            column.role = "image"
        elif column.is_nested:
            roles.skip(column, "holds lists, objects or bytes")
        elif kind := infer_type(column):
            column.role = kind
        else:
            roles.skip(column, "is empty")


def _choose_image_column(roles: ColumnRoles) -> None:
    """Leave the role "image" to one column at most: the first whose images exist."""
    candidates = roles.having("image")
    if not (roles.options.id and roles.having(*FEATURE_ROLES)):
        candidates += filter(holds_images, roles.having("id"))
    chosen = next(filter(any_image_exists, candidates), None)
    if candidates and not chosen and not _features_replace_images(roles, candidates[0]):
        chosen = candidates[0]  # so that its missing files are reported as an error
    for column in candidates:
        if column is chosen:
            column.role = "image"
        elif column.is_nested or not is_mostly_distinct(column):
            roles.skip(column, "holds images that are not used")
        else:
            column.role = "id"
            reason = "" if chosen else ", since they are not there"
            roles.warnings.append(
                f"The images that the column {column.name!r} names are not used{reason}."
            )


def _features_replace_images(roles: ColumnRoles, images: Column) -> bool:
    """Whether the other columns describe the samples, and are not mere details of the images."""
    features = [
        column
        for column in roles.having(*FEATURE_ROLES)
        if column.role == "vector" or not is_id_by_header(column)
    ]
    if any(column.role in ("vector", "text") for column in features):
        return True
    return len(features) > (0 if is_id_header(images.name) else _MAX_IMAGE_DETAILS)


def _assign_ids(roles: ColumnRoles) -> None:
    """Turn features that only name the rows into ids, as long as one feature is left."""
    path = roles.table.path
    ids = [
        column
        for column in roles.having("number", "category", "date", "text")
        if column not in roles.kept
        and (is_id_by_header(column) or (not roles.options.id and is_id_by_content(column)))
    ]
    if ids and len(ids) == len(roles.having(*FEATURE_ROLES, "image")):
        spared = min(ids, key=is_id_by_header)
        ids.remove(spared)
        roles.warnings.append(
            f"The column {spared.name!r} looks like an id, but is used since {path} has no other "
            "feature."
        )
    for column in ids:
        column.role = "id"
        roles.warnings.append(
            f"The column {column.name!r} of {path} only numbers or names the rows, so it is not "
            "a feature. To use it, name it with --keep."
        )


def _warn_of_odd_categories(roles: ColumnRoles) -> None:
    """Warn of categories and text that may have been meant as numbers or as splits."""
    for column in roles.having("category", "text"):
        if column.is_string and (cell := _word_among_numbers(column)):
            roles.warnings.append(
                f"The column {column.name!r} holds numbers and also cells such as "
                f"{cell[:40]!r}, so its role is {column.role}."
            )
        if not roles.options.split and len(column.distinct) < 10 and _holds_splits(column):
            roles.warnings.append(
                f"If the column {column.name!r} is a split, name it with --split."
            )


def _word_among_numbers(column: Column) -> str | None:
    """Return a cell that is not a number, if at least a fifth of the cells are numbers."""
    is_number = matches(column.distinct, NUMBER)
    if is_number.all() or not is_number.any():
        return None
    is_mixed = column.counts[is_number].sum() >= column.counts.sum() / 5
    return column.distinct[int(is_number.argmin())].as_py() if is_mixed else None


def _warn_of_votes(roles: ColumnRoles) -> None:
    """Suggest --annotator if rows with the same id have different labels."""
    label = next(iter(roles.having("label")), None)
    if label is None or label.is_nested:
        return
    annotators = [x.name for x in roles.columns if _ANNOTATOR_HEADER.search(snake_case(x.name))]
    candidates = [roles.id_column()]
    if annotators:
        candidates += [
            x for x in roles.columns if is_id_header(x.name) and x.name not in annotators
        ]
    for ids in filter(None, candidates):
        if ids.is_nested or len(ids.distinct) == len(roles.table):
            continue
        pairs = pa.table([ids.cells, label.cells], ["id", "label"]).drop_null()
        if len(pairs.group_by(["id", "label"]).aggregate([])) > len(ids.distinct):
            roles.warnings.append(
                f"Rows of {roles.table.path} with the same {ids.name} have different labels. If "
                "each row is a vote, name the annotators' column, as in "
                f"--annotator {annotators[0] if annotators else 'COLUMN'}."
            )
            return


def _drop_features_beside_images(roles: ColumnRoles) -> None:
    """Leave the images as the only features, unless there are vectors.

    Vectors are taken for embeddings of the images, which are then only shown.
    """
    if not roles.having("image") or roles.having("vector"):
        return
    name = roles.having("image")[0].name
    for column in roles.having(*FEATURE_ROLES):
        if column in roles.kept:
            raise InputError(
                f"The column {column.name!r} cannot be used beside the images in {name!r}. To "
                "use the table's other columns, leave the images out with --drop."
            )
        roles.skip(column, f"is not used beside the images in {name!r}")
