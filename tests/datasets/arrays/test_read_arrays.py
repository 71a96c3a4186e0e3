"""Turning the arrays of a file into a data set."""

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from PIL import Image
from scipy import sparse
from support.array_files import (
    X,
    Y,
    check_result_or_message,
    every_format,
    save_mat_v5,
    save_mat_v73,
    save_npz,
)

from sgr_cli import load_dataset
from sgr_cli.common.errors import InputError
from sgr_cli.datasets import as_dataset, read_samples
from sgr_cli.datasets.dataset import holds_measurements
from sgr_cli.datasets.digests import checksum, find_duplicates
from sgr_cli.datasets.options import DataSection


@pytest.mark.parametrize("save", [save_mat_v5, save_mat_v73])
@pytest.mark.parametrize(("shape", "option"), [((8, 8), None), ((3, 3), (3, 3)), ((2, 5), (2, 5))])
def test_a_mat_row_gives_the_same_image_as_its_png(tmp_path, save, shape, option):
    picture = np.arange(np.prod(shape), dtype=np.uint8).reshape(shape)
    Image.fromarray(picture).save(tmp_path / "a.png")
    path = save(tmp_path, fea=np.tile(picture.ravel(order="F"), (4, 1)), gnd=Y)
    np.testing.assert_allclose(
        load_dataset(path, image_shape=option).images[0] / 255,
        load_dataset(tmp_path / "a.png").images[0],
    )


@every_format
@pytest.mark.parametrize("sample_axis", [0, 2])
def test_images_may_be_stacked_along_the_first_or_the_last_axis(tmp_path, save, sample_axis):
    images = X.reshape(4, 2, 3)
    dataset = load_dataset(save(tmp_path, X=np.moveaxis(images, 0, sample_axis), y=Y))
    np.testing.assert_array_equal(dataset.images, images)
    np.testing.assert_array_equal(dataset.data, X)


def test_flat_npz_rows_are_images_only_by_request_and_row_by_row(tmp_path):
    assert load_dataset(save_npz(tmp_path, X=X[:, :4], y=Y)).images is None
    path = save_npz(tmp_path, X=X, y=Y)
    np.testing.assert_array_equal(load_dataset(path, image_shape=(2, 3)).images, X.reshape(4, 2, 3))
    with pytest.raises(InputError, match="2x2, but each sample has 6"):
        load_dataset(path, image_shape=(2, 2))


def load_sparse_v73(folder, X, y):
    path, matrix = save_mat_v73(folder, y=y), sparse.csc_array(X)
    with h5py.File(path, "r+") as file:
        group = file.create_group("X")
        group.attrs.update(MATLAB_class=np.bytes_("double"), MATLAB_sparse=np.uint64(X.shape[0]))
        group["data"] = matrix.data
        group["ir"], group["jc"] = matrix.indices.astype("u8"), matrix.indptr.astype("u8")
    return load_dataset(path)


def load_sparse_v5(folder, X, y):
    return load_dataset(save_mat_v5(folder, X=sparse.csc_matrix(X), y=y))


def load_sparse_npz(folder, X, y):
    sparse.save_npz(folder / "X.npz", sparse.coo_array(X))
    np.save(folder / "y.npy", y)
    return load_dataset(folder / "X.npz", labels=folder / "y.npy")


@pytest.mark.parametrize("load", [load_sparse_v5, load_sparse_v73, load_sparse_npz])
def test_a_sparse_matrix_stays_sparse(tmp_path, load):
    np.testing.assert_array_equal(load(tmp_path, X * (X % 3), Y).samples.toarray(), X * (X % 3))
    wide = sparse.eye_array(30_000, 10**6, format="csr")  # 240 GB if dense, and of square width
    dataset = load(tmp_path, wide, np.arange(30_000) % 2)
    assert (dataset.samples != wide).nnz == 0 and sparse.issparse(dataset.data)
    assert not dataset.has_images and not find_duplicates(dataset)
    with pytest.raises(InputError, match=r"Sample 2 .* NaN"):
        load(tmp_path, np.where(X == 13, np.nan, X), Y)


