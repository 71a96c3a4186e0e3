"""Numbers with units, decimal commas and thousands separators."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.tables import N_ROWS, load_with_column, read_queries, save_table, write_table

from sgr_cli import load_dataset
from sgr_cli.common.errors import InputError


@pytest.mark.parametrize("usual", [np.arange(N_ROWS) * 1.5, np.arange(N_ROWS) % 3])
@pytest.mark.parametrize("stray", ["12 kg", "twelve", "1O", "<5", "inf", "#DIV/0!"])
def test_an_invalid_number_becomes_nan_with_a_warning(tmp_path, caplog, usual, stray):
    read = load_with_column(tmp_path, [*usual[:5], stray, *usual[5:]]).samples["x"]
    np.testing.assert_array_equal(read, np.insert(usual * 1.0, 5, np.nan))
    assert stray in caplog.text


def test_a_column_in_two_units_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"'x'.*line 2 has '0 kg'.*--drop"):
        load_with_column(tmp_path, [f"{n} g" if n % 3 else f"{n} kg" for n in range(N_ROWS)])


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["3,750", "39.1"], [3750, 39.1]),
        (["3.750", "39,1"], [3750, 39.1]),
        (["1.200", "3.750", "950.000"], [1.2, 3.75, 950]),
        (["$1,200.50", "-$3"], [1200.5, -3]),
        (["1 year", "2 years"], [1, 2]),
        (["80%", "2.5%"], [80, 2.5]),
        (["−1", "٣"], [-1, 3]),
        (["950", "1.200", "3.750"], None),
        (["1,200", "30"], None),
        (["1,5", "2.5"], None),
    ],
)
def test_separators_and_units_are_parsed_or_refused_as_ambiguous(tmp_path, cells, numbers):
    pd.DataFrame({"x": cells, "label": "a"}).to_csv(tmp_path / "t.tsv", sep="\t", index=False)
    if numbers:
        assert load_dataset(tmp_path / "t.tsv").data.ravel().tolist() == numbers
    else:
        with pytest.raises(InputError, match="decimals or for thousands"):
            load_dataset(tmp_path / "t.tsv")


@pytest.mark.parametrize(
    ("trained", "query", "outcome"),
    [
        ("900 g", "3700 g", 3700),
        ("900 g", "3.7 kg", "not in g"),
        ("80%", "0.8", "not in %"),
        ("0,8", "80%", "without a unit"),
        ("3.700,5", "3.700", 3700),
        ("3.700,5", "3.75", 3.75),
        ("3700.5", "3,700", "thousands"),
    ],
)
def test_queries_use_the_training_units_and_decimal_mark(tmp_path, trained, query, outcome):
    (tmp_path / "t.csv").write_text(f"x;k;label\n{trained};1;a\n")
    (tmp_path / "q.csv").write_text(f"x;k\n{query};1\n")
    train = load_dataset(tmp_path / "t.csv")
    if isinstance(outcome, str):
        with pytest.raises(InputError, match=outcome):
            read_queries(tmp_path / "q.csv", train)
    else:
        assert read_queries(tmp_path / "q.csv", train).samples["x"][0] == outcome


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "t.xlsx"])
def test_an_ambiguous_point_is_refused_after_training_on_decimal_commas(tmp_path, name):
    train = load_dataset(save_table(tmp_path, pd.DataFrame({"x": ["3.700,5"], "label": "a"}), name))
    with pytest.raises(InputError, match="thousands"):
        read_queries(save_table(tmp_path, pd.DataFrame({"x": ["3.700"]}), name), train)


def test_numbers_in_lakhs_are_numbers(tmp_path):
    (tmp_path / "t.csv").write_text('pay,label\n"1,00,000",a\n"12,50,000.5",b\n"9,000",b\n')
    assert load_dataset(tmp_path / "t.csv").data.ravel().tolist() == [1e5, 1250000.5, 9000]


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("x,label\n1.200,a\n3,b", [1.2, 3]),
        ("x;label\n1,200;a\n3;b", [1.2, 3]),
        ("x;label\n1.200;a\n0.5;b", [1.2, 0.5]),
        ("x;label\n1.200;a\n1.000.000;b", [1200, 1e6]),
        ("x;label\n1,200;a\n2,045.25;b", [1200, 2045.25]),
    ],
)
def test_the_decimal_mark_is_inferred_from_the_other_cells(tmp_path, content, values):
    assert load_dataset(write_table(tmp_path, content)).data.ravel().tolist() == values


def test_a_wide_table_with_decimal_commas_is_read_exactly(tmp_path):
    values = np.random.default_rng(0).normal(size=(3, 1000))
    rows = [[*(f"x{n}" for n in range(1000)), "label"], *([*row, "a"] for row in values.tolist())]
    content = "\n".join(";".join(map(str, row)) for row in rows).replace(".", ",")
    np.testing.assert_array_equal(load_dataset(write_table(tmp_path, content)).data, values)


@given(
    values=st.lists(st.tuples(*[st.floats(-1e20, 1e20)] * 2), min_size=1, max_size=5),
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,"]),
)
def test_numbers_are_read_exactly(tmp_path_factory, values, marks):
    rows = ["x|y|label", "0.5|0.5|a", *(f"{x!r}|{y!r}|a" for x, y in values)]
    content = "\n".join(rows).replace("|", marks[0]).replace(".", marks[1])
    dataset = load_dataset(write_table(tmp_path_factory.getbasetemp(), content))
    np.testing.assert_array_equal(dataset.data[1:], values)
