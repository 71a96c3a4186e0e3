"""Runs configs/claims into results/claims, and draws one figure for each claim, as claim.png.

The figures are put together from the panels that `sgr plot` draws. Name claims to run only those.
"""

import string
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from pages import ROOT, chosen, sgr
from shipped import run

from sgr_cli.report.curves import Panel, draw_panels
from sgr_cli.report.drawing import Drawing, FigureFiles, Look, Styles, method_styles, style
from sgr_cli.report.figures import panels
from sgr_cli.report.words import Quantity, Study, names_in, runs_of
from sgr_cli.study.results.plot_files import write_plot_files
from sgr_cli.study.results.reading import read_run, read_sweep
from sgr_cli.study.results.replay import replay

CONTROLS = ["Ridge coding", "Nearest centroid"]
CORRELATION, DISTORTION = "data.synthetic.correlation", "corruption.level"


def styles_of(study: Study) -> Styles:
    """By the methods' names. The controls look the same in every figure."""
    names = dict(zip(CONTROLS, CONTROLS, strict=True)) | names_in(*runs_of(study))
    styles = {each["label"]: each for each in method_styles(names).values()}
    return dict(sorted(styles.items(), key=lambda item: item[0] in CONTROLS))


def where(found: list[Panel], column: str, value: object) -> Panel:
    """The one panel whose points all have that value."""
    (panel,) = [each for each in found if (each.points[column] == value).all()]
    return panel


def lettered(shown: list[Panel], first: int = 0) -> list[Panel]:
    letters = string.ascii_lowercase[first:]
    return [replace(p, title=f"({k}) {p.title}") for k, p in zip(letters, shown, strict=False)]


def save(folder: Path, draw: Drawing) -> None:
    write_plot_files(folder, FigureFiles(formats=["png", "pdf"]).of({"claim": draw}))


def draw_code(axes: Axes, folder: Path, method: str, letter: str) -> None:
    """The code of the first test face of the first split, with the training faces by person."""
    trial = replay(folder, method)
    (code,) = trial.model.encode(trial.X_test[:1])
    order = np.lexsort([trial.y_train_true, trial.y_train_true != trial.y_test[0]])
    is_own = trial.y_train_true[order] == trial.y_test[0]
    places, name = np.arange(len(code)), names_in(trial.run)[method]
    axes.bar(places[is_own], code[order][is_own], 1, color="#0072B2", label="The query's person")
    axes.bar(places[~is_own], code[order][~is_own], 1, color="0.5")
    weights = f"{np.count_nonzero(code)} of {len(code)} weights"
    axes.set_title(f"({letter}) {name}, λ = {trial.record['lambda']:g}\n{weights}")
    axes.set(xlabel="Training face", xlim=(-3, len(code) + 2))
    if letter == "b":
        axes.legend(frameon=False, handlelength=1, loc="upper right", fontsize="small")


def grouping() -> None:
    folder = run("claims/1-grouping")
    study = read_run(folder)
    titles = {"nonzeros": "Sparsity", "grouping": "Grouping", "error": "20% wrong labels"}
    shown = [replace(*panels(study, name, "lambda"), title=title) for name, title in titles.items()]

    def draw(look: Look) -> Figure:
        figure = draw_panels(lettered(shown, 3), styles_of(study), "", look)
        figure.set_figheight(5.2)
        grid = figure.add_gridspec(2, 3, height_ratios=[2, 3])
        for column, axes in enumerate(figure.axes):
            axes.set_subplotspec(grid[1, column])
        first = None
        for column, method in enumerate(["src", "sgrc", "Ridge coding"]):
            axes = figure.add_subplot(
                grid[0, column], sharey=first, ylabel="" if first else "Weight"
            )
            draw_code(axes, folder, method, "abc"[column])
            first = first or axes
        return figure

    save(folder, draw)


def majority() -> None:
    folder = run("claims/2-majority")
    sweep, yale = read_sweep(folder), read_run(run("claims/2-majority-yale"))
    shown = []
    for name in ("error", "margin"):
        by_noise = panels(sweep, name, "noise")
        shown += [where(by_noise, CORRELATION, value) for value in (0.5, 0.95)]
        shown.append(replace(*panels(yale, name), title="Yale", shares_range_with=(None, None)))
    for name, level in [("error", 0.375), ("margin", 0.375), ("certified_share", 0.25)]:
        panel = where(panels(sweep, name, CORRELATION), "noise", level)
        shown.append(replace(panel, shares_range_with=name))

    def draw(look: Look) -> Figure:
        figure = draw_panels(lettered(shown), styles_of(sweep), "", look, 3)
        line = {"color": "0.6", "linewidth": 0.8, "zorder": 0}
        for axes in figure.axes[:6]:
            axes.axvline(50, **line)
        for axes in figure.axes[6:]:
            place = yale.values("excess_correlation").mean()
            axes.axvline(place, **line)
            axes.text(place, 0.92, " Yale", va="top", transform=axes.get_xaxis_transform())
        return figure

    save(folder, draw)


