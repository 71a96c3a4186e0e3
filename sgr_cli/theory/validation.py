"""Checks of the arguments that the public functions share."""

import numpy as np
from numpy.typing import ArrayLike

from sgr_cli.common.errors import InputError
from sgr_cli.penalties import Penalty, SeparablePenalty, as_penalty


def check_array(name: str, values: ArrayLike, ndim: int) -> np.ndarray:
    """Return the argument as a non-empty, finite array of floats with this many dimensions."""
    try:
        array = np.asarray(values).astype(float, casting="same_kind")
    except (TypeError, ValueError):
        raise InputError(f"{name} must be an array of real numbers.") from None
    if array.ndim != ndim or array.size == 0:
        raise InputError(f"{name} must be a non-empty {ndim}-D array, not of shape {array.shape}.")
    if not np.isfinite(array).all():
        raise InputError(f"{name} must not hold NaN or infinity.")
    return np.ascontiguousarray(array)


def check_vector(name: str, values: ArrayLike, length: int, per: str) -> np.ndarray:
    """Return the argument as a vector of this length. `per` says what each entry belongs to."""
    vector = check_array(name, values, 1)
    if len(vector) != length:
        raise InputError(f"{name} needs {length} numbers, one for each {per}, not {len(vector)}.")
    return vector


def check_query(query: ArrayLike, samples: np.ndarray) -> np.ndarray:
    return check_vector("query", query, samples.shape[1], "column of samples")


def check_code(code: ArrayLike, samples: np.ndarray) -> np.ndarray:
    return check_vector("code", code, len(samples), "row of samples")


def check_labels(labels: ArrayLike | None, samples: np.ndarray) -> np.ndarray | None:
    """Return the labels, if there are any, encoded as integers from 0."""
    if labels is None:
        return None
    if np.shape(labels) != (len(samples),):
        raise InputError(f"labels needs {len(samples)} entries, one for each row of samples.")
    return np.unique(np.asarray(labels), return_inverse=True)[1]


def check_separable(penalty: str | Penalty, lam: float) -> SeparablePenalty:
    """Return the penalty as an object, which must be separable and defined at this λ."""
    penalty = as_penalty(penalty)
    if not isinstance(penalty, SeparablePenalty):
        raise InputError(
            f"{type(penalty).__name__} is not a sum of one function over the weights. "
            "Pass a SeparablePenalty, such as 'elastic_net' or 'scad'."
        )
    penalty.check(lam, "squared")
    return penalty
