"""From samples to feature vectors, by scikit-learn transformers. No step looks at a label."""

from sgr_cli.features.recipe import Features, Rows, choose_features, for_matrix, take
from sgr_cli.features.steps import Whitening

__all__ = ["Features", "Rows", "Whitening", "choose_features", "for_matrix", "take"]
