"""Build the card of a sample: its content, the labels to choose from, and similar samples."""

from collections import defaultdict
from itertools import islice
from typing import Any

import numpy as np
from scipy import sparse

from sgr_cli.audit.feedback import RANDOM, Verdict
from sgr_cli.audit.findings import find_originals, list_votes, locate_sample
from sgr_cli.audit.result import Audit
from sgr_cli.datasets.dataset import Dataset, format_cell, format_row

_N_NEIGHBOURS, _N_NEIGHBOURS_IN_TABLE = 3, 2  # for each label on offer
_MAX_CHARACTERS, _MAX_NEIGHBOUR_CHARACTERS = 50_000, 400  # of one cell
_MAX_COLUMNS = 300
_MAX_VECTOR_VALUES = 20  # Unnamed numbers tell a person little.
_MAX_SHORT_CELL = 30  # characters. A column with a longer cell is laid out as text.
_N_ROWS_SAMPLED = 20  # to find such columns


class CardBuilder:
    """A builder of the JSON that `page/card.js` draws."""

    def __init__(self, audit: Audit) -> None:
        """Lay out the cards for `audit`, which must be the one before any verdict."""
        dataset = audit.dataset
        self._initial = audit
        self._originals, self._is_leaked = find_originals(audit), audit.leaked
        self._knows_noise_rate = audit.noise.rate is not None
        self._text_columns, self._other_columns = _partition_columns(dataset)
        has_pictures = dataset.pictures is not None
        is_table = not has_pictures and not self._text_columns
        self._n_neighbours = _N_NEIGHBOURS_IN_TABLE if is_table else _N_NEIGHBOURS
        self.layout = {
            "has_pictures": has_pictures,
            "has_votes": dataset.votes is not None,
            "text_columns": self._text_columns,
            "columns": self._other_columns,
        }

    def build(self, pick: Verdict, latest: Audit) -> dict[str, Any]:
        """Return the card of a picked sample. `latest` is the audit after the verdicts so far."""
        row, dataset = pick.row, self._initial.dataset
        original, tallies = self._originals[row], _tally_votes(row, latest)
        vote_counts = [len(tally["annotators"]) for tally in tallies]
        return {
            **self._describe_sample(row, _MAX_CHARACTERS),
            "row": row,
            "picked": pick.picked,
            "choices": self._build_choices(pick, latest, vote_counts),
            "votes": tallies,
            "is_tie": _is_tie(vote_counts),
            "split": None if dataset.splits is None else str(dataset.splits[row]),
            "several": str(dataset.target[row]) if dataset.multilabel[row] else None,
            "copy_of": dataset.names[original] if original >= 0 else None,
            "is_leaked": bool(self._is_leaked[row]),
        }

    def _build_choices(
        self, pick: Verdict, latest: Audit, vote_counts: list[int]
    ) -> list[dict[str, Any]]:
        """Return the buttons: the given label, if any, and two alternatives. None means a drop."""
        row = pick.row
        # Just after an undo, the latest audit still takes the sample's verdict to be right.
        audit = self._initial if latest.reviewed[row] else latest
        proba, given = audit.detection.posterior[row], audit.labels[row]
        is_outlier, has_votes = self._initial.outliers[row], sum(vote_counts) > 1
        # The audit advises against word counts and pixels, whose outliers are often good samples.
        suggests_drop = is_outlier and not audit.advice
        likeliest = np.argsort(-proba, kind="stable")[:3].tolist()
        best, *runners_up = [label for label in likeliest if label != given]

        options: list[tuple[str, str, int | None]] = []  # role, action and label
        if given >= 0:
            options.append(("given", _describe_keeping(vote_counts), given))
        if suggests_drop:
            options.append(("suggested", "Accept the suggestion", None))
            options.append(("further", "Take the likeliest other", best))
        else:
            action = "Accept the suggestion"
            if given >= 0 and (audit.detection.cannot_judge or proba[best] < proba[given]):
                action = "Take the likeliest other"
            elif given >= 0 and has_votes:
                action = "Accept the consensus"
            options.append(("suggested", action, best))
            if runners_up:
                options.append(("further", "Take the next likeliest", runners_up[0]))

        # A probability depends on the noise rate, and would bias a verdict that is to measure it.
        shows_proba = self._knows_noise_rate and not is_outlier and pick.picked != RANDOM
        return [
            {
                "role": role,
                "action": action,
                "label": None if label is None else str(audit.classes[label]),
                "probability": float(proba[label]) if shows_proba else None,
                "supporters": []
                if label is None
                else self._describe_neighbours(row, label, latest),
            }
            for role, action, label in options
        ]

    def _describe_neighbours(self, row: int, label: int, latest: Audit) -> list[dict[str, Any]]:
        positions = latest.detection.nearest_with_label(row, label, self._n_neighbours)
        return [self._describe_sample(int(i), _MAX_NEIGHBOUR_CHARACTERS) for i in positions]

    def _describe_sample(self, position: int, max_characters: int) -> dict[str, Any]:
        """Return a sample's name and cells. Positions beyond the data set are trusted samples."""
        dataset, row = locate_sample(self._initial, position)
        cells = _format_cells(dataset, row)

        def shorten(column: str) -> str:
            text = cells.get(column, "")
            return text if len(text) <= max_characters else f"{text[:max_characters]}…"

        name = dataset.names[row]
        return {
            "position": position,
            "name": name if dataset is self._initial.dataset else f"{name} (trusted)",
            "texts": [shorten(column) for column in self._text_columns],
            "values": [shorten(column) for column in self._other_columns],
        }


