"""Typed columns, ids, and the formats that must all give one result."""

import json
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet
from sklearn.datasets import load_wine

from sgr_cli import load_dataset
from sgr_cli.common import limits
from sgr_cli.common.errors import InputError
from sgr_cli.datasets import as_dataset, read_labels, read_samples
from sgr_cli.datasets.dataset import format_row
from sgr_cli.datasets.digests import checksum
from sgr_cli.datasets.options import DataSection
from sgr_cli.datasets.tables.ids import unique_names

N = 60
RNG = np.random.default_rng(0)
WORDS = ["the", "bird", "was", "seen,", "at", "dusk;", '"far"', "from\nland"]
MIXED = pd.DataFrame(
    {
        "ring_id": [f"R{n:03}" for n in RNG.permutation(N)],
        "mass": np.where(np.arange(N) % 7, RNG.normal(4000, 500, N).round(2), np.nan),
        "island": RNG.choice(["Biscoe", "Dream", None], N),
        "tagged": RNG.random(N) < 0.5,
        "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.integers(0, 300, N), "D"),
        "notes": [" ".join(RNG.choice(WORDS, 8)) for _ in range(N)],
        "label": RNG.choice(["Adelie", "Gentoo", None], N),
    }
)
ROLES = ["id", "number", "category", "category", "date", "text", "label"]
SAVERS = {
    "t.csv": lambda frame, path: frame.to_csv(path, index=False),
    "de.csv": lambda x, path: x.to_csv(
        path, index=False, sep=";", decimal=",", date_format="%d.%m.%Y", na_rep="#N/A"
    ),
    "t.xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2, startcol=1),
    "t.parquet": lambda frame, path: frame.to_parquet(path),
    "t.jsonl": lambda x, path: x.to_json(path, orient="records", lines=True, date_format="iso"),
}


def saved(folder, frame, name="t.csv"):
    SAVERS[name](frame, folder / name)
    return folder / name


def asked(path, train, **options):
    return read_samples(DataSection(source=str(path), **options), train)


def with_column(folder, values, name="x", **options):
    rest = {"other": np.linspace(0.5, 9, len(values)), "label": "a"}
    return load_dataset(saved(folder, pd.DataFrame({name: values, **rest})), **options)


@pytest.mark.parametrize("name", SAVERS)
def test_every_format_gives_the_values_that_were_saved(tmp_path, name):
    dataset = load_dataset(saved(tmp_path, MIXED, name))
    assert [dataset.roles[column] for column in MIXED] == ROLES
    expected = MIXED.iloc[:, 1:-1].astype({"tagged": str})
    for column, values in expected.items():
        assert dataset.samples[column].dropna().tolist() == values.dropna().tolist()
        assert dataset.samples[column].isna().tolist() == values.isna().tolist()
    assert dataset.names == MIXED.ring_id.tolist()
    assert dataset.target.tolist() == MIXED.label.fillna("").tolist()
    np.testing.assert_array_equal(dataset.data, MIXED[["mass"]])
    assert checksum(dataset) == checksum(load_dataset(saved(tmp_path, MIXED)))
    assert format_row(dataset, 0)["mass"] == "" and format_row(dataset, 0)["seen"] == str(
        MIXED.seen[0].date()
    )


