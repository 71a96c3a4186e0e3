"""Drawing a grid of panels, each with a curve of means and error bars for every method.

Heights are in inches. The space for text is counted in characters.
"""

import math
import textwrap
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sgr_cli.report.display import MeasureFormat, format_value
from sgr_cli.report.rendering import Layout, Styles, new_figure

# On an "ordinal" or "nominal" scale the values are evenly spaced. No line joins nominal values.
Scale = Literal["linear", "log", "ordinal", "nominal"]

_MAX_CURVES_HEIGHT = (3.6, 2.6, 2.1)  # in a figure of one row, of two, and of more
_METHOD_NAMES_WIDTH = 14  # at the left of a dot plot
_MIN_TICK_DISTANCE = 2.3
_STD_STYLE = {"linestyle": "", "marker": "|", "markersize": 11, "color": "0.3"}


@dataclass(frozen=True)
class Panel:
    """One measure against one variable.

    `data` has the columns of `aggregation.average_over_splits`. A curve without an `x` is drawn
    as a horizontal line.
    """

    data: pd.DataFrame
    x_label: str
    measure: MeasureFormat
    title: str = ""
    scale: Scale = "linear"
    y_group: Hashable = None  # panels with the same group and measure share their y limits

    @property
    def is_dot_plot(self) -> bool:
        """Whether there is just one x. That makes no curve, so each method gets a row instead."""
        return self.data["x"].nunique() < 2

    @property
    def has_std(self) -> bool:
        return bool(self.data["std"].notna().any())


def draw_panels(
    panels: Sequence[Panel], styles: Styles, title: str, layout: Layout, row_length: int = 1
) -> Figure:
    """Draw the panels in a grid. A `row_length` above 1 sets its columns, if that many fit."""
    n_columns = _count_columns(len(panels), row_length, layout)
    n_rows = math.ceil(len(panels) / n_columns)
    styles = _used_styles(panels, styles)
    heights = [_panel_height(panel, len(styles), layout, n_rows, n_columns) for panel in panels]
    figure = new_figure(layout, n_rows * max(heights), title, _legend(panels, styles))

    width = layout.n_characters(layout.width / n_columns - 0.5)
    share_x_label = len({(panel.x_label, panel.is_dot_plot) for panel in panels}) == 1
    y_groups = defaultdict(list)
    for position, panel in enumerate(panels):
        ax = figure.add_subplot(n_rows, n_columns, position + 1)
        left = panels[position - 1] if position % n_columns else None
        if panel.is_dot_plot:
            has_names = not (left and left.is_dot_plot)
            _draw_dots(ax, panel, styles, has_names)
            title_width = max(width - _METHOD_NAMES_WIDTH if has_names else width, 12)
        else:
            _draw_curves(ax, panel, styles, width)
            y_groups[panel.measure, panel.y_group].append(ax)
            title_width = width
            if not left or left.is_dot_plot or left.measure != panel.measure:
                ax.set_ylabel(textwrap.fill(panel.measure.axis_label, 26))
            is_lowest = position + n_columns >= len(panels)
            if is_lowest or not share_x_label:
                ax.set_xlabel(textwrap.fill(panel.x_label, width))
        lines = [textwrap.fill(line, title_width) for line in panel.title.splitlines()]
        ax.set_title("\n".join(lines))

    for (measure, _), axes in y_groups.items():
        low, high = _value_limits([ax.dataLim.intervaly for ax in axes], measure)
        for ax in axes:
            ax.set_ylim(low, high)
            if low < 0 and not measure.is_share:
                ax.axhline(0, color="0.5", linewidth=0.8, zorder=1)
    return figure


def _count_columns(n_panels: int, row_length: int, layout: Layout) -> int:
    """Return `row_length` if it fits, and else spread the panels evenly over the fewest rows."""
    min_width = 2.5 if n_panels <= 2 else 1.9  # in inches
    max_columns = max(int(layout.width / min_width), 1)
    if 1 < row_length <= max_columns:
        return row_length
    n_rows = math.ceil(n_panels / max_columns)
    return math.ceil(n_panels / n_rows)


def _panel_height(panel: Panel, n_curves: int, layout: Layout, n_rows: int, n_cols: int) -> float:
    if panel.is_dot_plot:
        return 0.9 + 0.3 * n_curves
    return min(0.45 * layout.width / n_cols + 1.4, _MAX_CURVES_HEIGHT[min(n_rows, 3) - 1])


def _used_styles(panels: Sequence[Panel], styles: Styles) -> Styles:
    """Keep the styles of the curves that are drawn, without lines between nominal values."""
    drawn = {curve for panel in panels for curve in panel.data["curve"]}
    styles = {curve: style for curve, style in styles.items() if curve in drawn}
    if all(panel.scale == "nominal" for panel in panels):
        flat = {curve for panel in panels for curve in panel.data["curve"][panel.data["x"].isna()]}
        for curve in styles.keys() - flat:
            styles[curve] = styles[curve] | {"linestyle": ""}
    return styles


