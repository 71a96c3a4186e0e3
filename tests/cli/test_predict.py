"""The command `sgr predict`: how it reads its two sources, and what it refuses."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import sparse
from support.sources import LINEAR, make_orders, read_output, write_pictures, write_wine

from sgr_cli import SGRC


@pytest.fixture
def wine(sgr):
    return write_wine()


@pytest.fixture
def pictures(sgr):
    return write_pictures()


@pytest.fixture
def orders(sgr):
    return make_orders()


@pytest.mark.parametrize("method", ["sgrc_repair", "svm", "sklearn.linear_model.RidgeClassifier"])
def test_predict_matches_columns_by_name_and_needs_no_labels(sgr, wine, method):
    sgr("predict", "train.csv", "query.csv", "--out", "p.csv", "--method", method)
    found = pd.read_csv("p.csv")
    assert " ".join(found) == "sample predicted runner_up margin certified_flips confidence"
    assert found["confidence"].between(1 / 3, 1).all() == (method == "sgrc_repair")
    assert (found["predicted"] == wine["Label"][1::2].to_numpy()).mean() > 0.92
    assert (found["predicted"] != found["runner_up"]).all()
    assert (found["margin"] >= 0).all()
    assert found["certified_flips"].isna().all()


def test_predict_gives_the_estimators_margins_and_certificates(sgr, wine):
    options = "--method", "sgrc", "--set", "method.lam=0.1", "--set", "features.standardize=false"
    sgr("predict", "train.csv", "query.csv", "--out", "p.csv", *options)
    rows, found = wine.drop(columns="Label").to_numpy(), pd.read_csv("p.csv")
    model = SGRC(0.1).fit(rows[::2], wine["Label"][::2])
    scores = np.sort(model.decision_function(rows[1::2]))
    assert found["margin"].to_numpy() == pytest.approx(scores[:, -1] - scores[:, -2])
    assert found["certified_flips"].tolist() == model.certified_flips(rows[1::2]).tolist()


def test_predict_takes_one_image_of_another_size(sgr, pictures):
    Image.open("pictures/Zoë/2.png").resize((32, 32)).save("new.png")
    assert "--size" in sgr("predict", pictures, "new.png", "--out", "p.csv", status=2).err
    sgr("predict", pictures, "new.png", "--out", "p.csv", "--size", "8x8")
    assert read_output("p.csv").iloc[0, :2].tolist() == ["new.png", "Zoë"]


@pytest.mark.parametrize("column", ["shop", "note", "day"])
def test_each_role_of_a_column_is_used(sgr, orders, column):
    table, labels = orders[0], orders[1][column]
    table.assign(label=labels)[:120].to_csv("train.csv", index=False)
    table[120:].to_csv("query.csv", index=False)
    sgr("predict", "train.csv", "query.csv", "--out", "p.csv", "--method", LINEAR, "--keep", column)
    found = pd.read_csv("p.csv")
    assert found["sample"].tolist() == table["order"][120:].tolist()
    assert (found["predicted"] == labels[120:]).mean() > 0.85


def test_columns_without_numbers_that_the_query_lacks_are_left_out(sgr, wine, orders):
    def predicted(train, *options):
        output = sgr("predict", train, "query.csv", "--out", "p.csv", "--method", LINEAR, *options)
        return output.err, Path("p.csv").read_bytes()

    others = orders[0][["shop", "day", "note"]][:89]
    pd.read_csv("train.csv").join(others).to_csv("wider.csv", index=False)
    notice, found = predicted("wider.csv")
    assert "lacks these columns, so they are left out: shop, day, note" in notice
    assert found == predicted("train.csv")[1]
    assert found == predicted("wider.csv", *(f"--drop={name}" for name in others))[1]


def test_a_category_that_training_lacks_gets_a_notice(sgr):
    Path("t.csv").write_text("paid,x,label\n" + "True,1,a\nFalse,2,b\n" * 3)
    Path("q.csv").write_text("paid,x\n1,1\nTrue,2\n,2\n")
    done = sgr("predict", "t.csv", "q.csv", "--out", "p.csv")
    assert "no training row has, so they are ignored: 1 (1 of the 3 rows)" in done.err


def test_queries_may_be_an_index_and_one_column(sgr):
    Path("t.csv").write_text("colour,label\n" + "red,a\nblue,b\n" * 3)
    pd.DataFrame({"colour": ["blue", "red"]}, index=[7, 4]).to_csv("q.csv")
    sgr("predict", "t.csv", "q.csv", "--out", "p.csv")
    assert pd.read_csv("p.csv")[["sample", "predicted"]].values.tolist() == [[7, "b"], [4, "a"]]


def test_predict_passes_over_unlabelled_rows_and_takes_blanks_that_training_lacked(sgr, wine):
    train = pd.read_csv("train.csv")
    pd.concat([train.drop(columns="Label") * 50, train.astype(object)]).to_csv(
        "more.csv", index=False
    )
    sgr("predict", "train.csv", "query.csv", "--out", "a.csv", "--method", LINEAR)
    query = pd.read_csv("query.csv")
    query.loc[0, "hue"] = np.nan
    query.to_csv("query.csv", index=False)
    sgr("predict", "more.csv", "query.csv", "--out", "b.csv", "--method", LINEAR)
    pd.testing.assert_frame_equal(pd.read_csv("a.csv")[1:], pd.read_csv("b.csv")[1:])


@pytest.mark.parametrize("change", [lambda x: x * 1e-170, lambda x: x + 1e13])
def test_tiny_and_far_columns_give_the_same_predictions(sgr, wine, change):
    for name, samples in ("a", wine), ("b", change(wine).assign(Label=wine["Label"])):
        samples[::2].to_csv("train.csv", index=False)
        samples[1::2].to_csv("query.csv", index=False)
        sgr("predict", "train.csv", "query.csv", "--out", f"{name}.csv", "--method", LINEAR)
    assert read_output("a.csv")["predicted"].equals(read_output("b.csv")["predicted"])


@pytest.mark.parametrize("query", ["sparse.npz", "dense.npy"])
def test_predict_takes_a_sparse_matrix_and_its_labels_from_two_files(sgr, query):
    rng, labels = np.random.default_rng(0), np.arange(90) % 3
    X = rng.random((90, 600)) < np.where(np.arange(600) % 3 == labels[:, None], 0.3, 0.01)
    sparse.save_npz("train.npz", sparse.csr_array(X[:60] * 1.0))
    sparse.save_npz("sparse.npz", sparse.csr_array(X[60:] * 1.0))
    np.save("dense.npy", X[60:] * 1.0)
    np.save("y.npy", labels[:60])
    sgr("predict", "train.npz", query, "--labels", "y.npy", "--out", "p.csv", "--method", LINEAR)
    assert pd.read_csv("p.csv")["predicted"].tolist() == labels[60:].tolist()


@pytest.mark.parametrize(
    "command",
    [
        "~/train.csv query.csv --out train.csv",
        "wine.csv query.csv --set data.source=train.csv --out train.csv",
        "train.csv ~/query.csv --out query.csv",
        "query.csv query.csv --labels train.csv --out train.csv",
        "pictures pictures/NA/1.png --out pictures/007/10.png",
    ],
)
def test_predict_overwrites_nothing_that_it_read(sgr, wine, pictures, monkeypatch, command):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    out = Path(command.split()[-1])
    before = out.read_bytes()
    assert "Name a" in sgr("predict", *command.split(), status=2).err
    assert out.read_bytes() == before


def test_the_warning_about_duplicates_gives_their_row_numbers(sgr, wine):
    wine.iloc[[*range(178), 3, 3, 70]].to_csv("twice.csv", index=False)
    output = sgr("predict", "twice.csv", "query.csv", "--out", "p.csv", "--method", LINEAR)
    assert "rows (counted from 0) are identical: 3, 178 and 179; 70 and 180." in output.err


def test_predict_never_writes_over_verdicts(sgr, wine):
    Path("v.csv").write_text("sample,label\n3,1\n")
    output = sgr("predict", "train.csv", "query.csv", "--out", "v.csv", status=2)
    assert "holds verdicts" in output.err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("predict wine.csv narrow.csv --out p.csv", "lacks columns of the training table: hue"),
        ("predict wine.csv query.csv --out p.csv --method src --set method.lam=-1", "above 0"),
        ("predict wine.csv query.csv --out p.csv --method sgr", "Did you mean"),
        ("predict wine.csv query.csv", "--out"),
        ("predict wine.csv query.csv --out p.parquet", "must end in .csv"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(sgr, wine, command, message):
    wine.drop(columns="hue").to_csv("narrow.csv", index=False)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in sgr(*command.split(), status=2).err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
