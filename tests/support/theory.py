"""One small problem for the tests of `sgr_cli.theory`."""

import numpy as np

from sgr_cli.common.rows import unit_rows

ORDERS = {"l2": 2, "l1": 1, "linf": np.inf}
RNG = np.random.default_rng(0)
SAMPLES, QUERY = unit_rows(RNG.normal(size=(6, 9))), unit_rows(RNG.normal(size=(1, 9)))[0]
CODE, LABELS = RNG.normal(size=6), np.array(list("abaabc"))
HAND = np.eye(2), np.array([4.0, 7.0]), np.array([1.0, 3.0])
