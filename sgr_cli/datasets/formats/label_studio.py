"""Flatten Label Studio's JSON export, a list of tasks with their annotations, into a table."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.formats.table import ReadOptions
from sgr_cli.datasets.unsupported import taxonomy_error

Task = dict[str, Any]


class _Vote(NamedTuple):
    """One annotator's answer to one question about a task."""

    question: str
    row: int
    annotator: str
    label: str | None  # None for a path in a taxonomy
    updated_at: str
    ground_truth: bool


def is_label_studio_export(records: list[Task]) -> bool:
    """Return whether JSON records are the tasks of an export of Label Studio."""
    has_data = all(isinstance(task.get("data"), dict) for task in records)
    return has_data and any(isinstance(task.get("annotations"), list) for task in records)


def flatten_tasks(tasks: list[Task], options: ReadOptions) -> tuple[list[Task], str, pd.DataFrame]:
    """Return a flat record for each task, the name of its label column, and the votes.

    The label column is left empty, for the majority vote to fill.
    """
    try:
        answers = [vote for row, task in enumerate(tasks) for vote in _iter_votes(row, task)]
    except (AttributeError, TypeError) as error:  # the JSON has another shape
        raise InputError(
            f"The annotations in {options.path} are not as Label Studio exports them."
        ) from error
    question = _choose_question(list(dict.fromkeys(vote.question for vote in answers)), options)
    votes = pd.DataFrame([v for v in answers if v.question == question], columns=_Vote._fields)
    if votes["label"].isna().any():
        raise taxonomy_error(options.path)
    label = question if options.expects(question) else "label"
    records = []
    for task in tasks:
        added = {"id": task.get("id"), label: ""}
        data = {f"data.{key}" if key in added else key: cell for key, cell in task["data"].items()}
        records.append({"id": None} | data | added)  # with the id first, and the label last
    return records, label, votes.drop(columns="question")


def _iter_votes(row: int, task: Task) -> Iterator[_Vote]:
    """Yield each answer to a choice or a taxonomy in a task's completed annotations."""
    for number, annotation in enumerate(task.get("annotations") or [], 1):
        if annotation.get("was_cancelled"):
            continue
        annotator = annotation.get("completed_by") or f"annotation {number}"
        if isinstance(annotator, dict):
            annotator = annotator.get("email") or annotator.get("id")
        time = str(annotation.get("updated_at") or annotation.get("created_at") or "")
        is_ground_truth = annotation.get("ground_truth") is True
        for result in annotation.get("result") or []:
            value, question = result.get("value") or {}, str(result.get("from_name", "label"))
            label = ";".join(sorted(str(choice).strip() for choice in value.get("choices") or ()))
            if label or value.get("taxonomy"):
                yield _Vote(question, row, str(annotator), label or None, time, is_ground_truth)


def _choose_question(questions: list[str], options: ReadOptions) -> str:
    """Return the question whose answers are the labels. A project may ask several."""
    candidates = list(filter(options.expects, questions)) or questions
    if len(candidates) > 1:
        raise InputError(
            f"The annotators of {options.path} answered several questions: {listing(candidates)}. "
            "Name one with --label."
        )
    return candidates[0] if candidates else "label"
