"""The example data on which the README and the guides are run."""

import runpy

import pandas as pd
from sklearn.datasets import load_wine
from support.paths import ROOT

EXAMPLES = ROOT / "examples"


def test_the_wine_table_is_what_its_script_makes():
    script = runpy.run_path(str(EXAMPLES / "make_wine.py"))
    table = pd.read_csv(EXAMPLES / "wine.csv")
    pd.testing.assert_frame_equal(table, script["noisy_wine"](), check_dtype=False)
    true_labels = pd.Series(load_wine().target).map(script["WINES"])
    assert (table["label"] != true_labels).sum() == 18
