"""Dates in many formats, and the order of day and month."""

import pandas as pd
import pytest
from support.tables import load_with_column

from sgr_cli.common.errors import InputError


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d %H:%M", "%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y", "%m/%d/%y"),
        *("%d.%m.%Y %H:%M:%S", "%m/%d/%Y %I:%M %p", "%d %b %Y", "%d-%b-%y", "%B %d, %Y"),
    ],
)
def test_common_date_formats_are_parsed(tmp_path, form):
    dates = pd.to_datetime(["2024-02-01", "1999-12-31", "2003-05-04", None])
    read = load_with_column(tmp_path, dates.strftime(form)).samples["x"]
    assert read[:3].tolist() == dates[:3].tolist() and pd.isna(read[3])


@pytest.mark.parametrize(
    ("dates", "message"),
    [
        (["01/01/2024", "01/02/2024"], r"line 3.*'01/02/2024'.*day or month first"),
        (["13/01/2024", "14/01/2024", "01/13/2024"], "line 4.*another order"),
    ],
)
def test_an_unclear_date_is_never_guessed(tmp_path, dates, message):
    with pytest.raises(InputError, match=message):
        load_with_column(tmp_path, dates)


@pytest.mark.parametrize("stray", ["2024-02-30", "soon", "45000"])
def test_an_invalid_date_becomes_nat_with_a_warning(tmp_path, caplog, stray):
    read = load_with_column(tmp_path, ["2024-01-01", "2024-01-02", stray]).samples["x"]
    assert read.isna().tolist() == [False, False, True] and f"line 4 has '{stray}'" in caplog.text


@pytest.mark.parametrize("dates", [["12/31/65", "01/13/05"], ["31-Dec-65", "13-Jan-05"]])
def test_a_short_year_is_never_far_in_the_future(tmp_path, dates):
    assert load_with_column(tmp_path, dates).samples["x"].dt.year.tolist() == [1965, 2005]
