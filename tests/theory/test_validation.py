"""The public functions of `sgr_cli.theory` refuse bad arguments."""

import numpy as np
import pytest
from support.solvers import CustomPenalty
from support.theory import CODE, HAND, QUERY, SAMPLES

from sgr_cli.common.errors import InputError
from sgr_cli.theory import (
    convert_lambda,
    fit_kernels,
    grouping_bound,
    grouping_report,
    lemma1_conditions,
    worst_distortion,
)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: worst_distortion(SAMPLES.T, QUERY, CODE, "lasso", 1), "query needs 6 numbers"),
        (lambda: worst_distortion(SAMPLES, [QUERY], CODE, "lasso", 1), "1-D array"),
        (lambda: worst_distortion(SAMPLES, QUERY, CODE[1:], "lasso", 1), "code needs 6"),
        (lambda: worst_distortion(SAMPLES, QUERY, np.nan * CODE, "lasso", 1), "NaN"),
        (lambda: worst_distortion("yale", QUERY, CODE, "lasso", 1), "real numbers"),
        (lambda: worst_distortion(1j * SAMPLES, QUERY, CODE, "lasso", 1), "real numbers"),
        (lambda: worst_distortion([[1, 2], [3]], QUERY, CODE, "lasso", 1), "real numbers"),
        (lambda: worst_distortion(*HAND, "lasso", -1), "lambda must be"),
        (lambda: worst_distortion(*HAND, "laso", 1), "Did you mean 'lasso'"),
        (lambda: worst_distortion(*HAND, "lasso", 1, loss="squared"), "convert_lambda"),
        (lambda: worst_distortion(*HAND, "group_lasso", 1), "labels"),
        (lambda: worst_distortion(*HAND, "group_lasso", 1, labels=[0]), "labels needs 2"),
        (lambda: convert_lambda(SAMPLES, QUERY, "lasso", 0.1, to="l1"), "to cannot be"),
        (lambda: convert_lambda(SAMPLES, QUERY, "scad", 0.1, to="l2"), "one convex function"),
        (lambda: convert_lambda(SAMPLES, QUERY, "elastic_net", 0.1, to="l2"), "one convex"),
        (lambda: convert_lambda(*HAND[:2], "lasso", 0.1, to="squared"), "exactly"),
        (lambda: convert_lambda(*HAND[:2], "fused_lasso", 0.1, to="squared"), "exactly"),
        (lambda: grouping_bound(2 * SAMPLES, QUERY, CODE, "lasso", 1), "row 0 has norm 2"),
        (lambda: grouping_bound(SAMPLES, QUERY, CODE, "ridge", 1), "SeparablePenalty"),
        (lambda: grouping_report(SAMPLES, CODE, delta=90), "delta must be"),
        (lambda: lemma1_conditions("fused_lasso", 0.1), "SeparablePenalty"),
        (lambda: lemma1_conditions(CustomPenalty(np.square, lambda m: m), 1), "not the derivative"),
        (lambda: lemma1_conditions(CustomPenalty(np.sin, np.cos), 1), "at least 0"),
        (lambda: fit_kernels(np.eye(2), [1, 2], 1), "3-D array"),
        (lambda: fit_kernels(np.ones((1, 2, 3)), [1, 2], 1), "square"),
        (lambda: fit_kernels([np.eye(2)], [1, 2, 3], 1), "y needs 2"),
        (lambda: fit_kernels([np.eye(2)], [1, 2], "1"), "lambda must be"),
        (lambda: fit_kernels([[[1, 1], [0, 1]]], [1, 2], 1), "not symmetric"),
        (lambda: fit_kernels([np.eye(2), -np.eye(2)], [1, 2], 1), "Kernel 1 is not positive"),
        (lambda: fit_kernels([np.eye(2)], [1, 2], 1).predict(np.ones((1, 2, 3))), "shape"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
