"""What an audit says of the share of wrong labels, and the check `--fail-above`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from support.audits import CLASSES, as_table, clusters, mislabel, sentences

from sgr_cli import audit_labels
from sgr_cli.audit.check import check_wrong_share
from sgr_cli.audit.feedback import RANDOM, Verdict

RNG = np.random.default_rng(0)


def outcome(audit, most=0.02):
    return check_wrong_share(audit, most).outcome


def overlapping(n_samples, seed):
    """Two classes, their right labels, and those of a person who errs near the border."""
    rng, truth = np.random.default_rng(seed), np.arange(n_samples) % 2
    X = rng.normal(size=(n_samples, 160))
    X[:, :16] += 0.6 * truth[:, None]
    seen = X[:, :16].mean(axis=1) + 0.2 * rng.normal(size=n_samples) > 0.3
    return X, CLASSES[truth], CLASSES[seen.astype(int)]


@pytest.fixture(scope="module")
def hard():
    X, truth, given = overlapping(900, seed=0)
    return audit_labels(X, given), given, truth


def drawn(given, truth, count):
    return [Verdict(row, given[row], truth[row], picked=RANDOM) for row in range(count)]


def test_clean_and_well_separated_data_passes_and_has_a_rate():
    audit = audit_labels(*clusters())
    assert outcome(audit, 0) == "passed" and audit.noise_rate == 0


def test_clear_mistakes_give_a_rate_and_decide_the_check():
    X, truth = clusters()
    audit = audit_labels(X, mislabel(truth, np.arange(0, 240, 20)))
    facts = audit.to_dict()
    assert (facts["noise_low"], facts["noise_high"], facts["noise_basis"]) == (0.05, None, "labels")
    assert audit.noise_rate == facts["noise_rate"] == 0.05
    assert (outcome(audit, 0.04), outcome(audit, 0.05)) == ("failed", "passed")
    lucky = [Verdict(row, truth[row], truth[row], picked=RANDOM) for row in range(60) if row % 20]
    assert outcome(audit.with_verdicts(lucky), 0.03) == "failed"


def test_mistakes_on_hard_samples_leave_the_rate_unknown_and_the_check_undecided(hard):
    audit, given, truth = hard
    facts, check = audit.to_dict(), check_wrong_share(audit, 0.1)
    assert np.isnan(audit.noise_rate) and facts["noise_rate"] is None
    assert facts["flagged_share"] <= facts["noise_low"] <= np.mean(given != truth)
    assert check.outcome == "undecided" and "sgr review --random 100" in check.sentence
    assert "unknown until it is measured" in audit.summary() and "apart poorly" in audit.summary()


def test_random_draws_measure_the_rate_and_decide_the_check(hard):
    audit, given, truth = hard
    noisy = audit.with_verdicts(drawn(given, truth, 100))
    facts = noisy.to_dict()
    assert facts["noise_basis"] == "review" and outcome(noisy) == "failed"
    assert facts["noise_rate"] == pytest.approx(np.mean(given[:100] != truth[:100]), abs=0.005)
    assert facts["noise_low"] < np.mean(given != truth) < facts["noise_high"]
    assert outcome(noisy, facts["noise_rate"] - 0.01) != "passed"

    right = check_wrong_share(audit.with_verdicts(drawn(given, given, 100)), 0.02)
    assert right.outcome == "passed" and "missed wrong labels on up to 3.4%" in right.sentence
    assert outcome(audit.with_verdicts(drawn(given, given, 20))) == "undecided"


def test_trusted_samples_bound_the_rate_and_decide_the_check():
    (X, truth, _), (known, right, _) = overlapping(900, seed=1), overlapping(300, seed=2)
    given = np.where(RNG.random(900) < 0.3, truth[::-1], truth)
    noisy = audit_labels(X, given, trusted=(known, right))
    facts = noisy.to_dict()
    assert facts["noise_basis"] == "trusted" and outcome(noisy) == "failed"
    assert 0.02 < facts["noise_low"] <= np.mean(given != truth) <= facts["noise_high"]
    assert "drifted" in noisy.summary()

    check = check_wrong_share(audit_labels(X, truth, trusted=(known, right)), 0.02)
    assert check.outcome == "passed" and "could have missed wrong labels on up to" in check.sentence
    assert outcome(audit_labels(X, truth, trusted=(known[:20], right[:20]))) == "undecided"


def test_a_rare_class_that_is_badly_hit_does_not_pass():
    truth = np.where(np.arange(1500) < 60, "fraud", "ok")
    X = RNG.normal(size=(1500, 160)) + (truth == "fraud")[:, None]
    assert outcome(audit_labels(X, truth)) == "passed"
    assert outcome(audit_labels(X, np.where(np.arange(1500) < 24, "ok", truth))) == "undecided"


def test_samples_that_went_unjudged_do_not_pass():
    X, truth = clusters()
    audit = audit_labels(X, np.where(np.arange(240) % 2, truth, "cat;dog"))
    assert "50% of the samples went unjudged" in check_wrong_share(
        audit, 0.02
    ).sentence and np.isnan(audit.noise_rate)
    assert outcome(audit) == "undecided"


def test_probabilities_of_a_model_that_saw_the_labels_buy_no_pass():
    def seen(X, labels):
        forest = RandomForestClassifier(20, bootstrap=False, random_state=0).fit(X, labels)
        return audit_labels(X, labels, probabilities=forest.predict_proba(X))

    X, truth = clusters()
    for audit in seen(X, mislabel(truth, np.arange(0, 240, 5))), seen(X, RNG.permutation(truth)):
        assert outcome(audit) != "passed" and not audit.noise_rate < 0.1
    assert outcome(seen(X, truth)) == "passed"


def test_the_terminal_the_json_and_the_page_agree(sgr):
    X, _, given = overlapping(300, seed=0)
    np.savez("hard.npz", X=X, y=given)
    said = sgr("audit", "hard.npz", "--fail-above", 0.1, "--html", "a.html", status=1)
    facts = json.loads(sgr("audit", "hard.npz", "--fail-above", 0.1, "--json", status=1).out)
    page = Path("a.html").read_text("utf-8")
    assert facts["check"] == "undecided" and "undecided" in said.err and "undecided" in page
    assert f"similar samples: {facts['n_doubtful']} " in said.out
    assert f"<b>{facts['n_doubtful']}</b>" in page and "<b>Unknown</b>" in page


def test_a_class_of_skipped_samples_is_one_finding():
    X, truth = clusters()
    is_skipped = np.arange(240) % 20 == 0
    audit = audit_labels(X, np.where(is_skipped, "skipped", truth))
    assert audit.to_dict()["doubtful_classes"] == ["skipped"] and "--unlabelled" in audit.summary()
    assert not audit.flagged.any() and not len(audit.suspects) and audit.noise.low == 0
    assert outcome(audit, 0.1) == "undecided"


def test_ratings_get_a_notice_and_codes_do_not():
    X = RNG.normal(size=(300, 160)) + 5 * RNG.normal(size=(300, 1))
    ranks = X.mean(axis=1).argsort().argsort()
    for labels in (ranks // 60, 20 + ranks // 8):
        assert "taken as" in audit_labels(X, labels).summary()
    codes = np.arange(300) % 5
    assert "taken as" not in audit_labels(X + 9 * np.eye(5, 160)[codes], codes).summary()


WRONG = np.arange(0, 300, 13)


@pytest.mark.parametrize(
    "leaks",
    [
        lambda given: {name: 3 * (given == name) + RNG.integers(4, size=300) for name in CLASSES},
        lambda given: {"reason": np.where(given == "dog", RNG.choice(["fee", "tax"], 300), None)},
    ],
    ids=["votes", "reason"],
)
def test_a_column_that_was_made_from_the_labels_hides_no_mistake(leaks, caplog):
    texts, truth = sentences(300)
    given = mislabel(truth, WRONG)
    audit = audit_labels(pd.DataFrame({"text": texts, **leaks(given)}), given)
    assert np.flatnonzero(audit.flagged).tolist() == WRONG.tolist()
    assert "--drop" in caplog.text and "--keep" in caplog.text


def test_an_honest_column_that_separates_the_classes_still_reveals_mistakes():
    X, truth = clusters(300, width=4, spread=1.5)
    table = as_table(X, shelf=pd.Series(truth).map({"cat": "a", "dog": "b", "fox": "c"}))
    given = mislabel(truth, WRONG[:5])
    audit = audit_labels(table, given)
    assert audit.leakage.suspects == ["shelf"] and (audit.suggested == truth)[WRONG[:5]].all()
    assert outcome(audit, 0.05) == "undecided"
    assert outcome(audit_labels(table, given, keep=["shelf"]), 0.05) == "passed"


def test_trusted_samples_need_not_have_a_leaking_column(sgr):
    texts, truth = sentences(300)
    given = mislabel(truth, WRONG)
    table = pd.DataFrame({"text": texts, "code": np.searchsorted(CLASSES, given), "label": given})
    table[:240].to_csv("batch.csv", index=False)
    table.assign(label=truth)[240:].drop(columns="code").to_csv("known.csv", index=False)
    facts = json.loads(sgr("audit", "batch.csv", "--trusted", "known.csv", "--json").out)
    assert facts["n_flagged"] == np.sum(WRONG < 240)


def test_a_table_with_nothing_but_such_a_column_is_refused():
    with pytest.raises(ValueError, match="--keep"):
        audit_labels(pd.DataFrame({"name": np.char.upper(clusters()[1])}), clusters()[1])
