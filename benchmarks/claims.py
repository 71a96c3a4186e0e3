"""Run configs/claims into results/claims, and draw claim.png for each claim of the paper.

The figures are put together from the panels that `sgr plot` draws. Name claims to run only those.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from pages import chosen, run_config, sgr

from sgr_cli.report.curve_figures import make_panels
from sgr_cli.report.display import MeasureFormat, RunOrSweep, list_runs, method_names
from sgr_cli.report.panels import Panel, draw_panels
from sgr_cli.report.rendering import Drawing, Layout, Renderer, Styles, line_style, method_styles
from sgr_cli.study.results.plot_files import write_plot_files
from sgr_cli.study.results.reading import read_run, read_sweep
from sgr_cli.study.results.replay import replay

CONTROLS = ["Ridge coding", "Nearest centroid"]
CORRELATION, DISTORTION = "data.synthetic.correlation", "corruption.level"
GUIDE_LINE = {"color": "0.6", "linewidth": 0.8, "zorder": 0}


def curve_styles(study: RunOrSweep) -> Styles:
    """Return each method's style by its name. The controls look the same in every figure."""
    names = {name: name for name in CONTROLS} | method_names(*list_runs(study))
    styles = {style["label"]: style for style in method_styles(names).values()}
    return dict(sorted(styles.items(), key=lambda item: item[0] in CONTROLS))  # the controls last


def find_panel(panels: list[Panel], column: str, value: object) -> Panel:
    """Return the one panel whose data all have that value in that column."""
    (panel,) = [panel for panel in panels if (panel.data[column] == value).all()]
    return panel


def draw_grid(panels: list[Panel], styles: Styles, layout: Layout, first: str = "a") -> Figure:
    """Draw the panels in rows of three, with letters before their titles."""
    lettered = [
        replace(panel, title=f"({chr(ord(first) + position)}) {panel.title}")
        for position, panel in enumerate(panels)
    ]
    return draw_panels(lettered, styles, "", layout, row_length=3)


def save(folder: Path, draw: Drawing) -> None:
    write_plot_files(folder, Renderer(formats=["png", "pdf"]).to_files({"claim": draw}))


def draw_code(ax: Axes, folder: Path, method: str, letter: str) -> None:
    """Draw the code of the first split's first test face, with its own person's faces first."""
    trial = replay(folder, method)
    (code,) = trial.model.encode(trial.X_test[:1])
    order = np.lexsort([trial.y_train_true, trial.y_train_true != trial.y_test[0]])
    is_same_person = trial.y_train_true[order] == trial.y_test[0]
    xs, weights = np.arange(len(code)), code[order]
    label = "The query's person"
    ax.bar(xs[is_same_person], weights[is_same_person], 1, color="#0072B2", label=label)
    ax.bar(xs[~is_same_person], weights[~is_same_person], 1, color="0.5")
    title = f"({letter}) {method_names(trial.run)[method]}, λ = {trial.record['lambda']:g}"
    ax.set_title(f"{title}\n{np.count_nonzero(code)} of {len(code)} weights")
    ax.set(xlabel="Training face", xlim=(-3, len(code) + 2))
    if letter == "b":
        ax.legend(frameon=False, handlelength=1, loc="upper right", fontsize="small")


def grouping() -> None:
    """Claim 1: SGRC's codes are sparse, and give similar samples similar weights."""
    folder = run_config("claims/1-grouping")
    run = read_run(folder)
    titles = {"nonzeros": "Sparsity", "grouping": "Grouping", "error": "20% wrong labels"}
    panels = [replace(*make_panels(run, name, "lambda"), title=t) for name, t in titles.items()]

    def draw(layout: Layout) -> Figure:
        # The curves move to a second row, below an example of each method's code.
        figure = draw_grid(panels, curve_styles(run), layout, first="d")
        figure.set_figheight(5.2)
        grid = figure.add_gridspec(2, 3, height_ratios=[2, 3])
        for column, ax in enumerate(figure.axes):
            ax.set_subplotspec(grid[1, column])
        first = None
        for column, method in enumerate(["src", "sgrc", "Ridge coding"]):
            ax = figure.add_subplot(grid[0, column], sharey=first, ylabel="" if first else "Weight")
            draw_code(ax, folder, method, "abc"[column])
            first = first or ax
        return figure

    save(folder, draw)


