# lazy_loader reads this file: each name here is public, and is imported when it is first used.
from . import theory as theory
from .audit.auditing import audit_labels as audit_labels
from .classifiers.coding import CRC as CRC
from .classifiers.coding import SGRC as SGRC
from .classifiers.coding import SRC as SRC
from .classifiers.coding import GroupLassoClassifier as GroupLassoClassifier
from .classifiers.coding import PenalizedClassifier as PenalizedClassifier
from .classifiers.coding import RobustSRC as RobustSRC
from .classifiers.edited_knn import EditedKNN as EditedKNN
from .classifiers.repaired_classifier import RepairedClassifier as RepairedClassifier
from .classifiers.repaired_sgrc import RepairedSGRC as RepairedSGRC
from .classifiers.softmax import GCE as GCE
from .classifiers.softmax import ForwardCorrection as ForwardCorrection
from .datasets import load_dataset as load_dataset
from .study.api import load_run as load_run
from .study.api import run_study as run_study
from .study.noise import flip_labels as flip_labels

__version__: str
