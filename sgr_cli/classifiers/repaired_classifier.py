"""Any classifier, trained on the samples and labels that an audit chooses."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import joblib
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import check_consistent_length, column_or_1d, get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from sgr_cli.classifiers import estimators
from sgr_cli.classifiers.base import ScoringClassifier
from sgr_cli.classifiers.coding import SGRC
from sgr_cli.classifiers.reviewed_labels import check_reviewed
from sgr_cli.common.errors import InputError
from sgr_cli.datasets.dataset import Dataset


class RepairedClassifier(ScoringClassifier):
    """Audits the training labels, and trains a classifier on the samples that pass.

    Flagged labels are replaced, and samples whose labels are probably wrong are left out, as the
    audit's `train_on` says. Unlabelled samples are never trained on. The samples may be anything
    that `audit_labels` takes, and they reach the estimator unchanged.

    Parameters
    ----------
    estimator : classifier, optional
        What is trained. It may be a pipeline. The default is `SGRC()`.
    leave_out : bool, default True
        False only replaces the flagged labels, and trains on every labelled sample.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels that it was trained on, sorted.
    n_features_in_ : int
        The number of features seen in `fit`, if the estimator counts them.
    estimator_ : classifier
        The trained copy of `estimator`.
    label_scores_ : ndarray of shape (n_samples,)
        How suspect each given label is, from 0 to 1.
    suggested_labels_ : ndarray of shape (n_samples,)
        The labels after the repair, with the likeliest class for a sample that has none.
    train_on_ : ndarray of bool, of shape (n_samples,)
        Which samples it was trained on.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> X, y = load_digits(n_class=3, return_X_y=True)
    >>> y[:3] = 2, 0, 1  # they show 0, 1 and 2
    >>> model = RepairedClassifier(KNeighborsClassifier(1)).fit(X[:150], y[:150])
    >>> model.predict(X[:1]).tolist()
    [0]
    """

    def __init__(self, estimator: Any = None, leave_out: bool = True) -> None:
        self.estimator = estimator
        self.leave_out = leave_out

    def check_params(self) -> None:
        if not estimators.is_classifier(self._inner()):
            raise InputError("estimator must be a classifier, such as {type: sgrc} in a config.")
        if not isinstance(self.leave_out, bool | np.bool_):
            raise InputError(f"leave_out must be true or false, not {self.leave_out!r}.")
        estimators.check_params(self._inner())

    def fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        reviewed: Mapping[int, Any] | ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        **audit_options: Any,
    ) -> Self:
        """Audit the labels, and train the estimator.

        Parameters
        ----------
        X, y, groups
            As for `audit_labels`.
        reviewed : dict or array of shape (n_samples,), optional
            The true labels of samples that a person has checked: a dict by row position, or a
            label for each sample, with None or NaN for the unchecked. Cross-validation needs the
            array, and refuses a dict, which it cannot split into folds.
        sample_weight : array of shape (n_samples,), optional
            Goes to the estimator, or to the last step of a pipeline.
        **audit_options
            Any other argument of `audit_labels`, such as `keep`, `unlabelled` or `features`.
        """
        self.check_params()
        if not isinstance(X, Dataset):
            X, y = indexable(X, y if "votes" in audit_options else _checked_target(y))
        samples = X.samples if isinstance(X, Dataset) else X
        samples, sample_weight = indexable(samples, sample_weight)
        model, extras = clone(self._inner()), {}
        if sample_weight is not None:
            extras[_weight_parameter(model)] = sample_weight
        if groups is not None and has_fit_parameter(model, "groups"):
            extras["groups"] = groups

        n_samples = samples.shape[0] if hasattr(samples, "shape") else len(samples)
        verdicts = check_reviewed(reviewed, n_samples)
        repair = _repair(X, y, groups=groups, reviewed=verdicts, **audit_options)
        self.label_scores_, self.suggested_labels_ = repair.scores.copy(), repair.labels.copy()
        self.train_on_ = (repair.train_on if self.leave_out else repair.is_usable).copy()
        self._marks_of_none = [] if y is None else pd.Series(y)[repair.is_unlabelled].unique()
        rows = np.flatnonzero(self.train_on_)
        extras = {name: np.asarray(values)[rows] for name, values in extras.items()}
        model.fit(_take(samples, rows), self.suggested_labels_[rows], **extras)
        self.estimator_, self.classes_ = model, np.unique(self.suggested_labels_[rows])
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(model, name):
                setattr(self, name, getattr(model, name))
        return self

    def predict(self, X: Any) -> np.ndarray:
        return np.ravel(self._fitted().predict(X))

    @available_if(lambda self: hasattr(self._inner(), "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """The estimator's probability of each class (n_queries, n_classes), if it gives any."""
        return self._fitted().predict_proba(X)

    def decision_function(self, X: Any) -> np.ndarray:
        """The estimator's own, or else one that is made of its probabilities or predictions."""
        if hasattr(self._fitted(), "decision_function"):
            return self.estimator_.decision_function(X)
        return super().decision_function(X)

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy on the samples that have a label."""
        check_consistent_length(X, y, sample_weight)
        predicted, labels = self.predict(X), pd.Series(np.ravel(np.asarray(y, object)))
        has_label = (labels.notna() & ~labels.isin(self._marks_of_none)).to_numpy()
        weights = None if sample_weight is None else np.asarray(sample_weight)[has_label]
        is_right = labels[has_label].to_numpy() == predicted[has_label]
        return float(np.average(is_right, weights=weights))

    def class_scores(self, X: Any) -> np.ndarray:
        predicted, scores = estimators.predict_with_scores(self._fitted(), X)
        if scores is None or (self.classes_[scores.argmax(axis=1)] != predicted).any():
            return (predicted[:, None] == self.classes_).astype(float)
        return scores

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if estimators.is_classifier(self._inner()):
            # A matrix of distances would need its columns left out along with its rows.
            tags.input_tags = replace(get_tags(self._inner()).input_tags, pairwise=False)
        return tags

    def _inner(self) -> Any:
        return SGRC() if self.estimator is None else self.estimator

    def _fitted(self) -> Any:
        check_is_fitted(self, "estimator_")
        return self.estimator_


@dataclass(frozen=True)
class _Repair:
    scores: np.ndarray
    labels: np.ndarray
    is_unlabelled: np.ndarray
    is_usable: np.ndarray  # it has a label or a verdict, and is not held out
    train_on: np.ndarray


def _repair(X: Any, y: Any, **options: Any) -> _Repair:
    """The settings of a grid repair the same folds again and again, so the last few are kept."""
    kept = _kept_under(joblib.hash([X, y, options]))
    if not kept:
        kept.append(_audited(X, y, **options))
    return kept[0]


@lru_cache(maxsize=10)
def _kept_under(digest: str) -> list[_Repair]:
    return []


def _audited(X: Any, y: Any, **options: Any) -> _Repair:
    # Late, so that a study without this classifier starts no slower.
    from sgr_cli.audit.auditing import audit_labels
    from sgr_cli.audit.copies import held_out
    from sgr_cli.audit.training import choose_training_labels

    audit = audit_labels(X, y, **options)
    if -1 in audit.classes[len(audit.dataset.classes) :].tolist():
        raise InputError("reviewed holds -1, which is no class of y. Use None for the unchecked.")
    labels = choose_training_labels(audit)
    names = np.where(labels < 0, audit.alternative, audit.classes[labels])
    is_usable = (labels >= 0) & ~held_out(audit.dataset)
    return _Repair(audit.scores, names, audit.labels < 0, is_usable, audit.train_on)


def _checked_target(y: Any) -> Any:
    """Refuse what any classifier would, but for blanks, and make a vector of one column."""
    if y is None:
        raise InputError("RepairedClassifier requires y to be passed, but the target y is None.")
    if getattr(y, "ndim", 1) == 2:
        y = column_or_1d(y, warn=True)
    if isinstance(y, np.ndarray | pd.Series) and y.dtype.kind in "fc":
        check_classification_targets(y[~pd.isna(y)])
    return y


def _weight_parameter(model: Any) -> str:
    """The name under which the model's `fit` takes sample weights."""
    if isinstance(model, Pipeline) and not get_config()["enable_metadata_routing"]:
        name, last = model.steps[-1]
        return f"{name}__{_weight_parameter(last)}"
    taken = inspect.signature(model.fit).parameters.values()
    if not any(each.name == "sample_weight" or each.kind is each.VAR_KEYWORD for each in taken):
        raise InputError(f"{type(model).__name__} takes no sample_weight.")
    return "sample_weight"


def _take(samples: Any, rows: np.ndarray) -> Any:
    """These samples, in the kind of container that they came in."""
    if isinstance(samples, list | tuple):
        return [samples[row] for row in rows]
    return samples.iloc[rows] if hasattr(samples, "iloc") else samples[rows]
