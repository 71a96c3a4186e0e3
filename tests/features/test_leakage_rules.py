"""The one-rule classifiers that look for leaking columns."""

import numpy as np
import pandas as pd

from sgr_cli.features.leakage_rules import find_reproducing_rules

LABELS = np.arange(90) % 3


def test_a_rules_error_is_the_share_of_other_rows_with_its_value_and_another_label():
    codes = LABELS.astype(float)
    codes[0] = 1  # a row of class 0 joins the 30 of class 1
    (rule,) = find_reproducing_rules(pd.DataFrame({"code": codes}), LABELS)
    expected = np.where(LABELS == 1, 1 / 30, 0)
    expected[0] = 1
    np.testing.assert_allclose(rule.errors, expected)
    assert rule.columns == ["code"] and rule.is_reproduced.all()


def test_unique_values_reproduce_the_labels_only_if_they_sort_them():
    ids = np.random.default_rng(0).permutation(90).astype(float)
    table = pd.DataFrame({"arbitrary": ids, "sorted": 100 * LABELS + ids})
    assert [rule.columns for rule in find_reproducing_rules(table, LABELS)] == [["sorted"]]


def test_the_largest_of_several_columns_reproduces_what_none_does_alone():
    offsets = 20 * np.random.default_rng(0).random((90, 1))
    table = pd.DataFrame(np.eye(3)[LABELS] + offsets, columns=["a", "b", "c"])
    (rule,) = find_reproducing_rules(table, LABELS)
    assert rule.columns == ["a", "b", "c"] and not rule.errors.any()
