"""What a data set remembers of its source: for a fix, for messages, and to read a second source."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sgr_cli.datasets.images.pixels import ImageFiles

if TYPE_CHECKING:  # a study of images never imports the readers of tables
    from sgr_cli.datasets.formats import Table


@dataclass(frozen=True)
class Schema:
    """How a source's columns are read. It is fitted on one source, and applied to any second."""

    roles: dict[str, str] = field(default_factory=dict)
    # How each feature writes its values: a number's unit and decimal mark, whether a date starts
    # with the day, the spelling of a category's levels, or the length of a vector.
    notations: dict[str, Any] = field(default_factory=dict)
    label: str | None = None  # the column of labels
    kept: Collection[str] = ()  # the columns that --keep names


@dataclass(frozen=True, eq=False)
class Origin:
    """Where a data set's samples and labels came from."""

    files: list[Path] = field(default_factory=list)  # all that were read, the source first
    skipped: list[str] = field(default_factory=list)  # the files and columns that were not used
    dropped: dict[int, str] = field(default_factory=dict)  # by a file of labels: position to name
    is_named: bool = True  # whether the samples are named by ids or files, and not by position

    raw_target: np.ndarray = field(default_factory=lambda: np.array([]))  # see `raw_labels`
    why_unlabelled: str = ""  # the error message for a caller that needs labels, if there are none
    holds_labels: bool = False  # whether the labels are in the source's own column or folder names
    assumed_markers: Collection[str] = ()  # taken for "no label", though they might be classes
    votes_by_position: bool = False  # whether votes that name no samples replaced those labels

    table: Table | None = None  # the source, if it is a table
    rows: np.ndarray | None = None  # each sample's row in that table
    label_column: int | None = None
    id_column: int | None = None
    schema: Schema = Schema()
    illustrations: ImageFiles | None = None  # images that are shown, but are not features

    @cached_property
    def raw_labels(self) -> np.ndarray:
        """Each sample's label as text, before votes replaced it or a marker was made blank."""
        return self.raw_target.astype(str)

    def subset(self, rows: np.ndarray) -> Origin:
        return replace(
            self,
            raw_target=self.raw_target[rows] if len(self.raw_target) else self.raw_target,
            rows=None if self.rows is None else self.rows[rows],
            illustrations=self.illustrations and self.illustrations.subset(rows),
        )