def _tally_votes(row: int, audit: Audit) -> list[dict[str, Any]]:
    """Return the annotators who voted for each label, with the commonest label first."""
    annotators = audit.annotators
    if annotators is None:
        return []
    accuracies = dict(zip(map(str, annotators["annotator"]), annotators["accuracy"], strict=True))
    voters = defaultdict(list)
    for name, label in list_votes(audit, row):
        voters[label].append({"name": name, "accuracy": float(accuracies[name])})
    labels = sorted(voters, key=lambda label: -len(voters[label]))
    return [{"label": label, "annotators": voters[label]} for label in labels]


def _is_tie(vote_counts: list[int]) -> bool:
    return len(vote_counts) > 1 and vote_counts[0] == vote_counts[1]


def _describe_keeping(vote_counts: list[int]) -> str:
    """Return the text of the button that keeps the given label."""
    if _is_tie(vote_counts):
        return "Take one side of the tie"
    return "Keep the majority" if sum(vote_counts) > 1 else "Keep the given label"


def _partition_columns(dataset: Dataset) -> tuple[list[str], list[str]]:
    """Return the columns that are shown as running text, and the others that are shown."""
    texts = {name for name, role in dataset.roles.items() if role == "text"}
    for row in range(min(len(dataset), _N_ROWS_SAMPLED)):
        cells = _format_context_cells(dataset, row)
        texts |= {name for name, cell in cells.items() if len(cell) > _MAX_SHORT_CELL}
    shown = _format_cells(dataset, 0)
    return [name for name in shown if name in texts], [name for name in shown if name not in texts]


def _format_cells(dataset: Dataset, row: int) -> dict[str, str]:
    """Return a sample's cells as text. A vector is shown only if there is nothing else."""
    cells = _format_context_cells(dataset, row)
    features = format_row(dataset, row)
    cells |= {name: cell for name, cell in features.items() if dataset.roles[name] != "vector"}
    if cells or dataset.pictures is not None:
        return dict(islice(cells.items(), _MAX_COLUMNS))
    values = dataset.data[[row]][:, :_MAX_VECTOR_VALUES]
    values = values.toarray() if sparse.issparse(values) else values
    return {f"feature {column}": f"{value:.4g}" for column, value in enumerate(values[0])}


def _format_context_cells(dataset: Dataset, row: int) -> dict[str, str]:
    """Return the cells that are not features but help a person to decide.

    These are the sample's group and, if the features are only images or vectors, the unused
    columns, which may hold a caption or the text that was embedded.
    """
    table, rows, roles = dataset.origin.table, dataset.origin.rows, dataset.roles
    if table is None or rows is None:
        return {}
    is_readable = dataset.is_table and any(roles[name] != "vector" for name in dataset.content)
    shown_roles = ("group",) if is_readable else ("group", "dropped")
    cells = {}
    for column, (name, role) in enumerate(roles.items()):
        if role in shown_roles and not table.is_nested(column):
            value = table.columns[column][int(rows[row])].as_py()
            cells[name] = "" if value is None else format_cell(value)
    return cells
