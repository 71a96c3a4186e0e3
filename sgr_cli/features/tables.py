"""Encoding a table of mixed columns as a matrix in which distances make sense.

A standardised number has variance 1, and the other roles are scaled to match. A category is left
as zeros and ones, so that a rare level counts no more than a common one.
"""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import ColumnTransformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import FeatureUnion, make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from sgr_cli.common import limits
from sgr_cli.common.rows import unit_rows
from sgr_cli.datasets.dataset import columns_with_role
from sgr_cli.features.preprocessing import MAX_SVD_COMPONENTS, standardizing_steps
from sgr_cli.features.text import Tfidf

_MAX_LEVELS = 50
# All text and vectors together count as much as this many numbers. With less, a table's other
# columns drown the text, and with more, irrelevant text drowns them.
_TEXT_VARIANCE = 8
_DAY = 86_400  # seconds
_PERIODS = np.array([_DAY, 7 * _DAY, 365.2425 * _DAY])


class Vectors(TransformerMixin, BaseEstimator):
    """Centres a column of embeddings, which some models crowd together, and normalises them."""

    def fit(self, X: pd.Series, y: None = None) -> Self:
        self.mean_ = np.mean(X.tolist(), axis=0)
        return self

    def transform(self, X: pd.Series) -> np.ndarray:
        return unit_rows(np.array(X.tolist()) - self.mean_)


def table_encoder(table: pd.DataFrame, standardize: bool) -> ColumnTransformer:
    """Return a transformer that encodes each column by its role, with text and vectors last."""
    categories = columns_with_role(table, "category")
    texts, vectors = columns_with_role(table, "text"), columns_with_role(table, "vector")
    width = table.shape[1] + MAX_SVD_COMPONENTS * len(texts)
    width += sum(min(len(table[name].cat.categories), _MAX_LEVELS) for name in categories)
    limits.check_memory("The features", 24 * len(table) * width)

    one_hot = OneHotEncoder(
        max_categories=_MAX_LEVELS, handle_unknown="ignore", sparse_output=False
    )
    category_encoder = make_pipeline(FunctionTransformer(_to_strings), one_hot)
    date_encoder = make_pipeline(
        FunctionTransformer(_to_seconds),
        make_union(_number_encoder(standardize=True), FunctionTransformer(_periodic_features)),
    )
    tabular: list[tuple[str, Any, Any]] = [
        ("numbers", _number_encoder(standardize), columns_with_role(table, "number")),
        ("categories", category_encoder, categories),
        ("dates", date_encoder, columns_with_role(table, "date")),
    ]
    embedded = [
        (f"embedded {position}", Tfidf() if name in texts else Vectors(), name)
        for position, name in enumerate(table)
        if name in texts or name in vectors
    ]
    weights = {step: np.sqrt(_TEXT_VARIANCE / len(embedded)) for step, _, _ in embedded}
    return ColumnTransformer(tabular + embedded, transformer_weights=weights)


def _number_encoder(standardize: bool) -> FeatureUnion:
    """Return a transformer that imputes the median, and adds indicators of the missing values."""
    steps = [SimpleImputer(strategy="median", keep_empty_features=True)]
    if standardize:
        steps += standardizing_steps()
    return make_union(make_pipeline(*steps), MissingIndicator(error_on_new=False))


def _to_strings(table: pd.DataFrame) -> np.ndarray:
    return table.astype("string").to_numpy(object, na_value="")


def _to_seconds(table: pd.DataFrame) -> np.ndarray:
    def since_1970(dates: pd.Series) -> pd.Series:
        return dates.dt.as_unit("s").astype("int64").where(dates.notna())

    return table.apply(since_1970).to_numpy(float)


def _periodic_features(seconds: np.ndarray) -> np.ndarray:
    """Encode the phase within the day, the week and the year by its cosine and sine."""
    angles = 2 * np.pi * (seconds[:, :, None] / _PERIODS % 1).reshape(len(seconds), -1)
    return np.nan_to_num(np.hstack([np.cos(angles), np.sin(angles)])) / np.sqrt(len(_PERIODS))
