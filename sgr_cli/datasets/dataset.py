"""What every reader returns."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from natsort import natsort_key
from PIL import Image
from scipy import sparse

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError
from sgr_cli.datasets.pictures import ImageFiles, as_picture, grey_of

FEATURE_ROLES = ("number", "category", "date", "text")
# The endings of tables' files
DELIMITED = (".csv", ".tsv", ".txt")
WORKBOOK = (".xlsx", ".xlsm")
PARQUET = (".parquet", ".pq")
JSON_LINES = (".jsonl", ".ndjson")


@dataclass(frozen=True)
class ReadOptions:
    label: str | None = None  # a table's label column, or the variable that holds the labels
    variable: str | None = None  # the variable that holds the samples
    image_shape: tuple[int, int] | None = None
    size: tuple[int, int] | None = None  # image files are resized as they are read
    filter: str = "box"
    labelled: bool = True
    n_features: int | None = None  # of the training set, when queries are read
    labels: str | Path | None = None  # a file that holds the labels
    id: str | None = None
    drop: Sequence[str] = ()
    truth: str | None = None  # the column or variable of right labels
    like: Dataset | None = None  # the training set, whose columns and roles queries take on

    @property
    def reads_labels(self) -> bool:
        """Whether the labels are in the source itself."""
        return self.labelled and self.labels is None


@dataclass(eq=False)
class Dataset:
    """Samples and their labels, as they were read.

    Attributes
    ----------
    samples : ndarray, sparse array or DataFrame
        The features, with a row for each sample. A table gives a DataFrame, whose columns are
        numbers, categories, dates or text, with blanks as missing values.
    data : ndarray or sparse array
        The samples as a matrix of floats. Of a table it holds the columns of numbers.
    images : ndarray of shape (n_samples, height, width), or None
        The samples as grey, upright images.
    columns : list of str, or None
        The names of the columns of a table's `data`, in small letters.
    target : ndarray
        The labels. If some samples have none, all labels are text and theirs are empty.
    labelled : ndarray of bool
        Which samples have a label.
    truth : ndarray or None
        The right labels, if a column of them was named.
    names : list of str
        A name for each sample.
    roles : dict
        The role of each column of a table.
    """

    content: Any  # a matrix, a DataFrame, ImageFiles, or a stack of grey or colour images
    target: np.ndarray  # empty for queries
    names: Sequence[str] = ()
    roles: dict[str, str] = field(default_factory=dict)
    truth: np.ndarray | None = None
    columns: list[str] | None = None
    skipped: list[str] = field(default_factory=list)
    files_read: list[Path] = field(default_factory=list)
    day_first: dict[str, bool] = field(default_factory=dict)  # of dates such as 01/02/2024
    dropped: dict[int, str] = field(default_factory=dict)  # by a labels file: position and name

    def __post_init__(self) -> None:
        count = self.content.shape[0] if sparse.issparse(self.content) else len(self.content)
        self.is_named = bool(self.names)
        self.names = self.names or list(map(str, range(count)))

    def __len__(self) -> int:
        return len(self.names)

    @property
    def is_table(self) -> bool:
        return bool(self.roles)

    @property
    def samples(self) -> Any:
        return self.data if self._holds_pictures else self.content

    @cached_property
    def data(self) -> Any:
        if self.is_table:
            return np.ascontiguousarray(self.content.select_dtypes(float), dtype=float)
        if self._holds_pictures and self.images is not None:
            return self.images.reshape(len(self), -1)
        if sparse.issparse(self.content) and any(x.suffix == ".mat" for x in self.files_read):
            # Programs count on a dense matrix from MATLAB's sparse one, where it fits.
            with suppress(InputError):
                limits.check_data_size(*self.content.shape)
                return self.content.toarray()
        return self.content

    @cached_property
    def images(self) -> np.ndarray | None:
        if isinstance(self.content, ImageFiles):
            return self.content.grey()
        return grey_of(self.content) if self._holds_pictures else None

    @property
    def has_images(self) -> bool:
        """Whether there are `images`, found without loading them."""
        return self._holds_pictures or self.images is not None

    @property
    def files(self) -> list[Path]:
        """Each sample's file, where it has one."""
        return self.content.paths if isinstance(self.content, ImageFiles) else []

    @property
    def labelled(self) -> np.ndarray:
        if self.target.dtype.kind == "U":
            return self.target != ""
        return np.full(len(self), len(self.target) > 0)

    def picture(self, row: int) -> Image.Image | None:
        """The sample in RGB, at its own size. None if it is no image."""
        if isinstance(self.content, ImageFiles):
            return self.content.picture(row)
        stack = self.content if self._holds_pictures else self.images
        return None if stack is None else as_picture(stack[row], *self._value_range)

    def cells(self, row: int) -> dict[str, str]:
        """A table row's features, as a person would write them."""
        if not self.is_table:
            return {}
        cells = self.content.iloc[row]
        blanks = cells.isna()
        return {name: "" if blanks[name] else as_written(x) for name, x in cells.items()}

    def subset(self, kept: np.ndarray) -> Dataset:
        """The samples at these positions, under the names that they had."""
        if isinstance(self.content, ImageFiles):
            content: Any = replace(self.content, paths=[self.files[row] for row in kept])
        elif self.is_table:
            content = self.content.iloc[kept].reset_index(drop=True)
        else:
            content = self.content[kept]
        rest = replace(
            self,
            content=content,
            target=self.target[kept],
            names=[self.names[row] for row in kept],
            truth=None if self.truth is None else self.truth[kept],
        )
        for name in ("data", "images"):  # which a reader may have set
            if vars(self).get(name) is not None:
                setattr(rest, name, vars(self)[name][kept])
        return rest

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
            values = self.samples if self.is_table or self.files else self.content
            digest = hashlib.sha256(np.ascontiguousarray(values).data)
        labels = [*self.target, *([] if self.truth is None else self.truth)]
        digest.update("\0".join(map(str, labels)).encode(errors="replace"))
        return digest.hexdigest()

    @property
    def _holds_pictures(self) -> bool:
        return isinstance(self.content, ImageFiles) or self.content.ndim > 2

    @property
    def _is_streamed(self) -> bool:
        """Image files whose pixels nobody has asked for. They are compared by their bytes."""
        return isinstance(self.content, ImageFiles) and "images" not in vars(self)

    @cached_property
    def _value_range(self) -> tuple[float, float]:
        values = self.content if self._holds_pictures else np.asarray(self.images)
        return float(values.min()), float(values.max())

    def _row_digests(self) -> Iterator[bytes]:
        if self.is_table:
            from pandas.util import hash_pandas_object

            table = self.content.apply(lambda x: x + 0.0 if x.dtype == "float64" else x)
            return iter(hash_pandas_object(table, index=False).to_numpy().view("V8").tolist())
        if self._is_streamed:
            rows = map(Path.read_bytes, self.files)
        elif sparse.issparse(self.content):
            ends = self.content.indptr[1:-1]
            parts = np.split(self.content.indices, ends), np.split(self.content.data, ends)
            rows = map(lambda at, x: at.astype(np.int64).tobytes() + x.tobytes(), *parts)
        else:
            values = self.data if self.files else self.content
            rows = map(np.ndarray.tobytes, (row + 0.0 for row in values))  # −0.0 is 0.0
        return (hashlib.sha256(row).digest() for row in rows)


def as_written(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"
    return str(value).removesuffix(" 00:00:00")


def encode_labels(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The classes in sorted order, and each label's position among them.

    Texts sort as people read them ("s2" before "s10", "-2" before "-1"), so labels get the same
    positions from a table as from an array.
    """
    classes, codes = np.unique(labels, return_inverse=True)
    if not all(isinstance(name, str) for name in classes):
        return classes, codes
    try:
        order = np.argsort([float(name) for name in classes], kind="stable")
    except ValueError:
        order = np.array(sorted(range(len(classes)), key=lambda i: natsort_key(classes[i])))
    return classes[order], np.argsort(order)[codes]
