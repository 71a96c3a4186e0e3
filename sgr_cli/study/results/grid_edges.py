"""Detecting that a method's best setting lies at the edge of its grid."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from sgr_cli.classifiers.outcomes import SUCCESS_STATUSES
from sgr_cli.common.errors import InputError
from sgr_cli.study.config.schema import flatten
from sgr_cli.study.methods import Method, Setting


def grid_edge_notice(methods: list[Method], trials: pd.DataFrame) -> str | None:
    """Return a notice that names each parameter whose best value is its smallest or largest.

    `trials` has the column `loss`, by which the settings were selected.
    """
    succeeded = trials[trials["status"].isin(SUCCESS_STATUSES) & trials["loss"].notna()]
    losses = succeeded.groupby(["method", "setting", "noise"])["loss"].mean().round(10)
    edges = [
        edge
        for method in methods
        if method.label in losses.index
        for edge in _describe_edges(method, losses[method.label].unstack())
    ]
    if not edges:
        return None
    opening = "A best setting lies at the edge of its grid, so a wider grid may do better"
    return f"{opening}: {'; '.join(edges)}."


def _describe_edges(method: Method, losses: pd.DataFrame) -> Iterator[str]:
    """Describe each edge of a grid that wins, given the losses by setting (row) and level (column).

    A tie does not count. Nor does a grid of two values, since one of them has to win.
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
            if len(levels) and _can_extend(method, settings[0], str(name), edge, step):
                noise = ", ".join(f"{100 * level:.4g}%" for level in levels)
                yield f"{method.label} takes its {side} {name}, {edge:g}, with {noise} noise"


def _can_extend(method: Method, setting: Setting, name: str, edge: float, step: int) -> bool:
    """Return whether the method accepts a value beyond the edge, unlike n_neighbors below 1."""
    beyond = {edge + step, edge + step * abs(edge) / 100} - {edge}  # for integers, and for floats
    for value in beyond:
        try:
            method.type.check(_set_nested(setting, name.split("."), value))
        except InputError:
            continue
        return True
    return False


def _set_nested(setting: Setting, keys: list[str], value: Any) -> Setting:
    """Return a copy of the setting with another value under the path of keys."""
    first, *rest = keys
    return setting | {first: _set_nested(setting[first], rest, value) if rest else value}
