import bz2
import io
import struct
import zipfile

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from PIL import Image
from scipy import sparse
from scipy.io import savemat
from sklearn.datasets import dump_svmlight_file

from sgr_cli import load_dataset
from sgr_cli.common.errors import InputError
from sgr_cli.datasets import as_dataset, read_samples
from sgr_cli.datasets.dataset import holds_measurements
from sgr_cli.datasets.digests import checksum, find_duplicates
from sgr_cli.datasets.options import DataSection

X = np.arange(1.0, 25.0).reshape(4, 6)
Y = np.array([1, 1, 2, 3])
NAMES = ["Zoë", "007", "NA", "Zoë"]


def v5(folder, **variables):
    savemat(folder / "data.mat", variables, do_compression=True)
    return folder / "data.mat"


def v5_uncompressed(folder, **variables):
    savemat(folder / "data.mat", variables)
    return folder / "data.mat"


def v4(folder, **variables):
    savemat(folder / "data.mat", variables, format="4")
    return folder / "data.mat"


def v73(folder, **variables):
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


def npz(folder, **variables):
    np.savez(folder / "data.npz", **variables)
    return folder / "data.npz"


every_format = pytest.mark.parametrize("save", [v5, v73, npz])


@pytest.mark.parametrize("save", [v4, v5, v5_uncompressed, v73, npz])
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
        ({"X": X * 1j, "mask": X, "y": Y}, "no matrix of real numbers"),
        ({"X": np.ones((4, 2, 2, 5)), "boxes": X, "y": Y}, "no matrix of real numbers"),
        ({"X": np.where(X == 14, np.nan, X), "y": Y}, "Sample 2 .* NaN"),
        ({"X": np.where(X == 7, -np.inf, X), "y": Y}, "Sample 1 .* infinity"),
        ({}, "no arrays"),
    ],
)
def test_faulty_variables_are_named_and_never_replaced(tmp_path, save, variables, message):
    with pytest.raises(InputError, match=message):
        load_dataset(save(tmp_path, **variables))


def test_a_square_matrix_needs_a_name_that_says_rows(tmp_path):
    np.testing.assert_array_equal(load_dataset(v5(tmp_path, fea=X[:, :4], gnd=Y)).data, X[:, :4])
    with pytest.raises(InputError, match="rows or columns"):
        load_dataset(v5(tmp_path, faces=X[:, :4], gnd=Y))


@pytest.mark.parametrize("save", [v5, v73])
@pytest.mark.parametrize(("shape", "option"), [((8, 8), None), ((3, 3), (3, 3)), ((2, 5), (2, 5))])
def test_a_mat_row_is_the_same_picture_as_its_png(tmp_path, save, shape, option):
    picture = np.arange(np.prod(shape), dtype=np.uint8).reshape(shape)
    Image.fromarray(picture).save(tmp_path / "a.png")
    path = save(tmp_path, fea=np.tile(picture.ravel(order="F"), (4, 1)), gnd=Y)
    np.testing.assert_allclose(
        load_dataset(path, image_shape=option).images[0] / 255,
        load_dataset(tmp_path / "a.png").images[0],
    )


@every_format
@pytest.mark.parametrize("sample_axis", [0, 2])
def test_a_stack_of_images(tmp_path, save, sample_axis):
    images = X.reshape(4, 2, 3)
    dataset = load_dataset(save(tmp_path, X=np.moveaxis(images, 0, sample_axis), y=Y))
    np.testing.assert_array_equal(dataset.images, images)
    np.testing.assert_array_equal(dataset.data, X)


def test_flat_npz_rows_are_images_only_by_request_and_row_by_row(tmp_path):
    assert load_dataset(npz(tmp_path, X=X[:, :4], y=Y)).images is None
    path = npz(tmp_path, X=X, y=Y)
    np.testing.assert_array_equal(load_dataset(path, image_shape=(2, 3)).images, X.reshape(4, 2, 3))
    with pytest.raises(InputError, match="2x2, but each sample has 6"):
        load_dataset(path, image_shape=(2, 2))