def test_a_frame_in_memory_is_typed_as_its_file_is(tmp_path):
    from_file = load_dataset(saved(tmp_path, MIXED)).samples
    pd.testing.assert_frame_equal(as_dataset(MIXED.drop(columns="label")).samples, from_file)
    assert as_dataset(MIXED.notes.astype("category")).roles == {"notes": "text"}
    assert as_dataset(pd.DataFrame({7: pd.Categorical([1, 2, 1])})).roles == {"7": "category"}


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("sample_id", np.arange(N) * 7 + 1000, "id"),
        ("PassengerId", RNG.permutation(N) + 1, "id"),
        ("x", np.arange(N) + 1, "id"),
        ("x", RNG.permutation(N), "id"),
        ("x", np.delete(np.arange(N), [0, 1, 30]), "id"),
        ("record", np.arange(N) + 1001, "id"),
        ("x", [f"wine-{n}" for n in range(N)], "id"),
        ("x", [f"Patient {n}" for n in range(N)], "id"),
        ("x", [f"{n * 7919**9:x}" for n in range(N)], "id"),
        ("url", [f"https://shop.example/{WORDS[n % 3]}/{n}" for n in range(N)], "text"),
        ("x", [f"{chr(103 + n % 20) * 5}-site{n}.example" for n in range(N)], "text"),
        ("income", np.sort(RNG.choice(10**6, N, replace=False)), "number"),
        ("wavelength", np.arange(N) * 5 + 400, "number"),
        ("year", np.arange(N) + 1950, "number"),
        ("age", np.arange(N) + 1, "number"),
        ("acid", RNG.permutation(N) + 200, "number"),
        ("price_index", RNG.choice(10**4, N, replace=False), "number"),
        ("index", np.sort(RNG.random(N)), "number"),
        ("shop_id", np.arange(N) % 5, "number"),
        ("x", ["1.5", "?", "NA", "NULL"] * 15, "number"),
        ("x", ["0", "1", "2", "3+"] * 15, "category"),
        ("x", ["1st", "2nd", "3rd"] * 20, "category"),
        ("x", ["1 day", "2 days", "1 week"] * 20, "category"),
        ("x", ["18-25", "26-35"] * 30, "category"),
        ("x", ["1.2.10", "1.3.1"] * 30, "category"),
        ("x", ["Jan 5, 2020", "Feb 6, 2020", "never"] * 20, "category"),
        ("x", [f"今天的天气很好我们去公园{chr(0x4E00 + n)}" for n in range(N)], "text"),
        ("x", [f"{n} people came to the talk" for n in range(N)], "text"),
        ("x", pd.date_range("2020-01-01", periods=N), "date"),
    ],
)
def test_roles(tmp_path, caplog, name, values, role):
    dataset = with_column(tmp_path, values, name)
    assert dataset.roles[name] == role
    assert (name in dataset.samples) == (role != "id") == ("is not a feature" not in caplog.text)


def test_a_running_number_is_no_feature_unless_it_is_kept(tmp_path):
    wine = load_wine(as_frame=True)
    frame = wine.data.assign(label=wine.target).rename_axis("sample_id").reset_index()
    path = saved(tmp_path, frame)
    np.testing.assert_array_equal(load_dataset(path).data, wine.data)
    np.testing.assert_array_equal(load_dataset(path, keep="sample_id").data, frame.iloc[:, :-1])


@pytest.mark.parametrize("save", ["to_csv", "to_excel", "to_parquet"])
def test_a_saved_index_names_the_samples(tmp_path, save):
    frame = MIXED[["mass", "island"]].assign(label="a").sample(frac=1, random_state=0)
    path = tmp_path / f"t.{save[3:].replace('excel', 'xlsx')}"
    getattr(frame, save)(path)
    assert load_dataset(path).names == list(map(str, frame.index))


@pytest.mark.parametrize("name", ["id", "sample_id", "x"])
@pytest.mark.parametrize("added", ["", "3"])
def test_a_blank_or_repeated_id_leaves_the_other_names_alone(tmp_path, name, added):
    ids = [str(n) for n in range(1, 31)]
    dataset = with_column(tmp_path, [*ids, added], name)
    assert dataset.names[3:30] == ids[3:] and len(set(dataset.names)) == 31
    assert [i for i, x in enumerate(dataset.names) if "row" in x] == ([2, 30] if added else [30])


@given(ids=st.lists(st.sampled_from(["", "1", "2", "row 0", "row 1", "1 (row 0)", "1 (row 2)"])))
def test_no_two_samples_share_a_name(ids):
    assert len(set(unique_names(ids)) - {""}) == len(ids)


def test_ids_that_differ_in_case_are_two_columns(tmp_path):
    path = saved(tmp_path, MIXED[["mass", "label"]].assign(ID=np.arange(N) * 13, id=np.arange(N)))
    assert load_dataset(path).names[:2] == ["0", "1"]
    assert load_dataset(path, id="ID").names[:2] == ["0", "13"]
    assert list(load_dataset(path).samples) == ["mass"]


