"""The properties that a `Dataset` derives from its content."""

import numpy as np
import pandas as pd
from support.features import mixed_table

from sgr_cli.datasets import as_dataset
from sgr_cli.datasets.dataset import holds_measurements


def test_measurements_are_distinguished_from_embeddings():
    rng = np.random.default_rng(0)
    wide, narrow = rng.normal(size=(50, 384)), rng.normal(size=(50, 32))
    unit = narrow / np.linalg.norm(narrow, axis=1, keepdims=True)
    for container in (np.array, pd.DataFrame):
        found = [
            holds_measurements(as_dataset(container(X)))
            for X in (narrow, 1.0 * (wide > 0), wide, unit)
        ]
        assert found == [True, True, False, False]
    assert holds_measurements(as_dataset(mixed_table())) and not holds_measurements(
        as_dataset(mixed_table()["note"])
    )
