"""Validation of `reviewed`, the fit parameter that holds the labels which a person has checked."""

import traceback
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from sgr_cli.common.errors import InputError

_CROSS_VALIDATORS = ("sklearn.model_selection", "sklearn.calibration")


def check_reviewed(reviewed: Any, n_samples: int) -> Mapping[int, Any] | None:
    """Return the checked labels by row position, given such a dict or a label for each sample.

    >>> check_reviewed([None, "cat", None], n_samples=3)
    {1: 'cat'}
    """
    if isinstance(reviewed, Mapping) and reviewed and _is_cross_validating():
        raise InputError(
            "Cross-validation cannot split a dict into folds, so reviewed would name the wrong "
            "rows. Pass an array instead: [reviewed.get(row) for row in range(len(y))]."
        )
    if reviewed is None or isinstance(reviewed, Mapping):
        return reviewed
    if np.shape(reviewed) != (n_samples,):
        raise InputError(
            "reviewed must be a dict by row position, or hold an entry for each of the "
            f"{n_samples:,} samples, with None for the unchecked."
        )
    # Missing values have turned integer labels into floats, which convert_dtypes turns back.
    return pd.Series(reviewed).reset_index(drop=True).dropna().convert_dtypes().to_dict()


def _is_cross_validating() -> bool:
    """Return whether scikit-learn's cross-validation is among the callers.

    It passes a dict whole to the fit of every fold, where nothing in the arguments shows that the
    rows are a subset.
    """
    callers = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(None))
    return any(module.startswith(_CROSS_VALIDATORS) for module in callers)
