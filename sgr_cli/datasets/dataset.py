"""The `Dataset` that every reader returns, and helpers for the typed DataFrame of a table."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.conventions import SPLIT_NAMES
from sgr_cli.datasets.images.pixels import ImageFiles, ImageStack, to_grey
from sgr_cli.datasets.labels import BLANKS, encode_labels
from sgr_cli.datasets.origin import Origin

FEATURE_ROLES = ("number", "category", "date", "text", "vector")
_MAX_MEASUREMENTS = 150  # more columns of numbers than this may be an embedding
# The fields that hold an entry for each sample, or None.
_PER_SAMPLE_FIELDS = (
    "target",
    "truth",
    "multilabel",
    "confirmed",
    "groups",
    "splits",
    "grey_images",
)


@dataclass(eq=False, repr=False)
class Dataset:
    """Samples and their labels, as they were read.

    Attributes
    ----------
    samples : ndarray, sparse array or DataFrame
        The features, with a row for each sample. A table gives a DataFrame, whose columns are
        numbers, categories, dates, text or vectors, with blanks as missing values.
    data : ndarray or sparse array
        The samples as a matrix of floats. Of a table it holds the numbers and the vectors.
    images : ndarray of shape (n_samples, height, width), or None
        The samples as grey, upright images.
    target : ndarray
        The labels. If some samples have none, all labels are text and theirs are empty.
    labelled : ndarray of bool
        Which samples have a label, and only one.
    truth : ndarray or None
        The right labels, if a column of them was named.
    names : list of str
        A name for each sample. No two are the same.
    groups : ndarray of int, or None
        Samples that belong together have the same number.
    splits : ndarray of str, or None
        "train", "val" or "test" for each sample.
    roles : dict
        The role of each column of a table.
    """

    content: Any  # a matrix, a DataFrame, ImageFiles, or a stack of grey or colour images
    target: np.ndarray  # empty if no labels were read
    names: Sequence[str] = ()
    truth: np.ndarray | None = None
    # Masks of the samples that have several labels, which `target` joins, and of those whose
    # label the source marks as ground truth. Left empty, they become all False.
    multilabel: np.ndarray = field(default_factory=lambda: np.array([]))
    confirmed: np.ndarray = field(default_factory=lambda: np.array([]))
    groups: np.ndarray | None = None
    splits: np.ndarray | None = None
    votes: pd.DataFrame | None = None  # with the columns row, annotator and label
    grey_images: np.ndarray | None = None  # `images`, once they are decoded or made of the rows
    source: str = "X"  # what messages call it
    origin: Origin = field(default_factory=Origin)

    def __post_init__(self) -> None:
        if not self.names:
            content = self.content
            n_samples = content.shape[0] if sparse.issparse(content) else len(content)
            self.names = list(map(str, range(n_samples)))
            self.origin = replace(self.origin, is_named=False)
        if not len(self.multilabel):
            self.multilabel = np.zeros(len(self), bool)
        if not len(self.confirmed):
            self.confirmed = np.zeros(len(self), bool)

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"<Dataset: {len(self):,} samples of {self.source} in {len(self.classes):,} classes>"

    @property
    def classes(self) -> np.ndarray:
        return self._encoded[0]

    @property
    def labels(self) -> np.ndarray:
        """Each label's position in `classes`, or -1 for a sample with no label or with several."""
        return self._encoded[1][: len(self)]

    @property
    def true_labels(self) -> np.ndarray | None:
        """Each true label's position in `classes`, or -1 where it is unknown."""
        return None if self.truth is None else self._encoded[1][len(self) :]

    @property
    def labelled(self) -> np.ndarray:
        return self.labels >= 0

    @property
    def unlabelled(self) -> np.ndarray:
        return ~(self.labelled | self.multilabel)

    @property
    def roles(self) -> dict[str, str]:
        return self.origin.schema.roles

    @property
    def is_table(self) -> bool:
        """Whether the content is a DataFrame."""
        return isinstance(self.content, pd.DataFrame)

    @property
    def samples(self) -> Any:
        return self.data if _holds_images(self.content) else self.content

    @cached_property
    def data(self) -> Any:
        if self.is_table:
            return numeric_matrix(self.content)
        if _holds_images(self.content) and self.images is not None:
            return self.images.reshape(len(self), -1)
        return self.content

    @property
    def images(self) -> np.ndarray | None:
        if self.grey_images is None and _holds_images(self.content):
            self.grey_images = self.content.grey() if self.files else to_grey(self.content)
        return self.grey_images

    @property
    def has_images(self) -> bool:
        """Whether there are `images`. This does not decode them."""
        return _holds_images(self.content) or self.grey_images is not None

    @property
    def files(self) -> list[Any]:
        """Each sample's image file or stored image, or an empty list for other content."""
        return self.content.paths if isinstance(self.content, ImageFiles) else []

    @cached_property
    def pictures(self) -> ImageFiles | ImageStack | None:
        """A sequence of the samples as RGB images at their own size, or None if there are none."""
        if self.origin.illustrations or self.files:
            return self.origin.illustrations or self.content
        stack = self.content if _holds_images(self.content) else self.grey_images
        return None if stack is None else ImageStack(stack)

    def subset(self, rows: np.ndarray) -> Dataset:
        """Return the samples at these positions, under the names that they had."""
        if isinstance(self.content, ImageFiles):
            content: Any = self.content.subset(rows)
        elif self.is_table:
            content = self.content.iloc[rows].reset_index(drop=True)
        else:
            content = self.content[rows]
        arrays = {name: getattr(self, name) for name in _PER_SAMPLE_FIELDS}
        arrays = {name: x[rows] for name, x in arrays.items() if x is not None and len(x)}
        votes = self.votes
        if votes is not None:
            votes = votes.assign(row=pd.Index(rows).get_indexer(votes["row"])).query("row >= 0")
        names = [self.names[row] for row in rows]
        origin = self.origin.subset(rows)
        return replace(self, content=content, names=names, votes=votes, origin=origin, **arrays)

    @cached_property
    def _encoded(self) -> tuple[np.ndarray, np.ndarray]:
        """The classes, and the positions among them of the given labels and then the true ones."""
        given = self.target if len(self.target) else np.full(len(self), "")
        both = given if self.truth is None else np.concatenate([given, self.truth])
        is_class = both != "" if both.dtype.kind in "UO" else np.ones(len(both), bool)
        is_class[: len(self)] &= ~self.multilabel
        positions = np.full(len(both), -1)
        classes, positions[is_class] = encode_labels(both[is_class])
        return classes, positions


