"""The attributes, table and notebook view of an `Audit`."""

import json

import numpy as np
import pandas as pd
import pytest
from support.audits import (
    as_table,
    clusters,
    mislabel,
)

from sgr_cli import audit_labels
from sgr_cli.audit.feedback import Verdict
from sgr_cli.datasets import as_dataset

WRONG = np.arange(0, 240, 20)


@pytest.fixture(scope="module")
def noisy():
    X, truth = clusters()
    return X, mislabel(truth, WRONG), truth


@pytest.fixture(scope="module")
def audit(noisy):
    return audit_labels(*noisy[:2])


def test_the_wrong_labels_are_flagged_and_the_right_ones_suggested(audit, noisy):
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


def test_multilabel_samples_are_shown_and_never_relabelled(noisy):
    X, given, _ = noisy
    given = given.astype(object)
    given[[1, 2]], given[3] = "cat;dog", None
    found = audit_labels(X, given)
    frame = found.to_frame().loc[[1, 2, 3]]
    assert frame["given"][:2].tolist() == ["cat;dog"] * 2 and pd.isna(frame["given"][3])
    assert frame["suggested"].tolist() == ["cat;dog", "cat;dog", "cat"]
    assert not frame["doubtful"].any() and "With several labels: 2" in found.summary()


def test_random_labels_get_no_noise_rate(noisy):
    found = audit_labels(noisy[0], np.random.default_rng(0).permutation(noisy[2]))
    facts = json.loads(json.dumps(found.to_dict(), allow_nan=False))
    assert np.isnan(found.noise_rate) and facts["noise_rate"] is None and facts["cannot_judge"]
    assert not found.doubtful.any() and "no all-clear" in found.summary()


def test_the_notebook_view_escapes_class_names(noisy):
    X, given, _ = noisy
    html = audit_labels(X, np.char.add("<i>", given))._repr_html_()
    assert "Flagged as likely wrong: 12" in html and "&lt;i&gt;dog" in html and "<i>" not in html


def test_verdicts_replace_earlier_ones_and_may_name_a_new_class(audit):
    later = audit.with_verdicts([Verdict(1, "dog", "owl")])
    assert later.suggested[1] == "owl" and later.flagged[1] and later.reviewed.sum() == 1
    again = later.with_verdicts([])
    assert again.to_frame().equals(audit.to_frame()) and len(again.classes) == 3


def test_a_confirmed_label_stands_unless_a_verdict_changes_it(noisy):
    dataset = as_dataset(*noisy[:2])
    dataset.confirmed[WRONG[:2]] = True
    found = audit_labels(dataset, reviewed={0: "cat"})
    assert found.reviewed[WRONG[:2]].all() and found.flagged[WRONG[:2]].tolist() == [True, False]


def test_train_on_keeps_reviewed_samples_and_excludes_held_out_ones(noisy):
    X, given, _ = noisy
    splits = ["train"] * 200 + ["test"] * 40
    found = audit_labels(X, given, splits=splits, reviewed={0: given[0]})
    assert (
        found.train_on[0] and found.train_on[:200].mean() > 0.95 and not found.train_on[200:].any()
    )


def test_the_frame_and_summary_keep_a_multiindex(noisy):
    index = pd.MultiIndex.from_product([range(120), ["a", "b"]])
    X = as_table(noisy[0]).set_axis(index)
    X.iloc[4] = X.iloc[1]
    found = audit_labels(X, noisy[1])
    assert "(0, 'b') and (2, 'a')" in found.summary()
    assert X.join(found.to_frame())["doubtful"].to_numpy()[WRONG].all()
