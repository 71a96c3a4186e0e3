"""The scikit-learn classifiers, and the code that runs any classifier as a study's method.

- The paper's methods are in `coding/` and `svm.py`. The baselines for label noise are in
  `softmax.py` and `edited_knn.py`. `repaired_classifier.py` and `repaired_sgrc.py` build on the
  audit, and take verdicts through `reviewed_labels.py`.
- `registry.py` builds the estimator that a config names, and `trial_fitting.py` runs it on a
  `Problem` from `outcomes.py`. Both go through `estimators.py`, which accepts any library's.
- `prediction.py` is `sgr predict`, with the help of `out_of_distribution.py`.
"""
