"""What `sgr predict` trains on, and how far its confidence and accuracy can be relied on."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from sgr_cli.classifiers import prediction
from sgr_cli.cli import predict as command
from sgr_cli.common.rows import unit_rows

LOGISTIC = "--method", "sklearn.linear_model.LogisticRegression"
NEAREST = "--method", "sklearn.neighbors.KNeighborsClassifier", "--set", "method.n_neighbors=1"


@pytest.fixture
def predict(sgr):
    def run(train, query, *options):
        output = sgr("predict", train, query, "--out", "p.csv", *options)
        return pd.read_csv("p.csv"), output

    return run


@pytest.fixture
def table(sgr):
    """Too few rows for the audit's trees, in three classes that overlap a little."""
    labels = np.arange(45) % 3
    numbers = 4 * np.eye(4)[labels] + np.random.default_rng(0).normal(size=(45, 4))
    rows = pd.DataFrame(numbers).add_prefix("x").assign(label=np.array(list("abc"))[labels])
    rows.to_csv("train.csv", index=False)
    return rows


@pytest.mark.parametrize("length", [1, 7])
def test_a_column_of_embeddings_is_used_as_it_is(predict, length):
    rng, labels = np.random.default_rng(0), np.arange(80) % 2
    rows = length * unit_rows(rng.normal(size=(80, 32)) + 3 * np.eye(32)[labels])
    pd.DataFrame({"vector": list(rows), "label": labels}).to_parquet("t.parquet")
    expected = LogisticRegression().fit(rows, labels).predict_proba(rows).max(axis=1)
    found, _ = predict("t.parquet", "t.parquet", *LOGISTIC)
    assert found["confidence"].to_numpy() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("column", "options"), [("part", ["--split", "part"]), ("split", [])])
def test_only_the_split_train_is_trained_on(predict, table, column, options):
    table[column] = np.repeat(["train", "val", "test"], [30, 6, 9])
    table.loc[30:, "label"] = "held out"
    table.to_csv("all.csv", index=False)
    found, output = predict("all.csv", "all.csv", *NEAREST, *options)
    assert set(found["predicted"]) == set("abc")
    assert "Accuracy on train: 100.0% (30 of 30" in output.out
    assert "Accuracy on test: 0.0% (0 of 9" in output.out


def test_accuracy_counts_the_queries_that_have_a_label(predict, table):
    table["label"] = np.arange(45) % 3
    table.to_csv("train.csv", index=False)
    table[:5].assign(label=[0, 1, 0, 7, np.nan]).to_csv("query.csv", index=False)  # as 0.0
    output = predict("train.csv", "query.csv", *NEAREST)[1]
    assert "Accuracy: 50.0% (2 of 4 labelled samples)." in output.out
    table.drop(columns="label").to_csv("query.csv", index=False)
    assert "Accuracy" not in predict("train.csv", "query.csv", *NEAREST)[1].out
    assert "trained on" in predict("train.csv", "train.csv", *NEAREST)[1].out


def test_the_folders_of_queries_are_labels_only_if_they_name_classes(predict):
    digits = load_digits(n_class=2)
    for row in range(16):
        name = (
            f"train/{row % 2}" if row < 8 else f"test/{row % 2}" if row < 12 else f"new/b{row % 2}"
        )
        Path(name).mkdir(parents=True, exist_ok=True)
        Image.fromarray((15 * digits.images[row]).astype(np.uint8)).save(f"{name}/{row}.png")
    assert "of 4 labelled" in predict("train", "test", *NEAREST)[1].out
    assert "Accuracy" not in predict("train", "new", *NEAREST)[1].out


def test_verdicts_correct_add_and_drop_training_samples(predict, table):
    table.loc[[0, 1, 2], "label"] = ["b", "", "a"]
    table.to_csv("train.csv", index=False)
    Path("v.csv").write_text("sample,label,drop\n0,a,\n1,c,\n2,,true\n")
    found, _ = predict("train.csv", "train.csv", *NEAREST, "--reviewed", "v.csv")
    assert found["predicted"][:3].tolist() == ["a", "c", "c"]


@pytest.mark.parametrize("method", ["sgrc_repair", "repaired"])
def test_verdicts_teach_the_audits_methods_a_mistake_that_labels_hide(predict, table, method):
    table.assign(label=table["label"].replace("c", "a")).to_csv("merged.csv", index=False)
    Path("v.csv").write_text(table["label"][:30].rename_axis("sample").to_csv())
    options = "--method", method, "--reviewed", "v.csv", "--keep", "x1"
    found, _ = predict("merged.csv", "train.csv", *options)
    assert (found["predicted"] == table["label"])[32::3].mean() >= 0.8


def test_target_leakage_is_refused_until_the_column_is_kept_or_dropped(sgr, predict):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.normal(size=200), "y": rng.normal(size=200)})
    rows["label"] = (rows["x"] + rng.normal(size=200) > 0) * 1
    rows.assign(code=10 + rows["label"]).to_csv("t.csv", index=False)
    output = sgr("predict", "t.csv", "t.csv", "--out", "p.csv", status=2)
    assert all(word in output.err for word in ("'code'", "--drop", "--keep"))
    assert "100.0%" in predict("t.csv", "t.csv", *LOGISTIC, "--keep", "code")[1].out
    assert "100.0%" not in predict("t.csv", "t.csv", *LOGISTIC, "--drop", "code")[1].out


