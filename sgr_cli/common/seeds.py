"""Random streams that depend on names, not on the order in which work is done."""

import hashlib

import numpy as np


def random_stream(seed: int, *names: str | int | float) -> np.random.Generator:
    digest = hashlib.sha256("/".join(map(str, (seed, *names))).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest))
