"""Reading ARFF and KEEL files."""

import pytest
from support.table_formats import text_rows, write_and_read

from sgr_cli import load_dataset
from sgr_cli.common.errors import InputError

ARFF = """\
% A comment
@RELATION pets
@ATTRIBUTE 'body mass'\tREAL
@attribute note string
@attribute seen date "yyyy-MM-dd"
@attribute kind {cat, 'big dog'}
@DATA
1.5,'Zoë, at home',2024-12-31,'big dog'
?,x,?,?
{0 2, 1 y, 2 2024-01-02}
"""


def test_dense_and_sparse_rows_are_read_and_an_undeclared_class_is_refused():
    table = write_and_read(ARFF, "t.arff")
    assert (table.header, table.label) == (["body mass", "note", "seen", "kind"], "kind")
    assert text_rows(table) == [
        ["1.5", "Zoë, at home", "2024-12-31", "big dog"],
        ["", "x", "", ""],
        ["2", "y", "2024-01-02", "cat"],
    ]
    with pytest.raises(InputError, match="eel"):
        write_and_read(ARFF + "1,x,?,eel", "t.arff")


KEEL = """\
@relation plants
@attribute Kind{oak, elm}
@attribute Height real [-4.0, 7.0]
@attribute Rings integer[1,9]
@attribute Plot {a, b}
@inputs Height, Rings
@outputs Kind
@data
oak, 3.8, 0.7, a
elm, <null>, 2, b
"""


@pytest.mark.parametrize("name", ["t.dat", "t.arff", "t.txt"])
def test_keel_is_labelled_by_its_output_and_an_integer_keeps_its_decimals(name):
    assert text_rows(write_and_read(KEEL, name)) == [
        ["oak", "3.8", "0.7", "a"],
        ["elm", "", "2", "b"],
    ]
    dataset = load_dataset(name)
    assert dataset.target.tolist() == ["oak", "elm"] and list(dataset.samples) == [
        "Height",
        "Rings",
    ]
