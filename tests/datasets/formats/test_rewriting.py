"""Writing corrections back to a file or to the parts of a folder."""

import json
from pathlib import Path

import openpyxl
import pytest
from support.table_formats import PETS, SMALL_FRAME, rewrite_file, save_table, text_rows
from support.verdicts import load_with_datasets

from sgr_cli import load_dataset
from sgr_cli.common.errors import InputError
from sgr_cli.datasets.formats import read_table
from sgr_cli.datasets.formats.rewriting import rewrite_table


def test_a_source_that_changed_since_it_was_read_is_refused():
    PETS.to_csv("t.csv", index=False)
    table = read_table(Path("t.csv"))
    PETS[1:].to_csv("t.csv", index=False)
    with pytest.raises(InputError, match="has changed"):
        rewrite_table(table, 1, {}, {0})


@pytest.mark.parametrize("name", ["t.jsonl", "t.xlsx"])
def test_rows_can_be_dropped_when_the_first_column_has_a_missing_cell(name):
    records = [{"x": 1, "label": "a"}, {"label": "b"}, {"x": 3, "label": "c"}]
    Path("t.jsonl").write_text("\n".join(map(json.dumps, records)))
    book = openpyxl.Workbook()
    for row in [["x", "label"], *([record.get("x"), record["label"]] for record in records)]:
        book.active.append(row)
    book.save("t.xlsx")
    assert text_rows(read_table(rewrite_file(name, {}, {2}))) == [["1", "a"], ["", "b"]]


def fix(sgr, source, out, verdicts, status=0):
    Path("verdicts.csv").write_text(f"sample,label,drop\n{verdicts}\n")
    return sgr("fix", source, "--reviewed", "verdicts.csv", "--out", out, status=status)


@pytest.mark.parametrize("ending", ["csv", "csv.gz", "jsonl", "parquet", "xlsx"])
def test_a_fix_keeps_the_layout_and_may_label_a_part_without_labels(sgr, ending):
    (
        save_table(f"set/a/train.{ending}", SMALL_FRAME[:2]),
        save_table(f"set/b/train.{ending}", SMALL_FRAME[2:4]),
    )
    save_table(f"set/test.{ending}", SMALL_FRAME[4:].drop(columns="label"))
    fix(sgr, "set", "fixed", "2,b,\n5,,True")
    assert load_dataset("fixed").target.tolist() == [*"abbb", ""]
    assert (
        Path(f"fixed/a/train.{ending}").read_bytes() == Path(f"set/a/train.{ending}").read_bytes()
    )
    if ending in ("parquet", "xlsx"):
        assert "add an empty one" in fix(sgr, "set", "more", "5,a,", status=2).err
        assert not Path("more").exists()
    else:
        fix(sgr, "set", "more", "5,a,")
        assert load_dataset("more").target.tolist() == [*"abab", "", "a"]


def test_hugging_face_loads_a_fixed_folder_of_compressed_parts(sgr):
    (
        save_table("packed/train.csv.gz", SMALL_FRAME[:4]),
        save_table("packed/test.csv.gz", SMALL_FRAME[4:]),
    )
    fix(sgr, "packed", "fixed", "0,b,\n4,,True")
    loaded = load_with_datasets("./fixed")
    assert [list(loaded[x]["label"]) for x in ("train", "test")] == [list("bbab"), ["b"]]
