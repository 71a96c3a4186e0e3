"""The detector of wrong labels. It sees only arrays, and knows nothing of files or class names.

Start with `model.py`, which states the model, and then `detector.py`, which runs the stages:

1. `ensemble.py` fits the `base_estimators.py`, with the neighbours from `graph.py` and the
   near-duplicates from `near_duplicates.py`.
2. `em.py` refines soft labels by EM, and stacks the base estimators.
3. `noise_rate.py` bounds the noise rate, and tests whether the features are informative at all.
4. `calibration.py` fits the posterior, and recalibrates it on trusted and reviewed samples.
5. `flagging.py` ranks the labels, and marks them as doubtful or flagged.

`observations.py` holds the labels that go in, `annotators.py` models several annotators, and
`numeric.py` has the linear algebra. `outliers.py` scores samples that belong to no class.
"""

from sgr_cli.detection.detector import N_STEPS, Detection, detect, memory_needed
from sgr_cli.detection.observations import Observations, Votes

__all__ = ["N_STEPS", "Detection", "Observations", "Votes", "detect", "memory_needed"]
