"""The detector, against refits by scikit-learn and on data whose wrong labels are known."""

import io
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import sparse
from sklearn import datasets
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics import average_precision_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize, scale
from support.audits import sentences

from sgr_cli import audit_labels, flip_labels
from sgr_cli.audit.findings import list_copy_sets
from sgr_cli.common.rows import unit_rows
from sgr_cli.detection import (
    Observations,
    detect,
    graph,
    memory_needed,
    numeric,
    rare_classes,
    terms,
)
from sgr_cli.detection.codes import RidgeCode
from sgr_cli.detection.models import table_models
from sgr_cli.detection.noise import expected_sizes
from sgr_cli.features.text import tfidf_weights


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def digits():
    X, y = datasets.load_digits(return_X_y=True)
    return X[:300], y[:300]


def centred(X):
    return unit_rows(X - X.mean(axis=1, keepdims=True))


def as_jpeg(image, quality):
    file = io.BytesIO()
    Image.fromarray((15 * image).astype(np.uint8).reshape(8, 8)).save(file, "JPEG", quality=quality)
    return np.asarray(Image.open(file), float).ravel() / 15


def judge(X, labels, **options):
    return detect(X, Observations(labels, labels.max() + 1), **options)


@pytest.mark.parametrize("group_size", [1, 3])
@pytest.mark.parametrize("shape", [(40, 6), (15, 30)])
def test_ridge_scores_are_those_of_a_refit_without_the_group(rng, shape, group_size):
    X, soft_labels = rng.normal(size=shape), rng.random((shape[0], 3))
    groups = np.arange(shape[0]) // group_size
    scores = RidgeCode(X, groups, np.ones(len(X), bool), lambda queries: queries).scores(
        soft_labels
    )
    ridge = Ridge(0.5 * np.square(X - X.mean(axis=0)).sum() / min(shape))
    for group in np.unique(groups):
        own = groups == group
        expected = ridge.fit(X[~own], soft_labels[~own]).predict(X[own])
        np.testing.assert_allclose(scores[own], expected, atol=1e-4)


