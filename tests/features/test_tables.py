"""The encoding of a table's mixed columns."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from support.features import STANDARDIZE, mixed_table

from sgr_cli.features import FeaturePipeline


def test_a_rare_level_is_as_far_as_any_other_and_a_blank_is_a_level():
    levels = pd.Categorical(["a"] * 500 + ["b"] * 500 + ["rare", None])
    rows = STANDARDIZE.fit_transform(pd.DataFrame({"level": levels}))
    assert pdist(rows[[0, 500, 1000, 1001]], "sqeuclidean") == pytest.approx([2] * 6)


def test_thousands_of_levels_and_new_ones_keep_the_width():
    train = pd.DataFrame({"code": pd.Categorical([f"c{i % 2000}" for i in range(4000)])})
    rows, new = STANDARDIZE.fit_transform_split(
        train, pd.DataFrame({"code": pd.Categorical(["unseen"])})
    )
    assert (rows.shape[1], new.shape[1], new.any()) == (50, 50, False)


def test_a_blank_number_gets_the_training_median_and_an_indicator():
    train = pd.DataFrame({"x": [1, 2, 9, np.nan], "none": np.nan})
    queries = pd.DataFrame({"x": [np.nan, 2], "none": [np.nan, 4]})
    assert FeaturePipeline().fit_transform_split(train, queries)[1].tolist() == [
        [2, 0, 1, 1],
        [2, 4, 0, 0],
    ]


def test_dates_are_alike_by_weekday_and_by_season():
    days = pd.Series(pd.date_range("1890-01-01", "2030-01-01"))
    rows = pd.DataFrame(STANDARDIZE.fit_transform(days.to_frame()), index=days)

    def apart(first, second):
        return np.linalg.norm(rows.loc[first] - rows.loc[second])

    assert apart("2024-03-04", "2024-03-11") < apart("2024-03-04", "2024-03-07") / 5
    assert apart("2023-12-25", "2024-01-01") < apart("2023-07-03", "2024-01-01") / 5
    assert apart("1900-01-01", "2024-01-01") > 3


def test_text_counts_the_same_however_many_columns_hold_it():
    table = mixed_table().dropna()[["note"]]
    twice = table.assign(again=table["note"])
    assert pdist(STANDARDIZE.fit_transform(twice)) == pytest.approx(
        pdist(STANDARDIZE.fit_transform(table))
    )
