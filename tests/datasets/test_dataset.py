"""The properties that a `Dataset` derives from its content."""

import numpy as np
import pandas as pd
from support.features import mixed_table

from sgr_cli.datasets import as_dataset


def test_is_tabular_distinguishes_measurements_from_embeddings():
    rng = np.random.default_rng(0)
    wide, narrow = rng.normal(size=(50, 384)), rng.normal(size=(50, 32))
    unit = narrow / np.linalg.norm(narrow, axis=1, keepdims=True)
    for container in (np.array, pd.DataFrame):
        found = [
            as_dataset(container(X)).is_tabular for X in (narrow, 1.0 * (wide > 0), wide, unit)
        ]
        assert found == [True, True, False, False]
    assert as_dataset(mixed_table()).is_tabular and not as_dataset(mixed_table()["note"]).is_tabular
