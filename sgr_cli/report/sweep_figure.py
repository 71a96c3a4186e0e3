"""A sweep's joint figures: a score against one swept key, with a panel for each other choice."""

import math
import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from pandas.api.types import is_numeric_dtype

from sgr_cli.report import words
from sgr_cli.report.drawing import (
    MOST_TICKS,
    Look,
    curves,
    framed,
    from_zero,
    legend_of,
    method_styles,
    without_lines,
)
from sgr_cli.study.results.run import DATA_KEYS, Sweep

_MOST_PANELS = 24
_PANEL_WIDTH = 2.2  # the least, in inches


def draw_sweep(sweep: Sweep, look: Look) -> Figure:
    """The scores of the methods that predict."""
    names = words.names_in(*sweep.runs)
    tables = [run.scores for run in sweep.runs]
    return _draw(sweep, look, tables, names, f"{words.metric_title(sweep)} (%)")


def draw_sweep_detection(sweep: Sweep, look: Look) -> Figure:
    """The average precision of the methods that score labels."""
    tables = [
        words.detection_rows(run)
        .groupby(["name", "noise"], sort=False)["average_precision"]
        .agg(["mean", "std"])
        .rename_axis(["method", "noise"])
        .reset_index()
        for run in sweep.runs
    ]
    names = {name: name for table in tables for name in table["method"]}
    return _draw(sweep, look, tables, names, "Average precision (%)")


def _draw(
    sweep: Sweep, look: Look, tables: list[pd.DataFrame], names: dict[str, str], measure: str
) -> Figure:
    """Each point's table has the columns method, noise, mean and std."""
    parts = zip(tables, words.point_values(sweep), strict=True)
    points = pd.concat([t.assign(**values) for t, values in parts if len(t)], ignore_index=True)
    along, across = _axes(sweep, points)
    if along == "noise":
        points["x"], ticks = _places(100 * points["noise"], is_linear=True)
    else:
        points["x"], ticks = _places(points[along])
    groups = list(points.groupby(across, sort=False)) if across else [((), points)]

    shown = groups[:_MOST_PANELS]
    n_columns = _n_columns(len(shown), points[across[-1]].nunique() if across else 1, look)
    n_rows = math.ceil(len(shown) / n_columns)
    drawn = set(points["method"])
    styles = {m: style for m, style in method_styles(names).items() if m in drawn}
    if not (is_numeric_dtype(points[along]) or all(text[:1].isdigit() for text in ticks.values())):
        styles = without_lines(styles)
    title = f"Data: {words.sweep_description(sweep)}"
    if points["std"].notna().any():
        title += ". Bars: ± 1 SD"
    height = (2.6 if n_rows < 3 else 1.7) + 0.15 * len(across)
    figure = framed(look, n_rows * height, title, legend_of(styles))
    room = look.characters(look.width / n_columns - 0.5)
    x_title = "Wrong labels (%)" if along == "noise" else words.key_title(along)

    shares_scale = not set(across) & set(DATA_KEYS)
    for position, (values, rows) in enumerate(shown):
        first = figure.axes[0] if position and shares_scale else None
        panel = figure.add_subplot(n_rows, n_columns, position + 1, sharey=first)
        curves(panel, rows, styles, np.array(list(ticks)))
        _label(panel, ticks, room)
        lines = [_choice(key, value) for key, value in zip(across, values, strict=True)]
        if position == len(shown) - 1 < len(groups) - 1:
            lines.append(f"(the table has {len(groups) - len(shown)} more)")
        panel.set_title("\n".join(textwrap.fill(line, room) for line in lines))
        panel.set_xlabel(textwrap.fill(x_title, room) if position + n_columns >= len(shown) else "")
        panel.set_ylabel("" if position % n_columns else measure)
    for panel in figure.axes:
        from_zero(panel)
    return figure


def _axes(sweep: Sweep, points: pd.DataFrame) -> tuple[str, list[str]]:
    """What lies along the x axis, and what tells the panels apart."""
    along = max(sweep.keys, key=lambda key: points[key].nunique())
    has_levels = any(len(run.levels) > 1 for run in sweep.runs)
    if along in DATA_KEYS and has_levels:  # data sets have no order, so they make no curve
        return "noise", sweep.keys
    across = [key for key in sweep.keys if key != along]
    # Where each point has its own one level, that follows from the keys and needs no panels.
    if has_levels or points["noise"].nunique() == 1:
        across.append("noise")
    return along, across


def _places(values: pd.Series, is_linear: bool = False) -> tuple[pd.Series, dict[float, str]]:
    """Where each value lies, and each place's label. Numbers go to scale, by log if far apart."""
    places = pd.Series(pd.factorize(values)[0], values.index)
    if is_numeric_dtype(values):
        is_wide = 0 < 10 * values.min() <= values.max()
        places = np.log(values) if is_wide and not is_linear else values
    return places, dict(sorted(zip(places, map(words.swept_value, values), strict=True)))


def _n_columns(n_panels: int, n_in_a_round: int, look: Look) -> int:
    """A row holds one round of the last choice if it fits, so that columns can be compared."""
    most = max(int(look.width / _PANEL_WIDTH), 1)
    if 1 < n_in_a_round <= most:
        return n_in_a_round
    return math.ceil(n_panels / math.ceil(n_panels / most))


def _label(panel: Axes, ticks: dict[float, str], room: int) -> None:
    places, labels = np.array(list(ticks)), [textwrap.fill(text, 20) for text in ticks.values()]
    step = math.ceil(len(places) / (2 * MOST_TICKS))
    low, high = panel.get_xlim()
    gap = np.diff(places[::step]).min(initial=high - low) / (high - low) * room
    panel.set_xticks(places[::step], labels[::step])
    if max(map(len, labels)) + 1 > gap:
        for label in panel.get_xticklabels():
            label.set(rotation=45, ha="right", rotation_mode="anchor")


def _choice(key: str, value: float | str) -> str:
    if key == "noise":
        return f"{words.percent(float(value))} wrong labels"
    if key in DATA_KEYS:
        return words.swept_value(value)
    return f"{words.key_title(key)}: {words.swept_value(value)}"
