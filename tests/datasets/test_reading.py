"""Reading a whole source, and the errors for files that cannot be read."""

import json
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from support.tables import MIXED, save_table

from sgr_cli import load_dataset
from sgr_cli.common import limits
from sgr_cli.common.errors import InputError
from sgr_cli.datasets import read_labels
from sgr_cli.datasets.options import DataSection


def test_read_labels_gives_the_same_names_without_parsing_features(tmp_path):
    path = save_table(tmp_path, MIXED.assign(seen="01/02/2024"))
    dataset = read_labels(DataSection(source=str(path)))
    assert dataset.names == MIXED.ring_id.tolist()
    assert dataset.target.tolist() == MIXED.label.fillna("").tolist()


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
def test_a_truncated_file_is_named_in_the_error(tmp_path, name):
    path = save_table(tmp_path, MIXED, name)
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


@pytest.mark.parametrize("options", [{}, {"truth": "gt"}, {"label": "gt"}])
def test_agnews_has_only_its_text_as_a_feature(real_data, options):
    real_data("samples10000valMed.csv")
    dataset = load_dataset("agnews", **options)
    assert dataset.samples.shape == (10_000, 1) and dataset.roles["text"] == "text"
    if "truth" in options:
        assert (dataset.target != dataset.truth).mean() == pytest.approx(0.198, abs=0.001)


def test_a_repeated_header_row_is_skipped(tmp_path, caplog):
    (tmp_path / "t.csv").write_text("island,label\nDream,a\nisland,label\nisland,b\n")
    assert load_dataset(tmp_path / "t.csv").target.tolist() == ["a", "b"]
    assert "'island, label'" in caplog.text
