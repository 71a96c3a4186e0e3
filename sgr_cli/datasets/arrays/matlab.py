"""Load the variables of a MATLAB file: versions 4 and 5 with SciPy, and 7.3 with h5py."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from sgr_cli.datasets.arrays.validation import check_array_sizes, check_sparse

_HDF5_SIGNATURE = b"\x89HDF"  # at the start, or after MATLAB's header of 512 bytes
# Constants of the version 5 format
_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_PRIMITIVE_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_CHAR_CLASS, _SPARSE_CLASS, _LAST_NUMERIC_CLASS = 4, 5, 15
_COMPLEX_FLAG = 0x800


def read_mat(path: Path) -> dict[str, Any]:
    """Return the file's arrays by name. A cell array of strings becomes an array of strings."""
    from scipy import io

    with path.open("rb") as file:
        start = file.read(516)
    if _HDF5_SIGNATURE in (start[:4], start[512:]):
        return _read_hdf5(path)
    listed = _list_variables(path)
    # MATLAB's class "logical" may be sparse too.
    dense = [shape for _, shape, mat_class in listed if mat_class not in ("sparse", "logical")]
    check_array_sizes(path, dense, item_bytes=8)
    arrays = {}
    for name, value in io.loadmat(path, variable_names=[name for name, _, _ in listed]).items():
        if sparse.issparse(value):
            arrays[name] = check_sparse(value)
        elif isinstance(value, np.ndarray):
            arrays[name] = _cells_to_strings(value) if value.dtype == object else value
    return arrays


def _list_variables(path: Path) -> list[tuple[str, tuple[int, ...], str]]:
    """Return the name, shape and class of each variable that SciPy can load."""
    from scipy import io

    listed, pieces = [], [("", path)]
    if io.matlab.matfile_version(path)[0] == 1:  # version 5, whose variables are listed one by one
        _check_structure(path.read_bytes())
        with path.open("rb") as file:
            pieces = io.matlab.varmats_from_mat(file)
    while pieces:
        with suppress(TypeError):  # which SciPy raises for an object, such as a string or a table
            listed += io.whosmat(pieces.pop(0)[1])
    return listed


def _cells_to_strings(cells: np.ndarray) -> np.ndarray:
    if all(np.asarray(cell).dtype.kind == "U" for cell in cells.flat):
        return np.array(["".join(np.ravel(cell)) for cell in cells.flat]).reshape(cells.shape)
    return cells


def _read_hdf5(path: Path) -> dict[str, Any]:
    """Read version 7.3, which stores each array transposed, and text as 16-bit numbers."""
    import h5py

    def convert(node: Any) -> Any:
        if "MATLAB_sparse" in node.attrs and "data" in node:
            data, indices, indptr = (convert(node[name]).ravel() for name in ("data", "ir", "jc"))
            shape = int(node.attrs["MATLAB_sparse"]), len(indptr) - 1
            return check_sparse(sparse.csc_array((data, indices, indptr), shape=shape))
        if not isinstance(node, h5py.Dataset) or "MATLAB_object_decode" in node.attrs:
            return np.empty(0)
        if node.parent != file:  # those at the top are checked together below
            check_array_sizes(path, [node.shape], item_bytes=8)
        array = np.asarray(node[()]).T
        if node.attrs.get("MATLAB_class") in (b"char", "char"):
            return np.array(["".join(map(chr, row)) for row in np.atleast_2d(array)])
        if h5py.check_ref_dtype(node.dtype):  # a cell array
            cells = np.empty(array.size, object)
            for index, reference in enumerate(array.flat):
                cells[index] = convert(file[reference])
            return _cells_to_strings(cells)
        return array

    with h5py.File(path, "r") as file:
        shapes = (node.shape for node in file.values() if isinstance(node, h5py.Dataset))
        check_array_sizes(path, shapes, item_bytes=8)
        return {str(name): convert(node) for name, node in file.items()}


def _check_structure(content: bytes) -> None:
    """Raise ValueError for a damaged variable. Compressed ones are left to zlib's checksum.

    SciPy trusts the structure: with one random byte changed, 10 of 1,000 small files crash Python
    in `loadmat` (SciPy 1.17), and no error can be shown.
    """
    byte_order = "<" if content[_HEADER_BYTES - 2 : _HEADER_BYTES] == b"IM" else ">"
    for element_type, body in _iter_elements(memoryview(content)[_HEADER_BYTES:], byte_order):
        if element_type == _MATRIX:
            _check_matrix(body, byte_order)


def _iter_elements(content: memoryview, byte_order: str) -> Iterator[tuple[int, memoryview]]:
    """Yield the type and the bytes of each data element. Each starts with a tag of 8 bytes."""
    while len(content) >= 8:
        element_type, size = struct.unpack_from(f"{byte_order}II", content)
        if element_type >> 16:  # a small element, with up to four bytes inside its tag
            yield element_type & 0xFFFF, content[4:8]
            size = 0
        else:
            yield element_type, content[8 : 8 + size]
        padding = 0 if element_type == _COMPRESSED else -size % 8
        content = content[8 + size + padding :]


def _check_matrix(content: memoryview, byte_order: str) -> None:
    """Check that a matrix, and any within it, has the elements that its class calls for."""
    if not content:
        return
    elements = list(_iter_elements(content, byte_order))
    (flags,) = struct.unpack_from(f"{byte_order}I", content, 8)
    array_class = flags & 0xFF
    if _CHAR_CLASS <= array_class <= _LAST_NUMERIC_CLASS:
        # Flags, shape (of two axes or more), name, values; then sparse indices, imaginary values
        n_expected = 4 + 2 * (array_class == _SPARSE_CLASS) + bool(flags & _COMPLEX_FLAG)
        is_complete = len(elements) >= n_expected and len(elements[1][1]) >= 8
        if not is_complete or not {element[0] for element in elements} <= _PRIMITIVE_TYPES:
            raise ValueError("a variable is damaged")
    for element_type, body in elements:
        if element_type == _MATRIX:
            _check_matrix(body, byte_order)
