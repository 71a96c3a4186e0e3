"""Choosing the variables that hold the samples, the labels and the splits."""

import numpy as np
import pytest
from scipy.io import savemat
from support.array_files import (
    PIXEL_LABELS,
    PIXELS,
    SPLITS,
    X,
    Y,
    every_format,
    save_mat_v4,
    save_mat_v5,
    save_mat_v5_uncompressed,
    save_mat_v73,
    save_npz,
)

from sgr_cli import load_dataset
from sgr_cli.common.errors import InputError

pytestmark = pytest.mark.usefixtures("sgr")  # for a temporary working folder


@pytest.mark.parametrize(
    "names",
    [
        "x_train y_train x_test y_test",
        "Xtrain Ytrain Xtest Ytest",
        "train_images train_labels test_images test_labels",
        "Tr_dataMatrix Tr_sampleLabels Tt_dataMatrix Tt_sampleLabels",
        "Xtr Ytr Xte Yte",
    ],
)
def test_variables_named_after_splits_are_concatenated(names):
    rows = np.tile(PIXELS.reshape(6, -1), 2)
    variables = dict(
        zip(names.split(), [rows[:4], PIXEL_LABELS[:4], rows[4:], PIXEL_LABELS[4:]], strict=True)
    )
    np.savez("t.npz", **variables)
    savemat("t.mat", {name: array.T for name, array in variables.items()})
    for source in ("t.npz", "t.mat"):
        dataset = load_dataset(source)
        assert np.array_equal(dataset.data, rows) and np.array_equal(dataset.target, PIXEL_LABELS)
        assert dataset.splits.tolist() == SPLITS


def test_splits_may_lack_labels_but_must_agree_in_shape(caplog):
    np.savez("t.npz", x_train=PIXELS[:4], y_train=PIXEL_LABELS[:4], x_test=PIXELS[4:])
    assert load_dataset("t.npz").target.tolist() == [*"0120", "", ""]
    assert len(load_dataset("t.npz", variable="x_train")) == 4 and "Only x_train" in caplog.text
    np.savez("t.npz", x_train=PIXELS[:4], y_train=PIXEL_LABELS[:4], x_test=PIXELS[4:, :, :2])
    with pytest.raises(InputError, match=r"\(2, 3\) in x_train, and \(2, 2\) in x_test"):
        load_dataset("t.npz")
    np.savez(
        "t.npz",
        x_train=PIXELS[:4],
        y_train=PIXEL_LABELS[:4],
        x_test=PIXELS[3:],
        y_test=PIXEL_LABELS[4:],
    )
    with pytest.raises(InputError, match=r"y_test.*does not hold one label for each"):
        load_dataset("t.npz")
    np.savez(
        "t.npz",
        x_train=PIXELS[:4],
        y_train=PIXEL_LABELS[:4],
        x_test=PIXELS[4:],
        test_ids=[7, 8],
        x_extra=PIXELS,
    )
    assert load_dataset("t.npz").target.tolist() == [*"0120", "", ""] and "x_extra" in caplog.text
    np.savez(
        "t.npz",
        x_train=PIXELS[:4],
        y_train=PIXEL_LABELS[:4],
        noisy_train=PIXEL_LABELS[1:5],
        x_test=PIXELS[4:],
        y_test=PIXEL_LABELS[4:],
    )
    assert load_dataset("t.npz", label="noisy_train").target.tolist() == [1, 2, 0, 1, 1, 2]
    np.savez("t.npz", X=PIXELS, y=PIXEL_LABELS, train_rows=np.eye(3), test_rows=np.eye(3))
    assert load_dataset("t.npz").splits is None


@pytest.mark.parametrize(
    "save", [save_mat_v4, save_mat_v5, save_mat_v5_uncompressed, save_mat_v73, save_npz]
)
@pytest.mark.parametrize(("samples", "labels"), [("fea", "gnd"), ("X", "Y"), ("faces", "who")])
@pytest.mark.parametrize("in_columns", [False, True])
def test_names_and_layouts_give_the_same_arrays(tmp_path, save, samples, labels, in_columns):
    stored = X.T.astype(np.uint8) if in_columns else X
    dataset = load_dataset(save(tmp_path, **{samples: stored, labels: Y[:, None] * 1.0, "k": 3}))
    np.testing.assert_array_equal(dataset.data, X, strict=True)
    np.testing.assert_array_equal(dataset.target, Y, strict=True)
    assert dataset.images is None
    assert dataset.names == ["0", "1", "2", "3"]


@every_format
def test_ambiguous_variables_are_listed_and_can_be_named(tmp_path, save):
    path = save(tmp_path, raw=X, scaled=X / 2, person=Y, pose=Y[::-1])
    with pytest.raises(InputError, match=r"raw \(4x6\).*scaled \(4x6\).*data\.variable"):
        load_dataset(path)
    with pytest.raises(InputError, match=r"person.*pose.*data\.label"):
        load_dataset(path, variable="scaled")
    dataset = load_dataset(path, variable="scaled", label="pose")
    np.testing.assert_array_equal(dataset.data, X / 2)
    np.testing.assert_array_equal(dataset.target, Y[::-1])


@every_format
@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"X": X, "y": Y[:3]}, "one label for each sample"),
        ({"X": X, "y": Y[:3], "weights": Y}, "one label for each sample"),
        ({"X": X, "y": Y[:3], "wavelengths": np.arange(6)}, "one label for each sample"),
        ({"X": X * 1j, "mask": X, "y": Y}, "not a matrix of real numbers"),
        ({"X": np.ones((4, 2, 2, 5)), "boxes": X, "y": Y}, "not a matrix of real numbers"),
        ({"X": np.where(X == 14, np.nan, X), "y": Y}, "Sample 2 .* NaN"),
        ({"X": np.where(X == 7, -np.inf, X), "y": Y}, "Sample 1 .* infinity"),
        ({}, "no arrays"),
    ],
)
def test_an_invalid_variable_is_refused_and_no_other_takes_its_place(
    tmp_path, save, variables, message
):
    with pytest.raises(InputError, match=message):
        load_dataset(save(tmp_path, **variables))


def test_a_square_mat_matrix_needs_a_usual_name(tmp_path):
    np.testing.assert_array_equal(
        load_dataset(save_mat_v5(tmp_path, fea=X[:, :4], gnd=Y)).data, X[:, :4]
    )
    with pytest.raises(InputError, match="rows or columns"):
        load_dataset(save_mat_v5(tmp_path, faces=X[:, :4], gnd=Y))


@every_format
@pytest.mark.parametrize("names", [("X", "y"), ("faces", "who")])
def test_one_hot_labels_are_decoded_and_a_row_of_zeros_is_unlabelled(tmp_path, save, names):
    one_hot = np.array([[1, 0, 0], [0, 0, 1], [0, 0, 0], [0, 1, 0]], float)
    for turn in (np.asarray, np.transpose):
        dataset = load_dataset(save(tmp_path, **{names[0]: turn(X), names[1]: turn(one_hot)}))
        assert dataset.target.tolist() == ["0", "2", "", "1"] and np.array_equal(dataset.data, X)
    with pytest.raises(InputError, match="one label for each sample"):
        load_dataset(save(tmp_path, X=X, y=1 - one_hot))
