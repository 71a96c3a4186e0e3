"""Which labels `sgr fix` changes without a verdict: by flags and by annotators' votes."""

import json
import re
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from support.fixes import FIXED, FRAME, run_fix, write
from support.verdicts import review

from sgr_cli import flip_labels


@pytest.fixture
def fix(sgr):
    return partial(run_fix, sgr)


def blobs():
    X, truth = make_blobs(240, 4, centers=3, random_state=0)
    return pd.DataFrame(X).add_prefix("x"), truth, flip_labels(truth, level=0.1, random_state=0)


def test_flagged_labels_change_only_on_request_and_never_against_a_verdict(fix):
    table, truth, given = blobs()
    kept, corrected, unreviewed = np.split(np.flatnonzero(given != truth), [1, 10])
    table.assign(label=given).to_csv("t.csv", index=False)
    columns = {"sample": [*kept, *corrected], "label": [*given[kept], *truth[corrected]]}
    verdicts = pd.DataFrame(columns).to_csv(index=False)
    fix("t.csv", "reviewed.csv", verdicts=verdicts)
    assert np.flatnonzero(pd.read_csv("reviewed.csv").label != given).tolist() == list(corrected)

    assert "not reviewed" in fix("t.csv", "all.csv", "--accept-flagged", verdicts=verdicts).out
    labels = pd.read_csv("all.csv").label.to_numpy()
    assert labels[kept] == given[kept] and (labels[unreviewed] == truth[unreviewed]).mean() > 0.8


def test_only_a_verdict_changes_a_test_label(fix):
    table, truth, given = blobs()
    is_test = np.arange(len(table)) % 3 == 0
    table.assign(label=given, part=np.where(is_test, "test", "train")).to_csv("t.csv", index=False)
    row = np.flatnonzero(is_test & (given != truth))[0]
    flags = "--accept-flagged", "--split", "part"
    output = fix("t.csv", "fixed.csv", *flags, verdicts=f"sample,label\n{row},{truth[row]}")
    is_changed = pd.read_csv("fixed.csv").label != given
    assert np.flatnonzero(is_changed & is_test).tolist() == [row] and is_changed.sum() > 5
    assert "val and test" in output.err


def test_data_for_training_loses_only_doubtful_training_samples_and_says_which(fix):
    X, truth = make_blobs(600, 4, centers=3, cluster_std=2.5, random_state=0)
    given = flip_labels(truth, level=0.25, random_state=0)
    given[:5] = -1
    split = np.where(np.arange(600) % 4 == 3, "test", "train")
    table = pd.DataFrame(X.round(3)).add_prefix("x").assign(id=range(600), split=split, label=given)
    table.to_csv("t.csv", index=False)
    kept = table.query("split == 'train' and label != @truth and label >= 0")[:10]
    verdicts = kept[["id", "label"]].to_csv(index=False, header=["sample", "label"])
    output = fix("t.csv", "training.csv", "--for-training", verdicts=verdicts)
    fix("t.csv", "accepted.csv", "--accept-flagged", verdicts=verdicts)

    written, accepted = pd.read_csv("training.csv"), pd.read_csv("accepted.csv")
    assert written.equals(accepted.loc[written.id].reset_index(drop=True)) and len(accepted) == 600
    untouched = table.query("split == 'test' or label < 0 or id in @kept.id")
    assert written.set_index("id").label[untouched.id].tolist() == untouched.label.tolist()
    gone = table.drop(index=written.id)
    assert (gone.label != truth[gone.id]).mean() > 0.5 and "for training only" in output.out
    for label, count in gone.label.value_counts().items():
        after = (written.label == label).sum()
        assert re.search(rf"^ ?{label} .* {count} +{after} *$", output.out, re.M)


def write_votes(labels=None, ids=True):
    """Write t.csv and three annotators' votes on all rows but the last twenty."""
    table, truth, given = blobs()
    table = table.assign(label=given if labels is None else labels)
    table.rename_axis("id").to_csv("t.csv", index=ids)
    votes = {f"p{n}": flip_labels(truth, level=0.3, random_state=n) for n in range(3)}
    pd.DataFrame(votes)[:-20].rename_axis("sample").to_csv("votes.csv")
    return table.label, truth


