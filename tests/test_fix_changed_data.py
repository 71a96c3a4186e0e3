"""Each verdict reaches its own sample, whatever has happened to the source since."""

import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from sgr_cli import load_dataset
from sgr_cli.audit.fixing import Correction
from sgr_cli.audit.verdict_file import VerdictFile
from sgr_cli.audit.verdicts import Verdict, read_verdicts
from sgr_cli.common.errors import InputError
from sgr_cli.datasets import read_dataset
from sgr_cli.datasets.fingerprints import fingerprints
from sgr_cli.datasets.options import DataSection

STORED = Path(__file__).parent / "stored_verdicts"
CLASSES = ["cat", "dog", "eel"]
DROP = None
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "tsv": lambda frame, path: frame.to_csv(path, index=False, sep="\t"),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path, index=False),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "json": lambda frame, path: frame.to_json(path, orient="records"),
}
READERS = {
    "csv": pd.read_csv,
    "tsv": lambda path: pd.read_csv(path, sep="\t"),
    "xlsx": lambda path: pd.read_excel(path, engine="calamine").dropna(how="all"),
    "parquet": pd.read_parquet,
    "jsonl": lambda path: pd.read_json(path, lines=True),
    "json": pd.read_json,
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(source):
    return read_dataset(DataSection(source=str(source)), features=False)


def review(source, said, path="v.csv"):
    """`said` has a label, or DROP, for some rows."""
    file = VerdictFile(Path(path), read(source))
    for row, label in said.items():
        file.record(Verdict(row, file.given[row], label, label is DROP, "suspect"))


def fixed(source, out=None):
    dataset, out = read(source), Path(out or f"fixed{Path(source).suffix}")
    content = Correction.of(dataset, read_verdicts([Path("v.csv")], dataset), {}).content()
    out.write_bytes(content)
    return READERS[out.suffix[1:]](out)


def rows_of(frame):
    return list(zip(frame.x, frame.label.fillna(""), strict=True))


def by_hand(frame, said):
    """The frame's index says which sample each row is."""
    pairs = zip(frame.index, frame.x, frame.label.fillna(""), strict=True)
    return [(x, said.get(at, label)) for at, x, label in pairs if said.get(at, label) is not DROP]


def random_verdicts(rng, n_rows, count):
    rows = rng.choice(n_rows, count, replace=False).tolist()
    return {row: [*CLASSES, DROP][rng.integers(4)] for row in rows}


def without_copies_column():
    """As when a few rows are taken from an audit's CSV."""
    pd.read_csv("v.csv", dtype=str).drop(columns="copies").to_csv("v.csv", index=False)


@pytest.mark.parametrize("ending", WRITERS)
@pytest.mark.parametrize("ids", ["none", "kept", "renumbered"])
def test_random_changes_give_the_right_table_or_a_refusal(ending, ids):
    source, n_refused = f"t.{ending}", 0
    for seed in range(5):
        rng = np.random.default_rng([seed, len(ending), len(ids)])
        Path("v.csv").unlink(missing_ok=True)
        whole = pd.DataFrame(
            {"x": rng.permutation(30) / 8, "label": np.sort(rng.choice(CLASSES, 30))}
        )
        whole.loc[rng.choice(30, 3), "label"] = None
        if ids != "none":
            whole.insert(0, "id", range(1, 31))
        WRITERS[ending](whole[:24], source)
        said = random_verdicts(rng, 24, 8)
        review(source, said)

        kept = np.flatnonzero(rng.random(30) > rng.choice([0.05, 0.3, 0.8]))
        order = np.concatenate([kept, rng.choice(kept, 3)])
        changed = whole.iloc[rng.permutation(order) if seed else order]
        if ids == "renumbered":
            changed = changed.assign(id=range(1, len(changed) + 1))
        WRITERS[ending](changed, source)
        try:
            found = rows_of(fixed(source))
        except InputError as error:
            assert "are gone" in str(error) and len(set(said) - set(kept)) > 1
            n_refused += 1
            continue
        # Of a row and its repetitions, exactly one takes the verdict.
        once = changed.set_axis(np.where(changed.index.duplicated(), -1, changed.index))
        assert Counter(found) == Counter(by_hand(once, said))
        single = set(changed.x.drop_duplicates(keep=False))
        assert [x for x in found if x[0] in single] == [
            x for x in by_hand(once, said) if x[0] in single
        ]
    assert n_refused < 4


@pytest.mark.parametrize("seed", range(40))
def test_among_identical_samples_each_verdict_counts_once(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.integers(0, 5, 16) + 0.5, "label": rng.choice(CLASSES, 16)})
    frame.to_csv("t.csv", index=False)
    said = random_verdicts(rng, 16, 7)
    review("t.csv", said)
    right = by_hand(frame, said)
    assert rows_of(fixed("t.csv", "once.csv")) == right
    assert Counter(rows_of(fixed("once.csv"))) == Counter(right)
    frame.sample(frac=1, random_state=seed).to_csv("t.csv", index=False)
    assert Counter(rows_of(fixed("t.csv"))) == Counter(right)


