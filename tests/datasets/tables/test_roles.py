"""The roles of columns: fitted on a training table, and applied to queries."""

import numpy as np
import pandas as pd
import pytest
from support.tables import (
    MIXED,
    N_ROWS,
    WORDS,
    load_with_column,
    read_queries,
    save_table,
    write_table,
)

from sgr_cli import load_dataset
from sgr_cli.common.errors import InputError
from sgr_cli.datasets import as_dataset
from sgr_cli.datasets.dataset import format_row

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("sample_id", np.arange(N_ROWS) * 7 + 1000, "id"),
        ("PassengerId", RNG.permutation(N_ROWS) + 1, "id"),
        ("x", np.arange(N_ROWS) + 1, "id"),
        ("x", RNG.permutation(N_ROWS), "id"),
        ("x", np.delete(np.arange(N_ROWS), [0, 1, 30]), "id"),
        ("record", np.arange(N_ROWS) + 1001, "id"),
        ("x", [f"wine-{n}" for n in range(N_ROWS)], "id"),
        ("x", [f"Patient {n}" for n in range(N_ROWS)], "id"),
        ("x", [f"{n * 7919**9:x}" for n in range(N_ROWS)], "id"),
        ("url", [f"https://shop.example/{WORDS[n % 3]}/{n}" for n in range(N_ROWS)], "text"),
        ("x", [f"{chr(103 + n % 20) * 5}-site{n}.example" for n in range(N_ROWS)], "text"),
        ("income", np.sort(RNG.choice(10**6, N_ROWS, replace=False)), "number"),
        ("wavelength", np.arange(N_ROWS) * 5 + 400, "number"),
        ("year", np.arange(N_ROWS) + 1950, "number"),
        ("age", np.arange(N_ROWS) + 1, "number"),
        ("acid", RNG.permutation(N_ROWS) + 200, "number"),
        ("price_index", RNG.choice(10**4, N_ROWS, replace=False), "number"),
        ("index", np.sort(RNG.random(N_ROWS)), "number"),
        ("shop_id", np.arange(N_ROWS) % 5, "number"),
        ("x", ["1.5", "?", "NA", "NULL"] * 15, "number"),
        ("x", ["0", "1", "2", "3+"] * 15, "category"),
        ("x", ["1st", "2nd", "3rd"] * 20, "category"),
        ("x", ["1 day", "2 days", "1 week"] * 20, "category"),
        ("x", ["18-25", "26-35"] * 30, "category"),
        ("x", ["1.2.10", "1.3.1"] * 30, "category"),
        ("x", ["Jan 5, 2020", "Feb 6, 2020", "never"] * 20, "category"),
        ("x", [f"今天的天气很好我们去公园{chr(0x4E00 + n)}" for n in range(N_ROWS)], "text"),
        ("x", [f"{n} people came to the talk" for n in range(N_ROWS)], "text"),
        ("x", pd.date_range("2020-01-01", periods=N_ROWS), "date"),
    ],
)
def test_the_role_is_inferred_from_header_and_cells(tmp_path, caplog, name, values, role):
    dataset = load_with_column(tmp_path, values, name)
    assert dataset.roles[name] == role
    assert (name in dataset.samples) == (role != "id") == ("is not a feature" not in caplog.text)


def test_a_column_named_split_is_the_split_if_it_holds_splits(tmp_path):
    frame = pd.DataFrame({"x": [1, 5, 2], "Split": ["train", "Test", "train"], "label": "a"})
    for dataset in (load_dataset(save_table(tmp_path, frame)), as_dataset(frame[["x", "Split"]])):
        assert list(dataset.splits) == ["train", "test", "train"] and list(dataset.samples) == ["x"]
    assert load_dataset(save_table(tmp_path, frame), keep="split").splits is None
    assert load_dataset(save_table(tmp_path, frame.assign(Split=list("lrl")))).splits is None
    with pytest.raises(InputError, match=r"'extra'.*--drop"):
        load_dataset(save_table(tmp_path, frame.assign(Split=["train", "test", "extra"])))


