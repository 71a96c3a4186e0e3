"""Samples of several kinds, and their default features."""

import numpy as np
import pandas as pd
from scipy import sparse

from sgr_cli.datasets import as_dataset
from sgr_cli.features import FeaturePipeline, choose_features

STANDARDIZE = FeaturePipeline(standardize=True)


def default_features(X):
    """The default features of an array, a sparse matrix or a DataFrame."""
    dataset = as_dataset(X)
    features = choose_features(dataset)
    return features.fit_transform(features.extract(dataset))


def mixed_table(n=60, seed=0):
    rng = np.random.default_rng(seed)
    words = ["late", "parcel", "broken", "lovely", "colour", "refund", "quick", "size"]
    table = pd.DataFrame(
        {
            "price": rng.normal(100, 30, n),
            "shop": pd.Categorical(rng.choice(["north", "south", "web"], n)),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(400, size=n), "D"),
            "note": pd.array([" ".join(rng.choice(words, 5)) for _ in range(n)], "string"),
        }
    )
    return table.mask(rng.random(table.shape) < 0.1)


def wide_sparse(n=200, width=5000):
    return sparse.random_array((n, width), density=20 / width, format="csr", random_state=0)
