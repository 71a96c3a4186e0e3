"""A run's figures: the paper's Figure 1, the differences between methods, and detection."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sgr_cli.report.drawing import (
    MOST_TICKS,
    Look,
    Styles,
    curves,
    framed,
    from_zero,
    legend_of,
    method_styles,
    without_lines,
)
from sgr_cli.report.words import MEASURES, description, method_names, percent
from sgr_cli.study.results.comparisons import NOT_DISTINGUISHABLE
from sgr_cli.study.results.run import Run

_LEVEL_OF_PANEL_B = 0.2
_MOST_DIFFERENCES = 100
_NOISE_AXIS = "Wrong training labels (%)"


def has_lambda(run: Run) -> bool:
    return bool(run.trials["lambda"].notna().any())


def draw(run: Run, look: Look, letters: str = "ab") -> Figure:
    """Figure 1, or one of its panels. Panel (b) is left out where no method has a λ."""
    letters = letters if has_lambda(run) else "a"
    styles = method_styles(run.manifest["methods"])
    n_columns = len(letters) if look.width >= 5 else 1
    n_rows = len(letters) // n_columns
    height = min(0.45 * look.width / n_columns + 1.4, 3.6)
    by_name = len(run.levels) == 1 and "a" in letters
    if by_name:
        height = max(height if "b" in letters else 0, 1.0 + 0.33 * len(styles))
    legend = {} if by_name and letters == "a" else legend_of(styles)
    figure = framed(look, n_rows * height, f"Data: {description(run)}", legend)
    panels = figure.subplots(n_rows, n_columns, squeeze=False).ravel()
    for panel, letter in zip(panels, letters, strict=True):
        plot = _against_lambda if letter == "b" else _by_name if by_name else _against_noise
        title = plot(panel, run, styles)
        if len(letters) > 1 or look.title:
            title = f"({letter}) {title}" if len(letters) > 1 else title
            room = look.characters(look.width / n_columns - (1.3 if plot is _by_name else 0.5))
            panel.set_title(textwrap.fill(title, max(room, 12)))
    return figure


def _against_noise(panel: Axes, run: Run, styles: Styles) -> str:
    errors = run.summary.rename(columns={"error_mean": "mean", "error_std": "std"})
    _noise_curves(panel, errors, styles)
    panel.set(xlabel=_NOISE_AXIS, ylabel="Test error (%)")
    from_zero(panel)
    return "Against noise" + (", ± 1 standard deviation" if run.n_splits > 1 else "")


def _noise_curves(panel: Axes, points: pd.DataFrame, styles: Styles) -> None:
    levels = 100 * np.unique(points["noise"])
    curves(panel, points.assign(x=100 * points["noise"]), styles, levels)
    if len(levels) <= MOST_TICKS:
        panel.set_xticks(levels, [f"{level:.4g}" for level in levels])


def _by_name(panel: Axes, run: Run, styles: Styles) -> str:
    """One level makes no curve, so each method gets a row."""
    errors = run.summary.set_index("method")[["error_mean", "error_std"]] * 100
    for place, (method, style) in enumerate(styles.items()):
        mean, spread = errors.loc[method]
        panel.errorbar(mean, place, xerr=np.nan_to_num(spread), elinewidth=0.9, capsize=2, **style)
    panel.set_yticks(range(len(styles)), [textwrap.fill(s["label"], 14) for s in styles.values()])
    panel.set(xlim=(0, 1.05 * panel.get_xlim()[1] + 1), ylim=(len(styles) - 0.5, -0.5))
    panel.set_xlabel("Test error (%)" + (", ± 1 SD" if run.n_splits > 1 else ""))
    panel.grid(axis="x")
    return f"With {percent(run.levels[0])} wrong labels"


def _against_lambda(panel: Axes, run: Run, styles: Styles) -> str:
    """Other parameters are at their chosen values. A method with no λ is a level line."""
    level = min(run.levels, key=lambda level: round(abs(level - _LEVEL_OF_PANEL_B), 12))
    trials = run.trials.drop(run.failed.index).query("noise == @level")
    lams = np.unique(run.trials["lambda"].dropna())
    ends = lams[0] / 1.3, lams[-1] * 1.3
    for row in run.summary[run.summary["noise"] == level].dropna(subset="error_mean").itertuples():
        style = styles[row.method]
        if row.method not in set(trials.dropna(subset="lambda")["method"]):
            panel.plot(ends, [100 * row.error_mean] * 2, **style)
            continue
        own = trials[(trials["method"] == row.method) & (trials["params"] == row.params)]
        errors = own.groupby("lambda")["error_rate"].agg(["mean", "size"])
        panel.plot(
            errors.index, 100 * errors["mean"].where(errors["size"] >= row.n_splits), **style
        )
    panel.set_xscale("log")
    ticks = lams[:: -(-len(lams) // MOST_TICKS)]
    panel.set_xticks(ticks, [f"{lam:.3g}" for lam in ticks], rotation=45)
    panel.minorticks_off()
    panel.set(xlabel="λ", ylabel="Test error (%)", xlim=(ends[0] / 1.15, ends[1] * 1.15))
    panel.margins(y=0.3)
    from_zero(panel)
    return f"Against λ, with {percent(level)} wrong labels"


def draw_detection(run: Run, look: Look) -> Figure:
    """How well each method that scores labels finds the wrong ones, by four measures."""
    scoring = set(run.detection["method"])
    styles = {
        m: style for m, style in method_styles(run.manifest["methods"]).items() if m in scoring
    }
    one_level = len(run.levels) == 1
    figure = framed(look, 2.2 if one_level else 3.4, f"Data: {description(run)}", legend_of(styles))
    if one_level:
        _side_by_side(figure.subplots(), run, styles)
        return figure
    panels = figure.subplots(2, 2, sharex=True, sharey=True).ravel()
    for panel, (column, name) in zip(panels, MEASURES.items(), strict=True):
        points = run.detection.groupby(["method", "noise"])[column].agg(["mean", "std"])
        _noise_curves(panel, points.reset_index(), styles)
        panel.set(title=name, xlabel="Wrong labels (%)", ylabel="%", ylim=(0, 105))
        panel.label_outer()
    return figure


def _side_by_side(panel: Axes, run: Run, styles: Styles) -> None:
    places = np.arange(len(MEASURES))
    values = run.detection.rename(columns=dict(zip(MEASURES, places, strict=True)))
    points = values.melt("method", list(places), "x").groupby(["method", "x"])["value"]
    curves(panel, points.agg(["mean", "std"]).reset_index(), without_lines(styles), places)
    panel.set_xticks(places, [textwrap.fill(name, 10) for name in MEASURES.values()])
    panel.set(ylabel="%", ylim=(0, 105))


def draw_differences(run: Run, look: Look) -> Figure:
    """A row for each pair of methods, with a difference and its interval for each level."""
    names, tests = method_names(run.manifest["methods"]), run.comparisons
    axis = "Difference in test error (points)" + (", with 95% interval" if run.n_splits > 1 else "")
    if len(tests) > _MOST_DIFFERENCES:
        best = run.summary.groupby("method")["error_mean"].mean().fillna(1).idxmin()
        tests = tests[(tests["method_a"] == best) | (tests["method_b"] == best)]
        axis += f". Only pairs with {names[best]}, which has the least mean error"
    pairs = tests.groupby(["method_a", "method_b"], sort=False)
    n_levels = len(run.levels)
    colours = colormaps["viridis"](np.linspace(0, 0.8, n_levels))
    legend = {
        f"{percent(level)} wrong": {"color": colour, "linewidth": 2}
        for level, colour in zip(run.levels, colours, strict=True)
    }
    dot = {"color": "0.2", "marker": "o", "linestyle": ""}
    legend |= {"Told apart": dot, "Not told apart": dot | {"markerfacecolor": "white"}}

    height = 0.6 + min(len(pairs) * max(0.085 * (n_levels + 1), 0.36), 30)
    figure = framed(look, height, f"Data: {description(run)}", legend)
    panel = figure.subplots()
    level = np.searchsorted(run.levels, tests["noise"])
    places = pairs.ngroup() + (level + 1) / (n_levels + 1) - 0.5
    differs = (tests["verdict"] != NOT_DISTINGUISHABLE).to_numpy()[:, None]
    panel.axvline(0, color="0.2", linewidth=0.8)
    panel.hlines(places, 100 * tests["ci_low"], 100 * tests["ci_high"], colours[level])
    fills = np.where(differs, colours[level], 1.0)
    panel.scatter(100 * tests["mean_difference"], places, c=fills, ec=colours[level], zorder=3)
    for place in range(0, len(pairs), 2):
        panel.axhspan(place - 0.5, place + 0.5, color="0.95", linewidth=0, zorder=0)
    room = max(look.characters(look.width / 3), 12)
    labels = [_pair(names[a], names[b], room) for (a, b), _ in pairs]
    panel.set_yticks(range(len(pairs)), labels)
    panel.set(xlabel=textwrap.fill(axis, 2 * room), ylim=(len(pairs) - 0.5, -0.5))
    panel.set_xlim(*np.clip(panel.get_xlim(), -100, 100))  # few splits give intervals past that
    panel.tick_params(axis="y", length=0)
    panel.spines["left"].set_visible(False)
    panel.grid(False)
    return figure


def _pair(first: str, second: str, room: int) -> str:
    if len(first) + len(second) + 3 <= room:
        return f"{first} − {second}"
    return f"{textwrap.fill(first, room)}\n{textwrap.fill(f'− {second}', room)}"
