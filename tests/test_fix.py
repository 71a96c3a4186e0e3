"""`sgr fix`: only labels change, and only dropped rows go."""

import csv
import io
import re
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl.styles import Font
from PIL import Image
from pyarrow import parquet
from sklearn.datasets import make_blobs

from sgr_cli import flip_labels, load_dataset
from sgr_cli.datasets.cells import read_cells
from sgr_cli.datasets.rewriting import rewritten

VERDICTS = "sample,label,drop\n0,dog,\n1,dog,\n2,,True\n3,cat,\n"
FRAME = pd.DataFrame({"x": [1.5, 2, 4, 8, 9], "label": ["cat", "dog", "cat", None, "dog"]})
FIXED = ["dog", "dog", "cat", "dog"]


@pytest.fixture
def fix(sgr):
    def run(source, out, *flags, verdicts=VERDICTS, status=0):
        Path("verdicts.csv").write_text(verdicts)
        return sgr("fix", source, "--reviewed", "verdicts.csv", "--out", out, *flags, status=status)

    return run


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_csv_keeps_every_other_byte(fix, encoding, end):
    def content(first, dropped, last):
        rows = ["Pets; by mass", "", "code;mass;note;Label", f'007;1,50;"a;""b""{end}c"; {first} ']
        rows += ['008;2,00;Zoë;"dog"', ";;;", *dropped, f"008;4,0;x{last}", "010;5;x;dog"]
        return end.join(rows).encode(encoding)

    Path("t.csv").write_bytes(before := content('"cat"', ["009;3,10;x;cat"], ""))
    said = fix("t.csv", "fixed.csv")
    assert Path("fixed.csv").read_bytes() == content('"dog"', [], ";cat")
    assert Path("t.csv").read_bytes() == before
    assert "Labels changed: 2 of 5. Samples dropped: 1." in said.out
    assert re.search(r"cat +2 +1 +1 +1 +1\s+dog +2 +0 +1 +0 +3\s+\(no label\) +1 +1", said.out)


cell = st.text('a1 ,;"\n').map(lambda text: f"b{text}.")


@given(
    rows=st.lists(st.lists(cell, min_size=3, max_size=3), min_size=2, max_size=5),
    column=st.integers(0, 2),
    label=cell,
    quoting=st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
)
def test_an_edited_csv_is_what_the_csv_module_writes(
    tmp_path_factory, rows, column, label, quoting
):
    def content(rows):
        text = io.StringIO()
        csv.writer(text, quoting=quoting).writerows([["x", "y", "z"], *rows])
        return text.getvalue().encode()

    for row in rows:
        row[column] = "old"
    path = tmp_path_factory.getbasetemp() / "edited.csv"
    path.write_bytes(content(rows))
    edited = rewritten(read_cells(path, ["xyz"[column]]), column, {1: label}, {0})
    rows[1][column] = label
    assert edited == content(rows[1:])


def test_a_new_class_never_becomes_a_formula(fix):
    FRAME.to_csv("t.csv", index=False)
    fix("t.csv", "fixed.csv", verdicts="sample,label\n0,=1+1\n1,dog")
    assert "1.5,'=1+1\n" in Path("fixed.csv").read_text()


def test_json_lines_keep_their_spelling_and_types(fix):
    def content(first, dropped, last):
        rows = [f'{{"t":"\\"label\\": \\u00e9", "label" : {first},"x":1.50}}', '{"x":2,"label":2}']
        return "\r\n".join([*rows, "", *dropped, f'{{"x":1e1{last}}}', ""]).encode()

    Path("t.jsonl").write_bytes(content(1, ['{"x":3,"label":1}'], ""))
    fix("t.jsonl", "fixed.jsonl", verdicts=VERDICTS.replace("dog", "2").replace("cat", "7"))
    assert Path("fixed.jsonl").read_bytes() == content(2, [], ', "label": 7')


