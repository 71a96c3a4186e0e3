"""Reading and writing compressed files."""

import bz2
import gzip
import lzma
import tracemalloc
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from support.table_formats import save_table

from sgr_cli import load_dataset
from sgr_cli.common import limits
from sgr_cli.common.errors import InputError
from sgr_cli.datasets.formats.rewriting import rewrite_table

pytestmark = pytest.mark.usefixtures("sgr")  # for a temporary working folder
CODECS = {".gz": gzip, ".bz2": bz2, ".xz": lzma}


@pytest.mark.parametrize("ending", [*CODECS, ".zip"])
@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "t.parquet"])
def test_a_compressed_table_is_read_and_written_back_compressed(name, ending):
    content, path = save_table(name).read_bytes(), Path(name + ending)
    if ending == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(f"folder/{name}", content)
            archive.writestr(f"__MACOSX/folder/._{name}", "")
    else:
        path.write_bytes(CODECS[ending].compress(content))
    dataset, plain = load_dataset(path), load_dataset(name)
    pd.testing.assert_frame_equal(dataset.samples, plain.samples)
    fixed = Path(f"fixed{dataset.origin.table.extension}")
    fixed.write_bytes(rewrite_table(dataset.origin.table, 2, {0: "b"}, [1]))
    if ending == ".zip":
        content = zipfile.ZipFile(fixed).read(f"folder/{name}")
    else:
        content = CODECS[ending].decompress(fixed.read_bytes())
    assert content == rewrite_table(plain.origin.table, 2, {0: "b"}, [1])
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match="Is it a complete"):
        load_dataset(path)


@pytest.mark.parametrize("name", ["t.csv.gz", "t.zip"])
def test_a_file_that_decompresses_past_the_limit_is_refused_without_being_held(monkeypatch, name):
    Path("t.csv.gz").write_bytes(gzip.compress(b"1,a\n" * 2**18) * 60)
    with zipfile.ZipFile("t.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("t.csv", bytes(60 * 2**20))
    load_dataset(save_table("small.csv.gz"))  # which imports what reading needs
    monkeypatch.setattr(limits, "TABLE_BYTES", 55 * 2**20)
    tracemalloc.start()
    with pytest.raises(InputError, match="Too many bytes"):
        load_dataset(name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 55 * 2**20
