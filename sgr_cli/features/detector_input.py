"""The features that an audit judges by, whatever the order of the rows."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import normalize

from sgr_cli.common.rows import random_projection
from sgr_cli.datasets.dataset import Dataset, as_hashable, columns_with_role
from sgr_cli.features.featurize import FeaturizedData, align_features
from sgr_cli.features.pipeline import Rows, take_rows
from sgr_cli.features.text import tfidf_weights


class DetectorInput(NamedTuple):
    matrix: np.ndarray
    n_plain: int | None  # its first columns, which are no axes of texts or vectors. None for all
    terms: sparse.csr_array | None  # the whole sparse rows, of which the matrix has a few axes


def detector_input(data: FeaturizedData, other: Dataset | None = None) -> DetectorInput:
    """For all samples, with the other data set's below, by steps that are fitted on both."""
    rows = data.rows
    if other is not None:
        data, below = align_features(data, other)
        rows = _stacked(data.rows, below)
    if isinstance(rows, np.ndarray):
        return DetectorInput(data.features.fit_transform(rows), None, None)

    # A randomised SVD follows the order of its rows, so it gets them in one of their own.
    order, pipeline = np.argsort(_hashes(rows), kind="stable"), data.features.pipeline(rows)
    matrix = pipeline.fit_transform(take_rows(rows, order))[np.argsort(order)]
    if sparse.issparse(rows):
        return DetectorInput(matrix, None, normalize(rows))
    plain = pipeline[0].output_indices_
    n_plain = max(plain[name].stop for name in ("numbers", "categories", "dates"))
    texts = columns_with_role(rows, "text")
    return DetectorInput(
        matrix,
        None if data.features.reduce or data.features.whiten else n_plain,
        tfidf_weights(rows[texts]) if texts else None,
    )


def _stacked(rows: Rows, below: Rows) -> Rows:
    if isinstance(rows, pd.DataFrame):
        both = pd.concat([rows, below], ignore_index=True)
        return both.astype(dict.fromkeys(columns_with_role(below, "category"), "category"))
    if sparse.issparse(rows):
        return sparse.vstack([rows, below], format="csr")
    return np.vstack([rows, below])


def _hashes(rows: pd.DataFrame | sparse.csr_array) -> np.ndarray:
    if sparse.issparse(rows):
        return random_projection(rows)
    return pd.util.hash_pandas_object(rows.apply(as_hashable), index=False).to_numpy()
