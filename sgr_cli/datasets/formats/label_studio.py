"""Label Studio's JSON export: tasks, each with its data and with what annotators chose."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.formats.table import Request, key

Task = dict[str, Any]


class _Vote(NamedTuple):
    question: str
    row: int
    annotator: str
    label: str


def is_export(records: list[Task]) -> bool:
    has_data = all(isinstance(task.get("data"), dict) for task in records)
    return has_data and any(isinstance(task.get("annotations"), list) for task in records)


def flattened(tasks: list[Task], request: Request) -> tuple[list[Task], str, pd.DataFrame | None]:
    """A record for each task, the name of their majority label, and any votes."""
    try:
        found = [vote for row, task in enumerate(tasks) for vote in _votes(row, task)]
    except (AttributeError, TypeError) as error:
        raise InputError(
            f"The annotations in {request.path} are not as Label Studio exports them."
        ) from error
    question = _question(list(dict.fromkeys(vote.question for vote in found)), request)
    label = question if key(question) in request.expected else "label"
    # An annotator who answered twice has changed their mind.
    votes = {(x.row, x.annotator): x for x in found if x.question == question}.values()
    counts = [Counter[str]() for _ in tasks]
    for vote in votes:
        counts[vote.row][vote.label] += 1

    records = []
    for task, count in zip(tasks, counts, strict=True):
        own = {"id": task.get("id"), label: max(count, key=count.__getitem__, default="")}
        data = {f"data.{name}" if name in own else name: x for name, x in task["data"].items()}
        records.append({"id": None} | data | own)
    if all(count.total() < 2 for count in counts):  # then they are plain labels
        return records, label, None
    return records, label, pd.DataFrame(votes, columns=_Vote._fields).drop(columns="question")


def _votes(row: int, task: Task) -> Iterator[_Vote]:
    for number, annotation in enumerate(task.get("annotations") or [], 1):
        if annotation.get("was_cancelled"):
            continue
        who = annotation.get("completed_by") or f"annotation {number}"
        if isinstance(who, dict):
            who = who.get("email") or who.get("id")
        for result in annotation.get("result") or []:
            if choices := (result.get("value") or {}).get("choices"):
                label = ";".join(sorted(str(choice).strip() for choice in choices))
                yield _Vote(str(result.get("from_name", "label")), row, str(who), label)


def _question(questions: list[str], request: Request) -> str:
    """A project may ask several things about each task."""
    fitting = [name for name in questions if key(name) in request.expected] or questions
    if len(fitting) > 1:
        raise InputError(
            f"The annotators of {request.path} answered several questions: {listing(fitting)}. "
            "Name one with --label."
        )
    return fitting[0] if fitting else "label"
