"""Small arrays, and helpers that save them in each format."""

import h5py
import numpy as np
import pytest
from scipy.io import savemat

from sgr_cli import load_dataset
from sgr_cli.common.errors import InputError

X = np.arange(1.0, 25.0).reshape(4, 6)
Y = np.array([1, 1, 2, 3])
PIXELS = np.arange(36, dtype=np.uint8).reshape(6, 2, 3)
PIXEL_LABELS = np.array([0, 1, 2, 0, 1, 2], np.uint8)
SPLITS = ["train"] * 4 + ["test"] * 2


def save_mat_v4(folder, **variables):
    savemat(folder / "data.mat", variables, format="4")
    return folder / "data.mat"


def save_mat_v5(folder, **variables):
    savemat(folder / "data.mat", variables, do_compression=True)
    return folder / "data.mat"


def save_mat_v5_uncompressed(folder, **variables):
    savemat(folder / "data.mat", variables)
    return folder / "data.mat"


def save_mat_v73(folder, **variables):
    """As MATLAB writes it: after a 512-byte header, transposed, with text in cells of uint16."""
    with h5py.File(folder / "data.mat", "w", userblock_size=512) as file:
        for name, value in variables.items():
            array = np.atleast_2d(value)
            if array.dtype == object:
                references = []
                for index, text in enumerate(array.flat):
                    codes = np.array([[ord(letter)] for letter in text], np.uint16)
                    cell = file.create_dataset(f"#refs#/{index}", data=codes)
                    cell.attrs["MATLAB_class"] = np.bytes_("char")
                    references.append(cell.ref)
                array = np.array([references], h5py.ref_dtype)
            file[name] = array.T
    with (folder / "data.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    return folder / "data.mat"


def save_npz(folder, **variables):
    np.savez(folder / "data.npz", **variables)
    return folder / "data.npz"


every_format = pytest.mark.parametrize("save", [save_mat_v5, save_mat_v73, save_npz])


def check_result_or_message(path):
    try:
        dataset = load_dataset(path)
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert dataset.data.ndim == 2 and len(dataset.data) == len(dataset.target) > 0
        assert np.isfinite(dataset.data).all()
