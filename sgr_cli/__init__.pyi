# lazy_loader reads this file: each name here is public, and is imported when it is first used.
from . import theory as theory
from .classifiers.coding import SGRC as SGRC
from .classifiers.coding import SRC as SRC
from .classifiers.coding import GroupLassoClassifier as GroupLassoClassifier
from .classifiers.coding import PenalizedClassifier as PenalizedClassifier
from .classifiers.repair import RepairedSGRC as RepairedSGRC
from .classifiers.robust import RobustSRC as RobustSRC
from .datasets import load_dataset as load_dataset
from .study.noise import flip_labels as flip_labels

__version__: str
from .audit.auditing import audit_labels as audit_labels