@pytest.mark.parametrize("group_size", [1, 4])
def test_no_base_estimator_sees_the_labels_of_the_group_that_it_judges(rng, group_size):
    X, labels = rng.normal(size=(120, 5)), np.arange(120) % 3
    found = judge(X, labels, groups=np.arange(120) // group_size)
    groups = found.ensemble.groups
    soft_labels = np.eye(3, dtype=np.float32)[labels]
    changed = np.where(groups[:, None] == 0, np.roll(soft_labels, 1, axis=1), soft_labels)
    for estimator in found.ensemble.estimators(found.evidence):
        before, after = estimator.scores(soft_labels), estimator.scores(changed)
        np.testing.assert_allclose(before[groups == 0], after[groups == 0], atol=1e-5)
        assert not np.allclose(before, after, atol=1e-5)


@pytest.mark.parametrize(("most_exact", "least_found"), [(10_000, 0.999), (100, 0.85)])
def test_neighbours_are_the_nearest_others(rng, monkeypatch, most_exact, least_found):
    monkeypatch.setattr(graph, "_MOST_SEARCHED_EXACTLY", most_exact)
    X = rng.normal(size=(2000, 4)).astype(np.float32)
    expected = NearestNeighbors(n_neighbors=10).fit(X).kneighbors(return_distance=False)
    found = graph.build_graph(X, X).indices[:, :10]
    assert (found[:, :, None] == expected[:, None]).any(axis=2).mean() >= least_found
    assert not (found == np.arange(2000)[:, None]).any()


def test_expected_sizes_undo_the_noise_and_ignore_chance():
    sizes = np.array([6000, 3000, 1000])
    labels = flip_labels(np.repeat(np.arange(3), sizes), 0.3, random_state=0)
    np.testing.assert_allclose(expected_sizes(np.bincount(labels), 0.3), sizes, atol=100)
    np.testing.assert_allclose(expected_sizes(np.array([7, 8, 9, 8]), 0.3), 8)


def test_the_flips_in_thirty_easy_samples_are_doubtful():
    X, truth = datasets.make_blobs(30, 8, centers=2, random_state=12)
    labels = flip_labels(truth, 0.1, random_state=12)
    np.testing.assert_array_equal(audit_labels(X, labels).doubtful, labels != truth)


@pytest.mark.parametrize(
    ("seed", "n_classes", "size", "n_features", "level"),
    [(0, 2, 25, 8, 0.05), (1, 6, 30, 200, 0.2), (2, 3, 80, 20, 0.1), (3, 2, 60, 200, 0.2)],
)
def test_easy_data_with_flips_is_never_called_clean(seed, n_classes, size, n_features, level):
    X, truth = datasets.make_blobs(
        size * n_classes, n_features, centers=n_classes, random_state=seed
    )
    labels = flip_labels(truth, level, random_state=seed)
    audit, wrong = audit_labels(X, labels), labels != truth
    assert audit.flagged[wrong].mean() >= 0.6
    assert audit.doubtful[wrong].mean() >= 0.9
    assert audit.flagged[~wrong].sum() <= 1
    assert wrong.mean() / 3 <= audit.detection.noise_floor <= wrong.mean()
    assert audit.doubtful[audit.flagged].all()
    np.testing.assert_array_equal(audit.suggested != labels, audit.flagged)
    assert (audit.alternative != labels).all()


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


def test_most_flips_in_iris_are_flagged():
    X, truth = datasets.load_iris(return_X_y=True)
    labels = flip_labels(truth, 0.15, random_state=0)
    assert audit_labels(X, labels).flagged[labels != truth].mean() > 0.5


@pytest.mark.parametrize("name", ["wine", "breast_cancer", "iris"])
def test_clean_tables_get_few_flags(name):
    audit = audit_labels(*getattr(datasets, f"load_{name}")(return_X_y=True))
    assert audit.detection.noise_floor < 0.04
    assert audit.flagged.mean() <= 0.02


def test_three_clean_classes_on_a_line_get_no_flag_and_have_no_copies(rng):
    y = np.arange(150) % 3
    audit = audit_labels((10 * y + rng.normal(size=150))[:, None], y)
    assert not audit.doubtful.any()
    assert not list_copy_sets(audit)


def test_overlap_is_seldom_taken_for_noise(rng):
    y = np.arange(400) % 2  # the least error is 23%
    audits = [audit_labels(rng.normal(size=(400, 5)) + 0.67 * y[:, None], y) for _ in range(2)]
    assert max(each.flagged.mean() for each in audits) <= 0.01


@pytest.mark.parametrize("distance", [0.4, 0.55])
def test_right_labels_among_many_overlapping_classes_are_seldom_flagged(rng, distance):
    y = np.arange(1500) % 50
    X = unit_rows(rng.normal(size=(1500, 50)) + distance * rng.normal(size=(50, 50))[y])
    audit = audit_labels(X, y)
    assert audit.doubtful.mean() > 0.15
    assert audit.flagged.mean() <= 0.005


@pytest.mark.parametrize("qualities", [[None], [75], [None] * 5, [95, 90, 85, 80, 75]])
def test_near_copies_do_not_vouch_for_each_other(digits, qualities):
    X, truth = digits
    labels = flip_labels(truth, 0.1, random_state=0)
    copies = [X if q is None else np.array([as_jpeg(x, q) for x in X]) for q in qualities]
    count = len(copies) + 1
    found = judge(centred(np.vstack([X, *copies])), np.tile(labels, count))
    wrong = np.tile(labels != truth, count)
    assert found.flagged[wrong].mean() >= 0.8
    assert found.flagged[~wrong].mean() <= 0.01
    assert np.mean(found.copies == np.tile(np.arange(300), count)) >= 0.9


def test_copies_with_different_labels_come_first(digits):
    X, y = digits
    found = audit_labels(centred(np.vstack([X, X[:3] + 0.01 * X[3:6]])), np.r_[y, y[0], y[1], 7])
    assert list_copy_sets(found) == [([2, 302], True), ([0, 300], False), ([1, 301], False)]
    assert found.flagged[302]
    assert not found.doubtful[2]


@pytest.mark.parametrize("level", [0, 0.1])
def test_common_values_of_discrete_features_do_vouch(rng, level):
    X = rng.choice([-1.0, 1.0], size=(400, 3))
    truth = X.prod(axis=1) > 0
    audit = audit_labels(X, flip_labels(truth, level, random_state=rng))
    np.testing.assert_array_equal(audit.suggested, truth)
    assert audit.detection.cannot_judge is None


def test_tight_clusters_with_their_own_flips_are_not_taken_for_copies(rng):
    X, cluster = datasets.make_blobs(400, 20, centers=40, random_state=0)
    labels = flip_labels(cluster % 4, 0.1, random_state=rng)
    assert audit_labels(X, labels).doubtful[labels != cluster % 4].mean() > 0.9


def test_two_samples_a_class_are_too_few(rng):
    truth = np.arange(200) % 100
    X = rng.normal(size=(100, 64))[truth] + 0.5 * rng.normal(size=(200, 64))
    found = judge(X, np.where(np.arange(200) < 20, truth[::-1], truth))
    assert "too few to judge" in found.cannot_judge
    assert found.noise_floor is None
    assert not found.doubtful.any()


def test_weak_features_give_no_flag_and_no_estimate(rng):
    y = np.arange(220) % 10
    X = rng.normal(size=(220, 15)) + 0.3 * rng.normal(size=(10, 15))[y]
    found = judge(unit_rows(X), y)
    assert "hardly tell the classes" in found.cannot_judge
    assert found.noise_floor is None
    assert not found.flagged.any()


def test_many_small_classes_are_mended_where_half_of_the_labels_are_wrong(rng):
    truth = np.arange(200) % 20
    X = rng.normal(size=(200, 50)) + 1.2 * rng.normal(size=(20, 50))[truth]
    found = judge(unit_rows(X), flip_labels(truth, 0.5, random_state=rng))
    assert np.mean(found.suggested == truth) > 0.85


def test_a_mislabelled_patient_is_found_only_with_groups(rng):
    classes, groups = np.arange(100) % 2, np.repeat(np.arange(100), 40)
    patients = rng.normal(size=(100, 60)) + 0.8 * classes[:, None]
    X = patients[groups] + rng.normal(size=(4000, 60))
    labels = flip_labels(classes, 0.1, random_state=rng)[groups]
    wrong = labels != classes[groups]
    assert judge(X, labels).doubtful[wrong].mean() < 0.5
    assert judge(X, labels, groups=groups).doubtful[wrong].mean() > 0.85


@pytest.mark.parametrize(("n_features", "n_classes"), [(3, 2), (20, 3), (300, 10)])
def test_meaningless_labels_are_hardly_ever_judged(rng, n_features, n_classes):
    X = unit_rows(rng.normal(size=(120, n_features)))
    found = [judge(X, rng.permutation(120) % n_classes) for _ in range(15)]
    assert sum(each.cannot_judge is None for each in found) <= 1  # a test of significance can err
    assert not any(each.flagged.any() for each in found if each.cannot_judge)


def test_a_mistyped_label_is_doubtful_and_misleads_no_other(digits):
    X, y = digits
    labels = np.array(list("abcdefghij"), object)[y]
    labels[0] = "aa"
    audit = audit_labels(centred(X), labels)
    assert (audit.doubtful[0], audit.flagged[0], audit.alternative[0]) == (True, False, "a")
    assert "aa" not in audit.alternative[audit.doubtful]


def test_the_users_probabilities_find_what_the_features_cannot(rng):
    truth = np.arange(300) % 3
    labels, X = flip_labels(truth, 0.15, random_state=rng), rng.normal(size=(300, 200))
    assert not audit_labels(X, labels).flagged.any()
    found = audit_labels(X, labels, probabilities=0.1 + 0.7 * np.eye(3)[truth])
    np.testing.assert_array_equal(found.doubtful, labels != truth)
    assert np.mean(found.suggested == truth) > 0.95
    assert found.detection.own_weight > 0.7


def test_useless_probabilities_do_no_harm(digits, rng):
    X, labels = centred(digits[0]), flip_labels(digits[1], 0.1, random_state=rng)
    found = audit_labels(X, labels, probabilities=rng.dirichlet(np.ones(10), 300))
    assert np.mean(found.suggested == audit_labels(X, labels).suggested) > 0.98
    assert found.detection.own_weight < 0.15


def test_a_mixed_frame_with_blanks_and_unlabelled_rows(rng):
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
    assert audit.detection.graph.samples.shape[1] < 1000
    assert np.mean(audit.suggested == truth) > 0.98


@pytest.mark.parametrize(
    ("y", "probabilities", "message"),
    [
        ([0, 1, 0], None, "4 samples, and y has 3"),
        ([1, 1, 1, 1], None, "two classes"),
        ([0, "a", 0, "a"], None, "mixes numbers and text"),
        ([0, 1, 0, 1], np.ones((4, 3)) / 3, r"shape \(4, 2\)"),
        ([0, 1, 0, 1], np.full((4, 2), 2.0), "add up to 1"),
    ],
)
def test_bad_arguments_are_named(y, probabilities, message):
    with pytest.raises(ValueError, match=message):
        audit_labels(np.eye(4), y, probabilities=probabilities)


def test_labels_in_another_order_than_their_frame_are_refused():
    X, y = datasets.load_iris(return_X_y=True, as_frame=True)
    with pytest.raises(ValueError, match="different orders"):
        audit_labels(X[::-1], y)


def test_supporters_belong_to_the_true_class():
    X, truth = datasets.make_blobs(90, 6, centers=3, shuffle=False, random_state=0)
    labels = truth.copy()
    labels[[0, 40, 80]] = [2, 0, 1]
    found = judge(X, labels)
    for row in (0, 40, 80):
        voters = found.nearest_with_label(row, found.alternative[row], 4)
        assert row not in voters
        assert truth[voters].tolist() == [truth[row]] * 4


def test_a_large_set_gives_one_result_on_any_number_of_cores_in_bounded_memory(monkeypatch):
    X, truth = datasets.make_blobs(9000, 160, centers=5, cluster_std=15, random_state=0)
    labels = flip_labels(truth, 0.2, random_state=0)
    monkeypatch.setattr(numeric, "cpu_count", lambda: 3)
    threaded = judge(X, labels)
    monkeypatch.setattr(numeric, "cpu_count", lambda: 1)
    tracemalloc.start()
    try:
        alone = judge(X, labels)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    np.testing.assert_array_equal(alone.scores, threaded.scores)
    assert average_precision_score(labels != truth, alone.scores) > 0.98
    assert peak < min(memory_needed(*X.shape, 5), 4 * len(X) ** 2)


@pytest.mark.parametrize("group_size", [1, 3])
def test_term_scores_are_those_of_a_refit_without_the_group(rng, group_size):
    X = normalize(sparse.random_array((60, 90), density=0.2, rng=rng, dtype=np.float32).tocsr())
    targets, groups = rng.random((60, 3), np.float32), np.arange(60) // group_size
    scores = terms.term_scores(X, targets, groups, np.ones(60, bool))
    ridge = KernelRidge(alpha=3, kernel="poly", degree=1, gamma=1, coef0=1)
    for group in np.unique(groups):
        own, centred_targets = groups == group, targets - targets.mean(axis=0)
        expected = ridge.fit(X[~own], centred_targets[~own]).predict(X[own])
        np.testing.assert_allclose(scores[own], expected, atol=1e-4)


@pytest.mark.parametrize("group_size", [2, 50])
def test_term_scores_in_blocks_never_see_their_own_group(rng, monkeypatch, group_size):
    monkeypatch.setattr(terms, "_BLOCK", 20)
    X = normalize(sparse.random_array((150, 90), density=0.2, rng=rng, dtype=np.float32).tocsr())
    groups = np.maximum(np.arange(150) - group_size + 1, 0)
    targets = rng.random((150, 3), np.float32)
    changed = targets.copy()
    changed[:group_size] = targets[:group_size][::-1]
    before, after = (
        terms.term_scores(X, x, groups, np.ones(150, bool)) for x in (targets, changed)
    )
    np.testing.assert_allclose(before[:group_size], after[:group_size], atol=1e-5)
    assert not np.allclose(before, after, atol=1e-3)


def test_term_weights_hold_the_character_n_grams_of_scikit_learn():
    texts = sentences(30)[0]
    words = TfidfVectorizer(token_pattern=r"\w+", ngram_range=(1, 2), sublinear_tf=True)
    grams = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), min_df=2, sublinear_tf=True)
    expected = normalize(sparse.hstack([each.fit_transform(texts) for each in (words, grams)]))
    found = tfidf_weights(pd.DataFrame({"text": texts, "blank": None}))
    np.testing.assert_allclose(
        (found @ found.T).toarray(), (expected @ expected.T).toarray(), atol=1e-5
    )


