"""Checks of the arguments that the public functions share."""

import numpy as np
from numpy.typing import ArrayLike

from sgr_cli.common.errors import InputError
from sgr_cli.penalties import Penalty, SeparablePenalty, as_penalty


def as_array(name: str, values: ArrayLike, n_axes: int) -> np.ndarray:
    try:
        array = np.asarray(values).astype(float, casting="same_kind")
    except (TypeError, ValueError):
        raise InputError(f"{name} must be an array of real numbers.") from None
    if array.ndim != n_axes or array.size == 0:
        raise InputError(
            f"{name} must be a non-empty {n_axes}-D array, not of shape {array.shape}."
        )
    if not np.isfinite(array).all():
        raise InputError(f"{name} must not hold NaN or infinity.")
    return np.ascontiguousarray(array)


def as_vector(name: str, values: ArrayLike, length: int, per: str) -> np.ndarray:
    vector = as_array(name, values, 1)
    if len(vector) != length:
        raise InputError(f"{name} needs {length} numbers, one for each {per}, not {len(vector)}.")
    return vector


def as_query(query: ArrayLike, samples: np.ndarray) -> np.ndarray:
    return as_vector("query", query, samples.shape[1], "column of samples")


def as_code(code: ArrayLike, samples: np.ndarray) -> np.ndarray:
    return as_vector("code", code, len(samples), "row of samples")


def as_labels(labels: ArrayLike | None, samples: np.ndarray) -> np.ndarray | None:
    if labels is None:
        return None
    if np.shape(labels) != (len(samples),):
        raise InputError(f"labels needs {len(samples)} entries, one for each row of samples.")
    return np.unique(np.asarray(labels), return_inverse=True)[1]


def as_separable(penalty: str | Penalty, lam: float) -> SeparablePenalty:
    penalty = as_penalty(penalty)
    if not isinstance(penalty, SeparablePenalty):
        raise InputError(
            f"{type(penalty).__name__} is no sum of one function over the coefficients. "
            "Pass a SeparablePenalty, such as 'elastic_net' or 'scad'."
        )
    penalty.check(lam, "squared")
    return penalty
