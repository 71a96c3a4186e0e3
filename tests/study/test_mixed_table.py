"""A study on a table with numbers, categories, text and unlabelled rows."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.sources import make_orders


@pytest.fixture
def orders(sgr):
    return make_orders()


def test_a_study_runs_on_a_mixed_table_and_leaves_out_unlabelled_rows(sgr, orders):
    table = orders[0].assign(label=np.where(np.arange(160) < 10, "", orders[1]["note"].astype(str)))
    table.to_csv("t.csv", index=False)
    Path("t.yaml").write_text(
        "data: {source: t.csv, drop: day}\nfeatures: {reduce: pca, dimensions: 6}\n"
        "splits: {count: 2, train_fraction: 0.6}\nnoise: {levels: [0]}\nmethods: {svm: {C: 1}}"
    )
    sgr("run", "t.yaml", "--jobs", 1)
    facts = json.loads(Path("results/t/manifest.json").read_text())["data"]
    assert (facts["n_samples"], facts["n_features"]) == (150, 6)
    trials = pd.read_csv("results/t/trials.csv")
    assert trials["errors"].max() < 0.2 * trials["n_test"].min()
