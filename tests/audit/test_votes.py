"""Several annotators, from Python and from files."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.audits import as_long, as_table, clusters, crowd

from sgr_cli import audit_labels
from sgr_cli.audit.feedback import Verdict
from sgr_cli.audit.findings import count_votes, list_votes
from sgr_cli.cli.sources import read_source
from sgr_cli.correction.fix_plan import automatic_labels, count_held_out_suspects
from sgr_cli.study.config.schema import SourceConfig

ERRORS = {"ann": 0.05, "ben": 0.25, "cy": 0.45}


@pytest.fixture(scope="module")
def voted():
    X, truth = clusters(180)
    wide = crowd(truth, ERRORS)
    wide.loc[7], wide.loc[8:40, "ann"] = None, None
    return X, wide, truth


@pytest.fixture(scope="module")
def audit(voted):
    return audit_labels(voted[0], votes=as_long(voted[1]))


def test_the_consensus_corrects_the_majority(audit, voted):
    _, wide, truth = voted
    frame = audit.to_frame().sort_index().drop(7)
    assert wide.drop(7).mode(axis=1).eq(frame["given"], axis=0).any(axis=1).all()
    assert (frame["votes"] == wide.drop(7).count(axis=1)).all()
    assert (frame["given"] != np.delete(truth, 7)).sum() > 15
    assert (frame["consensus"] != np.delete(truth, 7)).sum() <= 2


def test_a_sample_without_a_vote_is_unlabelled(audit, voted):
    assert audit.consensus[7] is None and audit.suggested[7] == voted[2][7]
    assert set(automatic_labels(audit, accept_flagged=False)) == set(range(180)) - {7}


def test_annotator_accuracy_is_estimated(audit, voted):
    _, wide, truth = voted
    table = audit.annotators.set_index("annotator")
    assert table["votes"].to_dict() == wide.count().to_dict()
    real = wide.eq(truth, axis=0).sum() / wide.count()
    assert (table["accuracy"] - real).abs().max() < 0.05
    assert table["confusion"]["cy"] in ("dog for cat", "fox for dog", "cat for fox")


def test_verdicts_change_the_annotators_accuracy(audit, voted):
    answers = voted[1]["cy"].dropna()[:120]
    later = audit.with_verdicts([Verdict(row, audit.given[row], x) for row, x in answers.items()])
    assert later.annotators["annotator"].iloc[-1] == "cy" != audit.annotators["annotator"].iloc[-1]
    assert (later.consensus[answers.index] == answers).all()


def test_a_wide_table_goes_by_the_index_and_keeps_whole_numbers(audit, voted):
    X, wide, _ = voted
    names, numbers = [f"s{row}" for row in range(180)], {"cat": 0, "dog": 1, "fox": 2}
    votes = wide.map(numbers.get).astype(float).set_axis(names).iloc[::-1]
    found = audit_labels(pd.DataFrame(X, names), votes=votes)
    assert found.classes.tolist() == [0, 1, 2] and type(found.consensus[0]) is int
    assert np.mean(found.consensus == [numbers.get(x) for x in audit.consensus]) > 0.98


def test_a_model_does_not_choose_held_out_labels(voted):
    X, wide, _ = voted
    found = audit_labels(X, votes=wide, splits=["train"] * 90 + ["test"] * 90)
    written = automatic_labels(found, accept_flagged=True)
    assert count_held_out_suspects(found) > 0
    assert [written[row] for row in range(90, 180)] == found.given[90:].tolist()


def test_a_second_vote_replaces_the_first_and_one_for_several_classes_is_left_out(voted, caplog):
    again = pd.DataFrame({"sample": 0, "annotator": ["cy", "di"], "label": ["owl", "cat;dog"]})
    found = audit_labels(voted[0], votes=pd.concat([as_long(voted[1]), again]))
    assert ("cy", "owl") in list_votes(found, 0) and count_votes(found)[0] == 3
    assert "The last vote counts" in caplog.text and "several classes" in caplog.text


def test_a_label_that_one_annotator_capitalises_gets_a_warning(voted, caplog):
    X, wide, _ = voted
    audit_labels(X, votes=wide.assign(cy=wide["cy"].replace("cat", "Cat")))
    assert "'Cat'" in caplog.text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda wide: as_long(wide).replace({"sample": {3: 999}}), "Unknown samples.*999"),
        (lambda wide: as_long(wide).drop(columns="annotator"), "no column annotator"),
        (lambda wide: as_long(wide).replace({"annotator": {"cy": None}}), "has no annotator"),
        (lambda wide: as_long(wide).assign(label=None), "no vote"),
        (lambda wide: wide[:50], "180 samples, but 50 rows"),
        (lambda wide: wide.assign(task=range(180)), "'task'.*holds no votes"),
        (lambda wide: wide.assign(seconds=np.arange(180) % 7), "'seconds'.*holds no votes"),
        (lambda wide: as_long(wide).set_axis(["sample", "who", "vote"], axis=1), "whose votes"),
    ],
)
def test_bad_votes_are_refused(voted, change, message):
    with pytest.raises(ValueError, match=message):
        audit_labels(voted[0], votes=change(voted[1]))


def test_long_and_wide_files_give_the_same_audit(sgr, voted, audit):
    X, wide, _ = voted
    names = [f"{row:03}" for row in range(180)]
    as_table(X, id=names).to_csv("data.csv", index=False)
    long = as_long(wide).assign(seconds=3).rename(columns=str.title)
    long.to_csv("long.csv", index=False, sep=";")
    wide.assign(id=names).fillna("?")[::-1].to_csv("wide.csv", index=False)
    for name in ("long", "wide"):
        output = sgr("audit", "data.csv", "--votes", f"{name}.csv", "--out", "a.csv", "--json")
        table = pd.read_csv("a.csv", index_col="sample").sort_index()
        assert table["votes"].tolist() == count_votes(audit).tolist()
        assert np.mean(table["consensus"] == audit.consensus) > 0.97
        assert [x["annotator"] for x in json.loads(output.out)["annotators"]] == [
            "cy",
            "ben",
            "ann",
        ]
    Path("long.csv").write_text("sample,annotator,label\nghost,ann,cat\n", encoding="utf-8")
    assert "'ghost'" in sgr("audit", "data.csv", "--votes", "long.csv", status=2).err
    output = sgr("audit", "data.csv", "--votes", "wide.csv", "--out", "wide.csv", status=2)
    assert "would replace" in output.err


def with_file_of_votes(table, votes, **options):
    Path("t.csv").write_text(table)
    Path("votes.csv").write_text(votes)
    config = SourceConfig(data={"source": "t.csv", **options})
    return read_source(config, [], votes=Path("votes.csv"))


def test_a_tables_labels_stand_on_rows_without_votes(sgr):
    votes = "id,worker,label\nb,ann,0\nb,ben,0\nc,ann,1"
    dataset = with_file_of_votes(
        "id,x,label\na,1,0.0\nb,5,1.0\nc,2,\nd,7,", votes, annotator="worker"
    )
    assert dataset.target.tolist() == ["0.0", "0.0", "1.0", ""] and dataset.origin.holds_labels
    assert dataset.origin.raw_labels.tolist() == ["0.0", "1.0", "", ""]


@pytest.mark.parametrize("votes", ["ann\nb\nb", "sample,annotator,label\n0,ann,b"])
def test_votes_by_position_never_replace_a_tables_own_labels(sgr, votes):
    origin = with_file_of_votes("x,label\n1,a\n5,b", votes).origin
    assert origin.votes_by_position and not origin.holds_labels
    assert with_file_of_votes("x,label\n1,\n5,", votes).origin.holds_labels


@pytest.mark.parametrize("classes", [["cat", "dog", "fox"], [1, 2, 3]])
def test_votes_whose_classes_are_not_the_tables_are_refused(sgr, classes):
    table = "id,x,label\n" + "".join(f"s{row},{row},{x}\n" for row, x in enumerate(classes))
    votes = "id,ann\ns0,0\ns1,1\ns2,2"
    with pytest.raises(ValueError, match=r"such as '0'.*--drop label"):
        with_file_of_votes(table, votes)
    assert with_file_of_votes(table, votes, drop="label").target.tolist() == ["0", "1", "2"]
