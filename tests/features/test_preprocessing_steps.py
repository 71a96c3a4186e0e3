"""The steps of `FeaturePipeline` for images and numbers."""

import numpy as np
import pytest
from sklearn.preprocessing import StandardScaler

from sgr_cli import load_dataset
from sgr_cli.common.errors import InputError
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.features import FeaturePipeline
from sgr_cli.features.preprocessing import Whitening


def test_inner_products_of_shrunk_images_are_correlations_of_block_means():
    images = np.random.default_rng(0).random((5, 6, 4))
    features = FeaturePipeline(size=(3, 2), center=True, normalize=True)
    rows = features.extract(Dataset(images, np.arange(5)))
    rows, _ = features.fit_transform_split(rows, rows)
    blocks = images.reshape(5, 3, 2, 2, 2).mean(axis=(2, 4)).reshape(5, -1)
    assert rows @ rows.T == pytest.approx(np.corrcoef(blocks), abs=1e-5)


def test_standardising_uses_the_training_set_alone():
    train, queries = np.random.default_rng(0).normal(5, [1, 100, 0.01], (2, 30, 3))
    found = FeaturePipeline(standardize=True).fit_transform_split(train, 3 * queries)[1]
    assert found == pytest.approx(StandardScaler().fit(train).transform(3 * queries))


def test_whitening_inverts_the_damped_covariance():
    rows = np.random.default_rng(0).normal(size=(40, 4)) * [1, 2, 5, 20]
    centred, covariance = rows - rows.mean(axis=0), np.cov(rows.T, bias=True)
    damped = covariance + 0.3 * np.trace(covariance) / 4 * np.eye(4)
    white = Whitening().fit_transform(rows)
    assert white @ white.T == pytest.approx(centred @ np.linalg.solve(damped, centred.T))


def test_hog_does_not_depend_on_rounding():
    # Grey levels 0, 1 and 3 give gradients at exactly 60°, the edge of a bin.
    rng = np.random.default_rng(0)
    image = rng.choice([0.0, 1.0, 3.0], (24, 24))
    images = np.array([image, image * (1 + 1e-15 * rng.standard_normal(image.shape))])
    rows = FeaturePipeline(kind="hog").extract(Dataset(images, np.arange(2)))
    assert rows[0] == pytest.approx(rows[1])


def test_hog_ignores_brightness_and_refuses_small_images():
    images = np.random.default_rng(0).random((1, 24, 24)) * [[[1]], [[255]]]
    rows = FeaturePipeline(kind="hog").extract(Dataset(images, np.arange(2)))
    assert rows.shape == (2, 2 * 2 * 4 * 9)
    assert rows[0] == pytest.approx(rows[1])
    with pytest.raises(InputError, match="16x16"):
        FeaturePipeline(kind="hog").extract(load_dataset("digits"))
