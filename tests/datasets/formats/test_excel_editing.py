"""Editing a workbook. The tests that use LibreOffice need `soffice`."""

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

NAMES = ["Ann", "Bob", "Secret Smith", "Dee", "Eve"]


def make_workbook(labels=("cat", "dog", "cat", None, "dog")):
    book = openpyxl.Workbook()
    book.active.title = "Pets"
    book.active.append(["x", "label", "owner"])
    for row in zip([1.5, 2, 4321.5, 8, 9], labels, NAMES, strict=True):
        book.active.append(row)
    return book


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t.xlsx"


def fix(path, labels, dropped=(2,), out=None):
    table, out = read_table(path), out or path.with_name("fixed.xlsx")
    out.write_bytes(rewrite_table(table, table.require("label"), labels, dropped))
    return out


def column_values(path, letter):
    return [cell.value for cell in openpyxl.load_workbook(path)["Pets"][letter][1:]]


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
def test_a_label_keeps_the_type_and_form_of_its_class(path, cat, dog, new, typed):
    make_workbook([cat, dog, cat, None, dog]).save(path)
    old = read_table(path).strings(1)[0]
    out = fix(path, {1: typed, 3: old})
    assert repr(column_values(out, "B")) == repr([cat, new, cat, dog])
    assert read_table(out).strings(1)[:3] == [old, typed, old]


SHEET = "xl/worksheets/sheet1.xml"


