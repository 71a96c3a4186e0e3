"""Load the named arrays of a NumPy, MATLAB, IDX or libsvm file.

Sizes are checked from a file's headers, before any memory is allocated. Pickles are never loaded.
"""

import struct
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
from scipy import sparse

from sgr_cli.common.errors import InputError
from sgr_cli.common.files import wrap_parse_errors
from sgr_cli.datasets.arrays.matlab import read_mat
from sgr_cli.datasets.arrays.validation import check_array_sizes, check_sparse
from sgr_cli.datasets.compression import is_compressed, open_decompressed
from sgr_cli.datasets.file_types import detect_format

_IDX_DTYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}


def read_variables(path: Path) -> dict[str, Any]:
    """Return the file's arrays by name. One that holds neither real numbers nor text is empty."""
    readers = {"npy": _read_npy, "npz": _read_npz, "idx": _read_idx, "libsvm": _read_libsvm}
    read = readers.get(detect_format(path), read_mat)
    if is_compressed(path) and read in (_read_npz, read_mat):
        raise InputError(f"{path} is compressed. Unpack it first.")
    with wrap_parse_errors(path):
        arrays = read(path)
    variables = {}
    for name, array in arrays.items():
        if name.startswith(("__", "#")):  # MATLAB's own records
            continue
        if array.dtype.kind not in "biufU":
            array = np.empty(0)
        elif sparse.issparse(array) and array.shape[-1] == 1:  # a vector
            array = array.toarray()
        variables[name] = array
    return variables


def _read_npy_header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    if np.lib.format.read_magic(file) == (1, 0):
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    else:
        shape, _, dtype = np.lib.format.read_array_header_2_0(file)
    return shape, dtype


def _read_npy_array(file: IO[bytes], name: str, path: Path) -> np.ndarray:
    """Read one array in NumPy's format, after checking its header."""
    shape, dtype = _read_npy_header(file)
    check_array_sizes(path, [shape], dtype.itemsize)
    if dtype.hasobject:
        raise InputError(
            f"{name} in {path} holds pickled objects, which are never loaded. "
            f"Save it as numbers or as text: {name}.astype(str)."
        )
    file.seek(0)
    array = np.lib.format.read_array(file, allow_pickle=False)
    return np.char.decode(array) if array.dtype.kind == "S" else array


def _read_npy(path: Path) -> dict[str, Any]:
    with open_decompressed(path) as file:
        return {"X": _read_npy_array(file, "X", path)}


def _read_npz(path: Path) -> dict[str, Any]:
    """Read the arrays of numpy.savez, or the one matrix of scipy.sparse.save_npz."""
    arrays = {}
    with zipfile.ZipFile(path) as archive:
        shapes = {name: _read_npy_header(archive.open(name))[0] for name in archive.namelist()}
        if "format.npy" not in shapes:  # so it is not sparse
            check_array_sizes(path, shapes.values())
        for member in shapes:
            name = member.removesuffix(".npy")
            with archive.open(member) as file:
                arrays[name] = _read_npy_array(file, name, path)
    if {"format", "shape", "data"} <= set(arrays):
        return {"X": check_sparse(sparse.load_npz(path))}
    return arrays


def _read_idx(path: Path) -> dict[str, Any]:
    """Read MNIST's format: two zeros, the type, the number of axes, the shape, and the values."""
    with open_decompressed(path) as file:
        _, _, type_code, ndim = file.read(4)
        shape = struct.unpack(f">{ndim}I", file.read(4 * ndim))
        dtype = np.dtype(_IDX_DTYPES[type_code])
        check_array_sizes(path, [shape], dtype.itemsize)
        array = np.empty(shape, dtype)
        if file.readinto(array.data.cast("B")) < array.nbytes:  # type: ignore[attr-defined]
            raise EOFError("it ends early")
    return {"X": array}


def _read_libsvm(path: Path) -> dict[str, Any]:
    from sklearn.datasets import load_svmlight_file  # which takes a second to import

    with open_decompressed(path) as file:
        X, y = load_svmlight_file(file, zero_based=True)
    return {"X": check_sparse(X), "y": y}
