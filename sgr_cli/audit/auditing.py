"""Ranking a data set's labels by how suspect they are."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sgr_cli import limits
from sgr_cli.detection import Judgement, judge, memory_needed
from sgr_cli.errors import InputError
from sgr_cli.features import for_matrix
from sgr_cli.inputs import LabelledData


@dataclass(frozen=True, repr=False)
class Audit:
    """What `audit_labels` found. Each array has an entry for each sample, in the order given.

    Attributes
    ----------
    scores : ndarray of float
        How suspect each label is, from 0 to 1. A sample without a label has 0.
    flagged : ndarray of bool
        The label is likely wrong, and safe enough to change unseen.
    doubtful : ndarray of bool
        The other samples speak more for another class. It includes `flagged`.
    suggested : ndarray
        The given labels, with the flagged and the missing ones replaced by the likeliest class.
    alternative : ndarray
        The likeliest class other than the given one.
    noise_rate : float
        A lower estimate of the share of wrong labels. NaN where the labels cannot be judged.
    """

    names: np.ndarray
    classes: np.ndarray
    rows: np.ndarray
    judgement: Judgement

    @property
    def labels(self) -> np.ndarray:
        return self.judgement.labels

    @property
    def scores(self) -> np.ndarray:
        return self.judgement.scores

    @property
    def flagged(self) -> np.ndarray:
        return self.judgement.flagged

    @property
    def doubtful(self) -> np.ndarray:
        return self.judgement.doubtful

    @property
    def suggested(self) -> np.ndarray:
        return self.classes[self.judgement.suggested]

    @property
    def alternative(self) -> np.ndarray:
        return self.classes[self.judgement.alternative]

    @property
    def noise_rate(self) -> float:
        return math.nan if self.judgement.obstacle else self.judgement.noise_rate

    def to_frame(self) -> pd.DataFrame:
        """The table that `sgr audit` writes, most suspect first. Indexed by position."""
        given = pd.Series(self.classes[self.labels])
        if (self.labels < 0).any():
            given = given.astype(object).where(self.labels >= 0, None)
        table = pd.DataFrame(
            {
                "sample": self.names,
                "given": given,
                "suggested": self.suggested,
                "score": self.scores,
                "flagged": self.flagged,
                "doubtful": self.doubtful,
                "alternative": self.alternative,
            }
        )
        return table.iloc[np.lexsort((self.labels < 0, -self.scores))]

    def summary(self) -> str:
        """The verdict in a few plain sentences."""
        n_unlabelled = np.sum(self.labels < 0)
        lines = [
            f"{len(self.labels):,} samples in {len(self.classes):,} classes."
            + (
                f" Without a label: {n_unlabelled:,}, for which one is suggested."
                if n_unlabelled
                else ""
            ),
            f"Flagged as likely wrong: {self.flagged.sum():,}. "
            f"Doubtful and worth a look, the flagged included: {self.doubtful.sum():,}.",
        ]
        if self.judgement.obstacle:
            lines += [
                f"This is no all-clear. The audit has little to go on: {self.judgement.obstacle}.",
                "No noise rate is estimated, and the ranking means little.",
            ]
        else:
            lines += [
                f"Estimated noise rate: {self.noise_rate:.1%}. This is a lower estimate, since "
                "mistakes that were made consistently cannot be seen from the labels alone."
            ]
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"<Audit: {' '.join(self.summary().splitlines()[:2])}>"


def audit_labels(X: Any, y: ArrayLike, *, probabilities: ArrayLike | None = None) -> Audit:
    """Judge each label by the other samples, as `sgr audit` does.

    Parameters
    ----------
    X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
        The samples. A DataFrame may mix numbers, categories, dates, text and blanks.
    y : array of shape (n_samples,)
        The given labels. None, NaN or an empty text marks a sample without a label.
    probabilities : array of shape (n_samples, n_classes), optional
        Class chances from your own model, with the classes in sorted order. They must be out of
        sample, as from `cross_val_predict`: a model that has seen a label vouches for it.

    Returns
    -------
    Audit
        With `scores`, `flagged`, `doubtful`, `suggested`, `alternative`, `noise_rate`,
        `summary()` and `to_frame()`.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> y[0] = 2  # it is of class 0
    >>> audit = audit_labels(X, y)
    >>> int(audit.scores.argmax()), int(audit.suggested[0])
    (0, 0)
    """
    classes, labels = _encoded(y)
    rows, _ = for_matrix(X)
    if len(rows) != len(labels):
        raise InputError(f"X has {len(rows):,} samples, and y has {len(labels):,} labels.")
    limits.check_limit("samples", len(rows), limits.SAMPLES, "Use a subset.")
    chances = None if probabilities is None else _checked(probabilities, len(rows), len(classes))
    names = X.index.to_numpy() if isinstance(X, pd.DataFrame) else np.arange(len(rows))
    return Audit(names, classes, rows, _judge(rows, labels, chances))


def audit_data(
    data: LabelledData, params: dict[str, Any], begin: Callable[[str], None] = lambda step: None
) -> Audit:
    """Audit what was read from a source. `begin` is told of each step."""
    for name in params:
        raise InputError(f"The audit has no parameters. Remove method.{name}.")
    begin("Making features")
    rows = data.features.matrix(data.rows)
    names = np.array(data.dataset.names, object)
    # A column of true labels may hold classes that no given label has.
    used, labels = np.unique(data.labels, return_inverse=True)
    classes, labels = data.classes[used[used >= 0]].astype(str), labels - (used[0] < 0)
    return Audit(names, classes, rows, _judge(rows, labels, None, begin))


def _judge(rows: np.ndarray, labels: np.ndarray, *more: Any) -> Judgement:
    limits.check_memory("The audit", memory_needed(*rows.shape, labels.max() + 1))
    return judge(rows, labels, *more)


def _encoded(y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The classes in NumPy's order, which is that of `predict_proba`, and the labels' positions."""
    if np.ndim(y) != 1:
        raise InputError(f"y must hold one label for each sample, but has the shape {np.shape(y)}.")
    given = pd.Series(y)
    known = (given.notna() & (given.astype(object) != "")).to_numpy()
    labels = np.full(len(given), -1)
    try:
        classes, labels[known] = np.unique(given[known].to_numpy(), return_inverse=True)
    except TypeError as error:
        raise InputError("y mixes numbers and text. Use one kind of label.") from error
    if len(classes) < 2:
        raise InputError("y needs at least two classes.")
    if len(classes) == known.sum() > 20:
        raise InputError("Every sample has a label of its own. Labels must name classes.")
    return classes, labels


def _checked(probabilities: ArrayLike, n_samples: int, n_classes: int) -> np.ndarray:
    chances = np.asarray(probabilities, float)
    if chances.shape != (n_samples, n_classes):
        raise InputError(
            f"probabilities needs a row for each sample and a column for each class, that is the "
            f"shape {(n_samples, n_classes)}, but has {chances.shape}."
        )
    if not ((chances >= 0).all() and np.allclose(chances.sum(axis=1), 1, atol=0.02)):
        raise InputError("Each row of probabilities must hold chances that add up to 1.")
    return chances
