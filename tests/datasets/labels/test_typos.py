"""Warnings of labels that look mistyped."""

import numpy as np
import pytest
from support.tables import write_table, write_text

from sgr_cli import load_dataset
from sgr_cli.datasets.labels.typos import likely_typos

pytestmark = pytest.mark.usefixtures("sgr")  # which enters a temporary folder


@pytest.mark.parametrize("labels", [("cat", "Cat"), ("1", "1.0")])
def test_labels_that_look_alike_are_kept_apart_with_a_warning(tmp_path, caplog, labels):
    dataset = load_dataset(write_table(tmp_path, "x,label\n1,{}\n2,{}\n".format(*labels)))
    assert tuple(dataset.target) == labels
    assert "{!r} and {!r} look alike".format(*labels) in caplog.text


@pytest.mark.parametrize(
    ("rare", "usual"),
    [("Gentooo", "Gentoo"), ("cat.", "cat"), ("ｃａｔ", "cat"), ("Cat", "cat"), ("brid", "bird")],
)
def test_a_typing_error_is_named_with_its_class(caplog, rare, usual):
    labels = [usual, "other"] * 10 + [rare]
    dataset = load_dataset(write_text("x,label\n" + "".join(f"1,{label}\n" for label in labels)))
    assert dataset.target.tolist() == labels and likely_typos(dataset.target) == {rare: usual}
    assert f"{rare!r} (1) for {usual!r} (10)" in caplog.text


@pytest.mark.parametrize(
    "pair",
    [
        *[("subject01", "subject02"), ("class_a", "class_b"), ("<=50K", ">50K"), ("C", "C++")],
        *[("A+", "A-"), ("male", "female"), ("1", "-1"), ("a", "A"), ("dog", "god")],
    ],
)
def test_a_rare_class_is_not_taken_for_a_typing_error(pair):
    assert likely_typos(np.array([pair[0]] * 100 + [pair[1]])) == {}
