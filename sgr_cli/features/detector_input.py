"""The features that an audit gives its detector. They do not depend on the order of the rows."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import normalize

from sgr_cli.common.rows import random_projection
from sgr_cli.datasets.dataset import Dataset, columns_with_role
from sgr_cli.datasets.digests import hash_rows
from sgr_cli.features.alignment import align_features
from sgr_cli.features.featurize import FeaturizedData
from sgr_cli.features.pipeline import Rows, take_rows
from sgr_cli.features.text import tfidf_weights


class DetectorInput(NamedTuple):
    """A dense matrix of features, and what the detector needs to know beyond it."""

    matrix: np.ndarray
    # How many leading columns come from numbers, categories and dates, as opposed to texts and
    # vectors. None if the columns cannot be divided so.
    n_tabular: int | None
    sparse_rows: sparse.csr_array | None  # TF-IDF or sparse data, of which `matrix` has an SVD


def detector_input(data: FeaturizedData, other: Dataset | None = None) -> DetectorInput:
    """Fit the pipeline on all samples, followed by those of `other`, and transform them."""
    rows = data.rows
    if other is not None:
        data, other_rows = align_features(data, other)
        rows = _concatenate(data.rows, other_rows)
    features = data.features
    if isinstance(rows, np.ndarray):
        return DetectorInput(features.fit_transform(rows), None, None)

    # A randomised SVD depends on the order of its rows, so they are sorted by their content.
    hashes = random_projection(rows) if sparse.issparse(rows) else hash_rows(rows)
    order, transformer = np.argsort(hashes, kind="stable"), features.transformer(rows)
    matrix = transformer.fit_transform(take_rows(rows, order))[np.argsort(order)]
    if sparse.issparse(rows):
        return DetectorInput(matrix, None, normalize(rows))
    n_tabular = None
    if not features.reduce and not features.whiten:  # which would mix the columns
        slices = transformer[0].output_indices_
        n_tabular = max(slices[name].stop for name in ("numbers", "categories", "dates"))
    texts = columns_with_role(rows, "text")
    return DetectorInput(matrix, n_tabular, tfidf_weights(rows[texts]) if texts else None)


def _concatenate(first: Rows, second: Rows) -> Rows:
    if isinstance(first, pd.DataFrame):
        both = pd.concat([first, second], ignore_index=True)
        return both.astype(dict.fromkeys(columns_with_role(second, "category"), "category"))
    if sparse.issparse(first):
        return sparse.vstack([first, second], format="csr")
    return np.vstack([first, second])