@pytest.mark.parametrize("labels", [None, ""])
def test_votes_give_their_consensus_and_the_counts_compare_with_the_source(sgr, labels):
    _, truth = write_votes(labels)
    output = sgr("fix", "t.csv", "--votes", "votes.csv", "--out", "fixed.csv")
    before, after = (pd.read_csv(x, dtype=str).label.fillna("") for x in ("t.csv", "fixed.csv"))
    assert (after == truth.astype(str))[:-20].mean() > 0.95 and after[-20:].equals(before[-20:])
    n_changed = (before != after).sum()
    assert f"changed: {n_changed} of 240 (not reviewed: {n_changed} by the votes)" in output.out
    for label in "012":
        was, is_now = before == label, after == label
        counts = was.sum(), (was & ~is_now).sum(), (is_now & ~was).sum(), 0, is_now.sum()
        assert re.search(" +".join(map(str, [label, *counts])), output.out)


def test_votes_overrule_no_verdict_that_was_given_before_them(fix):
    given, truth = write_votes()
    rows = np.flatnonzero(given != truth)[:5].tolist()
    review("t.csv", {row: str(given[row]) for row in rows}, "verdicts.csv")
    fix("t.csv", "fixed.csv", "--votes", "votes.csv", verdicts=None)
    assert pd.read_csv("fixed.csv").label[rows].equals(given[rows])


def test_votes_by_position_never_replace_a_tables_labels(sgr):
    write_votes(ids=False)
    output = sgr("fix", "t.csv", "--votes", "votes.csv", "--out", "fixed.csv")
    assert "same ids" in output.err and list(pd.read_csv("fixed.csv")) == [
        "sample",
        "label",
        "drop",
    ]


def test_votes_for_other_classes_are_refused(sgr):
    write_votes(["cat", "dog", "eel"] * 80)
    output = sgr("fix", "t.csv", "--votes", "votes.csv", "--out", "fixed.csv", status=2)
    assert "cat" in output.err and not Path("fixed.csv").exists()


def test_votes_replace_minus_one_only_if_it_is_declared_unlabelled(sgr):
    write_votes([-1, 0, 1, 2] * 60)
    command = "fix", "t.csv", "--votes", "votes.csv", "--out", "fixed.csv"
    assert "--unlabelled -1" in sgr(*command).err
    assert (pd.read_csv("fixed.csv").label[::4] == -1).all()
    sgr(*command, "--unlabelled", "-1")
    assert (pd.read_csv("fixed.csv").label[:-20] >= 0).all()


def test_votes_change_no_test_label(sgr):
    given, _ = write_votes()
    pd.read_csv("t.csv").assign(split=["train", "test"] * 120).to_csv("t.csv", index=False)
    output = sgr("fix", "t.csv", "--votes", "votes.csv", "--out", "fixed.csv")
    is_changed = pd.read_csv("fixed.csv").label != given
    assert is_changed[::2].any() and not is_changed[1::2].any() and "val and test" in output.err


def test_label_studio_keeps_single_annotations_ground_truth_and_the_latest_edit(sgr):
    def annotation(who, label, **more):
        result = [{"from_name": "label", "value": {"choices": [f"c{label}"]}}]
        return {"completed_by": who, "result": result, **more}

    table, truth, given = blobs()
    tasks = [
        {"id": row, "data": data, "annotations": [annotation(1, given[row])]}
        for row, data in enumerate(table.to_dict("records"))
    ]
    right, wrong = np.flatnonzero(given == truth)[0], np.flatnonzero(given != truth)[0]
    tasks[right]["annotations"].append(annotation(2, given[right]))
    tasks[wrong]["annotations"] = [annotation(who, truth[wrong]) for who in (2, 3)]
    tasks[wrong]["annotations"].append(annotation(1, given[wrong], ground_truth=True))
    older = annotation(1, (given[-1] + 1) % 3, updated_at="2024-01-01T00:00:00Z")
    tasks[-1]["annotations"] = [annotation(1, given[-1], updated_at="2024-02-01T00:00:00Z"), older]
    write("t.json", json.dumps(tasks))
    assert "Nothing changes" in sgr("fix", "t.json", "--out", "plain.csv").out
    sgr("fix", "t.json", "--accept-flagged", "--out", "all.csv")
    plain, accepted = (pd.read_csv(x).label.str[1:].astype(int) for x in ("plain.csv", "all.csv"))
    assert plain.tolist() == given.tolist() and accepted[wrong] == given[wrong]
    assert (accepted != truth).sum() < (given != truth).sum() / 2


def test_an_audit_that_cannot_judge_says_so(fix):
    FRAME.to_csv("t.csv", index=False)
    output = fix("t.csv", "fixed.csv", "--accept-flagged")
    assert "too few" in output.err and pd.read_csv("fixed.csv").label.tolist() == FIXED
