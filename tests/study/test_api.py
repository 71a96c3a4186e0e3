"""`run_study` and `load_run`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.studies import RUN, Spy, table

from sgr_cli import load_run, run_study
from sgr_cli.common.errors import InputError


def test_run_study_and_load_run_give_the_tables_of_the_command(finished):
    loaded, before = load_run(RUN), set(Path().iterdir())
    computed = run_study(finished)
    assert set(Path().iterdir()) == before
    for name in ("trials", "summary", "comparisons", "overall"):
        pd.testing.assert_frame_equal(getattr(loaded, name), table(name), check_dtype=False)
        pd.testing.assert_frame_equal(getattr(computed, name), getattr(loaded, name))
    assert computed.detection.empty
    with pytest.raises(InputError, match=r"no trials\.csv"):
        load_run("results")


def test_a_config_dict_may_hold_paths_arrays_and_classes(study):
    config = {
        "data": {"source": Path("digits.npz")},
        "splits": {"count": np.int64(2), "train_per_class": 5},
        "noise": {"levels": np.array([0, 0.2])},
        "methods": {"spy": {"type": Spy, "n_neighbors": range(1, 3)}},
        "sweep": {"seed": (0, 1)},
    }
    found = run_study(config, "out")
    assert found.trials.groupby("seed").size().tolist() == [8, 8]
    assert load_run("out").summary.equals(found.summary)
    with pytest.raises(InputError, match="Did you mean 'splits'"):
        run_study(config | {"split": {}})
    with pytest.raises(InputError, match="cannot hold a Spy"):
        run_study(config | {"methods": {"spy": Spy()}})