def test_without_features_no_cell_is_refused_and_the_names_are_the_same(tmp_path):
    path = saved(tmp_path, MIXED.assign(seen="01/02/2024"))
    dataset = read_labels(DataSection(source=str(path)))
    assert dataset.names == MIXED.ring_id.tolist()
    assert dataset.target.tolist() == MIXED.label.fillna("").tolist()


def test_a_column_named_split_is_the_split_if_it_holds_splits(tmp_path):
    frame = pd.DataFrame({"x": [1, 5, 2], "Split": ["train", "Test", "train"], "label": "a"})
    for dataset in (load_dataset(saved(tmp_path, frame)), as_dataset(frame[["x", "Split"]])):
        assert list(dataset.splits) == ["train", "test", "train"] and list(dataset.samples) == ["x"]
    assert load_dataset(saved(tmp_path, frame), keep="split").splits is None
    assert load_dataset(saved(tmp_path, frame.assign(Split=list("lrl")))).splits is None
    with pytest.raises(InputError, match=r"'extra'.*--drop"):
        load_dataset(saved(tmp_path, frame.assign(Split=["train", "test", "extra"])))


def test_a_category_is_one_level_in_any_letter_case():
    first = as_dataset(pd.DataFrame({"sex": ["MALE", "male", "Female", "male"]}))
    assert first.samples["sex"].tolist() == ["male", "male", "Female", "male"]
    second = as_dataset(pd.DataFrame({"sex": ["female", "Male"]}), like=first)
    assert second.samples["sex"].tolist() == ["Female", "male"]


def test_texts_and_arrays_with_blanks_are_tables():
    assert as_dataset(["a1", "b2", None]).roles == {"text": "text"}
    assert list(as_dataset([[1, "a"], [np.nan, "b"]]).roles.values()) == ["number", "category"]


def test_groups_and_splits_are_no_features(tmp_path):
    frame = pd.DataFrame({"x": [1, 5, 2, 7], "who": ["a", "", "a", ""], "label": "a"})
    path = saved(tmp_path, frame.assign(part=["Train", "dev", "test", "validation"]))
    dataset = load_dataset(path, group="who", split="part")
    assert list(dataset.roles.values()) == ["number", "group", "label", "split"]
    assert dataset.groups.tolist() == [0, 1, 0, 2]
    assert dataset.splits.tolist() == ["train", "val", "test", "val"]
    np.save(tmp_path / "x.npy", np.eye(4))
    apart = load_dataset(tmp_path / "x.npy", labels=path, group="who", split="part")
    assert (apart.groups == dataset.groups).all() and (apart.splits == dataset.splits).all()
    with pytest.raises(InputError, match=r"row 0.*'a'.*train, val or test"):
        load_dataset(path, split="who")


def test_the_only_column_is_a_feature_though_it_names_the_rows(tmp_path, caplog):
    frame = pd.DataFrame({"id": range(N), "site": MIXED.ring_id + ".example", "label": "a"})
    assert load_dataset(saved(tmp_path, frame)).roles["site"] == "text"
    assert "no other feature" in caplog.text


def test_options_overrule_guesses(tmp_path):
    path = saved(tmp_path, MIXED.assign(x=np.arange(N), right="Adelie"))
    dataset = load_dataset(path, id="Notes", drop=["seen", "ring_id"], truth="right")
    assert list(dataset.samples) == ["mass", "island", "tagged", "x"]
    assert dataset.names == MIXED.notes.tolist() and set(dataset.truth) == {"Adelie"}
    for options in ({"id": "nope"}, {"drop": "nope"}, {"truth": "nope"}):
        with pytest.raises(InputError, match="no column 'nope'"):
            load_dataset(path, **options)
    assert ((load_dataset(path, truth="island").true_labels < 0) == MIXED.island.isna()).all()


@pytest.mark.parametrize("usual", [np.arange(N) * 1.5, np.arange(N) % 3])
@pytest.mark.parametrize("stray", ["12 kg", "twelve", "1O", "<5", "inf", "#DIV/0!"])
def test_a_stray_among_numbers_is_a_blank_with_a_notice(tmp_path, caplog, usual, stray):
    read = with_column(tmp_path, [*usual[:5], stray, *usual[5:]]).samples["x"]
    np.testing.assert_array_equal(read, np.insert(usual * 1.0, 5, np.nan))
    assert stray in caplog.text


