"""Which labels are classes, which mean no label, and which are refused."""

import json

import numpy as np
import pandas as pd
import pytest
from support.tables import write_table, write_text

from sgr_cli import load_dataset
from sgr_cli.common.errors import InputError
from sgr_cli.datasets import as_dataset
from sgr_cli.datasets.dataset import encode_labels
from sgr_cli.datasets.labels.checks import (
    assumed_unlabelled,
    check_classes,
    check_markers_are_stated,
)

pytestmark = pytest.mark.usefixtures("sgr")  # which enters a temporary folder
RNG = np.random.default_rng(0)


def with_labels(folder, labels, **options):
    pd.DataFrame({"x": 1.5, "label": labels}).to_csv(folder / "t.csv", index=False)
    return load_dataset(folder / "t.csv", **options)


def test_the_labels_of_a_table_stay_text(tmp_path):
    labels = ["007", "7", "NA", "Zoë", "=1+1", "<b>", "a,b", "it's", "#1", "True"]
    dataset = load_dataset(
        write_table(tmp_path, "label,x\n" + "".join(f'"{x}",1\n' for x in labels))
    )
    assert dataset.target.tolist() == labels
    assert dataset.names == [str(row) for row in range(len(labels))]


def test_numbers_as_labels_sort_as_they_do_in_an_array(tmp_path):
    dataset = load_dataset(write_table(tmp_path, "x,label\n1,10\n1,2\n1,-1\n"))
    assert encode_labels(dataset.target)[1].tolist() == [2, 1, 0]


@pytest.mark.parametrize("mark", ["", "NaN", "nan", "NULL", "#N/A", "?", "NA", "None"])
def test_a_missing_label_is_not_a_class(caplog, mark):
    dataset = load_dataset(write_text(f"x,label\n1,0\n2,{mark}\n3,1\n"))
    assert dataset.labelled.tolist() == [True, False, True]
    assert "1 of the 3 samples" in caplog.text


@pytest.mark.parametrize("word", ["NA", "None"])
def test_among_words_na_and_none_stay_classes_with_a_notice(caplog, word):
    assert load_dataset(write_text(f"x,label\n1,EU\n2,{word}\n")).target.tolist() == ["EU", word]
    assert f"{word!r} counts as a class" in caplog.text


def test_a_document_among_the_labels_does_not_fill_the_memory():
    with pytest.raises(InputError, match="200,000 characters"):
        load_dataset(write_text("x,label\n" + "1,a\n" * 1000 + "2," + "b" * 200_000))


def test_true_labels_match_those_that_pandas_wrote_with_decimals():
    dataset = load_dataset(write_text("x,label,right\n1,1.0,1\n2,,2\n3,2.0,1\n"), truth="right")
    assert (dataset.target == dataset.truth).tolist() == [True, False, False]


@pytest.mark.parametrize("mark", ["-1", "?"])
def test_a_marker_that_may_be_a_class_must_be_stated_for_a_study(mark):
    path = write_text(f"x,label\n1,0\n2,1\n3,2\n4,{mark}\n5,NaN\n")
    assert assumed_unlabelled(load_dataset(path)).tolist() == [False, False, False, True, False]
    with pytest.raises(InputError, match=r"data\.unlabelled"):
        check_markers_are_stated(load_dataset(path))
    for marks, n_classes in (([mark, "NaN"], 3), (["NaN"], 4)):
        check_markers_are_stated(dataset := load_dataset(path, unlabelled=marks))
        assert len(dataset.classes) == n_classes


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
def test_markers_of_no_label_depend_on_the_other_labels_and_the_option(
    tmp_path, labels, marks, classes
):
    dataset = with_labels(tmp_path, labels.split(), unlabelled=marks)
    assert dataset.classes.tolist() == classes.split()
    assert set(dataset.target[dataset.unlabelled]) <= {""}


@pytest.mark.parametrize(("labels", "told"), [([-1, 0, 1], 1), ([-1, 0, 1, 2], 1), ([-1, 1], 0)])
def test_an_ambiguous_minus_one_gets_a_warning(tmp_path, caplog, labels, told):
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
def test_joined_labels_are_multilabel_and_not_classes(tmp_path, labels, n_several):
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
    ("count", "spread", "decimals"), [(3000, 10, 1), (3000, 300, 0), (150, 2, 1)]
)
def test_measurements_are_refused_as_labels(count, spread, decimals):
    y = RNG.normal(5000, spread, count).round(decimals)
    with pytest.raises(InputError, match="must name classes"):
        check_classes(as_dataset(np.ones((count, 1)), y))
    check_classes(as_dataset(np.ones((count, 1)), 7 * (np.arange(count) // 2)))
