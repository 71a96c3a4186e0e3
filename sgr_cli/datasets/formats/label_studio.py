"""Label Studio's JSON export: tasks, each with its data and with what annotators chose."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.conventions import column_key
from sgr_cli.datasets.formats.table import ReadOptions
from sgr_cli.datasets.unsupported import taxonomy_error

Task = dict[str, Any]


class _Vote(NamedTuple):
    question: str
    row: int
    annotator: str
    label: str | None  # None for a path in a taxonomy
    updated_at: str
    ground_truth: bool


def is_export(records: list[Task]) -> bool:
    has_data = all(isinstance(task.get("data"), dict) for task in records)
    return has_data and any(isinstance(task.get("annotations"), list) for task in records)


def flattened(tasks: list[Task], options: ReadOptions) -> tuple[list[Task], str, pd.DataFrame]:
    """A record for each task, the name of the empty column for its label, and the votes."""
    try:
        found = [vote for row, task in enumerate(tasks) for vote in _votes(row, task)]
    except (AttributeError, TypeError) as error:
        raise InputError(
            f"The annotations in {options.path} are not as Label Studio exports them."
        ) from error
    question = _question(list(dict.fromkeys(vote.question for vote in found)), options)
    votes = pd.DataFrame([x for x in found if x.question == question], columns=_Vote._fields)
    if votes["label"].isna().any():
        raise taxonomy_error(options.path)
    label = question if column_key(question) in options.expected else "label"
    records = []
    for task in tasks:
        own = {"id": task.get("id"), label: ""}
        data = {f"data.{name}" if name in own else name: x for name, x in task["data"].items()}
        records.append({"id": None} | data | own)
    return records, label, votes.drop(columns="question")


def _votes(row: int, task: Task) -> Iterator[_Vote]:
    for number, annotation in enumerate(task.get("annotations") or [], 1):
        if annotation.get("was_cancelled"):
            continue
        who = annotation.get("completed_by") or f"annotation {number}"
        if isinstance(who, dict):
            who = who.get("email") or who.get("id")
        time = str(annotation.get("updated_at") or annotation.get("created_at") or "")
        is_final = annotation.get("ground_truth") is True
        for result in annotation.get("result") or []:
            value, question = result.get("value") or {}, str(result.get("from_name", "label"))
            label = ";".join(sorted(str(choice).strip() for choice in value.get("choices") or ()))
            if label or value.get("taxonomy"):
                yield _Vote(question, row, str(who), label or None, time, is_final)


def _question(questions: list[str], options: ReadOptions) -> str:
    """A project may ask several things about each task."""
    fitting = [name for name in questions if column_key(name) in options.expected] or questions
    if len(fitting) > 1:
        raise InputError(
            f"The annotators of {options.path} answered several questions: {listing(fitting)}. "
            "Name one with --label."
        )
    return fitting[0] if fitting else "label"
