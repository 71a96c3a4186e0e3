"""Columns that were made from the labels."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris, load_wine, make_blobs, make_classification
from support.audits import as_table

from sgr_cli import flip_labels, load_dataset, run_study
from sgr_cli.common.errors import InputError
from sgr_cli.datasets import as_dataset
from sgr_cli.features.leakage import find_leakage

RNG = np.random.default_rng(0)
NAMES = np.array(["setosa", "versicolor", "virginica"])
IRIS = load_iris(as_frame=True)
GIVEN = flip_labels(IRIS.target, 0.1, random_state=0)
PLACE = np.argsort(np.argsort(GIVEN, kind="stable"))  # if one class is labelled after another
COUNTS = RNG.integers(4, size=(150, 3))
COUNTS[np.arange(150), GIVEN] = COUNTS.max(axis=1) + (np.arange(150) % 9 > 0)  # with some ties


def found_in(frame, labels, **options):
    return find_leakage(as_dataset(frame, labels, **options)).columns


@pytest.mark.parametrize(
    "leaks",
    [
        {"name": np.char.upper(NAMES[GIVEN])},
        {"code": 10 - GIVEN},
        {"shelf": [f"{'xyz'[label]}{RNG.integers(3)}" for label in GIVEN]},
        {"second": NAMES[flip_labels(GIVEN, 0.4, random_state=1)]},
        {"created": pd.Timestamp("2024-03-01") + pd.to_timedelta(PLACE, "min")},
        {"epoch": 1.7e9 + 61.5 * PLACE},
        {"link": [f"https://a.example/{NAMES[label]}/{n}" for n, label in enumerate(GIVEN)]},
        {"hot": list(np.eye(3)[GIVEN])},
        {f"dummy_{n}": n == GIVEN for n in range(1, 3)},
        {"score": GIVEN + RNG.random(150)},
        {"stale": np.array(["P", "Q", "R"])[flip_labels(GIVEN, 0.03, random_state=1)]},
        {"sparse": np.where(np.arange(150) % 2, np.array(["P", "Q", "R"])[GIVEN], None)},
        {"reason": [f"it was case {n}" if x == 1 else None for n, x in enumerate(GIVEN)]},
        {"refund": (GIVEN == 2) * RNG.random(150)},
        {f"n_{name}": COUNTS[:, label] for label, name in enumerate(NAMES)},
    ],
    ids=lambda leaks: next(iter(leaks)),
)
def test_columns_that_give_the_label_away_are_found_unless_kept(leaks):
    frame = IRIS.data.assign(**leaks)
    assert found_in(frame, NAMES[GIVEN]) == list(leaks)
    assert found_in(frame, NAMES[GIVEN], keep=list(leaks)) == []


def test_a_leak_takes_no_honest_column_with_it():
    assert found_in(IRIS.data.assign(code=10 - IRIS.target), IRIS.target) == ["code"]


def test_numbers_are_other_labels_only_if_they_are_named_so():
    assert found_in(IRIS.data.assign(truth=IRIS.target, deck=IRIS.target), GIVEN) == ["truth"]


def test_measurements_that_separate_the_classes_are_honest():
    assert found_in(IRIS.data, IRIS.target) == []
    assert found_in(*load_wine(return_X_y=True, as_frame=True)) == []
    noise = as_table(RNG.normal(size=(150, 3)), mass=1000 * IRIS.target + RNG.permutation(150))
    assert found_in(noise, IRIS.target) == []
    for seed in range(4):
        for X, y in (
            make_blobs(150, 2 + seed, random_state=seed),
            make_classification(class_sep=3, random_state=seed),
        ):
            assert found_in(as_table(X), y) == []


def test_rows_that_are_repeated_do_not_reproduce_their_labels():
    frame = IRIS.data.assign(shop=[f"s{n}" for n in RNG.integers(30, size=150)])
    assert found_in(pd.concat([frame] * 3, ignore_index=True), np.tile(GIVEN, 3)) == []


def test_ordinary_tables_have_no_leak(real_data):
    for path in [*real_data("uci").glob("*.csv"), *real_data("tables").glob("*.csv")]:
        assert find_leakage(load_dataset(path)).columns == [], path.name


def study_of(table, **data):
    table.to_csv("t.csv", index=False)
    config = {"data": {"source": "t.csv", **data}, "splits": {"count": 1, "train_fraction": 0.7}}
    return run_study(
        {"name": "t", **config, "methods": {"svm": {"C": 10}}, "noise": {"levels": [0]}}
    ).summary


def test_a_study_stops_and_asks(sgr):
    table = IRIS.data.assign(code=10 - GIVEN, label=NAMES[GIVEN])
    with pytest.raises(InputError, match=r"'code' may give .* --drop \(data.drop.*data.keep"):
        study_of(table)
    kept, dropped = (study_of(table, **{key: ["code"]}) for key in ("keep", "drop"))
    assert kept["error_mean"].iloc[0] < dropped["error_mean"].iloc[0]


@pytest.mark.parametrize("names", [np.char.add("P", np.arange(40).astype(str)), np.arange(40)])
def test_a_column_of_patients_is_told_to_be_the_group(sgr, names):
    rows = np.repeat(np.arange(40), 6)
    X = RNG.normal(size=(40, 6))[rows] + 0.1 * RNG.normal(size=(240, 6))
    table = as_table(X, who=names[rows], label=RNG.permutation(40)[rows] % 2)
    with pytest.raises(InputError, match=r"add --group who \(data.group") as raised:
        study_of(table)
    assert "--drop" not in str(raised.value)
    assert study_of(table, group="who")["error_mean"].iloc[0] > 0.15