def test_texts_that_share_only_parts_of_words_are_judged(rng):
    truth = np.arange(150) % 3
    stems = np.array(["ship", "bill", "login"])[truth]
    texts = [f"about {stem}{rng.integers(10**6)} re{stem}{rng.integers(10**6)}" for stem in stems]
    labels = flip_labels(truth, 0.1, random_state=rng)
    audit = audit_labels(pd.DataFrame({"text": [f"what is it {x} then" for x in texts]}), labels)
    assert np.mean(audit.suggested == truth) > 0.98


def test_the_models_of_a_table_learn_nothing_from_a_samples_own_group(rng):
    groups = np.arange(240) // 4
    X, labels = rng.normal(size=(60, 8))[groups], (np.arange(60) % 2)[groups]
    for model in table_models(X, labels, 2, groups):
        assert np.mean(model.scores(None).argmax(axis=1) == labels) < 0.7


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


@pytest.mark.parametrize("n_classes", [2, 3, 5])
def test_most_flips_in_thirty_separated_samples_are_flagged(n_classes):
    for seed in range(8):
        X, truth = datasets.make_blobs(30, 8, centers=n_classes, random_state=seed)
        labels = flip_labels(truth, 0.1, random_state=seed)
        found = judge(scale(X), labels, is_table=True)
        assert found.flagged[labels != truth].mean() > 0.5
        assert found.noise_floor >= found.flagged.mean()
        assert not judge(scale(X), truth, is_table=True).doubtful.any()