def test_a_column_in_two_units_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"'x'.*line 2 has '0 kg'.*--drop"):
        with_column(tmp_path, [f"{n} g" if n % 3 else f"{n} kg" for n in range(N)])


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["3,750", "39.1"], [3750, 39.1]),
        (["3.750", "39,1"], [3750, 39.1]),
        (["1.200", "3.750", "950.000"], [1.2, 3.75, 950]),
        (["$1,200.50", "-$3"], [1200.5, -3]),
        (["1 year", "2 years"], [1, 2]),
        (["80%", "2.5%"], [80, 2.5]),
        (["−1", "٣"], [-1, 3]),
        (["950", "1.200", "3.750"], None),
        (["1,200", "30"], None),
        (["1,5", "2.5"], None),
    ],
)
def test_marks_in_numbers_are_read_or_their_doubt_is_named(tmp_path, cells, numbers):
    pd.DataFrame({"x": cells, "label": "a"}).to_csv(tmp_path / "t.tsv", sep="\t", index=False)
    if numbers:
        assert load_dataset(tmp_path / "t.tsv").data.ravel().tolist() == numbers
    else:
        with pytest.raises(InputError, match="decimals or for thousands"):
            load_dataset(tmp_path / "t.tsv")


@pytest.mark.parametrize(
    ("trained", "query", "outcome"),
    [
        ("900 g", "3700 g", 3700),
        ("900 g", "3.7 kg", "not in g"),
        ("80%", "0.8", "not in %"),
        ("0,8", "80%", "without a unit"),
        ("3.700,5", "3.700", 3700),
        ("3.700,5", "3.75", 3.75),
        ("3700.5", "3,700", "thousands"),
    ],
)
def test_queries_have_the_training_tables_units_and_marks(tmp_path, trained, query, outcome):
    (tmp_path / "t.csv").write_text(f"x;k;label\n{trained};1;a\n")
    (tmp_path / "q.csv").write_text(f"x;k\n{query};1\n")
    train = load_dataset(tmp_path / "t.csv")
    if isinstance(outcome, str):
        with pytest.raises(InputError, match=outcome):
            asked(tmp_path / "q.csv", train)
    else:
        assert asked(tmp_path / "q.csv", train).samples["x"][0] == outcome


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "t.xlsx"])
def test_a_point_in_a_query_is_never_decimal_by_habit_after_decimal_commas(tmp_path, name):
    train = load_dataset(saved(tmp_path, pd.DataFrame({"x": ["3.700,5"], "label": "a"}), name))
    with pytest.raises(InputError, match="thousands"):
        asked(saved(tmp_path, pd.DataFrame({"x": ["3.700"]}), name), train)


@pytest.mark.parametrize(("rows", "label"), [("1,7,a\n2,9,b\n", None), ("a,1,7\nb,2,9\n", "1")])
def test_queries_without_a_header_may_lack_the_label(tmp_path, rows, label):
    (tmp_path / "t.csv").write_text(rows)
    (tmp_path / "q.csv").write_text("3,4\n")
    train = load_dataset(tmp_path / "t.csv", header=False, label=label)
    assert train.target.tolist() == ["a", "b"]
    assert asked(tmp_path / "q.csv", train, header=False, label=label).data.tolist() == [[3, 4]]
    assert asked(tmp_path / "t.csv", train, header=False, label=label).data.shape == (2, 2)


@pytest.mark.parametrize(
    ("name", "place"), [("t.xlsx", "row 5"), ("t.jsonl", "line 2"), ("t.parquet", "row 2")]
)
def test_every_format_names_a_faulty_place(tmp_path, caplog, name, place):
    frame = pd.DataFrame({"x": ["1", "12 kg", "3"], "label": "a"})
    load_dataset(saved(tmp_path, frame, name))
    assert f"{place} has '12 kg'" in caplog.text


