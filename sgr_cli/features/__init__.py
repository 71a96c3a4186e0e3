"""From samples to feature vectors, by scikit-learn transformers. No step looks at a label."""

from sgr_cli.features.pipeline import KINDS, FeaturePipeline, Rows, choose_features, take_rows

__all__ = ["KINDS", "FeaturePipeline", "Rows", "choose_features", "take_rows"]