@pytest.mark.parametrize("seed", range(20))
def test_a_review_goes_on_after_a_fix(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.integers(0, 8, 20) + 0.5, "label": rng.choice(CLASSES, 20)})
    frame.to_csv("t.csv", index=False)
    review("t.csv", random_verdicts(rng, 20, 5))
    once = fixed("t.csv", "once.csv")
    judged = VerdictFile(Path("v.csv"), read("once.csv")).verdicts
    said = {row: x for row, x in random_verdicts(rng, len(once), 6).items() if row not in judged}
    review("once.csv", said)
    assert Counter(rows_of(fixed("once.csv"))) == Counter(by_hand(once, said))


def test_a_dropped_copy_is_not_dropped_again_where_the_file_does_not_count_copies():
    Path("t.csv").write_text("x,label\n1,cat\n1,cat\n2,dog\n3,cat\n", "utf-8")
    review("t.csv", {0: DROP, 3: "dog"})
    without_copies_column()
    once = rows_of(fixed("t.csv", "once.csv"))
    assert once == rows_of(fixed("once.csv")) == [(1, "cat"), (2, "dog"), (3, "dog")]


def test_a_removed_samples_verdict_never_passes_to_its_copy(caplog):
    for header, rows in [
        ("x,label", ["1,cat", "1,dog", "2,cat", "3,dog"]),
        ("x,label", ["1,cat", "1,cat", "2,cat", "3,dog"]),
        ("id,x,label", ["a,1,cat", "b,1,cat", "c,2,cat", "d,3,dog"]),
    ]:
        Path("v.csv").unlink(missing_ok=True)
        Path("t.csv").write_text("\n".join([header, *rows]), "utf-8")
        review("t.csv", {0: "eel", 2: "dog"})
        Path("t.csv").write_text("\n".join([header, *rows[1:]]), "utf-8")
        caplog.clear()
        assert fixed("t.csv").label.tolist() == [rows[1][-3:], "dog", "dog"]
        assert re.search(r"not applied.*: 1 \([0a]\)", caplog.text)


def test_a_sample_keeps_its_verdict_by_its_id_when_cells_are_edited():
    Path("t.csv").write_text("id,x,label\n1,5,cat\n2,6,cat\n3,7,dog\n", "utf-8")
    review("t.csv", {0: "dog", 1: DROP})
    Path("t.csv").write_text("id,x,y,label\n3,7,a,dog\n1,55,b,cat\n2,6,c,cat\n", "utf-8")
    assert rows_of(fixed("t.csv")) == [(7, "dog"), (55, "dog")]


def test_an_index_that_was_counted_anew_names_no_sample():
    frame = pd.DataFrame({"x": [5, 6, 7, 8], "label": "cat"})
    frame.to_csv("t.csv")
    review("t.csv", {0: "dog", 1: DROP})
    frame.drop(index=1)[::-1].reset_index(drop=True).to_csv("t.csv")
    assert rows_of(fixed("t.csv")) == [(8, "cat"), (7, "cat"), (5, "dog")]


@pytest.mark.parametrize("row", [",9,cat", "2,9,cat"])
def test_a_blank_or_repeated_id_moves_no_verdict(row):
    Path("t.csv").write_text("id,x,label\n1,5,cat\n2,6,cat\n3,7,cat\n", "utf-8")
    review("t.csv", {1: "dog", 2: DROP})
    Path("t.csv").write_text(f"id,x,label\n{row}\n1,5,cat\n2,6,cat\n3,7,cat\n", "utf-8")
    assert rows_of(fixed("t.csv")) == [(9, "cat"), (5, "cat"), (6, "dog")]


def test_a_typed_verdict_on_a_repeated_id_is_refused_with_a_mend_that_works():
    Path("t.csv").write_text("id,x,label\n1,5,cat\n2,6,cat\n2,7,cat\n", "utf-8")
    Path("v.csv").write_text("sample,label\n2,dog\n", "utf-8")
    with pytest.raises(InputError, match=r"ambiguous.*'2 \(row 1\)'"):
        fixed("t.csv")
    Path("v.csv").write_text("sample,label\n2 (row 1),dog\n", "utf-8")
    assert fixed("t.csv").label.tolist() == ["cat", "dog", "cat"]


def test_verdicts_on_other_data_are_refused():
    Path("t.csv").write_text("x,label\n5,cat\n6,cat\n7,dog\n", "utf-8")
    review("t.csv", {0: "dog", 1: "dog", 2: DROP})
    Path("t.csv").write_text("x,label\n1,cat\n2,cat\n3,dog\n", "utf-8")
    with pytest.raises(InputError, match=r"3 of the 3 verdicts .* gone .* other data"):
        fixed("t.csv")


