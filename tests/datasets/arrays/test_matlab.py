"""Loading MATLAB files."""

import struct

import numpy as np
import pytest
from support.array_files import X, Y, save_mat_v5, save_mat_v5_uncompressed, save_mat_v73, save_npz

from sgr_cli import load_dataset
from sgr_cli.common.errors import InputError
from sgr_cli.datasets.digests import find_duplicates


def save_mat_with_object(folder, **variables):
    """MATLAB saves a string or a table as the class 17, with three names and then its content."""
    names = b"".join(struct.pack("<II8s", 1, len(x), x) for x in (b"note", b"MCOS", b"string"))
    inner = save_mat_v5_uncompressed(folder, a=np.ones((6, 1), np.uint32)).read_bytes()[128:]
    body = struct.pack("<IIII", 6, 8, 17, 0) + names + inner
    with save_mat_v5_uncompressed(folder, **variables).open("ab") as file:
        file.write(struct.pack("<II", 14, len(body)) + body)
    return folder / "data.mat"


@pytest.mark.parametrize(
    "save", [save_mat_v5, save_mat_v5_uncompressed, save_mat_v73, save_npz, save_mat_with_object]
)
def test_objects_and_complex_variables_are_ignored(tmp_path, save):
    dataset = load_dataset(save(tmp_path, X=X, spectrum=X * 1j, z=1j, y=Y))
    assert np.array_equal(dataset.data, X) and np.array_equal(dataset.target, Y)


@pytest.mark.parametrize(
    ("name", "filename", "shape", "n_classes"),
    [
        ("yale", "Yale_64x64.mat", (165, 64, 64), 15),
        ("orl", "ORL.mat", (400, 32, 32), 40),
        ("yaleb", "YaleB_32x32.mat", (2414, 32, 32), 38),
    ],
)
def test_the_built_in_face_data_sets_have_their_published_shapes(
    real_data, name, filename, shape, n_classes
):
    real_data(filename)
    dataset = load_dataset(name)
    assert (dataset.images.shape, len(set(dataset.target))) == (shape, n_classes)


def test_yale_has_two_identical_pairs(real_data):
    assert find_duplicates(load_dataset(real_data("Yale_64x64.mat"))) == [
        ["40", "42"],
        ["94", "95"],
    ]


@pytest.mark.parametrize(("position", "byte"), [(176, 0), (176, 14), (145, 8), (144, 5)])
def test_a_damaged_type_or_flag_does_not_crash_python(tmp_path, position, byte):
    path = save_mat_v5_uncompressed(tmp_path, X=X, y=Y)
    content = bytearray(path.read_bytes())
    content[position] = byte
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        load_dataset(path)
