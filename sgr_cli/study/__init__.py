"""Run a study: compare classifiers over splits of a data set, at several levels of label noise.

A trial is one hyperparameter setting of one method, on one split, at one noise level.
`runner.py` takes a config through these steps, for `sgr run` and for `api.run_study`:

1. `config/` reads and validates the config, and expands a sweep into one config for each point.
2. `plan.py` loads the data and returns a checked `Study`. `methods.py` and `measures.py` load
   what the config names, `splits.py` draws the splits, and `training_labels.py` makes their labels
   wrong with the functions in `noise.py`.
3. `computing.py` groups the trials that are not saved yet into tasks, which `workers.py` runs on
   this machine or on a cluster. `provenance.py` tells whether a saved trial is still valid.
4. `tasks.py` computes one task. `problems.py` makes its features and folds, with any corruption
   from `corruption.py`, and `metrics.py` scores its predictions.
5. `results/` summarises the trials, writes the run's folder, and reads it back.
"""
