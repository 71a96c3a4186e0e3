"""The reduction of a problem to the span of its samples."""

import numpy as np
import pytest
from support.solvers import random_problem

from sgr_cli.solvers.span import reduce_to_span


@pytest.mark.parametrize("distance", [1, 1e-2, 1e-3, 1e-5, 1e-8, 1e-13, 0])
def test_reducing_wide_samples_keeps_every_residual(distance):
    samples, _, queries = random_problem(n_samples=6, n_features=20)
    samples[5] = samples[0] + distance * samples[5]
    queries[0] = samples[5]
    codes = np.vstack([np.eye(6)[0], np.ones(6), [100, 0, 1, 0, 0, -100]])
    span, atoms = reduce_to_span(samples)
    reduced = np.linalg.norm(span.reduce(queries) - codes @ atoms, axis=1)
    assert reduced == pytest.approx(np.linalg.norm(queries - codes @ samples, axis=1), abs=1e-9)
