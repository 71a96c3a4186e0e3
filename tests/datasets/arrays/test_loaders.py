"""Loading NumPy, IDX and libsvm files, and refusing damaged or oversized ones."""

import bz2
import gzip
import io
import struct
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from support.array_files import (
    PIXEL_LABELS,
    PIXELS,
    SPLITS,
    X,
    Y,
    check_result_or_message,
    save_mat_v4,
    save_mat_v5,
    save_mat_v5_uncompressed,
    save_mat_v73,
    save_npz,
)

from sgr_cli import load_dataset
from sgr_cli.common import limits
from sgr_cli.common.errors import InputError
from sgr_cli.datasets import read_samples
from sgr_cli.datasets.options import DataSection

pytestmark = pytest.mark.usefixtures("sgr")  # for a temporary working folder


@pytest.mark.parametrize("endings", [[""], [".gz"], ["", ".gz"]])
def test_a_folder_of_idx_files_is_read_compressed_or_not(monkeypatch, endings):
    Path("set").mkdir()
    for split, rows in (("train", slice(4)), ("t10k", slice(4, 6))):
        for kind, array in (("images-idx3", PIXELS[rows]), ("labels-idx1", PIXEL_LABELS[rows])):
            content = struct.pack(f">2xBB{array.ndim}I", 8, array.ndim, *array.shape)
            for ending in endings:
                pack = gzip.compress if ending else bytes
                Path(f"set/{split}-{kind}-ubyte{ending}").write_bytes(
                    pack(content + array.tobytes())
                )
    dataset = load_dataset("set")
    np.testing.assert_array_equal(dataset.images, PIXELS.astype(float), strict=True)
    assert (list(dataset.target), list(dataset.splits)) == (list(PIXEL_LABELS), SPLITS)
    monkeypatch.setattr(limits, "VALUES", 30)
    with pytest.raises(InputError, match="Too many values"):
        load_dataset("set")


NAMES = ["Zoë", "007", "NA", "Zoë"]


@pytest.mark.parametrize(
    ("save", "labels"),
    [
        (save_mat_v5, np.array(NAMES, object)),
        (save_mat_v5, np.array(NAMES)),
        (save_mat_v73, np.array(NAMES, object)),
        (save_npz, np.array(NAMES)),
        (save_npz, np.char.encode(NAMES)),
    ],
)
def test_text_labels_are_read_unchanged(tmp_path, save, labels):
    assert load_dataset(save(tmp_path, X=X, y=labels)).target.tolist() == NAMES


@pytest.mark.parametrize("name", ["a9a", "iris.scale", "data.txt", "data.libsvm", "data.txt.bz2"])
@pytest.mark.parametrize("zero_based", [False, True])
def test_libsvm_is_read_with_either_first_index_and_queries_follow_it(tmp_path, name, zero_based):
    rows, content = X * (X % 4 == 1), io.BytesIO()
    rows[1], rows[3, 5] = 0, 2
    dump_svmlight_file(rows, [-1, 1, 1, -1], content, zero_based=zero_based, comment="made up")
    pack = bz2.compress if name.endswith("bz2") else bytes
    (tmp_path / name).write_bytes(pack(content.getvalue()))
    dataset = load_dataset(tmp_path / name)
    assert np.array_equal(dataset.data.toarray(), rows) and list(dataset.target) == [-1, 1, 1, -1]
    (tmp_path / "query.txt").write_text(f"0 {3 - zero_based}:7\n")
    query = read_samples(DataSection(source=str(tmp_path / "query.txt")), dataset)
    assert query.data.toarray().tolist() == [[0, 0, 7, 0, 0, 0]]


def test_pickles_are_never_loaded(tmp_path):
    with pytest.raises(InputError, match="pickled objects"):
        load_dataset(save_npz(tmp_path, X=X, y=np.array(NAMES, object)))


def test_a_huge_array_is_refused_from_its_header(tmp_path):
    header, shape = io.BytesIO(), (10**6, 10**6)
    fields = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, fields)
    with zipfile.ZipFile(tmp_path / "huge.npz", "w") as archive:
        archive.writestr("X.npy", header.getvalue())
    with h5py.File(tmp_path / "huge.mat", "w") as file:
        file.create_dataset("X", shape, float, chunks=(10, 10))
    for path in (tmp_path / "huge.npz", tmp_path / "huge.mat"):
        with pytest.raises(InputError, match="Too many values"):
            load_dataset(path)
    with pytest.raises(InputError, match="Too many rows"):
        load_dataset(save_mat_v5(tmp_path, X=sparse.csc_matrix((10**9, 10)), y=Y))


@settings(max_examples=200)
@given(
    save=st.sampled_from(
        [save_mat_v4, save_mat_v5, save_mat_v5_uncompressed, save_mat_v73, save_npz]
    ),
    start=st.integers(0, 3000),
    added=st.binary(max_size=4) | st.binary(max_size=200),
    cut=st.booleans(),
)
def test_a_damaged_file_gives_a_result_or_a_message(tmp_path_factory, save, start, added, cut):
    path = save(tmp_path_factory.getbasetemp(), X=X, y=Y)
    whole = path.read_bytes()
    start %= len(whole)
    path.write_bytes(whole[:start] + added + (b"" if cut else whole[start + len(added) :]))
    check_result_or_message(path)
