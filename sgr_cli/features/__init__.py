"""From the samples of a `Dataset` to feature vectors, by scikit-learn transformers.

- `pipeline` holds the options, chooses their defaults for a data set, and chains the steps.
- The steps are in `images`, `text`, `tables` and `preprocessing`. `embedding` caches the
  vectors of the pretrained models that `networks` runs. None of them looks at a label.
- `featurize` is where commands start: it pairs a data set with its pipeline and its features.
  `alignment` gives a second data set the same features, and `detector_input` fits an audit's.
- `leakage` finds the columns of a table that were made from the labels.
"""

from sgr_cli.features.pipeline import FeaturePipeline, Rows, choose_features, take_rows

__all__ = ["FeaturePipeline", "Rows", "choose_features", "take_rows"]