def majority() -> None:
    """Claim 2: SGRC is right as long as most labels of a class are, if its samples are similar."""
    folder = run_config("claims/2-majority")
    sweep, yale = read_sweep(folder), read_run(run_config("claims/2-majority-yale"))
    panels = []
    for measure in ("error", "margin"):
        by_noise = make_panels(sweep, measure, "noise")
        panels += [find_panel(by_noise, CORRELATION, value) for value in (0.5, 0.95)]
        panels.append(replace(*make_panels(yale, measure), title="Yale"))
    for measure, level in [("error", 0.375), ("margin", 0.375), ("certified_share", 0.25)]:
        panel = find_panel(make_panels(sweep, measure, CORRELATION), "noise", level)
        panels.append(replace(panel, y_group=measure))
    yale_correlation = yale.values("excess_correlation").mean()

    def draw(layout: Layout) -> Figure:
        figure = draw_grid(panels, curve_styles(sweep), layout)
        for ax in figure.axes[:6]:
            ax.axvline(50, **GUIDE_LINE)
        for ax in figure.axes[6:]:
            ax.axvline(yale_correlation, **GUIDE_LINE)
            ax.text(yale_correlation, 0.92, " Yale", va="top", transform=ax.get_xaxis_transform())
        return figure

    save(folder, draw)


def group_lasso() -> None:
    """Claim 3: the group lasso suffers because the noisy labels form its groups."""
    folder = run_config("claims/3-group-lasso")
    sweep, oracle_name = read_sweep(folder), "Group lasso (true groups)"

    def panels_with_oracle(against: str) -> list[Panel]:
        """Return the panels of the error, with a further curve for the true classes as groups."""
        panels, oracles = [], make_panels(sweep, "error_with_true_groups", against)
        for panel, oracle in zip(make_panels(sweep, "error", against), oracles, strict=True):
            data = pd.concat([panel.data, oracle.data.assign(curve=oracle_name)])
            data_set, kind, level = data[["data", "noise.kind", "noise"]].iloc[0]
            noise = kind if against == "noise" else f"{level:.1%} {kind}"
            title = f"{data_set},\n{noise} noise"
            panels.append(replace(panel, data=data, title=title, y_group=data_set == "Yale"))
        return panels

    by_noise = panels_with_oracle("noise")
    by_lambda = [panel for panel in panels_with_oracle("lambda") if "37.5% pair" in panel.title]
    panels = by_noise[0::2] + by_noise[1::2] + by_lambda  # a row for each kind of noise, then λ
    styles = curve_styles(sweep)
    hollow = {"label": oracle_name, "markerfacecolor": "white", "linestyle": ":"}
    pair = {"Group lasso": styles["Group lasso"], oracle_name: styles["Group lasso"] | hollow}
    save(folder, partial(draw_grid, panels, pair | styles))


def distortion() -> None:
    """Claim 4: the best λ grows with the distortion of the test samples."""
    folder = run_config("claims/4-distortion")
    sweep, x_label = read_sweep(folder), "Length of the distortion"
    panels, styles = [replace(p, x_label=x_label) for p in make_panels(sweep)], curve_styles(sweep)

    # SRC's error against λ, with a curve for each length of the distortion.
    by_lambda = make_panels(sweep, "error", "lambda", ["src"])
    data = pd.concat(panel.data for panel in by_lambda).assign(std=np.nan)
    data["curve"] = data[DISTORTION].map("SRC, length {:g}".format)
    shades = colormaps["viridis"](np.linspace(0, 0.85, data["curve"].nunique()))
    for name, shade in zip(data["curve"].unique(), shades, strict=True):
        styles[name] = line_style(name, 3) | {"color": shade, "marker": "."}
    for level in (0, 0.4):
        title, at_level = f"SRC, {level:.0%} wrong labels", data[data["noise"] == level]
        panels.append(replace(by_lambda[0], data=at_level, title=title, y_group=level))

    # The selected λ against the length of the distortion.
    best = sweep.summary.query("noise == 0 and method in ['src', 'sgrc']")
    best = best.assign(curve=best["method"].str.upper(), x=best[DISTORTION], mean=best["lambda"])
    best = best.assign(std=np.nan, total_splits=best["n_splits"])
    panels.append(Panel(best, x_label, MeasureFormat("Best λ"), "0% wrong labels"))

    def draw(layout: Layout) -> Figure:
        figure = draw_grid(panels, styles, layout)
        ax = figure.axes[-1]
        ax.plot([0, 0.8], [0, 0.8], **GUIDE_LINE)
        ax.text(0.6, 0.68, "λ = length", ha="right", color="0.4")
        ax.set_ylim(0, 0.85)
        return figure

    save(folder, draw)


def unbiased() -> None:
    """Claim 5: the clip keeps large weights from being shrunk."""
    folder = run_config("claims/5-unbiased")
    sweep = read_sweep(folder)
    measures = {
        "weight_on_original": MeasureFormat("Weight on the original"),
        "error_on_copies": MeasureFormat("Error on near copies", is_share=True),
        "error": MeasureFormat("Test error", is_share=True),
    }
    columns = [
        [replace(panel, measure=measure) for panel in make_panels(sweep, name)]
        for name, measure in measures.items()
    ]
    panels = [panel for row in zip(*columns, strict=True) for panel in row]
    save(folder, partial(draw_grid, panels, curve_styles(sweep)))


if __name__ == "__main__":
    claims = grouping, majority, group_lasso, distortion, unbiased
    for claim in chosen({claim.__name__: claim for claim in claims}):
        claim()
    sgr("plot", "results/claims")
