"""Classification under label noise.

The names in `__all__` here, in `sgr_cli.penalties` and in `sgr_cli.theory` are public.
Everything else is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sgr_cli.classifiers.coding import SGRC, SRC, GroupLassoClassifier, PenalizedClassifier
    from sgr_cli.classifiers.repair import RepairedSGRC
    from sgr_cli.classifiers.robust import RobustSRC
    from sgr_cli.datasets import load_dataset
    from sgr_cli.noise import flip_labels

__version__ = "0.1.0"
__all__ = [
    "SGRC",
    "SRC",
    "GroupLassoClassifier",
    "PenalizedClassifier",
    "RepairedSGRC",
    "RobustSRC",
    "flip_labels",
    "load_dataset",
]

# Loaded on first use, so that `sgr --help` imports nothing heavy.
_HOMES = {
    "SGRC": "classifiers.coding",
    "SRC": "classifiers.coding",
    "GroupLassoClassifier": "classifiers.coding",
    "PenalizedClassifier": "classifiers.coding",
    "RepairedSGRC": "classifiers.repair",
    "RobustSRC": "classifiers.robust",
    "flip_labels": "noise",
    "load_dataset": "datasets",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sgr_cli' has no attribute {name!r}")
    return getattr(import_module(f"sgr_cli.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
