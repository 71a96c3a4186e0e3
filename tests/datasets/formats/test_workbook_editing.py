"""A fix of a workbook. Those that LibreOffice writes and recalculates need `soffice`."""

import datetime
import re
import shutil
import subprocess
import zipfile

import openpyxl
import pytest
from openpyxl.chart import BarChart, Reference
from openpyxl.comments import Comment
from openpyxl.formatting.rule import CellIsRule
from openpyxl.styles import Font
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.hyperlink import Hyperlink
from openpyxl.worksheet.table import Table

from sgr_cli.common.errors import InputError
from sgr_cli.datasets.formats import read_table
from sgr_cli.datasets.formats.rewriting import rewrite_table

SHEET = "xl/worksheets/sheet1.xml"
NAMES = ["Ann", "Bob", "Secret Smith", "Dee", "Eve"]


def pets(labels=("cat", "dog", "cat", None, "dog")):
    book = openpyxl.Workbook()
    book.active.title = "Pets"
    book.active.append(["x", "label", "owner"])
    for row in zip([1.5, 2, 4321.5, 8, 9], labels, NAMES, strict=True):
        book.active.append(row)
    return book


def parts(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def replace_in_sheet(path, pattern, new):
    content = parts(path)
    content[SHEET], count = re.subn(pattern.encode(), new.encode(), content[SHEET], count=1)
    assert count
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in content.items():
            archive.writestr(name, data)


def fix(path, labels, dropped=(2,), out=None):
    table, out = read_table(path), out or path.with_name("fixed.xlsx")
    out.write_bytes(rewrite_table(table, table.require("label"), labels, dropped))
    return out


def column(path, letter):
    return [cell.value for cell in openpyxl.load_workbook(path)["Pets"][letter][1:]]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t.xlsx"


DAYS = [datetime.datetime(2024, 1, day) for day in (1, 2, 3)]


@pytest.mark.parametrize(
    ("cat", "dog", "new", "typed"),
    [
        (" Zoe\u0308 ", "dog", "<a> & =b", "<a> & =b"),
        (1, 2, 3, "3"),
        (1.1, 2, "1.10", "1.10"),
        ("1", "2", "3", "3"),
        (True, False, "eel", "eel"),
        (*DAYS, "2024-01-03"),
    ],
)
def test_a_class_keeps_its_type_and_spelling(path, cat, dog, new, typed):
    pets([cat, dog, cat, None, dog]).save(path)
    old = read_table(path).strings(1)[0]
    out = fix(path, {1: typed, 3: old})
    assert repr(column(out, "B")) == repr([cat, new, cat, dog])
    assert read_table(out).strings(1)[:3] == [old, typed, old]


def test_plain_rows_close_up_with_their_formats(path):
    book = pets()
    book.create_sheet("About")["A1"] = "Pets"
    book.active["B2"].font, book.active["A6"].number_format = Font(bold=True), "0.00"
    book.active.row_dimensions[6].height = 40
    book.save(path)
    out = fix(path, {0: "dog"})
    sheet = openpyxl.load_workbook(out).active
    assert column(out, "A") == [1.5, 2, 8, 9] and sheet["B2"].font.bold
    assert (sheet["A5"].number_format, sheet.row_dimensions[5].height) == ("0.00", 40)
    assert [name for name, content in parts(path).items() if parts(out)[name] != content] == [SHEET]


def link(book):
    book.create_sheet()["A1"].hyperlink = Hyperlink("A1", location="Pets!A5")


POINTERS = {
    "name": lambda book: book.defined_names.add(DefinedName("Last", attr_text="Pets!$A$6")),
    "link": link,
    "formula": lambda book: book.create_sheet().append(["=Pets!A6"]),
    "table": lambda book: book.active.add_table(Table(displayName="T", ref="A1:C6")),
    "validation": lambda book: book.active.add_data_validation(DataValidation(sqref="B6")),
    "format": lambda book: book.active.conditional_formatting.add("A6", CellIsRule("equal", ["9"])),
    "legend": lambda book: book.active.cell(4, 6, "cat: purrs"),
}


@pytest.mark.parametrize("add", POINTERS.values(), ids=POINTERS)
def test_rows_stay_where_anything_could_point_to_them(path, caplog, add):
    book = pets()
    add(book)
    book.save(path)
    out = fix(path, {})
    assert column(out, "C") == ["Ann", "Bob", None, "Dee", "Eve"] and "left empty" in caplog.text
    assert column(out, "F") == column(path, "F") and len(read_table(out)) == 4


def test_a_control_is_no_row(path):
    pets().save(path)
    control = '<controls><xdr:row xmlns:xdr="urn:drawing">1</xdr:row></controls>'
    replace_in_sheet(path, "</worksheet>", f"{control}</worksheet>")
    out = fix(path, {0: "dog"})
    assert control.encode() in parts(out)[SHEET] and read_table(out).strings(1)[0] == "dog"


@pytest.mark.parametrize(
    ("labels", "dropped", "after"),
    [
        ({1: "dog"}, (), ["cat", "dog", "cat", "dog", "dog"]),
        ({0: "dog"}, (), ["dog", "cat", "cat", "dog", "dog"]),
        ({}, (0,), ["cat", "cat", "dog", "dog"]),
    ],
)
def test_a_merged_label_changes_for_one_row_alone(path, labels, dropped, after):
    book = pets(["cat", None, None, "dog", None])
    book.active.merge_cells("B2:B4")
    book.active.merge_cells("B5:B6")
    book.save(path)
    out = fix(path, labels, dropped)
    assert read_table(out).strings(1) == after
    assert str(openpyxl.load_workbook(out).active.merged_cells) == "B5:B6"


def test_a_filled_down_formula_is_untouched_unless_its_first_cell_goes(path):
    pets().save(path)
    first = '<f t="shared" ref="A4:A6" si="0">IFERROR(Gone!#REF!,$B4&amp;"B4"&amp;C$2)</f>'
    for row, formula in {
        4: first,
        5: '<f t="shared" si="0"/>',
        6: '<f t="shared" si="0"/>',
    }.items():
        replace_in_sheet(path, f'(<c r="A{row}".*?>)', rf"\1{formula}")
    assert first.encode() in parts(fix(path, {0: "dog"}, {3}))[SHEET]
    out = fix(path, {})
    assert column(out, "A")[2:] == [None, *(f'=IFERROR(Gone!#REF!,$B{n}&"B4"&C$2)' for n in (5, 6))]
    assert read_table(out).strings(0) == ["1.5", "2", "8", "9"]


def test_part_of_an_array_formula_is_not_dropped(path):
    pets().save(path)
    replace_in_sheet(path, '(<c r="A2".*?>)', r'\1<f t="array" ref="A2:A6">E2:E6</f>')
    with pytest.raises(InputError, match="A2:A6"):
        fix(path, {})


def rich():
    book = pets()
    sheet = book.active
    sheet["D1"] = "twice"
    for row in range(2, 7):
        sheet[f"D{row}"] = f"=A{row}*2"
    sheet["A4"].comment, sheet["A5"].comment = Comment("Secret note", "A"), Comment("Stays", "A")
    sheet["C4"].hyperlink, sheet["C5"].hyperlink = (
        "mailto:secret@example.org",
        "mailto:d@example.org",
    )
    chart = BarChart()
    chart.add_data(Reference(sheet, 1, 1, 1, 6), titles_from_data=True)
    chart.set_categories(Reference(sheet, 3, 2, 3, 6))
    sheet.add_chart(chart, "H2")
    book.defined_names.add(DefinedName("Last", attr_text="Pets!$A$6"))
    sums = ["=SUM(Pets!D2:D6)", '=COUNTIF(Pets!B2:B6,"dog")', "=Last", '=UPPER(Pets!C4)&"!"']
    book.create_sheet("Sums").append([*sums, "=Pets!A4"])
    return book


# A sheet with a pivot table of it, which openpyxl cannot make
PIVOT = """\
<office:document office:mimetype="application/vnd.oasis.opendocument.spreadsheet"
 xmlns:office="urn:oasis:names:tc:opendocument:xmlns:office:1.0"
 xmlns:table="urn:oasis:names:tc:opendocument:xmlns:table:1.0"
 xmlns:text="urn:oasis:names:tc:opendocument:xmlns:text:1.0"><office:body><office:spreadsheet>
<table:table table:name="Pets">{}</table:table><table:table table:name="Pivot"/>
<table:data-pilot-tables><table:data-pilot-table table:name="P"
 table:target-range-address="Pivot.A1:Pivot.B4">
<table:source-cell-range table:cell-range-address="Pets.A1:Pets.B6"/>
<table:data-pilot-field table:source-field-name="label" table:orientation="row"/>
<table:data-pilot-field table:source-field-name="owner" table:orientation="data"
 table:function="count"/>
</table:data-pilot-table></table:data-pilot-tables></office:spreadsheet></office:body>
</office:document>"""


def pivot():
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    pairs = zip(["owner", *NAMES], ["label", "cat", "dog", "cat", "cat", "dog"], strict=True)
    rows = (f"<table:table-row>{''.join(map(cell.format, x))}</table:table-row>" for x in pairs)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + PIVOT.format("".join(rows))


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    """A folder with workbooks as LibreOffice `wrote` them, `fixed`, and `reopened` by it."""
    if not shutil.which("soffice"):
        pytest.skip("needs LibreOffice")
    root = tmp_path_factory.mktemp("office")

    def convert(paths, kind, folder):
        profile = f"-env:UserInstallation={(root / 'profile').as_uri()}"
        command = [
            "soffice",
            profile,
            "--headless",
            "--convert-to",
            kind,
            "--outdir",
            root / folder,
        ]
        subprocess.run([*command, *paths], check=True, capture_output=True, timeout=600)

    pets().save(root / "plain.xlsx")
    rich().save(root / "rich.xlsx")
    (root / "pivot.fods").write_text(pivot(), encoding="utf-8")
    convert(sorted(root.glob("*.*")), "xlsx", "wrote")
    (root / "fixed").mkdir()
    for source in (root / "wrote").iterdir():
        fix(source, {0: "dog", 3: "-ve"}, out=root / "fixed" / source.name)
    (root / "profile/user/registrymodifications.xcu").write_text(RECALCULATE, encoding="utf-8")
    convert(sorted((root / "fixed").iterdir()), "xlsx", "reopened")
    return root


RECALCULATE = """\
<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Office.Calc/Formula/Load">
<prop oor:name="OOXMLRecalcMode" oor:op="fuse"><value>0</value></prop></item></oor:items>"""


@pytest.mark.parametrize("name", ["plain.xlsx", "rich.xlsx", "pivot.xlsx"])
def test_what_was_dropped_is_in_no_part(office, name):
    def traces(folder):
        content = parts(office / folder / name)
        return [part for part, data in content.items() if re.search(rb"(?i)secret|4321\.5", data)]

    assert traces("wrote") and traces("fixed") == []
    table = read_table(office / "reopened" / name, sheet="Pets")
    assert table.strings(table.require("label")) == ["dog", "dog", "-ve", "dog"]
    assert table.strings(table.require("owner")) == ["Ann", "Bob", "Dee", "Eve"]


def test_libreoffice_calculates_the_fixed_workbook(office):
    book = openpyxl.load_workbook(office / "reopened/rich.xlsx", data_only=True)
    assert next(book["Sums"].values) == (41, 3, 9, "!", 0)
    assert book["Pets"]["A5"].comment.text == "Stays" and book["Pets"]["A4"].comment is None
    assert book["Pets"]["C5"].hyperlink.target == "mailto:d@example.org"
    assert any("charts/" in part for part in parts(office / "reopened/rich.xlsx"))
    assert read_table(office / "fixed/rich.xlsx").strings(3) == ["3", "4", "16", "18"]


def test_rows_close_up_in_a_plain_workbook_of_libreoffice(office):
    assert column(office / "reopened/plain.xlsx", "A") == [1.5, 2, 8, 9]


def test_a_pivot_table_is_made_anew(office):
    counts = dict(openpyxl.load_workbook(office / "reopened/pivot.xlsx")["Pivot"].values)
    assert (counts["dog"], counts["-ve"]) == (3, 1) and "cat" not in counts


def test_the_order_of_calculation_goes_with_the_last_formula(path):
    book = pets()
    book.active["A4"] = "=A2+1"
    book.save(path)
    content = parts(path) | {"xl/calcChain.xml": b'<calcChain><c r="A4" i="1"/></calcChain>'}
    listed = b'<Override PartName="/xl/calcChain.xml" ContentType="application/xml"/></Types>'
    content["[Content_Types].xml"] = content["[Content_Types].xml"].replace(b"</Types>", listed)
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in content.items():
            archive.writestr(name, data)
    written = parts(fix(path, {}))
    assert not any(b"calcChain" in name.encode() + data for name, data in written.items())


@pytest.mark.parametrize("cell", ['<c r="C4" t="s"/>', '<c r="C4" t="s"><v></v></c>'])
def test_a_row_with_an_empty_shared_string_is_dropped(path, cell):
    pets().save(path)
    replace_in_sheet(path, '<c r="C4".*?</c>', cell)
    assert column(fix(path, {}), "A") == [1.5, 2, 8, 9]