@pytest.mark.parametrize(
    ("save", "labels"),
    [
        (v5, np.array(NAMES, object)),
        (v5, np.array(NAMES)),
        (v73, np.array(NAMES, object)),
        (npz, np.array(NAMES)),
        (npz, np.char.encode(NAMES)),
    ],
)
def test_text_labels_stay_those_texts(tmp_path, save, labels):
    assert load_dataset(save(tmp_path, X=X, y=labels)).target.tolist() == NAMES


def sparse_v73(folder, X, y):
    path, matrix = v73(folder, y=y), sparse.csc_array(X)
    with h5py.File(path, "r+") as file:
        group = file.create_group("X")
        group.attrs.update(MATLAB_class=np.bytes_("double"), MATLAB_sparse=np.uint64(X.shape[0]))
        group["data"] = matrix.data
        group["ir"], group["jc"] = matrix.indices.astype("u8"), matrix.indptr.astype("u8")
    return load_dataset(path)


def sparse_v5(folder, X, y):
    return load_dataset(v5(folder, X=sparse.csc_matrix(X), y=y))


def sparse_npz(folder, X, y):
    sparse.save_npz(folder / "X.npz", sparse.coo_array(X))
    np.save(folder / "y.npy", y)
    return load_dataset(folder / "X.npz", labels=folder / "y.npy")


@pytest.mark.parametrize("load", [sparse_v5, sparse_v73, sparse_npz])
def test_a_sparse_matrix_stays_sparse(tmp_path, load):
    np.testing.assert_array_equal(load(tmp_path, X * (X % 3), Y).samples.toarray(), X * (X % 3))
    wide = sparse.eye_array(30_000, 10**6, format="csr")  # 240 GB if dense, and of square width
    dataset = load(tmp_path, wide, np.arange(30_000) % 2)
    assert (dataset.samples != wide).nnz == 0 and sparse.issparse(dataset.data)
    assert not dataset.has_images and not find_duplicates(dataset)
    with pytest.raises(InputError, match=r"Sample 2 .* NaN"):
        load(tmp_path, np.where(X == 13, np.nan, X), Y)


def test_a_small_sparse_mat_stays_sparse_and_gives_images(tmp_path):
    dataset = sparse_v5(tmp_path, pixels := np.tile(X[:, :4], 16), Y)
    np.testing.assert_array_equal(dataset.data.toarray(), pixels, strict=True)
    assert dataset.images.shape == (4, 8, 8)


@pytest.mark.parametrize("width", [4, 9, 16, 36])
def test_a_narrow_mat_is_the_table_that_its_npz_is(tmp_path, width):
    rows = np.arange(5.0 * width).reshape(5, width)
    dataset = load_dataset(v5(tmp_path, X=rows, y=[1, 1, 2, 2, 2]))
    assert holds_measurements(dataset) and np.array_equal(dataset.data, rows)


def with_an_object(folder, **variables):
    """MATLAB saves a string or a table as the class 17, with three names and then its content."""
    names = b"".join(struct.pack("<II8s", 1, len(x), x) for x in (b"note", b"MCOS", b"string"))
    inner = v5_uncompressed(folder, a=np.ones((6, 1), np.uint32)).read_bytes()[128:]
    body = struct.pack("<IIII", 6, 8, 17, 0) + names + inner
    with v5_uncompressed(folder, **variables).open("ab") as file:
        file.write(struct.pack("<II", 14, len(body)) + body)
    return folder / "data.mat"


@pytest.mark.parametrize("save", [v5, v5_uncompressed, v73, npz, with_an_object])
def test_objects_and_complex_variables_are_passed_over(tmp_path, save):
    dataset = load_dataset(save(tmp_path, X=X, spectrum=X * 1j, z=1j, y=Y))
    assert np.array_equal(dataset.data, X) and np.array_equal(dataset.target, Y)


@every_format
@pytest.mark.parametrize("names", [("X", "y"), ("faces", "who")])
def test_one_hot_labels(tmp_path, save, names):
    one_hot = np.array([[1, 0, 0], [0, 0, 1], [0, 0, 0], [0, 1, 0]], float)
    for turn in (np.asarray, np.transpose):
        dataset = load_dataset(save(tmp_path, **{names[0]: turn(X), names[1]: turn(one_hot)}))
        assert dataset.target.tolist() == ["0", "2", "", "1"] and np.array_equal(dataset.data, X)
    with pytest.raises(InputError, match="one label for each sample"):
        load_dataset(save(tmp_path, X=X, y=1 - one_hot))


