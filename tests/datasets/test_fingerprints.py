"""A fingerprint tells samples apart, and stays the same however they are saved."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support.verdicts import FORMATS, read

from sgr_cli import load_dataset
from sgr_cli.correction.verdicts import read_verdicts
from sgr_cli.datasets.fingerprints import fingerprints

pytestmark = pytest.mark.usefixtures("sgr")  # for its temporary folder

MIXED = pd.DataFrame(
    {
        "mass": np.random.default_rng(0).normal(size=5) * [1e-3, 0.01, 1, 1e4, 1e12],
        "code": ["007", "12", "1.50", "", "1e3"],
        "seen": ["2024-01-31", "2024-02-01", "", "2023-12-05", "2024-03-03 14:05:09"],
        "wild": [True, False, True, True, False],
        "note": ['a "b", c', "two\nlines", "Zoë", "NA", "80%"],
        "label": ["cat", "dog", "", "cat", "dog"],
    }
)


def tolerant_hashes(source):
    return fingerprints(read(source)).astype("U13").tolist()


def column(cells, name="x"):
    Path("t.csv").write_text("\n".join([f"{name},label", *(f"{x},a" for x in cells)]), "utf-8")
    return "t.csv"


def test_a_fingerprint_is_the_same_in_each_format_and_with_any_label_or_option():
    MIXED.to_csv("t.csv", index=False)
    first = fingerprints(read("t.csv")).tolist()
    assert len(set(first)) == 5 and all(re.fullmatch("g[0-9a-f]{24}", each) for each in first)
    for ending in ("xlsx", "parquet", "tsv"):
        FORMATS[ending].write(MIXED.iloc[::-1, ::-1].assign(label="eel", empty=""), f"t.{ending}")
        assert tolerant_hashes(f"t.{ending}") == tolerant_hashes("t.csv")[::-1]
    assert fingerprints(load_dataset("t.csv", drop=["mass", "seen"], id="note")).tolist() == first


def test_the_tolerant_hash_survives_how_excel_rewrites_cells():
    Path("a.csv").write_text(
        "x,y,on,ok,label\n0.012345678912345678,007,2024-01-31,true,a\n", "utf-8"
    )
    Path("b.csv").write_text("x;y;on;ok;label\r\n0,0123456789123457;7;31.01.24;TRUE;a\r\n", "utf-8")
    assert tolerant_hashes("a.csv") == tolerant_hashes("b.csv")


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_the_tolerant_hash_survives_libreoffice(tmp_path):
    MIXED.to_csv("t.csv", index=False)
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--infilter=CSV:44,34,76", "--convert-to", "csv"]
    subprocess.run([*command, "--outdir", "saved", "t.csv"], check=True, capture_output=True)
    assert tolerant_hashes("saved/t.csv") == tolerant_hashes("t.csv")


def test_an_arrays_fingerprints_tell_its_rows_apart_in_any_storage():
    X = np.vstack([np.eye(4), -np.eye(4), np.zeros(4), np.full(4, 0.25)])
    np.save("y.npy", np.arange(10) % 2)
    np.save("single.npy", X.astype(np.float32))
    sparse.save_npz("sparse.npz", sparse.csr_array(X))
    found = [fingerprints(load_dataset(x, labels="y.npy")) for x in ("single.npy", "sparse.npz")]
    assert (found[0] == found[1]).all() and len(set(found[0])) == 10


@pytest.mark.parametrize(
    "cells",
    [
        ["40.7127761", "40.7127762", "40.712776100000006"],
        ["1700000000.123456", "1700000000.123457"],
        ["912345678901234497", "912345678901234498"],
        ["7", "007", "", "None"],
        ["01/02/2024", "02/01/2024", "2024-01-02", "2024-02-01", "1924-02-01"],
    ],
)
def test_every_digit_counts(cells):
    assert len(set(fingerprints(read(column(cells))))) == len(cells)


def test_every_digit_of_an_array_counts():
    np.savez("X.npz", X=[[40.7127761], [40.7127762]], y=[0, 1])
    assert len(set(fingerprints(read("X.npz")))) == 2


@pytest.mark.parametrize("name", ["NO", "index", "nr"])
def test_a_feature_counts_whatever_its_name(name):
    assert len(set(tolerant_hashes(column([0.5, 1.5, 2.5], name)))) == 3


def test_a_date_is_read_whatever_the_other_rows_hold():
    dates = ["01/02/2024", "03/04/2024", "13/02/2024"]
    assert tolerant_hashes(column(dates))[:2] == tolerant_hashes(column(dates[:2]))
    spellings = ["2001-02-24", "2/24/2001", "24/02/01", "24.2.2001"]
    assert len(set(tolerant_hashes(column(spellings)))) == 1


def test_a_table_of_paths_covers_its_images():
    found = []
    for pixels in (b"abcd", b"abce"):
        Path("1.pgm").write_bytes(b"P5 2 2 255 " + pixels)
        found += tolerant_hashes(column(["1.pgm"], "file"))
    assert found[0] != found[1]


def test_the_fingerprints_that_people_have_stored_never_change():
    np.savez("X.npz", X=[[0.1, 0, 3], [1, 1, 1]], y=[0, 1])
    Path("im/cat").mkdir(parents=True)
    Path("im/cat/1.pgm").write_bytes(b"P5 2 2 255 abcd")
    for source, name, stored in [
        ("X.npz", "0", ["f1c71449aa674", "g30f1b84e10ff30f1b84e10ff"]),
        ("im", "cat/1.pgm", ["f0f592c4264e1", "g0f592c4264e10f592c4264e1"]),
    ]:
        for fingerprint in stored:
            Path("v.csv").write_text(f"sample,label,fingerprint\n{name},1,{fingerprint}", "utf-8")
            assert [each.row for each in read_verdicts([Path("v.csv")], read(source))] == [0]
