"""The noise rate that an audit reports, and the check `--fail-above` that rests on it."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from support.audits import (
    CLASSES,
    clusters,
    mislabel,
)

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


def random_draws(given, truth, count):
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
    noisy = audit.with_verdicts(random_draws(given, truth, 100))
    facts = noisy.to_dict()
    assert facts["noise_basis"] == "review" and outcome(noisy) == "failed"
    assert facts["noise_rate"] == pytest.approx(np.mean(given[:100] != truth[:100]), abs=0.005)
    assert facts["noise_low"] < np.mean(given != truth) < facts["noise_high"]
    assert outcome(noisy, facts["noise_rate"] - 0.01) != "passed"

    right = check_wrong_share(audit.with_verdicts(random_draws(given, given, 100)), 0.02)
    assert right.outcome == "passed" and "missed wrong labels on up to 3.4%" in right.sentence
    assert outcome(audit.with_verdicts(random_draws(given, given, 20))) == "undecided"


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


def test_a_small_class_with_heavy_noise_does_not_pass():
    truth = np.where(np.arange(1500) < 60, "fraud", "ok")
    X = RNG.normal(size=(1500, 160)) + (truth == "fraud")[:, None]
    assert outcome(audit_labels(X, truth)) == "passed"
    assert outcome(audit_labels(X, np.where(np.arange(1500) < 24, "ok", truth))) == "undecided"


def test_many_multilabel_samples_leave_the_check_undecided():
    X, truth = clusters()
    audit = audit_labels(X, np.where(np.arange(240) % 2, truth, "cat;dog"))
    assert "50% of the samples could not be checked" in check_wrong_share(
        audit, 0.02
    ).sentence and np.isnan(audit.noise_rate)
    assert outcome(audit) == "undecided"


def test_in_sample_probabilities_do_not_pass_the_check():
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
    output = sgr("audit", "hard.npz", "--fail-above", 0.1, "--html", "a.html", status=1)
    facts = json.loads(sgr("audit", "hard.npz", "--fail-above", 0.1, "--json", status=1).out)
    page = Path("a.html").read_text("utf-8")
    assert facts["check"] == "undecided" and "undecided" in output.err and "undecided" in page
    assert f"similar samples: {facts['n_doubtful']} " in output.out
    assert f"<b>{facts['n_doubtful']}</b>" in page and "<b>Unknown</b>" in page