@pytest.mark.parametrize("name", ["a9a", "iris.scale", "data.txt", "data.libsvm", "data.txt.bz2"])
@pytest.mark.parametrize("zero_based", [False, True])
def test_libsvm(tmp_path, name, zero_based):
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


@pytest.mark.parametrize(
    ("save", "axes"), [(npz, (0, 1, 2, 3)), (npz, (0, 3, 1, 2)), (v5, (1, 2, 3, 0))]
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
    assert checksum(dataset) == checksum(load_dataset(npz(tmp_path, X=X, y=Y)))


@every_format
def test_missing_labels_and_right_labels(tmp_path, save):
    dataset = load_dataset(save(tmp_path, X=X, given=[1, 2, 2, np.nan], right=Y), truth="right")
    assert dataset.labelled.tolist() == [True, True, True, False]
    assert dataset.target.tolist() == ["1", "2", "2", ""]
    assert dataset.truth.tolist() == ["1", "1", "2", "3"]


def test_pickles_are_never_loaded(tmp_path):
    with pytest.raises(InputError, match="pickled objects"):
        load_dataset(npz(tmp_path, X=X, y=np.array(NAMES, object)))


@every_format
@pytest.mark.parametrize("stored", [X, X.T, X[:1], X[0]])
def test_queries_are_turned_to_fit_the_training_set(tmp_path, save, stored):
    options = DataSection(source=str(save(tmp_path, X=stored)))
    queries = read_samples(options, as_dataset(np.eye(6)))
    np.testing.assert_array_equal(queries.data, X[: stored.size // 6])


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
        load_dataset(v5(tmp_path, X=sparse.csc_matrix((10**9, 10)), y=Y))


def test_the_checksum_ignores_the_format_and_notices_a_value(tmp_path):
    sums = {checksum(load_dataset(save(tmp_path, X=X, y=Y))) for save in (v5, v73, npz)}
    assert len(sums) == 1
    assert checksum(load_dataset(npz(tmp_path, X=X, y=Y[::-1]))) not in sums
    assert checksum(load_dataset(npz(tmp_path, X=X + 1e-9, y=Y))) not in sums


@pytest.mark.parametrize(
    ("name", "filename", "shape", "n_classes"),
    [
        ("yale", "Yale_64x64.mat", (165, 64, 64), 15),
        ("orl", "ORL.mat", (400, 32, 32), 40),
        ("yaleb", "YaleB_32x32.mat", (2414, 32, 32), 38),
    ],
)
def test_the_built_in_faces(real_data, name, filename, shape, n_classes):
    real_data(filename)
    dataset = load_dataset(name)
    assert (dataset.images.shape, len(set(dataset.target))) == (shape, n_classes)


def test_yale_has_two_identical_pairs(real_data):
    assert find_duplicates(load_dataset(real_data("Yale_64x64.mat"))) == [
        ["40", "42"],
        ["94", "95"],
    ]


def check_result_or_message(path):
    try:
        dataset = load_dataset(path)
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert dataset.data.ndim == 2 and len(dataset.data) == len(dataset.target) > 0
        assert np.isfinite(dataset.data).all()


@settings(max_examples=200)
@given(
    save=st.sampled_from([v4, v5, v5_uncompressed, v73, npz]),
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


@pytest.mark.parametrize(("position", "byte"), [(176, 0), (176, 14), (145, 8), (144, 5)])
def test_a_damaged_type_or_flag_does_not_crash_python(tmp_path, position, byte):
    path = v5_uncompressed(tmp_path, X=X, y=Y)
    content = bytearray(path.read_bytes())
    content[position] = byte
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        load_dataset(path)


any_array = arrays.arrays(
    st.sampled_from(["?", "u1", "i8", "f2", "f8", "c16", "U2", "S2"]),
    arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=3),
)


@settings(max_examples=150)
@given(st.dictionaries(st.sampled_from(["X", "y", "other"]), any_array))
def test_any_arrays_give_a_result_or_a_message(tmp_path_factory, variables):
    check_result_or_message(npz(tmp_path_factory.getbasetemp(), **variables))