def with_origin(dataset: Dataset, **changes: Any) -> Dataset:
    return replace(dataset, origin=replace(dataset.origin, **changes))


def with_labels(dataset: Dataset, labels: np.ndarray) -> Dataset:
    """Replace the labels, and discard any votes. "" marks a sample without a label."""
    empty = np.array([])
    return replace(dataset, target=labels, multilabel=empty, confirmed=empty, votes=None)


def with_own_votes(dataset: Dataset, votes: pd.DataFrame | None) -> Dataset:
    """Add the votes whose majority the labels are, unless no sample has more than one."""
    if votes is None:
        return dataset
    confirmed = votes["row"][votes["ground_truth"].astype(bool)] if "ground_truth" in votes else []
    votes = votes[["row", "annotator", "label"]].reset_index(drop=True)
    return replace(
        dataset,
        confirmed=np.isin(np.arange(len(dataset)), confirmed),
        votes=votes if votes["row"].duplicated().any() else None,
    )


def without_columns(dataset: Dataset, names: Collection[str]) -> Dataset:
    """Remove these features of a table, and give them the role "dropped"."""
    schema = replace(dataset.origin.schema, roles=dataset.roles | dict.fromkeys(names, "dropped"))
    content = dataset.content.drop(columns=list(names))
    return with_origin(replace(dataset, content=content), schema=schema)


