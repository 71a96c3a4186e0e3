"""Classifiers that code a query by the training samples, and predict the class that fits it best.

`base` has the fitting and predicting that they share, `estimators` the public classes, and
`certificate` the class residuals and the proof that a prediction survives changed labels.
"""

from sgr_cli.classifiers.coding.base import CodingClassifier
from sgr_cli.classifiers.coding.estimators import (
    CRC,
    SGRC,
    SRC,
    GroupLassoClassifier,
    PenalizedClassifier,
    RobustSRC,
)

__all__ = [
    "CRC",
    "SGRC",
    "SRC",
    "CodingClassifier",
    "GroupLassoClassifier",
    "PenalizedClassifier",
    "RobustSRC",
]
