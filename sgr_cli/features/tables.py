"""Mixed tables as matrices in which distances make sense.

A standardised number has variance 1, and the other roles are scaled to match. A category is left
as zeros and ones, so that a rare level counts no more than a common one.
"""

from typing import Any, Self

import numpy as np
import pandas as pd

from sgr_cli.common import limits
from sgr_cli.common.rows import unit_rows
from sgr_cli.features.steps import JointStep, Standardize, Step
from sgr_cli.features.text import Tfidf

_MOST_LEVELS = 50
# All text together counts as much as this many numbers. At 2 a table's other columns drown the
# text, and at 32 idle text drowns them.
_TEXT_VARIANCE = 8
_DAY = 86_400
_CYCLES = np.array([_DAY, 7 * _DAY, 365.2425 * _DAY])


class Numbers(Step):
    """Fills blanks with the median. A column that had any gains a mark of where they were."""

    def __init__(self, standardize: bool = True) -> None:
        self.standardize = standardize

    def fit(self, X: pd.DataFrame, y: None = None) -> Self:
        self.medians_ = X.median().fillna(0.0).to_numpy()
        self.has_blanks_ = X.isna().any().to_numpy()
        self.scaler_ = Standardize().fit(self._filled(X)) if self.standardize else None
        return self

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        values = self.scaler_.transform(self._filled(X)) if self.scaler_ else self._filled(X)
        return np.hstack([values, X.loc[:, self.has_blanks_].isna().to_numpy(float)])

    def _filled(self, table: pd.DataFrame) -> np.ndarray:
        values = np.ascontiguousarray(table, dtype=float)
        return np.where(np.isnan(values), self.medians_, values)


class Categories(Step):
    """One feature for each level, and for blank. Past 50 levels, the rarest share a feature."""

    def fit(self, X: pd.DataFrame, y: None = None) -> Self:
        from sklearn.preprocessing import OneHotEncoder

        encoder = OneHotEncoder(max_categories=_MOST_LEVELS, handle_unknown="ignore")
        self.encoder_ = encoder.fit(self._levels(X))
        return self

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        marks = self.encoder_.transform(self._levels(X))
        limits.check_memory("The categories", 24 * marks.shape[0] * marks.shape[1])
        return marks.toarray()

    def _levels(self, table: pd.DataFrame) -> np.ndarray:
        return table.astype("string").to_numpy(object, na_value="")


class Dates(Step):
    """The time as a number, and the places in the day, the week and the year as circles."""

    def fit(self, X: pd.DataFrame, y: None = None) -> Self:
        self.numbers_ = Numbers().fit(self._seconds(X))
        return self

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        seconds = self._seconds(X)
        angles = 2 * np.pi * (seconds.to_numpy()[:, :, None] / _CYCLES % 1).reshape(len(X), -1)
        circles = np.nan_to_num([np.cos(angles), np.sin(angles)]) / np.sqrt(len(_CYCLES))
        return np.hstack([self.numbers_.transform(seconds), *circles])

    def _seconds(self, table: pd.DataFrame) -> pd.DataFrame:
        def since_1970(dates: pd.Series) -> pd.Series:
            local = dates.dt.tz_localize(None).dt.as_unit("s")
            return local.astype("int64").where(dates.notna()).astype(float)

        return table.apply(since_1970)


class Texts(JointStep):
    """TF-IDF for each column, unless the column already holds an embedding in each cell."""

    def fit_transform(self, X: pd.DataFrame, y: None = None) -> np.ndarray:
        self.encoders_ = {name: _Embedded() if X[name].dtype == object else Tfidf() for name in X}
        return self._weighed([e.fit_transform(X[n]) for n, e in self.encoders_.items()])

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        return self._weighed([e.transform(X[n]) for n, e in self.encoders_.items()])

    def _weighed(self, blocks: list[np.ndarray]) -> np.ndarray:
        return np.hstack(blocks) * np.sqrt(_TEXT_VARIANCE / len(blocks))


class _Embedded(Step):
    """Centred, since some models put all texts close together."""

    def fit(self, X: pd.Series, y: None = None) -> Self:
        self.mean_ = np.mean(X.tolist(), axis=0)
        return self

    def transform(self, X: pd.Series) -> np.ndarray:
        return unit_rows(np.array(X.tolist()) - self.mean_)


ENCODERS: dict[str, type[Step]] = {
    "number": Numbers,
    "category": Categories,
    "date": Dates,
    "text": Texts,
}


class Table(JointStep):
    """Gives the columns of each role to that role's encoder, and joins the results."""

    def __init__(self, standardize: bool = True) -> None:
        self.standardize = standardize

    def fit_transform(self, X: pd.DataFrame, y: None = None) -> np.ndarray:
        self.parts_ = [
            (Numbers(self.standardize) if role == "number" else encoder(), names)
            for role, encoder in ENCODERS.items()
            if (names := columns_of(X, role))
        ]
        return _joined([encoder.fit_transform(X[names]) for encoder, names in self.parts_])

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        return _joined([encoder.transform(X[names]) for encoder, names in self.parts_])


def _joined(blocks: list[np.ndarray]) -> np.ndarray:
    limits.check_memory("The features", sum(block.nbytes for block in blocks))
    return np.hstack(blocks)


def columns_of(table: pd.DataFrame, role: str) -> list[Any]:
    """The columns whose type stands for that role."""
    return [name for name, dtype in table.dtypes.items() if _role(dtype) == role]


def _role(dtype: Any) -> str:
    if isinstance(dtype, pd.CategoricalDtype):
        return "category"
    return {"f": "number", "M": "date"}.get(dtype.kind, "text")
