"""The records that pass between a study and a method: a problem, and the outcome on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

# The status of a trial. That of one which raised an exception is "failed: ...".
OK = "ok"
UNCERTIFIED = "uncertified"  # a code missed the required accuracy
NOT_CONVERGED = "not converged"  # the method warned of that. Stopping early is a fair way to train
SUCCESS_STATUSES = (OK, NOT_CONVERGED)  # only these trials count in the results


@dataclass(frozen=True)
class Problem:
    """All that a method may see of one split. It has no test label and no true training label."""

    train: np.ndarray  # the features of the training samples
    labellings: list[np.ndarray]  # their noisy labels, at each noise level
    queries: np.ndarray  # the features of the test samples
    # For each level, the transition matrix: the probability of each label (column) given each
    # class (row). Only a method with `matrix: study` gets it.
    transitions: list[np.ndarray] | None = None
    groups: np.ndarray | None = None  # of the training samples
    classes: Sequence[str] = ()  # the data's name for each label
    is_table: bool | None = None  # whether the features are the columns of a table
    seed: int = 0


@dataclass(frozen=True)
class Outcome:
    """What a method gives for one setting and one noise level."""

    predicted: np.ndarray | None  # None after a failure, and from a detector that does not predict
    status: str = OK
    gap: float = 0.0  # the worst relative duality gap of the codes
    clipped_share: float | None = None  # of the codes with a weight at the clip
    certified_share: float | None = None  # of the predictions that survive any one changed label
    label_scores: np.ndarray | None = None  # how suspect each training label is
    flagged: np.ndarray | None = None  # whether the method takes each training label for wrong
    model: Any = None  # fitted, unless one fit served several settings
    seconds: float | None = None  # that this model took to fit and predict


Outcomes = list[list[Outcome]]  # by setting, and then by noise level


@dataclass(frozen=True, eq=False)
class Trial:
    """A fitted model with its data, as a measure gets it. Labels count the classes from 0."""

    model: Any  # fitted
    X_train: np.ndarray
    y_train: np.ndarray  # noisy
    y_train_true: np.ndarray  # -1 where it is unknown
    X_test: np.ndarray
    y_test: np.ndarray
    predicted: np.ndarray | None  # None from a detector
    transition: np.ndarray | None  # the transition matrix of the noise, if it has one
    seconds: float | None = None
