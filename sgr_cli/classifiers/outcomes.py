"""What a study asks of a classifier, and what it gets back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

OK = "ok"
UNCERTIFIED = "uncertified"
NOT_CONVERGED = "not converged"
SUCCESS_STATUSES = (
    OK,
    NOT_CONVERGED,
)  # the trials that count. Stopping early is a fair way to train


@dataclass(frozen=True)
class Problem:
    """All that a method sees. It holds no test label and no clean training label."""

    train: np.ndarray
    labellings: list[np.ndarray]  # noisy, one for each level
    queries: np.ndarray
    # For each labelling, the probability of each label (column) given each class (row), as the
    # config sets it. Only a method that asks for it gets it.
    transitions: list[np.ndarray] | None = None
    groups: np.ndarray | None = None  # of the training rows
    classes: Sequence[str] = ()  # the data's name for each label
    is_table: bool | None = None  # whether the features are measurements
    seed: int = 0


@dataclass(frozen=True)
class Outcome:
    """The predictions of one setting from one labelling, and what is known about them."""

    predicted: np.ndarray | None  # None after a failure, and from a mere detector
    status: str = OK
    gap: float = 0.0
    clipped_share: float | None = None
    certified_share: float | None = None
    label_scores: np.ndarray | None = None  # how suspect each training label is
    flagged: np.ndarray | None = None  # the training labels that the method holds to be wrong
    model: Any = None  # fitted, unless one fit served several settings
    seconds: float | None = None  # that this model took to fit and predict


Outcomes = list[list[Outcome]]  # for each setting, and in it for each labelling


@dataclass(frozen=True, eq=False)
class Trial:
    """What a measure gets. Labels are the positions of the classes in sorted order, from 0."""

    model: Any  # fitted
    X_train: np.ndarray
    y_train: np.ndarray  # noisy
    y_train_true: np.ndarray  # -1 where it is unknown
    X_test: np.ndarray
    y_test: np.ndarray
    predicted: np.ndarray | None  # None from a detector
    transition: np.ndarray | None  # as in `Problem`
    seconds: float | None = None
