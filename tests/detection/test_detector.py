"""The detector as a whole: many classes, odd inputs, and results that repeat exactly."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import datasets
from sklearn.metrics import average_precision_score
from support.audits import run_detector, sentences

from sgr_cli import audit_labels, flip_labels
from sgr_cli.common.rows import unit_rows
from sgr_cli.detection import detector, memory_needed, numeric


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_flips_are_found_among_many_classes_that_differ_in_many_directions(rng):
    truth = np.arange(6000) % 300
    X = rng.normal(size=(6000, 300)) + 0.42 * rng.normal(size=(300, 300))[truth]
    labels = flip_labels(truth, 0.2, random_state=rng)
    audit, wrong = audit_labels(X, labels), labels != truth
    assert audit.flagged[wrong].mean() > 0.9
    assert audit.doubtful[~wrong].mean() < 0.03


@pytest.mark.parametrize("seed", [0, 5])
def test_flips_lead_the_ranking_of_a_one_hot_table(seed):
    rng = np.random.default_rng(seed)
    levels = rng.integers(4, size=(300, 3 + seed))
    truth = [levels[:, 0] < 2, (levels[:, 0] < 2) & (levels[:, 1] < 3)][seed % 2]
    labels = flip_labels(truth, 0.1, random_state=rng)
    audit = audit_labels(np.eye(4)[levels].reshape(300, -1), labels)
    assert average_precision_score(labels != truth, audit.scores) > 0.85
    assert audit.doubtful[labels != truth].mean() > 0.8


def test_many_small_classes_are_corrected_where_half_of_the_labels_are_wrong(rng):
    truth = np.arange(200) % 20
    X = rng.normal(size=(200, 50)) + 1.2 * rng.normal(size=(20, 50))[truth]
    found = run_detector(unit_rows(X), flip_labels(truth, 0.5, random_state=rng))
    assert np.mean(found.suggested == truth) > 0.85


def test_many_rare_classes_are_left_out_of_the_model_but_not_of_the_result(rng, monkeypatch):
    monkeypatch.setattr(detector, "_MAX_RARE_CELLS", 100)
    truth = np.append(np.arange(40), 40 + np.arange(240) % 12)
    X = rng.normal(size=(52, 30))[truth] + 0.3 * rng.normal(size=(280, 30))
    labels = np.append(truth[:40], flip_labels(truth[40:], 0.1, random_state=rng))
    found = run_detector(X, labels)
    assert found.classifier.class_counts.shape == (12,)
    assert np.mean(found.suggested == truth) > 0.99
    assert found.doubtful[:40].all()
    np.testing.assert_array_equal(found.posterior.argmax(axis=1)[:40], truth[:40])
    later = found.with_verdicts({0: 0, 1: 2, 3: 45, 50: 52})
    assert later.suggested[[0, 1, 3, 50]].tolist() == [0, 2, 45, 52]
    assert not later.doubtful[0]
    assert run_detector(X, labels, for_prediction=True).predict_proba(X).shape == (280, 52)


def test_a_mixed_frame_with_blanks_is_corrected_and_its_unlabelled_rows_are_labelled(rng):
    truth = np.array(["red", "green", "blue"], object)[np.arange(240) % 3]
    frame = pd.DataFrame(
        {
            "size": np.where(rng.random(240) < 0.1, np.nan, np.arange(240) % 3 + rng.random(240)),
            "shade": [f"{name}ish" if rng.random() < 0.9 else None for name in truth],
            "other": rng.random(240) < 0.5,
        },
        index=[f"s{i}" for i in range(240)],
    )
    labels = flip_labels(truth, 0.1, random_state=rng)
    labels[:6] = None, np.nan, "", None, None, None
    audit = audit_labels(frame, pd.Series(labels))
    assert np.mean(audit.suggested == truth) > 0.95
    assert (audit.suggested[:6] == truth[:6]).all()
    assert "Without a label: 6" in audit.summary()
    table = audit.to_frame()
    assert table["sample"].tail(6).tolist() == [f"s{i}" for i in range(6)]
    assert table["given"].tail(6).isna().all()


def test_a_sparse_matrix_is_never_dense_at_full_width(rng):
    truth = np.arange(300) % 3
    columns = 300_000 * truth[:, None] + rng.integers(40, size=(300, 8))
    X = sparse.csr_array((np.ones(2400), columns.ravel(), 8 * np.arange(301)), (300, 900_000))
    audit = audit_labels(X, flip_labels(truth, 0.1, random_state=rng))
    assert audit.detection.ensemble.graph.samples.shape[1] < 1000
    assert np.mean(audit.suggested == truth) > 0.98


def test_the_nearest_samples_with_the_alternative_label_belong_to_the_true_class():
    X, truth = datasets.make_blobs(90, 6, centers=3, shuffle=False, random_state=0)
    labels = truth.copy()
    labels[[0, 40, 80]] = [2, 0, 1]
    found = run_detector(X, labels)
    for row in (0, 40, 80):
        neighbours = found.nearest_with_label(row, found.alternative[row], 4)
        assert row not in neighbours
        assert truth[neighbours].tolist() == [truth[row]] * 4


def test_a_large_set_gives_one_result_on_any_number_of_cores_in_bounded_memory(monkeypatch):
    X, truth = datasets.make_blobs(9000, 160, centers=5, cluster_std=15, random_state=0)
    labels = flip_labels(truth, 0.2, random_state=0)
    monkeypatch.setattr(numeric, "cpu_count", lambda: 3)
    threaded = run_detector(X, labels)
    monkeypatch.setattr(numeric, "cpu_count", lambda: 1)
    tracemalloc.start()
    try:
        alone = run_detector(X, labels)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    np.testing.assert_array_equal(alone.scores, threaded.scores)
    assert average_precision_score(labels != truth, alone.scores) > 0.98
    assert peak < min(memory_needed(*X.shape, 5), 4 * len(X) ** 2)


@pytest.mark.parametrize("kind", ["text", "table with equal rows", "groups"])
def test_the_order_of_the_rows_does_not_matter(rng, kind):
    texts, truth = sentences(240)
    codes, groups = np.unique(truth, return_inverse=True)[1], None
    X = pd.DataFrame({"text": texts})
    if kind != "text":
        X = pd.DataFrame(rng.integers(3, size=(240, 3)) + codes[:, None] * 1.0).add_prefix("x")
    if kind == "groups":
        X, groups = X + rng.normal(size=X.shape), np.arange(240) % 60
    labels, order = flip_labels(truth, 0.15, random_state=rng), rng.permutation(240)
    first = audit_labels(X, labels, groups=groups)
    second = audit_labels(
        X.iloc[order], labels[order], groups=groups if groups is None else groups[order]
    )
    assert first.doubtful.any()
    np.testing.assert_allclose(second.scores, first.scores[order], atol=1e-5)
    np.testing.assert_allclose(second.outlier_scores, first.outlier_scores[order], atol=1e-5)
    np.testing.assert_array_equal(second.suggested, first.suggested[order])
