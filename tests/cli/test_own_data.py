"""`sgr inspect`, `sgr audit` and `sgr predict`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import sparse
from sklearn.datasets import load_digits, load_iris, load_wine

from sgr_cli import SGRC, flip_labels

NAMES = np.array(["007", "NA", "Zoë", "=1+1", "<b>"])
LINEAR = "sklearn.linear_model.RidgeClassifier"


def read(path):
    return pd.read_csv(
        path,
        keep_default_na=False,
        dtype={"sample": str, "given": str, "suggested": str, "predicted": str},
    )


@pytest.fixture
def wine(sgr):
    table = load_wine(as_frame=True).frame.rename(columns={"target": "Label"})
    table.to_csv("wine.csv", index=False)
    table[::2].to_csv("train.csv", index=False)
    table[1::2].drop(columns="Label").iloc[:, ::-1].to_csv("query.csv", index=False)
    return table


@pytest.fixture
def pictures(sgr):
    """A folder of digits for each of NAMES, and one image in the wrong folder."""
    digits = load_digits(n_class=5)
    for row in range(100):
        folder = Path("pictures", NAMES[4 if row == 0 else digits.target[row]])
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray((15 * digits.images[row]).astype(np.uint8)).save(folder / f"{row}.png")
    Path("pictures/notes.txt").write_text("not an image")
    return "pictures"


def test_inspect_says_what_was_read(sgr, pictures):
    Path("pictures/NA/copy.png").write_bytes(Path("pictures/NA/1.png").read_bytes())
    facts = json.loads(sgr("inspect", pictures, "--json", "--size", "4x5").out)
    assert (facts["n_samples"], facts["n_features"], facts["n_classes"]) == (101, 20, 5)
    assert facts["class_sizes"] == {
        name: len(list(Path(pictures, name).iterdir())) for name in NAMES
    }
    assert (facts["duplicates"], facts["skipped"]) == ([["NA/1.png", "NA/copy.png"]], ["notes.txt"])
    assert "n_samples: 101" in sgr("inspect", pictures).out


def test_audit_puts_the_misfiled_image_first(sgr, pictures):
    said = sgr("audit", pictures, "--out", "audit.csv", "--html", "audit.html")
    ranking, page = read("audit.csv"), Path("audit.html").read_text("utf-8")
    assert list(ranking)[:7] == [
        "sample",
        "given",
        "suggested",
        "score",
        "flagged",
        "doubtful",
        "alternative",
    ]
    assert ranking.drop(columns="score").iloc[0, :4].tolist() == ["<b>/0.png", "<b>", "007", True]
    assert ranking["score"].is_monotonic_decreasing
    assert set(ranking["given"]) == {"007", "NA", "Zoë", "'=1+1", "<b>"}
    assert "<b>/0.png" in said.out
    assert "<b>/0.png" not in page and "&lt;b&gt;/0.png" in page
    assert 'src="data:image/png' in page


def test_a_table_in_mixed_units_is_audited_well_with_no_options(sgr, wine):
    noisy = flip_labels(wine["Label"], 0.2, random_state=0)
    wine.assign(Label=noisy, id=[f"w{i}" for i in wine.index]).to_csv("noisy.csv", index=False)
    sgr("audit", "noisy.csv", "--out", "audit.csv")
    flagged = set(read("audit.csv").query("flagged")["sample"])
    flipped = {f"w{i}" for i in np.flatnonzero(noisy != wine["Label"])}
    doubtful = set(read("audit.csv").query("doubtful")["sample"])
    assert len(flagged & flipped) > max(0.9 * len(flagged), 0.6 * len(flipped))
    assert len(doubtful & flipped) > 0.9 * len(flipped)


def test_audit_says_when_it_has_little_to_go_on(sgr):
    rng = np.random.default_rng(0)
    np.savez("noise.npz", X=rng.normal(size=(200, 20)), y=rng.integers(4, size=200))
    assert "no all-clear" in sgr("audit", "noise.npz", "--out", "a.csv", "--html", "a.html").out
    assert not read("a.csv")["flagged"].any()
    assert "with care" in sgr("predict", "noise.npz", "noise.npz", "--out", "p.csv").err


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
    assert read("p.csv").iloc[0, :2].tolist() == ["new.png", "Zoë"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("audit wine.csv --out wine.csv", "would replace the input"),
        ("audit wine.csv --out p.csv --label colour", "colour"),
        ("audit wine.csv --out p.csv --size 7x7", "need images"),
        ("audit one.csv --out p.csv", "one class only, '0'"),
        ("predict wine.csv narrow.csv --out p.csv", "lacks columns of the training table: hue"),
        ("predict wine.csv query.csv --out p.csv --method src --set method.lam=-1", "above 0"),
        ("predict wine.csv query.csv --out p.csv --method sgr", "Did you mean"),
        ("predict wine.csv query.csv", "--out"),
        ("predict wine.csv query.csv --out p.parquet", "must end in .csv"),
        ("audit wine.csv --out p.csv --set method.lam=1", "unknown key"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(sgr, wine, command, message):
    wine[:20].to_csv("one.csv", index=False)
    wine.drop(columns="hue").to_csv("narrow.csv", index=False)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in sgr(*command.split(), status=2).err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.fixture
def orders(sgr):
    """Only the category tells `kind`, only the text tells `mood`, and only the date `season`."""
    rng = np.random.default_rng(0)
    n = 160
    kind, mood = rng.integers(2, size=(2, n))
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(1400, size=n), "D")
    words = np.array([["awful", "broken", "late"], ["lovely", "perfect", "quick"]])
    filler = [f"word{i}" for i in range(30)]
    table = pd.DataFrame(
        {
            "order": [f"o{i}" for i in range(n)],
            "price": np.where(np.arange(n) % 8, rng.normal(size=n), np.nan),
            "shop": np.array([["north", "east"], ["web", "app"]])[kind, rng.integers(2, size=n)],
            "day": days,
            "note": [" ".join([*rng.choice(words[m], 2), *rng.choice(filler, 4)]) for m in mood],
        }
    )
    return table, {"shop": kind, "note": mood, "day": (days.year > 2021) * 1}


@pytest.mark.parametrize("column", ["shop", "note", "day"])
def test_each_role_of_a_column_is_used(sgr, orders, column):
    table, labels = orders[0], orders[1][column]
    table.assign(label=labels)[:120].to_csv("train.csv", index=False)
    table[120:].to_csv("query.csv", index=False)
    sgr("predict", "train.csv", "query.csv", "--out", "p.csv", "--method", LINEAR, "--keep", column)
    found = pd.read_csv("p.csv")
    assert found["sample"].tolist() == table["order"][120:].tolist()
    assert (found["predicted"] == labels[120:]).mean() > 0.85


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


def test_columns_that_give_the_label_away_are_named_and_good_ones_are_not(sgr):
    table, rng = load_iris(as_frame=True).frame, np.random.default_rng(0)
    truth, names = table.pop("target"), np.array(["setosa", "versicolor", "virginica"])
    leaks = {
        "code": 10 - truth,
        "shelf": [f"{'xyz'[label]}{rng.integers(3)}" for label in truth],
        "second": names[flip_labels(truth, 0.4, random_state=0)],
    }
    honest = {"stars": rng.integers(3, size=150), "stock": rng.choice(["yes", "no"], 150)}
    table.assign(label=names[truth], **leaks, **honest).to_csv("t.csv", index=False)
    said = sgr("inspect", "t.csv", "--json")
    assert sorted(json.loads(said.out)["giveaways"]) == sorted(leaks)
    assert "'code'" in said.err and "may give the label away" in said.err
    assert "label away" not in sgr("inspect", "t.csv", *(f"--drop={x}" for x in leaks)).err


def test_columns_without_numbers_that_the_query_lacks_are_left_out(sgr, wine, orders):
    def predicted(train, *options):
        said = sgr("predict", train, "query.csv", "--out", "p.csv", "--method", LINEAR, *options)
        return said.err, Path("p.csv").read_bytes()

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
    assert read("a.csv")["predicted"].equals(read("b.csv")["predicted"])


def test_columns_lost_in_rounding_are_named(sgr, wine):
    wine.assign(hue=wine["hue"] + 2e15).to_csv("far.csv", index=False)
    assert "rounding has blurred them: hue." in sgr("inspect", "far.csv").err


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


def test_the_notice_of_duplicates_says_what_its_numbers_are(sgr, wine):
    wine.iloc[[*range(178), 3, 3, 70]].to_csv("twice.csv", index=False)
    said = sgr("predict", "twice.csv", "query.csv", "--out", "p.csv", "--method", LINEAR)
    assert "rows (counted from 0) are identical: 3, 178 and 179; 70 and 180." in said.err


def test_a_study_runs_on_a_mixed_table_and_leaves_out_unlabelled_rows(sgr, orders):
    table = orders[0].assign(label=np.where(np.arange(160) < 10, "", orders[1]["note"].astype(str)))
    table.to_csv("t.csv", index=False)
    Path("t.yaml").write_text(
        "data: {source: t.csv, drop: day}\nfeatures: {reduce: pca, dimensions: 6}\n"
        "splits: {count: 2, train_fraction: 0.6}\nnoise: {levels: [0]}\nmethods: {svm: {C: 1}}"
    )
    sgr("run", "t.yaml", "--jobs", 1)
    facts = json.loads(Path("results/t/manifest.json").read_text())["data"]
    assert (facts["n_samples"], facts["n_features"]) == (150, 6)
    trials = pd.read_csv("results/t/trials.csv")
    assert trials["errors"].max() < 0.2 * trials["n_test"].min()


def test_predict_never_writes_over_verdicts(sgr, wine):
    Path("v.csv").write_text("sample,label\n3,1\n")
    said = sgr("predict", "train.csv", "query.csv", "--out", "v.csv", status=2)
    assert "holds verdicts" in said.err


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


def test_a_column_that_gives_the_label_away_hides_no_wrong_label(sgr, wine):
    noisy = flip_labels(wine["Label"], 0.1, random_state=0)
    wine.assign(Label=noisy).to_csv("plain.csv", index=False)
    wine.assign(Label=noisy, grape=NAMES[noisy]).to_csv("twice.csv", index=False)
    sgr("audit", "plain.csv", "--out", "a.csv")
    assert "give the label away" in sgr("audit", "twice.csv", "--out", "b.csv").err
    assert read("a.csv")["score"].equals(read("b.csv")["score"])
    for options, role in ([], "dropped"), (["--keep", "grape"], "category"):
        facts = json.loads(sgr("inspect", "twice.csv", "--json", *options).out)
        assert facts["columns"]["grape"] == role
