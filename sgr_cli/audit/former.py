"""Ranking a data set's labels by how suspect they are."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sgr_cli.audit.learning import learn
from sgr_cli.audit.remaining import estimate_remaining
from sgr_cli.audit.verdicts import Verdict
from sgr_cli.common import limits
from sgr_cli.common.errors import InputError
from sgr_cli.detection import Judgement, judge, memory_needed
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
    reviewed : ndarray of bool
        A person has settled the label. A label that they corrected is flagged, and `suggested`
        holds theirs.
    noise_rate : float
        The estimated share of wrong labels among those given: a lower estimate, until verdicts
        raise it. NaN where the labels cannot be judged.
    """

    names: np.ndarray
    classes: np.ndarray
    rows: np.ndarray
    judgement: Judgement
    verdicts: Sequence[Verdict] = ()
    learnt_rate: float | None = None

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
    def reviewed(self) -> np.ndarray:
        rows = [each.row for each in self.verdicts if each.settled]
        return np.isin(np.arange(len(self.labels)), rows)

    @property
    def noise_rate(self) -> float:
        if self.judgement.obstacle:
            return math.nan
        return self.judgement.noise_rate if self.learnt_rate is None else self.learnt_rate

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
                "reviewed": self.reviewed,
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
        if self.reviewed.any():
            lines += [self._review_sentence()]
        if self.judgement.obstacle:
            lines += [
                f"This is no all-clear. The audit has little to go on: {self.judgement.obstacle}.",
                "No noise rate is estimated, and the ranking means little.",
            ]
        elif self.reviewed.any():
            lines += [
                f"Estimated noise rate: {self.noise_rate:.1%}, the corrected labels included."
            ]
        else:
            lines += [
                f"Estimated noise rate: {self.noise_rate:.1%}. This is a lower estimate, since "
                "mistakes that were made consistently cannot be seen from the labels alone."
            ]
        if self.judgement.is_weak and not self.judgement.obstacle:
            lines += [
                "These features tell the classes apart only weakly. So the audit flags nothing "
                "by itself, many doubtful labels are right, and the estimate can be too high."
            ]
        if remaining := estimate_remaining(self.verdicts, int(np.sum(self.labels >= 0))):
            lines += [remaining.sentence()]
        elif self.reviewed.any():
            lines += [
                "More may be wrong. To bound what remains, review samples that are drawn at "
                "random, as `sgr review` does."
            ]
        return "\n".join(lines)

    def _review_sentence(self) -> str:
        reviewed, n_dropped = self.reviewed, sum(each.drop for each in self.verdicts)
        return (
            f"Reviewed: {reviewed.sum():,}, of which {self.flagged[reviewed].sum():,} corrected "
            f"and {n_dropped:,} dropped. Not yet reviewed: {self.flagged[~reviewed].sum():,} of "
            f"the flagged, and {self.doubtful[~reviewed].sum():,} of the doubtful."
        )

    def __repr__(self) -> str:
        return f"<Audit: {' '.join(self.summary().splitlines()[:2])}>"


