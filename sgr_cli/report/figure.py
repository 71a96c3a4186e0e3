"""A run's figures of its classifiers: the paper's Figure 1, and their differences."""

import textwrap

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sgr_cli.report.drawing import (
    MOST_TICKS,
    Look,
    Styles,
    framed,
    from_zero,
    legend_of,
    method_styles,
    noise_curves,
)
from sgr_cli.report.words import description, names_in, percent
from sgr_cli.study.results.comparisons import NOT_DISTINGUISHABLE
from sgr_cli.study.results.run import USUAL_LEVEL, Run

_MOST_DIFFERENCES = 100
_NOISE_AXIS = "Wrong training labels (%)"


def has_lambda(run: Run) -> bool:
    return bool(run.trials.loc[run.trials["method"].isin(run.classifiers), "lambda"].notna().any())


def draw(run: Run, look: Look, letters: str = "ab") -> Figure:
    """Figure 1, or one of its panels. Panel (b) is left out where no method has a λ."""
    letters = letters if has_lambda(run) else "a"
    styles = {m: style for m, style in method_styles(names_in(run)).items() if m in run.classifiers}
    n_columns = len(letters) if look.width >= 5 else 1
    n_rows = len(letters) // n_columns
    height = min(0.45 * look.width / n_columns + 1.4, 3.6)
    by_name = len(run.levels) == 1 and "a" in letters
    if by_name:
        height = max(height if "b" in letters else 0, 1.0 + 0.33 * len(styles))
    legend = {} if by_name and letters == "a" else legend_of(styles)
    figure = framed(look, n_rows * height, f"Data: {description(run)}", legend)
    panels = figure.subplots(n_rows, n_columns, squeeze=False).ravel()
    plots = {"a": _by_name if by_name else _against_noise, "b": _against_lambda}
    for panel, letter in zip(panels, letters, strict=True):
        plot = plots[letter]
        title = plot(panel, run, styles)
        if len(letters) > 1 or look.title:
            title = f"({letter}) {title}" if len(letters) > 1 else title
            room = look.characters(look.width / n_columns - (1.3 if plot is _by_name else 0.5))
            panel.set_title(textwrap.fill(title, max(room, 12)))
    return figure


def _against_noise(panel: Axes, run: Run, styles: Styles) -> str:
    noise_curves(panel, run.scores, styles)
    panel.set(xlabel=_NOISE_AXIS, ylabel=f"{run.metric.title} (%)")
    from_zero(panel)
    return "Against noise" + (", ± 1 standard deviation" if run.n_splits > 1 else "")


def _by_name(panel: Axes, run: Run, styles: Styles) -> str:
    """One level makes no curve, so each method gets a row."""
    scores = run.scores.set_index("method")[["mean", "std"]] * 100
    for place, (method, style) in enumerate(styles.items()):
        mean, spread = scores.loc[method]
        panel.errorbar(mean, place, xerr=np.nan_to_num(spread), elinewidth=0.9, capsize=2, **style)
    panel.set_yticks(range(len(styles)), [textwrap.fill(s["label"], 14) for s in styles.values()])
    panel.set(xlim=(0, 1.05 * panel.get_xlim()[1] + 1), ylim=(len(styles) - 0.5, -0.5))
    panel.set_xlabel(f"{run.metric.title} (%)" + (", ± 1 SD" if run.n_splits > 1 else ""))
    panel.grid(axis="x")
    return f"With {percent(run.levels[0])} wrong labels"


def _against_lambda(panel: Axes, run: Run, styles: Styles) -> str:
    """Other parameters are at their chosen values. A method with no λ is a level line."""
    level, trials = run.level_nearest(USUAL_LEVEL), run.trials.drop(run.failed.index)
    trials = trials[trials["noise"] == level]
    lams = np.unique(run.trials["lambda"].dropna())
    ends = lams[0] / 1.3, lams[-1] * 1.3
    for row in run.scores[run.scores["noise"] == level].dropna(subset="mean").itertuples():
        style = styles[row.method]
        if row.method not in set(trials.dropna(subset="lambda")["method"]):
            panel.plot(ends, [100 * row.mean] * 2, **style)
            continue
        own = trials[(trials["method"] == row.method) & (trials["params"] == row.params)]
        scores = own.groupby("lambda")[run.metric.column].agg(["mean", "size"])
        means = scores["mean"].where(scores["size"] >= row.n_splits)
        panel.plot(scores.index, 100 * means, **style)
    panel.set_xscale("log")
    ticks = _spaced(lams)
    panel.set_xticks(ticks, [f"{lam:.3g}" for lam in ticks], rotation=45)
    panel.minorticks_off()
    panel.set(xlabel="λ", ylabel=f"{run.metric.title} (%)", xlim=(ends[0] / 1.15, ends[1] * 1.15))
    panel.margins(y=0.3)
    from_zero(panel)
    return f"Against λ, with {percent(level)} wrong labels"


def _spaced(lams: np.ndarray) -> list[float]:
    """Those that lie far enough apart on a log scale for each to have a label."""
    least_ratio = (lams[-1] / lams[0]) ** (1 / (1.5 * MOST_TICKS))
    kept = [lams[0]]
    for lam in lams[1:]:
        if lam >= least_ratio * kept[-1]:
            kept.append(lam)
    return kept


def draw_differences(run: Run, look: Look) -> Figure:
    """A row for each pair of methods, with a difference and its interval for each level."""
    names, tests = names_in(run), run.comparisons
    axis = f"Difference in {run.metric.words} (points)"
    if run.n_splits > 1:
        axis += ", with 95% interval"
    if len(tests) > _MOST_DIFFERENCES and not run.manifest.get("compare"):
        losses = run.metric.sign * run.scores.groupby("method")["mean"].mean()
        best = losses.fillna(np.inf).idxmin()
        tests = tests[(tests["method_a"] == best) | (tests["method_b"] == best)]
        axis += f". Only pairs with {names[best]}, which has the best mean"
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
    panel.set_xlim(*np.clip(panel.get_xlim(), -100, 100))
    panel.tick_params(axis="y", length=0)
    panel.spines["left"].set_visible(False)
    panel.grid(False)
    return figure


def _pair(first: str, second: str, room: int) -> str:
    if len(first) + len(second) + 3 <= room:
        return f"{first} − {second}"
    return f"{textwrap.fill(first, room)}\n{textwrap.fill(f'− {second}', room)}"
