"""From samples to feature vectors, by scikit-learn transformers. No step looks at a label."""

from sgr_cli.features.recipe import KINDS, Features, Rows, choose_features, take

__all__ = ["KINDS", "Features", "Rows", "choose_features", "take"]
