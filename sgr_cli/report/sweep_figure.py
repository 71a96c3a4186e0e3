"""A sweep's joint figure: error against one swept key, with a panel for each other choice."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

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
from sgr_cli.study.results.run import Sweep

_MOST_PANELS = 24
_PANEL_WIDTH = 2.2  # the least, in inches


def draw_sweep(sweep: Sweep, look: Look) -> Figure:
    """The key with the most values goes along the x axis."""
    points = sweep.summary.rename(columns={"error_mean": "mean", "error_std": "std"})
    along = max(sweep.keys, key=lambda key: points[key].nunique())
    across = [key for key in sweep.keys if key != along]
    # Where each point has one level, the level follows from the keys and needs no panels.
    if any(len(run.levels) > 1 for run in sweep.runs) or points["noise"].nunique() == 1:
        across.append("noise")
    points["x"], ticks = _places(points[along])
    groups = list(points.groupby(across, sort=False)) if across else [((), points)]

    shown = groups[:_MOST_PANELS]
    n_columns = _n_columns(len(shown), points[across[-1]].nunique() if across else 1, look)
    n_rows = -(-len(shown) // n_columns)
    styles = method_styles(list(points["method"].unique()))
    ordered = all(label[:1].isdigit() for label in ticks.values()) or points[along].dtype == float
    styles = styles if ordered else without_lines(styles)
    title = f"Data: {words.sweep_description(sweep)}"
    if points["std"].notna().any():
        title += ". Bars: ± 1 SD"
    figure = framed(look, n_rows * (2.6 + 0.15 * len(across)), title, legend_of(styles))
    room = look.characters(look.width / n_columns - 0.5)

    first = None
    for position, (values, rows) in enumerate(shown):
        panel = figure.add_subplot(n_rows, n_columns, position + 1, sharey=first)
        first = first or panel
        curves(panel, rows, styles, np.array(list(ticks)))
        _label(panel, ticks, room)
        lines = [_choice(key, value) for key, value in zip(across, values, strict=True)]
        if position == len(shown) - 1 < len(groups) - 1:
            lines.append(f"(the table has {len(groups) - len(shown)} more)")
        panel.set_title("\n".join(textwrap.fill(line, room) for line in lines))
        panel.set_xlabel(textwrap.fill(along, room) if position + n_columns >= len(shown) else "")
        panel.set_ylabel("" if position % n_columns else "Test error (%)")
    from_zero(figure.axes[0])
    return figure


def _places(values: pd.Series) -> tuple[pd.Series, dict[float, str]]:
    """Where each value lies, and each place's label. Numbers go to scale, by log if far apart."""
    places = pd.Series(pd.factorize(values)[0], values.index)
    if values.dtype == float:
        places = np.log(values) if 0 < 10 * values.min() <= values.max() else values
    return places, dict(sorted(zip(places, map(words.swept_value, values), strict=True)))


def _n_columns(n_panels: int, n_in_a_round: int, look: Look) -> int:
    """A row holds one round of the last choice if it fits, so that columns can be compared."""
    most = max(int(look.width / _PANEL_WIDTH), 1)
    if 1 < n_in_a_round <= most:
        return n_in_a_round
    return -(-n_panels // -(-n_panels // most))


def _label(panel: Axes, ticks: dict[float, str], room: int) -> None:
    places, labels = np.array(list(ticks)), [textwrap.fill(text, 20) for text in ticks.values()]
    step = -(-len(places) // (2 * MOST_TICKS))
    low, high = panel.get_xlim()
    gap = np.diff(places[::step]).min(initial=high - low) / (high - low) * room
    panel.set_xticks(places[::step], labels[::step])
    if max(map(len, labels)) + 1 > gap:
        for label in panel.get_xticklabels():
            label.set(rotation=45, ha="right", rotation_mode="anchor")


def _choice(key: str, value: float | str) -> str:
    if key == "noise":
        return f"{words.percent(float(value))} wrong labels"
    return f"{key}: {words.swept_value(value)}"
