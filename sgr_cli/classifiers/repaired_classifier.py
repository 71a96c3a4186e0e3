"""The meta-estimator that trains any classifier on the samples and labels that an audit chooses."""

import inspect
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple, Self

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
    """A meta-estimator that audits the labels, and trains a classifier on the samples that pass.

    Flagged labels are replaced, and samples whose labels are probably wrong are left out, as the
    audit's `train_on` says. Unlabelled samples are never trained on. The samples may be anything
    that `audit_labels` takes, and they reach the estimator unchanged.

    Parameters
    ----------
    estimator : classifier, optional
        The classifier to train, which may be a pipeline. The default is `SGRC()`.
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
        if not estimators.is_classifier(self._get_estimator()):
            raise InputError("estimator must be a classifier, such as {type: sgrc} in a config.")
        if not isinstance(self.leave_out, bool | np.bool_):
            raise InputError(f"leave_out must be true or false, not {self.leave_out!r}.")
        estimators.check_params(self._get_estimator())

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
            Passed to the estimator, or to the last step of a pipeline.
        **audit_options
            Any other argument of `audit_labels`, such as `keep`, `unlabelled` or `features`.
        """
        self.check_params()
        if isinstance(X, Dataset):
            samples = X.samples
        else:
            X, y = indexable(X, y if "votes" in audit_options else _check_target(y))
            samples = X
        samples, sample_weight = indexable(samples, sample_weight)
        n_samples = samples.shape[0] if hasattr(samples, "shape") else len(samples)

        model, fit_params = clone(self._get_estimator()), {}
        if sample_weight is not None:
            fit_params[_sample_weight_param(model)] = sample_weight
        if groups is not None and has_fit_parameter(model, "groups"):
            fit_params["groups"] = groups

        reviewed = check_reviewed(reviewed, n_samples)
        repair = _cached_repair(X, y, groups=groups, reviewed=reviewed, **audit_options)
        # Copies, since the cache shares these arrays with other fits.
        self.label_scores_ = repair.scores.copy()
        self.suggested_labels_ = repair.labels.copy()
        self.train_on_ = (repair.train_on if self.leave_out else repair.is_usable).copy()
        self._unlabelled_markers = [] if y is None else pd.Series(y)[repair.is_unlabelled].unique()

        rows = np.flatnonzero(self.train_on_)
        y_train = self.suggested_labels_[rows]
        fit_params = {name: np.asarray(values)[rows] for name, values in fit_params.items()}
        model.fit(_take_rows(samples, rows), y_train, **fit_params)
        self.estimator_, self.classes_ = model, np.unique(y_train)
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(model, name):
                setattr(self, name, getattr(model, name))
        return self

    def predict(self, X: Any) -> np.ndarray:
        return np.ravel(self._get_fitted().predict(X))

    @available_if(lambda self: hasattr(self._get_estimator(), "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the estimator's probability of each class, of shape (n_queries, n_classes)."""
        return self._get_fitted().predict_proba(X)

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the estimator's decision function, or else one made of `class_scores`."""
        if hasattr(self._get_fitted(), "decision_function"):
            return self.estimator_.decision_function(X)
        return super().decision_function(X)

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy on the samples that have a label."""
        check_consistent_length(X, y, sample_weight)
        y_pred = self.predict(X)
        labels = pd.Series(np.ravel(np.asarray(y, object)))
        has_label = (labels.notna() & ~labels.isin(self._unlabelled_markers)).to_numpy()
        weights = None if sample_weight is None else np.asarray(sample_weight)[has_label]
        is_right = labels[has_label].to_numpy() == y_pred[has_label]
        return float(np.average(is_right, weights=weights))

    def class_scores(self, X: Any) -> np.ndarray:
        """Return the estimator's scores, or one-hot predictions if none agree with `predict`."""
        y_pred, scores = estimators.predict_with_scores(self._get_fitted(), X)
        if scores is None or (self.classes_[scores.argmax(axis=1)] != y_pred).any():
            return (y_pred[:, None] == self.classes_).astype(float)
        return scores

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if estimators.is_classifier(self._get_estimator()):
            # A matrix of distances would need its columns left out along with its rows.
            tags.input_tags = replace(get_tags(self._get_estimator()).input_tags, pairwise=False)
        return tags

    def _get_estimator(self) -> Any:
        return SGRC() if self.estimator is None else self.estimator

    def _get_fitted(self) -> Any:
        check_is_fitted(self, "estimator_")
        return self.estimator_


class _Repair(NamedTuple):
    """What `fit` needs of an audit, which is much smaller to cache than the audit itself."""

    scores: np.ndarray
    labels: np.ndarray
    is_unlabelled: np.ndarray
    is_usable: np.ndarray  # has a label or a verdict, and is not held out
    train_on: np.ndarray


def _cached_repair(X: Any, y: Any, **options: Any) -> _Repair:
    """Repair the labels or reuse a recent result, since a grid search repeats the same folds."""
    slot = _cache_slot(joblib.hash([X, y, options]))
    if not slot:
        slot.append(_repair_labels(X, y, **options))
    return slot[0]


@lru_cache(maxsize=10)
def _cache_slot(digest: str) -> list[_Repair]:
    """Return the list for this digest's result. `lru_cache` cannot take the arrays themselves."""
    return []


def _repair_labels(X: Any, y: Any, **options: Any) -> _Repair:
    # Imported here, so that a study without this classifier starts no slower.
    from sgr_cli.audit.auditing import audit_labels
    from sgr_cli.audit.copies import held_out
    from sgr_cli.audit.training import choose_training_labels

    audit = audit_labels(X, y, **options)
    new_classes = audit.classes[len(audit.dataset.classes) :].tolist()
    if -1 in new_classes:
        raise InputError(
            "reviewed holds -1, which is not a class of y. Use None for the unchecked."
        )
    codes = choose_training_labels(audit)
    return _Repair(
        scores=audit.scores,
        labels=np.where(codes < 0, audit.alternative, audit.classes[codes]),
        is_unlabelled=audit.labels < 0,
        is_usable=(codes >= 0) & ~held_out(audit.dataset),
        train_on=audit.train_on,
    )


def _check_target(y: Any) -> Any:
    """Validate y as any classifier does, except that missing labels are allowed."""
    if y is None:
        raise InputError("RepairedClassifier requires y to be passed, but the target y is None.")
    if getattr(y, "ndim", 1) == 2:
        y = column_or_1d(y, warn=True)
    if isinstance(y, np.ndarray | pd.Series) and y.dtype.kind in "fc":
        check_classification_targets(y[~pd.isna(y)])
    return y


def _sample_weight_param(model: Any) -> str:
    """Return the name under which the model's `fit` takes sample weights."""
    if isinstance(model, Pipeline) and not get_config()["enable_metadata_routing"]:
        name, last_step = model.steps[-1]
        return f"{name}__{_sample_weight_param(last_step)}"
    params = inspect.signature(model.fit).parameters
    takes_kwargs = any(param.kind is param.VAR_KEYWORD for param in params.values())
    if "sample_weight" not in params and not takes_kwargs:
        raise InputError(f"{type(model).__name__} takes no sample_weight.")
    return "sample_weight"


def _take_rows(samples: Any, rows: np.ndarray) -> Any:
    """Return these samples in the kind of container that they came in."""
    if isinstance(samples, list | tuple):
        return [samples[row] for row in rows]
    return samples.iloc[rows] if hasattr(samples, "iloc") else samples[rows]
