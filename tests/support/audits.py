"""Small data sets whose right labels are known."""

import numpy as np
import pandas as pd

from sgr_cli.common.rows import unit_rows
from sgr_cli.detection import Observations, detect

CLASSES = np.array(["cat", "dog", "fox"])


def clusters(n_samples=240, seed=0, width=24, spread=0.5):
    """Unit vectors around three centres, like an embedding, and their right labels."""
    centres = np.random.default_rng(99).normal(size=(3, width))
    truth = np.arange(n_samples) % 3
    rows = centres[truth] + spread * np.random.default_rng(seed).normal(size=(n_samples, width))
    return rows / np.linalg.norm(rows, axis=1, keepdims=True), CLASSES[truth]


def sentences(n_samples):
    """Texts that mix their class's own words with common ones, and their right labels."""
    rng, truth = np.random.default_rng(0), CLASSES[np.arange(n_samples) % 3]
    common = ["what", "is", "a", *(f"word{number}" for number in range(60))]
    texts = [
        " ".join([*(f"{name}{x}" for x in rng.integers(20, size=5)), *rng.choice(common, 5)])
        for name in truth
    ]
    return texts, truth


def mislabel(labels, rows):
    """The labels with those in `rows` moved on to the next class."""
    given = labels.copy()
    given[rows] = CLASSES[(np.searchsorted(CLASSES, labels[rows]) + 1) % 3]
    return given


def as_table(X, **columns):
    return pd.DataFrame(X).add_prefix("x").assign(**columns)


def crowd(truth, errors, seed=0):
    """A column of votes for each annotator, who errs on the given share of the samples."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {name: mislabel(truth, rng.random(len(truth)) < share) for name, share in errors.items()}
    )


def as_long(wide):
    votes = wide.rename_axis("sample").reset_index()
    return votes.melt("sample", var_name="annotator", value_name="label").dropna()


def centre_images(X):
    """Rows of pixels at zero mean and unit norm, which the audit takes for an embedding."""
    return unit_rows(X - X.mean(axis=1, keepdims=True))


def run_detector(X, labels, **options):
    return detect(X, Observations(labels, labels.max() + 1), **options)