def _legend(panels: Sequence[Panel], styles: Styles) -> Styles:
    """Return the entries of the legend. A dot plot needs none, since it names its rows."""
    with_curves = [panel for panel in panels if not panel.is_dot_plot]
    legend = {style["label"]: style for style in styles.values()} if with_curves else {}
    if any(panel.has_std for panel in with_curves):
        legend["± 1 SD"] = _STD_STYLE
    if any((panel.data["n_splits"] < panel.data["total_splits"]).any() for panel in panels):
        legend["n/N: a mean over only n of N splits"] = {"linestyle": ""}
    return legend


def _draw_curves(ax: Axes, panel: Panel, styles: Styles, width: int) -> None:
    """Draw each curve. The axis stays linear, and the panel's scale places the values on it."""
    values = panel.data["x"].dropna().unique()
    if panel.scale in ("linear", "log"):
        values = np.sort(values.astype(float))
        ticks = np.log(values) if panel.scale == "log" else values
    else:
        ticks = np.arange(len(values))
    tick_by_value, spacing = dict(zip(values, ticks, strict=True)), np.diff(ticks).min()

    # The curves are shifted sideways, so that their error bars do not hide each other.
    dodge = spacing * min(0.05, 0.2 / len(styles)) if panel.has_std else 0.0
    if panel.scale == "nominal":
        dodge *= 3
    for position, (curve, style) in enumerate(styles.items()):
        rows = panel.data[panel.data["curve"] == curve]
        if rows.empty:
            continue
        is_flat = rows["x"].isna().all()
        shift = (position - (len(styles) - 1) / 2) * dodge
        rows = rows.assign(x=ticks.mean() if is_flat else rows["x"].map(tick_by_value) + shift)
        rows = rows.sort_values("x")
        means, stds = panel.measure.factor * rows["mean"], panel.measure.factor * rows["std"]
        if is_flat:
            ax.plot(ticks[[0, -1]], [means.iloc[0]] * 2, markevery=[0], **style)
        else:
            bars = stds.fillna(0) if dodge else None
            ax.errorbar(rows["x"], means, bars, elinewidth=0.7, capsize=1.5, **style)
        _annotate_missing_splits(ax, rows, rows["x"], means)
    margin = max(0.35 * spacing, 0.04 * np.ptp(ticks))
    ax.set_xlim(ticks[0] - margin, ticks[-1] + margin)
    _set_x_ticks(ax, ticks, [textwrap.fill(format_value(value), 20) for value in values], width)


def _draw_dots(ax: Axes, panel: Panel, styles: Styles, has_names: bool) -> None:
    """Draw a row for each method, with its mean and deviation along the horizontal axis."""
    for position, (curve, style) in enumerate(styles.items()):
        rows = panel.data[panel.data["curve"] == curve]
        means, stds = panel.measure.factor * rows["mean"], panel.measure.factor * rows["std"]
        ys = [position] * len(rows)
        ax.errorbar(means, ys, xerr=stds.fillna(0), elinewidth=0.9, capsize=2, **style)
        _annotate_missing_splits(ax, rows, means, ys)
    names = [textwrap.fill(style["label"], 16) if has_names else "" for style in styles.values()]
    ax.set_yticks(range(len(styles)), names)
    ax.set_xlim(_value_limits([ax.dataLim.intervalx], panel.measure))
    label = panel.measure.axis_label + (", ±\u00a01\u00a0SD" if panel.has_std else "")
    ax.set(ylim=(len(styles) - 0.5, -0.5), xlabel=textwrap.fill(label, 24))
    ax.grid(axis="x")


def _annotate_missing_splits(ax: Axes, rows: pd.DataFrame, xs: Iterable, ys: Iterable) -> None:
    """Write "3/10" beside a mean that rests on only 3 of 10 splits."""
    for x, y, n_splits, total in zip(xs, ys, rows["n_splits"], rows["total_splits"], strict=True):
        if n_splits < total:
            note = f"{n_splits}/{total}"
            ax.annotate(note, (x, y), (3, 4), textcoords="offset points", fontsize="small")


def _value_limits(intervals: list[np.ndarray], measure: MeasureFormat) -> tuple[float, float]:
    """Return axis limits that include 0 and all the intervals, with a margin for the markers."""
    low, high = min(np.min(intervals), 0), max(np.max(intervals), 0)
    if measure.is_share:
        high = min(max(high, 1), 100)
        return -0.02 * high, high * (1.03 if high == 100 else 1.08)
    margin = 0.06 * (high - low or 1)
    return (low - margin if low < 0 else 0), high + margin


def _set_x_ticks(ax: Axes, ticks: np.ndarray, labels: list[str], width: int) -> None:
    """Label the ticks that lie far enough apart, at a slant if the labels would touch."""
    low, high = ax.get_xlim()
    offsets = (ticks - low) / (high - low) * width  # in characters
    kept = [0]
    for index, offset in enumerate(offsets):
        if offset - offsets[kept[-1]] >= _MIN_TICK_DISTANCE:
            kept.append(index)
    ax.set_xticks(ticks[kept], [labels[index] for index in kept])
    lengths = np.array([len(labels[index]) for index in kept])
    if (np.diff(offsets[kept]) < (lengths[1:] + lengths[:-1]) / 2 + 0.7).any():
        for label in ax.get_xticklabels():
            label.set(rotation=45, ha="right", rotation_mode="anchor")
