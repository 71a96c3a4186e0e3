"""The metrics for a classifier's predictions, and for a detector's scores of wrong labels."""

from dataclasses import dataclass

import numpy as np

# The level of real noise where the true training labels are unknown. pandas would drop NaN groups.
UNKNOWN_LEVEL = -1.0


@dataclass(frozen=True)
class Metric:
    """A metric by which a study can select settings and compare methods."""

    name: str  # in a config
    column: str  # in trials.csv
    noun: str  # as a sentence calls it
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
        Metric(
            "balanced_accuracy", "balanced_accuracy", "balanced accuracy", lower_is_better=False
        ),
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


def compute_metrics(y_true: np.ndarray, y_pred: np.ndarray) -> dict[str, float]:
    """Return the error rate, the balanced accuracy and the macro-F1.

    scikit-learn's functions give the same, but take longer than a small trial does.

    >>> compute_metrics(np.array([0, 0, 0, 1]), np.array([0, 0, 0, 0]))["balanced_accuracy"]
    0.5
    """
    classes, encoded = np.unique(np.concatenate([y_true, y_pred]), return_inverse=True)
    y_true, y_pred = np.split(encoded, [len(y_true)])
    n_true, n_pred, n_correct = (
        np.bincount(y, minlength=len(classes)) for y in (y_true, y_pred, y_true[y_true == y_pred])
    )
    return {
        "error": np.mean(y_true != y_pred).item(),
        "balanced_accuracy": np.mean(n_correct[n_true > 0] / n_true[n_true > 0]).item(),
        "macro_f1": np.mean(2 * n_correct / (n_true + n_pred)).item(),
    }


def precision_at_k(is_wrong: np.ndarray, scores: np.ndarray) -> float:
    """Return the share of wrong labels among the k highest scores, where k labels are wrong.

    Samples that tie for the last places share them, so the order of the rows does not matter.

    >>> precision_at_k(np.array([True, True, False, False]), np.array([9, 5, 5, 1]))
    0.75
    """
    k = is_wrong.sum()
    threshold = np.sort(scores)[-k]
    above, tied = scores > threshold, scores == threshold
    return float((is_wrong[above].sum() + (k - above.sum()) * is_wrong[tied].mean()) / k)
