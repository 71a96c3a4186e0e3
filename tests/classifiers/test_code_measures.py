"""The measures of codes, against their definitions written out in loops."""

from dataclasses import dataclass

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.neighbors import NearestCentroid

from sgr_cli import CRC, SGRC, SRC, GroupLassoClassifier, RepairedClassifier
from sgr_cli.classifiers.code_measures import certified, grouping, margin, nonzeros
from sgr_cli.common.rows import unit_rows
from sgr_cli.solvers.coder import Coder

MEASURES = nonzeros, grouping, margin, certified
RNG = np.random.default_rng(0)
LABELS = np.array(["a", "b", "c"] * 9)
ROWS = unit_rows(np.tile(RNG.normal(size=(3, 6)), (9, 1)) + RNG.normal(size=(27, 6)))
X, Y, QUERIES, TRUTH = ROWS[:15], LABELS[:15], ROWS[15:], LABELS[15:]


@dataclass(frozen=True, eq=False)
class Trial:
    model: object
    X_test: np.ndarray
    y_test: np.ndarray


@pytest.mark.parametrize("model", [SRC(0.1), SGRC(0.1), GroupLassoClassifier(0.1)])
def test_the_measures_are_what_their_definitions_say(model):
    trial = Trial(model.fit(X, Y), QUERIES, TRUTH)
    others = [max(set(range(15)) - {i}, key=lambda j: X[i] @ X[j]) for i in range(15)]
    counts, unequal, margins = [], [], []
    for query, truth, w in zip(QUERIES, TRUTH, model.encode(QUERIES), strict=True):
        counts.append(sum(abs(weight) > 1e-6 for weight in w))
        pairs = [(w[i], w[j]) for i, j in enumerate(others)]
        unequal.append(sum(abs(a - b) for a, b in pairs) / sum(abs(a) + abs(b) for a, b in pairs))
        residuals = {c: np.linalg.norm(query - w[c == Y] @ X[c == Y]) for c in "abc"}
        own = residuals.pop(truth)
        margins.append(min(residuals.values()) - own)
    found = nonzeros(trial), grouping(trial), margin(trial)
    assert found == pytest.approx(np.mean([counts, unequal, margins], axis=1))


def test_certified_is_the_share_that_survives_every_single_flip():
    model = SGRC(0.1).fit(X, Y)
    predicted, survives = model.predict(QUERIES), np.ones(12, bool)
    for row in range(15):
        for label in set("abc") - {Y[row]}:
            flipped = np.where(np.arange(15) == row, label, Y)
            survives &= clone(model).fit(X, flipped).predict(QUERIES) == predicted
    assert 0 < certified(Trial(model, QUERIES, TRUTH)) == survives.mean() < 1


@pytest.mark.parametrize(
    ("model", "known"),
    [
        (NearestCentroid(), 0),
        (RepairedClassifier(NearestCentroid()), 0),
        (RepairedClassifier(SRC()), 3),
        (GroupLassoClassifier(), 3),
        (CRC(), 3),
    ],
)
def test_a_measure_that_does_not_apply_is_nan(model, known):
    trial = Trial(model.fit(X, Y), QUERIES, TRUTH)
    assert [np.isfinite(each(trial)) for each in MEASURES] == [i < known for i in range(4)]


def test_blank_queries_and_unknown_classes_are_left_out():
    model = SRC(0.1).fit(X, Y)
    plain = Trial(model, QUERIES, TRUTH)
    more = Trial(model, np.vstack([QUERIES, np.zeros(6)]), np.append(TRUTH, "d"))
    assert (grouping(more), margin(more)) == pytest.approx((grouping(plain), margin(plain)))


def test_the_measures_of_a_trial_solve_its_codes_once(monkeypatch):
    calls, solve = [], Coder.solve
    monkeypatch.setattr(Coder, "solve", lambda *given: calls.append(1) or solve(*given))
    trial = Trial(SRC().fit(X, Y), QUERIES, TRUTH)
    assert np.isfinite([each(trial) for each in MEASURES]).all()
    assert len(calls) == 1