def holds_measurements(dataset: Dataset) -> bool:
    """Whether the features are measurements, as opposed to pixels, words or an embedding."""
    content = dataset.content
    if dataset.has_images or sparse.issparse(content):
        return False
    if has_mixed_columns(content):
        return any(dataset.roles[name] not in ("text", "vector") for name in content)
    return not _looks_like_embedding(np.asarray(content[:: max(len(dataset) // 1000, 1)]))


def encode_groups(values: Iterable[Any]) -> np.ndarray:
    """Number the distinct values. A sample with a blank gets a group of its own."""
    cells = pd.Series(list(values), dtype=object)
    groups, distinct = pd.factorize(cells.mask(cells.isin(BLANKS)))
    groups[groups < 0] = len(distinct) + np.arange(np.sum(groups < 0))
    return groups


def parse_splits(values: Iterable[Any], source: object) -> np.ndarray:
    """Return "train", "val" or "test" for each value, however it is spelt."""
    cells = pd.Series(list(map(str, values)), dtype=object)
    splits = cells.map({cell: SPLIT_NAMES.get(cell.strip().lower()) for cell in cells.unique()})
    if splits.isna().any():
        row = int(splits.isna().argmax())
        raise InputError(
            f"The split of row {row} (counted from 0) of {source} is {cells[row][:40]!r}. "
            "Write train, val or test for each sample, or leave the column out with --drop."
        )
    return splits.to_numpy(str)


def columns_with_role(table: pd.DataFrame, role: str) -> list[Any]:
    """Return the names of the features that have this role, as their dtype shows."""
    return [name for name, dtype in table.dtypes.items() if _dtype_role(dtype) == role]


def has_mixed_columns(content: Any) -> bool:
    """Whether the content is a table that has some feature other than numbers."""
    return isinstance(content, pd.DataFrame) and bool((content.dtypes != "float64").any())


def numeric_matrix(table: pd.DataFrame) -> np.ndarray:
    """Return a table's numbers and vectors side by side."""
    numbers = table.select_dtypes(float)
    vectors = [np.array(table[name].tolist(), float) for name in columns_with_role(table, "vector")]
    return np.ascontiguousarray(np.hstack([numbers, *vectors]) if vectors else numbers, float)


def as_hashable(cells: pd.Series) -> pd.Series:
    """Return a feature in a form whose cells hash the same exactly if their values are equal."""
    if cells.dtype == object:
        return cells.map(lambda vector: hashlib.sha256(vector.tobytes()).hexdigest())
    return cells + 0.0 if cells.dtype == "float64" else cells  # adding 0.0 turns −0.0 into 0.0


def format_row(dataset: Dataset, row: int) -> dict[str, str]:
    """Return a sample's features as text, by column. Only a table has any."""
    if not dataset.is_table:
        return {}
    cells = dataset.content.iloc[row]
    is_blank = cells.isna()
    return {name: "" if is_blank[name] else format_cell(x) for name, x in cells.items()}


def format_cell(value: Any) -> str:
    """Return the value of a feature as a person would write it."""
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, np.ndarray):
        return f"[{listing((f'{number:.3g}' for number in value), 3)}]"
    return str(value).removesuffix(" 00:00:00")


def _holds_images(content: Any) -> bool:
    return isinstance(content, ImageFiles) or content.ndim > 2


def _looks_like_embedding(rows: np.ndarray) -> bool:
    """Whether the rows have unit norm, or have many columns of which hardly any are binary."""
    if np.mean(np.abs(np.linalg.norm(rows, axis=1) - 1) < 1e-3) > 0.9:
        return True
    if rows.shape[1] <= _MAX_MEASUREMENTS:
        return False
    n_distinct = 1 + np.count_nonzero(np.diff(np.sort(rows, axis=0), axis=0), axis=0)
    return bool(np.mean(n_distinct == 2) <= 0.05)


def _dtype_role(dtype: Any) -> str:
    if isinstance(dtype, pd.CategoricalDtype):
        return "category"
    if isinstance(dtype, pd.StringDtype):
        return "text"
    return {"f": "number", "M": "date"}.get(dtype.kind, "vector")
