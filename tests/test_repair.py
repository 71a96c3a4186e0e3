"""Label repair, against answers that are worked out another way."""

import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from scipy.special import softmax
from sklearn import datasets
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import cohen_kappa_score, roc_auc_score
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_limits

from sgr_cli import SGRC, RepairedSGRC, flip_labels
from sgr_cli.classifiers.label_repair import Evidence, codes, memory_needed
from sgr_cli.classifiers.label_repair.agreement import kappa, significance
from sgr_cli.classifiers.label_repair.beliefs import expected_sizes, flip_chances, propagate
from sgr_cli.classifiers.label_repair.calibration import calibrate_noisy
from sgr_cli.classifiers.label_repair.codes import LINEAR, LOCAL
from sgr_cli.rows import unit_rows


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def digits():
    X, y = datasets.load_digits(return_X_y=True)
    return unit_rows(X - X.mean(axis=1, keepdims=True)), y


def clusters(rng, sizes, n_features=12, distance=6.0):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    centres = np.eye(n_features) * distance / np.sqrt(2)
    return scale(centres[labels] + rng.normal(size=(len(labels), n_features))), labels


def minimiser(objective, variable, constraints=()):
    problem = cp.Problem(cp.Minimize(objective), list(constraints))
    problem.solve(solver="CLARABEL", tol_gap_abs=1e-11, tol_gap_rel=1e-11)
    return variable.value


@pytest.mark.parametrize("shape", [(25, 6), (12, 40), (230, 8)])
def test_linear_codes_are_the_elastic_net_over_the_nearest_others(rng, shape):
    samples = unit_rows(rng.normal(size=shape))
    found, gap = LINEAR(samples, samples, leave_out=True)
    assert gap < 1e-6
    for index in (0, 7):
        near = np.argsort(-np.abs(samples @ samples[index]))[1:201]
        w = cp.Variable(len(near))
        misfit = cp.sum_squares(samples[index] - samples[near].T @ w)
        expected = np.zeros(len(samples))
        expected[near] = minimiser(misfit + 0.01 * cp.norm1(w) + 0.99 * cp.sum_squares(w), w)
        np.testing.assert_allclose(found.toarray()[index], expected, atol=1e-5)


@pytest.mark.parametrize("shape", [(25, 6), (12, 40), (90, 3)])
def test_local_codes_are_the_best_convex_mix_of_the_nearest_others(rng, shape):
    samples = unit_rows(rng.normal(size=shape))
    found, gap = LOCAL(samples, samples, leave_out=True)
    assert gap < 1e-6
    for index in (0, 7):
        distances = np.square(samples - samples[index]).sum(axis=1)
        near = np.argsort(distances)[1:41]
        w = cp.Variable(len(near), nonneg=True)
        misfit = cp.sum_squares(samples[index] - samples[near].T @ w)
        ridge = 0.1 * distances[near[:10]].mean() * cp.sum_squares(w)
        expected = np.zeros(len(samples))
        expected[near] = minimiser(misfit + ridge, w, [cp.sum(w) == 1])
        np.testing.assert_allclose(found.toarray()[index], expected, atol=1e-4)


def test_a_wrong_code_is_not_certified(rng, monkeypatch):
    X, y = clusters(rng, [10, 10])
    monkeypatch.setattr(codes, "nnls", lambda matrix, target, maxiter: (np.ones(len(target)), 0))
    with pytest.warns(ConvergenceWarning):
        model = RepairedSGRC().fit(X, y)
    with pytest.warns(ConvergenceWarning):
        model.predict(X[:1])


def test_beliefs_follow_the_dense_equations(rng):
    X, truth = clusters(rng, [20, 12, 8], distance=4.0)
    labels = flip_labels(truth, 0.2, random_state=rng)
    given, own, weights = np.eye(3)[labels], Evidence(unit_rows(X)).codes, np.array([0.5, 1, 2])
    linear, whitened, plain = (view.toarray() for view in own.views)
    linear = np.sign(linear) * np.abs(linear) ** 0.7
    beliefs, rate = given, 1 / 3
    for _ in range(20):
        sizes = beliefs.sum(axis=0)
        votes = 0.5 * linear @ beliefs * (40 / 3) / sizes + (whitened + 2 * plain) @ beliefs
        odds = np.exp(2 * votes / votes.std(axis=1).mean())
        odds *= np.where(given, 1 - rate, rate * flip_chances(beliefs, given))
        odds *= (expected_sizes(given.sum(axis=0), rate) / sizes) ** 2
        beliefs = beliefs / 2 + odds / odds.sum(axis=1, keepdims=True) / 2
        rate = min(max(1 - np.sum(beliefs * given) / 40, 0.02), 0.5)
    np.testing.assert_allclose(propagate(own, weights, given), beliefs, atol=1e-10)


