"""What every reader returns."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from PIL import Image
from scipy import sparse

from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.images.pictures import ImageFiles, as_picture, grey_of
from sgr_cli.datasets.labels import BLANKS, are_measurements, encode_labels

if TYPE_CHECKING:
    from sgr_cli.datasets.formats import Table

FEATURE_ROLES = ("number", "category", "date", "text", "vector")
SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev", "eval"], "val"),
    **dict.fromkeys(["test", "testing", "holdout", "pred"], "test"),
}
_MOST_MEASUREMENTS = 150
# The fields that hold an entry for each sample, or None.
_BY_SAMPLE = ("target", "truth", "joined", "groups", "splits", "table_rows", "stack")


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
    target: np.ndarray  # empty where no labels were read
    names: Sequence[str] = ()
    truth: np.ndarray | None = None
    joined: np.ndarray | None = None  # see `several`
    groups: np.ndarray | None = None
    splits: np.ndarray | None = None
    votes: pd.DataFrame | None = None  # with the columns row, annotator and label
    stack: np.ndarray | None = None  # the grey images, once they are decoded or made of rows
    illustrations: ImageFiles | None = None  # images that are shown, and are no features

    source: str = "X"  # for messages
    is_named: bool = True  # by ids or files, and not by position
    files_read: list[Path] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    dropped: dict[int, str] = field(default_factory=dict)  # by a labels file: position and name

    table: Table | None = None
    table_rows: np.ndarray | None = None
    roles: dict[str, str] = field(default_factory=dict)
    label_column: int | None = None
    id_column: int | None = None
    notations: dict[str, Any] = field(default_factory=dict)  # of each column of numbers or dates
    kept: Collection[str] = ()  # the columns that --keep names

    def __post_init__(self) -> None:
        if not self.names:
            count = self.content.shape[0] if sparse.issparse(self.content) else len(self.content)
            self.names, self.is_named = list(map(str, range(count))), False

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"<Dataset: {len(self):,} samples of {self.source} in {len(self.classes):,} classes>"

    @property
    def classes(self) -> np.ndarray:
        return self._coded[0]

    @property
    def labels(self) -> np.ndarray:
        """Positions in `classes`, and -1 for a sample with no label or with several."""
        return self._coded[1][: len(self)]

    @property
    def true_labels(self) -> np.ndarray | None:
        return None if self.truth is None else self._coded[1][len(self) :]

    @property
    def labelled(self) -> np.ndarray:
        return self.labels >= 0

    @property
    def several(self) -> np.ndarray:
        """Which samples have several labels. `target` holds them as they were written."""
        return np.zeros(len(self), bool) if self.joined is None else self.joined

    @property
    def unlabelled(self) -> np.ndarray:
        return ~(self.labelled | self.several)

    @cached_property
    def has_id(self) -> np.ndarray:
        """Which names are ids that no other sample has, and so do not depend on the order."""
        if self.table is None or self.id_column is None:
            return np.full(len(self), self.is_named)
        ids = np.array(self.table.strings(self.id_column), object)[self.table_rows]
        return ids == np.array(self.names, object)

    @property
    def holds_labels(self) -> bool:
        """Whether the labels are, or belong, in a column of the table itself."""
        return "label" in self.roles.values()

    @property
    def is_table(self) -> bool:
        return isinstance(self.content, pd.DataFrame)

    @property
    def is_tabular(self) -> bool:
        """Whether the features are measurements, as opposed to pixels, words or an embedding."""
        if self.has_images or sparse.issparse(self.content):
            return False
        if self.is_table and (self.content.dtypes != "float64").any():
            return any(self.roles[name] not in ("text", "vector") for name in self.content)
        return not _looks_embedded(np.asarray(self.content[:: max(len(self) // 1000, 1)]))

    @property
    def samples(self) -> Any:
        return self.data if self._holds_pictures else self.content

    @cached_property
    def data(self) -> Any:
        if self.is_table:
            return numbers_of(self.content)
        if self._holds_pictures and self.images is not None:
            return self.images.reshape(len(self), -1)
        return self.content

    @property
    def images(self) -> np.ndarray | None:
        if self.stack is None and self._holds_pictures:
            self.stack = self.content.grey() if self.files else grey_of(self.content)
        return self.stack

    @property
    def has_images(self) -> bool:
        """Whether there are `images`, found without loading them."""
        return self._holds_pictures or self.stack is not None

    @property
    def has_pictures(self) -> bool:
        """Whether each sample has a `picture` to show."""
        return self.has_images or self.illustrations is not None

    @property
    def files(self) -> list[Any]:
        """Each sample's image file or stored image, where it has one."""
        return self.content.paths if isinstance(self.content, ImageFiles) else []

    def picture(self, row: int) -> Image.Image | None:
        """The sample in RGB, at its own size. None if it is no image."""
        if self.illustrations or self.files:
            return (self.illustrations or self.content).picture(row)
        stack = self.content if self._holds_pictures else self.stack
        return None if stack is None else as_picture(stack[row], *self._value_range)

    def cells(self, row: int) -> dict[str, str]:
        """A table row's features, as a person would write them."""
        if not self.is_table:
            return {}
        cells = self.content.iloc[row]
        blanks = cells.isna()
        return {name: "" if blanks[name] else as_written(x) for name, x in cells.items()}

    def with_labels(self, labels: Any) -> Dataset:
        """With these labels in place of its own. "" marks a sample without one."""
        return replace(self, target=np.asarray(labels), joined=None)

    def without_columns(self, names: Collection[str]) -> Dataset:
        roles = self.roles | dict.fromkeys(names, "dropped")
        return replace(self, content=self.content.drop(columns=list(names)), roles=roles)

    def subset(self, rows: np.ndarray) -> Dataset:
        """The samples at these positions, under the names that they had."""
        if isinstance(self.content, ImageFiles):
            content: Any = self.content.subset(rows)
        elif self.is_table:
            content = self.content.iloc[rows].reset_index(drop=True)
        else:
            content = self.content[rows]
        arrays = {name: getattr(self, name) for name in _BY_SAMPLE}
        arrays = {name: x[rows] for name, x in arrays.items() if x is not None and len(x)}
        votes = self.votes
        if votes is not None:
            votes = votes.assign(row=pd.Index(rows).get_indexer(votes["row"])).query("row >= 0")
        names = [self.names[row] for row in rows]
        shown = self.illustrations.subset(rows) if self.illustrations else None
        return replace(
            self, content=content, names=names, votes=votes, illustrations=shown, **arrays
        )

    def check_classes(self, source: str | None = None) -> None:
        """Refuse labels that nothing can be learnt from."""
        source, labels = source or self.source, self.labels[self.labelled]
        positions, sizes = np.unique(labels, return_counts=True)
        given = self.classes[positions].tolist()
        if len(given) < 2:
            has = f"one class only, {str(given[0])!r}" if given else "no labels"
            if self.several.any():
                has += f", apart from {self.several.sum():,} samples with several labels"
            raise InputError(f"{source} has {has}. At least two classes are needed.")
        if are_measurements(given, sizes):
            subject = "Every sample" if len(given) == len(labels) else "Many a sample"
            mend = "name another column with --label"
            if self.table is None and self.files:
                mend = "put each class in a folder, or give the labels with --labels"
            raise InputError(
                f"{subject} of {source} has a label of its own ({listing(given, 3)}). "
                f"Labels must name classes, not measurements or samples: {mend}."
            )

    def duplicates(self) -> list[list[str]]:
        """The names in each set of identical samples."""
        alike = defaultdict(list)
        for name, digest in zip(self.names, self._row_digests(), strict=True):
            alike[digest].append(name)
        return [names for names in alike.values() if len(names) > 1]

    def checksum(self) -> str:
        """SHA-256 of the values and labels as read, whatever file they came from."""
        is_mixed = self.is_table and (self.content.dtypes != "float64").any()
        if is_mixed or self._is_streamed or sparse.issparse(self.content):
            digest = hashlib.sha256(b"".join(self._row_digests()))
        else:
            values = self.samples if self.files else self.content
            digest = hashlib.sha256(np.ascontiguousarray(values).data)
        labels = [*self.target, *([] if self.truth is None else self.truth)]
        digest.update("\0".join(map(str, labels)).encode(errors="replace"))
        return digest.hexdigest()

    @cached_property
    def _coded(self) -> tuple[np.ndarray, np.ndarray]:
        """The classes, and the positions among them of the given labels and then the right ones."""
        given = self.target if len(self.target) else np.full(len(self), "")
        both = given if self.truth is None else np.concatenate([given, self.truth])
        known = both != "" if both.dtype.kind in "UO" else np.ones(len(both), bool)
        known[: len(self)] &= ~self.several
        positions = np.full(len(both), -1)
        classes, positions[known] = encode_labels(both[known])
        return classes, positions

    @property
    def _holds_pictures(self) -> bool:
        return isinstance(self.content, ImageFiles) or self.content.ndim > 2

    @property
    def _is_streamed(self) -> bool:
        """Image files whose pixels nobody has asked for. They are compared by their bytes."""
        return isinstance(self.content, ImageFiles) and self.stack is None

    @cached_property
    def _value_range(self) -> tuple[float, float]:
        values = self.content if self._holds_pictures else np.asarray(self.stack)
        return float(values.min()), float(values.max())

    def _row_digests(self) -> Iterable[bytes]:
        if self.is_table:
            hashes = pd.util.hash_pandas_object(self.content.apply(comparable), index=False)
            return hashes.to_numpy().view("V8").tolist()
        if self._is_streamed:
            rows: Iterable[bytes] = (file.read_bytes() for file in self.files)
        elif sparse.issparse(self.content):
            ends = self.content.indptr[1:-1]
            parts = np.split(self.content.indices, ends), np.split(self.content.data, ends)
            rows = map(lambda at, x: at.astype(np.int64).tobytes() + x.tobytes(), *parts)
        else:
            values = self.data if self.files else self.content
            rows = ((row + 0.0).tobytes() for row in values)  # −0.0 is 0.0
        return (hashlib.sha256(row).digest() for row in rows)


