"""The transformers that make features, against scikit-learn and plain arithmetic."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist, pdist
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA

from sgr_cli import load_dataset
from sgr_cli.common.errors import InputError
from sgr_cli.datasets import as_dataset
from sgr_cli.datasets.digests import rows_digest
from sgr_cli.features import FeaturePipeline, choose_features, take_rows
from sgr_cli.features.text import Tfidf

STANDARD = FeaturePipeline(standardize=True)


def for_matrix(X):
    """The default features of an array, a sparse matrix or a DataFrame."""
    dataset = as_dataset(X)
    features = choose_features(dataset)
    return features.fit_transform(features.extract(dataset))


def mixed(n=60, seed=0):
    rng = np.random.default_rng(seed)
    words = ["late", "parcel", "broken", "lovely", "colour", "refund", "quick", "size"]
    table = pd.DataFrame(
        {
            "price": rng.normal(100, 30, n),
            "shop": pd.Categorical(rng.choice(["north", "south", "web"], n)),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(400, size=n), "D"),
            "note": pd.array([" ".join(rng.choice(words, 5)) for _ in range(n)], "string"),
        }
    )
    return table.mask(rng.random(table.shape) < 0.1)


def wide_sparse(n=200, width=5000):
    return sparse.random_array((n, width), density=20 / width, format="csr", random_state=0)


def nearest(rows):
    return (cdist(rows, rows) + 1e9 * np.eye(len(rows))).argmin(axis=1).tolist()


@pytest.mark.parametrize(
    "features",
    [
        STANDARD,
        FeaturePipeline(standardize=True, reduce="pca", dimensions=3, whiten=True, normalize=True),
        FeaturePipeline(reduce="random", dimensions=3),
    ],
)
@pytest.mark.parametrize("rows", [mixed(), wide_sparse(60), load_wine().data[:60]], ids=type)
def test_no_query_affects_the_training_rows_or_another_query(features, rows):
    train = take_rows(rows, np.arange(40))
    first = features.fit_transform_split(train, take_rows(rows, np.arange(40, 60)))
    second = features.fit_transform_split(train, take_rows(rows, np.array([45, 0])))
    assert np.array_equal(first[0], second[0])
    assert second[1] == pytest.approx(np.array([first[1][5], first[0][0]]), abs=1e-5)
    pipeline = clone(features.transformer(train))
    assert np.array_equal(pipeline.fit_transform(train), features.fit_transform(train))
    assert features.n_features_out(train) == first[0].shape[1]


def test_plain_numbers_are_standardised_to_the_last_bit_in_any_container():
    X = load_wine().data
    expected = (X - X.mean(axis=0)) / X.std(axis=0)
    for samples in X, np.asfortranarray(X), load_wine(as_frame=True).data, sparse.coo_matrix(X):
        assert np.array_equal(for_matrix(samples), expected)


@pytest.mark.parametrize(("factor", "offset"), [(1e-170, 0), (1e-300, 0), (1e25, 0), (1, 1e13)])
def test_neither_scale_nor_offset_matters(factor, offset):
    X = np.random.default_rng(0).integers(-40, 40, (20_000, 2)) / 16
    assert STANDARD.fit_transform(X * factor + offset) == pytest.approx(
        STANDARD.fit_transform(X), abs=1e-9
    )


def test_a_column_that_is_constant_but_for_rounding_says_nothing():
    train = np.array([[0.1 + 0.2, 0, 7], [0.3, 0, 7], [0.3, 0, 7]])
    assert not np.any(np.vstack(STANDARD.fit_transform_split(train, np.array([[5.0, 5, 5]]))))


def test_embeddings_are_used_as_they_are():
    X = np.random.default_rng(0).normal(size=(40, 8)) * np.arange(1, 9)
    unit = X / np.linalg.norm(X, axis=1, keepdims=True)
    assert np.array_equal(for_matrix(pd.DataFrame({"vector": list(X)})), X)
    assert np.array_equal(for_matrix(unit), unit)
    assert for_matrix(np.tile(X, 25)).std(axis=0) == pytest.approx(1)  # a wide table


def test_a_rare_level_is_as_far_as_any_other_and_a_blank_is_a_level():
    levels = pd.Categorical(["a"] * 500 + ["b"] * 500 + ["rare", None])
    rows = STANDARD.fit_transform(pd.DataFrame({"level": levels}))
    assert pdist(rows[[0, 500, 1000, 1001]], "sqeuclidean") == pytest.approx([2] * 6)


def test_thousands_of_levels_and_new_ones_keep_the_width():
    train = pd.DataFrame({"code": pd.Categorical([f"c{i % 2000}" for i in range(4000)])})
    rows, new = STANDARD.fit_transform_split(
        train, pd.DataFrame({"code": pd.Categorical(["unseen"])})
    )
    assert (rows.shape[1], new.shape[1], new.any()) == (50, 50, False)


def test_a_blank_number_gets_the_training_median_and_a_mark():
    train = pd.DataFrame({"x": [1, 2, 9, np.nan], "none": np.nan})
    queries = pd.DataFrame({"x": [np.nan, 2], "none": [np.nan, 4]})
    assert FeaturePipeline().fit_transform_split(train, queries)[1].tolist() == [
        [2, 0, 1, 1],
        [2, 4, 0, 0],
    ]


def test_dates_are_alike_by_weekday_and_by_season():
    days = pd.Series(pd.date_range("1890-01-01", "2030-01-01"))
    rows = pd.DataFrame(STANDARD.fit_transform(days.to_frame()), index=days)

    def apart(first, second):
        return np.linalg.norm(rows.loc[first] - rows.loc[second])

    assert apart("2024-03-04", "2024-03-11") < apart("2024-03-04", "2024-03-07") / 5
    assert apart("2023-12-25", "2024-01-01") < apart("2023-07-03", "2024-01-01") / 5
    assert apart("1900-01-01", "2024-01-01") > 3


def test_text_counts_the_same_however_many_columns_hold_it():
    table = mixed().dropna()[["note"]]
    twice = table.assign(again=table["note"])
    assert pdist(STANDARD.fit_transform(twice)) == pytest.approx(
        pdist(STANDARD.fit_transform(table))
    )


@pytest.mark.parametrize(
    "texts",
    [
        ["The CAT sleeps", "a ｃａｔ eats", "prices fell again", "Prices rose"],
        ["我的猫喜欢睡觉", "这只猫在睡觉", "股票价格上涨了", "今天股票下跌"],
        ["猫が寝ている", "黒い猫が寝た", "株価上昇中", "今日の株価"],
        ["แมวนอนหลับ", "แมวนอนกลางวัน", "หุ้นขึ้นราคา", "ราคาหุ้นตก"],
        ["고양이가 잔다", "고양이는 귀엽다", "주식이 올랐어", "주식을 팔았어"],
        ["दिल टूटा", "दिल खुश", "दाल पकी", "दाल गरम"],  # these differ in a vowel sign
        ["кошка спит", "Кошка ест", "цены растут", "цены падают"],
        ["😀😀 ok", "😀 well", "😡 no", "😡😡"],
    ],
)
def test_texts_on_one_subject_are_neighbours_in_any_language(texts):
    assert nearest(Tfidf().fit_transform(texts)) == [1, 0, 3, 2]


def test_texts_without_words_give_zeros():
    assert not Tfidf().fit(["...", None]).transform(["new"]).any()
    assert not Tfidf().fit(["a b", "b c"]).transform(["new", pd.NA]).any()


def test_a_sparse_matrix_is_never_dense_at_full_width():
    rng = np.random.default_rng(0)
    groups = np.arange(400) % 4
    columns = 250_000 * groups[:, None] + rng.integers(40, size=(400, 10))
    X = sparse.coo_array((np.ones(4000), (np.arange(4000) // 10, columns.ravel())), (400, 10**6))
    for_matrix(wide_sparse())  # imports what is needed
    tracemalloc.start()
    rows = for_matrix(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 400 * 10**6 / 50
    assert (groups[nearest(rows)] == groups).all()


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_pca_is_scikit_learns_and_stops_at_the_rank(container):
    X = np.random.default_rng(0).normal(size=(30, 20)) * np.arange(1, 21)
    found = FeaturePipeline(reduce="pca", dimensions=4).fit_transform_split(
        container(X[:10]), container(X[10:])
    )[1]
    assert found == pytest.approx(PCA(4).fit(X[:10]).transform(X[10:]))
    assert FeaturePipeline(reduce="pca", dimensions=15).fit_transform(container(X[:10])).shape == (
        10,
        9,
    )


def test_a_random_projection_keeps_distances():
    X = np.random.default_rng(0).normal(size=(20, 3000))
    rows = FeaturePipeline(reduce="random", dimensions=500).fit_transform(X)
    assert rows.shape == (20, 500)
    assert pdist(rows) == pytest.approx(pdist(X), rel=0.15)


def test_given_images_get_the_steps_of_a_data_set():
    digits, features = load_dataset("digits"), FeaturePipeline(size=(4, 4), center=True)
    doubled = features.extract_images(lambda row: np.kron(digits.images[row], np.ones((2, 2))), 5)
    assert doubled == pytest.approx(features.extract(digits)[:5])


@pytest.mark.parametrize("X", [[[1, np.inf], [2, 3]], [1, 2]])
def test_a_bad_matrix_is_refused(X):
    with pytest.raises(InputError):
        for_matrix(X)


def test_a_series_of_texts_is_a_table_of_one_column():
    texts = pd.Series([f"the {word} of row {n} is long" for n in range(25) for word in "ab"])
    assert np.array_equal(for_matrix(texts), for_matrix(texts.to_frame()))
    assert np.linalg.norm(for_matrix(texts), axis=1) == pytest.approx(1)


def test_the_digest_of_rows_follows_every_cell():
    table, matrix = mixed().dropna(), wide_sparse()
    changed = [table.assign(**{name: table[name].array[::-1]}) for name in table]
    digests = [rows_digest(rows) for rows in (table, *changed, matrix, 2 * matrix)]
    assert len(set(digests)) == len(digests)
    assert rows_digest(mixed().dropna()) == digests[0]


def test_a_study_of_images_imports_nothing_for_tables_text_or_embeddings(study):
    command = [sys.executable, "-X", "importtime", "-m", "sgr_cli", "run", study, "--jobs", "1"]
    command += ["--set", "methods={svm: {}}"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "sgr_cli.features" in imported
    unwanted = {"skrub", "torch", "transformers", "huggingface_hub", "python_calamine", "openpyxl"}
    assert not imported & {*unwanted, "sklearn.feature_extraction", "faiss", "flask"}


def test_measurements_are_told_from_embeddings_in_any_container():
    rng = np.random.default_rng(0)
    wide, narrow = rng.normal(size=(50, 384)), rng.normal(size=(50, 32))
    unit = narrow / np.linalg.norm(narrow, axis=1, keepdims=True)
    for container in (np.array, pd.DataFrame):
        found = [
            as_dataset(container(X)).is_tabular for X in (narrow, 1.0 * (wide > 0), wide, unit)
        ]
        assert found == [True, True, False, False]
    assert as_dataset(mixed()).is_tabular and not as_dataset(mixed()["note"]).is_tabular
