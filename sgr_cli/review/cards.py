"""What the page shows of a sample: its content, its likeliest labels, and who speaks for each."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from sgr_cli.audit.auditing import Audit
from sgr_cli.audit.verdicts import Verdict
from sgr_cli.inputs import LabelledData

_N_SUPPORTERS, _N_SUPPORTERS_IN_TABLE = 3, 2
_ACTIONS = {
    "given": "Keep the given label",
    "suggested": "Accept the suggestion",
    "further": "Take the next likeliest",
}
_MOST_COLUMNS = 300
_MOST_VALUES = 20  # of an array, whose columns have no names and tell a person little
_MOST_CHARACTERS, _MOST_OF_SUPPORTER = 50_000, 400


class Cards:
    def __init__(self, data: LabelledData) -> None:
        self._dataset = data.dataset
        self._texts = [name for name, role in data.dataset.roles.items() if role == "text"]
        self._columns = [name for name in self._cells(0) if name not in self._texts]
        has_pictures = data.dataset.has_images
        self._n_supporters = (
            _N_SUPPORTERS if has_pictures or self._texts else _N_SUPPORTERS_IN_TABLE
        )
        self.layout = {
            "has_pictures": has_pictures,
            "text_columns": self._texts,
            "columns": self._columns,
        }

    def card(self, pick: Verdict, audit: Audit, verdicts: Mapping[int, Verdict]) -> dict[str, Any]:
        row, given = pick.row, audit.labels[pick.row]
        chances = audit.judgement.chances[row]
        # The alternative of a sample whose verdict was just undone is still that verdict.
        first = [] if audit.reviewed[row] else [audit.judgement.alternative[row]]
        likeliest = dict.fromkeys([*first, *np.argsort(-chances, kind="stable")[:3]])
        others = [each for each in likeliest if each != given]
        roles = {"given": given} if given >= 0 else {}
        roles |= dict(zip(("suggested", "further"), others, strict=False))
        choices = []
        for role, position in roles.items():
            label = str(audit.classes[position])
            supporters = self._supporters(audit, row, position, verdicts)
            choices.append(
                {
                    "role": role,
                    "action": _ACTIONS[role]
                    if role != "suggested" or given < 0 or chances[position] >= chances[given]
                    else "Take the likeliest other",
                    "label": label,
                    "chance": float(chances[position]),
                    "supporters": [self._sample(each, _MOST_OF_SUPPORTER) for each in supporters],
                }
            )
        return {**self._sample(row, _MOST_CHARACTERS), "picked": pick.picked, "choices": choices}

    def _supporters(
        self, audit: Audit, row: int, position: int, verdicts: Mapping[int, Verdict]
    ) -> list[int]:
        """The nearest of the audit's supporters and of the samples reviewed as of this class."""
        label, count = audit.classes[position], self._n_supporters
        found = audit.judgement.supporters(row, position, count + 1)
        rows = [each for each in found if each not in verdicts or not verdicts[each].settled]
        rows += [each.row for each in verdicts.values() if each.label == label and not each.drop]
        distances = np.linalg.norm(audit.rows[rows] - audit.rows[row], axis=1)
        return [int(rows[nearest]) for nearest in np.argsort(distances, kind="stable")[:count]]

    def _sample(self, row: int, most: int) -> dict[str, Any]:
        cells = {
            name: x if len(x) <= most else f"{x[:most]}…" for name, x in self._cells(row).items()
        }
        return {
            "row": row,
            "name": self._dataset.names[row],
            "texts": [cells.get(name, "") for name in self._texts],
            "values": [cells[name] for name in self._columns],
        }

    def _cells(self, row: int) -> dict[str, str]:
        dataset = self._dataset
        if dataset.has_images:
            return {}
        if dataset.is_table:
            return dict(list(dataset.cells(row).items())[:_MOST_COLUMNS])
        values = dataset.data[[row]][:, :_MOST_VALUES]
        values = values.toarray() if sparse.issparse(values) else values
        return {f"feature {column}": f"{value:.4g}" for column, value in enumerate(values[0])}
