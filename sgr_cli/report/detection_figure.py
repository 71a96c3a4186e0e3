"""How well each method that scores labels finds the wrong ones."""

import math
import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sgr_cli.report import words
from sgr_cli.report.drawing import (
    Look,
    Styles,
    curves,
    framed,
    legend_of,
    method_styles,
    noise_curves,
    without_lines,
)
from sgr_cli.report.tables import measures_in
from sgr_cli.study.results.run import Run


def draw_detection(run: Run, look: Look) -> Figure:
    """A panel for each measure, or one for all of them if there is one level."""
    rows = words.detection_rows(run)
    rows, measures = rows.assign(method=rows["name"]), measures_in(rows)
    styles = method_styles({name: name for name in rows["name"]})
    title = f"Data: {words.description(run)}"
    if len(run.levels) == 1:
        figure = framed(look, 2.2, title, legend_of(without_lines(styles)))
        _side_by_side(figure.subplots(), rows, measures, styles)
        return figure

    n_columns = min(3 if look.width >= 5 else 2, len(measures))
    n_rows = math.ceil(len(measures) / n_columns)
    figure = framed(look, 0.3 + 1.7 * n_rows, title, legend_of(styles))
    for position, (column, name) in enumerate(measures.items()):
        panel = figure.add_subplot(n_rows, n_columns, position + 1)
        points = rows.groupby(["method", "noise"])[column].agg(["mean", "std"])
        noise_curves(panel, points.reset_index(), styles)
        panel.set(title=name, ylabel="" if position % n_columns else "%", ylim=(0, 105))
        panel.set_xlabel("Wrong labels (%)" if position + n_columns >= len(measures) else "")
    return figure


def _side_by_side(
    panel: Axes, rows: pd.DataFrame, measures: dict[str, str], styles: Styles
) -> None:
    places = np.arange(len(measures))
    values = rows.rename(columns=dict(zip(measures, places, strict=True)))
    points = values.melt("method", list(places), "x").groupby(["method", "x"])["value"]
    curves(panel, points.agg(["mean", "std"]).reset_index(), without_lines(styles), places)
    panel.set_xticks(places, [textwrap.fill(name, 10) for name in measures.values()])
    panel.set(ylabel="%", ylim=(0, 105))