@pytest.mark.parametrize(
    ("dtype", "cat", "dog", "new"),
    [("string", "cat", "dog", "eel"), ("category", "cat", "dog", "eel"), ("Int8", 1, 2, 3)],
)
def test_parquet_keeps_its_schema(fix, dtype, cat, dog, new):
    labels = pd.Series([cat, dog, cat, None, dog], dtype=dtype)
    FRAME.assign(label=labels, small=np.float32(0.1)).to_parquet("t.parquet", compression="zstd")
    fix(
        "t.parquet",
        "f.parquet",
        verdicts=VERDICTS.replace("dog", str(dog)).replace("cat", str(new)),
    )
    before, after = parquet.read_table("t.parquet"), parquet.read_table("f.parquet")
    assert after.schema.equals(before.schema, check_metadata=True)
    assert after.drop(["label"]) == before.drop(["label"]).take([0, 1, 3, 4])
    assert pd.read_parquet("f.parquet").label.tolist() == [dog, dog, new, dog]


def test_a_class_that_parquet_cannot_hold_is_named(fix):
    parquet.write_table(pa.table({"x": [1, 5], "label": [1, 2]}), "t.parquet")
    said = fix("t.parquet", "f.parquet", verdicts="sample,label\n0,eel\n1,2", status=2)
    assert "int64" in said.err and "'eel'" in said.err and not Path("f.parquet").exists()


def workbook(labels):
    book = openpyxl.Workbook()
    book.active["A1"] = "About"
    sheet = book.create_sheet("Pets & co")
    for row in [["Pets"], [], ["x", "label", "code"]]:
        sheet.append(row)
    sheet.merge_cells("A1:C1")
    for x, label in zip(FRAME.x, labels, strict=True):
        sheet.append([x, label, "007"])
    sheet["B4"].font, sheet["A8"].number_format = Font(bold=True), "0.00"
    sheet.row_dimensions[8].height = 40
    return book