@pytest.mark.parametrize(("kind", "expected"), [("pair", 1.0), ("uniform", 0.25)])
def test_flip_chances_find_the_kind_of_noise(kind, expected):
    truth = np.arange(500) % 5
    labels = flip_labels(truth, 0.4, kind, random_state=0)
    chances = flip_chances(np.eye(5)[truth], np.eye(5)[labels])
    wrong = labels != truth
    assert chances[wrong, truth[wrong]].mean() == pytest.approx(expected, abs=0.08)


def test_a_suspected_flip_does_not_vouch_for_itself():
    given = np.eye(3)[np.arange(30) % 3]
    beliefs = given.copy()
    beliefs[0] = [0, 1, 0]
    np.testing.assert_allclose(flip_chances(beliefs, given)[0], [0, 0.5, 0.5])


def test_expected_sizes_undo_the_noise_and_ignore_chance():
    sizes = np.array([6000, 3000, 1000])
    labels = flip_labels(np.repeat(np.arange(3), sizes), 0.3, random_state=0)
    np.testing.assert_allclose(expected_sizes(np.bincount(labels), 0.3), sizes, atol=100)
    np.testing.assert_allclose(expected_sizes(np.array([7, 8, 9, 8]), 0.3), 8)


def test_calibration_recovers_the_model_that_made_the_labels(rng):
    votes = rng.normal(size=(3, 20_000, 4))
    weights, offsets = np.array([3.0, 1.0, 0.0]), np.array([0.6, 0.0, -0.2, -0.4])
    chances = softmax(np.tensordot(weights, votes, axes=1) + offsets, axis=1)
    truth = rng.multinomial(1, chances).argmax(axis=1)
    given = np.eye(4)[flip_labels(truth, 0.25, random_state=rng)]
    found = calibrate_noisy(votes, given, (1 - given) / 3)
    assert found.rate == pytest.approx(0.25, abs=0.015)
    np.testing.assert_allclose(found.weights, weights, atol=0.2)
    np.testing.assert_allclose(found.offsets, offsets, atol=0.12)


def test_significance_is_a_standard_score_under_shuffling(rng):
    X, labels = clusters(rng, [50, 20, 10])
    for view in Evidence(unit_rows(X)).codes.voices:
        scores = [significance(view, rng.permutation(labels)) for _ in range(500)]
        assert np.mean(scores) == pytest.approx(0, abs=0.15)
        assert np.std(scores) == pytest.approx(1, abs=0.15)
        assert significance(view, labels) > 10
    assert significance(sparse.csr_array((80, 80)), labels) == 0


def test_kappa_is_cohens(rng):
    labels = rng.choice(3, 200, p=[0.7, 0.2, 0.1])
    predicted = flip_labels(labels, 0.3, random_state=rng)
    assert kappa(predicted, labels) == pytest.approx(cohen_kappa_score(predicted, labels))


def test_yale_meets_the_targets(yale, published_splits, rng):
    X, y = yale
    errors, aurocs, flagged, wrong = ({0: [], 0.2: [], 0.5: []} for _ in range(4))
    for split in published_splits[:20]:
        evidence = Evidence(X[split.train])
        coded = evidence.encode(X[split.test])
        assert evidence.certified and coded.certified
        for level in errors:
            labels = flip_labels(y[split.train], level, random_state=rng)
            repair = evidence.repair(labels)
            errors[level].extend(repair.probabilities(coded).argmax(axis=1) != y[split.test])
            flagged[level].extend(repair.flagged)
            wrong[level].extend(labels != y[split.train])
            if level:
                aurocs[level].append(roc_auc_score(labels != y[split.train], repair.scores))
    for level, most in {0: 0.12, 0.2: 0.13, 0.5: 0.17}.items():
        assert np.mean(errors[level]) <= most
    assert min(np.mean(aurocs[0.2]), np.mean(aurocs[0.5])) >= 0.98
    caught = np.sum(np.logical_and(flagged[0.2], wrong[0.2]))
    assert min(caught / np.sum(flagged[0.2]), caught / np.sum(wrong[0.2])) >= 0.85
    assert np.mean(flagged[0]) <= 0.03


