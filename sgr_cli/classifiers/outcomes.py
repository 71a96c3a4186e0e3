"""What a study asks of a classifier, and what it gets back."""

from dataclasses import dataclass

import numpy as np

OK = "ok"
UNCERTIFIED = "uncertified"
NOT_CONVERGED = "not converged"


@dataclass(frozen=True)
class Problem:
    """All that a method sees. It holds no test label and no clean training label."""

    train: np.ndarray
    labellings: list[np.ndarray]  # noisy, one for each level
    queries: np.ndarray
    # For each labelling, the chance of each label (column) given each class (row), as the config
    # sets it. Only a method that asks for it gets it.
    transitions: list[np.ndarray] | None = None
    groups: np.ndarray | None = None  # of the training rows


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


Outcomes = list[list[Outcome]]  # for each setting, and in it for each labelling
