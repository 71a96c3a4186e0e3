"""Which labels are classes, and which columns give them away."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris, load_wine

from sgr_cli import flip_labels, load_dataset
from sgr_cli.common.errors import InputError
from sgr_cli.datasets import dataset_of
from sgr_cli.features.giveaways import without_giveaways

RNG = np.random.default_rng(0)
NAMES = np.array(["setosa", "versicolor", "virginica"])
IRIS = load_iris(as_frame=True)
GIVEN = flip_labels(IRIS.target, 0.1, random_state=0)
PLACE = np.argsort(np.argsort(GIVEN, kind="stable"))  # if one class is labelled after another


def with_labels(folder, labels, **options):
    pd.DataFrame({"x": 1.5, "label": labels}).to_csv(folder / "t.csv", index=False)
    return load_dataset(folder / "t.csv", **options)


def left_out(frame, labels, **options):
    roles = without_giveaways(dataset_of(frame, labels, **options)).roles
    return [name for name, role in roles.items() if role == "dropped"]


@pytest.mark.parametrize(
    ("labels", "marks", "classes"),
    [
        ("-1 0 1 2", None, "0 1 2"),
        ("-1.0 0.0 1.0 2.0", None, "0.0 1.0 2.0"),
        ("-1 cat dog ? unlabeled", None, "cat dog"),
        ("-1 1", None, "-1 1"),
        ("-1 0 1", None, "-1 0 1"),
        ("-2 -1 0 1 2", None, "-2 -1 0 1 2"),
        ("-1 0 1", -1, "0 1"),
        ("-1 0 1 2", "", "-1 0 1 2"),
        ("? ! todo", "todo", "! ?"),
    ],
)
def test_marks_of_no_label(tmp_path, labels, marks, classes):
    dataset = with_labels(tmp_path, labels.split(), unlabelled=marks)
    assert dataset.classes.tolist() == classes.split()
    assert set(dataset.target[dataset.unlabelled]) <= {""}


@pytest.mark.parametrize(("labels", "told"), [([-1, 0, 1], 1), ([-1, 0, 1, 2], 1), ([-1, 1], 0)])
def test_a_doubtful_minus_one_gets_a_notice(tmp_path, caplog, labels, told):
    with_labels(tmp_path, labels)
    assert caplog.text.count("--unlabelled") == told


@pytest.mark.parametrize(
    ("labels", "n_several"),
    [
        (["Sports", "World", "Sports;World", "World; Tech"], 2),
        (["a", "b", "a#b"], 1),
        (["['a']", "['b']", "['a', 'b']"], 1),
        (["['a']", "['b']", "['a', 'c']"], 1),
        (["3", "8", "3,8"], 1),
        (["1", "5", "1,5"], 0),
        (["C", "C#", "F#", "Hotels, bars", "Sci/Tech"], 0),
        (["Sports", "Sports|Golf"], 0),
    ],
)
def test_joined_labels_are_no_classes(tmp_path, labels, n_several):
    dataset = with_labels(tmp_path, labels)
    assert dataset.target.tolist() == labels and not dataset.unlabelled.any()
    assert (dataset.several.sum(), len(dataset.classes)) == (n_several, len(labels) - n_several)


def test_a_list_of_labels_is_one_none_or_several(tmp_path):
    rows = [{"x": 1, "label": labels} for labels in (["a"], [], ["b", "c"], ["d"])]
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    dataset = load_dataset(tmp_path / "t.jsonl")
    assert dataset.labels.tolist() == [0, -1, -1, 1]
    assert dataset.several.tolist() == [False, False, True, False]
    assert dataset_of(np.eye(4), [row["label"] for row in rows]).labels.tolist() == [0, -1, -1, 1]


@pytest.mark.parametrize(
    ("y", "classes", "labels"),
    [
        ([10, 2, -1, 3], [2, 3, 10], [2, 0, -1, 1]),
        (["s10", None, "s2", ""], ["s2", "s10"], [1, -1, 0, -1]),
        (pd.Series([True, None, False, True], dtype="boolean"), [False, True], [1, -1, 0, 1]),
        (pd.Categorical(["b", "a", None, "b"]), ["a", "b"], [1, 0, -1, 1]),
        (np.array([0.5, np.nan, 2, 2]), [0.5, 2.0], [0, -1, 1, 1]),
    ],
)
def test_a_callers_labels_keep_their_type(y, classes, labels):
    dataset = dataset_of(np.eye(4), y)
    assert repr(dataset.classes.tolist()) == repr(classes)
    assert dataset.labels.tolist() == labels


@pytest.mark.parametrize(
    ("count", "spread", "decimals"), [(3000, 10, 1), (3000, 300, 0), (150, 2, 1)]
)
def test_measurements_are_no_labels(count, spread, decimals):
    y = RNG.normal(5000, spread, count).round(decimals)
    with pytest.raises(InputError, match="must name classes"):
        dataset_of(np.ones((count, 1)), y).check_classes()
    dataset_of(np.ones((count, 1)), 7 * (np.arange(count) // 2)).check_classes()


@pytest.mark.parametrize(
    "leaks",
    [
        {"name": np.char.upper(NAMES[GIVEN])},
        {"code": 10 - GIVEN},
        {"shelf": [f"{'xyz'[label]}{RNG.integers(3)}" for label in GIVEN]},
        {"second": NAMES[flip_labels(GIVEN, 0.4, random_state=1)]},
        {"old_label": IRIS.target},
        {"created": pd.Timestamp("2024-03-01") + pd.to_timedelta(PLACE, "min")},
        {"epoch": 1.7e9 + 61.5 * PLACE},
        {"n": 1001 + PLACE},
        {"ticket": 5000 + 10 * PLACE},
        {"link": [f"https://a.example/{NAMES[label]}/{n}" for n, label in enumerate(GIVEN)]},
        {"hot": list(np.eye(3)[GIVEN])},
        {f"is_{n}": n == GIVEN for n in range(3)},
        {f"dummy_{n}": n == GIVEN for n in range(1, 3)},
        {"score": GIVEN + RNG.random(150)},
        {"stale": np.array(["P", "Q", "R"])[flip_labels(GIVEN, 0.03, random_state=1)]},
        {"sparse": np.where(np.arange(150) % 2, np.array(["P", "Q", "R"])[GIVEN], None)},
        {"title": [f"Item {n} from shelf {'xyz'[label]}" for n, label in enumerate(GIVEN)]},
    ],
    ids=lambda leaks: next(iter(leaks)),
)
def test_columns_that_give_the_label_away_are_left_out_unless_kept(leaks):
    frame = IRIS.data.assign(**leaks)
    assert left_out(frame, NAMES[GIVEN]) == list(leaks)
    assert left_out(frame, NAMES[GIVEN], keep=list(leaks)) == []


def test_a_number_that_runs_with_gaps_through_a_sorted_table_is_left_out():
    frame = IRIS.data.assign(n=5000 + np.cumsum(RNG.integers(1, 30, 150)))
    assert left_out(frame, IRIS.target) == ["n"]


def test_a_table_with_nothing_but_such_a_column_is_refused():
    with pytest.raises(InputError, match="--keep"):
        left_out(pd.DataFrame({"name": NAMES[GIVEN]}), GIVEN)
    with pytest.raises(InputError, match="--keep"):
        left_out(
            pd.DataFrame({"clip": [f"{NAMES[x]}/{n}.wav" for n, x in enumerate(GIVEN)]}), GIVEN
        )


def test_strong_honest_features_stay():
    honest = {
        "mass": 1000 * IRIS.target + RNG.permutation(150),
        "colour": np.array(["red", "blue", "white"])[IRIS.target],
    }
    assert left_out(IRIS.data.assign(**honest), GIVEN) == []
    assert left_out(IRIS.data.assign(mass=honest["mass"]), IRIS.target) == []
    for absent in range(3):
        rows = IRIS.target != absent
        assert left_out(IRIS.data[rows], IRIS.target[rows]) == []
    cabins = np.array(["low", "mid", "top"])[flip_labels(GIVEN, 0.25, random_state=1)]
    assert left_out(IRIS.data.assign(travel_class=cabins), GIVEN) == []
    noise = pd.DataFrame(RNG.normal(size=(150, 3)))
    assert left_out(noise.assign(mass=honest["mass"]), IRIS.target) == []
    assert left_out(*load_wine(return_X_y=True, as_frame=True)) == []


def test_ordinary_tables_lose_nothing_also_when_sorted_by_label(real_data):
    for path in [*real_data("uci").glob("*.csv"), *real_data("tables").glob("*.csv")]:
        frame = pd.read_csv(path, na_values="?").dropna(axis=1, how="all")[:500]
        frame = frame.sort_values("label")
        assert left_out(frame.drop(columns="label"), frame["label"]) == [], path.name
