"""Generate synthetic classes whose samples have a chosen correlation."""

import numpy as np

from sgr_cli.common import limits
from sgr_cli.common.seeds import random_stream
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.options import SyntheticSection


def make_synthetic(design: SyntheticSection) -> Dataset:
    """Draw each sample as √ρ·centre + √(1 − ρ)·noise, with standard normal centres and noise.

    Two samples of a class then have the correlation ρ. Every ρ uses the same draws.
    """
    limits.check_data_size(design.classes * design.per_class, design.dimensions)
    rng, rho = random_stream(design.seed or 0, "synthetic"), design.correlation
    labels = np.repeat(np.arange(design.classes), design.per_class)
    centres = rng.standard_normal((design.classes, design.dimensions))
    noise = rng.standard_normal((len(labels), design.dimensions))
    return Dataset(np.sqrt(rho) * centres[labels] + np.sqrt(1 - rho) * noise, labels)
