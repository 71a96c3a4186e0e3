"""Audit the labels of a data set: run the detector on it, and say what was found.

`auditing.py` has `audit_labels`, which goes from samples and labels to an `Audit`. On the way,
`votes.py` and `alignment.py` tie a table of votes or probabilities to the samples, and `copies.py`
confirms the near-duplicates that the detector proposes.

`findings.py` holds the result for each sample, given a person's verdicts (`feedback.py`). From
it follow the noise rate (`noise.py`), the samples to train on (`training.py`) and the summary
(`summary.py`). `Audit` in `result.py` offers all these to the user, and `check.py` decides
`--fail-above`.
"""
