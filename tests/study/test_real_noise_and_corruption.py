"""Studies with real wrong labels, flips that depend on the features, and corrupted test images."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import sparse
from scipy.io import savemat
from sklearn.neighbors import KNeighborsClassifier
from support.studies import KNN, RUN, csv_bytes, manifest, shown_to_the_spy, table

from sgr_cli.common.errors import InputError
from sgr_cli.features import FeaturePipeline
from sgr_cli.study.corruption import corrupt
from sgr_cli.study.noise import flip_most_confusable, mean_proba_over_epochs
from sgr_cli.study.results.replay import replay

PEOPLE = """\
name: small
data: {source: people.csv, truth: truth}
noise: {kind: given}
splits: {count: 2, train_fraction: 0.5}
methods:
  spy: {type: support.studies.Spy, n_neighbors: [1, 5]}
"""


def reusable(sgr, *arguments):
    """How many trials a run takes from the saved units, with the results out of its way."""
    for path in RUN.glob("*.*"):
        if path.is_file():
            path.unlink()
    sgr("run", *arguments)
    return manifest()["trials_reused"]


@pytest.fixture
def people(sgr):
    """A mixed table of three classes that lie far apart. Every fifth label is wrong."""
    rng, truth = np.random.default_rng(0), np.arange(60) % 3
    labels = np.where(np.arange(60) % 5 == 0, (truth + 1) % 3, truth)
    columns = {
        "height": 20 * truth + rng.normal(size=60),
        "weight": np.where(np.arange(60) == 7, np.nan, -20 * truth + rng.normal(size=60)),
        "town": np.where(truth == 0, "Ayr", "Ely"),
        "label": np.array(list("abc"))[labels],
        "truth": np.array(list("abc"))[truth],
    }
    Path("people.yaml").write_text(PEOPLE)
    pd.DataFrame(columns).to_csv("people.csv", index=False)
    return pd.DataFrame(columns)


def test_real_noise_trains_on_the_given_labels_and_tests_against_the_true_ones(sgr, people):
    sgr("run", "people.yaml", "--set", "methods.spy.n_neighbors=1")
    for row in table("trials").itertuples():
        again = replay(RUN, "spy", row.split, 0.2)
        train, test = people.iloc[again.split.train], people.iloc[again.split.test]
        model = KNeighborsClassifier(1).fit(again.X_train, train["label"])
        assert 0 < row.errors == (model.predict(again.X_test) != test["truth"]).sum()
        assert row.n_flipped == (train["label"] != train["truth"]).sum()
        assert row.noise == 0.2


def test_the_truth_reaches_no_method_and_no_validation(sgr, people):
    shown, before = shown_to_the_spy(sgr, "people.yaml"), table("trials")
    people.assign(truth=np.roll(people["truth"], 1)).to_csv("people.csv", index=False)
    assert shown_to_the_spy(sgr, "people.yaml") == shown
    assert len(shown) == 2 * 2 * 6 * 2  # splits, settings, the test and five draw_folds, two calls
    choice = ["validation_error", "selected"]
    assert table("trials")[choice].equals(before[choice])
    assert (table("trials")["errors"] > before["errors"]).all()


def test_a_class_that_nobody_gave_is_tested_and_always_missed(sgr, people):
    people.assign(label=people["truth"].replace("c", "b")).to_csv("people.csv", index=False)
    sgr("run", "people.yaml", "--set", "data.keep=[town, height, weight]")
    again = replay(RUN, "spy")
    assert again.record["errors"] == (people["truth"].iloc[again.split.test] == "c").sum() > 0


def test_made_noise_starts_from_the_true_labels(sgr, people):
    said = sgr("run", "people.yaml", "--set", "noise={kind: pair, levels: 0}")
    assert "the given ones are unused" in said.err
    assert not table("trials")[["n_flipped", "errors"]].any(axis=None)


def test_rows_without_a_label_are_left_out(sgr, people):
    people[6:].to_csv("people.csv", index=False)
    savemat("1.mat", {"trainIdx": np.arange(1, 31), "testIdx": np.arange(31, 55)})
    sgr("run", "people.yaml", "--out", "random")
    sgr("run", "people.yaml", "--out", "fixed", "--set", "splits={files: 1.mat}")
    people.loc[:5, "label"] = ""
    people.to_csv("people.csv", index=False)
    savemat("1.mat", {"trainIdx": np.arange(3, 37), "testIdx": [1, 2, *range(37, 61)]})
    assert "6 of them" in sgr("run", "people.yaml").err
    assert csv_bytes() == csv_bytes("random")
    sgr("run", "people.yaml", "--set", "splits={files: 1.mat}", "--fresh")
    assert csv_bytes() == csv_bytes("fixed")


@pytest.mark.parametrize(("column", "value"), [("town", "Ely"), ("weight", 3.0)])
def test_a_changed_cell_is_computed_again(sgr, people, column, value):
    sgr("run", "people.yaml")
    assert reusable(sgr, "people.yaml") == 4
    people.loc[0, column] = value
    people.to_csv("people.csv", index=False)
    assert "the data's content" in sgr("run", "people.yaml", status=2).err
    assert reusable(sgr, "people.yaml") == 0
    people.loc[[1, 2], "truth"] = "c", "b"
    people.loc[[5, 10], "truth"] = people.loc[[5, 10], "label"]  # the share of wrong labels stays
    people.to_csv("people.csv", index=False)
    assert reusable(sgr, "people.yaml") == 0
    assert set(table("trials")["noise"]) == {0.2}


def test_sparse_rows_with_labels_apart_run_resume_and_repeat(sgr, study):
    rows = sparse.random_array((40, 500), density=0.1, format="csr", random_state=0)
    sparse.save_npz("x.npz", rows)
    np.save("y.npy", np.arange(40) % 2)
    options = "--set", "data={source: x.npz, labels: y.npy}", "--set", "methods={src: {}}"
    sgr("run", study, *options)
    sgr("run", RUN / "config.yaml", "--out", "again")
    assert csv_bytes("again") == csv_bytes()
    rows.data[0] += 1
    sparse.save_npz("x.npz", rows)
    assert reusable(sgr, study, *options) == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("data.truth=null", "Name their column with data.truth"),
        ("data={source: digits}", "Name their column with data.truth"),
        ("corruption={level: 0.5}", "corruption damages images"),
        ("corruption={kind: blok, level: 0.5}", "Did you mean 'block'?"),
        ("corruption={levl: 0.5}", "Did you mean 'level'?"),
        ("corruption={level: 50}", "shares of 1"),
        ("features={reduce: pca, dimensions: 20}", "Ask for fewer"),
    ],
)
def test_what_does_not_suit_the_data_is_refused_before_any_work(sgr, people, change, message):
    assert message in sgr("run", "people.yaml", "--set", change, status=2).err
    assert not RUN.exists()


@pytest.mark.parametrize("n_classes", [2, 3])
def test_instance_noise_flips_an_exact_count_of_the_samples_nearest_another_class(n_classes):
    rng = np.random.default_rng(0)
    along = rng.uniform(0, n_classes, 900)
    clean, rows = along.astype(int), np.column_stack([along, rng.normal(0, 0.1, 900)])
    chances = mean_proba_over_epochs(rows, clean, rng)
    for level in (0, 0.29, 1):
        assert (flip_most_confusable(clean, level, chances) != clean).sum() == round(900 * level)
    noisy = flip_most_confusable(clean, 0.1, chances)
    to_border = np.abs(along - (clean + noisy + 1) / 2)[noisy != clean]
    assert to_border.max() < 0.25  # random flips would lie up to 1 or more away


def test_every_method_gets_the_same_instance_noise(sgr, study):
    sgr("run", study, "--set", "noise.kind=instance")
    assert table("trials")["n_flipped"].tolist() == (20 * table("trials")["noise"]).tolist()
    assert replay(RUN, "svm", 2).y_train.tolist() == replay(RUN, "src", 2).y_train.tolist()


@given(st.integers(4, 40), st.integers(4, 40), st.integers(0, 100), st.booleans())
def test_corruption_replaces_its_share_of_pixels(height, width, percent, in_colour):
    image, share = np.zeros((height, width, 3)[: 2 + in_colour]), percent / 100

    def hit(kind):
        damaged = corrupt(image, kind, share, (1, 2), np.random.default_rng(0))
        assert ((damaged == 0) | ((damaged >= 1) & (damaged <= 2))).all()
        return damaged.all(axis=2) if in_colour else damaged > 0

    assert abs(hit("pixels").sum() - share * height * width) <= 0.5 + 1e-9
    block = hit("block")
    assert block.sum() == block.any(axis=0).sum() * block.any(axis=1).sum()
    assert abs(block.mean() - share) <= 0.5 / min(height, width) + 1e-9
    assert not image.any()


@pytest.mark.parametrize("source", ["digits.npz", "pictures"])
def test_only_test_images_are_corrupted_and_before_they_shrink(sgr, study, source):
    with np.load("digits.npz") as data:
        for row, (image, label) in enumerate(zip(data["X"], data["y"], strict=True)):
            Path(f"pictures/{label}").mkdir(parents=True, exist_ok=True)
            Image.fromarray((15 * image).astype(np.uint8)).save(f"pictures/{label}/{row}.png")
    options = [
        f"--set=data.source={source}",
        "--set=methods={spy: {type: support.studies.Spy, n_neighbors: [1, 3]}}",
        "--set=features={size: 4x4, center: false, normalize: false}",
        "--set=selection=validation",
    ]
    clean = shown_to_the_spy(sgr, study, *options)
    damaged = shown_to_the_spy(sgr, study, *options, "--set=corruption.level=0.25")
    differing = [call for call, other in zip(damaged, clean, strict=True) if call != other]
    assert {(call[0], len(call[1])) for call in differing} == {("predict", 28)}
    again = replay(RUN, "spy")
    row = again.split.test[0]
    image = again.study.corrupted_images.image(row)
    assert again.X_test[0] == pytest.approx(image.reshape(4, 2, 4, 2).mean(axis=(1, 3)).ravel())
    pictures = again.query_picture(row), again.study.data.dataset.pictures[row]
    assert 13 <= np.not_equal(*map(np.asarray, pictures)).any(axis=2).sum() <= 16


def test_other_corruption_is_computed_again(sgr, study):
    for damage in (
        "null",
        "{level: 0.3}",
        "{level: 0.3, kind: block}",
        "{level: 0.4, kind: block}",
    ):
        assert reusable(sgr, study, "--set=methods={src: {}}", f"--set=corruption={damage}") == 0


def test_a_replay_gives_each_methods_recorded_errors_or_refuses(sgr, study):
    sgr("run", study, "--set", KNN, "--set", "methods.robust_src={}")
    for row in table("trials").query("selected and split == 2 and noise > 0").itertuples():
        again = replay(RUN, row.method, 2)
        assert (again.predicted != again.y_test).sum() == row.errors
    for arguments, message in [
        (("sgrcc",), "Did you mean 'sgrc'"),
        (("src", 4), "splits 1 to 3"),
        (("src", 1, 0.3), "levels 0, 0.2"),
    ]:
        with pytest.raises(InputError, match=message):
            replay(RUN, *arguments)
    data = dict(np.load("digits.npz"))
    np.savez("digits.npz", X=data["X"] + 1, y=data["y"])
    with pytest.raises(InputError, match="data has changed"):
        replay(RUN, "src")


@pytest.mark.parametrize("more", ["corruption={level: 0.5}", "sweep.corruption.level=[0.2, 0.5]"])
def test_corruption_of_texts_is_refused_before_they_are_embedded(sgr, study, monkeypatch, more):
    lines = [f"this is the text of message {row} in full,{row % 2}" for row in range(30)]
    Path("texts.csv").write_text("\n".join(["message,label", *lines]))
    monkeypatch.setattr(
        FeaturePipeline, "extract", lambda *_: pytest.fail("the texts were embedded")
    )
    changes = ["data.source=texts.csv", "features.kind=embedding", more]
    said = sgr("run", study, *(f"--set={change}" for change in changes), status=2)
    assert "corruption damages images, and texts.csv holds none" in said.err
