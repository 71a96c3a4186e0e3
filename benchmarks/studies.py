"""The shipped studies, with their tables and figures in the docs. Name some to run only those."""

from collections import defaultdict

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from pages import ROOT, chosen, fill, markdown, sgr
from shipped import run

from sgr_cli.report.conditions import point_values
from sgr_cli.report.drawing import Look, figure_files, framed, method_styles
from sgr_cli.report.tables import score_table
from sgr_cli.report.words import names_in
from sgr_cli.study.results.comparisons import BETTER, NOT_DISTINGUISHABLE, WORSE
from sgr_cli.study.results.ranks import rank_methods
from sgr_cli.study.results.run import Run, read_run, read_sweep

MARKS = {BETTER: "•", WORSE: "◦"}  # by the verdict on SGRC


def on_the_papers_axes(study: Run, look: Look) -> Figure:
    """Our curves within the limits of the paper's Figure 1, with its panel (b) at two levels."""
    styles = method_styles(names_in(study))
    figure = framed(look, 3, "", {each["label"]: each for each in styles.values()})
    by_noise, *by_lambda = figure.subplots(1, 3)
    for method, rows in study.summary.groupby("method"):
        by_noise.errorbar(
            rows["noise"], rows["error_mean"], rows["error_std"], elinewidth=0.6, **styles[method]
        )
    by_noise.set(xlim=(0.1, 0.55), ylim=(0.2, 1), title="(a)")
    by_noise.set(xlabel="Class noise level", ylabel="Classification error rate")
    for panel, level in zip(by_lambda, (0.2, 0.4), strict=True):
        trials = study.trials[study.trials["noise"] == level].dropna(subset="lambda")
        for method, rows in trials.groupby("method"):
            panel.plot(rows.groupby("lambda")["error_rate"].mean(), **styles[method])
        panel.set(xlim=(0, 0.2), ylim=(0.25, 0.65), xlabel="λ", title=f"(b) at noise {level}")
    return figure


def yale() -> None:
    folder = run("yale")
    sgr("plot", folder)
    study = read_run(folder)
    fill("reproduction.md", "five splits", markdown(score_table(study).rows))
    files = figure_files(lambda look: on_the_papers_axes(study, look), Look(), ["png"])
    (ROOT / "docs" / "images" / "paper-axes.png").write_bytes(files["png"])


def repair() -> None:
    fill("comparison.md", "repair", markdown(score_table(read_run(run("repair"))).rows))


def digits() -> None:
    """How many of the wide gaps the test sees, where the training set is small."""
    tests = read_run(run("digits")).comparisons
    wide = tests[tests["mean_difference"].abs() >= 0.1]
    seen = (wide["verdict"] != NOT_DISTINGUISHABLE).sum()
    fill(
        "reproduction.md",
        "digits",
        f"The test confirms {seen} of the {len(wide)} gaps of ten points or more.",
    )


def comparison_row(errors: pd.Series, study: Run) -> list[str]:
    marks = study.overall.set_index("method_b")["verdict"].map(MARKS).dropna()
    cells = []
    for method, error in errors.items():
        style = "**{:.1f}**" if np.isclose(error, errors.min()) else "{:.1f}"
        cells.append(style.format(100 * error) + marks.get(method, ""))
    return cells


def comparison() -> None:
    """The errors under uniform noise, and the mean ranks under each kind of noise."""
    folder = run("comparison")
    sgr("plot", folder)
    sweep = read_sweep(folder)
    names = names_in(*sweep.runs)
    rows, errors_by_kind = [["Data", *names.values()]], defaultdict(list)
    for values, study in zip(point_values(sweep), sweep.runs, strict=True):
        errors = study.summary.groupby("method")["error_mean"].mean()[list(names)]
        errors_by_kind[values["noise.kind"]].append(errors)
        if values["noise.kind"] == "uniform":
            rows.append([values["data"], *comparison_row(errors, study)])
    for kind, errors in errors_by_kind.items():
        ranks = rank_methods(pd.DataFrame(errors)).mean_ranks
        rows.append([f"Mean rank, {kind}", *(f"{ranks[method]:.1f}" for method in names)])
    fill("comparison.md", "comparison", markdown(rows))


if __name__ == "__main__":
    for part in chosen({part.__name__: part for part in (yale, repair, digits, comparison)}):
        part()
