"""Sources that bring votes: with a row for each, or from Label Studio."""

import json
from pathlib import Path

import pandas as pd
import pytest

from sgr_cli import load_dataset
from sgr_cli.common.errors import InputError

pytestmark = pytest.mark.usefixtures("sgr")
ANSWERS = {7: "abb", 8: "", 9: "a", 10: "ba"}
ROWS = pd.DataFrame(
    [
        {"task_id": task, "worker": f"w{who}", "seconds": task + who, "x": task / 2, "label": label}
        for task, labels in ANSWERS.items()
        for who, label in enumerate(labels)
    ]
)


def task(number, labels, question="topic", **fields):
    annotations = [
        {
            "completed_by": who + 1,
            "was_cancelled": label == "skipped",
            "result": [{"from_name": question, "type": "choices", "value": {"choices": [label]}}],
            **{name: values[who] for name, values in fields.items()},
        }
        for who, label in enumerate(labels)
    ]
    return {"id": number, "data": {"text": f"text {number}"}, "annotations": annotations}


def export(*tasks, **options):
    Path("t.json").write_text(json.dumps(tasks))
    return load_dataset("t.json", **options)


def test_rows_with_the_same_id_are_one_sample(caplog):
    ROWS.to_csv("t.csv", index=False)
    assert len(load_dataset("t.csv")) == 6 and "--annotator worker" in caplog.text
    dataset = load_dataset("t.csv", annotator="worker")
    assert dataset.names == ["7", "9", "10"] and dataset.target[:2].tolist() == ["b", "a"]
    assert dataset.samples.to_dict("list") == {"x": [3.5, 4.5, 5]} and "seconds" in caplog.text
    assert dataset.votes.to_numpy().tolist()[2:4] == [[0, "w2", "b"], [1, "w0", "a"]]


def test_a_fix_of_votes_writes_labels_that_can_be_read_again(sgr):
    ROWS.to_csv("t.csv", index=False)
    Path("labels.csv").write_text("sample,label,drop\n7,a,False\n9,,True\n10,b,False\n")
    dataset = load_dataset("t.csv", annotator="worker", labels="labels.csv")
    assert (dataset.names, list(dataset.target), dataset.votes) == (["7", "10"], ["a", "b"], None)
    assert not load_dataset("t.csv", annotator="worker").origin.table.can_rewrite


def test_a_file_of_labels_may_have_a_row_for_each_vote():
    ROWS.to_csv("votes.csv", index=False)
    Path("t.csv").write_text("task_id,y\n9,1\n8,4\n7,2\n10,3")
    dataset = load_dataset("t.csv", labels="votes.csv", annotator="worker")
    assert list(dataset.target[:3]) == ["a", "", "b"] and list(dataset.votes["row"][:4]) == [
        2,
        2,
        2,
        0,
    ]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (ROWS.rename(columns={"task_id": "task"}), {}, "same sample.*--id"),
        (ROWS.drop(columns="worker"), {}, "no column 'worker'"),
        (ROWS.replace({"worker": {"w1": None}}), {}, "line 3 has no worker"),
        (ROWS.replace({"task_id": {9: None}}), {}, "line 5 has no task_id"),
        (ROWS, {"group": "seconds"}, "same id differ in 'seconds'"),
    ],
)
def test_votes_that_cannot_be_placed_are_refused(rows, options, message):
    rows.to_csv("t.csv", index=False)
    with pytest.raises(InputError, match=message):
        load_dataset("t.csv", annotator="worker", **options)


def test_label_studio_gives_tasks_and_votes():
    dataset = export(task(7, "abb"), task(8, ""), task(9, ["skipped", "a"]))
    assert (dataset.names, dataset.target.tolist()) == (["7", "8", "9"], ["b", "", "a"])
    votes = [[0, "1", "a"], [0, "2", "b"], [0, "3", "b"], [2, "2", "a"]]
    assert dataset.votes.to_numpy().tolist() == votes and not dataset.origin.table.can_rewrite
    assert export(task(7, "a"), task(8, ["skipped", "b"])).votes is None


@pytest.mark.parametrize("name", ["flat.csv", "flat.json"])
@pytest.mark.parametrize("most", [1, 3])
def test_label_studios_flat_exports_give_what_its_json_gives(name, most):
    answers = {number: "abba"[number % 3 :][:most] for number in range(1, 9)}
    whole = export(*(task(number, labels) for number, labels in answers.items()))
    flat = pd.DataFrame(
        {"annotation_id": 9 * n + who, "annotator": who + 1, "id": n, "lead_time": n / (who + 1)}
        | {"topic": label, "text": f"text {n}", "updated_at": f"2026-03-0{n}T10:00:00Z"}
        for n, labels in answers.items()
        for who, label in enumerate(labels)
    )
    flat.to_csv("flat.csv", index=False)
    flat.to_json("flat.json", orient="records")
    dataset = load_dataset(name)
    assert (dataset.names, list(dataset.target)) == (whole.names, list(whole.target))
    pd.testing.assert_frame_equal(dataset.samples, whole.samples)
    assert str(dataset.votes) == str(whole.votes)


def test_label_studio_with_two_questions_needs_one_named():
    tasks = task(7, "a"), task(8, ["glad"], question="mood")
    with pytest.raises(InputError, match=r"topic, mood.*--label"):
        export(*tasks)
    assert export(*tasks, label="mood").target.tolist() == ["", "glad"]


def test_ground_truth_overrules_the_other_votes():
    dataset = export(task(7, "aba", ground_truth=[False, True, False]), task(8, "aba"))
    assert (list(dataset.target), list(dataset.confirmed)) == (["b", "a"], [True, False])


def test_of_one_authors_annotations_the_latest_counts(caplog):
    times = ["2026-03-01T10:00:00Z", "2026-03-01T11:00:00.5Z", "2026-03-01T12:00:00+02:00"]
    dataset = export(task(7, "aba", completed_by=[1, 1, 1], updated_at=times))
    assert dataset.target.tolist() == ["b"] and "latest vote by updated_at" in caplog.text


def test_one_column_cannot_be_both_the_id_and_the_annotator():
    ROWS.to_csv("rows.csv", index=False)
    with pytest.raises(InputError, match="both the samples and the annotators"):
        load_dataset("rows.csv", id="worker", annotator="worker")