def audit_labels(
    X: Any,
    y: ArrayLike,
    *,
    reviewed: Mapping[int, Hashable] | None = None,
    probabilities: ArrayLike | None = None,
) -> Audit:
    """Judge each label by the other samples, as `sgr audit` does.

    Parameters
    ----------
    X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
        The samples. A DataFrame may mix numbers, categories, dates, text and blanks.
    y : array of shape (n_samples,)
        The given labels. None, NaN or an empty text marks a sample without a label.
    reviewed : dict, optional
        The true labels of samples that a person has checked, by row position. They are final, may
        name new classes, and teach the audit about the other samples.
    probabilities : array of shape (n_samples, n_classes), optional
        Class chances from your own model, with the classes in sorted order. They must be out of
        sample, as from `cross_val_predict`: a model that has seen a label vouches for it.

    Returns
    -------
    Audit
        With `scores`, `flagged`, `doubtful`, `suggested`, `alternative`, `reviewed`,
        `noise_rate`, `summary()` and `to_frame()`.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> y[0] = 2  # it is of class 0
    >>> audit = audit_labels(X, y)
    >>> int(audit.scores.argmax()), int(audit.suggested[0])
    (0, 0)
    >>> bool(audit_labels(X, y, reviewed={0: 2}).doubtful[0])
    False
    """
    classes, labels = _encoded(y)
    rows = for_matrix(X)
    if len(rows) != len(labels):
        raise InputError(f"X has {len(rows):,} samples, and y has {len(labels):,} labels.")
    limits.check_limit("samples", len(rows), limits.SAMPLES, "Use a subset.")
    if isinstance(X, pd.DataFrame | pd.Series) and isinstance(y, pd.Series):
        _check_order(X.index, y.index)
    chances = None if probabilities is None else _checked(probabilities, len(rows), len(classes))
    names = X.index.to_numpy() if isinstance(X, pd.DataFrame) else np.arange(len(rows))
    verdicts = [] if reviewed is None else _as_verdicts(reviewed, classes, labels)
    return with_verdicts(Audit(names, classes, rows, _judge(rows, labels, chances)), verdicts)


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


def with_verdicts(audit: Audit, verdicts: Sequence[Verdict]) -> Audit:
    """An audit that had no verdicts, after learning from these."""
    if not any(each.settled for each in verdicts):
        return audit
    named = {each.row: each.label for each in verdicts if each.settled and not each.drop}
    classes = list(dict.fromkeys([*audit.classes, *named.values()]))
    positions = {name: position for position, name in enumerate(classes)}
    truths = {row: positions[name] for row, name in named.items()}
    judgement, rate = learn(
        audit.judgement, audit.rows, truths, [x.row for x in verdicts if x.drop]
    )
    n_labelled = int(np.sum(audit.labels >= 0))
    if left := estimate_remaining(verdicts, n_labelled):  # the draws overrule the model
        found = sum(each.corrects for each in verdicts)
        low, high = ((found + x * left.n_labels) / n_labelled for x in (left.low, left.high))
        rate = min(max(rate, low), high)
    names = np.array(classes, object if audit.classes.dtype == object else None)
    return replace(audit, classes=names, judgement=judgement, verdicts=verdicts, learnt_rate=rate)


def _as_verdicts(reviewed: Any, classes: np.ndarray, labels: np.ndarray) -> list[Verdict]:
    if not hasattr(reviewed, "items"):
        raise InputError("reviewed must map row positions to true labels, as {17: 'cat'} does.")
    verdicts = []
    for row, label in reviewed.items():
        if not isinstance(row, Integral) or not 0 <= int(row) < len(labels):
            raise InputError(f"reviewed names {row!r}, and rows go from 0 to {len(labels) - 1}.")
        if not isinstance(label, Hashable):
            raise InputError(f"reviewed must hold one label for row {row}, not {label!r}.")
        if pd.isna(label) or label == "":
            continue
        if isinstance(label, str) != isinstance(classes[0], str):
            raise InputError(
                f"reviewed has {label!r} for row {row}, which mixes numbers and text with y. "
                "Use one kind of label."
            )
        position, name = int(row), cast(str, label)  # labels are only compared with each other
        given = classes[labels[position]] if labels[position] >= 0 else None
        verdicts.append(Verdict(position, given, name))
    return verdicts


def _judge(rows: np.ndarray, labels: np.ndarray, *more: Any) -> Judgement:
    limits.check_memory("The audit", memory_needed(len(rows), rows.shape[1], labels.max() + 1))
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


def _check_order(samples: pd.Index, labels: pd.Index) -> None:
    if not samples.equals(labels) and samples.isin(labels).all():
        raise InputError(
            "X and y have the same index in different orders. Pass y.loc[X.index] to pair them by "
            "index, or y.to_numpy() to pair them by position."
        )
