"""The command `sgr inspect`."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_iris
from support.sources import NAMES, make_orders, write_pictures, write_wine

from sgr_cli import flip_labels


@pytest.fixture
def wine(sgr):
    return write_wine()


@pytest.fixture
def pictures(sgr):
    return write_pictures()


@pytest.fixture
def orders(sgr):
    return make_orders()


def test_inspect_says_what_was_read(sgr, pictures):
    Path("pictures/NA/copy.png").write_bytes(Path("pictures/NA/1.png").read_bytes())
    facts = json.loads(sgr("inspect", pictures, "--json", "--size", "4x5").out)
    assert (facts["n_samples"], facts["n_features"], facts["n_classes"]) == (101, 20, 5)
    assert facts["class_sizes"] == {
        name: len(list(Path(pictures, name).iterdir())) for name in NAMES
    }
    assert (facts["duplicates"], facts["skipped"]) == ([["NA/1.png", "NA/copy.png"]], ["notes.txt"])
    assert "n_samples: 101" in sgr("inspect", pictures).out


def test_inspect_shows_roles_blanks_and_unlabelled_rows(sgr, orders):
    table = orders[0].assign(label=["\x1b[2J", "b", "", "b"] * 40, extra=1.5)
    table.to_csv("t.csv", index=False)
    facts = json.loads(sgr("inspect", "t.csv", "--drop", "extra", "--json").out)
    roles = ["id", "number", "category", "date", "text", "label", "dropped"]
    assert facts["columns"] == dict(zip(table, roles, strict=True))
    assert facts["blanks"] == {"price": 20, "shop": 0, "day": 0, "note": 0}
    assert (facts["n_samples"], facts["n_unlabelled"], facts["n_classes"]) == (160, 40, 2)
    assert facts["giveaways"] == []
    shown = sgr("inspect", "t.csv").out
    assert ["price", "number", "20"] in map(str.split, shown.splitlines())
    assert r"\x1b[2J (40)" in shown
    assert "\x1b" not in shown


def test_only_columns_with_target_leakage_are_reported(sgr):
    table, rng = load_iris(as_frame=True).frame, np.random.default_rng(0)
    truth, names = table.pop("target"), np.array(["setosa", "versicolor", "virginica"])
    leaks = {
        "code": 10 - truth,
        "shelf": [f"{'xyz'[label]}{rng.integers(3)}" for label in truth],
        "second": names[flip_labels(truth, 0.4, random_state=0)],
    }
    honest = {"stars": rng.integers(3, size=150), "stock": rng.choice(["yes", "no"], 150)}
    table.assign(label=names[truth], **leaks, **honest).to_csv("t.csv", index=False)
    output = sgr("inspect", "t.csv", "--json")
    assert sorted(json.loads(output.out)["giveaways"]) == sorted(leaks)
    assert "'code'" in output.err and "may give the label away" in output.err
    assert "label away" not in sgr("inspect", "t.csv", *(f"--drop={x}" for x in leaks)).err


def test_columns_lost_in_rounding_are_named(sgr, wine):
    wine.assign(hue=wine["hue"] + 2e15).to_csv("far.csv", index=False)
    assert "rounding has blurred them: hue." in sgr("inspect", "far.csv").err


def test_the_options_for_reading_reach_the_data(sgr):
    rows = [
        f"{n}{';' if n % 2 else ',5;'}p{n // 2};{'test' if n < 2 else 'train'};é;{'?!x'[n % 3]}"
        for n in range(9)
    ]
    Path("t.csv").write_text("\n".join(rows), encoding="mac_roman")
    options = "--no-header --encoding mac_roman --group 2 --split 3 --unlabelled x --json"
    facts = json.loads(sgr("inspect", "t.csv", *options.split()).out)
    assert list(facts["columns"].values()) == ["number", "group", "split", "category", "label"]
    assert (facts["class_sizes"], facts["n_unlabelled"]) == ({"!": 3, "?": 3}, 3)
    assert (facts["n_groups"], facts["split_sizes"]) == (5, {"test": 2, "train": 7})
