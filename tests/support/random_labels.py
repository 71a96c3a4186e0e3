"""Random arrays of labels, for property tests."""

import numpy as np
from hypothesis import strategies as st

class_sizes = st.lists(st.integers(2, 30), min_size=2, max_size=8)
seeds = st.integers(0, 2**32)


def shuffled_labels(sizes, seed):
    return np.random.default_rng(seed).permutation(np.repeat(np.arange(len(sizes)), sizes))
