"""The certificate against brute force."""

import itertools

import numpy as np
import pytest

from sgr_cli import (
    SGRC,
    SRC,
    GroupLassoClassifier,
    PenalizedClassifier,
)
from sgr_cli.classifiers.coding.certificate import certified_flips, class_residuals
from sgr_cli.common.errors import InputError
from sgr_cli.common.rows import unit_rows


def distances(samples, labels, query, code, n_classes):
    return np.array(
        [
            np.linalg.norm(query - code[labels == c] @ samples[labels == c])
            if c in labels
            else np.inf
            for c in range(n_classes)
        ]
    )


def survives(samples, labels, query, code, flips):
    """Whether the winner stays strictly ahead under every change of exactly `flips` labels."""
    n_classes = labels.max() + 1
    winner = distances(samples, labels, query, code, n_classes).argmin()
    for rows in itertools.combinations(range(len(labels)), flips):
        shifts = np.array(list(itertools.product(range(1, n_classes), repeat=flips)), dtype=int)
        changed = np.tile(labels, (len(shifts), 1))
        changed[:, rows] = (changed[:, rows] + shifts) % n_classes
        members = changed[:, None] == np.arange(n_classes)[:, None]
        after = np.linalg.norm(query - (members * code) @ samples, axis=2)
        after[~members.any(axis=2)] = np.inf
        if (np.delete(after, winner, axis=1) <= after[:, [winner]] + 1e-12).any():
            return False
    return True


def small_problem(rng):
    """One large class near the query, and a code with both signs and exact zeros."""
    labels = np.concatenate([np.zeros(rng.integers(1, 10), int), [1, 2], rng.integers(1, 3, 2)])
    centres = rng.normal(size=(3, 4))
    samples = unit_rows(centres[labels] + rng.uniform(0, 0.8) * rng.normal(size=(len(labels), 4)))
    code = (labels == 0) / (labels == 0).sum() * rng.uniform(0.3, 1.3)
    code += rng.choice([0.01, 0.03, 0.1]) * rng.normal(size=len(labels))
    return samples, labels, unit_rows(centres[:1])[0], code * (rng.random(len(labels)) < 0.9)


def certify(samples, labels, query, code):
    return certified_flips(samples, labels, query[None], code[None])[0]


def test_the_certificate_is_exact_for_one_flip_and_never_exceeds_brute_force():
    rng, counts = np.random.default_rng(0), []
    for _ in range(400):
        problem = small_problem(rng)
        counts.append(certify(*problem))
        assert (counts[-1] > 0) == survives(*problem, 1)
        assert all(survives(*problem, flips) for flips in range(2, counts[-1] + 1))
    assert min(np.bincount(counts)[:4]) >= 10  # every count up to 3 was put to the test


def test_the_certificate_is_at_least_the_simple_margin_rule():
    rng, simple_counts = np.random.default_rng(1), []
    for _ in range(300):
        samples, labels, query, code = small_problem(rng)
        before = distances(samples, labels, query, code, 3)
        margin = np.diff(np.sort(before))[0]
        simple = (2 * np.cumsum(np.sort(np.abs(code))[::-1]) < margin).sum()
        simple_counts.append(min(simple, (labels == before.argmin()).sum() - 1))
        assert certify(samples, labels, query, code) >= simple_counts[-1]
    assert max(simple_counts) >= 2


@pytest.mark.parametrize(("right", "wrong", "flips"), [(9, 2, 3), (8, 2, 2), (4, 2, 0), (3, 3, 0)])
def test_identical_samples_survive_until_the_vote_ties(right, wrong, flips):
    labels = np.repeat([0, 1], [right, wrong])
    query = np.array([0.6, 0.8])
    problem = np.tile(query, (len(labels), 1)), labels, query, np.full(len(labels), 0.07)
    assert certify(*problem) == flips
    assert not survives(*problem, flips + 1)


def test_a_class_cannot_be_certified_against_losing_all_its_samples():
    """Class 0 wins only because the code makes class 1 worse than nothing."""
    query = np.array([1.0, 0.0])
    samples, labels = np.tile(query, (22, 1)), np.repeat([0, 1], [2, 20])
    problem = samples, labels, query, np.where(labels == 1, -0.05, 0.0)
    assert certify(*problem) == 1
    assert not survives(*problem, 2)


def test_a_zero_code_is_a_tie():
    assert certify(np.eye(4), np.array([0, 0, 1, 1]), np.full(4, 0.5), np.zeros(4)) == 0


def test_class_residuals_match_their_definition():
    samples, labels, query, code = small_problem(np.random.default_rng(2))
    norms = class_residuals(samples, labels, query[None], code[None], False)[0]
    assert norms[0] == pytest.approx(distances(samples, labels, query, code, 3))


def test_a_certified_prediction_survives_refitting_on_changed_labels():
    rng = np.random.default_rng(3)
    y, centres = np.repeat(["a", "b"], 7), rng.normal(size=(2, 8))
    X = np.repeat(centres, 7, axis=0) + 0.1 * rng.normal(size=(14, 8))
    model = PenalizedClassifier("squared_ridge", lam=1.0)
    flips = model.fit(X, y).certified_flips(centres[:1])[0]
    assert flips >= 2
    for rows in itertools.combinations(range(14), flips):
        changed = np.where(np.isin(np.arange(14), rows), y[::-1], y)
        assert model.fit(X, changed).predict(centres[:1])[0] == "a"


def test_a_code_that_reads_labels_has_no_certificate():
    with pytest.raises(InputError, match="depends on the labels"):
        GroupLassoClassifier().fit(np.eye(2), [0, 1]).certified_flips(np.eye(2))


@pytest.mark.parametrize(("model", "count"), [(SGRC(0.05, clip=None), 21), (SRC(0.05), 5)])
def test_the_certificate_is_exact_for_one_flip_on_yale(model, count, yale, published_splits):
    (X, y), split = yale, published_splits[0]
    samples, labels, queries = X[split.train], y[split.train].astype(int), X[split.test]
    model.fit(samples, labels)
    pairs = zip(queries, model.encode(queries), strict=True)
    true = [survives(samples, labels, query, code, 1) for query, code in pairs]
    assert (model.certified_flips(queries) > 0).tolist() == true
    assert sum(true) == count
