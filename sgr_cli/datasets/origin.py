"""What is kept of a source beside its samples: for a fix, for messages, and for a second source."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sgr_cli.datasets.images.pixels import ImageFiles

if TYPE_CHECKING:
    from sgr_cli.datasets.formats import Table


@dataclass(frozen=True)
class Schema:
    """How a source's columns are read. It is fitted on one source, and applied to any second."""

    roles: dict[str, str] = field(default_factory=dict)
    notations: dict[str, Any] = field(default_factory=dict)  # how each feature writes its values
    label: str | None = None  # the column of labels
    kept: Collection[str] = ()  # the columns that --keep names


@dataclass(frozen=True, eq=False)
class Origin:
    """Where samples and their labels came from."""

    files: list[Path] = field(default_factory=list)  # all that were read, the source first
    skipped: list[str] = field(default_factory=list)
    dropped: dict[int, str] = field(default_factory=dict)  # by a labels file: position and name
    is_named: bool = True  # by ids or files, and not by position

    written: np.ndarray = field(default_factory=lambda: np.array([]))  # see `labels`
    why_unlabelled: str = ""  # the error for whoever needs labels that the source lacks
    holds_labels: bool = False  # whether they belong in the source's own column or paths
    assumed_marks: Collection[str] = ()  # taken for "no label", though they might be classes
    votes_by_position: bool = False

    table: Table | None = None
    rows: np.ndarray | None = None  # each sample's row of the table
    label_column: int | None = None
    id_column: int | None = None
    schema: Schema = Schema()
    illustrations: ImageFiles | None = None  # images that are shown, and are no features

    @cached_property
    def raw_labels(self) -> np.ndarray:
        """Each sample's label as text, before votes replaced it or a mark made it blank."""
        return self.written.astype(str)

    def subset(self, rows: np.ndarray) -> Origin:
        return replace(
            self,
            written=self.written[rows] if len(self.written) else self.written,
            rows=None if self.rows is None else self.rows[rows],
            illustrations=self.illustrations and self.illustrations.subset(rows),
        )
