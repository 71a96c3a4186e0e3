"""Giving a second data set, such as queries or trusted samples, the features of the first."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.dataset import Dataset, columns_with_role, without_columns
from sgr_cli.datasets.reading import with_rows_as_images
from sgr_cli.features.featurize import FeaturizedData, featurize, warn_of_skipped
from sgr_cli.features.pipeline import FeaturePipeline, Rows

log = logging.getLogger(__name__)


def align_features(data: FeaturizedData, other: Dataset) -> tuple[FeaturizedData, Rows]:
    """Return `data` and the rows of `other`, with the same columns in the same kind of container.

    `data` loses the columns of its table that `other` lacks.
    """
    warn_of_skipped(other)
    if data.dataset.is_table and not data.dataset.has_images:
        data = _keep_shared_columns(data, other)
    rows = data.features.extract(_match_shape(other, data.dataset, data.features))
    if sparse.issparse(data.rows):
        return data, sparse.csr_array(rows)
    if sparse.issparse(rows):
        limits.check_data_size(*rows.shape)
        rows = rows.toarray()
    # A table of numbers stays a DataFrame only if it has blanks, and just one of the two may.
    if isinstance(data.rows, pd.DataFrame):
        return data, pd.DataFrame(rows, columns=data.rows.columns)
    if isinstance(rows, pd.DataFrame):
        data = replace(data, rows=pd.DataFrame(data.rows, columns=rows.columns))
    return data, rows


def _keep_shared_columns(data: FeaturizedData, other: Dataset) -> FeaturizedData:
    """Featurize the table again without the columns that `other` lacks. An array has numbers."""
    table = data.dataset.content
    if other.is_table:
        shared = list(other.content)
    else:
        shared = columns_with_role(table, "number") + columns_with_role(table, "vector")
    if not (missing := [name for name in table if name not in shared]):
        return data
    reduced = without_columns(data.dataset, missing)
    needs_text = data.features.kind == "embedding"
    usable = columns_with_role(reduced.content, "text") if needs_text else list(reduced.content)
    if not usable:
        raise InputError(f"{other.source} lacks columns of the training table: {listing(missing)}.")
    log.warning("%s lacks these columns, so they are left out: %s.", other.source, listing(missing))
    return featurize(reduced, data.section)


def _match_shape(other: Dataset, first: Dataset, features: FeaturePipeline) -> Dataset:
    """Return `other` as images if `first` holds images, and else as rows of the same length."""
    if first.has_images and features.kind == "embedding":  # which takes images of any size
        if not other.has_images and not first.files and _have_same_length(first, other):
            other = with_rows_as_images(other, np.asarray(first.images).shape[1:])
        if not other.has_images:
            raise InputError(f"The training samples are images, and {other.source} holds none.")
        return other

    if not first.has_images:
        if first.is_table and other.is_table:
            return replace(other, content=other.content[list(first.content)], grey_images=None)
        other = replace(other, content=other.data, grey_images=None)
    elif not other.has_images:
        shape = np.asarray(first.images).shape[1:] if _have_same_length(first, other) else None
        other = with_rows_as_images(other, shape)
    expected, found = _describe_shape(first), _describe_shape(other)
    if found != expected and not (features.size and other.has_images):
        hint = "Give both one size with --size." if other.has_images else "Use the same features."
        raise InputError(
            f"The training samples have {expected}, and those of {other.source} have {found}. "
            + hint
        )
    return other


def _have_same_length(first: Dataset, other: Dataset) -> bool:
    return other.data.shape[1] == first.data.shape[1]


def _describe_shape(dataset: Dataset) -> str:
    if dataset.images is None:
        return f"{dataset.data.shape[1]} features"
    return "{}x{} pixels".format(*dataset.images.shape[1:])
