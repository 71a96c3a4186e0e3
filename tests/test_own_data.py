"""`sgr inspect`, `sgr audit` and `sgr predict`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_digits, load_wine

from sgr_cli import SGRC, flip_labels

NAMES = np.array(["007", "NA", "Zoë", "=1+1", "<b>"])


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


def test_audit_puts_the_misfiled_image_first_and_shows_who_outvoted_it(sgr, pictures):
    said = sgr("audit", pictures, "--out", "audit.csv", "--html", "audit.html")
    ranking, page = read("audit.csv"), Path("audit.html").read_text("utf-8")
    assert list(ranking) == ["sample", "given", "suggested", "score", "flagged"]
    assert ranking.drop(columns="score").iloc[0].tolist() == ["<b>/0.png", "<b>", "007", True]
    assert ranking["score"].is_monotonic_decreasing
    assert set(ranking["given"]) == {"007", "NA", "Zoë", "'=1+1", "<b>"}
    assert "<b>/0.png" in said.out
    assert "<b>" not in page
    first = page.split("<section")[1]
    assert (first.count("<strong>007</strong>"), first.count('src="data:image/png')) == (4, 5)


def test_a_table_in_mixed_units_is_audited_well_with_no_options(sgr, wine):
    noisy = flip_labels(wine["Label"], 0.2, random_state=0)
    wine.assign(Label=noisy, id=[f"w{i}" for i in wine.index]).to_csv("noisy.csv", index=False)
    sgr("audit", "noisy.csv", "--out", "audit.csv")
    flagged = set(read("audit.csv").query("flagged")["sample"])
    flipped = {f"w{i}" for i in np.flatnonzero(noisy != wine["Label"])}
    assert len(flagged & flipped) > 0.8 * max(len(flagged), len(flipped))


def test_audit_says_when_it_has_little_to_go_on(sgr):
    rng = np.random.default_rng(0)
    np.savez("noise.npz", X=rng.normal(size=(200, 20)), y=rng.integers(4, size=200))
    assert "little to go on" in sgr("audit", "noise.npz", "--out", "a.csv", "--html", "a.html").out
    assert not read("a.csv")["flagged"].any()


@pytest.mark.parametrize("method", ["sgrc_repair", "svm", "sklearn.linear_model.RidgeClassifier"])
def test_predict_matches_columns_by_name_and_needs_no_labels(sgr, wine, method):
    sgr("predict", "train.csv", "query.csv", "--out", "p.csv", "--method", method)
    found = pd.read_csv("p.csv")
    assert list(found) == ["sample", "predicted", "runner_up", "margin", "certified_flips"]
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


def test_a_blank_image_is_named(sgr, pictures):
    Image.new("L", (8, 8)).save("pictures/NA/black.png")
    assert "NA/black.png is blank" in sgr("audit", pictures, "--out", "a.csv", status=2).err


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
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(sgr, wine, command, message):
    wine[:20].to_csv("one.csv", index=False)
    wine.drop(columns="hue").to_csv("narrow.csv", index=False)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in sgr(*command.split(), status=2).err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