def test_numbers_among_codes_get_a_notice(tmp_path, caplog):
    tickets = [f"A/{n} 21171" if n % 4 == 0 else str(n // 2) for n in range(2 * N)]
    assert with_column(tmp_path, tickets).roles["x"] != "number"
    assert "holds numbers and also cells such as 'A/0 21171'" in caplog.text


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d %H:%M", "%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y", "%m/%d/%y"),
        *("%d.%m.%Y %H:%M:%S", "%m/%d/%Y %I:%M %p", "%d %b %Y", "%d-%b-%y", "%B %d, %Y"),
    ],
)
def test_dates_as_people_write_them(tmp_path, form):
    dates = pd.to_datetime(["2024-02-01", "1999-12-31", "2003-05-04", None])
    read = with_column(tmp_path, dates.strftime(form)).samples["x"]
    assert read[:3].tolist() == dates[:3].tolist() and pd.isna(read[3])


@pytest.mark.parametrize(
    ("dates", "message"),
    [
        (["01/01/2024", "01/02/2024"], r"line 3.*'01/02/2024'.*day or month first"),
        (["13/01/2024", "14/01/2024", "01/13/2024"], "line 4.*another order"),
    ],
)
def test_an_unclear_date_is_never_guessed(tmp_path, dates, message):
    with pytest.raises(InputError, match=message):
        with_column(tmp_path, dates)


@pytest.mark.parametrize("stray", ["2024-02-30", "soon", "45000"])
def test_a_stray_among_dates_is_a_blank_with_a_notice(tmp_path, caplog, stray):
    read = with_column(tmp_path, ["2024-01-01", "2024-01-02", stray]).samples["x"]
    assert read.isna().tolist() == [False, False, True] and f"line 4 has '{stray}'" in caplog.text


@pytest.mark.parametrize("dates", [["12/31/65", "01/13/05"], ["31-Dec-65", "13-Jan-05"]])
def test_a_short_year_is_never_far_in_the_future(tmp_path, dates):
    assert with_column(tmp_path, dates).samples["x"].dt.year.tolist() == [1965, 2005]


def test_queries_take_the_training_tables_roles_and_order_of_dates(tmp_path):
    train = load_dataset(saved(tmp_path, MIXED, "de.csv"))

    def query(text):
        (tmp_path / "q.csv").write_text(text)
        return asked(tmp_path / "q.csv", train)

    queries = query("Seen,island,mass,tagged,ring_id\n01.02.2024,7,,TRUE,R9\n")
    cells = {"mass": "", "island": "7", "tagged": "True", "seen": "2024-02-01"}
    assert list(format_row(queries, 0).items()) == list(cells.items()) and queries.names == ["R9"]
    with pytest.raises(InputError, match=r"lacks columns.*mass"):
        query("island,tagged\nDream,True\n")
    with pytest.raises(InputError, match="'heavy'"):
        query("mass,tagged\nheavy,True\n")


def test_a_column_of_numbers_without_a_name_is_a_feature_of_queries_too(tmp_path):
    (tmp_path / "t.csv").write_text("x,,label\n1,5,a\n2,7,b\n")
    assert asked(tmp_path / "t.csv", load_dataset(tmp_path / "t.csv")).data.tolist() == [
        [1, 5],
        [2, 7],
    ]


def test_queries_of_one_text_column_are_never_split(tmp_path):
    train = load_dataset(saved(tmp_path, MIXED[["notes", "label"]]))
    (tmp_path / "q.csv").write_text('notes\nYes, a; b\n"No, c; d"\n')
    queries = asked(tmp_path / "q.csv", train)
    assert queries.samples.notes.tolist() == ["Yes, a; b", "No, c; d"]


@given(texts=st.lists(st.text('ab ,;"\n|\t'), min_size=2, max_size=6), sep=st.sampled_from(",;\t"))
def test_any_prose_that_pandas_writes_comes_back(tmp_path_factory, texts, sep):
    texts = [f"some words that are plainly prose {text}." for text in texts]
    path = tmp_path_factory.getbasetemp() / "prose.csv"
    pd.DataFrame({"text": texts, "label": "x"}).to_csv(path, index=False, sep=sep)
    assert load_dataset(path).samples.text.tolist() == texts