def test_shuffled_labels_on_yale_give_chance_and_no_flag(yale, published_splits, rng):
    (X, y), split = yale, published_splits[0]
    evidence = Evidence(X[split.train])
    coded = evidence.encode(X[split.test])
    repairs = [evidence.repair(rng.permutation(y[split.train])) for _ in range(30)]
    assert not any(repair.informative or repair.flagged.any() for repair in repairs)
    right = [repair.probabilities(coded).argmax(axis=1) == y[split.test] for repair in repairs]
    assert np.mean(right) == pytest.approx(1 / 15, abs=0.04)


@pytest.mark.parametrize(("level", "kind"), [(0, "uniform"), (0.3, "pair"), (0.5, "uniform")])
def test_no_worse_than_sgrc_on_digits_of_unequal_classes(digits, rng, level, kind):
    X, y = digits
    train = np.concatenate([np.flatnonzero(y == digit)[: 10 + 4 * digit] for digit in range(10)])
    labels = flip_labels(y[train], level, kind, random_state=rng)
    ours, theirs = (
        model.fit(X[train], labels).score(X[-400:], y[-400:]) for model in (RepairedSGRC(), SGRC())
    )
    assert ours >= theirs - 0.01


def test_curved_classes_that_no_linear_code_separates(rng):
    angles = rng.uniform(0, 2 * np.pi, 500)
    X, y = np.c_[np.cos(angles), np.sin(angles)], np.sin(4 * angles) > 0
    model = RepairedSGRC().fit(X[:300], flip_labels(y[:300], 0.1, random_state=rng))
    assert model.score(X[300:], y[300:]) >= 0.9


