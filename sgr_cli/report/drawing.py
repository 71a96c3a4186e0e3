"""What all figures share: their style, their frame of title and legend, and their files."""

import io
import math
import textwrap
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D

# The first seven are Okabe and Ito's. Marker and dash tell the methods apart in grey too.
_COLOURS = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#000000",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
    "#888888",
    "#661188",
)
_MARKERS = "s^Dov*PX<>ph"
_DASHES = ((0, (5, 2)), (0, (1, 1.3)), (0, (5, 1.5, 1, 1.5)), "-", (0, (9, 1.5)))
_STYLE = {
    "text.parse_math": False,  # a label such as $5$ is text
    "pdf.fonttype": 42,
    "svg.hashsalt": "sgr",  # else each file gets random ids
    "axes.titlesize": "medium",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "grid.color": "0.9",
    "lines.linewidth": 1.3,
}
_NO_DATES = {"png": {"Software": None}, "pdf": {"CreationDate": None}, "svg": {"Date": None}}
MOST_TICKS = 8
Styles = dict[str, dict[str, Any]]  # what matplotlib needs to draw each line of a legend


@dataclass(frozen=True)
class Look:
    width: float = 7.2  # in inches
    title: bool = True

    @property
    def font_size(self) -> float:
        return 9 if self.width >= 5 else 8

    def characters(self, inches: float) -> int:
        """About how many fit in a line of that length."""
        return int(inches * 122 / self.font_size)


def figure_files(
    draw: Callable[[Look], Figure], look: Look, formats: Iterable[str]
) -> dict[str, bytes]:
    """A figure's bytes in each format."""
    sizes = {"font.size": look.font_size, "lines.markersize": look.font_size - 4}
    files = {}
    with matplotlib.style.context(["default", _STYLE, sizes]):
        figure = draw(look)
        # Laid out once here, since each file would otherwise cost a layout and a second drawing.
        ConstrainedLayoutEngine().execute(figure)
        for kind in formats:
            buffer = io.BytesIO()
            figure.savefig(buffer, format=kind, dpi=200, metadata=_NO_DATES[kind])
            files[kind] = buffer.getvalue()
    return files


def framed(look: Look, height: float, title: str, legend: Styles) -> Figure:
    """An empty figure with `height` inches for its panels, between a title and a legend."""
    room = look.characters(look.width)
    heading = textwrap.wrap(title, room) if look.title else []
    names = [textwrap.fill(name, min(40, room - 9)) for name in legend]
    longest = max((len(line) for name in names for line in name.splitlines()), default=0)
    n_rows = math.ceil(len(names) / max(room // (longest + 9), 1))
    n_lines = len(heading) + n_rows * max((name.count("\n") + 1 for name in names), default=0)

    figure = Figure(figsize=(look.width, height + n_lines * look.font_size / 50))
    if heading:
        figure.suptitle("\n".join(heading), fontsize="medium")
    if legend:
        figure.set_layout_engine("constrained")  # which alone allows a legend outside
        figure.legend(
            [Line2D([], [], **style) for style in legend.values()],
            names,
            loc="outside lower center",
            ncols=math.ceil(len(names) / n_rows),
            frameon=False,
            handlelength=3.5,
            columnspacing=1.5,
        )
        figure.set_layout_engine(None)
    return figure


def method_styles(names: dict[str, str]) -> Styles:
    """By each method's label. Its name is under "label", as matplotlib has it."""
    return {
        label: {
            "label": name,
            "color": _COLOURS[position % len(_COLOURS)],
            "marker": _MARKERS[position % len(_MARKERS)],
            "linestyle": _DASHES[position % len(_DASHES)],
        }
        for position, (label, name) in enumerate(names.items())
    }


def without_lines(styles: Styles) -> Styles:
    """For values with no order, where a line would suggest others in between."""
    return {label: style | {"linestyle": ""} for label, style in styles.items()}


def legend_of(styles: Styles) -> Styles:
    return {style["label"]: style for style in styles.values()}


def curves(panel: Axes, points: pd.DataFrame, styles: Styles, places: np.ndarray) -> None:
    """A curve with bars for each method, in %, from the columns method, x, mean and std.

    `places` are the values that x can take, in order.
    """
    spacing = np.diff(places).min() if len(places) > 1 else 10.0
    # Side by side, so that the bars do not hide each other, but too near to pass for other values.
    shifts = (np.arange(len(styles)) - (len(styles) - 1) / 2) * min(0.05, 0.2 / len(styles))
    for (method, style), shift in zip(styles.items(), shifts * spacing, strict=True):
        rows = points[points["method"] == method].sort_values("x")
        means, bars = 100 * rows["mean"], 100 * rows["std"].fillna(0)
        panel.errorbar(rows["x"] + shift, means, bars, elinewidth=0.7, capsize=1.5, **style)
    panel.set_xlim(places[0] - 0.35 * spacing, places[-1] + 0.35 * spacing)


def noise_curves(panel: Axes, points: pd.DataFrame, styles: Styles) -> None:
    """`curves` against the column noise."""
    levels = 100 * np.unique(points["noise"])
    curves(panel, points.assign(x=100 * points["noise"]), styles, levels)
    if len(levels) <= MOST_TICKS:
        panel.set_xticks(levels, [f"{level:.4g}" for level in levels])


def from_zero(panel: Axes) -> None:
    top = panel.get_ylim()[1]
    panel.set_ylim(0, 103 if top > 95 else max(top, 1))  # a marker at 100% needs room
