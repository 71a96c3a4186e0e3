"""The named arrays in a MATLAB, NumPy, IDX or libsvm file."""

import math
import struct
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from scipy import sparse

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError
from sgr_cli.common.files import wrap_parse_errors
from sgr_cli.datasets.compression import is_compressed, open_decompressed
from sgr_cli.datasets.file_types import detect_format

_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
_HDF5_MARK = b"\x89HDF"
# Of the MATLAB v5 format
_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_PLAIN_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_CHAR_CLASS, _SPARSE_CLASS, _LAST_NUMERIC_CLASS = 4, 5, 15
_COMPLEX_FLAG = 0x800


def read_variables(path: Path) -> dict[str, Any]:
    """Arrays of numbers or text, and sparse matrices, by name. Others are empty arrays."""
    readers = {"npy": _read_npy, "idx": _read_idx, "libsvm": _read_libsvm}
    kind = detect_format(path)
    if is_compressed(path) and kind not in readers:
        raise InputError(f"{path} is packed. Unpack it first.")
    with wrap_parse_errors(path):
        found = readers.get(kind, _read_npz if kind == "npz" else _read_mat)(path)
    return {
        name: _dense_if_vector(array) if array.dtype.kind in "biufU" else np.empty(0)
        for name, array in found.items()
        if not name.startswith(("__", "#"))  # MATLAB's own records
    }


def _dense_if_vector(array: Any) -> Any:
    return array.toarray() if sparse.issparse(array) and array.shape[-1] == 1 else array


def check_sizes(what: object, shapes: Iterable[tuple[int, ...]], item_bytes: int = 1) -> None:
    """Refuse arrays that are too large together. Vectors, such as labels, do not count."""
    sizes = [(math.prod(shape), shape) for shape in shapes]
    count = sum(size for size, shape in sizes if size not in shape or size > limits.SPARSE_SIDE)
    limits.check_limit(f"values in {what}", count, limits.VALUES, "Use a subset.")
    limits.check_memory(str(what), item_bytes * sum(size for size, _ in sizes))


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    npy = np.lib.format
    is_first_version = npy.read_magic(file) == (1, 0)
    return (npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0)(file)


def _read_array(file: IO[bytes], name: str, path: Path) -> np.ndarray:
    shape, _, dtype = _read_header(file)
    check_sizes(path, [shape], dtype.itemsize)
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
        return {"X": _read_array(file, "X", path)}


def _read_idx(path: Path) -> dict[str, Any]:
    """MNIST's format: two zeros, the type, the number of sizes, the sizes, and the values."""
    with open_decompressed(path) as file:
        _, _, code, n_sizes = file.read(4)
        shape, dtype = struct.unpack(f">{n_sizes}I", file.read(4 * n_sizes)), _IDX_TYPES[code]
        check_sizes(path, [shape], np.dtype(dtype).itemsize)
        array = np.empty(shape, dtype)
        if file.readinto(array.data.cast("B")) < array.nbytes:  # type: ignore[attr-defined]
            raise EOFError("it ends early")
    return {"X": array}


def _read_libsvm(path: Path) -> dict[str, Any]:
    from sklearn.datasets import load_svmlight_file  # which takes a second to import

    with open_decompressed(path) as file:
        samples, labels = load_svmlight_file(file, zero_based=True)
    return {"X": _checked(samples), "y": labels}


def _read_npz(path: Path) -> dict[str, Any]:
    arrays = {}
    with zipfile.ZipFile(path) as archive:
        headers = {x: _read_header(archive.open(x))[0] for x in archive.namelist()}
        if "format.npy" not in headers:
            check_sizes(path, headers.values())
        for member in headers:
            name = member.removesuffix(".npy")
            with archive.open(member) as file:
                arrays[name] = _read_array(file, name, path)
    if {"format", "shape", "data"} <= set(arrays):  # as scipy.sparse.save_npz writes
        return {"X": _checked(sparse.load_npz(path))}
    return arrays


def _checked(matrix: Any) -> Any:
    """SciPy trusts a sparse matrix's indices, and wrong ones can crash Python."""
    limits.check_limit("rows or columns", max(matrix.shape), limits.SPARSE_SIDE, "Use fewer.")
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return sparse.csr_array(matrix)


