"""An audit of a table with a column that may leak the labels."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris, load_wine
from support.audits import (
    CLASSES,
    as_table,
    clusters,
    mislabel,
    sentences,
)

from sgr_cli import audit_labels, flip_labels
from sgr_cli.audit.check import check_wrong_share

RNG = np.random.default_rng(0)
WRONG = np.arange(0, 300, 13)


def outcome(audit, most=0.02):
    return check_wrong_share(audit, most).outcome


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


def score(given):
    return {"score": given + np.random.default_rng(0).random(len(given))}


def probabilities(given):
    noise = np.random.default_rng(0).random((3, len(given)))
    return {f"p{label}": 0.7 * (given == label) + 0.3 * noise[label] for label in range(3)}


@pytest.mark.parametrize("load", [load_iris, load_wine])
@pytest.mark.parametrize("leaks", [score, probabilities])
def test_numbers_that_hide_a_few_mistakes_give_no_all_clear(load, leaks):
    X, truth = load(return_X_y=True, as_frame=True)
    given = flip_labels(truth, 0.03, random_state=0)
    columns = leaks(given)
    audit = audit_labels(X.assign(**columns), given)
    assert outcome(audit) == "undecided" and audit.noise.rate is None
    caution = next(line for line in audit.summary().splitlines() if line.startswith("Without"))
    assert all(name in caution for name in [*columns, "--drop", "--keep"])
    assert "Without" not in audit_labels(X.assign(**columns), given, keep=list(columns)).summary()


def test_trusted_samples_do_not_pass_mistakes_that_a_column_hides():
    X, truth = clusters(1200, width=8)
    truth = np.searchsorted(CLASSES, truth)
    given = np.concatenate([flip_labels(truth[:600], 0.03, random_state=0), truth[600:]])
    table = as_table(X, **score(given))
    audit = audit_labels(table[:600], given[:600], trusted=(table[600:], given[600:]))
    assert audit.noise.high > 0.03 and outcome(audit, 0.005) != "passed"


def test_numbers_that_reproduce_right_labels_still_pass_and_change_no_flag():
    X, truth = clusters(300, width=8)
    audit = audit_labels(as_table(X, **score(np.searchsorted(CLASSES, truth))), truth)
    assert audit.context.n_hidden  # the weaker columns alone would flag a right label
    assert outcome(audit) == "passed" and not audit.flagged.any()


def test_an_honest_column_that_separates_the_classes_still_reveals_mistakes():
    X, truth = clusters(300, width=4, spread=1.5)
    table = as_table(X, shelf=pd.Series(truth).map({"cat": "a", "dog": "b", "fox": "c"}))
    given = mislabel(truth, WRONG[:5])
    audit = audit_labels(table, given)
    assert (
        audit.context.leakage.suspects == ["shelf"] and (audit.suggested == truth)[WRONG[:5]].all()
    )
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


def test_a_table_with_only_a_leaking_column_is_refused():
    with pytest.raises(ValueError, match="--keep"):
        audit_labels(pd.DataFrame({"name": np.char.upper(clusters()[1])}), clusters()[1])