def groups_of(values: Iterable[Any]) -> np.ndarray:
    """A number for each distinct value. A sample with a blank is in a group of its own."""
    cells = pd.Series(list(values), dtype=object)
    groups, distinct = pd.factorize(cells.mask(cells.isin(BLANKS)))
    groups[groups < 0] = len(distinct) + np.arange(np.sum(groups < 0))
    return groups


def splits_of(values: Iterable[Any], source: object) -> np.ndarray:
    """As "train", "val" and "test", however those are spelt."""
    cells = pd.Series(list(map(str, values)), dtype=object)
    splits = cells.map({cell: SPLIT_NAMES.get(cell.strip().lower()) for cell in cells.unique()})
    if splits.isna().any():
        row = int(splits.isna().argmax())
        raise InputError(
            f"The split of row {row} (counted from 0) of {source} is {cells[row][:40]!r}. "
            "Write train, val or test for each sample."
        )
    return splits.to_numpy(str)


def numbers_of(table: pd.DataFrame) -> np.ndarray:
    """The numbers and the vectors of a typed table, side by side."""
    numbers = table.select_dtypes(float)
    vectors = [np.array(table[name].tolist(), float) for name in columns_of(table, "vector")]
    return np.ascontiguousarray(np.hstack([numbers, *vectors]) if vectors else numbers, float)