def parts(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.mark.parametrize(("cat", "dog"), [("cat", "a <dog>"), (1, 2), ("1", "2"), (True, False)])
def test_a_workbook_keeps_its_other_sheets_and_formats(fix, cat, dog):
    workbook([cat, dog, cat, None, dog]).save("t.xlsx")
    fix("t.xlsx", "f.xlsx", verdicts=VERDICTS.replace("dog", str(dog)).replace("cat", str(cat)))
    sheet = openpyxl.load_workbook("f.xlsx")["Pets & co"]
    rows = [(1.5, dog, "007"), (2, dog, "007"), (8, cat, "007"), (9, dog, "007")]
    assert repr(list(sheet.values)[3:]) == repr(rows)
    assert sheet["B4"].font.bold and sheet["A7"].number_format == "0.00"
    assert sheet.row_dimensions[7].height == 40
    before, after = parts("t.xlsx"), parts("f.xlsx")
    assert [name for name in before if before[name] != after[name]] == ["xl/worksheets/sheet2.xml"]


def test_formulas_keep_their_values_and_their_cells(fix):
    workbook(["cat", "dog", "cat", None, "dog"]).save("t.xlsx")
    content, name = parts("t.xlsx"), "xl/worksheets/sheet2.xml"
    # As a spreadsheet stores a formula that was filled down from the row that will be dropped
    first, later = '<f t="shared" ref="C6:C8" si="0">A6*2</f>', '<f t="shared" si="0"/>'
    for row, formula, value in ((6, first, 8), (7, later, 16), (8, later, 18)):
        new = f'<c r="C{row}">{formula}<v>{value}</v></c>'.encode()
        content[name] = re.sub(f'<c r="C{row}".*?</c>'.encode(), new, content[name])
    with zipfile.ZipFile("t.xlsx", "w") as archive:
        for part, data in content.items():
            archive.writestr(part, data)
    assert "left empty" in fix("t.xlsx", "f.xlsx").err
    fixed = load_dataset("f.xlsx")
    assert (fixed.target.tolist(), fixed.samples.code.tolist()) == (FIXED, [7, 7, 16, 18])
    assert openpyxl.load_workbook("f.xlsx")["Pets & co"]["C8"].value == "=A8*2"


@pytest.mark.parametrize("source", ["X.npy", "t.csv"])
def test_labels_kept_apart_come_back_as_a_labels_file_round_after_round(fix, source):
    np.save("X.npy", FRAME[["x"]])
    FRAME.assign(kind="old").drop(columns="label").to_csv("t.csv", index=False)
    FRAME.label.rename("kind").to_csv("y.csv", index=False)
    assert "--labels 1.csv" in fix(source, "1.csv", "--labels", "y.csv", "--label", "kind").err
    assert load_dataset(source, labels="1.csv", label="kind").target.tolist() == FIXED
    fix(source, "2.csv", "--labels", "1.csv", verdicts="sample,label,drop\n4,cat,\n0,,True")
    fixed = load_dataset(source, labels="2.csv")
    assert (fixed.names, fixed.target.tolist()) == (["1", "3", "4"], ["dog", "cat", "cat"])
    assert fixed.data.ravel().tolist() == [2, 8, 9]


def test_images_get_a_labels_file(fix):
    for name in ("-cat/1.png", "-cat/2.png", "dog/1.png", "dog/2.png"):
        Path("im", name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (2, 2)).save(f"im/{name}")
    fix("im", "labels.csv", verdicts="sample,label,drop\n-cat/2.png,dog,\ndog/1.png,,True")
    fixed = load_dataset("im", labels="labels.csv")
    assert fixed.names == ["-cat/1.png", "-cat/2.png", "dog/2.png"]
    assert fixed.target.tolist() == ["-cat", "dog", "dog"]
    assert "must end in .csv" in fix("im", "fixed", status=2).err


def test_flagged_labels_change_only_on_request_and_never_against_a_verdict(fix, sgr):
    X, truth = make_blobs(300, 4, centers=3, random_state=0)
    given = flip_labels(truth, level=0.1, random_state=0)
    kept, corrected, unseen = np.split(np.flatnonzero(given != truth), [1, 15])
    pd.DataFrame(X).add_prefix("x").assign(label=given).to_csv("t.csv", index=False)
    said = {"sample": [*kept, *corrected], "label": [*given[kept], *truth[corrected]]}
    verdicts = pd.DataFrame(said).to_csv(index=False)
    fix("t.csv", "reviewed.csv", verdicts=verdicts)
    assert np.flatnonzero(pd.read_csv("reviewed.csv").label != given).tolist() == list(corrected)

    assert "not reviewed" in fix("t.csv", "all.csv", "--accept-flagged", verdicts=verdicts).out
    labels = pd.read_csv("all.csv").label.to_numpy()
    assert labels[kept] == given[kept] and (labels[unseen] == truth[unseen]).mean() > 0.8
    sgr("audit", "t.csv", "--reviewed", "verdicts.csv", "--out", "audit.csv")
    assert labels.tolist() == pd.read_csv("audit.csv").sort_values("sample").suggested.tolist()


def test_an_audit_that_cannot_judge_says_so(fix):
    FRAME.to_csv("t.csv", index=False)
    said = fix("t.csv", "fixed.csv", "--accept-flagged")
    assert "too few" in said.err and pd.read_csv("fixed.csv").label.tolist() == FIXED


@pytest.mark.parametrize(
    ("out", "message"),
    [("t.csv", "replace"), ("verdicts.csv", "replace"), ("f.xlsx", "its own format")],
)
def test_a_harmful_or_misleading_output_is_refused(fix, out, message):
    FRAME.to_csv("t.csv", index=False)
    assert message in fix("t.csv", out, status=2).err
    assert pd.read_csv("t.csv").equals(FRAME) and Path("verdicts.csv").read_text() == VERDICTS


def test_a_corpus_joined_by_tabs_keeps_its_quotes_as_text(sgr):
    texts = ['"Great" it was', '"no end to this', "so it goes", 'the end"']
    rows = [f"{text}\t{label}\n" for text, label in zip(texts, "abab", strict=True)]
    Path("t.tsv").write_text("text\tlabel\n" + "".join(rows))
    assert load_dataset("t.tsv").samples["text"].tolist() == texts
    Path("v.csv").write_text("sample,label,drop\n1,a,\n2,,True\n")
    sgr("fix", "t.tsv", "--reviewed", "v.csv", "--out", "f.tsv")
    assert Path("f.tsv").read_text() == f"text\tlabel\n{rows[0]}{texts[1]}\ta\n{rows[3]}"