def test_flips_in_wine_are_flagged_beside_a_near_copy_of_each_row(rng):
    X, truth = datasets.load_wine(return_X_y=True)
    labels = np.tile(flip_labels(truth, 0.1, random_state=0), 2)
    both = np.vstack([scale(X), scale(X) + 0.01 * rng.normal(size=X.shape)])
    assert judge(both, labels, is_table=True).flagged[labels != np.tile(truth, 2)].mean() > 0.7


@pytest.mark.parametrize("seed", range(3))
def test_a_weak_outcome_keeps_its_labels(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, 4))
    risks = 0.1 + 0.9 / (1 + np.exp(2 - 1.5 * X[:, 0]))  # even the safest are at some risk
    found = judge(X, (rng.random(300) < risks).astype(int), is_table=True)
    assert found.doubtful.mean() > 0.1
    assert not found.flagged.any()


def test_a_class_that_the_features_do_not_show_is_one_finding_until_verdicts_show_more():
    X, truth = datasets.make_blobs(240, 8, centers=4, random_state=0)
    labels = np.where(np.arange(240) < 16, 4, truth)  # such as "skipped"
    labels[100] = (truth[100] + 1) % 4
    found = judge(X, labels)
    assert found.doubtful_classes.tolist() == [4]
    assert np.flatnonzero(found.flagged).tolist() == [100]
    assert found.noise_floor < 0.02
    later = found.with_verdicts(dict(enumerate(truth[:5])))
    assert not later.doubtful_classes.size
    assert np.mean(later.suggested[:16] == truth[:16]) > 0.8


