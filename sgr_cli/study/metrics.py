"""The measures of a classifier's predictions, and of a detector's scores."""

from dataclasses import dataclass

import numpy as np

# Stands for a level of real noise that no true labels tell. NaN would fall out of every grouping.
UNKNOWN_LEVEL = -1.0


@dataclass(frozen=True)
class Metric:
    name: str  # in a config
    column: str  # in trials.csv
    noun: str  # within a sentence
    lower_is_better: bool

    @property
    def title(self) -> str:
        return self.noun[0].upper() + self.noun[1:]

    @property
    def sign(self) -> int:
        """The factor that makes the best value the least."""
        return 1 if self.lower_is_better else -1

    @property
    def validation_column(self) -> str:
        return f"validation_{self.name}"


METRICS = {
    metric.name: metric
    for metric in (
        Metric("error", "error_rate", "test error", lower_is_better=True),
        Metric("accuracy", "accuracy", "accuracy", lower_is_better=False),
        Metric("balanced_accuracy", "balanced_accuracy", "balanced accuracy", False),
        Metric("macro_f1", "macro_f1", "macro-F1", lower_is_better=False),
    )
}
DETECTION_METRICS = {
    "auroc": "AUROC",
    "average_precision": "Average precision",
    "precision_at_k": "Precision at k",
    "precision": "Precision",
    "recall": "Recall",
}


def metrics_of(truth: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """The error, balanced accuracy and macro-F1. scikit-learn's are slower than a small trial.

    >>> metrics_of(np.array([0, 0, 0, 1]), np.array([0, 0, 0, 0]))["balanced_accuracy"]
    0.5
    """
    classes, codes = np.unique(np.concatenate([truth, predicted]), return_inverse=True)
    true, said = codes[: len(truth)], codes[len(truth) :]
    n_true, n_said, n_right = (
        np.bincount(each, minlength=len(classes)) for each in (true, said, true[true == said])
    )
    return {
        "error": np.mean(true != said).item(),
        "balanced_accuracy": np.mean(n_right[n_true > 0] / n_true[n_true > 0]).item(),
        "macro_f1": np.mean(2 * n_right / (n_true + n_said)).item(),
    }


def precision_at_k(is_wrong: np.ndarray, scores: np.ndarray) -> float:
    """The share of wrong labels among the k highest scores, where k labels are wrong.

    Samples that tie for the last places share them, so the order of the rows does not matter.

    >>> precision_at_k(np.array([True, True, False, False]), np.array([9, 5, 5, 1]))
    0.75
    """
    k = is_wrong.sum()
    last = np.sort(scores)[-k]
    above, tied = scores > last, scores == last
    return float((is_wrong[above].sum() + (k - above.sum()) * is_wrong[tied].mean()) / k)