STORED_VERDICTS = [
    Verdict(30, "finch", "heron", picked="suspect"),
    Verdict(3, "gull", "finch", picked="suspect"),
    Verdict(17, "heron", drop=True, picked="suspect"),
    Verdict(21, "gull", "gull", picked="random"),
    Verdict(5, "finch", picked="suspect"),
    Verdict(25, "heron", "-ve", picked="suspect"),
    Verdict(8, None, "finch", picked="unlabelled"),
]


@pytest.mark.parametrize("name", ["format-1.csv", "format-2.csv"])
def test_what_a_released_review_wrote_opens_whole(name):
    assert read_verdicts([STORED / name], load_dataset(STORED / "birds.csv")) == STORED_VERDICTS


def test_a_review_adds_the_fingerprints_to_format_1():
    shutil.copyfile(STORED / "format-1.csv", "v.csv")
    VerdictFile(Path("v.csv"), load_dataset(STORED / "birds.csv")).save()
    assert pd.read_csv("v.csv").equals(pd.read_csv(STORED / "format-2.csv"))
    pd.read_csv(STORED / "birds.csv")[::-1].to_csv("t.csv", index=False)
    found = read_verdicts([Path("v.csv")], read("t.csv"))
    assert [35 - each.row for each in found] == [each.row for each in STORED_VERDICTS]


@pytest.mark.parametrize("change", ["sorted", "cut", "fixed"])
def test_format_1_is_refused_once_the_rows_have_moved(change):
    shutil.copyfile(STORED / "format-1.csv", "v.csv")
    birds = pd.read_csv(STORED / "birds.csv")
    changed = {"sorted": birds.sort_values("beak"), "cut": birds[2:]}
    changed.get(change, fixed(STORED / "birds.csv")).to_csv("t.csv", index=False)
    with pytest.raises(InputError, match="as it was reviewed") as refusal:
        fixed("t.csv")
    assert not re.search("delete|remove", str(refusal.value))


def test_format_1_opens_where_samples_or_labels_are_now_read_otherwise():
    frame = pd.DataFrame({"x": [5, 6, 7, 8, 9], "label": [0, 1, 2, -1, 0]}, index=range(1, 6))
    frame.to_parquet("t.parquet")
    header = "sample,label,drop,picked,given,review_step"
    Path("v.csv").write_text(f"{header}\n1,2,,suspect,1,1\n3,0,,suspect,-1,2\n", "utf-8")
    assert fixed("t.parquet").label.tolist() == [0, 2, 2, 0, 0]


MIXED = pd.DataFrame(
    {
        "mass": np.random.default_rng(0).normal(size=5) * [1e-7, 0.01, 1, 1e4, 1e12],
        "code": ["007", "12", "1.50", "", "1e3"],
        "seen": ["2024-01-31", "2024-02-01", "", "2023-12-05", "2024-03-03 14:05:09"],
        "wild": [True, False, True, True, False],
        "note": ['a "b", c', "two\nlines", "Zoë", "NA", "80%"],
        "label": ["cat", "dog", "", "cat", "dog"],
    }
)


def test_a_fingerprint_is_the_same_in_each_format_and_with_any_label_or_option():
    MIXED.to_csv("t.csv", index=False)
    first = fingerprints(read("t.csv")).tolist()
    assert len(set(first)) == 5 and all(re.fullmatch("f[0-9a-f]{12}", each) for each in first)
    for ending in ("xlsx", "parquet", "tsv"):
        WRITERS[ending](MIXED.iloc[::-1, ::-1].assign(label="eel", empty=""), f"t.{ending}")
        assert fingerprints(read(f"t.{ending}")).tolist() == first[::-1]
    assert fingerprints(load_dataset("t.csv", drop=["mass", "seen"], id="note")).tolist() == first


def test_a_fingerprint_survives_how_excel_respells_cells():
    Path("a.csv").write_text("x,y,on,ok,label\n0.012345678912,007,2024-01-31,true,a\n", "utf-8")
    Path("b.csv").write_text("x;y;on;ok;label\r\n0,012345679;7;31.01.24;TRUE;a\r\n", "utf-8")
    assert fingerprints(read("a.csv")) == fingerprints(read("b.csv"))


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_a_fingerprint_survives_libreoffice(tmp_path):
    MIXED.to_csv("t.csv", index=False)
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--infilter=CSV:44,34,76", "--convert-to", "csv"]
    subprocess.run([*command, "--outdir", "saved", "t.csv"], check=True, capture_output=True)
    assert (fingerprints(read("saved/t.csv")) == fingerprints(read("t.csv"))).all()


def test_an_arrays_fingerprints_tell_its_rows_apart_in_any_storage():
    X = np.vstack([np.eye(4), -np.eye(4), np.zeros(4), np.full(4, 0.1)])
    np.save("y.npy", np.arange(10) % 2)
    np.save("single.npy", X.astype(np.float32))
    sparse.save_npz("sparse.npz", sparse.csr_array(X))
    found = [fingerprints(load_dataset(x, labels="y.npy")) for x in ("single.npy", "sparse.npz")]
    assert (found[0] == found[1]).all() and len(set(found[0])) == 10