def test_the_sheet_with_the_labels_is_read(tmp_path, caplog):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"About": ["Birds"]}).to_excel(book, sheet_name="Notes", index=False)
        MIXED[:30].to_excel(book, sheet_name="Train", index=False)
        MIXED[:20].to_excel(book, sheet_name="Test", index=False)
    assert len(load_dataset(tmp_path / "t.xlsx")) == 30 and "sheet 'Train'" in caplog.text
    assert len(load_dataset(tmp_path / "t.xlsx", variable="Test")) == 20


def test_json_keeps_long_ids_and_names_a_bad_line(tmp_path):
    rows = [{"id": 2**60 + 1, "x": 1, "label": 1}, {"x": 2}]
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    dataset = load_dataset(tmp_path / "t.jsonl")
    assert (dataset.names[0], dataset.target.tolist()) == (str(2**60 + 1), ["1", ""])
    (tmp_path / "t.jsonl").write_text('{"x": 1}\n\n[2]\n')
    with pytest.raises(InputError, match="Line 3"):
        load_dataset(tmp_path / "t.jsonl")


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet"])
def test_a_cut_file_is_named(tmp_path, name):
    path = saved(tmp_path, MIXED, name)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match=f"Cannot read .*{name}"):
        load_dataset(path)


def test_small_files_that_would_expand_hugely_are_refused(tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "label", 1
    book.save(tmp_path / "far.xlsx")
    with zipfile.ZipFile(tmp_path / "packed.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 2_000_000)
    text = pa.DictionaryArray.from_arrays(np.zeros(100_000, np.int32), ["x" * 100_000])
    parquet.write_table(pa.table({"label": text}), tmp_path / "text.parquet", store_schema=False)
    parquet.write_table(pa.table({"label": np.zeros(2_000_000)}), tmp_path / "long.parquet")
    monkeypatch.setattr(limits, "TABLE_BYTES", 1_000_000)
    messages = {"far.xlsx": "XFD1048576", "long.parquet": "Too many samples"}
    for name in ("far.xlsx", "packed.xlsx", "text.parquet", "long.parquet"):
        with pytest.raises(InputError, match=messages.get(name, "unpacked")):
            load_dataset(tmp_path / name)


@pytest.mark.parametrize("name", ["adult", "penguins", "titanic"])
def test_ordinary_tables_are_typed_as_pandas_types_them(real_data, name):
    path = real_data(f"tables/{name}.csv")
    frame, dataset = pd.read_csv(path, na_values="?").drop(columns="label"), load_dataset(path)
    np.testing.assert_allclose(dataset.data, frame.select_dtypes("number"))
    assert set(dataset.roles.values()) == {"number", "category", "label"}
    assert dataset.samples.isna().equals(frame.isna())


@pytest.mark.parametrize("options", [{}, {"truth": "gt"}, {"label": "gt"}])
def test_the_news_offer_their_text_alone(real_data, options):
    real_data("samples10000valMed.csv")
    dataset = load_dataset("agnews", **options)
    assert dataset.samples.shape == (10_000, 1) and dataset.roles["text"] == "text"
    if "truth" in options:
        assert (dataset.target != dataset.truth).mean() == pytest.approx(0.198, abs=0.001)


def test_distinct_numbers_that_are_padded_with_zeros_are_ids():
    codes = [f"{7 * n:04}" for n in RNG.permutation(N)]
    frame = pd.DataFrame({"code": codes, "time": codes, "zip": ["01067", "80331"] * (N // 2)})
    assert list(as_dataset(frame).roles.values()) == ["id", "number", "number"]


def test_a_header_that_joined_files_repeat_is_no_sample(tmp_path, caplog):
    (tmp_path / "t.csv").write_text("island,label\nDream,a\nisland,label\nisland,b\n")
    assert load_dataset(tmp_path / "t.csv").target.tolist() == ["a", "b"]
    assert "'island, label'" in caplog.text


def test_numbers_in_lakhs_are_numbers(tmp_path):
    (tmp_path / "t.csv").write_text('pay,label\n"1,00,000",a\n"12,50,000.5",b\n"9,000",b\n')
    assert load_dataset(tmp_path / "t.csv").data.ravel().tolist() == [1e5, 1250000.5, 9000]