def test_group_and_split_columns_are_not_features(tmp_path):
    frame = pd.DataFrame({"x": [1, 5, 2, 7], "who": ["a", "", "a", ""], "label": "a"})
    path = save_table(tmp_path, frame.assign(part=["Train", "dev", "test", "validation"]))
    dataset = load_dataset(path, group="who", split="part")
    assert list(dataset.roles.values()) == ["number", "group", "label", "split"]
    assert dataset.groups.tolist() == [0, 1, 0, 2]
    assert dataset.splits.tolist() == ["train", "val", "test", "val"]
    np.save(tmp_path / "x.npy", np.eye(4))
    apart = load_dataset(tmp_path / "x.npy", labels=path, group="who", split="part")
    assert (apart.groups == dataset.groups).all() and (apart.splits == dataset.splits).all()
    with pytest.raises(InputError, match=r"row 0.*'a'.*train, val or test"):
        load_dataset(path, split="who")


def test_options_override_inferred_roles(tmp_path):
    path = save_table(tmp_path, MIXED.assign(x=np.arange(N_ROWS), right="Adelie"))
    dataset = load_dataset(path, id="Notes", drop=["seen", "ring_id"], truth="right")
    assert list(dataset.samples) == ["mass", "island", "tagged", "x"]
    assert dataset.names == MIXED.notes.tolist() and set(dataset.truth) == {"Adelie"}
    for options in ({"id": "nope"}, {"drop": "nope"}, {"truth": "nope"}):
        with pytest.raises(InputError, match="no column 'nope'"):
            load_dataset(path, **options)
    assert ((load_dataset(path, truth="island").true_labels < 0) == MIXED.island.isna()).all()


@pytest.mark.parametrize(("rows", "label"), [("1,7,a\n2,9,b\n", None), ("a,1,7\nb,2,9\n", "1")])
def test_queries_without_a_header_may_lack_the_label(tmp_path, rows, label):
    (tmp_path / "t.csv").write_text(rows)
    (tmp_path / "q.csv").write_text("3,4\n")
    train = load_dataset(tmp_path / "t.csv", header=False, label=label)
    assert train.target.tolist() == ["a", "b"]
    assert read_queries(tmp_path / "q.csv", train, header=False, label=label).data.tolist() == [
        [3, 4]
    ]
    assert read_queries(tmp_path / "t.csv", train, header=False, label=label).data.shape == (2, 2)


def test_numbers_among_codes_get_a_notice(tmp_path, caplog):
    tickets = [f"A/{n} 21171" if n % 4 == 0 else str(n // 2) for n in range(2 * N_ROWS)]
    assert load_with_column(tmp_path, tickets).roles["x"] != "number"
    assert "holds numbers and also cells such as 'A/0 21171'" in caplog.text


def test_queries_take_the_training_tables_roles_and_order_of_dates(tmp_path):
    train = load_dataset(save_table(tmp_path, MIXED, "de.csv"))

    def query(text):
        (tmp_path / "q.csv").write_text(text)
        return read_queries(tmp_path / "q.csv", train)

    queries = query("Seen,island,mass,tagged,ring_id\n01.02.2024,7,,TRUE,R9\n")
    cells = {"mass": "", "island": "7", "tagged": "True", "seen": "2024-02-01"}
    assert list(format_row(queries, 0).items()) == list(cells.items()) and queries.names == ["R9"]
    with pytest.raises(InputError, match=r"lacks columns.*mass"):
        query("island,tagged\nDream,True\n")
    with pytest.raises(InputError, match="'heavy'"):
        query("mass,tagged\nheavy,True\n")


def test_a_column_of_numbers_without_a_name_is_a_feature_of_queries_too(tmp_path):
    (tmp_path / "t.csv").write_text("x,,label\n1,5,a\n2,7,b\n")
    assert read_queries(tmp_path / "t.csv", load_dataset(tmp_path / "t.csv")).data.tolist() == [
        [1, 5],
        [2, 7],
    ]


def test_queries_of_one_text_column_are_never_split(tmp_path):
    train = load_dataset(save_table(tmp_path, MIXED[["notes", "label"]]))
    (tmp_path / "q.csv").write_text('notes\nYes, a; b\n"No, c; d"\n')
    queries = read_queries(tmp_path / "q.csv", train)
    assert queries.samples.notes.tolist() == ["Yes, a; b", "No, c; d"]


def test_unnamed_and_empty_columns_are_listed_as_skipped(tmp_path):
    dataset = load_dataset(write_table(tmp_path, "x,,notes,label\n1,u,,a\n2,v,,b"))
    assert dataset.origin.skipped == [
        "column 2, which has no name",
        "column 'notes', which is empty",
    ]
