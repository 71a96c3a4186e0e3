"""Noticing that a method's best setting lies at the edge of its grid."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from sgr_cli.classifiers.outcomes import SUCCESS_STATUSES
from sgr_cli.common.errors import InputError
from sgr_cli.study.config.schema import flatten
from sgr_cli.study.methods import Method, Setting


def grid_edge_notice(methods: list[Method], trials: pd.DataFrame) -> str | None:
    """`trials` has the `loss` by which settings were chosen."""
    sound = trials[trials["status"].isin(SUCCESS_STATUSES) & trials["loss"].notna()]
    losses = sound.groupby(["method", "setting", "noise"])["loss"].mean().round(10)
    edges = [
        edge
        for method in methods
        if method.label in losses.index
        for edge in _edges(method, losses[method.label].unstack())
    ]
    if not edges:
        return None
    opening = "A best setting lies at the edge of its grid, so a wider grid may do better"
    return f"{opening}: {'; '.join(edges)}."


def _edges(method: Method, losses: pd.DataFrame) -> Iterator[str]:
    """`losses` has a row for each setting and a column for each level.

    A tie is no edge. Nor is either of two values, since one of them has to win.
    """
    settings = method.settings()
    for name, values in pd.DataFrame(map(flatten, settings), dtype=object).items():
        if not all(type(value) in (int, float) for value in values):
            continue
        by_value = losses.groupby(values).min()
        for edge, side, step in ((values.min(), "smallest", -1), (values.max(), "largest", 1)):
            if edge not in by_value.index or len(by_value) < 3:
                continue
            levels = by_value.columns[by_value.loc[edge] < by_value.drop(edge).min()]
            if len(levels) and _has_room(method, settings[0], str(name), edge, step):
                noise = ", ".join(f"{100 * level:.4g}%" for level in levels)
                yield f"{method.label} takes its {side} {name}, {edge:g}, with {noise} noise"


def _has_room(method: Method, setting: Setting, name: str, edge: float, step: int) -> bool:
    """Whether the method takes a value beyond the edge. There is none below one neighbour."""
    for value in {edge + step, edge + step * abs(edge) / 100} - {edge}:
        try:
            method.type.check(_changed(setting, name.split("."), value))
        except InputError:
            continue
        return True
    return False


def _changed(setting: Setting, keys: list[str], value: Any) -> Setting:
    first, *rest = keys
    return setting | {first: _changed(setting[first], rest, value) if rest else value}