def columns_of(table: pd.DataFrame, role: str) -> list[Any]:
    """The columns of a typed table that have this role, which their type shows."""
    return [name for name, dtype in table.dtypes.items() if _role_of(dtype) == role]


def comparable(cells: pd.Series) -> pd.Series:
    """A typed column whose cells can be hashed, and are the same just if their values are."""
    if cells.dtype == object:
        return cells.map(lambda vector: hashlib.sha256(vector.tobytes()).hexdigest())
    return cells + 0.0 if cells.dtype == "float64" else cells  # −0.0 is 0.0


def as_written(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, np.ndarray):
        return f"[{listing((f'{number:.3g}' for number in value), 3)}]"
    return str(value).removesuffix(" 00:00:00")


def _looks_embedded(rows: np.ndarray) -> bool:
    """Whether the rows have unit length, or have many columns and hardly any of two values."""
    if np.mean(np.abs(np.linalg.norm(rows, axis=1) - 1) < 1e-3) > 0.9:
        return True
    if rows.shape[1] <= _MOST_MEASUREMENTS:
        return False
    n_steps = np.count_nonzero(np.diff(np.sort(rows, axis=0), axis=0), axis=0)
    return bool(np.mean(n_steps == 1) <= 0.05)


def _role_of(dtype: Any) -> str:
    if isinstance(dtype, pd.CategoricalDtype):
        return "category"
    if isinstance(dtype, pd.StringDtype):
        return "text"
    return {"f": "number", "M": "date"}.get(dtype.kind, "vector")
