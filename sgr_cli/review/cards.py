"""What the page shows of a sample: its content, its likeliest labels, and who speaks for each."""

from collections import defaultdict
from typing import Any

import numpy as np

from sgr_cli.audit.feedback import RANDOM, Verdict
from sgr_cli.audit.findings import find_originals, list_votes, locate_sample
from sgr_cli.audit.result import Audit
from sgr_cli.review.contents import cells_of, text_columns

_ROLES = ("suggested", "further")  # of the choices after the given label
_N_SUPPORTERS, _N_SUPPORTERS_IN_TABLE = 3, 2
_MOST_CHARACTERS, _MOST_OF_SUPPORTER = 50_000, 400


class Cards:
    def __init__(self, audit: Audit) -> None:
        """`audit` has had no verdicts. The methods take the latest one, which has."""
        self._first, dataset = audit, audit.dataset
        self._texts = text_columns(dataset)
        self._columns = [name for name in cells_of(dataset, 0) if name not in self._texts]
        has_pictures = dataset.pictures is not None
        is_table = not (has_pictures or self._texts)
        self._n_supporters = _N_SUPPORTERS_IN_TABLE if is_table else _N_SUPPORTERS
        self._copy_of, self._leaked = find_originals(audit), audit.leaked
        self._knows_rate = audit.noise.rate is not None
        self.layout = {
            "has_pictures": has_pictures,
            "has_votes": dataset.votes is not None,
            "text_columns": self._texts,
            "columns": self._columns,
        }

    def card(self, pick: Verdict, latest: Audit) -> dict[str, Any]:
        row, dataset = pick.row, self._first.dataset
        original, tallies = self._copy_of[row], _tallies(row, latest)
        return {
            **self._sample(row, _MOST_CHARACTERS),
            "row": row,
            "picked": pick.picked,
            "choices": self._choices(pick, latest, tallies),
            "votes": tallies,
            "is_tie": _is_tie(tallies),
            "split": None if dataset.splits is None else str(dataset.splits[row]),
            "several": str(dataset.target[row]) if dataset.multilabel[row] else None,
            "copy_of": dataset.names[original] if original >= 0 else None,
            "is_leaked": bool(self._leaked[row]),
        }

    def _choices(
        self, pick: Verdict, latest: Audit, tallies: list[dict[str, Any]]
    ) -> list[dict[str, Any]]:
        """The given label if there is one, and two other verdicts. No label stands for a drop."""
        row = pick.row
        # Just after an undo, the latest audit still takes the sample's verdict to be right.
        audit = self._first if latest.reviewed[row] else latest
        probabilities, reason = audit.detection.posterior[row], audit.detection.cannot_judge
        given, is_outlier = audit.labels[row], self._first.outliers[row]
        likeliest = np.argsort(-probabilities, kind="stable")[:3].tolist()
        # With word counts or pixels, which the audit advises against, most outliers are good.
        others: list[int | None] = [None] if is_outlier and not audit.advice else []
        others += [each for each in likeliest if each != given]

        # A probability rests on the noise rate, and would sway a verdict that is to measure it.
        shows_probability = self._knows_rate and not is_outlier and pick.picked != RANDOM

        def choice(role: str, action: str, label: int | None) -> dict[str, Any]:
            shown = {"role": role, "action": action, "label": None, "probability": None}
            if label is None:
                return shown | {"supporters": []}
            supporters = latest.detection.nearest_with_label(row, label, self._n_supporters)
            return shown | {
                "label": str(audit.classes[label]),
                "probability": float(probabilities[label]) if shows_probability else None,
                "supporters": [self._sample(each, _MOST_OF_SUPPORTER) for each in supporters],
            }

        has_votes = sum(len(each["annotators"]) for each in tallies) > 1
        keep = "Keep the majority" if has_votes else "Keep the given label"
        if _is_tie(tallies):
            keep = "Take one side of the tie"
        if others[0] is None:
            actions = ["Accept the suggestion", "Take the likeliest other"]
        elif given >= 0 and (reason or probabilities[others[0]] < probabilities[given]):
            actions = ["Take the likeliest other", "Take the next likeliest"]
        elif given >= 0 and has_votes:
            actions = ["Accept the consensus", "Take the next likeliest"]
        else:
            actions = ["Accept the suggestion", "Take the next likeliest"]
        kept = [choice("given", keep, given)] if given >= 0 else []
        return kept + list(map(choice, _ROLES, actions, others))

    def _sample(self, position: int, n_characters: int) -> dict[str, Any]:
        dataset, row = locate_sample(self._first, int(position))
        cells = cells_of(dataset, row)

        def cell(name: str) -> str:
            text = cells.get(name, "")
            return text if len(text) <= n_characters else f"{text[:n_characters]}…"

        name = dataset.names[row]
        return {
            "position": int(position),
            "name": name if dataset is self._first.dataset else f"{name} (trusted)",
            "texts": list(map(cell, self._texts)),
            "values": list(map(cell, self._columns)),
        }


def _is_tie(tallies: list[dict[str, Any]]) -> bool:
    return len(tallies) > 1 and len(tallies[0]["annotators"]) == len(tallies[1]["annotators"])


def _tallies(row: int, audit: Audit) -> list[dict[str, Any]]:
    """The annotators who voted for each label, with the commonest label first."""
    annotators = audit.annotators
    if annotators is None:
        return []
    accuracies = dict(zip(map(str, annotators["annotator"]), annotators["accuracy"], strict=True))
    voters = defaultdict(list)
    for name, label in list_votes(audit, row):
        voters[label].append({"name": name, "accuracy": float(accuracies[name])})
    labels = sorted(voters, key=lambda label: -len(voters[label]))
    return [{"label": label, "annotators": voters[label]} for label in labels]
