"""Generating synthetic classes."""

import numpy as np
import pytest

from sgr_cli.datasets import read_dataset
from sgr_cli.datasets.options import DataSection


def make_dataset(seed=0, /, **design):
    return read_dataset(DataSection(source="synthetic", synthetic=design).seeded(seed))


@pytest.mark.parametrize("correlation", [0, 0.3, 0.95, 1])
def test_two_samples_of_a_class_have_the_correlation(correlation):
    dataset = make_dataset(classes=30, per_class=10, dimensions=200, correlation=correlation)
    assert dataset.data.shape == (300, 200) and set(np.bincount(dataset.target)) == {10}
    correlations, is_same_class = (
        np.corrcoef(dataset.data),
        dataset.target == dataset.target[:, None],
    )
    assert correlations[np.triu(is_same_class, 1)].mean() == pytest.approx(correlation, abs=0.02)
    assert correlations[~is_same_class].mean() == pytest.approx(0, abs=0.02)


def test_the_seed_is_the_studys_unless_one_is_stated():
    assert np.array_equal(make_dataset(1).data, make_dataset(2, seed=1).data)
    assert not np.array_equal(make_dataset(1).data, make_dataset(2).data)


def test_a_design_needs_its_source_and_has_limits():
    with pytest.raises(ValueError, match="source: synthetic"):
        DataSection(source="iris", synthetic={"classes": 3})
    with pytest.raises(ValueError, match="Too many samples"):
        make_dataset(per_class=10**12)