def test_scores_tell_the_tiers_apart(digits):
    found = judge(centred(digits[0]), flip_labels(digits[1], 0.3, random_state=0))
    assert 0 < found.flagged.sum() < found.doubtful.sum()
    np.testing.assert_array_equal(found.scores > 0.5, found.doubtful)
    np.testing.assert_array_equal(found.scores > 0.9, found.flagged)


def test_many_rare_classes_are_left_out_of_the_model_but_not_of_the_result(rng, monkeypatch):
    monkeypatch.setattr(rare_classes, "_MOST_NUMBERS", 100)
    truth = np.append(np.arange(40), 40 + np.arange(240) % 12)
    X = rng.normal(size=(52, 30))[truth] + 0.3 * rng.normal(size=(280, 30))
    labels = np.append(truth[:40], flip_labels(truth[40:], 0.1, random_state=rng))
    found = judge(X, labels)
    assert found.predictor.counts.shape == (12,)
    assert np.mean(found.suggested == truth) > 0.99
    assert found.doubtful[:40].all()
    np.testing.assert_array_equal(found.posterior.argmax(axis=1)[:40], truth[:40])
    later = found.with_verdicts({0: 0, 1: 2, 3: 45, 50: 52})
    assert later.suggested[[0, 1, 3, 50]].tolist() == [0, 2, 45, 52]
    assert not later.doubtful[0]
    assert judge(X, labels, for_prediction=True).predict_proba(X).shape == (280, 52)