def read_parts(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_rows_below_a_dropped_one_move_up_with_their_formats(path):
    book = make_workbook()
    book.create_sheet("About")["A1"] = "Pets"
    book.active["B2"].font, book.active["A6"].number_format = Font(bold=True), "0.00"
    book.active.row_dimensions[6].height = 40
    book.save(path)
    out = fix(path, {0: "dog"})
    sheet = openpyxl.load_workbook(out).active
    assert column_values(out, "A") == [1.5, 2, 8, 9] and sheet["B2"].font.bold
    assert (sheet["A5"].number_format, sheet.row_dimensions[5].height) == ("0.00", 40)
    assert [
        name for name, content in read_parts(path).items() if read_parts(out)[name] != content
    ] == [SHEET]


def add_link(book):
    book.create_sheet()["A1"].hyperlink = Hyperlink("A1", location="Pets!A5")


CELL_REFERENCES = {
    "name": lambda book: book.defined_names.add(DefinedName("Last", attr_text="Pets!$A$6")),
    "link": add_link,
    "formula": lambda book: book.create_sheet().append(["=Pets!A6"]),
    "table": lambda book: book.active.add_table(Table(displayName="T", ref="A1:C6")),
    "validation": lambda book: book.active.add_data_validation(DataValidation(sqref="B6")),
    "format": lambda book: book.active.conditional_formatting.add("A6", CellIsRule("equal", ["9"])),
    "legend": lambda book: book.active.cell(4, 6, "cat: purrs"),
}


@pytest.mark.parametrize("add", CELL_REFERENCES.values(), ids=CELL_REFERENCES)
def test_rows_stay_in_place_if_anything_may_refer_to_them(path, caplog, add):
    book = make_workbook()
    add(book)
    book.save(path)
    out = fix(path, {})
    assert (
        column_values(out, "C") == ["Ann", "Bob", None, "Dee", "Eve"]
        and "left empty" in caplog.text
    )
    assert column_values(out, "F") == column_values(path, "F") and len(read_table(out)) == 4


def replace_in_sheet(path, pattern, new):
    content = read_parts(path)
    content[SHEET], count = re.subn(pattern.encode(), new.encode(), content[SHEET], count=1)
    assert count
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in content.items():
            archive.writestr(name, data)


def test_the_row_element_of_a_form_control_is_not_taken_for_a_row(path):
    make_workbook().save(path)
    control = '<controls><xdr:row xmlns:xdr="urn:drawing">1</xdr:row></controls>'
    replace_in_sheet(path, "</worksheet>", f"{control}</worksheet>")
    out = fix(path, {0: "dog"})
    assert control.encode() in read_parts(out)[SHEET] and read_table(out).strings(1)[0] == "dog"


@pytest.mark.parametrize(
    ("labels", "dropped", "after"),
    [
        ({1: "dog"}, (), ["cat", "dog", "cat", "dog", "dog"]),
        ({0: "dog"}, (), ["dog", "cat", "cat", "dog", "dog"]),
        ({}, (0,), ["cat", "cat", "dog", "dog"]),
    ],
)
def test_a_merged_label_changes_for_one_row_alone(path, labels, dropped, after):
    book = make_workbook(["cat", None, None, "dog", None])
    book.active.merge_cells("B2:B4")
    book.active.merge_cells("B5:B6")
    book.save(path)
    out = fix(path, labels, dropped)
    assert read_table(out).strings(1) == after
    assert str(openpyxl.load_workbook(out).active.merged_cells) == "B5:B6"


def test_a_shared_formula_is_copied_to_its_cells_only_if_its_first_cell_is_dropped(path):
    make_workbook().save(path)
    first = '<f t="shared" ref="A4:A6" si="0">IFERROR(Gone!#REF!,$B4&amp;"B4"&amp;C$2)</f>'
    for row, formula in {
        4: first,
        5: '<f t="shared" si="0"/>',
        6: '<f t="shared" si="0"/>',
    }.items():
        replace_in_sheet(path, f'(<c r="A{row}".*?>)', rf"\1{formula}")
    assert first.encode() in read_parts(fix(path, {0: "dog"}, {3}))[SHEET]
    out = fix(path, {})
    assert column_values(out, "A")[2:] == [
        None,
        *(f'=IFERROR(Gone!#REF!,$B{n}&"B4"&C$2)' for n in (5, 6)),
    ]
    assert read_table(out).strings(0) == ["1.5", "2", "8", "9"]


def test_dropping_part_of_an_array_formula_is_refused(path):
    make_workbook().save(path)
    replace_in_sheet(path, '(<c r="A2".*?>)', r'\1<f t="array" ref="A2:A6">E2:E6</f>')
    with pytest.raises(InputError, match="A2:A6"):
        fix(path, {})


def make_rich_workbook():
    book = make_workbook()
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


def make_pivot_document():
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    pairs = zip(["owner", *NAMES], ["label", "cat", "dog", "cat", "cat", "dog"], strict=True)
    rows = (f"<table:table-row>{''.join(map(cell.format, x))}</table:table-row>" for x in pairs)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + PIVOT.format("".join(rows))


RECALCULATE = """\
<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Office.Calc/Formula/Load">
<prop oor:name="OOXMLRecalcMode" oor:op="fuse"><value>0</value></prop></item></oor:items>"""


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

    make_workbook().save(root / "plain.xlsx")
    make_rich_workbook().save(root / "rich.xlsx")
    (root / "pivot.fods").write_text(make_pivot_document(), encoding="utf-8")
    convert(sorted(root.glob("*.*")), "xlsx", "wrote")
    (root / "fixed").mkdir()
    for source in (root / "wrote").iterdir():
        fix(source, {0: "dog", 3: "-ve"}, out=root / "fixed" / source.name)
    (root / "profile/user/registrymodifications.xcu").write_text(RECALCULATE, encoding="utf-8")
    convert(sorted((root / "fixed").iterdir()), "xlsx", "reopened")
    return root


@pytest.mark.parametrize("name", ["plain.xlsx", "rich.xlsx", "pivot.xlsx"])
def test_no_copy_of_a_dropped_row_remains_in_the_file(office, name):
    def traces(folder):
        content = read_parts(office / folder / name)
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
    assert any("charts/" in part for part in read_parts(office / "reopened/rich.xlsx"))
    assert read_table(office / "fixed/rich.xlsx").strings(3) == ["3", "4", "16", "18"]


def test_rows_move_up_in_a_plain_workbook_from_libreoffice(office):
    assert column_values(office / "reopened/plain.xlsx", "A") == [1.5, 2, 8, 9]


def test_a_pivot_table_is_refreshed_on_opening(office):
    counts = dict(openpyxl.load_workbook(office / "reopened/pivot.xlsx")["Pivot"].values)
    assert (counts["dog"], counts["-ve"]) == (3, 1) and "cat" not in counts


def test_the_calculation_chain_is_removed(path):
    book = make_workbook()
    book.active["A4"] = "=A2+1"
    book.save(path)
    content = read_parts(path) | {"xl/calcChain.xml": b'<calcChain><c r="A4" i="1"/></calcChain>'}
    listed = b'<Override PartName="/xl/calcChain.xml" ContentType="application/xml"/></Types>'
    content["[Content_Types].xml"] = content["[Content_Types].xml"].replace(b"</Types>", listed)
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in content.items():
            archive.writestr(name, data)
    written = read_parts(fix(path, {}))
    assert not any(b"calcChain" in name.encode() + data for name, data in written.items())


@pytest.mark.parametrize("cell", ['<c r="C4" t="s"/>', '<c r="C4" t="s"><v></v></c>'])
def test_a_row_with_an_empty_shared_string_is_dropped(path, cell):
    make_workbook().save(path)
    replace_in_sheet(path, '<c r="C4".*?</c>', cell)
    assert column_values(fix(path, {}), "A") == [1.5, 2, 8, 9]
