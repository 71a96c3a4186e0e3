"""The likelihood of the detector's model, and its estimate of the class sizes."""

import numpy as np
from scipy.optimize import check_grad

from sgr_cli import flip_labels
from sgr_cli.detection.model import estimate_class_sizes, negative_log_likelihood


def test_the_gradient_of_the_likelihood_agrees_with_finite_differences():
    rng = np.random.default_rng(0)
    likelihoods, sample_weights = rng.random((6, 3)), rng.random(6)

    def loss(logits):
        return negative_log_likelihood(logits.reshape(6, 3), likelihoods, sample_weights)

    assert check_grad(lambda x: loss(x)[0], lambda x: loss(x)[1].ravel(), rng.random(18)) < 1e-5


def test_estimated_class_sizes_undo_the_noise_and_shrink_chance_differences():
    sizes = np.array([6000, 3000, 1000])
    labels = flip_labels(np.repeat(np.arange(3), sizes), 0.3, random_state=0)
    np.testing.assert_allclose(estimate_class_sizes(np.bincount(labels), 0.3), sizes, atol=100)
    np.testing.assert_allclose(estimate_class_sizes(np.array([7, 8, 9, 8]), 0.3), 8)
