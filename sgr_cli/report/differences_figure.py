"""The differences between methods, with their intervals."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure

from sgr_cli.report import words
from sgr_cli.report.conditions import description
from sgr_cli.report.drawing import Look, framed, method_styles
from sgr_cli.study.results.comparisons import NOT_DISTINGUISHABLE
from sgr_cli.study.results.reading import Run

_MOST_DIFFERENCES = 100


def draw_differences(run: Run, look: Look) -> Figure:
    """A row for each pair of methods, with a difference and its interval for each level."""
    names, tests = words.names_in(run), run.comparisons
    axis = f"Difference in {run.metric.noun} (points)"
    if tests["ci_low"].notna().any():
        axis += ", with 95% interval"
    if len(tests) > _MOST_DIFFERENCES and not run.manifest.compare:
        losses = run.metric.sign * run.scores.groupby("method")["mean"].mean()
        best = losses.fillna(np.inf).idxmin()
        tests = tests[(tests["method_a"] == best) | (tests["method_b"] == best)]
        axis += f". Only pairs with {names[best]}, which has the best mean"
    pairs = [f"{names[t.method_a]} − {names[t.method_b]}" for t in tests.itertuples()]
    tests = tests.assign(row=pairs, series=tests["noise"].map(words.levels_of(run).at))
    shades = colormaps["viridis"](np.linspace(0, 0.8, len(run.levels)))
    colours = dict(zip(map(words.levels_of(run).at, run.levels), shades, strict=True))
    return _draw(tests, colours, f"Data: {description(run)}", axis, look)


def draw_differences_by_run(runs: Sequence[Run], titles: Sequence[str], look: Look) -> Figure:
    """A row for each run, with its subject's difference from each rival over all levels."""
    names, metric = words.names_in(*runs), runs[0].metric
    tests = pd.concat(
        run.overall.assign(row=title) for run, title in zip(runs, titles, strict=True)
    )
    rivals = set(tests["method_b"])
    colours = {s["label"]: s["color"] for m, s in method_styles(names).items() if m in rivals}
    subject = names[tests["method_a"].iloc[0]]
    axis = f"{metric.title} of {subject} less that of each rival (points), with 95% interval"
    return _draw(tests.assign(series=tests["method_b"].map(names)), colours, "", axis, look)


def _draw(
    tests: pd.DataFrame, colours: dict[str, Any], title: str, axis: str, look: Look
) -> Figure:
    """`tests` has the further columns `row` and `series`, which is a key of `colours`."""
    legend = {name: {"color": colour, "linewidth": 2} for name, colour in colours.items()}
    dot = {"color": "0.2", "marker": "o", "linestyle": ""}
    legend |= {"Told apart": dot, "Not told apart": dot | {"markerfacecolor": "white"}}
    rows = tests.groupby("row", sort=False)
    sizes = rows["row"].transform("size")
    height = 0.6 + min(len(rows) * max(0.085 * (sizes.max() + 1), 0.36), 30)
    figure = framed(look, height, title, legend)
    panel = figure.subplots()
    places = rows.ngroup() + (rows.cumcount() + 1) / (sizes + 1) - 0.5
    edges = to_rgba_array([colours[name] for name in tests["series"]])
    differs = (tests["verdict"] != NOT_DISTINGUISHABLE).to_numpy()[:, None]
    panel.axvline(0, color="0.2", linewidth=0.8)
    panel.hlines(places, 100 * tests["ci_low"], 100 * tests["ci_high"], edges.tolist())
    fills = np.where(differs, edges, 1.0)
    panel.scatter(100 * tests["mean_difference"], places, c=fills, ec=edges, zorder=3)
    for place in range(0, len(rows), 2):
        panel.axhspan(place - 0.5, place + 0.5, color="0.95", linewidth=0, zorder=0)
    room = max(look.characters(look.width / 3), 12)
    panel.set_yticks(range(len(rows)), [_wrapped(str(name), room) for name, _ in rows])
    panel.set(xlabel=textwrap.fill(axis, 2 * room - 4), ylim=(len(rows) - 0.5, -0.5))
    panel.set_xlim(*np.clip(panel.get_xlim(), -100, 100))
    panel.tick_params(axis="y", length=0)
    panel.spines["left"].set_visible(False)
    panel.grid(False)
    return figure


def _wrapped(name: str, room: int) -> str:
    """A long pair breaks before its minus."""
    lines = [name] if len(name) <= room else name.replace(" − ", "\n− ").splitlines()
    return "\n".join(textwrap.fill(line, room) for line in lines)
