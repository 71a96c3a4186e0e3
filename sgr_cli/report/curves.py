"""Drawing panels of curves: a mean with its deviation for each method, against any one thing."""

import math
import textwrap
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sgr_cli.report import words
from sgr_cli.report.drawing import Look, Styles, framed

# On "ordered" and "unordered" scales the values stand at equal steps. No line joins unordered ones.
Scale = Literal["linear", "log", "ordered", "unordered"]
_FEWER_SPLITS = "n/N: a mean over only n of N splits"


@dataclass(frozen=True)
class Panel:
    """`points` has the columns curve, x, mean, std, n_splits and of_splits.

    A curve whose x is missing becomes a level line.
    """

    points: pd.DataFrame
    x_title: str
    measure: words.Quantity
    title: str = ""
    scale: Scale = "linear"
    shares_range_with: Hashable = None  # panels with the same value and measure have one y range

    @property
    def is_by_name(self) -> bool:
        """One value of x makes no curves, so each method gets a row instead."""
        return self.points["x"].nunique() < 2


def draw_panels(
    panels: Sequence[Panel], styles: Styles, title: str, look: Look, n_in_a_round: int = 1
) -> Figure:
    """The panels in a grid, whose rows hold `n_in_a_round` of them if that fits."""
    n_columns = _n_columns(len(panels), n_in_a_round, look)
    n_rows = math.ceil(len(panels) / n_columns)
    drawn = {curve for panel in panels for curve in panel.points["curve"]}
    styles = {curve: style for curve, style in styles.items() if curve in drawn}
    if all(panel.scale == "unordered" for panel in panels):
        level_lines = {
            c for panel in panels for c in panel.points["curve"][panel.points["x"].isna()]
        }
        styles = {c: s if c in level_lines else s | {"linestyle": ""} for c, s in styles.items()}

    heights = [0.9 + 0.3 * len(styles)] if any(panel.is_by_name for panel in panels) else []
    legend = {}
    if not all(panel.is_by_name for panel in panels):
        heights.append(
            min(0.45 * look.width / n_columns + 1.4, (3.6, 2.6, 2.1)[min(n_rows, 3) - 1])
        )
        legend = {style["label"]: style for style in styles.values()}
    if any(panel.points["std"].notna().any() and not panel.is_by_name for panel in panels):
        legend["± 1 SD"] = {"linestyle": "", "marker": "|", "markersize": 11, "color": "0.3"}
    if any((panel.points["n_splits"] < panel.points["of_splits"]).any() for panel in panels):
        legend[_FEWER_SPLITS] = {"linestyle": ""}
    figure = framed(look, n_rows * max(heights), title, legend)

    room, ranges = look.characters(look.width / n_columns - 0.5), defaultdict(list)
    has_one_x = len({(panel.x_title, panel.is_by_name) for panel in panels}) == 1
    for position, panel in enumerate(panels):
        axes = figure.add_subplot(n_rows, n_columns, position + 1)
        left = panels[position - 1] if position % n_columns else None
        if panel.is_by_name:
            has_names = not (left and left.is_by_name)
            _rows(axes, panel, styles, has_names)
            width = max(room - 14 * has_names, 12)
        else:
            _curves(axes, panel, styles, room)
            ranges[panel.measure, panel.shares_range_with].append(axes)
            width = room
            if not left or left.is_by_name or left.measure != panel.measure:
                axes.set_ylabel(textwrap.fill(panel.measure.axis, 26))
            if not has_one_x or position + n_columns >= len(panels):
                axes.set_xlabel(textwrap.fill(panel.x_title, room))
        axes.set_title("\n".join(textwrap.fill(line, width) for line in panel.title.splitlines()))
    for (measure, _), group in ranges.items():
        limits = _value_range([axes.dataLim.intervaly for axes in group], measure)
        for axes in group:
            axes.set_ylim(limits)
            if limits[0] < 0 and not measure.is_share:
                axes.axhline(0, color="0.5", linewidth=0.8, zorder=1)
    return figure


def _n_columns(n_panels: int, n_in_a_round: int, look: Look) -> int:
    least_width = 2.5 if n_panels <= 2 else 1.9  # in inches
    most = max(int(look.width / least_width), 1)
    if 1 < n_in_a_round <= most:
        return n_in_a_round
    return math.ceil(n_panels / math.ceil(n_panels / most))


