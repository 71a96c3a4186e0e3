"""Mixed tables as matrices in which distances make sense.

A standardised number has variance 1, and the other roles are scaled to match. A category is left
as zeros and ones, so that a rare level counts no more than a common one.
"""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import FeatureUnion, make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from sgr_cli.common import limits
from sgr_cli.common.rows import unit_rows
from sgr_cli.datasets.dataset import columns_with_role
from sgr_cli.features.preprocessing import MOST_SINGULAR_VECTORS, Step, standardizing
from sgr_cli.features.text import Tfidf

_MOST_LEVELS = 50
# All text and vectors together count as much as this many numbers. With less, a table's other
# columns drown the text, and with more, idle text drowns them.
_TEXT_VARIANCE = 8
_DAY = 86_400
_CYCLES = np.array([_DAY, 7 * _DAY, 365.2425 * _DAY])


class Vectors(Step):
    """Embeddings at unit norm. They are centred, since some models put all close together."""

    def fit(self, X: pd.Series, y: None = None) -> Self:
        self.mean_ = np.mean(X.tolist(), axis=0)
        return self

    def transform(self, X: pd.Series) -> np.ndarray:
        return unit_rows(np.array(X.tolist()) - self.mean_)


def table_encoder(table: pd.DataFrame, standardize: bool) -> ColumnTransformer:
    """Gives the columns of each role to that role's encoder, and joins the results."""
    categories = columns_with_role(table, "category")
    texts, vectors = columns_with_role(table, "text"), columns_with_role(table, "vector")
    width = table.shape[1] + MOST_SINGULAR_VECTORS * len(texts)
    width += sum(min(len(table[name].cat.categories), _MOST_LEVELS) for name in categories)
    limits.check_memory("The features", 24 * len(table) * width)

    levels = OneHotEncoder(
        max_categories=_MOST_LEVELS, handle_unknown="ignore", sparse_output=False
    )
    dates = make_union(_numbers(standardize=True), FunctionTransformer(_circles))
    parts: list[tuple[str, Any, Any]] = [
        ("numbers", _numbers(standardize), columns_with_role(table, "number")),
        ("categories", make_pipeline(FunctionTransformer(_levels), levels), categories),
        (
            "dates",
            make_pipeline(FunctionTransformer(_seconds), dates),
            columns_with_role(table, "date"),
        ),
    ]
    long = [
        (f"long {position}", Tfidf() if name in texts else Vectors(), name)
        for position, name in enumerate(table)
        if name in texts or name in vectors
    ]
    weights = {part: np.sqrt(_TEXT_VARIANCE / len(long)) for part, _, _ in long}
    return ColumnTransformer(parts + long, transformer_weights=weights)


def _numbers(standardize: bool) -> FeatureUnion:
    """Blanks get the median. A column that had any gains a mark of where they were."""
    steps = [SimpleImputer(strategy="median", keep_empty_features=True)]
    if standardize:
        steps += standardizing()
    return make_union(make_pipeline(*steps), MissingIndicator(error_on_new=False))


def _levels(table: pd.DataFrame) -> np.ndarray:
    return table.astype("string").to_numpy(object, na_value="")


def _seconds(table: pd.DataFrame) -> np.ndarray:
    def since_1970(dates: pd.Series) -> pd.Series:
        return dates.dt.as_unit("s").astype("int64").where(dates.notna())

    return table.apply(since_1970).to_numpy(float)


def _circles(seconds: np.ndarray) -> np.ndarray:
    """The places in the day, the week and the year."""
    angles = 2 * np.pi * (seconds[:, :, None] / _CYCLES % 1).reshape(len(seconds), -1)
    return np.nan_to_num(np.hstack([np.cos(angles), np.sin(angles)])) / np.sqrt(len(_CYCLES))