def test_a_small_sparse_mat_stays_sparse_and_gives_images(tmp_path):
    dataset = load_sparse_v5(tmp_path, pixels := np.tile(X[:, :4], 16), Y)
    np.testing.assert_array_equal(dataset.data.toarray(), pixels, strict=True)
    assert dataset.images.shape == (4, 8, 8)


@pytest.mark.parametrize("width", [4, 9, 16, 36])
def test_a_narrow_mat_matrix_is_a_table_and_not_images(tmp_path, width):
    rows = np.arange(5.0 * width).reshape(5, width)
    dataset = load_dataset(save_mat_v5(tmp_path, X=rows, y=[1, 1, 2, 2, 2]))
    assert holds_measurements(dataset) and np.array_equal(dataset.data, rows)


@pytest.mark.parametrize(
    ("save", "axes"),
    [(save_npz, (0, 1, 2, 3)), (save_npz, (0, 3, 1, 2)), (save_mat_v5, (1, 2, 3, 0))],
)
def test_colour_images_keep_their_colour_and_turn_grey_as_files_do(tmp_path, save, axes):
    photos = np.random.default_rng(0).integers(0, 256, (4, 5, 6, 3), dtype=np.uint8)
    dataset = load_dataset(save(tmp_path, X=photos.transpose(axes), y=Y))
    np.testing.assert_array_equal(dataset.pictures[2], photos[2])
    np.testing.assert_allclose(dataset.images[2], dataset.pictures[2].convert("L"), atol=0.51)
    assert dataset.data.shape == (4, 30)


def test_a_npy_matrix_asks_for_its_labels(tmp_path):
    np.save(tmp_path / "X.npy", X.astype(np.float16))
    with pytest.raises(InputError, match="--labels"):
        load_dataset(tmp_path / "X.npy")
    np.save(tmp_path / "y.npy", Y)
    dataset = load_dataset(tmp_path / "X.npy", labels=tmp_path / "y.npy")
    assert checksum(dataset) == checksum(load_dataset(save_npz(tmp_path, X=X, y=Y)))


@every_format
def test_nan_labels_are_unlabelled_and_true_labels_are_read(tmp_path, save):
    dataset = load_dataset(save(tmp_path, X=X, given=[1, 2, 2, np.nan], right=Y), truth="right")
    assert dataset.labelled.tolist() == [True, True, True, False]
    assert dataset.target.tolist() == ["1", "2", "2", ""]
    assert dataset.truth.tolist() == ["1", "1", "2", "3"]


@every_format
@pytest.mark.parametrize("stored", [X, X.T, X[:1], X[0]])
def test_queries_are_transposed_to_fit_the_training_set(tmp_path, save, stored):
    options = DataSection(source=str(save(tmp_path, X=stored)))
    queries = read_samples(options, as_dataset(np.eye(6)))
    np.testing.assert_array_equal(queries.data, X[: stored.size // 6])


def test_the_checksum_ignores_the_format_and_notices_a_value(tmp_path):
    sums = {
        checksum(load_dataset(save(tmp_path, X=X, y=Y)))
        for save in (save_mat_v5, save_mat_v73, save_npz)
    }
    assert len(sums) == 1
    assert checksum(load_dataset(save_npz(tmp_path, X=X, y=Y[::-1]))) not in sums
    assert checksum(load_dataset(save_npz(tmp_path, X=X + 1e-9, y=Y))) not in sums


any_array = arrays.arrays(
    st.sampled_from(["?", "u1", "i8", "f2", "f8", "c16", "U2", "S2"]),
    arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=3),
)


@settings(max_examples=150)
@given(st.dictionaries(st.sampled_from(["X", "y", "other"]), any_array))
def test_any_arrays_give_a_result_or_a_message(tmp_path_factory, variables):
    check_result_or_message(save_npz(tmp_path_factory.getbasetemp(), **variables))
