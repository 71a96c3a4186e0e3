"""The figures that compare methods: differences with their intervals, and mean ranks."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure

from sgr_cli.common.errors import pluralize
from sgr_cli.report import display
from sgr_cli.report.descriptions import describe_study
from sgr_cli.report.rendering import Layout, method_styles, new_figure
from sgr_cli.study.results.comparisons import NOT_DISTINGUISHABLE
from sgr_cli.study.results.ranks import Ranking
from sgr_cli.study.results.reading import Run

_MAX_DIFFERENCES = 100
_THIN_LINE: dict[str, Any] = {"color": "0.1", "linewidth": 0.8, "clip_on": False}
_THICK_LINE: dict[str, Any] = _THIN_LINE | {"linewidth": 3}
_CLIQUE_SPACING = 0.45  # in rows of names


def draw_differences(run: Run, layout: Layout) -> Figure:
    """Draw a row for each pair of methods, with their difference at each noise level."""
    names, noise, tests = display.method_names(run), display.noise_wording(run), run.comparisons
    x_label = f"Difference in {run.metric.noun} (points)"
    if tests["ci_low"].notna().any():
        x_label += ", with 95% interval"
    if len(tests) > _MAX_DIFFERENCES and not run.manifest.compare:
        losses = run.metric.sign * run.scores.groupby("method")["mean"].mean()
        best = losses.fillna(np.inf).idxmin()
        tests = tests[(tests["method_a"] == best) | (tests["method_b"] == best)]
        x_label += f". Only pairs with {names[best]}, which has the best mean"
    pairs = [f"{names[test.method_a]} − {names[test.method_b]}" for test in tests.itertuples()]
    tests = tests.assign(row=pairs, hue=tests["noise"].map(noise.describe))
    shades = colormaps["viridis"](np.linspace(0, 0.8, len(run.levels)))
    colours = dict(zip(map(noise.describe, run.levels), shades, strict=True))
    return _draw_forest_plot(tests, colours, f"Data: {describe_study(run)}", x_label, layout)


def draw_variants(runs: Sequence[Run], titles: Sequence[str], layout: Layout) -> Figure:
    """Draw a row for each run, with the difference of its `compare` method from each rival."""
    names = display.method_names(*runs)
    tests = pd.concat(
        run.overall.assign(row=title) for run, title in zip(runs, titles, strict=True)
    )
    tests["hue"] = tests["method_b"].map(names)
    styles, rivals = method_styles(names), set(tests["method_b"])
    colours = {name: styles[label]["color"] for label, name in names.items() if label in rivals}
    x_label = (
        f"{runs[0].metric.title} of {names[tests['method_a'].iloc[0]]} minus that of each rival "
        "(points), with 95% interval"
    )
    return _draw_forest_plot(tests, colours, "", x_label, layout)


def _draw_forest_plot(
    tests: pd.DataFrame, colours: dict[str, Any], title: str, x_label: str, layout: Layout
) -> Figure:
    """Draw each test as an interval with a dot, which is filled if the test is significant.

    `tests` has two extra columns: `row` labels the test's row, and `hue` is a key of `colours`.
    """
    legend = {name: {"color": colour, "linewidth": 2} for name, colour in colours.items()}
    dot = {"color": "0.2", "marker": "o", "linestyle": ""}
    legend |= {"Significant": dot, "Not significant": dot | {"markerfacecolor": "white"}}
    rows = tests.groupby("row", sort=False)
    n_in_row = rows["row"].transform("size")
    row_height = max(0.085 * (n_in_row.max() + 1), 0.36)  # in inches
    figure = new_figure(layout, 0.6 + min(len(rows) * row_height, 30), title, legend)

    ax = figure.subplots()
    ys = rows.ngroup() + (rows.cumcount() + 1) / (n_in_row + 1) - 0.5
    edge_colours = to_rgba_array([colours[name] for name in tests["hue"]])
    is_significant = (tests["verdict"] != NOT_DISTINGUISHABLE).to_numpy()
    face_colours = np.where(is_significant[:, None], edge_colours, 1.0)
    ax.axvline(0, color="0.2", linewidth=0.8)
    ax.hlines(ys, 100 * tests["ci_low"], 100 * tests["ci_high"], edge_colours.tolist())
    ax.scatter(100 * tests["mean_difference"], ys, c=face_colours, ec=edge_colours, zorder=3)
    for y in range(0, len(rows), 2):
        ax.axhspan(y - 0.5, y + 0.5, color="0.95", linewidth=0, zorder=0)

    width = max(layout.n_characters(layout.width / 3), 12)
    ax.set_yticks(range(len(rows)), [_wrap_pair(str(name), width) for name, _ in rows])
    ax.set(xlabel=textwrap.fill(x_label, 2 * width - 4), ylim=(len(rows) - 0.5, -0.5))
    ax.set_xlim(*np.clip(ax.get_xlim(), -100, 100))
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.grid(False)
    return figure


def _wrap_pair(name: str, width: int) -> str:
    """Wrap a label such as "SVM − SRC", breaking it first before the minus sign."""
    lines = [name] if len(name) <= width else name.replace(" − ", "\n− ").splitlines()
    return "\n".join(textwrap.fill(line, width) for line in lines)


def draw_ranks(ranking: Ranking, names: dict[str, str], title: str, layout: Layout) -> Figure:
    """Draw the critical-difference diagram of Demšar (JMLR 7, 2006).

    Each method hangs from its mean rank, the better half to the left. A bar joins each clique of
    methods that do not differ significantly. The y axis points down, and counts rows of names.
    """
    ranks, cliques = ranking.mean_ranks, ranking.cliques()
    n_methods, n_left = len(ranks), math.ceil(len(ranks) / 2)
    width = max(layout.n_characters(layout.width / 4), 12)
    labels = [textwrap.fill(f"{names[m]} ({rank:.2f})", width) for m, rank in ranks.items()]
    first_y = _CLIQUE_SPACING * len(cliques) + 0.8
    row_height = 0.3 + 0.7 * max(label.count("\n") + 1 for label in labels)
    bottom = first_y + row_height * (n_left - 0.5)
    figure = new_figure(layout, 0.9 + 0.22 * bottom, title, {})
    ax = figure.subplots()
    ax.set(xlim=(1, n_methods), ylim=(bottom, 0), yticks=[], xticks=range(1, n_methods + 1))
    ax.spines[["left", "bottom"]].set_visible(False)
    ax.spines["top"].set_visible(True)
    ax.xaxis.tick_top()
    ax.xaxis.set_label_position("top")
    ax.set_xlabel("Mean rank")

    for position, (label, rank) in enumerate(zip(labels, ranks.values(), strict=True)):
        if position < n_left:
            row, x, offset, align = position, 1, -4, "right"
        else:
            row, x, offset, align = n_methods - 1 - position, n_methods, 4, "left"
        y = first_y + row_height * row
        ax.plot([rank, rank, x], [0, y, y], **_THIN_LINE)
        ax.annotate(label, (x, y), (offset, 0), textcoords="offset points", ha=align, va="center")
    for number, clique in enumerate(cliques, start=1):
        ends = ranks[clique[0]], ranks[clique[-1]]
        ax.plot(ends, [_CLIQUE_SPACING * number] * 2, **_THICK_LINE)

    difference = ranking.critical_difference
    if difference <= n_methods - 1:  # it fits on the axis, so it is drawn to scale
        ax.plot([1, 1 + difference], [bottom + 0.3] * 2, marker="|", **_THIN_LINE)
    note = f"CD = {difference:.2f}. Friedman's p = {ranking.friedman_p:.2g}"
    note = textwrap.fill(f"{note}, on {pluralize(ranking.n_data_sets, 'data set')}", 2 * width)
    ax.annotate(
        note, (1, bottom), (0, -10), textcoords="offset points", va="top", annotation_clip=False
    )
    return figure
