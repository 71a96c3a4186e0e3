"""Which labels are classes."""

import json

import numpy as np
import pandas as pd
import pytest

from sgr_cli import load_dataset
from sgr_cli.common.errors import InputError
from sgr_cli.datasets import as_dataset
from sgr_cli.datasets.labels.checks import check_classes

RNG = np.random.default_rng(0)


def with_labels(folder, labels, **options):
    pd.DataFrame({"x": 1.5, "label": labels}).to_csv(folder / "t.csv", index=False)
    return load_dataset(folder / "t.csv", **options)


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
    assert (dataset.multilabel.sum(), len(dataset.classes)) == (n_several, len(labels) - n_several)


def test_a_list_of_labels_is_one_none_or_several(tmp_path):
    rows = [{"x": 1, "label": labels} for labels in (["a"], [], ["b", "c"], ["d"])]
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    dataset = load_dataset(tmp_path / "t.jsonl")
    assert dataset.labels.tolist() == [0, -1, -1, 1]
    assert dataset.multilabel.tolist() == [False, False, True, False]
    assert as_dataset(np.eye(4), [row["label"] for row in rows]).labels.tolist() == [0, -1, -1, 1]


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
    dataset = as_dataset(np.eye(4), y)
    assert repr(dataset.classes.tolist()) == repr(classes)
    assert dataset.labels.tolist() == labels


@pytest.mark.parametrize(
    ("count", "spread", "decimals"), [(3000, 10, 1), (3000, 300, 0), (150, 2, 1)]
)
def test_measurements_are_no_labels(count, spread, decimals):
    y = RNG.normal(5000, spread, count).round(decimals)
    with pytest.raises(InputError, match="must name classes"):
        check_classes(as_dataset(np.ones((count, 1)), y))
    check_classes(as_dataset(np.ones((count, 1)), 7 * (np.arange(count) // 2)))
