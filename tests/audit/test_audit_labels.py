"""`audit_labels` and its result."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_wine
from support.audits import CLASSES, as_table, clusters, mislabel, sentences

from sgr_cli import audit_labels, load_dataset
from sgr_cli.audit.feedback import Verdict
from sgr_cli.audit.findings import locate_sample
from sgr_cli.correction.fix_plan import automatic_labels
from sgr_cli.datasets import as_dataset
from sgr_cli.datasets.options import DataSection
from sgr_cli.features.detector_input import detector_input
from sgr_cli.features.featurize import check_and_featurize, load_study_data
from sgr_cli.features.pipeline import FeaturesSection

WRONG = np.arange(0, 240, 20)


@pytest.fixture(scope="module")
def noisy():
    X, truth = clusters()
    return X, mislabel(truth, WRONG), truth


@pytest.fixture(scope="module")
def audit(noisy):
    return audit_labels(*noisy[:2])


def test_the_wrong_labels_are_flagged_and_mended(audit, noisy):
    assert np.flatnonzero(audit.flagged).tolist() == WRONG.tolist()
    assert (audit.suggested == noisy[2]).all()
    assert 0 < audit.noise_rate <= 0.06
    assert audit.consensus is None and audit.annotators is None


def test_new_columns_follow_the_released_ones(audit):
    assert " ".join(audit.to_frame()) == (
        "sample given suggested score flagged doubtful alternative reviewed "
        "fingerprint outlier_score outlier copy_of identical train_on"
    )


def test_the_frame_joins_a_filtered_table(noisy):
    X, given, truth = noisy
    table = as_table(X, label=given, truth=truth).iloc[30:].sample(frac=1, random_state=0)
    samples = table.filter(like="x")
    for features in (samples, samples.to_numpy()):
        joined = table.join(audit_labels(features, table["label"]).to_frame())
        assert (joined["given"] == joined["label"]).all()
        assert (joined["doubtful"] == (joined["label"] != joined["truth"])).all()


def test_several_labels_are_shown_and_never_replaced(noisy):
    X, given, _ = noisy
    given = given.astype(object)
    given[[1, 2]], given[3] = "cat;dog", None
    found = audit_labels(X, given)
    frame = found.to_frame().loc[[1, 2, 3]]
    assert frame["given"][:2].tolist() == ["cat;dog"] * 2 and pd.isna(frame["given"][3])
    assert frame["suggested"].tolist() == ["cat;dog", "cat;dog", "cat"]
    assert not frame["doubtful"].any() and "With several labels: 2" in found.summary()


def test_samples_of_a_group_do_not_vouch_for_each_other():
    X, truth = clusters(45, spread=0.4)
    rows = np.repeat(X, 8, axis=0) + 0.035 * np.random.default_rng(1).normal(size=(360, 24))
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    given = np.repeat(mislabel(truth, [0, 10, 20, 31]), 8)
    found = audit_labels(rows, given, groups=np.repeat([f"p{i}" for i in range(45)], 8))
    assert (found.doubtful == (given != np.repeat(truth, 8))).all()


def test_meaningless_labels_get_no_estimate(noisy):
    found = audit_labels(noisy[0], np.random.default_rng(0).permutation(noisy[2]))
    facts = json.loads(json.dumps(found.to_dict(), allow_nan=False))
    assert np.isnan(found.noise_rate) and facts["noise_rate"] is None and facts["cannot_judge"]
    assert not found.doubtful.any() and "no all-clear" in found.summary()


def test_a_notebook_shows_a_report_in_which_text_stays_text(noisy):
    X, given, _ = noisy
    html = audit_labels(X, np.char.add("<i>", given))._repr_html_()
    assert "Flagged as likely wrong: 12" in html and "&lt;i&gt;dog" in html and "<i>" not in html


def test_verdicts_replace_earlier_ones_and_may_name_a_new_class(audit):
    later = audit.with_verdicts([Verdict(1, "dog", "owl")])
    assert later.suggested[1] == "owl" and later.flagged[1] and later.reviewed.sum() == 1
    again = later.with_verdicts([])
    assert again.to_frame().equals(audit.to_frame()) and len(again.classes) == 3


@pytest.fixture(scope="module")
def with_junk(noisy):
    X, given, _ = noisy
    junk = np.random.default_rng(5).normal(size=(12, X.shape[1]))
    junk /= np.linalg.norm(junk, axis=1, keepdims=True)
    return audit_labels(np.vstack([X, junk]), np.concatenate([given, np.tile(CLASSES, 4)]))


def test_junk_is_listed_apart_from_wrong_labels(with_junk):
    assert np.flatnonzero(with_junk.outliers).tolist() == list(range(240, 252))
    assert np.flatnonzero(with_junk.doubtful).tolist() == WRONG.tolist()
    changed = set(automatic_labels(with_junk, accept_flagged=True))
    assert len(changed) > 6 and changed <= set(WRONG)
    assert 0 <= with_junk.outlier_scores.min() < with_junk.outlier_scores.max() <= 1


def test_junk_that_is_repeated_does_not_vouch_for_itself(noisy):
    X, given, _ = noisy
    placeholders = np.tile(np.eye(X.shape[1])[0], (12, 1))
    found = audit_labels(np.vstack([X, placeholders]), np.concatenate([given, np.tile(CLASSES, 4)]))
    assert np.flatnonzero(found.outliers).tolist() == list(range(240, 252))


def test_texts_of_unknown_words_are_outliers_and_no_copies_of_each_other():
    texts, truth = sentences(1200)
    found = audit_labels(pd.Series([*texts, "asdf qwer", "zxcv", "jjj kkk"]), [*truth, *CLASSES])
    assert found.outliers[-3:].all() and found.outliers.mean() < 0.01
    assert found.to_frame()["copy_of"].isna().all()


def test_a_blank_image_is_an_outlier_and_stops_only_a_study(sgr):
    images = np.random.default_rng(0).random((60, 8, 8))
    images[3], images[8] = 0, 0.7
    np.savez("photos.npz", X=images, y=np.arange(60) % 3)
    assert np.flatnonzero(audit_labels(load_dataset("photos.npz")).outliers).tolist() == [3, 8]
    with pytest.raises(ValueError, match="blank, so remove them: 3, 8"):
        load_study_data(DataSection(source="photos.npz"), FeaturesSection())


def test_the_order_of_the_texts_does_not_matter():
    texts, truth = sentences(400)
    table, order = pd.DataFrame({"text": texts}), np.random.default_rng(0).permutation(400)
    first, second = (
        detector_input(check_and_featurize(as_dataset(table.iloc[rows], truth[rows]))).matrix
        for rows in (np.arange(400), order)
    )
    assert np.array_equal(first[order], second)


def test_a_confirmed_label_stands_unless_a_verdict_changes_it(noisy):
    dataset = as_dataset(*noisy[:2])
    dataset.confirmed[WRONG[:2]] = True
    found = audit_labels(dataset, reviewed={0: "cat"})
    assert found.reviewed[WRONG[:2]].all() and found.flagged[WRONG[:2]].tolist() == [True, False]


def test_training_leaves_out_no_verdict_and_takes_no_held_out_sample(noisy):
    X, given, _ = noisy
    splits = ["train"] * 200 + ["test"] * 40
    found = audit_labels(X, given, splits=splits, reviewed={0: given[0]})
    assert (
        found.train_on[0] and found.train_on[:200].mean() > 0.95 and not found.train_on[200:].any()
    )


def test_a_verdict_overrules_an_outlier(with_junk):
    later = with_junk.with_verdicts([Verdict(240, "cat", "dog")])
    assert not later.outliers[240] and later.suggested[240] == "dog"


def test_a_table_s_long_tails_are_no_junk_but_a_row_of_nonsense_is():
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    X.iloc[7] = np.where(np.arange(30) % 2, X.max(), X.min())
    found = audit_labels(X, y)
    assert found.outliers[7] and found.outliers.mean() <= 0.01


def test_a_table_of_few_distinct_rows_has_no_outliers():
    X = pd.DataFrame({"size": list("sml") * 60, "lid": ["yes", "no"] * 90})
    found = audit_labels(X, (X["size"] == "l") & (X["lid"] == "no"))
    assert np.isfinite(found.outlier_scores).all() and not found.outliers.any()


@pytest.fixture(scope="module")
def swapped():
    X, truth = clusters(300, seed=1)
    return X, pd.Series(truth).replace({"cat": "dog", "dog": "cat"}).to_numpy(str), truth


def test_swapped_classes_are_found_in_a_larger_batch(swapped):
    X, given, truth = swapped
    found = audit_labels(X, given, trusted=clusters(60))
    assert len(found.to_frame()) == 300 and (found.suggested == truth).mean() > 0.95
    assert locate_sample(found, found.detection.nearest_with_label(0, 0, 1)[0])[0] is found.trusted


def test_a_batch_may_be_of_one_class(swapped):
    X, _, truth = swapped
    X, given = X[truth == "cat"][:20], ["cat"] * 21
    found = audit_labels(np.vstack([X, swapped[0][1]]), given, trusted=clusters(60))
    assert np.flatnonzero(found.doubtful).tolist() == [20]
    with pytest.raises(ValueError, match="two classes"):
        audit_labels(X, given[1:], trusted=(X, given[1:]))


def test_a_class_without_trusted_samples_is_named(swapped):
    (X, _, truth), (known, right) = swapped, clusters(60)
    found = audit_labels(X, truth, trusted=(known[right != "fox"], right[right != "fox"]))
    assert "may not show: fox." in found.summary() and not found.flagged.any()


def test_trusted_labels_that_are_spelt_otherwise_are_refused(swapped):
    known, right = clusters(60)
    with pytest.raises(ValueError, match="Spell the labels alike"):
        audit_labels(*swapped[:2], trusted=(known, np.char.upper(right)))


@pytest.fixture(scope="module")
def blind():
    """Features that say nothing, and a model that knows the truth."""
    X, truth = clusters(spread=100)
    chances = 0.05 + 0.85 * (truth[:, None] == CLASSES)
    return as_table(X).set_axis(np.arange(240)[::-1] * 2), mislabel(truth, WRONG), chances


def test_probabilities_count_and_are_matched_by_name(blind):
    X, given, chances = blind
    plain = audit_labels(X, given, probabilities=chances)
    named = pd.DataFrame(chances, X.index, CLASSES).iloc[::-1, [2, 0, 1]]
    assert np.flatnonzero(plain.doubtful).tolist() == WRONG.tolist()
    assert np.allclose(audit_labels(X, given, probabilities=named).scores, plain.scores)
    weight = plain.to_dict()["probabilities_weight"]
    assert weight > 0.5 and f"{weight:.0%}" in plain.summary()
    assert "out of sample" in plain.summary()


def test_an_array_has_numpy_s_order_of_classes(blind):
    X, given, chances = blind
    names = pd.Series(given).map({"cat": "s10", "dog": "s2", "fox": "s3"}).to_numpy()
    found = audit_labels(X, names, probabilities=chances)
    assert np.flatnonzero(found.doubtful).tolist() == WRONG.tolist()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda p: p[:, :2], r"the shape \(240, 3\)"),
        (lambda p: p[:, 0], "a column for each class"),
        (lambda p: p * 2, "add up to 1"),
        (lambda p: p * np.nan, "add up to 1"),
        (lambda p: pd.DataFrame(p, columns=["cat", "dog", "wolf"]), "no column for 'fox'"),
        (lambda p: pd.DataFrame(p, columns=CLASSES).assign(sample=0), "exactly one row"),
    ],
)
def test_bad_probabilities_are_refused(blind, change, message):
    with pytest.raises(ValueError, match=message):
        audit_labels(*blind[:2], probabilities=change(blind[2]))


def test_columns_that_name_no_class_go_by_order(blind):
    X, given, chances = blind
    found = audit_labels(X, given, probabilities=pd.DataFrame(chances).add_prefix("p"))
    assert np.flatnonzero(found.doubtful).tolist() == WRONG.tolist()


def test_an_index_may_have_two_levels(noisy):
    index = pd.MultiIndex.from_product([range(120), ["a", "b"]])
    X = as_table(noisy[0]).set_axis(index)
    X.iloc[4] = X.iloc[1]
    found = audit_labels(X, noisy[1])
    assert "(0, 'b') and (2, 'a')" in found.summary()
    assert X.join(found.to_frame())["doubtful"].to_numpy()[WRONG].all()


def test_a_usual_mark_can_be_a_class(noisy):
    X, _, truth = noisy
    given = np.searchsorted(CLASSES, truth) * 2 - 1
    assert audit_labels(X, given).classes.tolist() == [1, 3]
    assert audit_labels(X, given, unlabelled=[]).classes.tolist() == [-1, 1, 3]


def test_labels_are_needed():
    with pytest.raises(ValueError, match="Pass y, or votes"):
        audit_labels(load_wine().data)