def test_many_queries_show_progress_and_get_the_same_answers(predict, table, monkeypatch):
    whole, output = predict("train.csv", "train.csv")
    assert "Predicting" not in output.err
    monkeypatch.setattr(prediction, "_MIN_CHUNK_SIZE", 10)
    monkeypatch.setattr(command, "_SECONDS_BEFORE_PROGRESS", -1)
    chunked, output = predict("train.csv", "train.csv")
    assert "45/45" in output.err
    pd.testing.assert_frame_equal(chunked, whole)


def test_class_weights_go_by_the_names_of_classes(predict, table):
    table.assign(label=table["label"].map({"a": 1, "b": 2, "c": 3})).to_csv("t.csv", index=False)
    weights = "--set", "method.class_weight={1: 1000000}", "--set", "method.C=1.0e-6"
    assert set(predict("t.csv", "t.csv", *LOGISTIC, *weights)[0]["predicted"]) == {1}


def test_it_warns_when_the_training_labels_cannot_be_checked(sgr):
    rng = np.random.default_rng(0)
    np.savez("noise.npz", X=rng.normal(size=(200, 20)), y=rng.integers(4, size=200))
    assert "with care" in sgr("predict", "noise.npz", "noise.npz", "--out", "p.csv").err


# Queries that resemble no training sample


@pytest.mark.parametrize(
    "method", [(), LOGISTIC, ("--method", "repaired", "--set", "method.estimator={type: gce}")]
)
def test_texts_of_no_known_words_get_the_confidence_of_a_guess(predict, method):
    rng, labels = np.random.default_rng(0), (np.arange(120) % 6 > 0) * 1  # one class is large
    words = np.array([["late", "parcel", "lost", "box"], ["card", "refund", "paid", "fee"]])
    texts = [f"my {' '.join(rng.choice(words[x], 3))} w{rng.integers(30)}" for x in labels]
    pd.DataFrame({"text": texts, "label": labels}).to_csv("train.csv", index=False)
    queries = ["my card refund please", "", "qwzx vbnm", "lorem ipsum dolor card amet elit sed do"]
    pd.DataFrame({"id": list("abcd"), "text": queries}).to_csv("query.csv", index=False)
    found, _ = predict("train.csv", "query.csv", *method)
    assert found["confidence"][0] > 0.85
    assert found["confidence"][1:3].tolist() == [0.5, 0.5]
    assert found["margin"][1:3].tolist() == [0, 0]
    assert found["confidence"][3] < 0.55


def test_confidence_is_the_models_probability_but_for_blank_and_far_rows(predict, table):
    X = table.drop(columns="label")
    pd.concat([X + 0.1, X[:1] * np.nan, X[:1] * 100]).to_csv("query.csv")
    found, _ = predict("train.csv", "query.csv", *LOGISTIC)
    scaler = StandardScaler().fit(X)
    model = LogisticRegression().fit(scaler.transform(X), table["label"])
    expected = model.predict_proba(scaler.transform(X + 0.1)).max(axis=1)
    assert found["confidence"][:45].to_numpy() == pytest.approx(expected)
    assert found["confidence"][45:].to_numpy() == pytest.approx(1 / 3, abs=0.01)


def test_only_unseen_categories_lower_the_confidence(predict):
    Path("t.csv").write_text(
        "colour,size,label\n" + "red,s,a\nred,m,a\nblue,m,b\nblue,l,b\n" * 9 + "blue,m,a\n"
    )
    Path("q.csv").write_text("colour,size\nred,l\ngreen,xl\n")
    found, _ = predict("t.csv", "q.csv", *LOGISTIC, "--keep", "colour", "--keep", "size")
    assert found["confidence"][0] > 0.55
    assert found["confidence"][1] == 0.5


def test_a_query_of_a_rare_distant_class_keeps_its_confidence(predict):
    labels = np.r_[np.arange(600) % 2, 2, 2, 2]
    rows = np.random.default_rng(0).normal(size=(603, 4)) + 30 * (labels == 2)[:, None]
    np.savez("t.npz", X=rows, y=labels)
    np.save("q.npy", np.full((1, 4), 30.0))
    assert predict("t.npz", "q.npy", *NEAREST)[0]["confidence"].tolist() == [1]


def test_pictures_of_noise_or_of_nothing_get_low_confidence(predict):
    digits, rng = load_digits(n_class=5), np.random.default_rng(0)
    np.savez("train.npz", X=digits.images[:200], y=digits.target[:200])
    np.save("q.npy", [*digits.images[200:220], *16 * rng.random((20, 8, 8)), np.zeros((8, 8))])
    confidence = predict("train.npz", "q.npy")[0]["confidence"]
    assert confidence[:20].mean() > 0.9
    assert confidence[20:40].mean() < 0.45
    assert confidence[40] == pytest.approx(0.2)
