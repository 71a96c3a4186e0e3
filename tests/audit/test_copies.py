"""Near-duplicates, splits and leaks."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine
from support.audits import clusters, mislabel, sentences

from sgr_cli import audit_labels, load_dataset
from sgr_cli.audit.copies import confirm_copies
from sgr_cli.audit.findings import find_leak_sources, find_originals
from sgr_cli.correction.fix_plan import automatic_labels, count_held_out_suspects

WRONG = np.arange(0, 240, 20)


@pytest.fixture(scope="module")
def split():
    X, truth = clusters()
    X[[2, 233]] = X[[5, 8]] + 1e-4  # held out, one before and one after its original
    X[231] = X[234]  # both held out
    splits = np.array(["val"] * 3 + ["train"] * 177 + ["test"] * 60)
    return audit_labels(X, mislabel(truth, WRONG), splits=splits)


def test_only_a_copy_in_train_is_a_leak(split):
    frame = split.to_frame().sort_index()
    assert frame.index[frame["leaked"]].tolist() == [2, 233]
    assert frame["copy_of"].dropna().to_dict() == {5: 2, 233: 8, 234: 231}
    assert "1 of 3 val samples and 1 of 60 test samples" in split.summary()


def test_each_split_has_its_counts(split):
    counts = split.to_dict()["splits"]
    assert {name: n["n_flagged"] for name, n in counts.items()} == {
        "train": 8,
        "val": 1,
        "test": 3,
    }


def test_only_training_labels_are_changed_without_a_review(split):
    assert list(automatic_labels(split, accept_flagged=True)) == WRONG[1:9].tolist()
    assert (
        count_held_out_suspects(split) == 4 and automatic_labels(split, accept_flagged=False) == {}
    )


def test_a_text_leaks_by_its_words_and_not_by_its_features():
    texts, truth = sentences(1000)
    # Features lack the words that only one text has, so these have the same.
    train = ["what is titanium", "what is a cat"]
    test = ["what is ethology", texts[0].upper() + "!", texts[1] + " thx", texts[2]]
    labels = [*truth, "cat", "cat", "cat", *truth[:3]]
    splits = ["train"] * 1002 + ["test"] * 4
    found = audit_labels(pd.Series([*texts, *train, *test]), labels, splits=splits)
    assert find_leak_sources(found)[-4:].tolist() == [-1, 0, 1, 2]


def test_a_row_leaks_if_it_is_rounded_or_one_cell_is_edited():
    X, y = load_wine(return_X_y=True, as_frame=True)
    test = pd.concat([X[:1] * 1.001, X[70:71].assign(ash=X["ash"][70] + 0.05), X[150:151]])
    splits = ["train", "train", "val"] * 59 + ["train"] + ["test"] * 3
    found = audit_labels(pd.concat([X, test]).to_numpy(), [*y, 0, 1, 2], splits=splits)
    assert {row: find_leak_sources(found)[row] for row in np.flatnonzero(found.leaked)} == {
        178: 0,
        179: 70,
        180: 150,
    }


def test_rows_that_share_a_huge_missing_value_code_are_no_copies():
    X = np.random.default_rng(0).normal(size=(200, 7))
    X[:40] = 1e9  # beside which only the last column still varies
    X[:, -1] = np.arange(200) // 2
    found = audit_labels(X, np.arange(200) % 2)
    assert found.detection.copies[41] == 40 and (find_originals(found)[40:] == -1).all()


def test_rows_that_recur_by_chance_and_shared_groups_are_counted_apart():
    X = pd.DataFrame({"size": list("sml") * 60, "lid": ["yes", "no"] * 90})
    splits = ["train"] * 150 + ["test"] * 30
    found = audit_labels(X, X["size"] == "l", splits=splits, groups=np.arange(180) // 4)
    assert not found.leaked.any()
    assert "recur by chance: 30." in found.summary() and "a leak too: 2." in found.summary()


def test_a_photo_leaks_by_its_thumbnail_whatever_its_features(tmp_path):
    rng = np.random.default_rng(0)
    photos = rng.random((40, 6, 6)).repeat(4, axis=1).repeat(4, axis=2)
    photos[39] = 0.8 * photos[3] + 0.03 * rng.random((24, 24))
    np.savez(tmp_path / "photos.npz", X=photos, y=np.arange(40) % 2)
    dataset = load_dataset(tmp_path / "photos.npz")
    dataset.splits = np.array(["train"] * 30 + ["test"] * 10)
    copies = confirm_copies(dataset, proposed=np.arange(40), identical=np.arange(40))
    assert copies.tolist() == [*range(39), 3]
