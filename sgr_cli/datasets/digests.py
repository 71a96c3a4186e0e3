"""Digests of samples, which show identical ones and changed data."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import sparse

from sgr_cli.datasets.dataset import Dataset, as_hashable


def find_duplicates(dataset: Dataset) -> list[list[str]]:
    """The names in each set of identical samples."""
    alike = defaultdict(list)
    for name, digest in zip(dataset.names, _row_digests(dataset), strict=True):
        alike[digest].append(name)
    return [names for names in alike.values() if len(names) > 1]


def checksum(dataset: Dataset) -> str:
    """SHA-256 of the values and labels as read, whatever file they came from."""
    content = dataset.content
    is_mixed = dataset.is_table and (content.dtypes != "float64").any()
    if is_mixed or _is_streamed(dataset) or sparse.issparse(content):
        digest = hashlib.sha256(b"".join(_row_digests(dataset)))
    else:
        values = dataset.samples if dataset.files or content.ndim == 3 else content
        digest = hashlib.sha256(np.ascontiguousarray(values).data)
    labels = [*dataset.target, *([] if dataset.truth is None else dataset.truth)]
    digest.update("\0".join(map(str, labels)).encode(errors="replace"))
    return digest.hexdigest()


def _is_streamed(dataset: Dataset) -> bool:
    """Image files whose pixels nobody has asked for. They are compared by their bytes."""
    return bool(dataset.files) and dataset.grey_images is None


def _row_digests(dataset: Dataset) -> Iterable[bytes]:
    content = dataset.content
    if dataset.is_table:
        hashes = pd.util.hash_pandas_object(content.apply(as_hashable), index=False)
        return hashes.to_numpy().view("V8").tolist()
    if _is_streamed(dataset):
        rows: Iterable[bytes] = (file.read_bytes() for file in dataset.files)
    elif sparse.issparse(content):
        ends = content.indptr[1:-1]
        parts = np.split(content.indices, ends), np.split(content.data, ends)
        rows = map(lambda at, x: at.astype(np.int64).tobytes() + x.tobytes(), *parts)
    else:
        values = dataset.data if dataset.files else content
        rows = ((row + 0.0).tobytes() for row in values)  # −0.0 is 0.0
    return (hashlib.sha256(row).digest() for row in rows)
