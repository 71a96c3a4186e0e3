"""From samples to feature vectors, by scikit-learn transformers. No step looks at a label."""

from sgr_cli.features.recipe import KINDS, Features, Rows, choose_features, for_matrix, take
from sgr_cli.features.steps import REDUCTIONS, Whitening

__all__ = [
    "KINDS",
    "REDUCTIONS",
    "Features",
    "Rows",
    "Whitening",
    "choose_features",
    "for_matrix",
    "take",
]
