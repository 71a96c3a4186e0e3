"""Digests of samples and features, which reveal duplicates and changed data."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from sgr_cli.datasets.dataset import Dataset, as_hashable, has_mixed_columns


def find_duplicates(dataset: Dataset) -> list[list[str]]:
    """Return the names in each set of identical samples."""
    names_by_digest = defaultdict(list)
    for name, digest in zip(dataset.names, _sample_digests(dataset), strict=True):
        names_by_digest[digest].append(name)
    return [names for names in names_by_digest.values() if len(names) > 1]


def checksum(dataset: Dataset) -> str:
    """Return the SHA-256 of the values and labels as read, whatever format they came in."""
    content = dataset.content
    if has_mixed_columns(content) or _is_undecoded(dataset) or sparse.issparse(content):
        digest = hashlib.sha256(b"".join(_sample_digests(dataset)))
    else:
        values = dataset.samples if dataset.files or content.ndim == 3 else content
        digest = hashlib.sha256(np.ascontiguousarray(values).data)
    labels = [*dataset.target, *([] if dataset.truth is None else dataset.truth)]
    digest.update("\0".join(map(str, labels)).encode(errors="replace"))
    return digest.hexdigest()


def rows_digest(rows: Any) -> str:
    """Return the SHA-256 of features in an array, a sparse array or a DataFrame."""
    parts: list[Any] = [rows]
    if sparse.issparse(rows):
        parts = [rows.indptr, rows.indices, rows.data]
    elif isinstance(rows, pd.DataFrame):
        parts = [pd.util.hash_pandas_object(as_hashable(x), index=False) for _, x in rows.items()]
        parts.append(np.array([str(dtype) for dtype in rows.dtypes]))
    digest = hashlib.sha256(str(rows.shape).encode())
    for part in parts:
        digest.update(np.ascontiguousarray(part).data)
    return digest.hexdigest()


def hash_rows(table: pd.DataFrame) -> np.ndarray:
    """Return a 64-bit hash of each row of a table's features."""
    return pd.util.hash_pandas_object(table.apply(as_hashable), index=False).to_numpy()


def _is_undecoded(dataset: Dataset) -> bool:
    """Whether the samples are image files that were never decoded, and so go by their bytes."""
    return bool(dataset.files) and dataset.grey_images is None


def _sample_digests(dataset: Dataset) -> Iterable[bytes]:
    content = dataset.content
    if dataset.is_table:
        return hash_rows(content).view("V8").tolist()
    if _is_undecoded(dataset):
        rows: Iterable[bytes] = (file.read_bytes() for file in dataset.files)
    elif sparse.issparse(content):
        ends = content.indptr[1:-1]
        pairs = zip(np.split(content.indices, ends), np.split(content.data, ends), strict=True)
        rows = (columns.astype(np.int64).tobytes() + data.tobytes() for columns, data in pairs)
    else:
        values = dataset.data if dataset.files else content
        rows = ((row + 0.0).tobytes() for row in values)  # adding 0.0 turns −0.0 into 0.0
    return (hashlib.sha256(row).digest() for row in rows)