@pytest.mark.parametrize("name", ["wine", "breast_cancer", "iris"])
def test_clean_tables_get_few_flags(name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    model = RepairedSGRC().fit(scale(X), y)
    assert model.informative_
    assert np.mean(model.suggested_labels_ != y) <= 0.03


@pytest.mark.parametrize("sizes", [[60, 60], [150, 20], [80, 40, 15]])
def test_flips_are_found_and_counted(rng, sizes):
    X, truth = clusters(rng, sizes)
    labels = flip_labels(truth, 0.1, random_state=rng)
    model = RepairedSGRC().fit(X, labels)
    assert np.mean(model.suggested_labels_ == truth) >= 0.97
    assert model.noise_rate_ == pytest.approx(0.1, abs=0.03)


def test_overlap_is_seldom_taken_for_noise(rng):
    shares = []
    for _ in range(6):
        X, y = clusters(rng, [100, 100], n_features=5, distance=1.5)  # the least error is 23%
        shares.append(np.mean(RepairedSGRC().fit(X, y).suggested_labels_ != y))
    assert np.median(shares) <= 0.03


@pytest.mark.parametrize(("n_features", "n_classes"), [(3, 2), (20, 3), (300, 10)])
def test_pure_noise_hardly_ever_passes_for_informative(rng, n_features, n_classes):
    evidence = Evidence(unit_rows(rng.normal(size=(120, n_features))))
    repairs = [evidence.repair(rng.permutation(120) % n_classes) for _ in range(15)]
    assert sum(repair.informative for repair in repairs) <= 1  # a test of significance can err
    assert not any(repair.flagged.any() for repair in repairs if not repair.informative)


def test_a_copy_does_not_vouch_for_a_wrong_label(digits, rng, monkeypatch):
    X, truth = np.tile(digits[0][:150], (2, 1)), np.tile(digits[1][:150], 2)
    labels = np.tile(flip_labels(truth[:150], 0.2, random_state=rng), 2)
    assert np.mean(RepairedSGRC().fit(X, labels).suggested_labels_ == truth) >= 0.95
    monkeypatch.setattr(codes, "_MOST_COPIES", 0)
    assert np.mean(RepairedSGRC().fit(X, labels).suggested_labels_ == truth) < 0.85


def test_common_values_of_discrete_features_do_vouch(rng):
    X = rng.choice([-1.0, 1.0], size=(200, 2))
    truth = X[:, 0] == X[:, 1]
    model = RepairedSGRC().fit(X, flip_labels(truth, 0.1, random_state=rng))
    np.testing.assert_array_equal(model.suggested_labels_, truth)


def test_a_class_of_one_is_kept_and_predicted(rng):
    X, y = clusters(rng, [30, 30, 1], distance=10.0)
    model = RepairedSGRC().fit(X, y)
    np.testing.assert_array_equal(model.suggested_labels_, y)
    assert model.predict(X[-1:] + 0.05 * rng.normal(size=12)) == 2


def test_a_zero_row_is_not_flagged(rng):
    X, truth = clusters(rng, [30, 30, 30])
    X[0] = 0
    labels = flip_labels(truth, 0.1, random_state=rng)
    model = RepairedSGRC().fit(X, labels)
    assert model.suggested_labels_[0] == labels[0]
    np.testing.assert_allclose(model.predict_proba(X[:1]), 1 / 3, atol=0.15)


@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[1, 2]], ["a"]),
        ([[1, 0], [0, 1]], ["a", "b"]),
        ([[1, 0, 0], [1, 0.1, 0], [0, 1, 0], [0, 0, 1]], ["a", "a", "b", "c"]),
        ([[1], [2], [-1], [-3]], ["a", "a", "b", "b"]),
    ],
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_tiny_sets_keep_their_labels(X, y):
    model = RepairedSGRC().fit(X, y)
    assert model.predict(X).tolist() == model.suggested_labels_.tolist() == y
    assert not model.informative_
    assert np.all((model.label_scores_ >= 0) & (model.label_scores_ < 0.5))


@pytest.mark.parametrize("value", [0.0, 1.0])
@pytest.mark.filterwarnings("error")
def test_identical_rows_give_even_chances(value):
    X = np.full((30, 3), value)
    model = RepairedSGRC().fit(X, np.arange(30) // 15)
    assert not model.informative_
    np.testing.assert_allclose(model.predict_proba(X), 0.5, atol=0.1)


def test_outvoters_belong_to_the_true_class(rng):
    X, truth = clusters(rng, [30, 30, 30])
    labels = truth.copy()
    labels[[0, 40, 80]] = [2, 0, 1]
    repair = Evidence(unit_rows(X)).repair(labels)
    for index in (0, 40, 80):
        voters = repair.outvoters(index, 4)
        assert index not in voters
        assert truth[voters].tolist() == [truth[index]] * 4


def test_results_ignore_threads_and_the_order_of_rows(digits, rng):
    X, labels = digits[0][:300], flip_labels(digits[1][:300], 0.2, random_state=rng)
    model = RepairedSGRC().fit(X, labels)
    with threadpool_limits(2):
        threaded = RepairedSGRC().fit(X, labels)
        chances = threaded.predict_proba(digits[0][-50:])
    np.testing.assert_array_equal(threaded.label_scores_, model.label_scores_)
    np.testing.assert_array_equal(chances, model.predict_proba(digits[0][-50:]))
    reversed_ = RepairedSGRC().fit(X[::-1], labels[::-1])
    np.testing.assert_allclose(reversed_.label_scores_[::-1], model.label_scores_, atol=1e-3)


def test_memory_is_within_the_estimate_and_below_a_dense_square(rng):
    X, y = clusters(rng, [1500, 1500], n_features=4)
    RepairedSGRC().fit(X[::100], y[::100])  # so that loading the kernels is not counted
    tracemalloc.start()
    try:
        RepairedSGRC().fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < min(memory_needed(*X.shape, 2), 8 * len(X) ** 2)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_estimator_checks():
    results = check_estimator(RepairedSGRC(), on_fail=None)
    assert results
    assert [each["check_name"] for each in results if each["status"] == "failed"] == []
