"""The source of modules that a user might write for a study."""

OWN_METHOD = """
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

import own_tools


class Nearest(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        own_tools.on_fit()
        self.rows_, self.labels_ = X, y
        return self

    def predict(self, X):
        return self.labels_[np.argmax(own_tools.SIGN * X @ self.rows_.T, axis=1)]
"""
OWN_TOOLS = """
import os, time
from pathlib import Path

SIGN = 1


def on_fit():  # where asked, it waits until a second process has come this far
    if meeting := os.environ.get("MEETING"):
        Path(meeting, str(os.getpid())).touch()
        deadline = Path(meeting).stat().st_mtime + 60
        while len(os.listdir(meeting)) < 2 and time.time() < deadline:
            time.sleep(0.05)
"""
BASE_ESTIMATOR = """
    import random, sys
    import numpy as np
    from sklearn.base import BaseEstimator, ClassifierMixin

    class Base(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            self.rows_, self.labels_ = X, y
            return self
"""