def _read_mat(path: Path) -> dict[str, Any]:
    from scipy import io

    with path.open("rb") as file:
        start = file.read(516)
    if _HDF5_MARK in (start[:4], start[512:]):
        return _read_hdf5(path)
    found, pieces = [], [("", path)]
    if io.matlab.matfile_version(path)[0] == 1:
        _check_layout(path.read_bytes())
        with path.open("rb") as file:
            pieces = io.matlab.varmats_from_mat(file)
    while pieces:
        with suppress(TypeError):  # which SciPy raises for an object, such as a string or a table
            found += io.whosmat(pieces.pop(0)[1])
    dense = [shape for _, shape, kind in found if kind not in ("sparse", "logical")]
    check_sizes(path, dense, 8)  # a logical matrix may be sparse too
    arrays = {}
    for name, value in io.loadmat(path, variable_names=[x[0] for x in found]).items():
        if sparse.issparse(value):
            arrays[name] = _checked(value)
        elif isinstance(value, np.ndarray):
            arrays[name] = _cells_as_text(value) if value.dtype == object else value
    return arrays


def _cells_as_text(cells: np.ndarray) -> np.ndarray:
    if all(np.asarray(cell).dtype.kind == "U" for cell in cells.flat):
        return np.array(["".join(np.ravel(cell)) for cell in cells.flat]).reshape(cells.shape)
    return cells


def _read_hdf5(path: Path) -> dict[str, Any]:
    """MATLAB v7.3, which stores each array transposed, and text as 16-bit numbers."""
    import h5py

    def convert(node: Any) -> Any:
        if "MATLAB_sparse" in node.attrs and "data" in node:
            parts = tuple(convert(node[name]).ravel() for name in ("data", "ir", "jc"))
            shape = int(node.attrs["MATLAB_sparse"]), len(parts[2]) - 1
            return _checked(sparse.csc_array(parts, shape=shape))
        if not isinstance(node, h5py.Dataset) or "MATLAB_object_decode" in node.attrs:
            return np.empty(0)
        if node.parent != file:
            check_sizes(path, [node.shape], 8)
        array = np.asarray(node[()]).T
        if node.attrs.get("MATLAB_class") in (b"char", "char"):
            return np.array(["".join(map(chr, row)) for row in np.atleast_2d(array)])
        if h5py.check_ref_dtype(node.dtype):
            cells = np.empty(array.size, object)
            for index, reference in enumerate(array.flat):
                cells[index] = convert(file[reference])
            return _cells_as_text(cells)
        return array

    with h5py.File(path, "r") as file:
        check_sizes(path, (x.shape for x in file.values() if isinstance(x, h5py.Dataset)), 8)
        return {str(name): convert(x) for name, x in file.items()}


def _check_layout(content: bytes) -> None:
    """Raise ValueError for a damaged variable. Compressed ones are left to zlib's checksum.

    SciPy trusts the layout: with one random byte changed, 10 of 1,000 small files crash Python
    in `loadmat` (SciPy 1.17), and no error can be shown.
    """
    order = "<" if content[_HEADER_BYTES - 2 : _HEADER_BYTES] == b"IM" else ">"
    for kind, body in _elements(memoryview(content)[_HEADER_BYTES:], order):
        if kind == _MATRIX:
            _check_matrix(body, order)


def _elements(content: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    """The type and the bytes of each element."""
    while len(content) >= 8:
        kind, size = struct.unpack_from(f"{order}II", content)
        if kind >> 16:  # up to four bytes, packed into the tag
            yield kind & 0xFFFF, content[4:8]
            size = 0
        else:
            yield kind, content[8 : 8 + size]
        content = content[8 + size + (0 if kind == _COMPRESSED else -size % 8) :]


def _check_matrix(content: memoryview, order: str) -> None:
    if not content:
        return
    parts = list(_elements(content, order))
    (flags,) = struct.unpack_from(f"{order}I", content, 8)
    array_class = flags & 0xFF
    if _CHAR_CLASS <= array_class <= _LAST_NUMERIC_CLASS:
        # Flags, shape, name and values; then any sparse indices and imaginary values.
        expected = 4 + 2 * (array_class == _SPARSE_CLASS) + bool(flags & _COMPLEX_FLAG)
        is_whole = len(parts) >= expected and len(parts[1][1]) >= 8  # a shape has two sizes or more
        if not is_whole or not all(kind in _PLAIN_TYPES for kind, _ in parts):
            raise ValueError("a variable is damaged")
    for kind, body in parts:
        if kind == _MATRIX:
            _check_matrix(body, order)
