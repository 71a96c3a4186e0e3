"""Made-up classes with a chosen correlation."""

import numpy as np

from sgr_cli.common import limits
from sgr_cli.common.seeds import random_stream
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.options import SyntheticSection


def make_synthetic(design: SyntheticSection) -> Dataset:
    """Each sample is √ρ·centre + √(1 − ρ)·noise, with standard normal centres and noise.

    Two samples of a class then have the correlation ρ. Every ρ uses the same draws.
    """
    limits.check_data_size(design.classes * design.per_class, design.dimensions)
    stream, rho = random_stream(design.seed or 0, "synthetic"), design.correlation
    labels = np.repeat(np.arange(design.classes), design.per_class)
    centres = stream.standard_normal((design.classes, design.dimensions))
    noise = stream.standard_normal((len(labels), design.dimensions))
    return Dataset(np.sqrt(rho) * centres[labels] + np.sqrt(1 - rho) * noise, labels)
