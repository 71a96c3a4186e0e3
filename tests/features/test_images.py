"""Features of images: resized pixels and HOG."""

import numpy as np
import pytest

from sgr_cli import load_dataset
from sgr_cli.common.errors import InputError
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.features import FeaturePipeline


def test_inner_products_of_shrunk_images_are_correlations_of_block_means():
    images = np.random.default_rng(0).random((5, 6, 4))
    features = FeaturePipeline(size=(3, 2), center=True, normalize=True)
    rows = features.extract(Dataset(images, np.arange(5)))
    rows, _ = features.fit_transform_split(rows, rows)
    blocks = images.reshape(5, 3, 2, 2, 2).mean(axis=(2, 4)).reshape(5, -1)
    assert rows @ rows.T == pytest.approx(np.corrcoef(blocks), abs=1e-5)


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
