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
from sgr_cli.datasets.fingerprints import fingerprints

pytestmark = pytest.mark.usefixtures("sgr")  # for its temporary folder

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
        FORMATS[ending].write(MIXED.iloc[::-1, ::-1].assign(label="eel", empty=""), f"t.{ending}")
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


def test_a_date_is_the_same_in_each_countrys_order_and_unlike_other_dates():
    found = []
    for dates in [
        ["2024-01-02", "2024-02-01", "2001-02-24"],
        ["1/2/2024", "2/1/2024", "2/24/2001"],
        ["02/01/24", "01/02/24", "24/02/01"],
        ["2.1.2024", "1.2.2024", "24.2.2001"],
    ]:
        pd.DataFrame({"seen": dates, "label": "cat"}).to_csv("t.csv", index=False)
        found.append(fingerprints(read("t.csv")).tolist())
    assert found == [found[0]] * 4 and len(set(found[0])) == 3


def test_a_fingerprint_survives_the_rounding_of_a_long_number():
    Path("a.csv").write_text("tweet,label\n912345678901234497,a\n", "utf-8")
    Path("b.csv").write_text("tweet,label\n9.12345678901234E+017,a\n", "utf-8")
    assert fingerprints(read("a.csv")) == fingerprints(read("b.csv"))


def test_the_fingerprints_that_people_have_stored_never_change():
    np.savez("X.npz", X=[[0.1, 0, 3], [1, 1, 1]], y=[0, 1])
    Path("im/cat").mkdir(parents=True)
    Path("im/cat/1.pgm").write_bytes(b"P5 2 2 255 abcd")
    found = [str(fingerprints(read(source))[0]) for source in ("X.npz", "im")]
    assert found == ["f1c71449aa674", "f0f592c4264e1"]