def _curves(axes: Axes, panel: Panel, styles: Styles, room: int) -> None:
    values = panel.points["x"].dropna().unique()
    if panel.scale in ("linear", "log"):
        values = np.sort(values.astype(float))
        places = np.log(values) if panel.scale == "log" else values
    else:
        places = np.arange(len(values))
    place_of, spacing = dict(zip(values, places, strict=True)), np.diff(places).min()
    # Side by side, so that the bars do not hide each other, but too near to pass for other values.
    step = spacing * min(0.05, 0.2 / len(styles)) * (3 if panel.scale == "unordered" else 1)
    step *= panel.points["std"].notna().any()
    for position, (curve, style) in enumerate(styles.items()):
        rows = panel.points[panel.points["curve"] == curve]
        if rows.empty:
            continue
        shift = (position - (len(styles) - 1) / 2) * step
        is_level = rows["x"].isna().all()
        rows = rows.assign(x=places.mean() if is_level else rows["x"].map(place_of) + shift)
        rows = rows.sort_values("x")
        means, bars = (panel.measure.factor * rows[column] for column in ("mean", "std"))
        if is_level:
            axes.plot(places[[0, -1]], [means.iloc[0]] * 2, markevery=[0], **style)
        else:
            bars = bars.fillna(0) if step else None
            axes.errorbar(rows["x"], means, bars, elinewidth=0.7, capsize=1.5, **style)
        _note_fewer_splits(axes, rows, rows["x"], means)
    margin = max(0.35 * spacing, 0.04 * np.ptp(places))
    axes.set_xlim(places[0] - margin, places[-1] + margin)
    _label_places(axes, places, [textwrap.fill(words.shown(value), 20) for value in values], room)


def _rows(axes: Axes, panel: Panel, styles: Styles, has_names: bool) -> None:
    for place, (curve, style) in enumerate(styles.items()):
        rows = panel.points[panel.points["curve"] == curve]
        means, bars = (panel.measure.factor * rows[column] for column in ("mean", "std"))
        places = [place] * len(rows)
        axes.errorbar(means, places, xerr=bars.fillna(0), elinewidth=0.9, capsize=2, **style)
        _note_fewer_splits(axes, rows, means, places)
    names = [textwrap.fill(style["label"], 16) if has_names else "" for style in styles.values()]
    axes.set_yticks(range(len(styles)), names)
    axes.set_xlim(_value_range([axes.dataLim.intervalx], panel.measure))
    label = panel.measure.axis + ", ±\u00a01\u00a0SD" * bool(panel.points["std"].notna().any())
    axes.set(ylim=(len(styles) - 0.5, -0.5), xlabel=textwrap.fill(label, 24))
    axes.grid(axis="x")


def _note_fewer_splits(
    axes: Axes, rows: pd.DataFrame, xs: Sequence[float] | pd.Series, ys: Sequence[float] | pd.Series
) -> None:
    for x, y, n_splits, of_splits in zip(xs, ys, rows["n_splits"], rows["of_splits"], strict=True):
        if n_splits < of_splits:
            note = f"{n_splits}/{of_splits}"
            axes.annotate(note, (x, y), (3, 4), textcoords="offset points", fontsize="small")


def _value_range(intervals: list[np.ndarray], measure: words.Quantity) -> tuple[float, float]:
    """A range that holds 0 and all that was drawn, with room for the markers."""
    low, high = min(np.min(intervals), 0), max(np.max(intervals), 0)
    if measure.is_share:
        high = min(max(high, 1), 100)
        return -0.02 * high, high * (1.03 if high == 100 else 1.08)
    margin = 0.06 * (high - low or 1)
    return low - margin if low < 0 else 0, high + margin


def _label_places(axes: Axes, places: np.ndarray, labels: list[str], room: int) -> None:
    """Label the places that lie far enough apart, at a slant if the labels would touch."""
    low, high = axes.get_xlim()
    columns = (places - low) / (high - low) * room  # in characters
    kept = [0]
    for index, column in enumerate(columns):
        if column - columns[kept[-1]] >= 2.3:
            kept.append(index)
    axes.set_xticks(places[kept], [labels[index] for index in kept])
    widths = np.array([len(labels[index]) for index in kept])
    if (np.diff(columns[kept]) < (widths[1:] + widths[:-1]) / 2 + 0.7).any():
        for label in axes.get_xticklabels():
            label.set(rotation=45, ha="right", rotation_mode="anchor")