def group_lasso() -> None:
    folder = run("claims/3-group-lasso")
    sweep, name = read_sweep(folder), "Group lasso (true groups)"

    def with_true_groups(against: str) -> list[Panel]:
        found, oracles = [], panels(sweep, "error_with_true_groups", against)
        for panel, oracle in zip(panels(sweep, "error", against), oracles, strict=True):
            points = pd.concat([panel.points, oracle.points.assign(curve=name)])
            data, kind, level = points[["data", "noise.kind", "noise"]].iloc[0]
            title = f"{data},\n{f'{level:.1%} ' * (against != 'noise')}{kind} noise"
            found.append(
                replace(panel, points=points, title=title, shares_range_with=data == "Yale")
            )
        return found

    by_noise = with_true_groups("noise")
    by_lambda = [panel for panel in with_true_groups("lambda") if "37.5% pair" in panel.title]
    styles = styles_of(sweep)
    hollow = styles["Group lasso"] | {"label": name, "markerfacecolor": "white", "linestyle": ":"}
    styles = {"Group lasso": styles["Group lasso"], name: hollow} | styles
    shown = lettered(by_noise[0::2] + by_noise[1::2] + by_lambda)
    save(folder, lambda look: draw_panels(shown, styles, "", look, 3))


def distortion() -> None:
    folder = run("claims/4-distortion")
    sweep, bound = read_sweep(folder), "Length of the distortion"
    shown = [replace(panel, x_title=bound) for panel in panels(sweep)]
    styles, by_lambda = styles_of(sweep), panels(sweep, "error", "lambda", ["src"])
    points = pd.concat(panel.points for panel in by_lambda).assign(std=np.nan)
    points["curve"] = points[DISTORTION].map("SRC, length {:g}".format)
    shades = colormaps["viridis"](np.linspace(0, 0.85, points["curve"].nunique()))
    for name, shade in zip(points["curve"].unique(), shades, strict=True):
        styles[name] = style(name, 3) | {"color": shade, "marker": "."}
    for level in (0, 0.4):
        title = f"SRC, {level:.0%} wrong labels"
        own = points[points["noise"] == level]
        shown.append(replace(by_lambda[0], points=own, title=title, shares_range_with=level))
    best = sweep.summary.query("noise == 0 and method in ['src', 'sgrc']")
    best = best.assign(curve=best["method"].str.upper(), x=best[DISTORTION], mean=best["lambda"])
    best = best.assign(std=np.nan, of_splits=best["n_splits"])
    shown.append(Panel(best, bound, Quantity("Best λ"), "0% wrong labels"))

    def draw(look: Look) -> Figure:
        figure = draw_panels(lettered(shown), styles, "", look, 3)
        figure.axes[-1].plot([0, 0.8], [0, 0.8], color="0.6", linewidth=0.8, zorder=0)
        figure.axes[-1].text(0.6, 0.68, "λ = length", ha="right", color="0.4")
        figure.axes[-1].set_ylim(0, 0.85)
        return figure

    save(folder, draw)


def unbiased() -> None:
    folder = run("claims/5-unbiased")
    sweep = read_sweep(folder)
    measures = {
        "weight_on_original": Quantity("Weight on the original"),
        "error_on_copies": Quantity("Error on near copies", is_share=True),
        "error": Quantity("Test error", is_share=True),
    }
    columns = [[replace(p, measure=m) for p in panels(sweep, name)] for name, m in measures.items()]
    shown = lettered([panel for row in zip(*columns, strict=True) for panel in row])
    save(folder, lambda look: draw_panels(shown, styles_of(sweep), "", look, 3))


if __name__ == "__main__":
    claims = grouping, majority, group_lasso, distortion, unbiased
    for claim in chosen({each.__name__: each for each in claims}):
        claim()
    sgr("plot", (ROOT / "results" / "claims").relative_to(ROOT))
