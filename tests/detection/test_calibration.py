"""What the detector learns from verdicts and from trusted samples."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import make_blobs

from sgr_cli import audit_labels, flip_labels
from sgr_cli.common.rows import unit_rows
from sgr_cli.detection import Observations, calibration, detect

BLOBS, CLUSTERS = make_blobs(300, 8, centers=5, random_state=0)
X = unit_rows(BLOBS)  # like an embedding, which needs no trees
GIVEN = np.array(["a", "b", "c", "d", "a"])[CLUSTERS]  # the last cluster is all mislabelled
HIDDEN = np.flatnonzero(CLUSTERS == 4)


def detect_with_trusted(rng, n_trusted, add_noise, shares=(1, 1, 1), trusted_shares=(1, 1, 1)):
    """Audit 900 samples of three overlapping classes beside trusted ones. Give the truth too."""
    draws = [(900, shares), (n_trusted, trusted_shares)]
    truth = np.concatenate([rng.choice(3, n, p=np.divide(p, sum(p))) for n, p in draws])
    rows = rng.normal(size=(len(truth), 6)) + 2 * np.eye(6)[truth]
    is_trusted = np.arange(len(truth)) >= 900
    given = np.where(is_trusted, truth, add_noise(rows, truth))
    return detect(rows, Observations(given, 3, is_trusted)), truth


def by_a_biased_rule(rows, truth):
    """Hard samples go to the first class, so the labels agree with their neighbours."""
    return np.where(rows[np.arange(len(truth)), truth] < 1.7, 0, truth)


@pytest.mark.parametrize("truth", ["b", "a new class"])
def test_a_few_corrections_find_the_rest_of_a_systematic_error(truth):
    assert not audit_labels(X, GIVEN).doubtful[HIDDEN].any()
    audit = audit_labels(X, GIVEN, reviewed=dict.fromkeys(HIDDEN[:5], truth))
    assert set(audit.to_frame().index[: len(HIDDEN)]) == set(HIDDEN)
    assert np.mean(audit.suggested[HIDDEN] == truth) > 0.9
    assert not audit.flagged[CLUSTERS != 4].any()


def test_one_mistaken_verdict_changes_no_other_label():
    audit = audit_labels(X, GIVEN, reviewed={int(np.argmax(CLUSTERS == 1)): "c"})
    assert audit.flagged.sum() == 1


def test_keeping_one_wrong_label_by_mistake_leaves_most_flags():
    flipped = flip_labels(CLUSTERS, 0.1, random_state=0)
    wrong = np.flatnonzero(flipped != CLUSTERS)
    first = detect(X, Observations(flipped, 5))
    for row in wrong[:5]:
        later = first.with_verdicts({row: flipped[row]})
        assert later.flagged[wrong].mean() > 0.7
        assert later.doubtful[wrong].mean() > 0.9


def test_verdicts_raise_the_estimate_of_the_noise_to_the_truth():
    truth = np.where(CLUSTERS == 4, "b", GIVEN)
    assert audit_labels(X, GIVEN).detection.min_noise_rate < 0.02
    audit = audit_labels(X, GIVEN, reviewed=dict(enumerate(truth[:150])))
    assert audit.detection.min_noise_rate == pytest.approx(0.2, abs=0.04)


@settings(max_examples=8)
@given(st.dictionaries(st.integers(0, 59), st.integers(0, 6), max_size=60))
def test_reviewed_labels_are_final_and_flags_and_scores_stay_consistent(reviewed):
    labels = np.where(np.arange(60) < 3, np.nan, CLUSTERS[:60])
    audit, known = audit_labels(X[:60], labels, reviewed=reviewed), ~np.isnan(labels)
    assert set(np.flatnonzero(audit.reviewed)) == set(reviewed)
    assert audit.suggested[list(reviewed)].tolist() == list(reviewed.values())
    assert np.array_equal(audit.flagged, (audit.suggested != labels) & known)
    assert np.array_equal(audit.scores[audit.reviewed], audit.flagged[audit.reviewed])
    assert (audit.doubtful >= audit.flagged).all()
    assert (audit.alternative != labels).all()
    backwards = audit_labels(X[:60], labels, reviewed=dict(reversed(reviewed.items())))
    assert backwards.scores == pytest.approx(audit.scores, abs=1e-3)


def test_verdicts_beyond_the_number_that_is_fitted_are_final_too(monkeypatch):
    monkeypatch.setattr(calibration, "_MAX_VERDICTS", 40)
    audit = audit_labels(X, GIVEN, reviewed=dict(enumerate(CLUSTERS[:200].astype(str))))
    assert np.mean(audit.suggested == CLUSTERS.astype(str)) > 0.98
    assert (audit.scores[:200] == 1).all()


def test_right_verdicts_do_not_erase_a_rare_class():
    rng = np.random.default_rng(0)
    truth = (np.arange(1500) < 40).astype(int)
    rows = rng.normal(size=(1500, 6)) + 0.8 * truth[:, None]
    given = flip_labels(truth, 0.015, random_state=rng)
    first = detect(rows, Observations(given, 2), is_table=True)
    for count in (5, 10, 20):
        later = first.with_verdicts({row: truth[row] for row in first.scores.argsort()[-count:]})
        assert later.flagged[(truth == 1) & (given == 1)].mean() <= 0.1


@pytest.mark.parametrize("n_classes", [2, 4])
def test_confirmed_suspects_are_not_taken_for_a_swap(n_classes):
    rng, truth = np.random.default_rng(0), np.arange(600) % n_classes
    rows = rng.normal(size=(600, 6)) + 2 * np.eye(6)[truth]
    first = detect(rows, Observations(truth, n_classes))
    for count in (4, 20, first.doubtful.sum()):
        later = first.with_verdicts({row: truth[row] for row in first.scores.argsort()[-count:]})
        assert not later.flagged.any()
        assert later.doubtful.sum() <= first.doubtful.sum()


@pytest.mark.parametrize(
    "mapping", [[0, 1, 2, 3, 4], [1, 0, 2, 3, 4], [0, 0, 2, 3, 4], [1, 2, 3, 4, 0]]
)
def test_trusted_samples_undo_swaps_and_merges_in_a_larger_batch(mapping):
    is_trusted = np.arange(300) < 80
    given = np.where(is_trusted, CLUSTERS, np.take(mapping, CLUSTERS))
    assert np.mean(detect(X, Observations(given, 5, is_trusted)).suggested == CLUSTERS) > 0.98


def test_trusted_samples_undo_a_swap_of_overlapping_classes():
    found, truth = detect_with_trusted(
        np.random.default_rng(0), 150, lambda _, y: np.take([1, 0, 2], y)
    )
    assert np.mean(found.suggested == truth) > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_trusted_samples_bound_and_correct_systematic_errors(seed):
    found, truth = detect_with_trusted(np.random.default_rng(seed), 300, by_a_biased_rule)
    wrong, left = (np.mean(each[:900] != truth[:900]) for each in (found.labels, found.suggested))
    assert wrong / 3 < found.trusted_bound.low < wrong
    assert found.min_noise_rate == pytest.approx(
        max(found.trusted_bound.low, found.flagged[:900].mean())
    )
    assert left < wrong - 0.02


@pytest.mark.parametrize(
    ("shares", "trusted_shares"),
    [
        ((1, 1, 1), (1, 1, 1)),
        ((8, 3, 1), (1, 1, 1)),
        ((1, 0, 0), (1, 1, 1)),
        ((1, 1, 1), (1, 1, 0)),
    ],
)
def test_trusted_samples_of_any_class_sizes_seldom_show_noise_in_right_labels(
    shares, trusted_shares
):
    rng = np.random.default_rng(0)
    found = [
        detect_with_trusted(rng, 150, lambda _, y: y, shares, trusted_shares)[0] for _ in range(5)
    ]
    assert sum(each.trusted_bound.low > 0 for each in found) <= 1
    assert max(each.flagged.mean() for each in found) <= 0.02


def test_the_trusted_bounds_enclose_random_mistakes_and_narrow_with_more_samples():
    rng = np.random.default_rng(0)
    few, many = (
        detect_with_trusted(rng, count, lambda _, y: flip_labels(y, 0.2, random_state=0))[
            0
        ].trusted_bound
        for count in (20, 600)
    )
    assert few.low < many.low < 0.2 < many.high < few.high


@pytest.mark.parametrize("n_trusted", [1, 2, 4])
def test_a_handful_of_trusted_samples_prove_nothing(n_trusted):
    found = detect_with_trusted(np.random.default_rng(0), n_trusted, lambda _, y: y)[0]
    assert found.trusted_bound.low == 0
    assert found.trusted_bound.high > 0.9
    assert found.flagged.mean() <= 0.01
